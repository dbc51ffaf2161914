/* Writing and reading the module's tables. A lowered module may come from a file, so the readers
 * take nothing for granted. */
#include "target/tables.h"

#include "kloop/kloop.h"
#include "support/source.h"

#include <ctype.h>
#include <string.h>

static bool is_array(Attr attr) { return !IS_NULL(attr) && mlirAttributeIsAArray(attr); }

static Attr item_of(Attr array, int i) {
  bool present = is_array(array) && i < mlirArrayAttrGetNumElements(array);
  return present ? mlirArrayAttrGetElement(array, i) : (Attr){nullptr};
}

Attrs array_of(Context *cx, Op op, const char *name) {
  Attr array = attr_of(op, name);
  Attrs items = {};
  while (!IS_NULL(item_of(array, items.count)))
    PUSH(cx->arena, items, item_of(array, items.count));
  return items;
}

Attr array_attr(Context *cx, Attrs items) {
  return mlirArrayAttrGet(cx->mlir, items.count, items.at);
}

Attr dictionary_attr(Context *cx, NamedAttrs entries) {
  LIST(MlirNamedAttribute) named = {};
  EACH (entry, entries) {
    MlirIdentifier name = mlirIdentifierGet(cx->mlir, mlirStringRefCreateFromCString(entry.name));
    if (!IS_NULL(entry.value))
      PUSH(cx->arena, named, mlirNamedAttributeGet(name, entry.value));
  }
  return mlirDictionaryAttrGet(cx->mlir, named.count, named.at);
}

Attr entry_of(Attr dictionary, const char *name) {
  if (IS_NULL(dictionary) || !mlirAttributeIsADictionary(dictionary))
    return (Attr){nullptr};
  return mlirDictionaryAttrGetElementByName(dictionary, mlirStringRefCreateFromCString(name));
}

static bool has_entry(Attr dictionary, const char *name) {
  return !IS_NULL(entry_of(dictionary, name));
}

static int int_entry(Attr dictionary, const char *name, int otherwise) {
  Attr value = entry_of(dictionary, name);
  bool present = !IS_NULL(value) && mlirAttributeIsAInteger(value);
  return present ? (int)mlirIntegerAttrGetValueInt(value) : otherwise;
}

static const char *string_entry(Context *cx, Attr dictionary, const char *name) {
  Attr value = entry_of(dictionary, name);
  return !IS_NULL(value) && mlirAttributeIsAString(value) ? string_in(cx->arena, value) : "";
}

static Ints ints_entry(Context *cx, Attr dictionary, const char *name) {
  Attr value = entry_of(dictionary, name);
  return !IS_NULL(value) && mlirAttributeIsADenseI64Array(value) ? ints_in(cx->arena, value)
                                                                 : (Ints){};
}

char *identifier_for(Arena *arena, const char *text) {
  char *name = format(arena, "%s%s", isalpha((unsigned char)*text) ? "" : "f", text);
  for (char *c = name; *c; c++)
    if (!isascii(*c) || !isalnum(*c))
      *c = '_';
  return name;
}

bool is_lowered(Op module) { return has_attr(module, "kopt.functions"); }

/* Kernels */

Attr kernel_attr(Context *cx, Kernel kernel) {
  return dictionary_attr(
      cx,
      ATTRS({"name", string_attr(cx, kernel.name)}, {"threads", int_attr(cx, kernel.threads)},
            {"local_bytes", int_attr(cx, kernel.local_bytes)},
            {"buffers", int_attr(cx, kernel.buffer_count)},
            {"scalars", int_attr(cx, kernel.scalar_count)},
            {"written", ints_attr(cx, kernel.written)}, {"aliased", ints_attr(cx, kernel.aliased)},
            {"settled", kernel.settled.count ? ints_attr(cx, kernel.settled) : (Attr){nullptr}},
            {"swept", kernel.swept.count ? ints_attr(cx, kernel.swept) : (Attr){nullptr}},
            {"maps", kernel.maps.count ? ints_attr(cx, kernel.maps) : (Attr){nullptr}}));
}

Kernels kernels_of(Context *cx, Op module) {
  Kernels kernels = {};
  EACH (entry, array_of(cx, module, "kopt.kernels"))
    PUSH(cx->arena, kernels,
         (Kernel){.name = string_entry(cx, entry, "name"),
                  .threads = int_entry(entry, "threads", 1),
                  .local_bytes = int_entry(entry, "local_bytes", 0),
                  .buffer_count = int_entry(entry, "buffers", 0),
                  .scalar_count = int_entry(entry, "scalars", 0),
                  .written = ints_entry(cx, entry, "written"),
                  .aliased = ints_entry(cx, entry, "aliased"),
                  .settled = ints_entry(cx, entry, "settled"),
                  .swept = ints_entry(cx, entry, "swept"),
                  .maps = ints_entry(cx, entry, "maps")});
  return kernels;
}

/* Messages */

int64_t add_message(Context *cx, Attrs *messages, Op op, const char *text) {
  Location at = place_of(cx->arena, location_of(op));
  const char *place = "";
  if (mlirLocationIsAFileLineColRange(at)) {
    MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(at));
    place = format(cx->arena, "%.*s:%d:%d: error: ", (int)file.length, file.data,
                   mlirLocationFileLineColRangeGetStartLine(at),
                   mlirLocationFileLineColRangeGetStartColumn(at));
  }
  Attr message = string_attr(cx, format(cx->arena, "%s%s", place, text ? text : "a check failed"));
  /* The copies of one check in an unrolled loop are neighbours. */
  if (messages->count == 0 || !SAME(LAST(*messages), message))
    PUSH(cx->arena, *messages, message);
  return messages->count;
}

/* Functions */

static bool can_be_passed(Type type) {
  Type element = element_of(type);
  return (is_tensor(type) || SAME(type, element)) &&
         (mlirTypeIsAInteger(element) || is_index(element) || is_float(element)) &&
         bits_of(element) <= 64;
}

Attr function_attr(Context *cx, Op function, const char *host, bool waits, bool sizes_need_values) {
  Attr type = attr_of(function, "function_type"), none = {nullptr};
  Type signature = mlirTypeAttrGetValue(type);
  intptr_t inputs = mlirFunctionTypeGetNumInputs(signature);
  for (intptr_t i = 0; i < inputs + mlirFunctionTypeGetNumResults(signature); i++) {
    Type passed = i < inputs ? mlirFunctionTypeGetInput(signature, i)
                             : mlirFunctionTypeGetResult(signature, i - inputs);
    if (!can_be_passed(passed))
      fail(cx, location_of(function), "a public function cannot take or give %s",
           type_text(cx->arena, passed));
  }
  return dictionary_attr(
      cx,
      ATTRS({"name", attr_of(function, "sym_name")}, {"host", string_attr(cx, host)},
            {"type", type}, {"arg_attrs", attr_of(function, "arg_attrs")},
            {"res_attrs", attr_of(function, "res_attrs")}, {"waits", waits ? unit_attr(cx) : none},
            {"sizes_need_values", sizes_need_values ? unit_attr(cx) : none}));
}

static uint8_t dlpack_code(Type element, bool is_unsigned) {
  if (is_bool(element))
    return KOPT_DL_BOOL;
  if (!is_float(element))
    return is_unsigned ? kDLUInt : kDLInt;
  if (mlirTypeIsABF16(element))
    return kDLBfloat;
  if (mlirTypeIsAFloat8E4M3FN(element))
    return KOPT_DL_FLOAT8_E4M3FN;
  if (mlirTypeIsAFloat8E5M2(element))
    return KOPT_DL_FLOAT8_E5M2;
  return bits_of(element) < 16 ? kDLUInt : kDLFloat;
}

/* `anywhere` is for what a CPU only reads, such as weights in a mapped file. */
static KoptParameter describe_parameter(Context *cx, Type type, Attr attrs, bool anywhere) {
  Type element = element_of(type);
  bool marked = has_entry(attrs, "kopt.unsigned") && mlirTypeIsAInteger(element);
  bool is_unsigned = marked || (mlirTypeIsAInteger(element) && mlirIntegerTypeIsUnsigned(element));
  bool strided = has_entry(attrs, "kopt.strided"), scalar = !is_tensor(type);
  int32_t alignment = strided || scalar ? bytes_of(element) : BUFFER_ALIGNMENT;
  return (KoptParameter){
      .element =
          is_unsigned ? format(cx->arena, "ui%d", bits_of(element)) : type_text(cx->arena, element),
      .shape = dims_of(cx->arena, type).at,
      .rank = rank_of(type),
      .dtype = {dlpack_code(element, is_unsigned), (uint8_t)(8 * bytes_of(element)), 1},
      .alignment = anywhere && !scalar ? 1 : alignment,
      .donated_to = int_entry(attrs, "kopt.donate", -1),
      .strided = strided,
      .scalar = scalar,
  };
}

static KoptParameter *describe_parameters(Context *cx, Type signature, int count,
                                          Type (*type_at)(Type, intptr_t), Attr attrs,
                                          bool anywhere) {
  KoptParameter *parameters = NEW(cx->arena, KoptParameter, count);
  for (int i = 0; i < count; i++)
    if (can_be_passed(type_at(signature, i)))
      parameters[i] = describe_parameter(cx, type_at(signature, i), item_of(attrs, i), anywhere);
    else
      fail(cx, mlirLocationUnknownGet(cx->mlir),
           "kopt.functions holds a type that no call can pass");
  return parameters;
}

Functions functions_of(Context *cx, Op module) {
  Functions functions = {};
  EACH (entry, array_of(cx, module, "kopt.functions")) {
    Attr attr = entry_of(entry, "type");
    if (IS_NULL(attr) || !mlirAttributeIsAType(attr) ||
        !mlirTypeIsAFunction(mlirTypeAttrGetValue(attr))) {
      fail(cx, location_of(module), "an entry of kopt.functions has no function type");
      break;
    }
    Type type = mlirTypeAttrGetValue(attr);
    int arguments = (int)mlirFunctionTypeGetNumInputs(type);
    int results = (int)mlirFunctionTypeGetNumResults(type);
    KoptSignature signature = {
        .name = string_entry(cx, entry, "name"),
        .arguments =
            describe_parameters(cx, type, arguments, mlirFunctionTypeGetInput,
                                entry_of(entry, "arg_attrs"), cx->machine->backend == BACKEND_LLVM),
        .results = describe_parameters(cx, type, results, mlirFunctionTypeGetResult,
                                       entry_of(entry, "res_attrs"), false),
        .argument_count = arguments,
        .result_count = results,
        .waits = has_entry(entry, "waits"),
        .sizes_need_values = has_entry(entry, "sizes_need_values"),
    };
    PUSH(cx->arena, functions, (Function){signature, string_entry(cx, entry, "host")});
  }
  return cx->failed ? (Functions){} : functions;
}
