/* The operations on Nums, and the tables of coefficients. */
#include "vector/math/num.h"

static Builder *builder_of(Num x) { return &x.in->b; }

/* Each constant is made once, outside every loop. */
Num constant_num(Expansion *in, Type type, Num x) {
  struct {
    const void *type;
    double real;
    int64_t whole;
  } key = {type.ptr, x.real, is_float(type) ? 0 : x.whole};
  void **known = map_slot(&in->constants, &key, sizeof key);
  if (!*known) {
    Value made = is_float(type) ? float_constant(&in->entry, type, x.real)
                                : int_constant(&in->entry, type, x.whole);
    *known = (void *)made.ptr;
  }
  return num_of(in, (Value){*known});
}

Num num_like(Num model, Num x) {
  return x.in ? x : constant_num(model.in, type_of(model.value), x);
}

static void unify(Num *x, Num *y) {
  *x = num_like(*y, *x);
  *y = num_like(*x, *y);
}

static bool holds_floats(Num x) { return is_float(type_of(x.value)); }

Num num_unary(OpKind kind, Num x) { return num_of(x.in, unary(builder_of(x), kind, x.value)); }

Num num_binary(OpKind on_floats, OpKind on_ints, Num x, Num y) {
  unify(&x, &y);
  OpKind kind = holds_floats(x) ? on_floats : on_ints;
  return num_of(x.in, binary(builder_of(x), kind, x.value, y.value));
}

Num num_compare(FloatPredicate on_floats, IntPredicate on_ints, Num x, Num y) {
  unify(&x, &y);
  Builder *b = builder_of(x);
  return num_of(x.in, holds_floats(x) ? compare_floats(b, on_floats, x.value, y.value)
                                      : compare_ints(b, on_ints, x.value, y.value));
}

Num num_pick(Num condition, Num x, Num y) {
  unify(&x, &y);
  return num_of(x.in, choose(builder_of(x), condition.value, x.value, y.value));
}

static Num contractible(Num x) {
  add_fastmath(builder_of(x)->cx, producer(x.value), "contract");
  return x;
}

Num num_mad(Num x, Num y, Num z) {
  unify(&x, &y);
  z = num_like(x, z);
  if (!has(x, HAS_FMA)) {
    Num product = contractible(mul(x, y));
    return contractible(add(product, z));
  }
  Op fma = BUILD(builder_of(x), MATH_FMA, .operands = VALUES(x.value, y.value, z.value),
                 .results = TYPES(type_of(x.value)));
  return num_of(x.in, result(fma, 0));
}

Num num_bound(bool upper, Num x, Num bound) {
  if (!holds_floats(x) || (is_single(x) && has(x, HAS_MIN_MAX)))
    return upper ? num_binary(ARITH_MINIMUMF, ARITH_MINSI, x, bound)
                 : num_binary(ARITH_MAXIMUMF, ARITH_MAXSI, x, bound);
  /* In this order, it is one instruction on x86. */
  return pick(upper ? lt(bound, x) : gt(bound, x), bound, x);
}

Num num_convert(OpKind kind, Num x, Type element) {
  return num_of(x.in, convert(builder_of(x), kind, x.value, element));
}

static Type int_like(Num x) { return int_type(builder_of(x)->cx, width(x)); }
static Type float_like(Num x) { return float_type(builder_of(x)->cx, width(x)); }

Num as_bits(Num x) { return num_convert(ARITH_BITCAST, x, int_like(x)); }
Num as_float(Num bits) { return num_convert(ARITH_BITCAST, bits, float_like(bits)); }
Num to_int(Num x) { return num_convert(ARITH_FPTOSI, x, int_like(x)); }
Num to_float(Num n) { return num_convert(ARITH_SITOFP, n, float_like(n)); }

Num to_width(Num n, int bits) {
  OpKind kind = bits < width(n) ? ARITH_TRUNCI : ARITH_EXTUI;
  return num_convert(kind, n, int_type(builder_of(n)->cx, bits));
}

static Num any_lane(Num condition) {
  if (!is_vector(type_of(condition.value)))
    return condition;
  Builder *b = builder_of(condition);
  Value folded = condition.value;
  for (int64_t lanes = lanes_of(type_of(folded)); lanes > 1; lanes = ceil_div(lanes, 2)) {
    Ints front = {}, back = {};
    for (int64_t i = 0; i < ceil_div(lanes, 2); i++) {
      PUSH(b->arena, front, i);
      PUSH(b->arena, back, lanes / 2 + i);
    }
    Value first = shuffle_lanes(b, folded, folded, front);
    folded = binary(b, ARITH_ORI, first, shuffle_lanes(b, folded, folded, back));
  }
  return num_of(condition.in, lane_of(b, folded, 0));
}

Values values_in(Nums nums) {
  Values values = {};
  EACH (num, nums)
    PUSH(builder_of(num)->arena, values, num.value);
  return values;
}

void rarely(Num condition, void (*rare)(Nums operands, Nums values), Nums operands, Nums values) {
  Expansion *in = condition.in;
  Arena *arena = in->b.arena;
  Values usual = values_in(values), mixed = {};
  Builder outside = in->b, otherwise;
  Op branch =
      build_if(&outside, any_lane(condition).value, types_of(arena, usual), &in->b, &otherwise);
  rare(operands, values);
  EACH (num, values)
    PUSH(arena, mixed, choose(&in->b, condition.value, num.value, usual.at[INDEX(num)]));
  yield(&in->b, mixed);
  yield(&otherwise, usual);
  in->b = outside;
  for (int i = 0; i < values.count; i++)
    values.at[i].value = result(branch, i);
}

void repeat_while_any(Num (*step)(Nums state), Nums state) {
  Expansion *in = state.at[0].in;
  Arena *arena = in->b.arena;
  Builder outside = in->b;
  Values starts = values_in(state), passed = {};
  Types types = types_of(arena, starts);
  Op loop = BUILD(&outside, SCF_WHILE, .operands = starts, .results = types, .regions = 2);
  in->b = add_block(&outside, loop, 0, types);
  for (int i = 0; i < state.count; i++)
    state.at[i].value = argument(in->b.block, i);
  PUSH(arena, passed, any_lane(step(state)).value);
  EXTEND(arena, passed, values_in(state));
  BUILD(&in->b, SCF_CONDITION, .operands = passed);
  Builder again = add_block(&outside, loop, 1, types);
  yield(&again, arguments_of(arena, again.block));
  in->b = outside;
  for (int i = 0; i < state.count; i++)
    state.at[i].value = result(loop, i);
}

typedef struct {
  const double *at;
  int count;
} Numbers;

#define TWO_OVER_PI(...)
#define TABLE(name, bits, ...)                                                                     \
  [name][(bits) == 64] = {(const double[]){__VA_ARGS__}, COUNT(((double[]){__VA_ARGS__}))},
static const Numbers tables[TABLE_COUNT][2] = {
#include "vector/math/coefficients.def"
};
#undef TABLE
#undef TWO_OVER_PI

#define TABLE(...)
#define TWO_OVER_PI(...) __VA_ARGS__
static const uint64_t two_over_pi[] = {
#include "vector/math/coefficients.def"
};

double table_entry(Table table, Num model, int index) {
  return tables[table][!is_single(model)].at[index];
}

Num polynomial(Table coefficients, Num x) {
  Numbers c = tables[coefficients][!is_single(x)];
  Num sum = NUM(LAST(c));
  for (int i = c.count - 2; i >= 0; i--)
    sum = mad(sum, x, c.at[i]);
  return sum;
}

Num odd_series(Table coefficients, Num x) {
  Num square = mul(x, x);
  return mad(mul(polynomial(coefficients, square), square), x, x);
}

Num odd_product(Table coefficients, Num x) {
  Num square = mul(x, x);
  return mul(mad(polynomial(coefficients, square), square, 1), x);
}

Num subtract_multiple(Num x, Num n, Table pieces) {
  Numbers c = tables[pieces][!is_single(x)];
  for (int i = 0; i < c.count; i++)
    x = mad(n, -c.at[i], x);
  return x;
}

int64_t two_over_pi_word(int index, int bits) {
  if (bits == 64)
    return (int64_t)two_over_pi[index];
  return (int32_t)(two_over_pi[(index + 1) / 2] >> (index % 2 ? 32 : 0));
}
