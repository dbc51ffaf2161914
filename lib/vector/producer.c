/* The part of kopt-overlap for a schedule with a `producer`: threads of their own fill the rings,
 * and meet the readers only at signals, one that a slot is full and one that it is empty. The grid
 * becomes a loop in each role, so the rings run on from tile to tile.
 *
 *   if %subgroup < readers {                     } else {
 *     for %tile {                                  for %tile {
 *       for %k {                                     for %k {
 *         wait_signal %full[slot]                      wait_signal %empty[slot]
 *         coop_mma %ring[slot]                         copy_bulk %ring[slot], %full[slot] } } }
 *         signal %empty[slot before] }
 *       store } }
 *
 * Teams of readers take the tiles in turn, so that one multiplies while the others finish theirs.
 * feeds.c finds the rings. */
#include "schedule/product.h"
#include "vector/narrow.h"
#include "vector/roles.h"

/* No memory holds the results of more, and a bound keeps indices narrow. */
enum { MOST_TILES = 1 << 30 };

/* Signals */

/* Each subgroup arrives once, or with `copies` each thread, when its copies have ended. */
static void arrive(Builder *b, Value signals, Expr number, Expr wanted, bool copies) {
  IndexWriter writer = index_writer(b->arena, b->block);
  Values place = write_indices(&writer, b, EXPRS(number, wanted));
  BUILD(b, KVECTOR_SIGNAL, .operands = VALUES(signals, place.at[0], place.at[1]),
        .attrs = ATTRS({"copies", copies ? unit_attr(b->cx) : (Attr){nullptr}}));
}

static Expr lap_at(const Pipeline *p, Expr step) {
  return expr_over(expr_add(step, p->shift), p->depth);
}

void wait_for_slot(const Pipeline *channel, Builder *b, Expr step) {
  wait_for_signal(b, channel->full, slot_at(channel, step), lap_at(channel, step));
  bool fences = false;
  EACH (ring, channel->rings)
    EACH (user, users_of(b->arena, ring.local))
      fences |= kind_of(user) == KVECTOR_COOP_MMA;
  if (fences)
    BUILD(b, KVECTOR_FENCE);
}

void free_slot(const Pipeline *channel, Builder *b, Expr step, Expr wanted) {
  arrive(b, channel->empty, slot_at(channel, expr_plus(step, channel->depth)), wanted, false);
}

/* In the first lap this waits for a lap before it, which counts as over. */
static void wait_until_free(const Pipeline *channel, Builder *b, Expr step) {
  wait_for_signal(b, channel->empty, slot_at(channel, step), expr_plus(lap_at(channel, step), 1));
}

static Value ready_signals(const Roles *r, Builder *b, int64_t signals, int64_t arrivals) {
  Value made = new_signals(r->kernel, signals);
  BUILD(b, KVECTOR_RESET, .operands = VALUES(made),
        .attrs = ATTRS({"subgroup", int_attr(r->cx, r->reader_subgroups)},
                       {"count", int_attr(r->cx, arrivals)}));
  return made;
}

static void build_signals(Roles *r, Builder *b) {
  EACH (feed, r->feeds)
    EACH_CHANNEL (channel, feed) {
      channel->full = ready_signals(
          r, b, channel->depth,
          channel->boxes.count + (has_rings(channel, true) ? PRODUCER_THREADS : 0) +
              (has_rings(channel, false) ? PRODUCER_THREADS / r->cx->machine->subgroup_size : 0));
      channel->empty = ready_signals(r, b, channel->depth, r->team_subgroups);
      for (int i = 0; i < channel->boxes.count; i++) {
        channel->boxes.at[i].signals = channel->full;
        channel->boxes.at[i].subgroup = (int)r->reader_subgroups;
      }
    }
  if (r->teams > 1)
    r->turns = ready_signals(r, b, r->teams, r->team_subgroups);
  BUILD(b, KVECTOR_BARRIER, .attrs = ATTRS({"fenced", unit_attr(r->cx)}));
}

/* The loop over tiles */

typedef struct {
  Op loop;
  Builder b;
  Copier copier; /* from the old body */
  Expr round;
  Exprs places; /* of each feed's first step, in the life of its rings */
} TileLoop;

/* A place matters only within two laps, and a narrow integer tells the algebra so. */
static Expr read_place(const Roles *r, Builder *b, Value carried) {
  return read_expr(r->old->algebra, convert(b, ARITH_INDEX_CASTUI, carried, index_type(r->cx)));
}

/* Where tiles differ in length, a workgroup takes them in pairs, one from each end of a run along
 * `digits`, which evens out a slope. In the last two rounds, some get only one. */
static Expr paired_tile(const Roles *r, Expr round, AxisSet digits) {
  Expr first = expr_mul(expr_over(round, 2), expr_times(r->workgroups, 2)),
       zero = expr_times(round, 0);
  Expr pairs = expr_max(expr_sub(expr_sub(r->tiles, first), r->workgroups), zero);
  Expr number = expr_add(expr_add(first, expr_modulo(round, 2)),
                         expr_add(r->workgroup, expr_min(r->workgroup, pairs)));
  number = expr_min(number, expr_plus(r->tiles, -1));
  Expr run = expr_product(zero->algebra, extents_of(r->old, digits));
  Expr place = expr_mod(number, run), half = expr_over(place, 2), end = expr_plus(run, -1);
  place = expr_add(half, expr_mul(expr_modulo(place, 2), expr_sub(end, expr_times(half, 2))));
  return expr_add(expr_mul(expr_div(number, run), run), expr_min(expr_max(place, zero), end));
}

static Expr tile_at(const Roles *r, Expr number) {
  AxisSet digits = r->residents ? axes_at(r->old, GRID) : 0;
  while (digits && steps_vary_along(r, digits & (digits - 1)))
    digits &= digits - 1;
  if (digits && steps_vary_along(r, digits))
    number = paired_tile(r, expr_div(number, r->stride), digits);
  return has_attr(r->old->op, "backwards") ? expr_sub(expr_plus(r->tiles, -1), number) : number;
}

static TileLoop begin_tiles(const Roles *r, Builder *b) {
  TileLoop t = {.copier = copier_into(r->kernel)};
  Values bounds = write_indices(t.copier.writer, b, EXPRS(r->workgroup, r->tiles, r->stride));
  Values places = {};
  while (places.count < r->feeds.count)
    PUSH(r->arena, places, zero_of(b, int_type(r->cx, 16)));
  t.b = build_for(b, bounds.at[0], bounds.at[1], bounds.at[2], places, &t.loop);
  for (int i = 0; i < r->feeds.count; i++)
    PUSH(r->arena, t.places, read_place(r, &t.b, argument(t.b.block, i + 1)));
  Expr number = read_expr(r->old->algebra, argument(t.b.block, 0));
  t.round = expr_div(number, r->stride);
  Exprs extents = extents_of(r->old, axes_at(r->old, GRID));
  EACH (extent, r->residents ? extents : (Exprs){})
    extents.at[INDEX(extent)] = expr_min(extent, expr_constant(extent->algebra, MOST_TILES));
  Exprs indices = expr_delinearize(tile_at(r, number), extents);
  int next = 0;
  EACH (axis, r->old->axes)
    bind_expr(&t.copier, axis.variable,
              axis.level == GRID ? indices.at[next++] : r->kernel->axes.at[INDEX(axis)].variable);
  return t;
}

static void end_tiles(const Roles *r, TileLoop *t) {
  Values places = {};
  EACH (feed, r->feeds) {
    Expr steps = copy_expr(&t->copier, expr_sub(feed.all.to, feed.all.from));
    Expr next = expr_add(t->places.at[INDEX(feed)], expr_max(steps, expr_times(steps, 0)));
    Value place = write_index(t->copier.writer, &t->b, expr_modulo(next, 2 * feed.all.depth));
    PUSH(r->arena, places, resize_int(&t->b, place, int_type(r->cx, 16)));
  }
  yield(&t->b, places);
}

Builder only_where(Builder b, Expr condition) {
  IndexWriter writer = index_writer(b.arena, b.block);
  Builder then;
  if (expr_is(condition, 1))
    return b;
  build_if(&b, write_condition(&writer, &b, condition), (Types){}, &then, nullptr);
  yield(&then, (Values){});
  return builder_before(b.cx, terminator_of(then.block));
}

/* The producer */

static Expr asks_for_boxes(const Roles *r) {
  return expr_less(r->subgroup, expr_constant(r->old->algebra, r->reader_subgroups + 1));
}

static void fill_slots(const Roles *r, TileLoop *t, Feed feed, Expr place) {
  EACH (ring, feed.all.rings)
    EACH (op, outer_cone(&feed.all, ring.store))
      if (kind_of(op) != KVECTOR_LOCAL && !is_bound(&t->copier, result(op, 0)))
        copy_op(&t->copier, &t->b, op);
  Expr from = copy_expr(&t->copier, feed.all.from), to = copy_expr(&t->copier, feed.all.to);
  Expr one = expr_constant(r->old->algebra, 1);
  Values bounds = write_indices(t->copier.writer, &t->b, EXPRS(from, to, one));
  Builder b =
      build_for(&t->b, bounds.at[0], bounds.at[1], bounds.at[2], (Values){}, &(Op){nullptr});
  Expr step = read_expr(r->old->algebra, argument(b.block, 0));
  EACH (channel, feed.channels) {
    channel.scope = &t->copier;
    channel.to = expr_plus(step, 1);
    channel.shift = expr_sub(place, from);
    /* Threads that nobody waits for could fall two laps behind, and miss a signal. */
    Builder own = only_where(b, channel.rings.count || !r->has_copies ? one : asks_for_boxes(r));
    wait_until_free(&channel, &own, step);
    copy_boxes(&channel, &own, step);
    fill_rings(&channel, &b, step, false);
    EACH (copies, INTS(true, false))
      if (has_rings(&channel, copies))
        arrive(&b, channel.full, slot_at(&channel, step), one, copies);
  }
  yield(&b, (Values){});
}

static void build_producer(const Roles *r, Builder *outside) {
  Builder b = r->has_copies ? *outside : only_where(*outside, asks_for_boxes(r));
  TileLoop t = begin_tiles(r, &b);
  EACH (feed, r->feeds)
    fill_slots(r, &t, feed, t.places.at[INDEX(feed)]);
  end_tiles(r, &t);
  /* Threads must outlive their own copies. */
  EACH (feed, r->feeds)
    EACH (channel, feed.channels) {
      channel.shift = read_place(r, &b, result(t.loop, INDEX(feed)));
      for (int64_t step = 0; has_rings(&channel, true) && step < channel.depth; step++)
        wait_until_free(&channel, &b, expr_constant(r->old->algebra, step));
    }
}

/* The readers */

/* The first or the last op of the step that reads one of a feed's or a channel's rings. */
static Op reader_of_any(const Pipeline *p, bool last) {
  Pipeline all = *p;
  all.rings.capacity = 0;
  EACH (box, p->boxes)
    PUSH(p->arena, all.rings, box.ring);
  Op found = NO_OP;
  EACH (ring, all.rings) {
    Op reader = reader_of(p, ring, last);
    found = IS_NULL(found) || mlirOperationIsBeforeInBlock(found, reader) == last ? reader : found;
  }
  return found;
}

static void read_channel(const Pipeline *p) {
  Context *cx = p->kernel->cx;
  Builder first = builder_before(cx, IS_NULL(p->loop) ? mlirBlockGetFirstOperation(p->body)
                                                      : reader_of_any(p, false));
  wait_for_slot(p, &first, p->step);
  if (!p->products.count) {
    Builder last = builder_after(cx, reader_of_any(p, true));
    free_slot(p, &last, p->step, expr_constant(p->kernel->algebra, 1));
    return;
  }
  Builder end = builder_before(cx, terminator_of(p->body)), after = builder_after(cx, p->loop);
  await_products(p, &end, true);
  free_slot(p, &end, expr_plus(p->step, -1), expr_less(p->from, p->step));
  free_slot(p, &after, expr_plus(p->to, -1), expr_less(p->from, p->to));
}

/* The first or the last op of the tile's own block that waits for a slot. */
static Op waiting_op(const Roles *r, bool last) {
  Op found = NO_OP;
  EACH_OP (op, r->old->body)
    if ((last || IS_NULL(found)) &&
        (kind_of(op) == KVECTOR_WAIT_SIGNAL || collect(r->arena, op, KVECTOR_WAIT_SIGNAL).count))
      found = op;
  return found;
}

/* Signals tell only odd laps from even, so a team must not wait for a slot until the team before it
 * has had all of its own. */
static void take_turn(const Roles *r, Expr round) {
  Op last = waiting_op(r, true);
  Builder first = builder_before(r->cx, waiting_op(r, false));
  wait_for_signal(&first, r->turns, expr_modulo(round, r->teams),
                  expr_over(expr_plus(round, 2 * r->teams - 1), r->teams));
  Expr next = expr_modulo(expr_plus(round, 1), r->teams),
       is_left = expr_constant(round->algebra, 1);
  /* Between a loop and the wait for its products, a signal can make ptxas run them one by one. */
  if (kind_of(last) == SCF_FOR) {
    Pipeline p = pipeline_of(r->old, last);
    Builder end = builder_before(r->cx, terminator_of(p.body));
    arrive(&end, r->turns, next, expr_less(p.to, expr_plus(p.step, 2)), false);
    is_left = expr_not(expr_less(p.from, p.to));
  }
  Builder after = builder_after(r->cx, last);
  if (!expr_is(is_left, 0))
    arrive(&after, r->turns, next, is_left, false);
}

static void move_op(Op op, Builder *b) {
  mlirOperationRemoveFromParent(op);
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
}

static void build_readers(const Roles *r, Builder *outside) {
  TileLoop t = begin_tiles(r, outside);
  EACH (feed, r->feeds) {
    feed.all.shift = expr_sub(t.places.at[INDEX(feed)], feed.all.from);
    EACH_CHANNEL (channel, feed)
      channel->shift = feed.all.shift;
    EACH (ring, feed.all.rings)
      read_from_slots(&feed.all, ring);
    if (!read_in_pairs(&feed.all, feed.channels))
      EACH (channel, feed.channels)
        read_channel(&channel);
    EACH (ring, feed.all.rings)
      erase_op(ring.store);
  }
  if (r->teams > 1)
    take_turn(r, t.round);
  Expr team = expr_modulo(expr_over(r->subgroup, r->team_subgroups), r->teams);
  Builder b = only_where(t.b, expr_equal(team, expr_modulo(t.round, r->teams)));
  EACH (axis, r->old->axes)
    mlirValueReplaceAllUsesOfWith(axis.value, axis.level == GRID
                                                  ? copy_of(&t.copier, &b, axis.value)
                                                  : r->kernel->axes.at[INDEX(axis)].value);
  EACH_OP (op, r->old->body)
    if (effect_of(op) != TERMINATOR)
      move_op(op, &b);
  end_tiles(r, &t);
}

/* The kernel */

/* A workgroup of three or more sets of threads has a core to itself, and all of its registers. */
static void trade_registers(const Roles *r, Builder *readers, Builder *producer) {
  int64_t sets = r->kernel->threads / PRODUCER_THREADS;
  if (sets < 3 || r->residents > 1 ||
      !matrix_instruction(r->cx->machine, float_type(r->cx, 16), true))
    return;
  RegisterShares shares = share_registers(sets - 1, r->has_copies);
  if (shares.reader == shares.producer)
    return;
  BUILD(readers, KVECTOR_REGISTERS,
        .attrs = ATTRS({"count", int_attr(r->cx, shares.reader)}, {"more", unit_attr(r->cx)}));
  BUILD(producer, KVECTOR_REGISTERS, .attrs = ATTRS({"count", int_attr(r->cx, shares.producer)}));
}

/* The old grid's digits stay, unused, since tiles name digits by their positions. */
static void begin_roles(Roles *r) {
  Kernel *old = r->old;
  const Machine *machine = r->cx->machine;
  r->team_subgroups = old->threads / machine->subgroup_size;
  r->reader_subgroups = r->teams * r->team_subgroups;
  bool is_whole = r->has_copies || r->teams * old->threads > PRODUCER_THREADS;
  int64_t threads =
      r->teams * old->threads + (is_whole ? PRODUCER_THREADS : machine->subgroup_size);
  r->stride = r->workgroups = r->tiles =
      expr_product(old->algebra, extents_of(old, axes_at(old, GRID)));
  if (r->residents) {
    r->tiles = expr_min(r->tiles, expr_constant(old->algebra, MOST_TILES));
    r->stride = expr_constant(old->algebra, r->residents * machine->cores);
    r->workgroups = expr_min(r->tiles, r->stride);
  }
  Axes axes = {};
  EACH (axis, old->axes) {
    axis.level = axis.level == GRID ? SERIAL : axis.level;
    PUSH(r->arena, axes, axis);
  }
  PUSH(r->arena, axes, (Axis){r->workgroups, .level = GRID});
  PUSH(r->arena, axes,
       (Axis){expr_constant(old->algebra, threads / machine->subgroup_size), SUBGROUP,
              .stride = machine->subgroup_size});
  r->kernel = begin_kernel(old, axes, FORM_LOOPS, threads);
  r->workgroup = r->kernel->axes.at[old->axes.count].variable;
  r->subgroup = r->kernel->axes.at[old->axes.count + 1].variable;
  static const char *const obeyed[] = {"producer", "ring", "bulk", "backwards"};
  for (int i = 0; i < COUNT(obeyed); i++)
    remove_attr(r->kernel->op, obeyed[i]);
  set_attr(r->kernel->op, "team", int_attr(r->cx, old->threads));
}

bool split_roles(Kernel *old) {
  Producer wanted = kernel_producer(old);
  if (!wanted.teams || int_of(old->op, "ring", 1) < 2 || old->axes.count + 2 > MAX_AXES ||
      old->threads % PRODUCER_THREADS)
    return false;
  Roles r = {old, .cx = old->cx, .arena = old->arena, .residents = wanted.residents};
  find_feeds(&r);
  if (!r.feeds.count)
    return false;
  EACH (feed, r.feeds)
    EACH_CHANNEL (channel, feed) {
      find_boxes(channel);
      r.has_copies |= channel->rings.count > 0;
    }
  r.teams = can_take_turns(&r) ? wanted.teams : 1;
  begin_roles(&r);

  Builder b = builder_at_end(r.cx, r.kernel->body, location_of(old->op)), readers, producer;
  EACH (local, collect(r.arena, old->op, KVECTOR_LOCAL))
    move_op(local, &b);
  build_signals(&r, &b);
  IndexWriter writer = index_writer(r.arena, b.block);
  Expr reads = expr_less(r.subgroup, expr_constant(old->algebra, r.reader_subgroups));
  build_if(&b, write_condition(&writer, &b, reads), (Types){}, &readers, &producer);
  trade_registers(&r, &readers, &producer);
  build_producer(&r, &producer);
  build_readers(&r, &readers);
  yield(&readers, (Values){});
  yield(&producer, (Values){});
  finish_kernel(r.kernel, old);
  return true;
}
