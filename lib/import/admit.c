/* Which ops and types kopt takes. Everything else is reported here, in one run of errors, so that
 * nobody has to find them one compilation at a time. */
#include "import/importer.h"

#include <mlir-c/Dialect/Linalg.h>

/* A linalg op with indexing maps and a body. */
static bool is_structured(Op op) {
  return has_prefix(op, "linalg.") && !IS_NULL(mlirLinalgGetIndexingMapsAttribute(op));
}

bool has_scalar_body(Op op) {
  return region_count(op) == 1 && (has_prefix(op, "linalg.") || is_named(op, "tensor.generate") ||
                                   is_named(op, "tensor.pad"));
}

static bool is_supported_element(Type type) {
  if (mlirTypeIsAInteger(type))
    return bits_of(type) >= 1 && bits_of(type) <= 64;
  return mlirTypeIsAIndex(type) || mlirTypeIsAF16(type) || mlirTypeIsABF16(type) ||
         mlirTypeIsAF32(type) || mlirTypeIsAF64(type) || mlirTypeIsAFloat8E4M3FN(type) ||
         mlirTypeIsAFloat8E5M2(type) || mlirTypeIsAFloat8E4M3FNUZ(type) ||
         mlirTypeIsAFloat8E5M2FNUZ(type);
}

static const char *objection_to_type(Arena *arena, Type type) {
  const char *why = past_limits(arena, type);
  if (is_tensor(type) && !IS_NULL(mlirRankedTensorTypeGetEncoding(type)))
    why = "has an encoding";
  if (!is_supported_element(is_tensor(type) ? element_of(type) : type))
    why = "is not supported";
  return why ? format(arena, "the type %s %s", type_text(arena, type), why) : nullptr;
}

static const char *objection_to_types(Arena *arena, Op op) {
  Values values = operands_of(arena, op);
  EXTEND(arena, values, results_of(arena, op));
  bool takes_packs = has_prefix(op, "ktensor.") || kind_of(op) == BUILTIN_CAST;
  EACH (value, values) {
    const char *why = objection_to_type(arena, type_of(value));
    if (why && !(takes_packs && mlirTypeIsATuple(type_of(value))))
      return why;
  }
  return nullptr;
}

/* A cast may pack, unpack, or change whether integers are signed. */
static bool is_supported_cast(Op op) {
  if (operand_count(op) == 0 || result_count(op) == 0)
    return false;
  Type from = type_of(operand(op, 0)), to = type_of(result(op, 0));
  if (mlirTypeIsATuple(to))
    return !mlirTypeIsATuple(from);
  if (mlirTypeIsATuple(from))
    return !IS_NULL(producer(operand(op, 0))) && has_prefix(producer(operand(op, 0)), "ktensor.");
  return operand_count(op) == 1 && result_count(op) == 1 && SAME(signless(from), signless(to));
}

static bool is_supported_constant(Op op) {
  Attr value = attr_of(op, "value");
  return !is_tensor(type_of(result(op, 0))) || mlirAttributeIsADenseElements(value) ||
         mlirAttributeIsADenseResourceElements(value);
}

static bool gives_scalars(Op op) {
  for (int i = 0; i < result_count(op); i++)
    if (is_tensor(type_of(result(op, i))))
      return false;
  return true;
}

static bool is_supported(Op op) {
  switch (kind_of(op)) {
  case ARITH_CONSTANT:
    return is_supported_constant(op);
  case BUILTIN_CAST:
    return is_supported_cast(op);
  case CF_ASSERT:
  case FUNC_CALL:
    return true;
  default:
    break;
  }
  if (has_prefix(op, "linalg."))
    return is_structured(op) || is_named(op, "linalg.softmax") || is_named(op, "linalg.pack") ||
           is_named(op, "linalg.unpack") || is_named(op, "linalg.index") ||
           is_named(op, "linalg.yield");
  if (has_prefix(op, "tensor."))
    return tensor_importer(op) || is_named(op, "tensor.yield") || is_named(op, "tensor.rank");
  Effect effect = effect_of(op);
  return effect == ELEMENTWISE || effect == NESTED || effect == TERMINATOR ||
         has_prefix(op, "ktensor.") || is_foreign_scalar_op(op);
}

static bool is_in_scalar_body(Op op) {
  for (Op parent = parent_of(op); kind_of(parent) != FUNC_FUNC; parent = parent_of(parent))
    if (has_scalar_body(parent))
      return true;
  return false;
}

bool admit(Context *cx, Op function) {
  EACH (value, arguments_of(cx->arena, body_of(function, 0))) {
    const char *why = objection_to_type(cx->arena, type_of(value));
    if (why)
      fail(cx, location_of(function), "unsupported argument %d: %s", INDEX(value), why);
  }
  if (!IS_NULL(mlirBlockGetNextInRegion(body_of(function, 0))))
    fail(cx, location_of(function), "unsupported function: it has more than one block");
  Op refused = NO_OP;
  EACH (op, collect_all(cx->arena, function)) {
    if (SAME(op, function) || (effect_of(op) == TERMINATOR) ||
        (SAME(parent_of(op), refused) && SAME(op, terminator_of(mlirOperationGetBlock(op)))))
      continue;
    const char *why = objection_to_types(cx->arena, op);
    if (!is_supported(op))
      fail(cx, location_of(op), "unsupported op '%s'", name_of(op));
    else if (why)
      fail(cx, location_of(op), "unsupported op '%s': %s", name_of(op), why);
    else if (is_in_scalar_body(op) && kind_of(op) != ARITH_CONSTANT &&
             (!gives_scalars(op) || (effect_of(op) == NESTED && kind_of(op) != SCF_IF)))
      fail(cx, location_of(op), "unsupported op '%s' in the body that computes one element",
           name_of(op));
    else
      continue;
    refused = region_count(op) > 0 ? op : refused;
  }
  return !cx->failed;
}
