/* The `tensor` dialect. */
#include "reference/evaluator.h"

#include <string.h>

/* An attribute's list, with each `?` taken from operand `*next` and on. */
static Point mixed_list(Evaluator *ev, Instruction *in, const char *name, int *next) {
  Point point = point_of(ev, in->op, ints_of(ev->arena, in->op, name));
  for (int d = 0; d < point.rank; d++)
    if (point.at[d] == DYNAMIC)
      point.at[d] = exact_int(ev, in, in->operands.at[(*next)++]);
  return point;
}

static void run_empty(Evaluator *ev, Instruction *in) {
  fill_grid(new_result(ev, in, 0), any_cell(&in->results.at[0]->format));
}

static void run_splat(Evaluator *ev, Instruction *in) {
  fill_grid(new_result(ev, in, 1), in->operands.at[0]->cell);
}

static void run_from_elements(Evaluator *ev, Instruction *in) {
  Grid *grid = new_result(ev, in, 0);
  EACH (slot, in->operands)
    grid->cells[INDEX(slot)] = slot->cell;
}

static Cell generated(Evaluator *ev, Instruction *in, Point *index) {
  run_at(ev, in->regions.at[0], index);
  Cell cell = in->regions.at[0]->yields.at[0]->cell;
  cell.flags |= MASKED;
  return cell;
}

static void run_generate(Evaluator *ev, Instruction *in) {
  Grid *grid = new_result(ev, in, 0);
  EACH_CELL(i, index, grid)
  grid->cells[i] = generated(ev, in, &index);
}

static void run_pad(Evaluator *ev, Instruction *in) {
  const Grid *source = in->operands.at[0]->grid;
  int next = 1;
  Point low = mixed_list(ev, in, "static_low", &next),
        shape = mixed_list(ev, in, "static_high", &next);
  for (int d = 0; d < shape.rank; d++)
    shape.at[d] += low.at[d] + source->shape.at[d];
  Grid *grid = new_grid(ev, in->op, in->results.at[0], shape);
  EACH_CELL(i, index, grid) {
    Point in_source = index;
    for (int d = 0; d < shape.rank; d++)
      in_source.at[d] -= low.at[d];
    if (!is_inside(&in_source, &source->shape))
      grid->cells[i] = generated(ev, in, &index);
  }
  paste_grid(grid, source, &low);
}

static void run_dim(Evaluator *ev, Instruction *in) {
  const Point *shape = &in->operands.at[0]->grid->shape;
  int64_t d = exact_int(ev, in, in->operands.at[1]);
  if (d < 0 || d >= shape->rank)
    stop_evaluation(ev, FAULTED, in->op, "there is no such axis");
  in->results.at[0]->cell = int_cell(shape->at[d]);
}

static void run_rank(Evaluator *, Instruction *in) {
  in->results.at[0]->cell = int_cell(in->operands.at[0]->grid->shape.rank);
}

static Cell *indexed_cell(Evaluator *ev, Instruction *in, Grid *grid, int first) {
  Cell index[MOST_AXES];
  for (int d = 0; d < grid->shape.rank; d++)
    index[d] = in->operands.at[first + d]->cell;
  return cell_at(ev, in->op, grid, index);
}

static void run_extract(Evaluator *ev, Instruction *in) {
  const Cell *cell = indexed_cell(ev, in, in->operands.at[0]->grid, 1);
  in->results.at[0]->cell = cell ? *cell : any_cell(&in->results.at[0]->format);
}

static void run_insert(Evaluator *ev, Instruction *in) {
  Cell *cell = indexed_cell(ev, in, new_copy(ev, in, 0, in->operands.at[1]), 2);
  if (!cell)
    stop_evaluation(ev, UNDECIDED, in->op, "an index may have several values");
  *cell = in->operands.at[0]->cell;
}

static void run_cast(Evaluator *ev, Instruction *in) {
  Point shape = in->operands.at[0]->grid->shape;
  EACH (extent, dims_of(ev->arena, in->results.at[0]->type))
    if (extent != DYNAMIC)
      shape.at[INDEX(extent)] = extent;
  require_same_shape(ev, in->op, &in->operands.at[0]->grid->shape, &shape);
  run_copy(ev, in);
}

static void run_bitcast(Evaluator *ev, Instruction *in) {
  in->operation = (Operation){.kind = ARITH_BITCAST,
                              .arity = 1,
                              .in = in->operands.at[0]->format,
                              .out = in->results.at[0]->format};
  run_elementwise(ev, in);
}

void copy_reshaped(Evaluator *ev, Instruction *in, Grid *grid) {
  const Grid *source = in->operands.at[0]->grid;
  if (grid->count != source->count)
    stop_evaluation(ev, FAULTED, in->op, "the number of elements changes");
  memcpy(grid->cells, source->cells, (size_t)grid->count * sizeof(Cell));
}

static void run_expand_shape(Evaluator *ev, Instruction *in) {
  Point shape = mixed_list(ev, in, "static_output_shape", &(int){1});
  copy_reshaped(ev, in, new_grid(ev, in->op, in->results.at[0], shape));
}

static void run_collapse_shape(Evaluator *ev, Instruction *in) {
  Attr groups = attr_of(in->op, "reassociation");
  const int64_t *extent = in->operands.at[0]->grid->shape.at;
  Point shape = {.rank = (int)mlirArrayAttrGetNumElements(groups)};
  for (int d = 0; d < shape.rank; d++) {
    shape.at[d] = 1;
    for (int i = 0; i < mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, d)); i++)
      shape.at[d] *= *extent++;
  }
  copy_reshaped(ev, in, new_grid(ev, in->op, in->results.at[0], shape));
}

static void run_reshape(Evaluator *ev, Instruction *in) {
  const Grid *sizes = in->operands.at[1]->grid;
  Ints shape = {};
  for (int d = 0; d < sizes->count; d++)
    PUSH(ev->arena, shape, exact_int(ev, in, &(Slot){.cell = sizes->cells[d]}));
  copy_reshaped(ev, in, new_grid(ev, in->op, in->results.at[0], point_of(ev, in->op, shape)));
}

Cell *slice_of(Evaluator *ev, Op op, Grid *grid, Point offsets, const Point *sizes, Point *steps) {
  Point last = offsets;
  for (int d = 0; d < last.rank; d++) {
    /* A longer step leaves the tensor just as surely, and could overflow. */
    int64_t longest = grid->shape.at[d], step = max_of(-longest, min_of(steps->at[d], longest));
    last.at[d] += (sizes->at[d] - 1) * step;
    steps->at[d] = step * grid->strides.at[d];
  }
  if (is_inside(&(Point){.rank = last.rank}, sizes) &&
      !(is_inside(&offsets, &grid->shape) && is_inside(&last, &grid->shape)))
    stop_evaluation(ev, FAULTED, op, "the slice is out of range");
  return grid->cells + offset_at(&offsets, &grid->strides);
}

typedef struct {
  Cell *cells;
  Point sizes, steps;
  Point shape, dense; /* of the slice as a tensor, which may lack axes of extent 1 */
} Slice;

static Slice read_slice(Evaluator *ev, Instruction *in, Grid *whole, Type part, int next) {
  Point offsets = mixed_list(ev, in, "static_offsets", &next);
  Slice slice = {.sizes = mixed_list(ev, in, "static_sizes", &next), .dense.rank = offsets.rank};
  slice.steps = mixed_list(ev, in, "static_strides", &next);
  slice.cells = slice_of(ev, in->op, whole, offsets, &slice.sizes, &slice.steps);
  Ints kept = dims_of(ev->arena, part);
  EACH (size, ints_of(ev->arena, in->op, "static_sizes"))
    if (slice.shape.rank < kept.count && size == kept.at[slice.shape.rank])
      slice.shape.at[slice.shape.rank++] = slice.sizes.at[INDEX(size)];
  for (int64_t d = offsets.rank - 1, stride = 1; d >= 0; stride *= slice.sizes.at[d--])
    slice.dense.at[d] = stride;
  return slice;
}

static void run_extract_slice(Evaluator *ev, Instruction *in) {
  Slice slice = read_slice(ev, in, in->operands.at[0]->grid, in->results.at[0]->type, 1);
  Grid *grid = new_grid(ev, in->op, in->results.at[0], slice.shape);
  copy_box(&slice.sizes, grid->cells, &slice.dense, slice.cells, &slice.steps);
}

static void run_insert_slice(Evaluator *ev, Instruction *in) {
  const Slot *part = in->operands.at[0];
  Slice slice = read_slice(ev, in, new_copy(ev, in, 0, in->operands.at[1]), part->type, 2);
  require_same_shape(ev, in->op, &part->grid->shape, &slice.shape);
  copy_box(&slice.sizes, slice.cells, &slice.steps, part->grid->cells, &slice.dense);
}

/* `part` has one slice of `whole` for each row of the coordinates. */
static void move_slices(Evaluator *ev, Instruction *in, Grid *whole, Grid *part, bool gathers) {
  const Cell *coordinates = LAST(in->operands)->grid->cells;
  Ints axes = ints_of(ev->arena, in->op, gathers ? "gather_dims" : "scatter_dims");
  Point slice = whole->shape, at = {.rank = slice.rank};
  EACH (axis, axes)
    slice.at[axis] = 1;
  for (Cell *cell = part->cells; cell < part->cells + part->count; cell++) {
    Cell index[MOST_AXES];
    for (int d = 0; d < at.rank; d++)
      index[d] = ints_find(axes, d) < 0 ? int_cell(at.at[d]) : coordinates[ints_find(axes, d)];
    Cell *place = cell_at(ev, in->op, whole, index);
    if (!place)
      stop_evaluation(ev, UNDECIDED, in->op, "an index may have several values");
    *(gathers ? cell : place) = *(gathers ? place : cell);
    coordinates += advance(&at, &slice) ? 0 : axes.count;
  }
}

static void run_gather(Evaluator *ev, Instruction *in) {
  Grid *whole = in->operands.at[0]->grid;
  Point shape = in->operands.at[1]->grid->shape;
  Ints axes = ints_of(ev->arena, in->op, "gather_dims");
  bool keeps_axes = rank_of(in->results.at[0]->type) == --shape.rank + whole->shape.rank;
  Ints extents = {shape.at, shape.rank, 0};
  for (int d = 0; d < whole->shape.rank; d++)
    if (keeps_axes || ints_find(axes, d) < 0)
      PUSH(ev->arena, extents, ints_find(axes, d) < 0 ? whole->shape.at[d] : 1);
  Grid *part = new_grid(ev, in->op, in->results.at[0], point_of(ev, in->op, extents));
  move_slices(ev, in, whole, part, true);
}

static void run_scatter(Evaluator *ev, Instruction *in) {
  move_slices(ev, in, new_copy(ev, in, 0, in->operands.at[1]), in->operands.at[0]->grid, false);
}

static void run_concat(Evaluator *ev, Instruction *in) {
  concatenate(ev, in, (int)int_of(in->op, "dim", 0));
}

const NamedHandler tensor_handlers[] = {
    {"tensor.bitcast", run_bitcast},
    {"tensor.cast", run_cast},
    {"tensor.collapse_shape", run_collapse_shape},
    {"tensor.concat", run_concat},
    {"tensor.dim", run_dim},
    {"tensor.empty", run_empty},
    {"tensor.expand_shape", run_expand_shape},
    {"tensor.extract", run_extract},
    {"tensor.extract_slice", run_extract_slice},
    {"tensor.from_elements", run_from_elements},
    {"tensor.gather", run_gather},
    {"tensor.scatter", run_scatter},
    {"tensor.generate", run_generate},
    {"tensor.insert", run_insert},
    {"tensor.insert_slice", run_insert_slice},
    {"tensor.pad", run_pad},
    {"tensor.rank", run_rank},
    {"tensor.reshape", run_reshape},
    {"tensor.splat", run_splat},
    {nullptr, nullptr},
};
