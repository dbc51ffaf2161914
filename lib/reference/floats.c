/* `arith` and `math` ops on intervals of floats.
 *
 * Nearly every op is monotone in each operand between -1, -0, +0 and 1. So the op is evaluated in
 * double, by libm, at those points and at the operands' ends. The hull of the results is widened
 * by what the numerics contract allows, and rounded to the result's format. */
#include "reference/cell.h"

#include "support/builder.h"

/* The contract's bound for `math` functions, and what libm's own f64 results may be off by. */
enum { FUNCTION_ULPS = 4, LIBM_ULPS = 4 };

typedef double (*Function)(double);

static double reciprocal_root(double x) { return 1 / sqrt(x); }

static const Function approximated[VECTOR_YIELD + 1] = {
    [MATH_ACOS] = acos,
    [MATH_ACOSH] = acosh,
    [MATH_ASIN] = asin,
    [MATH_ASINH] = asinh,
    [MATH_ATAN] = atan,
    [MATH_ATANH] = atanh,
    [MATH_CBRT] = cbrt,
    [MATH_COS] = cos,
    [MATH_COSH] = cosh,
    [MATH_ERF] = erf,
    [MATH_ERFC] = erfc,
    [MATH_EXP] = exp,
    [MATH_EXP2] = exp2,
    [MATH_EXPM1] = expm1,
    [MATH_LOG] = log,
    [MATH_LOG10] = log10,
    [MATH_LOG1P] = log1p,
    [MATH_LOG2] = log2,
    [MATH_SIN] = sin,
    [MATH_SINH] = sinh,
    [MATH_TAN] = tan,
    [MATH_TANH] = tanh,
    [MATH_RSQRT] = reciprocal_root,
};

static bool compare(FloatPredicate predicate, double a, double b) {
  if (isunordered(a, b))
    return predicate >= F_UEQ;
  switch (predicate) {
  case F_OEQ:
  case F_UEQ:
    return a == b;
  case F_OGT:
  case F_UGT:
    return a > b;
  case F_OGE:
  case F_UGE:
    return a >= b;
  case F_OLT:
  case F_ULT:
    return a < b;
  case F_OLE:
  case F_ULE:
    return a <= b;
  case F_ONE:
  case F_UNE:
    return a != b;
  default:
    return predicate == F_ORD || predicate == F_TRUE;
  }
}

static double greater(double a, double b) { return isnan(b) || float_below(a, b) ? b : a; }
static double lesser(double a, double b) { return isnan(b) || float_below(b, a) ? b : a; }

/* The op at one point, before rounding. */
static double evaluate(const Operation *op, double a, double b, double c) {
  switch (op->kind) {
  case ARITH_ADDF:
    return a + b;
  case ARITH_SUBF:
    return a - b;
  case ARITH_MULF:
    return a * b;
  case ARITH_DIVF:
    return a / b;
  case ARITH_REMF:
    return fmod(a, b);
  case ARITH_NEGF:
    return -a;
  case ARITH_MAXIMUMF:
    return greater(a, b);
  case ARITH_MINIMUMF:
    return lesser(a, b);
  case ARITH_MAXNUMF:
    return fmax(a, b);
  case ARITH_MINNUMF:
    return fmin(a, b);
  case ARITH_CMPF:
    return compare((FloatPredicate)op->variant, a, b);
  case MATH_ABSF:
    return fabs(a);
  case MATH_COPYSIGN:
    return copysign(a, b);
  case MATH_CLAMPF:
    return greater(lesser(a, c), b);
  case MATH_FMA:
    return op->in.bits == 32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
  case MATH_SQRT:
    return sqrt(a);
  case MATH_CEIL:
    return ceil(a);
  case MATH_FLOOR:
    return floor(a);
  case MATH_TRUNC:
    return trunc(a);
  case MATH_ROUND:
    return round(a);
  case MATH_ROUNDEVEN:
    return nearbyint(a);
  case MATH_ISNAN:
    return isnan(a) != 0;
  case MATH_ISINF:
    return isinf(a) != 0;
  case MATH_ISFINITE:
    return isfinite(a) != 0;
  case MATH_ISNORMAL:
    return isfinite(a) && fabs(a) >= op->in.least_normal;
  case MATH_ATAN2:
    return atan2(a, b);
  case MATH_POWF:
  case MATH_FPOWI:
    return pow(a, b);
  default:
    return approximated[op->kind] ? approximated[op->kind](a) : a;
  }
}

typedef struct {
  double at[10];
  int count;
} Samples;

/* The ends of `other` are where a comparison turns. A NaN may have either sign. */
static Samples samples_of(Cell x, Cell other) {
  Samples samples = {.count = 0};
  if (x.flags & MAYBE_NAN) {
    samples.at[samples.count++] = NAN;
    samples.at[samples.count++] = -NAN;
  }
  if (cell_is_nan(x))
    return samples;
  samples.at[samples.count++] = x.low;
  if (x.least == x.most)
    return samples;
  samples.at[samples.count++] = x.high;
  const double turns[] = {-1, -0.0, 0.0, 1, other.low, other.high};
  for (int i = 0; i < COUNT(turns); i++)
    if (float_below(x.low, turns[i]) && float_below(turns[i], x.high))
      samples.at[samples.count++] = turns[i];
  return samples;
}

static Cell sampled(const Operation *op, const Cell *x) {
  Samples a = samples_of(x[0], x[1]), b = samples_of(x[1], x[0]), c = samples_of(x[2], x[2]);
  Cell hull = EMPTY_CELL;
  for (int i = 0; i < a.count; i++)
    for (int j = 0; j < b.count; j++)
      for (int k = 0; k < c.count; k++)
        cell_include(&hull, evaluate(op, a.at[i], b.at[j], c.at[k]));
  return hull;
}

static bool is_range(Cell x) { return x.low < x.high; }

/* Adds what lies between the samples, for the ops that are not monotone there. */
static Cell between_samples(const Operation *op, const Cell *x, Cell hull) {
  double width = x[0].high - x[0].low;
  switch (op->kind) {
  case MATH_SIN:
  case MATH_COS:
    if (is_range(x[0])) {
      cell_include(&hull, fmax(hull.low - width * width, -1));
      cell_include(&hull, fmin(hull.high + width * width, 1));
    }
    return isinf(width) ? any_cell(&op->out) : hull;
  case MATH_TAN:
    return width > 3 || tan(x[0].low) > tan(x[0].high) ? any_cell(&op->out) : hull;
  case MATH_POWF:
  case MATH_FPOWI:
    return signbit(x[0].low) && is_range(x[1]) ? any_cell(&op->out) : hull;
  case ARITH_REMF:
    return is_range(x[0]) || is_range(x[1]) ? any_cell(&op->out) : hull;
  case ARITH_MAXNUMF:
  case ARITH_MINNUMF: /* of two zeros, either */
    if (x[0].low <= 0 && x[0].high >= 0 && x[1].low <= 0 && x[1].high >= 0) {
      cell_include(&hull, -0.0);
      cell_include(&hull, 0.0);
    }
    return hull;
  default:
    return hull;
  }
}

static bool is_zero_or_infinite(Cell x) { return x.low == x.high && (x.low == 0 || isinf(x.low)); }

/* What rounding the exponent y of e^y adds, as docs/numerics.md bounds it. */
static double exponent_ulps(const Operation *op, Cell hull) {
  if (op->kind != MATH_EXP && op->kind != MATH_POWF && op->kind != MATH_FPOWI)
    return 0;
  double worst = fmax(fabs(log(fabs(hull.low))), fabs(log(fabs(hull.high))));
  return 1.25 * fmin(worst, log(op->out.largest) + op->out.precision) *
         accumulator_format(&op->out).unit / op->out.unit;
}

static Cell with_function_error(const Operation *op, const Cell *x, Cell hull) {
  if (is_zero_or_infinite(x[0]) && is_zero_or_infinite(hull))
    return hull;
  const Format *out = &op->out;
  double ulps = FUNCTION_ULPS + (out->bits == 64 ? LIBM_ULPS : 0);
  double relative = (ulps + exponent_ulps(op, hull)) * 2 * out->unit;
  return cell_widen(out, hull, relative, out->least_normal * relative);
}

static bool is_exact_product(const Operation *op, const Cell *x, Cell hull) {
  if (is_zero_or_infinite(x[0]) || is_zero_or_infinite(x[1]))
    return true;
  /* The remainder of a smaller product underflows, and would pass for none. */
  double least = fmax(op->out.least_normal, 0x1p-968);
  return cell_is_point(x[0]) && cell_is_point(x[1]) && fabs(hull.low) >= least &&
         fma(x[0].low, x[1].low, -format_round(&op->out, hull.low)) == 0;
}

static bool is_masked_zero(Cell x) { return x.flags & MASKED && x.low <= 0 && x.high >= 0; }

/* Widens the exact results by the freedom that the contract gives this op. */
static Cell with_error(const Operation *op, const Cell *x, Cell hull) {
  const Format *out = &op->out;
  switch (op->kind) {
  case ARITH_MULF:
    hull.flags |= is_exact_product(op, x, hull) ? 0 : PRODUCT;
    if (hull.flags & MAYBE_NAN && (is_masked_zero(x[0]) || is_masked_zero(x[1])))
      cell_include(&hull, 0.0);
    return hull;
  case ARITH_DIVF:
    if (!(op->reciprocal || x[1].flags & REDUCED) || is_zero_or_infinite(x[0]) ||
        is_zero_or_infinite(x[1]))
      return hull;
    hull.flags |= PRODUCT;
    return cell_widen(out, hull, 2 * out->unit, 0);
  case MATH_FMA: /* narrow floats pass through f32 */
    return out->bits < 32 && isfinite(cell_magnitude(hull)) && cell_magnitude(hull) > 0
               ? cell_widen(out, hull, float_format(32).unit, 0)
               : hull;
  case MATH_ATAN2:
  case MATH_POWF:
  case MATH_FPOWI:
    return with_function_error(op, x, hull);
  default:
    return approximated[op->kind] ? with_function_error(op, x, hull) : hull;
  }
}

/* A value out of the integer's range is poison. */
static Cell to_integer(const Operation *op, Cell x) {
  double low = trunc(x.low), high = trunc(x.high), half = ldexp(1, op->out.bits - 1);
  bool is_signed = op->kind == ARITH_FPTOSI;
  if (x.flags & MAYBE_NAN || low < (is_signed ? -half : 0) || high >= (is_signed ? half : 2 * half))
    return any_cell(&op->out);
  if (is_signed)
    return (Cell){.least = (int64_t)low, .most = (int64_t)high};
  Cell cell = {.least = format_wrap(&op->out, (uint64_t)low),
               .most = format_wrap(&op->out, (uint64_t)high)};
  return cell.least <= cell.most ? cell : any_cell(&op->out);
}

/* Most of a model's time goes here: a product of numbers, which needs no samples inside. */
static bool multiply_numbers(const Operation *op, Cell a, Cell b, Cell *product) {
  if ((a.flags | b.flags) & (MAYBE_NAN | PRODUCT | RESCALED_F16 | RESCALED_BF16) || op->flushes ||
      op->reordered || op->shortened || op->out.bits != 32 ||
      !isfinite(a.high - a.low + b.high - b.low))
    return false;
  Cell hull = {.low = a.low * b.low, .high = a.low * b.low};
  cell_include(&hull, a.low * b.high);
  cell_include(&hull, a.high * b.low);
  cell_include(&hull, a.high * b.high);
  bool is_exact = hull.low == hull.high && single(hull.low) == hull.low;
  *product =
      (Cell){.low = single(hull.low), .high = single(hull.high), .flags = is_exact ? 0 : PRODUCT};
  return true;
}

/* One rounding is undone, and another made. Either may have been among the subnormals. */
static Cell rescaled(const Operation *op, Cell x) {
  bool is_f16 = x.flags & RESCALED_F16;
  return cell_widen(&op->in, x, is_f16 ? 0x1p-10 : 0x1p-7, is_f16 ? 0x1p-24 : 0x1p-133);
}

static unsigned rescaling_flags(const Operation *op, const Cell *operands) {
  if (op->kind == ARITH_EXTF)
    return operands[0].flags & (RESCALED_F16 | RESCALED_BF16);
  bool scales = op->kind == ARITH_TRUNCF || op->kind == ARITH_DIVF || op->kind == MATH_EXP;
  if (!scales || op->out.bits != 16 ||
      !((operands[0].flags | operands[op->arity - 1].flags) & REDUCED))
    return 0;
  return op->out.precision == 11 ? RESCALED_F16 : RESCALED_BF16;
}

static Cell as_seen_by(const Operation *op, Cell x) {
  if (op->is_term && x.flags & (RESCALED_F16 | RESCALED_BF16))
    x = rescaled(op, x);
  if (op->kind == ARITH_ADDF || op->kind == ARITH_SUBF)
    x = cell_unrounded(&op->in, x);
  bool rounds = op->kind == ARITH_ADDF || op->kind == ARITH_SUBF || op->kind == ARITH_MULF;
  if (op->reordered && rounds && !is_zero_or_infinite(x))
    x = cell_widen(&op->in, x, 2 * op->in.unit, 0);
  if (op->shortened && !is_zero_or_infinite(x))
    x = cell_widen(&op->in, x, 0x1p-10, 0x1p-136);
  return op->flushes ? cell_flushed(&op->in, x) : x;
}

Cell apply_to_floats(const Operation *op, const Cell *operands) {
  Cell hull;
  if (op->kind == ARITH_MULF && multiply_numbers(op, operands[0], operands[1], &hull))
    return hull;
  Cell x[3] = {{.flags = 0}};
  for (int i = 0; i < op->arity; i++)
    x[i] = op->kind == MATH_FPOWI && i == 1
               ? (Cell){.low = (double)operands[1].least, .high = (double)operands[1].most}
               : as_seen_by(op, operands[i]);
  if (op->kind == ARITH_FPTOSI || op->kind == ARITH_FPTOUI)
    return to_integer(op, x[0]);
  hull = between_samples(op, x, sampled(op, x));
  if (!op->out.precision)
    return (Cell){.least = -(int64_t)hull.high, .most = -(int64_t)hull.low};
  hull = with_error(op, x, hull);
  hull = cell_round(&op->out, op->flushes ? cell_flushed(&op->out, hull) : hull);
  hull.flags |= rescaling_flags(op, operands);
  /* An op that changes nothing but a sign may be folded away, which brings a product to an add. */
  for (int i = 0; i < op->arity; i++)
    if (operands[i].flags & PRODUCT && cell_magnitude(operands[i]) == cell_magnitude(hull))
      hull.flags |= PRODUCT;
  return hull;
}
