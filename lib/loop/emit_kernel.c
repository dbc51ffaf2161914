/* Writes one kernel of a plan. Each read is written when a sink first needs it, and the stores come
 * last, so that every load sees memory as it was before the kernel. */
#include "loop/emit.h"

#include <math.h>

typedef struct {
  Host *host;
  Plan *plan;
  Builder *outside, body;
  IndexWriter writer;
  Exprs axes;
  Map variables; /* from the plan's expressions to those of the kernel's own values */
} Writer;

static Value value_of(Writer *w, Use use);

/* Expressions */

static Expr own_expr(Writer *w, Expr expr) {
  expr = current(w->plan, expr);
  bind_host_variables(w->host, expr, &w->variables);
  EACH (name, expr->variables) {
    const Variable *variable = variable_of(w->plan, name);
    if (!variable || map_get(&w->variables, name))
      continue;
    Value data = value_of(w, variable->data);
    if (!is_bool(type_of(data)))
      data = resize_int(&w->body, data, index_type(w->plan->cx));
    map_put(&w->variables, name, expr_variable(name->algebra, data.ptr, name->low, name->high));
  }
  return expr_substitute(expr, &w->variables);
}

static Value condition_of(Writer *w, Expr condition) {
  return write_condition(&w->writer, &w->body, own_expr(w, condition));
}

static uint64_t axis_bits(Writer *w, Exprs exprs) {
  uint64_t bits = 0;
  Exprs axes = axes_in(w->plan, exprs);
  EACH (axis, w->axes)
    bits |= (uint64_t)exprs_hold(axes, axis) << INDEX(axis);
  return bits;
}

/* Memory */

static Access access_at(Writer *w, Buffer *buffer, Exprs index, Expr mask) {
  const Buffer *owner = realize(w->host, w->outside, buffer);
  Expr offset = expr_constant(&w->plan->algebra, 0);
  if (owner->strided) {
    EACH (position, index)
      offset = expr_add(offset, expr_mul(position, owner->strides.at[INDEX(position)]));
  } else {
    offset = offset_in(w->plan, buffer, index);
  }
  Access access = {.buffer = owner->memory};
  access.offset = write_index(&w->writer, &w->body, own_expr(w, offset));
  access.mask = condition_of(w, mask);
  return access;
}

static Value load(Writer *w, Access access, Type element) {
  Builder *b = &w->body;
  return as_loaded(b, kloop_load(b, access.buffer, access.offset, access.mask), element);
}

static Value emit_load(Writer *w, Read *read, int number) {
  Type element = read->def->elements.at[number];
  if (has_no_elements(read->def->shape) || expr_is(current(w->plan, read->mask), 0))
    return zero_of(&w->body, element);
  read->varies = axis_bits(w, axes_of_read(w->plan, read));
  return load(w, access_at(w, read->def->homes[number], read->index, read->mask), element);
}

/* Selects */

static bool implies(Expr premise, Expr conclusion) {
  EACH (part, expr_conjuncts(conclusion))
    if (!exprs_hold(expr_conjuncts(premise), part) &&
        !expr_is(expr_and(premise, expr_not(part)), 0))
      return false;
  return true;
}

static bool is_computed_view(const Read *read) {
  return read->answer == READ_COMPUTED && read->def->kind == DEF_VIEW;
}

/* A padded view needs no select of its own where it is known to be valid. */
static Use given(Writer *w, Use use, Expr known) {
  use = use_of(use);
  while (is_computed_view(use.read) &&
         (use.read->operands.count == 1 || implies(known, current(w->plan, use.read->expr))))
    use = use_of(use.read->operands.at[0]);
  return use;
}

/* A masked load gives zero, and so does a widening of it. */
static bool is_zero_unless(Writer *w, Use use, Expr valid) {
  const Read *read = use_of(use).read;
  while (read->answer == READ_COMPUTED && is_free(read->def) && read->operands.count == 1)
    read = use_of(read->operands.at[0]).read;
  return read->answer == READ_LOADED && implies(current(w->plan, read->mask), valid);
}

static bool is_plain_zero(const Def *def) {
  int64_t integer;
  double real;
  if (def->kind != DEF_CONSTANT)
    return false;
  return is_float(type_of(def->value))
             ? match_float(def->value, &real) && real == 0 && !signbit(real)
             : match_int(def->value, &integer) && integer == 0;
}

static Value take(Writer *w, Read *user, Use use) {
  Value value = value_of(w, use);
  user->varies |= use_of(use).read->varies;
  return value;
}

static Value emit_choice(Writer *w, Read *read, Expr condition, Use if_true, Use if_false) {
  condition = current(w->plan, condition);
  if (expr_is_constant(condition))
    return take(w, read, condition->constant ? if_true : if_false);
  if_true = given(w, if_true, condition);
  if_false = given(w, if_false, expr_not(condition));
  Value chosen = take(w, read, if_true);
  if (is_plain_zero(if_false.read->def) && is_zero_unless(w, if_true, condition))
    return chosen;
  Value other = take(w, read, if_false);
  read->varies |= axis_bits(w, EXPRS(condition));
  return choose(&w->body, condition_of(w, condition), chosen, other);
}

/* Computation */

static Values take_all(Writer *w, Read *read) {
  Values values = {};
  EACH (use, read->operands)
    PUSH(w->plan->arena, values, take(w, read, use));
  return values;
}

/* It depends on the op alone, so that each kernel that computes a quotient gets the same bits. */
static bool divides_by_shared_reduction(const Def *def) {
  const Def *divisor = def->operands.at[1].def;
  return divisor->is_derived && divisor->is_repeated;
}

static Values emit_elementwise(Writer *w, Read *read) {
  Builder *b = &w->body;
  const Def *def = read->def;
  Values values = {};
  if (kind_of(def->op) == KTENSOR_IOTA) {
    Expr position = read->index.at[int_of(def->op, "axis", 0)];
    read->varies = axis_bits(w, EXPRS(position));
    PUSH(b->arena, values,
         write_integer(&w->writer, b, own_expr(w, position), def->elements.at[0]));
    return values;
  }
  if (read->operands.count < def->operands.count)
    return take_all(w, read);
  const Read *first = use_of(read->operands.at[0]).read;
  if (kind_of(def->op) == ARITH_SELECT && first->def->kind == DEF_FORMULA) {
    PUSH(b->arena, values,
         emit_choice(w, read, first->expr, read->operands.at[1], read->operands.at[2]));
    return values;
  }
  Op op = build_like(b, def->op, take_all(w, read), def->elements);
  remove_attr(op, "kopt.step");
  if (kind_of(op) == ARITH_DIVF && divides_by_shared_reduction(def))
    add_fastmath(b->cx, op, "arcp");
  return results_of(b->arena, op);
}

/* `values` ends with those that the region of `op` captures. */
static Map with_captures(Writer *w, Op op, Values *values) {
  Map map = {.arena = w->plan->arena};
  Values captures = captures_of(w->plan->arena, op);
  values->count -= captures.count;
  map_values(&map, captures, SLICE(*values, values->count, captures.count));
  return map;
}

static Values emit_reduction(Writer *w, Read *read) {
  Builder *b = &w->body;
  const Def *def = read->def;
  Values values = take_all(w, read);
  if (read->operands.count < def->operands.count)
    return values;
  Map map = with_captures(w, def->op, &values);
  int term_count = values.count - def->elements.count;
  Values terms = SLICE(values, 0, term_count);
  Values starts = SLICE(values, term_count, def->elements.count);
  Exprs axes = axes_in(w->plan, read->axes);
  if (axes.count == 0) {
    EXTEND(b->arena, starts, terms);
    return inline_block(b, body_of(def->op, 0), starts, &map);
  }
  Reduction parts = {terms, starts, .merge = body_of(def->op, 0), has_attr(def->op, "ordered")};
  EACH (axis, axes)
    PUSH(b->arena, parts.axes, variable_value(own_expr(w, axis)));
  bool is_scan = def->kind == DEF_SCAN;
  read->varies = is_scan ? read->varies | axis_bits(w, axes) : read->varies & ~axis_bits(w, axes);
  Values results = build_reduction(b, is_scan ? KLOOP_SCAN : KLOOP_REDUCE, parts, def->elements);
  Op op = producer(results.at[0]);
  EACH_OP (step, body_of(results.count > 1 ? producer(operand(op, 0)) : op, 0))
    EACH (used, operands_of(b->arena, step))
      mlirOperationSetOperand(step, INDEX(used), mapped(&map, used));
  return results;
}

static Value emit_single(Writer *w, Read *read) {
  const Def *def = read->def;
  switch (def->kind) {
  case DEF_CONSTANT:
    return constant(&w->body, def->elements.at[0], constant_of(def->value));
  case DEF_HOST:
    return mapped(&w->host->values, def->value);
  case DEF_FORMULA:
    read->varies = axis_bits(w, EXPRS(read->expr));
    return write_integer(&w->writer, &w->body, own_expr(w, read->expr), def->elements.at[0]);
  default:
    return read->operands.count == 1
               ? take(w, read, read->operands.at[0])
               : emit_choice(w, read, read->expr, read->operands.at[0], read->operands.at[1]);
  }
}

static Value value_of(Writer *w, Use use) {
  Read *read = use_of(use).read;
  const Def *def = read->def;
  if (read->values.count == 0)
    read->values =
        (Values){NEW(w->plan->arena, Value, def->elements.count), def->elements.count, 0};
  if (!IS_NULL(read->values.at[use.number]))
    return read->values.at[use.number];
  Location outer = w->body.location;
  w->body.location = mlirValueGetLocation(def->value);
  if (read->answer == READ_LOADED)
    read->values.at[use.number] = emit_load(w, read, use.number);
  else if (def->kind == DEF_ELEMENTWISE)
    read->values = emit_elementwise(w, read);
  else if (def->kind == DEF_REDUCE || def->kind == DEF_SCAN)
    read->values = emit_reduction(w, read);
  else
    read->values.at[0] = emit_single(w, read);
  w->body.location = outer;
  return read->values.at[use.number];
}

/* Sinks */

static void emit_check(Writer *w, const Sink *sink) {
  Value holds =
      sink->operands.count > 0 ? value_of(w, sink->operands.at[0]) : condition_of(w, sink->mask);
  BUILD(&w->body, KLOOP_CHECK, .operands = VALUES(holds),
        .attrs = ATTRS({"message", sink->message}));
}

static Access prepare_store(Writer *w, const Sink *sink) {
  Values values = {};
  EACH (use, sink->operands)
    PUSH(w->plan->arena, values, value_of(w, given(w, use, current(w->plan, sink->mask))));
  Access access = access_at(w, sink->buffer, sink->index, sink->mask);
  access.value = values.at[0];
  if (sink->kind == SINK_UPDATE) {
    Map map = with_captures(w, sink->op, &values);
    Value old = load(w, access, sink->buffer->element);
    access.value =
        inline_block(&w->body, body_of(sink->op, 0), VALUES(old, access.value), &map).at[0];
  }
  access.value = as_stored(&w->body, access.value);
  return access;
}

static void emit_sinks(Writer *w, const Kernel *kernel) {
  LIST(Access) stores = {};
  EACH (sink, kernel->sinks) {
    w->body.location = location_of(sink->op);
    if (sink->kind == SINK_CHECK)
      emit_check(w, sink);
    else
      PUSH(w->plan->arena, stores, prepare_store(w, sink));
  }
  EACH (store, stores)
    kloop_store(&w->body, store.value, store.buffer, store.offset, store.mask);
  yield(&w->body, (Values){});
}

/* The ordered axes come last, in the order in which they are walked. */
static Exprs axes_in_order(Plan *plan, const Kernel *kernel) {
  Exprs axes = {};
  EACH (axis, axes_of_spaces(plan, kernel->spaces))
    if (!exprs_hold(kernel->ordered, axis))
      PUSH(plan->arena, axes, axis);
  EXTEND(plan->arena, axes, kernel->ordered);
  return axes;
}

static void describe(Writer *w, Op op, const Kernel *kernel) {
  Ints ordered = {};
  EACH (axis, kernel->ordered)
    PUSH(w->plan->arena, ordered, exprs_find(w->axes, axis));
  if (ordered.count > 0)
    set_attr(op, "ordered", ints_attr(w->plan->cx, ordered));
  if (kernel->cut)
    set_attr(op, "cut", string_attr(w->plan->cx, kernel->cut));
}

void emit_kernel(Host *host, Builder *b, Kernel *kernel) {
  Plan *plan = host->plan;
  share_loops(plan, kernel);
  Writer w = {host, plan, .axes = axes_in_order(plan, kernel), .variables.arena = b->arena};
  Values extents = {};
  EACH (axis, w.axes)
    PUSH(b->arena, extents, host_index(host, b, axis->extent));
  const Sink *first = kernel->sinks.at[0];
  Builder outside = *b;
  outside.location = first->operands.count > 0
                         ? mlirValueGetLocation(first->operands.at[0].read->def->value)
                         : location_of(first->op);
  Op op;
  w.body = kloop_kernel(&outside, extents, &op);
  outside.before = op;
  w.outside = &outside;
  w.writer = index_writer(b->arena, w.body.block);
  EACH (axis, w.axes)
    map_put(&w.variables, axis,
            expr_below(argument(w.body.block, INDEX(axis)).ptr, own_expr(&w, axis->extent)));
  describe(&w, op, kernel);
  emit_sinks(&w, kernel);
}
