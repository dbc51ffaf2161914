/* kopt-restate: says some values in another way, which fuses better. Each rule has a file, or is
 * below. Its ops are those that kopt-fold-movement leaves.
 *
 *   a scatter of one update to each row    a select on the position, which needs no memory
 *   a sum across rows that have totals     a sum along each row, and a sum of those
 *   a window over spaced-out elements      a shorter one, without the zeros (phases.c)
 *   evenly spaced places, from floats      integer arithmetic (spacing.c)
 *   other indices that come from floats    32 bits (narrow_indices.c) */
#include "tensor/tensor.h"

enum {
  SHORTEST_ROW = 64, /* whose results are few enough to be stored */
  SEARCHED_OPS = 64,
};

/* Scatters */

static bool is_computed(Value tensor) {
  Op op = producer(tensor);
  return !IS_NULL(uniform_constant(tensor)) || (!IS_NULL(op) && effect_of(op) == ELEMENTWISE);
}

static bool has_only_arithmetic(Block body) {
  EACH_OP (op, body)
    if (kind_of(op) != ARITH_CONSTANT && effect_of(op) != TERMINATOR &&
        (effect_of(op) != ELEMENTWISE || is_tensor(type_of(result(op, 0)))))
      return false;
  return true;
}

/* The one update that may reach each element, as a view with no source yet. Positions that data
 * decides are listed in `picked`. False if several may. */
static bool find_update(Algebra *algebra, Op scatter, View *update, Ints *picked) {
  Arena *arena = algebra->arena;
  Exprs shape = shape_of(algebra, operand(scatter, 2));
  *update = start_view(algebra, NO_VALUE, shape_of(algebra, operand(scatter, 0)));
  EACH (extent, shape)
    PUSH(arena, update->index, expr_is(extent, 1) ? expr_constant(algebra, 0) : nullptr);
  EACH (position, unpacked(arena, operand(scatter, 1))) {
    Op iota = producer_if(position, KTENSOR_IOTA);
    int64_t axis = IS_NULL(iota) ? -1 : int_of(iota, "axis", 0);
    if (axis >= 0 && !update->index.at[axis] && bits_of(type_of(position)) == 64 &&
        shape.at[axis] == update->extents.at[INDEX(position)])
      update->index.at[axis] = update->at.at[INDEX(position)];
    else
      PUSH(arena, *picked, INDEX(position));
  }
  return exprs_find(update->index, nullptr) < 0;
}

Value uniform_integer(Builder *b, Algebra *algebra, Value like, int64_t number) {
  return uniform_like(b, algebra, like, int_constant(b, element_of(type_of(like)), number));
}

/* Checks `position`, and gives where it is that of the element along `axis`. */
static Value matches(Builder *b, Algebra *algebra, View update, Value position, int axis) {
  Expr extent = update.extents.at[axis];
  Type i64 = int_type(b->cx, 64), narrow = extent->high <= INT32_MAX ? int_type(b->cx, 32) : i64;
  IndexWriter writer = index_writer(b->arena, b->block);
  Value limit = resize_int(b, write_index(&writer, b, extent), i64);
  Exprs shape = shape_of(algebra, position);
  position =
      ktensor_cast(b, algebra, resize_int(b, position, i64), type_with_shape(b->arena, shape, i64));
  Value inside = compare_ints(b, ULT, position, ktensor_splat(b, algebra, limit, shape));
  ktensor_check(b, inside, string_attr(b->cx, "an index is out of range"));
  Value safe = choose(b, inside, position, uniform_integer(b, algebra, position, -1));
  update.source = resize_int(b, safe, narrow);
  return compare_ints(b, EQ, ktensor_view(b, update),
                      ktensor_iota(b, update.extents, axis, narrow));
}

/* What a region of arithmetic yields, on tensors of these extents. */
static Value applied(Builder *b, Algebra *algebra, Block body, Values arguments, Exprs extents) {
  Map tensors = {.arena = b->arena};
  map_values(&tensors, arguments_of(b->arena, body), arguments);
  EACH_OP (op, body) {
    Values operands = all_mapped(&tensors, operands_of(b->arena, op));
    EACH (x, operands)
      if (!is_tensor(type_of(x)))
        operands.at[INDEX(x)] = ktensor_splat(b, algebra, x, extents);
    if (effect_of(op) == TERMINATOR)
      return operands.at[0];
    if (kind_of(op) == ARITH_CONSTANT)
      clone_op(b, op, &tensors);
    else
      map_values(&tensors, results_of(b->arena, op), reapply(b, op, operands));
  }
  return NO_VALUE;
}

/* A destination in memory is left alone, since it may be updated in place. */
static Value scatter_as_select(Builder *b, Algebra *algebra, Op scatter) {
  View update;
  Ints picked = {};
  if (!is_computed(operand(scatter, 0)) || !has_only_arithmetic(body_of(scatter, 0)) ||
      !find_update(algebra, scatter, &update, &picked) || has_no_elements(update.extents))
    return NO_VALUE;
  Values positions = unpacked(b->arena, operand(scatter, 1));
  Value is_hit = ktensor_splat(b, algebra, bool_constant(b, true), update.extents);
  EACH (axis, picked) {
    Value is_there = matches(b, algebra, update, positions.at[axis], (int)axis);
    is_hit = INDEX(axis) ? binary(b, ARITH_ANDI, is_hit, is_there) : is_there;
  }
  update.source = operand(scatter, 2);
  Value old = operand(scatter, 0), given = ktensor_view(b, update);
  old = ktensor_cast(b, algebra, old, with_element(type_of(given), element_of(type_of(old))));
  Value changed = applied(b, algebra, body_of(scatter, 0), VALUES(old, given), update.extents);
  return choose(b, is_hit, changed, old);
}

/* Reductions */

/* Whether a reduction made it, but for a few more ops. */
static bool is_total(Value value) {
  Op op = producer(value);
  for (int steps = 0; steps < SEARCHED_OPS && !IS_NULL(op) && operand_count(op); steps++) {
    if (kind_of(op) == KTENSOR_REDUCE)
      return true;
    bool is_second = operand_count(op) == 2 && !IS_NULL(uniform_constant(operand(op, 0)));
    op = producer(operand(op, is_second));
  }
  return false;
}

/* Those of `axes` along which the view repeats, if that makes long rows and leaves other axes. */
static Ints row_axes(Algebra *algebra, Op view_op, Ints axes) {
  View view = read_view(algebra, view_op, point_in(algebra, shape_of(algebra, result(view_op, 0))));
  Ints repeated = {};
  Expr length = expr_constant(algebra, 1);
  bool varies = false;
  EACH (axis, axes) {
    if (view_varies_along(view, view.at.at[axis])) {
      varies |= !expr_is(view.extents.at[axis], 1);
    } else {
      PUSH(algebra->arena, repeated, axis);
      length = expr_mul(length, view.extents.at[axis]);
    }
  }
  return varies && length->high >= SHORTEST_ROW ? repeated : (Ints){};
}

/* The axes of the rows whose totals the terms of `reduce` are made from, or none. */
static Ints rows_under(Algebra *algebra, Op reduce, Ints axes) {
  Values seen = {};
  PUSH(algebra->arena, seen, operand(reduce, 0));
  Map known = {.arena = algebra->arena};
  for (int next = 0; next < seen.count && next < SEARCHED_OPS; next++) {
    Op op = producer(seen.at[next]);
    if (IS_NULL(op) || !is_tensor(type_of(seen.at[next])) || map_get(&known, op.ptr))
      continue;
    map_put(&known, op.ptr, algebra);
    if (effect_of(op) == ELEMENTWISE)
      EXTEND(algebra->arena, seen, operands_of(algebra->arena, op));
    Ints rows = kind_of(op) == KTENSOR_VIEW && is_total(operand(op, 0))
                    ? row_axes(algebra, op, axes)
                    : (Ints){};
    if (rows.count)
      return rows;
  }
  return (Ints){};
}

Value reduced_like(Builder *b, Op reduce, Value terms, Ints axes) {
  Builder body;
  Value total =
      ktensor_reduce(b, VALUES(terms), VALUES(operand(reduce, 1)), axes, false, &body).at[0];
  Map values = {.arena = b->arena};
  yield(&body,
        inline_block(&body, body_of(reduce, 0), arguments_of(b->arena, body.block), &values));
  return total;
}

/* A row's totals and its part of the sum can then share a kernel, which reads the row once. */
static Value reduce_by_rows(Builder *b, Algebra *algebra, Op reduce) {
  Ints axes = ints_of(b->arena, reduce, "axes"), rest = {};
  if (axes.count < 2 || has_attr(reduce, "ordered") || !is_tensor(type_of(operand(reduce, 0))))
    return NO_VALUE;
  Ints rows = rows_under(algebra, reduce, axes);
  if (!rows.count)
    return NO_VALUE;
  EACH (axis, axes) {
    int64_t position = axis;
    EACH (gone, rows)
      position -= gone < axis;
    if (ints_find(rows, axis) < 0)
      PUSH(b->arena, rest, position);
  }
  return reduced_like(b, reduce, reduced_like(b, reduce, operand(reduce, 0), rows), rest);
}

static Value restated(Builder *b, Algebra *algebra, Op op) {
  switch (kind_of(op)) {
  case KTENSOR_SCATTER:
    return scatter_as_select(b, algebra, op);
  case KTENSOR_REDUCE: {
    Value thinned = without_gaps(b, algebra, op);
    return IS_NULL(thinned) ? reduce_by_rows(b, algebra, op) : thinned;
  }
  case ARITH_FPTOSI:
    return evenly_spaced(b, algebra, op);
  case KTENSOR_GATHER:
    return with_narrow_indices(b, algebra, op);
  default:
    return NO_VALUE;
  }
}

bool pass_restate(Context *cx, Op module) {
  if (has_kernels(collect_all(cx->arena, module)))
    return true;
  if (rewrite_tensors(cx, module, restated))
    return fold_views(cx, module);
  erase_dead_ops(cx, module); /* of rules that gave up */
  return true;
}
