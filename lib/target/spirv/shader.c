/* The frame of a kernel's `spirv.module`: its function, variables and constants, and the
 * capabilities and execution modes that follow from what the function turned out to use. */
#include "target/spirv/shader.h"

#include "target/spirv/spirv.h"

#include <string.h>

static const struct {
  const char *capability, *extension;
} declarations[VULKAN_FEATURE_COUNT] = {
    [VULKAN_INT8] = {"Int8", nullptr},
    [VULKAN_INT16] = {"Int16", nullptr},
    [VULKAN_INT64] = {"Int64", nullptr},
    [VULKAN_FLOAT16] = {"Float16", nullptr},
    [VULKAN_FLOAT64] = {"Float64", nullptr},
    [VULKAN_STORAGE8] = {"StorageBuffer8BitAccess", "SPV_KHR_8bit_storage"},
    [VULKAN_STORAGE16] = {"StorageBuffer16BitAccess", nullptr},
    [VULKAN_LOCAL_VIEWS] =
        {"WorkgroupMemoryExplicitLayoutKHR, WorkgroupMemoryExplicitLayout8BitAccessKHR, "
         "WorkgroupMemoryExplicitLayout16BitAccessKHR",
         "SPV_KHR_workgroup_memory_explicit_layout"},
    [VULKAN_MATRICES] = {"CooperativeMatrixKHR, GroupNonUniform", "SPV_KHR_cooperative_matrix"},
    [VULKAN_MEMORY_MODEL] = {"VulkanMemoryModel", "SPV_KHR_vulkan_memory_model"},
    [VULKAN_SHUFFLE] = {"GroupNonUniformShuffle", nullptr},
};

/* Each is a capability and an execution mode, and three features: for 16, 32 and 64 bits. */
static const struct {
  const char *name;
  VulkanFeature first;
} float_controls[] = {
    {"SignedZeroInfNanPreserve", VULKAN_INF_NAN16},
    {"DenormPreserve", VULKAN_SUBNORMALS16},
    {"RoundingModeRTE", VULKAN_NEAREST_EVEN16},
};

/* Views of local memory need SPIR-V 1.4, whose entry points list every global and not just inputs.
 */
static int minor_version(const Machine *machine) {
  return machine->spirv_features & VULKAN_BIT(VULKAN_LOCAL_VIEWS) ? 4 : 3;
}

bool can_use(const Shader *s, VulkanFeature feature) {
  return s->cx->machine->spirv_features & VULKAN_BIT(feature);
}

bool uses(const Shader *s, VulkanFeature feature) { return s->features & VULKAN_BIT(feature); }

void need(Shader *s, VulkanFeature feature) {
  if (!can_use(s, feature) && !s->cx->failed)
    fail(s->cx, s->b.location, "this needs the Vulkan feature %s, which the target lacks",
         vulkan_feature_name(feature));
  s->features |= VULKAN_BIT(feature);
}

Type spirv_type(Shader *s, const char *text) {
  void **slot = map_slot(&s->spelled, text, strlen(text));
  if (!*slot)
    *slot = (void *)mlirTypeParseGet(s->cx->mlir, mlirStringRefCreateFromCString(text)).ptr;
  return (Type){*slot};
}

Attr spirv_attr(Shader *s, const char *text) {
  void **slot = map_slot(&s->spelled, text, strlen(text));
  if (!*slot)
    *slot = (void *)mlirAttributeParseGet(s->cx->mlir, mlirStringRefCreateFromCString(text)).ptr;
  return (Attr){*slot};
}

Attr word_attr(Shader *s, int64_t value) { return mlirIntegerAttrGet(s->word, value); }

static Attr symbol(Shader *s, const char *name) {
  return mlirFlatSymbolRefAttrGet(s->cx->mlir, mlirStringRefCreateFromCString(name));
}

static Attr words_attr(Shader *s, Ints values) {
  Attr *items = NEW(s->arena, Attr, values.count);
  EACH (value, values)
    items[INDEX(value)] = word_attr(s, value);
  return mlirArrayAttrGet(s->cx->mlir, values.count, items);
}

/* Values */

Type held_type(Shader *s, Type type) {
  Type element = element_of(type);
  int bits = bits_of(element);
  if (bits == 1 || mlirTypeIsAF32(element))
    return element;
  if (bits <= 32)
    return s->word;
  if (bits > 64 && !s->cx->failed)
    fail(s->cx, s->b.location, "Vulkan has no type like %s", type_text(s->arena, element));
  if (is_float(element)) {
    need(s, VULKAN_FLOAT64);
    return element;
  }
  s->features |= VULKAN_BIT(VULKAN_INT64); /* split_wide_integers makes up for a device without */
  return int_type(s->cx, 64);
}

Values scalars_of(Shader *s, Value value) { return *(Values *)map_get(&s->scalars, value.ptr); }

void define(Shader *s, Value value, Values scalars) {
  Values *kept = NEW(s->arena, Values, 1);
  *kept = (Values){NEW(s->arena, Value, scalars.count), scalars.count, 0};
  memcpy(kept->at, scalars.at, sizeof(Value) * (size_t)scalars.count);
  map_put(&s->scalars, value.ptr, kept);
}

Value instruction(Shader *s, const char *name, Type type, Values operands, NamedAttrs attrs) {
  return result(
      BUILD_NAMED(&s->b, name, .operands = operands, .results = TYPES(type), .attrs = attrs), 0);
}

static Value in_prelude(Shader *s, const char *name, Type type, NamedAttr attr) {
  Builder b = builder_at_end(s->cx, s->prelude, location_of(s->function));
  b.before = terminator_of(s->prelude);
  return result(BUILD_NAMED(&b, name, .results = TYPES(type), .attrs = ATTRS(attr)), 0);
}

Value literal(Shader *s, Attr value) {
  void **slot = map_slot(&s->made, (const void *)&value.ptr, sizeof value.ptr);
  if (!*slot)
    *slot = (void *)in_prelude(s, "spirv.Constant", mlirAttributeGetType(value),
                               (NamedAttr){"value", value})
                .ptr;
  return (Value){*slot};
}

Value integer(Shader *s, Type type, uint64_t value) {
  Type element = element_of(type);
  Attr attr = mlirIntegerAttrGet(element, bits_of(element) == 32 ? (int32_t)value : (int64_t)value);
  return literal(s, is_vector(type) ? mlirDenseElementsAttrSplatGet(type, attr) : attr);
}

Value member(Shader *s, Value composite, int index, Type type) {
  return instruction(s, "spirv.CompositeExtract", type, VALUES(composite),
                     ATTRS({"indices", words_attr(s, INTS(index))}));
}

/* Variables */

static Type pointer_type(Shader *s, const char *pointee, const char *storage) {
  return spirv_type(s, format(s->arena, "!spirv.ptr<%s, %s>", pointee, storage));
}

static Type pointer_to(Shader *s, Type pointee, const char *storage) {
  const void *key[] = {pointee.ptr, storage};
  void **slot = map_slot(&s->made, (const void *)key, sizeof key);
  if (!*slot)
    *slot = (void *)pointer_type(s, type_text(s->arena, pointee), storage).ptr;
  return (Type){*slot};
}

Variable new_variable(Shader *s, Type type) {
  NamedAttr storage = {"storage_class", spirv_attr(s, "#spirv.storage_class<Function>")};
  return (Variable){in_prelude(s, "spirv.Variable", pointer_to(s, type, "Function"), storage),
                    type};
}

Value read_from(Shader *s, Variable variable) {
  return EMIT(s, "Load", variable.type, variable.pointer);
}

void write_to(Shader *s, Variable variable, Value value) {
  BUILD_NAMED(&s->b, "spirv.Store", .operands = VALUES(variable.pointer, value));
}

/* Symbols start with the kernel's name, so that modules can be joined. */
Value global(Shader *s, const char *suffix, const char *pointee, const char *storage,
             NamedAttrs attrs) {
  const char *name = format(s->arena, "%s_%s", s->name, suffix);
  Attr reference = symbol(s, name);
  Value address = {map_get(&s->made, reference.ptr)};
  if (!IS_NULL(address))
    return address;
  Type type = pointer_type(s, pointee, storage);
  PUSH(s->arena, attrs, (NamedAttr){"sym_name", string_attr(s->cx, name)});
  PUSH(s->arena, attrs, (NamedAttr){"type", mlirTypeAttrGet(type)});
  Builder b = builder_before(s->cx, s->function);
  BUILD_NAMED(&b, "spirv.GlobalVariable", .attrs = attrs);
  address = in_prelude(s, "spirv.mlir.addressof", type, (NamedAttr){"variable", reference});
  map_put(&s->made, reference.ptr, address.ptr);
  if (minor_version(s->cx->machine) >= 4 || !strcmp(storage, "Input"))
    PUSH(s->arena, s->interface, reference);
  return address;
}

Variable element_at(Shader *s, Value base, Values indices, Type type, const char *storage) {
  Values operands = VALUES(base);
  EXTEND(s->arena, operands, indices);
  return (Variable){
      instruction(s, "spirv.AccessChain", pointer_to(s, type, storage), operands, (NamedAttrs){}),
      type};
}

Value built_in(Shader *s, const char *name, Type type) {

  Value address = global(s, name, type_text(s->arena, type), "Input",
                         ATTRS({"built_in", string_attr(s->cx, name)}));
  return read_from(s, (Variable){address, type});
}

/* The module */

void begin_shader(Shader *s, Builder *b, const char *name) {
  Context *cx = b->cx;
  Map empty = {.arena = cx->arena};
  *s = (Shader){.cx = cx,
                .arena = cx->arena,
                .name = name,
                .word = int_type(cx, 32),
                .boolean = int_type(cx, 1),
                .scalars = empty,
                .memories = empty,
                .made = empty,
                .spelled = empty};
  NamedAttr named = {"sym_name", string_attr(cx, name)};
  s->module = BUILD_NAMED(
      b, "spirv.module", .regions = 1,
      .attrs = ATTRS(named, {"addressing_model", spirv_attr(s, "#spirv.addressing_model<Logical>")},
                     {"memory_model", spirv_attr(s, "#spirv.memory_model<GLSL450>")}));
  Builder inside = add_block(b, s->module, 0, (Types){});
  Type signature = mlirFunctionTypeGet(cx->mlir, 0, nullptr, 0, nullptr);
  s->function = BUILD_NAMED(
      &inside, "spirv.func", .regions = 1,
      .attrs = ATTRS(named, {"function_type", mlirTypeAttrGet(signature)},
                     {"function_control", spirv_attr(s, "#spirv.function_control<None>")}));
  Builder prelude = add_block(b, s->function, 0, (Types){});
  s->prelude = prelude.block;
  s->b = add_block(b, s->function, 0, (Types){});
  branch(&prelude, s->b.block);
}

static void set_mode(Shader *s, const char *mode, Ints values) {
  Builder b = builder_at_end(s->cx, body_of(s->module, 0), location_of(s->module));
  Attr attr = spirv_attr(s, format(s->arena, "#spirv.execution_mode<%s>", mode));
  BUILD_NAMED(&b, "spirv.ExecutionMode",
              .attrs = ATTRS({"fn", symbol(s, s->name)}, {"execution_mode", attr},
                             {"values", words_attr(s, values)}));
}

/* The driver whose approximations kopt relies on rounds f32 to even anyway, except from f64. Asked
 * to, it also makes each rough reciprocal a full division. */
static bool goes_without_saying(const Shader *s, VulkanFeature feature) {
  return feature == VULKAN_NEAREST_EVEN32 && machine_has(s->cx->machine, HAS_APPROXIMATIONS) &&
         !uses(s, VULKAN_FLOAT64);
}

/* Unasked, Vulkan may treat NaN, infinities and signed zeros as it likes, flush subnormals, and
 * round toward zero. The first would break the numerics contract, so that control is required. */
static void control_floats(Shader *s, int bits) {
  for (int i = 0; i < COUNT(float_controls); i++) {
    VulkanFeature feature = (VulkanFeature)((int)float_controls[i].first + bits / 32);
    if (i > 0 && (!can_use(s, feature) || goes_without_saying(s, feature)))
      continue;
    need(s, feature);
    set_mode(s, float_controls[i].name, INTS(bits));
  }
}

uint32_t spirv_features_of(Op module) { return (uint32_t)int_of(module, "kopt.features", 0); }

void set_spirv_features(Context *cx, Op module, uint32_t features) {
  const char *capabilities = "Shader";
  const char *extensions = "SPV_KHR_float_controls";
  for (int i = 0; i < COUNT(declarations); i++) {
    if (features >> i & 1 && declarations[i].capability)
      capabilities = format(cx->arena, "%s, %s", capabilities, declarations[i].capability);
    if (features >> i & 1 && declarations[i].extension)
      extensions = format(cx->arena, "%s, %s", extensions, declarations[i].extension);
  }
  for (int i = 0; i < COUNT(float_controls); i++)
    if (features >> float_controls[i].first & 7)
      capabilities = format(cx->arena, "%s, %s", capabilities, float_controls[i].name);
  const char *text = format(cx->arena, "#spirv.vce<v1.%d, [%s], [%s]>", minor_version(cx->machine),
                            capabilities, extensions);
  set_attr(module, "vce_triple",
           mlirAttributeParseGet(cx->mlir, mlirStringRefCreateFromCString(text)));
  if (features & VULKAN_BIT(VULKAN_MEMORY_MODEL))
    set_attr(module, "memory_model", parsed_attr(cx, "#spirv.memory_model<Vulkan>"));
  set_attr(module, "kopt.features", int_attr(cx, features));
}

void finish_shader(Shader *s, int threads) {
  BUILD_NAMED(&s->b, "spirv.Return");
  if (uses(s, VULKAN_INT64) && !can_use(s, VULKAN_INT64))
    split_wide_integers(s);
  Builder b = builder_at_end(s->cx, body_of(s->module, 0), location_of(s->module));
  BUILD_NAMED(
      &b, "spirv.EntryPoint",
      .attrs =
          ATTRS({"fn", symbol(s, s->name)},
                {"execution_model", spirv_attr(s, "#spirv.execution_model<GLCompute>")},
                {"interface", mlirArrayAttrGet(s->cx->mlir, s->interface.count, s->interface.at)}));
  set_mode(s, "LocalSize", INTS(threads, 1, 1));
  if (uses(s, VULKAN_FLOAT16))
    control_floats(s, 16);
  control_floats(s, 32);
  if (uses(s, VULKAN_FLOAT64))
    control_floats(s, 64);
  set_spirv_features(s->cx, s->module, s->features);
}
