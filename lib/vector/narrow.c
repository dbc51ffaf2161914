#include "vector/narrow.h"

bool is_free_of_data(const Kernel *kernel, Expr expr) {
  EACH (variable, expr->variables) {
    Value value = variable_value(variable);
    if (is_defined_in(value, kernel->op) && (!IS_NULL(producer(value)) || !variable->extent))
      return false;
  }
  return true;
}

static Value unbroadcast(Value value) {
  while (!IS_NULL(producer_if(value, KVECTOR_BROADCAST)))
    value = operand(producer(value), 0);
  return value;
}

static Expr condition_of(Kernel *kernel, Value tile, int64_t otherwise) {
  Value value = unbroadcast(tile);
  return is_tensor(type_of(value)) ? expr_constant(kernel->algebra, otherwise)
                                   : read_expr(kernel->algebra, value);
}

/* Where no load among the factors of a product is masked to zero. */
static Expr guard_of_product(Kernel *kernel, Value term) {
  Op product = producer(unbroadcast(term));
  Expr guard = expr_constant(kernel->algebra, 1);
  for (int i = 0; i < 2 && (kind_of(product) == ARITH_MULF || kind_of(product) == ARITH_MULI);
       i++) {
    Op source = producer(unbroadcast(operand(product, i)));
    if (kind_of(source) == ARITH_EXTF || kind_of(source) == ARITH_EXTSI ||
        kind_of(source) == ARITH_EXTUI)
      source = producer(operand(source, 0));
    if (is_load(source))
      guard = expr_and(guard, read_expr(kernel->algebra, access_of(source).mask));
  }
  return guard;
}

static bool is_sum(Reduction parts) {
  Op add = mlirBlockGetFirstOperation(parts.merge);
  return parts.terms.count == 1 && (kind_of(add) == ARITH_ADDF || kind_of(add) == ARITH_ADDI) &&
         !SAME(operand(add, 0), operand(add, 1)) && effect_of(next_op(add)) == TERMINATOR;
}

/* Where a term is not the identity. */
static Expr guard_of_term(Kernel *kernel, Value term, Value identity, bool is_summed) {
  Attr wanted = constant_of(unbroadcast(identity));
  Expr guard = expr_constant(kernel->algebra, 1);
  for (;;) {
    Op select = producer_if(unbroadcast(term), ARITH_SELECT);
    if (IS_NULL(select) || IS_NULL(wanted) ||
        !SAME(constant_of(unbroadcast(operand(select, 2))), wanted))
      return is_summed ? expr_and(guard, guard_of_product(kernel, term)) : guard;
    guard = expr_and(guard, condition_of(kernel, operand(select, 0), 1));
    term = operand(select, 1);
  }
}

/* An ordered reduction whose steps are `select term, _, state` does nothing without those terms. */
static bool add_guards_of_steps(Kernel *kernel, Op reduce, Exprs *guards) {
  Reduction parts = reduction_of(kernel->arena, reduce);
  Exprs found = {};
  Value state = operand(terminator_of(parts.merge), 0);
  for (Op select; !IS_NULL(select = producer_if(state, ARITH_SELECT)); state = operand(select, 2)) {
    Value test = operand(select, 0);
    if (!IS_NULL(producer(test)) || !SAME(block_of(test), parts.merge) ||
        SAME(test, argument(parts.merge, 0)) || parts.starts.count > 1)
      return false;
    PUSH(kernel->arena, found,
         condition_of(kernel, parts.terms.at[mlirBlockArgumentGetArgNumber(test) - 1], 1));
  }
  if (!found.count || !SAME(state, argument(parts.merge, 0)))
    return false;
  while (found.count)
    PUSH(kernel->arena, *guards, found.at[--found.count]);
  return true;
}

/* Conditions, one of which holds wherever `sink` has an effect. */
static void add_guards(Kernel *kernel, Op sink, Exprs *guards) {
  Expr guard = expr_constant(kernel->algebra, 1);
  if ((is_reduce(sink) && !has_attr(sink, "ordered")) || is_scan(sink)) {
    Reduction parts = reduction_of(kernel->arena, sink);
    EACH (term, parts.terms)
      if (!is_scan(sink) || INDEX(term) == parts.terms.count - 1)
        PUSH(kernel->arena, *guards,
             guard_of_term(kernel, term, parts.starts.at[INDEX(term)],
                           is_reduce(sink) && is_sum(parts)));
    return;
  }
  if (is_reduce(sink) && add_guards_of_steps(kernel, sink, guards))
    return;
  if (is_store(sink))
    guard = read_expr(kernel->algebra, access_of(sink).mask);
  else if (is_check(sink))
    guard = expr_not(condition_of(kernel, operand(sink, 0), 0));
  PUSH(kernel->arena, *guards, guard);
}

/* The most by which a comparison holds, whatever the `unknown` digits. NULL for other conditions.
 */
static Expr best_margin(Expr condition, Exprs unknown) {
  return condition->kind == EXPR_NONNEGATIVE ? expr_greatest(condition->terms.at[0].of, unknown)
                                             : nullptr;
}

/* One guard may speak of an element, and another of the step that holds it. */
static bool is_in_all(Expr condition, Exprs guards, Exprs unknown) {
  EACH (guard, guards) {
    if (expr_and(guard, condition) == guard)
      continue;
    Expr best = best_margin(condition, unknown);
    bool is_there = false;
    EACH (part, best ? expr_conjuncts(guard) : (Exprs){})
      is_there |= best_margin(part, unknown) == best;
    if (!is_there)
      return false;
  }
  return true;
}

/* Whether each thread has one value of all the data in `expr` before the loop, and need not meet
 * others inside it. */
static bool may_bound_loop(Kernel *kernel, Expr expr, Ops sinks, AxisSet known) {
  if (is_free_of_data(kernel, expr))
    return true;
  AxisSet fixed = known | axes_at(kernel, GRID) | axes_at(kernel, SUBGROUP) | axes_at(kernel, LANE);
  EACH (variable, expr->variables)
    if (!is_free_of_data(kernel, variable) &&
        !is_subset(value_axes(kernel, variable_value(variable)), fixed))
      return false;
  EACH_OP (op, kernel->body)
    if (named_axes(op) && !(SAME(op, sinks.at[0]) && has_attr(op, "ordered")))
      return false;
  return true;
}

LoopRange narrow_loop(Kernel *kernel, int digit, Ops sinks, AxisSet known, bool from_start) {
  Axis axis = kernel->axes.at[digit];
  LoopRange range = {expr_constant(kernel->algebra, 0), axis.extent, {}};
  Exprs guards = {};
  EACH (sink, sinks)
    add_guards(kernel, sink, &guards);
  Exprs unknown = variables_of(kernel, (axes_at(kernel, SERIAL) | tile_axes(kernel)) & ~known &
                                           ~axis_bit(digit));
  EACH (condition, expr_conjuncts(guards.at[0])) {
    if (condition->kind != EXPR_NONNEGATIVE || !is_in_all(condition, guards, unknown) ||
        !may_bound_loop(kernel, condition, sinks, known & ~axis_bit(digit)))
      continue;
    Expr best = best_margin(condition, unknown);
    Expr slope = best ? expr_slope(best, axis.variable) : nullptr;
    if (!slope || !expr_is_constant(slope) || !slope->constant ||
        (from_start && slope->constant > 0))
      continue;
    Expr at_zero = expr_sub(best, expr_mul(slope, axis.variable));
    if (slope->constant < 0)
      range.to = expr_min(range.to, expr_plus(expr_over(at_zero, -slope->constant), 1));
    else
      range.from = expr_max(range.from, expr_times(expr_over(at_zero, slope->constant), -1));
    if (best == condition->terms.at[0].of)
      PUSH(kernel->arena, range.assured, condition);
  }
  return range;
}
