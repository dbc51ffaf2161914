#include "schedule/dependent.h"

#include <math.h>

enum { LONGEST_CHAIN = 12 };

bool is_plain_reduction(Op op, OpKind kind) {
  if (kind_of(op) != KLOOP_REDUCE || has_attr(op, "ordered") ||
      mlirTypeIsATuple(type_of(result(op, 0))) || !is_float(type_of(result(op, 0))) ||
      bits_of(type_of(result(op, 0))) < 32)
    return false;
  Block merge = body_of(op, 0);
  Op step = producer_if(operand(terminator_of(merge), 0), kind);
  return !IS_NULL(step) && !SAME(operand(step, 0), operand(step, 1)) &&
         IS_NULL(producer(operand(step, 0))) && IS_NULL(producer(operand(step, 1))) &&
         SAME(block_of(operand(step, 0)), merge) && SAME(block_of(operand(step, 1)), merge);
}

static bool is_number(Value value, double wanted) {
  double number;
  return match_float(value, &number) && number == wanted;
}

Value unscaled(Value value, double *scale) {
  Op op = producer(value);
  bool divides = kind_of(op) == ARITH_DIVF;
  for (int side = divides; side < 2 && (divides || kind_of(op) == ARITH_MULF); side++)
    if (match_float(operand(op, side), scale) && *scale > 0x1p-60 && *scale < 0x1p60) {
      *scale = divides ? 1 / *scale : *scale;
      return operand(op, !side);
    }
  return NO_VALUE;
}

Value unmasked(Value value, Value *condition, bool *wanted) {
  Op select = producer_if(value, ARITH_SELECT);
  if (IS_NULL(select))
    return NO_VALUE;
  *condition = operand(select, 0);
  *wanted = is_number(operand(select, 2), -INFINITY);
  return *wanted                                    ? operand(select, 1)
         : is_number(operand(select, 1), -INFINITY) ? operand(select, 2)
                                                    : NO_VALUE;
}

Op rounding_of(Dependent d) {
  Op next = d.factors.count ? d.chain.at[d.power + SAME(d.chain.at[d.power], d.divider)] : NO_OP;
  return kind_of(next) == ARITH_TRUNCF ? next : NO_OP;
}

Expr has_points(const Kernel *kernel, AxisSet axes) {
  return expr_nonnegative(expr_plus(expr_product(kernel->algebra, extents_of(kernel, axes)), -1));
}

Value reduce_like(Builder *b, Op reduce, Value term, Value start, Values axes) {
  Reduction parts = {VALUES(term), VALUES(start), axes, .merge = body_of(reduce, 0)};
  return axes.count ? build_reduction(b, KLOOP_REDUCE, parts, TYPES(type_of(term))).at[0] : term;
}

typedef struct {
  Kernel *kernel;
  Map finished; /* an op -> the axes of all reductions and scans that it waits for */
  AxisSet axes; /* of the sum in question */
} Matcher;

static bool waits(const Matcher *m, Value value) {
  const AxisSet *finished = map_get(&m->finished, producer(value).ptr);
  return finished && (*finished & m->axes);
}

static bool is_uniform(const Matcher *m, Value value) {
  return !(value_axes(m->kernel, value) & m->axes);
}

static bool match_difference(const Matcher *m, Value value, Dependent *d) {
  Op op = producer_if(value, ARITH_SUBF);
  if (IS_NULL(op))
    return false;
  bool is_reversed = d->rule == RULE_SQUARES && waits(m, operand(op, 0));
  d->x = operand(op, is_reversed);
  d->center = operand(op, !is_reversed);
  PUSH(m->kernel->arena, d->chain, op);
  return !waits(m, d->x) && waits(m, d->center) && is_uniform(m, d->center) &&
         SAME(type_of(d->x), type_of(result(d->sum, 0)));
}

static bool match_squares(const Matcher *m, Value term, Dependent *d) {
  Op square = producer_if(term, ARITH_MULF);
  if (IS_NULL(square) || !SAME(operand(square, 0), operand(square, 1)))
    return false;
  PUSH(m->kernel->arena, d->chain, square);
  return match_difference(m, operand(square, 0), d);
}

/* Front ends bound the maximum, or replace an infinite one, by a constant. */
static Op maximum_behind(Value center) {
  for (int steps = 0; steps < LONGEST_CHAIN; steps++) {
    Op op = producer(center);
    OpKind kind = kind_of(op);
    if (kind != ARITH_SELECT && kind != ARITH_MAXIMUMF && kind != ARITH_MAXNUMF)
      return op;
    int last = operand_count(op) - 1;
    bool ends_in_constant = !IS_NULL(constant_of(operand(op, last)));
    if (!ends_in_constant && IS_NULL(constant_of(operand(op, last - 1))))
      break;
    center = operand(op, last - ends_in_constant);
  }
  return NO_OP;
}

static bool match_power(const Matcher *m, Op power, Dependent *d) {
  int before = d->chain.count;
  PUSH(m->kernel->arena, d->chain, power);
  double scale;
  Value exponent = operand(power, 0), difference = unscaled(exponent, &scale);
  if (!IS_NULL(difference))
    PUSH(m->kernel->arena, d->chain, producer(exponent));
  if (!match_difference(m, IS_NULL(difference) ? exponent : difference, d))
    return false;
  d->power = d->chain.count - before;
  d->maximum = maximum_behind(d->center);
  return (is_plain_reduction(d->maximum, ARITH_MAXIMUMF) ||
          is_plain_reduction(d->maximum, ARITH_MAXNUMF)) &&
         SAME(operand(d->maximum, 0), d->x) && named_axes(d->maximum) == m->axes;
}

static bool is_power(Op op) { return kind_of(op) == MATH_EXP || kind_of(op) == MATH_EXP2; }

/* The positive sum by which `op` divides its operand `*side`, perhaps through a reciprocal. */
static Value divisor_of(const Matcher *m, Op op, int *side) {
  for (*side = 0; *side < (kind_of(op) == ARITH_MULF ? 2 : kind_of(op) == ARITH_DIVF); ++*side) {
    Op source = producer(operand(op, !*side));
    if (kind_of(op) == ARITH_MULF)
      source = kind_of(source) == ARITH_DIVF && is_number(operand(source, 0), 1)
                   ? producer(operand(source, 1))
                   : NO_OP;
    if (is_plain_reduction(source, ARITH_ADDF) && is_power(producer(operand(source, 0))) &&
        named_axes(source) == m->axes)
      return result(source, 0);
  }
  return NO_VALUE;
}

static bool match_exponentials(const Matcher *m, Value value, Dependent *d) {
  while (d->chain.count < LONGEST_CHAIN && !is_power(producer(value))) {
    Op op = producer(value);
    int side = 0;
    Value divisor = IS_NULL(d->divider) ? divisor_of(m, op, &side) : NO_VALUE;
    if (!IS_NULL(divisor) && SAME(type_of(divisor), type_of(result(d->sum, 0)))) {
      d->divider = op;
      d->divisor = divisor;
    } else if (kind_of(op) == ARITH_MULF && SAME(type_of(value), type_of(result(d->sum, 0)))) {
      side = !waits(m, operand(op, 0));
      if (waits(m, operand(op, !side)))
        return false;
      PUSH(m->kernel->arena, d->factors, operand(op, !side));
    } else if ((kind_of(op) == ARITH_EXTF || kind_of(op) == ARITH_TRUNCF) && d->factors.count &&
               bits_of(type_of(value)) >= 16) {
      side = 0;
    } else {
      return false;
    }
    PUSH(m->kernel->arena, d->chain, op);
    value = operand(op, side);
  }
  return is_power(producer(value)) && match_power(m, producer(value), d);
}

static bool has_small_factors(const Dependent *d) {
  bool are_small = d->factors.count <= 2;
  EACH (factor, d->factors) {
    while (kind_of(producer(factor)) == ARITH_EXTF)
      factor = operand(producer(factor), 0);
    OpKind kind = kind_of(producer(factor));
    bool is_whole = (kind == ARITH_SITOFP || kind == ARITH_UITOFP) &&
                    bits_of(type_of(operand(producer(factor), 0))) <= 32;
    are_small &= is_whole || mlirTypeIsAF16(type_of(factor));
  }
  return are_small;
}

/* Weights that the program rounds to f16 undivided would lose digits if a mean divided them. */
static bool can_take_mean(const Dependent *d) {
  EACH (op, d->chain)
    if (mlirTypeIsAF16(type_of(result(op, 0))) && IS_NULL(d->divider))
      return false;
  return true;
}

static bool match_sum(Matcher *m, Op sum, Dependent *d) {
  m->axes = named_axes(sum);
  if (!m->axes || (m->axes & ordered_axes(m->kernel)))
    return false;
  *d = (Dependent){RULE_SQUARES, .sum = sum};
  if (!match_squares(m, operand(sum, 0), d)) {
    *d = (Dependent){RULE_EXPONENTIALS, .sum = sum};
    if (!match_exponentials(m, operand(sum, 0), d))
      return false;
    d->may_overflow = !has_small_factors(d);
    if (d->may_overflow && !can_take_mean(d))
      return false;
  }
  /* In one pass, what is made from x would vary along axes that x lacks. */
  if (!is_subset(m->axes, value_axes(m->kernel, d->x)))
    return false;
  Ops backwards = d->chain;
  d->chain = (Ops){};
  while (backwards.count)
    PUSH(m->kernel->arena, d->chain, backwards.at[--backwards.count]);
  return true;
}

Dependents find_dependents(Kernel *kernel, bool all) {
  Matcher m = {kernel, {.arena = kernel->arena}, 0};
  Dependents found = {};
  EACH_OP (op, kernel->body) {
    AxisSet *finished = NEW(kernel->arena, AxisSet, 1);
    *finished = named_axes(op);
    for (int i = 0; i < operand_count(op); i++) {
      const AxisSet *theirs = map_get(&m.finished, producer(operand(op, i)).ptr);
      *finished |= theirs ? *theirs : 0;
    }
    map_put(&m.finished, op.ptr, finished);
    Dependent d;
    if (is_plain_reduction(op, ARITH_ADDF) && (all || has_attr(op, "merged")) &&
        match_sum(&m, op, &d))
      PUSH(kernel->arena, found, d);
  }
  return found;
}
