/* Division and remainder. Each rule makes the divisor smaller or the dividend shallower, so the
 * rules end. A digit's canonical form is (x / a) % b. */
#include "index/node.h"

static bool is_small(int64_t a) { return a > -(INT64_C(1) << 31) && a < INT64_C(1) << 31; }

/* a = factor * *multiples + the result, by the scales of its terms. */
static Expr take_multiples(Expr a, int64_t factor, Expr *multiples) {
  Arena *arena = a->algebra->arena;
  Terms taken = {}, left = {};
  EACH (term, expr_terms(a))
    if (term.scale % factor == 0)
      PUSH(arena, taken, (Term){term.of, term.scale / factor});
    else
      PUSH(arena, left, term);
  /* The constant moves so that what is left starts in [0, factor), unless only the bounds of sizes
   * say where it starts: so large a constant would overflow in a product. */
  Expr rest = sum_of(a->algebra, left, a->constant);
  int64_t moved = floor_div(
      is_bounded(rest->low) && is_small(rest->low - rest->constant) ? rest->low : rest->constant,
      factor);
  *multiples = sum_of(a->algebra, taken, moved);
  return expr_plus(rest, -moved * factor);
}

bool split_at(Expr a, int64_t factor, Expr *coarse, Expr *fine) {
  *fine = take_multiples(a, factor, coarse);
  return (*fine)->low >= 0 && (*fine)->high < factor;
}

/* A proper factor of `divisor` at which `a` splits, or 0. */
static int64_t split_below(Expr a, int64_t divisor, Expr *coarse, Expr *fine) {
  EACH (term, expr_terms(a)) {
    int64_t factor = gcd_of(divisor, term.scale);
    if (factor > 1 && factor < divisor && split_at(a, factor, coarse, fine))
      return factor;
  }
  return 0;
}

static Expr divide_rest(Expr a, int64_t c) {
  Expr coarse, fine;
  int64_t factor = split_below(a, c, &coarse, &fine);
  if (factor)
    return expr_over(coarse, c / factor);
  /* (x % (c * m)) / c  ->  (x / c) % m */
  if (is_by_constant(a, EXPR_MOD) && second_of(a)->constant % c == 0)
    return expr_modulo(expr_over(first_of(a), c), second_of(a)->constant / c);
  /* (x / b + k) / c  ->  (x + k * b) / (b * c) */
  Expr inner = expr_plus(a, -a->constant);
  if (inner->kind == EXPR_DIV && is_small(c) && is_small(second_of(inner)->constant)) {
    Expr b = second_of(inner);
    return expr_div(expr_add(first_of(inner), expr_times(b, a->constant)), expr_times(b, c));
  }
  return intern_pair(EXPR_DIV, a, expr_constant(a->algebra, c));
}

Expr expr_over(Expr a, int64_t b) {
  if (b <= 1)
    return a;
  if (expr_is_constant(a))
    return expr_constant(a->algebra, floor_div(a->constant, b));
  Expr multiples, rest;
  return split_at(a, b, &multiples, &rest) ? multiples : expr_add(multiples, divide_rest(rest, b));
}

/* (s * (x % m) + y) % c  ->  (s * x + y) % c, where c divides s * m. */
static Expr drop_inner_remainders(Expr a, int64_t c) {
  Terms terms = {};
  EACH (term, expr_terms(a)) {
    if (term.of->kind == EXPR_MOD &&
        second_of(term.of)->multiple % (c / gcd_of(c, term.scale)) == 0)
      term.of = first_of(term.of);
    PUSH(a->algebra->arena, terms, term);
  }
  return sum_of(a->algebra, terms, a->constant);
}

Expr expr_modulo(Expr a, int64_t b) {
  if (b <= 1 || a->multiple % b == 0)
    return expr_constant(a->algebra, 0);
  if (expr_is_constant(a))
    return expr_constant(a->algebra, a->constant % b + (a->constant % b < 0 ? b : 0));
  Expr multiples, rest, coarse, fine;
  if (split_at(a, b, &multiples, &rest))
    return rest;
  int64_t factor = split_below(rest, b, &coarse, &fine);
  if (factor)
    return expr_add(expr_times(expr_modulo(coarse, b / factor), factor), fine);
  Expr plainer = drop_inner_remainders(rest, b);
  if (plainer->depth < rest->depth)
    return expr_modulo(plainer, b);
  return intern_pair(EXPR_MOD, rest, expr_constant(a->algebra, b));
}

/* One term over another, or NULL if that is not exact. */
static Expr divide_term(Term term, Term by) {
  if (term.scale % by.scale)
    return nullptr;
  Exprs factors = factors_of(term.of);
  EACH (wanted, factors_of(by.of)) {
    int i = 0;
    while (i < factors.count && factors.at[i] != wanted)
      i++;
    if (i == factors.count)
      return nullptr;
    factors.at[i] = factors.at[--factors.count];
  }
  return expr_times(expr_product(term.of->algebra, factors), term.scale / by.scale);
}

/* Long division by a symbolic `b`: a = b * *multiples + the result. */
static Expr take_symbolic_multiples(Expr a, Expr b, Expr *multiples) {
  Term leading = expr_terms(b).at[0];
  EACH (term, expr_terms(b))
    if (factors_of(term.of).count > factors_of(leading.of).count)
      leading = term;
  *multiples = expr_constant(a->algebra, 0);
  EACH (term, leading.scale > 0 ? expr_terms(a) : (Terms){}) {
    Expr part = divide_term(term, leading);
    *multiples = part ? expr_add(*multiples, part) : *multiples;
  }
  return expr_sub(a, expr_mul(b, *multiples));
}

static bool is_remainder(Expr rest, Expr b) {
  return is_nonnegative(rest) && is_nonnegative(expr_plus(expr_sub(b, rest), -1));
}

typedef struct {
  Expr quotient, remainder;
} Division;

static Division divide_by_symbol(Expr a, Expr b) {
  Expr multiples, rest = take_symbolic_multiples(a, b, &multiples);
  if (is_remainder(rest, b))
    return (Division){multiples, rest};
  /* (f * x + y) / (f * m)  ->  x / m, where y is below f. */
  Terms terms = expr_terms(b);
  EACH (factor, terms.count == 1 && !b->constant ? factors_of(terms.at[0].of) : (Exprs){}) {
    Expr coarse, fine = take_symbolic_multiples(a, factor, &coarse);
    Expr m = divide_term(terms.at[0], (Term){factor, 1});
    if (factor != b && factor->low >= 0 && is_remainder(fine, factor))
      return (Division){expr_div(coarse, m), expr_add(expr_mul(factor, expr_mod(coarse, m)), fine)};
  }
  if (rest->low < 0) {
    rest = a;
    multiples = expr_constant(a->algebra, 0);
  }
  Expr quotient = rest->kind == EXPR_DIV ? expr_div(first_of(rest), expr_mul(second_of(rest), b))
                                         : intern_pair(EXPR_DIV, rest, b);
  return (Division){expr_add(multiples, quotient), intern_pair(EXPR_MOD, rest, b)};
}

Expr expr_div(Expr a, Expr b) {
  return expr_is_constant(b) ? expr_over(a, b->constant) : divide_by_symbol(a, b).quotient;
}

Expr expr_mod(Expr a, Expr b) {
  return expr_is_constant(b) ? expr_modulo(a, b->constant) : divide_by_symbol(a, b).remainder;
}

Expr expr_ceil_div(Expr a, Expr b) { return expr_div(expr_plus(expr_add(a, b), -1), b); }
