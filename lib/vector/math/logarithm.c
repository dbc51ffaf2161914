/* Logarithms, and the powers and inverse hyperbolic functions that are made of them. Each writes
 * its argument as 2^e (1 + f), with 1 + f within a factor of sqrt 2 from 1, and evaluates a
 * polynomial in f. */
#include "vector/math/formulas.h"

/* The value of a logarithm of x, given the one that holds for an ordinary x > 0. */
static Num with_limits(Num x, Num value) {
  if (allows(x, "nnan") && allows(x, "ninf"))
    return value;
  Num positive = pick(eq(x, INFINITY), x, value);
  Num other = pick(eq(x, 0), like(x, -INFINITY), NAN);
  return pick(gt(x, 0), positive, other);
}

static Num reduced_log(Num f) {
  Num tail = polynomial(LOG, f);
  return mad(tail, mul(f, f), f);
}

/* The logarithm in which 2 and e have these values. */
static Num logarithm(Num x, double of_two, double of_e) {
  if (can_approximate(x) && allows(x, "afn"))
    return mul(approximate("log2", x), of_two);
  Parts parts = parts_of(x, M_SQRT1_2);
  Num f = sub(parts.significand, 1), e = to_float(parts.exponent);
  Num natural = reduced_log(f);
  if (of_e == 1)
    return with_limits(x, mad(e, of_two, natural));
  return with_limits(x, of_two == 1 ? mad(natural, of_e, e) : mad(e, of_two, mul(natural, of_e)));
}

Num math_log(Num x) { return logarithm(x, M_LN2, 1); }
Num math_log2(Num x) { return logarithm(x, 1, M_LOG2E); }
Num math_log10(Num x) { return logarithm(x, M_LN2 * M_LOG10E, M_LOG10E); }

/* What rounding 1 + x loses is added back to f. */
Num math_log1p(Num x) {
  Num sum = add(x, 1);
  Parts parts = parts_of(sum, M_SQRT1_2);
  Num lost = sub(x, sub(sum, 1));
  Num scale = power_of_two(sub(0, at_most(parts.exponent, 100)));
  Num natural = reduced_log(mad(lost, scale, sub(parts.significand, 1)));
  Num value = with_limits(sum, mad(to_float(parts.exponent), M_LN2, natural));
  return pick(eq(x, 0), x, value);
}

/* log1p(near), but log(2x) for an x so large that squaring it might overflow. */
static Num inverse_hyperbolic(Num x, Num near) {
  Num large = gt(x, 0x1p28);
  Num value = math_log1p(pick(large, sub(x, 1), near));
  return pick(large, add(value, M_LN2), value);
}

Num math_asinh(Num x) {
  Num a = magnitude(x);
  Num square = mul(a, a);
  Num near = add(a, moderate_quotient(square, add(math_sqrt(mad(a, a, 1)), 1)));
  return copy_sign(inverse_hyperbolic(a, near), x);
}

Num math_acosh(Num x) {
  Num t = sub(x, 1);
  Num value = inverse_hyperbolic(x, add(t, math_sqrt(mad(t, t, add(t, t)))));
  return pick(lt(x, 1), NAN, value);
}

Num math_atanh(Num x) {
  Num a = magnitude(x);
  Num twice = add(a, a);
  Num near = add(twice, math_divide(mul(twice, a), sub(1, a)));
  Num value = copy_sign(mul(math_log1p(near), 0.5), x);
  return pick(gt(a, 1), NAN, value);
}

static Num scaled_rsqrt(Num x) {
  if (!has(x, HAS_SUBNORMALS) || allows(x, "afn"))
    return rough_rsqrt(x);
  Num tiny = lt(x, min_normal(x));
  Num root = rough_rsqrt(pick(tiny, mul(x, 0x1p64), x));
  return pick(tiny, mul(root, 0x1p32), root);
}

Num math_rsqrt(Num x) {
  if (can_approximate(x))
    return scaled_rsqrt(x);
  if (has(x, HAS_DIVISION))
    return rough_rsqrt(x);
  /* Such a machine promises nothing outside the range of f32, or for x <= 0. */
  Parts parts = parts_of(x, 1);
  Num root = rough_rsqrt(mul(parts.significand, power_of_two(bit_and(parts.exponent, 1))));
  root = mul(root, power_of_two(sub(0, sar(parts.exponent, 1))));
  Num other = pick(eq(x, 0), copy_sign(like(x, INFINITY), x), NAN);
  return pick(gt(x, 0), pick(eq(x, INFINITY), 0, root), other);
}

/* With |x| = 8^k m, the root of m by way of its logarithm, and then one step of Newton's method. */
Num math_cbrt(Num x) {
  Parts parts = parts_of(x, M_SQRT1_2);
  Num e = to_float(parts.exponent);
  Num k = round_product(e, NUM(1.0 / 3), 0).whole;
  Num rest = mad(k, -3, e);
  Num m = mul(parts.significand, power_of_two(to_int(rest)));
  Num y = math_exp(mul(mad(rest, M_LN2, reduced_log(sub(parts.significand, 1))), 1.0 / 3));
  y = mad(sub(moderate_quotient(m, mul(y, y)), y), 1.0 / 3, y);
  Num root = copy_sign(mul(y, power_of_two(to_int(k))), x);
  return pick(is_ordinary(x), root, x);
}

/* e ln 2 + f - f^2/2 + f^3 P(f), of an ordinary x, to a fraction of an ULP. */
static Pair precise_log(Num x) {
  Parts parts = parts_of(x, M_SQRT1_2);
  Num f = sub(parts.significand, 1), e = to_float(parts.exponent);
  Pair square = exact_product(f, f);
  Pair head = exact_ordered_sum(f, mul(square.high, -0.5));
  Num cube = mul(square.high, f);
  Num tail = mad(cube, polynomial(LOG_TAIL, f), mad(square.low, -0.5, head.low));
  /* The first piece of ln 2 is so short that its product is exact. */
  Pair sum = exact_ordered_sum(mul(e, table_entry(LN2_PIECES, x, 0)), head.high);
  return exact_ordered_sum(sum.high, add(mad(e, table_entry(LN2_PIECES, x, 1), sum.low), tail));
}

/* |x|^y, unless x is 1 or y is 0. */
static Num power_of_size(Num x, Num y) {
  Num size = magnitude(x);
  if (allows(x, "afn"))
    return math_exp2(mul(y, math_log2(size)));
  Pair log = precise_log(x);
  /* A larger y gives the same result, but might make a NaN of the product's error. */
  Num limited = clamp(y, -0x1p70, 0x1p70);
  Pair exponent = exact_product(limited, log.high);
  exponent.low = mad(limited, log.low, exponent.low);
  Num endless = mul(y, pick(eq(size, 0), -INFINITY, size));
  exponent.high = pick(is_ordinary(x), exponent.high, endless);
  return precise_exp(exponent, 0);
}

static Num signed_power(Num x, Num y, Num is_odd) {
  Num size = power_of_size(x, y);
  Num value = pick(is_odd, copy_sign(size, x), size);
  return pick(bit_or(eq(x, 1), eq(y, 0)), 1, value);
}

/* The powers that a few roundings give, or a Num with no value. */
static Num simple_power(Num x, double y) {
  if (y == 0)
    return like(x, 1);
  if (y == 1)
    return x;
  if (y == -1)
    return math_divide(like(x, 1), x);
  if (y == 2 || y == 3 || y == 4) {
    Num square = mul(x, x);
    return y == 2 ? square : mul(square, y == 3 ? x : square);
  }
  if (fabs(y) == 0.5) {
    /* Unlike a root, a power ignores the sign of a zero or an infinity. */
    Num base = pick(is_ordinary(x), x, magnitude(x));
    return y > 0 ? math_sqrt(base) : math_rsqrt(base);
  }
  return (Num){};
}

Num math_pow(Num x, Num y) {
  double number;
  Num simple = match_float(y.value, &number) ? simple_power(x, number) : (Num){};
  if (simple.in)
    return simple;
  Num nearest = math_roundeven(y);
  Num half = mul(nearest, 0.5);
  Num is_odd = bit_and(ne(math_roundeven(half), half), eq(nearest, y));
  Num value = signed_power(x, y, is_odd);
  Num negative = bit_and(lt(x, 0), gt(x, -INFINITY));
  return pick(bit_and(negative, ne(nearest, y)), NAN, value);
}

Num math_powi(Num x, Num n) {
  int64_t number;
  Num simple = match_int(n.value, &number) ? simple_power(x, (double)number) : (Num){};
  if (simple.in)
    return simple;
  Num y = num_convert(ARITH_SITOFP, n, element_of(type_of(x.value)));
  return signed_power(x, y, to_width(n, 1));
}
