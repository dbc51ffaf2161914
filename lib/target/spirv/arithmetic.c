/* `arith` and `math`, one scalar at a time.
 *
 * An integer of any width is computed in 32 or 64 bits: its operands are sign-extended if the op
 * is signed, and its result is cut back. Every float op is decorated NoContraction, since without
 * that a driver may also reassociate it. The contractions that the flags allow are made here. */
#include "target/spirv/shader.h"

#include "target/literals.h"

#include <math.h>
#include <string.h>

typedef struct Rule Rule;

/* One lane of one result of an op. */
typedef struct {
  Shader *s;
  Op op;
  const Rule *rule;
  Values x;
  Type from, to; /* the element types of the first operand and of the result */
  int result;
} Lane;

struct Rule {
  Value (*lower)(Lane);
  const char *instruction;
  Sign sign;
  const char *on_bools;
};

static Value apply(Shader *s, const char *name, Type type, Values operands) {
  return instruction(s, name, type, operands, (NamedAttrs){});
}

/* Integers */

static Value widened(Shader *s, Value x, Type element, Sign sign) {
  x = as_integer(s, x);
  Type type = type_of(x);
  int spare = bits_of(type) - bits_of(element);
  if (sign == UNSIGNED || spare == 0)
    return x;
  Value shift = integer(s, type, spare);
  /* NVIDIA's driver would see narrow arithmetic here, which it gets wrong (see object/errata.c). */
  if (bits_of(element) == 8 || bits_of(element) == 16)
    shift = EMIT(s, "BitwiseOr", type, shift, s->hidden_zero);
  return EMIT(s, "ShiftRightArithmetic", type, EMIT(s, "ShiftLeftLogical", type, x, shift), shift);
}

static Values integers(Lane lane, Sign sign) {
  Values wide = {};
  EACH (x, lane.x)
    PUSH(lane.s->arena, wide, widened(lane.s, x, lane.from, sign));
  return wide;
}

static Value integer_op(Lane lane) {
  if (is_bool(lane.from) && lane.rule->on_bools)
    return apply(lane.s, lane.rule->on_bools, lane.from, lane.x);
  Values x = integers(lane, lane.rule->sign);
  return from_integer(lane.s, apply(lane.s, lane.rule->instruction, type_of(x.at[0]), x), lane.to);
}

/* NVIDIA's driver may lose a negation that it recognises (see object/errata.c). */
static Value negation(Lane lane) {
  Shader *s = lane.s;
  Value x = as_integer(s, lane.x.at[negated_operand(s->arena, lane.op)]);
  return from_integer(s, EMIT(s, "ISub", s->word, s->hidden_zero, x), lane.to);
}

/* Vulkan leaves OpSRem undefined for negative operands, so remainders come from the quotient. A
 * rounded quotient moves by one if there is a remainder and the exact one is on that side. */
static Value signed_division(Lane lane) {
  Shader *s = lane.s;
  Values x = integers(lane, SIGNED);
  Type type = type_of(x.at[0]);
  Value quotient = apply(s, "spirv.SDiv", type, x);
  Value rest = EMIT(s, "ISub", type, x.at[0], EMIT(s, "IMul", type, quotient, x.at[1]));
  if (kind_of(lane.op) == ARITH_REMSI)
    return from_integer(s, rest, lane.to);
  bool down = kind_of(lane.op) == ARITH_FLOORDIVSI;
  Value zero = integer(s, type, 0);
  Value on_that_side = apply(s, down ? "spirv.SLessThan" : "spirv.SGreaterThanEqual", s->boolean,
                             VALUES(apply(s, "spirv.BitwiseXor", type, x), zero));
  Value moves =
      EMIT(s, "LogicalAnd", s->boolean, on_that_side, EMIT(s, "INotEqual", s->boolean, rest, zero));
  Value step = EMIT(s, "Select", type, moves, integer(s, type, down ? -1 : 1), zero);
  return from_integer(s, EMIT(s, "IAdd", type, quotient, step), lane.to);
}

static Value unsigned_ceiling(Lane lane) {
  Shader *s = lane.s;
  Values x = integers(lane, UNSIGNED);
  Type type = type_of(x.at[0]);
  Value zero = integer(s, type, 0);
  Value inexact = EMIT(s, "INotEqual", s->boolean, apply(s, "spirv.UMod", type, x), zero);
  Value step = EMIT(s, "Select", type, inexact, integer(s, type, 1), zero);
  return from_integer(s, EMIT(s, "IAdd", type, apply(s, "spirv.UDiv", type, x), step), lane.to);
}

static Value extended_sum(Lane lane) {
  Shader *s = lane.s;
  Values x = integers(lane, UNSIGNED);
  Value sum = low_bits(s, apply(s, "spirv.IAdd", type_of(x.at[0]), x), bits_of(lane.from));
  return lane.result ? EMIT(s, "ULessThan", s->boolean, sum, x.at[0])
                     : from_integer(s, sum, lane.to);
}

/* From four products of halves. OpUMulExtended does not reach HLSL, nor GLSL in 64 bits. */
Value high_product(Shader *s, Values factors, Sign sign) {
  Values x = factors;
  Type type = type_of(x.at[0]);
  int half = bits_of(type) / 2;
  Value shift = integer(s, type, half);
  const char *down = sign == SIGNED ? "spirv.ShiftRightArithmetic" : "spirv.ShiftRightLogical";
  Value low[2];
  Value high[2];
  for (int i = 0; i < 2; i++) {
    low[i] = low_bits(s, x.at[i], half);
    high[i] = apply(s, down, type, VALUES(x.at[i], shift));
  }
  Value carry = EMIT(s, "ShiftRightLogical", type, EMIT(s, "IMul", type, low[0], low[1]), shift);
  Value first = EMIT(s, "IAdd", type, EMIT(s, "IMul", type, high[0], low[1]), carry);
  Value second =
      EMIT(s, "IAdd", type, EMIT(s, "IMul", type, low[0], high[1]), low_bits(s, first, half));
  Value carries = EMIT(s, "IAdd", type, apply(s, down, type, VALUES(first, shift)),
                       apply(s, down, type, VALUES(second, shift)));
  return EMIT(s, "IAdd", type, EMIT(s, "IMul", type, high[0], high[1]), carries);
}

/* With one factor moved to the top of its register, the high half is the same at any width. */
static Value extended_product(Lane lane) {
  Shader *s = lane.s;
  Values x = integers(lane, lane.rule->sign);
  Type type = type_of(x.at[0]);
  if (lane.result == 0)
    return from_integer(s, apply(s, "spirv.IMul", type, x), lane.to);
  int spare = bits_of(type) - bits_of(lane.from);
  if (spare)
    x.at[0] = EMIT(s, "ShiftLeftLogical", type, x.at[0], integer(s, type, spare));
  return from_integer(s, high_product(s, x, lane.rule->sign), lane.to);
}

static Value integer_comparison(Lane lane) {
  static const char *const names[] = {
      [EQ] = "spirv.IEqual",        [NE] = "spirv.INotEqual",
      [SLT] = "spirv.SLessThan",    [SLE] = "spirv.SLessThanEqual",
      [SGT] = "spirv.SGreaterThan", [SGE] = "spirv.SGreaterThanEqual",
      [ULT] = "spirv.ULessThan",    [ULE] = "spirv.ULessThanEqual",
      [UGT] = "spirv.UGreaterThan", [UGE] = "spirv.UGreaterThanEqual"};
  int64_t predicate = int_of(lane.op, "predicate", EQ);
  Sign sign = predicate >= SLT && predicate <= SGE ? SIGNED : UNSIGNED;
  return apply(lane.s, names[predicate], lane.to, integers(lane, sign));
}

static Value integer_cast(Lane lane) {
  Shader *s = lane.s;
  bool grows = bits_of(lane.to) > bits_of(lane.from);
  Sign sign = lane.rule->sign;
  Value x = grows ? widened(s, lane.x.at[0], lane.from, sign) : lane.x.at[0];
  Type held = held_type(s, lane.to);
  if (bits_of(held) > bits_of(type_of(x)))
    x = apply(s, sign == SIGNED ? "spirv.SConvert" : "spirv.UConvert", held, VALUES(x));
  return grows && sign == UNSIGNED ? x : from_integer(s, x, lane.to);
}

static Value reinterpretation(Lane lane) {
  return cast_to(lane.s, lane.x.at[0], held_type(lane.s, lane.to));
}

static Value selection(Lane lane) {
  return apply(lane.s, "spirv.Select", type_of(lane.x.at[1]), lane.x);
}

/* Floats */

Value precisely(Shader *s, const char *name, Values operands) {
  return instruction(s, name, type_of(operands.at[0]), operands,
                     ATTRS({"no_contraction", unit_attr(s->cx)}));
}

static Value float_arithmetic(Lane lane) {
  return precisely(lane.s, lane.rule->instruction, lane.x);
}

static Value float_function(Lane lane) {
  return apply(lane.s, lane.rule->instruction, lane.to, lane.x);
}

Value real(Shader *s, Type type, double value) {
  return literal(s, mlirFloatAttrDoubleGet(s->cx->mlir, type, value));
}

static Value truncation(Lane lane) {
  Shader *s = lane.s;
  Value x = lane.x.at[0];
  /* By the sign's bit, since a comparison may flush a subnormal that the rounding sees. */
  Value bits = as_integer(s, x);
  Value is_negative = EMIT(s, "SLessThan", s->boolean, bits, integer(s, type_of(bits), 0));
  Value up = EMIT(s, "GL.Ceil", lane.to, x);
  return EMIT(s, "Select", lane.to, is_negative, up, EMIT(s, "GL.Floor", lane.to, x));
}

/* By comparisons, which drivers join into one instruction. Each OpIsNan may take two. */
static Value either_is_nan(Shader *s, Values x) {
  Value below = apply(s, "spirv.FOrdLessThan", s->boolean, x);
  Value at_least = apply(s, "spirv.FOrdGreaterThanEqual", s->boolean, x);
  return EMIT(s, "LogicalNot", s->boolean, EMIT(s, "LogicalOr", s->boolean, below, at_least));
}

/* FMin and FMax stand for NMin and NMax (see binary.c), which prefer a number to a NaN. */
static Value extreme_or_nan(Lane lane) {
  Shader *s = lane.s;
  Value number = float_function(lane);
  if (has_fastmath(lane.op, "nnan"))
    return number;
  return EMIT(s, "Select", lane.to, either_is_nan(s, lane.x), real(s, lane.to, NAN), number);
}

static Value approximation(Lane lane) {
  Shader *s = lane.s;
  const char *function = string_of(s->arena, lane.op, "function");
  if (!strcmp(function, "reciprocal"))
    return EMIT(s, "FDiv", lane.to, real(s, lane.to, 1), lane.x.at[0]);
  if (!strcmp(function, "rsqrt"))
    return apply(s, "spirv.GL.InverseSqrt", lane.to, lane.x);
  return apply(s, strcmp(function, "exp2") ? "spirv.GL.Log2" : "spirv.GL.Exp2", lane.to, lane.x);
}

/* Only these five comparisons mean the same in every shading language. */
static Value ordered_comparison(Shader *s, int64_t predicate, Values x) {
  static const char *const names[] = {[F_OEQ] = "spirv.FOrdEqual",
                                      [F_OGT] = "spirv.FOrdGreaterThan",
                                      [F_OGE] = "spirv.FOrdGreaterThanEqual",
                                      [F_OLT] = "spirv.FOrdLessThan",
                                      [F_OLE] = "spirv.FOrdLessThanEqual"};
  if (predicate == F_FALSE)
    return integer(s, s->boolean, 0);
  if (predicate == F_ONE)
    return EMIT(s, "LogicalOr", s->boolean, apply(s, names[F_OLT], s->boolean, x),
                apply(s, names[F_OGT], s->boolean, x));
  return apply(s, names[predicate], s->boolean, x);
}

static Value float_comparison(Lane lane) {
  static const FloatPredicate opposites[] = {[F_ORD] = F_UNO, [F_UEQ] = F_ONE,   [F_UGT] = F_OLE,
                                             [F_UGE] = F_OLT, [F_ULT] = F_OGE,   [F_ULE] = F_OGT,
                                             [F_UNE] = F_OEQ, [F_TRUE] = F_FALSE};
  Shader *s = lane.s;
  int64_t predicate = int_of(lane.op, "predicate", F_FALSE);
  bool is_negated = predicate >= F_ORD && predicate != F_UNO;
  int64_t tested = is_negated ? opposites[predicate] : predicate;
  Value holds = tested == F_UNO ? either_is_nan(s, lane.x) : ordered_comparison(s, tested, lane.x);
  return is_negated ? EMIT(s, "LogicalNot", s->boolean, holds) : holds;
}

static Value integer_to_float(Lane lane) {
  return apply(lane.s, lane.rule->instruction, held_type(lane.s, lane.to),
               integers(lane, lane.rule->sign));
}

/* By way of the signed conversion: NVIDIA's unsigned one gets the low word wrong. */
static Value to_unsigned_long(Shader *s, Value x, Type wide) {
  Type type = type_of(x);
  Value is_high = EMIT(s, "FOrdGreaterThanEqual", s->boolean, x, real(s, type, 0x1p63));
  Value wrapped = precisely(s, "spirv.FSub", VALUES(x, real(s, type, 0x1p64)));
  return EMIT(s, "ConvertFToS", wide, EMIT(s, "Select", type, is_high, wrapped, x));
}

/* Drivers merge this with a conversion back into a truncation, which keeps -0. It is hidden as an
 * integer, since one that is a pair of words has no bitcast. */
static Value float_to_integer(Lane lane) {
  Shader *s = lane.s;
  Type wide = is_bool(lane.to) ? s->word : held_type(s, lane.to);
  bool is_long = bits_of(wide) == 64;
  Value whole = is_long && kind_of(lane.op) == ARITH_FPTOUI
                    ? to_unsigned_long(s, lane.x.at[0], wide)
                    : apply(s, lane.rule->instruction, wide, lane.x);
  Value zero = is_long ? EMIT(s, "UConvert", wide, s->hidden_zero) : s->hidden_zero;
  return from_integer(s, EMIT(s, "BitwiseOr", wide, whole, zero), lane.to);
}

static const Rule rules[] = {
    [ARITH_ADDI] = {integer_op, "spirv.IAdd"},
    [ARITH_SUBI] = {integer_op, "spirv.ISub"},
    [ARITH_MULI] = {integer_op, "spirv.IMul"},
    [ARITH_DIVSI] = {integer_op, "spirv.SDiv", SIGNED},
    [ARITH_DIVUI] = {integer_op, "spirv.UDiv"},
    [ARITH_REMUI] = {integer_op, "spirv.UMod"},
    [ARITH_ANDI] = {integer_op, "spirv.BitwiseAnd", UNSIGNED, "spirv.LogicalAnd"},
    [ARITH_ORI] = {integer_op, "spirv.BitwiseOr", UNSIGNED, "spirv.LogicalOr"},
    [ARITH_XORI] = {integer_op, "spirv.BitwiseXor", UNSIGNED, "spirv.LogicalNotEqual"},
    [ARITH_SHLI] = {integer_op, "spirv.ShiftLeftLogical"},
    [ARITH_SHRUI] = {integer_op, "spirv.ShiftRightLogical"},
    [ARITH_SHRSI] = {integer_op, "spirv.ShiftRightArithmetic", SIGNED},
    [ARITH_MINSI] = {integer_op, "spirv.GL.SMin", SIGNED},
    [ARITH_MAXSI] = {integer_op, "spirv.GL.SMax", SIGNED},
    [ARITH_MINUI] = {integer_op, "spirv.GL.UMin"},
    [ARITH_MAXUI] = {integer_op, "spirv.GL.UMax"},
    [MATH_ABSI] = {integer_op, "spirv.GL.SAbs", SIGNED},
    [ARITH_REMSI] = {signed_division},
    [ARITH_FLOORDIVSI] = {signed_division},
    [ARITH_CEILDIVSI] = {signed_division},
    [ARITH_CEILDIVUI] = {unsigned_ceiling},
    [ARITH_ADDUI_EXTENDED] = {extended_sum},
    [ARITH_MULUI_EXTENDED] = {extended_product},
    [ARITH_MULSI_EXTENDED] = {extended_product, nullptr, SIGNED},
    [ARITH_CMPI] = {integer_comparison},
    [ARITH_EXTSI] = {integer_cast, nullptr, SIGNED},
    [ARITH_INDEX_CAST] = {integer_cast, nullptr, SIGNED},
    [ARITH_EXTUI] = {integer_cast},
    [ARITH_INDEX_CASTUI] = {integer_cast},
    [ARITH_TRUNCI] = {integer_cast},
    [ARITH_BITCAST] = {reinterpretation},
    [ARITH_SELECT] = {selection},

    [ARITH_ADDF] = {float_arithmetic, "spirv.FAdd"},
    [ARITH_SUBF] = {float_arithmetic, "spirv.FSub"},
    [ARITH_MULF] = {float_arithmetic, "spirv.FMul"},
    [ARITH_DIVF] = {float_arithmetic, "spirv.FDiv"},
    [ARITH_NEGF] = {float_arithmetic, "spirv.FNegate"},
    [MATH_FMA] = {float_arithmetic, "spirv.GL.Fma"},
    [VECTOR_FMA] = {float_arithmetic, "spirv.GL.Fma"},
    [ARITH_MAXNUMF] = {float_function, "spirv.GL.FMax"},
    [ARITH_MINNUMF] = {float_function, "spirv.GL.FMin"},
    [ARITH_MAXIMUMF] = {extreme_or_nan, "spirv.GL.FMax"},
    [ARITH_MINIMUMF] = {extreme_or_nan, "spirv.GL.FMin"},
    [MATH_ABSF] = {float_function, "spirv.GL.FAbs"},
    [MATH_FLOOR] = {float_function, "spirv.GL.Floor"},
    [MATH_CEIL] = {float_function, "spirv.GL.Ceil"},
    [MATH_ROUNDEVEN] = {float_function, "spirv.GL.RoundEven"},
    [MATH_SQRT] = {float_function, "spirv.GL.Sqrt"},
    [MATH_RSQRT] = {float_function, "spirv.GL.InverseSqrt"},
    [MATH_TRUNC] = {truncation},
    [KVECTOR_APPROXIMATE] = {approximation},
    [ARITH_CMPF] = {float_comparison},
    [ARITH_SITOFP] = {integer_to_float, "spirv.ConvertSToF", SIGNED},
    [ARITH_UITOFP] = {integer_to_float, "spirv.ConvertUToF"},
    [ARITH_FPTOSI] = {float_to_integer, "spirv.ConvertFToS"},
    [ARITH_FPTOUI] = {float_to_integer, "spirv.ConvertFToU"},
};

static const Rule negating = {.lower = negation};

/* Narrow floats are only moved about. */
static bool handles(const Rule *rule, Type type) {
  return !is_float(type) || bits_of(type) >= 32 || rule->lower == selection ||
         rule->lower == reinterpretation;
}

/* Which operand of a sum or difference is a product that it may take in, or -1. */
static int contracted_operand(Op sum) {
  if (kind_of(sum) != ARITH_ADDF && kind_of(sum) != ARITH_SUBF)
    return -1;
  for (int i = 0; i < 2; i++) {
    Op product = producer_if(operand(sum, i), ARITH_MULF);
    if (!IS_NULL(product) && has_one_use(operand(sum, i)) && has_fastmath(product, "contract") &&
        has_fastmath(sum, "contract"))
      return i;
  }
  return -1;
}

static bool is_contracted(Shader *s, Op product) {
  if (kind_of(product) != ARITH_MULF || !has_one_use(result(product, 0)))
    return false;
  Op sum = users_of(s->arena, result(product, 0)).at[0];
  int position = contracted_operand(sum);
  return position >= 0 && SAME(operand(sum, position), result(product, 0));
}

static void lower_contraction(Shader *s, Op sum, int position) {
  Op product = producer(operand(sum, position));
  Values lanes = {};
  EACH (addend, scalars_of(s, operand(sum, 1 - position))) {
    Values x = VALUES(scalars_of(s, operand(product, 0)).at[INDEX(addend)],
                      scalars_of(s, operand(product, 1)).at[INDEX(addend)], addend);
    Value *subtracted = &x.at[position ? 0 : 2];
    if (kind_of(sum) == ARITH_SUBF)
      *subtracted = precisely(s, "spirv.FNegate", VALUES(*subtracted));
    PUSH(s->arena, lanes, precisely(s, "spirv.GL.Fma", x));
  }
  define(s, result(sum, 0), lanes);
}

static void lower_lanes(Lane lane) {
  Shader *s = lane.s;
  Value defined = result(lane.op, lane.result);
  lane.to = element_of(type_of(defined));
  Values lanes = {};
  for (int i = 0; i < lanes_of(type_of(defined)); i++) {
    Value x[3];
    lane.x = (Values){x, operand_count(lane.op), 0};
    for (int j = 0; j < lane.x.count; j++) {
      Values scalars = scalars_of(s, operand(lane.op, j));
      x[j] = scalars.at[scalars.count == 1 ? 0 : i]; /* a vector select may have one condition */
    }
    PUSH(s->arena, lanes, lane.rule->lower(lane));
  }
  define(s, defined, lanes);
}

bool lower_elementwise(Shader *s, Op op) {
  OpKind kind = kind_of(op);
  if (kind == ARITH_EXTF || kind == ARITH_TRUNCF)
    return lower_float_cast(s, op);
  if ((int)kind >= COUNT(rules) || !rules[kind].lower)
    return false;
  Lane lane = {.s = s, .op = op, .rule = &rules[kind], .from = element_of(type_of(operand(op, 0)))};
  if (bits_of(lane.from) <= 32 && negated_operand(s->arena, op) >= 0)
    lane.rule = &negating;
  if (!handles(lane.rule, lane.from) || !handles(lane.rule, element_of(type_of(result(op, 0)))))
    return false;
  int position = contracted_operand(op);
  if (position >= 0)
    lower_contraction(s, op, position);
  else if (!is_contracted(s, op))
    for (; lane.result < result_count(op); lane.result++)
      if (!is_unused(result(op, lane.result)))
        lower_lanes(lane);
  return true;
}

static Attr float_of_bits(Type type, int64_t bits) {
  return mlirDenseElementsAttrGetSplatValue(
      mlirDenseElementsAttrRawBufferGet(vector_type(1, type), (size_t)bytes_of(type), &bits));
}

void lower_constant(Shader *s, Op op) {
  Type type = type_of(result(op, 0));
  Type held = held_type(s, type);
  Values lanes = {};
  EACH (bits, constant_bits(s->arena, op))
    PUSH(s->arena, lanes,
         is_float(held) ? literal(s, float_of_bits(held, bits)) : integer(s, held, bits));
  define(s, result(op, 0), lanes);
}
