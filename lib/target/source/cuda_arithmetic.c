/* `arith` and `math` in CUDA C++, from a table of patterns (see expand_pattern). A float op without
 * the `contract` flag is written as an intrinsic, which the compiler never fuses. */
#include "target/source/cuda.h"

#include "target/literals.h"

typedef struct {
  const char *pattern;
  bool wraps; /* the result may have bits past its width, or be signed */
  const char *for_double, *contracted, *second_result;
} Rule;

static const Rule rules[] = {
    [ARITH_ADDI] = {"$0 + $1", true},
    [ARITH_SUBI] = {"$0 - $1", true},
    [ARITH_MULI] = {"~0 * $1", true},
    [ARITH_DIVUI] = {"$0 / $1", true},
    [ARITH_REMUI] = {"$0 % $1", true},
    [ARITH_DIVSI] = {"u$R(#0 / #1)", true},
    [ARITH_REMSI] = {"u$R(#0 % #1)", true},
    [ARITH_FLOORDIVSI] = {"u$R(divide_down(#0, #1))", true},
    [ARITH_CEILDIVSI] = {"u$R(divide_up(#0, #1))", true},
    [ARITH_CEILDIVUI] = {"divide_up($0, $1)", true},
    [ARITH_ANDI] = {"$0 & $1", true},
    [ARITH_ORI] = {"$0 | $1", true},
    [ARITH_XORI] = {"$0 ^ $1", true},
    [ARITH_SHLI] = {"$0 << $1", true},
    [ARITH_SHRUI] = {"$0 >> $1", true},
    [ARITH_SHRSI] = {"u$R(#0 >> $1)", true},
    [ARITH_MINUI] = {"min($0, $1)", true},
    [ARITH_MAXUI] = {"max($0, $1)", true},
    [ARITH_MINSI] = {"u$R(min(#0, #1))", true},
    [ARITH_MAXSI] = {"u$R(max(#0, #1))", true},
    [ARITH_ADDUI_EXTENDED] = {"$0 + $1", true, .second_result = "carries<$B>($0, $1)"},
    [ARITH_MULUI_EXTENDED] = {"~0 * $1", true, .second_result = "u$R(multiply_high<$B>($0, $1))"},
    [ARITH_MULSI_EXTENDED] = {"~0 * $1", true, .second_result = "u$R(multiply_high<$B>(#0, #1))"},
    [MATH_ABSI] = {"#0 < 0 ? 0u - $0 : $0", true},
    [MATH_CTPOP] = {"$T(__popcll($0))"},
    [MATH_CTLZ] = {"$T(__clzll($0) - 64 + $B)"},
    [MATH_CTTZ] = {"$T(min(u32(__ffsll($0) - 1), $Bu))"},
    [ARITH_EXTUI] = {"$T($0)"},
    [ARITH_EXTSI] = {"u$R(#0)", true},
    [ARITH_TRUNCI] = {"u$R($0)", true},
    [ARITH_INDEX_CAST] = {"u$R(#0)", true},
    [ARITH_INDEX_CASTUI] = {"u$R($0)", true},
    [ARITH_BITCAST] = {"bit_cast<$T>($0)"},
    [ARITH_SELECT] = {"$0 ? $1 : $2"},

    [ARITH_ADDF] = {"__fadd_rn($0, $1)", false, "__dadd_rn($0, $1)", "$0 + $1"},
    [ARITH_SUBF] = {"__fsub_rn($0, $1)", false, "__dsub_rn($0, $1)", "$0 - $1"},
    [ARITH_MULF] = {"__fmul_rn($0, $1)", false, "__dmul_rn($0, $1)", "$0 * $1"},
    [ARITH_DIVF] = {"__fdiv_rn($0, $1)", false, "$0 / $1"},
    [ARITH_NEGF] = {"-$0"},
    [ARITH_MAXNUMF] = {"fmaxf($0, $1)", false, "fmax($0, $1)"},
    [ARITH_MINNUMF] = {"fminf($0, $1)", false, "fmin($0, $1)"},
    [ARITH_MAXIMUMF] = {"max_or_nan($0, $1)", false, ""},
    [ARITH_MINIMUMF] = {"min_or_nan($0, $1)", false, ""},
    [MATH_FMA] = {"fmaf($0, $1, $2)", false, "fma($0, $1, $2)"},
    [VECTOR_FMA] = {"fmaf($0, $1, $2)", false, "fma($0, $1, $2)"},
    [MATH_SQRT] = {"__fsqrt_rn($0)", false, "sqrt($0)"},
    [MATH_ABSF] = {"fabsf($0)", false, "fabs($0)"},
    [MATH_COPYSIGN] = {"copysignf($0, $1)", false, "copysign($0, $1)"},
    [MATH_FLOOR] = {"floorf($0)", false, "floor($0)"},
    [MATH_CEIL] = {"ceilf($0)", false, "ceil($0)"},
    [MATH_TRUNC] = {"truncf($0)", false, "trunc($0)"},
    [MATH_ROUNDEVEN] = {"rintf($0)", false, "rint($0)"},
    [ARITH_EXTF] = {"$T($0)"},
    [ARITH_TRUNCF] = {"$T($0)"},
    [ARITH_SITOFP] = {"$T(#0)"},
    [ARITH_UITOFP] = {"$T($0)"},
    [ARITH_FPTOSI] = {"u$R(i$R($0))", true},
    [ARITH_FPTOUI] = {"u$R($0)", true},
};

static const char *const integer_comparisons[] = {"$0 == $1", "$0 != $1", "#0 < #1", "#0 <= #1",
                                                  "#0 > #1",  "#0 >= #1", "$0 < $1", "$0 <= $1",
                                                  "$0 > $1",  "$0 >= $1"};

static const char *const float_comparisons[] = {"false",
                                                "$0 == $1",
                                                "$0 > $1",
                                                "$0 >= $1",
                                                "$0 < $1",
                                                "$0 <= $1",
                                                "$0 < $1 || $0 > $1",
                                                "$0 == $0 && $1 == $1",
                                                "!($0 < $1 || $0 > $1)",
                                                "!($0 <= $1)",
                                                "!($0 < $1)",
                                                "!($0 >= $1)",
                                                "!($0 > $1)",
                                                "$0 != $1",
                                                "$0 != $0 || $1 != $1",
                                                "true"};

static bool is_narrow_float(Type type) { return is_float(type) && bits_of(type) < 32; }

/* Narrow floats are only moved about, or converted to and from f32 if they have 16 bits. */
static const char *narrow_float_pattern(Printer *p, Op op, Type from, Type to) {
  OpKind kind = kind_of(op);
  if (kind == ARITH_EXTF && bits_of(from) == 16 && bits_of(to) == 32)
    return format(p->arena, "from_%s($0)", type_text(p->arena, from));
  if (kind == ARITH_TRUNCF && bits_of(from) == 32 && bits_of(to) == 16)
    return format(p->arena, "to_%s($0)", type_text(p->arena, to));
  return kind == ARITH_SELECT || kind == ARITH_BITCAST ? rules[kind].pattern : nullptr;
}

static const char *pattern_of(Printer *p, Op op, const Rule *rule) {
  Type from = element_of(type_of(operand(op, 0)));
  Type to = element_of(type_of(result(op, 0)));
  if (is_narrow_float(from) || is_narrow_float(to))
    return narrow_float_pattern(p, op, from, to);
  if (kind_of(op) == ARITH_CMPI || kind_of(op) == ARITH_CMPF)
    return (is_float(from) ? float_comparisons : integer_comparisons)[int_of(op, "predicate", 0)];
  if (kind_of(op) == KVECTOR_APPROXIMATE)
    return format(p->arena, "approximate_%s($0)", string_of(p->arena, op, "function"));
  /* Keeps the compiler from `neg` and `abs.s16` (see object/errata.c). */
  int negated = bits_of(from) <= 32 ? negated_operand(p->arena, op) : -1;
  if (negated >= 0)
    return negated ? "negate_word($1)" : "negate_word($0)";
  if (kind_of(op) == ARITH_SUBI && bits_of(from) == 16)
    return "subtract_words($0, $1)";
  if (kind_of(op) == MATH_ABSI && bits_of(from) == 16)
    return "#0 < 0 ? subtract_words(0, $0) : $0";
  if (rule->contracted && has_fastmath(op, "contract"))
    return rule->contracted;
  return rule->for_double && bits_of(from) == 64 ? rule->for_double : rule->pattern;
}

/* C++ computes in `int` below 32 bits. `bool` would keep any bit, where an `i1` keeps the lowest.
 */
static const char *wrapped(Printer *p, Op op, const char *pattern, Type type) {
  int bits = bits_of(type);
  OpKind kind = kind_of(op);
  if (bits == 1 && (kind == ARITH_ANDI || kind == ARITH_ORI || kind == ARITH_XORI))
    return kind == ARITH_ANDI ? "$0 && $1" : kind == ARITH_ORI ? "$0 || $1" : "$0 != $1";
  if (bits == 32 || bits == 64)
    return pattern;
  return format(p->arena, "wrap<%s, %d>(%s)", c_type(p, element_of(type)), bits, pattern);
}

bool print_elementwise(Printer *p, Op op) {
  OpKind kind = kind_of(op);
  if (effect_of(op) != ELEMENTWISE)
    return false;
  const Rule *rule = (int)kind < COUNT(rules) ? &rules[kind] : &rules[OTHER_OP];
  const char *pattern = pattern_of(p, op, rule);
  if (!pattern || !*pattern)
    return false;
  EACH (value, results_of(p->arena, op)) {
    if (INDEX(value))
      pattern = rule->second_result;
    if (rule->wraps)
      pattern = wrapped(p, op, pattern, type_of(value));
    if (!is_unused(value))
      define_lanes(p, value, expand_pattern(p, op, pattern));
  }
  return true;
}
