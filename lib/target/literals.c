/* The C API gives a float only as a double, which loses NaN payloads, so this reads raw data. */
#include "target/literals.h"

#include <string.h>

Ints constant_bits(Arena *arena, Op constant) {
  Type type = type_of(result(constant, 0));
  Attr value = attr_of(constant, "value");
  if (!is_vector(type))
    value = mlirDenseElementsAttrSplatGet(vector_type(1, type), value);
  const char *data = mlirDenseElementsAttrGetRawData(value);
  int width = (int)min_of(bits_of(type), 64);
  size_t bytes = (size_t)ceil_div(width, 8);
  Ints lanes = {};
  for (int64_t lane = 0; lane < lanes_of(type); lane++) {
    size_t position = mlirDenseElementsAttrIsSplat(value) ? 0 : (size_t)lane;
    uint64_t bits = 0;
    if (is_bool(type))
      bits = mlirDenseElementsAttrGetBoolValue(value, lane);
    else
      memcpy(&bits, data + position * bytes, bytes);
    PUSH(arena, lanes, (int64_t)(bits & UINT64_MAX >> (64 - width)));
  }
  return lanes;
}

static bool is_everywhere(Arena *arena, Value value, int64_t number) {
  Op constant = producer_if(value, ARITH_CONSTANT);
  uint64_t mask = UINT64_MAX >> (64 - min_of(bits_of(type_of(value)), 64));
  EACH (bits, IS_NULL(constant) ? (Ints){} : constant_bits(arena, constant))
    if ((uint64_t)bits != ((uint64_t)number & mask))
      return false;
  return !IS_NULL(constant);
}

int negated_operand(Arena *arena, Op op) {
  OpKind kind = kind_of(op);
  if (kind == ARITH_SUBI)
    return is_everywhere(arena, operand(op, 0), 0) ? 1 : -1;
  if (kind == ARITH_MULI && is_everywhere(arena, operand(op, 0), -1))
    return 1;
  bool scales = kind == ARITH_MULI || kind == ARITH_DIVSI || kind == ARITH_FLOORDIVSI ||
                kind == ARITH_CEILDIVSI;
  return scales && is_everywhere(arena, operand(op, 1), -1) ? 0 : -1;
}
