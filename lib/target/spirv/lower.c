/* kopt-lower-to-spirv: each kernel becomes a `spirv.module`, op by op.
 *
 *   %v = "kvector.load"(%in, %at, %true) {align = 16} : (memref<64xbf16>, i32, i1) ->
 * vector<8xbf16>
 *
 * becomes one wide access, and eight scalars cut from it:
 *
 *   %unit = spirv.ShiftRightLogical %at, %three
 *   %p = spirv.AccessChain %buffer0_by16[%zero, %unit]
 *   %words = spirv.Load "StorageBuffer" %p : vector<4xi32>
 *   %first = spirv.CompositeExtract %words[0 : i32]
 *   %lane0 = spirv.BitwiseAnd %first, %ffff ...
 *
 * Since a vector is a list of scalars (shader.h), ops that only move lanes emit nothing. */
#include "target/spirv/shader.h"
#include "target/spirv/spirv.h"

/* Lanes */

static Value is_lane(Shader *s, Value position, int lane) {
  Value x = scalar_of(s, position);
  return EMIT(s, "IEqual", s->boolean, x, integer(s, type_of(x), lane));
}

static void lower_extract(Shader *s, Op op) {
  Values lanes = scalars_of(s, operand(op, 0));
  bool is_dynamic = operand_count(op) > 1;
  Value x = lanes.at[is_dynamic ? 0 : max_of(ints_of(s->arena, op, "static_position").at[0], 0)];
  for (int lane = 1; is_dynamic && lane < lanes.count; lane++)
    x = EMIT(s, "Select", type_of(x), is_lane(s, operand(op, 1), lane), lanes.at[lane], x);
  define(s, result(op, 0), VALUES(x));
}

static void lower_insert(Shader *s, Op op) {
  Value x = scalar_of(s, operand(op, 0));
  int64_t position = ints_of(s->arena, op, "static_position").at[0];
  Values lanes = {};
  EACH (old, scalars_of(s, operand(op, 1))) {
    if (operand_count(op) > 2)
      old = EMIT(s, "Select", type_of(x), is_lane(s, operand(op, 2), INDEX(old)), x, old);
    PUSH(s->arena, lanes, INDEX(old) == position ? x : old);
  }
  define(s, result(op, 0), lanes);
}

static Values operand_lanes(Shader *s, Op op) {
  Values lanes = {};
  EACH (x, operands_of(s->arena, op))
    EXTEND(s->arena, lanes, scalars_of(s, x));
  return lanes;
}

static void lower_broadcast(Shader *s, Op op) {
  Values source = scalars_of(s, operand(op, 0));
  Values lanes = {};
  while (lanes.count < lanes_of(type_of(result(op, 0))))
    EXTEND(s->arena, lanes, source);
  define(s, result(op, 0), lanes);
}

static void lower_permutation(Shader *s, Op op) {
  Values source = operand_lanes(s, op);
  Values lanes = {};
  EACH (lane, ints_of(s->arena, op, "mask"))
    PUSH(s->arena, lanes, source.at[max_of(lane, 0)]);
  define(s, result(op, 0), lanes);
}

static void lower_bitcast(Shader *s, Op op) {
  Type from = element_of(type_of(operand(op, 0)));
  Type to = element_of(type_of(result(op, 0)));
  int field_bits = (int)min_of(bits_of(to), 32);
  Values fields = to_fields(s, scalars_of(s, operand(op, 0)), from, bits_of(from), field_bits);
  define(s, result(op, 0), from_fields(s, fields, field_bits, to, bits_of(to)));
}

/* Threads */

/* Without full subgroups of a chosen size, the device's subgroups may be wider than the machine's.
 * Each is then several of the machine's, side by side. */
static Value device_lane(Shader *s, Value lane) {
  int size = s->cx->machine->subgroup_size;
  lane = low_bits(s, lane, __builtin_ctz(size));
  if (uses(s, VULKAN_FULL_SUBGROUPS))
    return lane;
  Value own = built_in(s, "SubgroupLocalInvocationId", s->word);
  return EMIT(s, "BitwiseOr", s->word, EMIT(s, "BitwiseAnd", s->word, own, word(s, -size)), lane);
}

static void lower_shuffle(Shader *s, Op op) {
  need(s, VULKAN_SHUFFLE);
  Type type = type_of(result(op, 0));
  int bits = bits_of(type) > 32 ? 64 : 32;
  Value lane = device_lane(s, scalar_of(s, operand(op, 1)));
  Values words = to_fields(s, scalars_of(s, operand(op, 0)), type, bits, 32);
  EACH (own, words)
    words.at[INDEX(own)] =
        instruction(s, "spirv.GroupNonUniformShuffle", s->word, VALUES(own, lane),
                    ATTRS({"execution_scope", spirv_attr(s, "#spirv.scope<Subgroup>")}));
  define(s, result(op, 0), from_fields(s, words, 32, element_of(type), bits));
}

static void lower_barrier(Shader *s) {
  Attr scope = spirv_attr(s, "#spirv.scope<Workgroup>");
  Attr semantics =
      spirv_attr(s, format(s->arena, "#spirv.memory_semantics<AcquireRelease|WorkgroupMemory%s>",
                           s->has_memory_model ? "|MakeAvailable|MakeVisible" : ""));
  BUILD_NAMED(&s->b, "spirv.ControlBarrier",
              .attrs = ATTRS({"execution_scope", scope}, {"memory_scope", scope},
                             {"memory_semantics", semantics}));
}

/* Vulkan does not say which invocations share a subgroup, so a kernel that shuffles takes its
 * thread number from the subgroup and the lane, where it can have full subgroups. */
static Value thread_number(Shader *s, Op function, int threads) {
  int size = s->cx->machine->subgroup_size;
  if (!can_use(s, VULKAN_FULL_SUBGROUPS) || threads % size ||
      collect(s->arena, function, KVECTOR_SHUFFLE).count +
              collect(s->arena, function, KVECTOR_COOP_SUM).count ==
          0)
    return built_in(s, "LocalInvocationIndex", s->word);
  need(s, VULKAN_FULL_SUBGROUPS);
  Value first = EMIT(s, "IMul", s->word, built_in(s, "SubgroupId", s->word), word(s, size));
  return EMIT(s, "IAdd", s->word, first, built_in(s, "SubgroupLocalInvocationId", s->word));
}

/* Ops */

static void lower_op(Shader *s, Op op) {
  switch (kind_of(op)) {
  case ARITH_CONSTANT:
    lower_constant(s, op);
    break;
  case SCF_FOR:
    lower_for(s, op);
    break;
  case SCF_IF:
    lower_if(s, op);
    break;
  case SCF_WHILE:
    lower_while(s, op);
    break;
  case VECTOR_BITCAST:
    lower_bitcast(s, op);
    break;
  case VECTOR_BROADCAST:
    lower_broadcast(s, op);
    break;
  case VECTOR_EXTRACT:
    lower_extract(s, op);
    break;
  case VECTOR_FROM_ELEMENTS:
    define(s, result(op, 0), operand_lanes(s, op));
    break;
  case VECTOR_INSERT:
    lower_insert(s, op);
    break;
  case VECTOR_SHUFFLE:
    lower_permutation(s, op);
    break;
  case KVECTOR_BARRIER:
    lower_barrier(s);
    break;
  case KVECTOR_LOAD:
    lower_load(s, op);
    break;
  case KVECTOR_LOCAL:
    lower_local(s, op);
    break;
  case KVECTOR_PREFETCH:
    break;
  case KVECTOR_SHUFFLE:
    lower_shuffle(s, op);
    break;
  case KVECTOR_STORE:
    lower_store(s, op);
    break;
  default:
    if (!lower_matrix_op(s, op) && !lower_elementwise(s, op))
      fail(s->cx, location_of(op), "this '%s' is not in the final form for Vulkan", name_of(op));
  }
}

void lower_block(Shader *s, Block block) {
  Location outer = s->b.location;
  EACH_OP (op, block) {
    if (s->cx->failed || IS_NULL(op_next))
      break;
    s->b.location = location_of(op);
    lower_op(s, op);
  }
  s->b.location = outer;
}

/* Arguments */

/* Slots are declared as pairs of words, which any device can read. */
static Value declare_slots(Shader *s, const char *name, int count, const char *storage,
                           NamedAttrs attrs) {
  const char *members = "i32 [0]";
  for (int i = 1; i < 2 * count; i++)
    members = format(s->arena, "%s, i32 [%d]", members, 4 * i);
  return global(s, name, format(s->arena, "!spirv.struct<(%s), Block>", members), storage, attrs);
}

static Value read_word(Shader *s, Value slots, const char *storage, int position) {
  return read_from(s, element_at(s, slots, VALUES(word(s, position)), s->word, storage));
}

/* Sizes and offsets mostly are, which spares their kernels 64-bit integers. */
static bool is_only_narrowed(Shader *s, Value scalar) {
  EACH (user, users_of(s->arena, scalar)) {
    OpKind kind = kind_of(user);
    if ((kind != ARITH_INDEX_CAST && kind != ARITH_INDEX_CASTUI && kind != ARITH_TRUNCI) ||
        bits_of(type_of(result(user, 0))) > 32)
      return false;
  }
  return true;
}

static void read_scalar(Shader *s, Value scalar, Value slots, const char *storage, int slot) {
  Type type = type_of(scalar);
  Values words = VALUES(read_word(s, slots, storage, 2 * slot));
  if (bits_of(type) > 32 && is_only_narrowed(s, scalar)) {
    define(s, scalar, words);
    return;
  }
  if (bits_of(type) > 32)
    PUSH(s->arena, words, read_word(s, slots, storage, 2 * slot + 1));
  define(s, scalar, from_fields(s, words, 32, type, 32 * words.count));
}

static void read_arguments(Shader *s, Op function, Kernel kernel) {
  Block entry = body_of(function, 0);
  bool spills = vulkan_spills_scalars(kernel.scalar_count);
  Value pushed = declare_slots(s, "pushed", 1 + (spills ? 0 : kernel.scalar_count), "PushConstant",
                               (NamedAttrs){});
  Value dispatched = member(s, built_in(s, "WorkgroupId", vector_type(3, s->word)), 0, s->word);
  Value workgroup = EMIT(s, "IAdd", s->word, read_word(s, pushed, "PushConstant", 0), dispatched);
  s->hidden_zero = read_word(s, pushed, "PushConstant", 1);
  define(s, argument(entry, 0), VALUES(workgroup));
  define(s, argument(entry, 1), VALUES(thread_number(s, function, kernel.threads)));

  Value slots = !spills ? pushed
                        : declare_slots(s, "scalars", kernel.scalar_count, "StorageBuffer",
                                        ATTRS({"descriptor_set", word_attr(s, 0)},
                                              {"binding", word_attr(s, kernel.buffer_count)},
                                              {"non_writable", unit_attr(s->cx)}));
  for (int i = 0; i < kernel.scalar_count; i++)
    read_scalar(s, argument(entry, KERNEL_FIRST_PARAMETER + kernel.buffer_count + i), slots,
                spills ? "StorageBuffer" : "PushConstant", i + !spills);
}

/* Whether a device can bind a large buffer is for the runtime to say, but none binds 4 GiB. */
static void bind_buffers(Shader *s, Op function, Kernel kernel) {
  uint64_t large = 0;
  for (int i = 0; i < kernel.buffer_count; i++) {
    Value buffer = argument(body_of(function, 0), KERNEL_FIRST_PARAMETER + i);
    Type type = type_of(buffer);
    int64_t count = mlirShapedTypeGetDimSize(type, 0);
    if (count == DYNAMIC || count > VULKAN_LEAST_RANGE / bytes_of(type))
      large |= UINT64_C(1) << i;
    if (count > min_of(UINT32_MAX / bytes_of(type), INT32_MAX) && !s->cx->failed)
      fail(s->cx, location_of(function), "%s is larger than any device's maxStorageBufferRange",
           type_text(s->arena, type));
    declare_buffer(s, buffer, i, ints_find(kernel.aliased, i) >= 0);
  }
  if (large)
    set_attr(s->module, "kopt.large_buffers", int_attr(s->cx, (int64_t)large));
}

static bool fits_machine(Context *cx, Op function, Kernel kernel) {
  const Machine *machine = cx->machine;
  const char *limit = nullptr;
  if (bindings_of(kernel) > machine->max_buffers + VULKAN_RESERVED_BINDINGS)
    limit = "maxPerStageDescriptorStorageBuffers";
  else if (8 * kernel.scalar_count > VULKAN_MAX_SCALAR_BYTES)
    limit = "room for scalar arguments";
  return !limit || fail(cx, location_of(function), "this kernel is past the target's %s", limit);
}

static bool lower_kernel(Context *cx, Op function, Kernel kernel, bool has_memory_model) {
  if (!fits_machine(cx, function, kernel))
    return false;
  Builder b = builder_before(cx, function);
  Shader s;
  begin_shader(&s, &b, kernel.name);
  s.local_bytes = kernel.local_bytes;
  s.has_memory_model = has_memory_model;
  if (has_memory_model)
    need(&s, VULKAN_MEMORY_MODEL);
  bind_buffers(&s, function, kernel);
  read_arguments(&s, function, kernel);
  lower_block(&s, body_of(function, 0));
  if (!cx->failed)
    finish_shader(&s, kernel.threads);
  erase_op(cx->failed ? s.module : function);
  return !cx->failed;
}

bool lower_kernels_to_spirv(Context *cx, Op module) {
  Kernels kernels = kernels_of(cx, module);
  /* The kernels of a program can be joined, so they share a memory model. */
  bool has_matrices =
      cx->machine->matrix_count && collect(cx->arena, module, KVECTOR_COOP_SUM).count;
  EACH (function, kernel_functions(cx, module))
    if (!lower_kernel(cx, function, kernels.at[INDEX(function)], has_matrices))
      break;
  return !cx->failed;
}

bool pass_lower_to_spirv(Context *cx, Op module) {
  if (!begin_lowering(cx, module, BACKEND_SPIRV))
    return !cx->failed;
  return lower_kernels_to_spirv(cx, module) && lower_host_code(cx, module);
}
