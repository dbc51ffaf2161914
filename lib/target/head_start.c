/* A kernel that is launched while the last one still runs can already work out its addresses, set
 * up its signals and fetch from the buffers that no kernel writes, such as a model's weights.
 *
 *   %x = load %temporary               %w = load %weights
 *   %w = load %weights         ->      (the wait for the last kernel)
 *   %y = mulf %x, %w                   %x = load %temporary
 *                                      %y = mulf %x, %w
 *
 * Fetches pass only other fetches and arithmetic, so the search ends at the first loop, store or
 * barrier that has to wait. Where a kernel ends by choosing between roles, each waits for itself.
 */
#include "target/head_start.h"

/* Copies into local memory may change places, since only a later wait orders them. */
static bool is_fetch(Op op) {
  OpKind kind = kind_of(op);
  return kind == KVECTOR_COPY_ASYNC || kind == KVECTOR_COPY_BULK || kind == KVECTOR_PREFETCH ||
         (kind == KVECTOR_LOAD && mlirValueIsABlockArgument(operand(op, 0)));
}

static bool has_no_effect(Op op) {
  Effect effect = effect_of(op);
  return effect == ELEMENTWISE || effect == PURE || effect == ALLOCATES;
}

static bool uses_any(Arena *arena, Op op, const Map *values) {
  Values used = operands_of(arena, op);
  EXTEND(arena, used, region_count(op) ? captures_of(arena, op) : (Values){});
  EACH (value, used)
    if (map_get(values, value.ptr))
      return true;
  return false;
}

typedef struct {
  Arena *arena;
  Map late; /* values */
  HeadStart start;
} Search;

static bool is_last_choice(Op op) {
  return kind_of(op) == SCF_IF && effect_of(next_op(op)) == TERMINATOR;
}

/* Returns whether every way through the block waits. */
static bool search_block(Search *s, Block block) {
  Op first = NO_OP;
  EACH_OP (op, block) {
    if (SAME(op, terminator_of(block)))
      break;
    if (IS_NULL(first) && is_last_choice(op)) {
      bool waits = search_block(s, body_of(op, 0));
      return !IS_NULL(body_of(op, 1)) && search_block(s, body_of(op, 1)) && waits;
    }
    bool is_free = is_fetch(op) || has_no_effect(op);
    if (!uses_any(s->arena, op, &s->late) && (is_free || IS_NULL(first))) {
      map_put(&s->start.early, op.ptr, s);
      if (!IS_NULL(first))
        mlirOperationMoveBefore(op, first);
      continue;
    }
    if (IS_NULL(first))
      map_put(&s->start.waits, (first = op).ptr, s);
    if (!is_free && kind_of(op) != KVECTOR_COMMIT)
      break;
    EACH (value, results_of(s->arena, op))
      map_put(&s->late, value.ptr, s);
  }
  return !IS_NULL(first);
}

HeadStart take_head_start(Context *cx, Block body, Kernel kernel) {
  Map empty = {.arena = cx->arena};
  Search s = {cx->arena, empty, {.early = empty, .waits = empty}};
  for (int i = 0; i < kernel.buffer_count; i++)
    if (ints_find(kernel.settled, i) < 0)
      map_put(&s.late, argument(body, KERNEL_FIRST_PARAMETER + i).ptr, &s);
  s.start.always_waits = search_block(&s, body);
  return s.start;
}
