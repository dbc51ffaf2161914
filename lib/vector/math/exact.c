/* The operations that IEEE 754 defines to the bit, for machines that lack them.
 *
 * Division, the square root and the remainder share a method. A rough float gives the integer
 * quotient to a few units. The remainder of that guess is small, so wrapping integer arithmetic
 * finds it exactly, and it tells how to correct the guess and which way to round. */
#include "vector/math/formulas.h"

static Num nearest_int(Num x, Num factor) {
  Num bits = round_product(x, factor, 0).bits;
  return sub(bits, as_bits(like(x, ldexp(1.5, fraction_bits(x)))));
}

/* Rounds (digits + a hair) 2^(exponent - precision) to a float, which may be subnormal or infinite.
 * There are precision + 1 digits, and the hair has the sign of `excess`. */
static Num assemble(Num digits, Num excess, Num exponent) {
  Num hair = clamp(excess, -1, 1);
  Num wide = add(shl(digits, 1), hair);
  Num dropped = clamp(sub(3 - bias(digits), exponent), 2, precision(digits) + 4);
  Num odd = bit_and(shr(wide, dropped), 1);
  Num nearly_half = sub(shl(1, sub(dropped, 1)), 1);
  Num kept = shr(add(add(wide, nearly_half), odd), dropped);
  /* The leading digit adds one to the exponent's field. */
  Num field = clamp(add(exponent, bias(digits) - 1), 0, 2 * bias(digits));
  Num bits = add(shl(field, fraction_bits(digits)), kept);
  return as_float(int_op(ARITH_MINUI, bits, exponent_mask(digits)));
}

static Num ordinary_quotient(Num x, Num y) {
  int p = precision(x);
  Parts a = parts_of(x, 1), b = parts_of(y, 1);
  Num doubled = to_width(lt(a.significand, b.significand), width(x));
  Num reciprocal = rough_reciprocal(b.significand);
  Num dividend = shl(digits_of(a.significand), add(doubled, p));
  Num divisor = digits_of(b.significand);
  Num scaled = mul(a.significand, reciprocal);
  Num guess = to_int(mul(scaled, power_of_two(add(doubled, p))));
  Num left = to_float(sub(dividend, mul(guess, divisor)));
  Num digits = add(guess, nearest_int(left, mul(reciprocal, ldexp(1, 1 - p))));
  Num exponent = sub(sub(a.exponent, b.exponent), doubled);
  return assemble(digits, sub(dividend, mul(digits, divisor)), exponent);
}

/* A machine that may flush subnormals may do so in comparisons and not in products. */
static Num flushed(Num x) {
  if (has(x, HAS_SUBNORMALS))
    return x;
  Num zero = as_float(bit_and(as_bits(x), sign_bit(x)));
  return pick(lt(magnitude(x), min_normal(x)), zero, x);
}

static void divide_anything(Nums operands, Nums value) {
  Num x = flushed(operands.at[0]), y = flushed(operands.at[1]);
  Num quotient = flip_sign(ordinary_quotient(x, y), as_bits(x));
  /* Otherwise the result is a zero, an infinity or a NaN, which a product gives too. */
  Num size = magnitude(y);
  Num inverse = pick(eq(size, 0), INFINITY, pick(eq(size, INFINITY), 0, size));
  Num ordinary = is_ordinary(x);
  ordinary = bit_and(ordinary, is_ordinary(y));
  value.at[0] = flip_sign(pick(ordinary, quotient, mul(x, inverse)), as_bits(y));
}

/* Corrects a rough quotient by a little too much and by a little too little. If both round to one
 * number and nothing underflowed, that is the quotient. */
static Num checked_quotient(Num x, Num y) {
  Num divisor = magnitude(y), reciprocal = rough_reciprocal(divisor);
  Num rough = mul(x, reciprocal);
  Num lack = neg(excess_of_product(rough, divisor, x));
  double margin = ldexp(1, 5 - precision(x)), least = ldexp(min_normal(x), 2 * precision(x) + 4);
  Num over = mad(lack, mul(reciprocal, 1 + margin), rough);
  Num under = mad(lack, mul(reciprocal, 1 - margin), rough);
  Num tiny = lt(magnitude(x), least);
  tiny = bit_or(tiny, lt(magnitude(rough), least));
  Num doubtful = bit_and(tiny, ne(shl(as_bits(x), 1), 0));
  doubtful = bit_or(doubtful, lt(reciprocal, least));
  if (!has(x, HAS_FMA))
    doubtful = bit_or(doubtful, lt(divisor, least));
  doubtful = bit_or(doubtful, ne(sub(over, under), 0));
  Nums value = NUMS(flip_sign(over, as_bits(y)));
  rarely(doubtful, divide_anything, NUMS(x, y), value);
  return value.at[0];
}

static bool has_exact_reciprocal(Num x, double *reciprocal) {
  double number;
  int exponent;
  if (!match_float(x.value, &number) || fabs(frexp(number, &exponent)) != 0.5)
    return false;
  *reciprocal = 1 / number;
  return exponent > 1 - bias(x) && exponent <= bias(x);
}

/* The op that is being expanded keeps its flags. */
static Num native(OpKind kind, Num x, Values operands) {
  Op op = x.in->op;
  Attr flags = kind_of(op) == kind ? attr_of(op, "fastmath") : (Attr){nullptr};
  Op made = BUILD(&x.in->b, kind, .operands = operands, .results = TYPES(type_of(x.value)),
                  .attrs = ATTRS({"fastmath", flags}));
  return num_of(x.in, result(made, 0));
}

Num math_divide(Num x, Num y) {
  double reciprocal;
  if (has_exact_reciprocal(y, &reciprocal))
    return mul(x, reciprocal);
  if (allows(x, "afn") && can_approximate(x))
    return mul(x, rough_reciprocal(y));
  if (has(x, HAS_DIVISION) || allows(x, "afn"))
    return native(ARITH_DIVF, x, VALUES(x.value, y.value));
  return checked_quotient(x, y);
}

Num math_sqrt(Num x) {
  if (has(x, HAS_DIVISION) || allows(x, "afn"))
    return native(MATH_SQRT, x, VALUES(x.value));
  x = flushed(x);
  int p = precision(x);
  Parts a = parts_of(x, 1);
  Num odd = bit_and(a.exponent, 1);
  Num reduced = mul(a.significand, power_of_two(odd));
  Num reciprocal = rough_rsqrt(reduced);
  Num radicand = shl(digits_of(a.significand), add(odd, p + 1));
  Num guess = to_int(mul(mul(reduced, reciprocal), ldexp(1, p)));
  Num left = to_float(sub(radicand, mul(guess, guess)));
  Num digits = add(guess, nearest_int(left, mul(reciprocal, ldexp(1, -1 - p))));
  Num root = assemble(digits, sub(radicand, mul(digits, digits)), sar(a.exponent, 1));
  return pick(lt(x, 0), NAN, pick(is_ordinary(x), root, x));
}

/* An inexact sum becomes its odd neighbour, so that a later rounding sees that it was inexact. */
static Num sum_to_odd(Num x, Num y) {
  Pair sum = exact_sum(x, y);
  Num bits = as_bits(sum.high);
  Num too_large = shr(bit_xor(bits, as_bits(sum.low)), width(x) - 1);
  return pick(eq(sum.low, 0), sum.high, as_float(bit_or(sub(bits, too_large), 1)));
}

/* Works on the significands, where nothing overflows or underflows. */
Num math_fma(Num x, Num y, Num z) {
  if (has(x, HAS_FMA))
    return native(MATH_FMA, x, VALUES(x.value, y.value, z.value));
  if (allows(x, "afn"))
    return mad(x, y, z);
  int p = precision(x);
  Parts a = parts_of(x, 1), b = parts_of(y, 1), c = parts_of(z, 1);
  Num exponent = add(a.exponent, b.exponent);
  Num gap = sub(c.exponent, exponent);
  Num addend = mul(copy_sign(c.significand, z), power_of_two(clamp(gap, -2 * p - 4, p + 4)));
  Num factor = flip_sign(copy_sign(a.significand, x), as_bits(y));
  Pair product = exact_product(factor, b.significand);
  Pair head = exact_sum(pick(eq(z, 0), 0, addend), product.high);
  Pair sum = exact_sum(head.high, sum_to_odd(head.low, product.low));

  Parts s = parts_of(sum.high, 1);
  Num excess = pick(eq(sum.low, 0), 0, as_bits(flip_sign(sum.low, as_bits(sum.high))));
  Num size = assemble(shl(digits_of(s.significand), 1), excess, add(s.exponent, exponent));
  Num fused = pick(eq(sum.high, 0), 0, copy_sign(size, sum.high));
  Num swamped = bit_and(gt(gap, p + 3), ne(z, 0));
  Num ordinary = pick(is_finite(z), pick(swamped, z, fused), z);
  return pick(bit_and(is_ordinary(x), is_ordinary(y)), ordinary, add(mul(x, y), z));
}

/* One step of long division, on (digits, places to shift them by, divisor, its reciprocal). The
 * digits end between minus the divisor and the divisor. */
static Num division_step(Nums state) {
  Num digits = state.at[0], places = state.at[1], divisor = state.at[2], reciprocal = state.at[3];
  Num step = at_most(places, precision(digits) - 6);
  Num scale = mul(reciprocal, power_of_two(step));
  Num multiple = mul(nearest_int(to_float(digits), scale), divisor);
  state.at[0] = sub(shl(digits, step), multiple);
  state.at[1] = sub(places, step);
  return gt(state.at[1], 0);
}

Num math_remainder(Num x, Num y) {
  Parts a = parts_of(x, 1), b = parts_of(y, 1);
  Num defined = gt(magnitude(y), 0);
  defined = bit_and(defined, is_finite(x));
  Num reduces = bit_and(defined, ge(magnitude(x), magnitude(y)));
  Num places = pick(reduces, sub(a.exponent, b.exponent), 0);
  Num digits = digits_of(a.significand), divisor = digits_of(b.significand);
  Num reciprocal = mul(rough_reciprocal(b.significand), ldexp(1, -fraction_bits(x)));
  Nums state = NUMS(digits, places, divisor, reciprocal);
  repeat_while_any(division_step, state);
  digits = pick(lt(state.at[0], 0), add(state.at[0], divisor), state.at[0]);
  /* In two steps, because 2^exponent may be subnormal. */
  Num half = sar(b.exponent, 1);
  Num size = mul(to_float(digits), power_of_two(sub(half, fraction_bits(x))));
  size = mul(size, power_of_two(sub(b.exponent, half)));
  return pick(reduces, copy_sign(size, x), pick(defined, x, NAN));
}

Num math_roundeven(Num x) {
  /* On f64, lavapipe's instruction rounds 1.5 to 1. */
  if (has(x, HAS_ROUNDING) && (is_single(x) || has(x, HAS_DIVISION)))
    return native(MATH_ROUNDEVEN, x, VALUES(x.value));
  double whole = ldexp(1, fraction_bits(x));
  Num size = magnitude(x);
  Num rounded = copy_sign(sub(add(size, whole), whole), x);
  return pick(lt(size, whole), rounded, x);
}

Num math_floor(Num x) {
  if (has(x, HAS_ROUNDING))
    return native(MATH_FLOOR, x, VALUES(x.value));
  Num nearest = math_roundeven(x);
  return pick(gt(nearest, x), sub(nearest, 1), nearest);
}

Num math_ceil(Num x) {
  return has(x, HAS_ROUNDING) ? native(MATH_CEIL, x, VALUES(x.value)) : neg(math_floor(neg(x)));
}

Num math_trunc(Num x) {
  if (has(x, HAS_ROUNDING))
    return native(MATH_TRUNC, x, VALUES(x.value));
  return copy_sign(math_floor(magnitude(x)), x);
}

/* Adding a half would round the float just under a half up to 1. */
Num math_round(Num x) {
  double under_half = 0.5 - ldexp(0.5, -precision(x));
  return copy_sign(math_floor(add(magnitude(x), under_half)), x);
}

/* x if it is strictly the further out, and so y for a NaN: one instruction on x86. */
static Num further(bool maximum, Num x, Num y) { return pick(maximum ? gt(x, y) : lt(x, y), x, y); }

static Num extreme_with_number(bool maximum, bool keeps_nan, Num x, Num y, double number) {
  if (!keeps_nan)
    return further(maximum, x, y);
  bool wins_between_zeros = number == 0 && maximum == !signbit(number);
  if (wins_between_zeros)
    return pick(maximum ? le(x, y) : ge(x, y), y, x);
  return further(maximum, y, x);
}

static Num selected_extreme(OpKind kind, Num x, Num y) {
  bool maximum = kind == ARITH_MAXIMUMF || kind == ARITH_MAXNUMF;
  bool keeps_nan = kind == ARITH_MAXIMUMF || kind == ARITH_MINIMUMF;
  double number;
  if (match_float(y.value, &number) && !isnan(number))
    return extreme_with_number(maximum, keeps_nan, x, y, number);
  if (match_float(x.value, &number) && !isnan(number))
    return extreme_with_number(maximum, keeps_nan, y, x, number);

  Num forward = further(maximum, x, y);
  if (allows(x, "nnan") && (!keeps_nan || allows(x, "nsz")))
    return forward;
  if (!keeps_nan)
    return pick(unordered(y, y), x, forward);
  /* The two orders differ only for two zeros or a NaN, and then they give x and y. */
  Num one = as_bits(forward), other = as_bits(further(maximum, y, x));
  if (!maximum)
    return as_float(bit_or(one, other));
  Num all_ones = num_convert(ARITH_EXTSI, unordered(x, y), element_of(type_of(one.value)));
  return as_float(bit_or(bit_and(one, other), all_ones));
}

Num math_extreme(OpKind kind, Num x, Num y) {
  if (is_single(x) && has(x, HAS_MIN_MAX))
    return native(kind, x, VALUES(x.value, y.value));
  /* Where subnormals compare equal to zero, the wrong one may be selected. */
  return flushed(selected_extreme(kind, x, y));
}
