/* Reductions and scans over a tile's digits: along registers and vectors in one thread, across
 * lanes by shuffles, and across subgroups and a cluster through local memory. The order of merging
 * is fixed, so every run gives the same bits. */
#include "vector/distribute.h"

enum { BARRIER_LOADS = 24 }; /* from local memory, that cost as much as a barrier */
enum { SMALL_EXCHANGE = 256 };

/* A reduction's state, for each piece of a tile. */
typedef struct {
  AxisSet digits;
  Values *at;
} States;

static States empty_states(Distributor *d, AxisSet digits) {
  return (States){digits, NEW(d->arena, Values, piece_count(d, digits))};
}

static States states_of(Distributor *d, Values tiles) {
  States states = empty_states(d, tile_digits(type_of(tiles.at[0])));
  EACH (tile, tiles)
    EACH (piece, share_of(d, tile).pieces)
      PUSH(d->arena, states.at[INDEX(piece)], piece);
  return states;
}

static void set_shares(Distributor *d, Values tiles, States states) {
  EACH (tile, tiles) {
    Values pieces = {};
    for (int i = 0; i < piece_count(d, states.digits); i++)
      PUSH(d->arena, pieces, states.at[i].at[INDEX(tile)]);
    set_share(d, tile, pieces);
  }
}

static Values widened_state(Distributor *d, Values state, int64_t lanes) {
  Values wide = {};
  EACH (part, state)
    PUSH(d->arena, wide, widened(d, part, lanes));
  return wide;
}

/* What `states` has at a piece of a tile with more digits. */
static Values state_for(Distributor *d, States states, AxisSet digits, int piece) {
  Point point = point_at(d, digits, piece);
  return widened_state(d, states.at[piece_at(d, states.digits, &point)], lane_count(d, digits));
}

static Values choose_state(Distributor *d, Expr condition, Values first, Values second) {
  Values chosen = {};
  Value test = write_condition(&d->writer, &d->b, condition);
  EACH (part, first)
    PUSH(d->arena, chosen,
         choose(&d->b, widened(d, test, lanes_of(type_of(part))), part, second.at[INDEX(part)]));
  return chosen;
}

static Values lanes_in(Distributor *d, Values state, int64_t first, int64_t count) {
  Values cut = {};
  EACH (part, state) {
    Lane lanes[count];
    for (int64_t i = 0; i < count; i++)
      lanes[i] = (Lane){part, first + i};
    PUSH(d->arena, cut, gather_lanes(d, lanes, count));
  }
  return cut;
}

static Values reduce_vector(Distributor *d, Block merge, Values state, int64_t lanes) {
  for (; lanes % 2 == 0; lanes /= 2) {
    Values low = lanes_in(d, state, 0, lanes / 2);
    state = apply_merge(d, merge, low, lanes_in(d, state, lanes / 2, lanes / 2));
  }
  Values total = lanes_in(d, state, 0, 1);
  for (int64_t lane = 1; lane < lanes; lane++)
    total = apply_merge(d, merge, total, lanes_in(d, state, lane, 1));
  return total;
}

static Values from_thread(Distributor *d, Values state, Expr thread) {
  Value source = write_integer(&d->writer, &d->b, expr_modulo(thread, d->machine->subgroup_size),
                               int_type(d->b.cx, 32));
  Values taken = {};
  EACH (part, state) {
    Values scalars = {};
    for (int64_t lane = 0; lane < lanes_of(type_of(part)); lane++) {
      Value mine = lane_in(d, part, lane);
      Op shuffle = BUILD(&d->b, KVECTOR_SHUFFLE, .operands = VALUES(mine, source),
                         .results = TYPES(type_of(mine)));
      PUSH(d->arena, scalars, result(shuffle, 0));
    }
    PUSH(d->arena, taken, is_vector(type_of(part)) ? vector_of(&d->b, scalars) : scalars.at[0]);
  }
  return taken;
}

static Values reduce_lanes(Distributor *d, Block merge, Values state, AxisSet digits) {
  Expr lane = expr_modulo(d->thread, d->machine->subgroup_size);
  EACH_AXIS (digit, digits)
    for (int64_t step = 1; step < size_of(d->old, digit); step *= 2) {
      Expr partner =
          expr_xor(lane, expr_constant(lane->algebra, step * d->old->axes.at[digit].stride));
      state = apply_merge(d, merge, state, from_thread(d, state, partner));
    }
  return state;
}

/* Every thread's states, in local memory as [piece][lane][digits across][other thread digits].
 * Across a cluster, each workgroup holds its own. */
typedef struct {
  Values buffers;
  Types types;
  AxisSet across, others;
  int64_t members; /* of this workgroup, that have a place */
  int64_t lanes;
  Expr start;
} Exchange;

static Expr thread_position(Distributor *d, AxisSet digits) {
  Exprs indices = {};
  EACH_AXIS (digit, digits)
    PUSH(d->arena, indices, thread_digit(d, digit));
  return expr_linearize(d->old->algebra, indices, extents_of(d->old, digits));
}

static Expr slot_of(Distributor *d, Exchange exchange, int piece, Expr member, int64_t lane) {
  Expr row = expr_plus(member, (piece * exchange.lanes + lane) * exchange.members);
  return expr_add(expr_times(row, tile_size(d->old, exchange.others)),
                  expr_add(exchange.start, thread_position(d, exchange.others)));
}

static void wait_across(Distributor *d, AxisSet digits) {
  Attr members =
      digits & d->cluster ? int_attr(d->b.cx, tile_size(d->old, d->cluster)) : (Attr){nullptr};
  BUILD(&d->b, KVECTOR_BARRIER, .attrs = ATTRS({"cluster", members}));
  d->reads_other_workgroups |= !IS_NULL(members);
}

/* A workgroup's local memory must outlive its readers. */
void end_exchanges(Distributor *d) {
  if (!d->reads_other_workgroups || d->b.cx->failed)
    return;
  d->b.before = terminator_of(d->kernel->body);
  wait_across(d, d->cluster);
}

static Op loop_around(Block block) {
  Op owner = mlirBlockGetParentOperation(block);
  return kind_of(owner) == SCF_FOR ? owner : enclosing(owner, SCF_FOR);
}

/* In a loop, others may still be reading the last step's states. The steps of a lone loop take two
 * places in turn, if those are small. Otherwise all wait. */
static Expr free_turn(Distributor *d, AxisSet across, int64_t size) {
  Algebra *algebra = d->old->algebra;
  Op loop = loop_around(d->b.block);
  int64_t step;
  if (!IS_NULL(loop) && IS_NULL(enclosing(loop, SCF_FOR)) && size <= SMALL_EXCHANGE &&
      match_int(operand(loop, 2), &step) && step == 1) {
    Value counter = argument(body_of(loop, 0), 0);
    Value parity = binary(&d->b, ARITH_ANDI, counter, int_constant(&d->b, type_of(counter), 1));
    return declare_below(parity, expr_constant(algebra, 2));
  }
  if (!IS_NULL(loop))
    wait_across(d, across);
  return expr_constant(algebra, 0);
}

/* Only the first `members` along `across` take part. */
static Exchange publish(Distributor *d, States states, AxisSet across, int64_t members) {
  members = across & d->cluster ? 1 : members;
  int64_t size = tile_size(d->old, states.digits & ~d->cluster & ~across) * members;
  Expr own = thread_position(d, across & d->threads);
  Expr writes = expr_and(is_first_thread_of(d, states.digits),
                         expr_less(own, expr_constant(own->algebra, members)));
  Expr turn = free_turn(d, across, size);
  Exchange exchange = {{},
                       {},
                       across,
                       states.digits & d->threads & ~across,
                       members,
                       lane_count(d, states.digits),
                       expr_times(turn, size)};
  EACH (part, states.at[0]) {
    Type element = element_of(type_of(part));
    PUSH(d->arena, exchange.types, element);
    PUSH(d->arena, exchange.buffers,
         kvector_local(d->kernel, local_type(d->b.cx, storage_type(d->b.cx, element),
                                             size * (turn->high + 1))));
    for (int piece = 0; piece < piece_count(d, states.digits); piece++)
      for (int64_t lane = 0; lane < exchange.lanes; lane++)
        store_lanes(d, as_stored(&d->b, lane_in(d, states.at[piece].at[INDEX(part)], lane)),
                    LAST(exchange.buffers), slot_of(d, exchange, piece, own, lane), writes, false);
  }
  wait_across(d, across);
  return exchange;
}

/* Across a cluster, `member` must be a constant. */
static Values published_by(Distributor *d, Exchange exchange, int piece, Expr member) {
  Values state = {};
  bool is_remote = exchange.across & d->cluster;
  Expr who = is_remote ? expr_constant(d->old->algebra, 0) : member,
       always = expr_constant(d->old->algebra, 1);
  EACH (buffer, exchange.buffers) {
    Values scalars = {};
    for (int64_t lane = 0; lane < exchange.lanes; lane++) {
      Value stored = load_lanes(d, buffer, slot_of(d, exchange, piece, who, lane), always, 1);
      if (is_remote)
        set_attr(producer(stored), "rank", int_attr(d->b.cx, member->constant));
      PUSH(d->arena, scalars, as_loaded(&d->b, stored, exchange.types.at[INDEX(buffer)]));
    }
    PUSH(d->arena, state, exchange.lanes > 1 ? vector_of(&d->b, scalars) : scalars.at[0]);
  }
  return state;
}

static Values published(Distributor *d, Exchange exchange, int piece, int64_t member) {
  return published_by(d, exchange, piece, expr_constant(d->old->algebra, member));
}

/* The states of members `first`, `first + step` and so on, merged. `first` is under `step`. */
static void merge_members(Distributor *d, Block merge, Exchange exchange, Expr first, int64_t step,
                          int64_t members, States *states) {
  Expr count = expr_constant(first->algebra, members);
  for (int i = 0; i < piece_count(d, states->digits); i++) {
    Values total = published_by(d, exchange, i, first);
    for (int64_t ahead = step; ahead < members; ahead += step) {
      Expr member = expr_plus(first, ahead), exists = expr_less(member, count);
      Values more = apply_merge(
          d, merge, total, published_by(d, exchange, i, expr_min(member, expr_plus(count, -1))));
      total = expr_is(exists, 1) ? more : choose_state(d, exists, more, total);
    }
    states->at[i] = total;
  }
}

/* Many members first merge in teams, so that no thread reads the states of all. */
static void reduce_across(Distributor *d, Block merge, States *states, AxisSet across) {
  if (!across)
    return;
  int64_t members = tile_size(d->old, across), teams = 1;
  int64_t values =
      piece_count(d, states->digits) * lane_count(d, states->digits) * states->at[0].count;
  while (teams * teams < members)
    teams *= 2;
  if (!(across & d->cluster) && values * (members - teams - members / teams) > BARRIER_LOADS) {
    Expr team = expr_modulo(thread_position(d, across), teams);
    merge_members(d, merge, publish(d, *states, across, members), team, teams, members, states);
    members = teams;
  }
  merge_members(d, merge, publish(d, *states, across, members), expr_constant(d->old->algebra, 0),
                1, members, states);
  states->digits &= ~across;
}

void distribute_reduce(Distributor *d, Op op) {
  Reduction parts = reduction_of(d->arena, op);
  AxisSet named = named_axes(op), subgroups = named & axes_at(d->old, SUBGROUP);
  States terms = states_of(d, parts.terms), starts = states_of(d, parts.starts);
  States states = empty_states(d, starts.digits | subgroups);
  bool along_vector = named & d->vectors;
  for (int i = 0; i < piece_count(d, terms.digits); i++) {
    Point point = point_at(d, terms.digits, i);
    int piece = piece_at(d, starts.digits, &point);
    Values before = states.at[piece].count || along_vector ? states.at[piece] : starts.at[piece];
    states.at[piece] =
        before.count ? apply_merge(d, parts.merge, before, terms.at[i]) : terms.at[i];
  }
  int count = piece_count(d, starts.digits);
  for (int i = 0; i < count; i++) {
    if (along_vector)
      states.at[i] = apply_merge(d, parts.merge, starts.at[i],
                                 reduce_vector(d, parts.merge, states.at[i], lane_count(d, named)));
    states.at[i] = reduce_lanes(d, parts.merge, states.at[i], named & axes_at(d->old, LANE));
  }
  reduce_across(d, parts.merge, &states, subgroups);
  reduce_across(d, parts.merge, &states, named & d->cluster);
  set_shares(d, parts.results, states);
}

/* A scan along one digit: what comes before each element, and the total of them all. An empty
 * state, or a false `has_before`, stands for nothing, since the starts need not be identities. */
typedef struct {
  States before, totals;
  Expr has_before;
} Sweep;

static void sweep_registers(Distributor *d, Block merge, States terms, Sweep *sweep) {
  for (int i = 0; i < piece_count(d, terms.digits); i++) {
    Point point = point_at(d, terms.digits, i);
    Values *total = &sweep->totals.at[piece_at(d, sweep->totals.digits, &point)];
    sweep->before.at[i] = *total;
    *total = total->count ? apply_merge(d, merge, *total, terms.at[i]) : terms.at[i];
  }
}

/* The state from `step` places earlier along a vector or lane digit, where there is one. */
static Values earlier(Distributor *d, Values state, int digit, int64_t step) {
  if (d->old->axes.at[digit].level == LANE)
    return from_thread(d, state, expr_plus(d->thread, -step * d->old->axes.at[digit].stride));
  Ints mask = {};
  for (int64_t lane = 0; lane < size_of(d->old, digit); lane++)
    PUSH(d->arena, mask, max_of(lane - step, 0));
  Values moved = {};
  EACH (part, state)
    PUSH(d->arena, moved, shuffle_lanes(&d->b, part, part, mask));
  return moved;
}

static Expr is_from(Distributor *d, int digit, int64_t first) {
  Expr position = expr_substitute(d->old->axes.at[digit].variable, &d->exprs);
  return expr_at_lane(d, expr_nonnegative(expr_plus(position, -first)), axis_bit(digit), ALL_LANES);
}

static void sweep_by_doubling(Distributor *d, Block merge, States terms, int digit, Sweep *sweep) {
  int64_t size = size_of(d->old, digit), stride = d->old->axes.at[digit].stride;
  for (int i = 0; i < piece_count(d, terms.digits); i++) {
    Values state = terms.at[i];
    for (int64_t step = 1; step < size; step *= 2) {
      Values merged = apply_merge(d, merge, earlier(d, state, digit, step), state);
      state = choose_state(d, is_from(d, digit, step), merged, state);
    }
    sweep->before.at[i] = earlier(d, state, digit, 1);
    if (d->vectors & axis_bit(digit))
      sweep->totals.at[i] = lanes_in(d, state, size - 1, 1);
    else
      sweep->totals.at[i] = from_thread(
          d, state,
          expr_add(d->thread, expr_times(expr_plus(thread_digit(d, digit), 1 - size), -stride)));
  }
}

static void sweep_subgroups(Distributor *d, Block merge, States terms, int digit, Sweep *sweep) {
  Exchange exchange = publish(d, terms, axis_bit(digit), size_of(d->old, digit));
  for (int i = 0; i < piece_count(d, terms.digits); i++) {
    Values total = sweep->before.at[i] = published(d, exchange, i, 0);
    for (int64_t member = 1; member < size_of(d->old, digit); member++) {
      sweep->before.at[i] = choose_state(d, is_from(d, digit, member), total, sweep->before.at[i]);
      total = apply_merge(d, merge, total, published(d, exchange, i, member));
    }
    sweep->totals.at[i] = total;
  }
}

/* All that comes before each of `terms`, the starts included. *last gets the state after them. */
static States prefixes_of(Distributor *d, Block merge, States terms, AxisSet digits, States starts,
                          States *last) {
  if (!digits) {
    *last = empty_states(d, terms.digits);
    for (int i = 0; i < piece_count(d, terms.digits); i++)
      last->at[i] = apply_merge(d, merge, starts.at[i], terms.at[i]);
    return starts;
  }
  int digit = 63 - __builtin_clzll(digits);
  Level level = d->old->axes.at[digit].level;
  Sweep sweep = {empty_states(d, terms.digits), empty_states(d, terms.digits & ~axis_bit(digit)),
                 level == REGISTER ? expr_constant(d->old->algebra, 1) : is_from(d, digit, 1)};
  if (level == REGISTER)
    sweep_registers(d, merge, terms, &sweep);
  else
    (level <= SUBGROUP ? sweep_subgroups : sweep_by_doubling)(d, merge, terms, digit, &sweep);
  States outer = prefixes_of(d, merge, sweep.totals, digits & ~axis_bit(digit), starts, last);
  for (int i = 0; i < piece_count(d, terms.digits); i++) {
    Values first = state_for(d, outer, terms.digits, i), *before = &sweep.before.at[i];
    *before = before->count
                  ? choose_state(d, sweep.has_before, apply_merge(d, merge, first, *before), first)
                  : first;
  }
  return sweep.before;
}

void distribute_scan(Distributor *d, Op op) {
  Reduction parts = reduction_of(d->arena, op);
  States terms = states_of(d, parts.terms), last;
  States running =
      prefixes_of(d, parts.merge, terms, named_axes(op), states_of(d, parts.starts), &last);
  for (int i = 0; i < piece_count(d, terms.digits); i++)
    running.at[i] = apply_merge(d, parts.merge, running.at[i], terms.at[i]);
  set_shares(d, SLICE(parts.results, 0, parts.terms.count), running);
  set_shares(d, SLICE(parts.results, parts.terms.count, parts.terms.count), last);
}
