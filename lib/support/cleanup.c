/* Common subexpressions and dead code. Upstream's passes skip IRDL ops, which declare no effects,
 * so these go by ops.def. */
#include "support/builder.h"

typedef LIST(uintptr_t) Words;

typedef struct {
  Arena *arena;
  Map seen;       /* an op's description -> the last such op */
  Map last_store; /* a buffer -> the last op that stored to it */
  uintptr_t era;  /* ends wherever any memory may change */
  Words key;
} Merger;

static void say(Merger *m, const void *word) { PUSH(m->arena, m->key, (uintptr_t)word); }
static void say_number(Merger *m, uintptr_t number) { PUSH(m->arena, m->key, number); }

/* Values defined in an op's regions are named by their position, so that equal regions match. */
static void describe_definition(Merger *m, Value value, Map *positions) {
  say(m, type_of(value).ptr);
  if (positions) {
    int *position = NEW(m->arena, int, 1);
    *position = m->key.count;
    map_put(positions, value.ptr, position);
  }
}

static void describe(Merger *m, Op op, Map *positions) {
  say(m, name_of(op));
  say_number(m, (uintptr_t)operand_count(op));
  for (int i = 0; i < operand_count(op); i++) {
    int *position = positions ? map_get(positions, operand(op, i).ptr) : nullptr;
    say_number(m, position ? (uintptr_t)*position : (uintptr_t)operand(op, i).ptr);
  }
  for (intptr_t i = 0, count = mlirOperationGetNumAttributes(op); i < count; i++) {
    MlirNamedAttribute attr = mlirOperationGetAttribute(op, i);
    say(m, attr.name.ptr);
    say(m, attr.attribute.ptr);
  }
  for (int i = 0; i < result_count(op); i++)
    describe_definition(m, result(op, i), positions);
  Map own = {.arena = m->arena};
  EACH (block, blocks_of(m->arena, op)) {
    say(m, nullptr);
    for (int i = 0; i < argument_count(block); i++)
      describe_definition(m, argument(block, i), positions ? positions : &own);
    EACH_OP (inner, block)
      describe(m, inner, positions ? positions : &own);
  }
}

static void merge_op(Merger *m, Op op, Effect effect) {
  m->key.count = 0;
  describe(m, op, nullptr);
  if (effect == READS) {
    say_number(m, m->era);
    say(m, map_get(&m->last_store, operand(op, 0).ptr));
  }
  void **slot = map_slot(&m->seen, m->key.at, (size_t)m->key.count * sizeof(uintptr_t));
  Op earlier = {*slot};
  if (!IS_NULL(earlier) && is_within(mlirOperationGetBlock(op), mlirOperationGetBlock(earlier)))
    replace_op(op, results_of(m->arena, earlier));
  else
    *slot = op.ptr;
}

static void merge_in_regions(Merger *m, Op root) {
  /* Other regions may not see outside, or keep their own constants by choice. */
  bool shares = has_prefix(root, "scf.");
  Map outer = m->seen;
  if (!shares)
    m->seen = (Map){.arena = m->arena};
  EACH (block, blocks_of(m->arena, root))
    EACH_OP (op, block) {
      OpKind kind = kind_of(op);
      Effect effect = effect_of(op);
      if (region_count(op)) {
        m->era += effect != PURE;
        merge_in_regions(m, op);
      }
      if (effect <= READS)
        merge_op(m, op, effect);
      else if (kind == KLOOP_STORE || kind == KVECTOR_STORE)
        map_put(&m->last_store, operand(op, 1).ptr, op.ptr);
      else if (effect == WRITES || effect == NESTED)
        m->era += kind != KLOOP_CHECK && kind != KVECTOR_CHECK;
    }
  if (!shares)
    m->seen = outer;
}

void merge_equal_ops(Context *cx, Op root) {
  Merger m = {cx->arena, {.arena = cx->arena}, {.arena = cx->arena}, 0, {}};
  merge_in_regions(&m, root);
}

static bool has_used_result(Op op) {
  for (int i = 0; i < result_count(op); i++)
    if (!is_unused(result(op, i)))
      return true;
  return false;
}

/* Returns whether what is left writes anything. */
static bool erase_dead_in_regions(Arena *arena, Op root) {
  Ops ops = {};
  EACH (block, blocks_of(arena, root))
    EACH_OP (op, block)
      PUSH(arena, ops, op);
  bool any_writes = false;
  for (int i = ops.count - 1; i >= 0; i--) {
    Effect effect = effect_of(ops.at[i]);
    bool writes = erase_dead_in_regions(arena, ops.at[i]) || effect == WRITES;
    if (!writes && effect != TERMINATOR && !has_used_result(ops.at[i]))
      erase_op(ops.at[i]);
    any_writes |= writes;
  }
  return any_writes;
}

void erase_dead_ops(Context *cx, Op root) { erase_dead_in_regions(cx->arena, root); }
