/* The part of kopt-overlap for a loop in which work on one product's result feeds another. Copies
 * start behind a running product, where their time is hidden.
 *
 * In a ring of three, the halves of the workgroup also take turns: the second meets the barrier in
 * the middle of its step, so one multiplies while the other works. Between two barriers:
 *
 *   leading     first(n)    work(n)      second(n)      the second product runs on into the first
 *   trailing    work(n-1)   second(n-1)  first(n)
 *   copied      the second's operand for n+1, and then the first's for n+2 */
#include "machine/machine.h"
#include "vector/narrow.h"
#include "vector/overlap.h"

enum { TURNS_RING = 3 };

Ops dependent_products(const Pipeline *p) {
  Ops products = collect(p->arena, p->loop, KVECTOR_COOP_MMA);
  bool fits = products.count == 2 && !p->products.count &&
              !collect(p->arena, p->loop, KVECTOR_BARRIER).count;
  EACH (ring, p->rings)
    fits &= ring.is_copy;
  EACH (mma, products)
    fits &= SAME(parent_of(mma), p->loop) &&
            int_of(mma, "threads", 0) > p->kernel->cx->machine->subgroup_size;
  return fits ? products : (Ops){};
}

/* The same pipeline, with the rings that `mma` reads, or with the others. */
static Pipeline part_for(const Pipeline *p, Op mma, bool is_read) {
  Pipeline part = *p;
  part.rings.count = part.rings.capacity = 0;
  EACH (ring, p->rings)
    if ((SAME(ring.local, operand(mma, 1)) || SAME(ring.local, operand(mma, 3))) == is_read)
      PUSH(p->arena, part.rings, ring);
  return part;
}

static bool is_read_only_by(const Pipeline *part, Op mma) {
  EACH (ring, part->rings)
    EACH (user, users_of(part->arena, ring.local))
      if (!SAME(user, mma) && !SAME(user, ring.store))
        return false;
  return part->rings.count;
}

/* Where the threads lead, or NULL if they cannot take turns. */
static Expr leading_threads(const Pipeline *p, Op mma) {
  Kernel *kernel = p->kernel;
  int lanes = kernel->cx->machine->subgroup_size;
  AxisSet subgroups = axes_at(kernel, SUBGROUP) & tile_digits(type_of(result(mma, 0)));
  int64_t each = int_of(mma, "threads", 0), groups = kernel->threads / each;
  bool meets = false;
  EACH (op, collect_all(p->arena, p->loop))
    meets |= (named_axes(op) & axes_at(kernel, SUBGROUP)) != 0;
  if (p->depth < TURNS_RING || groups < 2 || meets || __builtin_popcountll(subgroups) != 1 ||
      tile_size(kernel, subgroups) * lanes != kernel->threads)
    return nullptr;
  return expr_less(kernel->axes.at[first_axis(subgroups)].variable,
                   expr_constant(kernel->algebra, groups / 2 * each / lanes));
}

/* The first copies start before the block's other fills wait, if they need no data. */
static Builder prologue_of(const Pipeline *p) {
  Builder b = builder_before(p->kernel->cx, p->loop);
  if (!SAME(b.block, p->kernel->body)) {
    kvector_barrier(&b);
    return b;
  }
  EACH (ring, p->rings)
    EACH (used, SLICE(operands_of(p->arena, producer(access_of(ring.store).value)), 1, 2))
      EACH (variable, read_expr(p->kernel->algebra, used)->variables)
        if (variable != p->step && !is_free_of_data(p->kernel, variable))
          return b;
  EACH_OP (op, b.block)
    if (kind_of(op) == KVECTOR_BARRIER || SAME(op, p->loop))
      return builder_before(b.cx, op);
  return b;
}

static void fill(const Pipeline *p, Builder b, Expr step, int64_t ahead) {
  fill_step(p, &b, expr_plus(step, ahead), true);
}

static void meet(const Pipeline *p, Builder b, int64_t pending) {
  wait_for_copies(p, &b, pending);
  kvector_barrier(&b);
}

Builder leave_running(Context *cx, Op mma) {
  set_attr(mma, "async", unit_attr(cx));
  return builder_after(cx, mma);
}

void await_sum(Builder b, Value sum) {
  Op await = kvector_await(&b, VALUES(sum), 0);
  mlirValueReplaceAllUsesOfWith(sum, result(await, 0));
  mlirOperationSetOperand(await, 0, sum);
}

int carried_past(const Pipeline *p, Op first, Op last) {
  EACH (yielded, has_one_use(result(last, 0)) ? yielded_by(p->arena, p->body) : (Values){}) {
    Value sum = argument(p->body, INDEX(yielded) + 1);
    Op user = has_one_use(sum) ? users_of(p->arena, sum).at[0] : first;
    if (SAME(yielded, result(last, 0)) && SAME(parent_of(user), p->loop) &&
        mlirOperationIsBeforeInBlock(first, user))
      return INDEX(yielded);
  }
  return -1;
}

/* What follows the first exchange between lanes takes about as long as a product. */
static Op middle_of(const Pipeline *p, Ops products) {
  for (Op op = products.at[0]; !SAME(op, products.at[1]); op = next_op(op))
    if (is_reduce(op) && (named_axes(op) & axes_at(p->kernel, LANE)))
      return next_op(op);
  return next_op(products.at[0]);
}

static void take_turns(const Pipeline *p, Ops products, Expr leads) {
  Context *cx = p->kernel->cx;
  Expr trails = expr_not(leads);
  Pipeline firsts = part_for(p, products.at[0], true), seconds = part_for(p, products.at[0], false);
  Builder prologue = prologue_of(p);
  fill(p, prologue, p->from, 0);
  fill(&firsts, prologue, p->from, 1);
  Builder start = only_where(builder_before(cx, p->loop), trails);
  meet(p, start, 1);
  fill(&seconds, start, p->from, 1);

  Builder middle = builder_before(cx, middle_of(p, products)), after = builder_after(cx, p->loop);
  Builder in_first = leave_running(cx, products.at[0]),
          in_second = leave_running(cx, products.at[1]);
  int carried = carried_past(p, products.at[0], products.at[1]);
  meet(p, only_where(builder_before(cx, mlirBlockGetFirstOperation(p->body)), leads), 1);
  fill(&seconds, only_where(in_first, leads), p->step, 1);
  fill(&firsts, only_where(in_first, trails), p->step, 2);
  await_sum(in_first, result(products.at[0], 0));
  if (carried >= 0)
    await_sum(in_first, argument(p->body, carried + 1));
  meet(p, only_where(middle, trails), 1);
  fill(&firsts, only_where(in_second, leads), p->step, 2);
  fill(&seconds, only_where(in_second, trails), p->step, 2);
  if (carried >= 0)
    await_sum(after, result(p->loop, carried));
  else
    await_sum(in_second, result(products.at[1], 0));
  meet(p, only_where(after, leads), 0);
  wait_for_copies(p, &after, 0);
}

static void keep_in_step(const Pipeline *p, Op first) {
  Context *cx = p->kernel->cx;
  Builder prologue = prologue_of(p), after = builder_after(cx, p->loop);
  for (int64_t ahead = 0; ahead < p->depth - 1; ahead++)
    fill(p, prologue, p->from, ahead);
  meet(p, builder_before(cx, mlirBlockGetFirstOperation(p->body)), p->depth - 2);
  Builder running = leave_running(cx, first);
  fill(p, running, p->step, p->depth - 1);
  await_sum(running, result(first, 0));
  wait_for_copies(p, &after, 0);
}

bool alternate_products(Pipeline *p) {
  Ops products = dependent_products(p);
  if (!products.count)
    return false;
  Pipeline firsts = part_for(p, products.at[0], true);
  Expr leads = leading_threads(p, products.at[0]);
  if (leads && is_read_only_by(&firsts, products.at[0]) && firsts.rings.count < p->rings.count)
    take_turns(p, products, leads);
  else
    keep_in_step(p, products.at[0]);
  return true;
}
