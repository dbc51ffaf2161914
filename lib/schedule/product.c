/* Recognises reduce(+, widen(a) * widen(b)), before or after tiling. Widening is exact, and so is
 * the product of two narrow numbers, so a matrix instruction changes only the order of the sum.
 * Selections of zero, which pads and tails leave around the factors, become their guards. */
#include "schedule/product.h"

#include <stdlib.h>

enum { MOST_REPEATS = 8, LONGEST_RUN = 32 };

bool is_plain_sum(Arena *arena, Op reduce) {
  Reduction parts = reduction_of(arena, reduce);
  if (parts.ordered || parts.terms.count != 1)
    return false;
  Op add = producer(yielded_by(arena, parts.merge).at[0]);
  return (kind_of(add) == ARITH_ADDF || kind_of(add) == ARITH_ADDI) &&
         IS_NULL(producer(operand(add, 0))) && IS_NULL(producer(operand(add, 1))) &&
         !SAME(operand(add, 0), operand(add, 1));
}

bool is_running_sum(Arena *arena, Op op) {
  return is_scan(op) && is_plain_sum(arena, op) &&
         is_float(type_of(reduction_of(arena, op).terms.at[0]));
}

static bool is_zero(Value value) {
  double real;
  int64_t whole;
  return is_float(type_of(value)) ? match_float(value, &real) && real == 0
                                  : match_int(value, &whole) && whole == 0;
}

static Value unguarded(Kernel *kernel, Value value, Expr *guard) {
  for (Op op; kind_of(op = producer(value)) == ARITH_SELECT && is_zero(operand(op, 2));) {
    *guard = expr_and(*guard, read_expr(kernel->algebra, operand(op, 0)));
    value = operand(op, 1);
  }
  return value;
}

/* A byte that has become a 16-bit float stays one, since that says which of the two is meant. */
static bool widens(Op op) {
  OpKind kind = kind_of(op);
  return kind == ARITH_EXTF || kind == ARITH_EXTSI ||
         (kind == ARITH_SITOFP && bits_of(type_of(operand(op, 0))) == 8 &&
          bits_of(type_of(result(op, 0))) == 32);
}

static Factor factor_of(Kernel *kernel, Value value, Expr guard) {
  Factor factor = {.guard = guard, .axes = value_axes(kernel, value)};
  factor.value = unguarded(kernel, value, &factor.guard);
  while (bits_of(type_of(factor.value)) > 16 && widens(producer(factor.value)))
    factor.value = unguarded(kernel, operand(producer(factor.value), 0), &factor.guard);
  return factor;
}

/* Both 16-bit floats hold every byte, and every float of 8 bits that has an f32 exponent. */
static bool fits_in_16_bits(Type type) {
  return is_float(type) ? mlirTypeIsAFloat8E4M3FN(type) || mlirTypeIsAFloat8E5M2(type)
                        : bits_of(type) == 8;
}

static Type operand_type(Context *cx, Op multiply, Type a, Type b) {
  Type product = type_of(result(multiply, 0));
  if (bits_of(product) != 32)
    return mlirTypeIsAF64(product) ? product : (Type){nullptr};
  if (kind_of(multiply) == ARITH_MULI)
    return SAME(a, b) ? a : (Type){nullptr};
  if (fits_in_16_bits(a))
    a = fits_in_16_bits(b) ? float_type(cx, 16) : b;
  if (bits_of(a) == 16 && (SAME(a, b) || fits_in_16_bits(b)))
    return a;
  /* TF32 drops 13 bits of each factor. */
  return has_fastmath(multiply, "afn") ? float_type(cx, 32) : (Type){nullptr};
}

const MatrixInstruction *matrix_instruction(const Machine *machine, Type type, bool reads_local) {
  MatrixElement element = mlirTypeIsAF16(type)                    ? MATRIX_F16
                          : mlirTypeIsABF16(type)                 ? MATRIX_BF16
                          : mlirTypeIsAF32(type)                  ? MATRIX_TF32
                          : mlirTypeIsAF64(type)                  ? MATRIX_F64
                          : !is_float(type) && bits_of(type) == 8 ? MATRIX_I8
                                                                  : MATRIX_I32;
  for (int i = 0; i < machine->matrix_count; i++)
    if (machine->matrices[i].operand == element && machine->matrices[i].reads_local == reads_local)
      return &machine->matrices[i];
  return nullptr;
}

bool match_product(Kernel *kernel, Op reduce, Product *product) {
  if (kind_of(reduce) != KLOOP_REDUCE || !is_plain_sum(kernel->arena, reduce))
    return false;
  Expr guard = expr_constant(kernel->algebra, 1);
  Op multiply = producer(unguarded(kernel, operand(reduce, 0), &guard));
  if (kind_of(multiply) != ARITH_MULF && kind_of(multiply) != ARITH_MULI)
    return false;
  Factor a = factor_of(kernel, operand(multiply, 0), guard);
  Factor b = factor_of(kernel, operand(multiply, 1), guard);
  /* The term's guard must zero both factors, since zero times infinity is not zero. */
  EACH (variable, guard->variables)
    if (value_axes(kernel, variable_value(variable)) & (a.axes ^ b.axes) & ~named_axes(reduce))
      return false;
  *product = (Product){
      reduce, {a, b}, operand_type(kernel->cx, multiply, type_of(a.value), type_of(b.value))};
  return !IS_NULL(product->type) && matrix_instruction(kernel->cx->machine, product->type, false);
}

Op main_load(Kernel *kernel, Value value) {
  Op best = NO_OP;
  EACH (op, cone_of_values(kernel, VALUES(value), ~(AxisSet)0))
    if (is_load(op) && (IS_NULL(best) || __builtin_popcountll(op_axes(kernel, op)) >
                                             __builtin_popcountll(op_axes(kernel, best))))
      best = op;
  return best;
}

int64_t first_step(Kernel *kernel, Op access, int axis) {
  Expr offset = read_expr(kernel->algebra, access_of(access).offset);
  Exprs variables = {}, origin = {}, next = {};
  EACH (each, kernel->axes) {
    if (expr_is_constant(each.variable))
      continue;
    PUSH(kernel->arena, variables, each.variable);
    PUSH(kernel->arena, origin, expr_constant(kernel->algebra, 0));
    PUSH(kernel->arena, next, expr_constant(kernel->algebra, INDEX(each) == axis));
  }
  Expr step =
      expr_sub(expr_replace(offset, variables, next), expr_replace(offset, variables, origin));
  return expr_is_constant(step) ? step->constant : 0;
}

int64_t aligned_run(Kernel *kernel, Op access, Ints axes) {
  Access parts = access_of(access);
  Expr offset = read_expr(kernel->algebra, parts.offset);
  Exprs variables = {}, extents = {};
  EACH (axis, axes) {
    PUSH(kernel->arena, variables, kernel->axes.at[axis].variable);
    PUSH(kernel->arena, extents, kernel->axes.at[axis].extent);
  }
  Expr points = expr_product(kernel->algebra, extents);
  int64_t widest = min_of(kernel->cx->machine->vector_bytes, buffer_alignment(parts.buffer)) /
                   bytes_of(type_of(parts.value));
  bool is_packed = axes.count && is_load(access) && !first_step(kernel, access, (int)LAST(axes));
  for (int64_t repeats = 1; repeats <= (is_packed ? MOST_REPEATS : 1); repeats *= 2)
    for (int64_t width = widest; width > 1; width /= 2) {
      Expr lanes = expr_constant(kernel->algebra, width * repeats);
      Expr vector = expr_below(NEW(kernel->arena, char, 1), expr_ceil_div(points, lanes));
      Expr lane = expr_below(NEW(kernel->arena, char, 1), lanes);
      Exprs indices = expr_delinearize(expr_add(expr_mul(vector, lanes), lane), extents);
      Expr start = expr_sub(expr_replace(offset, variables, indices), expr_over(lane, repeats));
      if (!expr_depends_on(start, lane) && start->multiple % width == 0)
        return min_of(width * repeats, LONGEST_RUN);
    }
  return 1;
}

Expr window_within(Kernel *kernel, Op load, int axis) {
  Expr offset = read_expr(kernel->algebra, access_of(load).offset);
  Expr plane = expr_slope(offset, kernel->axes.at[axis].variable);
  if (!plane || !expr_is_constant(plane) || buffer_size(access_of(load).buffer) == DYNAMIC)
    return nullptr;
  Expr within = expr_constant(kernel->algebra, 0);
  double points = 1;
  EACH_AXIS (other, op_axes(kernel, load)) {
    Axis inner = kernel->axes.at[other];
    Expr slope = expr_slope(offset, inner.variable);
    if (slope && expr_is_constant(slope) && slope->constant &&
        llabs(slope->constant) < plane->constant) {
      within = expr_add(within, expr_mul(slope, inner.variable));
      points *= (double)inner.extent->high;
    }
  }
  bool overlaps =
      within->high - within->low < INT32_MAX && points > (double)(within->high - within->low + 1);
  return overlaps ? expr_plus(within, -within->low) : nullptr;
}
