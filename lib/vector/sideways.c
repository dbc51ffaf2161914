/* kopt-fuse-sideways: small kernels that do not wait for one another share a launch. Each keeps its
 * own code, and gets a range of the workgroups.
 *
 *   kernel(96, 256) { q }             kernel(96 + 24, 256) {
 *   kernel(1, 64) { uses q }    ->      if %group < 96 { q } else if %thread < 128 { k } }
 *   kernel(24, 128) { k }             kernel(1, 64) { uses q }
 *
 * A kernel moves up past a few others, to the first launch that has room for it. */
#include "kloop/kloop.h"
#include "machine/machine.h"

enum {
  LOOK_BACK = 4, /* launches */
  MOST_MEMBERS = 8,
  MOST_OPS = 1 << 13,
  LIGHT_OPS = 128,
  MOST_PARAMETERS = 64,
  MOST_LOCAL_BYTES = 48 << 10,
  ROOMY_THREADS = 256, /* up to here, a workgroup's size takes no registers from its threads */
};

typedef struct {
  Ops kernels;
  Map read, written; /* memories */
  int64_t threads, ops, parameters, local_bytes;
  bool is_small, is_light;
} Launch;
typedef LIST(Launch *) Launches;

/* What a kernel needs */

/* Equal for buffers that may be one. */
static const void *memory_of(Value buffer) {
  int64_t result = result_behind(buffer);
  return result < 0 ? buffer.ptr : (const void *)(intptr_t)(result + 1);
}

typedef struct {
  const void *memory;
  bool writes;
} Touch;
typedef LIST(Touch) Touches;

static Touches touches_of(Arena *arena, Op kernel) {
  Touches touches = {};
  EACH (op, collect_all(arena, kernel))
    EACH (used, operands_of(arena, op))
      if (is_buffer(type_of(used)) && !is_defined_in(used, kernel))
        PUSH(arena, touches, (Touch){memory_of(used), may_write_memory(op)});
  return touches;
}

static int64_t constant_operand(Op kernel, int i) {
  int64_t value;
  return match_int(operand(kernel, i), &value) ? value : -1;
}

/* A small one is a single wave, with no clusters and no signals, which expect the launch to be
 * theirs. A light one is a few ops without loops or local memory, which any thread has room for. */
static Launch *launch_of(Context *cx, Op kernel) {
  Launch *launch = NEW(cx->arena, Launch, 1);
  launch->read = launch->written = (Map){.arena = cx->arena};
  PUSH(cx->arena, launch->kernels, kernel);
  int64_t workgroups = constant_operand(kernel, 0);
  launch->threads = constant_operand(kernel, 1);
  launch->is_small =
      workgroups > 0 &&
      workgroups <= (int64_t)cx->machine->cores * cx->machine->threads_per_core / launch->threads;
  launch->is_light = workgroups > 0;
  EACH (value, captures_of(cx->arena, kernel))
    launch->parameters += IS_NULL(producer_if(value, ARITH_CONSTANT));
  EACH (op, collect_all(cx->arena, kernel)) {
    launch->ops++;
    launch->is_small &= !has_attr(op, "cluster") && kind_of(op) != KVECTOR_RESET;
    launch->is_light &= launch->ops <= LIGHT_OPS && !has_attr(op, "cluster") &&
                        kind_of(op) != SCF_FOR && kind_of(op) != KVECTOR_LOCAL;
    if (!launch->is_small && !launch->is_light)
      break;
    if (kind_of(op) == KVECTOR_LOCAL)
      launch->local_bytes += buffer_size(result(op, 0)) * bytes_of(type_of(result(op, 0)));
  }
  return launch;
}

/* Choosing */

static bool must_follow(Touches touches, const Launch *earlier) {
  EACH (touch, touches)
    if (map_get(&earlier->written, touch.memory) ||
        (touch.writes && map_get(&earlier->read, touch.memory)))
      return true;
  return false;
}

static bool has_room(const Launch *launch, const Launch *joiner) {
  bool rides = launch->is_light && joiner->is_light && (launch->is_small || joiner->is_small) &&
               launch->threads == joiner->threads;
  return (rides || (launch->is_small && joiner->is_small)) &&
         launch->kernels.count < MOST_MEMBERS && launch->ops + joiner->ops <= MOST_OPS &&
         launch->parameters + joiner->parameters <= MOST_PARAMETERS &&
         launch->local_bytes + joiner->local_bytes <= MOST_LOCAL_BYTES &&
         (launch->threads == joiner->threads ||
          max_of(launch->threads, joiner->threads) <= ROOMY_THREADS);
}

/* The host's ops on the way move up too, since the kernel may use them. */
static void join(Arena *arena, Launch *launch, const Launch *joiner) {
  Op first = launch->kernels.at[0], kernel = joiner->kernels.at[0];
  for (Op op = next_op(first), next; !SAME(op, kernel); op = next) {
    next = next_op(op);
    if (kind_of(op) != KLOOP_KERNEL)
      mlirOperationMoveBefore(op, first);
  }
  mlirOperationMoveAfter(kernel, LAST(launch->kernels));
  PUSH(arena, launch->kernels, kernel);
  launch->threads = max_of(launch->threads, joiner->threads);
  launch->is_small &= joiner->is_small;
  launch->is_light &= joiner->is_light;
  launch->ops += joiner->ops;
  launch->parameters += joiner->parameters;
  launch->local_bytes += joiner->local_bytes;
}

/* Launches before `fence` are out of reach. */
static void place_kernel(Context *cx, Launches *launches, int fence, Op kernel) {
  Touches touches = touches_of(cx->arena, kernel);
  Launch *own = launch_of(cx, kernel), *home = own;
  for (int i = launches->count - 1; i >= max_of(fence, launches->count - LOOK_BACK); i--) {
    if (must_follow(touches, launches->at[i]))
      break;
    home = has_room(launches->at[i], own) ? launches->at[i] : home;
  }
  if (home == own)
    PUSH(cx->arena, *launches, own);
  else
    join(cx->arena, home, own);
  EACH (touch, touches)
    map_put(touch.writes ? &home->written : &home->read, touch.memory, home);
}

static bool only_prepares(Op op) {
  OpKind kind = kind_of(op);
  return has_prefix(op, "arith.") || kind == TENSOR_DIM || kind == KLOOP_ALLOC ||
         kind == KLOOP_BUFFER || kind == KLOOP_CONSTANT || kind == KLOOP_RESULT;
}

static void find_launches(Context *cx, Block block, Launches *launches) {
  int fence = launches->count;
  EACH_OP (op, block) {
    if (kind_of(op) == KLOOP_KERNEL && form_of(op) == FORM_THREADS) {
      place_kernel(cx, launches, fence, op);
    } else if (!only_prepares(op)) {
      EACH (inner, has_prefix(op, "scf.") ? blocks_of(cx->arena, op) : (Blocks){})
        find_launches(cx, inner, launches);
      fence = launches->count;
    }
  }
}

/* Writing */

/* Ends the block of `b` with an `if`, and continues in its first block. Returns the other. */
static Builder branch_below(Builder *b, Value x, int64_t bound) {
  Builder then, otherwise;
  build_if(b, compare_ints(b, SLT, x, int_constant(b, type_of(x), bound)), (Types){}, &then,
           &otherwise);
  yield(b, (Values){});
  *b = then;
  return otherwise;
}

/* Threads that it does not need leave at once, and its barriers then do without them. */
static void move_member(Builder *b, Op member, Value workgroup, Value thread, int64_t threads) {
  if (constant_operand(member, 1) < threads) {
    Builder spare = branch_below(b, thread, constant_operand(member, 1));
    yield(&spare, (Values){});
  }
  Block body = body_of(member, 0);
  mlirValueReplaceAllUsesOfWith(argument(body, 0), workgroup);
  mlirValueReplaceAllUsesOfWith(argument(body, 1), thread);
  yield(b, (Values){});
  EACH_OP (op, body)
    if (!SAME(op, terminator_of(body)))
      mlirOperationMoveBefore(op, terminator_of(b->block));
  erase_op(member);
}

static void write_launch(Context *cx, const Launch *launch) {
  Op first = launch->kernels.at[0];
  int64_t total = 0, start = 0;
  EACH (member, launch->kernels)
    total += constant_operand(member, 0);
  Builder host = builder_before(cx, first);
  Values extents = VALUES(index_constant(&host, total), index_constant(&host, launch->threads));
  Op kernel = BUILD(&host, KLOOP_KERNEL, .operands = extents, .regions = 1);
  set_form(cx, kernel, FORM_THREADS);
  Builder rest = add_block(&host, kernel, 0, TYPES(int_type(cx, 32), int_type(cx, 32)));
  Value workgroup = argument(rest.block, 0), thread = argument(rest.block, 1);
  EACH (member, launch->kernels) {
    Builder b = rest;
    int64_t end = start + constant_operand(member, 0);
    if (end < total)
      rest = branch_below(&b, workgroup, end);
    Value own = binary(&b, ARITH_SUBI, workgroup, int_constant(&b, type_of(workgroup), start));
    move_member(&b, member, own, thread, launch->threads);
    start = end;
  }
}

bool pass_fuse_sideways(Context *cx, Op module) {
  if (!machine_has(cx->machine, HAS_EARLY_EXIT))
    return true;
  EACH_OP (function, body_of(module, 0)) {
    if (kind_of(function) != FUNC_FUNC || IS_NULL(body_of(function, 0)) ||
        has_attr(function, "kopt.sideways"))
      continue;
    bool is_planned = false;
    EACH_OP (op, body_of(function, 0))
      is_planned |= kind_of(op) == KLOOP_WORKSPACE;
    Launches launches = {};
    if (!is_planned)
      find_launches(cx, body_of(function, 0), &launches);
    EACH (launch, launches)
      if (launch->kernels.count > 1) {
        write_launch(cx, launch);
        set_attr(function, "kopt.sideways", unit_attr(cx));
      }
  }
  return true;
}
