/* Which reductions should share a kernel. */
#include "loop/cost.h"

#include <math.h>

enum {
  SHORT_SUM = 128,   /* a contraction this short can feed another reduction */
  SMALL_WINDOW = 32, /* or this short, if it has no more results than operands */
  TINY_SUM = 8,      /* and any reduction this short can be computed in each pass over a row */
  COLUMNS = 16,      /* that a workgroup needs, to read memory in whole lines */
  LONG_ROW = 256,    /* whose one result costs nothing to store */
  RAGGED_POINTS = 1 << 22, /* from which narrow accesses cost more than two launches */
  MAX_REDUCTIONS = 32,
  MAX_SIBLINGS = 3,
};

static bool are_siblings(Plan *plan, Space a, Space b) {
  return a.by->reduced_count == b.by->reduced_count && a.is_inner == b.is_inner &&
         points_of(axes_in(plan, a.kept)) == points_of(axes_in(plan, b.kept));
}

/* A contraction wants all of a kernel for its own tiles, and those of a few siblings. */
static bool contraction_admits(Plan *plan, Space contraction, Spaces spaces) {
  int siblings = 0;
  EACH (other, spaces) {
    if (!other.by || (contraction.is_inner && !other.by->is_contraction))
      continue;
    if (!are_siblings(plan, contraction, other) || ++siblings > MAX_SIBLINGS)
      return false;
  }
  return true;
}

static bool is_in_loop_of(Plan *plan, Space inner, Space outer) {
  Exprs kept = axes_in(plan, inner.kept);
  EACH (axis, axes_in(plan, outer.reduced))
    if (exprs_hold(kept, axis))
      return true;
  return false;
}

/* Whether `outer` takes only a few results of a large reduction. From memory they cost it little,
 * and the rows that make them then need no loop around them. */
static bool takes_few_results(Plan *plan, Space outer, Space inner) {
  double work = work_in(plan, LIST_OF(Spaces, Space, inner));
  return outer.by && work > WORKGROUP_POINTS &&
         work >= LONG_ROW * work_in(plan, LIST_OF(Spaces, Space, outer));
}

/* Whether a contraction's results far outnumber its operands. Other results are cheap to store. */
static bool is_expanding(const Def *contraction) {
  return contraction->count > 2 * contraction->operands.at[0].def->footprint;
}

/* Whether what waits for the reduction of `space` may be in its kernel. A contraction must be short
 * for that. Any reduction must be tiny if it sits in a loop that the kernel runs several times. */
static bool may_be_inner(Plan *plan, Space space, Spaces spaces) {
  double terms = space.by->reduced_count;
  bool is_contraction = space.by->is_contraction;
  EACH (other, spaces)
    if (is_in_loop_of(plan, space, other) &&
        (other.is_inner || (!is_contraction && takes_few_results(plan, other, space))))
      return terms <= (is_contraction ? 2 * TINY_SUM : TINY_SUM);
  return !is_contraction || terms <= (is_expanding(space.by) ? SHORT_SUM : SMALL_WINDOW);
}

static bool keeps_last_axis(Plan *plan, const Def *reduction) {
  Exprs shape = reduction->operands.at[0].def->shape;
  int last = shape.count - 1;
  while (last > 0 && expr_is(shape.at[last], 1))
    last--;
  return reduction->kind == DEF_SCAN
             ? int_of(reduction->op, "axis", 0) != last
             : ints_find(ints_of(plan->arena, reduction->op, "axes"), last) < 0;
}

static bool leads_one_of(const Def *reduction, Spaces spaces) {
  EACH (space, spaces)
    if (space.by && space.by->leader == reduction)
      return true;
  return false;
}

/* Workgroups can differ only along the axes that every inner reduction keeps. */
static bool has_enough_workgroups(Plan *plan, Spaces spaces) {
  Exprs rows = axes_of_spaces(plan, spaces);
  bool has_inner = false;
  double width = 1;
  EACH (space, spaces) {
    if (!space.is_inner || leads_one_of(space.by, spaces))
      continue;
    Exprs common = {};
    EACH (axis, axes_in(plan, space.kept))
      if (exprs_hold(rows, axis))
        PUSH(plan->arena, common, axis);
    rows = common;
    has_inner = true;
    if (keeps_last_axis(plan, space.by))
      width = COLUMNS;
  }
  double workgroups = fmax(1, points_of(rows) / width);
  return !has_inner || workgroups >= plan->cx->machine->cores ||
         work_in(plan, spaces) / workgroups <= WORKGROUP_POINTS;
}

/* Whether it reduces many short runs of narrow elements, which end inside vectors. A kernel that
 * keeps the runs apart moves a few bytes at a time. Its reader alone could take several together.
 */
static bool has_ragged_runs(Plan *plan, const Def *reduction) {
  const Machine *machine = plan->cx->machine;
  const Def *terms = reduction->operands.at[0].def;
  if (reduction->kind != DEF_REDUCE || machine->max_threads == 1 || terms->shape.count < 3 ||
      terms->count < RAGGED_POINTS || keeps_last_axis(plan, reduction))
    return false;
  Expr run = LAST(terms->shape);
  Ints axes = ints_of(plan->arena, reduction->op, "axes");
  return ints_find(axes, terms->shape.count - 2) < 0 && axes.count > 1 && expr_is_constant(run) &&
         run->constant < LONG_ROW && run->constant % 4 && cone_of(terms).bytes < 3;
}

/* A chain wants a kernel to itself, and nothing but an epilogue after its end. */
static const char *why_not_in_chain(const Def *end, Spaces spaces) {
  EACH (space, spaces)
    if (space.by && (space.by->chain != end || (space.by == end && space.is_inner)))
      return "a chain would share a kernel with another reduction";
  return nullptr;
}

const char *why_apart(Plan *plan, Spaces spaces) {
  EACH (space, spaces)
    if (space.by && space.by->chain == space.by)
      return why_not_in_chain(space.by, spaces);
  int reductions = 0;
  EACH (space, spaces) {
    if (!space.by)
      continue;
    if (++reductions > MAX_REDUCTIONS)
      return "its reader has too many reductions";
    if (space.is_inner && !may_be_inner(plan, space, spaces))
      return "a long reduction would feed another";
    if (space.by->is_contraction && !contraction_admits(plan, space, spaces))
      return "a contraction would share a kernel with another reduction";
    if (space.is_inner && has_attr(space.by->op, "ordered"))
      return "an ordered reduction would hold up its reader";
    if (space.is_inner && !leads_one_of(space.by, spaces) && has_ragged_runs(plan, space.by))
      return "its short runs would keep its reader from using vectors";
  }
  return has_enough_workgroups(plan, spaces) ? nullptr : "too few workgroups would share the work";
}
