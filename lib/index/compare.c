/* Order: symbolic bounds, and the conditions, minima and maxima that they decide. */
#include "index/node.h"

int exprs_find(Exprs list, Expr wanted) {
  EACH (item, list)
    if (item == wanted)
      return INDEX(item);
  return -1;
}

bool expr_depends_on(Expr a, Expr variable) { return exprs_find(a->variables, variable) >= 0; }

bool expr_depends_on_any(Expr a, Exprs variables) {
  EACH (variable, variables)
    if (expr_depends_on(a, variable))
      return true;
  return false;
}

static Expr bound(Expr a, Exprs variables, bool upper);

static Expr numeric_bound(Expr a, bool upper) {
  int64_t value = upper ? a->high : a->low;
  return is_bounded(value) ? expr_constant(a->algebra, value) : nullptr;
}

static Expr bound_of_terms(Expr a, Exprs variables, bool upper) {
  bool is_sum = a->kind == EXPR_SUM;
  Expr total = expr_constant(a->algebra, is_sum ? a->constant : 1);
  EACH (term, a->terms) {
    Expr part = bound(term.of, variables, upper == (term.scale > 0));
    if (!part || (!is_sum && term.of->low < 0))
      return numeric_bound(a, upper);
    total = is_sum ? expr_add(total, expr_times(part, term.scale)) : expr_mul(total, part);
  }
  return total;
}

static Expr bound(Expr a, Exprs variables, bool upper) {
  if (!expr_depends_on_any(a, variables))
    return a;
  Expr x = nullptr, y = nullptr;
  switch (a->kind) {
  case EXPR_VARIABLE:
    x = upper && a->extent ? bound(expr_plus(a->extent, -1), variables, true) : nullptr;
    break;
  case EXPR_SUM:
  case EXPR_PRODUCT:
    return bound_of_terms(a, variables, upper);
  case EXPR_DIV:
    y = expr_depends_on_any(second_of(a), variables) ? nullptr
                                                     : bound(first_of(a), variables, upper);
    x = y ? expr_div(y, second_of(a)) : nullptr;
    break;
  case EXPR_MOD:
    if (upper && !expr_is_constant(second_of(a)))
      x = bound(expr_plus(second_of(a), -1), variables, true);
    break;
  case EXPR_MIN:
  case EXPR_MAX:
    x = bound(first_of(a), variables, upper);
    y = bound(second_of(a), variables, upper);
    x = x && y ? (a->kind == EXPR_MIN ? expr_min : expr_max)(x, y) : nullptr;
    break;
  default:
    break;
  }
  return x ? x : numeric_bound(a, upper);
}

Expr expr_least(Expr a, Exprs variables) { return bound(a, variables, false); }
Expr expr_greatest(Expr a, Exprs variables) { return bound(a, variables, true); }

/* Symbolic bounds are searched by recursion without a memo, so only in shallow expressions. */
enum { MAX_PROOF_DEPTH = 8 };

bool is_nonnegative(Expr a) {
  if (a->low >= 0 || a->high < 0 || a->depth > MAX_PROOF_DEPTH)
    return a->low >= 0;
  /* Indices go to their ends, and sizes stay, so that they can cancel. */
  Exprs indices = {};
  EACH (variable, a->variables)
    if (variable->extent)
      PUSH(a->algebra->arena, indices, variable);
  if (indices.count == a->variables.count)
    return false;
  Expr least = expr_least(a, indices);
  return least && least->low >= 0;
}

static bool is_at_least(Expr a, Expr b) {
  return a->low >= b->high || is_nonnegative(expr_sub(a, b));
}

static Expr intern_sorted(ExprKind kind, Expr a, Expr b) {
  return a->id < b->id ? intern_pair(kind, a, b) : intern_pair(kind, b, a);
}

static Expr extreme(ExprKind kind, Expr a, Expr b) {
  if (expr_is_constant(a) && expr_is_constant(b))
    return (a->constant < b->constant) == (kind == EXPR_MIN) ? a : b;
  if (is_at_least(a, b))
    return kind == EXPR_MIN ? b : a;
  if (is_at_least(b, a))
    return kind == EXPR_MIN ? a : b;
  return intern_sorted(kind, a, b);
}

Expr expr_min(Expr a, Expr b) { return extreme(EXPR_MIN, a, b); }
Expr expr_max(Expr a, Expr b) { return extreme(EXPR_MAX, a, b); }

Expr expr_xor(Expr a, Expr b) {
  if (a == b || (expr_is_constant(a) && expr_is_constant(b)))
    return expr_constant(a->algebra, a->constant ^ b->constant);
  /* Without common bits, it is a sum. */
  bool a_fits = a->low >= 0 && a->high < (b->multiple & -b->multiple);
  bool b_fits = b->low >= 0 && b->high < (a->multiple & -a->multiple);
  if (a_fits || b_fits || expr_is(a, 0) || expr_is(b, 0))
    return expr_add(a, b);
  return intern_sorted(EXPR_XOR, a, b);
}

/* The greatest common divisor of the scales that are at least as large as `scale`. */
static int64_t common_scale_from(Expr a, int64_t scale) {
  int64_t common = 0;
  EACH (term, expr_terms(a))
    if (gcd_of(term.scale, 0) >= gcd_of(scale, 0))
      common = gcd_of(common, term.scale);
  return common;
}

Expr expr_nonnegative(Expr a) {
  Expr complement = expr_plus(expr_times(a, -1), -1);
  if (is_nonnegative(a) || is_nonnegative(complement))
    return expr_constant(a->algebra, is_nonnegative(a));
  /* 8 * x + y >= 0  ->  x >= 0, where y is in [0, 8): a tail's mask is one for a whole vector. */
  Expr coarse, fine;
  EACH (term, expr_terms(a)) {
    int64_t factor = common_scale_from(a, term.scale);
    if (factor > 1 && split_at(a, factor, &coarse, &fine))
      return expr_nonnegative(coarse);
  }
  /* x / c + k >= 0  ->  x + k * c >= 0, and likewise for its complement. */
  EACH (side, EXPRS(a, complement)) {
    Expr inner = expr_plus(side, -side->constant);
    if (inner->kind != EXPR_DIV || !expr_is_constant(second_of(inner)))
      continue;
    Expr holds =
        expr_nonnegative(expr_add(first_of(inner), expr_times(second_of(inner), side->constant)));
    return side == a ? holds : expr_not(holds);
  }
  return intern(a->algebra, EXPR_NONNEGATIVE, 0, LIST_OF(Terms, Term, {a, 1}));
}

/* Undoes that shortening: n - x / c >= 0 where x < c * (n + 1). */
Expr expr_limit(Expr condition, Expr variable) {
  if (condition->kind != EXPR_NONNEGATIVE)
    return nullptr;
  Expr margin = first_of(condition);
  EACH (term, expr_terms(margin))
    if (term.scale == -1 && is_by_constant(term.of, EXPR_DIV) &&
        expr_depends_on(term.of, variable)) {
      int64_t unit = second_of(term.of)->constant;
      margin = expr_plus(expr_times(expr_add(margin, term.of), unit), unit - 1);
      margin = expr_sub(margin, first_of(term.of));
      break;
    }
  Expr limit = expr_plus(expr_add(margin, variable), 1);
  return expr_depends_on(limit, variable) ? nullptr : limit;
}

Expr expr_less(Expr a, Expr b) { return expr_nonnegative(expr_plus(expr_sub(b, a), -1)); }
Expr expr_within(Expr a, Expr extent) {
  return expr_and(expr_nonnegative(a), expr_less(a, extent));
}

Expr expr_equal(Expr a, Expr b) {
  return expr_and(expr_nonnegative(expr_sub(a, b)), expr_nonnegative(expr_sub(b, a)));
}

Expr expr_not(Expr a) {
  if (expr_is_constant(a))
    return expr_constant(a->algebra, !a->constant);
  if (a->kind == EXPR_NOT)
    return first_of(a);
  if (a->kind == EXPR_NONNEGATIVE)
    return expr_less(first_of(a), expr_constant(a->algebra, 0));
  return intern(a->algebra, EXPR_NOT, 0, LIST_OF(Terms, Term, {a, 1}));
}

Exprs expr_conjuncts(Expr a) {
  Exprs parts = {};
  if (a->kind == EXPR_AND)
    EACH (term, a->terms)
      PUSH(a->algebra->arena, parts, term.of);
  else if (!expr_is(a, 1))
    PUSH(a->algebra->arena, parts, a);
  return parts;
}

static bool are_comparisons_of_the_same(Expr a, Expr b) {
  return a->kind == EXPR_NONNEGATIVE && b->kind == EXPR_NONNEGATIVE &&
         a->variables.count == b->variables.count && expr_depends_on_any(a, b->variables);
}

static bool implies(Expr a, Expr b) {
  return a == b ||
         (are_comparisons_of_the_same(a, b) && expr_sub(first_of(b), first_of(a))->low >= 0);
}

static bool excludes(Expr a, Expr b) {
  if (are_comparisons_of_the_same(a, b))
    return expr_add(first_of(a), first_of(b))->high < 0;
  return (a->kind == EXPR_NOT && first_of(a) == b) || (b->kind == EXPR_NOT && first_of(b) == a);
}

Expr expr_and(Expr a, Expr b) {
  if (expr_is_constant(a) || expr_is_constant(b))
    return expr_is(a, 0) || expr_is(b, 1) ? a : b;
  Exprs all = expr_conjuncts(a);
  EXTEND(a->algebra->arena, all, expr_conjuncts(b));
  Terms kept = {};
  EACH (part, all) {
    bool is_implied = false;
    EACH (other, all) {
      if (INDEX(other) < INDEX(part) && excludes(part, other))
        return expr_constant(a->algebra, 0);
      is_implied |= other == part ? INDEX(other) < INDEX(part) : implies(other, part);
    }
    if (!is_implied)
      PUSH(a->algebra->arena, kept, (Term){part, 1});
  }
  sort_terms(kept);
  return kept.count == 1 ? kept.at[0].of : intern(a->algebra, EXPR_AND, 0, kept);
}

Expr expr_or(Expr a, Expr b) { return expr_not(expr_and(expr_not(a), expr_not(b))); }
