/* The reference evaluator's numbers. A cell is the set of values that one element may have under
 * the numerics contract: a closed interval, and perhaps NaN. Where the contract leaves no freedom
 * the interval is a point, so the same comparison is exact for integers, movement and correctly
 * rounded arithmetic. A comparison of overlapping intervals is [true, false]: either. */
#pragma once

#include "support/ir.h"

#include <math.h>

typedef struct {
  int bits;
  int precision; /* of a float's significand; 0 for an integer */
  double largest, least_normal;
  double unit; /* the relative error of one rounding */
  bool has_infinity, is_unsigned;
} Format;

enum {
  MAYBE_NAN = 1,
  PRODUCT = 2, /* an add may see it unrounded */
  REDUCED = 4, /* derived from a reduction, so a division may use its reciprocal */
  MASKED = 8,  /* derived from an index or a pad, so a sum may skip it where it is zero */
  /* Rounded to 16 bits after a reduction. A contraction may see it rounded at another scale. */
  RESCALED_F16 = 16,
  RESCALED_BF16 = 32,
  SUBNORMAL = 64, /* in 16 bits, or a product with such a factor */
  INHERITED = REDUCED | MASKED,
};

/* Floats are ordered with -0 below +0, and low > high where NaN is the only value. Integers are
 * sign-extended, so an i1 is -1 or 0. */
typedef struct {
  union {
    double low;
    int64_t least;
  };
  union {
    double high;
    int64_t most;
  };
  unsigned flags;
} Cell;

/* By MLIR's name for the type. Its `bits` are 0 if the evaluator does not know it. */
Format format_named(const char *name);
Format float_format(int bits); /* f32 or f64 */
/* The format in which floats are reduced. */
Format accumulator_format(const Format *format);
static inline size_t format_bytes(const Format *format) {
  return format->bits <= 8 ? 1 : format->bits <= 16 ? 2 : format->bits <= 32 ? 4 : 8;
}
uint64_t format_load(const Format *format, const void *data, int64_t index);
int64_t format_wrap(const Format *format, uint64_t bits);
double single(double x); /* rounded to f32 */
double format_round(const Format *format, double x);
double format_decode(const Format *format, uint64_t bits);
uint64_t format_encode(const Format *format, double x);

static inline bool float_below(double a, double b) {
  return a < b || (a == b && signbit(a) && !signbit(b));
}

static inline void cell_include(Cell *cell, double x) {
  if (isnan(x))
    cell->flags |= MAYBE_NAN;
  if (float_below(x, cell->low))
    cell->low = x;
  if (float_below(cell->high, x))
    cell->high = x;
}

#define EMPTY_CELL ((Cell){.low = INFINITY, .high = -INFINITY})
static inline Cell int_cell(int64_t x) { return (Cell){.least = x, .most = x}; }
static inline bool cell_is_nan(Cell cell) { return cell.low > cell.high; }
/* One value, and not a NaN. It serves integers too. */
static inline bool cell_is_point(Cell cell) {
  return cell.least == cell.most && !(cell.flags & MAYBE_NAN);
}
static inline double cell_magnitude(Cell cell) {
  return -cell.low > cell.high ? -cell.low : cell.high;
}

Cell float_cell(double x);
Cell any_cell(const Format *format);
Cell cell_from_bits(const Format *format, uint64_t bits);
Cell cell_union(const Format *format, Cell a, Cell b);
bool cell_allows(const Format *format, Cell cell, uint64_t bits);
/* These take floats. */
Cell cell_widen(const Format *format, Cell cell, double relative, double absolute);
Cell cell_round(const Format *format, Cell cell);
Cell cell_unrounded(const Format *format, Cell cell); /* as an add may see it */
Cell cell_flushed(const Format *format, Cell cell);   /* with zero, if it may be subnormal */

/* One result of an `arith` or `math` op. */
typedef struct {
  OpKind kind;
  int arity;
  int variant; /* the predicate, or which result */
  Format in, out;
  bool flushes;    /* subnormals may become zero */
  bool reciprocal; /* `arcp` */
  bool shortened;  /* `afn` on a product of f32, whose factors may be cut to TF32 */
  bool is_term;    /* a product in a contraction */
  bool reordered;  /* it merges the states of a reduction, in an order that is not known */
} Operation;

Cell apply_operation(const Operation *operation, const Cell *operands);
/* The same, for an op whose first operand is a float. */
Cell apply_to_floats(const Operation *operation, const Cell *operands);

/* SplitMix64. */
uint64_t next_random(uint64_t *state);

/* With a sign, each sum is not an interval but one value inside it, to a random side. The other
 * sign, from the same state, picks the other sides. */
typedef struct {
  int sign;
  uint64_t state;
} Nudge;

/* A float sum or product, in any order. Start it with all but `fold` and `nudge` zeroed. */
typedef struct {
  Operation fold;
  Nudge *nudge;
  int64_t count; /* of the terms that are not zero */
  unsigned flags;
  bool is_nan, is_positive_infinity, is_negative_infinity, has_positive_zero;
  long double low, high;
  long double positive, negative; /* the totals of each sign */
  double aligned;                 /* the most that a matrix unit may take a term to be */
  Cell product;
  double growth, decay; /* the logarithms of the greatest and the least partial product */
} Total;

void total_add(Total *total, const Format *format, Cell term);
Cell total_value(const Total *total);
