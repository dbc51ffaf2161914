/* Rebuilding an expression with some parts replaced, which simplifies it again. */
#include "index/node.h"

static Expr rebuild(Expr a, Terms terms) {
  static Expr (*const joins[])(Expr, Expr) = {[EXPR_PRODUCT] = expr_mul, [EXPR_DIV] = expr_div,
                                              [EXPR_MOD] = expr_mod,     [EXPR_MIN] = expr_min,
                                              [EXPR_MAX] = expr_max,     [EXPR_XOR] = expr_xor,
                                              [EXPR_AND] = expr_and};
  if (a->kind == EXPR_SUM)
    return sum_of(a->algebra, terms, a->constant);
  Expr whole = terms.at[0].of;
  if (a->kind == EXPR_NONNEGATIVE || a->kind == EXPR_NOT)
    return a->kind == EXPR_NOT ? expr_not(whole) : expr_nonnegative(whole);
  EACH (term, SLICE(terms, 1, terms.count - 1))
    whole = joins[a->kind](whole, term.of);
  return whole;
}

Expr expr_substitute(Expr a, Map *replacements) {
  Expr known = expr_is_constant(a) ? a : map_get(replacements, a);
  if (known || a->kind == EXPR_VARIABLE)
    return known ? known : a;
  Term storage[a->terms.count];
  bool changed = false;
  EACH (term, a->terms) {
    storage[INDEX(term)] = (Term){expr_substitute(term.of, replacements), term.scale};
    changed |= storage[INDEX(term)].of != term.of;
  }
  Expr image = changed ? rebuild(a, (Terms){storage, a->terms.count, 0}) : a;
  map_put(replacements, a, image);
  return image;
}

Expr expr_replace(Expr a, Exprs from, Exprs to) {
  Map replacements = {.arena = a->algebra->arena};
  EACH (old, from)
    map_put(&replacements, old, to.at[INDEX(old)]);
  return expr_substitute(a, &replacements);
}

Expr expr_with_zeros(Expr a, Exprs variables) {
  Map replacements = {.arena = a->algebra->arena};
  EACH (variable, variables)
    map_put(&replacements, variable, expr_constant(a->algebra, 0));
  return expr_substitute(a, &replacements);
}

Expr expr_slope(Expr a, Expr variable) {
  Expr slope = expr_constant(a->algebra, 0);
  EACH (term, expr_terms(a)) {
    if (!expr_depends_on(term.of, variable))
      continue;
    Expr rest = expr_constant(a->algebra, term.scale);
    int powers = 0;
    EACH (factor, factors_of(term.of)) {
      powers += factor == variable;
      rest = factor == variable ? rest : expr_mul(rest, factor);
    }
    if (powers != 1 || expr_depends_on(rest, variable))
      return nullptr;
    slope = expr_add(slope, rest);
  }
  return slope;
}
