/* What lies behind each op, from one forward pass: its sizes, and the reductions that it waits for.
 */
#include "loop/plan.h"

#include <math.h>

static void inherit(Def *def, const Def *operand) {
  def->footprint = fmax(def->footprint, fmin(def->count, operand->footprint));
  if (!operand->anchor || operand->depth < def->depth)
    return;
  bool is_epilogue = operand->is_epilogue && def->count <= operand->count * ONCE;
  if (operand->depth > def->depth || is_epilogue > def->is_epilogue) {
    def->depth = operand->depth;
    def->anchor = operand->anchor;
    def->is_epilogue = is_epilogue;
  }
}

static void summarize_reduction(Def *def) {
  const Def *terms = def->operands.at[0].def;
  if (def->kind == DEF_SCAN) {
    def->reduced_count = points_in(EXPRS(def->shape.at[int_of(def->op, "axis", 0)]));
    return;
  }
  double footprint = 0;
  EACH (operand, def->operands)
    footprint = fmax(footprint, operand.def->footprint);
  def->reduced_count = terms->count / def->count;
  def->is_contraction = footprint > 0 && terms->count >= REUSE * footprint;
  def->depth++;
  def->anchor = def;
  def->is_epilogue = true;
}

/* A view's second operand is its padding, and a select may take either of its last two. */
static void trace_reductions(Def *def) {
  bool chooses =
      def->kind == DEF_VIEW || (def->kind == DEF_ELEMENTWISE && kind_of(def->op) == ARITH_SELECT);
  bool is_plain = def->kind == DEF_VIEW || def->kind == DEF_ELEMENTWISE;
  def->is_derived = def->kind == DEF_REDUCE || chooses;
  def->is_repeated = is_plain || def->kind == DEF_CONSTANT || def->kind == DEF_HOST;
  EACH (operand, is_plain ? def->operands : (Outputs){}) {
    if (!chooses)
      def->is_derived |= operand.def->is_derived;
    else if (def->kind == DEF_VIEW || INDEX(operand))
      def->is_derived &= operand.def->is_derived;
    def->is_repeated &= operand.def->is_repeated || operand.def->count * ONCE < def->count;
  }
}

void summarize_defs(Plan *plan) {
  EACH (def, plan->defs) {
    def->count = points_in(def->shape);
    EACH (operand, def->operands)
      inherit(def, operand.def);
    trace_reductions(def);
    if (def->kind == DEF_REDUCE || def->kind == DEF_SCAN)
      summarize_reduction(def);
    if (def->kind == DEF_SCAN || def->kind == DEF_SCATTER)
      def->anchor = nullptr, def->is_epilogue = false;
    if (def->kind >= DEF_MEMORY && def->kind != DEF_VIEW && def->kind != DEF_ELEMENTWISE)
      def->footprint = def->count;
  }
  find_chains(plan);
}
