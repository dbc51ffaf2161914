/* The plan for a chain: a reduction over a depth gives a score for each row and key, and reductions
 * over the keys use the scores up. One of those may weigh values of some width. A workgroup takes a
 * tile of rows past all the keys, or past a part of them where there are too few tiles.
 *
 *   with matrix units                plan_chain_matrix.c
 *   with many rows, one thread       vectors run along the rows, whose operand is turned once, and
 *                                    a block of weights waits in local memory between the products
 *   otherwise                        depth and width share their digits, so that a few lanes hold
 *                                    a row's operand and its sums, and each key passes them once */
#include "schedule/chain.h"

enum {
  NEIGHBOURS = 4, /* batches whose keys stay in the cache together */
  WIDEST = 512,
  BLOCK_KEYS = 96,      /* whose weights stay in the first cache, beside the rows' operand */
  THREAD_ELEMENTS = 32, /* of one row's operand, and as many sums */
  WORKGROUP = 128,
  AHEAD_BYTES = 4096,
  THREADED_WORK = 1 << 19 /* instructions on single elements, below which one core is quicker */
};

static Dim *dim_over(const Survey *s, AxisSet axes) {
  EACH (dim, s->dims)
    if (dim->set == axes && !dim->ordered && !dim->scanned)
      return dim;
  return nullptr;
}

/* A view may have split the keys, as a window's mask does into its rows and columns. */
static Dim *keys_over(const Survey *s, AxisSet axes) {
  Dim *keys = dim_over(s, axes);
  if (keys)
    return keys;
  keys = NEW(s->kernel->arena, Dim, 1);
  keys->size = 1;
  for (int i = s->dims.count - 1; i >= 0; i--) {
    const Dim *part = s->dims.at[i];
    if (!(part->set & axes))
      continue;
    if (!expr_is_constant(part->extent) || part->scanned)
      return nullptr;
    EXTEND(s->kernel->arena, keys->axes, part->axes);
    keys->set |= part->set;
    keys->size *= part->size;
    keys->revisited |= part->revisited;
  }
  return axes && keys->set == axes ? keys : nullptr;
}

static bool is_short(const Dim *dim, int64_t limit) {
  return dim && dim->axes.count == 1 && expr_is_constant(dim->extent) && dim->size <= limit;
}

/* The dimensions along which all that is loaded for a key stays the same. Small ones merge. */
static void find_rows(Chain *c) {
  AxisSet per_key = 0, inner = c->depth->set | (c->width ? c->width->set : 0);
  EACH (stream, c->s->streams)
    per_key |= (stream.axes & c->keys->set) && (stream.axes & inner) ? stream.axes : 0;
  c->rows = (Side){.size = 1};
  EACH (dim, c->s->dims) {
    if (!is_parallel(dim) || (dim->set & (per_key | inner)) || c->rows.size >= 2 * MANY_ROWS)
      continue;
    Side rows = side_of(dim);
    if (dim->size < 2 * MANY_ROWS) {
      rows.axes = SLICE(rows.axes, 0, rows.axes.count);
      EXTEND(c->kernel->arena, rows.axes, c->rows.axes);
      rows = (Side){rows.axes, rows.set | c->rows.set, rows.size * c->rows.size};
    }
    c->rows = rows;
  }
  c->batches = 1;
  EACH (dim, c->s->dims)
    c->batches *= dim->set & (inner | c->keys->set | c->rows.set) ? 1 : (double)dim->size;
}

static bool read_chain(Survey *s, Chain *c) {
  Kernel *kernel = s->kernel;
  Ops reductions = collect(kernel->arena, kernel->op, KLOOP_REDUCE);
  if (reductions.count < 2 || ordered_axes(kernel))
    return false;
  *c = (Chain){s,
               kernel,
               reductions.at[0],
               .keys = keys_over(s, named_axes(reductions.at[1])),
               .depth = dim_over(s, named_axes(reductions.at[0])),
               .shares = 1};
  AxisSet scores = value_axes(kernel, result(c->scores, 0));
  if (!c->keys || !c->depth || !is_subset(c->keys->set, scores))
    return false;
  EACH (d, s->merged)
    if (op_axes(kernel, d.sum) != scores && IS_NULL(c->weighted.sum)) {
      c->weighted = d;
      c->width = dim_over(s, op_axes(kernel, d.sum) & ~scores);
    }
  EACH (op, SLICE(reductions, 1, reductions.count - 1))
    if (named_axes(op) != c->keys->set ||
        (op_axes(kernel, op) != scores && !SAME(op, c->weighted.sum)))
      return false;
  find_rows(c);
  return !c->keys->revisited &&
         (IS_NULL(c->weighted.sum) || (is_short(c->width, WIDEST) && is_short(c->depth, WIDEST)));
}

/* Writing it down */

/* What the index masks on the scores gain from one row to the next. */
static Exprs slopes_of_masks(const Chain *c) {
  Value condition;
  bool wanted;
  Exprs slopes = {};
  Value x = c->s->merged.count && c->rows.set ? c->s->merged.at[0].x : NO_VALUE;
  while (!IS_NULL(x) && !IS_NULL(x = unmasked(x, &condition, &wanted))) {
    Expr mask = read_expr(c->kernel->algebra, condition);
    EACH (part, expr_conjuncts(wanted ? mask : expr_not(mask))) {
      Expr row = c->kernel->axes.at[LAST(c->rows.axes)].variable;
      if (part->kind == EXPR_NONNEGATIVE &&
          expr_depends_on_any(part, variables_of(c->kernel, c->rows.set)))
        PUSH(c->kernel->arena, slopes, expr_slope(part->terms.at[0].of, row));
    }
  }
  return slopes;
}

bool is_triangular(const Chain *c) {
  EACH (slope, slopes_of_masks(c))
    if (slope && slope->low > 0)
      return true;
  return false;
}

bool is_banded(const Chain *c) {
  EACH (slope, slopes_of_masks(c))
    if (slope && slope->high < 0)
      return is_triangular(c);
  return false;
}

double tiles_of_rows(const Chain *c, int64_t rows) {
  return c->batches * (double)(ceil_div(c->rows.size, rows) * c->shares);
}

int64_t parts_of_keys(const Chain *c, int64_t rows, int64_t keys, double wanted, int64_t least) {
  int64_t steps = ceil_div(c->keys->size, keys);
  int64_t parts = min_of((int64_t)(wanted / tiles_of_rows(c, rows)), steps / least);
  return parts > 1 ? ceil_div(steps, ceil_div(steps, parts)) : 1;
}

void add_outer_digits(Chain *c, Level level, int64_t parts) {
  Schedule *plan = &c->s->plan;
  AxisSet tiled = c->keys->set | c->depth->set | c->rows.set | (c->width ? c->width->set : 0);
  const Dim *last = nullptr;
  for (int i = c->s->dims.count - 1; i >= 0; i--)
    if (!(c->s->dims.at[i]->set & tiled))
      add(c, side_of(last = c->s->dims.at[i]), level, REST);
  add(c, c->rows, level, REST);
  /* The longest workgroups of several batches start first, so that short ones fill the end.
   * Persistent ones even out a slope by themselves. */
  plan->backwards = level == GRID && is_triangular(c);
  if (plan->backwards && last && expr_is_constant(last->extent) && c->s->machine->max_threads > 1 &&
      !plan->persistent)
    add(c, side_of(last), GRID, gcd_of(last->size, NEIGHBOURS));
  if (c->shares > 1)
    add(c, side_of(c->width), GRID, c->shares);
  add(c, side_of(c->keys), GRID, parts);
  add(c, side_of(c->keys), SERIAL, REST);
  plan->online = c->s->merged.count;
}

static void add_plain_outer_digits(Chain *c, int64_t rows, int64_t keys, double wanted) {
  add_outer_digits(c, wanted > 1 ? GRID : SERIAL, parts_of_keys(c, rows, keys, wanted, 4));
}

/* The last values along `has` that are made from loads alone, before they meet `lacks`. */
static Ops operands_along(const Chain *c, AxisSet has, AxisSet lacks) {
  Ops operands = {};
  Map waiting = {.arena = c->kernel->arena}, seen = waiting;
  EACH_OP (op, c->kernel->body) {
    bool waits = is_reduce(op);
    EACH (used, operands_of(c->kernel->arena, op)) {
      AxisSet axes = value_axes(c->kernel, used);
      Op source = producer(used);
      waits |= map_get(&waiting, source.ptr) != nullptr;
      if (is_subset(has, axes) && !(axes & lacks) && (op_axes(c->kernel, op) & lacks) &&
          is_float(type_of(used)) && !map_get(&waiting, source.ptr) &&
          !map_get(&seen, source.ptr)) {
        map_put(&seen, source.ptr, source.ptr);
        PUSH(c->kernel->arena, operands, source);
      }
    }
    if (waits)
      map_put(&waiting, op.ptr, op.ptr);
  }
  return operands;
}

static Ops operands_of_keys(const Chain *c) {
  Ops operands = {};
  EACH (op, operands_along(c, c->keys->set, c->rows.set))
    if (op_axes(c->kernel, op) & (c->depth->set | (c->width ? c->width->set : 0)))
      PUSH(c->kernel->arena, operands, op);
  return operands;
}

static int64_t widest_of(const Chain *c) {
  return max_of(c->depth->size, c->width ? c->width->size : 0);
}

/* Vectors along the rows */

/* The vectors of rows in a tile that give the most products for each load, and waste least. */
static int64_t vectors_of_rows(const Chain *c, int64_t lanes, int64_t registers) {
  int64_t best = 1;
  double most = 0;
  for (int64_t vectors = 1; vectors <= registers / 8 + 1 && vectors <= 4; vectors++) {
    int64_t tile = vectors * lanes;
    double gain = (double)c->rows.size / (double)(ceil_div(c->rows.size, tile) * tile) /
                  (1 + 0.4 / (double)vectors);
    best = gain > most ? vectors : best;
    most = gain > most ? gain : most;
  }
  return best;
}

/* Rounded weights are kept too, once they are wide again. */
static void keep_weights(Chain *c, int loops) {
  Op rounding = rounding_of(c->weighted);
  EACH (op, c->weighted.chain)
    if (INDEX(op) == c->weighted.power - 1 ||
        (INDEX(op) && SAME(c->weighted.chain.at[INDEX(op) - 1], rounding)))
      add_stage(c->s, op, loops, false);
}

static bool plan_across_rows(Chain *c) {
  Survey *s = c->s;
  const Machine *machine = s->machine;
  int64_t lanes = machine->vector_bytes / s->widest;
  int64_t registers = machine->register_bytes / machine->vector_bytes;
  int64_t vectors = vectors_of_rows(c, lanes, registers);
  int64_t others = min_of((registers - vectors - 1) / vectors, 8);
  int64_t keys = fitting_factor(c->keys->size, others);
  int64_t block = fitting_factor(ceil_div(c->keys->size, keys), BLOCK_KEYS / keys);
  if (!expr_is_constant(c->depth->extent) ||
      c->depth->size * vectors * machine->vector_bytes > machine->core_cache_bytes)
    return false;
  add_plain_outer_digits(c, vectors * lanes, keys * block,
                         s->work < THREADED_WORK ? 1 : 2.0 * machine->cores);
  add(c, side_of(c->keys), SERIAL, block);
  if (c->width && c->width != c->depth)
    add(c, side_of(c->width), SERIAL, REST);
  add(c, side_of(c->depth), SERIAL, REST);
  if (c->width != c->depth)
    add(c, side_of(c->depth), REGISTER, gcd_of(c->depth->size, 2));
  add(c, side_of(c->keys), REGISTER, keys);
  if (c->width)
    add(c, side_of(c->width), REGISTER, fitting_factor(c->width->size, others));
  add(c, c->rows, REGISTER, vectors);
  add(c, c->rows, VECTOR, lanes);
  /* Rows that two tiles make must get the same steps from both, or their last bits could differ. */
  s->plan.tuck = !slopes_of_masks(c).count;
  s->plan.step_loops = s->plan.online && block > 1;
  EACH (op, operands_along(c, c->depth->set, c->keys->set))
    add_stage(s, op, 1, true);
  /* What is not loaded as it is used is made once for a block, in vectors. */
  EACH (op, operands_of_keys(c)) {
    bool has_loop =
        !c->width || !(op_axes(c->kernel, op) & c->width->set) || c->width->size > others;
    if (!is_load(op))
      add_stage(s, op, has_loop + (block > 1), true);
  }
  if (s->plan.step_loops)
    add_stage(s, producer(s->merged.at[0].x), 1, false);
  if (c->width)
    keep_weights(c, block > 1);
  return true;
}

/* Vectors along the depth */

/* The wider of depth and width gets the digits, and the other takes the same. */
static void add_shared_digits(Chain *c, int64_t lanes, int64_t vector) {
  Dim *wide = c->width && c->width->size > c->depth->size ? c->width : c->depth;
  Dim *narrow = wide == c->depth ? c->width : c->depth;
  int64_t copies = ceil_div(wide->size, lanes * vector);
  PUSH(c->kernel->arena, c->s->plan.splits, (Split){wide->axes, REGISTER, .factor = copies});
  add(c, side_of(wide), LANE, lanes);
  add(c, side_of(wide), VECTOR, vector);
  if (narrow && narrow != wide)
    c->s->plan.like = (Like){(int)narrow->axes.at[0], (int)wide->axes.at[0]};
}

/* Each key is used by a few rows only, so it goes straight from memory to one set of lanes. */
static bool plan_few_rows(Chain *c) {
  Survey *s = c->s;
  const Machine *machine = s->machine;
  bool is_alone = machine->max_threads == 1;
  int64_t vector = is_alone
                       ? min_of(machine->vector_bytes / s->widest, power_of_two_above(widest_of(c)))
                       : min_of(vector_width(s, c->depth), vector_width(s, c->width));
  int64_t lanes =
      min_of(power_of_two_above(ceil_div(widest_of(c), vector)), machine->subgroup_size);
  int64_t rows = fitting_factor(c->rows.size, 4), keys = 4;
  int64_t key_lanes = machine->subgroup_size / lanes;
  /* Subgroups meet in local memory, with all their sums. */
  int64_t sums = rows * (power_of_two_above(widest_of(c)) + 4 * vector) * s->widest;
  int64_t subgroups = min_of(WORKGROUP, machine->max_threads) / machine->subgroup_size;
  subgroups = max_of(min_of(min_of(subgroups, 8), machine->local_bytes / sums), 1);
  double wanted = !is_alone                 ? 4.0 * machine->cores
                  : s->work < THREADED_WORK ? 1
                                            : 2.0 * machine->cores;
  add_plain_outer_digits(c, rows, keys * key_lanes * subgroups, wanted);
  add(c, c->rows, REGISTER, rows);
  add(c, side_of(c->keys), REGISTER, keys);
  add(c, side_of(c->keys), SUBGROUP, subgroups);
  add(c, side_of(c->keys), LANE, key_lanes);
  add_shared_digits(c, lanes, vector);
  /* The work on each key is too long for a core to reach the next ones' loads by itself. */
  if (is_alone) {
    s->plan.prefetch.axis = (int)LAST(c->keys->axes);
    s->plan.prefetch.distance = (int)max_of(AHEAD_BYTES / (widest_of(c) * s->widest), 2 * keys);
  }
  return true;
}

/* Each key is used by all threads, which read it from local memory at once. */
static bool plan_many_rows(Chain *c) {
  Survey *s = c->s;
  const Machine *machine = s->machine;
  int64_t vector = min_of(machine->vector_bytes / s->widest, power_of_two_above(widest_of(c)));
  int64_t lanes =
      min_of(power_of_two_above(ceil_div(widest_of(c) * s->widest / 4, THREAD_ELEMENTS)),
             machine->subgroup_size);
  int64_t row_lanes = machine->subgroup_size / lanes;
  int64_t subgroups =
      min_of(max_of(min_of(WORKGROUP, machine->max_threads) / machine->subgroup_size, 1),
             ceil_div(c->rows.size, row_lanes));
  double alone = c->batches * (double)ceil_div(c->rows.size, subgroups * row_lanes);
  bool is_roomy = machine->register_bytes > 512;
  int64_t rows = alone >= 4.0 * machine->cores && is_roomy ? 2 : 1, keys = is_roomy ? 8 : 4;
  Ops staged = operands_of_keys(c);
  int64_t key_bytes = staged.count * (power_of_two_above(widest_of(c)) * 5 / 4) * s->widest;
  int64_t room = min_of(machine->local_bytes, 40 << 10) / max_of(key_bytes, 1);
  keys = min_of(keys, room);
  if (keys < 1)
    return c->width && plan_few_rows(c);
  int64_t block =
      min_of(power_of_two_above(room / keys + 1) / 2, ceil_div(min_of(c->keys->size, 64), keys));
  add_plain_outer_digits(c, rows * subgroups * row_lanes, keys * block, 2.0 * machine->cores);
  add(c, side_of(c->keys), SERIAL, block);
  add(c, side_of(c->keys), REGISTER, keys);
  add(c, c->rows, SUBGROUP, subgroups);
  add(c, c->rows, REGISTER, rows);
  add(c, c->rows, LANE, row_lanes);
  add_shared_digits(c, lanes, vector);
  EACH (op, staged)
    add_stage(s, op, block > 1, true);
  return true;
}

static bool choose_plan(Chain *c) {
  const Machine *machine = c->s->machine;
  if (machine->matrix_count && dim_over(c->s, c->keys->set) && plan_on_matrices(c))
    return true;
  if (machine->max_threads == 1 && c->rows.size * c->s->widest >= machine->vector_bytes)
    return c->s->merged.count && plan_across_rows(c);
  if (c->rows.size >= MANY_ROWS)
    return c->s->merged.count && is_short(c->depth, WIDEST) && plan_many_rows(c);
  return c->width && plan_few_rows(c);
}

bool plan_chain(Survey *s) {
  Chain chain;
  return read_chain(s, &chain) && choose_plan(&chain);
}
