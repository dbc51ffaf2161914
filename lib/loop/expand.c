/* Computing an element where it is read: each kind of op turns a read of its result into reads of
 * its operands. */
#include "loop/plan.h"

static void add_operand(Plan *plan, Read *read, Output output, Exprs index, Expr mask,
                        Demand demand) {
  PUSH(plan->arena, read->operands, add_read(plan, read->kernel, output, index, mask, demand));
}

static void pass_through(Plan *plan, Read *read, Outputs operands) {
  EACH (operand, operands)
    add_operand(plan, read, operand, read->index, read->mask, read->demand);
}

/* A select on a known condition is the operand that it picks. */
static void compute_elementwise(Plan *plan, Read *read) {
  Outputs operands = read->def->operands;
  if (split_into_pieces(plan, read)) {
    pass_through(plan, read, SLICE(operands, 1, 1));
    return;
  }
  Expr condition = kind_of(read->def->op) == ARITH_SELECT
                       ? formula_at(plan, operands.at[0], read->index)
                       : nullptr;
  if (condition && expr_is_constant(condition))
    operands = SLICE(operands, condition->constant ? 1 : 2, 1);
  pass_through(plan, read, operands);
}

/* Views */

bool holds_data(Plan *plan, Exprs index) {
  EACH (position, index)
    EACH (variable, position->variables)
      if (variable_of(plan, variable) && !is_axis(plan, variable))
        return true;
  return false;
}

static View view_for(Plan *plan, Read *read) {
  for (;;) {
    View view = read_view(&plan->algebra, read->def->op, all_current(plan, read->index));
    if (!split_for_view(plan, read->kernel, view))
      return view;
  }
}

/* A load runs even where an axis that it does not depend on is empty, and a view with no elements
 * promises nothing about its index. */
static bool drops_axis_that_may_be_empty(Plan *plan, const Read *read, Exprs index) {
  Exprs kept = axes_in(plan, index);
  EACH (axis, axes_in(plan, read->index))
    if (axis->extent->low < 1 && !exprs_hold(kept, axis))
      return true;
  return false;
}

/* A mask only has to keep an index in range. Behind a broadcast it says no more than that, or the
 * source would come to depend on the axes along which it repeats. */
static Expr source_mask(Plan *plan, const Read *read, Exprs index, Expr mask) {
  const Def *source = read->def->operands.at[0].def;
  bool is_broadcast = source->count < read->def->count && expr_is(read->expr, 1);
  if (is_broadcast && !expr_is(mask, 1))
    return all_within(&plan->algebra, index, source->shape);
  if (holds_data(plan, index) || drops_axis_that_may_be_empty(plan, read, index))
    return expr_and(mask, all_within(&plan->algebra, index, source->shape));
  return mask;
}

/* Its operands are the source, the fill, or both. */
static void compute_view(Plan *plan, Read *read) {
  View view = view_for(plan, read);
  Outputs operands = read->def->operands;
  read->expr = bind_scalars(plan, read->kernel, view.valid);
  if (!expr_is(read->expr, 0)) {
    Expr mask = expr_and(current(plan, read->mask), read->expr);
    Exprs index = {};
    EACH (position, index_given(plan, view.index, mask))
      PUSH(plan->arena, index, bind_scalars(plan, read->kernel, position));
    add_operand(plan, read, operands.at[0], index, source_mask(plan, read, index, mask),
                read->demand);
  }
  if (!expr_is(read->expr, 1))
    pass_through(plan, read, SLICE(operands, 1, 1));
}

/* Gathers and scatters */

static Exprs picked_index(Plan *plan, const Read *read, Outputs indices) {
  Exprs index = {};
  EACH (position, indices)
    PUSH(plan->arena, index, index_from(plan, read, position, read->index));
  return index;
}

/* Returns the mask under which `index` is in range, and has the kernel report where it is not. */
static Expr checked_mask(Plan *plan, const Read *read, Exprs index, Exprs shape) {
  Expr within = all_within(&plan->algebra, index, shape);
  Expr fine = expr_or(expr_not(read->mask), within);
  if (!expr_is(fine, 1))
    add_sink(plan, read->kernel,
             (Sink){SINK_CHECK, read->def->op, .mask = fine,
                    .message = string_attr(plan->cx, "an index is out of range")});
  return expr_and(read->mask, within);
}

/* Positions that are formulas are as good as a view's. */
static bool split_for_gather(Plan *plan, Read *read, Outputs indices) {
  View view = {.valid = expr_constant(&plan->algebra, 1)};
  read->index = all_current(plan, read->index);
  EACH (position, indices)
    if (position.def->formula)
      PUSH(plan->arena, view.index, formula_at(plan, position, read->index));
  return split_for_view(plan, read->kernel, view);
}

static void compute_gather(Plan *plan, Read *read) {
  Output source = read->def->operands.at[0];
  Outputs indices = SLICE(read->def->operands, 1, source.def->shape.count);
  while (split_for_gather(plan, read, indices))
    read->mask = current(plan, read->mask);
  Exprs index = picked_index(plan, read, indices);
  add_operand(plan, read, source, index, checked_mask(plan, read, index, source.def->shape),
              read->demand);
}

/* Updates at two points of `axis` cannot collide if one position depends on it and no other. */
static bool separates(Plan *plan, Exprs index, Expr axis) {
  EACH (position, index) {
    Expr slope = expr_slope(position, axis);
    Exprs rest = slope ? axes_in(plan, EXPRS(expr_sub(position, expr_mul(slope, axis)))) : index;
    if (slope && expr_is_constant(slope) && !expr_is(slope, 0) && rest.count == 0)
      return true;
  }
  return false;
}

/* The kernel that applies a scatter's updates to `buffer`, or NULL if there are none. */
Kernel *new_update(Plan *plan, Def *scatter, Buffer *buffer) {
  int rank = scatter->shape.count;
  Outputs rest = SLICE(scatter->operands, 1 + rank, scatter->operands.count - 1 - rank);
  Exprs shape = rest.at[0].def->shape;
  if (has_no_elements(shape))
    return nullptr;
  Read at = {.def = scatter, .index = new_axes(plan, shape), .demand.visits = points_in(shape)};
  at.kernel = new_kernel(plan, scatter->segment, at.index);
  at.mask = expr_constant(&plan->algebra, 1);
  pass_through(plan, &at, rest);
  Exprs index = picked_index(plan, &at, SLICE(scatter->operands, 1, rank));
  EACH (axis, axes_in(plan, at.index))
    if (!has_attr(scatter->op, "unordered") && !separates(plan, index, axis))
      PUSH(plan->arena, at.kernel->ordered, axis);
  pin_axes(plan, at.kernel->ordered);
  Expr mask = checked_mask(plan, &at, index, scatter->shape);
  if (!expr_is(mask, 0))
    add_sink(plan, at.kernel,
             (Sink){SINK_UPDATE, scatter->op, at.operands, buffer, index, .mask = mask});
  return at.kernel;
}

/* Reductions and scans. Their operands are terms, starts, and what the region captures. */

Space space_at(Plan *plan, const Def *reduction, const Read *read) {
  return (Space){.kept = axes_of_read(plan, read),
                 .by = reduction,
                 .is_inner = read->demand.is_awaited || spread_of(plan, read) > 1};
}

static Outputs terms_of(Plan *plan, const Def *def) {
  return SLICE(def->operands, 0, unpacked(plan->arena, operand(def->op, 0)).count);
}

/* Without terms, a reduction has only its starts. */
static void add_state(Plan *plan, Read *read, Space space, Exprs index) {
  Outputs operands = read->def->operands, terms = terms_of(plan, read->def);
  if (!has_no_elements(terms.at[0].def->shape)) {
    Demand demand = {points_of(space.kept) * points_of(space.reduced), true, space.reduced};
    EACH (term, terms)
      add_operand(plan, read, term, index, read->mask, demand);
    read->axes = space.reduced;
    PUSH(plan->arena, kernel_of(read->kernel)->spaces, space);
    operands.count -= terms.count;
  } else {
    operands.count = read->def->elements.count;
  }
  operands.at += terms.count;
  pass_through(plan, read, operands);
}

static void compute_reduce(Plan *plan, Read *read) {
  Def *def = read->def;
  Ints reduced = ints_of(plan->arena, def->op, "axes");
  Space space = space_at(plan, def, read);
  Exprs index = {};
  int kept = 0;
  EACH (extent, def->operands.at[0].def->shape) {
    if (ints_find(reduced, INDEX(extent)) < 0) {
      PUSH(plan->arena, index, read->index.at[kept++]);
      continue;
    }
    PUSH(plan->arena, index, new_axes(plan, EXPRS(extent)).at[0]);
    EXTEND(plan->arena, space.reduced, axes_in(plan, EXPRS(LAST(index))));
  }
  add_state(plan, read, space, index);
  if (has_attr(def->op, "ordered")) {
    pin_axes(plan, read->axes);
    EXTEND(plan->arena, kernel_of(read->kernel)->ordered, read->axes);
  }
}

static Expr scan_position(Plan *plan, const Read *read) {
  return current(plan, read->index.at[int_of(read->def->op, "axis", 0)]);
}

static Expr mirrored(Expr axis) { return expr_sub(expr_plus(axis->extent, -1), axis); }

/* The scanned axis must be one of the kernel's, whole, in either direction, and used only there. */
bool can_scan_at(Plan *plan, const Read *read) {
  int scanned = (int)int_of(read->def->op, "axis", 0);
  Expr position = scan_position(plan, read), extent = read->def->shape.at[scanned];
  Exprs axes = axes_in(plan, EXPRS(position)), others = EXPRS(read->mask);
  if (expr_is(extent, 1))
    return true;
  if (axes.count != 1 || axes.at[0]->extent != extent)
    return false;
  Expr axis = axes.at[0];
  EACH (other, read->index)
    if (INDEX(other) != scanned)
      PUSH(plan->arena, others, other);
  return !exprs_hold(axes_in(plan, others), axis) &&
         (position == axis || (position == mirrored(axis) && !variable_of(plan, axis)->is_pinned));
}

static void compute_scan(Plan *plan, Read *read) {
  Expr position = scan_position(plan, read);
  Exprs scanned = {};
  if (!expr_is(read->def->shape.at[int_of(read->def->op, "axis", 0)], 1)) {
    scanned = axes_in(plan, EXPRS(position));
    if (position != scanned.at[0]) {
      Exprs reversed = new_axes(plan, EXPRS(scanned.at[0]->extent));
      replace_axis(plan, scanned.at[0], mirrored(reversed.at[0]), reversed);
      scanned = reversed;
    }
  }
  pin_axes(plan, scanned);
  Space space = space_at(plan, read->def, read), rows = {{}, scanned, space.by, space.is_inner};
  EACH (axis, space.kept)
    if (!exprs_hold(scanned, axis))
      PUSH(plan->arena, rows.kept, axis);
  add_state(plan, read, rows, read->index);
}

void compute_read(Plan *plan, Read *read) {
  static void (*const compute[])(Plan *, Read *) = {
      [DEF_VIEW] = compute_view,     [DEF_GATHER] = compute_gather,
      [DEF_REDUCE] = compute_reduce, [DEF_ELEMENTWISE] = compute_elementwise,
      [DEF_SCAN] = compute_scan,
  };
  Kernel *kernel = kernel_of(read->kernel);
  kernel->size++;
  EACH (input, kernel->inputs) {
    if (input == read->def) {
      kernel->inputs.at[INDEX(input)] = kernel->inputs.at[--kernel->inputs.count];
      break;
    }
  }
  read->answer = READ_COMPUTED;
  read->index = all_current(plan, read->index);
  compute[read->def->kind](plan, read);
}
