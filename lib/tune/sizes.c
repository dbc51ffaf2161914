/* The sizes that a call gives its kernels. Host code is followed in order, and the algebra is told
 * each value that becomes known, so that it folds the rest to constants. A loop is seen in its
 * first trip. Whatever hangs on the values of tensors stays unknown. */
#include "tune/sites.h"

#include "runtime/tensors.h"

#include <string.h>

typedef struct {
  Context *cx;
  Algebra *algebra;
  const Map *sites;
  Map tensors; /* from values to DLTensors */
} Walk;

static bool known(Walk *w, Value value, int64_t *out) {
  Expr expr = read_expr(w->algebra, value);
  *out = expr_is_constant(expr) ? expr->constant : 0;
  return expr_is_constant(expr);
}

static void learn(Walk *w, Value value, int64_t number) {
  if (number > -MAX_EXTENT && number < MAX_EXTENT)
    declare_equal(value, expr_constant(w->algebra, number));
}

static void learn_copy(Walk *w, Value value, Value from) {
  int64_t number;
  if (known(w, from, &number))
    learn(w, value, number);
}

static bool bind_argument(Walk *w, Value value, const DLTensor *given) {
  Type type = type_of(value);
  bool fits = given->ndim == rank_of(type) && (given->shape || !given->ndim);
  EACH (dim, dims_of(w->cx->arena, type))
    fits = fits && given->shape[INDEX(dim)] >= 0 &&
           (dim == DYNAMIC || dim == given->shape[INDEX(dim)]);
  int64_t bytes;
  if (!fits || !count_bytes(given, &bytes))
    return false;
  map_put(&w->tensors, value.ptr, given);
  if (!is_tensor(type) && !is_float(type) && given->data && bytes == bytes_of(type)) {
    uint64_t bits = 0;
    int unused = is_bool(type) ? 0 : 64 - bits_of(type);
    memcpy(&bits, address_of(given), (size_t)bytes);
    learn(w, value, (int64_t)(bits << unused) >> unused);
  }
  return true;
}

/* A result is taken to be dense. */
static void bind_result(Walk *w, Op op) {
  Ints shape = dims_of(w->cx->arena, type_of(result(op, 0)));
  for (int axis = 0, next = 0; axis < shape.count; axis++)
    if (shape.at[axis] == DYNAMIC && !known(w, operand(op, next++), &shape.at[axis]))
      return;
  DLTensor *tensor = NEW(w->cx->arena, DLTensor, 1);
  *tensor = (DLTensor){.ndim = shape.count, .shape = shape.at};
  map_put(&w->tensors, result(op, 0).ptr, tensor);
}

static void learn_of_tensor(Walk *w, Op op) {
  const DLTensor *tensor = map_get(&w->tensors, operand(op, 0).ptr);
  int64_t axis = int_of(op, "axis", 0);
  if (!tensor || (kind_of(op) == TENSOR_DIM && !known(w, operand(op, 1), &axis)) || axis < 0 ||
      axis >= tensor->ndim)
    return;
  learn(w, result(op, 0),
        kind_of(op) == TENSOR_DIM ? tensor->shape[axis] : stride_of(tensor, (int)axis));
}

/* The arithmetic that the algebra does not read by itself. */
static void learn_of_arithmetic(Walk *w, Op op) {
  int64_t a, b;
  if (!operand_count(op) || !known(w, operand(op, 0), &a))
    return;
  Value made = result(op, 0);
  OpKind kind = kind_of(op);
  bool is_wide = bits_of(type_of(made)) == 64;
  if (kind == ARITH_SELECT)
    learn_copy(w, made, operand(op, a ? 1 : 2));
  else if (is_wide && (kind == ARITH_INDEX_CAST || kind == ARITH_EXTSI) &&
           !is_bool(type_of(operand(op, 0))))
    learn(w, made, a);
  else if (operand_count(op) == 2 && bits_of(type_of(operand(op, 0))) == 64 &&
           known(w, operand(op, 1), &b)) {
    Expr folded = expr_of_binary(op, expr_constant(w->algebra, a), expr_constant(w->algebra, b));
    if (folded && expr_is_constant(folded))
      learn(w, made, folded->constant);
  }
}

/* From its first element to its last, which needs strides that are not negative. */
static bool span_of(const DLTensor *tensor, int64_t *count) {
  double span = 1;
  bool is_empty = false;
  for (int axis = 0; axis < tensor->ndim; axis++) {
    if (stride_of(tensor, axis) < 0 && tensor->shape[axis] > 1)
      return false;
    is_empty |= tensor->shape[axis] == 0;
    span += (double)(tensor->shape[axis] - 1) * (double)stride_of(tensor, axis);
  }
  *count = is_empty || span >= (double)MAX_EXTENT ? 0 : (int64_t)span;
  return span < (double)MAX_EXTENT;
}

static bool count_of(Walk *w, Value buffer, int64_t *count) {
  Op source = producer(buffer);
  *count = buffer_size(buffer);
  if (*count != DYNAMIC)
    return true;
  if (kind_of(source) == KLOOP_ALLOC)
    return known(w, operand(source, 0), count) && *count >= 0;
  if (kind_of(source) != KLOOP_BUFFER && kind_of(source) != KLOOP_RESULT)
    return false;
  Value value = kind_of(source) == KLOOP_BUFFER ? operand(source, 0) : result(source, 0);
  const DLTensor *tensor = map_get(&w->tensors, value.ptr);
  if (!tensor)
    return false;
  /* The strides of an argument that is not marked as having any are not looked at. */
  DLTensor seen = *tensor;
  seen.strides = has_attr(source, "align") ? seen.strides : nullptr;
  return span_of(&seen, count);
}

static void size_site(Walk *w, Site *site, double runs) {
  Arena *arena = w->cx->arena;
  bool is_known = true, is_empty = false;
  int64_t number;
  EACH (extent, operands_of(arena, site->kernel->op)) {
    is_known &= known(w, extent, &number);
    is_empty |= number <= 0;
    PUSH(arena, site->extents, number);
  }
  EACH (buffer, site->specimen.buffers) {
    is_known &= count_of(w, buffer, &number);
    PUSH(arena, site->counts, number);
  }
  EACH (scalar, site->specimen.scalars) {
    number = 0;
    if (is_index(type_of(scalar)) || is_bool(type_of(scalar)))
      is_known &= known(w, scalar, &number);
    PUSH(arena, site->values, number);
  }
  site->runs = runs;
  site->unknown = !is_known  ? "its sizes are not known, or it has a negative stride"
                  : is_empty ? "it is empty at these sizes"
                             : nullptr;
}

static void walk_block(Walk *w, Block block, double runs);

static void walk_loop(Walk *w, Op loop, double runs) {
  Block body = body_of(loop, 0);
  int64_t from, to, step;
  if (known(w, operand(loop, 0), &from) && known(w, operand(loop, 1), &to) &&
      known(w, operand(loop, 2), &step) && step > 0)
    runs *= (double)ceil_div(max_of(to - from, 0), step);
  for (int i = 0; i < argument_count(body); i++)
    learn_copy(w, argument(body, i), operand(loop, i ? 2 + i : 0));
  if (runs > 0)
    walk_block(w, body, runs);
}

static void walk_op(Walk *w, Op op, double runs) {
  OpKind kind = kind_of(op);
  int64_t condition;
  bool is_decided = (kind == SCF_IF || kind == CF_ASSERT) && known(w, operand(op, 0), &condition);
  if (map_get(w->sites, op.ptr))
    size_site(w, map_get(w->sites, op.ptr), runs);
  else if (kind == CF_ASSERT && is_decided && !condition)
    fail(w->cx, location_of(op), "%s", string_of(w->cx->arena, op, "msg"));
  else if (kind == TENSOR_DIM || kind == KLOOP_STRIDE)
    learn_of_tensor(w, op);
  else if (kind == KLOOP_RESULT)
    bind_result(w, op);
  else if (effect_of(op) == ELEMENTWISE)
    learn_of_arithmetic(w, op);
  else if (kind == SCF_FOR)
    walk_loop(w, op, runs);
  else if (has_prefix(op, "scf."))
    EACH (block, blocks_of(w->cx->arena, op))
      if (!is_decided || INDEX(block) == !condition)
        walk_block(w, block, runs);
}

static void walk_block(Walk *w, Block block, double runs) {
  EACH_OP (op, block)
    if (!w->cx->failed)
      walk_op(w, op, runs);
}

bool find_sizes(Context *cx, Op function, const DLTensor *arguments, int count, const Map *sites) {
  Algebra algebra = algebra_in(cx->arena);
  Walk w = {cx, &algebra, sites, {.arena = cx->arena}};
  Block body = body_of(function, 0);
  const char *name = string_of(cx->arena, function, "sym_name");
  if (arguments && count != argument_count(body))
    return fail(cx, location_of(function), "@%s has %d arguments, but was given %d", name,
                argument_count(body), count);
  for (int i = 0; arguments && i < count; i++)
    if (!bind_argument(&w, argument(body, i), &arguments[i]))
      return fail(cx, location_of(function), "argument %d of @%s does not have the shape of a %s",
                  i, name, type_text(cx->arena, type_of(argument(body, i))));
  walk_block(&w, body, 1);
  return !cx->failed;
}
