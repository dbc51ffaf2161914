/* Random schedules, for testing that none changes a result. It draws until one is legal. */
#include "schedule/dependent.h"
#include "schedule/schedule.h"

enum { ATTEMPTS = 40, MOST_THREADS = 64, MOST_POINTS = 32, MOST_GRID = 16 };

static int64_t draw(uint64_t *seed, int64_t below) {
  *seed = *seed * 6364136223846793005u + 1442695040888963407u;
  return (int64_t)(*seed >> 33) % below;
}

typedef LIST(Splits) Groups;

static Splits draw_digits(Kernel *kernel, uint64_t *seed, Ints axes, int64_t room[LEVEL_COUNT]) {
  Splits digits = {};
  bool is_ordered = set_of(axes) & ordered_axes(kernel);
  PUSH(kernel->arena, digits,
       (Split){axes, is_ordered || draw(seed, 2) ? SERIAL : GRID, .factor = REST});
  for (int64_t more = is_ordered ? 0 : draw(seed, 4); more > 0; more--) {
    Level level = (Level)draw(seed, LEVEL_COUNT);
    int64_t factor = level == LANE || draw(seed, 2) ? 2 << draw(seed, 3) : 2 + draw(seed, 6);
    if (factor > room[level])
      continue;
    room[level] = level == VECTOR ? 1 : room[level] / factor;
    PUSH(kernel->arena, digits, (Split){axes, level, .factor = factor});
  }
  if (digits.count > 1 && !draw(seed, 6)) {
    Split rest = digits.at[0];
    digits.at[0] = digits.at[1];
    digits.at[1] = rest;
  }
  return digits;
}

static Schedule draw_schedule(Kernel *kernel, uint64_t *seed) {
  const Machine *machine = kernel->cx->machine;
  int64_t threads = min_of(machine->max_threads, MOST_THREADS),
          lanes = min_of(machine->subgroup_size, 8 << draw(seed, 3));
  int64_t room[] = {MOST_GRID,       64, machine->max_cluster, threads / lanes, lanes,
                    MOST_POINTS / 8, 8};
  Groups groups = {};
  for (int axis = 0; axis < kernel->axes.count;) {
    Ints axes = {};
    do
      PUSH(kernel->arena, axes, axis++);
    while (axis < kernel->axes.count && !draw(seed, 4));
    PUSH(kernel->arena, groups, draw_digits(kernel, seed, axes, room));
  }
  Schedule schedule = {.streaming = !draw(seed, 8)};
  while (groups.count) {
    Splits *group = &groups.at[draw(seed, 2) ? 0 : draw(seed, groups.count)];
    PUSH(kernel->arena, schedule.splits, group->at[0]);
    *group = SLICE(*group, 1, group->count - 1);
    if (!group->count)
      for (groups.count--; group < groups.at + groups.count; group++)
        group[0] = group[1];
  }
  if (!draw(seed, 3)) {
    schedule.align.access = (int)draw(seed, numbered_accesses(kernel).count + 1);
    schedule.align.elements = 2 << draw(seed, 4);
    schedule.align.elements *= !check_schedule(kernel, schedule);
  }
  if (kernel->axes.count && !draw(seed, 8)) {
    schedule.prefetch.axis = (int)draw(seed, kernel->axes.count);
    schedule.prefetch.distance = (int)draw(seed, 100);
  }
  schedule.backwards = !draw(seed, 8);
  schedule.online = find_dependents(kernel, false).count && draw(seed, 4);
  schedule.step_loops = schedule.online && !draw(seed, 4);
  schedule.tuck = !draw(seed, 3);
  schedule.lookahead = *seed % 3 == 0;
  Ops values = numbered_ops(kernel);
  if (values.count && !draw(seed, 3) && factors_at(schedule, CLUSTER, ~(AxisSet)0) == 1) {
    int value = (int)draw(seed, values.count);
    double bytes = 16;
    EACH (extent, extents_of(kernel, value_axes(kernel, result(values.at[value], 0))))
      bytes *= (double)extent->high;
    bool shared = is_load(values.at[value]) && draw(seed, 2);
    EACH (op, cone_in(kernel, kernel->body, VALUES(result(values.at[value], 0)), 0))
      shared &= !named_axes(op); /* a workgroup cannot reduce while it copies */
    int loops = bytes <= (double)machine->local_bytes ? (int)draw(seed, 3) : 0;
    PUSH(kernel->arena, schedule.stages, (Stage){value, loops, shared});
    schedule.ring = shared ? (int)draw(seed, 4) : 0;
  }
  if (values.count && kernel->axes.count && !draw(seed, 6))
    PUSH(kernel->arena, schedule.repacks,
         (Repack){(int)draw(seed, values.count), (int)draw(seed, kernel->axes.count)});
  return schedule;
}

Schedule random_schedule(Kernel *kernel, uint64_t *seed) {
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    Schedule schedule = draw_schedule(kernel, seed);
    if (!check_schedule(kernel, schedule))
      return schedule;
  }
  return (Schedule){};
}
