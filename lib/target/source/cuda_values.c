/* Names, literals and expressions of CUDA C++. A value with one use, in its own block, is written
 * at that use, which keeps index arithmetic on one line. */
#include "target/source/cuda.h"

#include "target/literals.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_INLINED = 48 };

const char *c_type(Printer *p, Type type) {
  if (is_vector(type))
    return format(p->arena, "Vec<%s, %d>", c_type(p, element_of(type)), (int)lanes_of(type));
  int bits = bits_of(type);
  if (is_float(type) && bits >= 32)
    return bits == 32 ? "float" : "double";
  return bits == 1 ? "bool" : bits <= 8 ? "u8" : bits <= 16 ? "u16" : bits <= 32 ? "u32" : "u64";
}

void write_line(Printer *p, const char *line) {
  append(&p->text, "%*s%s\n", 2 * p->depth, "", line);
}

Spelling spelling_of(Printer *p, Value value) {
  return *(Spelling *)map_get(&p->spellings, value.ptr);
}

static void spell(Printer *p, Value value, Spelling spelling) {
  Spelling *kept = NEW(p->arena, Spelling, 1);
  *kept = spelling;
  map_put(&p->spellings, value.ptr, kept);
}

void spell_whole(Printer *p, Value value, const char *whole, bool is_compound) {
  const char *lane = is_vector(type_of(value)) ? format(p->arena, "%s[i]", whole) : whole;
  spell(p, value, (Spelling){whole, lane, is_compound});
}

const char *name_value(Printer *p, Value value, const char *prefix) {
  const char *name = format(p->arena, "%s%d", prefix, p->names++);
  spell_whole(p, value, name, false);
  return name;
}

/* Operators are written with spaces around them, and calls have spaces only inside brackets. */
static bool is_compound(const char *expression) {
  int depth = 0;
  for (const char *c = expression; *c; c++) {
    depth += (*c == '(' || *c == '{') - (*c == ')' || *c == '}');
    if (*c == ' ' && depth == 0 && c[-1] != ',')
      return true;
  }
  return *expression == '-';
}

static const char *as_signed(Printer *p, const char *text, Type type) {
  int bits = bits_of(type);
  if (bits == 8 || bits == 16 || bits == 32 || bits == 64)
    return format(p->arena, "i%d(%s)", bits, text);
  return format(p->arena, "extend_sign%d<%d>(%s)", bits > 32 ? 64 : 32, bits, text);
}

static const char *expand_operand(Printer *p, Op op, const char *pattern, const char *at) {
  Value value = operand(op, at[1] - '0');
  Spelling spelling = spelling_of(p, value);
  const char *text = *at == '@' ? spelling.whole : spelling.lane;
  int64_t known = 0;
  if (*at == '#' && bits_of(type_of(value)) == 32 && match_int(value, &known) && known >= 0)
    return format(p->arena, "%d", (int)known);
  if (*at == '#')
    return as_signed(p, text, type_of(value));
  if (*at == '~' && bits_of(type_of(value)) <= 16)
    return format(p->arena, "u32(%s)", text);
  bool is_opened = at > pattern && (strchr("([{", at[-1]) || (at > pattern + 1 && at[-2] == ','));
  bool is_enclosed = is_opened && at[2] && strchr(")]},", at[2]);
  return spelling.is_compound && !is_enclosed ? format(p->arena, "(%s)", text) : text;
}

static const char *expand_placeholder(Printer *p, Op op, const char *pattern, const char *at) {
  switch (at[1]) {
  case 'T':
    return c_type(p, *at == '@' ? type_of(result(op, 0)) : element_of(type_of(result(op, 0))));
  case 'R':
    return bits_of(type_of(result(op, 0))) > 32 ? "64" : "32";
  case 'B':
    return format(p->arena, "%d", bits_of(type_of(operand(op, 0))));
  default:
    return expand_operand(p, op, pattern, at);
  }
}

const char *expand_pattern(Printer *p, Op op, const char *pattern) {
  Text text = {.arena = p->arena};
  for (const char *at = pattern; *at; at++) {
    if (strchr("$#~@", *at))
      append_string(&text, expand_placeholder(p, op, pattern, at++));
    else
      PUSH(p->arena, text.characters, *at);
  }
  return bytes_of_text(&text).data;
}

/* Its one user, if the expression may be written there. Loops and terminators assign variables, so
 * what they use is computed before them. */
static Op place_to_inline(Printer *p, Value value, const char *expression) {
  if (!has_one_use(value) || strlen(expression) > LONGEST_INLINED)
    return NO_OP;
  Op user = users_of(p->arena, value).at[0];
  bool assigns = effect_of(user) == TERMINATOR || effect_of(user) == NESTED;
  return !assigns && SAME(mlirOperationGetBlock(user), block_of(value)) ? user : NO_OP;
}

void define_whole(Printer *p, Value value, const char *expression, bool may_move) {
  if (may_move && !is_vector(type_of(value)) && !IS_NULL(place_to_inline(p, value, expression))) {
    spell_whole(p, value, expression, is_compound(expression));
    return;
  }
  LINE(p, "const %s %s = %s;", c_type(p, type_of(value)), name_value(p, value, "v"), expression);
}

void define_lanes(Printer *p, Value value, const char *expression) {
  Type type = type_of(value);
  if (!is_vector(type)) {
    define_whole(p, value, expression, true);
    return;
  }
  Op user = place_to_inline(p, value, expression);
  if (!IS_NULL(user) && effect_of(user) == ELEMENTWISE) {
    spell(p, value, (Spelling){nullptr, expression, is_compound(expression)});
    return;
  }
  const char *name = name_value(p, value, "v");
  LINE(p, "%s %s;", c_type(p, type), name);
  LINE(p, "LANES(%d) %s[i] = %s;", (int)lanes_of(type), name, expression);
}

static const char *float_literal(Printer *p, uint64_t bits, bool is_single) {
  union {
    uint64_t bits;
    float single;
    double wide;
  } pun = {bits};
  double value = is_single ? pun.single : pun.wide;
  if (!isfinite(value))
    return format(p->arena, "bit_cast<%s>(0x%" PRIx64 "%s)", is_single ? "float" : "double", bits,
                  is_single ? "u" : "ull");
  char *digits = format(p->arena, "%.*g", is_single ? 9 : 17, value);
  /* The host's locale may have written a comma. */
  char *comma = strchr(digits, ',');
  if (comma)
    *comma = '.';
  return format(p->arena, "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0",
                is_single ? "f" : "");
}

static const char *literal_text(Printer *p, Type element, uint64_t bits) {
  int width = bits_of(element);
  if (width == 1)
    return bits ? "true" : "false";
  if (is_float(element) && width >= 32)
    return float_literal(p, bits, width == 32);
  const char *digits = format(p->arena, bits >> 16 ? "0x%" PRIx64 : "%" PRIu64, bits);
  if (width <= 16)
    return format(p->arena, "%s(%s)", c_type(p, element), digits);
  return format(p->arena, "%s%s", digits, width > 32 ? "ull" : "u");
}

static void spell_splat(Printer *p, Value value, const char *scalar) {
  Type type = type_of(value);
  const char *whole =
      is_vector(type) ? format(p->arena, "splat<%d>(%s)", (int)lanes_of(type), scalar) : scalar;
  spell(p, value, (Spelling){whole, scalar, is_compound(scalar)});
}

void print_constant(Printer *p, Op op) {
  Type type = type_of(result(op, 0));
  Ints lanes = constant_bits(p->arena, op);
  if (!IS_NULL(constant_of(result(op, 0)))) {
    spell_splat(p, result(op, 0), literal_text(p, element_of(type), (uint64_t)lanes.at[0]));
    return;
  }
  Text list = {.arena = p->arena};
  EACH (bits, lanes)
    append(&list, "%s%s", INDEX(bits) ? ", " : "",
           literal_text(p, element_of(type), (uint64_t)bits));
  define_whole(p, result(op, 0), format(p->arena, "{%s}", bytes_of_text(&list).data), false);
}

void print_broadcast(Printer *p, Op op) {
  Type source = type_of(operand(op, 0));
  define_lanes(p, result(op, 0),
               expand_pattern(p, op, is_vector(source) && lanes_of(source) == 1 ? "@0[0]" : "$0"));
}
