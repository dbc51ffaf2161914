#include "kloop/kernel.h"

#include <string.h>

static const char *const level_names[] = {"grid", "serial",   "cluster", "subgroup",
                                          "lane", "register", "vector"};

const char *level_name(Level level) { return level_names[level]; }

Level level_named(const char *name) {
  Level level = GRID;
  while (level < LEVEL_COUNT && (!name || strcmp(name, level_names[level]) != 0))
    level++;
  return level;
}

static Kernel *kernel_over(Context *cx, Algebra *algebra, Op op, Axes axes) {
  Kernel *kernel = NEW(cx->arena, Kernel, 1);
  *kernel = (Kernel){cx, cx->arena, algebra, op, body_of(op, 0), {}, int_of(op, "threads", 1), {}};
  EACH (axis, axes) {
    axis.value = argument(kernel->body, INDEX(axis));
    axis.variable = declare_below(axis.value, axis.extent);
    PUSH(cx->arena, kernel->axes, axis);
  }
  return kernel;
}

Kernel *read_kernel(Context *cx, Op op) {
  Algebra *algebra = NEW(cx->arena, Algebra, 1);
  *algebra = algebra_in(cx->arena);
  Attr levels = attr_of(op, "levels");
  Ints strides = ints_of(cx->arena, op, "strides"), ordered = ints_of(cx->arena, op, "ordered");
  Axes axes = {};
  EACH (extent, operands_of(cx->arena, op)) {
    int i = INDEX(extent);
    Axis axis = {read_expr(algebra, extent), SERIAL, .ordered = ints_find(ordered, i) >= 0};
    if (!IS_NULL(levels)) {
      axis.level = level_named(string_in(cx->arena, mlirArrayAttrGetElement(levels, i)));
      axis.stride = strides.at[i];
    }
    PUSH(cx->arena, axes, axis);
  }
  return kernel_over(cx, algebra, op, axes);
}

static void describe_digits(Context *cx, Op op, Axes axes, int64_t threads) {
  Attr *levels = NEW(cx->arena, Attr, axes.count);
  Ints strides = {};
  EACH (axis, axes) {
    levels[INDEX(axis)] = string_attr(cx, level_name(axis.level));
    PUSH(cx->arena, strides, axis.stride);
  }
  set_attr(op, "levels", mlirArrayAttrGet(cx->mlir, axes.count, levels));
  set_attr(op, "strides", ints_attr(cx, strides));
  set_attr(op, "threads", int_attr(cx, threads));
}

Kernel *begin_kernel(Kernel *old, Axes axes, Form form, int64_t threads) {
  Context *cx = old->cx;
  Builder host = builder_before(cx, old->op);
  IndexWriter writer = index_writer(cx->arena, host.block);
  Values extents = {};
  Types arguments = {};
  Ints ordered = {};
  EACH (axis, axes) {
    bool is_as_before =
        INDEX(axis) < old->axes.count && old->axes.at[INDEX(axis)].extent == axis.extent;
    PUSH(cx->arena, extents,
         is_as_before ? operand(old->op, INDEX(axis)) : write_index(&writer, &host, axis.extent));
    PUSH(cx->arena, arguments, index_type(cx));
    if (axis.ordered)
      PUSH(cx->arena, ordered, INDEX(axis));
  }
  Op op = build_like(&host, old->op, extents, (Types){});
  add_block(&host, op, 0, arguments);
  static const char *const stale[] = {"form", "levels", "strides", "threads", "ordered"};
  for (int i = 0; i < COUNT(stale); i++)
    remove_attr(op, stale[i]);
  if (ordered.count)
    set_attr(op, "ordered", ints_attr(cx, ordered));
  if (form != FORM_AXES)
    set_form(cx, op, form);
  if (form != FORM_AXES && form != FORM_THREADS)
    describe_digits(cx, op, axes, threads);
  return kernel_over(cx, old->algebra, op, axes);
}

AxisSet axes_at(const Kernel *kernel, Level level) {
  AxisSet set = 0;
  EACH (axis, kernel->axes)
    set |= axis.level == level ? axis_bit(INDEX(axis)) : 0;
  return set;
}

AxisSet tile_axes(const Kernel *kernel) {
  AxisSet set = 0;
  for (Level level = CLUSTER; level < LEVEL_COUNT; level++)
    set |= axes_at(kernel, level);
  return set;
}

bool is_stored_to(const Kernel *kernel, Value buffer) {
  EACH (user, users_of(kernel->arena, buffer))
    if (is_store(user) && SAME(enclosing(user, KLOOP_KERNEL), kernel->op))
      return true;
  return false;
}

AxisSet ordered_axes(const Kernel *kernel) {
  AxisSet set = 0;
  EACH (axis, kernel->axes)
    set |= axis.ordered ? axis_bit(INDEX(axis)) : 0;
  return set;
}

Exprs variables_of(const Kernel *kernel, AxisSet axes) {
  Exprs variables = {};
  EACH_AXIS (axis, axes)
    PUSH(kernel->arena, variables, kernel->axes.at[axis].variable);
  return variables;
}

Exprs extents_of(const Kernel *kernel, AxisSet axes) {
  Exprs extents = {};
  EACH_AXIS (axis, axes)
    PUSH(kernel->arena, extents, kernel->axes.at[axis].extent);
  return extents;
}

Values values_of(const Kernel *kernel, AxisSet axes) {
  Values values = {};
  EACH_AXIS (axis, axes)
    PUSH(kernel->arena, values, kernel->axes.at[axis].value);
  return values;
}

int64_t tile_size(const Kernel *kernel, AxisSet axes) {
  int64_t points = 1;
  EACH_AXIS (axis, axes)
    points *= size_of(kernel, axis);
  return points;
}

bool is_reduce(Op op) { return kind_of(op) == KLOOP_REDUCE || kind_of(op) == KVECTOR_REDUCE; }
bool is_scan(Op op) { return kind_of(op) == KLOOP_SCAN || kind_of(op) == KVECTOR_SCAN; }
bool is_check(Op op) { return kind_of(op) == KLOOP_CHECK || kind_of(op) == KVECTOR_CHECK; }

AxisSet named_axes(Op op) {
  OpKind kind = kind_of(op);
  int first = kind == KLOOP_STAGE ? 1 : kind == KVECTOR_COOP_MMA ? 5 : 2;
  if (first == 2 && kind != KVECTOR_FILL && !is_reduce(op) && !is_scan(op))
    return 0;
  AxisSet set = 0;
  for (int i = first; i < operand_count(op); i++)
    set |= axis_bit((int)mlirBlockArgumentGetArgNumber(operand(op, i)));
  return set;
}

typedef struct {
  AxisSet of_op, of_results;
} Dependence;

static bool is_updated_in_place(Kernel *kernel, Value buffer) {
  bool loaded = false, stored = false;
  EACH_OP (op, kernel->body)
    if ((is_load(op) || is_store(op)) && SAME(access_of(op).buffer, buffer))
      *(is_load(op) ? &loaded : &stored) = true;
  return loaded && stored;
}

static void find_dependences(Kernel *kernel) {
  kernel->dependences.arena = kernel->arena;
  AxisSet ordered = ordered_axes(kernel);
  EACH_OP (op, kernel->body)
    ordered &= ordered && is_reduce(op) ? ~named_axes(op) : ordered;
  EACH_OP (op, kernel->body) {
    Dependence *found = NEW(kernel->arena, Dependence, 1);
    for (int i = 0; i < operand_count(op); i++)
      found->of_op |= value_axes(kernel, operand(op, i));
    if (ordered && (is_load(op) || is_store(op)) &&
        is_updated_in_place(kernel, access_of(op).buffer))
      found->of_op |= ordered;
    bool consumes = is_reduce(op) || kind_of(op) == KVECTOR_FILL || kind_of(op) == KVECTOR_COOP_MMA;
    found->of_results = found->of_op & ~(consumes ? named_axes(op) : 0);
    map_put(&kernel->dependences, op.ptr, found);
  }
}

static Dependence dependence_of(Kernel *kernel, Op op) {
  if (!kernel->dependences.arena)
    find_dependences(kernel);
  const Dependence *found = map_get(&kernel->dependences, op.ptr);
  return found ? *found : (Dependence){};
}

AxisSet value_axes(Kernel *kernel, Value value) {
  if (!SAME(block_of(value), kernel->body))
    return 0;
  if (IS_NULL(producer(value)))
    return axis_bit((int)mlirBlockArgumentGetArgNumber(value));
  return dependence_of(kernel, producer(value)).of_results;
}

AxisSet op_axes(Kernel *kernel, Op op) { return dependence_of(kernel, op).of_op; }

Ops cone_in(Kernel *kernel, Block block, Values values, AxisSet digits) {
  Map needed = {.arena = kernel->arena};
  Values pending = {};
  EXTEND(kernel->arena, pending, values);
  while (pending.count) {
    Value next = pending.at[--pending.count];
    Op op = producer(next);
    if (!IS_NULL(op) && SAME(block_of(next), block) &&
        (!digits || (value_axes(kernel, next) & digits)) && !map_get(&needed, op.ptr)) {
      map_put(&needed, op.ptr, op.ptr);
      EXTEND(kernel->arena, pending, operands_of(kernel->arena, op));
    }
  }
  Ops cone = {};
  EACH_OP (op, block)
    if (map_get(&needed, op.ptr))
      PUSH(kernel->arena, cone, op);
  return cone;
}

Ops cone_of_values(Kernel *kernel, Values values, AxisSet digits) {
  return digits ? cone_in(kernel, kernel->body, values, digits) : (Ops){};
}
