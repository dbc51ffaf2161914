/* Reductions whose results cannot fill a machine with many threads. Their loops are cut across a
 * cluster if that leaves few steps, and otherwise across the grid, in one whole wave. */
#include "schedule/threads.h"

#include <math.h>

enum {
  REGISTER_UNIT = 8,   /* in which they are given out */
  PLAIN_COST = 16,     /* of a point that needs few registers beside its loads */
  LONGEST_UNSPLIT = 8, /* steps */
  DYNAMIC_SHARE = 8    /* steps of each workgroup, where the length is not known */
};

/* Each load takes a register, however few its bytes. */
static bool loads_much(const Survey *s) {
  return bytes_in_flight(s) >= REDUCING_BYTES / 2 || product_at(s, REGISTER) > FEWEST_REGISTERS / 2;
}

/* How many workgroups a core holds at once. */
static int64_t resident_workgroups(const Survey *s) {
  const Machine *machine = s->machine;
  int64_t registers = 2 * (int64_t)FEWEST_REGISTERS;
  /* A row's values and the sums of their columns take seven or eight each. Narrow loads need all
   * the threads that a core can have. */
  if (holds_rows(s))
    registers = ceil_div(8 + 15 * held_elements(s) / 2, REGISTER_UNIT) * REGISTER_UNIT;
  else if (!loads_much(s))
    registers = FEWEST_REGISTERS;
  int64_t subgroups = machine->threads_per_core / machine->subgroup_size *
                      (int64_t)FEWEST_REGISTERS / registers / machine->schedulers *
                      machine->schedulers;
  /* One alone would leave memory idle at each barrier, which costs more than tight registers. */
  int64_t least = 1 + (threads_of(s) <= WORKGROUP && held_elements(s) <= SUMMED_COLUMNS);
  return max_of(subgroups / max_of(ceil_div(threads_of(s), machine->subgroup_size), 2), least);
}

/* The longest loop that is left. One that is run twice costs a second pass, so it comes last. */
static Dim *loop_to_split(const Survey *s, double *steps) {
  Dim *best = nullptr;
  *steps = 1;
  EACH (dim, s->dims) {
    if (!dim->reduced || dim->ordered || dim->scanned || steps_left(dim) == 1)
      continue;
    *steps *= (double)steps_left(dim);
    if (dim->factors[GRID] == 1 &&
        (!best || (dim->revisited == best->revisited ? steps_left(dim) > steps_left(best)
                                                     : best->revisited)))
      best = dim;
  }
  return best;
}

/* Each part must take two steps of every reduction along the loop, or merging the parts would be
 * the same work again. */
static int64_t most_parts(const Survey *s, const Dim *loop) {
  double steps = 1;
  EACH (dim, s->dims)
    steps *= is_summed_with(s, loop, dim) ? (double)steps_left(dim) : 1;
  return (int64_t)fmin(steps / 2, (double)steps_left(loop));
}

/* A cluster needs no second launch. */
static bool split_over_cluster(Survey *s, Dim *loop, double steps, double wanted) {
  int64_t members = min_of((int64_t)fmin(wanted, s->machine->max_cluster), steps_left(loop));
  if (members < 2 || steps > (double)(members * QUICK_STEPS) || !has_static_dims(s) ||
      holds_rows(s) || product_at(s, CLUSTER) * product_at(s, GRID) > 1)
    return false;
  loop->factors[CLUSTER] = members;
  return true;
}

/* Where kopt-specialize has made classes, only the one that says so has a long loop. */
static bool split_dynamic_loop(Survey *s, Dim *loop) {
  if (expr_is_constant(loop->extent) || !has_attr(s->kernel->op, "specialized") || holds_rows(s))
    return false;
  if (has_attr(s->kernel->op, "likely")) {
    loop->factors[SERIAL] = DYNAMIC_SHARE;
    loop->rest = GRID;
  }
  return true;
}

void split_reductions(Survey *s) {
  int64_t resident = resident_workgroups(s);
  double steps;
  Dim *loop = s->plan.stages.count ? nullptr : loop_to_split(s, &steps);
  /* Left to itself, the driver's compiler may take too many registers for a wave to fit, or so few
   * that each load waits for the one before. */
  if (loop && !repeated_loop(s) && s->points > resident_threads(s) * 64 &&
      (holds_rows(s) || (s->cost < PLAIN_COST && !s->merged.count &&
                         held_elements(s) <= HELD_ELEMENTS && loads_much(s))))
    s->plan.resident = (int)resident;
  for (; loop; loop = loop_to_split(s, &steps)) {
    double wanted =
        (double)(s->machine->cores * resident) / count_at(s, GRID) / (double)product_at(s, CLUSTER);
    int64_t most = most_parts(s, loop);
    if (wanted < (loop->revisited ? 8 : 2) || steps < LONGEST_UNSPLIT ||
        split_over_cluster(s, loop, steps, wanted) || split_dynamic_loop(s, loop) || most < 2)
      break;
    loop->factors[GRID] = min_of((int64_t)wanted, most);
    loop->interleaved = true;
  }
  EACH (dim, holds_rows(s) ? s->dims : (Dims){})
    if (dim->rest == SERIAL && !dim->revisited && !dim->scanned && !s->plan.prefetch.distance)
      prefetch_next_step(s, dim);
}
