/* kopt-import: linalg, tensor and TOSA become `ktensor`, with calls inlined.
 *
 *   %y = linalg.transpose ins(%x) outs(%empty) permutation = [1, 0]
 *
 * becomes
 *
 *   %y = "ktensor.view"(%x) ({ ^bb0(%i: index, %j: index): vector.yield %j, %i })
 *
 * Ops are imported in program order, so each finds its operands imported already. What an op needs
 * of dynamic sizes becomes an assertion, and no later pass has to doubt an index. */
#include "import/importer.h"

#include <string.h>

bool is_named(Op op, const char *name) { return strcmp(name_of(op), name) == 0; }

void finish(Importer *im, Values results) {
  EACH (value, results) {
    if (IS_NULL(value) || im->cx->failed)
      continue;
    Value old = result(im->op, INDEX(value)), cast = value;
    if (is_tensor(type_of(old))) {
      Exprs extents = shape_of(im->algebra, value);
      EACH (dim, dims_of(im->arena, type_of(old)))
        if (dim != DYNAMIC)
          require_equal(im, extents.at[INDEX(dim)], expr_constant(im->algebra, dim),
                        format(im->arena, "axis %d to have its result's size", INDEX(dim)));
      cast = ktensor_cast(im->b, im->algebra, value, type_of(old));
    }
    mlirValueReplaceAllUsesOfWith(old, cast);
  }
  PUSH(im->arena, im->replaced, im->op);
}

Exprs operand_shape(Importer *im, int i) { return shape_of(im->algebra, operand(im->op, i)); }

Exprs mixed_exprs(Importer *im, const char *name, int *next_operand) {
  Exprs list = {};
  EACH (item, ints_of(im->arena, im->op, name))
    PUSH(im->arena, list,
         item == DYNAMIC ? read_expr(im->algebra, operand(im->op, (*next_operand)++))
                         : expr_constant(im->algebra, item));
  return list;
}

static ImportOp *importer_of(Op op) {
  if (has_prefix(op, "tensor."))
    return tensor_importer(op);
  if (kind_of(op) == CF_ASSERT)
    return note_assertion;
  if (!has_prefix(op, "linalg."))
    return nullptr;
  if (is_named(op, "linalg.softmax"))
    return import_softmax;
  if (is_named(op, "linalg.pack"))
    return import_pack;
  return is_named(op, "linalg.unpack") ? import_unpack : import_structured;
}

static void import_block(Importer *im, Block block, bool guarded) {
  /* Listed first, since asking for a shape may add a `tensor.dim` further on. */
  Ops ops = {};
  EACH_OP (op, block)
    PUSH(im->arena, ops, op);
  EACH (op, ops) {
    for (int i = 0; effect_of(op) == NESTED && i < region_count(op); i++)
      if (!IS_NULL(body_of(op, i)))
        import_block(im, body_of(op, i), guarded);
    if (im->cx->failed)
      return;
    Builder b = builder_before(im->cx, op);
    im->op = op;
    im->b = &b;
    ImportOp *import = importer_of(op);
    if (import)
      import(im, op);
    else if (!guarded)
      guard_sizes(im, op);
    im->b = nullptr;
  }
}

static void import_function(Context *cx, Op function) {
  make_signless(cx, function);
  normalize_scalars(cx, function);
  Algebra algebra = algebra_in(cx->arena);
  Importer im = {.cx = cx,
                 .arena = cx->arena,
                 .algebra = &algebra,
                 .asserted = {.arena = cx->arena},
                 .elements = {.arena = cx->arena}};
  import_block(&im, body_of(function, 0), has_attr(function, "kopt.checked"));
  if (cx->failed)
    return;
  for (int i = im.replaced.count - 1; i >= 0; i--)
    erase_op(im.replaced.at[i]);
  unify_argument_sizes(cx, function);
  erase_dead_ops(cx, function);
  set_attr(function, "kopt.checked", unit_attr(cx));
}

bool pass_import(Context *cx, Op module) {
  Ops functions = {};
  if (!convert_tosa(cx, module) || !find_live_functions(cx, module, &functions))
    return false;
  EACH (function, functions)
    admit(cx, function);
  if (cx->failed)
    return false;
  EACH (function, inline_calls(cx, module, functions))
    if (!cx->failed)
      import_function(cx, function);
  return !cx->failed;
}
