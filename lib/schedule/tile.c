/* kopt-tile: each group of axes becomes its digits, and tails get masks.
 *
 *   kernel (%i) [1000] {schedule = "0:grid 0:vector=16"} { store %x, %buffer[%i] }
 *
 *   kernel (%g, %v) [63, 16] {levels = ["grid", "vector"]} {
 *     store %x, %buffer[16 * %g + %v] if 16 * %g + %v < 1000 }
 *
 * A reduction with a grid digit stores partials, and a second kernel merges them. */
#include "schedule/tile.h"

#include "kvector/kvector.h"
#include "schedule/product.h"

AxisSet digits_for(const Tiler *t, AxisSet axes) {
  AxisSet digits = 0;
  EACH_AXIS (axis, axes)
    digits |= t->digits[axis];
  return digits;
}

Expr mask_for(const Tiler *t, AxisSet axes) {
  Expr mask = expr_constant(t->old->algebra, 1);
  EACH_AXIS (axis, axes)
    mask = expr_and(mask, t->inside[axis]);
  return mask;
}

typedef struct {
  AxisSet used, reduced, in_every_effect;
  AxisSet blocked; /* where their loops are long */
} AxisUses;

static AxisUses axis_uses(Kernel *kernel) {
  AxisUses uses = {.in_every_effect = ~(AxisSet)0};
  EACH_OP (op, kernel->body) {
    uses.used |= op_axes(kernel, op);
    uses.reduced |= is_reduce(op) ? named_axes(op) : 0;
    uses.blocked |= is_reduce(op) || is_running_sum(kernel->arena, op) ? named_axes(op) : 0;
    uses.in_every_effect &= is_store(op) || is_check(op) ? op_axes(kernel, op) : ~(AxisSet)0;
  }
  return uses;
}

static bool is_shifted(const Tiler *t, Split split) {
  return set_of(split.axes) & set_of(t->shifted.axes);
}

static Expr digit_extent(const Tiler *t, Splits splits, Split split) {
  Kernel *kernel = t->old;
  if (split.factor != REST)
    return expr_constant(kernel->algebra, split.factor);
  int64_t others = 1;
  EACH (other, splits)
    others *= other.axes.at[0] == split.axes.at[0] && other.factor != REST ? other.factor : 1;
  Expr extent = extent_of_group(kernel, split.axes);
  if (is_shifted(t, split))
    extent = expr_plus(extent, expr_modulo(t->shifted.start, t->schedule.align.elements)->high);
  return expr_ceil_div(extent, expr_constant(kernel->algebra, others));
}

static bool is_block(Splits splits, int index) {
  Split split = splits.at[index], loop = splits.at[index ? index - 1 : 0];
  return split.level == SERIAL && (split.factor == LOOP_BLOCK || split.factor == SCAN_BLOCK) &&
         loop.level == SERIAL && loop.factor == REST && loop.axes.at[0] == split.axes.at[0];
}

/* Dynamic loops may turn out to be short. Where their blocks nest, idle steps would multiply, so
 * each block is no longer than the loop that it was cut from. */
static Expr trimmed_extent(const Tiler *t, Splits splits, int index) {
  Expr extent = digit_extent(t, splits, splits.at[index]);
  Splits others = {};
  bool nests = false;
  EACH (other, is_block(splits, index) ? splits : (Splits){})
    if (INDEX(other) != index) {
      PUSH(t->old->arena, others, other);
      nests |= is_block(splits, INDEX(other));
    }
  return nests ? expr_min(extent, digit_extent(t, others, splits.at[index - 1])) : extent;
}

/* Adds a loop for each axis that the schedule leaves out, and cuts long sums into blocks. */
static Splits completed(const Tiler *t, AxisUses uses) {
  Kernel *kernel = t->old;
  Splits given = with_fragments_expanded(kernel, t->schedule.splits);
  Splits splits = {};
  AxisSet missing = uses.used & ~follower_of(t->schedule.like);
  EACH (split, given)
    missing &= ~set_of(split.axes);
  EACH_AXIS (axis, missing) {
    Split loop = {{}, SERIAL, .factor = REST};
    PUSH(kernel->arena, loop.axes, axis);
    PUSH(kernel->arena, splits, loop);
  }
  EXTEND(kernel->arena, splits, given);
  Splits blocked = {};
  EACH (split, splits) {
    if (!(set_of(split.axes) & uses.used))
      continue;
    PUSH(kernel->arena, blocked, split);
    bool is_reduced = set_of(split.axes) & uses.reduced;
    if (split.level == SERIAL && split.factor == REST &&
        (set_of(split.axes) & uses.blocked & ~ordered_axes(kernel)) &&
        digit_extent(t, splits, split)->high > (is_reduced ? LONGEST_LOOP : LONGEST_SCAN))
      PUSH(kernel->arena, blocked,
           (Split){split.axes, SERIAL, .factor = is_reduced ? LOOP_BLOCK : SCAN_BLOCK});
  }
  return blocked;
}

/* Lanes count fastest in a thread's number, and later digits faster than earlier ones. */
static int64_t number_threads(Axes digits, const Machine *machine) {
  int64_t threads = 1;
  EACH (level, INTS(LANE, SUBGROUP))
    for (int i = digits.count - 1; i >= 0; i--)
      if (digits.at[i].level == level && digits.at[i].stride) {
        threads = machine->subgroup_size; /* rows and columns have their places */
      } else if (digits.at[i].level == level) {
        digits.at[i].stride = threads;
        threads *= digits.at[i].extent->constant;
      }
  return ceil_div(threads, machine->subgroup_size) * machine->subgroup_size;
}

static Axes make_digits(Tiler *t, Splits splits, AxisUses uses) {
  Axes digits = {};
  Expr one = expr_constant(t->old->algebra, 1);
  EACH (split, splits) {
    AxisSet axes = set_of(split.axes);
    Expr extent = trimmed_extent(t, splits, INDEX(split));
    /* What does not depend on an empty axis must still happen. */
    if (expr_is_constant(extent) || (split.level == GRID && !is_subset(axes, uses.in_every_effect)))
      extent = expr_max(extent, one);
    if (extent == one && !(axes & ordered_axes(t->old)))
      continue;
    EACH_AXIS (axis, digits.count < MAX_AXES ? axes : 0)
      t->digits[axis] |= axis_bit(digits.count);
    int64_t stride = split.side == ROWS ? COLUMN_LANES : split.side == COLUMNS;
    PUSH(t->old->arena, digits,
         (Axis){extent, split.level, stride, .ordered = axes & ordered_axes(t->old)});
  }
  return digits;
}

static Expr position_in(Kernel *kernel, AxisSet digits) {
  return expr_linearize(kernel->algebra, variables_of(kernel, digits), extents_of(kernel, digits));
}

static void bind_group(Tiler *t, Ints axes, Expr shift) {
  Expr position = expr_sub(position_in(t->kernel, t->digits[axes.at[0]]), shift);
  Expr inside = expr_within(position, extent_of_group(t->old, axes));
  if (t->schedule.tuck && expr_is(shift, 0))
    tuck_group(t->old, axes, t->kernel, t->digits[axes.at[0]], &position, &inside);
  Exprs extents = {}, variables = {};
  EACH (axis, axes) {
    PUSH(t->old->arena, extents, t->old->axes.at[axis].extent);
    PUSH(t->old->arena, variables, t->old->axes.at[axis].variable);
  }
  if (axes.count > 1 && !expr_is_constant(LAST(variables)))
    PUSH(t->old->arena, t->mergers,
         (Merger){variables, expr_linearize(t->old->algebra, variables, extents), position});
  EACH (index, expr_delinearize(position, extents)) {
    bind_expr(&t->copier, t->old->axes.at[axes.at[INDEX(index)]].variable, index);
    t->inside[axes.at[INDEX(index)]] = inside;
  }
}

static void bind_axes(Tiler *t, Splits splits) {
  EACH (split, splits)
    if (!t->inside[split.axes.at[0]] && !is_shifted(t, split))
      bind_group(t, split.axes, expr_constant(t->old->algebra, 0));
  EACH_AXIS (axis, follower_of(t->schedule.like)) {
    t->digits[axis] = t->digits[t->schedule.like.model];
    bind_group(t, INTS(axis), expr_constant(t->old->algebra, 0));
  }
  if (t->shifted.axes.count)
    bind_group(t, t->shifted.axes,
               expr_modulo(copy_expr(&t->copier, t->shifted.start), t->schedule.align.elements));
}

/* Where an effect over `axes` happens: inside the tails, and in one workgroup only. */
static Expr effect_mask(Tiler *t, AxisSet axes, AxisSet also_along) {
  Expr mask = mask_for(t, axes), one = expr_constant(t->old->algebra, 1);
  EACH (idle,
        variables_of(t->kernel, axes_at(t->kernel, GRID) & ~digits_for(t, axes) & ~also_along))
    mask = expr_and(mask, expr_less(idle, one));
  return mask;
}

static Value write_mask(Tiler *t, Expr mask) {
  return write_condition(t->copier.writer, &t->b, mask);
}

/* Axes that an access walks as one are not taken apart, since the algebra cannot always join them
 * again. */
static Expr tiled_offset(Tiler *t, Access access) {
  Expr rest = read_expr(t->old->algebra, access.offset), whole = expr_constant(rest->algebra, 0);
  EACH (merger, t->mergers) {
    Expr slope = expr_slope(rest, LAST(merger.variables));
    Expr others = slope ? expr_sub(rest, expr_mul(slope, merger.old)) : nullptr;
    if (others && !expr_depends_on_any(others, merger.variables) &&
        !expr_depends_on_any(slope, merger.variables)) {
      whole = expr_add(whole, expr_mul(copy_expr(&t->copier, slope), merger.position));
      rest = others;
    }
  }
  return expr_add(whole, copy_expr(&t->copier, rest));
}

static void look_ahead(Tiler *t, Access access, Op copy) {
  int distance = t->schedule.prefetch.distance;
  Expr slope = distance ? expr_slope(read_expr(t->old->algebra, access.offset),
                                     t->old->axes.at[t->schedule.prefetch.axis].variable)
                        : nullptr;
  if (slope && expr_is_constant(slope) && slope->constant)
    set_attr(copy, "ahead", int_attr(t->b.cx, slope->constant * distance));
}

static void tile_load(Tiler *t, Op op) {
  Access access = access_of(op);
  Expr offset = tiled_offset(t, access), mask = expr_of_copy(&t->copier, access.mask);
  /* Past the tail any element of the buffer will do, but zeros can spare a sum its selects. */
  bool may_leave = offset->low < 0 || offset->high >= buffer_size(access.buffer);
  mask = expr_and(mask, mask_for(t, op_axes(t->old, op) & (may_leave ? ~(AxisSet)0 : t->reduced)));
  Value at = write_index(t->copier.writer, &t->b, offset);
  Value loaded = kloop_load(&t->b, access.buffer, at, write_mask(t, mask));
  bind_values(&t->copier, VALUES(access.value), VALUES(loaded));
  look_ahead(t, access, producer(loaded));
}

static void tile_store(Tiler *t, Op op) {
  Access access = access_of(op);
  Expr mask =
      expr_and(expr_of_copy(&t->copier, access.mask), effect_mask(t, op_axes(t->old, op), 0));
  Value value = copy_of(&t->copier, &t->b, access.value);
  Value at = write_index(t->copier.writer, &t->b, tiled_offset(t, access));
  Op store = kloop_store(&t->b, value, access.buffer, at, write_mask(t, mask));
  if (t->schedule.streaming && !ordered_axes(t->old))
    set_attr(store, "streaming", unit_attr(t->b.cx));
  else if (t->b.cx->machine->max_threads == 1)
    look_ahead(t, access, store);
}

static void tile_check(Tiler *t, Op op) {
  Expr holds =
      expr_or(expr_of_copy(&t->copier, operand(op, 0)), expr_not(mask_for(t, op_axes(t->old, op))));
  build_like(&t->b, op, VALUES(write_mask(t, holds)), (Types){});
}

void store_partials(Tiler *t, Op op, Dependent rule, AxisSet grid, Values states) {
  Builder host = builder_before(t->b.cx, t->kernel->op);
  IndexWriter writer = index_writer(host.arena, host.block);
  Partials partials = {op, expr_product(t->old->algebra, extents_of(t->kernel, grid)),
                       .dependent = rule};
  EACH (state, states) {
    Op shape = shape_of_state(partials, INDEX(state));
    Expr size = part_size(t->old, shape);
    Expr offset = expr_add(expr_mul(position_in(t->kernel, grid), size),
                           copy_expr(&t->copier, position_in_part(t->old, shape)));
    Expr mask = effect_mask(t, value_axes(t->old, result(shape, 0)), grid);
    Value stored = as_stored(&t->b, states.count == 1 ? with_stages(t, op, state) : state);
    Value at = write_index(t->copier.writer, &t->b, offset);
    PUSH(host.arena, partials.buffers,
         kloop_alloc(&host, &writer, type_of(stored), expr_mul(partials.parts, size)));
    kloop_store(&t->b, stored, LAST(partials.buffers), at, write_mask(t, mask));
  }
  PUSH(host.arena, t->partials, partials);
}

static void tile_reduction(Tiler *t, Op op) {
  Reduction parts = reduction_of(t->b.arena, op);
  AxisSet digits = digits_for(t, named_axes(op)), grid = digits & axes_at(t->kernel, GRID);
  parts.starts = copies_of(&t->copier, &t->b, parts.starts);
  parts.terms = copies_of(&t->copier, &t->b, parts.terms);
  parts.axes = values_of(t->kernel, digits & ~grid);
  mask_terms(t, op, parts);
  Values states = is_reduce(op) ? tile_selection(t, op, parts) : (Values){};
  if (!states.count)
    states = build_reduction(&t->b, kind_of(op), parts, types_of(t->b.arena, parts.starts));
  if (grid)
    store_partials(t, op, (Dependent){}, grid, states);
  else
    bind_values(&t->copier, parts.results, states);
}

bool is_late(Tiler *t, Value value) {
  Op source = producer(value);
  return map_get(&t->late, source.ptr) ||
         (is_reduce(source) && (digits_for(t, named_axes(source)) & axes_at(t->kernel, GRID)));
}

static bool waits_on_partials(Tiler *t, Op op) {
  EACH (used, operands_of(t->b.arena, op))
    if (is_late(t, used))
      return true;
  return false;
}

static void tile_op(Tiler *t, Op op) {
  t->b.location = location_of(op);
  if (tile_online(t, op))
    return;
  if (waits_on_partials(t, op))
    map_put(&t->late, op.ptr, op.ptr);
  else if (is_load(op))
    tile_load(t, op);
  else if (is_store(op))
    tile_store(t, op);
  else if (is_check(op))
    tile_check(t, op);
  else if (is_reduce(op) || is_scan(op))
    tile_reduction(t, op);
  else if (result_count(op) && !is_bound(&t->copier, result(op, 0)))
    copy_op(&t->copier, &t->b, op);
}

Value build_stage(Tiler *t, Value value, AxisSet digits, bool shared) {
  Values operands = VALUES(value);
  EXTEND(t->b.arena, operands, values_of(t->kernel, digits));
  return result(BUILD(&t->b, KLOOP_STAGE, .operands = operands, .results = TYPES(type_of(value)),
                      .attrs = ATTRS({"shared", shared ? unit_attr(t->b.cx) : (Attr){nullptr}})),
                0);
}

Value with_stages(Tiler *t, Op op, Value copy) {
  EACH (stage, t->schedule.stages) {
    if (!SAME(op, t->numbered.at[stage.value]))
      continue;
    AxisSet axes = value_axes(t->old, result(op, 0));
    /* Under `align`, a value along the shifted axes also differs from row to row. */
    if (axes & set_of(t->shifted.axes))
      EACH (variable, t->shifted.start->variables)
        axes |= value_axes(t->old, variable_value(variable));
    AxisSet digits = digits_for(t, axes);
    AxisSet loops = digits & axes_at(t->kernel, SERIAL);
    while (__builtin_popcountll(loops) > stage.loops)
      loops &= loops - 1;
    copy =
        build_stage(t, copy, loops | (digits & tile_axes(t->kernel) & ~axes_at(t->kernel, CLUSTER)),
                    stage.shared);
  }
  return copy;
}

/* A map may work in place. If it has a second effect, a stage could put that in other loops or
 * threads, whose loads would come after the store. */
static bool must_load_once(Kernel *kernel) {
  int effects = 0;
  EACH_OP (op, kernel->body) {
    if (named_axes(op))
      return false;
    effects += is_store(op) || is_check(op);
  }
  return effects > 1 && !ordered_axes(kernel) && may_overwrite_loads(kernel);
}

static void tile_body(Tiler *t) {
  if (t->schedule.stages.count && must_load_once(t->old))
    t->schedule.stages.count = 0;
  t->numbered = t->schedule.stages.count ? numbered_ops(t->old) : (Ops){};
  t->dependents = t->schedule.online ? find_dependents(t->old, false) : (Dependents){};
  EACH_OP (op, t->old->body) {
    tile_op(t, op);
    Value copy = result_count(op) ? mapped(&t->copier.values, result(op, 0)) : NO_VALUE;
    Value staged = !IS_NULL(copy) && !SAME(copy, result(op, 0)) ? with_stages(t, op, copy) : copy;
    if (!SAME(staged, copy))
      bind_values(&t->copier, VALUES(result(op, 0)), VALUES(staged));
  }
}

/* What later passes obey. */
static void pass_on_words(Tiler *t) {
  Context *cx = t->b.cx;
  if (t->schedule.lookahead && cx->machine->max_threads == 1)
    set_attr(t->kernel->op, "lookahead", unit_attr(cx));
  if (t->schedule.backwards)
    set_attr(t->kernel->op, "backwards", unit_attr(cx));
  if (has_fragments(t->schedule))
    set_attr(t->kernel->op, "fragments", unit_attr(cx));
  if (t->schedule.resident)
    set_attr(t->kernel->op, "resident",
             int_attr(cx, min_of(t->schedule.resident, max_of(cx->machine->threads_per_core /
                                                                  max_of(t->kernel->threads, 64),
                                                              1))));
  if (t->schedule.cached)
    set_attr(t->kernel->op, "cached", unit_attr(cx));
  if (t->schedule.direct)
    set_attr(t->kernel->op, "direct", unit_attr(cx));
  if (t->schedule.bulk && t->schedule.ring > 1)
    set_attr(t->kernel->op, "bulk", unit_attr(cx));
  if (t->schedule.ring > 1)
    set_attr(t->kernel->op, "ring", int_attr(cx, t->schedule.ring));
  if (t->schedule.producer)
    set_attr(t->kernel->op, "producer",
             ints_attr(cx, INTS(t->schedule.persistent, max_of(t->schedule.teams, 1))));
}

static void tile_fully(Context *cx, Op kernel);

/* Returns the kernel that is left to tile, if any: the one that merges its partials. */
static Op tile_kernel(Context *cx, Op op) {
  Tiler t = {
      .old = read_kernel(cx, op), .late = {.arena = cx->arena}, .running = {.arena = cx->arena}};
  if (!schedule_of(t.old, &t.schedule))
    return NO_OP;
  if (t.schedule.repacks.count) {
    EACH (packer, repack_values(t.old, t.schedule))
      tile_fully(cx, packer);
    return op;
  }
  AxisUses uses = axis_uses(t.old);
  t.reduced = uses.reduced;
  t.shifted = aligned_row(t.old, t.schedule);
  Splits splits = completed(&t, uses);
  Axes digits = make_digits(&t, splits, uses);
  if (digits.count > MAX_AXES) {
    fail(cx, location_of(op), "the schedule makes more than %d digits", MAX_AXES);
    return NO_OP;
  }
  t.kernel = begin_kernel(t.old, digits, FORM_DIGITS, number_threads(digits, cx->machine));
  t.copier = copier_into(t.kernel);
  t.b = builder_at_end(cx, t.kernel->body, location_of(op));
  pass_on_words(&t);
  bind_axes(&t, splits);
  tile_body(&t);
  store_shared_sums(&t);
  if (t.old->axes.count + t.partials.count > MAX_AXES)
    fail(cx, location_of(op), "the schedule cuts too many reductions across the grid");
  Op merge =
      t.partials.count && !cx->failed ? build_merge_kernel(t.old, t.partials, &t.late) : NO_OP;
  finish_kernel(t.kernel, t.old);
  return merge;
}

static void tile_fully(Context *cx, Op kernel) {
  enum { MOST_ROUNDS = 64 };
  for (int round = 0; !IS_NULL(kernel) && !cx->failed; round++) {
    /* Whatever the cost model says, this ends: the empty schedule leaves no partials. */
    if (round == MOST_ROUNDS)
      set_attr(kernel, "schedule", string_attr(cx, ""));
    kernel = tile_kernel(cx, kernel);
  }
}

bool pass_tile(Context *cx, Op module) {
  EACH (kernel, kernels_in_form(cx, module, FORM_AXES))
    tile_fully(cx, kernel);
  return !cx->failed;
}
