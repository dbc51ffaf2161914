/* The part of kopt-lower-reduce that writes what an op does before, inside and after its loops.
 *
 *                  before                  in each step             after
 *   reduce         accumulators            takes in its terms       merges the accumulators
 *   scan           (its loop's carry)      takes in its terms
 *   fill           a buffer, a barrier     stores to the buffer     a barrier
 *
 * Any other op is copied. */
#include "schedule/product.h"
#include "vector/nest.h"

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
  Values zero = {};
  PUSH(s->b.arena, zero, zero_of(&s->b, element_of(type_of(result(op, 0)))));
  return zero;
}

Values first_state(const Nest *n, Scope *s, Op op) {
  Values state = identity_of(s, op);
  AxisSet digits = op_axes(n->old, op) & tile_axes(n->old) & ~folded_digits(n, op);
  EACH (start, is_scan(op) ? (Values){} : state)
    state.at[INDEX(start)] = broadcast_to(n->kernel, &s->b, start, digits);
  return state;
}

Values reduce_into(const Nest *n, Scope *s, Op op, Values terms, Values starts, AxisSet digits) {
  Reduction parts = reduction_of(s->b.arena, op);
  Types types = is_scan(op) ? types_of(s->b.arena, terms) : (Types){};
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
    store_in_fill(&s, fill, first_state(n, &s, fill->sum).at[0]);
    return;
  }
  Axis axis = n->old->axes.at[first_axis(loops)];
  Exprs ends =
      EXPRS(expr_constant(n->old->algebra, 0), axis.extent, expr_constant(n->old->algebra, 1));
  Values bounds = write_indices(s.copier.writer, &s.b, ends);
  Scope inner = {.copier = nested_copier(&s.copier, EXPRS(axis.variable))};
  inner.b = build_for(&s.b, bounds.at[0], bounds.at[1], bounds.at[2], (Values){}, &(Op){nullptr});
  bind_values(&inner.copier, VALUES(axis.value), VALUES(argument(inner.b.block, 0)));
  clear_fill(n, inner, fill, loops & (loops - 1));
  yield(&inner.b, (Values){});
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

void begin_sink(const Nest *n, Scope *s, Node *node) {
  if (is_reduce(node->op)) {
    node->state = first_state(n, s, node->op);
  } else if (kind_of(node->op) == KVECTOR_FILL) {
    if (!node->state.count || is_still_read(n, s, node)) {
      node->state = (Values){};
      PUSH(s->b.arena, node->state, kvector_local(n->kernel, type_of(result(node->op, 0))));
    }
    /* Others may still be reading what it held before. */
    wait_for_threads(n, s, node->op);
    if (!IS_NULL(node->sum))
      clear_fill(n, *s, node, node->named & named_axes(node->op));
  }
}

void end_sink(const Nest *n, Scope *s, Node *node) {
  if (is_reduce(node->op)) {
    Reduction parts = reduction_of(s->b.arena, node->op);
    AxisSet left = named_axes(node->op) & tile_axes(n->old) & ~folded_digits(n, node->op);
    Values starts = left ? identity_of(s, node->op) : (Values){};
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
    EACH (earlier, open & axis_bit(around->digit) ? around->before[scan - n->nodes.at] : (Values){})
      sum = binary(&s->b, ARITH_ADDF,
                   broadcast_to(n->kernel, &s->b, earlier, tile_digits(type_of(sum))), sum);
    open &= ~axis_bit(around->digit);
  }
  return sum;
}

void place_node(const Nest *n, Scope *s, Node *node) {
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
      node->state = first_state(n, s, op);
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
