/* Makes a few first guesses for every pair of sides, walks downhill from each by doubling and
 * halving its factors, and writes down the winner. */
#include "schedule/contraction/threads.h"

#include <math.h>
#include <string.h>

enum {
  WHOLE_DEPTH = 64,
  REPACKED_POINTS = 1 << 26, /* from which another kernel may pay */
  LARGE_TILE = 1024,         /* points of one thread */
  HOPELESS = 4,              /* times the best, for a first guess */
};

/* The search */

static bool turn(Tiling *best, Tiling t, int up, int down) {
  enum { LARGEST_KNOB = 9 };
  if (up == down || (up < KNOB_COUNT && ++t.knobs[up] > LARGEST_KNOB) ||
      (down < KNOB_COUNT && --t.knobs[down] < 0))
    return false;
  t.time = time_on_threads(&t);
  if (!(t.time < best->time * 0.9999))
    return false;
  *best = t;
  return true;
}

/* Turns one knob at a time, and two when that no longer helps. */
static void descend(Tiling *t, bool in_pairs) {
  for (bool moved = true; moved;) {
    Tiling from = *t;
    moved = false;
    for (int knob = 0; knob < KNOB_COUNT; knob++)
      moved |= turn(t, from, knob, KNOB_COUNT) | turn(t, from, KNOB_COUNT, knob);
    for (int pair = 0; in_pairs && !moved && pair < KNOB_COUNT * KNOB_COUNT; pair++)
      moved = turn(t, from, pair / KNOB_COUNT, pair % KNOB_COUNT);
  }
}

static const Group *third_side(const Contraction *c, AxisSet taken) {
  EACH (group, c->results)
    if (!(group->set & taken))
      return group;
  return c->choices.at[0];
}

static bool runs_along_first_side(const Tiling *t) {
  EACH (operand, t->sum->operands)
    if (walk_of(t->sides[0], operand).first == 1)
      return true;
  return false;
}

static Tiling first_guess(Tiling t) {
  bool is_reducing = t.sides[1]->is_reduced;
  t.knobs[DEPTH_REGISTERS] = t.is_staged ? 3 : 1;
  t.knobs[REGISTERS + 1] = 2;
  while (narrowest_operand(&t) << (t.knobs[WIDTH] + 1) <= machine_of(&t)->vector_bytes &&
         t.knobs[WIDTH] < 2)
    t.knobs[WIDTH]++;
  /* Operands that lie along the depth are read along it from local memory too. */
  if (t.is_staged && !runs_along_first_side(&t)) {
    t.knobs[WIDTH] = 0;
    t.knobs[REGISTERS] = 2;
  }
  t.knobs[t.along_depth ? DEPTH_THREADS : THREADS] = t.along_depth || is_reducing ? 5 : 4;
  t.knobs[THREADS + !t.along_depth] = is_reducing ? 0 : t.along_depth ? 2 : 3;
  return t;
}

/* Unrolling only pays once the loop is gone, which no small step shows. */
static Tiling unrolled(Tiling t) {
  while (INT64_C(1) << t.knobs[DEPTH_REGISTERS] < t.sum->size)
    t.knobs[DEPTH_REGISTERS]++;
  t.knobs[WIDTH] = 0;
  t.knobs[REGISTERS] = 0;
  t.knobs[(t.is_staged ? THREADS : REGISTERS) + 2] = t.sides[2]->set ? 2 : 0;
  t.knobs[BLOCK] = t.is_staged && t.sides[1]->is_reduced ? 4 : 0;
  return t;
}

/* Longer rows need a shorter block, and more threads to copy it. */
static Tiling with_short_block(Tiling t) {
  t.knobs[BLOCK] -= t.knobs[DEPTH_REGISTERS] - 5;
  t.knobs[THREADS] += 2;
  return t;
}

static void start_from(Candidates *found, Tiling t) {
  t.time = time_on_threads(&t);
  if (found->count > t.c->rank && isfinite(t.time) && t.time > HOPELESS * found->at[t.c->rank].time)
    return;
  descend(&t, false);
  add_candidate(t.c, found, t.time, &t, sizeof t);
}

static int side_along(const Tiling *t, Operand operand) {
  return operand.axes & t->sides[0]->set ? 0 : 1;
}

static const Group *with_walk(const Tiling *t, const Group *old, Operand operand, bool is_row) {
  const Survey *s = t->c->survey;
  Group *group = NEW(s->kernel->arena, Group, 1);
  *group = *old;
  group->walks = NEW(s->kernel->arena, Walk, s->streams.count);
  memcpy(group->walks, old->walks, sizeof(Walk) * (size_t)s->streams.count);
  int64_t stride = is_row ? 1 : IRREGULAR - 1;
  if (operand.axes & group->set)
    group->walks[operand.source] =
        (Walk){stride, stride, s->machine->vector_bytes / operand.bytes, false};
  return group;
}

/* Has an earlier kernel write the operand in aligned rows along its side, if it is not so already.
 */
static bool repack(Tiling *t, Operand operand) {
  Arena *arena = t->c->survey->kernel->arena;
  const Group *side = t->sides[side_along(t, operand)];
  Walk walk = walk_of(side, operand);
  if (!operand.can_stage || operand.distinct < 1 || operand.axes == t->sum->axes || !side->set ||
      !is_subset(side->set, operand.axes) ||
      walk.alignment * operand.bytes >= machine_of(t)->vector_bytes)
    return false;
  Sum *sum = NEW(arena, Sum, 1);
  *sum = *t->sum;
  sum->run = with_walk(t, sum->run, operand, false);
  sum->loops = (Groups){};
  EACH (loop, t->sum->loops)
    PUSH(arena, sum->loops, with_walk(t, loop, operand, false));
  for (int i = 0; i < SIDES; i++)
    t->sides[i] = with_walk(t, t->sides[i], operand, t->sides[i] == side);
  t->sum = sum;
  t->repacked |= 1U << operand.number;
  return true;
}

static void try_sides(Candidates *found, Tiling t) {
  Tiling staged = t, along_depth = t;
  staged.is_staged = along_depth.along_depth = true;
  start_from(found, first_guess(t));
  start_from(found, first_guess(staged));
  start_from(found, first_guess(along_depth));
  if (t.sum->size <= WHOLE_DEPTH) {
    start_from(found, unrolled(first_guess(t)));
    Tiling whole = unrolled(first_guess(staged));
    start_from(found, whole);
    if (whole.knobs[BLOCK] && t.sum->size > WHOLE_DEPTH / 2)
      start_from(found, with_short_block(whole));
  }
  if (t.c->survey->points < REPACKED_POINTS)
    return;
  /* Each operand alone, and then all. */
  Tiling all = staged;
  EACH (operand, t.sum->operands) {
    Tiling one = staged;
    if (repack(&one, operand) && repack(&all, operand))
      start_from(found, first_guess(one));
  }
  if (all.repacked & (all.repacked - 1))
    start_from(found, first_guess(all));
}

static Tiling best_tiling(const Contraction *c) {
  enum { FINALISTS = 4 };
  Candidates found = {}, refined = {};
  EACH (inner, c->choices)
    EACH (outer, c->choices)
      if (inner->set && !inner->is_reduced && !(inner->set & outer->set) &&
          (outer->set || c->results.count == inner->dims))
        try_sides(&found,
                  (Tiling){c, c->sums.at,
                           .sides = {inner, outer, third_side(c, inner->set | outer->set)}});
  EACH (candidate, SLICE(found, 0, (int)min_of(found.count, FINALISTS + c->rank))) {
    Tiling *t = candidate.tiling;
    descend(t, true);
    add_candidate(c, &refined, t->time, t, sizeof *t);
  }
  return refined.count ? *(Tiling *)chosen_candidate(c, refined) : (Tiling){.time = INFINITY};
}

/* Writing it down */

static void write_loops(const Tiling *t, const Shape *shape) {
  const Contraction *c = t->c;
  AxisSet tiled = 0;
  for (const Cut *cut = shape->cuts; cut < shape->cuts + shape->count; cut++)
    tiled |= cut->group->set;
  /* The parts of a later reduction all read the same tile, so they run side by side. */
  if (shape->parted && !shape->reducing)
    add_digit(c, shape->parted->group, GRID, shape->parts);
  for (int i = c->results.count - 1; i >= 0; i--)
    if (!(c->results.at[i]->set & tiled))
      add_digit(c, c->results.at[i], c->results.at[i]->is_reduced ? SERIAL : GRID, REST);
  for (const Cut *cut = shape->cuts + shape->count - 1; cut >= shape->cuts; cut--)
    if (!cut->group->is_reduced)
      add_open_digit(c, cut->group, GRID, cut->steps);
  if (shape->reducing)
    add_digit(c, shape->reducing->group, GRID, shape->parts);
  for (const Cut *cut = shape->cuts + shape->count - 1; cut >= shape->cuts; cut--) {
    if (cut->group->is_reduced)
      add_open_digit(c, cut->group, SERIAL, cut->steps);
    add_digit(c, cut->group, SERIAL, cut->block);
  }
}

/* The depth's registers come first, so that a thread's results advance together. */
static void write_tile(const Tiling *t, const Shape *shape) {
  const Contraction *c = t->c;
  for (const Cut *cut = shape->cuts + shape->count - 1; cut >= shape->cuts; cut--) {
    int64_t fine = fine_registers(t, cut);
    int64_t lanes = t->along_depth && cut == shape->cuts
                        ? min_of(cut->threads, machine_of(t)->subgroup_size)
                        : 1;
    add_digit(c, cut->group, REGISTER, cut->registers / fine);
    add_digit(c, cut->group, SUBGROUP, cut->threads / lanes);
    add_digit(c, cut->group, LANE, lanes);
    add_digit(c, cut->group, REGISTER, fine);
    add_digit(c, cut->group, VECTOR, cut->width);
  }
}

/* In one step, and along sides that take no divisions. */
static bool reads_windows_in_place(const Tiling *t, const Shape *shape) {
  bool has_window = false;
  for (int i = 0; i < SIDES; i++)
    if (t->sides[i]->dims > 1)
      return false;
  EACH (operand, t->sum->operands)
    has_window |= operand.distinct < 1;
  return has_window && !t->is_staged && shape->steps == 1;
}

/* A tail's mask would cost an instruction for each of a window's many loads. Weights are turned if
 * a thread could then load neighbours together. That takes more registers, which leave room only
 * for small workgroups. */
static void write_windows(const Tiling *t, const Shape *shape) {
  Survey *s = t->c->survey;
  const Cut *first = shape->cuts;
  s->plan.tuck = true;
  if (shape->points < LARGE_TILE || t->along_depth ||
      first->width * fine_registers(t, first) == 1 ||
      shape->threads > (int64_t)s->machine->schedulers * s->machine->subgroup_size)
    return;
  EACH (operand, t->sum->operands)
    if (gains_from_turning(t->c, operand, first->group))
      add_repack(s, operand.op, first->group->axes);
}

bool plan_contraction_for_threads(const Contraction *c) {
  const Sum *sum = c->sums.at;
  if (c->sums.count > 1 || sum->loops.count > 8)
    return false;
  if (!c->rank && plan_windows_on_threads(c))
    return true;
  Tiling t = best_tiling(c);
  if (isinf(t.time))
    return false;
  Shape shape;
  cut_tile(&t, t.sum, &shape);
  write_loops(&t, &shape);
  write_tile(&t, &shape);
  EACH (operand, sum->operands) {
    int loops = 0;
    for (const Cut *cut = shape.cuts; cut < shape.cuts + shape.count; cut++)
      loops += cut->block > 1 && (cut->group->set & operand.axes);
    if (is_staged_for_threads(&t, &shape, operand)) {
      add_stage(c->survey, operand.op, loops, true);
      c->survey->plan.ring = has_ring(&shape) ? 2 + t.knobs[RING] : 0;
    }
    if (t.repacked >> operand.number & 1)
      add_repack(c->survey, operand.op, t.sides[side_along(&t, operand)]->axes);
  }
  if (reads_windows_in_place(&t, &shape))
    write_windows(&t, &shape);
  return true;
}
