/* Minima and maxima that are spelled with comparisons, and the indices that follow them.
 *
 *   wins = cmpf ogt x, best     best' = select wins, x, best     index' = select wins, i, index
 *
 * The body's rule says when a challenger wins. The merge lets the later of two candidates challenge
 * the earlier by that same rule, which keeps the body's ties and NaNs and is commutative. */
#include "import/importer.h"
#include "support/contest.h"

#include <math.h>

static bool is_element(void *domain, Value value) { return !is_running(domain, value); }

static OpKind merge_for(const Contest *c, int rule) {
  bool is_max = rule & GREATER;
  if (!is_float(type_of(c->holder)))
    return c->is_unsigned ? (is_max ? ARITH_MAXUI : ARITH_MINUI)
                          : (is_max ? ARITH_MAXSI : ARITH_MINSI);
  if (rule & CHALLENGER_NAN)
    return is_max ? ARITH_MAXIMUMF : ARITH_MINIMUMF;
  return is_max ? ARITH_MAXNUMF : ARITH_MINNUMF;
}

Value reduce_extremum(Domain *domain, Accumulator accumulator) {
  Contest c = {.holder = accumulator.state, .is_element = is_element, .context = domain};
  int rule = rule_of(&c, accumulator.next, true);
  if (c.failed)
    return NO_VALUE;
  Builder *b = domain->im->b;
  Value best = fold_into(domain, accumulator, merge_for(&c, rule), lifted(domain, c.challenger));
  /* A NaN that holds from the start, and that no number beats. */
  if (is_float(type_of(best)) && !(rule & ONE_NAN) && !is_known_number(accumulator.start))
    return choose(b, test_nan(b, accumulator.start), accumulator.start, best);
  return best;
}

/* Followers */

/* Each element's place in the order in which the body meets them. */
static Value positions_of(Domain *domain, Ints axes) {
  Importer *im = domain->im;
  Exprs at = {}, extents = {};
  EACH (axis, axes) {
    PUSH(im->arena, at, domain->at.at[axis]);
    PUSH(im->arena, extents, domain->extents.at[axis]);
  }
  Expr count = expr_product(im->algebra, extents);
  return tensor_of_index(domain, expr_linearize(im->algebra, at, extents), count,
                         int_type(im->cx, count->high < INT32_MAX ? 32 : 64));
}

static bool is_position(Value payload, Ints axes) {
  Op op = producer(payload);
  if (kind_of(op) == ARITH_INDEX_CAST || kind_of(op) == ARITH_INDEX_CASTUI)
    op = producer(operand(op, 0));
  return !IS_NULL(op) && is_named(op, "linalg.index") && axes.count == 1 &&
         int_of(op, "dim", -1) == axes.at[0];
}

/* Which elements come before the first NaN of their row. */
static Value before_first_nan(Domain *domain, Ints axes, Value values, Value positions) {
  Importer *im = domain->im;
  Value never = identity_of(im->b, ARITH_MINSI, element_of(type_of(positions)));
  Value places = choose(im->b, test_nan(im->b, values), positions, lifted(domain, never));
  Value first = reduce_with(im->b, ARITH_MINSI, places, never, axes);
  View spread = view_in(domain, first, without_axes(im->arena, domain->at, axes));
  return compare_ints(im->b, SLT, positions, ktensor_view(im->b, spread));
}

/* A candidate is a value, its position and perhaps a payload. Position -1 is no element. */
static Values best_candidate(const Contest *c, int rule, bool stops_at_nan, Ints axes,
                             Value payload) {
  Domain *domain = c->context;
  Builder *b = domain->im->b;
  Type type = type_of(c->holder);
  Value values = lifted(domain, c->challenger), positions = positions_of(domain, axes);
  Value worst =
      rule & HOLDER_NAN ? float_constant(b, type, NAN) : identity_of(b, merge_for(c, rule), type);
  Value nowhere = int_constant(b, element_of(type_of(positions)), -1);
  if (is_float(type) && !(rule & ONE_NAN)) {
    Value runs =
        stops_at_nan ? before_first_nan(domain, axes, values, positions) : test_number(b, values);
    values = choose(b, runs, values, lifted(domain, worst));
    if (rule & TIE)
      positions = choose(b, runs, positions, lifted(domain, nowhere));
  }
  Values terms = VALUES(values, positions), identities = VALUES(worst, nowhere);
  if (!is_position(payload, axes)) {
    PUSH(b->arena, terms, lifted(domain, payload));
    PUSH(b->arena, identities, zero_of(b, type_of(payload)));
  }
  Builder body;
  Values best = ktensor_reduce(b, terms, identities, axes, false, &body);
  merge_candidates(&body, c, rule);
  return best;
}

Value reduce_follower(Domain *domain, Accumulator follower, Accumulator leader) {
  Op select = producer_if(follower.next, ARITH_SELECT);
  if (IS_NULL(select))
    return NO_VALUE;
  bool winning = SAME(operand(select, 2), follower.state);
  Value payload = operand(select, winning ? 1 : 2);
  if (!SAME(operand(select, winning ? 2 : 1), follower.state) || is_running(domain, payload))
    return NO_VALUE;

  Contest c = {.holder = leader.state, .is_element = is_element, .context = domain};
  int leads = rule_of(&c, leader.next, true), rule = rule_of(&c, operand(select, 0), winning);
  if (!((leads | rule) & CHALLENGER_NAN) && is_known_number(leader.start)) {
    leads &= ORDER | TIE;
    rule &= ORDER | TIE;
  }
  /* With `maximumf` and `ogt`, a NaN takes the lead for good without moving the follower. */
  bool stops_at_nan = (leads & CHALLENGER_NAN) && !(rule & ONE_NAN);
  bool lacks_infinity = is_float(type_of(c.holder)) && bits_of(type_of(c.holder)) < 16;
  if (c.failed || lacks_infinity || ((leads ^ rule) & (stops_at_nan ? ORDER : ORDER | ONE_NAN)) ||
      ((rule & BOTH_NAN) && !(rule & ONE_NAN)))
    return NO_VALUE;

  Builder *b = domain->im->b;
  Algebra *algebra = domain->im->algebra;
  Values best = best_candidate(&c, rule, stops_at_nan, follower.axes, payload);
  Value zero = zero_of(b, element_of(type_of(best.at[1])));
  Value found = compare_ints(b, SGE, best.at[1],
                             ktensor_splat(b, algebra, zero, shape_of(algebra, best.at[1])));
  Value taken = binary(b, ARITH_ANDI, found, wins(b, &c, rule, best.at[0], leader.start));
  Value winner = best.count > 2 ? best.at[2] : resize_int(b, best.at[1], type_of(payload));
  return choose(b, taken, winner, follower.start);
}
