/* The trigonometric functions and their inverses. An argument becomes n pi/2 + r: by subtracting
 * pi/2 in pieces, or, in a rarely taken branch for large arguments, by multiplying its digits with
 * the digits of 2/pi that matter at its exponent. */
#include "vector/math/formulas.h"

typedef struct {
  Num quadrant; /* in the low two bits */
  Num r;
} Angle;

enum { WINDOW_WORDS = 3 };

/* Three words of 2/pi, from the digit that is worth 2 when multiplied by the last digit of x.
 * Earlier digits add only whole turns. */
static void window_of_two_over_pi(Num exponent, Num window[WINDOW_WORDS]) {
  int w = width(exponent), skipped = w - 2 - fraction_bits(exponent);
  Num start = add(exponent, skipped);
  Num first = shr(start, is_single(exponent) ? 5 : 6), offset = bit_and(start, w - 1);
  Num words[WINDOW_WORDS + 1];
  for (int i = 0; i <= WINDOW_WORDS; i++)
    words[i] = like(exponent, two_over_pi_word(i, w));
  for (int k = 1; k <= (bias(exponent) + skipped) / w; k++) {
    Num here = eq(first, k);
    for (int i = 0; i <= WINDOW_WORDS; i++)
      words[i] = pick(here, two_over_pi_word(k + i, w), words[i]);
  }
  Num rest = sub(w - 1, offset);
  for (int i = 0; i < WINDOW_WORDS; i++) {
    Num front = shl(words[i], offset);
    window[i] = bit_or(front, shr(shr(words[i + 1], 1), rest));
  }
}

/* A signed number of two words, whose top two bits are worth -2 and 1, times pi/2. */
static Num radians_of(Num high, Num low) {
  int half = width(high) / 2;
  Num pieces[] = {sar(high, half), bit_and(high, low_bits(half)), shr(low, half),
                  bit_and(low, low_bits(half))};
  Pair sum = {mul(to_float(pieces[0]), ldexp(1, 2 - half)), NUM(0)};
  for (int i = 1; i < COUNT(pieces); i++) {
    Pair next = exact_ordered_sum(sum.high, mul(to_float(pieces[i]), ldexp(1, 2 - half * (i + 1))));
    sum = (Pair){next.high, add(next.low, sum.low)};
  }
  Num half_pi = like(sum.high, table_entry(HALF_PI_PIECES, high, 0));
  Pair product = exact_product(sum.high, half_pi);
  Num tail = mad(sum.high, table_entry(HALF_PI_PIECES, high, 1), product.low);
  return add(product.high, mad(sum.low, half_pi, tail));
}

static void reduce_large(Nums operands, Nums angle) {
  Num x = operands.at[0];
  int w = width(x);
  Parts parts = parts_of(x, 1);
  Num digits = digits_of(parts.significand), window[WINDOW_WORDS];
  window_of_two_over_pi(parts.exponent, window);
  Num middle = mul(digits, window[1]);
  Num low = add(middle, integer_high_product(digits, window[2], false));
  Num high = integer_high_product(digits, window[1], false);
  high = add(high, mul(digits, window[0]));
  high = add(high, to_width(below(low, middle), w));

  Num quadrant = shr(add(high, (int64_t)1 << (w - 3)), w - 2);
  Num r = flip_sign(radians_of(sub(high, shl(quadrant, w - 2)), low), as_bits(x));
  angle.at[0] = pick(lt(x, 0), sub(0, quadrant), quadrant);
  angle.at[1] = pick(is_finite(x), r, NAN);
}

static Angle reduce(Num x) {
  /* Without a fused multiply-add, n times each short piece must be exact. */
  bool fused = has(x, HAS_FMA);
  double limit = is_single(x) ? (fused ? 0x1p15 : 0x1p11) : 0x1p26;
  Rounded n = round_product(x, NUM(M_2_PI), 0);
  Num r = subtract_multiple(x, n.whole, fused ? HALF_PI_PIECES : HALF_PI_SHORT_PIECES);
  Nums angle = NUMS(n.bits, r);
  rarely(gt(magnitude(x), limit), reduce_large, NUMS(x), angle);
  return (Angle){angle.at[0], angle.at[1]};
}

static Num sine_of(Num quadrant, Num r) {
  Num square = mul(r, r);
  Num sine = odd_product(SIN, r), cosine = mad(polynomial(COS, square), square, 1);
  Num value = pick(eq(bit_and(quadrant, 1), 0), sine, cosine);
  return flip_sign(value, shl(quadrant, width(r) - 2));
}

Num math_sin(Num x) {
  Angle angle = reduce(x);
  return sine_of(angle.quadrant, angle.r);
}

Num math_cos(Num x) {
  Angle angle = reduce(x);
  return sine_of(add(angle.quadrant, 1), angle.r);
}

Nums math_sincos(Num x) {
  Angle angle = reduce(x);
  Nums both = {};
  PUSH(x.in->b.arena, both, sine_of(angle.quadrant, angle.r));
  PUSH(x.in->b.arena, both, sine_of(add(angle.quadrant, 1), angle.r));
  return both;
}

Num math_tan(Num x) {
  Angle angle = reduce(x);
  Num tangent = odd_series(TAN, angle.r);
  Num cotangent = moderate_quotient(like(x, -1), tangent);
  return pick(eq(bit_and(angle.quadrant, 1), 0), tangent, cotangent);
}

/* asin |x| up to a half. Past it, acos(|x|) / 2, which is the arcsine of sqrt((1 - |x|) / 2). */
static Num reduced_asin(Num x, Num *is_small) {
  Num size = magnitude(x);
  *is_small = le(size, 0.5);
  Num square = pick(*is_small, mul(x, x), mad(size, -0.5, 0.5));
  Num root = pick(*is_small, size, math_sqrt(square));
  return mad(mul(polynomial(ASIN, square), square), root, root);
}

Num math_asin(Num x) {
  Num is_small, angle = reduced_asin(x, &is_small);
  return copy_sign(pick(is_small, angle, mad(angle, -2, M_PI_2)), x);
}

Num math_acos(Num x) {
  Num is_small, angle = reduced_asin(x, &is_small);
  Num twice = add(angle, angle);
  Num far = pick(lt(x, 0), sub(M_PI, twice), twice);
  return pick(is_small, sub(M_PI_2, copy_sign(angle, x)), far);
}

/* The arctangent of a ratio in [0, 1], or of its inverse where it is steep. */
static Num first_quadrant(Num ratio, Num steep) {
  Num angle = odd_series(ATAN, ratio);
  return pick(steep, sub(M_PI_2, angle), angle);
}

Num math_atan(Num x) {
  Num size = magnitude(x);
  Num steep = gt(size, 1);
  Num inverse = moderate_quotient(like(x, 1), at_most(size, 0x1p70));
  return copy_sign(first_quadrant(pick(steep, inverse, size), steep), x);
}

Num math_atan2(Num y, Num x) {
  Num rise = magnitude(y), run = magnitude(x);
  Num steep = gt(rise, run);
  Num shorter = pick(steep, run, rise), longer = pick(steep, rise, run);
  /* Two zeros and two infinities have an angle, though they have no quotient. */
  Num tie = pick(eq(rise, 0), like(x, 0), 1);
  Num ratio = math_divide(shorter, longer);
  Num angle = first_quadrant(pick(eq(rise, run), tie, ratio), steep);
  return copy_sign(pick(lt(as_bits(x), 0), sub(M_PI, angle), angle), y);
}
