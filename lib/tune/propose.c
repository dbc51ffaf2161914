/* What a search tries next: mostly schedules that are a few moves from the fastest ones so far. The
 * first rounds also try what the cost model would choose for slightly different machines, which
 * differs in many factors at once. From a user's schedule they try sketches instead. */
#include "tune/searcher.h"

#include <string.h>

enum {
  PARENTS = 8,
  SKETCHES = 24, /* trials, by which their share of the proposals has fallen to half */
  SURPRISE = 32, /* how many times its guess a candidate may take */
  TRIES = 300,   /* at proposing one schedule */
};

void **seen_slot(Search *s, Schedule schedule) {
  const char *essence = essence_of(s->space.arena, schedule);
  return map_slot(&s->seen, essence, strlen(essence));
}

double registers_of(Schedule schedule) {
  return (double)factors_at(schedule, REGISTER, ~(AxisSet)0);
}

/* One that leaves most of the machine idle would lose, and take long to show it. No launch is
 * shorter than a workgroup, so those must be short, or like the standard's. */
static bool is_promising(Search *s, Schedule schedule) {
  double standard = s->standard.seconds, workgroups = workgroups_of(&s->space, schedule),
         guess = standard * s->standard_pace / pace_of(&s->space, schedule);
  double shortest = SURPRISE * guess * fmin(s->space.kernel->cx->machine->cores / workgroups, 1);
  return registers_of(schedule) <= s->most_registers &&
         guess <= fmax(8 * standard, fmin(2 * best_seconds(s), time_left(s) / 64)) &&
         (shortest < time_left(s) / 8 ||
          (guess < 2 * standard && 2 * workgroups >= s->standard_workgroups));
}

static void add_rival(Search *s, Machine machine, int rank) {
  Kernel *kernel = s->space.kernel;
  const Machine *real = kernel->cx->machine;
  kernel->cx->machine = &machine;
  Schedule schedule = ranked_schedule(kernel, rank);
  kernel->cx->machine = real;
  PUSH(s->arena, s->seeds, schedule_text(s->arena, schedule));
}

void add_rivals(Search *s) {
  const Machine *real = s->space.kernel->cx->machine;
  for (int rank = 1; rank <= 24; rank++) {
    add_rival(s, *real, rank);
    Machine m = *real;
    int half = rank % 2, which = (rank - 1) / 2;
    m.cores = which == 0 ? (half ? (m.cores + 1) / 2 : 4 * m.cores) : m.cores;
    m.register_bytes =
        which == 1 ? (half ? m.register_bytes / 2 : 2 * m.register_bytes) : m.register_bytes;
    m.cache_bytes = which == 2 ? (half ? m.cache_bytes / 64 : 64 * m.cache_bytes) : m.cache_bytes;
    m.local_bytes /= which == 3 ? 4 - 2 * half : 1;
    if (which <= 3)
      add_rival(s, m, 0);
  }
}

/* Which levels its digits have, in which order. */
static const char *family_of(Arena *arena, Schedule schedule) {
  const char *family = "";
  EACH (split, schedule.splits)
    family = format(arena, "%s%d:%d ", family, (int)split.axes.at[0], split.level);
  return family;
}

/* The fastest are usually of one family, so once they are slow to gain, half of the draws pass over
 * all but the head of each. */
static Schedule draw_parent(Search *s) {
  Map families = {.arena = s->space.arena};
  bool wants_heads = s->history.stale > PARENTS && draw_below(&s->space, 2);
  Schedule parent = s->start;
  EACH (trial, SLICE(s->ranking, 0, (int)min_of(s->ranking.count, wants_heads ? 64 : PARENTS))) {
    parent = schedule_in(s, trial->candidate.schedule);
    const char *family = family_of(s->space.arena, parent);
    void **known = map_slot(&families, family, strlen(family));
    if (wants_heads ? !*known && !draw_below(&s->space, 4) : draw_below(&s->space, 2))
      break;
    *known = trial;
  }
  return parent;
}

static bool draw_schedule(Search *s, Schedule *schedule) {
  Space *space = &s->space;
  if (s->seeds.count && (s->history.trials.count < 3 || draw_below(space, 4))) {
    const char *text = s->seeds.at[0];
    s->seeds = SLICE(s->seeds, 1, s->seeds.count - 1);
    *schedule = schedule_in(s, text);
    return !fault_in(space->kernel, text);
  }
  int steps = 1;
  while (steps < 4 && draw_below(space, 100) < 30 + s->history.stale / 8)
    steps++;
  if (s->has_own_start &&
      (!s->ranking.count || draw_below(space, s->history.trials.count + SKETCHES) < SKETCHES))
    return find_stranger(space, schedule);
  return find_neighbour(space, s->ranking.count ? draw_parent(s) : s->start, steps, schedule);
}

/* Most tries are thrown away, so they are made in an arena of their own. */
Trial *propose(Search *s) {
  Trial *trial = nullptr;
  Schedule schedule;
  s->space.arena = arena_create();
  for (int tries = 0; !trial && tries < TRIES; tries++) {
    if (!draw_schedule(s, &schedule) || !is_promising(s, schedule) || *seen_slot(s, schedule))
      continue;
    *seen_slot(s, schedule) = trial = NEW(s->arena, Trial, 1);
    *trial = (Trial){{.schedule = schedule_text(s->arena, schedule)}, INFINITY};
  }
  arena_destroy(s->space.arena);
  s->space.arena = s->arena;
  return trial;
}
