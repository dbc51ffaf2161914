/* Constants never pass through LLVM as code. The module lists their attributes, host code adds an
 * offset to one base address, and their bytes are copied once, to wherever that address points. */
#include "runtime/artifact.h"
#include "support/source.h"
#include "target/tables.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_EMBEDDED_BYTES = 1 << 20 };

static int64_t bytes_in(Attr value) {
  return mlirElementsAttrGetNumElements(value) * bytes_of(mlirAttributeGetType(value));
}

static bool holds_data(Attr value) {
  if (mlirAttributeIsADenseResourceElements(value))
    return (int64_t)resource_data(value).length >= bytes_in(value);
  return mlirAttributeIsADenseIntElements(value) || mlirAttributeIsADenseFPElements(value);
}

int64_t add_constant(Context *cx, Constants *constants, Attr value, Location at) {
  constants->offsets.arena = cx->arena;
  const int64_t *known = map_get(&constants->offsets, value.ptr);
  if (known)
    return *known;
  if (!holds_data(value))
    return fail(cx, at, "the data of a constant is missing, or shorter than its type");
  int64_t *offset = NEW(cx->arena, int64_t, 1);
  *offset = constants->bytes;
  constants->bytes += ceil_div(bytes_in(value), CONSTANT_ALIGNMENT) * CONSTANT_ALIGNMENT;
  map_put(&constants->offsets, value.ptr, offset);
  PUSH(cx->arena, constants->values, value);
  return *offset;
}

Constants constants_of(Context *cx, Op module) {
  Constants constants = {};
  EACH (value, array_of(cx, module, "kopt.constants"))
    add_constant(cx, &constants, value, location_of(module));
  return constants;
}

static void write_constant(Attr value, char *to) {
  Type type = mlirAttributeGetType(value);
  int64_t bytes = bytes_in(value), size = bytes_of(type);
  if (bytes == 0)
    return;
  if (mlirAttributeIsADenseResourceElements(value))
    memcpy(to, resource_data(value).data, (size_t)bytes);
  else if (is_bool(type)) /* MLIR packs these into bits */
    for (int64_t i = 0; i < bytes; i++)
      to[i] = (char)mlirDenseElementsAttrGetBoolValue(value, i);
  else if (mlirDenseElementsAttrIsSplat(value))
    for (int64_t i = 0; i < bytes; i += size)
      memcpy(to + i, mlirDenseElementsAttrGetRawData(value), (size_t)size);
  else
    memcpy(to, mlirDenseElementsAttrGetRawData(value), (size_t)bytes);
}

void write_constants(const Constants *constants, char *to) {
  EACH (value, constants->values)
    write_constant(value, to + *(const int64_t *)map_get(&constants->offsets, value.ptr));
}

bool are_embedded(const Constants *constants) { return constants->bytes <= MAX_EMBEDDED_BYTES; }

bool emit_constants(Context *cx, Op module, char **data, size_t *size) {
  Constants constants = constants_of(cx, module);
  *size = cx->failed || are_embedded(&constants) ? 0 : (size_t)constants.bytes;
  *data = calloc(*size + 1, 1);
  if (!*data)
    return fail(cx, location_of(module), "out of memory for %zu bytes of constants", *size);
  if (*size)
    write_constants(&constants, *data);
  return !cx->failed;
}
