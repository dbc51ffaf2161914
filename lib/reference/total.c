/* Float sums and products in any order.
 *
 * No partial sum exceeds the total of the positive terms or of the negative ones, and a term
 * passes through at most `depth` additions, so depth * unit * that total bounds the rounding error
 * of every order. Long sums are blocked, so depth grows as the root of their length. */
#include "reference/cell.h"

enum { LONGEST_SERIAL_SUM = 256 };

static void multiply(Total *total, Cell factor) {
  Format wide = float_format(64);
  Operation times = {.kind = ARITH_MULF, .arity = 2, .in = wide, .out = wide};
  total->product =
      total->count++ ? apply_operation(&times, (Cell[]){total->product, factor}) : factor;
  double most = cell_magnitude(factor);
  double least =
      factor.low <= 0 && factor.high >= 0 ? 0 : fmin(fabs(factor.low), fabs(factor.high));
  if (cell_is_nan(factor) || most == 0 || isinf(least))
    return;
  total->growth += fmax(log(most), 0);
  total->decay += fmin(log(least), 0);
}

static Cell product_value(const Total *total) {
  Format wide = accumulator_format(&total->fold.out);
  Cell product = total->product;
  if (total->growth > log(wide.largest) - 1 || total->decay < log(wide.least_normal) + 1)
    return any_cell(&wide);
  if (cell_magnitude(product) == 0 || (cell_is_point(product) && isinf(product.low)))
    return product;
  return cell_widen(&wide, product, 2 * (double)total->count * wide.unit, 0);
}

static void add(Total *total, Cell term) {
  total->is_nan |= cell_is_nan(term);
  total->is_positive_infinity |= term.low == INFINITY;
  total->is_negative_infinity |= term.high == -INFINITY;
  if (term.low == INFINITY || term.high == -INFINITY)
    return;
  total->has_positive_zero |= !signbit(term.low);
  if (term.low == 0 && term.high == 0)
    return;
  total->count++;
  total->low += term.low;
  total->high += term.high;
  total->positive += term.high > 0 ? term.high : 0;
  total->negative += term.low < 0 ? -term.low : 0;
}

void total_add(Total *total, const Format *format, Cell term) {
  total->flags |= term.flags & (MAYBE_NAN | INHERITED);
  /* Matrix units align terms by their factors' exponents, which hide up to 10 leading zeros. */
  if (term.flags & SUBNORMAL && isfinite(cell_magnitude(term)))
    total->aligned = fmax(total->aligned, 0x1p10 * cell_magnitude(term));
  if (total->fold.flushes)
    term = cell_flushed(format, term);
  if (total->fold.kind == ARITH_MULF)
    multiply(total, term);
  else
    add(total, cell_unrounded(format, term));
}

static Cell worst_case(const Total *total, const Format *wide) {
  double count = (double)total->count;
  double depth = count < 2 ? 0 : fmin(count, fmax(LONGEST_SERIAL_SUM, 2 * sqrt(count)));
  double positive = (double)total->positive, negative = (double)total->negative;
  double relative = depth * wide->unit, error = 0;
  if (depth > 0)
    error = relative * fmax(fmax(positive, negative), total->aligned) +
            (total->fold.flushes ? count * wide->least_normal : 0);
  return (Cell){.low = fmax((double)(total->low - error), -negative * (1 + relative)),
                .high = fmin((double)(total->high + error), positive * (1 + relative))};
}

/* One plausible result of a sum whose error is seldom near its bound. */
static Cell nudged(Nudge *nudge, Cell sum) {
  double reach = (sum.high - sum.low) / 2;
  if (!nudge->sign || !isfinite(reach))
    return sum;
  int sign = next_random(&nudge->state) & 1 ? nudge->sign : -nudge->sign;
  return float_cell(sum.low + reach + sign * reach / 4);
}

static Cell sum_value(const Total *total) {
  if (total->is_nan || (total->is_positive_infinity && total->is_negative_infinity))
    return float_cell(NAN);
  Format wide = accumulator_format(&total->fold.out);
  Cell sum = nudged(total->nudge, worst_case(total, &wide));
  if (!total->count)
    sum = float_cell(total->has_positive_zero ? 0.0 : -0.0);
  /* A zero may have the sign of the identity from which a partial sum starts. */
  if (sum.low <= 0 && sum.high >= 0 && (total->count || !total->has_positive_zero)) {
    cell_include(&sum, -0.0);
    cell_include(&sum, 0.0);
  }
  double limit = wide.largest * (1 - (double)(total->count - 1) * wide.unit);
  bool may_rise = total->positive > limit, may_fall = total->negative > limit;
  if (total->is_positive_infinity || total->is_negative_infinity)
    sum = float_cell(total->is_positive_infinity ? INFINITY : -INFINITY);
  else if (may_rise || may_fall)
    sum = (Cell){.low = may_fall ? -INFINITY : fmin(sum.low, limit),
                 .high = may_rise ? INFINITY : fmax(sum.high, -limit)};
  if ((may_rise || total->is_positive_infinity) && (may_fall || total->is_negative_infinity))
    sum.flags |= MAYBE_NAN;
  return sum;
}

Cell total_value(const Total *total) {
  const Format *format = &total->fold.out;
  Cell cell = total->fold.kind == ARITH_MULF ? product_value(total) : sum_value(total);
  cell.flags = (cell.flags & MAYBE_NAN) | total->flags | REDUCED;
  return cell_round(format, total->fold.flushes ? cell_flushed(format, cell) : cell);
}
