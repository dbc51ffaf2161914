/* The ops and constants of a function that the caller builds. */
#include "api/draft.h"

#include <string.h>

static bool read_constant_type(Draft *draft, KoptType type, Type *out) {
  if (!read_type(draft, type, out))
    return false;
  return type.rank == KOPT_SCALAR || mlirShapedTypeHasStaticShape(*out) ||
         REFUSE(draft, "a constant needs a static shape");
}

KoptValue kopt_build_float(KoptProgram *program, KoptType type, double value) {
  Draft *draft = live_draft(program);
  Type read;
  if (!draft || !read_constant_type(draft, type, &read))
    return 0;
  if (!is_float(read))
    return REFUSE(draft, "'%s' is not a float type", type.element);
  return publish(draft, float_constant(&draft->b, read, value));
}

KoptValue kopt_build_int(KoptProgram *program, KoptType type, int64_t value) {
  Draft *draft = live_draft(program);
  Type read;
  if (!draft || !read_constant_type(draft, type, &read))
    return 0;
  if (is_float(read) || bits_of(read) < 1 || bits_of(read) > 64)
    return REFUSE(draft, "'%s' is not an integer type of 1 to 64 bits", type.element);
  return publish(draft, int_constant(&draft->b, read, value));
}

/* MLIR keeps booleans as bits, and wants the spare bits of other narrow elements clear. */
static Attr dense_elements(Arena *arena, Type type, const uint8_t *data, size_t bytes) {
  if (is_bool(type)) {
    int *truths = NEW(arena, int, bytes);
    for (size_t i = 0; i < bytes; i++)
      truths[i] = data[i] != 0;
    return mlirDenseElementsAttrBoolGet(type, (intptr_t)bytes, truths);
  }
  if (bits_of(type) < 8) {
    uint8_t *cleared = NEW(arena, uint8_t, bytes);
    for (size_t i = 0; i < bytes; i++)
      cleared[i] = data[i] & ((1 << bits_of(type)) - 1);
    data = cleared;
  }
  return mlirDenseElementsAttrRawBufferGet(type, bytes, data);
}

KoptValue kopt_build_constant(KoptProgram *program, KoptType type, const void *data, size_t bytes) {
  Draft *draft = live_draft(program);
  Type read;
  if (!draft || !read_constant_type(draft, type, &read))
    return 0;
  size_t wanted = (size_t)bytes_of(read);
  for (int i = 0; i < type.rank; i++)
    wanted *= (size_t)type.shape[i];
  Attr value = {nullptr};
  if (type.rank != KOPT_SCALAR && bytes == wanted && (data || bytes == 0))
    value = dense_elements(draft->cx.arena, read, data, bytes);
  if (IS_NULL(value))
    return REFUSE(draft, "this constant needs a tensor type, and %zu bytes", wanted);
  Op op =
      BUILD(&draft->b, ARITH_CONSTANT, .results = TYPES(read), .attrs = ATTRS({"value", value}));
  return publish(draft, result(op, 0));
}

static bool read_op_name(Draft *draft, const char *name) {
  static const char *const dialects[] = {"ktensor.", "arith.", "math.", "tensor.", "scf.", "cf."};
  if (!name)
    return REFUSE(draft, "an op has no name");
  for (int i = 0; i < COUNT(dialects); i++)
    if (strstr(name, dialects[i]) == name &&
        mlirContextIsRegisteredOperation(draft->cx.mlir, string_ref(name)))
      return true;
  return REFUSE(draft, "'%s' is not an op that can be built", name);
}

static bool read_results(Draft *draft, const KoptOp *op, Types *out) {
  if (!read_count(draft, op->results, op->result_count, "results"))
    return false;
  *out = (Types){NEW(draft->cx.arena, Type, op->result_count), op->result_count, 0};
  for (int i = 0; i < out->count; i++)
    if (!read_type(draft, op->results[i], &out->at[i]))
      return false;
  return true;
}

static bool read_attributes(Draft *draft, const KoptOp *op, NamedAttrs *out) {
  if (!read_count(draft, op->attributes, op->attribute_count, "attributes"))
    return false;
  *out = (NamedAttrs){NEW(draft->cx.arena, NamedAttr, op->attribute_count), op->attribute_count, 0};
  for (int i = 0; i < out->count; i++)
    if (!read_attribute(draft, op->attributes[i], &out->at[i]))
      return false;
  return true;
}

static bool has_closed_regions(Draft *draft, int count) {
  return count == 0 ||
         (count > 0 && count <= draft->closed.count &&
          draft->closed.at[draft->closed.count - count]->depth == draft->open.count) ||
         REFUSE(draft, "the op takes %d regions, which have not been closed just here", count);
}

KoptValue kopt_build_op(KoptProgram *program, const KoptOp *op) {
  Draft *draft = live_draft(program);
  if (!draft)
    return 0;
  if (!op)
    return REFUSE(draft, "the op is NULL");
  OpSpec spec = {.name = op->name, .regions = op->region_count};
  if (!read_op_name(draft, op->name) ||
      !read_values(draft, op->operands, op->operand_count, &spec.operands) ||
      !read_results(draft, op, &spec.results) || !read_attributes(draft, op, &spec.attrs) ||
      !has_closed_regions(draft, op->region_count))
    return 0;

  bool gives_pack = op->result_count > 1 && (strcmp(op->name, kind_name(KTENSOR_REDUCE)) == 0 ||
                                             strcmp(op->name, kind_name(KTENSOR_SCAN)) == 0);
  Type packed = gives_pack ? packed_type(&draft->cx, spec.results) : (Type){nullptr};
  if (gives_pack)
    spec.results = (Types){&packed, 1, 0};
  Op built = build_op(&draft->b, spec);
  attach_regions(draft, built);

  KoptValue first = op->result_count ? draft->entries.count + 1 : -1;
  EACH (value,
        gives_pack ? unpack(&draft->b, result(built, 0)) : results_of(draft->cx.arena, built))
    publish(draft, value);
  return first;
}

/* Fails for a pack. */
static bool is_plain(Draft *draft, Value value) {
  return !mlirTypeIsATuple(type_of(value)) || REFUSE(draft, "a pack is not a tensor or a scalar");
}

KoptValue kopt_build_map(KoptProgram *program, const char *name, const KoptValue *operands,
                         int count, const char *element) {
  KoptType type = kopt_build_type_of(program, operands && count > 0 ? operands[count - 1] : 0);
  type.element = element ? element : type.element;
  return kopt_build_op(program, &(KoptOp){name, operands, count, &type, .result_count = 1});
}

KoptValue kopt_build_compare(KoptProgram *program, const char *predicate, KoptValue x,
                             KoptValue y) {
  /* In the order of IntPredicate and of FloatPredicate. */
  static const char *const names[2][17] = {
      {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"},
      {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule",
       "une", "uno", "true"}};
  Draft *draft = live_draft(program);
  Values values = {};
  if (!draft || !read_values(draft, (KoptValue[]){x, y}, 2, &values) ||
      !is_plain(draft, values.at[0]))
    return 0;
  bool floats = is_float(type_of(values.at[0]));
  for (int i = 0; predicate && names[floats][i]; i++)
    if (strcmp(predicate, names[floats][i]) == 0)
      return publish(draft, floats ? compare_floats(&draft->b, i, values.at[0], values.at[1])
                                   : compare_ints(&draft->b, i, values.at[0], values.at[1]));
  return REFUSE(draft, "'%s' is not a predicate on %s", predicate ? predicate : "",
                floats ? "floats" : "integers");
}

KoptValue kopt_build_pack(KoptProgram *program, const KoptValue *values, int count) {
  Draft *draft = live_draft(program);
  Values read = {};
  if (!draft || !read_values(draft, values, count, &read))
    return 0;
  EACH (value, read)
    if (!is_plain(draft, value))
      return 0;
  return count == 1 ? values[0] : publish(draft, pack(&draft->b, read));
}

KoptType kopt_build_type_of(KoptProgram *program, KoptValue value) {
  Draft *draft = live_draft(program);
  Values read = {};
  if (!draft || !read_values(draft, &value, 1, &read) || !is_plain(draft, read.at[0]))
    return (KoptType){nullptr, KOPT_SCALAR, nullptr};
  Type type = type_of(read.at[0]);
  return (KoptType){type_text(draft->cx.arena, element_of(type)),
                    is_tensor(type) ? rank_of(type) : KOPT_SCALAR,
                    dims_of(draft->cx.arena, type).at};
}
