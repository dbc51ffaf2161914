/* The order of a loop's step, or of the epilogue of a matrix product, in one thread. Tiles are
 * distributed op by op, so all the pieces of a value are alive before the first is used. Here each
 * op moves down to the first accumulator or store that needs it, which is the order that takes the
 * fewest registers:
 *
 *   %d0 = subf  %d1 = subf  %s0 = addf %a0, %d0  ...   ->   %d0 = subf  %s0 = addf %a0, %d0  ...
 */
#include "schedule/product.h"
#include "vector/distribute.h"

static bool is_carried(Value value) {
  return IS_NULL(producer(value)) && mlirBlockArgumentGetArgNumber(value) > 0 &&
         kind_of(mlirBlockGetParentOperation(block_of(value))) == SCF_FOR;
}

/* With many threads, only local memory is near enough to be read late. */
static bool is_worth_ordering(const Machine *machine, Block block) {
  bool carries = false, reads_local = false;
  EACH_OP (op, block) {
    for (int i = 0; effect_of(op) == ELEMENTWISE && i < operand_count(op); i++)
      carries |= is_carried(operand(op, i));
    reads_local |=
        is_load(op) && is_local(access_of(op).buffer) && is_float(type_of(result(op, 0)));
    if (machine->max_threads == 1 && (effect_of(op) == WRITES || region_count(op)))
      return false;
  }
  return carries && (reads_local || machine->max_threads == 1);
}

static bool stores_results(Arena *arena, Block block) {
  EACH_OP (op, block)
    EACH (store, is_store(op) ? LIST_OF(Ops, Op, op) : collect(arena, op, KVECTOR_STORE))
      if (!is_local(access_of(store).buffer))
        return true;
  return false;
}

static bool may_move(const Machine *machine, Op op) {
  if (is_load(op))
    return machine->max_threads == 1 || is_local(access_of(op).buffer);
  return effect_of(op) <= PURE && !region_count(op) && !has_prefix(op, "kvector.");
}

typedef struct {
  Op op;
  bool is_summing; /* it is on the way from the carried values to the next step's */
  bool stays;
  int goal; /* the first op that stays and needs it */
} Step;
typedef LIST(Step *) Steps;

/* A value that several terms use, and the sums of those that it is the rarest such value of. */
typedef struct {
  int uses;
  Ops sums;
} Shared;

static Shared *rarest_operand(Arena *arena, const Map *rarest, Op op) {
  Shared *found = nullptr;
  EACH (used, operands_of(arena, op)) {
    Shared *shared = map_get(rarest, producer(used).ptr);
    found = shared && (!found || shared->uses < found->uses) ? shared : found;
  }
  return found;
}

/* In a table of terms, one side's values are held while the other's pass by. Those with the fewest
 * uses are the most, so they should pass: the sums that share one of them go together. */
static void group_sums(Arena *arena, Block block) {
  Map rarest = {.arena = arena};
  LIST(Shared *) groups = {};
  EACH_OP (op, block) {
    if (result_count(op) != 1 || effect_of(op) == TERMINATOR)
      continue;
    Ops users = users_of(arena, result(op, 0));
    Shared *shared = rarest_operand(arena, &rarest, op);
    if (operand_count(op) && is_carried(operand(op, 0))) {
      if (!shared || users.count != 1 || effect_of(users.at[0]) != TERMINATOR)
        return;
      if (!shared->sums.count)
        PUSH(arena, groups, shared);
      PUSH(arena, shared->sums, op);
    } else if (is_vector(type_of(result(op, 0)))) {
      if (users.count > 1)
        *(shared = NEW(arena, Shared, 1)) = (Shared){users.count, {}};
      map_put(&rarest, op.ptr, shared);
    }
  }
  EACH (group, groups)
    EACH (sum, group->sums)
      mlirOperationMoveBefore(sum, terminator_of(block));
}

/* In an epilogue, arithmetic may pass the stores and branches of earlier pieces. */
static bool is_fence(Op op, bool passes_stores) {
  if (passes_stores && (is_store(op) || kind_of(op) == SCF_IF))
    return false;
  return effect_of(op) == WRITES || region_count(op);
}

static void find_goals(Arena *arena, Steps steps, const Map *step_of, bool is_epilogue) {
  int fence = steps.count - 1, fence_of_loads = fence;
  for (int at = steps.count - 1; at >= 0; at--) {
    Step *step = steps.at[at];
    fence = is_fence(step->op, is_epilogue) ? at : fence;
    fence_of_loads = is_fence(step->op, false) ? at : fence_of_loads;
    step->goal =
        step->stays ? at : (int)min_of(step->goal, is_load(step->op) ? fence_of_loads : fence);
    Values used = operands_of(arena, step->op);
    if (region_count(step->op) && fence != at)
      EXTEND(arena, used, captures_of(arena, step->op));
    EACH (value, used) {
      Step *source = map_get(step_of, producer(value).ptr);
      if (source)
        source->goal = (int)min_of(source->goal, step->goal);
    }
  }
}

void sink_terms(Distributor *d, Block block) {
  Arena *arena = d->arena;
  const Machine *machine = d->machine;
  bool is_epilogue =
      d->has_products && !has_opaque_matrices(machine) && stores_results(arena, block);
  if (!is_epilogue && !is_worth_ordering(machine, block))
    return;
  if (machine->max_threads == 1)
    group_sums(arena, block);
  Steps steps = {};
  Map step_of = {.arena = arena};
  EACH_OP (op, block) {
    Step *step = NEW(arena, Step, 1);
    *step = (Step){op, .stays = !may_move(machine, op), .goal = INT32_MAX};
    for (int i = 0; i < operand_count(op); i++) {
      const Step *source = map_get(&step_of, producer(operand(op, i)).ptr);
      step->is_summing |= source ? source->is_summing : is_carried(operand(op, i));
    }
    step->stays |= step->is_summing;
    map_put(&step_of, op.ptr, step);
    PUSH(arena, steps, step);
  }
  find_goals(arena, steps, &step_of, is_epilogue);
  EACH (step, steps)
    if (!step->stays)
      mlirOperationMoveBefore(step->op, steps.at[step->goal]->op);
}
