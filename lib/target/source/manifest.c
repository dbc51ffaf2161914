/* `--emit=manifest`: JSON from which another runtime can launch the Vulkan kernels. It lists the
 * kernels, and gives each function's host code as steps, in which buffers and constants are written
 * out where they are used. With static shapes, little but launches is left:
 *
 *   {"op": "launch", "kernel": 0, "workgroups": 128, "scalars": [],
 *    "buffers": [{"in": "argument", "index": 0}, {"in": "workspace", "offset": 256}]}
 */
#include "target/source/source.h"

#include "target/literals.h"
#include "target/spirv/spirv.h"
#include "target/tables.h"

#include <jansson.h>
#include <string.h>

typedef struct {
  Context *cx;
  Map kernel_numbers; /* by name */
  Map values;         /* to their JSON, which `owner` keeps alive */
  json_t *owner;
  int names;
  Constants constants;
} Manifest;

/* JSON holds only UTF-8. Other text keeps its ASCII. */
static json_t *text_of(Manifest *m, const char *text) {
  json_t *string = json_string(text);
  if (string)
    return string;
  char *ascii = format(m->cx->arena, "%s", text);
  for (char *c = ascii; *c; c++)
    if (*c & 0x80)
      *c = '?';
  return json_string(ascii);
}

static json_t *element_name(Manifest *m, Type type) {
  return text_of(m, type_text(m->cx->arena, element_of(type)));
}

/* Values */

static json_t *stand_for(Manifest *m, Value value, json_t *json) {
  json_array_append(m->owner, json);
  map_put(&m->values, value.ptr, json);
  return json;
}

static void write_out(Manifest *m, Value value, json_t *json) {
  json_decref(stand_for(m, value, json));
}

static json_t *use(Manifest *m, Value value) { return json_incref(map_get(&m->values, value.ptr)); }

static json_t *uses(Manifest *m, Values values) {
  json_t *list = json_array();
  EACH (value, values)
    json_array_append_new(list, use(m, value));
  return list;
}

static json_t *names(Manifest *m, Values values) {
  json_t *list = json_array();
  EACH (value, values)
    json_array_append_new(list, stand_for(m, value, json_sprintf("%%%d", m->names++)));
  return list;
}

static json_t *numbered(const char *place, int64_t index) {
  return json_pack("{ss sI}", "in", place, "index", (json_int_t)index);
}

/* False unless the op needs no step. */
static bool write_out_result(Manifest *m, Op op) {
  Value value = result_count(op) ? result(op, 0) : NO_VALUE;
  int64_t known = 0;
  if (kind_of(op) == ARITH_CONSTANT && !is_vector(type_of(value))) {
    if (!match_int(value, &known))
      known = constant_bits(m->cx->arena, op).at[0];
    write_out(m, value, json_integer(known));
  } else if (kind_of(op) == KLOOP_BUFFER) {
    write_out(m, value, use(m, operand(op, 0)));
  } else if (kind_of(op) == KLOOP_PLACE) {
    json_t *place = json_copy(map_get(&m->values, operand(op, 0).ptr));
    json_object_set_new(place, "offset", use(m, operand(op, 1)));
    write_out(m, value, place);
  } else if (kind_of(op) == KLOOP_CONSTANT) {
    json_int_t offset = add_constant(m->cx, &m->constants, attr_of(op, "value"), location_of(op));
    write_out(m, value, json_pack("{ss sI}", "in", "constants", "offset", offset));
  } else {
    return false;
  }
  return true;
}

/* Steps */

static json_t *steps_of(Manifest *m, Block block);

static json_t *launch_step(Manifest *m, Op op) {
  MlirStringRef name = mlirFlatSymbolRefAttrGetValue(attr_of(op, "kernel"));
  json_t *buffers = json_array();
  json_t *scalars = json_array();
  if (has_attr(op, "checked"))
    json_array_append_new(buffers, json_pack("{ss}", "in", "status"));
  EACH (value, yielded_by(m->cx->arena, body_of(op, 0)))
    json_array_append_new(is_buffer(type_of(value)) ? buffers : scalars, use(m, value));
  return json_pack("{ss sO so so so}", "op", "launch", "kernel",
                   map_find(&m->kernel_numbers, name.data, name.length), "workgroups",
                   use(m, operand(op, 0)), "buffers", buffers, "scalars", scalars);
}

static json_t *result_step(Manifest *m, Op op) {
  json_int_t index = int_of(op, "index", 0);
  for (int i = 0; i < result_count(op); i++)
    write_out(m, result(op, i), numbered("result", index));
  return json_pack("{ss sI so}", "op", "result", "index", index, "sizes",
                   uses(m, operands_of(m->cx->arena, op)));
}

static json_t *region_of(Manifest *m, Block block) {
  json_t *region = json_pack("{so}", "arguments", names(m, arguments_of(m->cx->arena, block)));
  json_object_set_new(region, "steps", steps_of(m, block));
  json_object_set_new(region, "yields", uses(m, yielded_by(m->cx->arena, block)));
  return region;
}

static void add_attributes(Manifest *m, Op op, json_t *step) {
  static const char *const on_integers[] = {"eq",  "ne",  "slt", "sle", "sgt",
                                            "sge", "ult", "ule", "ugt", "uge"};
  static const char *const on_floats[] = {"false", "oeq", "ogt", "oge", "olt", "ole",
                                          "one",   "ord", "ueq", "ugt", "uge", "ult",
                                          "ule",   "une", "uno", "true"};
  const char *const *predicates = kind_of(op) == ARITH_CMPI ? on_integers : on_floats;
  if (has_attr(op, "predicate"))
    json_object_set_new(step, "predicate", json_string(predicates[int_of(op, "predicate", 0)]));
  if (kind_of(op) == KLOOP_STRIDE)
    json_object_set_new(step, "axis", json_integer(int_of(op, "axis", 0)));
  if (kind_of(op) == CF_ASSERT)
    json_object_set_new(step, "message", text_of(m, string_of(m->cx->arena, op, "msg")));
}

/* Any other op is written under MLIR's name for it. */
static json_t *general_step(Manifest *m, Op op) {
  Arena *arena = m->cx->arena;
  json_t *step =
      json_pack("{ss so}", "op", name_of(op), "operands", uses(m, operands_of(arena, op)));
  add_attributes(m, op, step);
  json_t *regions = json_array();
  EACH (block, blocks_of(arena, op))
    json_array_append_new(regions, region_of(m, block));
  if (region_count(op))
    json_object_set(step, "regions", regions);
  json_decref(regions);
  json_t *types = json_array();
  EACH (value, results_of(arena, op))
    json_array_append_new(types, element_name(m, type_of(value)));
  json_object_set_new(step, "results", names(m, results_of(arena, op)));
  json_object_set_new(step, "types", types);
  return step;
}

static json_t *step_of(Manifest *m, Op op) {
  switch (kind_of(op)) {
  case KLOOP_LAUNCH:
    return launch_step(m, op);
  case KLOOP_RESULT:
    return result_step(m, op);
  case KLOOP_WORKSPACE:
    write_out(m, result(op, 0), json_pack("{ss}", "in", "workspace"));
    return json_pack("{ss so}", "op", "workspace", "bytes", use(m, operand(op, 0)));
  default:
    return general_step(m, op);
  }
}

static json_t *steps_of(Manifest *m, Block block) {
  json_t *steps = json_array();
  EACH_OP (op, block)
    if (!IS_NULL(op_next) && !write_out_result(m, op))
      json_array_append_new(steps, step_of(m, op));
  return steps;
}

/* Functions */

static json_t *parameter_of(Manifest *m, Type type) {
  json_t *shape = json_array();
  EACH (extent, dims_of(m->cx->arena, type))
    json_array_append_new(shape, extent == DYNAMIC ? json_null() : json_integer(extent));
  return json_pack("{so so}", "element", element_name(m, type), "shape", shape);
}

static json_t *function_of(Manifest *m, Op function) {
  Arena *arena = m->cx->arena;
  Block body = body_of(function, 0);
  json_t *arguments = json_array();
  json_t *results = json_array();
  m->names = 0;
  EACH (value, arguments_of(arena, body)) {
    write_out(m, value, numbered("argument", INDEX(value)));
    json_array_append_new(arguments, parameter_of(m, type_of(value)));
  }
  EACH (value, yielded_by(arena, body))
    json_array_append_new(results, parameter_of(m, type_of(value)));
  return json_pack("{so so so so}", "name", text_of(m, string_of(arena, function, "sym_name")),
                   "arguments", arguments, "results", results, "steps", steps_of(m, body));
}

/* The module */

static json_t *kernel_of(Manifest *m, Kernel kernel, Op shader) {
  uint32_t needed = spirv_features_of(shader);
  json_t *features = json_array();
  for (VulkanFeature feature = 0; feature < VULKAN_FEATURE_COUNT; feature++)
    if (needed & VULKAN_BIT(feature))
      json_array_append_new(features, json_string(vulkan_feature_name(feature)));
  json_t *bindings = json_array();
  for (int i = 0; i < kernel.buffer_count; i++)
    json_array_append_new(bindings,
                          json_string(ints_find(kernel.written, i) < 0 ? "read" : "read_write"));
  bool shuffles = needed & (VULKAN_BIT(VULKAN_SHUFFLE) | VULKAN_BIT(VULKAN_MATRICES));
  bool spills = vulkan_spills_scalars(kernel.scalar_count);
  return json_pack("{ss si si so* so so so*}", "name", kernel.name, "threads", kernel.threads,
                   "local_bytes", kernel.local_bytes, "subgroup_size",
                   shuffles ? json_integer(m->cx->machine->subgroup_size) : nullptr, "features",
                   features, "bindings", bindings, "scalar_binding",
                   spills ? json_integer(kernel.buffer_count) : nullptr);
}

static json_t *constants_entry(Manifest *m) {
  json_int_t bytes = m->constants.bytes;
  if (!are_embedded(&m->constants))
    return json_pack("{sI}", "bytes", bytes);
  char *data = NEW(m->cx->arena, char, bytes + 1);
  char *hex = NEW(m->cx->arena, char, 2 * bytes + 1);
  write_constants(&m->constants, data);
  for (json_int_t i = 0; i < 2 * bytes; i++)
    hex[i] = "0123456789abcdef"[data[i / 2] >> (i % 2 ? 0 : 4) & 15];
  return json_pack("{sI ss}", "bytes", bytes, "hex", hex);
}

static json_t *manifest_of(Manifest *m, Op module) {
  Context *cx = m->cx;
  Ops shaders = spirv_modules(cx, module);
  json_t *kernels = json_array();
  json_t *functions = json_array();
  json_t *messages = json_array();
  EACH (kernel, kernels_of(cx, module)) {
    json_t *number = json_integer(INDEX(kernel));
    json_array_append_new(m->owner, number);
    *map_slot(&m->kernel_numbers, kernel.name, strlen(kernel.name)) = number;
    json_array_append_new(kernels, kernel_of(m, kernel, shaders.at[INDEX(kernel)]));
  }
  EACH_OP (op, body_of(module, 0))
    if (kind_of(op) == FUNC_FUNC && is_public(cx, op))
      json_array_append_new(functions, function_of(m, op));
  EACH (message, array_of(cx, module, "kopt.messages"))
    json_array_append_new(messages, text_of(m, string_in(cx->arena, message)));
  return json_pack("{ss so so so so}", "target", cx->machine->name, "kernels", kernels, "functions",
                   functions, "messages", messages, "constants", constants_entry(m));
}

static bool write_manifest(Context *cx, Op module, Bytes *out) {
  if (!lower_kernels_to_spirv(cx, module))
    return false;
  Manifest m = {.cx = cx,
                .kernel_numbers.arena = cx->arena,
                .values.arena = cx->arena,
                .owner = json_array()};
  json_t *manifest = manifest_of(&m, module);
  size_t size = json_dumpb(manifest, nullptr, 0, JSON_INDENT(2));
  char *text = arena_alloc(cx->arena, size + 1);
  json_dumpb(manifest, text, size, JSON_INDENT(2));
  text[size] = '\n';
  *out = (Bytes){text, size + 1};
  json_decref(manifest);
  json_decref(m.owner);
  return !cx->failed && (size || fail(cx, location_of(module), "cannot write the manifest"));
}

bool emit_manifest(Context *cx, Op module, Bytes *out) {
  return emit_from_outlined(cx, module, BACKEND_SPIRV, write_manifest, out);
}
