/* kopt-lower-to-nvvm. A kernel becomes an `llvm.func` marked `nvvm.kernel`, on pointers to global
 * memory. Its local buffers are offsets in the dynamic shared memory, which unlike the static may
 * pass 48 KB. LLVM has no predicated loads and stores, so masked ones are inline PTX:
 *
 *   "kvector.load"(%in, %i, %mask)   ->   mov.b32 $0, 0; @$2 ld.global.nc.b32 $0, [$1];
 */
#include "runtime/artifact.h"
#include "support/jobs.h"
#include "target/head_start.h"
#include "target/llvm/lowering.h"
#include "target/ptx.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

enum { CLUSTER_SPACE = 7 };

static const char shared_memory[] = "kopt_shared";

typedef struct {
  Lowering base;
  Kernel kernel;
  int64_t local_bytes;
  HeadStart start;
} CudaLowering;

static bool is_shared(Value address) {
  return mlirLLVMPointerTypeGetAddressSpace(type_of(address)) == SHARED_SPACE;
}

/* Nothing writes it while the kernel runs, so it may be read through the non-coherent cache. */
static bool is_read_only(const CudaLowering *cuda, Op access) {
  Value buffer = access_of(access).buffer;
  if (!mlirValueIsABlockArgument(buffer))
    return false;
  int64_t position = mlirBlockArgumentGetArgNumber(buffer) - KERNEL_FIRST_PARAMETER;
  /* ptxas moves such loads across the wait for the last kernel, in either direction. */
  if (machine_has(cuda->base.cx->machine, HAS_LAUNCH_OVERLAP))
    return !map_get(&cuda->start.early, access.ptr) &&
           ints_find(cuda->kernel.settled, position) >= 0;
  return ints_find(cuda->kernel.written, position) < 0 &&
         ints_find(cuda->kernel.aliased, position) < 0;
}

/* An access in PTX's terms: 1, 2 or 4 registers. A single byte takes a register of 16 bits. */
typedef struct {
  int count;
  Type in_memory, in_register;
  const char *letter;    /* of a register's constraint */
  const char *suffix;    /* .v4.b32 */
  const char *registers; /* {$0, $1, $2, $3} */
} Words;

static Words words_of(Context *cx, Type type) {
  int bytes = (int)lanes_of(type) * bytes_of(type);
  int bits = (int)min_of(8 * (int64_t)bytes, max_of(32, bits_of(type)));
  Words words = {8 * bytes / bits,
                 int_type(cx, bits),
                 int_type(cx, (int)max_of(bits, 16)),
                 bits == 64   ? "l"
                 : bits == 32 ? "r"
                              : "h",
                 format(cx->arena, ".b%d", bits),
                 "$0"};
  if (words.count > 1) {
    words.suffix = format(cx->arena, ".v%d%s", words.count, words.suffix);
    words.registers = words.count == 2 ? "{$0, $1}" : "{$0, $1, $2, $3}";
  }
  return words;
}

static Value load_by_ptx(Lowering *l, LoweredAccess access, bool read_only) {
  Arena *arena = l->cx->arena;
  Words words = words_of(l->cx, access.type);
  const char *text = "", *constraints = "";
  Types fields = {};
  for (int i = 0; i < words.count; i++) {
    text = format(arena, "%smov.b%d $%d, 0; ", text, bits_of(words.in_register), i);
    constraints = format(arena, "%s=&%s,", constraints, words.letter);
    PUSH(arena, fields, words.in_register);
  }
  const char *space = is_shared(access.address) ? "shared" : read_only ? "global.nc" : "global";
  text = format(arena, "%s@$%d ld.%s%s %s, [$%d];", text, words.count + 1, space, words.suffix,
                words.registers, words.count);
  constraints = format(arena, "%sl,b%s", constraints, read_only ? "" : ",~{memory}");
  Type type = words.count == 1
                  ? words.in_register
                  : mlirLLVMStructTypeLiteralGet(l->cx->mlir, fields.count, fields.at, false);
  Value loaded = inline_assembly(l, text, constraints, VALUES(access.address, access.mask), type);
  if (words.count == 1)
    return llvm_cast(l, "llvm.bitcast", llvm_resize(l, loaded, words.in_memory, false),
                     access.type);
  Values parts = {};
  for (int i = 0; i < words.count; i++)
    PUSH(arena, parts,
         llvm_op(l, "llvm.extractvalue", VALUES(loaded), words.in_register,
                 ATTRS({"position", ints_attr(l->cx, INTS(i))})));
  return llvm_cast(l, "llvm.bitcast", llvm_vector(l, parts), access.type);
}

static void store_by_ptx(Lowering *l, LoweredAccess access, bool streaming) {
  Arena *arena = l->cx->arena;
  Words words = words_of(l->cx, access.type);
  Value all =
      llvm_cast(l, "llvm.bitcast", access.value,
                words.count == 1 ? words.in_memory : vector_type(words.count, words.in_memory));
  Values operands = {};
  const char *constraints = "";
  for (int i = 0; i < words.count; i++) {
    Value word = words.count == 1 ? all : llvm_lane(l, all, llvm_i32(l, i));
    PUSH(arena, operands, llvm_resize(l, word, words.in_register, false));
    constraints = format(arena, "%s%s,", constraints, words.letter);
  }
  PUSH(arena, operands, access.address);
  PUSH(arena, operands, IS_NULL(access.mask) ? llvm_int(l, int_type(l->cx, 1), 1) : access.mask);
  const char *space = is_shared(access.address) ? "shared" : streaming ? "global.cs" : "global";
  inline_assembly(l,
                  format(arena, "@$%d st.%s%s [$%d], %s;", words.count + 1, space, words.suffix,
                         words.count, words.registers),
                  format(arena, "%sl,b,~{memory}", constraints), operands, NO_TYPE);
}

/* From the local memory of another workgroup of the cluster. */
static Value load_remote(Lowering *l, LoweredAccess access, int64_t rank) {
  Type remote = pointer_type(l->cx, CLUSTER_SPACE);
  Value address = llvm_intrinsic(l, "llvm.nvvm.mapa.shared.cluster",
                                 VALUES(access.address, llvm_i32(l, (int)rank)), remote);
  return llvm_load(l, address, access.type, access.align, nullptr);
}

/* The barrier is what asks for clusters. */
static void lower_barrier(Lowering *l, Op op) {
  int64_t members = int_of(op, "cluster", 0);
  if (!members) {
    llvm_op(l, "nvvm.barrier0", NO_VALUES, NO_TYPE, NO_ATTRS);
    return;
  }
  set_attr(l->function, "nvvm.cluster_dim", i32s_attr(l->cx, INTS(members, 1, 1)));
  inline_assembly(l, CLUSTER_BARRIER, "~{memory}", NO_VALUES, NO_TYPE);
}

static void lower_memory(CudaLowering *cuda, Op op) {
  Lowering *l = &cuda->base;
  LoweredAccess access = lower_access(l, op);
  int64_t bytes = lanes_of(access.type) * bytes_of(access.type);
  bool masked = !IS_NULL(access.mask), streaming = has_attr(op, "streaming");
  bool read_only = is_read_only(cuda, op);
  if (is_vector(type_of(access.address)) || (masked && is_vector(type_of(access.mask))) ||
      !is_power_of_two(bytes) || bytes > min_of(access.align, l->cx->machine->vector_bytes))
    fail(l->cx, location_of(op),
         "an access on %s needs a scalar offset and mask, and an aligned "
         "power of two of bytes, at most %d",
         l->cx->machine->name, l->cx->machine->vector_bytes);
  else if (has_attr(op, "rank"))
    bind(l, op, load_remote(l, access, int_of(op, "rank", 0)));
  else if (is_load(op) && masked)
    bind(l, op, load_by_ptx(l, access, read_only));
  else if (is_load(op))
    bind(l, op,
         llvm_load(l, access.address, access.type, bytes, read_only ? "invariant" : nullptr));
  else if (masked || streaming)
    store_by_ptx(l, access, streaming);
  else
    llvm_store(l, access.value, access.address, bytes, nullptr);
}

static Value shuffle_word(Lowering *l, Value word, Value lane) {
  return llvm_intrinsic(l, "llvm.nvvm.shfl.sync.idx.i32",
                        VALUES(llvm_i32(l, -1), word, lane, llvm_i32(l, 31)), type_of(word));
}

static Value lower_shuffle(Lowering *l, Value x, Value lane) {
  Type type = type_of(x), i32 = int_type(l->cx, 32), bits = int_type(l->cx, bits_of(type));
  if (bits_of(type) <= 32) {
    Value word = llvm_resize(l, llvm_cast(l, "llvm.bitcast", x, bits), i32, false);
    return from_word(l, shuffle_word(l, word, lane), type);
  }
  Value halves = llvm_cast(l, "llvm.bitcast", x, vector_type(2, i32));
  Value low = shuffle_word(l, llvm_lane(l, halves, llvm_i32(l, 0)), lane);
  Value high = shuffle_word(l, llvm_lane(l, halves, llvm_i32(l, 1)), lane);
  return llvm_cast(l, "llvm.bitcast", llvm_vector(l, VALUES(low, high)), type);
}

static Value lower_approximation(Lowering *l, Op op) {
  static const char *const intrinsics[][2] = {
      {"exp2", "llvm.nvvm.ex2.approx.ftz"},
      {"log2", "llvm.nvvm.lg2.approx.ftz.f"},
      {"reciprocal", "llvm.nvvm.rcp.approx.ftz.f"},
      {"rsqrt", "llvm.nvvm.rsqrt.approx.ftz.f"},
  };
  const char *function = string_of(l->cx->arena, op, "function");
  int row = 0;
  while (row < COUNT(intrinsics) - 1 && strcmp(function, intrinsics[row][0]) != 0)
    row++;
  Value x = lowered(l, op, 0);
  bool scalar = !is_vector(type_of(x));
  Values lanes = {};
  for (int i = 0; i < lanes_of(type_of(x)); i++) {
    Value lane = scalar ? x : llvm_lane(l, x, llvm_i32(l, i));
    PUSH(l->cx->arena, lanes, llvm_intrinsic(l, intrinsics[row][1], VALUES(lane), type_of(lane)));
  }
  return scalar ? lanes.at[0] : llvm_vector(l, lanes);
}

static Value lower_local(CudaLowering *cuda, Op op) {
  Lowering *l = &cuda->base;
  Value base = llvm_op(l, "llvm.mlir.addressof", NO_VALUES, pointer_type(l->cx, SHARED_SPACE),
                       ATTRS({"global_name", symbol_attr(l->cx, shared_memory)}));
  return llvm_byte_address(l, base, place_local(op, &cuda->local_bytes));
}

static void lower_prefetch(Lowering *l, Op op) {
  Value address = lower_address(l, operand(op, 0), operand(op, 1));
  if (!is_shared(address))
    inline_assembly(l, "prefetch.global.L2 [$0];", "l", VALUES(address), NO_TYPE);
}

static bool lower_cuda_op(Lowering *l, Op op) {
  CudaLowering *cuda = (CudaLowering *)l;
  if (map_get(&cuda->start.waits, op.ptr))
    wait_for_last_kernel(l);
  switch (kind_of(op)) {
  case KVECTOR_LOAD:
  case KVECTOR_STORE:
    lower_memory(cuda, op);
    return true;
  case KVECTOR_PREFETCH:
    lower_prefetch(l, op);
    return true;
  case KVECTOR_LOCAL:
    bind(l, op, lower_local(cuda, op));
    return true;
  case KVECTOR_BARRIER:
    if (!lower_ptx(l, op))
      lower_barrier(l, op);
    return true;
  case KVECTOR_SHUFFLE:
    bind(l, op, lower_shuffle(l, lowered(l, op, 0), lowered(l, op, 1)));
    return true;
  case KVECTOR_APPROXIMATE:
    bind(l, op, lower_approximation(l, op));
    return true;
  case ARITH_EXTF:
  case ARITH_TRUNCF: {
    Value converted = lower_bfloat(l, op);
    if (!IS_NULL(converted))
      bind(l, op,
           llvm_cast(l, "llvm.bitcast", converted, lowered_type(l->cx, type_of(result(op, 0)))));
    return !IS_NULL(converted);
  }
  default:
    return lower_ptx(l, op);
  }
}

/* Tells LLVM the register's range, from which it knows that sums and products of it do not wrap. */
static void bind_register(Lowering *l, Value old, const char *name, int64_t end) {
  Context *cx = l->cx;
  Attr range = parsed_attr(cx, format(cx->arena, "#llvm.constant_range<i32, 0, %d>", (int)end));
  Value id = llvm_op(l, name, NO_VALUES, int_type(cx, 32), ATTRS({"range", range}));
  map_value(&l->values, old, llvm_resize(l, id, lowered_type(cx, type_of(old)), false));
}

/* Products that stream their operands from memory need all their loads in flight. Left to itself,
 * ptxas would save registers by moving each load down to its use. */
static bool streams_products(Arena *arena, Op function) {
  return collect(arena, function, KVECTOR_MMA).count &&
         !collect(arena, function, KVECTOR_MATRIX_LOAD).count &&
         !collect(arena, function, KVECTOR_AWAIT).count;
}

/* The copy engine reads a tile map where it lies, among the parameters. */
static void pass_maps_by_value(Lowering *l, int maps) {
  Context *cx = l->cx;
  Attrs attrs = array_of(cx, l->function, "arg_attrs");
  Attr bytes = mlirTypeAttrGet(mlirLLVMArrayTypeGet(int_type(cx, 8), TILE_MAP_BYTES));
  for (int i = 0; i < maps; i++)
    attrs.at[i] = dictionary_attr(cx, ATTRS({"llvm.byval", bytes},
                                            {"llvm.align", int_attr(cx, TILE_MAP_ALIGNMENT)},
                                            {"nvvm.grid_constant", unit_attr(cx)}));
  set_attr(l->function, "arg_attrs", array_attr(cx, attrs));
}

static void lower_kernel(Context *cx, Op function, Kernel kernel) {
  CudaLowering cuda = {.base = {.cx = cx, .lower_own = lower_cuda_op}, .kernel = kernel};
  Lowering *l = &cuda.base;
  int maps = kernel.maps.count / TILE_MAP_FIELDS;
  Types parameters = {};
  while (parameters.count < maps)
    PUSH(cx->arena, parameters, pointer_type(cx, GENERIC_SPACE));
  EXTEND(cx->arena, parameters, kernel_parameters(cx, function, GLOBAL_SPACE));
  if (8 * (parameters.count - maps) + TILE_MAP_BYTES * maps > cx->machine->max_parameter_bytes)
    fail(cx, location_of(function), "the kernel has %d parameters, but %s allows %d",
         parameters.count, cx->machine->name, cx->machine->max_parameter_bytes / 8);
  begin_function(l, function, kernel.name, parameters);
  bind_parameters(l, function, kernel);
  pass_maps_by_value(l, maps);
  set_attr(l->function, "nvvm.kernel", unit_attr(cx));
  /* ptxas does again what LLVM's strength reductions do, and they take up to two thirds of its
   * time. */
  set_attr(l->function, "optimize_none", unit_attr(cx));
  set_attr(l->function, "no_inline", unit_attr(cx));
  set_attr(l->function, "nvvm.reqntid", i32s_attr(cx, INTS(kernel.threads, 1, 1)));
  int resident = (int)int_of(function, "kopt.resident", 0);
  if (resident > 0 || streams_products(cx->arena, function) ||
      collect(cx->arena, function, KVECTOR_REGISTERS).count)
    set_attr(l->function, "nvvm.minctasm", i32_attr(cx, (int)max_of(resident, 1)));
  Block body = body_of(function, 0);
  bind_register(l, argument(body, 0), "nvvm.read.ptx.sreg.ctaid.x", INT32_MAX);
  bind_register(l, argument(body, 1), "nvvm.read.ptx.sreg.tid.x", kernel.threads);
  bool overlaps = machine_has(cx->machine, HAS_LAUNCH_OVERLAP);
  if (overlaps) {
    cuda.start = take_head_start(cx, body, kernel);
    overlap_launches(l, body, kernel);
  }
  lower_ops(l, body);
  if (overlaps && !cuda.start.always_waits)
    wait_for_last_kernel(l);
  llvm_return(l);
}

typedef struct {
  Kernel kernel;
  Visit visit;
} KernelJob;

static void lower_visitor(Context *own, int number, void *user) {
  KernelJob *job = (KernelJob *)user + number;
  lower_kernel(own, job->visit.ops.at[0], job->kernel);
  /* The new function was put before the old one, and goes home in its place. */
  job->visit.ops.at[0] = mlirBlockGetFirstOperation(body_of(job->visit.module, 0));
}

static bool lower_kernels(Context *cx, Op module) {
  Kernels kernels = kernels_of(cx, module);
  Ops functions = kernel_functions(cx, module);
  KernelJob *jobs = NEW(cx->arena, KernelJob, functions.count);
  /* From the last, so that none remembers its place by a function that will be gone. */
  for (int i = functions.count - 1; i >= 0; i--)
    jobs[i] = (KernelJob){kernels.at[i], begin_visit(cx, SLICE(functions, i, 1))};
  run_jobs(cx, functions.count, lower_visitor, jobs);
  for (int i = 0; i < functions.count; i++)
    end_visit(jobs[i].visit);
  return !cx->failed;
}

static void declare_shared_memory(Context *cx, Op module) {
  Builder b = builder_at_end(cx, body_of(module, 0), location_of(module));
  BUILD_NAMED(&b, "llvm.mlir.global", .regions = 1,
              .attrs =
                  ATTRS({"sym_name", string_attr(cx, shared_memory)},
                        {"global_type", mlirTypeAttrGet(mlirLLVMArrayTypeGet(int_type(cx, 8), 0))},
                        {"linkage", mlirLLVMLinkageAttrGet(cx->mlir, MlirLLVMLinkageExternal)},
                        {"addr_space", i32_attr(cx, SHARED_SPACE)},
                        {"alignment", int_attr(cx, SHARED_ALIGNMENT)},
                        {"kopt.kernel", int_attr(cx, EVERY_KERNEL)}));
}

bool pass_lower_to_nvvm(Context *cx, Op module) {
  if (!begin_lowering(cx, module, BACKEND_NVVM))
    return !cx->failed;
  load_dialect(cx, "llvm");
  load_dialect(cx, "nvvm");
  if (!lower_kernels(cx, module) || !lower_host_code(cx, module))
    return false;
  declare_shared_memory(cx, module);
  return true;
}
