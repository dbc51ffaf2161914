/* Running routines: elementwise ops, constants, calls, assertions, `scf` and `affine`. */
#include "reference/evaluator.h"

#include "support/source.h"

#include <mlir-c/AffineExpr.h>
#include <stdlib.h>

[[noreturn]] void stop_evaluation(Evaluator *ev, Outcome outcome, Op op, const char *reason) {
  ev->outcome = outcome;
  ev->culprit = op;
  ev->reason = reason;
  longjmp(ev->exit, 1);
}

void release_slot(Slot *slot) {
  if (slot->grid && --slot->grid->references == 0)
    free(slot->grid);
  slot->grid = nullptr;
}

static void copy_slot(Slot *to, const Slot *from) {
  Grid *grid = from->grid;
  if (grid)
    grid->references++;
  release_slot(to);
  to->cell = from->cell;
  to->grid = grid;
}

static void copy_slots(Slots to, Slots from, int first) {
  EACH (slot, to)
    copy_slot(slot, from.at[first + INDEX(slot)]);
}

void run_copy(Evaluator *, Instruction *in) { copy_slots(in->results, in->operands, 0); }

void run_routine(Evaluator *ev, Routine *routine) {
  for (int i = 0; i < routine->instructions.count; i++) {
    Instruction *in = routine->instructions.at[i];
    in->run(ev, in);
    for (int j = 0; j < in->dying.count; j++)
      release_slot(in->dying.at[j]);
  }
}

void run_at(Evaluator *ev, Routine *routine, const Point *index) {
  EACH (slot, routine->arguments)
    slot->cell = int_cell(index->at[INDEX(slot)]);
  run_routine(ev, routine);
}

int64_t exact_int(Evaluator *ev, Instruction *in, const Slot *slot) {
  if (!cell_is_point(slot->cell))
    stop_evaluation(ev, UNDECIDED, in->op, "an operand may have several values");
  return slot->cell.least;
}

static Cell apply_at(const Instruction *in, const Operation *operation, int64_t i) {
  Cell operands[3];
  for (int j = 0; j < operation->arity; j++) {
    const Slot *slot = in->operands.at[j];
    operands[j] = slot->grid ? slot->grid->cells[i] : slot->cell;
  }
  return apply_operation(operation, operands);
}

static void compute_result(Evaluator *ev, Instruction *in, const Operation *operation, Slot *out) {
  const Grid *model = LAST(in->operands)->grid;
  if (!model) {
    out->cell = apply_at(in, operation, 0);
    return;
  }
  EACH (slot, in->operands)
    if (slot->grid)
      require_same_shape(ev, in->op, &slot->grid->shape, &model->shape);
  Grid *grid = new_grid(ev, in->op, out, model->shape);
  for (int64_t i = 0; i < grid->count; i++)
    grid->cells[i] = apply_at(in, operation, i);
}

void run_elementwise(Evaluator *ev, Instruction *in) {
  if (in->results.count == 1) {
    compute_result(ev, in, &in->operation, in->results.at[0]);
    return;
  }
  EACH (out, in->results) {
    Operation part = in->operation;
    part.out = out->format;
    part.variant = INDEX(out);
    if (part.kind == MATH_SINCOS)
      part.kind = INDEX(out) ? MATH_COS : MATH_SIN;
    compute_result(ev, in, &part, out);
  }
}

static const void *resource_of(Evaluator *ev, Instruction *in, Attr value) {
  const Slot *out = in->results.at[0];
  if (!mlirAttributeIsADenseResourceElements(value))
    stop_evaluation(ev, REFUSED, in->op, "it knows only dense constants");
  MlirStringRef bytes = resource_data(value);
  if (bytes.length < (size_t)out->grid->count * format_bytes(&out->format))
    stop_evaluation(ev, REFUSED, in->op, "the resource's data is missing");
  return bytes.data;
}

void run_constant(Evaluator *ev, Instruction *in) {
  Slot *out = in->results.at[0];
  Attr value = attr_of(in->op, "value");
  if (!is_tensor(out->type)) {
    out->cell = out->format.precision
                    ? float_cell(mlirFloatAttrGetValueDouble(value))
                    : cell_from_bits(&out->format, (uint64_t)mlirIntegerAttrGetValueInt(value));
    return;
  }
  Grid *grid = new_result(ev, in, 0);
  bool is_dense = mlirAttributeIsADenseElements(value);
  const void *data = is_dense ? mlirDenseElementsAttrGetRawData(value) : resource_of(ev, in, value);
  bool is_splat = is_dense && mlirDenseElementsAttrIsSplat(value);
  for (int64_t i = 0; i < grid->count; i++) {
    int64_t at = is_splat ? 0 : i;
    grid->cells[i] = cell_from_bits(&out->format, is_dense && out->format.bits == 1
                                                      ? mlirDenseElementsAttrGetBoolValue(value, at)
                                                      : format_load(&out->format, data, at));
  }
}

static void run_call(Evaluator *ev, Instruction *in) {
  MlirSymbolTable symbols = mlirSymbolTableCreate(ev->module);
  Op callee =
      mlirSymbolTableLookup(symbols, mlirFlatSymbolRefAttrGetValue(attr_of(in->op, "callee")));
  mlirSymbolTableDestroy(symbols);
  if (IS_NULL(callee) || IS_NULL(body_of(callee, 0)))
    stop_evaluation(ev, REFUSED, in->op, "the callee has no body");
  Routine *routine = routine_of(ev, body_of(callee, 0));
  if (routine->is_running)
    stop_evaluation(ev, REFUSED, in->op, "the call is recursive");
  copy_slots(routine->arguments, in->operands, 0);
  routine->is_running = true;
  run_routine(ev, routine);
  routine->is_running = false;
  copy_slots(in->results, routine->yields, 0);
}

static void run_assert(Evaluator *ev, Instruction *in) {
  if (!exact_int(ev, in, in->operands.at[0]))
    stop_evaluation(ev, FAULTED, in->op, string_of(ev->arena, in->op, "msg"));
}

static void run_region(Evaluator *ev, Instruction *in, int region) {
  if (region >= in->regions.count)
    return;
  run_routine(ev, in->regions.at[region]);
  copy_slots(in->results, in->regions.at[region]->yields, 0);
}

static void run_if(Evaluator *ev, Instruction *in) {
  run_region(ev, in, !exact_int(ev, in, in->operands.at[0]));
}

static void run_execute_region(Evaluator *ev, Instruction *in) { run_region(ev, in, 0); }

static void run_index_switch(Evaluator *ev, Instruction *in) {
  Ints cases = ints_of(ev->arena, in->op, "cases");
  run_region(ev, in, 1 + ints_find(cases, exact_int(ev, in, in->operands.at[0])));
}

/* The results hold the carried values between trips, so that a body may swap them. */
static void run_for(Evaluator *ev, Instruction *in) {
  Routine *body = in->regions.at[0];
  const Format *format = &in->operands.at[0]->format;
  __int128_t bounds[3];
  for (int i = 0; i < 3; i++) {
    bounds[i] = exact_int(ev, in, in->operands.at[i]);
    if (bounds[i] < 0 && has_attr(in->op, "unsignedCmp"))
      bounds[i] += (__int128_t)1 << format->bits;
  }
  if (bounds[2] <= 0)
    stop_evaluation(ev, FAULTED, in->op, "the step is not positive");
  copy_slots(in->results, in->operands, 3);
  for (__int128_t i = bounds[0]; i < bounds[1]; i += bounds[2]) {
    body->arguments.at[0]->cell = cell_from_bits(format, (uint64_t)i);
    copy_slots(SLICE(body->arguments, 1, in->results.count), in->results, 0);
    run_routine(ev, body);
    copy_slots(in->results, body->yields, 0);
  }
}

static void run_while(Evaluator *ev, Instruction *in) {
  Routine *before = in->regions.at[0], *after = in->regions.at[1];
  copy_slots(before->arguments, in->operands, 0);
  for (run_routine(ev, before); exact_int(ev, in, before->yields.at[0]); run_routine(ev, before)) {
    copy_slots(after->arguments, before->yields, 1);
    run_routine(ev, after);
    copy_slots(before->arguments, after->yields, 0);
  }
  copy_slots(in->results, before->yields, 1);
}

int64_t evaluate_affine(MlirAffineExpr expr, const int64_t *dims, const int64_t *symbols) {
  if (mlirAffineExprIsADim(expr))
    return dims[mlirAffineDimExprGetPosition(expr)];
  if (mlirAffineExprIsASymbol(expr))
    return symbols[mlirAffineSymbolExprGetPosition(expr)];
  if (mlirAffineExprIsAConstant(expr))
    return mlirAffineConstantExprGetValue(expr);
  Operation operation = {.arity = 2, .in.bits = 64, .out.bits = 64};
  operation.kind = mlirAffineExprIsAAdd(expr)       ? ARITH_ADDI
                   : mlirAffineExprIsAMul(expr)     ? ARITH_MULI
                   : mlirAffineExprIsACeilDiv(expr) ? ARITH_CEILDIVSI
                                                    : ARITH_FLOORDIVSI;
  int64_t a = evaluate_affine(mlirAffineBinaryOpExprGetLHS(expr), dims, symbols);
  int64_t b = evaluate_affine(mlirAffineBinaryOpExprGetRHS(expr), dims, symbols);
  int64_t value = apply_operation(&operation, (Cell[]){int_cell(a), int_cell(b)}).least;
  return mlirAffineExprIsAMod(expr) ? a - value * b : value;
}

static void reduce_map(Evaluator *ev, Instruction *in, int64_t (*pick)(int64_t, int64_t)) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(attr_of(in->op, "map"));
  int64_t inputs[in->operands.count + 1], best = 0;
  EACH (slot, in->operands)
    inputs[INDEX(slot)] = exact_int(ev, in, slot);
  for (int i = 0; i < mlirAffineMapGetNumResults(map); i++) {
    int64_t value = evaluate_affine(mlirAffineMapGetResult(map, i), inputs,
                                    inputs + mlirAffineMapGetNumDims(map));
    best = i ? pick(best, value) : value;
  }
  in->results.at[0]->cell = int_cell(best);
}

static void run_affine_min(Evaluator *ev, Instruction *in) { reduce_map(ev, in, min_of); }
static void run_affine_max(Evaluator *ev, Instruction *in) { reduce_map(ev, in, max_of); }

const NamedHandler control_handlers[] = {
    {"affine.apply", run_affine_min},
    {"affine.max", run_affine_max},
    {"affine.min", run_affine_min},
    {"arith.constant", run_constant},
    {"builtin.unrealized_conversion_cast", run_copy},
    {"cf.assert", run_assert},
    {"func.call", run_call},
    {"scf.execute_region", run_execute_region},
    {"scf.for", run_for},
    {"scf.if", run_if},
    {"scf.index_switch", run_index_switch},
    {"scf.while", run_while},
    {nullptr, nullptr},
};
