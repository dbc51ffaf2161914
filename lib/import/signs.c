/* Signed and unsigned integers become signless, as `arith` wants them, since each op says how it
 * reads its operands. Only the caller still cares, so an argument or a result that was unsigned is
 * marked `kopt.unsigned`. */
#include "import/importer.h"

#include "support/source.h"

Type signless(Type type) {
  Type element = element_of(type);
  if (!mlirTypeIsAInteger(element) || mlirIntegerTypeIsSignless(element))
    return type;
  return with_element(type, mlirIntegerTypeGet(mlirTypeGetContext(type), bits_of(type)));
}

static bool is_unsigned(Type type) {
  return mlirTypeIsAInteger(element_of(type)) && mlirIntegerTypeIsUnsigned(element_of(type));
}

static Type signless_pack(Context *cx, Type type) {
  Types parts = {};
  EACH (part, unpacked_types(cx->arena, type))
    PUSH(cx->arena, parts, signless(part));
  return packed_type(cx, parts);
}

/* The context keeps the old blob, so the new resource may share its bytes. */
static Attr retyped_resource(Attr resource, Type type) {
  MlirStringRef blob = resource_data(resource);
  return mlirUnmanagedDenseResourceElementsAttrGet(type, mlirStringRefCreateFromCString("signless"),
                                                   (void *)blob.data, blob.length,
                                                   (size_t)bytes_of(type), false, nullptr, nullptr);
}

static Attr retyped_elements(Attr elements, Type type) {
  size_t count = (size_t)mlirElementsAttrGetNumElements(elements);
  size_t bytes = (size_t)ceil_div(bits_of(type), 8);
  if (mlirAttributeIsADenseResourceElements(elements))
    return retyped_resource(elements, type);
  if (!mlirDenseElementsAttrIsSplat(elements))
    bytes = bits_of(type) == 1 ? (count + 7) / 8 : count * bytes;
  return mlirDenseElementsAttrRawBufferGet(type, bytes, mlirDenseElementsAttrGetRawData(elements));
}

static void drop_signs(Context *cx, Op op) {
  Type type = kind_of(op) == ARITH_CONSTANT ? type_of(result(op, 0)) : index_type(cx);
  if (!SAME(type, signless(type)))
    set_attr(op, "value", retyped_elements(attr_of(op, "value"), signless(type)));
  Values values = results_of(cx->arena, op);
  for (int i = 0; i < region_count(op); i++)
    if (!IS_NULL(body_of(op, i)))
      EXTEND(cx->arena, values, arguments_of(cx->arena, body_of(op, i)));
  EACH (value, values)
    mlirValueSetType(value, signless_pack(cx, type_of(value)));
}

/* `list` is "arg_attrs" or "res_attrs". */
static void mark_unsigned(Context *cx, Op function, const char *list, Types types) {
  Attr old = attr_of(function, list);
  LIST(Attr) dictionaries = {};
  bool any = false;
  EACH (type, types) {
    LIST(MlirNamedAttribute) entries = {};
    Attr kept = IS_NULL(old) ? old : mlirArrayAttrGetElement(old, INDEX(type));
    for (int i = 0; !IS_NULL(kept) && i < mlirDictionaryAttrGetNumElements(kept); i++)
      PUSH(cx->arena, entries, mlirDictionaryAttrGetElement(kept, i));
    MlirStringRef name = mlirStringRefCreateFromCString("kopt.unsigned");
    if (is_unsigned(type) &&
        (IS_NULL(kept) || IS_NULL(mlirDictionaryAttrGetElementByName(kept, name)))) {
      PUSH(cx->arena, entries,
           mlirNamedAttributeGet(mlirIdentifierGet(cx->mlir, name), unit_attr(cx)));
      any = true;
    }
    PUSH(cx->arena, dictionaries, mlirDictionaryAttrGet(cx->mlir, entries.count, entries.at));
  }
  if (any)
    set_attr(function, list, mlirArrayAttrGet(cx->mlir, dictionaries.count, dictionaries.at));
}

/* With their top bits flipped, unsigned integers are in the order of signed ones. */
static Value flip_top_bits(Builder *b, Value x) {
  Algebra algebra = algebra_in(b->arena);
  Type type = signless(type_of(x));
  Value top = int_constant(b, element_of(type), (int64_t)(UINT64_MAX << (bits_of(type) - 1)));
  Value tops = ktensor_view_as(b, start_view(&algebra, top, shape_of(&algebra, x)), type);
  return result(BUILD(b, ARITH_XORI, .operands = VALUES(x, tops), .results = TYPES(type)), 0);
}

/* `topk` has no way to say that its elements are unsigned. */
static void rank_as_unsigned(Context *cx, Op topk) {
  Value best = result(topk, 0);
  if (!is_unsigned(type_of(best)) || bits_of(type_of(best)) == 1)
    return;
  Builder before = builder_before(cx, topk), after = builder_after(cx, topk);
  Ops users = users_of(cx->arena, best);
  mlirOperationSetOperand(topk, 0, flip_top_bits(&before, operand(topk, 0)));
  Value restored = flip_top_bits(&after, best);
  EACH (user, users)
    for (int i = 0; i < operand_count(user); i++)
      if (SAME(operand(user, i), best))
        mlirOperationSetOperand(user, i, restored);
}

void make_signless(Context *cx, Op function) {
  Arena *arena = cx->arena;
  Block body = body_of(function, 0);
  mark_unsigned(cx, function, "arg_attrs", types_of(arena, arguments_of(arena, body)));
  mark_unsigned(cx, function, "res_attrs", types_of(arena, yielded_by(arena, body)));
  EACH (topk, collect(arena, function, KTENSOR_TOPK))
    rank_as_unsigned(cx, topk);
  drop_signs(cx, function);
  EACH (op, collect_all(arena, function))
    drop_signs(cx, op);
  Types inputs = types_of(arena, arguments_of(arena, body));
  Types results = types_of(arena, yielded_by(arena, body));
  Type type = mlirFunctionTypeGet(cx->mlir, inputs.count, inputs.at, results.count, results.at);
  set_attr(function, "function_type", mlirTypeAttrGet(type));
}
