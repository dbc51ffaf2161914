/* Finds the rings that a producer's threads can fill: those whose values come from loads and pure
 * arithmetic, in the producer's own layout. Rings that the same op reads first make one channel,
 * and share their signals. */
#include "schedule/product.h"
#include "vector/narrow.h"
#include "vector/roles.h"

enum { SMALL_SLOT = 2048, SMALL_SLOTS = 4 };

Ops outer_cone(const Pipeline *p, Op store) {
  if (IS_NULL(p->loop))
    return (Ops){};
  Values used = operands_of(p->arena, store);
  EACH (op, cone_in(p->kernel, p->body, used, 0))
    EXTEND(p->arena, used, operands_of(p->arena, op));
  return cone_in(p->kernel, p->kernel->body, used, 0);
}

static bool is_producers_tile(const Kernel *kernel, Type tile) {
  AxisSet threads = tile_digits(tile) & (axes_at(kernel, SUBGROUP) | axes_at(kernel, LANE));
  return !threads ||
         (__builtin_popcountll(threads) == 1 && tile_size(kernel, threads) == PRODUCER_THREADS &&
          kernel->axes.at[first_axis(threads)].stride == 1);
}

static bool can_produce(const Pipeline *p, Op store) {
  Ops ops = outer_cone(p, store);
  EXTEND(p->arena, ops, cone_in(p->kernel, p->body, VALUES(access_of(store).value), 0));
  EACH (op, ops) {
    if (kind_of(op) == KVECTOR_LOCAL)
      continue;
    if (is_load(op) ? is_stored_in(p->arena, access_of(op).buffer, p->kernel->op)
                    : effect_of(op) > PURE || region_count(op))
      return false;
    EACH (used, operands_of(p->arena, op))
      if (!IS_NULL(p->loop) && is_carried(p, used))
        return false;
    if (!is_producers_tile(p->kernel, type_of(result(op, 0))))
      return false;
  }
  return true;
}

Op reader_of(const Pipeline *p, Ring ring, bool last) {
  Op found = NO_OP;
  EACH (user, users_of(p->arena, ring.local)) {
    while (!IS_NULL(user) && !SAME(mlirOperationGetBlock(user), p->body))
      user = parent_of(user);
    if (!IS_NULL(user) && !SAME(user, ring.store) &&
        (IS_NULL(found) || mlirOperationIsBeforeInBlock(found, user) == last))
      found = user;
  }
  return found;
}

static void add_feed(Roles *r, Op loop) {
  Feed feed = {pipeline_of(r->old, loop), {}};
  Pipeline *p = &feed.all;
  if (p->from->low >= 0 && is_free_of_data(r->old, p->from) && is_free_of_data(r->old, p->to))
    find_rings(p, can_produce);
  if (p->rings.count)
    PUSH(r->arena, r->feeds, feed);
}

/* Running products free their slots together, and so do the readers of values that are not
 * multiplied. */
static void add_channels(Roles *r, Feed *feed) {
  Pipeline *all = &feed->all, empty = *all;
  empty.rings.count = empty.rings.capacity = 0;
  if (!IS_NULL(all->loop))
    empty.products = running_products(all);
  Map numbers = {.arena = r->arena};
  EACH (ring, all->rings) {
    Op reader = reader_of(all, ring, false);
    reader = empty.products.count || is_load(reader) ? NO_OP : reader;
    Pipeline **channel = (Pipeline **)map_slot(&numbers, &reader, sizeof reader);
    if (!*channel) {
      *channel = &feed->channels.at[feed->channels.count++];
      **channel = empty;
    }
    PUSH(r->arena, (*channel)->rings, ring);
  }
}

/* Beside a loop's rings there is room for two tiles, or for more if they are small. */
static int64_t depth_across_tiles(const Roles *r, const Pipeline *p) {
  int64_t bytes = 0;
  EACH (ring, p->rings)
    bytes += ring.slot * bytes_of(type_of(ring.local));
  return !r->residents ? 1 : r->feeds.count == 1 ? p->depth : bytes <= SMALL_SLOT ? SMALL_SLOTS : 2;
}

void find_feeds(Roles *r) {
  add_feed(r, NO_OP);
  EACH_OP (op, r->old->body)
    if (kind_of(op) == SCF_FOR)
      add_feed(r, op);
  for (Feed *feed = r->feeds.at; feed < r->feeds.at + r->feeds.count; feed++) {
    if (IS_NULL(feed->all.loop))
      feed->all.depth = depth_across_tiles(r, &feed->all);
    feed->channels.at = NEW(r->arena, Pipeline, feed->all.rings.count);
    add_channels(r, feed);
  }
}

/* Teams would share whatever else is in local memory, and its barriers. */
bool can_take_turns(const Roles *r) {
  EACH (op, collect_all(r->arena, r->old->op))
    if (kind_of(op) == KVECTOR_BARRIER || (named_axes(op) & axes_at(r->old, SUBGROUP)))
      return false;
  int rings = 0;
  EACH (feed, r->feeds)
    rings += feed.all.rings.count;
  return r->residents && collect(r->arena, r->old->op, KVECTOR_LOCAL).count == rings;
}

bool steps_vary_along(const Roles *r, AxisSet digits) {
  EACH (feed, r->feeds)
    if (expr_depends_on_any(expr_sub(feed.all.to, feed.all.from), variables_of(r->old, digits)))
      return true;
  return false;
}
