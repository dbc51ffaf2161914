/* kopt-expand-math: in a kernel's final form, every `math` op, and every `arith` op that the
 * machine lacks or that could trap, becomes arithmetic that the machine has. No target calls a
 * library. Narrow floats are computed in f32 and rounded after each op, and are then only moved.
 *
 *   %y = math.exp %x : bf16     ->   %wide = arith.extf %x : bf16 to f32
 *                                    %t = arith.mulf %wide, %log2_e
 *                                    %e = "kvector.approximate"(%t) {function = "exp2"}
 *                                    %y = arith.truncf %e : f32 to bf16
 *
 * The formulas use rough divisions and unguarded shifts of their own, which must not be expanded in
 * turn, so a finished kernel is marked `expanded`. The host code around it is expanded with it. */
#include "kloop/kloop.h"
#include "vector/math/formulas.h"

static Num is_nan(Num x) { return unordered(x, x); }
static Num is_infinite(Num x) { return eq(magnitude(x), INFINITY); }
static Num integer_magnitude(Num x) { return at_least(x, sub(0, x)); }

static const struct {
  OpKind kind;
  Num (*of_one)(Num);
  Num (*of_two)(Num, Num);
} functions[] = {
    {ARITH_DIVF, .of_two = math_divide},
    {ARITH_REMF, .of_two = math_remainder},
    {MATH_ABSI, .of_one = integer_magnitude},
    {MATH_ACOS, .of_one = math_acos},
    {MATH_ACOSH, .of_one = math_acosh},
    {MATH_ASIN, .of_one = math_asin},
    {MATH_ASINH, .of_one = math_asinh},
    {MATH_ATAN, .of_one = math_atan},
    {MATH_ATAN2, .of_two = math_atan2},
    {MATH_ATANH, .of_one = math_atanh},
    {MATH_CBRT, .of_one = math_cbrt},
    {MATH_CEIL, .of_one = math_ceil},
    {MATH_COPYSIGN, .of_two = copy_sign},
    {MATH_COS, .of_one = math_cos},
    {MATH_COSH, .of_one = math_cosh},
    {MATH_ERF, .of_one = math_erf},
    {MATH_ERFC, .of_one = math_erfc},
    {MATH_EXP, .of_one = math_exp},
    {MATH_EXP2, .of_one = math_exp2},
    {MATH_EXPM1, .of_one = math_expm1},
    {MATH_FLOOR, .of_one = math_floor},
    {MATH_FPOWI, .of_two = math_powi},
    {MATH_IPOWI, .of_two = integer_power},
    {MATH_ISFINITE, .of_one = is_finite},
    {MATH_ISINF, .of_one = is_infinite},
    {MATH_ISNAN, .of_one = is_nan},
    {MATH_LOG, .of_one = math_log},
    {MATH_LOG10, .of_one = math_log10},
    {MATH_LOG1P, .of_one = math_log1p},
    {MATH_LOG2, .of_one = math_log2},
    {MATH_POWF, .of_two = math_pow},
    {MATH_ROUND, .of_one = math_round},
    {MATH_ROUNDEVEN, .of_one = math_roundeven},
    {MATH_RSQRT, .of_one = math_rsqrt},
    {MATH_SIN, .of_one = math_sin},
    {MATH_SINH, .of_one = math_sinh},
    {MATH_SQRT, .of_one = math_sqrt},
    {MATH_TAN, .of_one = math_tan},
    {MATH_TANH, .of_one = math_tanh},
    {MATH_TRUNC, .of_one = math_trunc},
};

static Type result_element(Op op) { return element_of(type_of(result(op, 0))); }

static Num is_normal(Num x, Type written) {
  Num finite = is_finite(x);
  return bit_and(finite, ge(magnitude(x), least_normal(written)));
}

/* Only the exponent of a scale counts. */
static Num scaled(Op op, Num x, Num scale) {
  Type wide = element_of(type_of(x.value));
  scale = convert_float(convert_float(scale, mlirFloat8E8M0FNUTypeGet(x.in->b.cx->mlir)), wide);
  return kind_of(op) == ARITH_SCALING_EXTF ? mul(x, scale) : math_divide(x, scale);
}

/* -0 + 0 is +0, but a driver that promises no exact arithmetic may drop the sum, as Mesa 22 does.
 */
static Num sum_with_zero(const Num *x) {
  double number;
  for (int i = 0; i < 2 && !has(x[0], HAS_DIVISION); i++)
    if (match_float(x[i].value, &number) && number == 0 && !signbit(number))
      return pick(eq(x[!i], 0), 0, x[!i]);
  return (Num){};
}

/* The value of an op with one result, on operands that are not narrow. If it has no type, the
 * machine has the op. */
static Num value_of(Op op, const Num *x) {
  OpKind kind = kind_of(op);
  for (int i = 0; i < COUNT(functions); i++)
    if (functions[i].kind == kind)
      return functions[i].of_one ? functions[i].of_one(x[0]) : functions[i].of_two(x[0], x[1]);
  switch (kind) {
  case ARITH_ADDF:
    return sum_with_zero(x);
  case ARITH_MAXIMUMF:
  case ARITH_MAXNUMF:
  case ARITH_MINIMUMF:
  case ARITH_MINNUMF:
    return math_extreme(kind, x[0], x[1]);
  case MATH_CLAMPF:
    return math_extreme(ARITH_MAXIMUMF, math_extreme(ARITH_MINIMUMF, x[0], x[2]), x[1]);
  case MATH_FMA:
  case VECTOR_FMA:
    return math_fma(x[0], x[1], x[2]);
  case MATH_ISNORMAL:
    return is_normal(x[0], type_of(operand(op, 0)));
  case ARITH_CEILDIVSI:
  case ARITH_CEILDIVUI:
  case ARITH_DIVSI:
  case ARITH_DIVUI:
  case ARITH_FLOORDIVSI:
  case ARITH_REMSI:
  case ARITH_REMUI:
    return integer_divide(kind, x[0], x[1]);
  case ARITH_SHLI:
  case ARITH_SHRSI:
  case ARITH_SHRUI:
    return integer_shift(kind, x[0], x[1]);
  case MATH_CTLZ:
  case MATH_CTPOP:
  case MATH_CTTZ:
    return integer_count_bits(kind, x[0]);
  case ARITH_FPTOSI:
  case ARITH_FPTOUI:
    return integer_from_float(kind, x[0], result_element(op));
  case ARITH_SITOFP:
  case ARITH_UITOFP:
    return float_from_integer(x[0], kind == ARITH_SITOFP, result_element(op));
  case ARITH_EXTF:
  case ARITH_TRUNCF:
    return convert_float_rounding(x[0], result_element(op),
                                  (Rounding)int_of(op, "roundingmode", TO_NEAREST_EVEN));
  case ARITH_SCALING_EXTF:
  case ARITH_SCALING_TRUNCF:
    return scaled(op, x[0], x[1]);
  default:
    return (Num){};
  }
}

/* The op itself again, on widened operands. */
static Num reapplied(Op op, Nums x) {
  Expansion *in = x.at[0].in;
  Values operands = values_in(x);
  Type type = type_of(result(op, 0));
  Op again =
      build_like(&in->b, op, operands, TYPES(is_float(type) ? type_of(operands.at[0]) : type));
  return num_of(in, result(again, 0));
}

/* Empty if the op stays as it is. */
static Nums values_of(Arena *arena, Op op, Nums x, bool widened) {
  Nums values = {};
  OpKind kind = kind_of(op);
  if (kind == MATH_SINCOS)
    return math_sincos(x.at[0]);
  if (kind == ARITH_ADDUI_EXTENDED) {
    PUSH(arena, values, add(x.at[0], x.at[1]));
    PUSH(arena, values, below(values.at[0], x.at[0]));
  } else if (kind == ARITH_MULSI_EXTENDED || kind == ARITH_MULUI_EXTENDED) {
    PUSH(arena, values, mul(x.at[0], x.at[1]));
    PUSH(arena, values, integer_high_product(x.at[0], x.at[1], kind == ARITH_MULSI_EXTENDED));
  } else {
    Num value = value_of(op, x.at);
    if (value.in || widened)
      PUSH(arena, values, value.in ? value : reapplied(op, x));
  }
  return values;
}

/* Its result needs no rounding, so a chain of them stays in f32. */
static bool picks_an_operand(Op op) {
  OpKind kind = kind_of(op);
  return kind == ARITH_MAXIMUMF || kind == ARITH_MAXNUMF || kind == ARITH_MINIMUMF ||
         kind == ARITH_MINNUMF;
}

static void expand(Expansion *in, Op op) {
  Context *cx = in->entry.cx;
  in->b = builder_before(cx, op);
  in->op = op;
  Nums operands = {};
  bool widened = false;
  EACH (value, operands_of(cx->arena, op)) {
    Num x = num_of(in, mapped(&in->unrounded, value));
    widened |= is_narrow(type_of(value));
    PUSH(cx->arena, operands, is_narrow(type_of(value)) ? convert_float(x, float_type(cx, 32)) : x);
  }
  Values results = {};
  EACH (x, values_of(cx->arena, op, operands, widened)) {
    Type type = type_of(result(op, INDEX(x)));
    PUSH(cx->arena, results, (is_float(type) ? convert_float(x, element_of(type)) : x).value);
    if (is_narrow(type) && picks_an_operand(op))
      map_value(&in->unrounded, LAST(results), x.value);
  }
  if (results.count)
    replace_op(op, results);
}

static bool computes(Op op) {
  return effect_of(op) == ELEMENTWISE && kind_of(op) != ARITH_SELECT &&
         kind_of(op) != ARITH_BITCAST;
}

static bool check_types(Context *cx, Op op, Values values) {
  EACH (value, values) {
    Type type = type_of(value);
    if (is_float(type) ? !is_known_float(type) : bits_of(type) > 64)
      return fail(cx, location_of(op), "'%s' cannot compute with %s", name_of(op),
                  type_text(cx->arena, element_of(type)));
  }
  return true;
}

/* The ops in `root`, a kernel or a function, but not those of the kernels in it. */
static void expand_within(Context *cx, Op root) {
  Ops ops = {};
  EACH (op, collect_all(cx->arena, root))
    if (computes(op) && (kind_of(root) == KLOOP_KERNEL || IS_NULL(enclosing(op, KLOOP_KERNEL))))
      PUSH(cx->arena, ops, op);
  /* A place for the constants, ahead of every op and of whatever replaces it. */
  Builder top = builder_before(cx, mlirBlockGetFirstOperation(body_of(root, 0)));
  top.location = location_of(root);
  Op marker = BUILD(&top, BUILTIN_CAST, .results = TYPES(index_type(cx)));
  Expansion in = {.entry = builder_before(cx, marker),
                  .constants = {.arena = cx->arena},
                  .unrounded = {.arena = cx->arena}};
  EACH (op, ops)
    if (!cx->failed && check_types(cx, op, operands_of(cx->arena, op)) &&
        check_types(cx, op, results_of(cx->arena, op)))
      expand(&in, op);
  erase_op(marker);
}

/* Host code runs on any CPU, where a division by zero would end the caller's process. */
static bool expand_host(Context *cx, Op function) {
  static const Machine any_cpu = {.features = HAS_DIVISION | HAS_BIT_COUNTS | HAS_INT64};
  Context host = *cx;
  host.machine = &any_cpu;
  expand_within(&host, function);
  cx->failed |= host.failed;
  return !cx->failed;
}

bool pass_expand_math(Context *cx, Op module) {
  EACH_OP (function, body_of(module, 0)) {
    bool is_new = false;
    EACH (kernel, kernels_in_form(cx, function, FORM_THREADS)) {
      if (has_attr(kernel, "expanded"))
        continue;
      expand_within(cx, kernel);
      merge_equal_ops(cx, kernel);
      erase_dead_ops(cx, kernel);
      set_attr(kernel, "expanded", unit_attr(cx));
      is_new = true;
    }
    if (is_new && !expand_host(cx, function))
      return false;
  }
  return true;
}
