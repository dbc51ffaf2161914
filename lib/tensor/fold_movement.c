/* kopt-fold-movement: each chain of movement ops becomes one view.
 *
 *   %p = "ktensor.pad"(%x, %zero) {low = [1], high = [1]}  : tensor<4xf32> -> tensor<6xf32>
 *   %y = "ktensor.reshape"(%p)                             : tensor<6xf32> -> tensor<2x3xf32>
 *
 * becomes a view of %x[3 * i + j - 1], valid where that index is in [0, 4), and %zero elsewhere.
 *
 * Views are composed as expressions, in program order, and only those that something else uses are
 * written. A chain is left in two views where both have masks with different fills, or where its
 * index grows too deep: so each step takes bounded time, however long the chain is. */
#include "tensor/tensor.h"

enum { MAX_INDEX_DEPTH = 12, MAX_INDEX_TERMS = 32, MAX_STEPS = 4 };

static bool is_same_fill(Value a, Value b) {
  return SAME(a, b) || (!IS_NULL(constant_of(a)) && SAME(constant_of(a), constant_of(b)));
}

static bool is_small(Expr expr) {
  return expr->depth <= MAX_INDEX_DEPTH && expr->terms.count <= MAX_INDEX_TERMS;
}

/* Makes `outer` read the source of `inner`, which is the view that makes its own, if it can. */
static bool compose(View *outer, View inner) {
  if (has_no_elements(inner.extents))
    return false;
  inner = view_at(inner, outer->index);
  Expr valid = expr_and(outer->valid, inner.valid);
  bool is_masked = !expr_is(outer->valid, 1);
  if (!is_small(valid) ||
      (is_masked && valid != outer->valid && !is_same_fill(outer->fill, inner.fill)))
    return false;
  EACH (position, inner.index)
    if (!is_small(position))
      return false;
  outer->source = inner.source;
  outer->index = inner.index;
  outer->valid = valid;
  outer->fill = is_masked ? outer->fill : inner.fill;
  return true;
}

static bool read_views(Context *cx, Algebra *algebra, Ops ops, Map *views) {
  EACH (op, ops) {
    View *view = NEW(cx->arena, View, 1);
    *view = read_view(algebra, op, point_in(algebra, shape_of(algebra, result(op, 0))));
    if (!is_understood(*view, op))
      return fail(cx, location_of(op), UNREADABLE_VIEW);
    const View *inner = map_get(views, view->source.ptr);
    /* The loop goes on where a slice has cut away the mask that kept two inner views apart. */
    for (int step = 0; step < MAX_STEPS && inner && compose(view, *inner); step++)
      inner = map_get(views, view->source.ptr);
    map_put(views, result(op, 0).ptr, view);
  }
  return true;
}

static bool has_other_users(Arena *arena, Value value) {
  EACH (user, users_of(arena, value))
    if (!is_movement(user))
      return true;
  return false;
}

/* Last first, so that it is known by then whether a view still reads each one. */
static void write_views(Context *cx, Ops ops, const Map *views) {
  Map sources = {.arena = cx->arena};
  for (int i = ops.count - 1; i >= 0; i--) {
    Value old = result(ops.at[i], 0);
    if (!map_get(&sources, old.ptr) && !has_other_users(cx->arena, old))
      continue;
    View view = *(const View *)map_get(views, old.ptr);
    Builder b = builder_before(cx, ops.at[i]);
    if (!IS_NULL(view.fill) && !IS_NULL(constant_of(view.fill)))
      view.fill = constant(&b, type_of(view.fill), constant_of(view.fill));
    map_put(&sources, view.source.ptr, cx);
    mlirValueReplaceAllUsesOfWith(old, ktensor_view_as(&b, view, type_of(old)));
  }
}

bool fold_views(Context *cx, Op module) {
  Ops moves = {};
  EACH (op, collect_all(cx->arena, module))
    if (is_movement(op) && is_tensor(type_of(result(op, 0))) &&
        !mlirTypeIsAUnrankedTensor(type_of(operand(op, 0))))
      PUSH(cx->arena, moves, op);
  Algebra algebra = algebra_in(cx->arena);
  Map views = {.arena = cx->arena};
  if (!read_views(cx, &algebra, moves, &views))
    return false;
  write_views(cx, moves, &views);
  erase_dead_ops(cx, module);
  merge_equal_ops(cx, module);
  mark_contractions(cx, module);
  return true;
}

bool pass_fold_movement(Context *cx, Op module) {
  if (has_kernels(collect_all(cx->arena, module)))
    return true;
  lower_to_primitives(cx, module);
  return fold_views(cx, module);
}
