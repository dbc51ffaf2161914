/* Ops that are imported as they are (`ktensor`, elementwise ops on tensors, `scf`) still need their
 * dynamic sizes to agree. The function is then marked `kopt.checked`, so that this is done once. */
#include "import/importer.h"

static void require_one_shape(Importer *im, Values tensors) {
  EACH (tensor, tensors)
    require_equal_shapes(im, shape_of(im->algebra, tensor), shape_of(im->algebra, tensors.at[0]),
                         "its operands");
}

static void guard_elementwise(Importer *im, Op op) {
  if (!is_tensor(type_of(result(op, 0))))
    return;
  /* Only `arith.select` may have a scalar among tensors. */
  if (!is_tensor(type_of(operand(op, 0)))) {
    Value splat = ktensor_splat(im->b, im->algebra, operand(op, 0), operand_shape(im, 1));
    Type type = with_element(type_of(result(op, 0)), type_of(operand(op, 0)));
    mlirOperationSetOperand(op, 0, ktensor_cast(im->b, im->algebra, splat, type));
  }
  require_one_shape(im, operands_of(im->arena, op));
}

/* What a loop carries keeps its shape. */
static void guard_next_trip(Importer *im, Op yield) {
  Op loop = parent_of(yield);
  int first = kind_of(loop) == SCF_FOR ? 3 : 0;
  if (kind_of(loop) == SCF_IF)
    return;
  EACH (value, operands_of(im->arena, yield))
    require_equal_shapes(im, shape_of(im->algebra, value),
                         shape_of(im->algebra, operand(loop, first + INDEX(value))),
                         "a carried tensor and the loop's first one");
}

/* Where the branches give different sizes, the size is chosen before either runs, if it can be. */
static Exprs branch_extents(Importer *im, Op op, Value if_true, Value if_false) {
  Exprs extents = {}, others = shape_of(im->algebra, if_false);
  IndexWriter writer = index_writer(im->arena, im->b->block);
  EACH (extent, shape_of(im->algebra, if_true)) {
    Expr other = others.at[INDEX(extent)];
    if (!is_known_outside(extent, op) || !is_known_outside(other, op))
      return (Exprs){};
    if (extent != other) {
      Values sizes = write_indices(&writer, im->b, EXPRS(extent, other));
      extent = read_expr(im->algebra, choose(im->b, operand(op, 0), sizes.at[0], sizes.at[1]));
    }
    PUSH(im->arena, extents, extent);
  }
  return extents;
}

static void guard_branches(Importer *im, Op op) {
  for (int i = 0; i < result_count(op); i++) {
    Ops ends = LIST_OF(Ops, Op, terminator_of(body_of(op, 0)), terminator_of(body_of(op, 1)));
    Exprs extents = branch_extents(im, op, operand(ends.at[0], i), operand(ends.at[1], i));
    if (extents.count == 0)
      continue;
    EACH (end, ends) {
      Builder b = builder_before(im->cx, end);
      View view = start_view(im->algebra, operand(end, i), extents);
      view.index = view.at;
      mlirOperationSetOperand(end, i, ktensor_view_as(&b, view, type_of(view.source)));
    }
  }
}

static void guard_movement(Importer *im, Op op) {
  Algebra *algebra = im->algebra;
  Exprs from = operand_shape(im, 0), to = shape_of(algebra, result(op, 0));
  require_extents(im, to);
  if (kind_of(op) == KTENSOR_RESHAPE)
    require_equal(im, expr_product(algebra, from), expr_product(algebra, to),
                  "as many elements as its source has");
  if (kind_of(op) == KTENSOR_EXPAND)
    EACH (axis, ints_of(im->arena, op, "axes"))
      if (!expr_is(from.at[INDEX(axis)], 1))
        require_equal(im, from.at[INDEX(axis)], to.at[axis], "to keep its source's sizes");
  if (kind_of(op) != KTENSOR_SLICE && kind_of(op) != KTENSOR_VIEW)
    return;
  View view = read_view(algebra, op, point_in(algebra, to));
  if (!is_understood(view, op)) {
    fail(im->cx, location_of(op), UNREADABLE_VIEW);
    return;
  }
  View guarded = require_in_range(im, view, from);
  if (guarded.valid != view.valid)
    finish(im, VALUES(ktensor_view(im->b, guarded)));
}

static void guard_reduction(Importer *im, Op op) {
  Values terms = unpacked(im->arena, operand(op, 0));
  require_one_shape(im, terms);
  if (!has_attr(op, "ordered"))
    return;
  Exprs kept =
      without_axes(im->arena, shape_of(im->algebra, terms.at[0]), ints_of(im->arena, op, "axes"));
  EACH (start, unpacked(im->arena, operand(op, 1)))
    require_equal_shapes(im, shape_of(im->algebra, start), kept, "its states and its results");
}

static void guard_concat(Importer *im, Op op) {
  require_joinable(im, operands_of(im->arena, op), (int)int_of(op, "axis", 0));
}

static void guard_contract(Importer *im, Op op) {
  Ints labels = ints_of(im->arena, op, "left");
  Exprs extents = operand_shape(im, 0);
  EXTEND(im->arena, labels, ints_of(im->arena, op, "right"));
  EXTEND(im->arena, extents, operand_shape(im, 1));
  EACH (label, labels)
    require_equal(im, extents.at[INDEX(label)], extents.at[ints_find(labels, label)],
                  format(im->arena, "label %lld to have one size", (long long)label));
}

static void guard_indices(Importer *im, Op op) {
  Values tensors = unpacked(im->arena, operand(op, 1));
  if (kind_of(op) == KTENSOR_SCATTER)
    PUSH(im->arena, tensors, operand(op, 2));
  require_one_shape(im, tensors);
}

static void guard_topk(Importer *im, Op op) {
  int64_t axis = int_of(op, "axis", 0), k = mlirShapedTypeGetDimSize(type_of(result(op, 0)), axis);
  require(im, expr_nonnegative(expr_plus(operand_shape(im, 0).at[axis], -k)),
          "at least k elements");
}

static void guard_iota(Importer *im, Op op) {
  require_extents(im, shape_of(im->algebra, result(op, 0)));
}

static ImportOp *const guards[] = {
    [KTENSOR_CONCAT] = guard_concat,    [KTENSOR_CONTRACT] = guard_contract,
    [KTENSOR_GATHER] = guard_indices,   [KTENSOR_IOTA] = guard_iota,
    [KTENSOR_REDUCE] = guard_reduction, [KTENSOR_SCAN] = guard_reduction,
    [KTENSOR_SCATTER] = guard_indices,  [KTENSOR_TOPK] = guard_topk,
    [SCF_IF] = guard_branches,          [SCF_YIELD] = guard_next_trip,
};

void guard_sizes(Importer *im, Op op) {
  int kind = kind_of(op);
  if (effect_of(op) == ELEMENTWISE)
    guard_elementwise(im, op);
  else if (is_movement(op))
    guard_movement(im, op);
  else if (kind < COUNT(guards) && guards[kind])
    guards[kind](im, op);
}
