/* The plan, on a machine with many threads, for loads and stores that run along different
 * dimensions. A workgroup's tile takes dimensions from both orders until it holds a long run of
 * each. Threads follow the stores, and the loads are turned in local memory. */
#include "schedule/threads.h"

enum { TILE_ELEMENTS = 4096, SHORTEST_RUN = 16, SHARED_RUN_BYTES = 64 };

/* A few interleaved channels: one thread takes them all, and the next dimension is in order. */
static bool is_only_interleaved(Dims inside, Dims other, int64_t most) {
  return inside.count > 1 && inside.at[0]->size <= most && expr_is_constant(inside.at[0]->extent) &&
         inside.at[1] == other.at[0] && other.at[0]->size >= 32;
}

/* Its offset or its mask may come from a staged value, and stages do not nest. */
static bool is_gathered(const Survey *s, Stream stream) {
  Access access = access_of(stream.op);
  EACH (op, cone_of_values(s->kernel, VALUES(access.offset, access.mask), ~(AxisSet)0))
    if (is_load(op))
      return true;
  return false;
}

static bool transposes(const Survey *s, Dims stores, Dims loads) {
  Stream load = heaviest_stream(s, false);
  if (!stores.count || !loads.count || has_loop_of_reduction(s) || !is_heavy(s, load) ||
      is_gathered(s, load) || stride_along(load, loads.at[0]) != 1 ||
      is_only_interleaved(stores, loads, 4) ||
      (is_only_interleaved(loads, stores, 7) &&
       stores.at[0]->extent->multiple * s->widest % s->machine->vector_bytes == 0))
    return false;
  int64_t bytes = load.element_bytes;
  for (int i = 0; i < loads.count && i < stores.count && bytes < SHARED_RUN_BYTES; i++) {
    if (loads.at[i] != stores.at[i])
      return true;
    bytes *= loads.at[i]->size;
  }
  return false;
}

/* The tile's extents are kept as register factors until threads take them over. */
static void extend_run(Dims order, int64_t run, int64_t *room) {
  EACH (dim, order) {
    int64_t had = dim->factors[REGISTER];
    int64_t extent = min_of(run, had * *room), tiles = ceil_div(dim->size, extent);
    /* A few tiles are made equal, so that the last is not nearly empty. */
    if (dim->size <= min_of(run * 3 / 2, had * *room * 5 / 4))
      extent = dim->size;
    else if (tiles < 8 && !(is_power_of_two(extent) && dim->size % 8 == 0))
      extent = ceil_div(dim->size, tiles);
    extent = max_of(extent, had);
    dim->factors[REGISTER] = extent;
    *room = max_of(*room * had / extent, 1);
    run /= extent;
    if (run <= 1 || extent < dim->size)
      return;
  }
}

static void turn_in_local_memory(Survey *s, Dims stores, Dims loads) {
  Stream load = heaviest_stream(s, false);
  Ops staged = {};
  int64_t bytes = 0;
  EACH (stream, s->streams)
    if (is_load(stream.op) && stride_along(stream, loads.at[0]) == 1 && is_heavy(s, stream) &&
        staged.count < 4 && !is_gathered(s, stream)) {
      PUSH(s->kernel->arena, staged, stream.op);
      bytes += stream.element_bytes;
    }
  /* A store that ends inside a sector costs more than such a load, so ragged ones run longer. */
  int64_t width = min_of(vector_width(s, stores.at[0]), 4);
  int64_t longer =
      width * heaviest_stream(s, true).element_bytes < 8 ? 4 * min_of(load.element_bytes, 4) : 1;
  /* Beside those, and for halves, the loads' runs take twice the elements, and so the threads. */
  bool is_cramped =
      load.element_bytes == 2 || (load.element_bytes == 4 && longer > 1 &&
                                  s->machine->local_bytes / 3 >= 2 * TILE_ELEMENTS * bytes);
  int64_t scale = is_cramped && s->is_large ? 2 : 1;
  int64_t threads = min_of(WORKGROUP * scale, s->machine->max_threads);
  int64_t room = min_of(min_of(TILE_ELEMENTS * scale, s->machine->local_bytes / 3 / bytes),
                        threads * max_of(256 / s->cost, 1));
  room = min_of(room, max_of((int64_t)s->points / s->machine->cores, 4 * threads));
  for (int64_t run = load.element_bytes < 4 ? 2 * SHORTEST_RUN : SHORTEST_RUN;
       room > 1 && run <= TILE_ELEMENTS; run *= 2) {
    extend_run(loads, run, &room);
    extend_run(stores, run * longer, &room);
  }
  Dim *inner = stores.at[0];
  if (load.element_bytes < 4 && inner->factors[REGISTER] % width == 0) {
    inner->factors[VECTOR] = min_of(width, 4 / load.element_bytes);
    inner->factors[REGISTER] /= inner->factors[VECTOR];
  }
  EACH (dim, s->dims) {
    int64_t extent = dim->factors[REGISTER];
    give_threads(s, dim, fitting_factor(extent, threads / threads_of(s)));
    dim->factors[REGISTER] = ceil_div(extent, dim->factors[LANE] * dim->factors[SUBGROUP]);
  }
  EACH (op, staged)
    add_stage(s, op, 0, true);
}

bool plan_transposition_for_threads(Survey *s) {
  Dims stores = in_order_of(s, true), loads = in_order_of(s, false);
  if (!transposes(s, stores, loads) || stores.count < s->dims.count)
    return false;
  s->dims = stores;
  turn_in_local_memory(s, stores, loads);
  return true;
}
