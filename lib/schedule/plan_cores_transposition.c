/* A CPU's plan for a kernel whose loads and stores run along different dimensions. What it costs
 * is the lines that it writes in part, so it writes whole ones, past the cache, wherever it can. */
#include "schedule/plan_cores.h"

enum {
  TRANSPOSED_SIDE = 512, /* elements of a block, each way */
  SQUARE_POINTS = 256,
};

void unroll_short_sides(Survey *s) {
  for (bool changed = true; changed;) {
    Dim *sides[] = {contiguous_dim(s, true, false), contiguous_dim(s, false, true)};
    changed = false;
    for (int i = 0; i < COUNT(sides) && sides[0] && sides[1] && sides[0] != sides[1] && !changed;
         i++) {
      Dim *side = sides[i];
      changed = is_parallel(side) && expr_is_constant(side->extent) && side->size <= 4 &&
                side->size * product_at(s, REGISTER) <= SHORT_EXTENT && s->cost <= CHEAP_POINT;
      side->factors[REGISTER] = changed ? side->size : side->factors[REGISTER];
    }
  }
}

/* Loops over the dimensions that lie next in memory, until they make a run of `elements`. */
static void lengthen_runs(Survey *s, bool stores, int64_t elements) {
  EACH (dim, in_order_of(s, stores)) {
    elements /= dim->factors[VECTOR] * dim->factors[REGISTER] * dim->factors[SERIAL];
    if (is_parallel(dim))
      dim->factors[SERIAL] *= fitting_factor(steps_left(dim), max_of(elements, 1));
    elements /= dim->factors[SERIAL];
    if (steps_left(dim) > 1)
      return;
  }
}

static bool has_whole_lines(const Survey *s, const Dim *along_stores) {
  Stream store = heaviest_stream(s, true);
  int64_t line = s->machine->line_bytes / store.element_bytes;
  Expr start = expr_sub(store.offset, along_stores->innermost);
  return expr_is_constant(along_stores->extent) && along_stores->size % line == 0 &&
         gcd_of(start->multiple, line) % gcd_of(along_stores->innermost->high + 1, line) == 0 &&
         stride_along(store, along_stores) == 1;
}

/* Rows that start anywhere are shifted onto lines, which are gathered and pass the cache by. */
static bool plan_gathered_lines(Survey *s, Dim *along_stores, Dim *along_loads) {
  Stream store = heaviest_stream(s, true);
  if (!s->is_large || !machine_has(s->machine, HAS_QUICK_GATHERS) || store.element_bytes < 4 ||
      along_stores->factors[VECTOR] * store.element_bytes != s->machine->line_bytes ||
      along_stores->size < 8 * along_stores->factors[VECTOR] ||
      along_loads->size < 4 * along_stores->factors[VECTOR] || product_at(s, REGISTER) > 1 ||
      has_whole_lines(s, along_stores) ||
      !align_rows(s, along_stores, store, along_stores->factors[VECTOR]))
    return false;
  s->plan.streaming = true;
  s->plan.tuck = false;
  along_loads->factors[SERIAL] = fitting_factor(along_loads->size, 2 * TRANSPOSED_SIDE);
  lead_with(s, along_stores, GRID, REST);
  return true;
}

/* Squares are turned in registers, in blocks whose lines stay in the cache until they are used up.
 * Where they can write whole lines, those pass the cache by, and the loop follows the loads. */
static void plan_squares(Survey *s, Dim *along_stores, Dim *along_loads) {
  int64_t side = min_of(min_of(along_stores->factors[VECTOR], 16),
                        power_of_two_below(steps_left(along_loads)));
  while (side > 2 && side * side * product_at(s, REGISTER) > SQUARE_POINTS)
    side /= 2;
  int64_t element = heaviest_stream(s, true).element_bytes;
  /* Stores of a whole line's length would each straddle two. */
  if (s->is_large && side * element == s->machine->line_bytes && !has_whole_lines(s, along_stores))
    side /= 2;
  along_stores->factors[VECTOR] = side;
  int64_t bytes = side * element;
  s->plan.streaming = s->is_large && product_at(s, REGISTER) == 1 && bytes >= BUFFER_ALIGNMENT &&
                      has_whole_lines(s, along_stores);
  along_loads->factors[REGISTER] = side;
  s->plan.tuck = true;
  if (!s->plan.streaming) {
    lengthen_runs(s, true, TRANSPOSED_SIDE);
    lengthen_runs(s, false, TRANSPOSED_SIDE);
    plan_grid(s);
    if (s->is_large)
      plan_prefetch(s, along_loads, s->machine->line_bytes);
    return;
  }
  /* A row gets a whole line at a time, and two vectors: memory takes lone lines slowly. */
  along_stores->factors[REGISTER] =
      max_of(s->machine->line_bytes / bytes, min_of(steps_left(along_stores), 2));
  lengthen_runs(s, false, 2 * TRANSPOSED_SIDE);
  /* Where the loads run on along the stores' dimension, their rows are short, and stay in the
   * cache. */
  if (along_stores->factors[SERIAL] > 1)
    lengthen_runs(s, true, TRANSPOSED_SIDE);
  else if (steps_left(along_stores) > 8)
    lead_with(s, along_stores, GRID, REST);
}

void plan_transposition_for_cores(Survey *s, Dim *along_stores, Dim *along_loads) {
  if (!plan_gathered_lines(s, along_stores, along_loads))
    plan_squares(s, along_stores, along_loads);
}
