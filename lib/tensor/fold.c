/* Folding of `arith` ops, on scalars, vectors and tensors alike. Every rule is exact: it gives the
 * bits that the op would give, for every input. So x + 0.0, x * 0.0 and x - x stay, and so does any
 * op on constants whose result is undefined or NaN. */
#include "tensor/tensor.h"

#include <math.h>

static const Folded nothing = {{nullptr}, {nullptr}};

static Folded same_as(Value value) { return (Folded){.value = value}; }
static Type result_element(Op op) { return element_of(type_of(result(op, 0))); }

static Folded integer(Op op, uint64_t value) {
  return (Folded){.constant = mlirIntegerAttrGet(result_element(op), (int64_t)value)};
}

/* Narrower floats may lack infinities or -0, and round in their own ways. */
static bool is_plain_float(Type type) {
  return is_float(type) && bits_of(type) >= 16 && bits_of(type) <= 64;
}

static Folded real(Op op, double value) {
  Type type = result_element(op);
  if (isnan(value) || !is_plain_float(type))
    return nothing;
  return (Folded){.constant = mlirFloatAttrDoubleGet(mlirTypeGetContext(type), type, value)};
}

/* An operand. Both readings of an integer are extended to 64 bits. */
typedef struct {
  Value value;
  bool is_known;
  int64_t s;
  uint64_t u;
  double f;
} Operand;

static Operand operand_at(Op op, int i) {
  Operand x = {.value = operand(op, i)};
  Attr known = uniform_constant(x.value);
  int spare = 64 - bits_of(type_of(x.value));
  x.is_known = !IS_NULL(known) && spare >= 0;
  if (x.is_known && is_float(type_of(x.value))) {
    x.f = mlirFloatAttrGetValueDouble(known);
  } else if (x.is_known) {
    uint64_t high = (uint64_t)mlirIntegerAttrGetValueInt(known) << spare;
    x.u = high >> spare;
    x.s = (int64_t)high >> spare;
  }
  return x;
}

/* Integers */

static bool compare(IntPredicate predicate, Operand x, Operand y) {
  bool less = predicate >= ULT ? x.u < y.u : x.s < y.s, equal = x.u == y.u;
  bool outcomes[] = {equal, !equal, less, less || equal, !less && !equal, !less};
  return outcomes[predicate >= ULT ? predicate - ULT + SLT : predicate];
}

static Folded fold_division(Op op, Operand x, Operand y) {
  if (y.u == 0 || (x.s == INT64_MIN && y.s == -1))
    return nothing;
  bool is_inexact = x.s % y.s != 0, is_negative = (x.s < 0) != (y.s < 0);
  switch (kind_of(op)) {
  case ARITH_DIVUI:
    return integer(op, x.u / y.u);
  case ARITH_REMUI:
    return integer(op, x.u % y.u);
  case ARITH_CEILDIVUI:
    return integer(op, x.u / y.u + (x.u % y.u != 0));
  case ARITH_DIVSI:
    return integer(op, (uint64_t)(x.s / y.s));
  case ARITH_REMSI:
    return integer(op, (uint64_t)(x.s % y.s));
  case ARITH_FLOORDIVSI:
    return integer(op, (uint64_t)(x.s / y.s - (is_inexact && is_negative)));
  case ARITH_CEILDIVSI:
    return integer(op, (uint64_t)(x.s / y.s + (is_inexact && !is_negative)));
  default:
    return nothing;
  }
}

static Folded fold_integers(Op op, Operand x, Operand y) {
  bool can_shift = y.u < (uint64_t)bits_of(type_of(x.value));
  switch (kind_of(op)) {
  case ARITH_ADDI:
    return integer(op, x.u + y.u);
  case ARITH_SUBI:
    return integer(op, x.u - y.u);
  case ARITH_MULI:
    return integer(op, x.u * y.u);
  case ARITH_ANDI:
    return integer(op, x.u & y.u);
  case ARITH_ORI:
    return integer(op, x.u | y.u);
  case ARITH_XORI:
    return integer(op, x.u ^ y.u);
  case ARITH_SHLI:
    return can_shift ? integer(op, x.u << y.u) : nothing;
  case ARITH_SHRUI:
    return can_shift ? integer(op, x.u >> y.u) : nothing;
  case ARITH_SHRSI:
    return can_shift ? integer(op, (uint64_t)(x.s >> y.u)) : nothing;
  case ARITH_MAXSI:
    return integer(op, x.s > y.s ? x.u : y.u);
  case ARITH_MINSI:
    return integer(op, x.s < y.s ? x.u : y.u);
  case ARITH_MAXUI:
    return integer(op, x.u > y.u ? x.u : y.u);
  case ARITH_MINUI:
    return integer(op, x.u < y.u ? x.u : y.u);
  case ARITH_CMPI:
    return integer(op, compare((IntPredicate)int_of(op, "predicate", 0), x, y));
  default:
    return fold_division(op, x, y);
  }
}

/* Floats. A double has more than twice the digits of the narrower types, so that rounding a sum,
 * product or quotient to it first changes nothing. */

static bool compare_reals(FloatPredicate predicate, double x, double y) {
  if (isnan(x) || isnan(y))
    return predicate >= F_UEQ;
  bool outcomes[] = {false, x == y, x > y, x >= y, x < y, x <= y, x != y, true};
  if (predicate >= F_UNO)
    return predicate == F_TRUE;
  return outcomes[predicate >= F_UEQ ? predicate - F_UEQ + F_OEQ : predicate];
}

static Folded fold_reals(Op op, double x, double y) {
  switch (kind_of(op)) {
  case ARITH_ADDF:
    return real(op, x + y);
  case ARITH_SUBF:
    return real(op, x - y);
  case ARITH_MULF:
    return real(op, x * y);
  case ARITH_DIVF:
    return real(op, x / y);
  case ARITH_MAXIMUMF:
    return x > y ? real(op, x) : x < y ? real(op, y) : nothing;
  case ARITH_MINIMUMF:
    return x < y ? real(op, x) : x > y ? real(op, y) : nothing;
  case ARITH_CMPF:
    return integer(op, compare_reals((FloatPredicate)int_of(op, "predicate", 0), x, y));
  default:
    return nothing;
  }
}

static Folded fold_unary(Op op, Operand x) {
  const int64_t exact = INT64_C(1) << 53;
  switch (kind_of(op)) {
  case ARITH_EXTSI:
  case ARITH_TRUNCI:
  case ARITH_INDEX_CAST:
    return integer(op, (uint64_t)x.s);
  case ARITH_EXTUI:
  case ARITH_INDEX_CASTUI:
    return integer(op, x.u);
  case ARITH_SITOFP:
    return x.s > -exact && x.s < exact ? real(op, (double)x.s) : nothing;
  case ARITH_UITOFP:
    return x.u < (uint64_t)exact ? real(op, (double)x.u) : nothing;
  case ARITH_EXTF:
  case ARITH_TRUNCF:
    return has_attr(op, "roundingmode") ? nothing : real(op, x.f);
  case ARITH_NEGF:
    return real(op, -x.f);
  case MATH_ABSF:
    return real(op, fabs(x.f));
  case MATH_SQRT:
    return real(op, sqrt(x.f));
  default:
    return nothing;
  }
}

/* Identities */

/* A conversion that undoes one which lost nothing. */
static Folded fold_round_trip(Op op) {
  Op first = producer(operand(op, 0));
  OpKind outer = kind_of(op), inner = kind_of(first);
  bool undoes =
      (outer == ARITH_TRUNCF && inner == ARITH_EXTF) ||
      (outer == ARITH_TRUNCI && (inner == ARITH_EXTSI || inner == ARITH_EXTUI)) ||
      (outer == inner && (outer == ARITH_BITCAST || outer == ARITH_NEGF)) ||
      (outer == inner && outer == ARITH_INDEX_CAST && bits_of(type_of(operand(op, 0))) == 64);
  if (undoes && SAME(type_of(operand(first, 0)), type_of(result(op, 0))))
    return same_as(operand(first, 0));
  return nothing;
}

static bool is_commutative(OpKind kind) {
  return kind == ARITH_ADDI || kind == ARITH_MULI || kind == ARITH_ANDI || kind == ARITH_ORI ||
         kind == ARITH_XORI || kind == ARITH_ADDF || kind == ARITH_MULF;
}

/* `x op k`, for a constant `k`. */
static Folded fold_with_constant(Op op, Value x, Operand k) {
  switch (kind_of(op)) {
  case ARITH_ADDI:
  case ARITH_SUBI:
  case ARITH_XORI:
  case ARITH_SHLI:
  case ARITH_SHRSI:
  case ARITH_SHRUI:
    return k.u == 0 ? same_as(x) : nothing;
  case ARITH_MULI:
    return k.u == 0 ? same_as(k.value) : k.u == 1 ? same_as(x) : nothing;
  case ARITH_ANDI:
    return k.u == 0 ? same_as(k.value) : k.s == -1 ? same_as(x) : nothing;
  case ARITH_ORI:
    return k.u == 0 ? same_as(x) : k.s == -1 ? same_as(k.value) : nothing;
  case ARITH_DIVSI:
  case ARITH_DIVUI:
  case ARITH_FLOORDIVSI:
  case ARITH_CEILDIVSI:
  case ARITH_CEILDIVUI:
    return k.s == 1 ? same_as(x) : nothing;
  case ARITH_ADDF:
    return k.f == 0 && signbit(k.f) ? same_as(x) : nothing;
  case ARITH_SUBF:
    return k.f == 0 && !signbit(k.f) ? same_as(x) : nothing;
  case ARITH_MULF:
  case ARITH_DIVF:
    return k.f == 1 ? same_as(x) : nothing;
  default:
    return nothing;
  }
}

static Folded fold_with_itself(Op op, Operand x) {
  switch (kind_of(op)) {
  case ARITH_ANDI:
  case ARITH_ORI:
  case ARITH_MAXSI:
  case ARITH_MINSI:
  case ARITH_MAXUI:
  case ARITH_MINUI:
    return same_as(x.value);
  case ARITH_SUBI:
  case ARITH_XORI:
    return integer(op, 0);
  case ARITH_CMPI:
    return fold_integers(op, x, x);
  default:
    return nothing;
  }
}

static Folded fold_select(Op op) {
  Operand condition = operand_at(op, 0), x = operand_at(op, 1), y = operand_at(op, 2);
  if (condition.is_known || SAME(x.value, y.value))
    return same_as(condition.u ? x.value : y.value);
  if (SAME(type_of(condition.value), type_of(x.value)) && x.is_known && y.is_known && x.u && !y.u)
    return same_as(condition.value);
  return nothing;
}

Folded fold_elementwise(Op op) {
  if (kind_of(op) == ARITH_SELECT)
    return fold_select(op);
  Operand x = operand_at(op, 0);
  if (operand_count(op) == 1)
    return x.is_known ? fold_unary(op, x) : fold_round_trip(op);
  if (operand_count(op) != 2)
    return nothing;
  Operand y = operand_at(op, 1);
  if (x.is_known && y.is_known)
    return is_float(type_of(x.value)) ? fold_reals(op, x.f, y.f) : fold_integers(op, x, y);
  if (y.is_known)
    return fold_with_constant(op, x.value, y);
  if (x.is_known && is_commutative(kind_of(op)))
    return fold_with_constant(op, y.value, x);
  return SAME(x.value, y.value) ? fold_with_itself(op, x) : nothing;
}
