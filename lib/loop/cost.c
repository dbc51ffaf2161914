/* Every heuristic of fusion. No answer given here can make a program wrong.
 *
 * Work is counted in simple ops. The walk asks about an op before it has seen what lies behind it,
 * so each op has a summary from a forward pass, and a short search prices its recomputation. */
#include "loop/plan.h"

#include <math.h>

enum {
  GUESSED_EXTENT = 1024,
  OPS_PER_BYTE = 8,  /* that a machine does while one byte crosses its memory bus */
  HOISTED_REUSE = 8, /* how often a thread is taken to use a value that it has computed */
  IDLE_OPS = 4,      /* for each element of a kernel, which hide behind its loads */
  SHORT_SUM = 128,   /* a contraction this short can feed another reduction */
  SMALL_WINDOW = 32, /* or this short, if it has no more results than operands */
  TINY_SUM = 8,      /* and any reduction this short can be computed in each pass over a row */
  WORKGROUP_POINTS = 1 << 15, /* that one workgroup covers in about the time of a launch */
  COLUMNS = 16,               /* that a workgroup needs, to read memory in whole lines */
  LONG_ROW = 256,             /* whose one result costs nothing to store */
  MAX_REDUCTIONS = 32,
  MAX_SIBLINGS = 3,
  CONE_LIMIT = 64,
  COMFORTABLE_SIZE = 384,
};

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

static double points_read(Plan *plan, const Read *read) {
  return points_of(axes_of_read(plan, read));
}

/* How many points of its reader share each of its elements. */
double spread_of(Plan *plan, const Read *read) {
  return read->demand.visits / points_read(plan, read);
}

static double work_in(Plan *plan, Spaces spaces) {
  double work = 1;
  EACH (space, spaces) {
    double points = points_of(axes_in(plan, space.kept));
    work = fmax(work, space.by ? points * space.by->reduced_count : points);
  }
  return work;
}

static double launch_cost(const Machine *machine) {
  return fmax(1 << 14, 128.0 * machine->cores * machine->threads_per_core);
}

/* The price of recomputing */

static int bytes_made(const Def *def) {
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
    return def->kind == DEF_VIEW;
  }
}

static bool is_among(const Def *const *defs, int count, const Def *def) {
  for (int i = 0; i < count; i++)
    if (defs[i] == def)
      return true;
  return false;
}

/* Whether it is much larger than all that it is made from. */
static bool is_broadcast(const Def *def) {
  return def->count > fmax(def->footprint * ONCE, WORKGROUP_POINTS);
}

/* The reduction whose epilogue ends at `top`: nothing else uses it, or what lies between them. */
static const Def *own_anchor(const Def *top) {
  const Def *seen[CONE_LIMIT] = {top};
  int count = 1, other_uses = 0;
  for (int next = 0; next < count && top->is_epilogue; next++) {
    EACH (operand, seen[next] == top->anchor ? (Outputs){0} : seen[next]->operands) {
      if (operand.def->anchor != top->anchor || !operand.def->is_epilogue)
        continue;
      other_uses--;
      if (is_among(seen, count, operand.def))
        continue;
      if (count == CONE_LIMIT)
        return NULL;
      seen[count++] = operand.def;
      other_uses += operand.def->uses;
    }
  }
  return top->is_epilogue && other_uses == 0 ? top->anchor : NULL;
}

/* What it takes to compute one element of an op again. */
typedef struct {
  double ops, loads, bytes;
  int size;
  bool has_reduction;
} Cone;

static double ops_in(const Def *def) {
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

static Cone cone_of(const Def *top) {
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

/* Which reductions share a kernel */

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
    Exprs common = {0};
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

/* A chain wants a kernel to itself, and nothing but an epilogue after its end. */
static const char *why_not_in_chain(const Def *end, Spaces spaces) {
  EACH (space, spaces)
    if (space.by && (space.by->chain != end || (space.by == end && space.is_inner)))
      return "a chain would share a kernel with another reduction";
  return NULL;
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
  }
  return has_enough_workgroups(plan, spaces) ? NULL : "too few workgroups would share the work";
}

/* Whether to store */

bool is_reused_operand(Plan *plan, const Read *read) {
  /* The plans for a chain need plain factors. */
  if (spread_of(plan, read) < (is_product_chain(kernel_of(read->kernel)) ? 2 : REUSE))
    return false;
  Exprs axes = axes_of_read(plan, read);
  EACH (axis, axes_in(plan, read->demand.along))
    if (exprs_hold(axes, axis))
      return true;
  return false;
}

/* `def` is the reduction, or the last op of its epilogue, which is the better place for a cut. */
static const char *why_store_reduction(Plan *plan, const Def *def, const Def *reduction,
                                       Reads reads) {
  Kernel *kernel = kernel_of(reads.at[0]->kernel);
  Spaces spaces = SLICE(kernel->spaces, 0, kernel->spaces.count);
  double points = 0;
  EACH (read, reads) {
    if (kernel_of(read->kernel) != kernel)
      return "several kernels read a reduction";
    if (is_reused_operand(plan, read))
      return "a contraction reuses it";
    if (reduction->kind == DEF_REDUCE && is_stored_across_batch(plan, reduction, read))
      return "its reader stores across a batch of products";
    double length = reduction->reduced_count;
    if (spread_of(plan, read) > length && read->demand.visits * length > WORKGROUP_POINTS)
      return "a reduction is broadcast too widely";
    points += points_read(plan, read);
    PUSH(plan->arena, spaces, space_at(plan, reduction, read));
    if (reduction->kind == DEF_SCAN)
      LAST(spaces).kept = (Exprs){0};
    EACH (position, reduction->kind == DEF_SCAN ? read->index : (Exprs){0})
      if (INDEX(position) != int_of(def->op, "axis", 0))
        PUSH(plan->arena, LAST(spaces).kept, position);
  }
  return points > def->count * ONCE ? "a reduction would be recomputed" : why_apart(plan, spaces);
}

/* Casts, a scale, or the unpacking of something smaller, which may be a reduction's results. */
static bool is_cheap_operand(const Def *def, Cone cone) {
  double bytes = bytes_made(def);
  return (!cone.has_reduction || cone.bytes * 4 < bytes) && cone.bytes < bytes * ONCE &&
         cone.ops <= (cone.bytes < bytes ? 10 : 2.5);
}

/* Threads that compute neighbouring points share half of their shifted reads. */
static bool is_shifted(const Read *a, const Read *b) {
  EACH (position, a->index)
    if (!expr_is_constant(expr_sub(position, b->index.at[INDEX(position)])))
      return false;
  return a->kernel == b->kernel;
}

static bool costs_more_to_recompute(Plan *plan, const Def *def, Reads reads, Cone cone) {
  double evaluations = 0, idle = 0, kernels = 0;
  int visit = ++plan->visits;
  EACH (read, reads) {
    double points = points_read(plan, read), spread = spread_of(plan, read);
    bool is_shared = INDEX(read) > 0 && is_shifted(reads.at[INDEX(read) - 1], read);
    evaluations += points * fmax(1, spread / HOISTED_REUSE) * (is_shared ? 0.5 : 1);
    idle += spread > 1 ? IDLE_OPS * read->demand.visits : 0;
    kernels += kernel_of(read->kernel)->visit != visit;
    kernel_of(read->kernel)->visit = visit;
  }
  double needed = fmin(evaluations, def->count);
  double recomputing = (evaluations - needed) * (cone.ops + cone.loads) - idle +
                       fmin(evaluations, kernels * def->count) * cone.bytes * OPS_PER_BYTE;
  double storing = def->count * (cone.bytes + (1 + kernels) * bytes_made(def)) * OPS_PER_BYTE;
  return recomputing > storing + launch_cost(plan->cx->machine);
}

static const char *why_store_elementwise(Plan *plan, const Def *def, Reads reads) {
  const Read *first = reads.at[0];
  bool is_roomy = kernel_of(first->kernel)->size < COMFORTABLE_SIZE;
  if (reads.count == 1 && is_roomy && first->demand.visits <= def->count)
    return NULL;
  Cone cone = cone_of(def);

  if (reads.count > 1 && reads.count * cone.size > COMFORTABLE_SIZE / 2 && !is_broadcast(def))
    return "recomputing it takes too much code";
  EACH (read, reads) {
    if (is_reused_operand(plan, read) && !is_cheap_operand(def, cone))
      return "a contraction reuses it";
    if (kernel_of(read->kernel)->size >= COMFORTABLE_SIZE && cone.size == CONE_LIMIT &&
        !is_broadcast(def))
      return "its reader has too many ops";
  }
  return costs_more_to_recompute(plan, def, reads, cone) ? "recomputing it costs more" : NULL;
}

static bool is_in_serial_update(Plan *plan, const Read *read) {
  const Kernel *kernel = kernel_of(read->kernel);
  bool updates = false;
  EACH (sink, kernel->sinks)
    updates |= sink->kind == SINK_UPDATE;
  return updates && points_of(axes_in(plan, kernel->ordered)) >= REUSE && !is_broadcast(read->def);
}

static bool is_light(Cone cone) { return !cone.has_reduction && cone.ops <= 2 * IDLE_OPS; }

/* Whether a few cheap ops make it from a narrower value of its epilogue, which is better stored. */
static bool is_widened(const Def *def) {
  for (int steps = 0; steps < IDLE_OPS && def->kind == DEF_ELEMENTWISE && ops_in(def) <= 1;
       steps++) {
    if (kind_of(def->op) == ARITH_EXTF)
      return true;
    const Def *only = NULL;
    EACH (operand, def->operands) {
      if (operand.def->kind >= DEF_MEMORY && only)
        return false;
      only = operand.def->kind >= DEF_MEMORY ? operand.def : only;
    }
    if (!only || bytes_made(only) > bytes_made(def))
      return false;
    def = only;
  }
  return false;
}

/* Whether its only read is in the kernel that ends its chain. */
static bool is_inside_chain(const Def *def, Reads reads) {
  EACH (space,
        def->chain && reads.count == 1 ? kernel_of(reads.at[0]->kernel)->spaces : (Spaces){0})
    if (space.by == def->chain)
      return true;
  return false;
}

const char *why_store(Plan *plan, const Def *def, Reads reads) {
  if (reads.count == 0 || is_free(def) || is_inside_chain(def, reads))
    return NULL;
  if (has_attr(def->op, "kopt.step"))
    return "it ends a step of a top-k";
  EACH (read, reads)
    if (read->kernel->segment->loop_depth > def->segment->loop_depth && !is_broadcast(def) &&
        (def->shape.count > 0 || def->anchor))
      return "a loop reads it";
  EACH (read, reads)
    if (is_in_serial_update(plan, read) && !is_light(cone_of(def)))
      return "a scatter would compute it serially";
  const Def *reduction = def->kind == DEF_SCAN ? def : own_anchor(def);
  return reduction && !is_widened(def) ? why_store_reduction(plan, def, reduction, reads)
                                       : why_store_elementwise(plan, def, reads);
}

static bool only_checks(const Kernel *kernel) {
  EACH (sink, kernel->sinks)
    if (sink->kind != SINK_CHECK)
      return false;
  return true;
}

/* Kernels gain from merging where what they share is as large as their own work. Checks ride along
 * with any kernel that reads all that they check, and so does the store of totals that a workgroup
 * can make alone. */
bool worth_merging(Plan *plan, const Read *a, const Read *b) {
  const Kernel *ours = kernel_of(a->kernel), *theirs = kernel_of(b->kernel);
  double shared = points_of(axes_in(plan, a->index));
  bool covers_ours = shared >= work_in(plan, ours->spaces);
  bool covers_theirs = shared >= work_in(plan, theirs->spaces);
  const Def *reduction = a->def->is_epilogue ? a->def->anchor : NULL;
  bool is_total = reduction && !reduction->is_contraction && a->def->count > 1 &&
                  reduction->reduced_count <= WORKGROUP_POINTS;
  return (covers_ours && (covers_theirs || only_checks(ours) || is_total)) ||
         (covers_theirs && (only_checks(theirs) || is_total));
}

/* A piece that ends a reduction needs a kernel anyway. Pieces that share one belong together. */
bool worth_storing_in_pieces(const Def *select) {
  bool gains = false;
  for (int count = 0; select && count < CONE_LIMIT; count++) {
    Outputs choices = SLICE(select->operands, 1, 2);
    select = kind_of(LAST(choices).def->op) == ARITH_SELECT ? LAST(choices).def : NULL;
    EACH (choice, choices) {
      bool is_padded = choice.def->kind == DEF_VIEW && choice.def->operands.count == 2;
      const Def *piece = is_padded ? choice.def->operands.at[0].def : NULL;
      if (piece && piece->is_epilogue && !own_anchor(piece))
        return false;
      gains |= piece && own_anchor(piece);
    }
  }
  return gains;
}

/* Whether a value that must be stored is best computed by the kernel of `read`. */
bool worth_joining(Plan *plan, Read *read) {
  return (spread_of(plan, read) <= 1 || read->def->is_epilogue) &&
         !why_store(plan, read->def, (Reads){&read, 1, 0});
}
