/* 64-bit integers on a device without them. Once a function is built, each of its instructions on
 * `i64` is done again on pairs of words, and erased. Only the step to or from an `f64` keeps a
 * whole integer, which devices that have the one type have too. */
#include "target/spirv/shader.h"

#include <string.h>

typedef struct {
  Value low, high;
} Pair;

#define ON_WORDS(s, name, ...) EMIT(s, name, (s)->word, __VA_ARGS__)
#define TEST(s, name, ...) EMIT(s, name, (s)->boolean, __VA_ARGS__)

static Pair pair_of(Shader *s, uint64_t bits) { return (Pair){word(s, bits), word(s, bits >> 32)}; }

static Pair either(Shader *s, Value condition, Pair x, Pair y) {
  Value low = ON_WORDS(s, "Select", condition, x.low, y.low);
  return (Pair){low, ON_WORDS(s, "Select", condition, x.high, y.high)};
}

static Pair bitwise(Shader *s, const char *name, Pair x, Pair y) {
  Value low = instruction(s, name, s->word, VALUES(x.low, y.low), (NamedAttrs){});
  return (Pair){low, instruction(s, name, s->word, VALUES(x.high, y.high), (NamedAttrs){})};
}

static Pair add(Shader *s, Pair x, Pair y) {
  Pair sum = bitwise(s, "spirv.IAdd", x, y);
  sum.high = ON_WORDS(s, "IAdd", sum.high, as_integer(s, TEST(s, "ULessThan", sum.low, x.low)));
  return sum;
}

static Pair subtract(Shader *s, Pair x, Pair y) {
  Pair rest = bitwise(s, "spirv.ISub", x, y);
  rest.high = ON_WORDS(s, "ISub", rest.high, as_integer(s, TEST(s, "ULessThan", x.low, y.low)));
  return rest;
}

static Pair multiply(Shader *s, Pair x, Pair y) {
  Pair cross = bitwise(s, "spirv.IMul", x, (Pair){y.high, y.low});
  Value high = high_product(s, VALUES(x.low, y.low), UNSIGNED);
  high = ON_WORDS(s, "IAdd", high, ON_WORDS(s, "IAdd", cross.low, cross.high));
  return (Pair){ON_WORDS(s, "IMul", x.low, y.low), high};
}

static Value is_equal(Shader *s, Pair x, Pair y) {
  Value low = TEST(s, "IEqual", x.low, y.low);
  return TEST(s, "LogicalAnd", low, TEST(s, "IEqual", x.high, y.high));
}

static Value is_less(Shader *s, Pair x, Pair y, Sign sign) {
  Value low = TEST(s, "ULessThan", x.low, y.low);
  Value high =
      sign == SIGNED ? TEST(s, "SLessThan", x.high, y.high) : TEST(s, "ULessThan", x.high, y.high);
  return TEST(s, "Select", TEST(s, "IEqual", x.high, y.high), low, high);
}

static Value is_negative(Shader *s, Value high) { return TEST(s, "SLessThan", high, word(s, 0)); }

static Pair negated_if(Shader *s, Value condition, Pair x) {
  return either(s, condition, subtract(s, pair_of(s, 0), x), x);
}

static Pair magnitude(Shader *s, Pair x) { return negated_if(s, is_negative(s, x.high), x); }

static Value sign_word(Shader *s, Value x, Sign sign) {
  return sign == SIGNED ? ON_WORDS(s, "ShiftRightArithmetic", x, word(s, 31)) : word(s, 0);
}

/* Shifts. The bits that cross between words move in two steps, since a word cannot shift by 32. */

static Pair shift_left(Shader *s, Pair x, Value count) {
  Value within = low_bits(s, count, 5);
  Value crossing = ON_WORDS(s, "ShiftRightLogical", x.low, word(s, 1));
  crossing = ON_WORDS(s, "ShiftRightLogical", crossing, ON_WORDS(s, "ISub", word(s, 31), within));
  Pair y = bitwise(s, "spirv.ShiftLeftLogical", x, (Pair){within, within});
  y.high = ON_WORDS(s, "BitwiseOr", y.high, crossing);
  Pair far = {word(s, 0), y.low};
  return either(s, TEST(s, "IEqual", within, count), y, far);
}

static Pair shift_right(Shader *s, Pair x, Value count, Sign sign) {
  Value within = low_bits(s, count, 5);
  Value crossing = ON_WORDS(s, "ShiftLeftLogical", x.high, word(s, 1));
  crossing = ON_WORDS(s, "ShiftLeftLogical", crossing, ON_WORDS(s, "ISub", word(s, 31), within));
  Pair y;
  y.low = ON_WORDS(s, "BitwiseOr", ON_WORDS(s, "ShiftRightLogical", x.low, within), crossing);
  y.high = sign == SIGNED ? ON_WORDS(s, "ShiftRightArithmetic", x.high, within)
                          : ON_WORDS(s, "ShiftRightLogical", x.high, within);
  Pair far = {y.high, sign_word(s, x.high, sign)};
  return either(s, TEST(s, "IEqual", within, count), y, far);
}

/* Variables hold pairs as vectors. */

static Value packed(Shader *s, Pair x) {
  return EMIT(s, "CompositeConstruct", vector_type(2, s->word), x.low, x.high);
}

static Pair unpacked_pair(Shader *s, Value vector) {
  Value low = member(s, vector, 0, s->word);
  return (Pair){low, member(s, vector, 1, s->word)};
}

static Variable variable_holding(Shader *s, Value value) {
  Variable variable = new_variable(s, type_of(value));
  write_to(s, variable, value);
  return variable;
}

/* Long division, unless both fit in a word. The dividend's bits leave `quotient` at the top as the
 * quotient's enter at the bottom. */
static Pair divide(Shader *s, Pair x, Pair y) {
  Value is_short = TEST(s, "IEqual", ON_WORDS(s, "BitwiseOr", x.high, y.high), word(s, 0));
  Pair start = {ON_WORDS(s, "UDiv", x.low, y.low), word(s, 0)};
  Variable quotient = variable_holding(s, packed(s, either(s, is_short, start, x)));
  Variable rest = variable_holding(s, packed(s, pair_of(s, 0)));
  Variable steps = variable_holding(s, ON_WORDS(s, "Select", is_short, word(s, 0), word(s, 64)));
  Loop loop = begin_loop(s);
  Value left = read_from(s, steps);
  begin_body(s, &loop, TEST(s, "INotEqual", left, word(s, 0)));
  Pair q = unpacked_pair(s, read_from(s, quotient));
  Pair r = unpacked_pair(s, read_from(s, rest));
  r = add(s, r, r);
  r.low = ON_WORDS(s, "BitwiseOr", r.low, as_integer(s, is_negative(s, q.high)));
  Value fits = TEST(s, "LogicalNot", is_less(s, r, y, UNSIGNED));
  q = add(s, q, q);
  q.low = ON_WORDS(s, "BitwiseOr", q.low, as_integer(s, fits));
  write_to(s, quotient, packed(s, q));
  write_to(s, rest, packed(s, either(s, fits, subtract(s, r, y), r)));
  write_to(s, steps, ON_WORDS(s, "ISub", left, word(s, 1)));
  end_loop(s, &loop);
  return unpacked_pair(s, read_from(s, quotient));
}

static Pair divide_signed(Shader *s, Pair x, Pair y) {
  Value differ = is_negative(s, ON_WORDS(s, "BitwiseXor", x.high, y.high));
  x = magnitude(s, x);
  return negated_if(s, differ, divide(s, x, magnitude(s, y)));
}

/* Conversions, to and from f32 only */

static Value times(Shader *s, Value x, double factor) {
  return precisely(s, "spirv.FMul", VALUES(x, real(s, type_of(x), factor)));
}

/* It is rounded once, from the top 32 bits and a last one that says whether more follow. */
static Value unsigned_to_float(Shader *s, Pair x, Type type) {
  Value dropped = ON_WORDS(s, "IAdd", ON_WORDS(s, "GL.FindUMsb", x.high), word(s, 1));
  Pair top = shift_right(s, x, dropped, UNSIGNED);
  Value inexact = TEST(s, "LogicalNot", is_equal(s, shift_left(s, top, dropped), x));
  Value rounded =
      EMIT(s, "ConvertUToF", type, ON_WORDS(s, "BitwiseOr", top.low, as_integer(s, inexact)));
  Value exponent = ON_WORDS(s, "IAdd", dropped, word(s, 127));
  Value scale = EMIT(s, "Bitcast", type, ON_WORDS(s, "ShiftLeftLogical", exponent, word(s, 23)));
  return precisely(s, "spirv.FMul", VALUES(rounded, scale));
}

static Value signed_to_float(Shader *s, Pair x, Type type) {
  Value size = unsigned_to_float(s, magnitude(s, x), type);
  Value negative = precisely(s, "spirv.FNegate", VALUES(size));
  return EMIT(s, "Select", type, is_negative(s, x.high), negative, size);
}

static Pair from_float(Shader *s, Value x) {
  Type type = type_of(x);
  Value size = EMIT(s, "GL.FAbs", type, x);
  Value high = ON_WORDS(s, "ConvertFToU", times(s, size, 0x1p-32));
  Value taken = times(s, EMIT(s, "ConvertUToF", type, high), 0x1p32);
  Value low = ON_WORDS(s, "ConvertFToU", precisely(s, "spirv.FSub", VALUES(size, taken)));
  return negated_if(s, TEST(s, "FOrdLessThan", x, real(s, type, 0)), (Pair){low, high});
}

/* Instructions */

typedef struct {
  Op op;
  const char *name; /* without "spirv." or "GL." */
  Sign sign;
  Pair x, y; /* its last two operands that are pairs */
} Instruction;

static bool is(Instruction it, const char *name) { return !strcmp(it.name, name); }
/* For names that start with S or U. */
static bool is_either(Instruction it, const char *name) { return !strcmp(it.name + 1, name); }

static Pair pair_result(Shader *s, Instruction it) {
  if (is(it, "Constant"))
    return pair_of(s, (uint64_t)mlirIntegerAttrGetValueInt(attr_of(it.op, "value")));
  if (is(it, "Load"))
    return unpacked_pair(s, read_from(s, (Variable){operand(it.op, 0), vector_type(2, s->word)}));
  if (is_either(it, "Convert"))
    return (Pair){operand(it.op, 0), sign_word(s, operand(it.op, 0), it.sign)};
  if (is(it, "ConvertFToS"))
    return from_float(s, operand(it.op, 0));
  if (is(it, "Select"))
    return either(s, operand(it.op, 0), it.x, it.y);
  if (is(it, "IAdd"))
    return add(s, it.x, it.y);
  if (is(it, "ISub"))
    return subtract(s, it.x, it.y);
  if (is(it, "IMul"))
    return multiply(s, it.x, it.y);
  if (is(it, "UDiv"))
    return divide(s, it.x, it.y);
  if (is(it, "SDiv"))
    return divide_signed(s, it.x, it.y);
  if (is(it, "UMod"))
    return subtract(s, it.x, multiply(s, divide(s, it.x, it.y), it.y));
  if (is(it, "SAbs"))
    return magnitude(s, it.y);
  if (is_either(it, "Min"))
    return either(s, is_less(s, it.x, it.y, it.sign), it.x, it.y);
  if (is_either(it, "Max"))
    return either(s, is_less(s, it.x, it.y, it.sign), it.y, it.x);
  if (is(it, "ShiftLeftLogical"))
    return shift_left(s, it.x, it.y.low);
  if (is(it, "ShiftRightLogical"))
    return shift_right(s, it.x, it.y.low, UNSIGNED);
  if (is(it, "ShiftRightArithmetic"))
    return shift_right(s, it.x, it.y.low, SIGNED);
  return bitwise(s, name_of(it.op), it.x, it.y);
}

static Value other_result(Shader *s, Instruction it) {
  Type type = type_of(result(it.op, 0));
  if (is(it, "UConvert"))
    return it.y.low;
  if (is(it, "ConvertUToF"))
    return unsigned_to_float(s, it.y, type);
  if (is(it, "ConvertSToF"))
    return signed_to_float(s, it.y, type);
  if (is(it, "IEqual"))
    return is_equal(s, it.x, it.y);
  if (is(it, "INotEqual"))
    return TEST(s, "LogicalNot", is_equal(s, it.x, it.y));
  bool is_swapped = is_either(it, "GreaterThan") || is_either(it, "LessThanEqual");
  Value less = is_swapped ? is_less(s, it.y, it.x, it.sign) : is_less(s, it.x, it.y, it.sign);
  return strstr(it.name, "Equal") ? TEST(s, "LogicalNot", less) : less;
}

static bool meets_double(Op op) {
  if (operand_count(op) != 1 || result_count(op) != 1)
    return false;
  Type from = type_of(operand(op, 0)), to = type_of(result(op, 0));
  Type other = mlirTypeIsAF64(from) ? to : from;
  return (mlirTypeIsAF64(from) || mlirTypeIsAF64(to)) && mlirTypeIsAInteger(other) &&
         bits_of(other) == 64;
}

/* The op stays, and its integer is put together before it, or taken apart after it. */
static void adapt(Shader *s, Map *pairs, Op op) {
  Type wide = int_type(s->cx, 64);
  const Pair *given = map_get(pairs, operand(op, 0).ptr);
  s->b = (given ? builder_before : builder_after)(s->cx, op);
  Value shift = word(s, 32);
  if (given) {
    Value high = EMIT(s, "ShiftLeftLogical", wide, EMIT(s, "UConvert", wide, given->high), shift);
    Value low = EMIT(s, "UConvert", wide, given->low);
    mlirOperationSetOperand(op, 0, EMIT(s, "BitwiseOr", wide, low, high));
    return;
  }
  Pair *pair = NEW(s->arena, Pair, 1);
  pair->low = ON_WORDS(s, "UConvert", result(op, 0));
  pair->high = ON_WORDS(s, "UConvert", EMIT(s, "ShiftRightLogical", wide, result(op, 0), shift));
  map_put(pairs, result(op, 0).ptr, pair);
}

/* False if the op has nothing to do with 64-bit integers. */
static bool redo(Shader *s, Map *pairs, Op op) {
  Instruction it = {.op = op, .name = strrchr(name_of(op), '.') + 1};
  it.sign = *it.name == 'S' ? SIGNED : UNSIGNED;
  Type wide = int_type(s->cx, 64);
  EACH (x, operands_of(s->arena, op)) {
    if (SAME(type_of(x), wide)) {
      it.x = it.y;
      it.y = *(Pair *)map_get(pairs, x.ptr);
    }
  }
  s->b = builder_before(s->cx, op);
  Value old = result_count(op) ? result(op, 0) : NO_VALUE;
  if (!IS_NULL(old) && SAME(type_of(old), wide)) {
    Pair *pair = NEW(s->arena, Pair, 1);
    *pair = pair_result(s, it);
    map_put(pairs, old.ptr, pair);
  } else if (is(it, "Variable") && SAME(type_of(old), spirv_type(s, "!spirv.ptr<i64, Function>"))) {
    mlirValueSetType(old, spirv_type(s, "!spirv.ptr<vector<2xi32>, Function>"));
    return false;
  } else if (IS_NULL(it.y.low)) {
    return false;
  } else if (is(it, "Store")) {
    write_to(s, (Variable){.pointer = operand(op, 0)}, packed(s, it.y));
  } else {
    mlirValueReplaceAllUsesOfWith(old, other_result(s, it));
  }
  return true;
}

void split_wide_integers(Shader *s) {
  Map pairs = {.arena = s->arena};
  Ops redone = {};
  EACH (op, collect_all(s->arena, s->function))
    if (meets_double(op))
      adapt(s, &pairs, op);
    else if (redo(s, &pairs, op))
      PUSH(s->arena, redone, op);
  while (redone.count)
    erase_op(redone.at[--redone.count]);
  if (!uses(s, VULKAN_FLOAT64))
    s->features &= ~VULKAN_BIT(VULKAN_INT64);
}
