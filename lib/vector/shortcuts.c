/* Costly ops that have a cheap form for usual operands. One test covers a thread's whole share. */
#include "vector/distribute.h"
#include "vector/math/ranges.h"

#include <float.h>
#include <math.h>

enum { MANY_ELEMENTS = 16 };

/* Roundings of an f32 of this size are still far from subnormal. */
constexpr double TINY = 0x1p-90;

static Value all_lanes(Distributor *d, Value flags) {
  Value all = lane_in(d, flags, 0);
  for (int64_t lane = 1; lane < lanes_of(type_of(flags)); lane++)
    all = binary(&d->b, ARITH_ANDI, all, lane_in(d, flags, lane));
  return all;
}

/* The distinct values by which a thread's elements are divided, if the numerics contract lets their
 * reciprocals serve. */
static Value common_divisor(Distributor *d, Op op) {
  if (kind_of(op) != ARITH_DIVF || bits_of(type_of(operand(op, 0))) < 32 ||
      !has_fastmath(op, "arcp"))
    return NO_VALUE;
  Op spread = producer_if(operand(op, 1), KVECTOR_BROADCAST);
  Value source = IS_NULL(spread) ? operand(op, 1) : operand(spread, 0);
  AxisSet own = tile_digits(type_of(result(op, 0))), theirs = tile_digits(type_of(source));
  bool splits_vectors = (theirs & d->vectors) && (own & ~theirs & d->vectors);
  return splits_vectors ? operand(op, 1) : source;
}

/* Multiplies by each reciprocal that is a normal number, and divides elsewhere. An element's bits
 * depend on no layout and no neighbour, so it equals the same quotient in another kernel. */
static void divide_by_common(Distributor *d, Op op, Value divisor) {
  Builder *b = &d->b, fast, slow;
  Share divisors = share_of(d, divisor), dividends = share_of(d, operand(op, 0));
  Type type = type_of(divisors.pieces.at[0]);
  bool is_single = bits_of(type) == 32;
  int64_t lanes = lane_count(d, dividends.digits);
  Values factors = {}, rests = {}, products = {}, quotients = {};
  Value are_normal = NO_VALUE, one = float_constant(b, type, 1);
  EACH (piece, divisors.pieces) {
    Value reciprocal = binary(b, ARITH_DIVF, one, piece);
    Value size = unary(b, MATH_ABSF, reciprocal);
    Value not_small =
        compare_floats(b, F_OGE, size, float_constant(b, type, is_single ? FLT_MIN : DBL_MIN));
    Value not_large =
        compare_floats(b, F_OLE, size, float_constant(b, type, is_single ? FLT_MAX : DBL_MAX));
    Value is_normal = binary(b, ARITH_ANDI, not_small, not_large);
    are_normal = IS_NULL(are_normal) ? is_normal : binary(b, ARITH_ANDI, are_normal, is_normal);
    PUSH(d->arena, factors, widened(d, choose(b, is_normal, reciprocal, one), lanes));
    PUSH(d->arena, rests, widened(d, choose(b, is_normal, one, piece), lanes));
  }
  Values own_rests = {};
  EACH (dividend, dividends.pieces) {
    Point point = point_at(d, dividends.digits, INDEX(dividend));
    int64_t at = piece_at(d, divisors.digits, &point);
    PUSH(d->arena, products, binary(b, ARITH_MULF, dividend, factors.at[at]));
    PUSH(d->arena, own_rests, rests.at[at]);
  }
  Op branch = build_if(b, all_lanes(d, are_normal), types_of(d->arena, products), &fast, &slow);
  EACH (product, products)
    PUSH(d->arena, quotients, binary(&slow, ARITH_DIVF, product, own_rests.at[INDEX(product)]));
  yield(&fast, products);
  yield(&slow, quotients);
  set_share(d, result(op, 0), results_of(d->arena, branch));
}

/* A GPU's own division has a branch for each element, which keeps them from overlapping. */
static bool has_many_quotients(Distributor *d, Op op) {
  AxisSet own = (d->registers | d->vectors) & tile_digits(type_of(result(op, 0)));
  double divisor;
  Op spread = kind_of(op) == ARITH_DIVF ? producer_if(operand(op, 1), KVECTOR_BROADCAST) : NO_OP;
  return kind_of(op) == ARITH_DIVF &&
         machine_has(d->machine, HAS_APPROXIMATIONS | HAS_DIVISION | HAS_FMA) &&
         bits_of(type_of(result(op, 0))) == 32 && tile_size(d->old, own) >= MANY_ELEMENTS &&
         !has_fastmath(op, "afn") &&
         (IS_NULL(spread) || !match_float(operand(spread, 0), &divisor));
}

static Value multiply_add(Builder *b, Value x, Value y, Value z) {
  return result(BUILD(b, MATH_FMA, .operands = VALUES(x, y, z), .results = TYPES(type_of(x))), 0);
}

static Value rough_reciprocal(Builder *b, Value y) {
  return result(BUILD(b, KVECTOR_APPROXIMATE, .operands = VALUES(y), .results = TYPES(type_of(y)),
                      .attrs = ATTRS({"function", string_attr(b->cx, "reciprocal")})),
                0);
}

/* Correctly rounded if `x` is not tiny and the result is normal. An overflow on the way gives NaN,
 * and a reciprocal that is not normal gives 0. */
static Value refined_quotient(Builder *b, Value x, Value y, Value rough) {
  Value negated = unary(b, ARITH_NEGF, y), one = float_constant(b, type_of(y), 1);
  Value reciprocal = multiply_add(b, rough, multiply_add(b, negated, rough, one), rough);
  Value guess = binary(b, ARITH_MULF, x, reciprocal);
  return multiply_add(b, multiply_add(b, negated, guess, x), reciprocal, guess);
}

static Value is_at_least(Builder *b, Value x, double size) {
  return compare_floats(b, F_OGE, unary(b, MATH_ABSF, x), float_constant(b, type_of(x), size));
}

/* Sets *is_right. For four more instructions `any_divisor` serves those up to infinity, whose
 * quarters have normal reciprocals. */
static Value quick_quotient(Builder *b, Value x, Value y, bool any_divisor, Value *is_right) {
  Value is_large = is_at_least(b, x, TINY);
  if (any_divisor) {
    x = binary(b, ARITH_MULF, x, float_constant(b, type_of(x), 0.25));
    y = binary(b, ARITH_MULF, y, float_constant(b, type_of(y), 0.25));
  }
  Value rough = rough_reciprocal(b, y), quotient = refined_quotient(b, x, y, rough);
  Value is_normal = is_at_least(b, quotient, 2 * FLT_MIN);
  if (any_divisor) {
    Value is_infinite = is_at_least(b, y, INFINITY);
    is_normal = binary(b, ARITH_ORI, is_normal, is_infinite);
    quotient = choose(b, is_infinite, binary(b, ARITH_MULF, x, rough), quotient);
  }
  *is_right = binary(b, ARITH_ANDI, is_large, is_normal);
  return quotient;
}

static Values divide_pieces(Distributor *d, Values dividends, Values divisors) {
  Builder *b = &d->b, fast, exact;
  Values refined = {}, quotients = {};
  Value are_usual = NO_VALUE, is_right;
  /* The sigmoid of a long sum overflows often, and the slow division would hold up the products. */
  bool any_divisor = d->subgroup != nullptr;
  EACH (dividend, dividends) {
    PUSH(d->arena, refined,
         quick_quotient(b, dividend, divisors.at[INDEX(dividend)], any_divisor, &is_right));
    is_right = all_lanes(d, is_right);
    are_usual = IS_NULL(are_usual) ? is_right : binary(b, ARITH_ANDI, are_usual, is_right);
  }
  Op branch = build_if(b, are_usual, types_of(d->arena, dividends), &fast, &exact);
  EACH (dividend, dividends)
    PUSH(d->arena, quotients, binary(&exact, ARITH_DIVF, dividend, divisors.at[INDEX(dividend)]));
  yield(&fast, refined);
  yield(&exact, quotients);
  return results_of(d->arena, branch);
}

/* Operands and quotients are all alive at the test, so a large share takes several. */
static void divide_together(Distributor *d, Op op) {
  Share dividends = share_of(d, operand(op, 0));
  Values divisors = share_of(d, operand(op, 1)).pieces, quotients = {};
  int64_t lanes = lane_count(d, dividends.digits);
  int each = divisors.count * lanes > 2L * MANY_ELEMENTS ? (int)ceil_div(MANY_ELEMENTS, lanes)
                                                         : divisors.count;
  for (int at = 0; at < divisors.count; at += each) {
    int count = (int)min_of(each, divisors.count - at);
    EXTEND(d->arena, quotients,
           divide_pieces(d, SLICE(dividends.pieces, at, count), SLICE(divisors, at, count)));
  }
  set_share(d, result(op, 0), quotients);
}

/* Beside a constant, as in a sigmoid, a subnormal exponential is as good as zero. */
static bool may_flush(Distributor *d, Op op) {
  if ((kind_of(op) != MATH_EXP && kind_of(op) != MATH_EXP2) || !has_one_use(result(op, 0)))
    return false;
  Op sum = users_of(d->arena, result(op, 0)).at[0];
  if (kind_of(sum) != ARITH_ADDF && kind_of(sum) != ARITH_SUBF)
    return false;
  Value other = operand(sum, SAME(operand(sum, 0), result(op, 0)));
  Op spread = producer_if(other, KVECTOR_BROADCAST);
  double number;
  return match_float(IS_NULL(spread) ? other : operand(spread, 0), &number) && fabs(number) >= TINY;
}

/* Between two products, a tanh is what holds up the matrix units. It is there to cap scores, most
 * of which are far under the cap. */
static bool is_likely_small(Distributor *d, Op op) {
  AxisSet own = (d->registers | d->vectors) & tile_digits(type_of(result(op, 0)));
  return kind_of(op) == MATH_TANH && machine_has(d->machine, HAS_APPROXIMATIONS) &&
         bits_of(type_of(result(op, 0))) == 32 && tile_size(d->old, own) >= MANY_ELEMENTS &&
         kind_of(parent_of(op)) == SCF_FOR &&
         collect(d->arena, parent_of(op), KVECTOR_COOP_MMA).count > 1;
}

/* Both sides give the same bits. */
static void try_series(Distributor *d, Op op) {
  Builder *b = &d->b, near, far;
  Values pieces = share_of(d, operand(op, 0)).pieces, series = {}, general = {};
  Value sizes = unary(b, MATH_ABSF, pieces.at[0]);
  EACH (piece, SLICE(pieces, 1, pieces.count - 1))
    sizes = binary(b, ARITH_MAXIMUMF, sizes, unary(b, MATH_ABSF, piece));
  Value size = lane_in(d, sizes, 0);
  for (int64_t lane = 1; lane < lanes_of(type_of(sizes)); lane++)
    size = binary(b, ARITH_MAXIMUMF, size, lane_in(d, sizes, lane));
  Value is_small = compare_floats(b, F_OLT, size, float_constant(b, type_of(size), TANH_SERIES));
  Op branch = build_if(b, is_small, types_of(d->arena, pieces), &near, &far);
  EACH (piece, pieces) {
    PUSH(d->arena, series, reapply(&near, op, VALUES(piece)).at[0]);
    set_attr(producer(LAST(series)), "small", unit_attr(b->cx));
    PUSH(d->arena, general, reapply(&far, op, VALUES(piece)).at[0]);
  }
  yield(&near, series);
  yield(&far, general);
  set_share(d, result(op, 0), results_of(d->arena, branch));
}

/* The few values that a thread subtracts from many, if a select usually makes them zero. */
static Value likely_zeros(Distributor *d, Op op) {
  Op spread = kind_of(op) == ARITH_SUBF ? producer_if(operand(op, 1), KVECTOR_BROADCAST) : NO_OP;
  Op select = IS_NULL(spread) ? NO_OP : producer_if(operand(spread, 0), ARITH_SELECT);
  Op usual = IS_NULL(select) ? NO_OP : producer_if(operand(select, 1), KVECTOR_BROADCAST);
  AxisSet own = (d->registers | d->vectors) & tile_digits(type_of(result(op, 0)));
  double number;
  if (IS_NULL(usual) || !match_float(operand(usual, 0), &number) || number != 0 ||
      signbit(number) || !collect(d->arena, parent_of(op), KVECTOR_COOP_MMA).count)
    return NO_VALUE;
  AxisSet theirs = tile_digits(type_of(result(select, 0)));
  return !(theirs & d->vectors) && tile_size(d->old, own & ~theirs) >= MANY_ELEMENTS
             ? operand(select, 0)
             : NO_VALUE;
}

static void skip_zeros(Distributor *d, Op op, Value are_zero) {
  Builder skipped, made;
  Value all = NO_VALUE;
  EACH (piece, share_of(d, are_zero).pieces)
    all = IS_NULL(all) ? piece : binary(&d->b, ARITH_ANDI, all, piece);
  Values pieces = share_of(d, operand(op, 0)).pieces, differences = {};
  Op branch = build_if(&d->b, all, types_of(d->arena, pieces), &skipped, &made);
  EACH (piece, share_of(d, operand(op, 1)).pieces)
    PUSH(d->arena, differences, binary(&made, ARITH_SUBF, pieces.at[INDEX(piece)], piece));
  yield(&skipped, pieces);
  yield(&made, differences);
  set_share(d, result(op, 0), results_of(d->arena, branch));
}

bool take_shortcut(Distributor *d, Op op) {
  Value divisor = common_divisor(d, op), are_zero = likely_zeros(d, op);
  if (machine_has(d->machine, HAS_APPROXIMATIONS) && may_flush(d, op))
    add_fastmath(d->b.cx, op, "afn");
  if (!IS_NULL(divisor))
    divide_by_common(d, op, divisor);
  else if (has_many_quotients(d, op))
    divide_together(d, op);
  else if (!IS_NULL(are_zero))
    skip_zeros(d, op, are_zero);
  else if (is_likely_small(d, op))
    try_series(d, op);
  else
    return false;
  return true;
}
