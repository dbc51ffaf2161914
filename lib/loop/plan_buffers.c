/* kopt-plan-buffers: temporaries get offsets in one workspace, which the caller provides.
 *
 *   %a = kloop.alloc %n                  %w = kloop.workspace %bytes
 *   ... last use of %a            ->     %a = kloop.place %w, 0, %n
 *   %b = kloop.alloc %m                  %b = kloop.place %w, 0, %m
 *
 * The workspace is a row of slots. Temporaries whose lives do not overlap take turns in a slot,
 * whose size is the greatest of theirs, so sizes need not be comparable at compile time. A
 * temporary whose size is not known at the function's entry stays a `kloop.alloc`. */
#include "kloop/kloop.h"
#include "loop/loop.h"

enum {
  PLACE_ALIGNMENT = 256,
  CANDIDATES = 64,     /* free slots that one temporary considers */
  MAX_SIZE_DEPTH = 16, /* of a slot's size, which gains a maximum with each tenant */
};

typedef struct {
  Expr bytes, offset;
} Slot;

typedef struct {
  Op alloc;
  Expr bytes;
  int first, last; /* its life, in steps of the host code */
  Slot *slot;
} Temporary;
typedef LIST(Temporary *) Temporaries;

typedef struct {
  Context *cx;
  Algebra algebra;
  Op entry_end; /* the first op that needs more than the arguments' sizes and scalars */
  Map early;    /* the ops that could run at the entry -> whether they are there */
  Map by_value; /* Value -> Temporary */
  Temporaries temporaries;
  int step;
} Planner;

/* Sizes */

static bool is_early(Planner *p, Value value) {
  Op op = producer(value);
  return IS_NULL(op) ? kind_of(mlirBlockGetParentOperation(block_of(value))) == FUNC_FUNC
                     : map_get(&p->early, op.ptr) != nullptr;
}

static bool can_trap(Op op) {
  int64_t divisor;
  bool divides = has_prefix(op, "arith.div") || has_prefix(op, "arith.rem") ||
                 has_prefix(op, "arith.ceildiv") || has_prefix(op, "arith.floordiv");
  return divides && !has_attr(op, "nonzero") &&
         !(match_int(operand(op, 1), &divisor) && divisor > 0);
}

static void note_if_early(Planner *p, Op op) {
  bool early = (has_prefix(op, "arith.") || kind_of(op) == TENSOR_DIM) && !can_trap(op);
  for (int i = 0; i < operand_count(op); i++)
    early = early && is_early(p, operand(op, i));
  if (IS_NULL(p->entry_end) && !early && kind_of(op) != CF_ASSERT)
    p->entry_end = op;
  if (early) {
    bool *is_at_entry = NEW(p->cx->arena, bool, 1);
    *is_at_entry = IS_NULL(p->entry_end);
    map_put(&p->early, op.ptr, is_at_entry);
  }
}

static bool is_at_entry(Planner *p, Value value) {
  return IS_NULL(producer(value)) || *(bool *)map_get(&p->early, producer(value).ptr);
}

static void move_to_entry(Planner *p, Value value) {
  Values pending = VALUES(value);
  while (pending.count > 0) {
    Value top = LAST(pending);
    int waiting = pending.count;
    if (!is_at_entry(p, top)) {
      EACH (used, operands_of(p->cx->arena, producer(top)))
        if (!is_at_entry(p, used))
          PUSH(p->cx->arena, pending, used);
      if (pending.count > waiting)
        continue;
      mlirOperationMoveBefore(producer(top), p->entry_end);
      *(bool *)map_get(&p->early, producer(top).ptr) = true;
    }
    pending.count--;
  }
}

static Exprs late_variables(Planner *p, Expr expr) {
  Exprs late = {};
  EACH (variable, expr->variables)
    if (!is_early(p, variable_value(variable)))
      PUSH(p->cx->arena, late, variable);
  return late;
}

/* A bound on the bytes of `alloc` that is known at the entry, or NULL. */
static Expr bytes_for(Planner *p, Op alloc) {
  Expr count = read_expr(&p->algebra, operand(alloc, 0));
  Exprs late = late_variables(p, count);
  EACH (variable, late)
    if (!variable->extent)
      return nullptr; /* only a loop's counter has a bound worth having */
  if (late.count > 0)
    count = expr_greatest(count, late);
  if (!count || late_variables(p, count).count > 0)
    return nullptr;
  EACH (variable, count->variables)
    move_to_entry(p, variable_value(variable));
  Expr bytes = expr_times(expr_max(count, expr_constant(&p->algebra, 0)),
                          bytes_of(type_of(result(alloc, 0))));
  return expr_times(expr_over(expr_plus(bytes, PLACE_ALIGNMENT - 1), PLACE_ALIGNMENT),
                    PLACE_ALIGNMENT);
}

/* Lives */

static void note_temporary(Planner *p, Op alloc) {
  Expr bytes = bytes_for(p, alloc);
  if (!bytes)
    return;
  Temporary *temporary = NEW(p->cx->arena, Temporary, 1);
  *temporary = (Temporary){.alloc = alloc, .bytes = bytes};
  PUSH(p->cx->arena, p->temporaries, temporary);
  map_put(&p->by_value, result(alloc, 0).ptr, temporary);
}

static void note_uses(Planner *p, Values values, int first) {
  EACH (value, values) {
    Op view = producer_if(value, KLOOP_PLACE);
    Temporary *temporary = map_get(&p->by_value, (IS_NULL(view) ? value : operand(view, 0)).ptr);
    if (temporary) {
      temporary->first = temporary->first ? (int)min_of(temporary->first, first) : first;
      temporary->last = p->step;
    }
  }
}

/* What a kernel or control flow uses from outside lives through the whole of it. */
static void find_lives(Planner *p, Block block) {
  EACH_OP (op, block) {
    int first = ++p->step;
    note_if_early(p, op);
    if (kind_of(op) == KLOOP_ALLOC)
      note_temporary(p, op);
    if (has_prefix(op, "scf."))
      EACH (inner, blocks_of(p->cx->arena, op))
        find_lives(p, inner);
    note_uses(p, operands_of(p->cx->arena, op), first);
    if (region_count(op) > 0)
      note_uses(p, captures_of(p->cx->arena, op), first);
  }
}

/* Slots */

typedef LIST(Slot *) Slots;

/* Lower is better: the same size, then the least room to spare, then the least growth. */
static double misfit(const Slot *slot, Expr bytes) {
  Expr spare = expr_sub(slot->bytes, bytes);
  if (!expr_is_constant(spare))
    return 3 * (double)UNBOUNDED;
  return spare->constant >= 0 ? (double)spare->constant
                              : (double)MAX_EXTENT - (double)spare->constant;
}

static Slot *take_slot(Slots *vacant, Expr bytes) {
  int best = -1;
  for (int i = vacant->count - 1; i >= 0 && i >= vacant->count - CANDIDATES; i--) {
    const Slot *slot = vacant->at[i];
    if ((slot->bytes == bytes || slot->bytes->depth < MAX_SIZE_DEPTH) &&
        (best < 0 || misfit(slot, bytes) < misfit(vacant->at[best], bytes)))
      best = i;
  }
  if (best < 0)
    return nullptr;
  Slot *slot = vacant->at[best];
  vacant->at[best] = vacant->at[--vacant->count];
  slot->bytes = expr_max(slot->bytes, bytes);
  return slot;
}

/* Returns the size of the workspace. */
static Expr assign_slots(Planner *p) {
  Arena *arena = p->cx->arena;
  Temporaries *born = NEW(arena, Temporaries, p->step + 1);
  Temporaries *dead = NEW(arena, Temporaries, p->step + 1);
  EACH (temporary, p->temporaries) {
    PUSH(arena, born[temporary->first], temporary);
    PUSH(arena, dead[temporary->last], temporary);
  }
  Slots all = {}, vacant = {};
  for (int step = 0; step <= p->step; step++) {
    EACH (temporary, born[step]) {
      temporary->slot = take_slot(&vacant, temporary->bytes);
      if (!temporary->slot) {
        PUSH(arena, all, temporary->slot = NEW(arena, Slot, 1));
        temporary->slot->bytes = temporary->bytes;
      }
    }
    EACH (temporary, dead[step])
      PUSH(arena, vacant, temporary->slot);
  }
  Expr total = expr_constant(&p->algebra, 0);
  EACH (slot, all) {
    slot->offset = total;
    total = expr_add(total, slot->bytes);
  }
  return total;
}

static void plan_function(Context *cx, Op function) {
  Block body = body_of(function, 0);
  Planner p = {cx, algebra_in(cx->arena), .early.arena = cx->arena, .by_value.arena = cx->arena};
  EACH_OP (op, body)
    if (kind_of(op) == KLOOP_WORKSPACE)
      return;
  find_lives(&p, body);
  if (p.temporaries.count == 0)
    return;
  Expr total = assign_slots(&p);
  Builder b = builder_before(cx, p.entry_end);
  IndexWriter writer = index_writer(cx->arena, body);
  Type type = buffer_type(int_type(cx, 8), expr_variable(&p.algebra, nullptr, 0, MAX_EXTENT));
  Op workspace = BUILD(&b, KLOOP_WORKSPACE, .operands = VALUES(write_index(&writer, &b, total)),
                       .results = TYPES(type));
  Values offsets = {};
  EACH (temporary, p.temporaries)
    PUSH(cx->arena, offsets, write_index(&writer, &b, temporary->slot->offset));
  EACH (temporary, p.temporaries) {
    Op alloc = temporary->alloc;
    Builder here = builder_before(cx, alloc);
    Op place = BUILD(
        &here, KLOOP_PLACE, .results = TYPES(type_of(result(alloc, 0))),
        .operands = VALUES(result(workspace, 0), offsets.at[INDEX(temporary)], operand(alloc, 0)));
    replace_op(alloc, VALUES(result(place, 0)));
  }
}

bool pass_plan_buffers(Context *cx, Op module) {
  EACH (function, collect(cx->arena, module, FUNC_FUNC))
    if (!IS_NULL(body_of(function, 0)))
      plan_function(cx, function);
  return true;
}
