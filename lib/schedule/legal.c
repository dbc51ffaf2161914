/* Which schedules a kernel and a machine allow. Nothing here says which are fast. */
#include "schedule/schedule.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_FACTOR = 1 << 20, MAX_VECTOR = 64, MAX_THREAD_POINTS = 4096, MAX_SPLITS = 40 };

AxisSet set_of(Ints axes) {
  AxisSet set = 0;
  EACH (axis, axes)
    set |= axis_bit((int)axis);
  return set;
}

Expr extent_of_group(const Kernel *kernel, Ints axes) {
  return expr_product(kernel->algebra, extents_of(kernel, set_of(axes)));
}

static int64_t capped_product(int64_t a, int64_t b) {
  return a > MAX_EXTENT / b ? MAX_EXTENT : a * b;
}

int64_t factors_at(Schedule schedule, Level level, AxisSet axes) {
  int64_t product = 1;
  EACH (split, schedule.splits)
    if (split.level == level && split.factor != REST && (set_of(split.axes) & axes))
      product = capped_product(product, split.factor);
  return product;
}

Ops numbered_ops(Kernel *kernel) {
  Ops ops = {};
  EACH_OP (op, kernel->body)
    if (result_count(op) == 1 && kind_of(op) != ARITH_CONSTANT &&
        !mlirTypeIsATuple(type_of(result(op, 0))) &&
        !is_index_arithmetic(kernel->algebra, result(op, 0)))
      PUSH(kernel->arena, ops, op);
  return ops;
}

Ops numbered_accesses(Kernel *kernel) {
  Ops ops = {};
  EACH_OP (op, kernel->body)
    if (is_load(op) || is_store(op))
      PUSH(kernel->arena, ops, op);
  return ops;
}

/* A shift that differs from row to row must not reach whatever spans several rows. */
static bool may_shift(Kernel *kernel, AxisSet axes, Expr start) {
  AxisSet rows = 0;
  EACH (variable, start->variables) {
    Value value = variable_value(variable);
    if (is_defined_in(value, kernel->op) && !IS_NULL(producer(value)))
      return false;
    rows |= value_axes(kernel, value);
  }
  EACH_OP (op, kernel->body) {
    bool is_effect = is_store(op) || is_check(op);
    AxisSet kept = is_effect        ? op_axes(kernel, op)
                   : named_axes(op) ? op_axes(kernel, op) & ~named_axes(op)
                                    : 0;
    if (((kept | named_axes(op)) & axes) &&
        !is_subset(rows, kept | (named_axes(op) & axes ? named_axes(op) : 0)))
      return false;
  }
  /* Steps along an ordered axis must find each element in the thread that had it before. */
  return !((rows & axes) || ordered_axes(kernel));
}

Row aligned_row(Kernel *kernel, Schedule schedule) {
  Ops accesses = schedule.align.elements ? numbered_accesses(kernel) : (Ops){};
  if (schedule.align.access >= accesses.count)
    return (Row){};
  Expr offset = read_expr(kernel->algebra, access_of(accesses.at[schedule.align.access]).offset);
  EACH (split, schedule.splits) {
    Exprs indices = {}, extents = {};
    EACH (axis, split.axes) {
      PUSH(kernel->arena, indices, kernel->axes.at[axis].variable);
      PUSH(kernel->arena, extents, kernel->axes.at[axis].extent);
    }
    Expr start = expr_sub(offset, expr_linearize(kernel->algebra, indices, extents));
    if (split.level == VECTOR && may_shift(kernel, set_of(split.axes), start))
      return (Row){split.axes, start};
  }
  return (Row){};
}

static bool is_same_group(Ints a, Ints b) {
  return a.count == b.count && !memcmp(a.at, b.at, (size_t)a.count * sizeof(int64_t));
}

static const char *check_split(Kernel *kernel, Split split) {
  EACH (axis, split.axes) {
    if (axis >= kernel->axes.count)
      return format(kernel->arena, "the kernel has no axis %" PRId64, axis);
    if (ints_find(split.axes, axis) != INDEX(axis))
      return format(kernel->arena, "axis %" PRId64 " is merged with itself", axis);
  }
  if (split.factor > MAX_FACTOR && split.level > SERIAL)
    return format(kernel->arena, "a %s factor is over %d", level_name(split.level), MAX_FACTOR);
  if (split.factor == REST && split.level > SERIAL)
    return format(kernel->arena, "a %s digit needs a factor", level_name(split.level));
  if (split.level == LANE && !is_power_of_two(split.factor))
    return "a lane factor must be a power of two";
  return nullptr;
}

static const char *check_group(Kernel *kernel, Schedule schedule, Ints group) {
  AxisSet axes = set_of(group);
  int rests = 0;
  int64_t covered = 1;
  EACH (split, schedule.splits) {
    if (!(set_of(split.axes) & axes))
      continue;
    if (!is_same_group(split.axes, group))
      return format(kernel->arena, "axis %d is merged in two ways",
                    first_axis(set_of(split.axes) & axes));
    rests += split.factor == REST;
    covered = capped_product(covered, max_of(split.factor, 1));
  }
  if (rests > 1 || covered == MAX_EXTENT)
    return format(kernel->arena, "axis %d is split too often", first_axis(axes));
  int64_t shift = schedule.align.elements && factors_at(schedule, VECTOR, axes) > 1
                      ? schedule.align.elements - 1
                      : 0;
  if (!rests && covered - shift < extent_of_group(kernel, group)->high)
    return format(kernel->arena, "the factors do not cover axis %d; leave one out",
                  first_axis(axes));
  EACH_OP (op, kernel->body) {
    AxisSet used = is_store(op) || is_check(op) ? op_axes(kernel, op) : named_axes(op);
    if ((used & axes) && !is_subset(axes, used))
      return format(kernel->arena,
                    "axis %d cannot merge with axis %d, since a %s has only the first",
                    first_axis(used & axes), first_axis(axes & ~used), name_of(op));
  }
  return nullptr;
}

/* The digits of `axes` must count in row-major order, with the loops outermost. */
static const char *check_order(Kernel *kernel, Schedule schedule, AxisSet axes, bool one_thread) {
  int64_t last = -1;
  bool in_tile = false;
  AxisSet listed = 0;
  EACH (split, schedule.splits) {
    if (!(set_of(split.axes) & axes))
      continue;
    bool is_next = !(set_of(split.axes) & listed);
    bool in_order = is_next || LAST(split.axes) == last;
    EACH (axis, is_next ? split.axes : (Ints){}) {
      in_order &= axis > last;
      last = axis;
    }
    listed |= set_of(split.axes);
    if (!in_order || split.level == GRID || (split.level == SERIAL && in_tile))
      return format(kernel->arena, "axis %" PRId64 " must be walked in order, in one workgroup",
                    last);
    if (one_thread && !(split.level == SERIAL && split.factor == REST && is_next))
      return format(kernel->arena, "axis %" PRId64 " is ordered, so it must be one serial digit",
                    last);
    in_tile |= split.level > SERIAL;
  }
  /* Axes that are left out become the outermost loops. */
  if (listed && (axes & ~listed) >> first_axis(listed))
    return format(kernel->arena, "axis %d must be walked in order", first_axis(listed));
  return nullptr;
}

static const char *check_like(Kernel *kernel, Schedule schedule) {
  Like like = schedule.like;
  if (max_of(like.axis, like.model) >= kernel->axes.count)
    return format(kernel->arena, "the kernel has no axis %d", (int)max_of(like.axis, like.model));
  AxisSet both = axis_bit(like.axis) | axis_bit(like.model);
  int64_t covered = 0;
  EACH (split, schedule.splits) {
    if (!(set_of(split.axes) & both))
      continue;
    if (set_of(split.axes) != axis_bit(like.model) || split.level < SUBGROUP)
      return "an axis like another has no splits, and the other has only a tile's, and is not "
             "merged";
    covered = capped_product(max_of(covered, 1), split.factor);
  }
  bool is_used = false;
  EACH_OP (op, kernel->body) {
    is_used |= (op_axes(kernel, op) & axis_bit(like.model)) != 0;
    if (is_subset(both, op_axes(kernel, op)) || (is_scan(op) && (op_axes(kernel, op) & both)))
      return format(kernel->arena, "axis %d cannot be like axis %d in a %s", like.axis, like.model,
                    name_of(op));
  }
  if (!is_used || covered < kernel->axes.at[like.axis].extent->high)
    return format(kernel->arena, "the factors of axis %d do not cover axis %d", like.model,
                  like.axis);
  return schedule.align.elements || schedule.tuck || (both & ordered_axes(kernel))
             ? "an axis like another cannot be shifted or ordered"
             : nullptr;
}

static const char *check_limits(Kernel *kernel, Schedule schedule) {
  const Machine *machine = kernel->cx->machine;
  AxisSet all = ~(AxisSet)0;
  int64_t lanes = factors_at(schedule, LANE, all);
  int clusters = 0;
  EACH (split, schedule.splits)
    clusters += split.level == CLUSTER;
  if (lanes > machine->subgroup_size)
    return format(kernel->arena, "it has %" PRId64 " lanes, and a subgroup has %d", lanes,
                  machine->subgroup_size);
  if (capped_product(lanes, factors_at(schedule, SUBGROUP, all)) > machine->max_threads)
    return format(kernel->arena, "it has more than the machine's %d threads", machine->max_threads);
  if (clusters > 1 || factors_at(schedule, CLUSTER, all) > machine->max_cluster)
    return format(kernel->arena, "it may have one cluster digit, of at most %d",
                  machine->max_cluster);
  EACH (stage, schedule.stages)
    if (stage.shared && factors_at(schedule, CLUSTER, all) > 1)
      return "a cluster cannot stage a value";
  EACH_OP (op, kernel->body) {
    AxisSet axes = op_axes(kernel, op);
    int vectors = 0;
    EACH (split, schedule.splits)
      vectors += split.level == VECTOR && (set_of(split.axes) & axes);
    if (vectors > 1 || factors_at(schedule, VECTOR, axes) > MAX_VECTOR)
      return format(kernel->arena, "a value may have one vector digit, of at most %d", MAX_VECTOR);
    axes |= axes & follower_of(schedule.like) ? axis_bit(schedule.like.model) : 0;
    if (capped_product(factors_at(schedule, REGISTER, axes), factors_at(schedule, VECTOR, axes)) >
        MAX_THREAD_POINTS)
      return format(kernel->arena, "a value has more than %d elements in one thread",
                    MAX_THREAD_POINTS);
  }
  return nullptr;
}

/* A value that is made ahead of its step would miss what the steps before it store. */
static const char *check_stage(Kernel *kernel, Stage stage) {
  Ops values = numbered_ops(kernel);
  if (stage.value >= values.count)
    return format(kernel->arena, "the kernel has no value %d", stage.value);
  if (!ordered_axes(kernel) || (!stage.loops && !stage.shared))
    return nullptr;
  EACH (op, cone_in(kernel, kernel->body, VALUES(result(values.at[stage.value], 0)), 0))
    if (is_load(op) && is_stored_to(kernel, access_of(op).buffer))
      return format(kernel->arena,
                    "value %d cannot be made early, since it reads what the kernel stores",
                    stage.value);
  return nullptr;
}

const char *check_schedule(Kernel *kernel, Schedule schedule) {
  const char *wrong = nullptr;
  if (schedule.splits.count > MAX_SPLITS)
    return format(kernel->arena, "it has more than %d splits", MAX_SPLITS);
  EACH (split, schedule.splits)
    wrong = wrong ? wrong : check_split(kernel, split);
  EACH (split, schedule.splits)
    wrong = wrong ? wrong : check_group(kernel, schedule, split.axes);
  AxisSet used = 0;
  EACH_OP (op, kernel->body)
    used |= op_axes(kernel, op);
  EACH (split, schedule.splits)
    used |= set_of(split.axes);
  wrong = wrong ? wrong : check_order(kernel, schedule, ordered_axes(kernel) & used, true);
  EACH_OP (op, kernel->body)
    if (!wrong && is_scan(op))
      wrong = check_order(kernel, schedule, named_axes(op), false);
  EACH (stage, schedule.stages)
    wrong = wrong ? wrong : check_stage(kernel, stage);
  if (!wrong && schedule.align.elements &&
      (!aligned_row(kernel, schedule).axes.count || factors_at(schedule, VECTOR, ~(AxisSet)0) == 1))
    wrong = "the access to align must run along the vector, in rows that stay apart";
  if (!wrong && schedule.prefetch.distance && schedule.prefetch.axis >= kernel->axes.count)
    wrong = format(kernel->arena, "the kernel has no axis %d", schedule.prefetch.axis);
  if (!wrong && schedule.like.axis != schedule.like.model)
    wrong = check_like(kernel, schedule);
  wrong = wrong ? wrong : check_repacks(kernel, schedule);
  wrong = wrong ? wrong : check_fragments(kernel, schedule);
  return wrong || has_fragments(schedule) ? wrong : check_limits(kernel, schedule);
}
