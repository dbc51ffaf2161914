/* Scalars as bits, and bits regrouped into wider or narrower fields, lowest first. Loads, stores,
 * shuffles, push constants and `vector.bitcast` are all such regroupings. */
#include "target/spirv/shader.h"

Value low_bits(Shader *s, Value x, int bits) {
  Type type = type_of(x);
  if (bits >= bits_of(type))
    return x;
  return EMIT(s, "BitwiseAnd", type, x, integer(s, type, (UINT64_C(1) << bits) - 1));
}

Value cast_to(Shader *s, Value x, Type type) {
  return SAME(type_of(x), type) ? x : EMIT(s, "Bitcast", type, x);
}

Value as_integer(Shader *s, Value scalar) {
  Type type = type_of(scalar);
  if (is_bool(type))
    return EMIT(s, "Select", s->word, scalar, word(s, 1), word(s, 0));
  return cast_to(s, scalar, held_type(s, int_type(s->cx, bits_of(type))));
}

static Value resized(Shader *s, Value x, Type type) {
  return SAME(type_of(x), type) ? x : EMIT(s, "UConvert", type, x);
}

Value from_integer(Shader *s, Value bits, Type element) {
  int width = bits_of(element);
  bits =
      low_bits(s, resized(s, bits, held_type(s, int_type(s->cx, width < 32 ? 32 : width))), width);
  if (is_bool(element))
    return EMIT(s, "INotEqual", s->boolean, bits, word(s, 0));
  return cast_to(s, bits, held_type(s, element));
}

static Values split_fields(Shader *s, Values fields, int from, int to) {
  Values parts = {};
  EACH (field, fields) {
    for (int shift = 0; shift < from; shift += to) {
      Value part = shift ? EMIT(s, "ShiftRightLogical", s->word, field, word(s, shift)) : field;
      PUSH(s->arena, parts, shift + to < from ? low_bits(s, part, to) : part);
    }
  }
  return parts;
}

static Values join_fields(Shader *s, Values fields, int from, int to) {
  Values joined = {};
  EACH (field, fields) {
    int shift = INDEX(field) * from % to;
    if (shift == 0)
      PUSH(s->arena, joined, field);
    else
      LAST(joined) = EMIT(s, "BitwiseOr", s->word, LAST(joined),
                          EMIT(s, "ShiftLeftLogical", s->word, field, word(s, shift)));
  }
  return joined;
}

static Values regroup(Shader *s, Values fields, int from, int to) {
  int common = (int)gcd_of(from, to);
  return join_fields(s, split_fields(s, fields, from, common), common, to);
}

/* By shifts, since SPIRV-Cross and lavapipe both mishandle a bitcast to or from a pair of words. */
static Values words_of(Shader *s, Value scalar) {
  Value bits = as_integer(s, scalar);
  Type wide = type_of(bits);
  Values words = {};
  PUSH(s->arena, words, resized(s, bits, s->word));
  PUSH(s->arena, words,
       resized(s, EMIT(s, "ShiftRightLogical", wide, bits, integer(s, wide, 32)), s->word));
  return words;
}

static Value from_words(Shader *s, Value low, Value high) {
  Type wide = held_type(s, int_type(s->cx, 64));
  high = EMIT(s, "ShiftLeftLogical", wide, resized(s, high, wide), integer(s, wide, 32));
  return EMIT(s, "BitwiseOr", wide, resized(s, low, wide), high);
}

Values to_fields(Shader *s, Values scalars, Type element, int bits, int field_bits) {
  Values fields = {};
  EACH (scalar, scalars) {
    if (bits_of(element) <= 32)
      PUSH(s->arena, fields, as_integer(s, scalar));
    else
      EXTEND(s->arena, fields, words_of(s, scalar));
  }
  return regroup(s, fields, (int)min_of(bits, 32), field_bits);
}

Values from_fields(Shader *s, Values fields, int field_bits, Type element, int bits) {
  fields = regroup(s, fields, field_bits, (int)min_of(bits, 32));
  Type held = held_type(s, element);
  Values scalars = {};
  for (int i = 0; i < fields.count; i += bits > 32 ? 2 : 1) {
    Value x = fields.at[i];
    if (bits > 32)
      x = from_words(s, x, fields.at[i + 1]);
    bool has_padding = bits_of(element) < bits || is_bool(element);
    PUSH(s->arena, scalars, has_padding ? from_integer(s, x, element) : cast_to(s, x, held));
  }
  return scalars;
}
