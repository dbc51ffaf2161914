/* A move changes one thing in a schedule and leaves the rest alone, words that it does not know
 * included. It need not keep the schedule legal: `mend` restores the cover of each axis, and
 * check_schedule throws out the rest. */
#include "tune/moves.h"

#include "reference/cell.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr AxisSet ALL_AXES = ~(AxisSet)0;

Space space_of(const Site *site, uint64_t seed) {
  Space space = {site, site->kernel, site->kernel->arena, .random = seed};
  space.survey = survey_kernel(site->kernel);
  EACH (dim, space.survey.dims)
    space.looped |= dim->rest == SERIAL ? dim->set : 0;
  return space;
}

int64_t draw_below(Space *space, int64_t limit) {
  return (int64_t)(next_random(&space->random) % (uint64_t)max_of(limit, 1));
}

static bool is_same_group(Split a, Split b) { return a.axes.at[0] == b.axes.at[0]; }

static int64_t extent_of(const Space *space, Split split) {
  return (int64_t)points_at(space->site, set_of(split.axes));
}

static double covered_by(Schedule schedule, Split group) {
  double covered = 1;
  EACH (split, schedule.splits)
    covered *= is_same_group(split, group) && split.factor != REST ? (double)split.factor : 1;
  return covered;
}

static double steps_of(const Space *space, Schedule schedule, Split split) {
  return split.factor != REST ? (double)split.factor
                              : ceil((double)extent_of(space, split) / covered_by(schedule, split));
}

static void insert_split(Space *space, Schedule *schedule, int at, Split split) {
  PUSH(space->arena, schedule->splits, split);
  Split *place = schedule->splits.at + at;
  memmove(place + 1, place, (size_t)(schedule->splits.count - 1 - at) * sizeof *place);
  *place = split;
}

static void remove_split(Schedule *schedule, int at) {
  Split *place = schedule->splits.at + at;
  memmove(place, place + 1, (size_t)(--schedule->splits.count - at) * sizeof *place);
}

/* Where a digit usually goes: before the first of a finer level. Registers go outside threads. */
static int usual_place(Schedule schedule, Level level) {
  static const int depth[LEVEL_COUNT] = {[SERIAL] = 1,   [CLUSTER] = 2, [REGISTER] = 3,
                                         [SUBGROUP] = 4, [LANE] = 5,    [VECTOR] = 6};
  EACH (split, schedule.splits)
    if (depth[split.level] > depth[level])
      return INDEX(split);
  return schedule.splits.count;
}

/* A level that the machine has. */
static Level draw_level(Space *space) {
  const Machine *machine = space->kernel->cx->machine;
  for (;;) {
    Level level = (Level)draw_below(space, LEVEL_COUNT);
    if (level == CLUSTER ? machine->max_cluster > 1 && draw_below(space, 2)
                         : machine->max_threads > 1 || (level != SUBGROUP && level != LANE))
      return level;
  }
}

static Split *any_digit(Space *space, Schedule *schedule) {
  return &schedule->splits.at[draw_below(space, schedule->splits.count)];
}

/* Multiplies the group's digit at a level, which is added if there is none. */
static void multiply(Space *space, Schedule *schedule, Split group, Level level, int64_t factor) {
  for (int i = schedule->splits.count - 1; i >= 0; i--) {
    Split *split = &schedule->splits.at[i];
    if (is_same_group(*split, group) && split->level == level && split->factor != REST) {
      split->factor *= factor;
      return;
    }
  }
  insert_split(space, schedule, usual_place(*schedule, level),
               (Split){group.axes, level, .factor = factor});
}

/* Divides a digit by its least prime factor or by all of itself, and gives what it took. */
static int64_t take_from(Space *space, Split *split) {
  int64_t part = draw_below(space, 3) ? 2 : split->factor;
  while (split->factor % part)
    part++;
  split->factor /= part;
  return part;
}

/* Moves. Each gives false if it drew something that it cannot change. */

static bool scale_digit(Space *space, Schedule *schedule) {
  Split *split = any_digit(space, schedule);
  int64_t factor = split->factor, steps = 0;
  if (factor == REST)
    return false;
  int64_t room =
      (int64_t)ceil((double)(extent_of(space, *split) * factor) / covered_by(*schedule, *split));
  int64_t direction = draw_below(space, 2) ? 1 : -1;
  if (draw_below(space, 3) || split->level == LANE || split->level == VECTOR)
    factor = direction > 0 ? 2 * factor : ceil_div(factor, 2);
  else if (factor < 8 && draw_below(space, 2))
    factor += direction;
  else /* to the next one that leaves no tail */
    do
      factor += direction;
    while (factor > 1 && room % factor && steps++ < split->factor);
  split->factor = max_of(factor, 1);
  return true;
}

static bool move_between_levels(Space *space, Schedule *schedule) {
  Split *from = any_digit(space, schedule);
  Level level = draw_level(space);
  if (from->factor < 2 || level == from->level)
    return false;
  int64_t part = take_from(space, from);
  multiply(space, schedule, *from, level, part);
  return level != VECTOR || is_power_of_two(part);
}

static bool move_between_axes(Space *space, Schedule *schedule) {
  Split *from = any_digit(space, schedule), to = *any_digit(space, schedule);
  if (from->factor < 2 || is_same_group(*from, to))
    return false;
  Level level = from->level;
  multiply(space, schedule, to, level, level == VECTOR ? from->factor : take_from(space, from));
  EACH (split, level == VECTOR ? schedule->splits : (Splits){})
    if (split.level == VECTOR && !is_same_group(split, to))
      schedule->splits.at[INDEX(split)].factor = 1;
  return true;
}

static bool add_digit_to_group(Space *space, Schedule *schedule) {
  const Machine *machine = space->kernel->cx->machine;
  Level level = draw_level(space);
  int64_t factor = 2 << draw_below(space, level == REGISTER || level == CLUSTER ? 2 : 4);
  if (level == LANE)
    factor = max_of(machine->subgroup_size / factors_at(*schedule, LANE, ALL_AXES), 2);
  multiply(space, schedule, *any_digit(space, schedule), level, factor);
  return true;
}

static bool drop_digit(Space *space, Schedule *schedule) {
  Split *split = any_digit(space, schedule);
  if (split->factor == REST)
    return false;
  split->factor = 1;
  return true;
}

static bool reorder(Space *space, Schedule *schedule) {
  Split *a = any_digit(space, schedule), *b = any_digit(space, schedule), moved = *a;
  if (a == b || !(is_same_group(*a, *b) || a->level == b->level))
    return false;
  int to = (int)(b - schedule->splits.at);
  remove_split(schedule, (int)(a - schedule->splits.at));
  insert_split(space, schedule, to, moved);
  return true;
}

/* Between a workgroup for each part, and a loop over the parts in a few workgroups. */
static bool reopen(Space *space, Schedule *schedule) {
  Split *open = any_digit(space, schedule);
  if (open->factor != REST)
    return false;
  Split other = {open->axes, open->level, .factor = 1};
  int at = (int)(open - schedule->splits.at);
  open->level = open->level == GRID ? SERIAL : GRID;
  EACH (split, schedule->splits)
    if (is_same_group(split, other) && split.level == open->level && INDEX(split) != at)
      schedule->splits.at[INDEX(split)].factor = 1;
  int64_t wanted = (int64_t)space->kernel->cx->machine->cores << draw_below(space, 5);
  if (draw_below(space, 4))
    other.factor = other.level == GRID
                       ? (int64_t)ceil((double)wanted / workgroups_of(space, *schedule))
                       : 2 << draw_below(space, 8);
  insert_split(space, schedule, at + (int)draw_below(space, 2), other);
  return true;
}

/* A load that the workgroup's loops read again, or a value that is costly to make again. */
static bool add_any_stage(Space *space, Schedule *schedule) {
  Kernel *kernel = space->kernel;
  Stage stage = {.value = -1, .loops = (int)draw_below(space, 4)};
  int count = 0;
  EACH (op, numbered_ops(kernel)) {
    bool is_shared = is_load(op) && !ordered_axes(kernel) &&
                     !collect(space->arena, kernel->op, KLOOP_CHECK).count;
    if ((is_shared || (stage.loops && op_cost(kernel, op) > 1)) && !draw_below(space, ++count))
      stage = (Stage){INDEX(op), stage.loops, is_shared};
  }
  EACH (old, schedule->stages)
    if (old.value == stage.value)
      return false;
  PUSH(space->arena, schedule->stages, stage);
  return count;
}

static bool add_word(Space *space, Schedule *schedule) {
  Kernel *kernel = space->kernel;
  const Machine *machine = kernel->cx->machine;
  bool has_threads = machine->max_threads > 1;
  switch (draw_below(space, 7)) {
  case 0:
    schedule->streaming = !schedule->streaming;
    return machine_has(machine, HAS_STREAMING);
  case 1:
    schedule->align.access = (int)draw_below(space, numbered_accesses(kernel).count);
    schedule->align.elements = (int)factors_at(*schedule, VECTOR, ALL_AXES) << draw_below(space, 4);
    return true;
  case 2:
    schedule->prefetch.axis = (int)LAST(any_digit(space, schedule)->axes);
    schedule->prefetch.distance = 1 << draw_below(space, draw_below(space, 2) ? 2 : 11);
    return !has_threads;
  case 3:
    schedule->tuck = !schedule->tuck;
    return true;
  case 4:
    schedule->online = !schedule->online;
    return space->survey.merged.count;
  case 5:
    if (has_fragments(*schedule) && machine_has(machine, HAS_BULK_COPY)) {
      draw_roles(space, schedule);
      return true;
    }
    schedule->resident = 1 + (int)draw_below(space, 4);
    return has_threads;
  default:
    schedule->lookahead = !schedule->lookahead;
    return !has_threads;
  }
}

/* Some words gain only together, so a sketch may get several. */
static bool start_anew(Space *space, Schedule *schedule) {
  *schedule = draw_sketch(space);
  for (int64_t words = schedule->splits.count ? draw_below(space, 6) : 0; words > 0; words--) {
    Schedule more = *schedule;
    if ((words == 2 ? add_any_stage : add_word)(space, &more) &&
        !check_schedule(space->kernel, more))
      *schedule = more;
  }
  return true;
}

/* Drops any word that is not a split, or changes its last number. */
static bool change_word(Space *space, Schedule *schedule) {
  char *text = format(space->arena, "%s", schedule_text(space->arena, *schedule));
  LIST(char *) words = {};
  for (char *at = text; (at = strchr(at, ' ')); at++)
    if (isalpha((unsigned char)at[1]))
      PUSH(space->arena, words, at);
  if (!words.count)
    return false;
  char *word = words.at[draw_below(space, words.count)], *end = strchrnul(word + 1, ' '),
       *cut = end;
  while (isdigit((unsigned char)cut[-1]))
    cut--;
  int64_t number = strtoll(cut, nullptr, 10);
  bool up = draw_below(space, 2), drops = cut == end || !draw_below(space, 3);
  number = number < 8 && draw_below(space, 4) ? number + (up ? 1 : -1)
           : up                               ? 2 * number
                                              : number / 2;
  const char *changed =
      drops ? format(space->arena, "%.*s%s", (int)(word - text), text, end)
            : format(space->arena, "%.*s%" PRId64 "%s", (int)(cut - text), text, number, end);
  Schedule parsed;
  if (parse_schedule(space->arena, changed, &parsed))
    return false;
  *schedule = parsed;
  return true;
}

static void make_move(Space *space, Schedule *schedule) {
  static bool (*const moves[])(Space *, Schedule *) = {scale_digit,
                                                       scale_digit,
                                                       scale_digit,
                                                       scale_digit,
                                                       move_between_levels,
                                                       move_between_levels,
                                                       move_between_axes,
                                                       move_between_axes,
                                                       move_between_axes,
                                                       add_digit_to_group,
                                                       drop_digit,
                                                       reorder,
                                                       reorder,
                                                       reorder,
                                                       reopen,
                                                       reopen,
                                                       add_word,
                                                       add_word,
                                                       add_any_stage,
                                                       change_word,
                                                       start_anew};
  for (int tries = 0; tries < 20; tries++) {
    Schedule moved = *schedule;
    moved.splits = (Splits){};
    moved.stages.capacity = 0;
    EXTEND(space->arena, moved.splits, schedule->splits);
    if (moves[draw_below(space, COUNT(moves))](space, &moved)) {
      *schedule = moved;
      return;
    }
  }
}

/* Gives each group one open digit, so that any factor can change. */
static void open_groups(Space *space, Schedule *schedule) {
  AxisSet listed = follower_of(schedule->like), open = 0;
  Splits closed = {};
  EACH (split, schedule->splits)
    open |= split.factor == REST ? set_of(split.axes) : 0;
  EACH (split, schedule->splits) {
    if (!(set_of(split.axes) & (listed | open)))
      PUSH(space->arena, closed,
           (Split){split.axes, set_of(split.axes) & space->looped ? SERIAL : GRID, .factor = REST});
    listed |= set_of(split.axes);
  }
  EACH (split, closed) {
    int at = 0, usual = usual_place(*schedule, split.level);
    while (at < usual && !is_same_group(schedule->splits.at[at], split))
      at++;
    insert_split(space, schedule, at, split);
  }
  EACH (dim, space->survey.dims)
    if (!(dim->set & listed))
      insert_split(space, schedule, 0, (Split){dim->axes, SERIAL, .factor = REST});
}

/* Takes out the digits that have one step. */
static void mend(Space *space, Schedule *schedule) {
  for (int i = schedule->splits.count - 1; i >= 0; i--) {
    Split split = schedule->splits.at[i];
    double covered = covered_by(*schedule, split);
    bool is_covered = covered > 1 && !schedule->align.elements &&
                      covered >= (double)extent_of_group(space->kernel, split.axes)->high;
    if (split.factor == 1 || (split.factor == REST && is_covered))
      remove_split(schedule, i);
  }
}

/* The points that are walked, masked ones included. */
static double points_walked(const Space *space, Schedule schedule) {
  double points = 1;
  EACH (split, schedule.splits)
    points *= steps_of(space, schedule, split);
  return points;
}

bool find_neighbour(Space *space, Schedule schedule, int steps, Schedule *neighbour) {
  *neighbour = schedule;
  neighbour->splits = (Splits){};
  EXTEND(space->arena, neighbour->splits, schedule.splits);
  open_groups(space, neighbour);
  if (!neighbour->splits.count)
    return false;
  double before = points_walked(space, *neighbour);
  for (int i = 0; i < steps; i++)
    make_move(space, neighbour);
  if (points_walked(space, *neighbour) > 1.5 * before)
    return false;
  mend(space, neighbour);
  return !check_schedule(space->kernel, *neighbour);
}

bool find_stranger(Space *space, Schedule *stranger) {
  return start_anew(space, stranger) && find_neighbour(space, *stranger, 0, stranger);
}

const char *essence_of(Arena *arena, Schedule schedule) {
  Splits splits = schedule.splits;
  const char *ranks = "";
  schedule.splits = (Splits){};
  for (Level level = GRID; level < LEVEL_COUNT; level++)
    EACH (split, splits) {
      if (split.level != level)
        continue;
      int rank = 0;
      EACH (earlier, SLICE(splits, 0, INDEX(split)))
        rank += is_same_group(earlier, split);
      ranks = format(arena, "%s%d ", ranks, rank);
      PUSH(arena, schedule.splits, split);
    }
  return format(arena, "%s%s", ranks, schedule_text(arena, schedule));
}

double workgroups_of(const Space *space, Schedule schedule) {
  double count = 1;
  EACH (split, schedule.splits)
    count *= split.level == GRID || split.level == CLUSTER ? steps_of(space, schedule, split) : 1;
  return count;
}

static double threads_in(Schedule schedule) {
  return (double)(factors_at(schedule, SUBGROUP, ALL_AXES) * factors_at(schedule, LANE, ALL_AXES));
}

double wave_of(const Space *space, Schedule schedule) {
  const Machine *machine = space->kernel->cx->machine;
  return machine->cores * fmin(ceil(machine->threads_per_core / threads_in(schedule)), 16);
}

double pace_of(const Space *space, Schedule schedule) {
  const Machine *machine = space->kernel->cx->machine;
  double cores = machine->cores, workgroups = workgroups_of(space, schedule);
  double threads = threads_in(schedule);
  double each = (double)factors_at(schedule, REGISTER, ALL_AXES) *
                (double)factors_at(schedule, VECTOR, ALL_AXES);
  double resident = fmin(fmin(ceil(workgroups / cores), 16) * threads, machine->threads_per_core);
  return fmin(workgroups, cores) *
         fmin(resident * fmin(each, 32), fmax(2 * machine->threads_per_core, 32));
}
