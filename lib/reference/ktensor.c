/* The `ktensor` dialect, as docs/ops/ktensor.md defines it. */
#include "reference/evaluator.h"

static Ints list_of(Evaluator *ev, Instruction *in, const char *name) {
  return ints_of(ev->arena, in->op, name);
}

static Grid *source_of(const Instruction *in) { return in->operands.at[0]->grid; }

static void copy_strided(Grid *grid, const Cell *first, const Point *strides) {
  copy_box(&grid->shape, grid->cells, &grid->strides, first, strides);
}

static void run_reshape(Evaluator *ev, Instruction *in) {
  copy_reshaped(ev, in, new_result(ev, in, 1));
}

static void run_permute(Evaluator *ev, Instruction *in) {
  const Grid *source = source_of(in);
  Point shape = source->shape, strides = source->strides;
  EACH (axis, list_of(ev, in, "axes")) {
    shape.at[INDEX(axis)] = source->shape.at[axis];
    strides.at[INDEX(axis)] = source->strides.at[axis];
  }
  copy_strided(new_grid(ev, in->op, in->results.at[0], shape), source->cells, &strides);
}

static void run_expand(Evaluator *ev, Instruction *in) {
  const Grid *source = source_of(in);
  Grid *grid = new_result(ev, in, 1);
  Ints written = dims_of(ev->arena, in->operands.at[0]->type);
  Point strides = {.rank = grid->shape.rank};
  EACH (axis, list_of(ev, in, "axes")) {
    if (written.at[INDEX(axis)] == 1)
      continue;
    if (source->shape.at[INDEX(axis)] != grid->shape.at[axis])
      stop_evaluation(ev, FAULTED, in->op, "the size of an axis changes");
    strides.at[axis] = source->strides.at[INDEX(axis)];
  }
  copy_strided(grid, source ? source->cells : &in->operands.at[0]->cell, &strides);
}

static void run_pad(Evaluator *ev, Instruction *in) {
  Point low = point_of(ev, in->op, list_of(ev, in, "low")), shape = source_of(in)->shape;
  EACH (high, list_of(ev, in, "high"))
    shape.at[INDEX(high)] += low.at[INDEX(high)] + high;
  Grid *grid = new_grid(ev, in->op, in->results.at[0], shape);
  Cell fill = in->operands.at[1]->cell;
  fill.flags |= MASKED;
  fill_grid(grid, fill);
  paste_grid(grid, source_of(in), &low);
}

static void run_slice(Evaluator *ev, Instruction *in) {
  Grid *grid = new_result(ev, in, 1);
  Point offsets = point_of(ev, in->op, list_of(ev, in, "offsets"));
  Point steps = point_of(ev, in->op, list_of(ev, in, "strides"));
  copy_strided(grid, slice_of(ev, in->op, source_of(in), offsets, &grid->shape, &steps), &steps);
}

/* Turns an axis of `grid` around in `strides`, and gives how far that moves the first cell. */
static int64_t reverse_axis(const Grid *grid, Point *strides, int64_t axis) {
  strides->at[axis] = -grid->strides.at[axis];
  return max_of(grid->shape.at[axis] - 1, 0) * grid->strides.at[axis];
}

static void run_flip(Evaluator *ev, Instruction *in) {
  const Grid *source = source_of(in);
  const Cell *first = source->cells;
  Point strides = source->strides;
  EACH (axis, list_of(ev, in, "axes"))
    first += reverse_axis(source, &strides, axis);
  copy_strided(new_grid(ev, in->op, in->results.at[0], source->shape), first, &strides);
}

static void run_window(Evaluator *ev, Instruction *in) {
  const Grid *source = source_of(in);
  Ints extents = list_of(ev, in, "extents"), steps = list_of(ev, in, "strides");
  Ints dilations = list_of(ev, in, "dilations");
  Point shape = point_of(ev, in->op, dims_of(ev->arena, in->results.at[0]->type));
  Point strides = source->strides;
  for (int d = 0; d < source->shape.rank; d++)
    shape.at[d] = source->shape.at[d];
  EACH (axis, list_of(ev, in, "axes")) {
    int i = INDEX(axis);
    int64_t starts = shape.at[axis] - (extents.at[i] - 1) * dilations.at[i];
    shape.at[axis] = ceil_div(max_of(starts, 0), steps.at[i]);
    strides.at[source->shape.rank + i] = source->strides.at[axis] * dilations.at[i];
    strides.at[axis] *= steps.at[i];
  }
  copy_strided(new_grid(ev, in->op, in->results.at[0], shape), source->cells, &strides);
}

static void run_concat(Evaluator *ev, Instruction *in) {
  concatenate(ev, in, (int)int_of(in->op, "axis", 0));
}

static Cell viewed_cell(Evaluator *ev, Instruction *in, Slots yields) {
  Grid *source = source_of(in);
  int rank = source ? source->shape.rank : 0;
  if (yields.count > rank && !exact_int(ev, in, yields.at[rank])) {
    Cell fill = yields.at[rank + 1]->cell;
    fill.flags |= MASKED;
    return fill;
  }
  Cell index[MOST_AXES];
  for (int d = 0; d < rank; d++)
    index[d] = yields.at[d]->cell;
  const Cell *cell = source ? cell_at(ev, in->op, source, index) : &in->operands.at[0]->cell;
  return cell ? *cell : any_cell(&in->results.at[0]->format);
}

static void run_view(Evaluator *ev, Instruction *in) {
  Grid *grid = new_result(ev, in, 1);
  EACH_CELL(i, index, grid) {
    run_at(ev, in->regions.at[0], &index);
    grid->cells[i] = viewed_cell(ev, in, in->regions.at[0]->yields);
  }
}

static void run_iota(Evaluator *ev, Instruction *in) {
  Grid *grid = new_result(ev, in, 0);
  int64_t axis = int_of(in->op, "axis", 0);
  EACH_CELL(i, index, grid) {
    grid->cells[i] = cell_from_bits(&in->results.at[0]->format, (uint64_t)index.at[axis]);
    grid->cells[i].flags = MASKED;
  }
}

/* The cell of `grid` that element `i` of the index tensors names. */
static Cell *indexed_cell(Evaluator *ev, Instruction *in, Grid *grid, int64_t i) {
  Cell index[MOST_AXES];
  for (int d = 0; d < grid->shape.rank; d++)
    index[d] = in->operands.at[1 + d]->grid->cells[i];
  return cell_at(ev, in->op, grid, index);
}

static Point common_shape(Evaluator *ev, Instruction *in, int first, int count) {
  const Point *shape = &in->operands.at[first]->grid->shape;
  EACH (slot, SLICE(in->operands, first, count))
    require_same_shape(ev, in->op, shape, &slot->grid->shape);
  return *shape;
}

static void run_gather(Evaluator *ev, Instruction *in) {
  Slot *out = in->results.at[0];
  Grid *grid = new_grid(ev, in->op, out, common_shape(ev, in, 1, in->operands.count - 1));
  for (int64_t i = 0; i < grid->count; i++) {
    const Cell *cell = indexed_cell(ev, in, source_of(in), i);
    grid->cells[i] = cell ? *cell : any_cell(&out->format);
  }
}

static void run_scatter(Evaluator *ev, Instruction *in) {
  Grid *grid = new_copy(ev, in, 0, in->operands.at[0]);
  const Grid *updates = LAST(in->operands)->grid;
  Routine *body = in->regions.at[0];
  common_shape(ev, in, 1, in->operands.count - 1);
  for (int64_t i = 0; i < updates->count; i++) {
    Cell *cell = indexed_cell(ev, in, grid, i);
    if (!cell)
      stop_evaluation(ev, UNDECIDED, in->op, "an index may have several values");
    body->arguments.at[0]->cell = *cell;
    body->arguments.at[1]->cell = updates->cells[i];
    run_routine(ev, body);
    *cell = body->yields.at[0]->cell;
  }
}

/* A nest over the sources' axes, whose outputs are new tensors of starting states in `states`. */
static Nest reduction_nest(Evaluator *ev, Instruction *in, Ints axes, Slots states) {
  int count = states.count;
  Nest nest = {.op = in->op, .body = in->regions.at[0], .ordered = has_attr(in->op, "ordered")};
  nest.extents = common_shape(ev, in, 0, in->operands.count - count);
  Point kept = {};
  for (int d = 0; d < nest.extents.rank; d++) {
    if (ints_find(axes, d) >= 0)
      nest.reduced |= 1U << d;
    else
      kept.at[kept.rank++] = nest.extents.at[d];
  }
  Slots sources = SLICE(in->operands, 0, in->operands.count - count);
  EACH (source, sources) {
    Slot *element = nest.body->arguments.at[count + INDEX(source)];
    PUSH(ev->arena, nest.inputs,
         (Access){element, source->grid->cells, .strides = source->grid->strides});
  }
  EACH (state, states) {
    const Slot *start = in->operands.at[sources.count + INDEX(state)];
    Grid *grid = new_grid(ev, in->op, state, kept);
    fill_grid(grid, start->cell);
    if (start->grid) {
      require_same_shape(ev, in->op, &kept, &start->grid->shape);
      copy_strided(grid, start->grid->cells, &grid->strides);
    }
    Access access = {nest.body->arguments.at[INDEX(state)], grid->cells, .reduces = true};
    for (int d = 0, next = 0; d < nest.extents.rank; d++)
      access.strides.at[d] = nest.reduced >> d & 1 ? 0 : grid->strides.at[next++];
    PUSH(ev->arena, nest.outputs, access);
  }
  return nest;
}

static void run_reduce(Evaluator *ev, Instruction *in) {
  Nest nest = reduction_nest(ev, in, list_of(ev, in, "axes"), in->results);
  run_nest(ev, &nest);
}

static void run_scan(Evaluator *ev, Instruction *in) {
  int64_t axis = int_of(in->op, "axis", 0), first = 0;
  Slots states = {};
  EACH (out, in->results)
    PUSH(ev->arena, states, new_slot(ev, out->format));
  Nest nest = reduction_nest(ev, in, INTS(axis), states);
  nest.exclusive = has_attr(in->op, "exclusive");
  for (int i = 0; i < nest.inputs.count && has_attr(in->op, "reverse"); i++) {
    first = reverse_axis(source_of(in), &nest.inputs.at[i].strides, axis);
    nest.inputs.at[i].cells += first;
  }
  EACH (out, in->results)
    nest.outputs.at[INDEX(out)].trace = new_grid(ev, in->op, out, nest.extents)->cells + first;
  run_nest(ev, &nest);
  EACH (state, states)
    release_slot(state);
}

static Access labelled_access(Slot *slot, Grid *grid, Ints labels, Ints loops) {
  Access access = {slot, .cells = grid->cells};
  EACH (label, labels)
    access.strides.at[ints_find(loops, label)] += grid->strides.at[INDEX(label)];
  return access;
}

/* sum + left * right, on arguments (left, right, sum). */
static Routine *multiply_add(Evaluator *ev, Instruction *in) {
  Routine *body = NEW(ev->arena, Routine, 1);
  Format out = in->results.at[0]->format, wide = out.precision ? accumulator_format(&out) : out;
  Slots factors = {};
  EACH (source, in->operands) {
    Slot *factor = new_slot(ev, source->format);
    PUSH(ev->arena, body->arguments, factor);
    if (out.precision && !source->format.precision)
      factor = append_operation(ev, body, ARITH_SITOFP, wide, LIST_OF(Slots, Slot *, factor));
    PUSH(ev->arena, factors, factor);
  }
  Slot *product =
      append_operation(ev, body, out.precision ? ARITH_MULF : ARITH_MULI, wide, factors);
  product->definer->operation.in = wide;
  Slot *sum = new_slot(ev, out);
  sum->uses = 1;
  PUSH(ev->arena, body->arguments, sum);
  PUSH(ev->arena, body->yields,
       append_operation(ev, body, out.precision ? ARITH_ADDF : ARITH_ADDI, out,
                        LIST_OF(Slots, Slot *, sum, product)));
  return body;
}

static void run_contract(Evaluator *ev, Instruction *in) {
  Ints labels[] = {list_of(ev, in, "left"), list_of(ev, in, "right")};
  Ints kept = list_of(ev, in, "result"), loops = {}, extents = {};
  for (int side = 0; side < 2; side++)
    EACH (label, labels[side]) {
      int64_t extent = in->operands.at[side]->grid->shape.at[INDEX(label)];
      if (ints_find(loops, label) < 0) {
        PUSH(ev->arena, loops, label);
        PUSH(ev->arena, extents, extent);
      } else if (extents.at[ints_find(loops, label)] != extent) {
        stop_evaluation(ev, FAULTED, in->op, "the sizes of its operands differ");
      }
    }
  Nest nest = {
      .op = in->op, .body = multiply_add(ev, in), .extents = point_of(ev, in->op, extents)};
  Point shape = {.rank = kept.count};
  EACH (label, loops) {
    if (ints_find(kept, label) < 0)
      nest.reduced |= 1U << INDEX(label);
    else
      shape.at[ints_find(kept, label)] = extents.at[INDEX(label)];
  }
  Grid *grid = new_grid(ev, in->op, in->results.at[0], shape);
  /* A sum starts from +0. A lone product keeps its sign, which adding -0 does. */
  fill_grid(grid, in->results.at[0]->format.precision ? float_cell(nest.reduced ? 0.0 : -0.0)
                                                      : int_cell(0));
  Slot **arguments = nest.body->arguments.at;
  for (int side = 0; side < 2; side++)
    PUSH(ev->arena, nest.inputs,
         labelled_access(arguments[side], in->operands.at[side]->grid, labels[side], loops));
  PUSH(ev->arena, nest.outputs, labelled_access(arguments[2], grid, kept, loops));
  nest.outputs.at[0].reduces = true;
  run_nest(ev, &nest);
}

static void run_check(Evaluator *ev, Instruction *in) {
  for (int64_t i = 0; i < source_of(in)->count; i++)
    if (!exact_int(ev, in, &(Slot){.cell = source_of(in)->cells[i]}))
      stop_evaluation(ev, FAULTED, in->op, string_of(ev->arena, in->op, "message"));
}

const NamedHandler ktensor_handlers[] = {
    {"ktensor.check", run_check},       {"ktensor.concat", run_concat},
    {"ktensor.contract", run_contract}, {"ktensor.expand", run_expand},
    {"ktensor.flip", run_flip},         {"ktensor.gather", run_gather},
    {"ktensor.iota", run_iota},         {"ktensor.pad", run_pad},
    {"ktensor.permute", run_permute},   {"ktensor.reduce", run_reduce},
    {"ktensor.reshape", run_reshape},   {"ktensor.scan", run_scan},
    {"ktensor.scatter", run_scatter},   {"ktensor.slice", run_slice},
    {"ktensor.topk", run_topk},         {"ktensor.view", run_view},
    {"ktensor.window", run_window},     {nullptr, nullptr},
};
