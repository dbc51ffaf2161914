/* The index algebra: hash-consed integer expressions that know their bounds and divisibility.
 *
 * Equal expressions are one pointer, and every constructor simplifies. Sums are polynomials over
 * the other kinds. Conditions are expressions whose value is 0 or 1. Arithmetic is on integers that
 * are taken never to overflow. */
#pragma once

#include "support/map.h"

typedef enum {
  EXPR_CONSTANT,
  EXPR_VARIABLE,
  EXPR_SUM,     /* constant + the sum of scale * of, over the terms */
  EXPR_PRODUCT, /* of the terms, none of which is a sum or a product */
  EXPR_DIV,     /* rounds down; the divisor is positive wherever the value matters */
  EXPR_MOD,     /* in [0, divisor) */
  EXPR_MIN,
  EXPR_MAX,
  EXPR_XOR,
  EXPR_NONNEGATIVE, /* its one term >= 0: every comparison takes this form */
  EXPR_AND,
  EXPR_NOT,
} ExprKind;

typedef const struct ExprNode *Expr;
typedef LIST(Expr) Exprs;
#define EXPRS(...) LIST_OF(Exprs, Expr, __VA_ARGS__)

typedef struct {
  Expr of;
  int64_t scale; /* 1 outside sums */
} Term;
typedef LIST(Term) Terms;

/* Starts as `Algebra algebra = algebra_in(arena)`, and must not move once it has expressions. */
typedef struct Algebra {
  Arena *arena;
  Map nodes;
  Map values; /* what has been read from the IR */
  int next_id, nested_joins;
} Algebra;

constexpr int64_t UNBOUNDED = INT64_C(1) << 62; /* bounds stop here, and then say nothing */

struct ExprNode {
  ExprKind kind;
  int64_t constant;
  Terms terms;
  int64_t low, high; /* inclusive */
  int64_t multiple;  /* it is a multiple of this; 0 for the constant 0 */
  int depth;
  int id; /* in order of creation, which is the order of terms */
  Algebra *algebra;
  Exprs variables;  /* that it holds, by id */
  const void *name; /* a variable's identity: the `ptr` of its IR value, if it has one */
  Expr extent;      /* a variable is below this, if it is not NULL */
  Expr joined;      /* a sum's simplest form, once that is known */
};

Algebra algebra_in(Arena *arena);

Expr expr_constant(Algebra *algebra, int64_t value);
/* New variables. One that can take a single value is that constant. */
Expr expr_variable(Algebra *algebra, const void *name, int64_t low, int64_t high);
Expr expr_below(const void *name, Expr extent); /* in [0, extent) */

Expr expr_add(Expr a, Expr b);
Expr expr_sub(Expr a, Expr b);
Expr expr_mul(Expr a, Expr b);
Expr expr_div(Expr a, Expr b);
Expr expr_mod(Expr a, Expr b);
Expr expr_ceil_div(Expr a, Expr b);
Expr expr_min(Expr a, Expr b);
Expr expr_max(Expr a, Expr b);
Expr expr_xor(Expr a, Expr b);
/* The same, with a constant. */
Expr expr_plus(Expr a, int64_t b);
Expr expr_times(Expr a, int64_t b);
Expr expr_over(Expr a, int64_t b);
Expr expr_modulo(Expr a, int64_t b);

Expr expr_nonnegative(Expr a);
Expr expr_less(Expr a, Expr b);
Expr expr_equal(Expr a, Expr b);
Expr expr_within(Expr a, Expr extent); /* 0 <= a < extent */
Expr expr_and(Expr a, Expr b);
Expr expr_or(Expr a, Expr b);
Expr expr_not(Expr a);

static inline bool expr_is_constant(Expr a) { return a->kind == EXPR_CONSTANT; }
static inline bool expr_is(Expr a, int64_t value) {
  return expr_is_constant(a) && a->constant == value;
}
int exprs_find(Exprs list, Expr wanted); /* or -1 */
bool expr_depends_on(Expr a, Expr variable);
bool expr_depends_on_any(Expr a, Exprs variables);
/* The terms of any expression seen as a sum, and the constant that goes with them. */
Terms expr_terms(Expr a);
int64_t expr_offset(Expr a);
/* The conditions that an AND joins; any other condition alone; none for true. */
Exprs expr_conjuncts(Expr a);
/* What `a` gains when `variable` gains 1, or NULL if `a` is not linear in it. */
Expr expr_slope(Expr a, Expr variable);
/* The n for which `condition` says `variable` < n, or NULL if none is found. */
Expr expr_limit(Expr condition, Expr variable);
/* Bounds of `a` in which `variables` no longer appear, or NULL if none is found. */
Expr expr_least(Expr a, Exprs variables);
Expr expr_greatest(Expr a, Exprs variables);

/* Replaces each expression that is a key of `replacements`, usually a variable. Results are added
 * to the map, so that one map serves many calls. */
Expr expr_substitute(Expr a, Map *replacements);
Expr expr_replace(Expr a, Exprs from, Exprs to);
Expr expr_with_zeros(Expr a, Exprs variables); /* in their places */

/* Row-major positions. */
Expr expr_product(Algebra *algebra, Exprs factors);
Expr expr_linearize(Algebra *algebra, Exprs indices, Exprs extents);
Exprs expr_delinearize(Expr position, Exprs extents);

const char *expr_text(Expr a);
