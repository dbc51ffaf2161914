/* Two reads of one value become one read where renaming axes makes their indices equal.
 *
 * Each reduction and each store starts with axes of its own. In a softmax the store reads x[i, j]
 * and the sum reads x[i, r], so r is renamed j. Between two kernels, the same renaming merges them.
 * It is sound wherever no store or reduction ends up with one axis twice. */
#include "loop/plan.h"

typedef struct {
  Plan *plan;
  Kernel *kernel; /* whose limit a split must respect */
  Exprs renamed;
} Renaming;

static bool rename_axis(Renaming *r, Expr from, Expr to) {
  if (from->extent != to->extent)
    return false;
  if (variable_of(r->plan, from)->is_pinned)
    return !variable_of(r->plan, to)->is_pinned && rename_axis(r, to, from);
  replace_axis(r->plan, from, to, EXPRS(to));
  PUSH(r->plan->arena, r->renamed, from);
  return true;
}

static void undo(Renaming *r) {
  EACH (axis, r->renamed)
    variable_of(r->plan, axis)->replacement = nullptr;
}

/* Splits `term` where `other` starts inside it. */
static bool refine(Renaming *r, Term term, Term other) {
  int64_t factor = -other.scale / term.scale;
  return factor > 1 && other.scale % term.scale == 0 &&
         split_axis(r->plan, r->kernel, term.of, expr_constant(&r->plan->algebra, factor));
}

/* One step towards making `difference` zero. Its terms come from either index, by their sign. */
static bool cancel_terms(Renaming *r, Expr difference) {
  Terms terms = expr_terms(difference);
  EACH (term, terms)
    if (!is_axis(r->plan, term.of))
      return false;
  EACH (ours, terms)
    EACH (theirs, terms)
      if (ours.scale > 0 && theirs.scale == -ours.scale && rename_axis(r, theirs.of, ours.of))
        return true;
  EACH (term, terms)
    EACH (other, terms)
      if (refine(r, term, other))
        return true;
  return false;
}

static bool make_equal(Renaming *r, Expr a, Expr b) {
  for (;;) {
    Expr difference = expr_sub(current(r->plan, a), current(r->plan, b));
    if (expr_is(difference, 0))
      return true;
    if (expr_offset(difference) != 0 || !cancel_terms(r, difference))
      return false;
  }
}

static bool keeps_axes_distinct(Plan *plan, Spaces spaces) {
  EACH (space, spaces)
    if (!has_distinct_axes(plan, space))
      return false;
  return true;
}

static void absorb(Plan *plan, Kernel *kernel, Kernel *other) {
  other->merged_into = kernel;
  EXTEND(plan->arena, kernel->sinks, other->sinks);
  EXTEND(plan->arena, kernel->spaces, other->spaces);
  EXTEND(plan->arena, kernel->after, other->after);
  kernel->size += other->size;
  if (!kernel->cut)
    kernel->cut = other->cut;
  EACH (input, other->inputs) {
    bool is_new = true;
    EACH (known, kernel->inputs)
      is_new &= known != input;
    if (is_new)
      PUSH(plan->arena, kernel->inputs, input);
  }
}

static bool can_merge(Plan *plan, Kernel *a, Kernel *b, Spaces spaces) {
  return axes_of_spaces(plan, spaces).count <= MAX_AXES && !why_apart(plan, spaces) &&
         !may_precede(plan, a, b) && !may_precede(plan, b, a);
}

/* On success the two reads have one index, in one kernel. */
bool unify_reads(Plan *plan, const Read *a, const Read *b) {
  Kernel *ours = kernel_of(a->kernel), *theirs = kernel_of(b->kernel);
  if (points_of(axes_in(plan, a->index)) != points_of(axes_in(plan, b->index)))
    return false;
  Spaces spaces = SLICE(ours->spaces, 0, ours->spaces.count);
  if (ours != theirs) {
    if (ours->segment != theirs->segment || !fit_together(plan, ours, theirs))
      return false;
    EXTEND(plan->arena, spaces, theirs->spaces);
  }
  Renaming r = {plan, ours, {}};
  bool unified = true;
  EACH (position, a->index)
    unified = unified && make_equal(&r, position, b->index.at[INDEX(position)]);
  if (!unified || !keeps_axes_distinct(plan, spaces) ||
      (ours != theirs && !can_merge(plan, ours, theirs, spaces))) {
    undo(&r);
    return false;
  }
  if (ours != theirs)
    absorb(plan, ours, theirs);
  return true;
}

/* Reductions that share no input can still share a loop. A chain's plan decides for itself. */
void share_loops(Plan *plan, Kernel *kernel) {
  if (is_product_chain(kernel))
    return;
  Exprs axes = axes_of_spaces(plan, kernel->spaces);
  EACH (axis, axes) {
    EACH (earlier, SLICE(axes, 0, INDEX(axis))) {
      const Variable *target = variable_of(plan, earlier);
      Renaming r = {plan, kernel, {}};
      if (target->replacement || target->is_pinned || variable_of(plan, axis)->is_pinned)
        continue;
      if (rename_axis(&r, axis, earlier) && keeps_axes_distinct(plan, kernel->spaces))
        break;
      undo(&r);
    }
  }
}
