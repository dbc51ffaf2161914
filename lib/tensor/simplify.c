/* kopt-simplify: exact folding, then common subexpressions and dead code, at any level.
 *
 * It also does elementwise work before a broadcast, where there is less of it:
 *
 *   %wide = view %variance[c]  : tensor<8x64x56xf32>      %r = math.rsqrt %variance
 *   %y = math.rsqrt %wide                                 %y = view %r[c]
 *
 * One walk in program order is enough, since each op finds its operands simplified. Nothing is
 * erased until it ends, because the algebra remembers values. */
#include "tensor/tensor.h"

typedef struct {
  Builder *b; /* before the op at hand */
  Algebra *algebra;
  Ops needless; /* ops with effects that will never show */
  bool on_tensors;
} Simplifier;

static void replace_with(Op op, Value value) {
  if (!SAME(result(op, 0), value))
    mlirValueReplaceAllUsesOfWith(result(op, 0), value);
}

Value uniform_like(Builder *b, Algebra *algebra, Value model, Value scalar) {
  return ktensor_view_as(b, start_view(algebra, scalar, shape_of(algebra, model)), type_of(model));
}

static Value constant_like(Simplifier *s, Value model, Attr element) {
  Type type = type_of(model);
  if (!s->on_tensors || !is_tensor(type))
    return constant(s->b, type, element);
  return uniform_like(s->b, s->algebra, model, constant(s->b, element_of(type), element));
}

static bool fold(Simplifier *s, Op op) {
  Folded folded = result_count(op) == 1 ? fold_elementwise(op) : (Folded){};
  if (!IS_NULL(folded.constant))
    folded.value = constant_like(s, result(op, 0), folded.constant);
  if (!IS_NULL(folded.value))
    replace_with(op, folded.value);
  return !IS_NULL(folded.value);
}

/* Reads each operand as a view at the point of `whole`. */
static bool read_operands(Algebra *algebra, Op op, View whole, View *views) {
  EACH (value, operands_of(algebra->arena, op)) {
    View *view = &views[INDEX(value)];
    *view = whole;
    view->source = value;
    if (!IS_NULL(constant_of(value)))
      continue;
    *view = read_view(algebra, producer(value), whole.at);
    if (!is_understood(*view, producer(value)))
      return false;
  }
  return true;
}

static bool has_only_moved_operands(Op op) {
  for (int i = 0; i < operand_count(op); i++)
    if (!is_movement(producer(operand(op, i))) && IS_NULL(constant_of(operand(op, i))))
      return false;
  return is_tensor(type_of(operand(op, 0)));
}

static void hoist_above_broadcast(Simplifier *s, Op op) {
  Arena *arena = s->b->arena;
  if (!has_only_moved_operands(op))
    return;
  View whole = start_view(s->algebra, NO_VALUE, shape_of(s->algebra, result(op, 0)));
  LIST(View) views = {NEW(arena, View, operand_count(op)), operand_count(op), 0};
  if (!read_operands(s->algebra, op, whole, views.at))
    return;
  Ints repeated = {};
  EACH (variable, whole.at) {
    bool varies = expr_is_constant(variable);
    EACH (view, views)
      varies = varies || view_varies_along(view, variable);
    if (!varies)
      PUSH(arena, repeated, INDEX(variable));
  }
  /* An empty broadcast may have an index that would be out of range if it were not empty. */
  EACH (axis, repeated)
    EACH (view, views)
      if (whole.extents.at[axis]->low < 1 && !stays_in_range(view))
        return;
  if (repeated.count == 0)
    return;
  whole.index = without_axes(arena, whole.at, repeated);
  Values operands = {};
  EACH (view, views) {
    view.at = whole.index;
    view.extents = without_axes(arena, whole.extents, repeated);
    PUSH(arena, operands, ktensor_view(s->b, view));
  }
  EACH (small, reapply(s->b, op, operands)) {
    Value old = result(op, INDEX(small));
    whole.source = small;
    mlirValueReplaceAllUsesOfWith(old, ktensor_view_as(s->b, whole, type_of(old)));
  }
}

static void take_known_branch(Simplifier *s, Op op) {
  int64_t condition;
  if (!match_int(operand(op, 0), &condition))
    return;
  PUSH(s->b->arena, s->needless, op);
  Block taken = body_of(op, condition ? 0 : 1);
  if (IS_NULL(taken))
    return;
  EACH_OP (inner, taken)
    if (effect_of(inner) != TERMINATOR)
      mlirOperationMoveBefore(inner, op);
  EACH (value, yielded_by(s->b->arena, taken))
    mlirValueReplaceAllUsesOfWith(result(op, INDEX(value)), value);
}

static bool always_holds(Simplifier *s, Op check) {
  Value condition = operand(check, 0);
  if (kind_of(check) == CF_ASSERT)
    return expr_is(read_expr(s->algebra, condition), 1);
  Attr known = uniform_constant(condition);
  return !IS_NULL(known) && mlirIntegerAttrGetValueInt(known) != 0;
}

static void simplify_op(Simplifier *s, Op op) {
  OpKind kind = kind_of(op);
  if (effect_of(op) == ELEMENTWISE) {
    if (!fold(s, op) && s->on_tensors)
      hoist_above_broadcast(s, op);
  } else if (kind == CF_ASSERT || kind == KTENSOR_CHECK || kind == KLOOP_CHECK) {
    if (always_holds(s, op))
      PUSH(s->b->arena, s->needless, op);
  } else if (kind == SCF_IF) {
    take_known_branch(s, op);
  } else if (kind == TENSOR_DIM && s->on_tensors) {
    replace_with(op, resolve_size(s->b, s->algebra, op));
  }
}

/* A schedule names values by their positions. */
static bool awaits_tiling(Op op) {
  Op kernel = enclosing(op, KLOOP_KERNEL);
  return !IS_NULL(kernel) && has_attr(kernel, "schedule") && !has_attr(kernel, "form");
}

bool pass_simplify(Context *cx, Op module) {
  Algebra algebra = algebra_in(cx->arena);
  Ops ops = collect_all(cx->arena, module);
  Simplifier s = {.algebra = &algebra, .on_tensors = !has_kernels(ops)};
  EACH (op, ops) {
    if (SAME(op, module) || (!s.on_tensors && awaits_tiling(op)))
      continue;
    Builder b = builder_before(cx, op);
    s.b = &b;
    simplify_op(&s, op);
    s.b = nullptr;
  }
  for (int i = s.needless.count - 1; i >= 0; i--)
    erase_op(s.needless.at[i]);
  erase_dead_ops(cx, module);
  merge_equal_ops(cx, module);
  return true;
}
