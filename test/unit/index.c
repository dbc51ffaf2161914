/* The index algebra against brute force. Random expressions are built twice, through the algebra
 * and as tables of their values at every point, and whatever a node claims must hold at each. */
#include "index/expr.h"

#include <stdio.h>
#include <stdlib.h>

enum { VARIABLES = 5, MAX_POINTS = 1 << 12, POOL = 40, ROUNDS = 300 };

typedef struct {
  Expr expr;
  int64_t values[MAX_POINTS];
} Sample;

static Sample pool[POOL];
static int points, failures;
static uint64_t state = 1;

static int64_t draw(int64_t below) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (int64_t)(state >> 33) % below;
}

static int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static int64_t apply(ExprKind kind, int64_t a, int64_t b) {
  switch (kind) {
  case EXPR_SUM:
    return a + b;
  case EXPR_PRODUCT:
    return a * b;
  case EXPR_DIV:
    return floor_quotient(a, b);
  case EXPR_MOD:
    return a - b * floor_quotient(a, b);
  case EXPR_MIN:
    return min_of(a, b);
  case EXPR_MAX:
    return max_of(a, b);
  case EXPR_XOR:
    return a ^ b;
  case EXPR_NONNEGATIVE:
    return a >= 0;
  case EXPR_NOT:
    return !a;
  default:
    return a && b;
  }
}

static int64_t evaluate(Expr a, int point) {
  if (a->kind == EXPR_VARIABLE)
    return ((const Sample *)a->name)->values[point];
  if (!a->terms.count)
    return a->constant;
  int64_t value = a->terms.at[0].scale * evaluate(a->terms.at[0].of, point);
  EACH (term, SLICE(a->terms, 1, a->terms.count - 1))
    value = apply(a->kind, value, term.scale * evaluate(term.of, point));
  bool is_unary = a->kind == EXPR_NONNEGATIVE || a->kind == EXPR_NOT;
  return is_unary ? apply(a->kind, value, 0) : value + a->constant;
}

static void expect(bool holds, const char *claim, Expr a) {
  if (!holds && failures++ < 10)
    printf("wrong %s: %s\n", claim, expr_text(a));
}

static void check(const Sample *sample) {
  Expr a = sample->expr;
  Exprs indices = EXPRS(pool[2].expr, pool[3].expr);
  Expr least = expr_least(a, indices), greatest = expr_greatest(a, indices);
  Expr limit = expr_limit(a, pool[4].expr);
  for (int p = 0; p < points; p++) {
    int64_t value = sample->values[p];
    expect(!limit || (pool[4].values[p] < evaluate(limit, p)) == value, "limit", a);
    expect(evaluate(a, p) == value, "value", a);
    expect(a->low <= value && value <= a->high, "bounds", a);
    expect(a->multiple ? value % a->multiple == 0 : value == 0, "multiple", a);
    expect(!least || evaluate(least, p) <= value, "least", a);
    expect(!greatest || evaluate(greatest, p) >= value, "greatest", a);
  }
}

/* Two sizes, an index below each, and an index below a constant. */
static void start(Algebra *algebra) {
  int64_t last = 2 + draw(15);
  pool[0].expr = expr_variable(algebra, &pool[0], 1, 4);
  pool[1].expr = expr_variable(algebra, &pool[1], 1, 3);
  pool[2].expr = expr_below(&pool[2], pool[0].expr);
  pool[3].expr = expr_below(&pool[3], pool[1].expr);
  pool[4].expr = expr_below(&pool[4], expr_constant(algebra, last));
  points = 0;
  for (int64_t code = 0; code < 144 * last; code++) {
    int64_t at[] = {1 + code % 4, 1 + code / 4 % 3, code / 12 % 4, code / 48 % 3, code / 144};
    for (int i = 0; i < VARIABLES; i++)
      pool[i].values[points] = at[i];
    points += at[2] < at[0] && at[3] < at[1];
  }
}

static bool combine(Sample *out, ExprKind kind, const Sample *a, const Sample *b) {
  static Expr (*const builders[])(Expr, Expr) = {
      [EXPR_SUM] = expr_add, [EXPR_PRODUCT] = expr_mul,      [EXPR_DIV] = expr_div,
      [EXPR_MOD] = expr_mod, [EXPR_MIN] = expr_min,          [EXPR_MAX] = expr_max,
      [EXPR_XOR] = expr_xor, [EXPR_NONNEGATIVE] = expr_less, [EXPR_AND] = expr_and,
      [EXPR_NOT] = expr_or};
  bool is_logic = kind == EXPR_AND || kind == EXPR_NOT;
  if (((kind == EXPR_DIV || kind == EXPR_MOD) && b->expr->low < 1) ||
      (is_logic && (a->expr->kind < EXPR_NONNEGATIVE || b->expr->kind < EXPR_NONNEGATIVE)))
    return false;
  for (int p = 0; p < points; p++) {
    int64_t x = a->values[p], y = b->values[p];
    out->values[p] = kind == EXPR_NONNEGATIVE ? x < y
                     : kind == EXPR_NOT       ? x || y
                                              : apply(kind, x, y);
  }
  out->expr = builders[kind](a->expr, b->expr);
  return out->expr->low > -100000 && out->expr->high < 100000 && out->expr->depth < 7;
}

static void random_round(Algebra *algebra) {
  static const ExprKind kinds[] = {EXPR_SUM,     EXPR_SUM,     EXPR_SUM, EXPR_SUM, EXPR_PRODUCT,
                                   EXPR_PRODUCT, EXPR_PRODUCT, EXPR_DIV, EXPR_DIV, EXPR_MOD,
                                   EXPR_MOD,     EXPR_MIN,     EXPR_MAX, EXPR_XOR, EXPR_NONNEGATIVE,
                                   EXPR_AND,     EXPR_NOT};
  static const int64_t numbers[] = {-3, -1, 1, 2, 2, 3, 4, 4, 6, 8, 12, 16};
  static Sample number;
  start(algebra);
  for (int count = VARIABLES; count < POOL;) {
    number.expr = expr_constant(algebra, numbers[draw(COUNT(numbers))]);
    for (int p = 0; p < points; p++)
      number.values[p] = number.expr->constant;
    const Sample *a = &pool[draw(count)], *b = draw(2) ? &number : &pool[draw(count)];
    if (combine(&pool[count], kinds[draw(COUNT(kinds))], a, b) &&
        !expr_is_constant(pool[count].expr))
      check(&pool[count++]);
  }
}

/* Reshaping there and back leaves no division, for static and dynamic extents alike. */
static void reshapes_cancel(Algebra *algebra) {
  Exprs extents = {}, indices = {};
  for (int64_t rank = 2 + draw(3); rank > 0; rank--) {
    Expr extent = draw(3) ? expr_constant(algebra, 2 + draw(11))
                          : expr_variable(algebra, nullptr, 0, 1 << 20);
    PUSH(algebra->arena, extents, extent);
    PUSH(algebra->arena, indices, expr_below(nullptr, extent));
  }
  EACH (index, expr_delinearize(expr_linearize(algebra, indices, extents), extents))
    expect(index == indices.at[INDEX(index)], "index", index);
  Expr position = expr_below(nullptr, expr_product(algebra, extents));
  Expr again = expr_linearize(algebra, expr_delinearize(position, extents), extents);
  expect(again == position, "position", again);
}

static void tails_are_uniform(Algebra *algebra) {
  Expr thread = expr_below(nullptr, expr_constant(algebra, 128));
  Expr lane = expr_below(nullptr, expr_constant(algebra, 8));
  Expr index = expr_add(expr_times(thread, 8), lane);
  Expr mask = expr_less(index, expr_constant(algebra, 1000));
  expect(mask == expr_less(thread, expr_constant(algebra, 125)), "mask", mask);
  Expr in_pairs = expr_less(expr_over(index, 2), expr_constant(algebra, 501));
  expect(expr_limit(in_pairs, lane) == expr_plus(expr_times(thread, -8), 1002), "limit", in_pairs);
  expect(expr_is(expr_slope(index, thread), 8), "slope", index);
  expect(!expr_slope(expr_over(index, 3), lane), "slope", index);
}

int main() {
  for (int round = 0; round < ROUNDS; round++) {
    Algebra algebra = algebra_in(arena_create());
    random_round(&algebra);
    reshapes_cancel(&algebra);
    tails_are_uniform(&algebra);
    arena_destroy(algebra.arena);
  }
  return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
