/* Number formats, and intervals of their values. Rounding is monotone, so an interval is rounded
 * by rounding its ends, and a double holds every value of every format. */
#include "reference/cell.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

static Format make_format(int bits, int precision, double largest, bool has_infinity) {
  int bias = (1 << (bits - precision - 1)) - 1;
  return (Format){.bits = bits,
                  .precision = precision,
                  .largest = largest,
                  .least_normal = ldexp(1, 1 - bias),
                  .unit = ldexp(1, -precision),
                  .has_infinity = has_infinity};
}

Format float_format(int bits) {
  return bits == 64 ? make_format(64, 53, DBL_MAX, true) : make_format(32, 24, FLT_MAX, true);
}

Format accumulator_format(const Format *format) { return float_format(format->bits); }

Format format_named(const char *name) {
  const struct {
    const char *name;
    Format format;
  } known[] = {{"index", {.bits = 64}},
               {"f64", float_format(64)},
               {"f32", float_format(32)},
               {"f16", make_format(16, 11, 65504, true)},
               {"bf16", make_format(16, 8, 0x1.FEp127, true)},
               {"f8E5M2", make_format(8, 3, 57344, true)},
               {"f8E4M3FN", make_format(8, 4, 448, false)}};
  for (int i = 0; i < COUNT(known); i++)
    if (strcmp(name, known[i].name) == 0)
      return known[i].format;
  const char *integer = name + (*name == 's' || *name == 'u');
  long bits = *integer == 'i' ? strtol(integer + 1, nullptr, 10) : 0;
  return (Format){.bits = bits <= 64 ? (int)bits : 0, .is_unsigned = *name == 'u'};
}

uint64_t format_load(const Format *format, const void *data, int64_t index) {
  uint64_t bits = 0;
  size_t bytes = format_bytes(format);
  memcpy(&bits, (const char *)data + (size_t)index * bytes, bytes);
  return bits;
}

int64_t format_wrap(const Format *format, uint64_t bits) {
  int unused = 64 - format->bits;
  return (int64_t)(bits << unused) >> unused;
}

/* The distance between the format's values around a finite `x`. */
static double spacing_at(const Format *format, double x) {
  return ldexp(2 * format->unit, ilogb(fmax(fabs(x), format->least_normal)));
}

double single(double x) { return (float)x; }

/* An overflow gives an infinity, whether the format has one or not. */
double format_round(const Format *format, double x) {
  if (format->bits == 32)
    return single(x);
  if (format->bits == 64 || !isfinite(x))
    return x;
  double spacing = spacing_at(format, x);
  double rounded = nearbyint(x / spacing) * spacing;
  return fabs(rounded) > format->largest ? copysign(INFINITY, x) : rounded;
}

double format_decode(const Format *format, uint64_t bits) {
  uint64_t one = (uint64_t)1 << (format->precision - 1), sign = (uint64_t)1 << (format->bits - 1);
  uint64_t fraction = bits & (one - 1);
  int exponent = (int)((bits & (sign - 1)) >> (format->precision - 1));
  double steps = (double)(exponent ? one + fraction : fraction) * 2 * format->unit;
  double x = ldexp(steps, exponent ? ilogb(format->least_normal) + exponent - 1
                                   : ilogb(format->least_normal));
  if (x > format->largest)
    x = format->has_infinity && !fraction ? INFINITY : NAN;
  return bits & sign ? -x : x;
}

uint64_t format_encode(const Format *format, double x) {
  uint64_t one = (uint64_t)1 << (format->precision - 1), sign = (uint64_t)1 << (format->bits - 1);
  x = format_round(format, x);
  if (isnan(x) || (isinf(x) && !format->has_infinity))
    return sign - 1;
  uint64_t bits = sign - one;
  if (isfinite(x)) {
    int exponent = ilogb(fmax(fabs(x), format->least_normal)) - ilogb(format->least_normal);
    bits = (uint64_t)exponent * one + (uint64_t)(fabs(x) / spacing_at(format, x));
  }
  return signbit(x) ? sign | bits : bits;
}

Cell float_cell(double x) {
  Cell cell = EMPTY_CELL;
  cell_include(&cell, x);
  return cell;
}

Cell any_cell(const Format *format) {
  if (format->precision)
    return (Cell){.low = -INFINITY, .high = INFINITY, .flags = MAYBE_NAN};
  int64_t least = format_wrap(format, (uint64_t)1 << (format->bits - 1));
  return (Cell){.least = least, .most = ~least};
}

static Cell marked_if_subnormal(const Format *format, Cell cell) {
  double size = cell_magnitude(cell);
  cell.flags |= format->bits == 16 && size > 0 && size < format->least_normal ? SUBNORMAL : 0;
  return cell;
}

Cell cell_from_bits(const Format *format, uint64_t bits) {
  if (!format->precision)
    return int_cell(format_wrap(format, bits));
  if (format->bits != 32)
    return marked_if_subnormal(format, float_cell(format_decode(format, bits)));
  uint32_t word = (uint32_t)bits;
  float x;
  memcpy(&x, &word, sizeof x);
  return float_cell(x);
}

Cell cell_union(const Format *format, Cell a, Cell b) {
  a.flags |= b.flags;
  if (!format->precision)
    return (Cell){
        .least = min_of(a.least, b.least), .most = max_of(a.most, b.most), .flags = a.flags};
  if (!cell_is_nan(b)) {
    cell_include(&a, b.low);
    cell_include(&a, b.high);
  }
  return a;
}

bool cell_allows(const Format *format, Cell cell, uint64_t bits) {
  if (format->bits < 64 && bits >> format->bits)
    return false;
  Cell both = cell_union(format, cell, cell_from_bits(format, bits));
  return both.least == cell.least && both.most == cell.most &&
         !((both.flags ^ cell.flags) & MAYBE_NAN);
}

/* An infinity may have been an overflow, so it widens to the largest number. */
static double lowered(const Format *format, double x, double relative, double absolute) {
  if (x == INFINITY)
    x = format->largest;
  return x - (fabs(x) * relative + absolute);
}

Cell cell_widen(const Format *format, Cell cell, double relative, double absolute) {
  if (cell_is_nan(cell))
    return cell;
  relative += DBL_EPSILON; /* for the rounding of the ends themselves */
  cell.low = lowered(format, cell.low, relative, absolute);
  cell.high = -lowered(format, -cell.high, relative, absolute);
  return cell;
}

Cell cell_round(const Format *format, Cell cell) {
  if (cell_is_nan(cell))
    return cell;
  cell.low = format_round(format, cell.low);
  cell.high = format_round(format, cell.high);
  if (!format->has_infinity && isinf(cell_magnitude(cell))) {
    cell.flags |= MAYBE_NAN;
    cell.low = fmax(cell.low, -format->largest);
    cell.high = fmin(cell.high, format->largest);
  }
  return marked_if_subnormal(format, cell);
}

Cell cell_unrounded(const Format *format, Cell cell) {
  if (!(cell.flags & PRODUCT))
    return cell;
  return cell_widen(format, cell, format->unit, format->least_normal * 2 * format->unit);
}

Cell cell_flushed(const Format *format, Cell cell) {
  if (cell.low < format->least_normal && cell.high > -format->least_normal &&
      cell_magnitude(cell) > 0) {
    cell_include(&cell, -0.0);
    cell_include(&cell, 0.0);
  }
  return cell;
}
