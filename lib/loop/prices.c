/* The sizes and prices that fusion goes by. Work is counted in simple ops. The walk asks about an
 * op before it has seen what lies behind it, so each op has a summary from a forward pass, and a
 * short search prices its recomputation. */
#include "loop/cost.h"

#include <math.h>

enum { GUESSED_EXTENT = 1024 };

/* Sizes */

static double estimate(Expr expr) {
  double value = GUESSED_EXTENT;
  if (expr->kind == EXPR_SUM || expr->kind == EXPR_PRODUCT) {
    value = expr->kind == EXPR_SUM ? (double)expr->constant : 1;
    EACH (term, expr->terms)
      value = expr->kind == EXPR_SUM ? value + (double)term.scale * estimate(term.of)
                                     : value * estimate(term.of);
  } else if (expr->kind == EXPR_DIV) {
    value = estimate(expr->terms.at[0].of) / fmax(1, estimate(expr->terms.at[1].of));
  } else if (expr->kind == EXPR_MAX) {
    value = fmax(estimate(expr->terms.at[0].of), estimate(expr->terms.at[1].of));
  }
  return fmin(fmax(value, (double)expr->low), (double)expr->high);
}

double points_in(Exprs extents) {
  double points = 1;
  EACH (extent, extents)
    points *= fmax(1, estimate(extent));
  return points;
}

double points_of(Exprs axes) {
  double points = 1;
  EACH (axis, axes)
    points *= points_in(EXPRS(axis->extent));
  return points;
}

double points_read(Plan *plan, const Read *read) { return points_of(axes_of_read(plan, read)); }

/* How many points of its reader share each of its elements. */
double spread_of(Plan *plan, const Read *read) {
  return read->demand.visits / points_read(plan, read);
}

double work_in(Plan *plan, Spaces spaces) {
  double work = 1;
  EACH (space, spaces) {
    double points = points_of(axes_in(plan, space.kept));
    work = fmax(work, space.by ? points * space.by->reduced_count : points);
  }
  return work;
}

double launch_cost(const Machine *machine) {
  return fmax(1 << 14, 128.0 * machine->cores * machine->threads_per_core);
}

/* The price of recomputing */

int bytes_made(const Def *def) {
  int bytes = 0;
  EACH (element, def->elements)
    bytes += bytes_of(element);
  return bytes;
}

/* Whether storing it could never be better than storing its operand. */
bool is_free(const Def *def) {
  switch (def->kind == DEF_ELEMENTWISE ? kind_of(def->op) : OTHER_OP) {
  case ARITH_BITCAST:
  case ARITH_EXTF:
  case ARITH_EXTSI:
  case ARITH_EXTUI:
    return true;
  default:
    return def->kind == DEF_VIEW && !has_attr(def->op, "kopt.padded");
  }
}

static bool is_among(const Def *const *defs, int count, const Def *def) {
  for (int i = 0; i < count; i++)
    if (defs[i] == def)
      return true;
  return false;
}

bool is_broadcast(const Def *def) {
  return def->count > fmax(def->footprint * ONCE, WORKGROUP_POINTS);
}

const Def *own_anchor(const Def *top) {
  const Def *seen[CONE_LIMIT] = {top};
  int count = 1, other_uses = 0;
  for (int next = 0; next < count && top->is_epilogue; next++) {
    EACH (operand, seen[next] == top->anchor ? (Outputs){} : seen[next]->operands) {
      if (operand.def->anchor != top->anchor || !operand.def->is_epilogue)
        continue;
      other_uses--;
      if (is_among(seen, count, operand.def))
        continue;
      if (count == CONE_LIMIT)
        return nullptr;
      seen[count++] = operand.def;
      other_uses += operand.def->uses;
    }
  }
  return top->is_epilogue && other_uses == 0 ? top->anchor : nullptr;
}

double ops_in(const Def *def) {
  if (is_free(def) || def->kind != DEF_ELEMENTWISE)
    return 0;
  switch (kind_of(def->op)) {
  case MATH_ABSF:
  case MATH_ABSI:
  case MATH_COPYSIGN:
  case MATH_FMA:
    return 1;
  case ARITH_DIVF:
  case MATH_RSQRT:
  case MATH_SQRT:
    return 8;
  case ARITH_DIVSI:
  case ARITH_DIVUI:
  case ARITH_REMF:
  case ARITH_REMSI:
  case ARITH_REMUI:
    return 20;
  case MATH_COS:
  case MATH_SIN:
  case MATH_TAN:
    return 64; /* with the reduction of large angles */
  default:
    return has_prefix(def->op, "math.") ? 20 : 1;
  }
}

/* Whether a later op needs it too, and makes it worth storing whatever is decided for `top`. */
static bool is_stored_for_others(const Def *def, const Def *top) {
  return def->is_epilogue && def->last_use > top->position && !is_free(def);
}

Cone cone_of(const Def *top) {
  const Def *seen[CONE_LIMIT] = {top};
  Cone cone = {.size = 1};
  for (int next = 0; next < cone.size; next++) {
    const Def *def = seen[next];
    double share = fmin(1, def->count / top->count);
    bool is_shared = def != top && is_stored_for_others(def, top);
    if (is_shared || def->kind == DEF_MEMORY || def->kind >= DEF_REDUCE) {
      cone.loads += share;
      cone.bytes += share * bytes_made(def);
      cone.has_reduction |= !is_shared && def->kind != DEF_MEMORY;
      continue;
    }
    cone.ops += share * ops_in(def);
    EACH (operand, def->operands) {
      if (operand.def->kind >= DEF_MEMORY && cone.size < CONE_LIMIT &&
          !is_among(seen, cone.size, operand.def))
        seen[cone.size++] = operand.def;
    }
  }
  return cone;
}
