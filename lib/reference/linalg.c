/* linalg. Every structured op, named or not, runs by its indexing maps and its body. */
#include "reference/evaluator.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

static bool is_linear(MlirAffineExpr expr) {
  if (!mlirAffineExprIsABinary(expr))
    return true;
  return (mlirAffineExprIsAAdd(expr) || mlirAffineExprIsAMul(expr)) &&
         is_linear(mlirAffineBinaryOpExprGetLHS(expr)) &&
         is_linear(mlirAffineBinaryOpExprGetRHS(expr));
}

static MlirAffineMap map_of(Attr maps, int i) {
  return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i));
}

/* Each loop has the extent of the axes that it indexes alone. */
static Point loop_extents(Evaluator *ev, Instruction *in, Attr maps) {
  Point extents = {.rank = (int)mlirAffineMapGetNumDims(map_of(maps, 0))};
  if (extents.rank > MOST_AXES)
    stop_evaluation(ev, REFUSED, in->op, "there are too many loops");
  uint32_t known = 0;
  EACH (slot, in->operands)
    for (int d = 0; slot->grid && d < slot->grid->shape.rank; d++) {
      MlirAffineExpr expr = mlirAffineMapGetResult(map_of(maps, INDEX(slot)), d);
      if (!mlirAffineExprIsADim(expr))
        continue;
      int loop = (int)mlirAffineDimExprGetPosition(expr);
      if (known >> loop & 1 && extents.at[loop] != slot->grid->shape.at[d])
        stop_evaluation(ev, FAULTED, in->op, "the sizes of its operands differ");
      extents.at[loop] = slot->grid->shape.at[d];
      known |= 1U << loop;
    }
  return extents;
}

/* Adds one axis of an operand, whose index is `expr`, to the strides of its access. */
static void add_axis(Evaluator *ev, const Nest *nest, Access *access, MlirAffineExpr expr,
                     int64_t extent, int64_t stride) {
  Point at = {.rank = nest->extents.rank};
  int64_t origin = evaluate_affine(expr, at.at, nullptr), least = origin, most = origin;
  for (int loop = 0; loop < at.rank; loop++) {
    at.at[loop] = 1;
    int64_t step = evaluate_affine(expr, at.at, nullptr) - origin;
    at.at[loop] = 0;
    access->strides.at[loop] += step * stride;
    *(step < 0 ? &least : &most) += step * (nest->extents.at[loop] - 1);
  }
  if (is_inside(&at, &nest->extents) && (least < 0 || most >= extent))
    stop_evaluation(ev, FAULTED, nest->op, "an operand is too small");
  access->cells += origin * stride;
}

static Access access_of(Evaluator *ev, const Nest *nest, Slot *source, MlirAffineMap map) {
  Grid *grid = source->grid;
  Access access = {.cells = grid ? grid->cells : &source->cell, .map = map};
  for (int d = 0; grid && d < grid->shape.rank; d++) {
    MlirAffineExpr expr = mlirAffineMapGetResult(map, d);
    if (is_linear(expr))
      add_axis(ev, nest, &access, expr, grid->shape.at[d], grid->strides.at[d]);
    else
      access.grid = grid;
  }
  return access;
}

static uint32_t loops_missing_from(MlirAffineMap map) {
  uint32_t missing = 0;
  for (int loop = 0; loop < mlirAffineMapGetNumDims(map); loop++) {
    bool is_used = false;
    for (int d = 0; d < mlirAffineMapGetNumResults(map); d++)
      is_used |= mlirAffineExprIsFunctionOfDim(mlirAffineMapGetResult(map, d), loop);
    missing |= (uint32_t)!is_used << loop;
  }
  return missing;
}

void run_structured(Evaluator *ev, Instruction *in) {
  Attr maps = mlirLinalgGetIndexingMapsAttribute(in->op);
  Nest nest = {.op = in->op, .body = in->regions.at[0], .extents = loop_extents(ev, in, maps)};
  int input_count = in->operands.count - in->results.count;
  EACH (slot, in->operands) {
    int i = INDEX(slot), output = i - input_count;
    if (output >= 0)
      new_copy(ev, in, output, slot);
    Access access =
        access_of(ev, &nest, output < 0 ? slot : in->results.at[output], map_of(maps, i));
    access.slot = i < nest.body->arguments.count ? nest.body->arguments.at[i] : nullptr;
    if (output < 0) {
      PUSH(ev->arena, nest.inputs, access);
      continue;
    }
    access.reduces = loops_missing_from(access.map);
    nest.reduced |= loops_missing_from(access.map);
    PUSH(ev->arena, nest.outputs, access);
  }
  run_nest(ev, &nest);
}

static void run_index(Evaluator *ev, Instruction *in) {
  in->results.at[0]->cell = int_cell(ev->loops->at[int_of(in->op, "dim", 0)]);
  in->results.at[0]->cell.flags = MASKED;
}

static Cell apply_kind(Operation operation, OpKind kind, Cell a, Cell b) {
  operation.kind = kind;
  operation.arity = kind == MATH_EXP ? 1 : 2;
  return apply_operation(&operation, (Cell[]){a, b});
}

/* In at least f32, and rounded once. */
static void softmax_row(Evaluator *ev, Format narrow, Cell *row, int64_t count, int64_t stride) {
  Format format = accumulator_format(&narrow);
  Operation base = {.kind = ARITH_ADDF, .in = format, .out = format, .flushes = ev->flushes};
  Cell most = float_cell(-INFINITY);
  for (int64_t i = 0; i < count; i++)
    most = apply_kind(base, ARITH_MAXNUMF, most, row[i * stride]);
  Total total = {base, .nudge = &ev->nudge};
  for (Cell *x = row; x < row + count * stride; x += stride) {
    *x = apply_kind(base, MATH_EXP, apply_kind(base, ARITH_SUBF, *x, most), most);
    total_add(&total, &format, *x);
  }
  Cell sum = total_value(&total);
  Operation rounding = {
      .kind = ARITH_TRUNCF, .arity = 1, .in = format, .out = narrow, .flushes = ev->flushes};
  for (Cell *x = row; x < row + count * stride; x += stride) {
    *x = apply_kind(base, ARITH_DIVF, *x, sum);
    *x = narrow.bits < format.bits ? apply_operation(&rounding, x) : *x;
  }
}

static void run_softmax(Evaluator *ev, Instruction *in) {
  Grid *grid = new_copy(ev, in, 0, in->operands.at[0]);
  int64_t axis = int_of(in->op, "dimension", 0);
  ev->totals++;
  EACH_CELL(i, index, grid)
  if (index.at[axis] == 0)
    softmax_row(ev, in->results.at[0]->format, &grid->cells[i], grid->shape.at[axis],
                grid->strides.at[axis]);
}

typedef struct {
  Ints outer, inner;
  const Grid *packed, *plain;
} Packing;

static Packing packing_of(Evaluator *ev, Op op, const Grid *packed, const Grid *plain) {
  return (Packing){ints_of(ev->arena, op, "outer_dims_perm"),
                   ints_of(ev->arena, op, "inner_dims_pos"), packed, plain};
}

/* Where the packed tensor's `index` lies in the plain one, or -1 in the padding. */
static int64_t plain_offset(const Packing *packing, const Point *index) {
  Point at = {.rank = packing->plain->shape.rank};
  for (int d = 0; d < at.rank; d++)
    at.at[packing->outer.count ? packing->outer.at[d] : d] = index->at[d];
  EACH (axis, packing->inner) {
    int tile = at.rank + INDEX(axis);
    at.at[axis] = at.at[axis] * packing->packed->shape.at[tile] + index->at[tile];
  }
  return is_inside(&at, &packing->plain->shape) ? offset_at(&at, &packing->plain->strides) : -1;
}

static void run_pack(Evaluator *ev, Instruction *in) {
  Grid *grid = new_copy(ev, in, 0, in->operands.at[1]);
  Packing packing = packing_of(ev, in->op, grid, in->operands.at[0]->grid);
  bool has_fill = mlirDenseI32ArrayGetElement(attr_of(in->op, "operandSegmentSizes"), 2);
  Cell fill = has_fill ? in->operands.at[2]->cell : any_cell(&in->results.at[0]->format);
  fill.flags |= MASKED;
  EACH_CELL(i, index, grid) {
    int64_t offset = plain_offset(&packing, &index);
    grid->cells[i] = offset < 0 ? fill : packing.plain->cells[offset];
  }
}

static void run_unpack(Evaluator *ev, Instruction *in) {
  Grid *grid = new_copy(ev, in, 0, in->operands.at[1]);
  Packing packing = packing_of(ev, in->op, in->operands.at[0]->grid, grid);
  EACH_CELL(i, index, packing.packed) {
    int64_t offset = plain_offset(&packing, &index);
    if (offset >= 0)
      grid->cells[offset] = packing.packed->cells[i];
  }
}

const NamedHandler linalg_handlers[] = {
    {"linalg.index", run_index},   {"linalg.pack", run_pack}, {"linalg.softmax", run_softmax},
    {"linalg.unpack", run_unpack}, {nullptr, nullptr},
};
