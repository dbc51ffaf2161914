/* Matrix units take their operands in aligned vectors, and a window over pixels with an odd number
 * of channels has none. Before fusion starts, both factors of such a sum are padded along the
 * channels, and stored with those last.
 *
 *      sum over u, c < 93 of x[i + u, c] * w[u, c]
 *   -> sum over u, c < 96 of x'[i + u, c] * w'[u, c]
 *
 * One is padded with 0 and the other with -0, whose product changes no sum. */
#include "loop/plan.h"

#include "tensor/tensor.h"

#include <math.h>

enum {
  FEWEST_CHANNELS = 16,
  FEWEST_READERS = 32,    /* of each element of a factor */
  WORTH_A_PASS = 1 << 24, /* products */
  MOST_STEPS = 8,
  SECTOR = 16, /* elements that memory fetches together */
};

/* `factor` as one view of narrow elements, at the point of `view`. Null if it is more than that. */
static View seen_through(Algebra *algebra, Value factor, View view) {
  view.index = view.at;
  for (int steps = 0; steps < MOST_STEPS; steps++) {
    Op op = producer(factor);
    if (kind_of(op) == KTENSOR_VIEW) {
      View inner = read_view(algebra, op, view.index);
      double fill;
      if (!expr_is(inner.valid, 1) &&
          !(match_float(inner.fill, &fill) && fill == 0 && !signbit(fill)))
        break;
      view.valid = expr_and(view.valid, inner.valid);
      view.index = inner.index;
    } else if (kind_of(op) != ARITH_EXTF) {
      break;
    }
    factor = operand(op, 0);
  }
  view.source = view.index.count && bits_of(type_of(factor)) == 16 ? factor : NO_VALUE;
  return view;
}

/* The one axis of the source that `channel` walks, and walks whole, or -1. */
static int axis_of(Algebra *algebra, View view, Expr channel, Expr count) {
  int axis = IS_NULL(view.source) ? -1 : exprs_find(view.index, channel);
  if (axis < 0 || shape_of(algebra, view.source).at[axis] != count ||
      expr_depends_on(view.valid, channel))
    return -1;
  EACH (position, view.index)
    if (INDEX(position) != axis && expr_depends_on(position, channel))
      return -1;
  return axis;
}

static bool has_many_readers(Arena *arena, View view) {
  Exprs unused = {};
  EACH (variable, view.at)
    if (!view_varies_along(view, variable))
      PUSH(arena, unused, view.extents.at[INDEX(variable)]);
  return points_in(unused) >= FEWEST_READERS;
}

static bool has_window(View view) {
  EACH (position, view.index)
    if (position->variables.count > 1)
      return true;
  return false;
}

static Exprs with_axis_last(Arena *arena, Exprs list, int axis, Expr last) {
  Exprs moved = without_axes(arena, list, INTS(axis));
  PUSH(arena, moved, last);
  return moved;
}

/* The same view, of a copy whose last axis is that one, and has `length`. */
static Value padded(Builder *b, Algebra *algebra, View view, int axis, Expr length, double zero) {
  Type element = element_of(type_of(view.source));
  Exprs shape = shape_of(algebra, view.source);
  View copy = start_view(algebra, view.source, with_axis_last(b->arena, shape, axis, length));
  for (int i = 0; i < shape.count; i++)
    PUSH(b->arena, copy.index, i == axis ? LAST(copy.at) : copy.at.at[i - (i > axis)]);
  copy.valid = expr_less(LAST(copy.at), shape.at[axis]);
  copy.fill = float_constant(b, element, zero);
  view.source = ktensor_view(b, copy);
  set_attr(producer(view.source), "kopt.padded", unit_attr(b->cx));
  view.index = with_axis_last(b->arena, view.index, axis, view.index.at[axis]);
  view.fill = zero_of(b, element);
  return ktensor_view(b, view);
}

static Value with_padded_axis(Builder *b, Algebra *algebra, Op reduce, int axis) {
  Op product = producer(operand(reduce, 0));
  Exprs extents = {};
  EXTEND(b->arena, extents, shape_of(algebra, result(product, 0)));
  Expr count = extents.at[axis];
  int64_t lanes = b->cx->machine->vector_bytes / 2;
  if (!expr_is_constant(count) || count->constant < FEWEST_CHANNELS ||
      2 * count->constant % lanes == 0 || points_in(extents) < WORTH_A_PASS)
    return NO_VALUE;
  extents.at[axis] = expr_constant(algebra, ceil_div(count->constant, SECTOR) * SECTOR);
  View terms = start_view(algebra, NO_VALUE, extents), views[2];
  int axes[2];
  for (int i = 0; i < 2; i++) {
    views[i] = seen_through(algebra, operand(product, i), terms);
    axes[i] = axis_of(algebra, views[i], terms.at.at[axis], count);
    if (axes[i] < 0 || !has_many_readers(b->arena, views[i]))
      return NO_VALUE;
  }
  if (!has_window(views[0]) && !has_window(views[1]))
    return NO_VALUE;
  Values factors = {};
  for (int i = 0; i < 2; i++) {
    Value factor = padded(b, algebra, views[i], axes[i], extents.at[axis], i ? -0.0 : 0.0);
    PUSH(b->arena, factors, convert(b, ARITH_EXTF, factor, float_type(b->cx, 32)));
  }
  return reduced_like(b, reduce, reapply(b, product, factors).at[0],
                      ints_of(b->arena, reduce, "axes"));
}

static Value with_padded_channels(Builder *b, Algebra *algebra, Op op) {
  if (kind_of(op) != KTENSOR_REDUCE || has_attr(op, "ordered") ||
      IS_NULL(producer_if(operand(op, 0), ARITH_MULF)) || bits_of(type_of(operand(op, 0))) != 32 ||
      kind_of(plain_merge(op, 0)) != ARITH_ADDF)
    return NO_VALUE;
  Value sum = NO_VALUE;
  EACH (axis, ints_of(b->arena, op, "axes"))
    sum = IS_NULL(sum) ? with_padded_axis(b, algebra, op, (int)axis) : sum;
  return sum;
}

void pad_channels(Context *cx, Op function) {
  if (cx->machine->matrix_count && !cx->machine->matrices[0].opaque &&
      rewrite_tensors(cx, function, with_padded_channels))
    erase_dead_ops(cx, function);
}
