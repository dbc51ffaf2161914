/* kopt-overlap: a buffer that a loop fills and then reads becomes a ring of slots, filled some
 * steps ahead, and all such buffers share one barrier.
 *
 *   scf.for %k {                       scf.for %k = 0 to 2 { copy_async %a[%k], %ring[%k % 3] }
 *     barrier                          scf.for %k {
 *     store (load %a[%k]), %local        wait {pending = 1}
 *     barrier                            barrier
 *     use %local }                       copy_async %a[%k + 2], %ring[(%k + 2) % 3]
 *                                        use %ring[%k % 3] }
 *
 * What is not a plain copy is loaded at the top of the step and stored at its end. Products that
 * the loop only adds up are left running while the next slot is filled, and in a ring of four or
 * more during the next step too. alternate.c does loops with work between two products, and
 * producer.c schedules in which threads of their own fill the rings. */
#include "vector/overlap.h"
#include "kvector/kvector.h"
#include "schedule/product.h"

enum { SLOT_ALIGNMENT = 256, DEEP_RING = 4 };

/* sum + coop_mma(0, a, b)  ->  coop_mma(sum, a, b) */
static void accumulate_in_place(Context *cx, Op mma) {
  Value product = result(mma, 0);
  if (!has_one_use(product) || !starts_from_zero(mma))
    return;
  Op add = users_of(cx->arena, product).at[0];
  bool is_step = kind_of(add) == KVECTOR_REDUCE && !named_axes(add) &&
                 SAME(operand(add, 0), product) && is_plain_sum(cx->arena, add);
  if ((!is_step && kind_of(add) != ARITH_ADDF && kind_of(add) != ARITH_ADDI) ||
      !SAME(mlirOperationGetBlock(add), mlirOperationGetBlock(mma)))
    return;
  Value sum = operand(add, SAME(operand(add, 0), product));
  Op source = producer(sum);
  bool is_early = IS_NULL(source) || !SAME(block_of(sum), block_of(product)) ||
                  mlirOperationIsBeforeInBlock(source, mma);
  /* In between, the operands' buffers are at most read: they are filled only before their product.
   */
  if (!is_early)
    mlirOperationMoveBefore(mma, add);
  mlirOperationSetOperand(mma, 0, sum);
  replace_op(add, VALUES(product));
}

bool is_stored_in(Arena *arena, Value buffer, Op region) {
  EACH (store, collect(arena, region, KVECTOR_STORE))
    if (SAME(access_of(store).buffer, buffer))
      return true;
  return false;
}

/* The epilogue's loads wait on nothing, so they were placed first, where they would hold their
 * registers throughout the loop. */
static void sink_past(Context *cx, Op loop) {
  Ops before = {};
  EACH_OP (op, mlirOperationGetBlock(loop)) {
    if (SAME(op, loop))
      break;
    PUSH(cx->arena, before, op);
  }
  Block block = mlirOperationGetBlock(loop);
  for (int i = before.count - 1; i >= 0; i--) {
    Op op = before.at[i];
    bool sinks = effect_of(op) <= PURE && !region_count(op);
    if (is_load(op))
      sinks = !is_stored_in(cx->arena, access_of(op).buffer,
                            is_local(access_of(op).buffer) ? loop : enclosing(loop, KLOOP_KERNEL));
    EACH (value, sinks ? results_of(cx->arena, op) : (Values){})
      EACH (user, users_of(cx->arena, value)) {
        while (!SAME(mlirOperationGetBlock(user), block))
          user = parent_of(user);
        sinks &= mlirOperationIsBeforeInBlock(loop, user);
      }
    if (sinks)
      mlirOperationMoveAfter(op, loop);
  }
}

static Ops needed_for(const Pipeline *p, Values values) {
  return cone_in(p->kernel, p->body, values, 0);
}

bool is_carried(const Pipeline *p, Value value) {
  return IS_NULL(producer(value)) && SAME(block_of(value), p->body) &&
         mlirBlockArgumentGetArgNumber(value) > 0;
}

static bool can_run_ahead(const Pipeline *p, Op store) {
  Ops ops = needed_for(p, operands_of(p->arena, store));
  PUSH(p->arena, ops, store);
  EACH (op, ops) {
    bool is_free = is_load(op) ? !is_stored_in(p->arena, access_of(op).buffer, p->loop)
                               : SAME(op, store) || (effect_of(op) <= PURE && !region_count(op));
    EACH (used, operands_of(p->arena, op))
      is_free &= !is_carried(p, used);
    if (!is_free)
      return false;
  }
  return true;
}

/* kopt-lower-reduce leaves a shared fill as a store between two barriers. */
static bool is_shared_fill(const Pipeline *p, Op op) {
  if (!is_store(op) || !is_local(access_of(op).buffer) || kind_of(next_op(op)) != KVECTOR_BARRIER)
    return false;
  EACH (user, users_of(p->arena, access_of(op).buffer)) {
    Op top = user;
    while (!IS_NULL(top) && !SAME(mlirOperationGetBlock(top), p->body))
      top = parent_of(top);
    bool reads = is_load(user) || kind_of(user) == KVECTOR_COOP_MMA;
    if (!SAME(user, op) && (IS_NULL(top) || !reads || !mlirOperationIsBeforeInBlock(op, top)))
      return false;
  }
  return true;
}

void find_rings(Pipeline *p, bool (*takes)(const Pipeline *p, Op store)) {
  Op barrier = NO_OP;
  EACH_OP (op, p->body) {
    if (kind_of(op) == KVECTOR_BARRIER)
      barrier = op;
    if (IS_NULL(barrier) || !is_shared_fill(p, op) || !takes(p, op))
      continue;
    Value local = access_of(op).buffer;
    int64_t unit = SLOT_ALIGNMENT / bytes_of(type_of(local));
    PUSH(
        p->arena, p->rings,
        (Ring){op, local, ceil_div(buffer_size(local), unit) * unit, is_plain_copy(p->kernel, op)});
    Op after = op_next;
    op_next = next_op(after);
    erase_op(barrier);
    erase_op(after);
    barrier = NO_OP;
  }
}

static bool stays_while_running(const Pipeline *p, Value operand) {
  EACH (ring, p->rings)
    if (SAME(ring.local, operand))
      return true;
  return is_buffer(type_of(operand)) && !is_stored_in(p->arena, operand, p->loop);
}

Ops running_products(const Pipeline *p) {
  Ops products = collect(p->arena, p->loop, KVECTOR_COOP_MMA);
  EACH (mma, products) {
    Value sum = operand(mma, 0);
    const Machine *machine = p->kernel->cx->machine;
    if ((int_of(mma, "threads", 0) <= machine->subgroup_size && !has_opaque_matrices(machine)) ||
        !is_carried(p, sum) || !has_one_use(sum) || !has_one_use(result(mma, 0)) ||
        !SAME(operand(terminator_of(p->body), (int)mlirBlockArgumentGetArgNumber(sum) - 1),
              result(mma, 0)) ||
        !stays_while_running(p, operand(mma, 1)) || !stays_while_running(p, operand(mma, 3)))
      return (Ops){};
  }
  return products;
}

Expr slot_at(const Pipeline *p, Expr step) {
  return expr_modulo(expr_add(step, p->shift), p->depth);
}

static Expr in_slot(const Pipeline *p, Ring ring, Expr offset, Expr step) {
  return expr_add(offset, expr_times(slot_at(p, step), ring.slot));
}

Copier copier_at(const Pipeline *p, Expr step) {
  Copier copier = p->scope ? nested_copier(p->scope, (Exprs){}) : copier_into(p->kernel);
  bind_expr(&copier, p->step, step);
  return copier;
}

typedef struct {
  Copier copier;
  Expr step;
} Ahead;

static Ahead ahead_at(const Pipeline *p, Expr step) { return (Ahead){copier_at(p, step), step}; }

static Value mask_ahead(const Pipeline *p, Ahead *ahead, Builder *b, Op load) {
  Expr mask = expr_of_copy(&ahead->copier, access_of(load).mask);
  return write_condition(ahead->copier.writer, b, expr_and(mask, expr_less(ahead->step, p->to)));
}

static void make_ahead(const Pipeline *p, Ahead *ahead, Builder *b, Values values) {
  Copier *copier = &ahead->copier;
  EACH (op, needed_for(p, values)) {
    Op copy = is_bound(copier, result(op, 0)) ? NO_OP : copy_op(copier, b, op);
    if (is_load(copy)) {
      Builder before = builder_before(b->cx, copy);
      mlirOperationSetOperand(copy, 2, mask_ahead(p, ahead, &before, op));
    }
  }
}

static void fill_slot(const Pipeline *p, Ahead *ahead, Builder *b, Ring ring) {
  Copier *copier = &ahead->copier;
  Access to = access_of(ring.store);
  Values sources = ring.is_copy ? operands_of(p->arena, producer(to.value)) : VALUES(to.value);
  make_ahead(p, ahead, b, sources);
  Values operands = copies_of(copier, b, sources);
  PUSH(p->arena, operands, ring.local);
  PUSH(p->arena, operands,
       write_index(copier->writer, b,
                   in_slot(p, ring, expr_of_copy(copier, to.offset), ahead->step)));
  b->location = location_of(ring.store);
  if (ring.is_copy) {
    operands.at[2] = mask_ahead(p, ahead, b, producer(to.value));
    BUILD(b, KVECTOR_COPY_ASYNC, .operands = operands,
          .attrs = ATTRS({"type", mlirTypeAttrGet(type_of(to.value))}));
  } else {
    PUSH(p->arena, operands, bool_constant(b, true));
    BUILD(b, KVECTOR_STORE, .operands = operands);
  }
}

bool has_rings(const Pipeline *p, bool of_copies) {
  EACH (ring, p->rings)
    if (ring.is_copy == of_copies)
      return true;
  return false;
}

void fill_rings(const Pipeline *p, Builder *b, Expr step, bool only_copies) {
  Ahead ahead = ahead_at(p, step);
  EACH (ring, p->rings)
    if (ring.is_copy || !only_copies)
      fill_slot(p, &ahead, b, ring);
}

void fill_step(const Pipeline *p, Builder *b, Expr step, bool only_copies) {
  fill_rings(p, b, step, only_copies);
  if (has_rings(p, true))
    BUILD(b, KVECTOR_COMMIT);
}

void wait_for_copies(const Pipeline *p, Builder *b, int64_t pending) {
  if (has_rings(p, true))
    BUILD(b, KVECTOR_WAIT, .attrs = ATTRS({"pending", int_attr(b->cx, pending)}));
}

static void build_prologue(const Pipeline *p) {
  Builder b = builder_before(p->kernel->cx, p->loop);
  if (kind_of(parent_of(p->loop)) != KLOOP_KERNEL)
    kvector_barrier(&b);
  reset_signals(p, &b);
  Op loop;
  Values bounds = {};
  EACH (bound, INTS(0, p->ahead, 1))
    PUSH(p->arena, bounds, index_constant(&b, bound));
  Builder inside = build_for(&b, bounds.at[0], bounds.at[1], bounds.at[2], (Values){}, &loop);
  Expr step = expr_add(p->from, read_expr(p->kernel->algebra, argument(inside.block, 0)));
  copy_boxes(p, &inside, step);
  fill_step(p, &inside, step, false);
  yield(&inside, (Values){});
}

void read_from_slots(const Pipeline *p, Ring ring) {
  EACH (user, collect_all(p->arena, mlirBlockGetParentOperation(p->body)))
    for (int i = 0; !SAME(user, ring.store) && i < operand_count(user); i++) {
      if (!SAME(operand(user, i), ring.local))
        continue;
      Builder b = builder_before(p->kernel->cx, user);
      IndexWriter writer = index_writer(p->arena, b.block);
      Expr offset = in_slot(p, ring, read_expr(p->kernel->algebra, operand(user, i + 1)), p->step);
      mlirOperationSetOperand(user, i + 1, write_index(&writer, &b, offset));
    }
  mlirValueSetType(
      ring.local, local_type(p->kernel->cx, element_of(type_of(ring.local)), ring.slot * p->depth));
}

static void fill_through_registers(const Pipeline *p, Builder *top, Builder *end) {
  Ahead ahead = ahead_at(p, expr_plus(p->step, p->ahead));
  EACH (ring, p->rings)
    EACH (op, ring.is_copy ? (Ops){} : needed_for(p, VALUES(access_of(ring.store).value)))
      if (is_load(op))
        make_ahead(p, &ahead, top, results_of(p->arena, op));
  EACH (ring, p->rings)
    if (!ring.is_copy)
      fill_slot(p, &ahead, end, ring);
}

static bool runs_past_step(const Pipeline *p) {
  return p->products.count && p->depth >= DEEP_RING && !has_opaque_matrices(p->kernel->cx->machine);
}

/* Opaque sums are collected only after the loop, by the number of their product. */
void await_products(const Pipeline *p, Builder *end, bool run_on) {
  bool is_opaque = has_opaque_matrices(end->cx->machine), is_deep = is_opaque || run_on;
  Builder after = builder_after(end->cx, p->loop);
  if (run_on)
    kvector_await(end, (Values){}, p->products.count);
  EACH (mma, p->products) {
    set_attr(mma, "async", unit_attr(end->cx));
    Value sum = is_deep ? result(p->loop, (int)mlirBlockArgumentGetArgNumber(operand(mma, 0)) - 1)
                        : result(mma, 0);
    Op await = kvector_await(is_deep ? &after : end, VALUES(sum), 0);
    EACH (each, collect(p->arena, p->kernel->op, KVECTOR_COOP_MMA))
      if (is_opaque && SAME(each, mma)) {
        set_attr(mma, "running", int_attr(end->cx, INDEX(each)));
        set_attr(await, "running", int_attr(end->cx, INDEX(each)));
      }
    mlirValueReplaceAllUsesOfWith(sum, result(await, 0));
    mlirOperationSetOperand(await, 0, sum);
  }
}

static void run_together(Pipeline *p) {
  Context *cx = p->kernel->cx;
  p->ahead = max_of(p->depth - (runs_past_step(p) ? 2 : 1), 1);
  take_boxes(p);
  build_prologue(p);

  Builder top = builder_before(cx, mlirBlockGetFirstOperation(p->body));
  Builder end = builder_before(cx, terminator_of(p->body));
  Builder after = builder_after(cx, p->loop);
  wait_for_copies(p, &after, 0);
  wait_for_copies(p, &top, p->ahead - 1);
  BUILD(&top, KVECTOR_BARRIER,
        .attrs = ATTRS({"fenced", p->rings.count ? (Attr){nullptr} : unit_attr(cx)}));
  copy_boxes(p, &top, expr_plus(p->step, p->ahead));
  wait_for_boxes(p, &top, p->step);
  fill_step(p, p->products.count ? &end : &top, expr_plus(p->step, p->ahead), true);
  if (p->depth == 1) /* the slot is still being read */
    kvector_barrier(&end);
  fill_through_registers(p, &top, &end);
  await_products(p, &end, runs_past_step(p));
}

Pipeline pipeline_of(Kernel *kernel, Op loop) {
  Expr zero = expr_constant(kernel->algebra, 0);
  Pipeline p = {kernel,
                kernel->arena,
                loop,
                kernel->body,
                .depth = int_of(kernel->op, "ring", 1),
                .step = zero,
                .from = zero,
                .to = expr_plus(zero, 1),
                .shift = zero};
  if (!IS_NULL(loop)) {
    p.body = body_of(loop, 0);
    p.step = read_expr(kernel->algebra, argument(p.body, 0));
    p.from = read_expr(kernel->algebra, operand(loop, 0));
    p.to = read_expr(kernel->algebra, operand(loop, 1));
  }
  return p;
}

static void pipeline_loop(Context *cx, Op op, Op loop) {
  Pipeline p = pipeline_of(read_kernel(cx, op), loop);
  if (p.depth > 1 && !expr_is_constant(p.step) && p.from->low >= 0)
    find_rings(&p, can_run_ahead);
  if (!p.rings.count)
    return;
  p.products = running_products(&p);
  /* Local memory is scarce there, so the registers that a fill waits in count as a slot. */
  p.depth -= p.products.count && has_opaque_matrices(cx->machine);
  EACH (ring, p.rings)
    read_from_slots(&p, ring);
  Pipeline filled = p;
  if (!alternate_products(&p))
    run_together(&p);
  EACH (ring, filled.rings)
    erase_op(ring.store);
}

bool pass_overlap(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_LOOPS)) {
    start_copies_together(cx, op);
    Ops products = collect(cx->arena, op, KVECTOR_COOP_MMA);
    if (!products.count && !has_attr(op, "ring"))
      continue;
    EACH (mma, products)
      accumulate_in_place(cx, mma);
    Ops loops = collect(cx->arena, op, SCF_FOR);
    EACH (loop, loops)
      if (collect(cx->arena, loop, KVECTOR_COOP_MMA).count)
        sink_past(cx, loop);
    if (has_attr(op, "producer") && split_roles(read_kernel(cx, op)))
      continue;
    EACH (loop, loops)
      pipeline_loop(cx, op, loop);
    remove_attr(op, "producer");
    remove_attr(op, "ring");
    remove_attr(op, "bulk");
    erase_dead_ops(cx, op);
  }
  return !cx->failed;
}
