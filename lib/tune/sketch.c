/* No small step leads from a naive schedule to a good one, or onto the matrix units. A sketch is a
 * whole schedule of the usual form, whose factors are drawn with no estimate of their time. */
#include "schedule/product.h"
#include "tune/moves.h"

enum { REUSED = 8 }; /* instructions for each byte */

typedef struct {
  Space *space;
  const Machine *machine;
  Dims dims; /* copies, which take the factors */
  Schedule schedule;
} Sketch;

static int64_t draw_from(Sketch *s, Ints choices) {
  return choices.at[draw_below(s->space, choices.count)];
}

/* NULL if `axes` holds none. */
static Dim *any_dim_in(Sketch *s, AxisSet axes) {
  Dim *found = nullptr;
  int count = 0;
  EACH (dim, s->dims)
    if (is_subset(dim->set, axes) && !draw_below(s->space, ++count))
      found = dim;
  return found;
}

static void add(Sketch *s, const Dim *dim, Level level, int64_t factor, MatrixSide side) {
  if (factor != 1)
    PUSH(s->space->arena, s->schedule.splits, (Split){dim->axes, level, factor, side});
}

static void write_levels(Sketch *s, Ints levels) {
  EACH (level, levels)
    for (int i = s->dims.count - 1; i >= 0; i--) {
      const Dim *dim = s->dims.at[i];
      add(s, dim, (Level)level, dim->rest == level ? REST : dim->factors[level], NO_SIDE);
    }
}

void draw_roles(Space *space, Schedule *schedule) {
  int64_t roles = machine_has(space->kernel->cx->machine, HAS_BULK_COPY) ? draw_below(space, 5) : 0;
  schedule->ring = (int)min_of(2 + draw_below(space, 4), 4);
  schedule->bulk = roles >= 1;
  schedule->producer = roles >= 2;
  schedule->persistent = roles >= 3;
}

static bool sketch_product(Sketch *s) {
  Kernel *kernel = s->space->kernel;
  Ops sums = collect(s->space->arena, kernel->op, KLOOP_REDUCE);
  Product p;
  if (!sums.count || !match_product(kernel, sums.at[draw_below(s->space, sums.count)], &p))
    return false;
  AxisSet left = p.factors[0].axes, right = p.factors[1].axes;
  const Dim *rows = any_dim_in(s, left & ~right), *columns = any_dim_in(s, right & ~left),
            *terms = any_dim_in(s, named_axes(p.reduce));
  if (!rows || !columns || !terms)
    return false;
  write_levels(s, INTS(GRID, SERIAL));
  add(s, rows, SUBGROUP, draw_from(s, INTS(4, 8)), NO_SIDE);
  add(s, rows, REGISTER, 16, ROWS);
  add(s, columns, REGISTER, draw_from(s, INTS(32, 64, 128, 256)), COLUMNS);
  add(s, terms, REGISTER, draw_from(s, INTS(32, 64)), NO_SIDE);
  draw_roles(s->space, &s->schedule);
  return true;
}

/* Along which some stream of weight lies side by side. */
static AxisSet contiguous_axes(Sketch *s) {
  const Survey *survey = &s->space->survey;
  AxisSet axes = 0;
  EACH (stream, survey->streams)
    EACH (dim, s->dims)
      axes |= is_heavy(survey, stream) && stride_along(stream, dim) == 1 ? dim->set : 0;
  return axes;
}

static void give(Dim *dim, Level level, int64_t factor) {
  if (dim && !dim->ordered)
    dim->factors[level] *= min_of(factor, power_of_two_above(steps_left(dim)));
}

static void sketch_tiles(Sketch *s) {
  const Machine *machine = s->machine;
  Dim *inner = any_dim_in(s, contiguous_axes(s));
  bool has_threads = machine->max_threads > 1;
  give(inner, VECTOR,
       max_of(machine->vector_bytes / s->space->survey.widest, 1) << draw_below(s->space, 2));
  if (has_threads) {
    give(inner, LANE, machine->subgroup_size);
    give(any_dim_in(s, ~(AxisSet)0), SUBGROUP, draw_from(s, INTS(2, 4, 8)));
  }
  for (int i = 0; i < 2; i++)
    give(i ? inner : any_dim_in(s, ~(AxisSet)0), REGISTER,
         draw_from(s, i ? INTS(1, 2, 3, 4) : INTS(1, 1, 2, 4, 6)));
  EACH (dim, s->dims) {
    if (dim->rest == GRID && !has_threads && draw_below(s->space, 2))
      give(dim, SERIAL, 2 << draw_below(s->space, 8));
    if (dim->reduced && !dim->revisited && !draw_below(s->space, 4))
      give(dim, GRID, (int64_t)machine->cores << draw_below(s->space, 3));
  }
  write_levels(s, INTS(GRID, SERIAL, REGISTER, SUBGROUP, LANE, VECTOR));
}

static void stage_value(Sketch *s, Op op, bool shared) {
  int value = number_of_op(&s->space->survey, op);
  if (value >= 0)
    PUSH(s->space->arena, s->schedule.stages, (Stage){value, 1, shared});
}

/* Where each element is used many times, it pays to copy operands so that any axis can be the
 * vector's, and every axis may have registers. */
static bool sketch_block(Sketch *s) {
  const Survey *survey = &s->space->survey;
  Dim *inner = any_dim_in(s, ~(AxisSet)0);
  if (survey->work < REUSED * survey->bytes || !inner || !is_parallel(inner))
    return false;
  give(inner, VECTOR, max_of(s->machine->vector_bytes / survey->widest, 1));
  EACH (dim, s->dims)
    give(dim, REGISTER, draw_from(s, INTS(1, 2, 4, 4)));
  EACH (stream, survey->streams)
    if (is_load(stream.op) && stride_along(stream, inner) > 1)
      stage_value(s, stream.op, true);
  write_levels(s, INTS(GRID, SERIAL, REGISTER, VECTOR));
  return true;
}

/* A sum that waits for a maximum takes one pass, or its exponentials are kept, or both. */
static void sketch_passes(Sketch *s) {
  Dependents merged = s->space->survey.merged;
  s->schedule.online = merged.count && draw_below(s->space, 2);
  if (merged.count && LAST(merged).rule == RULE_EXPONENTIALS && draw_below(s->space, 4))
    stage_value(s, LAST(merged).chain.at[LAST(merged).power - 1], false);
}

Schedule draw_sketch(Space *space) {
  Sketch s = {space, .machine = space->kernel->cx->machine};
  EACH (dim, space->survey.dims) {
    PUSH(space->arena, s.dims, NEW(space->arena, Dim, 1));
    *LAST(s.dims) = *dim;
  }
  bool has_threads = s.machine->max_threads > 1;
  if (!draw_below(space, 4) || !(has_threads ? sketch_product(&s) : sketch_block(&s)))
    sketch_tiles(&s);
  if (!has_threads)
    sketch_passes(&s);
  return s.schedule;
}
