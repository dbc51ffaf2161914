/* NVIDIA's bf16 instructions, which work on pairs. LLVM would take vectors apart, and rounding a
 * single number goes through the unit of the approximations, at an eighth of the rate.
 *
 *   truncf (mulf (extf %a), (extf %b))   ->   fmul %a, %b : vector<2xbf16>
 *
 * is exact, since f32 has more than twice the digits, so that rounding twice equals rounding once.
 */
#include "target/llvm/lowering.h"

#include <string.h>

static bool is_bfloat(Value value) { return mlirTypeIsABF16(element_of(type_of(value))); }

static bool is_widening(Op op) {
  return kind_of(op) == ARITH_EXTF && is_bfloat(operand(op, 0)) &&
         bits_of(type_of(result(op, 0))) == 32;
}

/* The new value of `type` that an old f32 equals, or null if none is known. */
static Value narrow_form(Lowering *l, Value old, Type type) {
  double number;
  if (match_float(old, &number)) {
    uint32_t bits;
    memcpy(&bits, &(float){(float)number}, sizeof bits);
    return bits & UINT16_MAX ? NO_VALUE
                             : llvm_cast(l, "llvm.bitcast",
                                         llvm_int(l, with_element(type, int_type(l->cx, 16)),
                                                  (int16_t)(bits >> 16)),
                                         type);
  }
  Op spread = producer_if(old, VECTOR_BROADCAST);
  Op source = producer(IS_NULL(spread) ? old : operand(spread, 0));
  return is_widening(source) ? llvm_cast(l, "llvm.bitcast",
                                         llvm_splat(l, lowered(l, source, 0), lanes_of(type)), type)
                             : NO_VALUE;
}

static Value narrow_arithmetic(Lowering *l, Op op, Type type) {
  OpKind kind = kind_of(op);
  const char *name = kind == ARITH_ADDF   ? "llvm.fadd"
                     : kind == ARITH_SUBF ? "llvm.fsub"
                     : kind == ARITH_MULF ? "llvm.fmul"
                                          : nullptr;
  Value x = name ? narrow_form(l, operand(op, 0), type) : NO_VALUE;
  Value y = IS_NULL(x) ? x : narrow_form(l, operand(op, 1), type);
  return IS_NULL(y) ? y : llvm_binary(l, name, x, y);
}

static Value round_pair(Lowering *l, Value low, Value high, Type element) {
  return llvm_intrinsic(l, "llvm.nvvm.ff2bf16x2.rn", VALUES(high, low), vector_type(2, element));
}

static Value round_pairs(Lowering *l, Value x, Type type) {
  Values words = {};
  for (int i = 0; i < lanes_of(type); i += 2) {
    Value low = llvm_lane(l, x, llvm_i32(l, i));
    Value pair = round_pair(l, low, llvm_lane(l, x, llvm_i32(l, i + 1)), element_of(type));
    if (lanes_of(type) == 2)
      return pair;
    PUSH(l->cx->arena, words, llvm_cast(l, "llvm.bitcast", pair, int_type(l->cx, 32)));
  }
  return llvm_cast(l, "llvm.bitcast", llvm_vector(l, words), type);
}

/* One instruction for each number, where LLVM takes two for the upper one. */
static Value widen_pairs(Lowering *l, Value x, Type type) {
  int64_t lanes = lanes_of(type);
  Type words = lanes == 2 ? int_type(l->cx, 32) : vector_type(lanes / 2, int_type(l->cx, 32));
  x = llvm_cast(l, "llvm.bitcast", x, words);
  Value low = llvm_binary(l, "llvm.shl", x, llvm_int(l, words, 16));
  Value high = llvm_binary(l, "llvm.and", x, llvm_int(l, words, ~UINT16_MAX));
  Ints order = {};
  for (int64_t i = 0; i < lanes; i++)
    PUSH(l->cx->arena, order, i / 2 + i % 2 * (lanes / 2));
  Value both = lanes == 2 ? llvm_vector(l, VALUES(low, high))
                          : llvm_op(l, "llvm.shufflevector", VALUES(low, high),
                                    vector_type(lanes, int_type(l->cx, 32)),
                                    ATTRS({"mask", i32s_attr(l->cx, order)}));
  return llvm_cast(l, "llvm.bitcast", both, type);
}

Value lower_bfloat(Lowering *l, Op op) {
  Type type = type_of(result(op, 0));
  bool in_pairs = lanes_of(type) % 2 == 0;
  if (is_widening(op))
    return in_pairs ? widen_pairs(l, lowered(l, op, 0), type) : NO_VALUE;
  if (kind_of(op) != ARITH_TRUNCF || !is_bfloat(result(op, 0)) ||
      bits_of(type_of(operand(op, 0))) != 32)
    return NO_VALUE;
  Value x = lowered(l, op, 0);
  if (!is_vector(type))
    return llvm_lane(l, round_pair(l, x, x, type), llvm_i32(l, 0));
  Value narrow = in_pairs ? narrow_arithmetic(l, producer(operand(op, 0)), type) : NO_VALUE;
  return in_pairs && IS_NULL(narrow) ? round_pairs(l, x, type) : narrow;
}
