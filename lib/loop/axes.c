/* A kernel's axes are variables of the algebra, and they change while the kernel grows: one is
 * split where a view would divide it, and two become one where that makes two reads equal. The old
 * variable keeps a replacement, so nothing is rewritten until it is next looked at. */
#include "loop/plan.h"

enum {
  SPARE_AXES = 6,     /* that splitting leaves for reductions */
  DIVISION_DEPTH = 4, /* how far into an index to look for a division */
};

Variable *variable_of(Plan *plan, Expr expr) { return map_get(&plan->variables, expr); }

static Variable *add_variable(Plan *plan, Expr expr) {
  Variable *variable = NEW(plan->arena, Variable, 1);
  map_put(&plan->variables, expr, variable);
  return variable;
}

Exprs new_axes(Plan *plan, Exprs extents) {
  Exprs axes = point_in(&plan->algebra, extents);
  EACH (axis, axes)
    if (!expr_is_constant(axis))
      add_variable(plan, axis);
  return axes;
}

Expr new_data_variable(Plan *plan, Use data, int64_t low, int64_t high) {
  Expr expr = expr_variable(&plan->algebra, nullptr, low, high);
  if (!expr_is_constant(expr))
    *add_variable(plan, expr) = (Variable){.data = data, .parts = axes_of_read(plan, data.read)};
  return expr;
}

bool is_axis(Plan *plan, Expr expr) {
  Variable *variable = variable_of(plan, expr);
  return variable && !variable->data.read;
}

/* Returns whether none of them was in the list already. */
static bool gather_axes(Plan *plan, Exprs exprs, Exprs *axes) {
  bool all_new = true;
  EACH (expr, exprs) {
    EACH (name, expr->variables) {
      Variable *variable = variable_of(plan, name);
      if (!variable)
        continue;
      if (variable->replacement || variable->data.read)
        all_new &= gather_axes(plan, variable->parts, axes);
      else if (exprs_hold(*axes, name))
        all_new = false;
      else
        PUSH(plan->arena, *axes, name);
    }
  }
  return all_new;
}

Exprs axes_in(Plan *plan, Exprs exprs) {
  Exprs axes = {};
  gather_axes(plan, exprs, &axes);
  return axes;
}

Exprs axes_of_read(Plan *plan, const Read *read) {
  Exprs axes = axes_in(plan, read->index);
  gather_axes(plan, EXPRS(read->mask), &axes);
  return axes;
}

Exprs axes_of_spaces(Plan *plan, Spaces spaces) {
  Exprs axes = {};
  EACH (space, spaces) {
    gather_axes(plan, space.kept, &axes);
    gather_axes(plan, space.reduced, &axes);
  }
  return axes;
}

bool has_distinct_axes(Plan *plan, Space space) {
  Exprs axes = {};
  return gather_axes(plan, space.kept, &axes) && gather_axes(plan, space.reduced, &axes);
}

Expr current(Plan *plan, Expr expr) {
  Exprs from = {}, to = {};
  EACH (name, expr->variables) {
    Variable *variable = variable_of(plan, name);
    if (variable && variable->replacement) {
      PUSH(plan->arena, from, name);
      PUSH(plan->arena, to, current(plan, variable->replacement));
    }
  }
  return from.count > 0 ? expr_replace(expr, from, to) : expr;
}

Exprs all_current(Plan *plan, Exprs exprs) {
  Exprs now = {};
  EACH (expr, exprs)
    PUSH(plan->arena, now, current(plan, expr));
  return now;
}

void pin_axes(Plan *plan, Exprs axes) {
  EACH (axis, axes_in(plan, axes))
    variable_of(plan, axis)->is_pinned = true;
}

void replace_axis(Plan *plan, Expr axis, Expr replacement, Exprs parts) {
  Variable *variable = variable_of(plan, axis);
  variable->replacement = replacement;
  variable->parts = axes_in(plan, parts);
}

bool split_axis(Plan *plan, Kernel *kernel, Expr axis, Expr inner_extent) {
  if (variable_of(plan, axis)->is_pinned || inner_extent->high <= 1 ||
      inner_extent == axis->extent || !expr_is(expr_mod(axis->extent, inner_extent), 0) ||
      axes_of_spaces(plan, kernel_of(kernel)->spaces).count >= MAX_AXES - SPARE_AXES)
    return false;
  Exprs parts = new_axes(plan, EXPRS(expr_div(axis->extent, inner_extent), inner_extent));
  replace_axis(plan, axis, expr_add(expr_mul(parts.at[0], inner_extent), parts.at[1]), parts);
  return true;
}

/* (scale * axis + ...) / divisor  is linear once the axis is split at divisor / scale. */
static bool split_for_division(Plan *plan, Kernel *kernel, Expr expr, int depth) {
  if (depth == 0)
    return false;
  if (expr->kind == EXPR_DIV || expr->kind == EXPR_MOD) {
    Expr divisor = expr->terms.at[1].of;
    EACH (term, expr_terms(expr->terms.at[0].of)) {
      int64_t scale = max_of(term.scale, -term.scale);
      if (is_axis(plan, term.of) && divisor->multiple % scale == 0 &&
          split_axis(plan, kernel, term.of, expr_over(divisor, scale)))
        return true;
    }
  }
  EACH (term, expr->terms)
    if (split_for_division(plan, kernel, term.of, depth - 1))
      return true;
  return false;
}

typedef struct {
  Expr axis; /* NULL if the condition is not a constant bound on one static axis */
  int64_t first, last;
} Range;

static Range range_where(Plan *plan, Expr condition) {
  if (condition->kind != EXPR_NONNEGATIVE)
    return (Range){};
  Terms terms = expr_terms(condition->terms.at[0].of);
  Expr axis = terms.at[0].of;
  if (terms.count != 1 || !is_axis(plan, axis) || !expr_is_constant(axis->extent))
    return (Range){};
  int64_t offset = expr_offset(condition->terms.at[0].of);
  if (terms.at[0].scale == 1)
    return (Range){axis, -offset, axis->high};
  return terms.at[0].scale == -1 ? (Range){axis, 0, offset} : (Range){};
}

/* The halves of a concatenation often read the same elements, which shows once an axis tells them
 * apart. */
static bool split_into_halves(Plan *plan, Kernel *kernel, Expr valid) {
  EACH (condition, expr_conjuncts(valid)) {
    Range range = range_where(plan, condition);
    int64_t length = range.last - range.first + 1;
    if (range.axis && expr_is(range.axis->extent, 2 * length) &&
        split_axis(plan, kernel, range.axis, expr_constant(&plan->algebra, length)))
      return true;
  }
  return false;
}

/* Returns whether it split an axis, after which the view must be read again. */
bool split_for_view(Plan *plan, Kernel *kernel, View view) {
  EACH (position, view.index)
    if (split_for_division(plan, kernel, position, DIVISION_DEPTH))
      return true;
  return split_into_halves(plan, kernel, view.valid);
}

/* Where `condition` leaves an axis one value, the index need not depend on that axis. */
Exprs index_given(Plan *plan, Exprs index, Expr condition) {
  Map known = {.arena = plan->arena};
  EACH (conjunct, expr_conjuncts(condition)) {
    Range range = range_where(plan, conjunct);
    if (range.axis && range.first == range.last)
      map_put(&known, range.axis, expr_constant(&plan->algebra, range.first));
  }
  if (!known.entries)
    return index;
  Exprs simpler = {};
  EACH (position, index)
    PUSH(plan->arena, simpler, expr_substitute(position, &known));
  return simpler;
}
