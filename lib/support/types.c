/* Types and attributes. */
#include "support/ir.h"
#include "support/text.h"

#include <string.h>

static MlirStringRef ref(const char *text) { return mlirStringRefCreate(text, strlen(text)); }

Types types_of(Arena *arena, Values values) {
  Types types = {};
  EACH (value, values)
    PUSH(arena, types, type_of(value));
  return types;
}

Type index_type(Context *cx) { return mlirIndexTypeGet(cx->mlir); }
Type int_type(Context *cx, int bits) { return mlirIntegerTypeGet(cx->mlir, (unsigned)bits); }

Type float_type(Context *cx, int bits) {
  return (bits == 16 ? mlirF16TypeGet : bits == 32 ? mlirF32TypeGet : mlirF64TypeGet)(cx->mlir);
}

Type vector_type(int64_t lanes, Type element) { return mlirVectorTypeGet(1, &lanes, element); }

Type tensor_type(Ints shape, Type element) {
  return mlirRankedTensorTypeGet(shape.count, shape.at, element, (Attr){nullptr});
}

static bool is_shaped(Type type) { return is_vector(type) || is_tensor(type) || is_buffer(type); }

Type element_of(Type type) { return is_shaped(type) ? mlirShapedTypeGetElementType(type) : type; }
int rank_of(Type type) { return is_shaped(type) ? (int)mlirShapedTypeGetRank(type) : 0; }

Type with_element(Type shaped, Type element) {
  if (!is_shaped(shaped))
    return element;
  int rank = rank_of(shaped);
  int64_t dims[rank + 1];
  for (int i = 0; i < rank; i++)
    dims[i] = mlirShapedTypeGetDimSize(shaped, i);
  if (is_vector(shaped))
    return mlirVectorTypeGet(rank, dims, element);
  if (is_buffer(shaped))
    return mlirMemRefTypeContiguousGet(element, rank, dims, mlirMemRefTypeGetMemorySpace(shaped));
  return mlirRankedTensorTypeGet(rank, dims, element, mlirRankedTensorTypeGetEncoding(shaped));
}

Ints dims_of(Arena *arena, Type type) {
  Ints dims = {};
  for (int i = 0, rank = rank_of(type); i < rank; i++)
    PUSH(arena, dims, mlirShapedTypeGetDimSize(type, i));
  return dims;
}

int64_t lanes_of(Type type) {
  int64_t lanes = 1;
  for (int i = 0; is_vector(type) && i < rank_of(type); i++)
    lanes *= mlirShapedTypeGetDimSize(type, i);
  return lanes;
}

bool is_float(Type type) { return mlirTypeIsAFloat(element_of(type)); }
bool is_index(Type type) { return mlirTypeIsAIndex(element_of(type)); }
bool is_bool(Type type) { return mlirTypeIsAInteger(element_of(type)) && bits_of(type) == 1; }

int bits_of(Type type) {
  Type element = element_of(type);
  if (mlirTypeIsAInteger(element))
    return (int)mlirIntegerTypeGetWidth(element);
  return mlirTypeIsAFloat(element) ? (int)mlirFloatTypeGetWidth(element) : 64;
}

int bytes_of(Type type) {
  int bytes = 1;
  while (bytes * 8 < bits_of(type))
    bytes *= 2;
  return bytes;
}

const char *type_text(Arena *arena, Type type) {
  Text text = {.arena = arena};
  mlirTypePrint(type, append_text, &text);
  return finish_text(&text);
}

Attr attr_of(Op op, const char *name) { return mlirOperationGetAttributeByName(op, ref(name)); }
bool has_attr(Op op, const char *name) { return !IS_NULL(attr_of(op, name)); }

static int64_t int_in(Attr attr) {
  Type type = mlirAttributeGetType(attr);
  if (mlirTypeIsAInteger(type) && mlirIntegerTypeIsSigned(type))
    return mlirIntegerAttrGetValueSInt(attr);
  if (mlirTypeIsAInteger(type) && mlirIntegerTypeIsUnsigned(type))
    return (int64_t)mlirIntegerAttrGetValueUInt(attr);
  return is_bool(type) ? mlirIntegerAttrGetValueInt(attr) & 1 : mlirIntegerAttrGetValueInt(attr);
}

int64_t int_of(Op op, const char *name, int64_t otherwise) {
  Attr attr = attr_of(op, name);
  return !IS_NULL(attr) && mlirAttributeIsAInteger(attr) ? int_in(attr) : otherwise;
}

Ints ints_in(Arena *arena, Attr dense_i64_array) {
  Ints values = {};
  if (!IS_NULL(dense_i64_array) && mlirAttributeIsADenseI64Array(dense_i64_array))
    for (intptr_t i = 0, n = mlirDenseArrayGetNumElements(dense_i64_array); i < n; i++)
      PUSH(arena, values, mlirDenseI64ArrayGetElement(dense_i64_array, i));
  return values;
}

const char *string_in(Arena *arena, Attr string) {
  if (IS_NULL(string) || !mlirAttributeIsAString(string))
    return nullptr;
  Text text = {.arena = arena};
  append_text(mlirStringAttrGetValue(string), &text);
  return finish_text(&text);
}

Ints ints_of(Arena *arena, Op op, const char *name) { return ints_in(arena, attr_of(op, name)); }

const char *string_of(Arena *arena, Op op, const char *name) {
  return string_in(arena, attr_of(op, name));
}

const char *attr_text(Arena *arena, Attr attr) {
  Text text = {.arena = arena};
  mlirAttributePrint(attr, append_text, &text);
  return finish_text(&text);
}

void set_attr(Op op, const char *name, Attr value) {
  mlirOperationSetAttributeByName(op, ref(name), value);
}

void remove_attr(Op op, const char *name) { mlirOperationRemoveAttributeByName(op, ref(name)); }

Attr int_attr(Context *cx, int64_t value) { return mlirIntegerAttrGet(int_type(cx, 64), value); }

Attr ints_attr(Context *cx, Ints values) {
  return mlirDenseI64ArrayGet(cx->mlir, values.count, values.at);
}

Attr string_attr(Context *cx, const char *text) { return mlirStringAttrGet(cx->mlir, ref(text)); }
Attr unit_attr(Context *cx) { return mlirUnitAttrGet(cx->mlir); }
Attr parsed_attr(Context *cx, const char *text) {
  return mlirAttributeParseGet(cx->mlir, ref(text));
}

/* The C API reaches the flags only through their text, `#arith.fastmath<nnan,contract>`. */
static const char *fastmath_flags(Arena *arena, Op op) {
  Attr flags = attr_of(op, "fastmath");
  return IS_NULL(flags) ? "none>" : strchr(attr_text(arena, flags), '<') + 1;
}

bool has_fastmath(Op op, const char *flag) {
  Arena *arena = arena_create();
  const char *flags = fastmath_flags(arena, op);
  bool found = strstr(flags, flag) || strstr(flags, "fast");
  arena_destroy(arena);
  return found;
}

void add_fastmath(Context *cx, Op op, const char *flag) {
  const char *flags = fastmath_flags(cx->arena, op);
  set_attr(op, "fastmath",
           parsed_attr(cx, format(cx->arena, "#arith.fastmath<%s,%s", flag, flags)));
}

Attr constant_of(Value value) {
  Op op = producer_if(value, ARITH_CONSTANT);
  Attr attr = IS_NULL(op) ? (Attr){nullptr} : attr_of(op, "value");
  if (IS_NULL(attr) || !is_shaped(type_of(value)))
    return attr;
  bool is_splat = mlirAttributeIsADenseElements(attr) && mlirDenseElementsAttrIsSplat(attr);
  return is_splat ? mlirDenseElementsAttrGetSplatValue(attr) : (Attr){nullptr};
}

bool match_int(Value value, int64_t *out) {
  Attr attr = constant_of(value);
  if (IS_NULL(attr) || !mlirAttributeIsAInteger(attr) || bits_of(type_of(value)) > 64)
    return false;
  *out = int_in(attr);
  return true;
}

bool match_float(Value value, double *out) {
  Attr attr = constant_of(value);
  if (IS_NULL(attr) || !mlirAttributeIsAFloat(attr))
    return false;
  *out = mlirFloatAttrGetValueDouble(attr);
  return true;
}

bool is_true(Value value) {
  int64_t bit;
  return is_bool(type_of(value)) && match_int(value, &bit) && bit;
}
