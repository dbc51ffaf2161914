/* The order in memory of a temporary's axes. A contraction wants each operand to be a plain matrix,
 * with its summed axes together. Other temporaries follow the tensors that their kernels also
 * access, so that a kernel walks all of them in one direction. What nobody asks about is row-major.
 *
 *   sum over (c, r, s) of t[n, c, h + r, w + s] * ...   ->   t is stored as [n, h, w, c]
 *   sum over (h, d) of t[b, h, i, d] * ...              ->   t is stored as [b, i, h, d] */
#include "loop/plan.h"

Expr offset_in(Plan *plan, const Buffer *buffer, Exprs index) {
  index = index_in_part(plan, buffer->part, index);
  Exprs positions = {}, extents = {};
  EACH (axis, buffer->order) {
    PUSH(plan->arena, positions, index.at[axis]);
    PUSH(plan->arena, extents, buffer->shape.at[axis]);
  }
  return buffer->order.count ? expr_linearize(&plan->algebra, positions, extents)
                             : expr_linearize(&plan->algebra, index, buffer->shape);
}

/* What a contraction wants */

/* How a contraction walks one axis of its operand. A window skips elements, or repeats them. */
typedef enum { UNMOVED, KEPT, SUMMED, WINDOW } Walk;

static Walk walk_of(Plan *plan, Expr position, Exprs summed) {
  Exprs axes = axes_in(plan, EXPRS(position));
  if (axes.count == 0)
    return UNMOVED;
  Expr fastest = nullptr;
  EACH (axis, axes) {
    Expr slope = expr_slope(position, axis);
    if (slope && !expr_is(slope, 1))
      continue;
    if (fastest)
      return WINDOW;
    fastest = axis;
  }
  if (!fastest)
    return WINDOW;
  EACH (axis, axes) {
    Expr slope = expr_slope(position, axis);
    if (axis != fastest && expr_sub(slope, fastest->extent)->low < 0)
      return WINDOW;
  }
  return exprs_hold(summed, fastest) ? SUMMED : KEPT;
}

static bool is_aligned(Plan *plan, const Buffer *buffer, int axis) {
  int vector = plan->cx->machine->vector_bytes;
  return buffer->shape.at[axis]->multiple % vector * bytes_of(buffer->element) % vector == 0;
}

/* Whether one kept axis follows the summed ones, and would gain no alignment by changing places. */
static bool has_good_rows(Plan *plan, const Buffer *buffer, Ints walks) {
  int row = -1, axis = walks.count - 1;
  for (; walks.at[axis] != SUMMED; axis--) {
    if (walks.at[axis] == WINDOW || (walks.at[axis] == KEPT && row >= 0))
      return false;
    row = walks.at[axis] == KEPT ? axis : row;
  }
  return row >= 0 && (is_aligned(plan, buffer, row) || !is_aligned(plan, buffer, axis));
}

/* The summed axes go last, unless one kept axis makes a good row as it is. */
static Ints order_for_contraction(Plan *plan, const Buffer *buffer, const Read *read) {
  Exprs summed = axes_in(plan, read->demand.along);
  Ints walks = {}, order = {};
  EACH (position, all_current(plan, read->index))
    PUSH(plan->arena, walks, walk_of(plan, position, summed));
  if (ints_find(walks, SUMMED) < 0)
    return order;
  bool moves = !has_good_rows(plan, buffer, walks);
  EACH (is_summed, INTS(false, true))
    EACH (walk, walks)
      if ((moves && walk == SUMMED) == is_summed)
        PUSH(plan->arena, order, INDEX(walk));
  return order;
}

/* Following another tensor of a kernel */

static bool is_row_major(Ints order) {
  EACH (axis, order)
    if (axis != INDEX(axis))
      return false;
  return true;
}

/* The place in `model`'s memory, from the outside, of the innermost axis that moves with
 * `position`. */
static int place_in(Plan *plan, const Buffer *model, Exprs index, Expr position) {
  Exprs axes = axes_in(plan, EXPRS(position));
  for (int place = model->order.count - 1; place >= 0; place--)
    EACH (axis, axes_in(plan, EXPRS(index.at[model->order.at[place]])))
      if (exprs_hold(axes, axis))
        return place;
  return -1;
}

/* Gives `buffer` the order of `model`, if one kernel accesses them with axes that correspond. */
static void follow(Plan *plan, Buffer *buffer, Exprs index, const Buffer *model,
                   Exprs model_index) {
  if (buffer->order.count || is_row_major(model->order))
    return;
  Ints places = {}, order = {};
  EACH (position, index) {
    PUSH(plan->arena, places, place_in(plan, model, model_index, position));
    if (LAST(places) < 0 && !expr_is(buffer->shape.at[INDEX(position)], 1))
      return;
  }
  for (int wanted = -1; wanted < model->order.count; wanted++)
    EACH (place, places)
      if (place == wanted)
        PUSH(plan->arena, order, INDEX(place));
  buffer->order = order;
}

static void follow_readers(Plan *plan, Buffer *buffer) {
  EACH (read, buffer->loads)
    if (!buffer->order.count && is_reused_operand(plan, read))
      buffer->order = order_for_contraction(plan, buffer, read);
  EACH (read, buffer->loads)
    EACH (sink, kernel_of(read->kernel)->sinks)
      if (sink->buffer)
        follow(plan, buffer, read->index, sink->buffer, sink->index);
}

static void lead_readers(Plan *plan, const Buffer *buffer, const Map *cuts) {
  EACH (read, buffer->loads)
    EACH (sink, kernel_of(read->kernel)->sinks)
      if (sink->buffer && map_get(cuts, sink->buffer))
        follow(plan, sink->buffer, sink->index, buffer, read->index);
}

void choose_layouts(Plan *plan) {
  Map cuts = {.arena = plan->arena};
  EACH (buffer, plan->cuts) {
    map_put(&cuts, buffer, buffer);
    follow_readers(plan, buffer);
  }
  for (int i = plan->cuts.count - 1; i >= 0; i--)
    lead_readers(plan, plan->cuts.at[i], &cuts);
}
