/* Dense tensors of cells, and the copies from which movement ops are made. */
#include "reference/evaluator.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

Grid *new_grid(Evaluator *ev, Op op, Slot *slot, Point shape) {
  Point strides = {.rank = shape.rank};
  int64_t count = 1;
  for (int d = 0; d < shape.rank; d++) {
    if (shape.at[d] < 0)
      stop_evaluation(ev, FAULTED, op, "a size is negative");
    count &= shape.at[d] > 0; /* an empty tensor's other sizes have no limit */
  }
  for (int d = shape.rank - 1; d >= 0; d--) {
    strides.at[d] = count;
    if (ckd_mul(&count, count, shape.at[d]) || count > INT32_MAX)
      stop_evaluation(ev, REFUSED, op, "it takes no tensor of 2^31 elements");
  }
  Grid *grid = malloc(sizeof(Grid) + (size_t)count * sizeof(Cell));
  if (!grid)
    stop_evaluation(ev, REFUSED, op, "it is out of memory");
  *grid = (Grid){.references = 1, .shape = shape, .strides = strides, .count = count};
  release_slot(slot);
  return slot->grid = grid;
}

Point point_of(Evaluator *ev, Op op, Ints values) {
  if (values.count > MOST_AXES)
    stop_evaluation(ev, REFUSED, op, "there are too many axes");
  Point point = {.rank = values.count};
  EACH (value, values)
    point.at[INDEX(value)] = value;
  return point;
}

Grid *new_result(Evaluator *ev, Instruction *in, int sizes) {
  Point shape = point_of(ev, in->op, dims_of(ev->arena, in->results.at[0]->type));
  for (int d = 0; d < shape.rank; d++)
    if (shape.at[d] == DYNAMIC)
      shape.at[d] = exact_int(ev, in, in->operands.at[sizes++]);
  return new_grid(ev, in->op, in->results.at[0], shape);
}

Grid *new_copy(Evaluator *ev, Instruction *in, int i, const Slot *source) {
  Grid *grid = new_grid(ev, in->op, in->results.at[i], source->grid->shape);
  memcpy(grid->cells, source->grid->cells, (size_t)grid->count * sizeof(Cell));
  return grid;
}

void fill_grid(Grid *grid, Cell cell) {
  for (int64_t i = 0; i < grid->count; i++)
    grid->cells[i] = cell;
}

bool advance(Point *index, const Point *shape) {
  for (int d = shape->rank - 1; d >= 0; d--) {
    if (++index->at[d] < shape->at[d])
      return true;
    index->at[d] = 0;
  }
  return false;
}

int64_t offset_at(const Point *index, const Point *strides) {
  int64_t offset = 0;
  for (int d = 0; d < index->rank; d++)
    offset += index->at[d] * strides->at[d];
  return offset;
}

bool is_inside(const Point *index, const Point *shape) {
  for (int d = 0; d < shape->rank; d++)
    if (index->at[d] < 0 || index->at[d] >= shape->at[d])
      return false;
  return true;
}

void require_same_shape(Evaluator *ev, Op op, const Point *a, const Point *b) {
  for (int d = 0; d < a->rank; d++)
    if (a->at[d] != b->at[d])
      stop_evaluation(
          ev, FAULTED, op,
          format(ev->arena, "sizes %" PRId64 " and %" PRId64 " differ", a->at[d], b->at[d]));
}

Cell *cell_at(Evaluator *ev, Op op, Grid *grid, const Cell *index) {
  Cell *cell = grid->cells;
  bool is_exact = true;
  for (int d = 0; d < grid->shape.rank; d++) {
    if (index[d].least < 0 || index[d].most >= grid->shape.at[d])
      stop_evaluation(ev, cell_is_point(index[d]) ? FAULTED : UNDECIDED, op,
                      "an index is out of range");
    is_exact &= cell_is_point(index[d]);
    cell += index[d].least * grid->strides.at[d];
  }
  return is_exact ? cell : nullptr;
}

void copy_box(const Point *shape, Cell *to, const Point *to_strides, const Cell *from,
              const Point *from_strides) {
  Point index = {.rank = shape->rank};
  for (bool more = is_inside(&index, shape); more; more = advance(&index, shape))
    to[offset_at(&index, to_strides)] = from[offset_at(&index, from_strides)];
}

void paste_grid(Grid *grid, const Grid *source, const Point *low) {
  Point to = *low, from = *low, shape = *low;
  for (int d = 0; d < low->rank; d++) {
    to.at[d] = max_of(low->at[d], 0);
    from.at[d] = max_of(-low->at[d], 0);
    shape.at[d] = min_of(grid->shape.at[d] - to.at[d], source->shape.at[d] - from.at[d]);
  }
  copy_box(&shape, grid->cells + offset_at(&to, &grid->strides), &grid->strides,
           source->cells + offset_at(&from, &source->strides), &source->strides);
}

void concatenate(Evaluator *ev, Instruction *in, int axis) {
  Point shape = in->operands.at[0]->grid->shape, low = {.rank = shape.rank};
  shape.at[axis] = 0;
  EACH (piece, in->operands) {
    Point across = piece->grid->shape;
    across.at[axis] = shape.at[axis] += across.at[axis];
    require_same_shape(ev, in->op, &shape, &across);
  }
  Grid *grid = new_grid(ev, in->op, in->results.at[0], shape);
  EACH (piece, in->operands) {
    paste_grid(grid, piece->grid, &low);
    low.at[axis] += piece->grid->shape.at[axis];
  }
}
