/* A stored concatenation is written piece by piece, each by a kernel of its own, so that a piece
 * can be computed straight into its place:
 *
 *   out[j] = select(j >= n, b[j - n], a[j])   ->   out[j] = a[j];  out[n + j] = b[j] */
#include "loop/plan.h"

typedef struct {
  Expr axis, start; /* the select takes its first choice from `start` on */
} Seam;

static bool is_whole_kernel(const Read *read) {
  const Kernel *kernel = kernel_of(read->kernel);
  const Sink *sink = kernel->sinks.at[0];
  return kernel->sinks.count == 1 && kernel->spaces.count == 1 && sink->kind == SINK_STORE &&
         !sink->buffer->overwrites && use_of(sink->operands.at[0]).read == read;
}

static Seam seam_of(Plan *plan, const Read *read) {
  if (kind_of(read->def->op) != ARITH_SELECT || !is_whole_kernel(read) ||
      !worth_storing_in_pieces(read->def))
    return (Seam){};
  Expr condition = formula_at(plan, read->def->operands.at[0], all_current(plan, read->index));
  Exprs axes = condition ? axes_in(plan, EXPRS(condition)) : (Exprs){};
  if (axes.count != 1 || condition->kind != EXPR_NONNEGATIVE)
    return (Seam){};
  Expr axis = axes.at[0], start = expr_sub(axis, condition->terms.at[0].of);
  EACH (variable, start->variables)
    if (!variable->name || output_of(plan, variable_value(variable)).def->kind != DEF_HOST)
      return (Seam){};
  return start->low >= 0 && expr_sub(axis->extent, start)->low >= 0 ? (Seam){axis, start}
                                                                    : (Seam){};
}

bool has_pieces(Plan *plan, const Read *read) { return seam_of(plan, read).axis != nullptr; }

/* A new kernel, which runs first, takes what comes before the seam. */
static void store_first_piece(Plan *plan, const Read *read, Seam seam) {
  Kernel *rest = kernel_of(read->kernel);
  Exprs axes = axes_in(plan, read->index), extents = {};
  EACH (axis, axes)
    PUSH(plan->arena, extents, axis == seam.axis ? seam.start : axis->extent);
  Exprs own = new_axes(plan, extents);
  Sink *sink = NEW(plan->arena, Sink, 1);
  *sink = *rest->sinks.at[0];
  sink->index = all_current(plan, sink->index);
  EACH (position, sink->index)
    sink->index.at[INDEX(position)] = expr_replace(position, axes, own);
  Kernel *first = new_kernel(plan, rest->segment, own);
  first->size = 1;
  first->cut = rest->cut;
  sink->operands = (Uses){};
  PUSH(plan->arena, sink->operands,
       add_read(plan, first, read->def->operands.at[2], sink->index, sink->mask,
                (Demand){.visits = points_in(extents)}));
  PUSH(plan->arena, first->sinks, sink);
  run_after(plan, rest, first);
}

/* Leaves the kernel of `read` with the last piece, and returns whether it did. */
bool split_into_pieces(Plan *plan, Read *read) {
  Seam seam = seam_of(plan, read);
  if (!seam.axis)
    return false;
  store_first_piece(plan, read, seam);
  Exprs shorter = new_axes(plan, EXPRS(expr_sub(seam.axis->extent, seam.start)));
  replace_axis(plan, seam.axis, expr_add(seam.start, shorter.at[0]), shorter);
  read->index = all_current(plan, read->index);
  read->demand.visits = points_of(axes_in(plan, read->index));
  return true;
}
