/* Rows that are reduced along memory, on a machine with many threads. One that is read twice stays
 * in registers if it fits, and otherwise in the local memory of a workgroup or of a cluster. */
#include "schedule/threads.h"

#include <math.h>
#include <stdlib.h>

enum {
  KEPT_BYTES = 48 << 10, /* by a workgroup, so that several share a core */
  LINE_THREADS = 8,      /* whose vectors make up a line */
  LONG_LOOPS = 128,      /* steps */
  COSTLY_POINT = 40,
  MOST_LOADS = 12,
  MOST_COLUMNS = 24, /* that a thread sums, of a row that is too long for SUMMED_COLUMNS */
  SHORT_ROW_BYTES = 2048,
  ADDRESS_REGISTERS = 8,
  SHORT_STEP = 48,    /* loaded registers, that leave room for two large workgroups */
  ROOMY_THREADS = 768 /* of a core, that leave each enough registers for any loop */
};

bool is_summed_with(const Survey *s, const Dim *dim, const Dim *other) {
  EACH_OP (op, s->kernel->body)
    if ((named_axes(op) & dim->set) && !(named_axes(op) & other->set))
      return false;
  return true;
}

/* A short reduction at each point of a long one, such as over the classes of each pixel. */
void unroll_nested_sums(Survey *s) {
  const Dim *row = s->dims.count ? s->dims.at[0] : nullptr;
  if (!row || !row->reduced || row->revisited || row->size < LONG_LOOPS)
    return;
  EACH (dim, s->dims)
    if (dim->reduced && !dim->ordered && !dim->scanned && expr_is_constant(dim->extent) &&
        steps_left(dim) * held_elements(s) <= HELD_ELEMENTS && !is_summed_with(s, dim, row))
      dim->factors[REGISTER] *= steps_left(dim);
}

bool has_other_loops(const Survey *s, const Dim *row) {
  int64_t steps = 1;
  EACH (dim, s->dims)
    steps = min_of(steps * (dim != row && dim->reduced ? min_of(steps_left(dim), LONG_LOOPS) : 1),
                   LONG_LOOPS);
  return steps == LONG_LOOPS;
}

/* Each row is finished, and then joins sums along another dimension. */
static bool sums_columns(const Survey *s, const Dim *row) {
  EACH (dim, s->dims)
    if (dim != row && dim->reduced && dim->revisited)
      return false;
  return row->revisited && has_other_loops(s, row);
}

int64_t threads_for_row(const Survey *s, const Dim *row, int64_t copies, int64_t workgroup) {
  int64_t steps = steps_left(row), lanes = s->machine->subgroup_size;
  /* With few rows, latency counts for more than what threads pay to meet. */
  bool is_rare = has_static_dims(s) && count_at(s, GRID) * (double)steps < resident_threads(s) &&
                 s->cost < COSTLY_POINT && !sums_columns(s, row);
  int64_t least = min_of(power_of_two_above(steps), is_rare ? WORKGROUP : LINE_THREADS);
  int64_t threads =
      min_of(room_in(s, workgroup), max_of(power_of_two_above(ceil_div(steps, copies)), least));
  /* Whole subgroups that would be idle are left out. */
  if (threads > lanes && (workgroup > WORKGROUP || steps <= threads * copies) &&
      steps <= threads * HELD_ELEMENTS)
    return ceil_div(ceil_div(steps, ceil_div(steps, threads)), lanes) * lanes;
  return threads;
}

/* Sums of columns need registers too, but with few elements each, too many subgroups would meet at
 * each row. */
static int64_t threads_beside_columns(const Survey *s, const Dim *row) {
  int64_t lanes = s->machine->subgroup_size;
  int64_t elements = row->size > SUMMED_COLUMNS * WORKGROUP ? MOST_COLUMNS : SUMMED_COLUMNS;
  int64_t copies = max_of(elements / product_at(s, VECTOR), 1);
  return min_of(ceil_div(steps_left(row), copies * lanes) * lanes, room_in(s, LARGE_WORKGROUP));
}

static bool is_read_twice(const Dim *dim) {
  return dim->reduced && dim->revisited && !dim->ordered && !dim->scanned;
}

/* The row's other dimensions stay in registers too, if all of them fit. */
static void hold_whole_row(Survey *s) {
  double elements = (double)held_elements(s);
  EACH (dim, s->dims) {
    if (is_read_twice(dim) && !expr_is_constant(dim->extent))
      return;
    elements *= is_read_twice(dim) ? (double)steps_left(dim) : 1;
  }
  if (elements > (double)(room_in(s, LARGE_WORKGROUP) * HELD_ELEMENTS))
    return;
  EACH (dim, s->dims) {
    if (!is_read_twice(dim))
      continue;
    int64_t wanted = power_of_two_above((int64_t)ceil(2 * elements / HELD_ELEMENTS));
    int64_t threads = fitting_factor(steps_left(dim), min_of(wanted, room_in(s, LARGE_WORKGROUP)));
    give_threads(s, dim, threads);
    elements /= (double)threads;
    dim->factors[REGISTER] *= steps_left(dim);
  }
}

static int64_t threads_of_reduced_row(const Survey *s, const Dim *row, int64_t copies, bool stays) {
  int64_t few = sums_columns(s, row) ? s->machine->subgroup_size : WORKGROUP;
  /* Meeting in local memory, once after long loops, costs less than idle lanes. */
  if (has_other_loops(s, row) && steps_left(row) < min_of(few, s->machine->max_threads))
    return steps_left(row);
  if (stays && sums_columns(s, row))
    return threads_beside_columns(s, row);
  return threads_for_row(s, row, copies, stays ? LARGE_WORKGROUP : WORKGROUP);
}

/* The registers that a step's loads fill, once they are widened. */
static int64_t loaded_registers(const Survey *s) {
  return max_of(held_elements(s), bytes_in_flight(s) / WORD_BYTES);
}

/* The ends of a shifted row tempt the driver's compiler to take so many registers that a large
 * workgroup would be alone on its core. Spilling an eighth of them costs less than that, so two
 * share a core if they nearly fit. Three must fit outright, and have simple work. */
static void limit_held_registers(Survey *s, const Dim *row) {
  if (!s->plan.align.elements || threads_of(s) <= WORKGROUP || has_other_loops(s, row))
    return;
  int64_t needed = (ADDRESS_REGISTERS + held_elements(s) + loaded_registers(s)) * threads_of(s);
  double fitting = (double)FEWEST_REGISTERS * s->machine->threads_per_core / (double)needed;
  if (fitting > 2 * (1 - 1.0 / 8))
    s->plan.resident = fitting >= 3 && s->cost < COSTLY_POINT ? 3 : 2;
}

void plan_reduced_row(Survey *s, Dim *row) {
  int64_t copies =
      min_of(copies_for(s, REDUCING_BYTES), max_of(HELD_ELEMENTS / held_elements(s), 1));
  bool stays =
      row->revisited && row->extent->high <= row->size &&
      steps_left(row) <= max_of(HELD_ELEMENTS / held_elements(s), 1) * room_in(s, LARGE_WORKGROUP);
  /* All of a held row is loaded at once, however many loads that takes. */
  if (stays)
    copies =
        max_of(copies,
               min_of(min_of(REDUCING_BYTES / bytes_in_flight(s), HELD_ELEMENTS / held_elements(s)),
                      MOST_LOADS));
  /* One more step costs less than a second subgroup that is nearly idle, and short rows are too
   * many to have a workgroup each. */
  int64_t alone = ceil_div(steps_left(row), s->machine->subgroup_size);
  bool is_short = stays && row->size * heaviest_stream(s, false).element_bytes < SHORT_ROW_BYTES &&
                  alone * held_elements(s) <= HELD_ELEMENTS;
  if (!sums_columns(s, row) && !has_other_loops(s, row) && (alone == copies + 1 || is_short))
    copies = max_of(copies, alone);
  give_threads(s, row, threads_of_reduced_row(s, row, copies, stays));
  if (stays) {
    row->factors[REGISTER] *= steps_left(row);
    /* A dynamic row is planned at its bound, so that it needs no loop. */
    row->extent = expr_constant(s->kernel->algebra, row->size);
    hold_whole_row(s);
    limit_held_registers(s, row);
    return;
  }
  /* Rows that fill only half the machine, too many to be cut, each fetch twice as much. */
  double share = all_threads(s) / resident_threads(s);
  bool is_half = share > 0.25 && share < 0.75 && has_static_dims(s);
  copies *= is_half && copies <= 4 && copies * held_elements(s) <= HELD_ELEMENTS ? 2 : 1;
  row->factors[REGISTER] *= fitting_factor(steps_left(row), copies);
}

bool holds_rows(const Survey *s) {
  EACH (dim, s->dims)
    if ((dim->scanned || (dim->revisited && steps_left(dim) == 1)) && dim->factors[LANE] > 1)
      return true;
  return false;
}

/* Where threads wait for one another at each step, the next step's data is fetched meanwhile. */
void prefetch_next_step(Survey *s, const Dim *loop) {
  if (steps_left(loop) == 1)
    return;
  int64_t distance = loop->interleaved ? loop->factors[GRID] : 1;
  for (Level level = CLUSTER; level < LEVEL_COUNT; level++)
    distance *= loop->factors[level];
  s->plan.prefetch.axis = (int)LAST(loop->axes);
  s->plan.prefetch.distance = (int)distance;
}

Dim *repeated_loop(const Survey *s) {
  Dim *longest = nullptr;
  EACH (dim, s->dims)
    if (is_read_twice(dim) && steps_left(dim) > (longest ? steps_left(longest) : 1))
      longest = dim;
  return longest;
}

/* Finds the loads that the loops repeat, and gives their bytes. 0 if they cannot be kept. */
static double bytes_to_keep(const Survey *s, Ops *loads) {
  EACH (dim, s->dims)
    if (dim->rest == SERIAL && (dim->extent->high > dim->size ||
                                (steps_left(dim) > 1 && (!dim->reduced || !dim->revisited))))
      return 0;
  int64_t bytes = 0;
  EACH (stream, s->streams)
    if (is_load(stream.op) && stream.bytes >= s->points * stream.element_bytes) {
      PUSH(s->kernel->arena, *loads, stream.op);
      bytes += stream.element_bytes;
    }
  return (double)(bytes * threads_of(s) * held_elements(s)) * count_at(s, SERIAL);
}

/* Workgroups of a cluster wait for the slowest, so each gets an equal share of the loop. Up to
 * twice as many, or half as many registers, may come closest. Each still takes two steps. It takes
 * two vectors in a step too, whose arithmetic overlaps, unless their padding would make its share
 * of the loop more than `most_share`. */
static void share_loop(Survey *s, Dim *loop, int64_t members, double most_share) {
  int64_t usual = loop->factors[REGISTER], least_cover = INT64_MAX;
  int64_t most_members = min_of(2 * members - 1, s->machine->max_cluster);
  loop->factors[REGISTER] = 1;
  int64_t steps = steps_left(loop);
  for (int64_t count = members; count <= most_members; count++)
    for (int64_t copies = usual + usual / 4; copies && 2 * copies >= usual; copies--) {
      int64_t share = ceil_div(steps, count * copies) * copies, cover = share * count;
      cover += (double)share > most_share * (double)steps ? steps : 0;
      cover += copies == 1 && usual > 1 ? steps / 2 : 0;
      cover += cover * llabs(copies - usual) / (16 * usual) + (steps > count * copies ? 0 : steps);
      if (cover < least_cover) {
        least_cover = cover;
        loop->factors[CLUSTER] = count;
        loop->factors[REGISTER] = copies;
      }
    }
}

/* Some local memory is left for threads to meet in. */
static double local_room(const Machine *machine) { return (double)machine->local_bytes / 1.05; }

/* Two workgroups must fit a core, so that one computes while the other loads. */
static bool fits_cluster(const Machine *machine, double bytes) {
  return 2 * bytes <= local_room(machine) * machine->max_cluster;
}

bool could_keep(const Survey *s, int64_t bytes) {
  return fits_cluster(s->machine, (double)bytes * count_at(s, SERIAL));
}

static bool keep_rows(Survey *s, Dim *loop) {
  const Machine *machine = s->machine;
  Ops loads = {};
  double bytes = bytes_to_keep(s, &loads);
  int64_t members =
      (int64_t)fmin(ceil(bytes / fmin(KEPT_BYTES, local_room(machine) / 2)), machine->max_cluster);
  if (!members || !fits_cluster(machine, bytes) || s->bytes < (double)machine->cache_bytes / 16 ||
      count_at(s, GRID) * (double)members * 4 < machine->cores)
    return false;
  share_loop(s, loop, min_of(members, steps_left(loop)), local_room(machine) / 2 / bytes);
  int loops = 0;
  EACH (dim, s->dims)
    loops += dim->rest == SERIAL && steps_left(dim) > 1;
  EACH (load, loops ? loads : (Ops){})
    add_stage(s, load, loops, false);
  int64_t resident = (int64_t)(local_room(machine) * (double)loop->factors[CLUSTER] / bytes);
  /* Where local memory leaves a core few threads, they may use its registers up. Those of a shifted
   * row would take too many in any case, so they are held to what a short or a long step needs. */
  int64_t in_core = loaded_registers(s) <= SHORT_STEP ? 2L * LARGE_WORKGROUP : ROOMY_THREADS;
  if (resident * threads_of(s) <= ROOMY_THREADS || s->plan.align.elements)
    s->plan.resident = (int)min_of(resident, max_of(in_core / threads_of(s), 1));
  return true;
}

/* A loop that is read from memory twice cannot be cut across the grid, but a cluster can share it.
 */
void plan_repeated_loop(Survey *s) {
  Dim *loop = repeated_loop(s);
  if (!loop || product_at(s, CLUSTER) > 1 || keep_rows(s, loop) || !has_static_dims(s))
    return;
  int64_t members = (int64_t)fmin(resident_threads(s) / all_threads(s), s->machine->max_cluster);
  members = min_of(members, steps_left(loop));
  if (members > 1 && (count_at(s, GRID) * (double)members >= s->machine->cores ||
                      count_at(s, SERIAL) <= (double)(members * QUICK_STEPS)))
    loop->factors[CLUSTER] = members;
}
