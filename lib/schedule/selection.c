/* The part of kopt-tile for reductions that find a best key and its position, such as argmax. A
 * thread meets its own positions in order, so it need not compare them: a key takes the lead only
 * by beating the leader. That halves the work, which is what bounds these kernels.
 *
 *   %k, %p = reduce (%key, %i) over %j, %lane     %a, %b = reduce {ordered} (%key, %i) over %j
 *                                                 %k, %p = reduce (%a, %b) over %lane
 *
 * A thread starts from the worst key at the row's first position, which is the answer if no key
 * beats it. */
#include "schedule/tile.h"

#include "support/contest.h"

#include <math.h>

enum { KEY, POSITION, FEWEST_STEPS = 3 };

/* The rule by which a later candidate's `part` replaces an earlier one's. */
static int rule_for_part(Contest *c, Block merge, int part) {
  Op select = producer_if(operand(terminator_of(merge), part), ARITH_SELECT);
  Value earlier = argument(merge, part), later = argument(merge, 2 + part);
  bool winning = !IS_NULL(select) && SAME(operand(select, 1), later);
  c->failed |= IS_NULL(select) || !SAME(operand(select, winning ? 1 : 2), later) ||
               !SAME(operand(select, winning ? 2 : 1), earlier);
  return c->failed ? 0 : rule_of(c, operand(select, 0), winning);
}

static bool is_worst(const Contest *c, int rule, Value key) {
  double number;
  if (match_float(key, &number))
    return rule & HOLDER_NAN ? isnan(number) : number == (rule & GREATER ? -INFINITY : INFINITY);
  int64_t integer, most = (int64_t)((UINT64_C(1) << (bits_of(type_of(key)) - 1)) - 1);
  return match_int(key, &integer) && integer == (c->is_unsigned   ? (rule & GREATER ? 0 : -1)
                                                 : rule & GREATER ? -most - 1
                                                                  : most);
}

/* Whether `position` grows at each step of the loops and, inside those, of the registers. */
static bool rises_along(Kernel *kernel, Expr position, AxisSet digits) {
  double reach = 0;
  EACH (level, INTS(REGISTER, SERIAL))
    for (int digit = kernel->axes.count - 1; digit >= 0; digit--) {
      Axis axis = kernel->axes.at[digit];
      if (axis.level != level || !(digits & axis_bit(digit)))
        continue;
      Expr slope = expr_slope(position, axis.variable);
      if (!slope || !expr_is_constant(slope) || (double)slope->constant <= reach)
        return false;
      reach += (double)slope->constant * (double)axis.variable->high;
    }
  return true;
}

/* Loops keep the schedule's order unless another reduction has only some of them. */
static bool keeps_its_loops(Kernel *old, Op reduce) {
  EACH_OP (op, old->body)
    if ((named_axes(op) & named_axes(reduce)) && !is_subset(named_axes(reduce), named_axes(op)))
      return false;
  return true;
}

static bool starts_at_least(Kernel *old, Op reduce, Expr position) {
  Exprs axes = variables_of(old, named_axes(reduce));
  return position->low >= 0 && expr_is(expr_with_zeros(position, axes), position->low);
}

/* Gives a builder in the merge, which is left to fill. */
static Builder begin_pair_reduction(Tiler *t, Values *pair, Values starts, AxisSet digits,
                                    bool ordered) {
  Builder *b = &t->b;
  Value terms = pack(b, *pair);
  Values operands = VALUES(terms, pack(b, starts));
  EXTEND(b->arena, operands, values_of(t->kernel, digits));
  Op reduce = BUILD(b, KLOOP_REDUCE, .operands = operands, .results = TYPES(type_of(terms)),
                    .attrs = ATTRS({"ordered", ordered ? unit_attr(b->cx) : (Attr){nullptr}}),
                    .regions = 1);
  Type key = type_of(starts.at[KEY]), position = type_of(starts.at[POSITION]);
  *pair = unpack(b, result(reduce, 0));
  return add_block(b, reduce, 0, TYPES(key, position, key, position));
}

static void write_challenge(Builder *b, const Contest *c, int rule) {
  Values all = arguments_of(b->arena, b->block);
  Value takes = wins(b, c, rule, all.at[2 + KEY], all.at[KEY]);
  Value key = choose(b, takes, all.at[2 + KEY], all.at[KEY]);
  yield(b, VALUES(key, choose(b, takes, all.at[2 + POSITION], all.at[POSITION])));
}

Values tile_selection(Tiler *t, Op reduce, Reduction parts) {
  Builder *b = &t->b;
  Values old_terms = reduction_of(b->arena, reduce).terms;
  Op cast = old_terms.count == 2 && !parts.ordered
                ? producer_if(old_terms.at[POSITION], ARITH_INDEX_CAST)
                : NO_OP;
  int64_t none;
  if (IS_NULL(cast) || !is_index(type_of(operand(cast, 0))) ||
      !match_int(parts.starts.at[POSITION], &none))
    return (Values){};
  Contest c = {argument(parts.merge, KEY), argument(parts.merge, 2 + KEY),
               .earlier = argument(parts.merge, POSITION),
               .later = argument(parts.merge, 2 + POSITION)};
  int rule = rule_for_part(&c, parts.merge, KEY);
  if (rule_for_part(&c, parts.merge, POSITION) != rule || c.failed || (rule & (TIE | BOTH_NAN)))
    return (Values){};

  Expr old_position = read_expr(t->old->algebra, operand(cast, 0));
  Expr position = copy_expr(&t->copier, old_position);
  AxisSet digits = digits_for(t, named_axes(reduce)) & ~axes_at(t->kernel, GRID);
  AxisSet own = digits & (axes_at(t->kernel, SERIAL) | axes_at(t->kernel, REGISTER));
  Type wide = type_of(result(cast, 0));
  bool is_narrow = old_position->high < INT32_MAX && none >= INT32_MIN;
  bool is_last = none >= old_position->high && is_worst(&c, rule, parts.starts.at[KEY]);
  if (expr_product(position->algebra, extents_of(t->kernel, own))->high < FEWEST_STEPS ||
      bits_of(wide) < (is_narrow ? 32 : 64) || !(is_last || none <= old_position->low) ||
      !starts_at_least(t->old, reduce, old_position) || !keeps_its_loops(t->old, reduce) ||
      !rises_along(t->kernel, position, own))
    return (Values){};

  /* A key past the tail is the worst, and never leads, so positions need no mask. */
  Type type = is_narrow ? int_type(b->cx, 32) : wide;
  Value worst = parts.starts.at[KEY],
        first = int_constant(b, type, min_of(none, old_position->low));
  Values best =
      VALUES(parts.terms.at[KEY], resize_int(b, write_index(t->copier.writer, b, position), type));
  Builder merge = begin_pair_reduction(t, &best, VALUES(worst, first), own, true);
  write_challenge(&merge, &c, rule);
  if (digits & ~own) {
    merge = begin_pair_reduction(t, &best, VALUES(worst, first), digits & ~own, false);
    merge_candidates(&merge, &c, rule);
  }
  Value exists = write_condition(t->copier.writer, b, has_points(t->old, named_axes(reduce)));
  Value found =
      choose(b, exists, resize_int(b, best.at[POSITION], wide), parts.starts.at[POSITION]);
  Values states = {};
  EXTEND(b->arena, states, VALUES(best.at[KEY], found));
  return states;
}
