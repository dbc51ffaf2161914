/* The rule by which online.c sums exponentials in one pass, about a running maximum.
 *
 *   %m = max %x over %j, %r                 %old, %new = scan (max %x over %r) along %j
 *   %l = sum exp(%x - %m) over %j, %r       %m = max %new over %j
 *                                           %l = sum {rescaled} exp(%x - %new) over %j, %r
 *                                                  by exp(%old - %new)
 *
 * A running maximum is clamped to the finite numbers, so that no row becomes NaN on its way. A sum
 * of weighted values is carried as their mean, divided by the total of the weights so far. Nothing
 * less will do: undivided it can overflow, and a fixed scale would lose the smallest numbers. */
#include "schedule/online.h"

#include <float.h>
#include <math.h>

enum { NO_LIFT = -1, BF16_LIFT = 8, MODERATE_SHIFT = 1024 };

/* What the weights of a mean add up to, so that they stay under 1 however they are rounded. */
constexpr double NEARLY_ONE = 1 - 0x1p-7;

/* Loops that share a running maximum. Several tiers keep each chain of additions short. */
typedef struct {
  AxisSet step, loops;
  Value x, old, shift;
} Tier;
typedef LIST(Tier) Tiers;

struct Running {
  Tiers tiers;
  AxisSet apart;   /* the digits that are left after the loops, short of the grid */
  AxisSet threads; /* the same, unless a last tier takes them */
  Value own;       /* the maximum before those digits */
  int lift;        /* the weights are 2^lift times too large */
  Map weights[2];  /* of each exponential: as they are, and for means */
};

/* For each tier: what its terms are multiplied by, and its sum so far at each step. */
typedef struct {
  Values of_terms, of_sums;
  Value total; /* if they make means */
  Map chain;   /* the ops between the exponential and the terms */
} Weights;

static Value clamped(Builder *b, Value maximum) {
  double largest = bits_of(type_of(maximum)) == 32 ? FLT_MAX : DBL_MAX;
  maximum = binary(b, ARITH_MAXIMUMF, maximum, number_like(b, maximum, -largest));
  return binary(b, ARITH_MINIMUMF, maximum, number_like(b, maximum, largest));
}

static double scale_of(Dependent d) {
  double scale;
  return IS_NULL(unscaled(operand(d.chain.at[d.power - 1], 0), &scale)) ? 1 : scale;
}

/* The factor that moves a sum from one shift to another. */
static Value moving_factor(Builder *b, Dependent d, Value from, Value to) {
  Value exponent = binary(b, ARITH_SUBF, from, to);
  Op power = d.chain.at[d.power - 1];
  if (d.power > 2) {
    Op scaling = d.chain.at[1];
    double number;
    match_float(operand(scaling, SAME(operand(scaling, 0), result(d.chain.at[0], 0))), &number);
    exponent = binary(b, kind_of(scaling), exponent, number_like(b, exponent, number));
  }
  return unary(b, kind_of(power), exponent);
}

/* Where the tails and the index masks leave an exponential its weight. */
static Expr mask_of_weights(Tiler *t, Dependent d) {
  Expr mask = mask_for(t, named_axes(d.sum));
  Value condition;
  bool wanted;
  for (Value x = d.x; !IS_NULL(x = unmasked(x, &condition, &wanted));) {
    Expr holds = expr_of_copy(&t->copier, condition);
    mask = expr_and(mask, wanted ? holds : expr_not(holds));
  }
  return mask;
}

/* Returns a builder in its merge, whose arguments are two states. */
static Builder begin_scan(Tiler *t, Values terms, Values starts, AxisSet loops, Values *results) {
  Builder *b = &t->b;
  Values operands = VALUES(pack(b, terms), pack(b, starts));
  EXTEND(b->arena, operands, values_of(t->kernel, loops));
  Op scan = BUILD(b, KLOOP_SCAN, .operands = operands, .results = TYPES(type_of(operands.at[0])),
                  .attrs = ATTRS({"sparse", unit_attr(b->cx)}), .regions = 1);
  *results = unpack(b, result(scan, 0));
  Types types = types_of(b->arena, terms);
  EXTEND(b->arena, types, types_of(b->arena, terms));
  return add_block(b, scan, 0, types);
}

/* The maximum before each step, and after it. */
static Values running_maximum(Tiler *t, Op maximum, Value term, AxisSet loops) {
  Value start = copy_of(&t->copier, &t->b, operand(maximum, 1));
  Values results;
  Builder inside = begin_scan(t, VALUES(start, term), VALUES(start, start), loops, &results);
  OpKind kind = kind_of(producer(operand(terminator_of(body_of(maximum, 0)), 0)));
  Value so_far = argument(inside.block, 1);
  Value old = binary(&inside, kind, so_far, argument(inside.block, 2));
  yield(&inside, VALUES(old, binary(&inside, kind, so_far, argument(inside.block, 3))));
  return results;
}

/* A total that each step multiplies by `factor` and adds `term` to: without that term, and with. */
static Values running_total(Tiler *t, Value term, Value factor, AxisSet loops) {
  Value zero = number_like(&t->b, term, 0), one = number_like(&t->b, term, 1);
  Values results;
  Builder inside =
      begin_scan(t, VALUES(zero, term, factor), VALUES(zero, zero, one), loops, &results);
  Value *x = arguments_of(inside.arena, inside.block).at, *y = x + 3;
  Value moved = binary(&inside, ARITH_MULF, x[1], y[2]);
  yield(&inside,
        VALUES(binary(&inside, ARITH_ADDF, moved, y[0]), binary(&inside, ARITH_ADDF, moved, y[1]),
               binary(&inside, ARITH_MULF, x[2], y[2])));
  return results;
}

/* The innermost loops that are short enough together, and at least one. */
static AxisSet next_loops(Tiler *t, AxisSet loops) {
  double steps = 1;
  EACH (extent, extents_of(t->kernel, loops))
    steps *= (double)extent->high;
  for (; steps > LONGEST_LOOP && (loops & (loops - 1)); loops &= loops - 1)
    steps /= (double)t->kernel->axes.at[first_axis(loops)].extent->high;
  return loops;
}

/* A GPU's exponential is quicker if it may flush subnormals. They count for nothing in a bare sum,
 * which is at least 1, or once rounded to f16. Those that bf16 keeps are normal after a small lift,
 * in powers of two. */
static int lift_of(Tiler *t, Op maximum) {
  int lift = machine_has(t->b.cx->machine, HAS_APPROXIMATIONS) ? 0 : NO_LIFT;
  bool has_half = false;
  EACH (d, t->dependents) {
    if (!SAME(d.maximum, maximum) || !d.factors.count || lift == NO_LIFT)
      continue;
    Op rounding = rounding_of(d);
    Type rounded = type_of(IS_NULL(rounding) ? d.x : result(rounding, 0));
    has_half |= mlirTypeIsAF16(rounded);
    lift = bits_of(rounded) > 16 ? NO_LIFT : mlirTypeIsABF16(rounded) ? BF16_LIFT : lift;
  }
  return (has_half && lift) || bits_of(type_of(result(maximum, 0))) > 32 ? NO_LIFT : lift;
}

/* A contraction has no room for a second set of accumulators, and long steps. */
static bool feeds_contraction(Tiler *t, Op maximum) {
  EACH (d, t->dependents)
    if (SAME(d.maximum, maximum) && op_axes(t->old, d.sum) != op_axes(t->old, maximum))
      return true;
  return false;
}

void tile_maximum(Tiler *t, Dependent d) {
  AxisSet left = digits_for(t, named_axes(d.sum)), grid = left & axes_at(t->kernel, GRID);
  AxisSet step = step_digits(t, left), within = step;
  Running *r = NEW(t->b.arena, Running, 1);
  r->own = masked(t, mask_for(t, named_axes(d.sum)), copy_of(&t->copier, &t->b, d.x), -INFINITY);
  do {
    AxisSet loops = left & ~within & axes_at(t->kernel, SERIAL);
    Tier tier = {step, feeds_contraction(t, d.maximum) ? loops : next_loops(t, loops), .x = r->own};
    Value best = fold(t, d.maximum, tier.x, step);
    if (tier.loops) {
      Value live =
          write_condition(t->copier.writer, &t->b, is_live(t, mask_of_weights(t, d), within));
      best = choose(&t->b, live, best, copy_of(&t->copier, &t->b, operand(d.maximum, 1)));
      Values running = running_maximum(t, d.maximum, best, tier.loops);
      tier.old = clamped(&t->b, running.at[0]);
      best = running.at[1];
    }
    tier.shift = clamped(&t->b, best);
    r->own = fold(t, d.maximum, best, tier.loops);
    PUSH(t->b.arena, r->tiers, tier);
    within |= tier.loops;
    step = 0;
  } while (left & ~within & axes_at(t->kernel, SERIAL));
  r->threads = r->apart = left & ~within & ~grid;
  Value common = fold(t, d.maximum, r->own, r->threads);
  /* A partial is one state for the whole workgroup. */
  if (grid && r->threads) {
    PUSH(t->b.arena, r->tiers, (Tier){r->threads, .x = r->own, .shift = clamped(&t->b, common)});
    r->own = common;
    r->threads = 0;
  }
  r->lift = lift_of(t, d.maximum);
  r->weights[0].arena = r->weights[1].arena = t->b.arena;
  map_put(&t->running, d.maximum.ptr, r);
  if (grid)
    store_partials(t, d.maximum, (Dependent){}, grid, VALUES(common));
  else
    bind_values(&t->copier, VALUES(result(d.maximum, 0)), VALUES(common));
}

/* scale (x - shift) + lift, in one instruction for each x, where the shift is moderate. Rounding
 * the shift's part errs no more than the op behind x does. */
static Value folded_exponent(Builder *b, Tier tier, double scale, int lift) {
  Value zero = number_like(b, tier.x, 0), limit = number_like(b, tier.x, MODERATE_SHIFT / scale);
  Value is_moderate = compare_floats(b, F_OLT, unary(b, MATH_ABSF, tier.shift), limit);
  Value x = binary(b, ARITH_SUBF, tier.x, choose(b, is_moderate, zero, tier.shift));
  Value rest = contractible(b, ARITH_MULF, choose(b, is_moderate, tier.shift, zero),
                            number_like(b, x, -scale));
  rest = contractible(b, ARITH_ADDF, rest, number_like(b, x, lift));
  return contractible(b, ARITH_ADDF, contractible(b, ARITH_MULF, x, number_like(b, x, scale)),
                      rest);
}

/* Whether, masks apart, x is a sum or a capped one. */
static bool has_own_error(Value x) {
  for (Value inner = x; !IS_NULL(inner); inner = unmasked(x, &(Value){nullptr}, &(bool){false}))
    x = inner;
  Value capped = unscaled(x, &(double){});
  return is_plain_reduction(producer(x), ARITH_ADDF) ||
         (!IS_NULL(capped) && kind_of(producer(capped)) == MATH_TANH);
}

static Value weight_of(Tiler *t, Dependent d, const Running *r) {
  Builder *b = &t->b;
  Tier first = r->tiers.at[0];
  if (r->lift == NO_LIFT)
    return moving_factor(b, d, first.x, first.shift);
  double scale = scale_of(d) * (kind_of(d.chain.at[d.power - 1]) == MATH_EXP ? M_LOG2E : 1);
  Value exponent;
  if (has_fragments(t->schedule) && has_own_error(d.x)) {
    exponent = folded_exponent(b, first, scale, r->lift);
  } else {
    exponent = binary(b, ARITH_SUBF, first.x, first.shift);
    exponent = contractible(b, ARITH_MULF, exponent, number_like(b, exponent, scale));
    if (r->lift)
      exponent = contractible(b, ARITH_ADDF, exponent, number_like(b, exponent, r->lift));
  }
  Value weight = unary(b, MATH_EXP2, exponent);
  add_fastmath(b->cx, producer(weight), "afn");
  return weight;
}

/* Past a tail the weight is zero, and so the factors have to be. */
static Value copy_link(Tiler *t, Dependent d, Op op, Value old, Value link) {
  Values operands = {};
  Expr inside = mask_for(t, named_axes(d.sum));
  EACH (used, operands_of(t->b.arena, op))
    PUSH(t->b.arena, operands,
         SAME(used, old) ? link : masked(t, inside, copy_of(&t->copier, &t->b, used), 0));
  return result(build_like(&t->b, op, operands, TYPES(type_of(result(op, 0)))), 0);
}

static Value rescaled_sum(Tiler *t, Dependent d, Value term, Value factor, AxisSet digits) {
  Reduction parts = {VALUES(term), VALUES(factor), values_of(t->kernel, digits),
                     .merge = body_of(d.sum, 0), .rescaled = true};
  return build_reduction(&t->b, KLOOP_REDUCE, parts, TYPES(type_of(term))).at[0];
}

/* A total is at least 1 unless all weights so far are masked, and finite unless one is infinite. */
static Value as_divisor(Builder *b, Value total) {
  total = binary(b, ARITH_MAXNUMF, total, number_like(b, total, 1));
  return binary(b, ARITH_MINNUMF, total, number_like(b, total, 0x1p100));
}

/* Corrected once, since the errors of a factor that rescales a sum add up from step to step. */
static Value quotient_by(Builder *b, Value dividend, Value divisor, Value reciprocal) {
  Value rough = binary(b, ARITH_MULF, dividend, reciprocal);
  Value lack = contractible(b, ARITH_SUBF, dividend, contractible(b, ARITH_MULF, rough, divisor));
  return contractible(b, ARITH_ADDF, rough, contractible(b, ARITH_MULF, lack, reciprocal));
}

/* Divides the weights of the last tier in `w` by their total so far. */
static void normalize(Tiler *t, Dependent d, Tier tier, Weights *w) {
  Builder *b = &t->b;
  bool is_first = IS_NULL(w->total);
  Value mass = LAST(w->of_terms);
  mass = is_first ? mass : binary(b, ARITH_MULF, mass, w->total);
  w->total = fold(t, d.sum, mass, tier.step);
  Values running = tier.loops ? running_total(t, w->total, LAST(w->of_sums), tier.loops)
                              : VALUES(NO_VALUE, w->total);
  Value divisor = as_divisor(b, running.at[1]);
  Value share = binary(b, ARITH_DIVF, number_like(b, divisor, 1), divisor);
  add_fastmath(b->cx, producer(share), "afn");
  if (tier.loops) {
    w->total = rescaled_sum(t, d, w->total, LAST(w->of_sums), tier.loops);
    LAST(w->of_sums) = quotient_by(b, running.at[0], divisor, share);
  }
  if (is_first)
    share = binary(b, ARITH_MULF, share, number_like(b, share, NEARLY_ONE));
  Value weight = binary(b, ARITH_MULF, mass, share);
  /* Where the exponentials are kept, so are these, unless their rounding is. */
  bool is_kept = is_first && IS_NULL(rounding_of(d));
  LAST(w->of_terms) = is_kept ? with_stages(t, d.chain.at[d.power - 1], weight) : weight;
}

/* A bare sum is the total of a mean beside it, if there is one. */
static bool takes_mean(Tiler *t, Dependent d) {
  EACH (other, d.factors.count ? (Dependents){} : t->dependents)
    if (other.may_overflow && SAME(other.chain.at[other.power - 1], d.chain.at[d.power - 1]))
      return true;
  return d.may_overflow;
}

static Weights *weights_for(Tiler *t, Dependent d, Running *r) {
  Builder *b = &t->b;
  Op power = d.chain.at[d.power - 1];
  bool is_mean = takes_mean(t, d);
  Weights *w = map_get(&r->weights[is_mean], power.ptr);
  if (w)
    return w;
  w = NEW(b->arena, Weights, 1);
  w->chain.arena = b->arena;
  map_put(&r->weights[is_mean], power.ptr, w);
  EACH (tier, r->tiers) {
    PUSH(b->arena, w->of_terms,
         INDEX(tier) ? moving_factor(b, d, clamped(b, tier.x), tier.shift)
                     : with_stages(t, power, weight_of(t, d, r)));
    PUSH(b->arena, w->of_sums, tier.loops ? moving_factor(b, d, tier.old, tier.shift) : NO_VALUE);
    if (is_mean)
      normalize(t, d, tier, w);
  }
  return w;
}

static Value weighted_term(Tiler *t, Dependent d, Weights *w) {
  Value old = result(d.chain.at[d.power - 1], 0), weight = w->of_terms.at[0];
  EACH (op, SLICE(d.chain, d.power, d.chain.count - d.power)) {
    if (!map_get(&w->chain, result(op, 0).ptr)) {
      Value copy = SAME(op, d.divider) ? weight : copy_link(t, d, op, old, weight);
      map_value(&w->chain, result(op, 0), with_stages(t, op, copy));
    }
    old = result(op, 0);
    weight = mapped(&w->chain, old);
  }
  return weight;
}

/* Where the schedule puts loops of the sum's own inside the tier's, it waits in local memory. */
static Value carried_sum(Tiler *t, Dependent d, const Running *r, Tier tier, Value term,
                         Value factor) {
  AxisSet serial = axes_at(t->kernel, SERIAL),
          home = digits_for(t, value_axes(t->old, result(d.sum, 0)));
  AxisSet inner = home & serial & ~digits_for(t, op_axes(t->old, d.maximum));
  inner &= ~(axis_bit(first_axis(tier.loops)) - 1);
  if (inner || (tier.step & serial)) {
    term = fold(t, d.sum, term, tier.step);
    tier.step = 0;
  }
  Value sum = rescaled_sum(t, d, term, factor, tier.step | tier.loops);
  AxisSet digits = inner | ((home | r->apart) & tile_axes(t->kernel));
  double bytes = bytes_of(type_of(sum));
  EACH (extent, extents_of(t->kernel, digits))
    bytes *= (double)extent->high;
  bool fits = 2 * bytes <= (double)t->b.cx->machine->local_bytes;
  return inner && fits && !axes_at(t->kernel, CLUSTER) ? build_stage(t, sum, digits, false) : sum;
}

Values exponentials_state(Tiler *t, Dependent d, Running *r) {
  Builder *b = &t->b;
  Weights *w = weights_for(t, d, r);
  bool is_total = !IS_NULL(w->total) && !d.factors.count;
  Value sum = is_total ? w->total : weighted_term(t, d, w);
  EACH (tier, is_total ? (Tiers){} : r->tiers) {
    if (INDEX(tier))
      sum = contractible(b, ARITH_MULF, sum, w->of_terms.at[INDEX(tier)]);
    sum = tier.loops ? carried_sum(t, d, r, tier, sum, w->of_sums.at[INDEX(tier)])
                     : fold(t, d.sum, sum, tier.step);
  }
  double unlift = r->lift > 0 ? ldexp(1, -r->lift) : 1;
  if (r->lift > 0 && !d.may_overflow)
    sum = binary(b, ARITH_MULF, sum, number_like(b, sum, unlift));
  Values state = {};
  EXTEND(b->arena, state, VALUES(sum, r->own));
  if (d.may_overflow)
    PUSH(b->arena, state,
         binary(b, ARITH_MULF, w->total, number_like(b, sum, unlift / NEARLY_ONE)));
  return state;
}

AxisSet threads_apart(const Running *r) { return r->threads; }

Value term_of_exponentials(Kernel *old, Copier *copier, Builder *b, Dependent d, Values state) {
  Value center = copy_of(copier, b, d.center), zero = number_like(b, center, 0);
  Value factor = moving_factor(b, d, clamped(b, state.at[1]), center);
  if (state.count > 2)
    factor = binary(b, ARITH_MULF, factor, state.at[2]);
  if (!IS_NULL(d.divider)) {
    factor = binary(b, ARITH_DIVF, factor, copy_of(copier, b, d.divisor));
    add_fastmath(b->cx, producer(factor), "arcp");
  }
  Value has_terms = write_condition(copier->writer, b, has_points(old, named_axes(d.sum)));
  return contractible(b, ARITH_MULF, state.at[0], choose(b, has_terms, factor, zero));
}
