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
 * need the same digit next share a loop. */
#include "schedule/product.h"
#include "schedule/tile.h"
#include "vector/narrow.h"

#include <string.h>

typedef struct {
  Op op;
  Ints inputs;
  AxisSet loops; /* the serial digits that it runs inside */
  AxisSet named; /* of those, the ones that it reduces, scans or fills along */
  AxisSet home;  /* the ones that its results depend on */
  bool is_sink;
  Op sum;       /* a rescaled one, which this fill adds up in its buffer */
  Values state; /* the accumulators, the carry or the buffer, while its loops are open */
  int carried;  /* by how many of the open loops */
  Op copy;      /* the latest */
} Node;

typedef struct {
  Kernel *old, *kernel;
  LIST(Node) nodes;
} Nest;

typedef struct Scope {
  AxisSet bound;
  Builder b;
  Copier copier;
  bool *done;
  const struct Scope *outer;
  int digit;      /* of its loop */
  Values *entry;  /* each node's state as a step of that begins */
  Values *before; /* what each had before the loop, if it started again there */
} Scope;

static bool *flags_for(const Nest *n) { return NEW(n->old->arena, bool, n->nodes.count); }

static bool is_rescaled(Op op) { return is_reduce(op) && has_attr(op, "rescaled"); }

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
                 {0},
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
    EACH (input, needed[i] && !is_apart ? node->inputs : (Ints){0})
      needed[input] = true;
  }
  return needed;
}

/* Accumulators keep a reduction's tile digits apart until its loops end. Registers are folded at
 * each step instead where the result has enough of its own to keep the machine busy. */
static AxisSet folded_digits(const Nest *n, Op reduce) {
  AxisSet registers = axes_at(n->old, REGISTER);
  AxisSet own = value_axes(n->old, result(reduce, 0)) & (registers | axes_at(n->old, VECTOR));
  return own || is_rescaled(reduce) || has_attr(reduce, "ordered") ? named_axes(reduce) & registers
                                                                   : 0;
}

static Values identity_of(Scope *s, Op op) {
  if (!is_rescaled(op))
    return copies_of(&s->copier, &s->b, reduction_of(s->b.arena, op).starts);
  Values zero = {0};
  PUSH(s->b.arena, zero, zero_of(&s->b, element_of(type_of(result(op, 0)))));
  return zero;
}

static Values start_of(const Nest *n, Scope *s, Op op) {
  Values state = identity_of(s, op);
  AxisSet digits = op_axes(n->old, op) & tile_axes(n->old) & ~folded_digits(n, op);
  EACH (start, is_scan(op) ? (Values){0} : state)
    state.at[INDEX(start)] = broadcast_to(n->kernel, &s->b, start, digits);
  return state;
}

static Values reduce_into(const Nest *n, Scope *s, Op op, Values terms, Values starts,
                          AxisSet digits) {
  Reduction parts = reduction_of(s->b.arena, op);
  Types types = is_scan(op) ? types_of(s->b.arena, terms) : (Types){0};
  EXTEND(s->b.arena, types, types_of(s->b.arena, starts));
  parts.rescaled = parts.sparse = false;
  parts.terms = terms;
  parts.starts = starts;
  parts.axes = values_of(n->kernel, digits);
  s->b.location = location_of(op);
  return build_reduction(&s->b, kind_of(op), parts, types);
}

/* One step of a reduction or a scan. */
static Values take_terms(const Nest *n, Scope *s, Op op, Values state, AxisSet digits) {
  Values terms = copies_of(&s->copier, &s->b, reduction_of(s->b.arena, op).terms);
  if (!is_rescaled(op))
    return reduce_into(n, s, op, terms, state, digits);
  Value factor = broadcast_to(n->kernel, &s->b, copy_of(&s->copier, &s->b, operand(op, 1)),
                              tile_digits(type_of(state.at[0])));
  Value rescaled = binary(&s->b, ARITH_MULF, state.at[0], factor);
  add_fastmath(s->b.cx, producer(rescaled), "contract");
  return reduce_into(n, s, op, terms, VALUES(rescaled), digits);
}

static void store_in_fill(Scope *s, const Node *fill, Value value) {
  Value offset = copy_of(&s->copier, &s->b, operand(fill->op, 1));
  BUILD(&s->b, KVECTOR_STORE,
        .operands = VALUES(value, fill->state.at[0], offset, bool_constant(&s->b, true)));
}

static void clear_fill(const Nest *n, Scope s, const Node *fill, AxisSet loops) {
  if (!loops) {
    store_in_fill(&s, fill, start_of(n, &s, fill->sum).at[0]);
    return;
  }
  Axis axis = n->old->axes.at[first_axis(loops)];
  Exprs ends =
      EXPRS(expr_constant(n->old->algebra, 0), axis.extent, expr_constant(n->old->algebra, 1));
  Values bounds = write_indices(s.copier.writer, &s.b, ends);
  Scope inner = {.copier = nested_copier(&s.copier, EXPRS(axis.variable))};
  inner.b = build_for(&s.b, bounds.at[0], bounds.at[1], bounds.at[2], (Values){0}, &(Op){NULL});
  bind_values(&inner.copier, VALUES(axis.value), VALUES(argument(inner.b.block, 0)));
  clear_fill(n, inner, fill, loops & (loops - 1));
  yield(&inner.b, (Values){0});
}

static Value filled_value(const Nest *n, Scope *s, const Node *fill) {
  if (IS_NULL(fill->sum))
    return copy_of(&s->copier, &s->b, operand(fill->op, 0));
  Value offset = copy_of(&s->copier, &s->b, operand(fill->op, 1));
  Op so_far = BUILD(&s->b, KVECTOR_LOAD,
                    .operands = VALUES(fill->state.at[0], offset, bool_constant(&s->b, true)),
                    .results = TYPES(type_of(result(fill->sum, 0))));
  return take_terms(n, s, fill->sum, VALUES(result(so_far, 0)), 0).at[0];
}

static void wait_for_threads(const Nest *n, Scope *s, Op fill) {
  if (n->kernel->threads > 1 && !has_attr(fill, "private"))
    kvector_barrier(&s->b);
}

/* Whether a loop that has been opened again is inside one that still has this fill to read. */
static bool is_still_read(const Nest *n, const Scope *s, const Node *fill) {
  for (s = s->outer; s; s = s->outer)
    if (s->done[fill - n->nodes.at])
      return true;
  return false;
}

static void begin_sink(const Nest *n, Scope *s, Node *node) {
  if (is_reduce(node->op)) {
    node->state = start_of(n, s, node->op);
  } else if (kind_of(node->op) == KVECTOR_FILL) {
    if (!node->state.count || is_still_read(n, s, node)) {
      node->state = (Values){0};
      PUSH(s->b.arena, node->state, kvector_local(n->kernel, type_of(result(node->op, 0))));
    }
    /* Others may still be reading what it held before. */
    wait_for_threads(n, s, node->op);
    if (!IS_NULL(node->sum))
      clear_fill(n, *s, node, node->named & named_axes(node->op));
  }
}

static void end_sink(const Nest *n, Scope *s, Node *node) {
  if (is_reduce(node->op)) {
    Reduction parts = reduction_of(s->b.arena, node->op);
    AxisSet left = named_axes(node->op) & tile_axes(n->old) & ~folded_digits(n, node->op);
    Values starts = left ? identity_of(s, node->op) : (Values){0};
    EACH (start, starts)
      starts.at[INDEX(start)] = broadcast_to(n->kernel, &s->b, start,
                                             tile_digits(type_of(parts.starts.at[INDEX(start)])));
    if (left)
      node->state = reduce_into(n, s, node->op, node->state, starts, left);
    bind_values(&s->copier, parts.results, node->state);
  } else if (kind_of(node->op) == KVECTOR_FILL) {
    wait_for_threads(n, s, node->op);
    bind_values(&s->copier, VALUES(result(node->op, 0)), node->state);
  }
}

/* A running sum within its block, plus the blocks before. Loops that were opened again hide those
 * of the same digits further out. */
static Value with_earlier_blocks(const Nest *n, Scope *s, const Node *scan, Value sum) {
  AxisSet open = scan->named & s->bound;
  for (const Scope *around = s; open; around = around->outer) {
    EACH (earlier,
          open & axis_bit(around->digit) ? around->before[scan - n->nodes.at] : (Values){0})
      sum = binary(&s->b, ARITH_ADDF,
                   broadcast_to(n->kernel, &s->b, earlier, tile_digits(type_of(sum))), sum);
    open &= ~axis_bit(around->digit);
  }
  return sum;
}

/* Inside all of its loops. */
static void place(const Nest *n, Scope *s, Node *node) {
  Op op = node->op;
  if (kind_of(op) == KVECTOR_FILL) {
    if (!node->named)
      begin_sink(n, s, node);
    store_in_fill(s, node, filled_value(n, s, node));
    if (!node->named)
      end_sink(n, s, node);
  } else if (node->named) {
    Reduction parts = reduction_of(s->b.arena, op);
    AxisSet digits = is_scan(op) ? named_axes(op) & ~node->named : folded_digits(n, op);
    /* No loop carries a scan that only serves loops which will be opened again. This copy counts
     * for nothing, but a fill may keep it alive. */
    if (is_scan(op) && !node->carried)
      node->state = start_of(n, s, op);
    Values results = take_terms(n, s, op, node->state, digits);
    node->state = SLICE(results, results.count - node->state.count, node->state.count);
    if (is_scan(op)) {
      results.at[0] = with_earlier_blocks(n, s, node, results.at[0]);
      bind_values(&s->copier, parts.results, results);
    }
  } else {
    /* Results that are bound already need no unpacking. */
    bool unpacks = kind_of(op) == BUILTIN_CAST && node->inputs.count == 1 &&
                   n->nodes.at[node->inputs.at[0]].named;
    /* Only a load's last pass prefetches: the first is busy with memory already. */
    if (!IS_NULL(node->copy) && is_load(op))
      remove_attr(node->copy, "ahead");
    if (!(unpacks && operand_count(op) == 1))
      node->copy = copy_op(&s->copier, &s->b, op);
  }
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
  Group group = {0};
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
      group = (Group){digit, {0}, left & s->bound};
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
  return start_of(n, s, n->nodes.at[scan].op);
}

/* The nodes whose states the loop carries: its reductions, and the scans along it. */
static Ints carriers_of(Nest *n, Scope *s, const Scope *inner, Group group, bool *has_scan) {
  Ints carriers = {0};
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
  Values states = {0};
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
      n->nodes.at[i].state = start_of(n, s, n->nodes.at[i].op);
    }
  Ops sinks = {0};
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
        place(n, s, node);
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
    Ints effects = {0};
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
