/* A value that must be stored is stored only where it is read. So a model whose result needs one
 * token computes its last layer for that token alone.
 *
 *   ... = t[128 * b + 127, j]   ->   only rows 127, 255, ... of t are made, and lie together */
#include "loop/plan.h"

/* The positions that `reads` may ask for along one axis. */
static Stretch stretch_of(const Def *def, Reads reads, int axis) {
  Expr extent = def->shape.at[axis];
  Stretch whole = {0, 1, extent};
  int64_t first = UNBOUNDED, last = 0, step = 0;
  EACH (read, reads) {
    Expr position = read->index.at[axis];
    if (position->low < 0 || position->high >= extent->low)
      return whole;
    first = min_of(first, position->low);
    last = max_of(last, position->high);
  }
  EACH (read, reads)
    step = gcd_of(step, expr_plus(read->index.at[axis], -first)->multiple);
  step = max_of(step, 1);
  return (Stretch){first, step, expr_constant(extent->algebra, (last - first) / step + 1)};
}

Part part_read(Plan *plan, const Def *def, Reads reads) {
  Part part = {};
  if (def->kind == DEF_SCAN || def->kind == DEF_SCATTER || reads.count == 0)
    return part;
  for (int axis = 0; axis < def->shape.count; axis++)
    PUSH(plan->arena, part, stretch_of(def, reads, axis));
  return 2 * points_in(extents_of_part(plan, part)) <= points_in(def->shape) ? part : (Part){};
}

Exprs extents_of_part(Plan *plan, Part part) {
  Exprs extents = {};
  EACH (stretch, part)
    PUSH(plan->arena, extents, stretch.count);
  return extents;
}

Exprs index_in_whole(Plan *plan, Part part, Exprs index) {
  Exprs outer = {};
  EACH (stretch, part)
    PUSH(plan->arena, outer,
         expr_plus(expr_times(index.at[INDEX(stretch)], stretch.step), stretch.first));
  return part.count ? outer : index;
}

Exprs index_in_part(Plan *plan, Part part, Exprs index) {
  Exprs inner = {};
  EACH (stretch, part)
    PUSH(plan->arena, inner,
         expr_over(expr_plus(index.at[INDEX(stretch)], -stretch.first), stretch.step));
  return part.count ? inner : index;
}
