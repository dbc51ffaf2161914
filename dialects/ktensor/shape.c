/* The extents of tensors, as index expressions.
 *
 * A static extent is a constant. A dynamic one follows from the op that makes the tensor, and in
 * the end from a `tensor.dim` of an argument or from some other scalar. Shapes are worked out with
 * an explicit stack, since a chain of ops may be as long as the program. */
#include "ktensor/ktensor.h"

bool is_static(Type type) { return !is_tensor(type) || mlirShapedTypeHasStaticShape(type); }

Exprs without_axes(Arena *arena, Exprs list, Ints axes) {
  Exprs kept = {};
  EACH (item, list)
    if (ints_find(axes, INDEX(item)) < 0)
      PUSH(arena, kept, item);
  return kept;
}

Type type_with_shape(Arena *arena, Exprs extents, Type element) {
  Ints dims = {};
  EACH (extent, extents)
    PUSH(arena, dims, expr_is_constant(extent) ? max_of(extent->constant, 0) : DYNAMIC);
  return tensor_type(dims, element);
}

Values write_sizes(Builder *b, Type type, Exprs extents) {
  IndexWriter writer = index_writer(b->arena, b->block);
  Values sizes = {};
  EACH (dim, dims_of(b->arena, type))
    if (dim == DYNAMIC)
      PUSH(b->arena, sizes, write_index(&writer, b, extents.at[INDEX(dim)]));
  return sizes;
}

/* Shapes live beside the algebra's own memory of values, under a longer key. */
static Exprs **shape_slot(Algebra *algebra, Value tensor) {
  const void *key[] = {tensor.ptr, nullptr};
  return (Exprs **)map_slot(&algebra->values, (const void *)key, sizeof key);
}

static void remember(Algebra *algebra, Value tensor, Exprs shape) {
  Exprs *kept = NEW(algebra->arena, Exprs, 1);
  *kept = SLICE(shape, 0, shape.count);
  *shape_slot(algebra, tensor) = kept;
}

/* NULL stands for each `?`. */
static Exprs static_extents(Algebra *algebra, Type type) {
  Exprs shape = {};
  EACH (dim, dims_of(algebra->arena, type))
    PUSH(algebra->arena, shape, dim == DYNAMIC ? nullptr : expr_constant(algebra, dim));
  return shape;
}

/* The `tensor.dim` ops that shapes are made of. Any other one can be replaced. */
static void **measurement_slot(Algebra *algebra, Op dim) {
  const void *key[] = {nullptr, dim.ptr};
  return map_slot(&algebra->values, (const void *)key, sizeof key);
}

static Expr take_measurement(Algebra *algebra, Op dim) {
  *measurement_slot(algebra, dim) = algebra;
  return read_expr(algebra, result(dim, 0));
}

static Op owner_of(Value value) {
  Op op = producer(value);
  return IS_NULL(op) ? mlirBlockGetParentOperation(block_of(value)) : op;
}

/* Gives each extent that is still unknown a `tensor.dim`, right where the tensor is defined. */
static void measure(Algebra *algebra, Value tensor, Exprs shape) {
  Context cx = {.mlir = mlirValueGetContext(tensor), .arena = algebra->arena};
  Op op = producer(tensor);
  Builder b = IS_NULL(op) ? builder_before(&cx, mlirBlockGetFirstOperation(block_of(tensor)))
                          : builder_after(&cx, op);
  b.location = location_of(owner_of(tensor));
  EACH (extent, shape) {
    if (extent)
      continue;
    Op dim = BUILD(&b, TENSOR_DIM, .operands = VALUES(tensor, index_constant(&b, INDEX(extent))),
                   .results = TYPES(index_type(&cx)));
    shape.at[INDEX(extent)] = take_measurement(algebra, dim);
  }
}

/* Arguments */

bool is_argument_size(Op op) {
  int64_t axis;
  if (kind_of(op) != TENSOR_DIM || !match_int(operand(op, 1), &axis))
    return false;
  Value tensor = operand(op, 0);
  return kind_of(owner_of(tensor)) == FUNC_FUNC && axis >= 0 && axis < rank_of(type_of(tensor));
}

static Expr *argument_extent(Algebra *algebra, Op dim) {
  int64_t axis = 0;
  match_int(operand(dim, 1), &axis);
  return &(*shape_slot(algebra, operand(dim, 0)))->at[axis];
}

/* After `assert(size == other)`, where `other` is a constant or another size, `size` is `other`. */
static void adopt_agreement(Algebra *algebra, Op function, Op assertion) {
  Op equal = producer_if(operand(assertion, 0), ARITH_CMPI);
  if (IS_NULL(equal) || int_of(equal, "predicate", NE) != EQ)
    return;
  Op size = producer(operand(equal, 0)), other = producer(operand(equal, 1));
  if (!is_argument_size(size) || !(is_argument_size(other) || kind_of(other) == ARITH_CONSTANT))
    return;
  Expr from = *argument_extent(algebra, size);
  Expr to = is_argument_size(other) ? *argument_extent(algebra, other)
                                    : read_expr(algebra, result(other, 0));
  if (from != read_expr(algebra, result(size, 0)) || to->low < 0)
    return;
  EACH (tensor, arguments_of(algebra->arena, body_of(function, 0))) {
    Exprs shape = **shape_slot(algebra, tensor);
    EACH (extent, shape)
      if (extent == from)
        shape.at[INDEX(extent)] = to;
  }
}

/* A function's entry is what comes before its first work on tensors. */
static bool ends_entry(Op op) {
  return region_count(op) > 0 || (kind_of(op) != ARITH_CONSTANT && result_count(op) > 0 &&
                                  is_tensor(type_of(result(op, 0))) && !has_prefix(op, "kloop."));
}

static void measure_arguments(Algebra *algebra, Op function) {
  Block body = body_of(function, 0);
  Values arguments = arguments_of(algebra->arena, body);
  EACH (tensor, arguments)
    remember(algebra, tensor, static_extents(algebra, type_of(tensor)));
  /* Only a size that precedes all else is sure to precede whatever asks for it. */
  EACH_OP (op, body) {
    if (!is_argument_size(op) && kind_of(op) != ARITH_CONSTANT)
      break;
    if (is_argument_size(op) && !*argument_extent(algebra, op))
      *argument_extent(algebra, op) = take_measurement(algebra, op);
  }
  for (int i = arguments.count - 1; i >= 0; i--)
    measure(algebra, arguments.at[i], **shape_slot(algebra, arguments.at[i]));
  EACH_OP (op, body) {
    if (ends_entry(op))
      break;
    if (kind_of(op) == CF_ASSERT)
      adopt_agreement(algebra, function, op);
  }
}

/* Other tensors */

static int position_of(Value value) {
  return (int)(IS_NULL(producer(value)) ? mlirBlockArgumentGetArgNumber(value)
                                        : mlirOpResultGetResultNumber(value));
}

static Values passed_on(Arena *arena, Op control, Value tensor) {
  int i = position_of(tensor);
  bool is_result = !IS_NULL(producer(tensor));
  Values sources = {};
  if (kind_of(control) == SCF_FOR) {
    PUSH(arena, sources, operand(control, i + (is_result ? 3 : 2)));
  } else if (kind_of(control) == SCF_IF) {
    for (int region = 0; region < 2; region++)
      PUSH(arena, sources, operand(terminator_of(body_of(control, region)), i));
  } else if (!is_result && SAME(block_of(tensor), body_of(control, 0))) {
    PUSH(arena, sources, operand(control, i));
  } else {
    PUSH(arena, sources, operand(terminator_of(body_of(control, 0)), i + 1));
  }
  return sources;
}

/* The tensors from whose shapes that of `tensor` follows. */
static Values shape_sources(Arena *arena, Value tensor) {
  Op op = owner_of(tensor);
  if (effect_of(op) == NESTED)
    return passed_on(arena, op, tensor);
  if (kind_of(op) == BUILTIN_CAST && !IS_NULL(producer(operand(op, 0))))
    op = producer(operand(op, 0));
  Values operands = operands_of(arena, op);
  switch (kind_of(op)) {
  case KTENSOR_RESHAPE:
  case KTENSOR_EXPAND:
  case KTENSOR_SLICE:
  case KTENSOR_VIEW:
  case KTENSOR_IOTA:
    return (Values){};
  case KTENSOR_GATHER:
    return unpacked(arena, operand(op, 1));
  case KTENSOR_REDUCE:
  case KTENSOR_SCAN:
    return unpacked(arena, operand(op, 0));
  case ARITH_SELECT:
    return SLICE(operands, 1, 1);
  case KTENSOR_CONCAT:
  case KTENSOR_CONTRACT:
    return operands;
  default:
    break;
  }
  bool follows_first =
      effect_of(op) == ELEMENTWISE || is_movement(op) || has_prefix(op, "ktensor.");
  return SLICE(operands, 0, follows_first);
}

static Expr window_count(Arena *arena, Op op, int axis, Expr extent) {
  int i = ints_find(ints_of(arena, op, "axes"), axis);
  if (i < 0)
    return extent;
  int64_t span = (ints_of(arena, op, "extents").at[i] - 1) * ints_of(arena, op, "dilations").at[i];
  Expr last = expr_over(expr_plus(extent, -span - 1), ints_of(arena, op, "strides").at[i]);
  return expr_max(expr_plus(last, 1), expr_constant(extent->algebra, 0));
}

/* A dynamic extent of what `op` makes, from the shapes of the first and last of its sources. */
static Expr derived_extent(Arena *arena, Op op, int axis, Exprs first, Exprs last) {
  if (effect_of(op) == NESTED)
    return first.at[axis] == last.at[axis] && is_known_outside(first.at[axis], op) ? first.at[axis]
                                                                                   : nullptr;
  switch (kind_of(op)) {
  case KTENSOR_PERMUTE:
    return first.at[ints_of(arena, op, "axes").at[axis]];
  case KTENSOR_PAD:
    return expr_plus(first.at[axis],
                     ints_of(arena, op, "low").at[axis] + ints_of(arena, op, "high").at[axis]);
  case KTENSOR_WINDOW:
    return window_count(arena, op, axis, first.at[axis]);
  case KTENSOR_CONCAT:
    return axis == int_of(op, "axis", 0) ? expr_add(first.at[axis], last.at[axis]) : first.at[axis];
  case KTENSOR_REDUCE:
    return without_axes(arena, first, ints_of(arena, op, "axes")).at[axis];
  case KTENSOR_CONTRACT: {
    int64_t label = ints_of(arena, op, "result").at[axis];
    int left = ints_find(ints_of(arena, op, "left"), label);
    return left >= 0 ? first.at[left] : last.at[ints_find(ints_of(arena, op, "right"), label)];
  }
  default:
    return first.at[axis];
  }
}

/* The shapes of `sources` are known. */
static void derive_shape(Algebra *algebra, Value tensor, Values sources) {
  Op op = owner_of(tensor);
  if (kind_of(op) == BUILTIN_CAST && sources.count > 0)
    op = producer(operand(op, 0));
  Exprs shape = static_extents(algebra, type_of(tensor));
  int next_size = kind_of(op) == KTENSOR_IOTA || kind_of(op) == KLOOP_RESULT ? 0 : 1;
  EACH (extent, shape) {
    if (extent)
      continue;
    if (sources.count > 0)
      extent = derived_extent(algebra->arena, op, INDEX(extent), shape_of(algebra, sources.at[0]),
                              shape_of(algebra, LAST(sources)));
    else if (has_prefix(op, "ktensor.") || kind_of(op) == KLOOP_RESULT)
      extent = read_expr(algebra, operand(op, next_size++));
    shape.at[INDEX(extent)] = extent;
  }
  measure(algebra, tensor, shape);
  remember(algebra, tensor, shape);
}

static bool is_known(Algebra *algebra, Value tensor) {
  if (*shape_slot(algebra, tensor))
    return true;
  if (is_static(type_of(tensor)))
    remember(algebra, tensor, static_extents(algebra, type_of(tensor)));
  else if (kind_of(owner_of(tensor)) == FUNC_FUNC)
    measure_arguments(algebra, owner_of(tensor));
  return *shape_slot(algebra, tensor) != nullptr;
}

Exprs shape_of(Algebra *algebra, Value tensor) {
  Values pending = VALUES(tensor);
  while (pending.count > 0) {
    Value top = LAST(pending);
    if (is_known(algebra, top)) {
      pending.count--;
      continue;
    }
    int waiting = pending.count;
    Values sources = shape_sources(algebra->arena, top);
    EACH (source, sources)
      if (!is_known(algebra, source))
        PUSH(algebra->arena, pending, source);
    if (pending.count == waiting)
      derive_shape(algebra, top, sources);
  }
  return **shape_slot(algebra, tensor);
}

Value resolve_size(Builder *b, Algebra *algebra, Op dim) {
  int64_t axis;
  Value tensor = operand(dim, 0);
  if (!is_tensor(type_of(tensor)) || !match_int(operand(dim, 1), &axis) || axis < 0 ||
      axis >= rank_of(type_of(tensor)))
    return result(dim, 0);
  Expr extent = shape_of(algebra, tensor).at[axis];
  if (*measurement_slot(algebra, dim))
    return result(dim, 0);
  IndexWriter writer = index_writer(b->arena, b->block);
  return write_index(&writer, b, extent);
}

bool has_kernels(Ops ops) {
  EACH (op, ops)
    if (has_prefix(op, "kloop.") || has_prefix(op, "kvector."))
      return true;
  return false;
}
