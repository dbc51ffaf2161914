/* Conversions to and from floats of 8 and 16 bits. Every one passes through f32, by the machine's
 * instruction or by integer arithmetic on the bits. Something wider first becomes the f32 that is
 * "rounded to odd", which keeps the second rounding from being a double one. */
#include "vector/math/formulas.h"

typedef enum {
  IEEE,        /* the last exponent holds infinities and NaNs */
  NAN_AT_END,  /* no infinities, and only the last code is a NaN */
  NAN_AT_SIGN, /* no infinities, and the NaN has the code of -0 */
  SCALE,       /* only an exponent, whose last code is a NaN */
} Specials;

typedef struct {
  bool (*is)(Type);
  int fraction_bits, bias;
  Specials specials;
  Feature conversion; /* 0 if no machine has one */
} Format;

static const Format formats[] = {
    {mlirTypeIsABF16, 7, 127, IEEE, HAS_BF16_CONVERSION},
    {mlirTypeIsAF16, 10, 15, IEEE, HAS_F16_CONVERSION},
    {mlirTypeIsAFloat8E4M3FN, 3, 7, NAN_AT_END, 0},
    {mlirTypeIsAFloat8E5M2, 2, 15, IEEE, 0},
    {mlirTypeIsAFloat8E4M3FNUZ, 3, 8, NAN_AT_SIGN, 0},
    {mlirTypeIsAFloat8E5M2FNUZ, 2, 16, NAN_AT_SIGN, 0},
    {mlirTypeIsAFloat8E8M0FNU, 0, 127, SCALE, 0},
};

static const Format *format_of(Type type) {
  for (int i = 0; i < COUNT(formats); i++)
    if (formats[i].is(element_of(type)))
      return &formats[i];
  return nullptr;
}

bool is_narrow(Type type) { return is_float(type) && bits_of(type) < 32; }

bool is_known_float(Type type) {
  return mlirTypeIsAF32(element_of(type)) || mlirTypeIsAF64(element_of(type)) || format_of(type);
}

double least_normal(Type type) {
  const Format *format = format_of(type);
  if (!format)
    return bits_of(type) == 32 ? 0x1p-126 : 0x1p-1022;
  return ldexp(1, (format->specials != SCALE) - format->bias);
}

static bool is_native(Num x, const Format *format) {
  return format->conversion && has(x, format->conversion);
}

/* The code after the largest finite number, without its sign. */
static int64_t overflow_code(const Format *format, int bits) {
  int64_t last = low_bits(bits - 1);
  if (format->specials == IEEE)
    return last ^ low_bits(format->fraction_bits);
  return format->specials == NAN_AT_END ? last : last + 1;
}

static int64_t rebias(const Format *format) { return (int64_t)(127 - format->bias) << 23; }

static Num decode(Num code, const Format *format, int bits) {
  int padding = 23 - format->fraction_bits;
  if (format->specials == SCALE)
    return pick(eq(code, 255), NAN, as_float(at_least(shl(code, 23), 1 << 22)));
  if (format->bias == 127)
    return as_float(shl(code, padding));
  Num size = bit_and(code, low_bits(bits - 1));
  Num aligned = shl(size, padding);
  Num subnormal = mul(to_float(size), ldexp(1, 1 - format->bias - format->fraction_bits));
  Num normal = as_float(add(aligned, rebias(format)));
  Num value = pick(lt(size, 1 << format->fraction_bits), subnormal, normal);
  int64_t overflow = overflow_code(format, bits);
  if (format->specials == NAN_AT_SIGN)
    value = pick(eq(code, overflow), NAN, value);
  else
    value = pick(lt(size, overflow), value, as_float(bit_or(aligned, exponent_mask(code))));
  return flip_sign(value, shl(code, 32 - bits));
}

/* Adds what makes dropping the low bits round to even. */
static Num round_up(Num bits, int count, int64_t addend) {
  Num odd = bit_and(shr(bits, count), 1);
  return add(add(bits, low_bits(count - 1) + addend), odd);
}

static Num encode(Num x, const Format *format, int bits) {
  int padding = 23 - format->fraction_bits;
  if (format->specials == SCALE)
    return bit_and(shr(as_bits(x), 23), 255);
  int64_t overflow = overflow_code(format, bits);
  int64_t nan = format->specials == IEEE ? low_bits(bits - 1) : overflow;
  if (format->bias == 127) {
    /* The shift comes last, where packing two codes in a word can absorb it. */
    Num rounded = round_up(as_bits(x), padding, 0);
    return shr(pick(unordered(x, x), nan << padding, rounded), padding);
  }
  Num size = magnitude(x);
  /* Near this number, floats are as far apart as the format's subnormals. */
  double shifter = ldexp(1, 1 - format->bias + padding);
  Num subnormal = bit_and(as_bits(add(size, shifter)), low_bits(bits));
  Num normal = at_most(shr(round_up(as_bits(size), padding, -rebias(format)), padding), overflow);
  Num code = pick(lt(size, ldexp(1, 1 - format->bias)), subnormal, normal);
  code = pick(unordered(x, x), nan, code);
  Num with_sign = bit_or(code, shl(shr(as_bits(x), 31), bits - 1));
  return format->specials == NAN_AT_SIGN ? pick(eq(code, 0), code, with_sign) : with_sign;
}

static Type single_type(Num x) { return float_type(x.in->b.cx, 32); }

static Num widen(Num x) {
  const Format *format = format_of(type_of(x.value));
  double number;
  if (match_float(x.value, &number))
    return constant_num(x.in, with_element(type_of(x.value), single_type(x)), NUM(number));
  if (is_native(x, format))
    return num_convert(ARITH_EXTF, x, single_type(x));
  return decode(to_width(as_bits(x), 32), format, width(x));
}

static Num narrow(Num x, Type element) {
  const Format *format = format_of(element);
  if (is_native(x, format))
    return num_convert(ARITH_TRUNCF, x, element);
  Num code = to_width(encode(x, format, bits_of(element)), bits_of(element));
  return num_convert(ARITH_BITCAST, code, element);
}

/* Clears low bits, and sets the next if any of them was set. */
static Num round_to_odd(Num bits, int count) {
  Num sticky = bit_or(bits, add(bit_and(bits, low_bits(count)), low_bits(count)));
  return bit_and(sticky, ~low_bits(count));
}

/* Two bits more than f16 has, which f32 holds even where bf16 is subnormal. */
static Num single_rounded_to_odd(Num x) {
  Num odd = as_float(round_to_odd(as_bits(x), precision(x) - 13));
  return num_convert(ARITH_TRUNCF, odd, single_type(x));
}

Num convert_float(Num x, Type element) {
  if (SAME(element_of(type_of(x.value)), element))
    return x;
  if (is_narrow(type_of(x.value)))
    x = widen(x);
  if (is_narrow(element))
    return narrow(is_single(x) ? x : single_rounded_to_odd(x), element);
  return num_convert(bits_of(element) > width(x) ? ARITH_EXTF : ARITH_TRUNCF, x, element);
}

/* Finds the code whose size is nearest from below, and steps to the next where the mode says. */
Num convert_float_rounding(Num x, Type element, Rounding rounding) {
  const Format *format = format_of(element);
  if (rounding == TO_NEAREST_EVEN || (format && format->specials == SCALE))
    return convert_float(x, element);
  x = is_narrow(type_of(x.value)) ? widen(x) : x;
  Type wide = element_of(type_of(x.value));
  Num size = magnitude(x), nearest = convert_float(size, element);
  Num code = as_bits(nearest);
  code = pick(le(convert_float(nearest, wide), size), code, sub(code, 1));
  Num under = convert_float(num_convert(ARITH_BITCAST, code, element), wide);
  Num over = convert_float(num_convert(ARITH_BITCAST, add(code, 1), element), wide);

  Num moves = ne(under, size);
  if (rounding == TO_NEAREST_AWAY) {
    /* A sum might overflow, and a difference might be flushed. */
    Num is_tie = eq(add(under, over), add(size, size));
    is_tie = pick(lt(size, 1), is_tie, eq(sub(size, under), sub(over, size)));
    moves = bit_and(moves, bit_or(is_tie, ne(convert_float(nearest, wide), under)));
  } else {
    moves = bit_and(moves, rounding == TOWARD_ZERO ? like(moves, 0)
                           : rounding == UPWARD    ? gt(x, 0)
                                                   : lt(x, 0));
  }
  Num exact = copy_sign(pick(moves, over, under), x);
  return convert_float(pick(is_finite(x), exact, x), element);
}

/* An integer too long for f32 has its low bits gathered into one, 14 at a time, so that it is
 * rounded to odd and keeps more than 10 bits. Only a format with the range of f32 can tell. */
/* Converting shares the slow unit of the approximations. A byte can go into the last bits of 2^23
 * instead, which is then subtracted. */
static Num float_from_byte(Num n, bool is_signed) {
  int offset = is_signed ? 128 : 0;
  return sub(as_float(bit_xor(to_width(n, 32), 0x4B000000 + offset)), 0x1p23 + offset);
}

Num float_from_integer(Num n, bool is_signed, Type element) {
  OpKind kind = is_signed ? ARITH_SITOFP : ARITH_UITOFP;
  if (width(n) == 8 && bits_of(element) <= 32 && has(n, HAS_APPROXIMATIONS))
    return convert_float(float_from_byte(n, is_signed), element);
  if (!is_narrow(element))
    return num_convert(kind, n, element);
  Num odd = n;
  for (int dropped = 14; format_of(element)->bias == 127 && dropped + 10 < width(n);
       dropped += 14) {
    Num top = is_signed ? bit_xor(n, sar(n, width(n) - 1)) : n;
    Num is_short = eq(shr(top, dropped + 10), 0);
    odd = pick(is_short, odd, round_to_odd(n, dropped));
  }
  return narrow(num_convert(kind, odd, single_type(n)), element);
}
