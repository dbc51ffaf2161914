/* Every movement op, read as a view: for an index of the result, the index of the source, whether
 * there is one, and what stands in for it where there is not. */
#include "ktensor/ktensor.h"

bool is_movement(Op op) {
  switch (kind_of(op)) {
  case KTENSOR_RESHAPE:
  case KTENSOR_PERMUTE:
  case KTENSOR_EXPAND:
  case KTENSOR_PAD:
  case KTENSOR_SLICE:
  case KTENSOR_FLIP:
  case KTENSOR_WINDOW:
  case KTENSOR_VIEW:
  case TENSOR_CAST:
    return true;
  default:
    return false;
  }
}

Exprs point_in(Algebra *algebra, Exprs extents) {
  Exprs point = {};
  EACH (extent, extents)
    PUSH(algebra->arena, point, expr_below(nullptr, extent));
  return point;
}

View start_view(Algebra *algebra, Value source, Exprs extents) {
  return (View){.source = source,
                .extents = extents,
                .at = point_in(algebra, extents),
                .valid = expr_constant(algebra, 1)};
}

Expr all_within(Algebra *algebra, Exprs index, Exprs extents) {
  Expr within = expr_constant(algebra, 1);
  EACH (position, index)
    within = expr_and(within, expr_within(position, extents.at[INDEX(position)]));
  return within;
}

/* A constant past the algebra's bounds is a variable, which folding may move into any region. */
bool is_known_outside(Expr expr, Op op) {
  EACH (variable, expr->variables)
    if (variable->name && (is_defined_in(variable_value(variable), op) ||
                           !IS_NULL(constant_of(variable_value(variable)))))
      return false;
  return true;
}

bool is_understood(View view, Op op) {
  EACH (position, view.index)
    if (!is_known_outside(position, op))
      return false;
  return is_known_outside(view.valid, op);
}

bool stays_in_range(View view) {
  Algebra *algebra = view.valid->algebra;
  return expr_is(all_within(algebra, view.index, shape_of(algebra, view.source)), 1);
}

bool is_identity(View view) {
  if (!is_tensor(type_of(view.source)) || !expr_is(view.valid, 1) ||
      view.index.count != view.at.count)
    return false;
  EACH (extent, shape_of(view.valid->algebra, view.source)) {
    int axis = INDEX(extent);
    if (extent != view.extents.at[axis] || view.index.at[axis] != view.at.at[axis])
      return false;
  }
  return true;
}

View view_at(View view, Exprs at) {
  Arena *arena = view.valid->algebra->arena;
  Map moved = {.arena = arena};
  EACH (variable, view.at)
    if (!expr_is_constant(variable))
      map_put(&moved, variable, at.at[INDEX(variable)]);
  Exprs index = {};
  EACH (position, view.index)
    PUSH(arena, index, expr_substitute(position, &moved));
  view.at = at;
  view.index = index;
  view.valid = expr_substitute(view.valid, &moved);
  if (expr_is(view.valid, 1))
    view.fill = NO_VALUE;
  return view;
}

/* The region is read once, at a point made of its own arguments. */
static View read_region(Algebra *algebra, Op op, View view) {
  Arena *arena = algebra->arena;
  View **known = (View **)map_slot(&algebra->values, (const void *)&op, sizeof op);
  if (*known)
    return **known;
  Block body = body_of(op, 0);
  view.at = (Exprs){};
  EACH (extent, view.extents)
    PUSH(arena, view.at, declare_below(argument(body, INDEX(extent)), extent));
  Values yielded = yielded_by(arena, body);
  int rank = rank_of(type_of(view.source));
  view.index = read_exprs(algebra, SLICE(yielded, 0, rank));
  if (yielded.count > rank) {
    view.valid = read_expr(algebra, yielded.at[rank]);
    view.fill = LAST(yielded);
  }
  *known = NEW(arena, View, 1);
  **known = view;
  return view;
}

/* Runs of axes that hold equally many elements on both sides are reshaped apart, which spares the
 * algebra from dividing by dynamic extents that do not take part. */
static Exprs reshaped_index(Algebra *algebra, View view, Exprs source) {
  Exprs index = {};
  while (has_no_elements(source) && index.count < source.count)
    PUSH(algebra->arena, index, expr_constant(algebra, 0));
  int done = 0;
  for (int end = index.count + 1; end <= source.count; end++) {
    Exprs run = SLICE(source, index.count, end - index.count);
    Expr count = expr_product(algebra, run);
    int length = end == source.count ? view.at.count - done : 0;
    while (done + length < view.at.count &&
           expr_product(algebra, SLICE(view.extents, done, length)) != count)
      length++;
    Exprs extents = SLICE(view.extents, done, length);
    if (end < source.count && expr_product(algebra, extents) != count)
      continue;
    Expr position = expr_linearize(algebra, SLICE(view.at, done, length), extents);
    EXTEND(algebra->arena, index, expr_delinearize(position, run));
    done += length;
  }
  return index;
}

View reshaped(Algebra *algebra, Value source, Exprs extents) {
  View view = start_view(algebra, source, extents);
  view.index = reshaped_index(algebra, view, shape_of(algebra, source));
  return view;
}

/* The index along one axis of the source, for the ops that treat its axes one by one. */
static Expr source_position(Arena *arena, Op op, Exprs at, int axis, Expr extent) {
  Ints axes = ints_of(arena, op, "axes");
  int listed = ints_find(axes, axis);
  switch (kind_of(op)) {
  case KTENSOR_PERMUTE:
    return at.at[listed];
  case KTENSOR_EXPAND:
    return expr_is(extent, 1) ? expr_constant(extent->algebra, 0) : at.at[axes.at[axis]];
  case KTENSOR_PAD:
    return expr_plus(at.at[axis], -ints_of(arena, op, "low").at[axis]);
  case KTENSOR_SLICE:
    return expr_plus(expr_times(at.at[axis], ints_of(arena, op, "strides").at[axis]),
                     ints_of(arena, op, "offsets").at[axis]);
  case KTENSOR_FLIP:
    return listed < 0 ? at.at[axis] : expr_sub(expr_plus(extent, -1), at.at[axis]);
  case KTENSOR_WINDOW:
    if (listed < 0)
      return at.at[axis];
    return expr_add(expr_times(at.at[axis], ints_of(arena, op, "strides").at[listed]),
                    expr_times(at.at[at.count - axes.count + listed],
                               ints_of(arena, op, "dilations").at[listed]));
  default:
    return at.at[axis];
  }
}

View read_view(Algebra *algebra, Op op, Exprs at) {
  View view = {.source = operand(op, 0),
               .extents = shape_of(algebra, result(op, 0)),
               .at = at,
               .valid = expr_constant(algebra, 1)};
  if (kind_of(op) == KTENSOR_VIEW)
    return view_at(read_region(algebra, op, view), at);
  Exprs source = shape_of(algebra, view.source);
  if (kind_of(op) == KTENSOR_RESHAPE) {
    view.index = reshaped_index(algebra, view, source);
    return view;
  }
  EACH (extent, source)
    PUSH(algebra->arena, view.index,
         source_position(algebra->arena, op, at, INDEX(extent), extent));
  if (kind_of(op) == KTENSOR_PAD)
    view.valid = all_within(algebra, view.index, source);
  if (!expr_is(view.valid, 1))
    view.fill = operand(op, 1);
  return view;
}

bool has_no_elements(Exprs extents) {
  EACH (extent, extents)
    if (extent->high <= 0)
      return true;
  return false;
}

Attr uniform_constant(Value value) {
  Op view = producer_if(value, KTENSOR_VIEW);
  bool is_splat = !IS_NULL(view) && operand_count(terminator_of(body_of(view, 0))) == 0;
  return constant_of(is_splat ? operand(view, 0) : value);
}

bool view_varies_along(View view, Expr variable) {
  EACH (position, view.index)
    if (expr_depends_on(position, variable))
      return true;
  return expr_depends_on(view.valid, variable);
}
