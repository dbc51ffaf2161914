/* Conversions between floats. An f16 exists only in passing, in a pair that is one word.
 *
 * Drivers merge a conversion with the one before, whatever they are decorated with, and so lose a
 * rounding. The bits between them are joined with a zero that they cannot see through. */
#include "target/spirv/shader.h"

static Value hidden(Shader *s, Value x) {
  bool is_pair = bits_of(type_of(x)) == 64;
  Type type = is_pair ? vector_type(2, s->word) : s->word;
  Value zero = is_pair ? EMIT(s, "CompositeConstruct", type, s->hidden_zero, s->hidden_zero)
                       : s->hidden_zero;
  return cast_to(s, EMIT(s, "BitwiseOr", type, cast_to(s, x, type), zero), type_of(x));
}

static Value widened_float(Shader *s, Value x, Type from, Type to) {
  if (mlirTypeIsAF16(from)) {
    need(s, VULKAN_FLOAT16);
    x = member(s, cast_to(s, x, vector_type(2, from)), 0, from);
  } else {
    x = hidden(s, x);
  }
  return EMIT(s, "FConvert", held_type(s, to), x);
}

/* Two at a time, as the hardware does.  */
static Values narrowed_to_halves(Shader *s, Values x, Type to) {
  need(s, VULKAN_FLOAT16);
  Values words = {};
  for (int i = 0; i < x.count; i += 2) {
    Value pair = EMIT(s, "CompositeConstruct", vector_type(2, type_of(x.at[i])), x.at[i],
                      x.at[min_of(i + 1, x.count - 1)]);
    Value bits = cast_to(s, EMIT(s, "FConvert", vector_type(2, to), pair), s->word);
    PUSH(s->arena, words, hidden(s, bits));
  }
  return SLICE(from_fields(s, words, 32, to, 16), 0, x.count);
}

bool lower_float_cast(Shader *s, Op op) {
  Type from = element_of(type_of(operand(op, 0)));
  Type to = element_of(type_of(result(op, 0)));
  Type other = mlirTypeIsAF32(from) ? to : from;
  if (!(mlirTypeIsAF32(from) || mlirTypeIsAF32(to)) ||
      !(mlirTypeIsAF16(other) || mlirTypeIsAF64(other)))
    return false;
  Values x = scalars_of(s, operand(op, 0));
  Values y = {};
  if (bits_of(to) == 16)
    y = narrowed_to_halves(s, x, to);
  else
    EACH (lane, x)
      PUSH(s->arena, y,
           kind_of(op) == ARITH_EXTF ? widened_float(s, lane, from, to)
                                     : hidden(s, EMIT(s, "FConvert", to, hidden(s, lane))));
  define(s, result(op, 0), y);
  return true;
}
