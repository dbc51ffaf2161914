/* `topk`, written with the one reduction before fusion starts.
 *
 * Elements become integer keys, whose order is total, and a tie goes to the lower position. A few
 * winners are found by one round each, and many by counting how many beat each element. A long row
 * is first cut into chunks: its k best lie in the k chunks with the greatest maxima, so one plain
 * maximum is all that passes over the whole row. Those chunks are then cut into parts in turn. */
#include "loop/plan.h"

#include <math.h>

enum { MAX_ROUNDS = 16, MAX_HELD = 8192, QUICK_PAIRS = 1 << 24, MIN_CHUNK = 32, MAX_CHUNK = 1024 };
enum { GUESSED_LENGTH = 1 << 16, GUESSED_ROWS = 64 };

/* Tensors here have the extents `rows`, and then one or two more. */
typedef struct {
  Builder *b;
  Algebra *algebra;
  Exprs rows;
  Type key, position;
  bool smallest;
  bool has_lowest_keys; /* which tie with those of retired entries */
  int64_t most;         /* candidates in one step */
} Search;

static Exprs with_extents(const Search *s, Exprs last) {
  Exprs extents = SLICE(s->rows, 0, s->rows.count);
  EXTEND(s->b->arena, extents, last);
  return extents;
}

static View start_row_view(const Search *s, Value source, Exprs last) {
  View view = start_view(s->algebra, source, with_extents(s, last));
  view.index = SLICE(view.at, 0, s->rows.count);
  return view;
}

/* Repeats `source`, whose own last axis becomes number `kept` of `last`, if it has one. */
static Value spread(const Search *s, Value source, Exprs last, int kept) {
  View view = start_row_view(s, source, last);
  if (rank_of(type_of(source)) > s->rows.count)
    PUSH(s->b->arena, view.index, view.at.at[s->rows.count + kept]);
  return ktensor_view(s->b, view);
}

static Value counting(const Search *s, Exprs last, int along) {
  return ktensor_iota(s->b, with_extents(s, last), s->rows.count + along, s->position);
}

static Value filled(const Search *s, Value scalar, Exprs last) {
  return ktensor_splat(s->b, s->algebra, scalar, with_extents(s, last));
}

static Value extreme(Builder *b, Type type, bool greatest) {
  int64_t most = (int64_t)((UINT64_C(1) << (bits_of(type) - 1)) - 1);
  return int_constant(b, type, greatest ? most : -most - 1);
}

typedef struct {
  Value key, position;
} Entry;

static Value beats(Builder *b, Entry x, Entry y) {
  Value ties = compare_ints(b, EQ, x.key, y.key);
  Value is_earlier = compare_ints(b, SLT, x.position, y.position);
  Value is_greater = compare_ints(b, SGT, x.key, y.key);
  return choose(b, ties, is_earlier, is_greater);
}

static Entry spread_entry(const Search *s, Entry entry, Exprs last, int kept) {
  Value key = spread(s, entry.key, last, kept);
  return (Entry){key, spread(s, entry.position, last, kept)};
}

/* Each round finds the greatest key, then its first position, and retires that entry. */
static Value best_by_rounds(const Search *s, Entry left, Expr length, Expr k) {
  Builder *b = s->b;
  Exprs row = EXPRS(length);
  Ints along = INTS(s->rows.count);
  Entry worst = {extreme(b, s->key, false), NO_VALUE};
  worst.position = extreme(b, s->position, true);
  Entry none = {filled(s, worst.key, row), NO_VALUE};
  none.position = filled(s, worst.position, row);
  Value winners = filled(s, worst.position, EXPRS(k)), place = counting(s, EXPRS(k), 0);
  for (int round = 0; round < k->constant; round++) {
    Value greatest = spread(s, reduce_with(b, ARITH_MAXSI, left.key, worst.key, along), row, 0);
    Value tied = choose(b, compare_ints(b, EQ, left.key, greatest), left.position, none.position);
    Value first = reduce_with(b, ARITH_MINSI, tied, worst.position, along);
    Value has_won = compare_ints(b, EQ, left.position, spread(s, first, row, 0));
    left.key = choose(b, has_won, none.key, left.key);
    if (s->has_lowest_keys)
      left.position = choose(b, has_won, none.position, left.position);
    Value winner = spread(s, first, EXPRS(k), 0);
    Value is_its_place =
        compare_ints(b, EQ, place, filled(s, int_constant(b, s->position, round), EXPRS(k)));
    winners = choose(b, is_its_place, winner, winners);
  }
  return winners;
}

static Value best_by_ranks(const Search *s, Entry all, Expr length, Expr k) {
  Builder *b = s->b;
  Exprs pairs = EXPRS(length, length), places = EXPRS(k, length);
  Ints last = INTS(s->rows.count + 1);
  Value zero = zero_of(b, s->position);
  Entry rivals = spread_entry(s, all, pairs, 1);
  Value loses = beats(b, rivals, spread_entry(s, all, pairs, 0));
  Value rank = reduce_with(b, ARITH_ADDI, convert(b, ARITH_EXTUI, loses, s->position), zero, last);
  Value place = counting(s, places, 0), nothing = filled(s, zero, places);
  Value is_there = compare_ints(b, EQ, place, spread(s, rank, places, 1));
  Value found = choose(b, is_there, spread(s, all.position, places, 1), nothing);
  return reduce_with(b, ARITH_ADDI, found, zero, last);
}

/* The positions of the k best entries of each row, best first. */
static Value best_of(const Search *s, Entry all, Expr length, Expr k) {
  return expr_is_constant(k) && k->constant <= MAX_ROUNDS ? best_by_rounds(s, all, length, k)
                                                          : best_by_ranks(s, all, length, k);
}

/* Takes `positions` along the first axis after the rows. Any later axes of `source` are kept. */
static Value pick(const Search *s, Value source, Value positions, Exprs last) {
  Values indices = {};
  EACH (extent, with_extents(s, last)) {
    (void)extent;
    PUSH(s->b->arena, indices,
         INDEX(extent) == s->rows.count
             ? positions
             : ktensor_iota(s->b, with_extents(s, last), INDEX(extent), index_type(s->b->cx)));
  }
  return ktensor_gather(s->b, source, indices);
}

/* Rows, cut up into `last`. Past their end lie the worst elements, which lose every tie by their
 * positions. */
static Value padded(const Search *s, Value source, Value worst, Expr length, Exprs last) {
  View view = start_row_view(s, source, last);
  Expr position = expr_linearize(s->algebra, SLICE(view.at, s->rows.count, last.count), last);
  PUSH(s->b->arena, view.index, position);
  view.valid = expr_less(position, length);
  view.fill = worst;
  return ktensor_view(s->b, view);
}

/* With its axes `last` as one. */
static Value joined(const Search *s, Value source, Exprs last) {
  View view = start_row_view(s, source, EXPRS(expr_product(s->algebra, last)));
  EXTEND(s->b->arena, view.index, expr_delinearize(LAST(view.at), last));
  return ktensor_view(s->b, view);
}

/* Fusion cuts here. Each step reads its operand many times, in an order of its own. */
static Value end_of_step(const Search *s, Value value) {
  set_attr(producer(value), "kopt.step", unit_attr(s->b->cx));
  return value;
}

/* NaN is greatest, and the two zeros are equal. */
static Value keys_of(const Search *s, Value source, Expr length) {
  Builder *b = s->b;
  Value keys = source;
  if (is_float(type_of(source))) {
    source = convert(b, ARITH_EXTF, source, float_type(b->cx, bits_of(s->key)));
    Value most = filled(s, extreme(b, s->key, true), EXPRS(length));
    Value zero = filled(s, zero_of(b, s->key), EXPRS(length));
    Value raw = convert(b, ARITH_BITCAST, source, s->key), size = binary(b, ARITH_ANDI, raw, most);
    Value negated = binary(b, ARITH_SUBI, zero, size);
    keys = choose(b, compare_ints(b, SLT, raw, zero), negated, size);
    keys = choose(b, compare_floats(b, F_UNO, source, source), most, keys);
  } else {
    keys = is_bool(type_of(keys)) ? convert(b, ARITH_EXTUI, keys, s->key)
                                  : resize_int(b, keys, s->key);
  }
  return s->smallest
             ? binary(b, ARITH_XORI, keys, filled(s, int_constant(b, s->key, -1), EXPRS(length)))
             : keys;
}

/* The best key of each chunk. Floats are compared as they are, which spares making all their keys.
 */
static Value best_in_chunks(const Search *s, Value keys, Value source, Expr length, Exprs last) {
  Builder *b = s->b;
  Ints along = INTS(s->rows.count + 1);
  if (IS_NULL(source) || !is_float(type_of(source))) {
    Value lowest = extreme(b, s->key, false);
    return reduce_with(b, ARITH_MAXSI, padded(s, keys, lowest, length, last), lowest, along);
  }
  Type wide = float_type(b->cx, bits_of(s->key));
  Value worst = float_constant(b, wide, s->smallest ? NAN : -INFINITY);
  Value chunks = padded(s, convert(b, ARITH_EXTF, source, wide), worst, length, last);
  return keys_of(s,
                 reduce_with(b, s->smallest ? ARITH_MINNUMF : ARITH_MAXIMUMF, chunks, worst, along),
                 last.at[0]);
}

/* From the numbers of the k best chunks to those of the k best of their parts, which are counted
 * along the whole row too. */
static Value refine(const Search *s, Value keys, Expr length, Value best, Expr k, int64_t parts,
                    int64_t width) {
  Builder *b = s->b;
  Expr count = expr_times(k, parts), extent = expr_constant(s->algebra, width);
  Expr chunk = expr_times(extent, parts), chunks = expr_max(k, expr_ceil_div(length, chunk));
  Exprs each = EXPRS(k, expr_constant(s->algebra, parts)), last = EXPRS(k, each.at[1], extent);
  Value lowest = extreme(b, s->key, false);
  Value all = padded(s, keys, lowest, length, EXPRS(chunks, each.at[1], extent));
  Value elements = pick(s, all, spread(s, best, last, 0), last);
  Value maxima = reduce_with(b, ARITH_MAXSI, elements, lowest, INTS(s->rows.count + 2));
  if (width > 1 || k->constant > MAX_ROUNDS)
    end_of_step(s, maxima);
  Value first = binary(b, ARITH_MULI, spread(s, best, each, 0),
                       filled(s, int_constant(b, s->position, parts), each));
  Entry candidates = {joined(s, maxima, each), NO_VALUE};
  candidates.position = joined(s, binary(b, ARITH_ADDI, first, counting(s, each, 1)), each);
  return best_of(s, candidates, count, k);
}

static int64_t guess(Expr extent, int64_t otherwise) {
  return expr_is_constant(extent) ? extent->constant : otherwise;
}

/* `source` holds the elements behind the keys, if it is not null. */
static Value best_in_rows(const Search *s, Value keys, Value source, Expr length, Expr k) {
  int64_t size = guess(length, GUESSED_LENGTH), chunk = MIN_CHUNK;
  if (!expr_is_constant(k) ||
      size <= (k->constant <= MAX_ROUNDS ? 4 * chunk * k->constant : s->most))
    return best_of(s, (Entry){keys, counting(s, EXPRS(length), 0)}, length, k);
  /* About as many chunks as candidates, or as many as can be compared at once. */
  if (k->constant > MAX_ROUNDS)
    chunk = 2;
  while (2 * chunk * chunk * k->constant <= size || (size > s->most * chunk && chunk < MAX_CHUNK))
    chunk *= 2;
  Expr width = expr_constant(s->algebra, chunk);
  Expr chunks = expr_max(k, expr_ceil_div(length, width));
  Value maxima = end_of_step(s, best_in_chunks(s, keys, source, length, EXPRS(chunks, width)));
  Value best = ceil_div(size, chunk) > s->most
                   ? best_in_rows(s, maxima, NO_VALUE, chunks, k)
                   : best_of(s, (Entry){maxima, counting(s, EXPRS(chunks), 0)}, chunks, k);
  for (int64_t parts; chunk > 1; chunk /= parts) {
    for (parts = chunk; parts * k->constant > s->most;)
      parts /= 2;
    best = refine(s, keys, length, end_of_step(s, best), k, parts, chunk / parts);
  }
  return best;
}

/* Rounds keep their candidates in registers. Ranks compare all pairs, which may take as long as a
 * launch or as the pass over the rows. */
static int64_t most_candidates(const Search *s, Expr length, Expr k) {
  if (guess(k, 0) <= MAX_ROUNDS)
    return MAX_HELD;
  double rows = 1;
  EACH (extent, s->rows)
    rows *= (double)max_of(guess(extent, GUESSED_ROWS), 1);
  double pairs = fmax((double)guess(length, GUESSED_LENGTH), QUICK_PAIRS / rows);
  return max_of((int64_t)sqrt(pairs), 4 * k->constant);
}

/* Moves axis `from` of a tensor to `to`. */
static Value move_axis(Builder *b, Algebra *algebra, Value tensor, int from, int to) {
  Exprs shape = shape_of(algebra, tensor), extents = {};
  Ints order = {};
  for (int axis = 0, next = 0; axis < shape.count; axis++) {
    next += next == from;
    PUSH(b->arena, order, axis == to ? from : next++);
    PUSH(b->arena, extents, shape.at[LAST(order)]);
  }
  View view = start_view(algebra, tensor, extents);
  for (int axis = 0; axis < shape.count; axis++)
    PUSH(b->arena, view.index, view.at.at[ints_find(order, axis)]);
  return ktensor_view(b, view);
}

static Values find_best(Builder *b, Algebra *algebra, Op op) {
  int axis = (int)int_of(op, "axis", 0), last = rank_of(type_of(operand(op, 0))) - 1;
  Value source = move_axis(b, algebra, operand(op, 0), axis, last);
  Exprs shape = shape_of(algebra, source);
  Expr length = LAST(shape), k = shape_of(algebra, result(op, 0)).at[axis];
  Type wanted = element_of(type_of(result(op, 1)));
  bool is_short =
      expr_is_constant(length) ? length->constant < INT32_MAX / 2 : bits_of(wanted) <= 32;
  Search s = {b, algebra, SLICE(shape, 0, last), .position = int_type(b->cx, is_short ? 32 : 64)};
  s.key = int_type(b->cx, bits_of(type_of(source)) > 32 ? 64 : 32);
  s.smallest = has_attr(op, "smallest");
  s.has_lowest_keys = s.smallest || !is_float(type_of(source));
  Value keys = keys_of(&s, source, length);
  s.most = most_candidates(&s, length, k);
  Value positions =
      expr_is(k, 0) ? counting(&s, EXPRS(k), 0) : best_in_rows(&s, keys, source, length, k);
  Values best = {};
  PUSH(b->arena, best, pick(&s, source, positions, EXPRS(k)));
  PUSH(b->arena, best, resize_int(b, positions, wanted));
  EACH (found, best)
    best.at[INDEX(found)] = ktensor_cast(b, algebra, move_axis(b, algebra, found, last, axis),
                                         type_of(result(op, INDEX(found))));
  return best;
}

void expand_topk(Context *cx, Op function) {
  Algebra algebra = algebra_in(cx->arena);
  Ops ops = collect(cx->arena, function, KTENSOR_TOPK);
  /* The algebra knows values by address, so nothing is erased while it is in use. */
  EACH (op, ops) {
    Builder b = builder_before(cx, op);
    EACH (found, find_best(&b, &algebra, op))
      mlirValueReplaceAllUsesOfWith(result(op, INDEX(found)), found);
  }
  EACH (op, ops)
    erase_op(op);
}
