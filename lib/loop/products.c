/* What the cost model asks about matrix products: sums of two factors, each of which misses an axis
 * that the other has. Their tiles span those two axes, and have one point of any other. */
#include "loop/plan.h"

enum { LEAST_SIDE = 32, FACTOR_DEPTH = 2 };

/* Bit `f` says that factor `f` varies along the axis. */
typedef enum { ROWS = 1, COLUMNS = 2, BATCH = 3 } Role;

/* One for each axis of the result. None unless it is a product of at least LEAST_SIDE each way. */
static Ints roles_in(Plan *plan, const Def *sum) {
  const Def *term = sum->operands.at[0].def;
  if (!sum->is_contraction || sum->reduced_count < LEAST_SIDE || term->kind != DEF_ELEMENTWISE ||
      term->operands.count != 2)
    return (Ints){};
  Ints summed = ints_of(plan->arena, sum->op, "axes"), roles = {};
  double sizes[] = {1, 1, 1, 1};
  EACH (extent, term->shape) {
    if (ints_find(summed, INDEX(extent)) >= 0)
      continue;
    int role = 0;
    EACH (factor, term->operands)
      role |= may_vary_along(plan, factor.def, INDEX(extent), FACTOR_DEPTH) << INDEX(factor);
    PUSH(plan->arena, roles, role);
    sizes[role] *= points_in(EXPRS(extent));
  }
  return sizes[ROWS] >= LEAST_SIDE && sizes[COLUMNS] >= LEAST_SIDE ? roles : (Ints){};
}

/* The axis along which a kernel's first store runs in memory, or NULL. */
static Expr stored_axis(Plan *plan, const Kernel *kernel) {
  Exprs index = all_current(plan, kernel->sinks.at[0]->index);
  for (int i = index.count - 1; i >= 0; i--)
    EACH (term, expr_terms(index.at[i]))
      if (term.scale == 1 && is_axis(plan, term.of))
        return term.of;
  return nullptr;
}

bool is_stored_across_batch(Plan *plan, const Def *sum, const Read *read) {
  if (read->def->shape.count != sum->shape.count)
    return false;
  EACH (extent, sum->shape)
    if (extent != read->def->shape.at[INDEX(extent)])
      return false;
  Ints roles = roles_in(plan, sum);
  Expr along =
      roles.count && LAST(roles) != BATCH ? stored_axis(plan, kernel_of(read->kernel)) : nullptr;
  EACH (role, along ? roles : (Ints){})
    if (role == BATCH && exprs_hold(axes_in(plan, EXPRS(read->index.at[INDEX(role)])), along))
      return true;
  return false;
}
