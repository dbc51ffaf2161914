/* Loop nests, for linalg's ops and ktensor's reductions, scans and contractions.
 *
 * The reduced loops run innermost, so an output stays at one cell for a whole reduction. Where the
 * body only adds a float term to that cell, or multiplies by one, the terms go into a Total, which
 * allows any order. Any other body runs as it is written. */
#include "reference/evaluator.h"

typedef struct {
  const Access *access;
  Slot *yield;
  Slot *term; /* null unless this output is a Total */
  Total total;
  Cell *cell; /* where it stands */
} Output;
typedef LIST(Output) Outputs;

/* The term of `yield = state + term` or `state * term`, where nothing else sees either state. That
 * of a fused multiply-add is computed by `extra`. */
static Slot *term_of(Evaluator *ev, const Slot *state, const Slot *yield, Routine *extra) {
  const Instruction *in = yield->definer;
  if (!state || state->uses != 1 || yield->uses != 1 || !in || in->run != run_elementwise)
    return nullptr;
  Slot *const *x = in->operands.at;
  if (in->operation.kind == MATH_FMA && x[2] == state)
    return append_operation(ev, extra, ARITH_MULF, yield->format, SLICE(in->operands, 0, 2));
  if (in->operation.kind != ARITH_ADDF && in->operation.kind != ARITH_MULF)
    return nullptr;
  return x[0] == state ? x[1] : x[1] == state ? x[0] : nullptr;
}

static bool has_slot(Slots slots, const Slot *wanted) {
  EACH (slot, slots)
    if (slot == wanted)
      return true;
  return false;
}

/* The body without the steps that Totals replace. What else it computes from a state may be
 * reassociated too. */
static Routine plan_body(Evaluator *ev, const Nest *nest, Outputs outputs) {
  Slots states = {}, replaced = {};
  EACH (output, outputs) {
    if (output.term)
      PUSH(ev->arena, replaced, output.yield);
    else if (output.access->reduces && !nest->ordered)
      PUSH(ev->arena, states, output.access->slot);
  }
  Routine plan = {};
  EACH (in, nest->body->instructions) {
    if (in->results.count && has_slot(replaced, in->results.at[0]))
      continue;
    PUSH(ev->arena, plan.instructions, in);
    EACH (slot, in->operands)
      in->operation.reordered |= has_slot(states, slot);
    if (in->operation.reordered)
      EXTEND(ev->arena, states, in->results);
  }
  return plan;
}

static Cell *locate(Evaluator *ev, const Nest *nest, const Access *access, const Point *loops) {
  if (!access->grid)
    return access->cells + offset_at(loops, &access->strides);
  Cell index[MOST_AXES];
  for (int d = 0; d < access->grid->shape.rank; d++)
    index[d] =
        int_cell(evaluate_affine(mlirAffineMapGetResult(access->map, d), loops->at, nullptr));
  return cell_at(ev, nest->op, (Grid *)access->grid, index);
}

static Cell state_of(const Output *output) {
  Cell state = output->term ? total_value(&output->total) : *output->cell;
  state.flags |= output->access->reduces ? REDUCED : 0;
  return state;
}

static void leave_cell(Output *output) {
  if (output->cell)
    *output->cell = state_of(output);
}

static void enter_cell(Evaluator *ev, Output *output, Cell *cell) {
  if (cell != output->cell) {
    leave_cell(output);
    output->cell = cell;
    if (output->term) {
      output->total = (Total){output->yield->definer->operation, .nudge = &ev->nudge};
      total_add(&output->total, &output->yield->format, *cell);
    }
  }
  if (output->access->slot)
    output->access->slot->cell = *cell;
}

static void run_point(Evaluator *ev, const Nest *nest, Routine *plan, Outputs outputs,
                      const Point *loops) {
  for (const Access *in = nest->inputs.at; in < nest->inputs.at + nest->inputs.count; in++)
    in->slot->cell = *locate(ev, nest, in, loops);
  for (Output *output = outputs.at; output < outputs.at + outputs.count; output++)
    enter_cell(ev, output, locate(ev, nest, output->access, loops));
  ev->loops = loops;
  run_routine(ev, plan);
  for (Output *output = outputs.at; output < outputs.at + outputs.count; output++) {
    Cell *trace = output->access->trace;
    if (trace)
      trace += offset_at(loops, &nest->inputs.at[0].strides);
    if (trace && nest->exclusive)
      *trace = state_of(output);
    if (output->term)
      total_add(&output->total, &output->term->format, output->term->cell);
    else
      *output->cell = output->yield->cell;
    if (trace && !nest->exclusive)
      *trace = state_of(output);
  }
}

/* Steps the loops whose bit in `mask` is set. */
static bool advance_loops(Point *loops, const Point *extents, uint32_t mask) {
  for (int d = extents->rank - 1; d >= 0; d--) {
    if (!(mask >> d & 1))
      continue;
    if (++loops->at[d] < extents->at[d])
      return true;
    loops->at[d] = 0;
  }
  return false;
}

void run_nest(Evaluator *ev, Nest *nest) {
  Outputs outputs = {};
  Routine extra = {};
  EACH (yield, nest->body->yields) {
    Output output = {.access = &nest->outputs.at[INDEX(yield)], .yield = yield};
    if (output.access->reduces && !nest->ordered)
      output.term = term_of(ev, output.access->slot, yield, &extra);
    if (output.term && output.term->definer && output.term->definer->operation.kind == ARITH_MULF)
      output.term->definer->operation.is_term = true;
    ev->totals += output.term != nullptr;
    PUSH(ev->arena, outputs, output);
  }
  Routine plan = plan_body(ev, nest, outputs);
  EXTEND(ev->arena, plan.instructions, extra.instructions);
  const Point *outer_loops = ev->loops;
  Point loops = {.rank = nest->extents.rank};
  for (bool more = is_inside(&loops, &nest->extents); more;
       more = advance_loops(&loops, &nest->extents, nest->reduced) ||
              advance_loops(&loops, &nest->extents, ~nest->reduced))
    run_point(ev, nest, &plan, outputs, &loops);
  for (int i = 0; i < outputs.count; i++)
    leave_cell(&outputs.at[i]);
  ev->loops = outer_loops;
}
