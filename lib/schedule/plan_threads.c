/* The plan for a machine with many threads: neighbouring threads take neighbouring vectors, and
 * each has a few loads in flight. The files in threads/ plan what runs along rows, and cut
 * reductions up until every core has work. */
#include "schedule/threads.h"

#include <math.h>

enum {
  SMALL_WORKGROUP = 128,
  KEEPING_WORKGROUP = 384,
  FEW_RESULTS = 16,
  SHARED_ROWS = 4,    /* of a window or a stencil, in one thread; twice that of single elements */
  CHEAP_POINT = 16,   /* in instructions */
  LONG_WORK = 256,    /* of a thread, likewise */
  CROWDED_POINT = 32, /* whose work leaves registers for only half as many elements */
};

int64_t threads_of(const Survey *s) { return product_at(s, LANE) * product_at(s, SUBGROUP); }
int64_t held_elements(const Survey *s) { return product_at(s, REGISTER) * product_at(s, VECTOR); }
int64_t room_in(const Survey *s, int64_t workgroup) {
  return max_of(min_of(workgroup, s->machine->max_threads) / threads_of(s), 1);
}
double resident_threads(const Survey *s) {
  return (double)s->machine->cores * s->machine->threads_per_core;
}
double all_threads(const Survey *s) {
  return count_at(s, GRID) * (double)(threads_of(s) * product_at(s, CLUSTER));
}

bool has_static_dims(const Survey *s) {
  EACH (dim, s->dims)
    if (!expr_is_constant(dim->extent))
      return false;
  return true;
}

/* Lanes first, while those given so far make a power of two. */
void give_threads(Survey *s, Dim *dim, int64_t threads) {
  int64_t free = product_at(s, SUBGROUP) > 1 ? 1 : s->machine->subgroup_size / product_at(s, LANE);
  int64_t lanes = is_power_of_two(threads) || threads % free == 0 ? min_of(threads, free) : 1;
  dim->factors[LANE] *= lanes;
  dim->factors[SUBGROUP] *= threads / lanes;
}

int64_t vector_width(const Survey *s, const Dim *dim) {
  int64_t width = s->machine->vector_bytes;
  bool has_stream = false;
  EACH (stream, s->streams) {
    int64_t stride = stride_along(stream, dim);
    if (!is_heavy(s, stream) || !stride || stride > SMALL_WORKGROUP / 2)
      continue;
    has_stream = true;
    Exprs own = variables_of(s->kernel, dim->set);
    EACH (other, s->dims)
      if (other != dim && steps_left(other) == 1 && expr_is_constant(other->extent))
        EXTEND(s->kernel->arena, own, variables_of(s->kernel, other->set));
    Expr rest = expr_with_zeros(stream.offset, own);
    width = gcd_of(width, buffer_alignment(stream.buffer) / stream.element_bytes);
    width = gcd_of(width, expr_plus(rest, -expr_offset(rest))->multiple);
  }
  return has_stream ? min_of(width, power_of_two_above(dim->size)) : 1;
}

/* The points of a window or a stencil read the same elements, which count once. Stores that far
 * outweigh the loads keep memory busy by themselves. */
int64_t bytes_in_flight(const Survey *s) {
  double bytes = 0, read = 0;
  EACH (stream, s->streams)
    if (is_load(stream.op) && is_heavy(s, stream)) {
      bytes += stream.element_bytes;
      read += stream.bytes;
    }
  Stream store = heaviest_stream(s, true);
  double distinct = s->bytes - store.bytes;
  if (!has_loop_of_reduction(s) && distinct * 1.5 < read)
    bytes *= fmax(distinct, s->bytes / 2) / read;
  if (store.bytes >= s->points * store.element_bytes)
    bytes = fmax(bytes, store.element_bytes / 2.0);
  return max_of((int64_t)(bytes * (double)held_elements(s)), product_at(s, VECTOR));
}

int64_t copies_for(const Survey *s, int64_t wanted) {
  bool is_cheap = product_at(s, VECTOR) == 1 && s->cost < CHEAP_POINT;
  bool only_reads = !is_heavy(s, heaviest_stream(s, true)) && !s->merged.count;
  return min_of(max_of(wanted / bytes_in_flight(s), 1), !is_cheap ? 8 : only_reads ? 32 : 16);
}

/* Long rows that start at odd addresses are shifted, so that they still move in vectors. Those are
 * words in a row that is held: its ends, and what is not shifted with it, go element by element. */
static void choose_vector(Survey *s, Dim *dim) {
  dim->factors[VECTOR] = vector_width(s, dim);
  Stream load = heaviest_stream(s, false), store = heaviest_stream(s, true);
  Stream stream = store.bytes >= load.bytes && is_parallel(dim) ? store : load;
  if (!stream.bytes || stride_along(stream, dim) != 1 ||
      buffer_alignment(stream.buffer) < s->machine->vector_bytes)
    return;
  int64_t width = s->machine->vector_bytes / stream.element_bytes;
  int64_t line = dim->size >= 32 * width * s->machine->subgroup_size
                     ? 2 * s->machine->line_bytes / stream.element_bytes
                     : width;
  int64_t enough = dim->reduced && !dim->revisited ? s->machine->vector_bytes
                   : dim->scanned && line > width  ? 2 * WORD_BYTES
                                                   : WORD_BYTES;
  if (dim->reduced && dim->revisited && line == width) {
    /* Where its length is not known, any vector could be the last. */
    if (!expr_is_constant(dim->extent) && dim->extent->high <= dim->size)
      return;
    line = width = max_of(WORD_BYTES / stream.element_bytes, 1);
  }
  if (dim->factors[VECTOR] * stream.element_bytes < enough && dim->size >= 32 * width &&
      align_rows(s, dim, stream, line)) {
    dim->factors[VECTOR] = width;
    dim->size += dim->extent->high <= dim->size ? line - 1 : 0;
  }
}

static void add_registers(Survey *s, Dim *dim, int64_t limit) {
  double spare = all_threads(s) * 2 / resident_threads(s);
  if (dim->rest == GRID && spare < (double)limit)
    limit = (int64_t)spare;
  dim->factors[REGISTER] *= dim->diverges ? 1 : fitting_factor(steps_left(dim), limit);
}

static bool has_loop_to_share(const Survey *s) {
  EACH (dim, s->dims)
    if (dim->reduced && !dim->ordered && steps_left(dim) > 1)
      return true;
  return false;
}

/* A dimension that is not reduced, beside loops that may want the rest of the threads. */
static int64_t threads_beside_loops(const Survey *s, const Dim *dim, int64_t room) {
  int64_t run = threads_of(s) * product_at(s, VECTOR) * heaviest_stream(s, false).element_bytes;
  int64_t steps = steps_left(dim), threads = max_of(64 / threads_of(s), 1);
  if (s->bytes < (double)s->machine->cache_bytes / 4) {
    /* What is in the cache need not be read in long runs, and is better merged in one kernel. */
    threads = max_of(8 / dim->factors[VECTOR] / threads_of(s), 1);
  } else if (repeated_loop(s)) {
    threads = power_of_two_above(ceil_div(s->machine->line_bytes, max_of(run, 1)));
    /* Half a line is better than reading the rows twice. */
    if (threads > 1 && !could_keep(s, run * threads) && could_keep(s, run * threads / 2))
      threads /= 2;
    if (steps > 8 * threads)
      return min_of(room, threads);
  } else if (steps <= room || run * threads < 8 * s->machine->line_bytes) {
    threads = room;
  }
  threads = fitting_factor(steps, min_of(room, threads));
  return threads < 8 ? min_of(power_of_two_above(threads), room) : threads;
}

static int64_t threads_across(const Survey *s, const Dim *dim, int64_t room) {
  int64_t threads = fitting_factor(steps_left(dim), room);
  bool is_ragged = threads_of(s) * threads % s->machine->subgroup_size;
  return is_ragged && is_power_of_two(room) && steps_left(dim) > 4 * room ? room : threads;
}

/* Threads along it would each do the same reductions. */
static bool repeats_reductions(const Survey *s, const Dim *dim) {
  return is_parallel(dim) && dim->revisited && dim != s->dims.at[0];
}

static bool leaves_lanes_idle(const Survey *s) {
  int64_t lanes = s->machine->subgroup_size, threads = threads_of(s);
  return threads > 2 * lanes && 7 * ceil_div(threads, lanes) * lanes > 8 * threads;
}

/* Threads go to the dimensions in the order of memory. A reduction gets them only if the others
 * cannot fill the machine, or its lines. */
static void fill_workgroup(Survey *s, int64_t workgroup) {
  Dims order = {};
  EACH (last, INTS(false, true))
    EACH (dim, s->dims)
      if (repeats_reductions(s, dim) == last)
        PUSH(s->kernel->arena, order, dim);
  EACH (dim, order) {
    if (repeats_reductions(s, dim) && dim->size <= FEW_RESULTS && expr_is_constant(dim->extent) &&
        held_elements(s) <= HELD_ELEMENTS)
      dim->factors[REGISTER] *= steps_left(dim);
    if (dim->ordered || dim->factors[LANE] * dim->factors[SUBGROUP] > 1 ||
        (dim->scanned && threads_of(s) > 1))
      continue;
    int64_t room = room_in(s, workgroup);
    bool is_short = all_threads(s) < resident_threads(s) / 2 || repeated_loop(s);
    if (is_parallel(dim)) {
      give_threads(
          s, dim,
          (is_short && has_loop_to_share(s) ? threads_beside_loops : threads_across)(s, dim, room));
    } else if (dim->reduced && !dim->scanned &&
               (is_short || (threads_of(s) < 8 && s->work < 4 * s->bytes))) {
      int64_t lanes =
          product_at(s, SUBGROUP) > 1 ? 1 : s->machine->subgroup_size / product_at(s, LANE);
      room = leaves_lanes_idle(s) && !repeated_loop(s) ? room_in(s, LARGE_WORKGROUP) : room;
      int64_t most = min_of(lanes > 1 ? power_of_two_above(room + 1) / 2 : room, 16 * lanes);
      give_threads(s, dim, min_of(most, power_of_two_above(ceil_div(steps_left(dim), 4))));
    }
  }
  /* Loops that were too short leave part of a subgroup to the others. */
  EACH (dim, order)
    if (is_parallel(dim) && dim->rest == GRID && is_power_of_two(threads_of(s)))
      give_threads(
          s, dim,
          min_of(room_in(s, s->machine->subgroup_size), power_of_two_above(steps_left(dim))));
}

/* The rows of a window or a stencil go to registers before threads can take them all. */
static void share_rows(Survey *s) {
  EACH (dim, SLICE(s->dims, 1, s->dims.count - 1))
    if (is_parallel(dim) && dim->overlaps && steps_left(dim) > 1) {
      add_registers(
          s, dim,
          min_of(copies_for(s, STREAMING_BYTES), SHARED_ROWS * (held_elements(s) == 1 ? 2 : 1)));
      return;
    }
}

/* The instructions that a thread need not repeat for each of its points along `dim`. */
static int work_hoisted_along(const Survey *s, const Dim *dim) {
  int work = 0;
  EACH_OP (op, s->kernel->body) {
    AxisSet axes = op_axes(s->kernel, op);
    work += axes && !(axes & dim->set) ? op_cost(s->kernel, op) : 0;
  }
  return work;
}

/* Where coordinates take more work than elements, as in resampling, a thread takes several planes.
 */
static bool hoist_work(Survey *s) {
  Dim *best = nullptr;
  int most = (int)max_of(s->cost, CHEAP_POINT);
  EACH (dim, SLICE(s->dims, 1, s->dims.count - 1))
    if (is_parallel(dim) && steps_left(dim) > 1 && work_hoisted_along(s, dim) > most) {
      most = work_hoisted_along(s, dim);
      best = dim;
    }
  if (best)
    add_registers(s, best, max_of(HELD_ELEMENTS / 2 / held_elements(s), 2));
  return best;
}

/* How many times over a thread should do what it has, now that it has its neighbours. */
static int64_t copies_wanted(const Survey *s) {
  bool loops = has_loop_of_reduction(s);
  if (loops && holds_rows(s) && !repeated_loop(s))
    return 1;
  int64_t copies = copies_for(s, loops ? REDUCING_BYTES : STREAMING_BYTES);
  EACH (dim, s->dims) {
    if (dim->overlaps && is_parallel(dim) && dim->factors[REGISTER] >= SHARED_ROWS)
      return 1;
    copies /= dim->fine_registers;
  }
  int64_t most = HELD_ELEMENTS / (repeated_loop(s) && s->cost > CROWDED_POINT ? 2 : 1);
  return max_of(loops ? min_of(copies, most / held_elements(s)) : copies, 1);
}

static void plan_registers(Survey *s, Dim *inner) {
  bool loops = has_loop_of_reduction(s);
  int64_t copies = copies_wanted(s);
  int reusing = 0;
  EACH (dim, s->dims) {
    if (!is_parallel(dim) || !dim->shares || steps_left(dim) == 1 || reusing == 2 ||
        (dim == inner && !loops))
      continue;
    int64_t before = dim->factors[REGISTER];
    bool is_dense = s->work > 4 * s->bytes && !repeated_loop(s) && (loops || s->streams.count > 6);
    if (held_elements(s) <= HELD_ELEMENTS)
      add_registers(s, dim,
                    is_dense ? 4 / (dim->factors[VECTOR] > 2 ? 4 : 1) / before
                    : loops  ? 1
                             : copies);
    copies = max_of(copies * before / dim->factors[REGISTER], 1);
    reusing += loops ? 1 : 2;
  }
  EACH (dim, s->dims)
    if (!dim->ordered && (loops ? dim->reduced : true) && copies > 1 &&
        !(dim->reduced && dim == inner)) {
      int64_t before = dim->factors[REGISTER];
      add_registers(s, dim, copies);
      copies = copies * before / dim->factors[REGISTER];
    }
}

/* Only neighbouring rows of a window or a stencil share their loads. */
static void keep_neighbours_together(Survey *s) {
  EACH (dim, SLICE(s->dims, 1, s->dims.count ? s->dims.count - 1 : 0))
    if (is_parallel(dim) && dim->overlaps && dim->factors[LANE] * dim->factors[SUBGROUP] > 1) {
      dim->fine_registers *= dim->factors[REGISTER];
      dim->factors[REGISTER] = 1;
    }
}

/* Rows that are read twice are too long for a workgroup to take several, whatever they share. */
static void keep_long_rows_apart(Survey *s) {
  const Dim *loop = repeated_loop(s);
  EACH (dim, loop && loop->size > WORKGROUP ? s->dims : (Dims){})
    dim->shares &= !is_parallel(dim) || dim->revisited;
}

/* Whether the innermost dimension of the stores is a pair that fills a vector. Along the next one,
 * each store would write half of its sectors. */
static bool is_one_vector(const Survey *s) {
  const Dim *dim = s->dims.count ? s->dims.at[0] : nullptr;
  Stream store = heaviest_stream(s, true);
  return dim && is_parallel(dim) && !dim->diverges && steps_left(dim) == 2 &&
         expr_is_constant(dim->extent) && is_heavy(s, store) && stride_along(store, dim) == 1 &&
         2 * store.element_bytes == s->machine->vector_bytes;
}

/* The dimension along which vectors and the first threads run. It becomes the first. */
static Dim *choose_inner(Survey *s) {
  Dim *inner = flatten_rows(s);
  keep_long_rows_apart(s);
  unroll_small_dims(s);
  unroll_nested_sums(s);
  if (!inner && (inner = is_one_vector(s) ? s->dims.at[0] : contiguous_dim(s, true, true)))
    choose_vector(s, inner);
  EACH (dim, s->dims)
    inner = !inner && steps_left(dim) > 1 && !dim->ordered ? dim : inner;
  for (int i = s->dims.count - 1; i > 0; i--)
    if (s->dims.at[i] == inner) {
      s->dims.at[i] = s->dims.at[i - 1];
      s->dims.at[i - 1] = inner;
    }
  return inner;
}

/* A few threads with long work reach more cores in smaller workgroups. */
static int64_t workgroup_of_map(const Survey *s) {
  if (!has_static_dims(s) || s->work < LONG_WORK * all_threads(s))
    return WORKGROUP;
  int64_t share = (int64_t)fmin(ceil(all_threads(s) / s->machine->cores), WORKGROUP);
  return max_of(power_of_two_above(share), s->machine->subgroup_size);
}

static void plan_map(Survey *s, Dim *inner) {
  bool hoists = hoist_work(s);
  if (!hoists)
    share_rows(s);
  fill_workgroup(s, workgroup_of_map(s));
  if (!hoists)
    plan_registers(s, inner);
}

static void plan_loops(Survey *s, Dim *inner) {
  bool has_rows = inner && !is_parallel(inner);
  if (has_rows)
    (inner->scanned ? plan_scanned_row : plan_reduced_row)(s, inner);
  EACH (dim, s->dims)
    if (dim->scanned && !has_rows && threads_of(s) == 1)
      plan_scanned_columns(s, dim);
  /* Rows whose subgroups meet at barriers would wait for one another's too. */
  bool meets = has_rows && inner->revisited && inner->factors[SUBGROUP] > 1 &&
               threads_of(s) >= 2L * s->machine->subgroup_size;
  fill_workgroup(s, repeated_loop(s)                         ? KEEPING_WORKGROUP
                    : meets                                  ? threads_of(s)
                    : has_rows && !has_other_loops(s, inner) ? SMALL_WORKGROUP
                                                             : WORKGROUP);
  plan_registers(s, inner);
}

void plan_for_threads(Survey *s) {
  if (plan_transposition_for_threads(s))
    return;
  Dim *inner = choose_inner(s);
  (inner && !has_loop_of_reduction(s) ? plan_map : plan_loops)(s, inner);
  spread_revisited_dims(s, 2.0 * s->machine->cores);
  plan_repeated_loop(s);
  split_reductions(s);
  keep_neighbours_together(s);
}
