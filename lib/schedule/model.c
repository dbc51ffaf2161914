/* The cost model: surveys a kernel, has the plan for its kind of machine choose each dimension's
 * factors, and writes them down as a schedule. Here are also the rules that both plans follow. */
#include "schedule/contraction.h"

enum {
  SMALL_EXTENT = 7,
  SMALL_REDUCTION = 16,
  UNROLLED_COST = 512,
  UNROLLED_POINTS = 64,
  KEPT_BYTES = 256 << 10
};

int64_t power_of_two_above(int64_t n) {
  int64_t power = 1;
  while (power < n)
    power *= 2;
  return power;
}

int64_t steps_left(const Dim *dim) {
  int64_t steps = ceil_div(dim->size, dim->fine_registers);
  for (Level level = GRID; level < LEVEL_COUNT; level++)
    steps = ceil_div(steps, dim->factors[level]);
  return steps;
}

int64_t product_at(const Survey *s, Level level) {
  int64_t product = 1;
  EACH (dim, s->dims)
    product *= dim->factors[level];
  return product;
}

double count_at(const Survey *s, Level level) {
  double count = (double)product_at(s, level);
  EACH (dim, s->dims)
    count *= dim->rest == level ? (double)steps_left(dim) : 1;
  return count;
}

bool has_loop_of_reduction(const Survey *s) {
  EACH (dim, s->dims)
    if (!is_parallel(dim) && steps_left(dim) > 1)
      return true;
  return false;
}

int64_t fitting_factor(int64_t steps, int64_t limit) {
  if (steps <= limit)
    return max_of(steps, 1);
  for (int64_t factor = limit; 2 * factor > limit; factor--)
    if (steps % factor == 0)
      return factor;
  return max_of(ceil_div(steps, ceil_div(steps, max_of(limit, 1))), 1);
}

/* Windows, short sums and a few interleaved channels: vectors then run along the next dimension. */
static bool is_interleaved(const Survey *s, const Dim *dim) {
  EACH (stream, s->streams)
    if (is_heavy(s, stream) && stride_along(stream, dim) == 1)
      return true;
  return false;
}

/* A thread that held such a row for each lane of its vector would store pieces of many lines. One
 * that held part of a longer row would run out of registers. After long loops, threads lose nothing
 * by meeting, and nor do a CPU's lanes. */
static bool is_better_in_lanes(const Survey *s, const Dim *dim) {
  Stream store = heaviest_stream(s, true);
  const Dim *inner = s->dims.at[0];
  if (!dim->reduced || dim->size <= 4)
    return false;
  if (s->machine->max_threads == 1)
    return store.bytes && stride_along(store, dim) == 1 && has_other_loops(s, dim);
  if (dim != inner)
    return inner->reduced && inner->size > SMALL_REDUCTION;
  return (is_heavy(s, store) && stride_along(store, dim) == 1) || has_other_loops(s, dim);
}

/* As a batch does beside the pixels, where each image has its own statistics. */
static bool shares_less_than_another(const Survey *s, const Dim *dim) {
  EACH (other, s->machine->max_threads > 1 && !dim->overlaps ? s->dims : (Dims){}) {
    bool more = false, less = !is_parallel(other) || other->size <= SMALL_EXTENT || !INDEX(other);
    EACH (stream, s->streams) {
      more |= stride_along(stream, dim) && !stride_along(stream, other);
      less |= !stride_along(stream, dim) && stride_along(stream, other);
    }
    if (more && !less)
      return true;
  }
  return false;
}

void unroll_small_dims(Survey *s) {
  int64_t budget = min_of(UNROLLED_COST / s->cost, UNROLLED_POINTS);
  EACH (dim, s->dims) {
    bool is_small =
        dim->reduced ? dim->size <= SMALL_REDUCTION && (INDEX(dim) < 4 || dim->size <= 4)
                     : dim->size <= SMALL_EXTENT &&
                           ((dim->shares && INDEX(dim) < 4 && !shares_less_than_another(s, dim)) ||
                            is_interleaved(s, dim));
    bool fills_vectors = !INDEX(dim) && dim->size * s->widest % s->machine->vector_bytes == 0;
    if ((is_small || dim->is_phase) && !fills_vectors && !is_better_in_lanes(s, dim) &&
        expr_is_constant(dim->extent) && !dim->ordered && !dim->diverges && !dim->scanned &&
        dim->size <= budget) {
      dim->factors[REGISTER] = dim->size;
      budget /= dim->size;
    }
  }
}

bool align_rows(Survey *s, const Dim *dim, Stream stream, int64_t elements) {
  Schedule trial = {LIST_OF(Splits, Split, {dim->axes, VECTOR, .factor = elements}),
                    .align.elements = (int)elements};
  EACH (op, numbered_accesses(s->kernel))
    trial.align.access = SAME(op, stream.op) ? INDEX(op) : trial.align.access;
  bool is_possible = aligned_row(s->kernel, trial).axes.count;
  if (is_possible)
    s->plan.align = trial.align;
  return is_possible;
}

void spread_revisited_dims(Survey *s, double workgroups) {
  for (int i = s->dims.count - 1; i >= 0 && count_at(s, GRID) < workgroups; i--) {
    Dim *dim = s->dims.at[i];
    if (is_parallel(dim) && dim->revisited && dim->rest == SERIAL)
      dim->factors[GRID] =
          fitting_factor(steps_left(dim), (int64_t)(2 * workgroups / count_at(s, GRID)));
  }
}

int number_of_op(const Survey *s, Op op) {
  EACH (numbered, numbered_ops(s->kernel))
    if (SAME(numbered, op))
      return INDEX(numbered);
  return -1;
}

void add_stage(Survey *s, Op op, int loops, bool shared) {
  int value = number_of_op(s, op);
  if (value >= 0)
    PUSH(s->kernel->arena, s->plan.stages, (Stage){value, loops, shared});
}

void add_repack(Survey *s, Op op, Ints along) {
  int value = number_of_op(s, op);
  if (value >= 0)
    PUSH(s->kernel->arena, s->plan.repacks, (Repack){value, (int)LAST(along)});
}

/* Whether a lone thread may take more steps than the likely one. */
static bool is_outgrown(const Survey *s, const Dim *dim) {
  return s->machine->max_threads == 1 && dim->extent->high > dim->size;
}

static Dims loops_along(const Survey *s, AxisSet axes) {
  Dims loops = {};
  EACH (dim, s->dims)
    if ((dim->set & axes) &&
        (dim->factors[SERIAL] > 1 ||
         (dim->rest == SERIAL && (steps_left(dim) > 1 || is_outgrown(s, dim)))))
      PUSH(s->kernel->arena, loops, dim);
  return loops;
}

/* Whether the schedule will have a digit at this level for all that the others leave. */
static bool is_open(const Dim *dim, Level level) {
  return dim->rest == level && !dim->is_covered &&
         (steps_left(dim) > 1 || !expr_is_constant(dim->extent) || dim->ordered);
}

/* Along `axes`, beside the loops in `but`. Those over results are all further out. */
static bool has_inner_loop(const Survey *s, AxisSet axes, Dims but) {
  EACH (dim, but)
    axes &= ~dim->set;
  EACH (dim, s->dims)
    if ((dim->set & axes) && !is_parallel(dim) &&
        (dim->factors[SERIAL] > 1 || is_open(dim, SERIAL)))
      return true;
  return false;
}

/* Row sums that column sums need, or the reverse: the outer dimension goes to the grid in blocks,
 * and its few results are kept, so that neither loop has to run again inside the other. They are
 * few only if they have no loop further in. */
static void untangle(Survey *s, Op first) {
  Kernel *kernel = s->kernel;
  AxisSet home = value_axes(kernel, result(first, 0));
  EACH (other, collect(kernel->arena, kernel->op, KLOOP_REDUCE)) {
    Dims outer = loops_along(s, home & named_axes(other));
    if (!outer.count || outer.at[0] == s->dims.at[0] || outer.at[0]->revisited ||
        outer.at[0]->ordered || has_inner_loop(s, home, outer) ||
        !loops_along(s, value_axes(kernel, result(other, 0)) & named_axes(first)).count)
      continue;
    EACH (dim, outer) {
      dim->factors[GRID] = 1;
      dim->factors[SERIAL] = INDEX(dim) ? 1 : 16;
      dim->rest = GRID;
      dim->interleaved = false;
    }
    add_stage(s, first, 1, false);
    return;
  }
}

static bool is_summed_and_used_again(Kernel *kernel, Op op) {
  Ops users = users_of(kernel->arena, result(op, 0));
  EACH (user, users)
    if (is_reduce(user) && users.count > 1)
      return true;
  return false;
}

/* A plan is made at likely sizes, but its buffers are as large as the bounds. */
static bool fits_at_any_size(const Survey *s, Op op, const Dim *loop, int64_t bytes) {
  EACH (dim, s->dims)
    if (dim != loop && (dim->set & op_axes(s->kernel, op)) && dim->reduced && dim->rest == SERIAL &&
        dim->extent->high > dim->size)
      return false;
  return bytes * loop->extent->high <= s->machine->local_bytes / 2 * loop->size;
}

/* Keeps values in local memory where a later loop would otherwise redo costly work. */
static void keep_costly_values(Survey *s) {
  Kernel *kernel = s->kernel;
  int64_t room = min_of(KEPT_BYTES, s->machine->local_bytes / 4);
  EACH_OP (op, kernel->body) {
    if (is_reduce(op))
      untangle(s, op);
    if (s->plan.online || result_count(op) != 1 || op_cost(kernel, op) < 8 ||
        !is_summed_and_used_again(kernel, op))
      continue;
    Dims loops = loops_along(s, op_axes(kernel, op));
    if (!loops.count || !loops.at[0]->revisited || loops.at[0]->extent->high > room ||
        loops.at[0]->factors[GRID] > 1)
      continue;
    int64_t bytes = loops.at[0]->size * bytes_of(type_of(result(op, 0)));
    EACH (dim, s->dims)
      bytes *= dim == loops.at[0] ? 1
                                  : dim->factors[SUBGROUP] * dim->factors[LANE] *
                                        dim->factors[REGISTER] * dim->factors[VECTOR];
    if (bytes <= room && (loops.count == 1 || !loops.at[1]->reduced) &&
        fits_at_any_size(s, op, loops.at[0], bytes)) {
      add_stage(s, op, 1, false);
      room -= bytes;
    }
  }
}

/* A lone thread finds a short row in its cache again, which is cheaper than rescaling. So is taking
 * squares of a row that is kept. */
static bool gains_from_one_pass(const Survey *s) {
  EACH (d, s->merged) {
    double bytes = bytes_of(type_of(d.x));
    EACH (dim, s->dims) {
      if ((dim->set & named_axes(d.sum)) && dim->factors[GRID] > 1)
        return true;
      bytes *= dim->set & named_axes(d.sum)
                   ? (double)dim->size
                   : (double)(dim->factors[REGISTER] * dim->factors[VECTOR]);
    }
    if (loops_along(s, named_axes(d.sum)).count &&
        (s->machine->max_threads > 1 ? d.rule != RULE_SQUARES || !s->plan.stages.count
                                     : bytes > KEPT_BYTES))
      return true;
  }
  return false;
}

static void add_split(Survey *s, const Dim *dim, Level level) {
  if (is_open(dim, level) || dim->factors[level] > 1)
    PUSH(s->kernel->arena, s->plan.splits,
         (Split){dim->axes, level, .factor = is_open(dim, level) ? REST : dim->factors[level]});
}

static bool is_in_order(const Dim *dim) { return dim->ordered || dim->scanned; }

/* A scan meets other subgroups once for each register digit that is outside them, so there the two
 * change places. */
static Level level_in_place_of(const Dim *dim, Level level) {
  if (!dim->scanned || (level != REGISTER && level != SUBGROUP))
    return level;
  return level == REGISTER ? SUBGROUP : REGISTER;
}

/* Outer levels first and, in each, outer dimensions first. Loops that reduce go inside the others,
 * and those whose order matters go last, in that order. */
static void write_splits(Survey *s) {
  Dims order = {};
  for (int i = s->dims.count - 1; i >= 0; i--)
    if (!is_in_order(s->dims.at[i]))
      PUSH(s->kernel->arena, order, s->dims.at[i]);
  for (int axis = 0; axis < s->kernel->axes.count; axis++)
    EACH (dim, s->dims)
      if (is_in_order(dim) && dim->axes.at[0] == axis)
        PUSH(s->kernel->arena, order, dim);
  EACH (dim, order)
    if (dim->interleaved)
      add_split(s, dim, SERIAL);
  EACH (dim, order)
    add_split(s, dim, GRID);
  EACH (inner, INTS(false, true))
    EACH (dim, order)
      if (!dim->interleaved && is_parallel(dim) != inner)
        add_split(s, dim, SERIAL);
  /* Threads follow memory, which one such dimension does not forbid. */
  if (order.count < 2 || !is_in_order(order.at[order.count - 2]))
    EACH (dim, s->dims)
      order.at[order.count - 1 - INDEX(dim)] = dim;
  EACH (level, INTS(CLUSTER, REGISTER, SUBGROUP, LANE, VECTOR))
    EACH (dim, order)
      add_split(s, dim, level_in_place_of(dim, (Level)level));
  EACH (dim, order)
    if (dim->fine_registers > 1)
      PUSH(s->kernel->arena, s->plan.splits,
           (Split){dim->axes, REGISTER, .factor = dim->fine_registers});
}

/* Several passes over rows that share nothing: keeping them near counts, and no tiling can gain. */
static bool revisits_rows_of_its_own(const Survey *s) {
  Stream load = heaviest_stream(s, false);
  EACH (dim, s->dims)
    if (dim->reduced && dim->revisited && load.bytes >= s->points * load.element_bytes)
      return s->machine->max_threads > 1;
  return false;
}

/* A special plan looks at the sums alone, and other ops may not allow what it chooses. */
static bool holds(Survey *s, bool is_planned) {
  if (is_planned && !check_schedule(s->kernel, s->plan))
    return true;
  s->plan = (Schedule){};
  return false;
}

Schedule default_schedule(Kernel *kernel) { return ranked_schedule(kernel, 0); }

Schedule ranked_schedule(Kernel *kernel, int rank) {
  Survey s = survey_kernel(kernel);
  s.rank = rank;
  if (holds(&s, plan_chain(&s)) || holds(&s, plan_matrix(&s)) ||
      holds(&s, !revisits_rows_of_its_own(&s) && plan_contraction(&s)))
    return s.plan;
  if (s.machine->max_threads > 1)
    plan_for_threads(&s);
  else
    plan_for_cores(&s);
  s.plan.online = gains_from_one_pass(&s);
  keep_costly_values(&s);
  write_splits(&s);
  return s.plan;
}
