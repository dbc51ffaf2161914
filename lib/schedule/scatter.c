/* The part of kopt-spread for scatters. As written, one thread applies all the updates in order.
 * Here they are first sorted by where they go. Each run of updates to one place then has a thread
 * of its own, which applies them in their order, so the result is the same and needs no atomics.
 *
 *   kernel (ordered %u, %c) {            kernel (%u) { keys[%u] = index[%u] }
 *     %at = index[%u], %c                order, counts = sort keys
 *     out[%at] = f(out[%at], x[%u, %c])  kernel (%p, %c, ordered %j) {
 *   }                                      %at = index[order[%p]], %c
 *                                          %first = f(out[%at], x[order[%p], %c])
 *                                          out[%at] = reduce f from %first over 0 < %j < counts[%p]
 *                                                       of x[order[%p + %j], %c] }
 */
#include "schedule/spread.h"

enum {
  UNROLLED = 8,       /* updates whose loads are in flight together */
  FEWEST_UPDATES = 16 /* that take longer in turn than the sort's launches */
};

typedef struct {
  Kernel *old;
  Access store;
  AxisSet walked;  /* the ordered axes */
  AxisSet batches; /* other axes, along which updates collide differently */
  Expr key;        /* which place an update goes to, whatever the other axes */
  Value previous;  /* the element before an update, if that is read */
  Ops step;        /* what turns it into the next */
  Values inputs;   /* the rest of what they need */
  Sort sort;
} Scatter;

static AxisSet axes_behind(Kernel *kernel, Expr expr, bool only_data) {
  AxisSet axes = 0;
  EACH (variable, expr->variables)
    if (!only_data || !IS_NULL(producer(variable_value(variable))))
      axes |= value_axes(kernel, variable_value(variable));
  return axes;
}

static bool find_key(Scatter *s) {
  Kernel *old = s->old;
  Expr offset = read_expr(old->algebra, s->store.offset);
  s->batches = (axes_behind(old, offset, true) | value_axes(old, s->store.mask)) & ~s->walked;
  s->key = offset;
  EACH (axis, old->axes)
    if (!((s->walked | s->batches) & axis_bit(INDEX(axis))))
      s->key = expr_replace(s->key, EXPRS(axis.variable), EXPRS(expr_constant(old->algebra, 0)));
  return !(axes_behind(old, expr_sub(offset, s->key), false) & s->walked) &&
         (axes_behind(old, s->key, false) & s->walked);
}

static bool is_among(Values values, Value wanted) {
  EACH (value, values)
    if (SAME(value, wanted))
      return true;
  return false;
}

/* False unless the destination is read only at the place that is stored, for plain arithmetic. */
static bool find_step(Scatter *s) {
  Kernel *old = s->old;
  Values made = {};
  EACH_OP (op, old->body) {
    bool follows = false;
    EACH (used, operands_of(old->arena, op))
      follows |= is_among(made, used);
    if (is_load(op) && SAME(access_of(op).buffer, s->store.buffer)) {
      if (made.count || !SAME(access_of(op).offset, s->store.offset) ||
          !SAME(access_of(op).mask, s->store.mask))
        return false;
      s->previous = result(op, 0);
      PUSH(old->arena, made, s->previous);
    } else if (follows && !is_store(op)) {
      if (effect_of(op) != ELEMENTWISE || is_index(type_of(result(op, 0))))
        return false;
      PUSH(old->arena, s->step, op);
      EXTEND(old->arena, made, results_of(old->arena, op));
    }
  }
  EACH (op, s->step)
    EACH (used, operands_of(old->arena, op))
      if (!is_among(made, used) && !is_among(s->inputs, used))
        PUSH(old->arena, s->inputs, used);
  return (!made.count || is_among(made, s->store.value)) && !is_among(made, s->store.mask);
}

static Expr position_among(const Scatter *s, Copier *copier, AxisSet axes) {
  Kernel *old = s->old;
  return copy_expr(copier,
                   expr_linearize(old->algebra, variables_of(old, axes), extents_of(old, axes)));
}

static Expr row_offset(const Scatter *s, Copier *copier) {
  return expr_mul(position_among(s, copier, s->batches), s->sort.length);
}

static Axes unordered_axes(Kernel *old) {
  Axes axes = {};
  EACH (axis, old->axes)
    PUSH(old->arena, axes, (Axis){.extent = axis.extent});
  return axes;
}

/* Also makes the kernel's checks. An update that is masked off has a key of its own. */
static void write_keys(Scatter *s) {
  Kernel *old = s->old, *kernel = begin_spread_kernel(old, unordered_axes(old));
  Copier copier = copier_between(old, kernel);
  Builder b = builder_at_end(old->cx, kernel->body, location_of(old->op));
  EACH_OP (op, old->body)
    if (result_count(op) || is_check(op))
      copy_op(&copier, &b, op);
  int64_t size = buffer_size(s->store.buffer);
  Expr key = expr_over(copy_expr(&copier, s->key), s->key->multiple);
  Type type =
      type_for_count(old->cx, expr_constant(old->algebra, size == DYNAMIC ? MAX_EXTENT : size));
  Value place = resize_int(&b, write_index(copier.writer, &b, key), type);
  place = choose(&b, copy_of(&copier, &b, s->store.mask), place, int_constant(&b, type, -1));
  Expr at = expr_add(row_offset(s, &copier), position_among(s, &copier, s->walked));
  s->sort.keys = new_temporary(kernel, type, expr_mul(s->sort.rows, s->sort.length));
  kloop_store(&b, place, s->sort.keys, write_index(copier.writer, &b, at), bool_constant(&b, true));
  yield(&b, (Values){});
}

/* Which update is at `position` once they are sorted. */
static Value origin_at(const Scatter *s, Copier *shared, Builder *b, Expr position, Expr mask) {
  Value at = write_index(shared->writer, b, expr_add(row_offset(s, shared), position));
  return kloop_load(b, s->sort.order, at, write_condition(shared->writer, b, mask));
}

/* The old body's values, for that update. */
static Copier copy_update(const Scatter *s, Kernel *kernel, Copier *shared, Builder *b,
                          Value origin, Expr mask) {
  Kernel *old = s->old;
  Exprs indices = expr_delinearize(index_up_to(b, origin, expr_plus(s->sort.length, -1)),
                                   extents_of(old, s->walked));
  Copier copier = copier_into(kernel);
  copier.writer = shared->writer;
  int next = 0;
  EACH (axis, old->axes)
    bind_values(&copier, VALUES(axis.value),
                VALUES(axis.ordered ? write_index(copier.writer, b, indices.at[next++])
                                    : kernel->axes.at[INDEX(axis)].value));
  EACH_OP (op, old->body)
    if (result_count(op))
      copy_masked(&copier, b, op, mask);
  return copier;
}

/* Takes the state and then, for each of the unrolled updates, whether it exists and its inputs. */
static void write_steps(const Scatter *s, Builder *b) {
  Values arguments = arguments_of(b->arena, b->block);
  Value state = arguments.at[0];
  for (int first = 1; first < arguments.count; first += 1 + s->inputs.count) {
    Map values = {.arena = b->arena};
    map_value(&values, s->previous, state);
    map_values(&values, s->inputs, SLICE(arguments, first + 1, s->inputs.count));
    EACH (op, s->step)
      clone_op(b, op, &values);
    state = choose(b, arguments.at[first], mapped(&values, s->store.value), state);
  }
  yield(b, VALUES(state));
}

static Value fold_updates(const Scatter *s, Kernel *kernel, Copier *shared, Builder *b, Value start,
                          Expr position, Expr count) {
  Axis steps = LAST(kernel->axes);
  Values terms = {};
  for (int i = 0; i < UNROLLED; i++) {
    Expr ahead = expr_plus(expr_times(steps.variable, UNROLLED), i);
    Expr exists = expr_less(ahead, count);
    Value origin = origin_at(s, shared, b, expr_add(position, ahead), exists);
    Copier update = copy_update(s, kernel, shared, b, origin, exists);
    PUSH(b->arena, terms, write_condition(shared->writer, b, exists));
    EXTEND(b->arena, terms, copies_of(&update, b, s->inputs));
  }
  Types arguments = TYPES(type_of(start));
  EXTEND(b->arena, arguments, types_of(b->arena, terms));
  Op fold = BUILD(b, KLOOP_REDUCE, .operands = VALUES(pack(b, terms), start, steps.value),
                  .results = TYPES(type_of(start)), .attrs = ATTRS({"ordered", unit_attr(b->cx)}),
                  .regions = 1);
  Builder inside = add_block(b, fold, 0, arguments);
  write_steps(s, &inside);
  return result(fold, 0);
}

/* Where the old element is not read, the last update is all that counts. Otherwise the first comes
 * before the loop, which a place with only one then skips. */
static void apply_updates(const Scatter *s) {
  Kernel *old = s->old;
  Expr length = s->sort.length, unrolled = expr_constant(old->algebra, UNROLLED);
  Axes axes = unordered_axes(old);
  if (!IS_NULL(s->previous))
    PUSH(old->arena, axes, (Axis){.extent = expr_ceil_div(length, unrolled), .ordered = true});
  Kernel *kernel = begin_spread_kernel(old, axes);
  Copier shared = copier_between(old, kernel);
  Builder b = builder_at_end(old->cx, kernel->body, location_of(old->op));
  Expr position = position_among(s, &shared, s->walked);
  Value at = write_index(shared.writer, &b, expr_add(row_offset(s, &shared), position));
  Expr count = index_up_to(&b, kloop_load(&b, s->sort.counts, at, bool_constant(&b, true)), length);
  Expr others = expr_plus(count, -1), leads = expr_nonnegative(others);
  Value origin = IS_NULL(s->previous)
                     ? origin_at(s, &shared, &b, expr_add(position, others), leads)
                     : origin_at(s, &shared, &b, position, expr_constant(old->algebra, 1));
  Copier update = copy_update(s, kernel, &shared, &b, origin, leads);
  Value value = copy_of(&update, &b, s->store.value);
  if (!IS_NULL(s->previous))
    value = fold_updates(s, kernel, &shared, &b, value, expr_plus(position, 1), others);
  Value offset = copy_of(&update, &b, s->store.offset);
  Expr mask = expr_and(leads, expr_of_copy(&update, s->store.mask));
  kloop_store(&b, value, s->store.buffer, offset, write_condition(shared.writer, &b, mask));
  yield(&b, (Values){});
}

/* Each update in turn waits for memory, which only other threads can hide. A sort costs about as
 * much as a hundred instructions for each key. */
static bool gains_from_sorting(const Scatter *s, const Survey *survey) {
  const Machine *machine = survey->machine;
  double updates = points_along(s->old, s->walked), threads = survey->points / updates;
  double keys = points_along(s->old, s->batches);
  return machine->max_threads > 1 && updates >= FEWEST_UPDATES &&
         4 * threads < machine->cores * machine->threads_per_core &&
         16 * keys < machine->cores * machine->threads_per_core;
}

bool spread_scatter(Kernel *old, Op store) {
  Survey survey = survey_kernel(old);
  Scatter s = {old, access_of(store), .walked = ordered_axes(old)};
  if (!find_key(&s) || !find_step(&s) || !gains_from_sorting(&s, &survey))
    return false;
  s.sort = (Sort){expr_product(old->algebra, extents_of(old, s.batches)),
                  expr_product(old->algebra, extents_of(old, s.walked)),
                  .points = points_along(old, s.batches | s.walked)};
  write_keys(&s);
  sort_rows(old, &s.sort);
  apply_updates(&s);
  return true;
}
