/* The sizes at which a CPU's tilings are compared, where some are only known at run time. A tile
 * that suits a short axis loses little on a long one, and the reverse loses much. So the guesses
 * are low, and only one axis is taken to be long.
 *
 *   [?, ?, 768] x [768, 768]        2 sequences of 512 tokens
 *   [?, 14, 14, 64] x [64, 64]      2 images
 *   [?, ?, ?, 64] x [3, 3, 64, 64]  2 images of 7 x 7 */
#include "schedule/contraction.h"

enum { TYPICAL_DEPTH = 2048, TYPICAL_ROWS = 512, TYPICAL_SIDE = 7, TYPICAL_BATCH = 2 };
enum { LONGEST_STEP = 4, TILE_ROWS = 16 };

/* Whether a step along a window's side is a few of its taps, forwards or backwards. */
static bool spans_taps(Expr slope, Expr tap, int64_t taps) {
  for (int step = 1; slope && tap && step <= min_of(taps, LONGEST_STEP); step++)
    if (slope == expr_times(tap, step) || slope == expr_times(tap, -step))
      return step < taps || taps <= LONGEST_STEP;
  return false;
}

bool has_windows(const Survey *s, const Dim *dim) {
  EACH (stream, s->streams)
    EACH (taps, stream.axes & dim->set ? s->dims : (Dims){})
      if (taps->reduced != dim->reduced && expr_is_constant(taps->extent) &&
          spans_taps(expr_slope(stream.offset, dim->innermost),
                     expr_slope(stream.offset, taps->innermost), taps->size))
        return true;
  return false;
}

/* Whether both count a depth, or both count rows that meet the same columns. */
static bool are_alike(const Survey *s, const Dim *a, const Dim *b) {
  AxisSet reduced = 0;
  EACH (dim, s->dims)
    reduced |= dim->reduced ? dim->set : 0;
  if (a->reduced || b->reduced)
    return a->reduced && b->reduced;
  EACH (stream, s->streams)
    if ((stream.axes & reduced) && (stream.axes & ~reduced) && !(stream.axes & (a->set | b->set)))
      return true;
  return false;
}

/* A dimension with a tile's worth of like ones inside it counts batches. */
static int64_t typical_size(const Survey *s, const Dim *dim, int sides) {
  if (sides > 1 && has_windows(s, dim))
    return TYPICAL_SIDE;
  int64_t inside = 1;
  EACH (other, s->dims)
    if (first_axis(other->set) > first_axis(dim->set) && are_alike(s, dim, other))
      inside = min_of(inside * min_of(other->size, TYPICAL_DEPTH), TYPICAL_DEPTH);
  if (dim->reduced)
    return max_of(TYPICAL_DEPTH / max_of(inside, 1), TYPICAL_BATCH);
  return inside >= TILE_ROWS ? TYPICAL_BATCH : TYPICAL_ROWS;
}

Survey at_typical_sizes(const Survey *s) {
  Kernel *kernel = s->kernel;
  Dims open = {};
  int sides = 0;
  EACH (dim, s->dims)
    if (!expr_is_constant(dim->extent)) {
      PUSH(kernel->arena, open, dim);
      sides += has_windows(s, dim);
    }
  if (!open.count || s->likely.count)
    return *s;
  Ints likely = {};
  while (likely.count < kernel->axes.count)
    PUSH(kernel->arena, likely, 0);
  EACH (dim, open)
    expect_points(kernel, likely, dim->set, min_of(typical_size(s, dim, sides), dim->size));
  Survey typical = survey_expecting(kernel, likely);
  typical.rank = s->rank;
  return typical;
}
