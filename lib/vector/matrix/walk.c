#include "vector/matrix/walk.h"

#include "schedule/survey.h"

enum { LOOP_STEP = 8 }; /* accesses, which wait for memory together */

Ints digits_in(Arena *arena, AxisSet digits) {
  Ints list = {};
  EACH_AXIS (digit, digits)
    PUSH(arena, list, digit);
  return list;
}

static Exprs extents_along(Kernel *kernel, Ints digits) {
  Exprs extents = {};
  EACH (digit, digits)
    PUSH(kernel->arena, extents, kernel->axes.at[digit].extent);
  return extents;
}

Expr position_along(Kernel *kernel, Ints digits) {
  Exprs variables = {};
  EACH (digit, digits)
    PUSH(kernel->arena, variables, kernel->axes.at[digit].variable);
  return expr_linearize(kernel->algebra, variables, extents_along(kernel, digits));
}

void extend_walk(Kernel *old, Axes *axes, Walk *walk, AxisSet taken, Level level, int64_t size,
                 int64_t stride) {
  if (size == 1)
    return;
  int digit = old->axes.count;
  for (; digit < min_of(axes->count, MAX_AXES); digit++) {
    Axis axis = axes->at[digit];
    if (!(taken & axis_bit(digit)) && axis.level == level && expr_is(axis.extent, size) &&
        axis.stride == stride)
      break;
  }
  if (digit >= min_of(axes->count, MAX_AXES))
    PUSH(old->arena, *axes, (Axis){expr_constant(old->algebra, size), level, .stride = stride});
  PUSH(old->arena, walk->to, min_of(digit, MAX_AXES - 1));
}

Walk threads_walk(Kernel *old, Axes *axes, Ints from, int64_t threads, int64_t width,
                  int64_t most_unrolled) {
  Walk walk = {from, {}};
  int64_t steps = ceil_div(tile_size(old, set_of(from)), width * threads);
  int64_t unrolled = steps > most_unrolled ? fitting_factor(steps, LOOP_STEP) : steps;
  extend_walk(old, axes, &walk, 0, SERIAL, ceil_div(steps, unrolled), 0);
  extend_walk(old, axes, &walk, 0, REGISTER, unrolled, 0);
  extend_walk(old, axes, &walk, 0, SUBGROUP, threads, 1);
  extend_walk(old, axes, &walk, 0, VECTOR, width, 0);
  return walk;
}

Copier remake(Kernel *old, Kernel *kernel, Copier *outer, Builder *b, Walks walks, Values values) {
  Copier copier = nested_copier(outer, (Exprs){});
  AxisSet replaced = 0;
  EACH (walk, walks) {
    Exprs extents = extents_along(old, walk.from);
    /* Threads past the end repeat the start. */
    Expr position = expr_mod(position_along(kernel, walk.to), expr_product(old->algebra, extents));
    EACH (index, expr_delinearize(position, extents))
      bind_values(&copier, VALUES(old->axes.at[walk.from.at[INDEX(index)]].value),
                  VALUES(write_index(copier.writer, b, index)));
    replaced |= set_of(walk.from);
  }
  EACH (op, cone_of_values(old, values, replaced))
    copy_op(&copier, b, op);
  return copier;
}

bool can_remake(Kernel *old, Values values, AxisSet digits) {
  EACH (op, cone_of_values(old, values, digits))
    if (named_axes(op))
      return false;
  return true;
}
