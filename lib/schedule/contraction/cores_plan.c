/* Tries every pair of sides, direction of the vector and set of staged operands with each block of
 * registers, then the best few with other blocks and grids, and writes down the winner. */
#include "schedule/contraction/cores.h"

#include "schedule/tile.h"

#include <math.h>
#include <stdlib.h>

enum {
  UNKNOWN_PANEL = 512, /* of a depth that is only known at run time */
  FINALISTS = 6,
  LONG_STREAMS = 256 << 10, /* bytes, all together */
};

/* The search */

static void consider(Tiling *best, Tiling t) {
  int64_t tiles = ceil_div(t.inner->size, inner_points(&t));
  /* The loop of a later reduction is inside the others, so its panel must be whole. */
  t.block = t.inner->is_reduced   ? tiles
            : t.outer->is_reduced ? 1
                                  : ceil_div(tiles, ceil_div(tiles, t.block));
  t.time = time_on_cores(&t);
  if (t.time < best->time)
    *best = t;
}

static int64_t panel_room(const Tiling *t) {
  return min_of(machine_of(t)->core_cache_bytes / (t->staged ? 1 : 2),
                machine_of(t)->local_bytes * 3 / 4);
}

static int64_t largest_block(const Tiling *t) {
  int64_t bytes = 0;
  EACH (operand, t->c->sums.at[0].operands)
    bytes += operand.axes & t->inner->set
                 ? operand.bytes * inner_points(t) * depth_in_pass(t, t->c->sums.at)
                 : 0;
  return max_of(panel_room(t) / max_of(bytes, 1), 1);
}

/* The fewest parts whose panels, one tile wide, fit the core's cache. */
static int64_t least_parts(const Tiling *t) {
  const Sum *sum = t->c->sums.at;
  if (!t->staged || !t->c->can_split)
    return 1;
  if (!split_loop(t)->is_static)
    return ceil_div(sum->size, UNKNOWN_PANEL);
  int64_t longest = max_of(panel_room(t) / (inner_points(t) * t->c->bytes), 1);
  return min_of(ceil_div(sum->size, min_of(longest, LONGEST_PANEL)), split_loop(t)->size);
}

/* Those that cannot beat `limit` are passed over. */
static Tiling best_registers(Tiling t, double limit) {
  Tiling best = {.time = INFINITY};
  int64_t all = machine_of(&t)->register_bytes / machine_of(&t)->vector_bytes;
  int64_t registers = all / t.c->sums.at[0].states;
  int64_t vectors = ceil_div(t.inner->size, t.direction == ALONG_INNER ? t.lanes : 1);
  for (t.inner_copies = 1; t.inner_copies <= min_of(vectors, t.outer->set ? 7 : all / 2);
       t.inner_copies++) {
    int64_t most = min_of(min_of(t.outer->size, registers / t.inner_copies), all / 2);
    for (t.outer_copies = most; t.outer_copies && 2 * t.outer_copies >= most; t.outer_copies--) {
      if (t.outer->size < 256 &&
          t.outer_copies != ceil_div(t.outer->size, ceil_div(t.outer->size, t.outer_copies)))
        continue;
      t.parts = least_parts(&t);
      t.passes = 1;
      t.block = ceil_div(largest_block(&t), 4);
      if (!fits_registers(&t, t.c->sums.at, 0) || least_time_on_cores(&t) > fmin(best.time, limit))
        continue;
      t.shares_inner = false;
      consider(&best, t);
      t.shares_inner = t.outer->set;
      consider(&best, t);
    }
  }
  return best;
}

static void try_grids(Tiling *best, Tiling t, int64_t parts, int64_t passes) {
  int64_t cores = machine_of(&t)->cores;
  t.parts = parts;
  t.passes = passes;
  int64_t largest = largest_block(&t), tiles = ceil_div(t.inner->size, inner_points(&t)), tried = 0;
  EACH (share, INTS(1, 2, 4, 8, INT32_MAX)) {
    t.block = min_of(ceil_div(largest, share), tiles);
    EACH (waves, t.block == tried ? (Ints){} : INTS(0, 1, 2, 4, 8, 32, -1)) {
      t.shares_inner = waves < 0;
      t.workgroups = max_of(ceil_div(llabs(waves) * cores, parts), 1);
      consider(best, t);
    }
    tried = t.block;
  }
}

/* Cuts would only shorten the runs of a large operand that is read in place along the depth. */
static bool gains_from_cuts(const Tiling *t) {
  const Sum *sum = t->c->sums.at;
  EACH (operand, sum->operands)
    if (is_heavy(t->c->survey, source_of(t->c, operand)) &&
        (is_staged(t, operand) || walk_of(sum->loops.at[0], operand).stride > 1))
      return true;
  return t->parts > 1;
}

static bool may_need_cuts(const Tiling *t) {
  double results = t->c->survey->points / (double)t->c->sums.at[0].size;
  double tiles = results / (double)(inner_points(t) * t->outer_copies);
  return t->parts > 1 || largest_block(t) < 4 || tiles < 64.0 * machine_of(t)->cores ||
         waits_for_memory(t);
}

/* The depth is cut to make panels smaller, to feed the cores, or to read few rows at a time. */
static void try_cuts(Tiling *best, Tiling t) {
  int64_t cores = machine_of(&t)->cores, least = t.parts, size = t.c->sums.at[0].size;
  try_grids(best, t, least, 1);
  if (!t.c->can_split || !split_loop(&t)->is_static || !may_need_cuts(&t))
    return;
  Ints all = INTS(least, 2 * least, 8 * least, cores, ceil_div(size, 8), ceil_div(size, 16));
  EACH (cuts, all) {
    if (cuts < max_of(least, 2) || cuts > split_loop(&t)->size ||
        ints_find(all, cuts) < INDEX(cuts))
      continue;
    if (INDEX(cuts) && (cuts == cores || gains_from_cuts(&t)))
      try_grids(best, t, cuts, 1);
    EACH (parts, gains_from_cuts(&t) ? INTS(1, 2 * cores) : (Ints){})
      if (2 * parts <= cuts && cuts / parts < LONGEST_LOOP)
        try_grids(best, t, parts, ceil_div(cuts, parts));
  }
}

static unsigned stageable(const Tiling *t) {
  unsigned operands = 0;
  EACH (sum, t->c->sums) {
    bool is_bounded = true;
    EACH (loop, sum.loops)
      is_bounded &= loop->is_static || (t->c->can_split && loop == LAST(sum.loops));
    EACH (operand, sum.operands)
      if (operand.can_stage && is_bounded && operand.axes != sum.axes &&
          (t->inner->is_static || !t->inner->is_reduced))
        operands |= 1U << operand.number;
  }
  return operands;
}

/* Operands along the same side are staged together. */
static void try_stages(Candidates *found, Tiling t) {
  unsigned along_inner = 0, possible = stageable(&t);
  EACH (sum, t.c->sums)
    EACH (operand, sum.operands)
      along_inner |= operand.axes & t.inner->set ? 1U << operand.number : 0;
  Ints sets = INTS(0, possible & along_inner, possible & ~along_inner, possible);
  EACH (set, sets) {
    t.staged = (unsigned)set;
    Tiling best = ints_find(sets, set) == INDEX(set)
                      ? best_registers(t, found->count && !t.c->rank ? found->at[0].time : INFINITY)
                      : (Tiling){.time = INFINITY};
    add_candidate(t.c, found, best.time, &best, sizeof best);
  }
}

/* Loops along which a panel of the inner side can be used again go inside it. */
static Groups nest_for(const Contraction *c, const Group *inner, const Group *outer) {
  Arena *arena = c->survey->kernel->arena;
  Groups nest = {}, inside = {};
  for (int i = c->results.count - 1; i >= 0; i--) {
    const Group *loop = c->results.at[i];
    bool reuses = loop->is_reduced;
    EACH (operand, c->sums.at[0].operands)
      reuses |= (operand.axes & inner->set) && !(operand.axes & loop->set);
    if (!(loop->set & (inner->set | outer->set)))
      PUSH(arena, *(reuses ? &inside : &nest), loop);
  }
  PUSH(arena, nest, inner);
  EXTEND(arena, nest, inside);
  if (outer->set)
    PUSH(arena, nest, outer);
  return nest;
}

static Tiling best_tiling(const Contraction *c) {
  const Machine *machine = c->survey->machine;
  const Sum *sum = c->sums.at;
  Candidates found = {}, refined = {};
  EACH (inner, c->choices)
    EACH (outer, c->choices) {
      if (inner->set & outer->set || inner == outer)
        continue;
      Tiling t = {
          c,          inner,      outer, nest_for(c, inner, outer), .workgroups = machine->cores,
          .parts = 1, .passes = 1};
      for (t.direction = ALONG_INNER; t.direction <= (sum->run->dims > 1 ? ALONG_RUN : ALONG_LOOP);
           t.direction++) {
        int64_t length = vector_group(&t, sum)->size;
        t.lanes = min_of(max_of(machine->vector_bytes / c->bytes, 1), power_of_two_above(length));
        if (t.lanes > 1)
          try_stages(&found, t);
      }
    }
  EACH (candidate, SLICE(found, 0, (int)min_of(found.count, FINALISTS + c->rank))) {
    Tiling *t = candidate.tiling;
    /* Blocks and cuts seldom save two thirds of a time. */
    if (refined.count && !c->rank && t->time > 3 * refined.at[0].time)
      break;
    try_cuts(t, *t);
    add_candidate(c, &refined, t->time, t, sizeof *t);
  }
  return refined.count ? *(Tiling *)chosen_candidate(c, refined) : (Tiling){.time = INFINITY};
}

/* Writing it down */

/* A sum's loops, outermost first, with the vector's in one. */
static Groups loops_of(const Tiling *t, const Sum *sum) {
  const Group *along = vector_group(t, sum);
  Groups loops = {};
  for (int i = sum->loops.count - 1; i >= 0; i--)
    if (!(sum->loops.at[i]->set & along->set))
      PUSH(t->c->survey->kernel->arena, loops, sum->loops.at[i]);
  if (t->direction != ALONG_INNER)
    PUSH(t->c->survey->kernel->arena, loops, along);
  return loops;
}

/* Short inner loops, such as a window's, are unrolled. */
static int first_unrolled(const Tiling *t, const Sum *sum, Groups loops) {
  int64_t steps = pieces_of(t, sum->axes) * sum->cost;
  int first = loops.count;

  while (first > (t->parts * t->passes > 1) && may_unroll_depth(t, sum) &&
         loops.at[first - 1]->is_static && loops.at[first - 1]->size <= SMALL_LOOP &&
         (steps *= loops.at[first - 1]->size) <= UNROLLED_STEPS)
    first--;
  return first;
}

static void write_sum(const Tiling *t, const Sum *sum, bool has_block, AxisSet *written) {
  const Contraction *c = t->c;
  Groups loops = loops_of(t, sum);
  int unrolled = first_unrolled(t, sum, loops);
  AxisSet serial = 0;
  EACH (loop, loops) {
    bool is_split = t->parts * t->passes > 1 && loop == split_loop(t),
         is_new = !(loop->set & *written);
    int64_t lanes = loop == vector_group(t, sum) ? t->lanes : 1;
    int64_t steps = ceil_div(ceil_div(loop->size, lanes), is_split ? t->parts * t->passes : 1);
    serial |= INDEX(loop) < unrolled && steps > 1 ? axis_bit(loop->axes.at[0]) : 0;
    if (is_new && INDEX(loop) >= unrolled)
      add_digit(c, loop, REGISTER, loop->size);
    else if (is_new)
      (is_split ? add_digit : add_open_digit)(c, loop, SERIAL, steps);
    if (is_new)
      add_digit(c, loop, VECTOR, lanes);
  }
  *written |= sum->depth;
  EACH (operand, sum->operands)
    if (is_staged(t, operand))
      add_stage(c->survey, operand.op,
                __builtin_popcountll(serial & operand.axes) +
                    (has_block && (operand.axes & t->inner->set)),
                true);
}

/* The side whose rows are better taken from far apart, as that many long streams, or NULL. */
static const Group *streamed_side(const Tiling *t) {
  const Sum *sum = t->c->sums.at;
  EACH (operand, sum->operands) {
    const Group *side = operand.axes & t->outer->set ? t->outer : t->inner;
    const Group *other = side == t->outer ? t->inner : t->outer;
    /* Memory would rest while the rows serve a second tile. */
    if (other->size > (other == t->inner ? inner_points(t) : t->outer_copies))
      continue;
    if (!is_staged(t, operand) && is_heavy(t->c->survey, source_of(t->c, operand)) &&
        source_of(t->c, operand).bytes * operand.distinct > LONG_STREAMS &&
        walk_of(sum->loops.at[0], operand).stride == 1 && side != vector_group(t, sum) &&
        side->is_static && !side->is_reduced && side->size > 256)
      return side;
  }
  return nullptr;
}

static void write_nest(const Tiling *t) {
  const Contraction *c = t->c;
  Spread spread = spread_nest(t);
  if (t->parts > 1)
    add_digit(c, split_loop(t), GRID, REST);
  EACH (loop, t->nest)
    if (!loop->is_reduced)
      add_open_digit(c, loop, GRID, spread.grid[INDEX(loop)]);
  EACH (loop, t->nest) {
    (loop->is_reduced ? add_open_digit : add_digit)(c, loop, SERIAL, spread.serial[INDEX(loop)]);
    if (loop == t->inner)
      add_digit(c, split_loop(t), SERIAL, t->passes);
  }
  Kernel *kernel = c->survey->kernel;
  EACH (sum, t->passes > 1 ? collect(kernel->arena, kernel->op, KLOOP_REDUCE) : (Ops){})
    add_stage(c->survey, sum, loops_in_pass(t, &spread), false);
}

bool plan_contraction_for_cores(const Contraction *c) {
  Tiling t = best_tiling(c);
  if (isinf(t.time))
    return false;
  /* The hardware's own prefetching draws more from memory than hints can. */
  bool waits = waits_for_memory(&t);
  const Group *streamed = waits ? streamed_side(&t) : nullptr;
  if (streamed)
    add_digit(c, streamed, REGISTER, streamed == t.outer ? t.outer_copies : t.inner_copies);
  write_nest(&t);
  bool has_block = add_digit(c, t.inner, SERIAL, t.block);
  c->survey->plan.tuck = true;
  c->survey->plan.lookahead =
      !streamed && !(waits && t.parts * t.passes > 1 && depth_in_pass(&t, c->sums.at) <= STREAMS);
  AxisSet written = 0;
  for (const Sum *sum = c->sums.at; sum < c->sums.at + c->sums.count; sum++)
    write_sum(&t, sum, has_block, &written);
  add_digit(c, t.outer, REGISTER, streamed == t.outer ? 1 : t.outer_copies);
  add_digit(c, t.inner, REGISTER, streamed == t.inner ? 1 : t.inner_copies);
  add_digit(c, t.inner, VECTOR, t.direction == ALONG_INNER ? t.lanes : 1);
  return true;
}
