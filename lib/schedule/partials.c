/* The second kernel of a reduction across the grid. It is the first kernel over again, but each
 * such reduction runs over its partials instead, and only the stores that waited on one are left.
 */
#include "schedule/tile.h"

#include "schedule/product.h"

/* The shift and the scale of a weighted sum are the same along its width. */
Op shape_of_state(Partials partials, int state) {
  return state && !IS_NULL(partials.dependent.maximum) ? partials.dependent.maximum
                                                       : partials.reduce;
}

Expr position_in_part(Kernel *kernel, Op reduce) {
  AxisSet axes = value_axes(kernel, result(reduce, 0));
  return expr_linearize(kernel->algebra, variables_of(kernel, axes), extents_of(kernel, axes));
}

Expr part_size(Kernel *kernel, Op reduce) {
  return expr_product(kernel->algebra, extents_of(kernel, value_axes(kernel, result(reduce, 0))));
}

static const Partials *partials_of(PartialsList list, Op op) {
  EACH (partials, list)
    if (SAME(partials.reduce, op))
      return &list.at[INDEX(partials)];
  return nullptr;
}

static void mark_inputs(Map *marked, Op op) {
  EACH (used, operands_of(marked->arena, op))
    if (!IS_NULL(producer(used)))
      map_put(marked, producer(used).ptr, op.ptr);
}

void store_shared_sums(Tiler *t) {
  Arena *arena = t->b.arena;
  Map in_first = {.arena = arena}, in_second = {.arena = arena};
  Ops ops = {};
  EACH_OP (op, t->old->body)
    PUSH(arena, ops, op);
  t->schedule.stages.count = 0; /* the sums have been through theirs */
  for (int i = ops.count - 1; i >= 0 && t->partials.count; i--) {
    Op op = ops.at[i];
    bool is_split = partials_of(t->partials, op), is_late = map_get(&t->late, op.ptr);
    bool is_in_first = is_split || map_get(&in_first, op.ptr);
    if (is_in_first)
      mark_inputs(&in_first, op);
    if (is_split || !(map_get(&in_second, op.ptr) || (is_late && !result_count(op))))
      continue;
    if (is_in_first && !is_late && is_reduce(op) && is_float(type_of(result(op, 0))) &&
        is_plain_sum(arena, op))
      store_partials(t, op, (Dependent){}, 0, VALUES(copy_of(&t->copier, &t->b, result(op, 0))));
    else
      mark_inputs(&in_second, op);
  }
}

static void merge_partials(Kernel *old, Copier *copier, Builder *b, Partials partials, Axis part) {
  Reduction reduction = reduction_of(b->arena, partials.reduce);
  Types types = types_of(b->arena, reduction.starts);
  bool has_rule = !IS_NULL(partials.dependent.sum);
  reduction.terms = (Values){};
  EACH (buffer, partials.buffers) {
    Op shape = shape_of_state(partials, INDEX(buffer));
    Expr offset = expr_add(expr_mul(part.variable, part_size(old, shape)),
                           copy_expr(copier, position_in_part(old, shape)));
    Value at = write_index(copier->writer, b, offset);
    Value stored = kloop_load(b, buffer, at, bool_constant(b, true));
    PUSH(b->arena, reduction.terms, as_loaded(b, stored, types.at[has_rule ? 0 : INDEX(buffer)]));
  }
  if (has_rule) {
    reduction.terms.at[0] = term_of_state(old, copier, b, partials.dependent, reduction.terms);
    reduction.terms.count = 1;
  }
  reduction.starts = copies_of(copier, b, reduction.starts);
  reduction.axes = VALUES(part.value);
  bind_values(copier, reduction.results, build_reduction(b, KLOOP_REDUCE, reduction, types));
}

/* Reductions with equally many parts share an axis. */
static int axis_for(Axes axes, int first, Expr parts) {
  while (first < axes.count && axes.at[first].extent != parts)
    first++;
  return first;
}

/* Each round of partials adds axes, so those that have fallen out of use must go. */
static void drop_unused_axes(Context *cx, Op kernel) {
  Block body = body_of(kernel, 0);
  Ints ordered = ints_of(cx->arena, kernel, "ordered"), still_ordered = {};
  Values extents = {};
  EACH (axis, arguments_of(cx->arena, body)) {
    bool is_ordered = ints_find(ordered, INDEX(axis)) >= 0;
    if (is_ordered)
      PUSH(cx->arena, still_ordered, extents.count);
    if (is_ordered || !is_unused(axis))
      PUSH(cx->arena, extents, operand(kernel, INDEX(axis)));
    else
      mlirBlockEraseArgument(body, (unsigned)extents.count);
  }
  mlirOperationSetOperands(kernel, extents.count, extents.at);
  if (ordered.count)
    set_attr(kernel, "ordered", ints_attr(cx, still_ordered));
}

Op build_merge_kernel(Kernel *old, PartialsList partials, const Map *late) {
  Axes axes = SLICE(old->axes, 0, old->axes.count);
  EACH (each, partials)
    if (axis_for(axes, old->axes.count, each.parts) == axes.count)
      PUSH(old->arena, axes, (Axis){.extent = each.parts});
  Kernel *kernel = begin_kernel(old, axes, FORM_AXES, 1);
  remove_attr(kernel->op, "schedule");
  remove_attr(kernel->op, "likely");
  Copier copier = copier_between(old, kernel);
  Builder b = builder_at_end(old->cx, kernel->body, location_of(old->op));
  EACH_OP (op, old->body) {
    const Partials *own = partials_of(partials, op);
    if (own) {
      b.location = location_of(op);
      merge_partials(old, &copier, &b, *own,
                     kernel->axes.at[axis_for(axes, old->axes.count, own->parts)]);
    } else if (result_count(op) ? !is_bound(&copier, result(op, 0))
                                : map_get(late, op.ptr) != nullptr) {
      copy_op(&copier, &b, op);
    }
  }
  finish_kernel(kernel, nullptr);
  drop_unused_axes(old->cx, kernel->op);
  return kernel->op;
}
