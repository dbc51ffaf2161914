/* The part of kopt-tile that gives a merged sum (dependent.h) one pass. Each step of the loops
 * takes its own elements about a centre that it knows. The true centre comes in only at the end,
 * where threads, or the partials of workgroups, are added up. exponentials.c has the rule for
 * a softmax, and the rule for a variance is here. */
#include "schedule/online.h"

/* Lanes of a vector stay apart where merging them would cost shuffles, and so do threads, unless a
 * matrix instruction adds across them. */
AxisSet step_digits(Tiler *t, AxisSet digits) {
  AxisSet loops = digits & axes_at(t->kernel, SERIAL);
  while (__builtin_popcountll(loops) > t->schedule.step_loops)
    loops &= loops - 1;
  AxisSet vector = t->b.cx->machine->max_threads > 1 ? axes_at(t->kernel, VECTOR) : 0;
  AxisSet lanes = has_fragments(t->schedule) ? axes_at(t->kernel, LANE) : 0;
  return digits & (loops | vector | lanes | axes_at(t->kernel, REGISTER));
}

Expr is_live(Tiler *t, Expr mask, AxisSet within) {
  Expr live = expr_constant(mask->algebra, 1);
  EACH (part, expr_conjuncts(mask)) {
    bool is_known = part->kind == EXPR_NONNEGATIVE;
    EACH (variable, part->variables)
      is_known &= IS_NULL(producer(variable_value(variable))) ||
                  !is_defined_in(variable_value(variable), t->kernel->op);
    Exprs inner = variables_of(t->kernel, within | tile_axes(t->kernel));
    Expr best = is_known ? expr_greatest(part->terms.at[0].of, inner) : nullptr;
    live = best ? expr_and(live, expr_nonnegative(best)) : live;
  }
  return live;
}

/* Squares. A state is the sum of squares about the mean, the mean and the count. */

/* Halving the means keeps their difference finite. */
static void merge_moments(Builder *b, const Value *x, const Value *y) {
  Value count = binary(b, ARITH_ADDF, x[2], y[2]), half = number_like(b, count, 0.5);
  Value divisor = binary(b, ARITH_MAXNUMF, count, number_like(b, count, 1));
  Value share = binary(b, ARITH_DIVF, y[2], divisor),
        ours = contractible(b, ARITH_MULF, x[1], half);
  Value gap = contractible(b, ARITH_SUBF, binary(b, ARITH_MULF, y[1], half), ours);
  Value step = binary(b, ARITH_MULF, gap, share);
  Value mean = binary(b, ARITH_ADDF, binary(b, ARITH_ADDF, x[1], step), step);
  Value weight = binary(b, ARITH_MULF, x[2], number_like(b, count, 4));
  Value between = contractible(b, ARITH_MULF, binary(b, ARITH_MULF, step, weight), gap);
  Value within = binary(b, ARITH_ADDF, x[0], y[0]);
  yield(b, VALUES(contractible(b, ARITH_ADDF, between, within), mean, count));
}

static Values moments_state(Tiler *t, Dependent d, AxisSet step, AxisSet merged) {
  Builder *b = &t->b;
  Expr inside = mask_for(t, named_axes(d.sum));
  Value x = copy_of(&t->copier, b, d.x), one = number_like(b, x, 1), zero = number_like(b, x, 0);
  Value count = fold(t, d.sum, masked(t, inside, one, 0), step);
  Value share = binary(b, ARITH_DIVF, one, binary(b, ARITH_MAXNUMF, count, one));
  Value mean = fold(t, d.sum, contractible(b, ARITH_MULF, masked(t, inside, x, 0), share), step);
  Value gap = masked(t, inside, binary(b, ARITH_SUBF, x, mean), 0);
  Value squares = fold(t, d.sum, contractible(b, ARITH_MULF, gap, gap), step);
  Expr live = is_live(t, inside, step);
  Value terms = pack(
      b, VALUES(masked(t, live, squares, 0), masked(t, live, mean, 0), masked(t, live, count, 0)));
  Values operands = VALUES(terms, pack(b, VALUES(zero, zero, zero)));
  EXTEND(b->arena, operands, values_of(t->kernel, merged));
  Op reduce =
      BUILD(b, KLOOP_REDUCE, .operands = operands, .results = TYPES(type_of(terms)), .regions = 1);
  Type type = type_of(x);
  Builder merge = add_block(b, reduce, 0, TYPES(type, type, type, type, type, type));
  Values states = arguments_of(b->arena, merge.block);
  merge_moments(&merge, states.at, states.at + 3);
  return unpack(b, result(reduce, 0));
}

/* A state of no elements adds nothing, whatever the centre. */
static Value term_of_moments(Builder *b, Values state, Value center) {
  Value zero = number_like(b, center, 0), gap = binary(b, ARITH_SUBF, state.at[1], center);
  Value moved = binary(b, ARITH_MULF, binary(b, ARITH_MULF, gap, state.at[2]), gap);
  Value has_terms = compare_floats(b, F_OGT, state.at[2], zero);
  return choose(b, has_terms, binary(b, ARITH_ADDF, state.at[0], moved), zero);
}

/* Both rules */

Value term_of_state(Kernel *old, Copier *copier, Builder *b, Dependent d, Values state) {
  return d.rule == RULE_SQUARES ? term_of_moments(b, state, copy_of(copier, b, d.center))
                                : term_of_exponentials(old, copier, b, d, state);
}

static bool tile_sum(Tiler *t, Dependent d) {
  AxisSet digits = digits_for(t, named_axes(d.sum)), grid = digits & axes_at(t->kernel, GRID);
  Running *r = map_get(&t->running, d.maximum.ptr);
  bool ends_late = is_late(t, d.center) || (!IS_NULL(d.divider) && is_late(t, d.divisor));
  bool waits = (!grid && ends_late) || (d.rule == RULE_EXPONENTIALS && !r);
  EACH (factor, d.factors)
    waits |= is_late(t, factor);
  if (waits)
    return false;
  AxisSet threads = r ? threads_apart(r) : digits & ~grid & ~step_digits(t, digits);
  threads &= ~axes_at(t->kernel, SERIAL);
  Values state = r ? exponentials_state(t, d, r)
                   : moments_state(t, d, step_digits(t, digits),
                                   digits & ~step_digits(t, digits) & ~(grid ? grid : threads));
  if (grid) {
    store_partials(t, d.sum, d, grid, state);
  } else {
    Value term = term_of_state(t->old, &t->copier, &t->b, d, state);
    bind_values(&t->copier, VALUES(result(d.sum, 0)), VALUES(fold(t, d.sum, term, threads)));
  }
  return true;
}

bool tile_online(Tiler *t, Op op) {
  AxisSet walked = axes_at(t->kernel, GRID) | axes_at(t->kernel, SERIAL);
  EACH (d, is_reduce(op) ? t->dependents : (Dependents){}) {
    AxisSet digits = digits_for(t, named_axes(d.sum));
    bool has_parts = digits & walked & ~step_digits(t, digits);
    /* On matrix units even one step gains, by its cheaper weights. */
    if (!(has_parts || has_fragments(t->schedule)) || is_late(t, d.x))
      continue;
    if (SAME(op, d.sum))
      return tile_sum(t, d);
    if (SAME(op, d.maximum)) {
      tile_maximum(t, d);
      return true;
    }
  }
  return false;
}
