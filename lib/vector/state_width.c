#include "vector/state_width.h"

#include "machine/machine.h"

/* The extension that commutes with a merge, or OTHER_OP. */
static OpKind extension_for(Op merge) {
  switch (kind_of(merge)) {
  case ARITH_ADDI:
  case ARITH_MULI:
  case ARITH_MAXUI:
  case ARITH_MINUI:
    return ARITH_EXTUI;
  case ARITH_MAXSI:
  case ARITH_MINSI:
    return ARITH_EXTSI;
  default:
    return OTHER_OP;
  }
}

/* The term without the mask that gives the identity in a tail. */
static Value unmasked(Value term, Value identity) {
  Op select = producer_if(term, ARITH_SELECT);
  return !IS_NULL(select) && SAME(operand(select, 2), identity) ? operand(select, 1) : term;
}

/* The mask stays outermost, where it narrows loops. */
static Value masked_like(Builder *b, Value old, Value old_identity, Value term, Value identity) {
  return SAME(unmasked(old, old_identity), old)
             ? term
             : choose(b, operand(producer(old), 0), term, identity);
}

static bool is_one_op(Context *cx, Op reduce) {
  Block body = body_of(reduce, 0);
  Op merge = mlirBlockGetFirstOperation(body);
  return !has_attr(reduce, "ordered") && SAME(next_op(merge), terminator_of(body)) &&
         !captures_of(cx->arena, reduce).count &&
         SAME(operand(terminator_of(body), 0), result(merge, 0));
}

/* The state gets the type of `start`. */
static void change_state(Context *cx, Op op, Value start, OpKind extension, OpKind truncation) {
  Type narrow = type_of(result(op, 0)), wide = type_of(start);
  Block body = body_of(op, 0);
  Op merge = mlirBlockGetFirstOperation(body);
  Builder before = builder_before(cx, op), after = builder_after(cx, op);
  Value term = operand(op, 0);
  Value widened = convert(&before, extension, unmasked(term, operand(op, 1)), wide);
  mlirOperationSetOperand(op, 0, masked_like(&before, term, operand(op, 1), widened, start));
  mlirOperationSetOperand(op, 1, start);
  remove_attr(merge, "overflowFlags");
  EACH (value, VALUES(argument(body, 0), argument(body, 1), result(merge, 0), result(op, 0)))
    mlirValueSetType(value, wide);
  Value narrowed = convert(&after, truncation, result(op, 0), narrow);
  Op last = producer(narrowed);
  mlirValueReplaceAllUsesExcept(result(op, 0), narrowed, 1, &last);
}

static void widen_reduction(Context *cx, Op op) {
  Type narrow = type_of(result(op, 0));
  OpKind extension = extension_for(mlirBlockGetFirstOperation(body_of(op, 0)));
  int64_t identity;
  if (extension == OTHER_OP || !mlirTypeIsAInteger(narrow) || bits_of(narrow) < 8 ||
      bits_of(narrow) >= 32 || !is_one_op(cx, op) || !match_int(operand(op, 1), &identity))
    return;
  if (extension == ARITH_EXTUI)
    identity &= (INT64_C(1) << bits_of(narrow)) - 1;
  Builder before = builder_before(cx, op);
  change_state(cx, op, int_constant(&before, int_type(cx, 32), identity), extension, ARITH_TRUNCI);
}

/* An extreme of narrow floats is one of them, so it need not be rounded at each step. */
static void widen_extreme(Context *cx, Op op) {
  Type narrow = type_of(result(op, 0)), wide = float_type(cx, 32);
  Block body = body_of(op, 0);
  Op merge = mlirBlockGetFirstOperation(body);
  double identity;
  EACH (user, users_of(cx->arena, result(op, 0)))
    if (kind_of(user) == KVECTOR_FILL)
      return;
  if (ints_find(INTS(ARITH_MAXIMUMF, ARITH_MAXNUMF, ARITH_MINIMUMF, ARITH_MINNUMF),
                kind_of(merge)) < 0 ||
      bits_of(narrow) >= 32 || !is_one_op(cx, op) || !match_float(operand(op, 1), &identity))
    return;
  Builder before = builder_before(cx, op);
  change_state(cx, op, float_constant(&before, wide, identity), ARITH_EXTF, ARITH_TRUNCF);
}

/* The values of a merge that hold one part of its state, if it only orders them and picks one. */
static Values picked_values(Arena *arena, Reduction parts, int part) {
  Value a = argument(parts.merge, part), b = argument(parts.merge, parts.starts.count + part);
  Op pick = producer_if(operand(terminator_of(parts.merge), part), ARITH_SELECT);
  Ops users = users_of(arena, a);
  EXTEND(arena, users, users_of(arena, b));
  EACH (user, users) {
    bool orders = kind_of(user) == ARITH_CMPI && int_of(user, "predicate", 0) < ULT;
    if (!orders && !SAME(user, pick))
      return (Values){};
    for (int i = operand_count(user) - 2; i < operand_count(user); i++)
      if (!SAME(operand(user, i), a) && !SAME(operand(user, i), b))
        return (Values){};
  }
  Values values = {};
  if (!IS_NULL(pick) && SAME(mlirOperationGetBlock(pick), parts.merge) &&
      has_one_use(result(pick, 0)) && (SAME(operand(pick, 1), a) || SAME(operand(pick, 1), b)))
    EXTEND(arena, values, VALUES(a, b, result(pick, 0)));
  return values;
}

static void narrow_position(Kernel *kernel, Op op, int part) {
  Context *cx = kernel->cx;
  Reduction parts = reduction_of(cx->arena, op);
  Value term = parts.terms.at[part], identity = parts.starts.at[part],
        found = parts.results.at[part];
  Op cast = producer_if(unmasked(term, identity), ARITH_INDEX_CAST);
  if (IS_NULL(cast) || is_index(type_of(term)) || bits_of(type_of(term)) <= 32)
    return;
  Expr position = read_expr(kernel->algebra, operand(cast, 0));
  Values inside = picked_values(cx->arena, parts, part);
  int64_t none;
  if (position->low < 0 || position->high >= INT32_MAX || !match_int(identity, &none) ||
      none < INT32_MAX || !inside.count)
    return;
  Type narrow = int_type(cx, 32), wide = type_of(term);
  Builder before = builder_before(cx, op), after = builder_after(cx, producer(found));
  Value start = int_constant(&before, narrow, INT32_MAX);
  parts.terms.at[part] =
      masked_like(&before, term, identity, resize_int(&before, operand(cast, 0), narrow), start);
  parts.starts.at[part] = start;
  mlirOperationSetOperand(op, 0, pack(&before, parts.terms));
  mlirOperationSetOperand(op, 1, pack(&before, parts.starts));
  EXTEND(cx->arena, inside, VALUES(found));
  EACH (value, inside)
    mlirValueSetType(value, narrow);
  mlirValueSetType(result(op, 0), type_of(operand(op, 1)));
  Value is_none = compare_ints(&after, EQ, found, start),
        extended = resize_int(&after, found, wide);
  Op own[] = {producer(is_none), producer(extended)};
  mlirValueReplaceAllUsesExcept(found, choose(&after, is_none, identity, extended), COUNT(own),
                                own);
}

void fit_state_widths(Context *cx, Op op) {
  Kernel *kernel = nullptr;
  EACH (reduce, collect(cx->arena, op, KLOOP_REDUCE)) {
    int count = reduction_of(cx->arena, reduce).results.count;
    if (count == 1 && cx->machine->max_threads > 1)
      widen_reduction(cx, reduce);
    else if (count == 1)
      widen_extreme(cx, reduce);
    for (int part = 0; count > 1 && !has_attr(reduce, "ordered") && part < count; part++) {
      kernel = kernel ? kernel : read_kernel(cx, op);
      narrow_position(kernel, reduce, part);
    }
  }
}
