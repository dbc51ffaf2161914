/* Sums and products. Products are multiplied out and terms are sorted, so that equal polynomials
 * are one node. */
#include "index/node.h"

/* Coefficients wrap, as the machine's integers do. */
static int64_t wrapping_sum(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
static int64_t wrapping_product(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

Terms expr_terms(Expr a) {
  if (a->kind == EXPR_SUM || a->kind == EXPR_CONSTANT)
    return a->terms;
  Terms alone = {NEW(a->algebra->arena, Term, 1), 1, 0};
  alone.at[0] = (Term){a, 1};
  return alone;
}

int64_t expr_offset(Expr a) { return a->constant; }

Exprs factors_of(Expr a) {
  Exprs factors = {};
  if (a->kind != EXPR_PRODUCT)
    PUSH(a->algebra->arena, factors, a);
  else
    EACH (term, a->terms)
      PUSH(a->algebra->arena, factors, term.of);
  return factors;
}

void sort_terms(Terms terms) {
  for (int i = 1; i < terms.count; i++) {
    Term moving = terms.at[i];
    int j = i;
    for (; j > 0 && terms.at[j - 1].of->id > moving.of->id; j--)
      terms.at[j] = terms.at[j - 1];
    terms.at[j] = moving;
  }
}

static Expr collect_terms(Algebra *algebra, Terms terms, int64_t constant) {
  int room = 1;
  EACH (term, terms)
    room += term.of->kind == EXPR_SUM ? term.of->terms.count : 1;
  Term storage[room];
  Terms flat = {storage, 0, 0};
  EACH (term, terms) {
    constant = wrapping_sum(constant, wrapping_product(term.scale, term.of->constant));
    if (term.of->kind > EXPR_SUM || term.of->kind == EXPR_VARIABLE)
      flat.at[flat.count++] = term;
    else
      EACH (inner, term.of->terms)
        flat.at[flat.count++] = (Term){inner.of, wrapping_product(inner.scale, term.scale)};
  }
  sort_terms(flat);
  Terms kept = {storage, 0, 0};
  EACH (term, flat) {
    if (kept.count && LAST(kept).of == term.of)
      LAST(kept).scale = wrapping_sum(LAST(kept).scale, term.scale);
    else
      kept.at[kept.count++] = term;
    kept.count -= LAST(kept).scale == 0;
  }
  if (kept.count == 1 && kept.at[0].scale == 1 && constant == 0)
    return kept.at[0].of;
  return intern(algebra, kept.count ? EXPR_SUM : EXPR_CONSTANT, constant, kept);
}

static bool has_terms_of(Expr sum, Expr part) {
  EACH (wanted, expr_terms(part)) {
    bool found = false;
    EACH (term, expr_terms(sum))
      found |= term.of == wanted.of && term.scale == wanted.scale;
    if (!found)
      return false;
  }
  return !expr_is_constant(part);
}

static Expr exchange(Expr sum, Expr low_part, Expr high_part, Expr whole) {
  return sum_of(sum->algebra,
                LIST_OF(Terms, Term, {sum, 1}, {low_part, -1}, {high_part, -1}, {whole, 1}), 0);
}

/* The sum holds weight * (x % c). Each rule takes two terms out and puts one number in.
 *   x % c - x                      ->  -c * (x / c)
 *   x % c + c * (x / c)            ->  x
 *   x % c + c * ((x / c + k) % m)  ->  (x + c * k) % (c * m) */
static Expr join_digit(Expr sum, Expr weight, Expr digit) {
  Expr x = first_of(digit), c = second_of(digit);
  Expr quotient = expr_div(x, c), low_part = expr_mul(weight, digit), above = expr_mul(weight, c);
  Expr opposite = expr_times(expr_mul(weight, x), -1);
  if (has_terms_of(sum, opposite))
    return exchange(sum, low_part, opposite, expr_times(expr_mul(above, quotient), -1));
  if (has_terms_of(sum, expr_mul(above, quotient)))
    return exchange(sum, low_part, expr_mul(above, quotient), expr_mul(weight, x));
  EACH (term, sum->terms)
    EACH (next, factors_of(term.of)) {
      if (next->kind != EXPR_MOD || !has_terms_of(first_of(next), quotient) ||
          !has_terms_of(sum, expr_mul(above, next)))
        continue;
      Expr number = expr_add(x, expr_mul(c, expr_sub(first_of(next), quotient)));
      return exchange(sum, low_part, expr_mul(above, next),
                      expr_mul(weight, expr_mod(number, expr_mul(c, second_of(next)))));
    }
  return nullptr;
}

static Expr join_digits(Expr sum) {
  EACH (term, sum->terms) {
    if (term.of->kind != EXPR_MOD && term.of->kind != EXPR_PRODUCT)
      continue;
    Exprs factors = factors_of(term.of);
    EACH (digit, factors) {
      if (digit->kind != EXPR_MOD)
        continue;
      Expr weight = expr_constant(sum->algebra, term.scale);
      EACH (other, factors)
        weight = INDEX(other) == INDEX(digit) ? weight : expr_mul(weight, other);
      Expr joined = join_digit(sum, weight, digit);
      if (joined)
        return joined;
    }
  }
  return sum;
}

enum { MAX_NESTED_JOINS = 12 };

Expr sum_of(Algebra *algebra, Terms terms, int64_t constant) {
  Expr sum = collect_terms(algebra, terms, constant);
  /* Joining divides, and dividing makes sums. */
  if (sum->kind != EXPR_SUM || sum->terms.count < 2 || algebra->nested_joins == MAX_NESTED_JOINS)
    return sum;
  struct ExprNode *node = (struct ExprNode *)sum;
  if (!node->joined) {
    node->joined = sum;
    algebra->nested_joins++;
    node->joined = join_digits(sum);
    algebra->nested_joins--;
  }
  return node->joined;
}

Expr expr_add(Expr a, Expr b) {
  return sum_of(a->algebra, LIST_OF(Terms, Term, {a, 1}, {b, 1}), 0);
}
Expr expr_sub(Expr a, Expr b) {
  return sum_of(a->algebra, LIST_OF(Terms, Term, {a, 1}, {b, -1}), 0);
}
Expr expr_plus(Expr a, int64_t b) {
  return collect_terms(a->algebra, LIST_OF(Terms, Term, {a, 1}), b);
}
Expr expr_times(Expr a, int64_t b) {
  return collect_terms(a->algebra, LIST_OF(Terms, Term, {a, b}), 0);
}

static Expr multiply_factors(Expr a, Expr b) {
  Terms factors = {};
  EACH (side, EXPRS(a, b))
    EACH (factor, factors_of(side))
      PUSH(a->algebra->arena, factors, (Term){factor, 1});
  sort_terms(factors);
  return intern(a->algebra, EXPR_PRODUCT, 0, factors);
}

Expr expr_mul(Expr a, Expr b) {
  if (expr_is_constant(a) || expr_is_constant(b))
    return expr_is_constant(a) ? expr_times(b, a->constant) : expr_times(a, b->constant);
  Terms terms = LIST_OF(Terms, Term, {a, b->constant}, {expr_plus(b, -b->constant), a->constant});
  EACH (x, expr_terms(a))
    EACH (y, expr_terms(b))
      PUSH(a->algebra->arena, terms,
           (Term){multiply_factors(x.of, y.of), wrapping_product(x.scale, y.scale)});
  return sum_of(a->algebra, terms, 0);
}

Expr expr_product(Algebra *algebra, Exprs factors) {
  Expr product = expr_constant(algebra, 1);
  EACH (factor, factors)
    product = expr_mul(product, factor);
  return product;
}

Expr expr_linearize(Algebra *algebra, Exprs indices, Exprs extents) {
  Expr position = expr_constant(algebra, 0);
  EACH (index, indices)
    position = expr_add(expr_mul(position, extents.at[INDEX(index)]), index);
  return position;
}

Exprs expr_delinearize(Expr position, Exprs extents) {
  Exprs indices = {NEW(position->algebra->arena, Expr, extents.count), extents.count, 0};
  for (int i = extents.count - 1; i >= 0; i--) {
    indices.at[i] = i ? expr_mod(position, extents.at[i]) : position;
    position = i ? expr_div(position, extents.at[i]) : nullptr;
  }
  return indices;
}
