/* Integer tensors that are expressions of their own index: iotas, masks, and arithmetic on them.
 * They take no loads, and the algebra can reason about them, so an affine gather is a plain load
 * and a causal mask is a condition on the axes. */
#include "loop/plan.h"

enum { MAX_FORMULA_DEPTH = 12, MAX_FORMULA_TERMS = 16 };

Expr formula_at(Plan *plan, Output output, Exprs index) {
  const Def *def = output.def;
  Exprs from = {}, to = {};
  EACH (variable, def->formula ? def->at : from) {
    if (!expr_is_constant(variable)) {
      PUSH(plan->arena, from, variable);
      PUSH(plan->arena, to, index.at[INDEX(variable)]);
    }
  }
  return from.count > 0 ? expr_replace(def->formula, from, to) : def->formula;
}

static Expr pick(Type type, Expr condition, Expr if_true, Expr if_false) {
  if (expr_is_constant(condition))
    return condition->constant ? if_true : if_false;
  if (!is_bool(type) || !if_true || !if_false)
    return nullptr;
  return expr_or(expr_and(condition, if_true), expr_and(expr_not(condition), if_false));
}

static Expr elementwise_formula(Plan *plan, const Def *def) {
  Exprs operands = {};
  EACH (operand, def->operands) {
    PUSH(plan->arena, operands, formula_at(plan, operand, def->at));
    if (!LAST(operands))
      return nullptr;
  }
  Expr first = operands.at[0];
  switch (kind_of(def->op)) {
  case ARITH_SELECT:
    return pick(def->elements.at[0], first, operands.at[1], operands.at[2]);
  case ARITH_EXTSI:
  case ARITH_INDEX_CAST:
  case ARITH_TRUNCI:
    return is_bool(type_of(operand(def->op, 0))) || is_bool(def->elements.at[0]) ? nullptr : first;
  case MATH_ABSI:
    return is_bool(def->elements.at[0])
               ? nullptr
               : expr_max(expr_max(first, expr_times(first, -1)), expr_constant(&plan->algebra, 0));
  case ARITH_EXTUI:
  case ARITH_INDEX_CASTUI:
    return first->low >= 0 && !is_bool(def->elements.at[0]) ? first : nullptr;
  default:
    return operands.count == 2 ? expr_of_binary(def->op, first, operands.at[1]) : nullptr;
  }
}

static Expr view_formula(Plan *plan, const Def *def) {
  View view = read_view(&plan->algebra, def->op, def->at);
  Expr fill = expr_is(view.valid, 1) ? nullptr : def->operands.at[1].def->formula;
  return pick(def->elements.at[0], view.valid, formula_at(plan, def->operands.at[0], view.index),
              fill);
}

/* The algebra's integers never wrap. Those of a narrow type must be shown not to. */
static bool fits(Expr formula, Type type) {
  if (formula->depth > MAX_FORMULA_DEPTH || formula->terms.count > MAX_FORMULA_TERMS)
    return false;
  if (is_bool(type))
    return true;
  int64_t limit = INT64_C(1) << min_of(bits_of(type) - 1, 61);
  if (formula->low >= -limit && formula->high < limit)
    return true;
  EACH (term, expr_terms(formula))
    if (term.of->kind != EXPR_VARIABLE || term.scale > INT32_MAX || term.scale < INT32_MIN)
      return false;
  return is_index(type) && formula->constant <= INT32_MAX && formula->constant >= INT32_MIN;
}

/* A scalar `index` is an expression even where a kernel computes it: it is then a variable. */
static void find_scalar_formula(Plan *plan, Def *def) {
  Type type = def->elements.at[0];
  if (!is_index(type) && !(is_bool(type) && def->kind == DEF_HOST))
    return;
  def->formula = read_expr(&plan->algebra, def->value);
  if (def->kind != DEF_HOST && is_index_arithmetic(&plan->algebra, def->value))
    def->kind = DEF_FORMULA;
}

void find_formula(Plan *plan, Def *def) {
  Type type = def->elements.at[0];
  int64_t known;
  if (is_float(type) || def->elements.count > 1)
    return;
  if (def->kind == DEF_CONSTANT) {
    if (match_int(def->value, &known) && known > -UNBOUNDED && known < UNBOUNDED)
      def->formula = expr_constant(&plan->algebra, known);
    return;
  }
  if (!is_tensor(type_of(def->value))) {
    find_scalar_formula(plan, def);
    return;
  }
  bool is_iota = kind_of(def->op) == KTENSOR_IOTA;
  if (!is_iota && ((def->kind != DEF_VIEW && def->kind != DEF_ELEMENTWISE) ||
                   !def->operands.at[0].def->formula))
    return;
  def->at = point_in(&plan->algebra, def->shape);
  Expr formula = is_iota                 ? def->at.at[int_of(def->op, "axis", 0)]
                 : def->kind == DEF_VIEW ? view_formula(plan, def)
                                         : elementwise_formula(plan, def);
  if (formula && fits(formula, type) && !(is_iota && is_bool(type))) {
    def->formula = formula;
    def->kind = DEF_FORMULA;
  }
}
