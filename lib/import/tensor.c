/* The `tensor` dialect. What reads a part of a tensor is a view, and what writes one is a select
 * between the old tensor and a view of the new part. `tensor.empty` holds zeros. */
#include "import/importer.h"

static Type result_element(Op op) { return element_of(type_of(result(op, 0))); }

/* The result's extents, for an op whose operands from `next` on are its dynamic ones. */
static Exprs given_extents(Importer *im, int next) {
  Exprs extents = {};
  EACH (dim, dims_of(im->arena, type_of(result(im->op, 0))))
    PUSH(im->arena, extents,
         dim == DYNAMIC ? read_expr(im->algebra, operand(im->op, next++))
                        : expr_constant(im->algebra, dim));
  require_extents(im, extents);
  return extents;
}

static void finish_view(Importer *im, View view) {
  if (!im->cx->failed)
    finish(im, VALUES(ktensor_view(im->b, view)));
}

/* Making tensors */

static void import_empty(Importer *im, Op op) {
  Value zero = zero_of(im->b, result_element(op));
  finish_view(im, start_view(im->algebra, zero, given_extents(im, 0)));
}

static void import_splat(Importer *im, Op op) {
  finish_view(im, start_view(im->algebra, operand(op, 0), given_extents(im, 1)));
}

static Value generated(Importer *im, Exprs extents) {
  Domain domain = domain_of(im, body_of(im->op, 0), extents);
  EACH (index, arguments_of(im->arena, domain.body))
    bind_index(&domain, index, INDEX(index));
  lift_body(&domain);
  return im->cx->failed ? NO_VALUE : lifted(&domain, operand(terminator_of(domain.body), 0));
}

static void import_generate(Importer *im, Op) {
  finish(im, VALUES(generated(im, given_extents(im, 0))));
}

/* The constants among the elements make one dense tensor, and the others are laid over it. */
static void import_from_elements(Importer *im, Op op) {
  Values *elements = NEW(im->arena, Values, 1);
  *elements = operands_of(im->arena, op);
  Attr zero = constant_of(zero_of(im->b, result_element(op)));
  LIST(Attr) constants = {};
  EACH (element, *elements)
    PUSH(im->arena, constants, IS_NULL(constant_of(element)) ? zero : constant_of(element));
  Type type = type_of(result(op, 0));
  Attr dense = mlirDenseElementsAttrGet(type, constants.count, constants.at);
  Value tensor = result(
      BUILD(im->b, ARITH_CONSTANT, .results = TYPES(type), .attrs = ATTRS({"value", dense})), 0);
  EACH (element, *elements) {
    if (!IS_NULL(constant_of(element)))
      continue;
    View piece = start_view(im->algebra, element, shape_of(im->algebra, tensor));
    piece.valid = expr_equal(expr_linearize(im->algebra, piece.at, piece.extents),
                             expr_constant(im->algebra, INDEX(element)));
    tensor = ktensor_overlay(im->b, tensor, piece);
  }
  map_put(&im->elements, tensor.ptr, elements);
  finish(im, VALUES(tensor));
}

/* Elements and sizes */

/* An element that is known now spares the host a wait for the device. */
static Value known_element(Importer *im, Value tensor, Exprs index) {
  Type type = element_of(type_of(tensor));
  if (!IS_NULL(uniform_constant(tensor)))
    return constant(im->b, type, uniform_constant(tensor));
  Exprs extents = shape_of(im->algebra, tensor);
  Expr position = expr_linearize(im->algebra, index, extents);
  if (!expr_is_constant(position) || !expr_is(all_within(im->algebra, index, extents), 1))
    return NO_VALUE;
  const Values *elements = map_get(&im->elements, tensor.ptr);
  if (elements)
    return elements->at[position->constant];
  Op dense = producer_if(tensor, ARITH_CONSTANT);
  if (IS_NULL(dense) || !mlirAttributeIsADenseElements(attr_of(dense, "value")))
    return NO_VALUE;
  uint64_t at[MAX_RANK];
  EACH (coordinate, index)
    at[INDEX(coordinate)] = (uint64_t)coordinate->constant;
  return constant(im->b, type, mlirElementsAttrGetValue(attr_of(dense, "value"), index.count, at));
}

/* For an op whose operands after `tensor` are an index into it. */
static Exprs checked_index(Importer *im, int tensor) {
  Values operands = operands_of(im->arena, im->op);
  Exprs index = read_exprs(im->algebra, SLICE(operands, tensor + 1, operands.count - tensor - 1));
  require(im, all_within(im->algebra, index, operand_shape(im, tensor)),
          "an index inside the tensor");
  return index;
}

static void import_extract(Importer *im, Op op) {
  Value known = known_element(im, operand(op, 0), checked_index(im, 0));
  if (!IS_NULL(known))
    finish(im, VALUES(known));
}

static void import_insert(Importer *im, Op op) {
  View piece = start_view(im->algebra, operand(op, 0), operand_shape(im, 1));
  EACH (position, checked_index(im, 1))
    piece.valid = expr_and(piece.valid, expr_equal(piece.at.at[INDEX(position)], position));
  finish(im, VALUES(ktensor_overlay(im->b, operand(op, 1), piece)));
}

static void import_dim(Importer *im, Op op) {
  Exprs extents = operand_shape(im, 0);
  Expr axis = read_expr(im->algebra, operand(op, 1));
  require(im, expr_within(axis, expr_constant(im->algebra, extents.count)),
          "an axis that its tensor has");
  Value size = resolve_size(im->b, im->algebra, op);
  int64_t constant;
  if (!match_int(operand(op, 1), &constant) || constant < 0 || constant >= extents.count) {
    IndexWriter writer = index_writer(im->arena, im->b->block);
    size = index_constant(im->b, 0);
    EACH (extent, write_indices(&writer, im->b, extents)) {
      Value named = compare_ints(im->b, EQ, operand(op, 1), index_constant(im->b, INDEX(extent)));
      size = choose(im->b, named, extent, size);
    }
  }
  if (!SAME(size, result(op, 0)))
    finish(im, VALUES(size));
}

/* Shapes */

static void import_cast(Importer *im, Op op) { finish(im, VALUES(operand(op, 0))); }

static void import_bitcast(Importer *im, Op op) {
  finish(im, VALUES(convert(im->b, ARITH_BITCAST, operand(op, 0), result_element(op))));
}

/* The length of each run of axes that is one axis on the other side. */
static Ints group_lengths(Importer *im, Op op) {
  Attr groups = attr_of(op, "reassociation");
  Ints lengths = {};
  for (int i = 0; i < mlirArrayAttrGetNumElements(groups); i++)
    PUSH(im->arena, lengths, mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, i)));
  return lengths;
}

static void import_collapse(Importer *im, Op op) {
  Exprs source = operand_shape(im, 0), extents = {};
  int first = 0;
  EACH (length, group_lengths(im, op)) {
    PUSH(im->arena, extents, expr_product(im->algebra, SLICE(source, first, (int)length)));
    first += (int)length;
  }
  finish_view(im, reshaped(im->algebra, operand(op, 0), extents));
}

static void import_expand(Importer *im, Op op) {
  int next = 1, first = 0;
  Exprs source = operand_shape(im, 0), extents = mixed_exprs(im, "static_output_shape", &next);
  require_extents(im, extents);
  View view = start_view(im->algebra, operand(op, 0), extents);
  EACH (length, group_lengths(im, op)) {
    Exprs group = SLICE(extents, first, (int)length);
    require_equal(im, expr_product(im->algebra, group), source.at[INDEX(length)],
                  format(im->arena, "its sizes to multiply to that of axis %d", INDEX(length)));
    PUSH(im->arena, view.index,
         expr_linearize(im->algebra, SLICE(view.at, first, (int)length), group));
    first += (int)length;
  }
  finish_view(im, view);
}

static Expr listed_extent(Importer *im, Value list, int axis) {
  Value size = known_element(im, list, EXPRS(expr_constant(im->algebra, axis)));
  if (IS_NULL(size))
    size =
        result(BUILD(im->b, TENSOR_EXTRACT, .operands = VALUES(list, index_constant(im->b, axis)),
                     .results = TYPES(element_of(type_of(list)))),
               0);
  int64_t constant;
  if (match_int(size, &constant))
    return expr_constant(im->algebra, constant);
  /* Front ends pass sizes through i64. */
  Op cast = producer_if(size, ARITH_INDEX_CAST);
  if (!IS_NULL(cast) && is_index(type_of(operand(cast, 0))) && bits_of(type_of(size)) == 64)
    size = operand(cast, 0);
  return read_expr(im->algebra, resize_int(im->b, size, index_type(im->cx)));
}

static void import_reshape(Importer *im, Op op) {
  Exprs extents = {};
  EACH (dim, dims_of(im->arena, type_of(result(op, 0))))
    PUSH(im->arena, extents,
         dim == DYNAMIC ? listed_extent(im, operand(op, 1), INDEX(dim))
                        : expr_constant(im->algebra, dim));
  require_extents(im, extents);
  require_equal(im, expr_product(im->algebra, extents),
                expr_product(im->algebra, operand_shape(im, 0)),
                "as many elements as its source has");
  if (!im->cx->failed)
    finish_view(im, reshaped(im->algebra, operand(op, 0), extents));
}

/* Parts */

typedef struct {
  Exprs offsets, sizes, strides;
  Ints dropped; /* the axes of size 1 that the part lacks */
  View view;    /* of the part in the whole */
} Slice;

static Slice slice_of(Importer *im, Value whole, Type part, int next) {
  Slice slice = {.offsets = mixed_exprs(im, "static_offsets", &next)};
  slice.sizes = mixed_exprs(im, "static_sizes", &next);
  slice.strides = mixed_exprs(im, "static_strides", &next);
  Ints dims = dims_of(im->arena, part), sizes = ints_of(im->arena, im->op, "static_sizes");
  EACH (size, sizes) {
    int kept = INDEX(size) - slice.dropped.count;
    if (size == 1 && (kept == dims.count || dims.at[kept] != 1) &&
        sizes.count - slice.dropped.count > dims.count)
      PUSH(im->arena, slice.dropped, INDEX(size));
  }
  require_extents(im, slice.sizes);
  View view = start_view(im->algebra, whole, slice.sizes);
  EACH (offset, slice.offsets)
    PUSH(im->arena, view.index,
         expr_add(offset, expr_mul(view.at.at[INDEX(offset)], slice.strides.at[INDEX(offset)])));
  view.extents = without_axes(im->arena, view.extents, slice.dropped);
  view.at = without_axes(im->arena, view.at, slice.dropped);
  slice.view = require_in_range(im, view, shape_of(im->algebra, whole));
  return slice;
}

static void import_extract_slice(Importer *im, Op op) {
  finish_view(im, slice_of(im, operand(op, 0), type_of(result(op, 0)), 1).view);
}

static void import_insert_slice(Importer *im, Op op) {
  Slice slice = slice_of(im, operand(op, 1), type_of(operand(op, 0)), 2);
  require_equal_shapes(im, operand_shape(im, 0), slice.view.extents, "its source and its slice");
  View piece = start_view(im->algebra, operand(op, 0), operand_shape(im, 1));
  Expr zero = expr_constant(im->algebra, 0);
  EACH (at, piece.at) {
    int axis = INDEX(at);
    Expr distance = expr_sub(at, slice.offsets.at[axis]), stride = slice.strides.at[axis];
    if (stride->high < 0) {
      distance = expr_times(distance, -1);
      stride = expr_times(stride, -1);
    }
    require(im, expr_less(zero, stride), "strides that are positive, or negative constants");
    stride = expr_max(stride, expr_plus(zero, 1));
    PUSH(im->arena, piece.index, expr_div(distance, stride));
    piece.valid = expr_and(piece.valid, expr_equal(expr_mod(distance, stride), zero));
  }
  piece.valid = expr_and(piece.valid, all_within(im->algebra, piece.index, slice.sizes));
  piece.index = without_axes(im->arena, piece.index, slice.dropped);
  finish(im, VALUES(ktensor_overlay(im->b, operand(op, 1), piece)));
}

static void import_pad(Importer *im, Op op) {
  int next = 1;
  Exprs low = mixed_exprs(im, "static_low", &next), high = mixed_exprs(im, "static_high", &next);
  Exprs source = operand_shape(im, 0), extents = {};
  EACH (extent, source)
    PUSH(im->arena, extents,
         expr_add(extent, expr_add(low.at[INDEX(extent)], high.at[INDEX(extent)])));
  require_extents(im, extents);
  View view = start_view(im->algebra, operand(op, 0), extents);
  EACH (at, view.at)
    PUSH(im->arena, view.index, expr_sub(at, low.at[INDEX(at)]));
  view.valid = all_within(im->algebra, view.index, source);
  view.fill = operand(terminator_of(body_of(op, 0)), 0);
  if (!is_defined_in(view.fill, op)) {
    finish_view(im, view);
    return;
  }
  Value background = generated(im, extents);
  if (!im->cx->failed)
    finish(im, VALUES(ktensor_overlay(im->b, background, view)));
}

static void import_concat(Importer *im, Op op) {
  Values pieces = operands_of(im->arena, op);
  int axis = (int)int_of(op, "dim", 0);
  require_joinable(im, pieces, axis);
  finish(im, VALUES(join_along(im->b, im->algebra, pieces, axis)));
}

/* `tensor.gather` and `tensor.scatter` move slices of `whole`, at coordinates that the last axis of
 * `coordinates` lists. This gives the index in `whole` of each element of those slices. */
static Values slice_indices(Importer *im, Value whole, Value coordinates, Ints axes, Type slices) {
  Exprs batch = shape_of(im->algebra, coordinates), inner = shape_of(im->algebra, whole);
  Exprs extents = SLICE(batch, 0, batch.count - 1);
  bool keeps_axes = rank_of(slices) == extents.count + inner.count;
  EACH (extent, inner)
    if (ints_find(axes, INDEX(extent)) < 0 || keeps_axes)
      PUSH(im->arena, extents,
           ints_find(axes, INDEX(extent)) < 0 ? extent : expr_constant(im->algebra, 1));
  Domain domain = domain_of(im, (Block){nullptr}, extents);
  Values indices = {};
  int next = batch.count - 1;
  for (int axis = 0; axis < inner.count; axis++) {
    int listed = ints_find(axes, axis);
    Exprs where = SLICE(domain.at, 0, batch.count - 1);
    PUSH(im->arena, where, expr_constant(im->algebra, listed));
    PUSH(im->arena, indices,
         listed < 0 ? ktensor_iota(im->b, extents, next, index_type(im->cx))
                    : read_at(&domain, coordinates, where));
    next += listed < 0 || keeps_axes;
  }
  return indices;
}

static void import_gather(Importer *im, Op op) {
  Values indices = slice_indices(im, operand(op, 0), operand(op, 1),
                                 ints_of(im->arena, op, "gather_dims"), type_of(result(op, 0)));
  finish(im, VALUES(ktensor_gather(im->b, operand(op, 0), indices)));
}

static void import_scatter(Importer *im, Op op) {
  Value updates = operand(op, 0);
  Values indices = slice_indices(im, operand(op, 1), operand(op, 2),
                                 ints_of(im->arena, op, "scatter_dims"), type_of(updates));
  require_equal_shapes(im, operand_shape(im, 0), shape_of(im->algebra, indices.at[0]),
                       "its source and its slices");
  updates = ktensor_cast(im->b, im->algebra, updates,
                         with_element(type_of(indices.at[0]), result_element(op)));
  Builder body;
  Value scattered = ktensor_scatter(im->b, operand(op, 1), indices, updates, &body);
  yield(&body, VALUES(argument(body.block, 1)));
  finish(im, VALUES(scattered));
}

static const struct {
  const char *name;
  ImportOp *import;
} importers[] = {
    {"tensor.bitcast", import_bitcast},
    {"tensor.cast", import_cast},
    {"tensor.collapse_shape", import_collapse},
    {"tensor.concat", import_concat},
    {"tensor.dim", import_dim},
    {"tensor.empty", import_empty},
    {"tensor.expand_shape", import_expand},
    {"tensor.extract", import_extract},
    {"tensor.extract_slice", import_extract_slice},
    {"tensor.from_elements", import_from_elements},
    {"tensor.gather", import_gather},
    {"tensor.generate", import_generate},
    {"tensor.insert", import_insert},
    {"tensor.insert_slice", import_insert_slice},
    {"tensor.pad", import_pad},
    {"tensor.reshape", import_reshape},
    {"tensor.scatter", import_scatter},
    {"tensor.splat", import_splat},
};

ImportOp *tensor_importer(Op op) {
  for (int i = 0; i < COUNT(importers); i++)
    if (is_named(op, importers[i].name))
      return importers[i].import;
  return nullptr;
}
