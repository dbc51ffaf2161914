/* kopt-precompute: work on constants alone is done now, by compiling it for this host and running
 * it.
 *
 *   %w = arith.constant dense<...>            %scaled = arith.constant dense<...>
 *   %scaled = arith.mulf %w, %scale           %y = arith.addf %x, %scaled
 *   %y = arith.addf %x, %scaled
 *
 * A value that would be larger than the constants behind it, such as dequantised weights, is left
 * to the kernels, since reading it would cost more than making it. So is work out of all proportion
 * to them, which would hold up the compilation. */
#include "api/program.h"
#include "support/builder.h"
#include "target/target.h"

#include <math.h>

enum { WORTHWHILE_OPS = 4096 }; /* less than this hides in the kernel that reads it */
enum { FREE_OPS = 1 << 28, MOST_OPS_PER_BYTE = 1 << 13 };

/* What lies behind an op that needs nothing but constants. */
typedef struct {
  double source_bytes, work;
  bool is_wanted, is_needed; /* by the program, and by what is precomputed */
} Known;

typedef struct {
  Context *cx;
  Ops ops;
  Map known;
} Finder;

static Known *known_of(const Finder *c, Value value) {
  return map_get(&c->known, producer(value).ptr);
}

static double elements_of(Arena *arena, Type type) {
  double count = 1;
  EACH (extent, dims_of(arena, type))
    count = extent == DYNAMIC || count < 0 ? -1 : count * (double)extent;
  return count;
}

static Values inputs_of(Arena *arena, Op op) {
  Values inputs = operands_of(arena, op);
  if (region_count(op))
    EXTEND(arena, inputs, captures_of(arena, op));
  return inputs;
}

static void find_known(Finder *c, Op op) {
  Arena *arena = c->cx->arena;
  if (effect_of(op) > PURE || !result_count(op) || elements_of(arena, type_of(result(op, 0))) < 0)
    return;
  Known known = {};
  double elements = elements_of(arena, type_of(result(op, 0)));
  Values inputs = inputs_of(arena, op);
  EACH (input, inputs) {
    const Known *from = known_of(c, input);
    if (!from)
      return;
    /* Operands that come from one constant must not count it twice, so only selects add up. */
    known.source_bytes = kind_of(op) == ARITH_SELECT ? known.source_bytes + from->source_bytes
                                                     : fmax(known.source_bytes, from->source_bytes);
    known.work = fmax(known.work, from->work);
    elements = fmax(elements, elements_of(arena, type_of(input)));
  }
  if (kind_of(op) == ARITH_CONSTANT && IS_NULL(constant_of(result(op, 0))))
    known.source_bytes = elements * bytes_of(type_of(result(op, 0)));
  else if (inputs.count && kind_of(op) != KTENSOR_VIEW)
    known.work += elements;
  if (known.work > FREE_OPS + MOST_OPS_PER_BYTE * known.source_bytes)
    return;
  Known *kept = NEW(arena, Known, 1);
  *kept = known;
  map_put(&c->known, op.ptr, kept);
  PUSH(arena, c->ops, op);
}

static bool is_worth_it(const Finder *c, Value value) {
  Type type = type_of(value);
  const Known *known = known_of(c, value);
  return is_tensor(type) && kind_of(producer(value)) != KTENSOR_VIEW &&
         known->work >= WORTHWHILE_OPS && !is_index(type) && bits_of(type) == 8 * bytes_of(type) &&
         elements_of(c->cx->arena, type) * bytes_of(type) <= known->source_bytes;
}

/* The last worthwhile values on each path from the constants to the rest of the program. */
static Values choose_values(Finder *c, Op function) {
  Arena *arena = c->cx->arena;
  EACH (op, collect_all(arena, function))
    for (int i = 0; !map_get(&c->known, op.ptr) && !map_get(&c->known, parent_of(op).ptr) &&
                    i < operand_count(op);
         i++)
      if (known_of(c, operand(op, i)))
        known_of(c, operand(op, i))->is_wanted = true;
  Values chosen = {};
  for (int i = c->ops.count - 1; i >= 0; i--) {
    Op op = c->ops.at[i];
    Known *known = map_get(&c->known, op.ptr);
    bool is_chosen = known->is_wanted;
    EACH (value, results_of(arena, op))
      is_chosen = is_chosen && is_worth_it(c, value);
    if (is_chosen)
      EXTEND(arena, chosen, results_of(arena, op));
    known->is_needed |= is_chosen;
    EACH (input, inputs_of(arena, op)) {
      known_of(c, input)->is_needed |= known->is_needed;
      known_of(c, input)->is_wanted |= known->is_wanted && !is_chosen;
    }
  }
  return chosen;
}

static Op module_that_makes(const Finder *c, Values values, Location location) {
  Context *cx = c->cx;
  Op module = mlirModuleGetOperation(mlirModuleCreateEmpty(location));
  Builder top = builder_at_end(cx, body_of(module, 0), location);
  Types types = types_of(cx->arena, values);
  Type type = mlirFunctionTypeGet(cx->mlir, 0, nullptr, types.count, types.at);
  Op function = BUILD(&top, FUNC_FUNC, .regions = 1,
                      .attrs = ATTRS({"sym_name", string_attr(cx, "constants")},
                                     {"function_type", mlirTypeAttrGet(type)}));
  Builder b = add_block(&top, function, 0, (Types){});
  Map copies = {.arena = cx->arena};
  EACH (op, c->ops)
    if (((const Known *)map_get(&c->known, op.ptr))->is_needed)
      clone_op(&b, op, &copies);
  BUILD(&b, FUNC_RETURN, .operands = all_mapped(&copies, values));
  return module;
}

static void *allocate_in(void *arena, int, size_t bytes) {
  enum { ALIGNMENT = 256 };
  char *memory = arena_alloc(arena, bytes + ALIGNMENT);
  return memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
}

/* NULL if it fails, as at an index out of range, which each call will then report. */
static DLTensor *results_of_running(Context *cx, const KoptArtifact *artifact, Values values) {
  DLTensor *results = NEW(cx->arena, DLTensor, values.count);
  EACH (value, values)
    results[INDEX(value)].shape = NEW(cx->arena, int64_t, rank_of(type_of(value)));
  KoptCallOptions options = {.allocate = allocate_in, .user = cx->arena};
  KoptDevice *device = kopt_device_open((DLDevice){kDLCPU, 0}, nullptr);
  KoptInstance *instance = kopt_instance_create(artifact, device, nullptr, nullptr);
  bool ran = kopt_call(instance, 0, nullptr, 0, results, values.count, &options, nullptr);
  kopt_instance_destroy(instance);
  kopt_device_close(device);
  return ran ? results : nullptr;
}

static void precompute(Context *cx, Op function) {
  Finder c = {cx, .known = {.arena = cx->arena}};
  EACH_OP (op, body_of(function, 0))
    find_known(&c, op);
  Values values = choose_values(&c, function);
  if (!values.count)
    return;
  Op module = module_that_makes(&c, values, location_of(function));
  KoptArtifact *artifact = load_for_host(cx, module);
  erase_op(module);
  const DLTensor *results = artifact ? results_of_running(cx, artifact, values) : nullptr;
  unload_code(artifact);
  EACH (value, results ? values : (Values){}) {
    Type type = type_of(value);
    size_t bytes = (size_t)elements_of(cx->arena, type) * (size_t)bytes_of(type);
    Attr data = mlirDenseElementsAttrRawBufferGet(type, bytes, results[INDEX(value)].data);
    Builder b = builder_before(cx, producer(value));
    mlirValueReplaceAllUsesOfWith(value, result(BUILD(&b, ARITH_CONSTANT, .results = TYPES(type),
                                                      .attrs = ATTRS({"value", data})),
                                                0));
  }
  erase_dead_ops(cx, function);
}

bool pass_precompute(Context *cx, Op module) {
  EACH_OP (op, body_of(module, 0))
    if (kind_of(op) == FUNC_FUNC && !IS_NULL(body_of(op, 0)) &&
        !collect(cx->arena, op, KLOOP_RESULT).count)
      precompute(cx, op);
  return !cx->failed;
}
