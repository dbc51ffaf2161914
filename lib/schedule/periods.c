/* kopt-split-periods: where a factor of a sum only sees an axis's position within a period, as the
 * weights of a transposed convolution do, that phase becomes an axis of its own. The factor then
 * misses the other one, so that tiles can share it. kopt-fuse has done so if the period divides the
 * extent.
 *
 *   kernel (%p, %k) [53, 64] {              kernel (%q, %k, %phase) [27, 64, 2] {
 *     load %w[2 * %k + %p % 2]                load %w[2 * %k + %phase]
 *     store %y[%p] }                          store %y[2 * %q + %phase] if 2 * %q + %phase < 53 }
 */
#include "schedule/product.h"
#include "schedule/spread.h"

enum { LONGEST_PERIOD = 16, FEWEST_PERIODS = 4 };

/* After which the load repeats along the axis, or 0. */
static int64_t period_of(Kernel *kernel, Op load, Axis axis) {
  Exprs uses = read_exprs(kernel->algebra, VALUES(access_of(load).offset, access_of(load).mask));
  if (!expr_depends_on(uses.at[0], axis.variable) || expr_slope(uses.at[0], axis.variable))
    return 0;
  for (int64_t period = 2; period <= min_of(LONGEST_PERIOD, axis.extent->high / FEWEST_PERIODS);
       period++) {
    bool repeats = true;
    EACH (use, uses)
      repeats &=
          expr_replace(use, EXPRS(axis.variable), EXPRS(expr_plus(axis.variable, period))) == use;
    if (repeats)
      return period;
  }
  return 0;
}

/* Those along which the kernel may gain points at the end, where it loads and stores nothing. */
static AxisSet axes_that_may_grow(Kernel *kernel) {
  AxisSet fixed = 0;
  EACH_OP (op, kernel->body)
    fixed |= is_check(op) ? op_axes(kernel, op) : named_axes(op);
  return ~fixed;
}

static Op split_axis(Kernel *old, int axis, int64_t period) {
  Axis whole = old->axes.at[axis];
  Axes axes = {};
  EXTEND(old->arena, axes, old->axes);
  PUSH(old->arena, axes, (Axis){.extent = expr_constant(old->algebra, period)});
  axes.at[axis].extent = expr_ceil_div(whole.extent, LAST(axes).extent);
  Kernel *kernel = begin_kernel(old, axes, FORM_AXES, 1);
  Copier copier = copier_into(kernel);
  EACH (other, old->axes)
    if (INDEX(other) != axis)
      bind_values(&copier, VALUES(other.value), VALUES(kernel->axes.at[INDEX(other)].value));
  Expr periods = kernel->axes.at[axis].variable;
  Expr position = expr_add(expr_times(periods, period), LAST(kernel->axes).variable);
  bind_expr(&copier, whole.variable, position);
  Builder b = builder_at_end(old->cx, kernel->body, location_of(old->op));
  EACH_OP (op, old->body) {
    bool moves = (op_axes(old, op) & axis_bit(axis)) &&
                 !(is_load(op) && period_of(old, op, whole) == period);
    copy_masked(&copier, &b, op,
                moves ? expr_less(position, whole.extent) : expr_constant(old->algebra, 1));
  }
  finish_kernel(kernel, old);
  return kernel->op;
}

static bool is_sum_of_products(Arena *arena, Op reduce) {
  OpKind kind = kind_of(producer(operand(reduce, 0)));
  return (kind == ARITH_MULF || kind == ARITH_MULI) && is_plain_sum(arena, reduce);
}

/* Returns the new kernel, or null if there was nothing to split. */
static Op split_once(Context *cx, Op op) {
  Kernel *kernel = nullptr;
  EACH (reduce, collect(cx->arena, op, KLOOP_REDUCE)) {
    if (!is_sum_of_products(cx->arena, reduce))
      continue;
    kernel = kernel ? kernel : read_kernel(cx, op);
    AxisSet open = axes_that_may_grow(kernel);
    EACH (load, cone_of_values(kernel, VALUES(operand(reduce, 0)), named_axes(reduce)))
      EACH_AXIS (axis, is_load(load) ? op_axes(kernel, load) & open : 0) {
        int64_t period = period_of(kernel, load, kernel->axes.at[axis]);
        if (period && kernel->axes.count < MAX_AXES / 2)
          return split_axis(kernel, axis, period);
      }
  }
  return NO_OP;
}

bool pass_split_periods(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_AXES))
    for (Op kernel = op;
         !IS_NULL(kernel) && !has_attr(kernel, "schedule") && !has_attr(kernel, "ordered");)
      kernel = split_once(cx, kernel);
  return true;
}
