/* The plan for a machine with one thread to a workgroup: vectors along memory, enough independent
 * registers to hide latency, long inner loops, and a grid only where the work pays for threads. */
#include "schedule/plan_cores.h"

#include <math.h>

enum {
  MOST_STREAMED = 2, /* results */
  WORKGROUP_WORK = 1 << 17,
  COLUMN_VECTORS = 64,
  MOST_VECTORS = 128, /* of one value in a tile */
  PREFETCH_BYTES = 2048,
  SHIFTED_VECTORS = 64, /* in a row, to pay for the masks at its ends */
  STENCIL_LOADS = 128,  /* in a tile, before any are shared */
  WIDE_STENCIL = 16,    /* loads of one point */
  SHORT_WINDOWED_ROW = 48,
};

void lead_with(Survey *s, Dim *dim, Level level, int64_t factor) {
  if (factor == 1 || steps_left(dim) == 1)
    return;
  PUSH(s->kernel->arena, s->plan.splits, (Split){dim->axes, level, .factor = factor});
  dim->size = ceil_div(dim->size, factor == REST ? steps_left(dim) : factor);
  dim->is_covered |= factor == REST;
}

bool moves_whole_lines(const Survey *s) {
  return s->machine->vector_bytes >= s->machine->line_bytes;
}

/* Registers */

/* Not so many that a tile outgrows its axis, where it could not be tucked. */
static void add_registers(const Survey *s, Dim *dim, int64_t limit) {
  limit = min_of(limit, max_of(MOST_VECTORS / product_at(s, REGISTER), 1));
  int64_t whole = dim->size / (dim->factors[VECTOR] * dim->factors[REGISTER]);
  dim->factors[REGISTER] *=
      fitting_factor(steps_left(dim), is_parallel(dim) ? min_of(limit, max_of(whole, 1)) : limit);
}

/* The first other parallel dimension whose points share elements, or NULL. */
static Dim *sharing_dim(const Survey *s, const Dim *inner) {
  EACH (dim, s->dims)
    if (dim != inner && is_parallel(dim) && dim->shares && steps_left(dim) > 1)
      return dim;
  return nullptr;
}

/* An unrolled window over rows so short that most of their vectors need masks, which rows share. */
static bool slides_along_short_rows(const Survey *s, const Dim *inner, const Dim *sharing) {
  return sharing->overlaps && inner->overlaps && product_at(s, REGISTER) > 1 &&
         stride_along(heaviest_stream(s, false), inner) == 1 && inner->size <= SHORT_WINDOWED_ROW;
}

static bool is_stencil(const Survey *s, const Dim *inner) {
  const Dim *sharing = sharing_dim(s, inner);
  return is_parallel(inner) && sharing &&
         (s->streams.count > 6 || slides_along_short_rows(s, inner, sharing));
}

/* Sums down columns: the more of a row that is read at once, the better memory streams. */
static void plan_column_sums(Survey *s, Dim *inner, Dim *sharing) {
  if (sharing && s->work > 4 * s->bytes) {
    add_registers(s, inner, 2);
    add_registers(s, sharing, 6);
  } else if (may_keep_sums(s)) {
    bool is_held = inner->size % inner->factors[VECTOR] == 0 &&
                   steps_left(inner) * product_at(s, REGISTER) <= HELD_SUMS;
    add_registers(s, inner, is_held ? HELD_SUMS : max_of(2 / product_at(s, REGISTER), 1));
  } else {
    int64_t most = expr_is_constant(inner->extent) ? COLUMN_VECTORS * s->widest / 4 : 4;
    int64_t vectors = min_of(COLUMN_VECTORS / s->cost * 3, most);
    add_registers(s, inner, max_of(vectors / product_at(s, REGISTER), 1));
  }
}

/* Memory takes lone lines slowly where they lie pages apart, and the cache has room for only a
 * short lead in each of a wide stencil's rows. */
static bool streams_distant_rows(const Survey *s, const Dim *inner) {
  return s->plan.streaming && is_stencil(s, inner) && s->streams.count > WIDE_STENCIL &&
         expr_is_constant(inner->extent) && inner->size * s->widest >= 2L * PAGE_BYTES;
}

/* Several rows at a time, which share their loads. */
static void plan_stencil(Survey *s, Dim *inner, Dim *sharing) {
  int64_t room = max_of(STENCIL_LOADS / (s->streams.count * product_at(s, REGISTER)), 1);
  if (s->is_large && moves_whole_lines(s) && room >= 4 && product_at(s, REGISTER) == 1) {
    add_registers(s, sharing, 8);
    add_registers(s, inner, streams_distant_rows(s, inner) ? 2 : 1);
    return;
  }
  /* Rows that are whole pages apart compete for the same few lines of the cache. */
  bool competes = stride_along(heaviest_stream(s, false), sharing) * s->widest % PAGE_BYTES == 0;
  add_registers(s, sharing, min_of(competes ? 2 : 4, room));
  s->is_large = s->plan.streaming = false; /* so many streams defeat both kinds of hint */
}

static void plan_registers(Survey *s, Dim *inner) {
  int64_t wanted = max_of((s->cost > 48 ? 2 : 4) / product_at(s, REGISTER), 1);
  Dim *sharing = sharing_dim(s, inner);
  if (is_parallel(inner) && has_loop_of_reduction(s)) {
    plan_column_sums(s, inner, sharing);
    return;
  }
  if (is_stencil(s, inner))
    plan_stencil(s, inner, sharing);
  else
    add_registers(s, inner, inner->scanned ? 1 : wanted);
  /* Short rows, or rows that share an operand, go several at a time. */
  if (inner->reduced && sharing && s->work > 4 * s->bytes)
    add_registers(s, sharing, 2);
}

/* Loops and hints */

/* Inner dimensions become loops until a workgroup has enough to do. */
static void plan_loops(Survey *s) {
  double workgroups = s->work < THREADED_WORK ? 1 : s->work / WORKGROUP_WORK;
  if (workgroups > 1 && workgroups < s->machine->cores)
    workgroups = s->machine->cores;
  EACH (dim, s->dims) {
    double excess = count_at(s, GRID) / workgroups;
    if (dim->rest != GRID || dim->factors[SERIAL] > 1 || excess < 2)
      continue;
    bool is_last = count_at(s, GRID) == (double)steps_left(dim);
    /* However small the guess, a size that is unknown may need every core. */
    if (is_last && workgroups == 1 && !expr_is_constant(dim->extent) &&
        dim->extent->high > dim->size)
      dim->factors[SERIAL] = (int64_t)fmin(ceil(THREADED_WORK / s->work * excess), 1 << 16);
    else if (excess >= (double)steps_left(dim) || (!expr_is_constant(dim->extent) && !is_last))
      dim->rest = SERIAL;
    else
      dim->factors[SERIAL] = fitting_factor(steps_left(dim), min_of((int64_t)excess, 4096));
  }
}

/* Fusion counts on costly values being made once for the axes that they lack. Such a dimension then
 * gets the only loop, since any other would be inside it. */
static bool loop_under_costly_values(Survey *s, const Dim *inner) {
  if (s->work < THREADED_WORK || has_loop_of_reduction(s))
    return false;
  EACH (dim, s->dims) {
    int saved = 0;
    EACH_OP (op, s->kernel->body) {
      AxisSet axes = op_axes(s->kernel, op);
      saved += (axes & inner->set) && !(axes & dim->set) ? op_cost(s->kernel, op) : 0;
    }
    if (dim->rest == GRID && saved > max_of(s->cost, CHEAP_POINT))
      dim->factors[SERIAL] =
          fitting_factor(steps_left(dim), max_of(SHORT_EXTENT / product_at(s, SERIAL), 1));
  }
  return product_at(s, SERIAL) > 1;
}

/* Each part gets two steps or more, so the kernel that merges the parts has fewer to do. */
static void split_reduction(Survey *s) {
  int64_t wanted = s->machine->cores > 1 ? s->machine->cores * WORKGROUPS_PER_CORE : 1;
  if (s->work < 4 * THREADED_WORK || count_at(s, GRID) * 4 > (double)wanted)
    return;
  for (int i = s->dims.count - 1; i >= 0; i--) {
    Dim *dim = s->dims.at[i];
    if (dim->reduced && !dim->ordered && !dim->scanned && steps_left(dim) >= 2 * wanted &&
        (!dim->revisited || count_at(s, GRID) < s->machine->cores)) {
      dim->factors[GRID] = fitting_factor(steps_left(dim), wanted / (int64_t)count_at(s, GRID));
      return;
    }
  }
}

static int heavy_stores(const Survey *s) {
  int stores = 0;
  EACH (stream, s->streams)
    stores += is_store(stream.op) && is_heavy(s, stream);
  return stores;
}

bool may_halve_vectors(const Survey *s) {
  return moves_whole_lines(s) || s->cost <= 2 * CHEAP_POINT * heavy_stores(s);
}

int64_t vectors_to_shift(const Survey *s, bool may_narrow) {
  return moves_whole_lines(s) ? SHIFTED_VECTORS / 2 : (may_narrow + 1) * SHIFTED_VECTORS;
}

/* Results that outgrow the cache need not be read into it first. A line that got both kinds of
 * store would cost far more. So long rows are shifted onto lines, and in others the vectors are
 * narrowed until no row ends inside one. */
static void plan_streaming(Survey *s, Dim *inner) {
  /* A core has few buffers in which to combine such stores, and more streams evict each other. */
  if (heavy_stores(s) > MOST_STREAMED)
    return;
  Stream store = heaviest_stream(s, true);
  int64_t whole = inner->factors[VECTOR], line = s->machine->line_bytes / store.element_bytes;
  int64_t lanes = s->dims.count == 1 ? whole : gcd_of(whole, inner->extent->multiple);
  if (!s->is_large || inner->size < 4 * line)
    return;
  bool may_narrow = (may_halve_vectors(s) + 1) * lanes >= whole &&
                    lanes * store.element_bytes >= BUFFER_ALIGNMENT;
  int64_t least = vectors_to_shift(s, may_narrow);
  bool shifts = lanes < whole && inner->size >= least * whole && store.element_bytes >= 4 &&
                product_at(s, REGISTER) == 1 && !inner->scanned && !is_stencil(s, inner) &&
                align_rows(s, inner, store, line);
  s->plan.streaming = shifts || may_narrow;
  s->plan.tuck &= !s->plan.streaming;
  if (shifts)
    inner->factors[REGISTER] = max_of(line / whole, s->cost > 48 ? 2 : 4);
  else if (may_narrow)
    inner->factors[VECTOR] = lanes;
}

/* Short runs are fetched from the next row on. */
static const Dim *prefetched_dim(const Survey *s, const Dim *inner, int64_t bytes) {
  bool is_short = inner->size * s->widest < (inner->revisited ? 32 * bytes : bytes) ||
                  (is_parallel(inner) && has_loop_of_reduction(s));
  EACH (dim, is_short ? s->dims : (Dims){})
    if (dim != inner && stride_along(heaviest_stream(s, false), dim) > 1 &&
        dim->size > SHORT_EXTENT)
      return dim;
  return inner;
}

void plan_prefetch(Survey *s, const Dim *along, int64_t bytes) {
  int64_t stride = max_of(stride_along(heaviest_stream(s, false), along), 1) * s->widest;
  s->plan.prefetch.axis = (int)LAST(along->axes);
  s->plan.prefetch.distance =
      (int)max_of(ceil_div(bytes, stride), along->factors[REGISTER] * along->factors[VECTOR]);
}

static void prefetch_ahead(Survey *s, const Dim *inner) {
  int64_t bytes = moves_whole_lines(s) ? 2 * PREFETCH_BYTES : PREFETCH_BYTES;
  if (streams_distant_rows(s, inner))
    bytes = PREFETCH_BYTES / 2;
  /* The next row is at an unknown distance, so a long one's is taken. */
  if (inner->revisited && !expr_is_constant(inner->extent)) {
    plan_prefetch(s, inner, 2 * LONG_RUN);
    return;
  }
  /* Only the last pass over a row prefetches, and the next row is wanted as soon as that ends. */
  plan_prefetch(s, prefetched_dim(s, inner, bytes), inner->revisited ? 4 * bytes : bytes);
}

void plan_grid(Survey *s) {
  plan_loops(s);
  split_reduction(s);
  spread_revisited_dims(s, s->work < THREADED_WORK ? 1 : s->machine->cores);
}

/* The plan */

/* A parallel dimension gets whole vectors, the last of which is tucked. */
static void add_vector(Survey *s, Dim *inner) {
  int64_t lanes = min_of(s->machine->vector_bytes / s->widest, 32), size = steps_left(inner);
  s->plan.tuck = is_parallel(inner) && size > 4;
  inner->factors[VECTOR] =
      min_of(lanes, s->plan.tuck ? power_of_two_below(size) : power_of_two_above(size));
}

/* Merges are copied with every term that is unrolled. A top-k has many. */
static void count_merges(Survey *s) {
  int ops = 0;
  EACH (reduce, collect(s->kernel->arena, s->kernel->op, KLOOP_REDUCE))
    EACH_OP (op, body_of(reduce, 0))
      ops += effect_of(op) == ELEMENTWISE;
  s->cost += (int)max_of(ops - CHEAP_POINT, 0);
}

void plan_for_cores(Survey *s) {
  count_merges(s);
  unroll_small_dims(s);
  unroll_short_sides(s);
  Dim *inner = contiguous_dim(s, true, true);
  Dim *along_loads = contiguous_dim(s, true, false), *along_stores = contiguous_dim(s, false, true);
  if (!inner) {
    plan_grid(s);
    return;
  }
  if (along_loads && along_stores && along_loads != along_stores && is_parallel(along_loads) &&
      is_parallel(along_stores) && !has_loop_of_reduction(s)) {
    add_vector(s, along_stores);
    plan_transposition_for_cores(s, along_stores, along_loads);
    return;
  }
  add_vector(s, inner);
  if (inner == along_stores && is_heavy(s, heaviest_stream(s, true)))
    plan_streaming(s, inner);
  if (join_short_runs(s, inner))
    return;
  plan_registers(s, inner);
  if (keep_sums(s) || loop_under_costly_values(s, inner))
    return;
  bool has_streams = add_streams(s, inner);
  plan_grid(s);
  if (s->is_large && !has_streams)
    prefetch_ahead(s, inner);
}
