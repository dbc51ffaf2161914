/* kopt-lower-reduce: serial digits become loops. Until now a body is dataflow; here each op gets a
 * place, as far out as the digits that it depends on allow, and is made again in each loop that
 * needs it.
 *
 *   %x = load %a[%j, %v]                  %acc = scf.for %j iter_args(%s = 0) {
 *   %sum = reduce %x over %j, %v            reduce (load %a[%j, %v]) into %s }
 *   store %x / %sum, %b[%j, %v]           %sum = reduce %acc over %v
 *                                         scf.for %j { store (load %a[%j, %v]) / %sum, %b[%j, %v] }
 *
 * Loops are opened for sinks: stores, checks, reductions and fills. Sinks that wait on nothing and
 * need the same digit next share a loop. sinks.c says what each does in it. */
#include "schedule/product.h"
#include "schedule/tile.h"
#include "vector/narrow.h"
#include "vector/nest.h"

static bool *flags_for(const Nest *n) { return NEW(n->old->arena, bool, n->nodes.count); }

/* The buffer takes the accumulators' place, so the loops of both may nest in any order. */
static void absorb_sum(const Nest *n, Node *fill) {
  Node sum = n->nodes.at[fill->inputs.at[0]];
  if (!fill->named || sum.named != named_axes(sum.op))
    return;
  fill->sum = sum.op;
  fill->loops |= sum.loops;
  fill->named |= sum.named;
  fill->inputs = SLICE(fill->inputs, 1, fill->inputs.count - 1);
  EXTEND(n->old->arena, fill->inputs, sum.inputs);
}

static void read_nodes(Nest *n) {
  Kernel *old = n->old;
  AxisSet serial = axes_at(old, SERIAL);
  Map numbers = {.arena = old->arena};
  EACH_OP (op, old->body) {
    Node node = {op,
                 {},
                 op_axes(old, op) & serial,
                 named_axes(op) & serial,
                 .is_sink = effect_of(op) == WRITES};
    node.home = result_count(op) ? value_axes(old, result(op, 0)) & serial : node.loops;
    node.is_sink |= node.home != node.loops;
    EACH (used, operands_of(old->arena, op)) {
      const int *number = map_get(&numbers, producer(used).ptr);
      if (number)
        PUSH(old->arena, node.inputs, *number);
    }
    Op filled = kind_of(op) == KVECTOR_FILL ? producer(operand(op, 0)) : NO_OP;
    if (is_rescaled(filled) || (is_reduce(filled) && has_attr(op, "accumulates")))
      absorb_sum(n, &node);
    int *number = NEW(old->arena, int, 1);
    *number = n->nodes.count;
    map_put(&numbers, op.ptr, number);
    PUSH(old->arena, n->nodes, node);
  }
}

/* What is left to do for `targets`, they included, short of what lies in other loops over `apart`.
 */
static bool *cone_of(const Nest *n, const Scope *s, Ints targets, AxisSet apart) {
  bool *needed = flags_for(n);
  EACH (target, targets)
    needed[target] = true;
  for (int i = n->nodes.count - 1; i >= 0; i--) {
    needed[i] &= !s->done[i];
    const Node *node = &n->nodes.at[i];
    bool is_apart = node->is_sink && (node->named & apart) && ints_find(targets, i) < 0;
    EACH (input, needed[i] && !is_apart ? node->inputs : (Ints){})
      needed[input] = true;
  }
  return needed;
}

static bool has_inputs(const Scope *s, const Node *node) {
  EACH (input, node->inputs)
    if (!s->done[input])
      return false;
  return true;
}

/* A sink that begins here runs all the loops that it names, even one that is open already. */
static AxisSet loops_left(const Scope *s, const Node *node, bool is_target) {
  return (node->loops & ~s->bound) | (node->is_sink && !is_target ? node->named : 0);
}

/* The schedule's order, except that a digit waits for the others that a reduction along it needs,
 * and that a scan which has begun goes on. */
static int next_digit(const Nest *n, const Scope *s, int sink, AxisSet left) {
  const bool *needed = cone_of(n, s, INTS(sink), 0);
  const bool *direct = cone_of(n, s, INTS(sink), ~(AxisSet)0);
  AxisSet for_direct = 0, for_scans = 0, for_reductions = 0, begun = 0;
  EACH (node, n->nodes) {
    if (!needed[INDEX(node)] || INDEX(node) == sink)
      continue;
    if (node.loops & ~node.named & left)
      *(!is_scan(node.op)     ? &for_reductions
        : direct[INDEX(node)] ? &for_direct
                              : &for_scans) |= node.named;
    else if (is_scan(node.op) && (node.named & s->bound & ~left))
      begun |= node.named & left;
  }
  /* A reduction can run its loops again, with any scan that only it needs. Other scans cannot. */
  left = begun ? begun : left;
  left = left & ~for_direct ? left & ~for_direct : left;
  left = left & ~for_scans ? left & ~for_scans : left;
  return first_axis(left & ~for_reductions ? left & ~for_reductions : left);
}

typedef struct {
  int digit;
  Ints sinks;
  AxisSet reopened;
} Group;

static bool resumes_scan(const Nest *n, int digit) {
  EACH (node, n->nodes)
    if (is_scan(node.op) && node.carried && (node.named & axis_bit(digit)))
      return true;
  return false;
}

static Group next_group(const Nest *n, const Scope *s, Ints targets, const bool *needed) {
  Group group = {};
  bool *blocked = flags_for(n);
  EACH (node, n->nodes) {
    int i = INDEX(node);
    EACH (input, node.inputs)
      blocked[i] |=
          !s->done[input] && (blocked[input] || is_subset(n->nodes.at[input].home, s->bound));
    bool is_target = ints_find(targets, i) >= 0;
    if (!needed[i] || s->done[i] || blocked[i] || !node.is_sink ||
        !(is_target || is_subset(node.home, s->bound)))
      continue;
    AxisSet left = loops_left(s, &node, is_target);
    int digit = next_digit(n, s, i, left);
    /* What waits for the fill would have to take the scan's steps a second time. */
    bool goes_first =
        kind_of(node.op) == KVECTOR_FILL && resumes_scan(n, group.digit) && !resumes_scan(n, digit);
    if (!group.sinks.count || goes_first)
      group = (Group){digit, {}, left & s->bound};
    if (!group.sinks.count || (digit == group.digit && !group.reopened && !(left & s->bound)))
      PUSH(n->old->arena, group.sinks, i);
  }
  return group;
}

static int64_t steps_of(const Nest *n, AxisSet loops) {
  int64_t steps = 1;
  EACH (extent, extents_of(n->old, loops))
    steps = min_of(steps * min_of(extent->high, LONGEST_LOOP + 1), LONGEST_LOOP + 1);
  return steps;
}

/* A long float reduction or running sum starts again from the identity in an inner loop. */
static bool starts_block(const Nest *n, const Node *node, AxisSet bound) {
  if (!(is_reduce(node->op) || is_running_sum(n->old->arena, node->op)) ||
      has_attr(node->op, "ordered") || is_rescaled(node->op) ||
      !is_float(type_of(node->state.at[0])))
    return false;
  AxisSet outer = node->named & bound, inner = node->named & ~bound;
  AxisSet last = outer ? axis_bit(63 - __builtin_clzll(outer)) : 0;
  return outer && steps_of(n, inner | last) > (is_scan(node->op) ? LONGEST_SCAN : LONGEST_LOOP);
}

static Scope nested_scope(const Nest *n, const Scope *s, Group group) {
  Scope inner = {s->bound & ~group.reopened,
                 s->b,
                 nested_copier(&s->copier, variables_of(n->old, group.reopened)),
                 flags_for(n),
                 .outer = s,
                 .digit = group.digit};
  EACH (node, n->nodes)
    inner.done[INDEX(node)] = s->done[INDEX(node)] && !(node.home & group.reopened);
  return inner;
}

static void refuse_loop_in(const Scope *s, Op scan) {
  fail(s->b.cx, location_of(scan), "the schedule puts another loop inside a scan's");
}

static Values *current_states(const Nest *n) {
  Values *states = NEW(n->old->arena, Values, n->nodes.count);
  EACH (node, n->nodes)
    states[INDEX(node)] = node.state;
  return states;
}

/* Each loop that goes on with a scan starts where the enclosing step did, since another may have
 * taken the same steps already. */
static Values resumed_state(const Nest *n, Scope *s, int scan, AxisSet bound) {
  AxisSet begun = n->nodes.at[scan].named & bound;
  for (const Scope *around = s; around->outer; around = around->outer)
    if (begun & axis_bit(around->digit))
      return around->entry[scan];
  return first_state(n, s, n->nodes.at[scan].op);
}

/* The nodes whose states the loop carries: its reductions, and the scans along it. */
static Ints carriers_of(Nest *n, Scope *s, const Scope *inner, Group group, bool *has_scan) {
  Ints carriers = {};
  const bool *needed = cone_of(n, inner, group.sinks, axis_bit(group.digit));
  EACH (node, n->nodes) {
    int i = INDEX(node);
    bool scans = needed[i] && is_scan(node.op) && (node.named & axis_bit(group.digit));
    bool interrupts = needed[i] && is_scan(node.op) && !scans && (node.named & inner->bound) &&
                      !is_subset(node.named, inner->bound);
    if (interrupts || (scans && !is_subset(node.loops & ~node.named, inner->bound)))
      refuse_loop_in(s, node.op);
    if (scans)
      n->nodes.at[i].state = resumed_state(n, s, i, inner->bound);
    if (scans || (is_reduce(node.op) && ints_find(group.sinks, i) >= 0))
      PUSH(s->b.arena, carriers, i);
    *has_scan |= scans && !has_attr(node.op, "sparse");
  }
  return carriers;
}

static Values states_of(const Nest *n, Ints carriers) {
  Values states = {};
  EACH (i, carriers)
    EXTEND(n->old->arena, states, n->nodes.at[i].state);
  return states;
}

static void set_states(Nest *n, Ints carriers, Value *states) {
  EACH (i, carriers) {
    n->nodes.at[i].state = (Values){states, n->nodes.at[i].state.count, 0};
    states += n->nodes.at[i].state.count;
  }
}

/* The op that says which steps matter to a sink: itself, or a sparse scan that it follows. A fill
 * leaves no gaps, since its readers may take every step. */
static Op deciding_op(const Nest *n, const Scope *inner, int sink, int digit) {
  Op op = n->nodes.at[sink].op;
  if (kind_of(op) == KVECTOR_FILL && (named_axes(op) & axis_bit(digit)))
    return op;
  const bool *needed = cone_of(n, inner, INTS(sink), axis_bit(digit));
  EACH (node, n->nodes)
    if (needed[INDEX(node)] && (node.named & axis_bit(digit)) && has_attr(node.op, "sparse"))
      return node.op;
  return op;
}

static void fill_scope(Nest *n, Scope *s, Ints targets);

static void build_loop(Nest *n, Scope *s, Group group) {
  Arena *arena = s->b.arena;
  Scope inner = nested_scope(n, s, group);
  bool has_scan = false;
  Ints carriers = carriers_of(n, s, &inner, group, &has_scan);
  inner.before = NEW(arena, Values, n->nodes.count);
  EACH (i, carriers)
    if (starts_block(n, &n->nodes.at[i], inner.bound)) {
      inner.before[i] = n->nodes.at[i].state;
      n->nodes.at[i].state = first_state(n, s, n->nodes.at[i].op);
    }
  Ops sinks = {};
  EACH (i, group.sinks)
    PUSH(arena, sinks, deciding_op(n, &inner, i, group.digit));
  LoopRange range = narrow_loop(n->old, group.digit, sinks, inner.bound, has_scan);
  Exprs ends = EXPRS(copy_expr(&s->copier, range.from), copy_expr(&s->copier, range.to),
                     expr_constant(n->old->algebra, 1));
  Values bounds = write_indices(s->copier.writer, &s->b, ends);
  Op loop;
  inner.b =
      build_for(&s->b, bounds.at[0], bounds.at[1], bounds.at[2], states_of(n, carriers), &loop);
  Values arguments = arguments_of(arena, inner.b.block);
  inner.bound |= axis_bit(group.digit);
  bind_values(&inner.copier, VALUES(n->old->axes.at[group.digit].value), arguments);
  EACH (condition, range.assured)
    bind_expr(&inner.copier, condition, ends.at[2]);
  set_states(n, carriers, arguments.at + 1);
  inner.entry = current_states(n);
  EACH (i, carriers)
    n->nodes.at[i].carried++;
  fill_scope(n, &inner, group.sinks);
  EACH (i, carriers)
    n->nodes.at[i].carried--;
  yield(&inner.b, states_of(n, carriers));
  set_states(n, carriers, results_of(arena, loop).at);
  EACH (i, carriers) {
    Node *node = &n->nodes.at[i];
    Values merged = inner.before[i].count
                        ? reduce_into(n, s, node->op, node->state, inner.before[i], 0)
                        : node->state;
    node->state = SLICE(merged, merged.count - node->state.count, node->state.count);
  }
}

static void run_group(Nest *n, Scope *s, Group group, Ints targets) {
  Values *before = current_states(n);
  EACH (i, group.sinks)
    if (ints_find(targets, i) < 0)
      begin_sink(n, s, &n->nodes.at[i]);
  build_loop(n, s, group);
  EACH (i, group.sinks) {
    if (ints_find(targets, i) < 0)
      end_sink(n, s, &n->nodes.at[i]);
    s->done[i] = true;
  }
  EACH (node, n->nodes) {
    /* Loops that are opened again may restart what the loops around them are still carrying. */
    bool restarts = node.named & group.reopened && (is_scan(node.op) || is_reduce(node.op));
    /* A scan that took its step in a loop which does not carry it has left its state there. */
    bool strays = !restarts && node.carried && !is_within(s->b.block, block_of(node.state.at[0]));
    if (strays)
      refuse_loop_in(s, node.op);
    if (restarts || strays)
      n->nodes.at[INDEX(node)].state = before[INDEX(node)];
  }
}

static void fill_scope(Nest *n, Scope *s, Ints targets) {
  const bool *needed = cone_of(n, s, targets, 0);
  for (;;) {
    for (int i = 0; i < n->nodes.count; i++) {
      Node *node = &n->nodes.at[i];
      if (needed[i] && !s->done[i] && !loops_left(s, node, ints_find(targets, i) >= 0) &&
          has_inputs(s, node)) {
        place_node(n, s, node);
        s->done[i] = true;
      }
    }
    Group group = next_group(n, s, targets, needed);
    if (!group.sinks.count)
      return;
    run_group(n, s, group, targets);
  }
}

bool pass_lower_reduce(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_TILES)) {
    Nest n = {.old = read_kernel(cx, op)};
    n.kernel = begin_kernel(n.old, n.old->axes, FORM_LOOPS, n.old->threads);
    read_nodes(&n);
    Ints effects = {};
    EACH (node, n.nodes)
      if (effect_of(node.op) == WRITES)
        PUSH(cx->arena, effects, INDEX(node));
    Scope top = {0, builder_at_end(cx, n.kernel->body, location_of(op)),
                 copier_between(n.old, n.kernel), .done = flags_for(&n)};
    fill_scope(&n, &top, effects);
    finish_kernel(n.kernel, n.old);
  }
  return !cx->failed;
}
