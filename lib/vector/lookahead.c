/* kopt-lookahead: while one turn of a loop adds up its sums, it prefetches what the next turn will
 * read and write. The hints are dealt out over the sum's steps, a few at a time, so that memory
 * works all the while and never has so many requests that the core must wait.
 *
 *   scf.for %n {                          scf.for %n {
 *     copy %w[512 * %n ...] to a panel      copy %w[512 * %n ...] to a panel
 *     scf.for %m = 0 to 8 {                 scf.for %m = 0 to 8 {
 *       sum over the panel } }                prefetch 4 lines from %w[512 * (%n + 1) + 64 * %m]
 *                                             sum over the panel } }
 *
 * The turn after a workgroup's last is the next workgroup's. A hint cannot fault, so the next
 * turn's memory need only be guessed: it is taken for a box of the strides that the first has. */
#include "kvector/kvector.h"
#include "machine/machine.h"
#include "vector/narrow.h"

#include <stdlib.h>

enum {
  BURST = 8,               /* hints that go together */
  LEAST_STRIP = 8,         /* steps between two bursts */
  SMALL_BUFFER = 32 << 10, /* bytes, which soon are in the cache anyway */
  MOST_STEPS = 1 << 24,
};

/* The memory of one access in one turn: runs of elements, which lie in a box. */
typedef struct {
  Value buffer;
  Expr start;
  int64_t run, line;
  Ints counts, strides; /* outermost first */
  Op turn, sum;         /* the loop, or the kernel, and the innermost loop of its longest sum */
} Region;
typedef LIST(Region) Regions;

static bool carries(Op loop) { return result_count(loop) > 0; }

static Expr counter_of(Kernel *kernel, Op loop) {
  return read_expr(kernel->algebra, argument(body_of(loop, 0), 0));
}

static int64_t steps_of(Kernel *kernel, Op loop) {
  return min_of(counter_of(kernel, loop)->high + 1, MOST_STEPS);
}

/* Those around `op` and within `outer`, outermost first. */
static Ops loops_between(Arena *arena, Op outer, Op op) {
  Ops inward = {}, outward = {};
  for (Op loop = parent_of(op); !SAME(loop, outer); loop = parent_of(loop))
    if (kind_of(loop) == SCF_FOR)
      PUSH(arena, outward, loop);
  while (outward.count)
    PUSH(arena, inward, outward.at[--outward.count]);
  return inward;
}

static int64_t steps_within(Kernel *kernel, Op turn, Op sum) {
  int64_t steps = steps_of(kernel, sum);
  EACH (loop, loops_between(kernel->arena, turn, sum))
    steps = min_of(steps * steps_of(kernel, loop), MOST_STEPS);
  return steps;
}

static Ops sums_in(Kernel *kernel) {
  Ops sums = {};
  EACH (loop, collect(kernel->arena, kernel->op, SCF_FOR))
    if (carries(loop))
      PUSH(kernel->arena, sums, loop);
  return sums;
}

static Op longest_sum(Kernel *kernel, Ops sums, Op turn) {
  Op longest = NO_OP;
  EACH (loop, sums)
    if (!SAME(loop, turn) && is_defined_in(result(loop, 0), turn) &&
        (IS_NULL(longest) ||
         steps_within(kernel, turn, loop) > steps_within(kernel, turn, longest)))
      longest = loop;
  return longest;
}

/* Regions */

/* The innermost counter that moves the access from one set of sums to the next, or NULL. */
static Expr find_turn(Kernel *kernel, Ops sums, Op access, Expr offset, Region *region) {
  for (Op turn = parent_of(access);; turn = parent_of(turn)) {
    bool is_kernel = SAME(turn, kernel->op);
    Exprs counters = is_kernel ? variables_of(kernel, axes_at(kernel, GRID))
                     : kind_of(turn) == SCF_FOR && !carries(turn) ? EXPRS(counter_of(kernel, turn))
                                                                  : (Exprs){};
    region->turn = turn;
    if (counters.count && expr_depends_on(offset, LAST(counters)) &&
        !IS_NULL(region->sum = longest_sum(kernel, sums, turn)))
      return LAST(counters);
    if (is_kernel)
      return nullptr;
  }
}

typedef struct {
  int64_t stride, count;
} Side;

static int by_stride(const void *a, const void *b) {
  const Side *first = a, *second = b;
  return first->stride != second->stride
             ? (first->stride > second->stride ? 1 : -1)
             : (first->count > second->count) - (first->count < second->count);
}

/* False unless each of the variables takes a known number of known steps forward. */
static bool measure_box(Kernel *kernel, Expr offset, Exprs inside, Region *region) {
  Arena *arena = kernel->arena;
  Exprs counters = variables_of(kernel, ~(AxisSet)0 >> (MAX_AXES - kernel->axes.count));
  EACH (variable, offset->variables)
    if (is_defined_in(variable_value(variable), kernel->op) && exprs_find(counters, variable) < 0)
      PUSH(arena, counters, variable);
  LIST(Side) sides = {};
  EACH (variable, inside) {
    Expr next = expr_replace(offset, EXPRS(variable), EXPRS(expr_constant(kernel->algebra, 1)));
    Expr stride = expr_sub(expr_with_zeros(next, counters), expr_with_zeros(offset, counters));
    if (!expr_is_constant(stride) || stride->constant < 0 || stride->constant >= INT32_MAX ||
        variable->high >= MOST_STEPS)
      return false;
    PUSH(arena, sides, (Side){stride->constant, variable->high + 1});
  }
  if (sides.count)
    qsort(sides.at, (size_t)sides.count, sizeof(Side), by_stride);
  int apart = 0;
  for (region->run = 1; apart < sides.count && sides.at[apart].stride < region->run + region->line;
       apart++)
    region->run += sides.at[apart].stride * (sides.at[apart].count - 1);
  double size = (double)region->run;
  for (int i = sides.count - 1; i >= apart; i--) {
    PUSH(arena, region->counts, sides.at[i].count);
    PUSH(arena, region->strides, sides.at[i].stride);
    size *= (double)sides.at[i].count;
  }
  return size * bytes_of(type_of(region->buffer)) <= (double)kernel->cx->machine->core_cache_bytes;
}

static bool find_region(Kernel *kernel, Ops sums, Op op, Region *region) {
  Access access = access_of(op);
  Expr offset = read_expr(kernel->algebra, access.offset);
  int64_t bytes = bytes_of(type_of(access.buffer)), size = buffer_size(access.buffer);
  *region = (Region){access.buffer, .line = max_of(kernel->cx->machine->line_bytes / bytes, 1)};
  if (is_local(access.buffer) || has_attr(op, "streaming") || !is_free_of_data(kernel, offset) ||
      (size != DYNAMIC && size * bytes <= SMALL_BUFFER))
    return false;
  Expr counter = find_turn(kernel, sums, op, offset, region);
  if (!counter)
    return false;
  Exprs around = variables_of(kernel, tile_axes(kernel)), inside = {};
  EACH (loop, loops_between(kernel->arena, region->turn, op))
    PUSH(kernel->arena, around, counter_of(kernel, loop));
  EACH (variable, around)
    if (expr_depends_on(offset, variable))
      PUSH(kernel->arena, inside, variable);
  region->start =
      expr_replace(expr_with_zeros(offset, inside), EXPRS(counter), EXPRS(expr_plus(counter, 1)));
  if (!measure_box(kernel, offset, inside, region))
    return false;
  region->run = ceil_div(region->run, region->line) * region->line;
  return steps_within(kernel, region->turn, region->sum) < MOST_STEPS;
}

static int64_t elements_in(Region region) {
  int64_t elements = region.run;
  EACH (count, region.counts)
    elements *= count;
  return elements;
}

static Regions find_regions(Kernel *kernel) {
  Regions regions = {};
  Ops sums = sums_in(kernel);
  Map seen = {.arena = kernel->arena};
  EACH (op, collect_all(kernel->arena, kernel->op)) {
    Region region;
    if (!(is_load(op) || is_store(op)) || !find_region(kernel, sums, op, &region))
      continue;
    const void *key[] = {region.buffer.ptr, region.start};
    void **slot = map_slot(&seen, (const void *)key, sizeof key);
    if (!*slot)
      PUSH(kernel->arena, regions, region);
    *slot = op.ptr;
  }
  return regions;
}

/* Hints */

/* The steps of the sum's loop in which its regions together need one burst. */
static int64_t strip_for(Kernel *kernel, Regions regions, Op sum) {
  double lines = 0;
  EACH (region, regions)
    if (SAME(region.sum, sum))
      lines += (double)elements_in(region) / (double)region.line /
               (double)steps_within(kernel, region.turn, sum);
  int64_t steps = steps_of(kernel, sum), wanted = max_of((int64_t)(BURST / lines), LEAST_STRIP);
  for (int64_t strip = wanted; strip < 2 * wanted; strip++)
    if (steps % strip == 0)
      return strip;
  return wanted;
}

/* Puts a loop over strips around the sum's loop, which then walks one of them. */
static void cut_into_strips(Kernel *kernel, Op sum, int64_t strip) {
  Arena *arena = kernel->arena;
  Builder b = builder_before(kernel->cx, sum);
  IndexWriter writer = index_writer(arena, kernel->body);
  Values operands = operands_of(arena, sum);
  Expr from = read_expr(kernel->algebra, operands.at[0]);
  Expr steps = expr_sub(read_expr(kernel->algebra, operands.at[1]), from);
  Expr length = expr_constant(kernel->algebra, strip), zero = expr_constant(kernel->algebra, 0);
  Values bounds = write_indices(&writer, &b, EXPRS(zero, expr_ceil_div(steps, length)));
  Op outer, inner;
  Builder strips = build_for(&b, bounds.at[0], bounds.at[1], operands.at[2],
                             SLICE(operands, 3, operands.count - 3), &outer);
  Expr done = expr_times(counter_of(kernel, outer), strip);
  Value end = write_index(&writer, &strips, expr_min(length, expr_sub(steps, done)));
  Values carried = arguments_of(arena, strips.block);
  Builder step = build_for(&strips, bounds.at[0], end, operands.at[2],
                           SLICE(carried, 1, carried.count - 1), &inner);
  carried = arguments_of(arena, step.block);
  carried.at[0] =
      write_index(&writer, &step, expr_add(expr_add(from, done), counter_of(kernel, inner)));
  Map values = {.arena = arena};
  yield(&step, inline_block(&step, body_of(sum, 0), carried, &values));
  yield(&strips, results_of(arena, inner));
  replace_op(sum, results_of(arena, outer));
}

/* In the outermost loop whose share of the region is one burst, but never in the innermost. */
static void add_hints(Kernel *kernel, Region region) {
  Expr time = expr_constant(kernel->algebra, 0);
  int64_t times = 1, elements = elements_in(region);
  Op before = region.sum;
  EACH (loop, loops_between(kernel->arena, region.turn, region.sum)) {
    if (elements <= times * BURST * region.line) {
      before = loop;
      break;
    }
    time = expr_add(expr_times(time, steps_of(kernel, loop)), counter_of(kernel, loop));
    times *= steps_of(kernel, loop);
  }
  Builder b = builder_before(kernel->cx, before);
  IndexWriter writer = index_writer(kernel->arena, kernel->body);
  int64_t share = ceil_div(ceil_div(elements, times), region.line);
  for (int64_t i = 0; i < min_of(share, 4 * BURST); i++) {
    Expr position =
        expr_add(expr_times(time, min_of(share * region.line, ceil_div(elements, times))),
                 expr_constant(kernel->algebra, i * region.line));
    Expr offset = region.start;
    int64_t size = region.run, stride = 1;
    for (int side = region.counts.count - 1; side >= 0; side--) {
      offset = expr_add(offset, expr_times(expr_modulo(position, size), stride));
      position = expr_over(position, size);
      size = region.counts.at[side];
      stride = region.strides.at[side];
    }
    offset = expr_add(offset, expr_times(position, stride));
    BUILD(&b, KVECTOR_PREFETCH,
          .operands = VALUES(region.buffer, write_index(&writer, &b, offset)));
  }
}

bool pass_lookahead(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_LOOPS)) {
    if (!has_attr(op, "lookahead"))
      continue;
    remove_attr(op, "lookahead");
    Kernel *kernel = read_kernel(cx, op);
    Regions regions = find_regions(kernel);
    Op sum = regions.count ? longest_sum(kernel, sums_in(kernel), op) : NO_OP;
    int64_t strip = IS_NULL(sum) ? MOST_STEPS : strip_for(kernel, regions, sum);
    if (!IS_NULL(sum) && 2 * strip <= steps_of(kernel, sum)) {
      cut_into_strips(kernel, sum, strip);
      kernel = read_kernel(cx, op);
      regions = find_regions(kernel);
    }
    EACH (region, regions)
      add_hints(kernel, region);
  }
  return true;
}
