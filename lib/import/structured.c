/* `linalg.generic` and every named op, by their indexing maps and bodies alone: a view of each
 * operand over all the loops, the body on those tensors, and a reduction for each output along the
 * loops that its map lacks.
 *
 *   %c = linalg.matmul ins(%a, %b) outs(%c0)
 *
 * becomes
 *
 *   %p = arith.mulf (view %a[i, k]), (view %b[k, j])
 *   %s = "ktensor.reduce"(%p, -0.0) {axes = [2]}
 *   %c = arith.addf %c0, %s
 *
 * An output whose map is more than a list of loops, such as (i + j), is a scatter. */
#include "import/importer.h"

#include <mlir-c/Dialect/Linalg.h>

typedef struct {
  Value tensor;
  Exprs index;  /* in terms of the domain's point */
  Ints axis_of; /* for each loop, the axis that it alone indexes, or -1 */
  bool scattered;
  Accumulator accumulator;
} Output;
typedef LIST(Output) Outputs;

static MlirAffineMap map_of(Attr maps, int i) {
  return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i));
}

/* The loop that is result `axis` of the map, or -1. */
static int loop_at(MlirAffineMap map, int axis) {
  MlirAffineExpr index = mlirAffineMapGetResult(map, axis);
  return mlirAffineExprIsADim(index) ? (int)mlirAffineDimExprGetPosition(index) : -1;
}

/* Every axis that a loop alone indexes gives that loop's extent, and they must agree. */
static Exprs loop_extents(Importer *im, Op op, Attr maps) {
  int count = (int)mlirAffineMapGetNumDims(map_of(maps, 0));
  Exprs extents = {NEW(im->arena, Expr, count), count, 0};
  EACH (tensor, operands_of(im->arena, op)) {
    EACH (extent, shape_of(im->algebra, tensor)) {
      int loop = loop_at(map_of(maps, INDEX(tensor)), INDEX(extent));
      if (loop < 0)
        continue;
      Expr *known = &extents.at[loop];
      if (*known && *known != extent)
        require_equal(im, extent, *known,
                      format(im->arena, "axis %d of operand %d to have the size of loop %d",
                             INDEX(extent), INDEX(tensor), loop));
      if (!*known || expr_is_constant(extent))
        *known = extent;
    }
  }
  return extents;
}

/* An index that is just a loop is in range already, by loop_extents. */
static View operand_view(Domain *domain, Value tensor, MlirAffineMap map) {
  Importer *im = domain->im;
  Exprs index = apply_affine_map(im->algebra, map, domain->at);
  Exprs bounds = {};
  EACH (extent, shape_of(im->algebra, tensor)) {
    int loop = loop_at(map, INDEX(extent));
    PUSH(im->arena, bounds, loop < 0 ? extent : domain->extents.at[loop]);
  }
  return require_in_range(im, view_in(domain, tensor, index), bounds);
}

/* The output's first value, with an axis for each loop that is not reduced. */
static Value start_of(Domain *domain, Output output) {
  Arena *arena = domain->im->arena;
  View view = view_in(domain, output.tensor, output.index);
  view.extents = without_axes(arena, view.extents, output.accumulator.axes);
  view.at = without_axes(arena, view.at, output.accumulator.axes);
  return ktensor_view(domain->im->b, view);
}

/* The reverse: from the loops' order to the output's. */
static Value as_output(Domain *domain, Output output, Value tensor) {
  Importer *im = domain->im;
  Exprs extents = {};
  EXTEND(im->arena, extents, shape_of(im->algebra, output.tensor));
  EACH (axis, output.axis_of)
    if (axis >= 0)
      extents.at[axis] = domain->extents.at[INDEX(axis)];
  View view = start_view(im->algebra, tensor, extents);
  EACH (axis, output.axis_of)
    if (ints_find(output.accumulator.axes, INDEX(axis)) < 0)
      PUSH(im->arena, view.index, axis < 0 ? expr_constant(im->algebra, 0) : view.at.at[axis]);
  return ktensor_view(im->b, view);
}

static Output output_of(Domain *domain, View view, MlirAffineMap map) {
  Arena *arena = domain->im->arena;
  Output output = {.tensor = view.source, .index = view.index};
  while (output.axis_of.count < domain->at.count)
    PUSH(arena, output.axis_of, -1);
  EACH (extent, shape_of(domain->im->algebra, view.source)) {
    int loop = loop_at(map, INDEX(extent));
    if (loop >= 0 && output.axis_of.at[loop] < 0)
      output.axis_of.at[loop] = INDEX(extent);
    else
      output.scattered |= !expr_is(extent, 1) || !expr_is(view.index.at[INDEX(extent)], 0);
  }
  bool is_revisited = false;
  EACH (axis, output.axis_of)
    is_revisited |= axis < 0 && !expr_is(domain->extents.at[INDEX(axis)], 1);
  EACH (axis, output.axis_of)
    if (axis < 0 && is_revisited)
      PUSH(arena, output.accumulator.axes, INDEX(axis));
  output.accumulator.start = output.scattered ? view.source : start_of(domain, output);
  return output;
}

static bool accumulates(Output output) {
  return output.scattered || output.accumulator.axes.count > 0;
}

/* Gives each of the body's arguments its tensor, or marks it as the state of a reduction. */
static Outputs bind_operands(Domain *domain, Op op, Attr maps) {
  Importer *im = domain->im;
  int inputs = operand_count(op) - result_count(op);
  Outputs outputs = {};
  EACH (tensor, operands_of(im->arena, op)) {
    int i = INDEX(tensor);
    Value element = i < argument_count(domain->body) ? argument(domain->body, i) : NO_VALUE;
    View view = operand_view(domain, tensor, map_of(maps, i));
    if (i >= inputs) {
      Output output = output_of(domain, view, map_of(maps, i));
      output.accumulator.state = element;
      output.accumulator.next = operand(terminator_of(domain->body), i - inputs);
      PUSH(im->arena, outputs, output);
    }
    if (i >= inputs && accumulates(LAST(outputs)))
      map_put(&domain->running, element.ptr, domain);
    else if (!IS_NULL(element) && !is_unused(element))
      map_value(&domain->tensors, element, ktensor_view(im->b, view));
  }
  return outputs;
}

static bool reduce_alike(Output a, Output b) {
  Ints x = a.accumulator.axes, y = b.accumulator.axes;
  bool alike = !a.scattered && !b.scattered && x.count == y.count;
  EACH (axis, x)
    alike = alike && axis == y.at[INDEX(axis)];
  return alike;
}

static Value reduce_output(Domain *domain, Output output, Outputs outputs) {
  Value reduced = reduce_associative(domain, output.accumulator);
  if (IS_NULL(reduced))
    reduced = reduce_extremum(domain, output.accumulator);
  Accumulators group = {};
  int own = 0;
  EACH (other, outputs) {
    if (!IS_NULL(reduced) || !reduce_alike(output, other))
      continue;
    if (SAME(other.accumulator.state, output.accumulator.state))
      own = group.count;
    else
      reduced = reduce_follower(domain, output.accumulator, other.accumulator);
    PUSH(domain->im->arena, group, other.accumulator);
  }
  /* Outputs that share an ordered reduction each build it, and kopt-simplify keeps one. */
  return IS_NULL(reduced) ? reduce_in_order(domain, group, own) : reduced;
}

static Value scatter_output(Domain *domain, Output output) {
  Importer *im = domain->im;
  Values indices = {};
  EACH (extent, shape_of(im->algebra, output.tensor))
    PUSH(im->arena, indices,
         tensor_of_index(domain, output.index.at[INDEX(extent)], extent, index_type(im->cx)));
  return scatter_in_order(domain, output.accumulator, indices);
}

static Value compute_output(Domain *domain, Output output, Outputs outputs) {
  if (output.scattered)
    return scatter_output(domain, output);
  Value tensor = NO_VALUE;
  if (accumulates(output))
    tensor = reduce_output(domain, output, outputs);
  else if (is_running(domain, output.accumulator.next))
    fail(domain->im->cx, location_of(domain->im->op), MIXED_OUTPUTS, name_of(domain->im->op));
  else
    tensor = lifted(domain, output.accumulator.next);
  return IS_NULL(tensor) ? tensor : as_output(domain, output, tensor);
}

static bool is_within_limits(Importer *im, Exprs extents) {
  Location location = location_of(im->op);
  if (result_count(im->op) > MAX_OUTPUTS)
    return fail(im->cx, location, "'%s' has more than %d outputs", name_of(im->op), MAX_OUTPUTS);
  const char *why = past_limits(im->arena, type_with_shape(im->arena, extents, index_type(im->cx)));
  return !why || fail(im->cx, location, "the loop nest of '%s' %s", name_of(im->op), why);
}

void import_structured(Importer *im, Op op) {
  Attr maps = mlirLinalgGetIndexingMapsAttribute(op);
  if (operand_count(op) == 0) {
    fail(im->cx, location_of(op), "unsupported op '%s': it has no operands", name_of(op));
    return;
  }
  Exprs extents = loop_extents(im, op, maps);
  if (!is_within_limits(im, extents))
    return;
  Domain domain = domain_of(im, body_of(op, 0), extents);
  Outputs outputs = bind_operands(&domain, op, maps);
  lift_body(&domain);
  Values results = {};
  EACH (output, outputs) {
    bool skip = im->cx->failed || is_unused(result(op, INDEX(output)));
    PUSH(im->arena, results, skip ? NO_VALUE : compute_output(&domain, output, outputs));
  }
  finish(im, results);
}
