/* What the files of the algebra share. */
#pragma once

#include "index/expr.h"

/* The one node with these parts. It simplifies nothing, but gives a constant if the bounds meet. */
Expr intern(Algebra *algebra, ExprKind kind, int64_t constant, Terms terms);
Expr intern_pair(ExprKind kind, Expr a, Expr b);
/* Collects like terms, and joins the digits of one number again. */
Expr sum_of(Algebra *algebra, Terms terms, int64_t constant);
/* The factors of a product; anything else is its own. */
Exprs factors_of(Expr a);
void sort_terms(Terms terms);
bool is_nonnegative(Expr a);

/* Writes `a` as factor * *coarse + *fine, with *fine in [0, factor), if its terms allow. */
bool split_at(Expr a, int64_t factor, Expr *coarse, Expr *fine);

static inline Expr first_of(Expr a) { return a->terms.at[0].of; }
static inline Expr second_of(Expr a) { return a->terms.at[1].of; }
static inline int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline bool is_bounded(int64_t bound) { return -UNBOUNDED < bound && bound < UNBOUNDED; }

static inline bool is_by_constant(Expr a, ExprKind kind) {
  return a->kind == kind && expr_is_constant(second_of(a));
}
