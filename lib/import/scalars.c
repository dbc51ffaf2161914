/* Brings scalar code into one form before it is imported: the `affine` and `index` dialects become
 * `arith`, and the bodies that compute one element become straight lines of ops, with their
 * constants outside. */
#include "import/importer.h"

#include <string.h>

/* Other dialects */

static Expr apply_affine(Algebra *algebra, MlirAffineExpr affine, Exprs inputs, int dimensions) {
  if (mlirAffineExprIsADim(affine))
    return inputs.at[mlirAffineDimExprGetPosition(affine)];
  if (mlirAffineExprIsASymbol(affine))
    return inputs.at[dimensions + mlirAffineSymbolExprGetPosition(affine)];
  if (mlirAffineExprIsAConstant(affine))
    return expr_constant(algebra, mlirAffineConstantExprGetValue(affine));
  Expr a = apply_affine(algebra, mlirAffineBinaryOpExprGetLHS(affine), inputs, dimensions);
  Expr b = apply_affine(algebra, mlirAffineBinaryOpExprGetRHS(affine), inputs, dimensions);
  if (mlirAffineExprIsAAdd(affine))
    return expr_add(a, b);
  if (mlirAffineExprIsAMul(affine))
    return expr_mul(a, b);
  /* `affine` leaves a divisor that is not positive undefined. */
  b = expr_max(b, expr_constant(algebra, 1));
  if (mlirAffineExprIsAMod(affine))
    return expr_mod(a, b);
  return mlirAffineExprIsAFloorDiv(affine) ? expr_div(a, b) : expr_ceil_div(a, b);
}

Exprs apply_affine_map(Algebra *algebra, MlirAffineMap map, Exprs inputs) {
  Exprs results = {};
  for (int i = 0; i < mlirAffineMapGetNumResults(map); i++)
    PUSH(algebra->arena, results,
         apply_affine(algebra, mlirAffineMapGetResult(map, i), inputs,
                      (int)mlirAffineMapGetNumDims(map)));
  return results;
}

static Value from_affine(Builder *b, Op op) {
  Algebra algebra = algebra_in(b->arena);
  Exprs inputs = {};
  EACH (input, operands_of(b->arena, op))
    PUSH(b->arena, inputs, expr_variable(&algebra, input.ptr, -UNBOUNDED, UNBOUNDED));
  Exprs results = apply_affine_map(&algebra, mlirAffineMapAttrGetValue(attr_of(op, "map")), inputs);
  Expr best = results.at[0];
  EACH (other, results)
    best = is_named(op, "affine.min") ? expr_min(best, other) : expr_max(best, other);
  IndexWriter writer = index_writer(b->arena, b->block);
  return write_index(&writer, b, best);
}

static Value from_index_comparison(Builder *b, Op op) {
  static const char *const names[] = {" eq>",  " ne>",  " slt>", " sle>", " sgt>",
                                      " sge>", " ult>", " ule>", " ugt>", " uge>"};
  /* The C API has no reader for this attribute. */
  const char *text = attr_text(b->arena, attr_of(op, "pred"));
  int predicate = 0;
  while (predicate < UGE && !strstr(text, names[predicate]))
    predicate++;
  return compare_ints(b, (IntPredicate)predicate, operand(op, 0), operand(op, 1));
}

static Value from_constant(Builder *b, Op op) {
  return constant(b, type_of(result(op, 0)), attr_of(op, "value"));
}

static Value from_rank(Builder *b, Op op) {
  return index_constant(b, rank_of(type_of(operand(op, 0))));
}

static Value from_poison(Builder *b, Op op) {
  Type type = type_of(result(op, 0));
  if (is_static(type))
    return zero_of(b, type);
  fail(b->cx, location_of(op), "unsupported op 'ub.poison': it gives no sizes");
  return NO_VALUE;
}

typedef struct {
  const char *name;
  OpKind same_as;
  Value (*replace)(Builder *b, Op op);
} ForeignOp;

static const ForeignOp foreign_ops[] = {
    {"affine.apply", .replace = from_affine},
    {"affine.max", .replace = from_affine},
    {"affine.min", .replace = from_affine},
    {"index.add", .same_as = ARITH_ADDI},
    {"index.and", .same_as = ARITH_ANDI},
    {"index.bool.constant", .replace = from_constant},
    {"index.casts", .same_as = ARITH_INDEX_CAST},
    {"index.castu", .same_as = ARITH_INDEX_CASTUI},
    {"index.ceildivs", .same_as = ARITH_CEILDIVSI},
    {"index.ceildivu", .same_as = ARITH_CEILDIVUI},
    {"index.cmp", .replace = from_index_comparison},
    {"index.constant", .replace = from_constant},
    {"index.divs", .same_as = ARITH_DIVSI},
    {"index.divu", .same_as = ARITH_DIVUI},
    {"index.floordivs", .same_as = ARITH_FLOORDIVSI},
    {"index.maxs", .same_as = ARITH_MAXSI},
    {"index.maxu", .same_as = ARITH_MAXUI},
    {"index.mins", .same_as = ARITH_MINSI},
    {"index.minu", .same_as = ARITH_MINUI},
    {"index.mul", .same_as = ARITH_MULI},
    {"index.or", .same_as = ARITH_ORI},
    {"index.rems", .same_as = ARITH_REMSI},
    {"index.remu", .same_as = ARITH_REMUI},
    {"index.shl", .same_as = ARITH_SHLI},
    {"index.shrs", .same_as = ARITH_SHRSI},
    {"index.shru", .same_as = ARITH_SHRUI},
    {"index.sub", .same_as = ARITH_SUBI},
    {"index.xor", .same_as = ARITH_XORI},
    {"tensor.rank", .replace = from_rank},
    {"ub.poison", .replace = from_poison},
};

static const ForeignOp *foreign_op(Op op) {
  for (int i = 0; kind_of(op) == OTHER_OP && i < COUNT(foreign_ops); i++)
    if (is_named(op, foreign_ops[i].name))
      return &foreign_ops[i];
  return nullptr;
}

bool is_foreign_scalar_op(Op op) { return foreign_op(op) != nullptr; }

static Value replacement_of(Builder *b, Op op) {
  if (kind_of(op) == BUILTIN_CAST && SAME(type_of(operand(op, 0)), type_of(result(op, 0))))
    return operand(op, 0);
  const ForeignOp *foreign = foreign_op(op);
  if (!foreign)
    return NO_VALUE;
  if (foreign->replace)
    return foreign->replace(b, op);
  return result(BUILD(b, foreign->same_as, .operands = operands_of(b->arena, op),
                      .results = TYPES(type_of(result(op, 0)))),
                0);
}

/* Bodies */

static void replace_unless(Builder *b, Op op, int i, Value taken, int64_t harmless) {
  Value value = operand(op, i);
  mlirOperationSetOperand(op, i,
                          choose(b, taken, value, int_constant(b, type_of(value), harmless)));
}

static Value size_along(Builder *b, Value tensor, int axis) {
  int64_t size = mlirShapedTypeGetDimSize(type_of(tensor), axis);
  if (size != DYNAMIC)
    return index_constant(b, size);
  return result(BUILD(b, TENSOR_DIM, .operands = VALUES(tensor, index_constant(b, axis)),
                      .results = TYPES(index_type(b->cx))),
                0);
}

/* A disarmed extract finds an index 0 even in an empty tensor, so that case gets its own check. */
static void assert_not_empty(Builder *b, Value tensor, Value taken) {
  EACH (size, dims_of(b->arena, type_of(tensor))) {
    if (size > 0)
      continue;
    Value has_some = compare_ints(b, SLT, index_constant(b, 0), size_along(b, tensor, INDEX(size)));
    BUILD(b, CF_ASSERT, .operands = VALUES(choose(b, taken, has_some, bool_constant(b, true))),
          .attrs = ATTRS({"msg", string_attr(b->cx, "an index is out of range")}));
  }
}

/* An op of a branch is about to run at every point. Where its branch is not taken it must not fail.
 */
static void disarm(Builder *b, Op op, Value taken) {
  int64_t divisor;
  switch (kind_of(op)) {
  case CF_ASSERT:
    replace_unless(b, op, 0, taken, 1);
    break;
  case TENSOR_EXTRACT:
    if (!has_attr(op, DISARMED))
      assert_not_empty(b, operand(op, 0), taken);
    set_attr(op, DISARMED, unit_attr(b->cx));
    for (int i = 1; i < operand_count(op); i++)
      replace_unless(b, op, i, taken, 0);
    break;
  case ARITH_DIVSI:
  case ARITH_DIVUI:
  case ARITH_REMSI:
  case ARITH_REMUI:
  case ARITH_CEILDIVSI:
  case ARITH_CEILDIVUI:
  case ARITH_FLOORDIVSI:
    if (!match_int(operand(op, 1), &divisor) || divisor <= 0)
      replace_unless(b, op, 1, taken, 1);
    break;
  default:
    break;
  }
}

static void flatten_if(Context *cx, Op branch) {
  Builder b = builder_before(cx, branch);
  Value condition = operand(branch, 0);
  for (int i = 0; i < 2 && !IS_NULL(body_of(branch, i)); i++) {
    Value taken = i == 0 ? condition : binary(&b, ARITH_XORI, condition, bool_constant(&b, true));
    EACH_OP (op, body_of(branch, i)) {
      if (effect_of(op) == TERMINATOR)
        break;
      disarm(&b, op, taken);
      mlirOperationMoveBefore(op, branch);
    }
  }
  Values results = {};
  for (int i = 0; i < result_count(branch); i++)
    PUSH(cx->arena, results,
         choose(&b, condition, operand(terminator_of(body_of(branch, 0)), i),
                operand(terminator_of(body_of(branch, 1)), i)));
  replace_op(branch, results);
}

/* The body of a pad is a branch too, which only the points outside its source take. */
static void disarm_padding(Context *cx, Op pad) {
  Block body = body_of(pad, 0);
  Ops ops = collect(cx->arena, pad, TENSOR_EXTRACT);
  EXTEND(cx->arena, ops, collect(cx->arena, pad, CF_ASSERT));
  if (!ops.count)
    return;
  Builder b = builder_before(cx, mlirBlockGetFirstOperation(body));
  Value outside = bool_constant(&b, false);
  int next = 1;
  EACH (low, ints_of(cx->arena, pad, "static_low")) {
    Value first = low == DYNAMIC ? operand(pad, next++) : index_constant(&b, low);
    Value position = binary(&b, ARITH_SUBI, argument(body, INDEX(low)), first);
    Value is_past = compare_ints(&b, UGE, position, size_along(&b, operand(pad, 0), INDEX(low)));
    outside = binary(&b, ARITH_ORI, outside, is_past);
  }
  EACH (op, ops) {
    b = builder_before(cx, op);
    disarm(&b, op, outside);
  }
}

static void straighten_body(Context *cx, Op owner) {
  Ops branches = collect(cx->arena, owner, SCF_IF);
  for (int i = branches.count - 1; i >= 0; i--)
    flatten_if(cx, branches.at[i]);
  if (is_named(owner, "tensor.pad"))
    disarm_padding(cx, owner);
  EACH_OP (op, body_of(owner, 0))
    if (kind_of(op) == ARITH_CONSTANT ||
        (kind_of(op) == TENSOR_DIM && !is_defined_in(operand(op, 0), owner) &&
         !is_defined_in(operand(op, 1), owner)))
      mlirOperationMoveBefore(op, owner);
}

void normalize_scalars(Context *cx, Op function) {
  Ops owners = {};
  EACH (op, collect_all(cx->arena, function)) {
    Builder b = builder_before(cx, op);
    Value replacement = replacement_of(&b, op);
    if (!IS_NULL(replacement))
      replace_op(op, VALUES(replacement));
    else if (has_scalar_body(op))
      PUSH(cx->arena, owners, op);
  }
  for (int i = owners.count - 1; i >= 0; i--)
    straighten_body(cx, owners.at[i]);
}
