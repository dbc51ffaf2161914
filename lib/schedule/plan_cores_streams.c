/* A core draws the most from memory when it reads a few long streams that lie far apart. So a
 * register digit may lead its axis, and sums wait in local memory if that keeps the runs long.
 *
 *   0:register=4 0:grid 0:serial=128 0:vector=8               a copy, as four streams
 *   1:register=8 1:serial 0:serial=48 0:vector=8 keep=1/1     sums down 384 columns
 */
#include "schedule/plan_cores.h"
#include "schedule/tile.h"

#include <math.h>

enum { STREAMS = 4, SWEPT_LINES = 8, JOINED_VECTORS = 12, RUNS_AHEAD = 8 };

/* How many the loads, or the stores, have already. */
static int64_t count_streams(const Survey *s, bool stores) {
  Map counted = {.arena = s->kernel->arena};
  int64_t count = 0;
  EACH (stream, s->streams) {
    if (is_store(stream.op) != stores || !is_heavy(s, stream) ||
        map_get(&counted, stream.buffer.ptr))
      continue;
    map_put(&counted, stream.buffer.ptr, stream.buffer.ptr);
    int64_t copies = 1;
    EACH (dim, s->dims)
      copies *= stride_along(stream, dim) * stream.element_bytes >= PAGE_BYTES
                    ? dim->factors[REGISTER]
                    : 1;
    count += copies;
  }
  return max_of(count, 1);
}

/* Of each stream: one line, or several where a long row is only reduced and registers abound. */
static int64_t vectors_of_a_turn(const Survey *s, const Dim *inner, int64_t unrolled) {
  int64_t line = ceil_div(s->machine->line_bytes, inner->factors[VECTOR] * s->widest);
  int64_t now = inner->factors[REGISTER];
  if (moves_whole_lines(s) && inner->reduced && unrolled == 1 && count_streams(s, false) == 1 &&
      inner->size * s->widest >= LONG_RUN)
    return SWEPT_LINES * line;
  return steps_left(inner) > 1 && (now > line || s->plan.streaming) ? line : now;
}

/* Cuts the outermost dimension that can be into parts, which are walked together. */
bool add_streams(Survey *s, Dim *inner) {
  Stream load = heaviest_stream(s, false);
  int64_t streams = STREAMS / max_of(count_streams(s, false), count_streams(s, true));
  EACH (dim, s->dims)
    if (dim->scanned || dim->ordered || dim->revisited)
      return false;
  /* The loop of a column sum goes on to the next row, so its tile is all the run that it has. */
  if (is_parallel(inner) && steps_left(inner) > 1 && has_loop_of_reduction(s))
    return false;
  int64_t unrolled =
      product_at(s, REGISTER) / (steps_left(inner) > 1 ? inner->factors[REGISTER] : 1);
  if (!s->is_large || s->plan.align.elements || !load.bytes || s->merged.count ||
      s->cost > CHEAP_POINT || s->cost * unrolled > 2 * CHEAP_POINT)
    return false;
  for (int i = s->dims.count - 1; i >= 0 && streams > 1; i--) {
    Dim *dim = s->dims.at[i];
    double part = (double)stride_along(load, dim) * (double)dim->size / (double)streams;
    if (dim->factors[SERIAL] > 1 || part * load.element_bytes < LONG_RUN ||
        (steps_left(dim) % streams && steps_left(dim) < 16 * streams))
      continue;
    inner->factors[REGISTER] = vectors_of_a_turn(s, inner, unrolled);
    lead_with(s, dim, REGISTER, streams);
    return true;
  }
  return streams <= 1;
}

/* Other results' runs lie between those of one, as with groups of channels that come last. Where
 * sums cannot be kept, a tile takes several runs, which use up their lines. The hardware does not
 * prefetch at such a stride. */
bool join_short_runs(Survey *s, Dim *inner) {
  Dims order = in_order_of(s, false);
  if (order.count < 3 || order.at[0] != inner || may_keep_sums(s) ||
      s->bytes < (double)s->machine->core_cache_bytes)
    return false;
  Dim *between = order.at[1], *loop = order.at[2];
  Stream load = heaviest_stream(s, false);
  if (!inner->reduced || inner->scanned || !expr_is_constant(inner->extent) ||
      steps_left(inner) > SWEPT_LINES || !is_parallel(between) || !loop->reduced ||
      steps_left(loop) <= 2 * RUNS_AHEAD || stride_along(load, between) != inner->size ||
      stride_along(load, loop) < between->size * inner->size)
    return false;
  EACH (dim, SLICE(order, 3, order.count - 3))
    dim->factors[REGISTER] = 1;
  inner->factors[REGISTER] *= steps_left(inner);
  double joined = fmin((double)JOINED_VECTORS / (double)product_at(s, REGISTER),
                       count_at(s, GRID) / s->machine->cores);
  between->factors[REGISTER] *= fitting_factor(steps_left(between), (int64_t)fmax(joined, 1));
  plan_grid(s);
  plan_prefetch(s, loop, RUNS_AHEAD * stride_along(load, loop) * s->widest);
  return true;
}

bool may_keep_sums(const Survey *s) {
  AxisSet reduced = 0;
  EACH (dim, s->dims) {
    if (dim->scanned || dim->ordered || dim->revisited ||
        (dim->reduced && !expr_is_constant(dim->extent)))
      return false;
    reduced |= dim->reduced ? dim->set : 0;
  }
  Ops sums = collect(s->kernel->arena, s->kernel->op, KLOOP_REDUCE);
  EACH (sum, sums)
    if (reduction_of(s->kernel->arena, sum).terms.count > 1 || has_attr(sum, "ordered") ||
        !is_subset(reduced, named_axes(sum)))
      return false;
  return sums.count && sums.count <= 4 && !s->merged.count;
}

/* The parallel dimensions that lie inside a reduction's loop, as far as they make a long run. They
 * get the loops that do so. Returns the position of the first dimension outside them, or 0. */
static int loop_over_results(Survey *s) {
  Stream load = heaviest_stream(s, false);
  int first = 0, last = s->dims.count - 1;
  while (last > 0 && !(s->dims.at[last]->reduced && steps_left(s->dims.at[last]) > 1))
    last--;
  while (first < last && (s->dims.at[first]->reduced || steps_left(s->dims.at[first]) == 1))
    first++;
  int end = first;
  int64_t room = LONG_RUN * 2 / max_of(s->widest, 4);
  for (; end < last && (!s->dims.at[end]->reduced || steps_left(s->dims.at[end]) == 1); end++) {
    Dim *dim = s->dims.at[end];
    int64_t tile = dim->factors[VECTOR] * dim->factors[REGISTER];
    int64_t step = tile * max_of(stride_along(load, dim), 1) * load.element_bytes;
    dim->factors[SERIAL] =
        fitting_factor(steps_left(dim), max_of(min_of(2 * LONG_RUN / step, room / tile), 1));
    room /= tile * dim->factors[SERIAL];
  }
  return product_at(s, SERIAL) > 1 ? end : 0;
}

/* Sums wait in local memory, while the loops outside them walk several of their rows at once. */
bool keep_sums(Survey *s) {
  int outside = may_keep_sums(s) && heaviest_stream(s, false).bytes ? loop_over_results(s) : 0;
  Dim *longest = nullptr;
  int loops = 0;
  double steps = 1;
  EACH (dim, outside ? s->dims : (Dims){}) {
    loops += dim->factors[SERIAL] > 1;
    if (INDEX(dim) < outside || !dim->reduced)
      continue;
    steps *= (double)steps_left(dim);
    longest = !longest || steps_left(dim) > steps_left(longest) ? dim : longest;
  }
  if (!longest)
    return false;
  int64_t rows =
      max_of(min_of(2 * STREAMS / count_streams(s, false), 4 * CHEAP_POINT / s->cost), 1);
  rows = min_of(rows, max_of(3 * HELD_SUMS / product_at(s, REGISTER), 1));
  rows = fitting_factor(steps_left(longest), min_of(rows, max_of(steps_left(longest) / 2, 1)));
  lead_with(s, longest, REGISTER, rows);
  double wanted = s->work < 4 * THREADED_WORK ? 1 : s->machine->cores * WORKGROUPS_PER_CORE / 2;
  double parts = fmax(fmin(wanted / count_at(s, GRID), steps / (double)rows / SHORT_EXTENT),
                      ceil(2 * steps / (double)rows / LONGEST_LOOP));
  if (steps_left(longest) >= 2 * parts)
    lead_with(s, longest, GRID, (int64_t)fmax(parts, 1));
  for (int i = s->dims.count - 1; i >= outside; i--)
    if (s->dims.at[i]->reduced)
      lead_with(s, s->dims.at[i], SERIAL, REST);
  EACH (sum, collect(s->kernel->arena, s->kernel->op, KLOOP_REDUCE))
    add_stage(s, sum, loops, false);
  return true;
}
