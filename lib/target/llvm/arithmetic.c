/* `arith`, the `math` primitives and `vector`. Most are one op of the llvm dialect, from a table.
 */
#include "target/llvm/lowering.h"

#include <string.h>

/* What the new op takes over from the old. FLOAT ops also compute with floats, so narrow operands
 * must be floats for them. CASTS do that too, but have no fastmath flags. */
typedef enum { PLAIN, WRAPS, FLOAT, CASTS } Carry;

static const struct {
  const char *name;
  Carry carry;
} equivalents[] = {
    [ARITH_ADDF] = {"llvm.fadd", FLOAT},
    [ARITH_ADDI] = {"llvm.add", WRAPS},
    [ARITH_ANDI] = {"llvm.and", PLAIN},
    [ARITH_CMPF] = {"llvm.fcmp", FLOAT},
    [ARITH_CMPI] = {"llvm.icmp", PLAIN},
    [ARITH_DIVF] = {"llvm.fdiv", FLOAT},
    [ARITH_DIVSI] = {"llvm.sdiv", PLAIN},
    [ARITH_DIVUI] = {"llvm.udiv", PLAIN},
    [ARITH_EXTF] = {"llvm.fpext", CASTS},
    [ARITH_EXTSI] = {"llvm.sext", PLAIN},
    [ARITH_EXTUI] = {"llvm.zext", PLAIN},
    [ARITH_FPTOSI] = {"llvm.fptosi", CASTS},
    [ARITH_FPTOUI] = {"llvm.fptoui", CASTS},
    [ARITH_MAXIMUMF] = {"llvm.intr.maximum", FLOAT},
    [ARITH_MAXNUMF] = {"llvm.intr.maxnum", FLOAT},
    [ARITH_MAXSI] = {"llvm.intr.smax", PLAIN},
    [ARITH_MAXUI] = {"llvm.intr.umax", PLAIN},
    [ARITH_MINIMUMF] = {"llvm.intr.minimum", FLOAT},
    [ARITH_MINNUMF] = {"llvm.intr.minnum", FLOAT},
    [ARITH_MINSI] = {"llvm.intr.smin", PLAIN},
    [ARITH_MINUI] = {"llvm.intr.umin", PLAIN},
    [ARITH_MULF] = {"llvm.fmul", FLOAT},
    [ARITH_MULI] = {"llvm.mul", WRAPS},
    [ARITH_NEGF] = {"llvm.fneg", FLOAT},
    [ARITH_ORI] = {"llvm.or", PLAIN},
    [ARITH_REMSI] = {"llvm.srem", PLAIN},
    [ARITH_REMUI] = {"llvm.urem", PLAIN},
    [ARITH_SELECT] = {"llvm.select", PLAIN},
    [ARITH_SHLI] = {"llvm.shl", WRAPS},
    [ARITH_SHRSI] = {"llvm.ashr", PLAIN},
    [ARITH_SHRUI] = {"llvm.lshr", PLAIN},
    [ARITH_SITOFP] = {"llvm.sitofp", CASTS},
    [ARITH_SUBF] = {"llvm.fsub", FLOAT},
    [ARITH_SUBI] = {"llvm.sub", WRAPS},
    [ARITH_TRUNCF] = {"llvm.fptrunc", CASTS},
    [ARITH_TRUNCI] = {"llvm.trunc", PLAIN},
    [ARITH_UITOFP] = {"llvm.uitofp", CASTS},
    [ARITH_XORI] = {"llvm.xor", PLAIN},
    [MATH_ABSF] = {"llvm.intr.fabs", FLOAT},
    [MATH_CEIL] = {"llvm.intr.ceil", FLOAT},
    [MATH_COPYSIGN] = {"llvm.intr.copysign", FLOAT},
    [MATH_CTPOP] = {"llvm.intr.ctpop", PLAIN},
    [MATH_FLOOR] = {"llvm.intr.floor", FLOAT},
    [MATH_FMA] = {"llvm.intr.fma", FLOAT},
    [MATH_ROUNDEVEN] = {"llvm.intr.roundeven", FLOAT},
    [MATH_SQRT] = {"llvm.intr.sqrt", FLOAT},
    [MATH_TRUNC] = {"llvm.intr.trunc", FLOAT},
    [VECTOR_FMA] = {"llvm.intr.fma", FLOAT},
};

/* The C API reaches both kinds of flags only through their text, so each is converted once. */
static Attr converted_flags(Lowering *l, Op op, const char *name,
                            Attr (*convert_text)(Context *, const char *)) {
  Attr old = attr_of(op, name);
  if (IS_NULL(old))
    return old;
  void **slot = map_slot(&l->flags, (const void *)&old.ptr, sizeof old.ptr);
  const char *flags = *slot ? nullptr : strchr(attr_text(l->cx->arena, old), '<');
  if (flags)
    *slot = (void *)convert_text(l->cx, flags).ptr;
  return (Attr){*slot};
}

static Attr fastmath_from(Context *cx, const char *flags) {
  return parsed_attr(cx, format(cx->arena, "#llvm.fastmath%s", flags));
}

static Attr overflow_from(Context *cx, const char *flags) {
  return i32_attr(cx, (strstr(flags, "nsw") ? NO_SIGNED_WRAP : 0) |
                          (strstr(flags, "nuw") ? NO_UNSIGNED_WRAP : 0));
}

int overflow_flags(Lowering *l, Op op) {
  Attr flags = converted_flags(l, op, "overflowFlags", overflow_from);
  return IS_NULL(flags) ? 0 : (int)mlirIntegerAttrGetValueInt(flags);
}

/* Overflow flags are a property that the C API cannot set. So one op that has them is parsed, left
 * in the old function to be erased with it, and copied. */
static Value without_wrapping(Lowering *l, Op old, const char *name, int flags) {
  static const char *const spellings[] = {"none", "nsw", "nuw", "nsw, nuw"};
  const char *key = name + flags;
  Op model = {map_get(&l->flags, key)};
  if (IS_NULL(model)) {
    const char *text =
        format(l->cx->arena, "%%0 = %s %%0, %%0 overflow<%s> : i32", name, spellings[flags]);
    model = mlirOperationCreateParse(l->cx->mlir, mlirStringRefCreateFromCString(text),
                                     mlirStringRefCreateFromCString(name));
    mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(old), old, model);
    map_put(&l->flags, key, model.ptr);
  }
  Op copy = mlirOperationClone(model);
  mlirOperationSetOperands(copy, 2, VALUES(lowered(l, old, 0), lowered(l, old, 1)).at);
  mlirValueSetType(result(copy, 0), type_of(operand(copy, 0)));
  mlirOperationSetLocation(copy, l->b.location);
  mlirBlockAppendOwnedOperation(l->b.block, copy);
  return result(copy, 0);
}

static Type computed_type(Lowering *l, Op op, Type type, Carry carry) {
  if (carry < FLOAT || !is_float(type))
    return lowered_type(l->cx, type);
  if (bits_of(type) < 16 || has_attr(op, "roundingmode"))
    fail(l->cx, location_of(op), "'%s' on %s needs kopt-expand-math", name_of(op),
         type_text(l->cx->arena, type));
  return type;
}

/* LLVM 22 turns `x < y ? x : y` into the machine's minimum, which takes -0 to be less than 0. That
 * of x86 does as the select does. */
static bool may_become_extremum(const Lowering *l, Op compare) {
  if (kind_of(compare) != ARITH_CMPF || !machine_has(l->cx->machine, HAS_MIN_MAX))
    return false;
  Values compared = operands_of(l->cx->arena, compare);
  bool is_chosen = false;
  EACH (value, compared) {
    double number;
    if (match_float(value, &number) && number != 0)
      return false;
    EACH (user, users_of(l->cx->arena, result(compare, 0)))
      is_chosen |= kind_of(user) == ARITH_SELECT &&
                   (SAME(operand(user, 1), value) || SAME(operand(user, 2), value));
  }
  return is_chosen &&
         ints_find(INTS(F_OGT, F_OLT, F_UGT, F_ULT), int_of(compare, "predicate", 0)) >= 0;
}

static Value lower_by_table(Lowering *l, Op op, const char *name, Carry carry) {
  int flags = carry == WRAPS ? overflow_flags(l, op) : 0;
  if (flags)
    return without_wrapping(l, op, name, flags);
  Value operands[3];
  for (int i = 0; i < operand_count(op); i++)
    operands[i] = llvm_cast(l, "llvm.bitcast", lowered(l, op, i),
                            computed_type(l, op, type_of(operand(op, i)), carry));
  for (int i = 0; i < 2 && may_become_extremum(l, op); i++)
    if (IS_NULL(constant_of(operand(op, i))))
      operands[i] =
          llvm_intrinsic(l, "llvm.arithmetic.fence", VALUES(operands[i]), type_of(operands[i]));
  Attr none = {nullptr};
  Attr fastmath = carry == FLOAT ? converted_flags(l, op, "fastmath", fastmath_from) : none;
  Type type = type_of(result(op, 0));
  /* The two dialects number their predicates alike. */
  Value value =
      llvm_op(l, name, (Values){operands, operand_count(op), 0}, computed_type(l, op, type, carry),
              ATTRS({"predicate", is_bool(type) ? attr_of(op, "predicate") : none},
                    {"fastmathFlags", fastmath}));
  return llvm_cast(l, "llvm.bitcast", value, lowered_type(l->cx, type));
}

static Attr retyped_elements(Attr elements, Type type) {
  int64_t count = mlirDenseElementsAttrIsSplat(elements) ? 1 : lanes_of(type);
  return mlirDenseElementsAttrRawBufferGet(type, (size_t)(count * bytes_of(type)),
                                           mlirDenseElementsAttrGetRawData(elements));
}

static Value lower_constant(Lowering *l, Op op) {
  Type old = type_of(result(op, 0)), type = lowered_type(l->cx, old);
  Attr value = attr_of(op, "value");
  if (is_tensor(old) || (is_vector(old) && !mlirAttributeIsADenseElements(value)))
    return NO_VALUE;
  if (!SAME(old, type) && is_vector(old)) {
    value = retyped_elements(value, type);
  } else if (!SAME(old, type)) {
    Attr one = mlirDenseElementsAttrSplatGet(vector_type(1, old), value);
    value = mlirDenseElementsAttrGetSplatValue(retyped_elements(one, vector_type(1, type)));
  }
  return llvm_op(l, "llvm.mlir.constant", NO_VALUES, type, ATTRS({"value", value}));
}

/* Corrects the truncated quotient by one where it is inexact and was rounded the other way. */
static Value lower_rounded_division(Lowering *l, Op op, bool is_signed, bool up) {
  Value x = lowered(l, op, 0), y = lowered(l, op, 1), zero = llvm_zero(l, type_of(x));
  Value quotient = llvm_binary(l, is_signed ? "llvm.sdiv" : "llvm.udiv", x, y);
  Value wrong = llvm_compare(l, NE, llvm_binary(l, "llvm.mul", quotient, y), x);
  if (is_signed)
    wrong = llvm_binary(l, "llvm.and", wrong,
                        llvm_compare(l, up ? SGE : SLT, llvm_binary(l, "llvm.xor", x, y), zero));
  return llvm_binary(l, up ? "llvm.add" : "llvm.sub", quotient,
                     llvm_resize(l, wrong, type_of(x), false));
}

/* These two bind the second result and return the first. */
static Value lower_wide_product(Lowering *l, Op op, bool is_signed) {
  Type type = type_of(lowered(l, op, 0)),
       wide = with_element(type, int_type(l->cx, 2 * bits_of(type)));
  Value product = llvm_binary(l, "llvm.mul", llvm_resize(l, lowered(l, op, 0), wide, is_signed),
                              llvm_resize(l, lowered(l, op, 1), wide, is_signed));
  Value high = llvm_binary(l, "llvm.lshr", product, llvm_int(l, wide, bits_of(type)));
  map_value(&l->values, result(op, 1), llvm_resize(l, high, type, false));
  return llvm_resize(l, product, type, false);
}

static Value lower_sum_with_carry(Lowering *l, Op op) {
  Value sum = llvm_binary(l, "llvm.add", lowered(l, op, 0), lowered(l, op, 1));
  map_value(&l->values, result(op, 1), llvm_compare(l, ULT, sum, lowered(l, op, 0)));
  return sum;
}

/* An intrinsic with a flag that would make one operand value poison. */
static Value lower_total(Lowering *l, Op op, const char *name, const char *flag) {
  Value x = lowered(l, op, 0);
  return llvm_op(l, name, VALUES(x), type_of(x),
                 ATTRS({flag, mlirBoolAttrGet(l->cx->mlir, false)}));
}

static Value position_of(Lowering *l, Op op) {
  int64_t lane = ints_of(l->cx->arena, op, "static_position").at[0];
  return lane == DYNAMIC ? lowered(l, op, operand_count(op) - 1) : llvm_i32(l, lane);
}

static Value shuffled(Lowering *l, Value x, Value y, Ints lanes) {
  return llvm_op(l, "llvm.shufflevector", VALUES(x, y),
                 vector_type(lanes.count, element_of(type_of(x))),
                 ATTRS({"mask", i32s_attr(l->cx, lanes)}));
}

static Value padded(Lowering *l, Value x, int64_t length) {
  Ints lanes = {};
  for (int64_t i = 0; i < length; i++)
    PUSH(l->cx->arena, lanes, i < lanes_of(type_of(x)) ? i : -1);
  return lanes_of(type_of(x)) == length ? x : shuffled(l, x, x, lanes);
}

/* LLVM shuffles only vectors of one length. */
static Value lower_shuffle(Lowering *l, Op op) {
  Value x = lowered(l, op, 0), y = lowered(l, op, 1);
  int64_t first = lanes_of(type_of(x)), length = max_of(first, lanes_of(type_of(y)));
  Ints lanes = {};
  EACH (lane, ints_of(l->cx->arena, op, "mask"))
    PUSH(l->cx->arena, lanes, lane < first ? lane : lane - first + length);
  x = padded(l, x, length);
  return shuffled(l, x, padded(l, y, length), lanes);
}

static Value lower_by_hand(Lowering *l, Op op, OpKind kind) {
  Type type = lowered_type(l->cx, type_of(result(op, 0)));
  switch (kind) {
  case ARITH_CONSTANT:
    return lower_constant(l, op);
  case ARITH_BITCAST:
  case VECTOR_BITCAST:
    return llvm_cast(l, "llvm.bitcast", lowered(l, op, 0), type);
  case ARITH_INDEX_CAST:
  case ARITH_INDEX_CASTUI:
    return llvm_resize(l, lowered(l, op, 0), type, kind == ARITH_INDEX_CAST);
  case ARITH_CEILDIVSI:
  case ARITH_CEILDIVUI:
  case ARITH_FLOORDIVSI:
    return lower_rounded_division(l, op, kind != ARITH_CEILDIVUI, kind != ARITH_FLOORDIVSI);
  case ARITH_MULSI_EXTENDED:
  case ARITH_MULUI_EXTENDED:
    return lower_wide_product(l, op, kind == ARITH_MULSI_EXTENDED);
  case ARITH_ADDUI_EXTENDED:
    return lower_sum_with_carry(l, op);
  case MATH_ABSI:
    return lower_total(l, op, "llvm.intr.abs", "is_int_min_poison");
  case MATH_CTLZ:
    return lower_total(l, op, "llvm.intr.ctlz", "is_zero_poison");
  case MATH_CTTZ:
    return lower_total(l, op, "llvm.intr.cttz", "is_zero_poison");
  case VECTOR_BROADCAST:
    return llvm_splat(l, lowered(l, op, 0), lanes_of(type));
  case VECTOR_EXTRACT:
    return is_vector(type) ? NO_VALUE : llvm_lane(l, lowered(l, op, 0), position_of(l, op));
  case VECTOR_INSERT:
    return is_vector(type_of(operand(op, 0)))
               ? NO_VALUE
               : llvm_with_lane(l, lowered(l, op, 1), position_of(l, op), lowered(l, op, 0));
  case VECTOR_FROM_ELEMENTS:
    return llvm_vector(l, all_mapped(&l->values, operands_of(l->cx->arena, op)));
  case VECTOR_SHUFFLE:
    return lower_shuffle(l, op);
  default:
    return NO_VALUE;
  }
}

static bool is_flat(Value value) {
  Type type = type_of(value);
  return is_vector(type) ? rank_of(type) == 1 : SAME(type, element_of(type));
}

bool lower_arithmetic(Lowering *l, Op op) {
  if (result_count(op) == 0 || !is_flat(result(op, 0)) ||
      (operand_count(op) > 0 && !is_flat(operand(op, 0))))
    return false;
  OpKind kind = kind_of(op);
  const char *name = (int)kind < COUNT(equivalents) ? equivalents[kind].name : nullptr;
  Value value =
      name ? lower_by_table(l, op, name, equivalents[kind].carry) : lower_by_hand(l, op, kind);
  if (!IS_NULL(value))
    bind(l, op, value);
  return !IS_NULL(value);
}
