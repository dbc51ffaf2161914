/* Rows of odd length start at odd addresses and end inside a subgroup. Where nothing is lost by it,
 * they are merged into one long row: stores then fill whole lines, and so do the loads that lie
 * like them. The other loads pay for a division at each element. */
#include "schedule/threads.h"

#include <math.h>

enum {
  LONG_ROW = 2048,
  SHARED_ROW = 128,
  INSTRUCTIONS_PER_BYTE = 14,
  GATHER_COST = 3,
  DIVISION_COST = 3,
  WAVES = 4, /* of threads, that must remain */
};

static bool continues(Stream stream, const Dim *outer, const Dim *inner) {
  Expr along_inner = expr_slope(stream.offset, inner->innermost);
  Expr along_outer = expr_slope(stream.offset, outer->innermost);
  return along_inner && along_outer && along_outer == expr_mul(along_inner, inner->extent);
}

static bool may_merge(const Survey *s, const Dim *outer, const Dim *inner) {
  if (!expr_is_constant(inner->extent))
    return false;
  EACH (stream, s->streams)
    if (is_store(stream.op) && !continues(stream, outer, inner))
      return false;
  EACH_OP (op, s->kernel->body)
    if (is_check(op) &&
        !(op_axes(s->kernel, op) & outer->set) != !(op_axes(s->kernel, op) & inner->set))
      return false;
  return true;
}

/* Instructions for each stored point, if the first `count` of `order` are merged. */
static double cost_when_merged(const Survey *s, Dims order, int count) {
  Stream store = heaviest_stream(s, true);
  double points = store.bytes / store.element_bytes, cost = s->work / points;
  bool divides = false;
  EACH (stream, s->streams) {
    bool is_whole =
        expr_slope(stream.offset, order.at[0]->innermost) && stride_along(stream, order.at[0]) <= 1;
    for (int i = 1; i < count; i++)
      is_whole &= continues(stream, order.at[i], order.at[i - 1]);
    if (is_whole)
      continue;
    cost += GATHER_COST * fmax(stream.bytes / stream.element_bytes / points, 1);
    divides = true;
  }
  return cost + (divides ? DIVISION_COST * (count - 1) : 0);
}

static Dim *merged_dim(Survey *s, Dims order) {
  Dim *dim = NEW(s->kernel->arena, Dim, 1);
  *dim = *order.at[0];
  dim->axes = (Ints){};
  dim->size = 1;
  dim->shares = dim->overlaps = dim->is_phase = false;
  for (int i = order.count - 1; i >= 0; i--) {
    EXTEND(s->kernel->arena, dim->axes, order.at[i]->axes);
    dim->size *= order.at[i]->size;
  }
  dim->set = set_of(dim->axes);
  dim->extent = extent_of_group(s->kernel, dim->axes);
  Dims rest = {};
  PUSH(s->kernel->arena, rest, dim);
  EACH (other, s->dims)
    if (!(other->set & dim->set))
      PUSH(s->kernel->arena, rest, other);
  s->dims = rest;
  return dim;
}

/* Neighbouring rows of a stencil share their loads, and would no longer. */
static bool is_stencil(const Survey *s) {
  Value buffer = heaviest_stream(s, false).buffer;
  int loads = 0;
  EACH (stream, s->streams)
    loads += SAME(stream.buffer, buffer);
  return loads > 4;
}

/* A thread that walks a batch divides only once, and loads only once what the batch shares. */
static void reuse_divisions(Survey *s, const Dim *row) {
  if (!expr_is_constant(row->extent) || (double)steps_left(row) <= WAVES * resident_threads(s))
    return;
  EACH (dim, s->dims)
    if (dim->shares && expr_is_constant(dim->extent)) {
      dim->rest = SERIAL;
      return;
    }
}

Dim *flatten_rows(Survey *s) {
  Stream store = heaviest_stream(s, true);
  Dims order = in_order_of(s, true);
  if (order.count < 2 || !is_heavy(s, store) || stride_along(store, order.at[0]) != 1 ||
      buffer_alignment(store.buffer) < s->machine->vector_bytes || is_stencil(s))
    return nullptr;
  EACH (dim, s->dims)
    if (!is_parallel(dim))
      return nullptr;
  int64_t width = s->machine->vector_bytes / store.element_bytes, size = order.at[0]->size;
  if (size * (order.at[0]->is_phase ? order.at[1]->size : 1) % width == 0 ||
      (store.element_bytes >= 4 && s->bytes < (double)s->machine->cache_bytes))
    return nullptr;
  int count = 1;
  /* Rows that share loads are better kept apart, so that a thread can take several. */
  for (; count < order.count &&
         (size % width || size < (order.at[count]->shares ? SHARED_ROW : LONG_ROW)) &&
         may_merge(s, order.at[count], order.at[count - 1]);
       count++)
    size *= order.at[count]->size;
  double budget = INSTRUCTIONS_PER_BYTE * s->bytes * store.element_bytes / store.bytes;
  double cost = cost_when_merged(s, order, count);
  if (count == 1 || (size % width && count < order.count) || cost > budget)
    return nullptr;
  Dim *dim = merged_dim(s, SLICE(order, 0, count));
  bool is_costly = 2 * cost > budget;
  /* A lane that gathers a long vector makes each load of its subgroup span many lines. */
  dim->factors[VECTOR] = is_costly && width == 8 ? 4 : width;
  if (is_costly)
    reuse_divisions(s, dim);
  return dim;
}
