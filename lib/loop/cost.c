/* Whether a value should be stored or computed again by its readers, and which kernels should
 * merge. */
#include "loop/cost.h"

#include <math.h>

enum {
  OPS_PER_BYTE = 8,  /* that a machine does while one byte crosses its memory bus */
  HOISTED_REUSE = 8, /* how often a thread is taken to use a value that it has computed */
  IDLE_OPS = 4,      /* for each element of a kernel, which hide behind its loads */
  COMFORTABLE_SIZE = 384,
};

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

static bool pads_channels(const Kernel *kernel) {
  EACH (sink, kernel->sinks)
    if (has_attr(sink->op, "kopt.padded"))
      return true;
  return false;
}

/* Such a reader cannot share the reduction's loops and lanes: it has more points or, after a sum of
 * products, many fewer. */
static bool is_broadcast_elsewhere(Plan *plan, const Def *reduction, const Read *read) {
  double length = reduction->reduced_count, spread = spread_of(plan, read);
  bool is_dot = kind_of(reduction->operands.at[0].def->op) == ARITH_MULF;
  return (spread > length || (is_dot && spread >= REUSE && spread * ONCE < length)) &&
         read->demand.visits * length > WORKGROUP_POINTS;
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
    if (reduction->is_contraction && pads_channels(kernel))
      return "padding would keep it from the matrix units";
    if (is_broadcast_elsewhere(plan, reduction, read))
      return "a reduction is broadcast over other points than its own";
    points += points_read(plan, read);
    PUSH(plan->arena, spaces, space_at(plan, reduction, read));
    if (reduction->kind == DEF_SCAN)
      LAST(spaces).kept = (Exprs){};
    EACH (position, reduction->kind == DEF_SCAN ? read->index : (Exprs){})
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
    return nullptr;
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
  return costs_more_to_recompute(plan, def, reads, cone) ? "recomputing it costs more" : nullptr;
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
    const Def *only = nullptr;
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
  EACH (space, def->chain && reads.count == 1 ? kernel_of(reads.at[0]->kernel)->spaces : (Spaces){})
    if (space.by == def->chain)
      return true;
  return false;
}

const char *why_store(Plan *plan, const Def *def, Reads reads) {
  if (reads.count == 0 || is_free(def) || is_inside_chain(def, reads))
    return nullptr;
  if (has_attr(def->op, "kopt.padded"))
    return "matrix units need its channels aligned";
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
  const Def *reduction = a->def->is_epilogue ? a->def->anchor : nullptr;
  bool is_total = reduction && !reduction->is_contraction && a->def->count > 1 &&
                  reduction->reduced_count <= WORKGROUP_POINTS && !is_reused_operand(plan, a) &&
                  !is_reused_operand(plan, b);
  return (covers_ours && (covers_theirs || only_checks(ours) || is_total)) ||
         (covers_theirs && (only_checks(theirs) || is_total));
}

/* A piece that ends a reduction needs a kernel anyway. Pieces that share one belong together. */
bool worth_storing_in_pieces(const Def *select) {
  bool gains = false;
  for (int count = 0; select && count < CONE_LIMIT; count++) {
    Outputs choices = SLICE(select->operands, 1, 2);
    select = kind_of(LAST(choices).def->op) == ARITH_SELECT ? LAST(choices).def : nullptr;
    EACH (choice, choices) {
      bool is_padded = choice.def->kind == DEF_VIEW && choice.def->operands.count == 2;
      const Def *piece = is_padded ? choice.def->operands.at[0].def : nullptr;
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
