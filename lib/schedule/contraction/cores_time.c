/* The time of a tiling, in cycles of a core that starts two vector ops and two loads in each. A
 * step takes the longest of its arithmetic, its loads and what the second cache must feed them.
 * Copying panels, fetching from further away and launching come on top. */
#include "schedule/contraction/cores.h"

#include <math.h>

enum {
  LATENCY = 4,
  TILE_CYCLES = 30, /* to enter and leave the loops of a tile */
  LOOP_CYCLES = 4,
  LAUNCH_CYCLES = 6000,
  WAKING_CYCLES = 200,    /* more, for each core */
  FIRST_CACHE = 24 << 10, /* that operands can count on */
  FEED_BYTES = 32,        /* that the second cache gives in a cycle, at most */
  CACHE_WAYS = 8,
  WAY_BYTES = 4096,
  ADDRESS_REGISTERS = 8,
  UNKNOWN_ROWS = 256, /* that a workgroup takes of a side that may turn out short */
};

/* The nest */

Spread spread_nest(const Tiling *t) {
  Spread spread = {.workgroups = (double)t->parts, .certain = 1};
  int64_t wanted = t->workgroups;
  EACH (loop, t->nest) {
    int64_t points = loop == t->inner   ? inner_points(t) * t->block
                     : loop == t->outer ? t->outer_copies
                                        : 1;
    int64_t steps = ceil_div(loop->size, points);
    /* A batch of unknown size may be a single one. */
    bool is_unknown = !loop->is_static && points == 1 && !loop->has_windows;
    bool is_whole = loop->is_reduced || (t->shares_inner && loop == t->inner);
    int64_t serial = is_whole ? steps : is_unknown ? 1 : ceil_div(steps, wanted);
    if (!loop->is_static && !is_whole)
      serial = min_of(serial, ceil_div(UNKNOWN_ROWS, points));
    spread.serial[INDEX(loop)] = serial;
    spread.grid[INDEX(loop)] = ceil_div(steps, serial);
    spread.workgroups *= (double)spread.grid[INDEX(loop)];
    spread.certain *= loop->is_static ? (double)spread.grid[INDEX(loop)] : 1;
    wanted = !loop->is_static ? wanted : ceil_div(wanted, spread.grid[INDEX(loop)]);
  }
  return spread;
}

/* How often a workgroup comes to something that depends on `axes`. */
static double visits_to(const Tiling *t, const Spread *spread, AxisSet axes) {
  double steps = 1, visits = 1;
  EACH (loop, t->nest) {
    steps *= (double)spread->serial[INDEX(loop)];
    visits = (loop->set & axes) && spread->serial[INDEX(loop)] > 1 ? steps : visits;
  }
  return visits;
}

static int first_in_pass(const Tiling *t) {
  int position = 0;
  while (t->nest.at[position++] != t->inner)
    ;
  return position;
}

int loops_in_pass(const Tiling *t, const Spread *spread) {
  int loops = t->block > 1;
  for (int i = first_in_pass(t); i < t->nest.count; i++)
    loops += spread->serial[i] > 1;
  return loops;
}

/* Of the sums that wait between passes. */
static double kept_bytes(const Tiling *t, const Spread *spread) {
  double tiles = t->passes > 1 ? (double)t->block : 0;
  for (int i = first_in_pass(t); i < t->nest.count; i++)
    tiles *= (double)spread->serial[i];
  return tiles *
         (double)(inner_points(t) * t->outer_copies * t->c->sums.at[0].states * t->c->bytes);
}

/* Accesses */

static double vector_access_time(const Tiling *t, Walk walk) {
  if (walk.stride <= 1)
    return walk.is_masked ? 1.5 : 0.5;
  if (walk.stride <= 4 && !walk.is_masked)
    return (double)walk.stride;
  bool is_far = walk.first * t->c->bytes > 2 * machine_of(t)->line_bytes;
  return (double)t->lanes * (is_far ? 3 : walk.is_masked ? 0.9 : 0.8);
}

/* The share of tiles that a mask along the group cuts. kopt-peel frees the others of it. */
static double edge_share(const Group *group, Operand operand, int64_t points) {
  if (!walk_of(group, operand).is_masked)
    return 0;
  return group->dims > 1 ? 1 : fmin(0.5, (double)points / (double)group->size);
}

/* The share of loads that must work out a mask. One that holds for whole vectors and for all of
 * the innermost loop is looked at once, before that loop. */
static double mask_share(const Tiling *t, const Sum *sum, Operand operand) {
  if (is_staged(t, operand))
    return 0;
  const Group *loop = sum->loops.at[0];
  double share = fmax(edge_share(t->inner, operand, inner_points(t)),
                      edge_share(t->outer, operand, t->outer_copies));
  bool is_steady = !walk_of(vector_group(t, sum), operand).is_masked &&
                   !walk_of(loop, operand).is_masked && loop->is_static &&
                   loop->size > SMALL_LOOP &&
                   loop->size * walk_of(loop, operand).stride < LONGEST_PANEL;
  return is_steady ? share * 4 / (double)loop->size : share;
}

static double load_time(const Tiling *t, const Sum *sum, Operand operand) {
  if (is_staged(t, operand))
    return 0.5;
  const Group *along = vector_group(t, sum);
  double edge = mask_share(t, sum, operand);
  Walk walk = walk_of(along, operand);
  /* Masks that change at each step must be worked out there. */
  bool changes = walk_of(sum->loops.at[0], operand).is_masked && sum->size > UNROLLED_STEPS / 2;
  double time = vector_access_time(t, walk) + (changes ? 0.2 + 2 * edge : 0.4 * edge);
  return time +
         (t->direction != ALONG_INNER && along->dims > 1 && (walk.is_masked || walk.stride > 1)
              ? 30
              : 0);
}

/* Of one element of a panel. */
static double copy_time(const Tiling *t, const Sum *sum, Operand operand) {
  const Group *along = vector_group(t, sum);
  const Group *side = operand.axes & t->inner->set ? t->inner : t->outer;
  double lanes = (double)t->lanes, making = 2.2 + 0.5 * operand.cost;
  bool has_run = run_along_depth(sum, operand) >= t->lanes;
  if (operand.axes & along->set) {
    Walk walk = walk_of(along, operand);
    bool transposes = has_run && walk.stride > 1 && walk.stride < IRREGULAR && !walk.is_masked;
    return (making + (transposes ? log2(lanes) + 1 : 2 * vector_access_time(t, walk))) / lanes;
  }
  if (has_run)
    return making / lanes;
  double copies = (double)pieces_of(t, operand.axes);
  return walk_of(side, operand).stride == 1 ? (making + 3) / copies : making + 1;
}

static double panel_size(const Tiling *t, const Sum *sum, Operand operand) {
  return (double)depth_in_pass(t, sum) *
         (double)(operand.axes & t->inner->set ? inner_points(t) * t->block : 1) *
         (double)(operand.axes & t->outer->set ? t->outer_copies : 1);
}

static double panel_bytes(const Tiling *t, const Sum *sum, Operand operand) {
  return panel_size(t, sum, operand) *
         (is_staged(t, operand) ? operand.bytes
                                : source_of(t->c, operand).element_bytes * operand.distinct);
}

/* Whether its vectors come from a new line at each step. */
static bool is_strided(const Tiling *t, const Sum *sum, Operand operand) {
  return walk_of(sum->loops.at[0], operand).stride * operand.bytes > machine_of(t)->line_bytes;
}

/* What a step waits for the lines of an operand that the first cache cannot hold. */
static double feed_time(const Tiling *t, const Sum *sum, Operand operand, bool all_stay) {
  const Machine *machine = machine_of(t);
  int64_t bytes = source_of(t->c, operand).element_bytes, copies = pieces_of(t, operand.axes);
  int64_t lanes = operand.axes & vector_group(t, sum)->set ? t->lanes : 1;
  double step_bytes = (double)(copies * lanes * (is_staged(t, operand) ? operand.bytes : bytes));
  double time = all_stay ? 0 : step_bytes / fmin(0.7 * machine->vector_bytes, FEED_BYTES);
  if (is_staged(t, operand))
    return time *
           (panel_bytes(t, sum, operand) > 0.6 * (double)machine->core_cache_bytes ? 1.25 : 1);
  const Group *side = operand.axes & t->inner->set ? t->inner : t->outer;
  int64_t row = walk_of(side, operand).stride * bytes, step = 0, steps = 1;
  /* The first loop that is not a short walk within a line. */
  EACH (loop, sum->loops) {
    step = walk_of(loop, operand).stride * bytes;
    if (step > machine->line_bytes || loop->size > SMALL_LOOP)
      break;
    steps *= loop->size;
  }
  if (step > machine->line_bytes && t->direction == ALONG_INNER) {
    /* Each step takes new lines, which no prefetcher follows across pages. */
    double lines = fmax(ceil(step_bytes / machine->line_bytes),
                        lanes == 1 && row >= machine->line_bytes ? (double)copies : 1) +
                   (lanes > 1 && step % machine->line_bytes ? 0.5 : 0);
    double reach = (double)sum->size / (double)steps *
                   fmax(lines * machine->line_bytes, (double)gcd_of(step, WAY_BYTES));
    if ((all_stay && reach < FIRST_CACHE) || depth_in_pass(t, sum) <= STREAMS)
      return 0;
    return (lines * 4 + 2 + (2 * reach > (double)machine->core_cache_bytes ? 10 : 0)) /
           (double)steps;
  }
  if ((row % WAY_BYTES == 0 && copies > CACHE_WAYS - 2) ||
      (walk_of(side, operand).stride == IRREGULAR && copies > ADDRESS_REGISTERS))
    return 1.5 * (double)copies;
  return time;
}

/* Time */

static double square(double x) { return x * x; }

bool fits_registers(const Tiling *t, const Sum *sum, int64_t spare) {
  /* One side's values are held, and the other's pass by. */
  int64_t along_outer = 0, others = 0, passing = 1;
  EACH (operand, sum->operands) {
    if (operand.axes != sum->axes)
      *(operand.axes & t->outer->set ? &along_outer : &others) += pieces_of(t, operand.axes);
    passing = max_of(passing, 1 + (!is_staged(t, operand) && operand.cost > 1));
  }
  int64_t held = spare ? others * (t->outer_copies > 1) : min_of(along_outer, others);
  int64_t states = 0;
  EACH (each, t->c->sums)
    states = max_of(states, pieces_of(t, each.axes) * each.states);
  return states + held + passing + spare + min_of(sum->cost - sum->states, 2) <=
         machine_of(t)->register_bytes / machine_of(t)->vector_bytes;
}

/* How many taps of the innermost loop the outer side's next window lies further on, or 0. */
static int64_t slide_of(const Tiling *t, const Sum *sum, Operand operand) {
  int64_t tap = walk_of(sum->loops.at[0], operand).stride, next = walk_of(t->outer, operand).stride;
  bool slides = !is_staged(t, operand) && t->outer_copies > 1 && tap && next % tap == 0 &&
                next < IRREGULAR && next / tap < sum->loops.at[0]->size;
  /* Pixels that run on into the next row each have masks of their own. */
  return slides && !(t->outer->dims > 1 && walk_of(t->outer, operand).is_masked) ? next / tap : 0;
}

bool may_unroll_depth(const Tiling *t, const Sum *sum) {
  EACH (operand, sum->operands) {
    bool is_shared = !is_staged(t, operand) && operand.axes != sum->axes && operand.distinct < 1;
    if (slide_of(t, sum, operand) ? !fits_registers(t, sum, pieces_of(t, operand.axes))
                                  : is_shared && !fits_registers(t, sum, t->outer_copies))
      return false;
  }
  return t->direction == ALONG_INNER;
}

/* Of one step. Unrolled windows that overlap load what they share once. */
static double loads_of(const Tiling *t, const Sum *sum, Operand operand) {
  int64_t slide = slide_of(t, sum, operand), taps = sum->loops.at[0]->size;
  double count = (double)pieces_of(t, operand.axes);
  if (!slide || taps > SMALL_LOOP || pieces_of(t, sum->axes) * sum->cost * taps > UNROLLED_STEPS ||
      !may_unroll_depth(t, sum))
    return count;
  return count * (double)(slide * (t->outer_copies - 1) + taps) / (double)(t->outer_copies * taps);
}

/* Many rows take many loads and addresses. Read in place, they may crowd a set of the first cache.
 */
static double crowding_time(const Tiling *t, Operand operand) {
  const Group *side = operand.axes & t->outer->set ? t->outer : t->inner;
  int64_t row = walk_of(side, operand).first * source_of(t->c, operand).element_bytes;
  double rows = (double)pieces_of(t, operand.axes), time = 0.1 * fmax(rows - ADDRESS_REGISTERS, 0);
  if (is_staged(t, operand) || row <= machine_of(t)->line_bytes)
    return time;
  /* Windows that are pages apart share no lines, as neighbours would. */
  time += operand.distinct < 1 && row >= WAY_BYTES ? 0.15 * rows : 0;
  return time + 0.25 * fmax(rows * (double)gcd_of(row, WAY_BYTES) / WAY_BYTES - 5, 0);
}

static double sum_time(const Tiling *t, const Sum *sum) {
  double pieces = (double)pieces_of(t, sum->axes), ops = pieces * sum->cost, loads = 0, feed = 0,
         stalls = 0, bytes = 0;
  EACH (operand, sum->operands)
    bytes += panel_bytes(t, sum, operand);
  EACH (operand, sum->operands) {
    double count = loads_of(t, sum, operand);
    loads += count * load_time(t, sum, operand);
    ops += is_staged(t, operand) ? 0 : count * operand.cost;
    double waiting = feed_time(t, sum, operand, bytes < FIRST_CACHE);
    if (operand.axes & vector_group(t, sum)->set)
      waiting *= count / (double)pieces_of(t, operand.axes);
    feed += waiting;
    stalls += 0.04 * count + crowding_time(t, operand);
    stalls += 0.15 * count * mask_share(t, sum, operand) + (is_staged(t, operand)         ? 0.02
                                                            : is_strided(t, sum, operand) ? 0.25
                                                                                          : 0.08) *
                                                               waiting;
  }
  /* No unit is busy all the time while another nearly is. */
  double limits[] = {fmax(ops / 2, LATENCY), loads, feed}, step = 0;
  for (int i = 0; i < COUNT(limits); i++)
    step += square(square(square(limits[i])));
  step = sqrt(sqrt(sqrt(step))) + stalls + 0.15;
  const Group *innermost = t->direction == ALONG_RUN ? sum->run : sum->loops.at[0];
  if (innermost->set != sum->depth &&
      !(may_unroll_depth(t, sum) && pieces * (double)innermost->size <= UNROLLED_STEPS))
    step +=
        LOOP_CYCLES / (double)ceil_div(innermost->size, t->direction == ALONG_INNER ? 1 : t->lanes);
  double steps = (double)depth_in_pass(t, sum);
  if (t->direction == ALONG_INNER)
    return steps * step + TILE_CYCLES;
  int64_t along = vector_group(t, sum)->size;
  steps *= (double)ceil_div(along, t->lanes) / (double)along;
  return steps * step + TILE_CYCLES + pieces * sum->states * (2 + 2 * log2((double)t->lanes));
}

static double finish_time(const Tiling *t) {
  double time = 0.5 * t->c->finish_cost + (t->inner->is_reduced ? 2 : 0);
  EACH (stream, t->c->finishers) {
    Walk walk = t->inner->walks[stream];
    bool transposes =
        walk.stride > 1 && walk.stride < IRREGULAR && t->outer->walks[stream].stride == 1;
    time += t->direction != ALONG_INNER ? 1
            : transposes                ? (double)t->lanes * (t->outer_copies < 4 ? 3 : 1)
                                        : 2 * vector_access_time(t, walk);
  }
  return time * (double)pieces_of(t, ~(AxisSet)0);
}

/* Of `bytes`, out of `all`, from beyond the core's cache. Short runs waste what is fetched ahead.
 */
static double transfer_time(const Tiling *t, double bytes, double all, double run_bytes) {
  const Machine *machine = machine_of(t);
  return bytes / (2 * all < (double)machine->cache_bytes ? 10 : 5) *
         (1 + sqrt(128 / fmax(run_bytes, machine->line_bytes)));
}

/* Of one workgroup, for all that comes from beyond the core's cache. */
static double fetch_time(const Tiling *t, const Spread *spread, const Sum *sum, Operand operand) {
  const Machine *machine = machine_of(t);
  Stream source = source_of(t->c, operand);
  double share = operand.distinct, all = source.bytes * share;
  double room = 0.6 * (double)machine->core_cache_bytes;
  bool stays = is_staged(t, operand) || panel_bytes(t, sum, operand) <= room;
  double bytes = panel_size(t, sum, operand) * source.element_bytes * share *
                 visits_to(t, spread, stays ? operand.axes : ~(AxisSet)0);
  if (all < room / 2)
    bytes = fmin(bytes, all);
  double run = (double)run_along_depth(sum, operand);
  if (walk_of(t->inner, operand).stride != 1)
    return transfer_time(t, bytes, all, run * source.element_bytes);
  double rows = (double)depth_in_pass(t, sum);
  if (is_staged(t, operand) || rows > STREAMS) {
    run = (double)(inner_points(t) * (is_staged(t, operand) ? t->block : 1) * source.element_bytes);
    /* The rest of each line is fetched again for the next block. */
    double line = fmin(machine->line_bytes, (double)(t->inner->size * source.element_bytes));
    return transfer_time(t, bytes * fmax(line / run, 1), all, run);
  }
  /* Each row is a stream, which the hardware takes a while to find. */
  run =
      (double)(t->passes > 1 ? inner_points(t) * t->block : t->inner->size) * source.element_bytes;
  return transfer_time(t, bytes, all, run) * (0.75 + rows / 100 + fmin(1024 / run, 0.5));
}

/* Of one tile, for what the ops after its sums read and write. */
static double finish_fetch_time(const Tiling *t) {
  double time = 0;
  EACH (number, t->c->finishers) {
    Stream stream = t->c->survey->streams.at[number];
    int64_t run = t->inner->walks[number].stride == 1   ? inner_points(t) * t->block
                  : t->outer->walks[number].stride == 1 ? t->outer_copies
                                                        : 1;
    if (4 * stream.bytes > (double)(machine_of(t)->core_cache_bytes * machine_of(t)->cores))
      time += transfer_time(t, (double)(inner_points(t) * t->outer_copies * stream.element_bytes),
                            stream.bytes, (double)(run * stream.element_bytes)) *
              (is_store(stream.op) ? 1.5 : 1);
  }
  return time;
}

/* Of one workgroup. */
typedef struct {
  double computing, fetching, copying;
  double starting; /* once in each thread */
} Times;

static Times times_of(const Tiling *t, const Spread *spread) {
  const Machine *machine = machine_of(t);
  double tiles = (double)t->block * visits_to(t, spread, ~(AxisSet)0), passes = (double)t->passes;
  double local = kept_bytes(t, spread), tile = finish_time(t);
  Times times = {.fetching = tiles * finish_fetch_time(t)}, never = {.computing = INFINITY};
  if (t->passes > 1 && !loops_in_pass(t, spread))
    return never;
  if (t->passes > 1)
    tile += (passes + 1) * (double)(pieces_of(t, ~(AxisSet)0) * t->c->sums.at[0].states) *
            (local < FIRST_CACHE                             ? 1
             : 2 * local < (double)machine->core_cache_bytes ? 2
                                                             : 6);
  for (const Sum *sum = t->c->sums.at; sum < t->c->sums.at + t->c->sums.count; sum++) {
    if (!fits_registers(t, sum, 0))
      return never;
    tile += passes * sum_time(t, sum);
    EACH (operand, sum->operands) {
      double fetch = passes * fetch_time(t, spread, sum, operand);
      times.fetching += fetch;
      if (!is_staged(t, operand))
        continue;
      if (depth_in_pass(t, sum) > LONGEST_PANEL)
        return never;
      double bytes = panel_bytes(t, sum, operand),
             panels = passes * visits_to(t, spread, operand.axes);
      local += bytes;
      times.copying +=
          (TILE_CYCLES + panel_size(t, sum, operand) * copy_time(t, sum, operand)) * panels;
      /* Nothing has fetched a thread's first panel, and the next must find room beside it. */
      times.starting += fetch / panels;
      times.copying += fetch * fmin(bytes / (double)machine->core_cache_bytes, 0.3);
    }
  }
  /* Short sums start and stop the prefetchers. */
  times.computing = tile * tiles * (t->passes > 1 ? 1.08 : 1);
  return local > 0.9 * (double)machine->local_bytes ? never : times;
}

bool waits_for_memory(const Tiling *t) {
  Spread spread = spread_nest(t);
  Times times = times_of(t, &spread);
  return times.fetching > 1.6 * times.computing;
}

double time_on_cores(const Tiling *t) {
  const Machine *machine = machine_of(t);
  Spread spread = spread_nest(t);
  Times times = times_of(t, &spread);
  double each = sqrt(sqrt(square(square(times.computing)) + square(square(times.fetching)))) +
                0.07 * times.fetching + times.copying;
  double launch = LAUNCH_CYCLES + WAKING_CYCLES * machine->cores;
  /* The last workgroup of a core that is held up keeps the others waiting. */
  double time = spread.workgroups == 1
                    ? each
                    : launch + each * (ceil(spread.workgroups / machine->cores) + 0.1);
  time += times.starting;
  if (!t->inner->is_static || !t->outer->is_static)
    time *= spread.certain < machine->cores ? 1.1 : 1;
  double results = t->c->survey->points / (double)t->c->sums.at[0].size;
  return time + (t->parts > 1
                     ? 0.02 * time + launch +
                           results * (double)t->parts * t->c->bytes / (2.0 * machine->cores)
                     : 0);
}

double least_time_on_cores(const Tiling *t) {
  const Sum *sum = t->c->sums.at;
  double loads = 0, points = (double)(pieces_of(t, sum->axes) * t->lanes);
  EACH (operand, sum->operands)
    loads += loads_of(t, sum, operand) * load_time(t, sum, operand);
  double step = fmax(fmax(loads, LATENCY), (double)(pieces_of(t, sum->axes) * sum->cost) / 2);
  return step * t->c->survey->points / points / machine_of(t)->cores;
}
