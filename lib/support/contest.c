#include "support/contest.h"

#include <math.h>

enum { UNORDERED = 8, MAX_DEPTH = 6 };

static const double examples[][2] = {{0, 1}, {1, 1}, {1, 0}, {NAN, 0}, {0, NAN}, {NAN, NAN}};

static const int float_outcomes[] = {
    [F_OEQ] = TIE,
    [F_OGT] = GREATER,
    [F_OGE] = GREATER | TIE,
    [F_OLT] = LESS,
    [F_OLE] = LESS | TIE,
    [F_ONE] = ORDER,
    [F_ORD] = ORDER | TIE,
    [F_UEQ] = UNORDERED | TIE,
    [F_UGT] = UNORDERED | GREATER,
    [F_UGE] = UNORDERED | GREATER | TIE,
    [F_ULT] = UNORDERED | LESS,
    [F_ULE] = UNORDERED | LESS | TIE,
    [F_UNE] = UNORDERED | ORDER,
    [F_UNO] = UNORDERED,
    [F_TRUE] = UNORDERED | ORDER | TIE,
};

static const int int_outcomes[] = {
    [EQ] = TIE,      [NE] = ORDER,          [SLT] = LESS, [SLE] = LESS | TIE,
    [SGT] = GREATER, [SGE] = GREATER | TIE, [ULT] = LESS, [ULE] = LESS | TIE,
    [UGT] = GREATER, [UGE] = GREATER | TIE,
};

static bool is_maximum(OpKind kind) {
  return kind == ARITH_MAXIMUMF || kind == ARITH_MAXNUMF || kind == ARITH_MAXSI ||
         kind == ARITH_MAXUI;
}

bool is_extremum(OpKind kind) {
  return is_maximum(kind) || kind == ARITH_MINIMUMF || kind == ARITH_MINNUMF ||
         kind == ARITH_MINSI || kind == ARITH_MINUI;
}

static bool evaluate(Contest *c, Value value, int depth);

static double number(Contest *c, Value value, int depth) {
  return c->example[evaluate(c, value, depth) ? 0 : 1];
}

static int outcome_of(Contest *c, Op op, int depth) {
  c->failed |= !SAME(type_of(operand(op, 0)), type_of(c->holder));
  double a = number(c, operand(op, 0), depth), b = number(c, operand(op, 1), depth);
  return a < b ? LESS : a > b ? GREATER : a == b ? TIE : UNORDERED;
}

/* 0 unless it compares the two positions. */
static int order_of_positions(const Contest *c, Op op) {
  Value a = operand(op, 0), b = operand(op, 1);
  return SAME(a, c->earlier) && SAME(b, c->later)   ? LESS
         : SAME(a, c->later) && SAME(b, c->earlier) ? GREATER
                                                    : 0;
}

static bool evaluate_extremum(Contest *c, Op op, int depth) {
  OpKind kind = kind_of(op);
  c->is_signed |= kind == ARITH_MAXSI || kind == ARITH_MINSI;
  c->is_unsigned |= kind == ARITH_MAXUI || kind == ARITH_MINUI;
  bool first = evaluate(c, operand(op, 0), depth), second = evaluate(c, operand(op, 1), depth);
  double a = c->example[!first], b = c->example[!second];
  if (isnan(a) || isnan(b))
    return (isnan(a) != 0) == (kind == ARITH_MAXIMUMF || kind == ARITH_MINIMUMF) ? first : second;
  return (a > b) == is_maximum(kind) ? first : second;
}

/* For a condition, its value. For a number, whether it is the challenger and not the holder. */
static bool evaluate(Contest *c, Value value, int depth) {
  if (SAME(value, c->holder) || c->failed)
    return false;
  if (SAME(value, c->challenger) ||
      (c->is_element && !is_bool(type_of(value)) && c->is_element(c->context, value))) {
    c->failed |= !IS_NULL(c->challenger) && !SAME(c->challenger, value);
    c->challenger = value;
    return true;
  }
  Op op = depth++ < MAX_DEPTH ? producer(value) : NO_OP;
  switch (kind_of(op)) {
  case ARITH_CONSTANT:
    return is_true(value);
  case ARITH_SELECT:
    return evaluate(c, operand(op, evaluate(c, operand(op, 0), depth) ? 1 : 2), depth);
  case ARITH_ANDI:
  case ARITH_ORI:
  case ARITH_XORI: {
    c->failed |= !is_bool(type_of(value));
    int count = evaluate(c, operand(op, 0), depth) + evaluate(c, operand(op, 1), depth);
    return kind_of(op) == ARITH_ORI ? count > 0 : count == (kind_of(op) == ARITH_ANDI ? 2 : 1);
  }
  case MATH_ISNAN:
    return isnan(number(c, operand(op, 0), depth));
  case ARITH_CMPF:
    return float_outcomes[int_of(op, "predicate", 0)] & outcome_of(c, op, depth);
  case ARITH_CMPI: {
    int64_t predicate = int_of(op, "predicate", 0);
    if (order_of_positions(c, op)) {
      c->failed |= predicate >= ULT;
      return int_outcomes[predicate] & order_of_positions(c, op);
    }
    c->is_signed |= predicate >= SLT && predicate <= SGE;
    c->is_unsigned |= predicate >= ULT;
    return int_outcomes[predicate] & outcome_of(c, op, depth);
  }
  default:
    c->failed |= !is_extremum(kind_of(op)) || is_bool(type_of(value));
    return !c->failed && evaluate_extremum(c, op, depth);
  }
}

int rule_of(Contest *c, Value value, bool winning) {
  int rule = 0, cases = is_float(type_of(c->holder)) ? COUNT(examples) : 3;
  for (int i = 0; i < cases; i++) {
    c->example = examples[i];
    rule |= (evaluate(c, value, 0) == winning) << i;
  }
  c->failed |= is_bool(type_of(c->holder)) || (c->is_signed && c->is_unsigned) ||
               (rule & ORDER) == 0 || (rule & ORDER) == ORDER || (rule & ONE_NAN) == ONE_NAN;
  return rule;
}

Value test_nan(Builder *b, Value x) { return compare_floats(b, F_UNO, x, x); }
Value test_number(Builder *b, Value x) { return compare_floats(b, F_ORD, x, x); }

static int predicate_for(const int *outcomes, int first, int wanted) {
  while (outcomes[first] != wanted)
    first++;
  return first;
}

Value wins(Builder *b, const Contest *c, int rule, Value challenger, Value holder) {
  int outcomes = rule & (ORDER | TIE);
  if (!is_float(type_of(holder)))
    return compare_ints(b, predicate_for(int_outcomes, c->is_unsigned ? ULT : SLT, outcomes),
                        challenger, holder);
  if ((rule & ONE_NAN) && !(rule & BOTH_NAN))
    outcomes |= UNORDERED;
  Value compared =
      compare_floats(b, predicate_for(float_outcomes, 0, outcomes), challenger, holder);
  if (!(rule & ONE_NAN))
    return compared;
  bool nan_is_best = rule & CHALLENGER_NAN;
  if (rule & BOTH_NAN)
    return binary(b, ARITH_ORI, compared, test_nan(b, nan_is_best ? challenger : holder));
  return binary(b, ARITH_ANDI, compared, test_number(b, nan_is_best ? holder : challenger));
}

void merge_candidates(Builder *b, const Contest *c, int rule) {
  Values all = arguments_of(b->arena, b->block), merged = {};
  Values x = SLICE(all, 0, all.count / 2), y = SLICE(all, x.count, x.count);
  Value y_is_later = compare_ints(b, SGT, y.at[1], x.at[1]);
  Value y_wins = wins(b, c, rule, y.at[0], x.at[0]), x_wins = wins(b, c, rule, x.at[0], y.at[0]);
  Value y_holds = binary(b, ARITH_XORI, x_wins, bool_constant(b, true));
  Value take_y = choose(b, y_is_later, y_wins, y_holds);
  EACH (value, x)
    PUSH(b->arena, merged, choose(b, take_y, y.at[INDEX(value)], value));
  yield(b, merged);
}
