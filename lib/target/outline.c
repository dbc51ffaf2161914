/* kopt-outline: each kernel becomes a function, whose parameters are what it captured, and kernels
 * that are equal but for those share one. Captured constants are copied in instead.
 *
 *   "kloop.kernel"(%n, %threads) ({          "kloop.launch"(%n) ({ vector.yield %in, %x })
 *   ^bb0(%group: i32, %thread: i32):     ->      {kernel = @f_kernel_0}
 *     ... %in ... %x ...                     func.func private @f_kernel_0(%group, %thread, %in,
 * %x)
 *
 * A check becomes a store of its message's number to the status word. The launch then has the
 * attribute `checked`, and the function takes that word before the buffers that the launch lists.
 */
#include "kloop/kloop.h"
#include "machine/machine.h"
#include "runtime/artifact.h"
#include "support/fingerprint.h"
#include "target/ptx.h"
#include "target/source/source.h"
#include "target/spirv/spirv.h"
#include "target/tables.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  Context *cx;
  Op module;
  Attrs kernels, messages;
  Map names;    /* the module's symbols */
  Map distinct; /* from a kernel's fingerprint to its function's name */
} Outliner;

typedef struct {
  Values constants, buffers, scalars;
  int64_t first_message;
  bool passes_message; /* as the last scalar */
} Captures;

static Captures sort_captures(Context *cx, Op kernel) {
  Captures captures = {};
  EACH (value, captures_of(cx->arena, kernel))
    if (is_buffer(type_of(value)))
      PUSH(cx->arena, captures.buffers, value);
    else if (!IS_NULL(producer_if(value, ARITH_CONSTANT)))
      PUSH(cx->arena, captures.constants, value);
    else if (SAME(type_of(value), element_of(type_of(value))))
      PUSH(cx->arena, captures.scalars, value);
    else
      fail(cx, location_of(kernel), "a kernel cannot capture a value of type %s",
           type_text(cx->arena, type_of(value)));
  return captures;
}

static Ints aliased_buffers(Context *cx, Values buffers, int first) {
  Ints results = {}, aliased = {};
  EACH (buffer, buffers)
    PUSH(cx->arena, results, result_behind(buffer));
  EACH (mine, results)
    EACH (other, results)
      if (mine >= 0 && mine == other && INDEX(mine) != INDEX(other)) {
        PUSH(cx->arena, aliased, first + INDEX(mine));
        break;
      }
  return aliased;
}

/* A prefetch is safe whoever writes the buffer. The first kernel has no other to overlap. */
static void find_head_start(Outliner *o, Values buffers, int first, Kernel *info) {
  EACH (buffer, buffers) {
    int position = first + INDEX(buffer);
    Op source = producer(buffer);
    if (IS_NULL(source) || ints_find(info->written, position) >= 0)
      continue;
    if (kind_of(source) == KLOOP_CONSTANT ||
        (kind_of(source) == KLOOP_BUFFER && result_behind(buffer) < 0))
      PUSH(o->cx->arena, info->settled, position);
    if (has_attr(source, "swept") && buffer_size(buffer) != DYNAMIC &&
        buffer_alignment(buffer) >= BUFFER_ALIGNMENT && o->kernels.count > 0)
      PUSH(o->cx->arena, info->swept, position);
  }
}

static Ints written_buffers(Context *cx, Block body, int count) {
  Ints written = {};
  for (int i = 0; i < count; i++)
    EACH (user, users_of(cx->arena, argument(body, KERNEL_FIRST_PARAMETER + i)))
      if (may_write_memory(user)) {
        PUSH(cx->arena, written, i);
        break;
      }
  return written;
}

int64_t local_bytes_of(Op local) {
  Type type = type_of(result(local, 0));
  int64_t bytes = mlirShapedTypeGetDimSize(type, 0) * bytes_of(type);
  return ceil_div(bytes, LOCAL_ALIGNMENT) * LOCAL_ALIGNMENT;
}

int64_t place_local(Op local, int64_t *end) {
  int64_t at = int_of(local, "at", *end);
  *end = max_of(*end, at + local_bytes_of(local));
  return at;
}

int64_t cluster_of(Arena *arena, Op kernel) {
  int64_t members = 1;
  EACH (barrier, collect(arena, kernel, KVECTOR_BARRIER))
    members = max_of(members, int_of(barrier, "cluster", 1));
  return members;
}

static int64_t number_message(Outliner *o, Op check) {
  return add_message(o->cx, &o->messages, check, string_of(o->cx->arena, check, "message"));
}

/* Kernels that differ only in their messages can be one, if a scalar says where those start. The
 * module's first has none, and nor has one whose scalars might then pass the machine's limit. */
static void pass_first_message(Outliner *o, Op kernel, Op check, Captures *captures) {
  bool is_first = o->messages.count == 0;
  captures->first_message = number_message(o, check);
  if (is_first || captures->scalars.count > 0)
    return;
  Builder b = builder_before(o->cx, kernel);
  captures->passes_message = true;
  PUSH(b.arena, captures->scalars, int_constant(&b, int_type(b.cx, 32), captures->first_message));
}

/* `first` is the number of the kernel's first message, and `given` the argument that holds it, if
 * there is one. */
static void store_status(Outliner *o, Op check, Value status, int64_t first, Value given) {
  Context *cx = o->cx;
  Builder b = builder_before(cx, check);
  int64_t number = number_message(o, check);
  Value failed = binary(&b, ARITH_XORI, operand(check, 0), bool_constant(&b, true));
  Value value = int_constant(&b, int_type(cx, 32), number - (IS_NULL(given) ? 0 : first));
  value = IS_NULL(given) ? value : binary(&b, ARITH_ADDI, value, given);
  BUILD(&b, KVECTOR_STORE, .operands = VALUES(value, status, zero_of(&b, int_type(cx, 32)), failed),
        .attrs = ATTRS({"align", int_attr(cx, 4)}));
  erase_op(check);
}

/* Gives the kernel's block an argument, or a constant, for everything that it uses from outside. */
static void close_body(Outliner *o, Op kernel, Captures captures, Ops checks) {
  Context *cx = o->cx;
  Block body = body_of(kernel, 0);
  Location at = location_of(kernel);
  Map inside = {.arena = cx->arena};
  Type word = mlirMemRefTypeContiguousGet(int_type(cx, 32), 1, (int64_t[]){1}, (Attr){nullptr});
  Value status = checks.count ? mlirBlockAddArgument(body, word, at) : NO_VALUE;
  EACH (value, captures.buffers)
    map_value(&inside, value, mlirBlockAddArgument(body, type_of(value), at));
  EACH (value, captures.scalars)
    map_value(&inside, value, mlirBlockAddArgument(body, type_of(value), at));
  Builder b = builder_before(cx, mlirBlockGetFirstOperation(body));
  EACH (value, captures.constants)
    clone_op(&b, producer(value), &inside);
  EACH (op, collect_all(cx->arena, kernel))
    for (int i = 0; !SAME(op, kernel) && i < operand_count(op); i++)
      if (!SAME(mapped(&inside, operand(op, i)), operand(op, i)))
        mlirOperationSetOperand(op, i, mapped(&inside, operand(op, i)));
  Value given = captures.passes_message ? mapped(&inside, LAST(captures.scalars)) : NO_VALUE;
  EACH (check, checks)
    store_status(o, check, status, captures.first_message, given);
}

/* Where the name of the function for such a kernel is kept. */
static const char **function_like(Outliner *o, Block body, Kernel kernel) {
  Fingerprint f = new_fingerprint(arena_create());
  note_word(&f, kernel_attr(o->cx, kernel).ptr);
  note_block(&f, body);
  const char **name = (const char **)slot_of(&o->distinct, &f);
  arena_destroy(f.arena);
  return name;
}

static const char *fresh_name(Outliner *o, Op function) {
  Arena *arena = o->cx->arena;
  const char *name =
      format(arena, "%s_kernel_%d", identifier_for(arena, string_of(arena, function, "sym_name")),
             o->kernels.count);
  while (map_find(&o->names, name, strlen(name)))
    name = format(arena, "%s_", name);
  return name;
}

static void move_to_function(Outliner *o, Op kernel, const char *name) {
  Context *cx = o->cx;
  Block body = body_of(kernel, 0);
  Types inputs = types_of(cx->arena, arguments_of(cx->arena, body));
  Type type = mlirFunctionTypeGet(cx->mlir, inputs.count, inputs.at, 0, nullptr);
  Builder b = builder_at_end(cx, body_of(o->module, 0), location_of(kernel));
  Op function = BUILD(&b, FUNC_FUNC, .regions = 1,
                      .attrs = ATTRS({"sym_name", string_attr(cx, name)},
                                     {"function_type", mlirTypeAttrGet(type)},
                                     {"sym_visibility", string_attr(cx, "private")},
                                     {"kopt.kernel", int_attr(cx, o->kernels.count)},
                                     {"kopt.resident", attr_of(kernel, "resident")}));
  mlirRegionTakeBody(mlirOperationGetRegion(function, 0), mlirOperationGetRegion(kernel, 0));
  erase_op(terminator_of(body));
  b.block = body;
  BUILD(&b, FUNC_RETURN);
}

static bool check_limit(Context *cx, Op kernel, const char *what, int64_t needed, int64_t limit) {
  return needed <= limit ||
         fail(cx, location_of(kernel), "the kernel needs %" PRId64 " %s, but %s has %" PRId64,
              needed, what, cx->machine->name, limit);
}

static bool measure(Context *cx, Op kernel, Captures captures, bool checked, Kernel *info) {
  int64_t threads, local_bytes = 0;
  if (form_of(kernel) != FORM_THREADS || operand_count(kernel) != 2 ||
      !match_int(operand(kernel, 1), &threads) || threads < 1)
    return fail(cx, location_of(kernel), "the kernel is not in the final form");
  EACH (local, collect(cx->arena, kernel, KVECTOR_LOCAL))
    place_local(local, &local_bytes);
  *info = (Kernel){.name = "",
                   .threads = (int)threads,
                   .local_bytes = (int)local_bytes,
                   .buffer_count = checked + captures.buffers.count,
                   .scalar_count = captures.scalars.count};
  return check_limit(cx, kernel, "threads in a workgroup", threads, cx->machine->max_threads) &&
         check_limit(cx, kernel, "bytes of local memory", local_bytes, cx->machine->local_bytes) &&
         check_registers(cx, kernel, threads);
}

/* Workgroups that start early crowd onto the cores that the last kernel leaves free, and stay
 * there. A long kernel that has a core for each workgroup claims it, by more than half its local
 * memory. */
static void claim_cores(const Machine *machine, Op kernel, Values buffers, Kernel *info) {
  enum { LONG_SHARE = 16 }; /* its buffers are larger than the cache over this */
  double bytes = 0;
  EACH (buffer, buffers)
    bytes += (double)max_of(buffer_size(buffer), 0) * bytes_of(type_of(buffer));
  int64_t workgroups;
  if (match_int(operand(kernel, 0), &workgroups) && workgroups <= machine->cores &&
      2 * workgroups > machine->cores && bytes > (double)machine->cache_bytes / LONG_SHARE)
    info->local_bytes = (int)max_of(info->local_bytes, machine->local_bytes / 2 + LOCAL_ALIGNMENT);
}

static void outline_kernel(Outliner *o, Op function, Op kernel, bool only_one) {
  Context *cx = o->cx;
  Captures captures = sort_captures(cx, kernel);
  Ops checks = collect(cx->arena, kernel, KVECTOR_CHECK);
  bool checked = checks.count > 0;
  if (checked)
    pass_first_message(o, kernel, checks.at[0], &captures);
  Kernel info = {};
  if (cx->failed || !measure(cx, kernel, captures, checked, &info))
    return;
  close_body(o, kernel, captures, checks);
  info.written = written_buffers(cx, body_of(kernel, 0), info.buffer_count);
  info.maps = number_tile_maps(cx, kernel, KERNEL_FIRST_PARAMETER);
  info.aliased = aliased_buffers(cx, captures.buffers, checked);
  if (machine_has(cx->machine, HAS_LAUNCH_OVERLAP)) {
    find_head_start(o, captures.buffers, checked, &info);
    if (o->kernels.count > 0)
      claim_cores(cx->machine, kernel, captures.buffers, &info);
  }
  const char *unshared = nullptr;
  const char **name = only_one ? &unshared : function_like(o, body_of(kernel, 0), info);
  if (!*name) {
    info.name = *name = fresh_name(o, function);
    move_to_function(o, kernel, *name);
    PUSH(cx->arena, o->kernels, kernel_attr(cx, info));
  }

  Builder b = builder_before(cx, kernel);
  Attr symbol = mlirFlatSymbolRefAttrGet(cx->mlir, mlirStringRefCreateFromCString(*name));
  Op launch = BUILD(
      &b, KLOOP_LAUNCH, .operands = VALUES(operand(kernel, 0)), .regions = 1,
      .attrs = ATTRS({"kernel", symbol}, {"checked", checked ? unit_attr(cx) : (Attr){nullptr}}));
  Builder arguments = add_block(&b, launch, 0, (Types){});
  EXTEND(cx->arena, captures.buffers, captures.scalars);
  yield(&arguments, captures.buffers);
  erase_op(kernel);
}

bool pass_outline(Context *cx, Op module) {
  Ops kernels = is_lowered(module) ? (Ops){} : collect(cx->arena, module, KLOOP_KERNEL);
  if (kernels.count == 0)
    return true;
  Outliner o = {cx,
                module,
                array_of(cx, module, "kopt.kernels"),
                array_of(cx, module, "kopt.messages"),
                {.arena = cx->arena},
                {.arena = cx->arena}};
  EACH_OP (op, body_of(module, 0)) {
    char *name = (char *)string_of(cx->arena, op, "sym_name");
    if (name)
      *map_slot(&o.names, name, strlen(name)) = name;
  }
  Map skews = {.arena = cx->arena};
  EACH (kernel, kernels) {
    Op function = enclosing(kernel, FUNC_FUNC);
    if (IS_NULL(function))
      return fail(cx, location_of(kernel), "a kernel must be in a function");
    if (cx->machine->backend == BACKEND_SPIRV)
      skew_unaligned_buffers(cx, kernel, &skews);
    outline_kernel(&o, function, kernel, kernels.count == 1);
    if (cx->failed)
      return false;
  }
  set_attr(module, "kopt.kernels", array_attr(cx, o.kernels));
  if (o.messages.count)
    set_attr(module, "kopt.messages", array_attr(cx, o.messages));
  return true;
}

Ops kernel_functions(Context *cx, Op module) {
  Kernels kernels = kernels_of(cx, module);
  Ops functions = {};
  EACH_OP (op, body_of(module, 0))
    if (kind_of(op) == FUNC_FUNC && has_attr(op, "kopt.kernel"))
      PUSH(cx->arena, functions, op);
  bool listed = functions.count == kernels.count;
  for (int i = 0; listed && i < kernels.count; i++) {
    Block body = body_of(functions.at[i], 0);
    listed = !IS_NULL(body) && argument_count(body) == KERNEL_FIRST_PARAMETER +
                                                           kernels.at[i].buffer_count +
                                                           kernels.at[i].scalar_count;
  }
  if (!listed)
    fail(cx, location_of(module), "kopt.kernels does not describe the module's kernels");
  return listed ? functions : (Ops){};
}

bool begin_lowering(Context *cx, Op module, Backend backend) {
  static const char *const names[] = {"llvm", "nvvm", "spirv"};
  if (is_lowered(module))
    return false;
  if (cx->machine->backend != backend)
    return fail(cx, location_of(module), "the target %s needs kopt-lower-to-%s", cx->machine->name,
                names[cx->machine->backend]);
  return pass_outline(cx, module);
}

bool pass_lower(Context *cx, Op module) {
  if (option_of(cx, "nvrtc") && !attach_cubin(cx, module))
    return false;
  switch (cx->machine->backend) {
  case BACKEND_LLVM:
    return pass_lower_to_llvm(cx, module);
  case BACKEND_NVVM:
    return pass_lower_to_nvvm(cx, module);
  default:
    return pass_lower_to_spirv(cx, module);
  }
}
