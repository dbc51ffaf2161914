/* Builders of `ktensor` ops. A view is given as expressions, and is written in its simplest form.
 */
#include "ktensor/ktensor.h"

static Type element_type(Value value) { return element_of(type_of(value)); }

/* A view that reads nothing is a view of its fill, and a splat is read as its element. */
static View without_needless_source(Builder *b, View view) {
  Algebra *algebra = view.valid->algebra;
  Attr splat = uniform_constant(view.source);
  if (expr_is(view.valid, 0) || has_no_elements(view.extents) ||
      has_no_elements(shape_of(algebra, view.source))) {
    view.source = IS_NULL(view.fill) ? zero_of(b, element_type(view.source)) : view.fill;
    view.valid = expr_constant(algebra, 1);
  } else if (!IS_NULL(splat) && is_tensor(type_of(view.source))) {
    view.source = constant(b, element_type(view.source), splat);
  }
  if (!is_tensor(type_of(view.source)))
    view.index = (Exprs){};
  return view;
}

static void write_region(Builder *b, Op op, View view) {
  Types types = {};
  while (types.count < view.extents.count)
    PUSH(b->arena, types, index_type(b->cx));
  Builder body = add_block(b, op, 0, types);
  Exprs arguments = {};
  EACH (extent, view.extents)
    PUSH(b->arena, arguments, expr_below(argument(body.block, INDEX(extent)).ptr, extent));
  view = view_at(view, arguments);
  IndexWriter writer = index_writer(b->arena, body.block);
  Values yielded = write_indices(&writer, &body, view.index);
  if (!expr_is(view.valid, 1)) {
    PUSH(b->arena, yielded, write_condition(&writer, &body, view.valid));
    PUSH(b->arena, yielded, view.fill);
  }
  yield(&body, yielded);
}

Value ktensor_view_as(Builder *b, View view, Type type) {
  if (SAME(type, type_of(view.source)) && is_identity(view))
    return view.source;
  view = without_needless_source(b, view);
  Attr splat = constant_of(view.source);
  if (!IS_NULL(splat) && expr_is(view.valid, 1) && is_static(type) &&
      !has_no_elements(view.extents))
    return constant(b, type, splat);
  Values operands = VALUES(view.source);
  EXTEND(b->arena, operands, write_sizes(b, type, view.extents));
  Op op = BUILD(b, KTENSOR_VIEW, .operands = operands, .results = TYPES(type), .regions = 1);
  write_region(b, op, view);
  return result(op, 0);
}

Value ktensor_view(Builder *b, View view) {
  return ktensor_view_as(b, view,
                         type_with_shape(b->arena, view.extents, element_type(view.source)));
}

Value ktensor_splat(Builder *b, Algebra *algebra, Value scalar, Exprs extents) {
  return ktensor_view(b, start_view(algebra, scalar, extents));
}

Value ktensor_cast(Builder *b, Algebra *algebra, Value tensor, Type type) {
  if (SAME(type_of(tensor), type))
    return tensor;
  Exprs extents = {};
  EACH (extent, shape_of(algebra, tensor)) {
    int64_t dim = mlirShapedTypeGetDimSize(type, INDEX(extent));
    PUSH(b->arena, extents, dim == DYNAMIC ? extent : expr_constant(algebra, dim));
  }
  View view = start_view(algebra, tensor, extents);
  view.index = view.at;
  return ktensor_view_as(b, view, type);
}

Value ktensor_mask(Builder *b, View view) {
  view.source = bool_constant(b, true);
  view.fill = bool_constant(b, false);
  return ktensor_view(b, view);
}

Value ktensor_overlay(Builder *b, Value base, View piece) {
  if (expr_is(piece.valid, 0))
    return base;
  Algebra *algebra = piece.valid->algebra;
  Type type = type_of(base);
  Attr uniform = uniform_constant(base);
  piece.fill =
      IS_NULL(uniform) ? zero_of(b, element_of(type)) : constant(b, element_of(type), uniform);
  Value placed = ktensor_view_as(b, piece, type);
  if (!IS_NULL(uniform) || expr_is(piece.valid, 1))
    return placed;
  Value mask =
      ktensor_cast(b, algebra, ktensor_mask(b, piece), with_element(type, int_type(b->cx, 1)));
  return choose(b, mask, placed, base);
}

Value join_along(Builder *b, Algebra *algebra, Values pieces, int axis) {
  Exprs extents = {};
  EXTEND(b->arena, extents, shape_of(algebra, pieces.at[0]));
  EACH (piece, SLICE(pieces, 1, pieces.count - 1))
    extents.at[axis] = expr_add(extents.at[axis], shape_of(algebra, piece).at[axis]);
  Value joined = ktensor_splat(b, algebra, zero_of(b, element_type(pieces.at[0])), extents);
  Expr start = expr_constant(algebra, 0);
  EACH (piece, pieces) {
    Expr length = shape_of(algebra, piece).at[axis];
    View view = start_view(algebra, piece, extents);
    EXTEND(b->arena, view.index, view.at);
    view.index.at[axis] = expr_sub(view.at.at[axis], start);
    view.valid = expr_within(view.index.at[axis], length);
    joined = ktensor_overlay(b, joined, view);
    start = expr_add(start, length);
  }
  return joined;
}

Value ktensor_iota(Builder *b, Exprs extents, int axis, Type element) {
  Type type = type_with_shape(b->arena, extents, element);
  return result(BUILD(b, KTENSOR_IOTA, .operands = write_sizes(b, type, extents),
                      .results = TYPES(type), .attrs = ATTRS({"axis", int_attr(b->cx, axis)})),
                0);
}

Value ktensor_gather(Builder *b, Value source, Values indices) {
  Type type = with_element(type_of(indices.at[0]), element_type(source));
  return result(BUILD(b, KTENSOR_GATHER, .operands = VALUES(source, pack(b, indices)),
                      .results = TYPES(type)),
                0);
}

void ktensor_check(Builder *b, Value condition, Attr message) {
  BUILD(b, KTENSOR_CHECK, .operands = VALUES(condition), .attrs = ATTRS({"message", message}));
}

Value ktensor_scatter(Builder *b, Value destination, Values indices, Value updates, Builder *body) {
  Op op = BUILD(b, KTENSOR_SCATTER, .operands = VALUES(destination, pack(b, indices), updates),
                .results = TYPES(type_of(destination)), .regions = 1);
  *body = add_block(b, op, 0, TYPES(element_type(destination), element_type(updates)));
  return result(op, 0);
}

Values ktensor_reduce(Builder *b, Values terms, Values starts, Ints axes, bool ordered,
                      Builder *body) {
  Ints kept = {};
  EACH (dim, dims_of(b->arena, type_of(terms.at[0])))
    if (ints_find(axes, INDEX(dim)) < 0)
      PUSH(b->arena, kept, dim);
  Types results = {}, arguments = {};
  EACH (start, starts) {
    PUSH(b->arena, results, tensor_type(kept, element_type(start)));
    PUSH(b->arena, arguments, element_type(start));
  }
  EACH (term, terms)
    PUSH(b->arena, arguments, element_type(term));
  Value packed_terms = pack(b, terms), packed_starts = pack(b, starts);
  Op op = BUILD(b, KTENSOR_REDUCE, .operands = VALUES(packed_terms, packed_starts),
                .results = TYPES(packed_type(b->cx, results)), .regions = 1,
                .attrs = ATTRS({"axes", ints_attr(b->cx, axes)},
                               {"ordered", ordered ? unit_attr(b->cx) : (Attr){nullptr}}));
  *body = add_block(b, op, 0, arguments);
  return unpack(b, result(op, 0));
}

Value reduce_with(Builder *b, OpKind merge, Value terms, Value identity, Ints axes) {
  Builder body;
  Value reduced = ktensor_reduce(b, VALUES(terms), VALUES(identity), axes, false, &body).at[0];
  yield(&body, VALUES(binary(&body, merge, argument(body.block, 0), argument(body.block, 1))));
  return reduced;
}
