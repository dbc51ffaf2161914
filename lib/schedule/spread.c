/* kopt-spread: scans and scatters walk an axis in order. Where their other axes cannot fill the
 * machine, they become several kernels that can. scatter.c has the scatters.
 *
 * A scan is cut into parts. One kernel totals each part, a second scans those totals, and the
 * original kernel scans each part from the total before it. */
#include "schedule/spread.h"

enum {
  LEAST_POINTS = 1 << 18,
  SHORTEST_PART = 64,
  LONG_PART = 512,
  PART_MULTIPLE = 16,
  PARTS_PER_CORE = 4
};

Kernel *begin_spread_kernel(Kernel *old, Axes axes) {
  Kernel *kernel = begin_kernel(old, axes, FORM_AXES, 1);
  set_attr(kernel->op, "spread", unit_attr(old->cx));
  return kernel;
}

void copy_masked(Copier *copier, Builder *b, Op op, Expr mask) {
  Op copy = effect_of(op) == TERMINATOR ? NO_OP : copy_op(copier, b, op);
  if (!is_load(copy) && !is_store(copy) && !is_check(copy))
    return;
  int last = operand_count(op) - 1;
  Expr own = expr_of_copy(copier, operand(op, last));
  Builder before = builder_before(b->cx, copy);
  Expr both = is_check(op) ? expr_or(own, expr_not(mask)) : expr_and(own, mask);
  mlirOperationSetOperand(copy, last, write_condition(copier->writer, &before, both));
}

Value new_temporary(Kernel *user, Type element, Expr count) {
  Builder host = builder_before(user->cx, user->op);
  IndexWriter writer = index_writer(user->arena, host.block);
  return kloop_alloc(&host, &writer, element, count);
}

typedef struct {
  Kernel *old;
  Op scan;
  Reduction state;
  int axis;
  Expr parts, length;
  AxisSet others;
  Values totals, running; /* a buffer for each part of the state, as [part][other axes] */
} Cut;

/* One of the three kernels. Its last axis counts the parts. */
typedef struct {
  const Cut *cut;
  Kernel *kernel;
  Copier copier;
  Builder b;
  Axis part, within;
  Expr inside;
} Phase;

/* Copies the ops before the scan, but their effects only if asked to. */
static Phase begin_phase(const Cut *cut, Expr length, bool has_effects) {
  Kernel *old = cut->old;
  Axes axes = {};
  EXTEND(old->arena, axes, old->axes);
  axes.at[cut->axis].extent = length;
  PUSH(old->arena, axes, (Axis){.extent = cut->parts});
  Kernel *kernel = begin_spread_kernel(old, axes);
  Phase p = {cut,
             kernel,
             copier_between(old, kernel),
             builder_at_end(old->cx, kernel->body, location_of(cut->scan)),
             LAST(kernel->axes),
             .within = kernel->axes.at[cut->axis]};
  Expr position = expr_add(expr_mul(p.part.variable, cut->length), p.within.variable);
  bind_values(&p.copier, VALUES(old->axes.at[cut->axis].value),
              VALUES(write_index(p.copier.writer, &p.b, position)));
  p.inside = expr_less(position, old->axes.at[cut->axis].extent);
  for (Op op = mlirBlockGetFirstOperation(old->body); !SAME(op, cut->scan); op = next_op(op))
    if (has_effects || result_count(op))
      copy_masked(&p.copier, &p.b, op, p.inside);
  return p;
}

static Value offset_of_part(Phase *p, Expr part) {
  const Cut *cut = p->cut;
  Exprs indices = EXPRS(part), extents = EXPRS(cut->parts);
  EACH (index, variables_of(cut->old, cut->others))
    PUSH(p->b.arena, indices, copy_expr(&p->copier, index));
  EXTEND(p->b.arena, extents, extents_of(cut->old, cut->others));
  return write_index(p->copier.writer, &p->b, expr_linearize(part->algebra, indices, extents));
}

static Values store_state(Phase *p, Values state, Expr mask) {
  Expr count =
      expr_mul(expr_product(mask->algebra, extents_of(p->cut->old, p->cut->others)), p->cut->parts);
  Values buffers = {};
  EACH (value, state) {
    Value stored = as_stored(&p->b, value), offset = offset_of_part(p, p->part.variable);
    PUSH(p->b.arena, buffers, new_temporary(p->kernel, type_of(stored), count));
    kloop_store(&p->b, stored, LAST(buffers), offset,
                write_condition(p->copier.writer, &p->b, mask));
  }
  yield(&p->b, (Values){});
  return buffers;
}

/* Before the first part lie the identities. */
static Values load_state(Phase *p, Values buffers, Expr part) {
  Value exists = write_condition(p->copier.writer, &p->b, expr_nonnegative(part));
  Values state = copies_of(&p->copier, &p->b, p->cut->state.starts);
  EACH (identity, state) {
    Value stored = kloop_load(&p->b, buffers.at[INDEX(identity)], offset_of_part(p, part), exists);
    state.at[INDEX(identity)] =
        choose(&p->b, exists, as_loaded(&p->b, stored, type_of(identity)), identity);
  }
  return state;
}

static Values combine_along(Phase *p, OpKind kind, Values terms, Axis axis) {
  Reduction parts = p->cut->state;
  parts.starts = copies_of(&p->copier, &p->b, parts.starts);
  parts.terms = terms;
  parts.axes = VALUES(axis.value);
  return build_reduction(&p->b, kind, parts, types_of(p->b.arena, terms));
}

/* The last part's tail comes after all that is stored, so it needs no identity. */
static Values combine_within(Phase *p, OpKind kind) {
  return combine_along(p, kind, copies_of(&p->copier, &p->b, p->cut->state.terms), p->within);
}

static bool is_commutative(Op scan) {
  static const OpKind kinds[] = {ARITH_ADDF,     ARITH_ADDI,     ARITH_MULF,    ARITH_MULI,
                                 ARITH_MAXIMUMF, ARITH_MINIMUMF, ARITH_MAXNUMF, ARITH_MINNUMF,
                                 ARITH_MAXSI,    ARITH_MINSI,    ARITH_MAXUI,   ARITH_MINUI,
                                 ARITH_ANDI,     ARITH_ORI,      ARITH_XORI};
  Op first = mlirBlockGetFirstOperation(body_of(scan, 0)), last = terminator_of(body_of(scan, 0));
  for (int i = 0; i < COUNT(kinds); i++)
    if (kind_of(first) == kinds[i])
      return SAME(next_op(first), last) && operand_count(last) == 1 &&
             SAME(operand(last, 0), result(first, 0));
  return false;
}

/* A reduction may reorder its terms. Where the merge forbids that, a part's scan gives its total.
 */
static Values total_parts(const Cut *cut) {
  Phase p = begin_phase(cut, cut->length, false);
  if (is_commutative(cut->scan))
    return store_state(&p, combine_within(&p, KLOOP_REDUCE), expr_constant(cut->old->algebra, 1));
  return store_state(&p, combine_within(&p, KLOOP_SCAN),
                     expr_nonnegative(expr_sub(expr_plus(p.within.variable, 1), cut->length)));
}

static Values scan_totals(const Cut *cut) {
  Expr one = expr_constant(cut->old->algebra, 1);
  Phase p = begin_phase(cut, one, false);
  Values totals = load_state(&p, cut->totals, p.part.variable);
  return store_state(&p, combine_along(&p, KLOOP_SCAN, totals, p.part), one);
}

static void scan_parts(const Cut *cut) {
  Phase p = begin_phase(cut, cut->length, true);
  Values both = load_state(&p, cut->running, expr_plus(p.part.variable, -1));
  EXTEND(p.b.arena, both, combine_within(&p, KLOOP_SCAN));
  Map values = {.arena = p.b.arena};
  EACH (captured, captures_of(p.b.arena, cut->scan))
    map_value(&values, captured, copy_of(&p.copier, &p.b, captured));
  bind_values(&p.copier, cut->state.results, inline_block(&p.b, cut->state.merge, both, &values));
  for (Op op = next_op(cut->scan); !IS_NULL(op); op = next_op(op))
    if (!result_count(op) || !is_bound(&p.copier, result(op, 0)))
      copy_masked(&p.copier, &p.b, op, p.inside);
  yield(&p.b, (Values){});
}

/* Whether a cluster for each row reads them all sooner than three kernels would. */
static bool fits_clusters(const Machine *machine, double rows, int64_t length) {
  return machine->max_cluster > 1 &&
         (rows * machine->max_cluster > 0.75 * machine->cores || length <= LEAST_POINTS);
}

/* How many times more workgroups or threads the machine could use than these dimensions give. */
static int64_t shortfall(const Survey *s, const Dim *walked) {
  const Machine *machine = s->machine;
  double others = s->points / (double)walked->size;
  if (contiguous_dim(s, true, true) == walked)
    return fits_clusters(machine, others, walked->size) ? 0 : (int64_t)(machine->cores / others);
  if (machine->max_threads == 1)
    return (int64_t)(machine->cores * machine->threads_per_core / (others / 64 + 1));
  double lines = others * heaviest_stream(s, true).element_bytes / machine->line_bytes;
  int64_t wanted = (int64_t)(machine->cores / (lines < 1 ? 1 : lines));
  return wanted < 8 ? 0 : wanted;
}

/* False, with nothing built, if the kernel is better as it is. */
static bool spread_scan(Kernel *old, Op scan) {
  Cut cut = {old, scan, reduction_of(old->arena, scan), first_axis(named_axes(scan)),
             .others = op_axes(old, scan) & ~named_axes(scan)};
  if (cut.state.axes.count != 1 || !cut.state.results.count)
    return false;
  Survey s = survey_kernel(old);
  Expr extent = old->axes.at[cut.axis].extent;
  int64_t wanted = 0, size = 0;
  bool is_contiguous = false;
  EACH (dim, s.dims)
    if (dim->scanned) {
      wanted = shortfall(&s, dim);
      size = dim->size;
      is_contiguous = contiguous_dim(&s, true, true) == dim;
    }
  /* Reading twice must win more than it costs. */
  if (!(expr_is_constant(extent) || has_attr(old->op, "likely")) || s.points < LEAST_POINTS ||
      wanted < 4 || size < 4 * (int64_t)SHORTEST_PART)
    return false;
  int64_t length = max_of(ceil_div(size, PARTS_PER_CORE * wanted * PART_MULTIPLE) * PART_MULTIPLE,
                          SHORTEST_PART);
  /* Many threads do best with one step each. */
  if (s.machine->max_threads > 1 && is_contiguous)
    length = min_of(power_of_two_above(length), 8192);
  length = expr_is_constant(extent) || is_contiguous ? length : LONG_PART;
  cut.length = expr_constant(old->algebra, length);
  cut.parts = expr_ceil_div(extent, cut.length);
  cut.totals = total_parts(&cut);
  cut.running = scan_totals(&cut);
  scan_parts(&cut);
  return true;
}

/* An algebra knows values by address, so nothing is erased until the end. */
void spread_kernels(Context *cx, Op module, Ops kernels) {
  Ops replaced = {};
  EACH (op, kernels) {
    Ops scans = collect(cx->arena, op, KLOOP_SCAN), stores = collect(cx->arena, op, KLOOP_STORE);
    bool is_ordered = has_attr(op, "ordered");
    if (scans.count + is_ordered != 1 || has_attr(op, "schedule") || has_attr(op, "spread") ||
        collect(cx->arena, op, KLOOP_REDUCE).count)
      continue;
    Kernel *kernel = read_kernel(cx, op);
    if (is_ordered ? stores.count == 1 && spread_scatter(kernel, stores.at[0])
                   : spread_scan(kernel, scans.at[0]))
      PUSH(cx->arena, replaced, op);
  }
  EACH (op, replaced)
    erase_op(op);
  if (replaced.count)
    erase_dead_ops(cx, module);
}

bool pass_spread(Context *cx, Op module) {
  spread_kernels(cx, module, kernels_in_form(cx, module, FORM_AXES));
  return true;
}
