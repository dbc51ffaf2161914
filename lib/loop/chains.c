/* Which reductions are worth keeping together although one waits for another. This foresees, on
 * tensors, what kopt-merge-reductions will find in the kernel. A wrong guess costs only time.
 *
 * A chain starts at scores, which a reduction makes, and ends at a reduction that leaves nothing of
 * their size. All that lies between is made one tile at a time and never stored. */
#include "loop/plan.h"

enum {
  LONGEST_PATH = 16,
  LARGEST_CHAIN = 64,
  WIDEST_STATE = 256, /* results for each row that stay near while its scores pass */
  LONG_ROW = 1024,
};

static OpKind kind_in(const Def *def) {
  return def->kind == DEF_ELEMENTWISE ? kind_of(def->op) : OTHER_OP;
}
static Def *operand_def(const Def *def, int i) { return def->operands.at[i].def; }

static Def *bare(Def *def) {
  for (int steps = 0; steps < LONGEST_PATH && is_free(def); steps++)
    def = operand_def(def, 0);
  return def;
}

/* The reduction of x that gives c, if `def` is x - c, perhaps scaled. */
static Def *center_in(Def *def) {
  if (kind_in(def) == ARITH_MULF || kind_in(def) == ARITH_DIVF)
    def = operand_def(def, !operand_def(def, 0)->anchor);
  Def *center = kind_in(def) == ARITH_SUBF ? operand_def(def, 1)->anchor : nullptr;
  return center && operand_def(center, 0) == operand_def(def, 0) &&
                 bits_of(def->elements.at[0]) >= 32
             ? center
             : nullptr;
}

static bool is_exponential(const Def *def) {
  return kind_in(def) == MATH_EXP || kind_in(def) == MATH_EXP2;
}

/* The maximum behind weights that may have been divided, rounded and moved about. */
static Def *maximum_behind(Def *weights) {
  for (int steps = 0; steps < LONGEST_PATH; steps++) {
    weights = bare(weights);
    OpKind kind = kind_in(weights);
    if (is_exponential(weights))
      return center_in(bare(operand_def(weights, 0)));
    if (kind != ARITH_TRUNCF && kind != ARITH_DIVF && kind != ARITH_MULF)
      break;
    bool is_second = kind == ARITH_MULF &&
                     bare(operand_def(weights, 1))->count > bare(operand_def(weights, 0))->count;
    weights = operand_def(weights, is_second);
  }
  return nullptr;
}

/* The reduction that shares a pass with this sum. */
static Def *leader_of(const Def *sum) {
  Def *term = bare(operand_def(sum, 0));
  if (kind_in(term) != ARITH_MULF)
    return is_exponential(term) ? maximum_behind(term) : nullptr;
  if (operand_def(term, 0) == operand_def(term, 1))
    return center_in(operand_def(term, 0));
  Def *first = maximum_behind(operand_def(term, 0));
  return first ? first : maximum_behind(operand_def(term, 1));
}

static bool holds(Defs defs, const Def *def) {
  EACH (other, defs)
    if (other == def)
      return true;
  return false;
}

/* All that lies between `scores` and `end`. None if something as large is wanted elsewhere too. */
static Defs chain_between(Plan *plan, Def *scores, Def *end) {
  Defs members = {};
  PUSH(plan->arena, members, end);
  int other_uses = 0;
  for (int next = 0; next < members.count; next++) {
    const Def *def = members.at[next];
    EACH (operand, def == scores ? (Outputs){} : def->operands) {
      Def *member = operand.def;
      if (member != scores && (member->depth < scores->depth ||
                               (member->depth == scores->depth && member->anchor != scores)))
        continue;
      bool is_large = bare(member)->count >= scores->count, is_new = !holds(members, member);
      other_uses += is_large ? is_new * member->uses - 1 : 0;
      if (is_new)
        PUSH(plan->arena, members, member);
      if (members.count > LARGEST_CHAIN || member->segment != end->segment ||
          (member->kind != DEF_VIEW && member->kind != DEF_ELEMENTWISE &&
           member->kind != DEF_REDUCE))
        return (Defs){};
    }
  }
  /* A sum that divides the result afterwards is not behind it. */
  EACH (sum, scores->sums)
    if (!holds(members, sum) && holds(members, operand_def(sum, 0))) {
      PUSH(plan->arena, members, sum);
      other_uses--;
    }
  return other_uses ? (Defs){} : members;
}

/* The scores from which a reduction's terms come, element by element. */
static Def *scores_under(const Def *reduction) {
  Def *terms = operand_def(reduction, 0);
  return terms->is_epilogue && terms->anchor->count == terms->count ? terms->anchor : nullptr;
}

static bool has_one_axis(Plan *plan, const Def *reduction) {
  return ints_of(plan->arena, reduction->op, "axes").count == 1 &&
         !has_attr(reduction->op, "ordered");
}

static bool suits_matrix_units(const Machine *machine, const Def *sum) {
  Def *term = bare(operand_def(sum, 0));
  return machine->matrix_count && !machine->matrices[0].opaque && kind_in(term) == ARITH_MULF &&
         bits_of(bare(operand_def(term, 0))->elements.at[0]) == 16 &&
         bits_of(bare(operand_def(term, 1))->elements.at[0]) == 16;
}

/* The widest matrix instructions are quick enough to make the scores twice, and leave the registers
 * to the sums. Keys that are also the values make one axis of depth and width, which cannot be cut.
 */
static bool may_share_width(const Machine *machine, const Def *scores, const Def *end) {
  if (!machine_has(machine, HAS_BULK_COPY) || !scores->is_contraction ||
      !suits_matrix_units(machine, scores) || !suits_matrix_units(machine, end))
    return false;
  EACH (key, bare(operand_def(scores, 0))->operands)
    EACH (value, bare(operand_def(end, 0))->operands)
      if (bare(key.def) == bare(value.def))
        return false;
  return true;
}

/* With no product at its end, a chain has only memory to gain, so it must be large, and its first
 * product must lose nothing. */
static bool pays(const Machine *machine, const Def *scores, const Def *first, const Def *end) {
  int shares = may_share_width(machine, scores, end) ? 2 : 1;
  if (end->count > first->count)
    return end->count <= shares * WIDEST_STATE * first->count &&
           scores->reduced_count <= 2 * WIDEST_STATE;
  return scores->is_contraction && first->reduced_count >= LONG_ROW &&
         (machine->max_threads == 1 || suits_matrix_units(machine, scores));
}

void find_chains(Plan *plan) {
  EACH (def, plan->defs) {
    def->leader = def->kind == DEF_REDUCE ? leader_of(def) : nullptr;
    Def *scores = def->leader ? scores_under(def->leader) : nullptr;
    if (scores && def->count == def->leader->count && scores->sums.count < LONGEST_PATH)
      PUSH(plan->arena, scores->sums, def);
  }
  for (int i = plan->defs.count - 1; i >= 0; i--) {
    Def *end = plan->defs.at[i], *first = end->leader ? end->leader : end;
    Def *scores = end->kind == DEF_REDUCE && !end->chain ? scores_under(first) : nullptr;
    if (!scores || scores->chain || !has_one_axis(plan, scores) || !has_one_axis(plan, first) ||
        !has_one_axis(plan, end) || !pays(plan->cx->machine, scores, first, end))
      continue;
    EACH (member, chain_between(plan, scores, end))
      member->chain = end;
  }
}

bool is_product_chain(const Kernel *kernel) {
  EACH (space, kernel->spaces)
    if (space.by && space.by->chain == space.by && space.by->leader)
      return true;
  return false;
}
