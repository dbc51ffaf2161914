/* The part of kopt-overlap for a producer's readers, in a loop where work on one product's result
 * feeds another. Each product is left running behind whatever does not need it.
 *
 *   in a short loop                      in a long one
 *                                          first(0)
 *     for n {                              for n {
 *       first(n), behind second(n - 1)       exponents(n), while second(n - 1) ends
 *       exponents(n)                         first(n + 1)
 *       weights(n)                           weights(n)
 *       second(n) }                          second(n) }
 *
 * Rotated, the first product runs behind the weights. It then runs once too often, on a stale slot
 * and for no reader: under a branch, ptxas would serialize all products. */
#include "vector/overlap.h"

enum { SHORT_LOOP = 8 };

typedef struct {
  Op first, second;
  const Pipeline *firsts, *seconds; /* the channels that they read */
  int carried;                      /* the second's sum */
} Pair;

static bool has_one_reader(const Pipeline *channel, Value local, Op mma) {
  EACH (user, users_of(channel->arena, local))
    if (!SAME(user, mma) && !is_store(user) &&
        is_within(mlirOperationGetBlock(user), channel->body))
      return false;
  return true;
}

/* The channel whose rings `mma` alone reads, or NULL. */
static const Pipeline *channel_of(Pipelines channels, Op mma) {
  EACH (channel, channels) {
    bool is_own = true;
    EACH (ring, channel.rings)
      is_own &= has_one_reader(&channel, ring.local, mma);
    EACH (box, channel.boxes)
      is_own &= has_one_reader(&channel, box.ring.local, mma);
    if (is_own)
      return &channels.at[INDEX(channel)];
  }
  return nullptr;
}

static Expr always(const Pipeline *p) { return expr_constant(p->kernel->algebra, 1); }

/* The second product ends in the next step, or after the loop. */
static void await_second(const Pipeline *p, Pair pair, Builder in_step, Op loop) {
  Builder after = builder_after(in_step.cx, loop);
  await_sum(in_step, argument(p->body, pair.carried + 1));
  free_slot(pair.seconds, &in_step, expr_plus(p->step, -1), expr_less(p->from, p->step));
  await_sum(after, result(loop, pair.carried));
  free_slot(pair.seconds, &after, expr_plus(p->to, -1), expr_less(p->from, p->to));
}

static void run_on(const Pipeline *p, Pair pair) {
  Context *cx = p->kernel->cx;
  Builder before = builder_before(cx, pair.first), running = leave_running(cx, pair.first);
  wait_for_slot(pair.firsts, &before, p->step);
  await_sum(running, result(pair.first, 0));
  free_slot(pair.firsts, &running, p->step, always(p));
  await_second(p, pair, running, p->loop);
  before = builder_before(cx, pair.second);
  wait_for_slot(pair.seconds, &before, p->step);
  leave_running(cx, pair.second);
}

/* Rotating */

/* A running copy of `mma`, on the slots of `step`. */
static Value start_product(const Pipeline *channel, Op mma, Builder *b, Expr step) {
  IndexWriter writer = index_writer(b->arena, b->block);
  Values operands = operands_of(b->arena, mma);
  EACH (i, INTS(2, 4)) {
    Expr offset = read_expr(step->algebra, operands.at[i]);
    operands.at[i] =
        write_index(&writer, b, expr_replace(offset, EXPRS(channel->step), EXPRS(step)));
  }
  Op copy = build_like(b, mma, operands, TYPES(type_of(result(mma, 0))));
  set_attr(copy, "async", unit_attr(b->cx));
  return result(copy, 0);
}

static Value awaited(Builder *b, Value sum, int pending) {
  return result(kvector_await(b, VALUES(sum), pending), 0);
}

static Value start_loop(const Pipeline *p, Pair pair, Builder *b) {
  Builder then, empty;
  Value zero = operand(pair.first, 0);
  IndexWriter writer = index_writer(b->arena, b->block);
  Value has_steps = write_condition(&writer, b, expr_less(p->from, p->to));
  Op branch = build_if(b, has_steps, TYPES(type_of(zero)), &then, &empty);
  wait_for_slot(pair.firsts, &then, p->from);
  Value sum = awaited(&then, start_product(pair.firsts, pair.first, &then, p->from), 0);
  free_slot(pair.firsts, &then, p->from, always(p));
  yield(&then, VALUES(sum));
  yield(&empty, VALUES(zero));
  return result(branch, 0);
}

/* Returns the loop that takes the place of `p->loop`, with the same body. */
static Op carry_also(const Pipeline *p, Builder *b, Value start, Value next) {
  Values operands = operands_of(p->arena, p->loop), yielded = yielded_by(p->arena, p->body);
  PUSH(p->arena, operands, start);
  PUSH(p->arena, yielded, next);
  Op loop = build_like(b, p->loop, operands, types_of(p->arena, yielded));
  mlirRegionTakeBody(mlirOperationGetRegion(loop, 0), mlirOperationGetRegion(p->loop, 0));
  mlirBlockAddArgument(p->body, type_of(start), b->location);
  mlirOperationSetOperands(terminator_of(p->body), yielded.count, yielded.at);
  replace_op(p->loop, SLICE(results_of(p->arena, loop), 0, yielded.count - 1));
  return loop;
}

/* Both slots are awaited before `power`, so that no branch cuts the work from there to the second
 * product. The last second product ends before the exponents are made, which take its registers. */
static void rotate(const Pipeline *p, Pair pair, Op power) {
  Context *cx = p->kernel->cx;
  Builder outside = builder_before(cx, p->loop), early = builder_before(cx, power);
  Expr next = expr_plus(p->step, 1), has_next = expr_less(next, p->to);
  Value start = start_loop(p, pair, &outside);
  wait_for_slot(pair.seconds, &early, p->step);
  Builder unless_last = only_where(early, has_next), running = leave_running(cx, pair.second);
  wait_for_slot(pair.firsts, &unless_last, next);
  Value sum = awaited(&running, start_product(pair.firsts, pair.first, &early, next), 1);
  free_slot(pair.firsts, &running, next, has_next);
  Op loop = carry_also(p, &outside, start, sum);
  await_second(p, pair, builder_before(cx, producer(operand(power, 0))), loop);
  replace_op(pair.first, VALUES(argument(p->body, argument_count(p->body) - 1)));
}

/* The exponential behind which the next first product can run, or null. That product must need
 * nothing of its step but the slots, and the second's sum must be left alone until then. */
static Op place_to_rotate(const Pipeline *p, Pair pair) {
  EACH (i, INTS(0, 1, 3))
    if (is_defined_in(operand(pair.first, (int)i), p->loop))
      return NO_OP;
  Op user = users_of(p->arena, argument(p->body, pair.carried + 1)).at[0];
  for (Op op = pair.first; !SAME(op, user) && !SAME(op, pair.second); op = next_op(op))
    if (kind_of(op) == MATH_EXP2 && SAME(type_of(result(op, 0)), type_of(result(pair.first, 0))) &&
        SAME(block_of(operand(op, 0)), p->body) && !IS_NULL(producer(operand(op, 0))))
      return op;
  return NO_OP;
}

bool read_in_pairs(const Pipeline *p, Pipelines channels) {
  Ops products = IS_NULL(p->loop) || channels.count != 2 ? (Ops){} : dependent_products(p);
  if (!products.count)
    return false;
  Pair pair = {products.at[0], products.at[1], channel_of(channels, products.at[0]),
               channel_of(channels, products.at[1]),
               carried_past(p, products.at[0], products.at[1])};
  if (!pair.firsts || !pair.seconds || pair.carried < 0)
    return false;
  Op power = expr_sub(p->to, p->from)->high > SHORT_LOOP ? place_to_rotate(p, pair) : NO_OP;
  if (IS_NULL(power))
    run_on(p, pair);
  else
    rotate(p, pair, power);
  return true;
}
