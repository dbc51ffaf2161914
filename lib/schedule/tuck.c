/* The word `tuck`: a last tile that would run past the end of its axis moves back until it fits.
 * It makes some results a second time, and needs no mask.
 *
 *   16 * %g + %v  if that < 1000     ->     min(16 * %g, 984) + %v
 */
#include "schedule/tile.h"

/* Whether a result may lie in this buffer's memory. */
static bool is_donated(Value buffer) {
  return kind_of(producer(buffer)) == KLOOP_BUFFER && result_behind(buffer) >= 0;
}

bool may_overwrite_loads(Kernel *kernel) {
  Map stored = {.arena = kernel->arena};
  EACH_OP (op, kernel->body)
    if (is_store(op))
      map_put(&stored, access_of(op).buffer.ptr, op.ptr);
  EACH_OP (op, kernel->body)
    if (is_load(op) &&
        (map_get(&stored, access_of(op).buffer.ptr) || is_donated(access_of(op).buffer)))
      return true;
  return false;
}

static bool may_repeat(Kernel *kernel, AxisSet axes) {
  EACH_OP (op, kernel->body)
    if (named_axes(op) & axes)
      return false;
  return !may_overwrite_loads(kernel) && !ordered_axes(kernel);
}

void tuck_group(Kernel *old, Ints axes, Kernel *tiled, AxisSet digits, Expr *position,
                Expr *inside) {
  AxisSet tile = digits & tile_axes(tiled), loops = digits & ~tile;
  Expr extent = extent_of_group(old, axes);
  int64_t size = tile_size(tiled, tile);
  if (!tile || loops >> first_axis(tile) || extent->low < size || extent->multiple % size == 0 ||
      !may_repeat(old, set_of(axes)))
    return;
  Expr start = expr_times(
      expr_linearize(tiled->algebra, variables_of(tiled, loops), extents_of(tiled, loops)), size);
  /* With the common factor outside, divisions of the position still see it. */
  int64_t unit = gcd_of(size, extent->multiple);
  Expr moved = expr_min(expr_over(start, unit), expr_over(expr_plus(extent, -size), unit));
  *position = expr_add(expr_sub(*position, start), expr_times(moved, unit));
  *inside = expr_less(start, extent);
}
