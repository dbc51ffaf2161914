/* Integer operations that a machine lacks, or that are undefined on some operands. Masked lanes
 * compute on whatever they hold, so no operand may trap, or make a poison value that could reach a
 * branch or an address. */
#include "vector/math/formulas.h"

static Num safe_divisor(Num x, Num y, bool is_signed) {
  int64_t number;
  bool is_safe = match_int(y.value, &number) && number != 0 && !(is_signed && number == -1);
  if (is_safe || has(x, HAS_SAFE_DIVISION) || (!is_signed && has_attr(x.in->op, "nonzero")))
    return y;
  if (!is_signed)
    return int_op(ARITH_MAXUI, y, 1);
  Num overflows = eq(x, sign_bit(x));
  overflows = bit_and(overflows, eq(y, -1));
  return pick(bit_or(overflows, eq(y, 0)), 1, y);
}

Num integer_divide(OpKind kind, Num x, Num y) {
  bool is_signed = kind != ARITH_DIVUI && kind != ARITH_REMUI && kind != ARITH_CEILDIVUI;
  Num divisor = safe_divisor(x, y, is_signed);
  if (kind != ARITH_CEILDIVUI && kind != ARITH_CEILDIVSI && kind != ARITH_FLOORDIVSI)
    return SAME(divisor.value, y.value) ? (Num){} : int_op(kind, x, divisor);
  Num quotient = int_op(is_signed ? ARITH_DIVSI : ARITH_DIVUI, x, divisor);
  Num remainder = sub(x, mul(quotient, divisor));
  Num moves = ne(remainder, 0);
  bool down = kind == ARITH_FLOORDIVSI;
  if (is_signed) {
    Num signs = bit_xor(remainder, divisor);
    moves = bit_and(moves, down ? lt(signs, 0) : ge(signs, 0));
  }
  return pick(moves, add(quotient, down ? -1 : 1), quotient);
}

Num integer_shift(OpKind kind, Num x, Num amount) {
  int64_t number;
  if (match_int(amount.value, &number) && number >= 0 && number < width(x))
    return (Num){};
  return int_op(kind, x, int_op(ARITH_MINUI, amount, width(x) - 1));
}

/* Clamps to the floats that convert. A NaN becomes the least of them. */
Num integer_from_float(OpKind kind, Num x, Type element) {
  int size_bits = bits_of(element) - (kind == ARITH_FPTOSI);
  double end = ldexp(1, size_bits);
  x = math_extreme(ARITH_MAXNUMF, x, like(x, kind == ARITH_FPTOSI ? -end : 0));
  x = at_most(x, end - fmax(1, ldexp(end, -precision(x))));
  return num_convert(kind, x, element);
}

/* Schoolbook multiplication, on half words. */
static Num high_product_by_halves(Num x, Num y) {
  int half = width(x) / 2;
  Num x0 = bit_and(x, low_bits(half)), x1 = shr(x, half);
  Num y0 = bit_and(y, low_bits(half)), y1 = shr(y, half);
  Num first = shr(mul(x0, y0), half);
  first = add(first, mul(x1, y0));
  Num second = mul(x0, y1);
  second = add(second, bit_and(first, low_bits(half)));
  Num high = mul(x1, y1);
  high = add(high, shr(first, half));
  return add(high, shr(second, half));
}

Num integer_high_product(Num x, Num y, bool is_signed) {
  int w = width(x), wide = w <= 16 || (w <= 32 && !has(x, HAS_INT64)) ? 32 : 64;
  Type element = int_type(x.in->b.cx, wide);
  if (is_index(type_of(x.value))) {
    x = num_convert(ARITH_INDEX_CAST, x, element);
    Num high = integer_high_product(x, num_convert(ARITH_INDEX_CAST, y, element), is_signed);
    return num_convert(ARITH_INDEX_CAST, high, index_type(x.in->b.cx));
  }
  x = num_convert(is_signed ? ARITH_EXTSI : ARITH_EXTUI, x, element);
  y = num_convert(is_signed ? ARITH_EXTSI : ARITH_EXTUI, y, element);
  if (2 * w <= wide)
    return to_width(shr(mul(x, y), w), w);
  Num high = high_product_by_halves(x, y);
  if (is_signed) {
    high = sub(high, bit_and(sar(x, wide - 1), y));
    high = sub(high, bit_and(sar(y, wide - 1), x));
  }
  if (w == wide)
    return high;
  high = shl(high, wide - w);
  return to_width(bit_or(high, shr(mul(x, y), w)), w);
}

/* Sums neighbouring fields of 1, 2 and 4 bits, and then all the bytes with one multiplication. */
static Num count_ones(Num x) {
  int w = width(x), wide = w <= 32 ? 32 : 64;
  int64_t bytes = wide == 64 ? 0x0101010101010101 : 0x01010101;
  x = to_width(x, wide);
  x = sub(x, bit_and(shr(x, 1), 0x55 * bytes));
  Num even = bit_and(x, 0x33 * bytes);
  x = add(even, bit_and(shr(x, 2), 0x33 * bytes));
  x = bit_and(add(x, shr(x, 4)), 0x0f * bytes);
  return to_width(shr(mul(x, bytes), wide - 8), w);
}

Num integer_count_bits(OpKind kind, Num x) {
  if (has(x, HAS_BIT_COUNTS))
    return (Num){};
  if (kind == MATH_CTPOP)
    return count_ones(x);
  if (kind == MATH_CTTZ)
    return count_ones(bit_xor(bit_or(x, sub(0, x)), -1));
  for (int distance = 1; distance < width(x); distance *= 2)
    x = bit_or(x, shr(x, distance));
  return count_ones(bit_xor(x, -1));
}

static Num power_by_constant(Num x, int64_t n) {
  if (n <= 1)
    return n ? x : like(x, 1);
  Num half = power_by_constant(x, n / 2);
  return n % 2 ? mul(mul(half, half), x) : mul(half, half);
}

/* One step of squaring and multiplying, on (product, square, bits of the exponent). */
static Num power_step(Nums state) {
  Num product = state.at[0], square = state.at[1], bits = state.at[2];
  Num multiplied = mul(product, square);
  state.at[0] = pick(to_width(bits, 1), multiplied, product);
  state.at[1] = mul(square, square);
  state.at[2] = shr(bits, 1);
  return ne(state.at[2], 0);
}

Num integer_power(Num x, Num n) {
  int64_t number;
  if (match_int(n.value, &number) && number >= 0)
    return power_by_constant(x, number);
  if (width(x) == 1)
    return bit_or(x, eq(n, 0));
  Nums state = NUMS(like(x, 1), x, n);
  repeat_while_any(power_step, state);
  /* The reciprocal of anything but 1 and -1 is cut to zero. */
  Num vanishes = below(2, add(x, 1));
  return pick(bit_and(vanishes, lt(n, 0)), 0, state.at[0]);
}
