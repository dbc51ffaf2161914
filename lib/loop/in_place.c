/* Stores that may overwrite a value which is still being read: a result that an argument is donated
 * to, and what a loop yields. Such a store is made in place where its readers can run first, and
 * otherwise goes to a temporary that is copied afterwards. In place, what does not change is not
 * stored, so the update of a slice touches only that slice. */
#include "loop/plan.h"

static Expr offset_of(Plan *plan, const Buffer *buffer, Exprs index) {
  return expr_linearize(&plan->algebra, all_current(plan, index), buffer->shape);
}

static Sink *store_of(const Buffer *buffer) {
  EACH (sink, kernel_of(buffer->filler)->sinks)
    if (sink->buffer == buffer)
      return sink;
  return nullptr;
}

static bool reads_own_element(Plan *plan, const Read *read, const Buffer *buffer) {
  const Buffer *old = buffer->overwrites;
  return read->answer == READ_LOADED && read->def->homes[0] == old &&
         SAME(old->element, buffer->element) && !old->strided && !buffer->alias->strided &&
         offset_of(plan, old, read->index) == offset_of(plan, buffer, store_of(buffer)->index);
}

/* Whether the thread that overwrites an element is the only one to read it, and reads it once. A
 * reduction repeats loads, and so does a store that lacks some axis. */
static bool is_read_before_store(Plan *plan, const Read *read, const Buffer *buffer) {
  const Kernel *kernel = kernel_of(read->kernel);
  EACH (space, kernel->spaces)
    if (space.by)
      return false;
  EACH (sink, kernel->sinks)
    if (sink->buffer &&
        axes_in(plan, sink->index).count != axes_of_spaces(plan, kernel->spaces).count)
      return false;
  return reads_own_element(plan, read, buffer);
}

static bool can_overwrite(Plan *plan, const Buffer *buffer) {
  Kernel *filler = kernel_of(buffer->filler);
  EACH (read, buffer->overwrites->loads) {
    Kernel *reader = kernel_of(read->kernel);
    if (reader == filler ? !is_read_before_store(plan, read, buffer)
                         : reader->segment == filler->segment && may_precede(plan, filler, reader))
      return false;
  }
  return true;
}

static void run_after_readers(Plan *plan, Kernel *kernel, const Buffer *old) {
  EACH (read, old->loads)
    if (kernel_of(read->kernel) != kernel_of(kernel))
      run_after(plan, kernel, read->kernel);
}

static Kernel *new_copy(Plan *plan, const Sink *like, Buffer *from, Buffer *to) {
  Def *def = NEW(plan->arena, Def, 1);
  *def = (Def){.kind = DEF_MEMORY, .op = like->op, .value = from->value, .shape = from->shape};
  PUSH(plan->arena, def->elements, from->element);
  def->homes = NEW(plan->arena, Buffer *, 1);
  def->homes[0] = from;
  Kernel *copy = new_store(plan, like->buffer->filler->segment, (Output){def, 0}, to, like->op);
  def->reads.at[0]->answer = READ_LOADED;
  return copy;
}

/* What an element really is, behind views that only move it. */
static Use behind_views(Use use) {
  for (use = use_of(use); use.read->answer == READ_COMPUTED && use.read->def->kind == DEF_VIEW &&
                          use.read->operands.count == 1;)
    use = use_of(use.read->operands.at[0]);
  return use;
}

static bool holds_axes(Plan *plan, Expr expr) { return axes_in(plan, EXPRS(expr)).count > 0; }

/* Where `mask` bounds `axis` on both sides, a shorter axis covers that window. The window is moved
 * into the axis's range, because the mask does not guard every load. */
static void narrow_axis(Plan *plan, Expr axis, Expr mask) {
  Expr zero = expr_constant(&plan->algebra, 0), first = zero, end = axis->extent;
  EACH (condition, expr_conjuncts(mask)) {
    Expr side = condition->kind == EXPR_NONNEGATIVE ? condition->terms.at[0].of : nullptr;
    if (side && !holds_axes(plan, expr_sub(side, axis)))
      first = expr_sub(axis, side);
    else if (side && !holds_axes(plan, expr_add(side, axis)))
      end = expr_plus(expr_add(side, axis), 1);
  }
  Expr length = expr_max(zero, expr_min(expr_sub(end, first), axis->extent));
  EACH (variable, length->variables)
    if (variable_of(plan, variable))
      return;
  if (length == axis->extent || expr_is(length, 0))
    return;
  Expr start = expr_max(zero, expr_min(first, expr_sub(axis->extent, length)));
  Exprs shorter = new_axes(plan, EXPRS(length));
  replace_axis(plan, axis, expr_add(start, shorter.at[0]), shorter);
}

static bool is_only_use_of_axes(Plan *plan, const Sink *store) {
  EACH (sink, kernel_of(store->buffer->filler)->sinks)
    if (sink != store && axes_in(plan, sink->index).count > 0)
      return false;
  return true;
}

/* store(select(c, new, old))  ->  store(new) where c, over only the points where c can hold */
static bool store_only_changes(Plan *plan, Buffer *buffer) {
  Sink *store = store_of(buffer);
  const Read *select = behind_views(store->operands.at[0]).read;
  if (select->answer != READ_COMPUTED || kind_of(select->def->op) != ARITH_SELECT ||
      select->operands.count != 3 || !is_only_use_of_axes(plan, store))
    return false;
  const Read *condition = use_of(select->operands.at[0]).read;
  if (condition->def->kind != DEF_FORMULA ||
      !reads_own_element(plan, behind_views(select->operands.at[2]).read, buffer))
    return false;
  store->operands.at[0] = select->operands.at[1];
  store->mask = current(plan, condition->expr);
  EACH (axis, axes_in(plan, store->index))
    narrow_axis(plan, axis, store->mask);
  return true;
}

static void overwrite(Plan *plan, Buffer *buffer) {
  Kernel *filler = kernel_of(buffer->filler);
  Buffer *old = buffer->overwrites, *place = buffer->alias;
  Sink *store = store_of(buffer);
  run_after_readers(plan, filler, old);
  EXTEND(plan->arena, place->loads, place->kind == BUFFER_RESULT ? buffer->loads : (Reads){});
  bool is_copy = filler->sinks.count == 1 &&
                 reads_own_element(plan, behind_views(store->operands.at[0]).read, buffer);
  if (is_copy && old == place) {
    filler->sinks.count = 0;
  } else if (is_copy) {
    filler->unless_same = old;
  } else if (store_only_changes(plan, buffer) && old != place) {
    Buffer *whole = NEW(plan->arena, Buffer, 1);
    *whole = (Buffer){.element = old->element, .shape = old->shape, .alias = place};
    Kernel *copy = new_copy(plan, store, old, whole);
    copy->unless_same = old;
    run_after(plan, filler, copy);
  }
}

static void copy_afterwards(Plan *plan, Buffer *buffer) {
  Kernel *copy = new_copy(plan, store_of(buffer), buffer, buffer->alias);
  buffer->alias = nullptr;
  kernel_of(buffer->filler)->cut = "it would overwrite what is still to be read";
  run_after(plan, copy, buffer->writer);
  run_after_readers(plan, copy, buffer->overwrites);
}

void settle_overwrites(Plan *plan) {
  EACH (buffer, plan->overwriting) {
    if (!store_of(buffer))
      continue;
    if (can_overwrite(plan, buffer))
      overwrite(plan, buffer);
    else
      copy_afterwards(plan, buffer);
  }
}
