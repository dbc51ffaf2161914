/* A lane holds only two neighbouring columns of a sum, so its accesses to narrow elements would use
 * half of each sector of memory. The lanes of a row therefore transpose their pairs first:
 *
 *   pair of lane   0  1  2  3 | 0  1  2  3 | ...   ->   0  0  0  0 | 1  1  1  1 | ...
 *
 * which takes one shuffle for each pair, and neither local memory nor a barrier. */
#include "vector/matrix/exchange.h"

/* The columns' digits are a register, a lane and a vector digit, in that order. -1 if there are
 * none such. */
static int register_of_columns(Kernel *kernel, AxisSet digits) {
  int vector = first_axis(digits & axes_at(kernel, VECTOR)), lane = vector - 1, block = vector - 2;
  bool fits = vector < MAX_AXES && block >= 0 && size_of(kernel, vector) == PAIR &&
              (digits & axes_at(kernel, LANE) & axis_bit(lane)) &&
              size_of(kernel, lane) == COLUMN_LANES && kernel->axes.at[lane].stride == 1 &&
              (digits & axes_at(kernel, REGISTER) & axis_bit(block));
  return fits ? block : -1;
}

/* An offset or a mask at an element of a lane's run. Of each `pairs` blocks, it has one. */
static Expr after_exchange(Kernel *kernel, Value value, int block, int64_t pairs, Expr element) {
  Exprs digits = variables_of(kernel, (AxisSet)7 << block);
  Expr lane = digits.at[1];
  return expr_replace(
      read_expr(kernel->algebra, value), digits,
      EXPRS(expr_add(expr_times(expr_over(digits.at[0], pairs), pairs), expr_modulo(lane, pairs)),
            expr_add(expr_times(expr_over(lane, pairs), pairs), expr_over(element, PAIR)),
            expr_modulo(element, PAIR)));
}

/* Data that differs between columns would be in the wrong lanes. */
static bool follows_data(Kernel *kernel, Op op, int block) {
  EACH (value, VALUES(access_of(op).offset, access_of(op).mask))
    EACH (variable, read_expr(kernel->algebra, value)->variables) {
      Op data = producer(variable_value(variable));
      AxisSet digits = IS_NULL(data)                    ? 0
                       : kind_of(data) == KVECTOR_INDEX ? tile_digits(type_of(operand(data, 0)))
                       : has_prefix(op, "kloop.")       ? value_axes(kernel, result(data, 0))
                                                        : 0;
      if (digits >> block & 7)
        return true;
    }
  return false;
}

int exchanging_block(Kernel *kernel, Op op, AxisSet digits) {
  const Machine *machine = kernel->cx->machine;
  Access access = access_of(op);
  if (!machine->matrix_count || has_opaque_matrices(machine) || is_local(access.buffer) ||
      bits_of(type_of(access.value)) != 16 || axes_at(kernel, CLUSTER))
    return -1;
  int block = register_of_columns(kernel, digits);
  if (block < 0 || tile_size(kernel, digits & axes_at(kernel, LANE)) != machine->subgroup_size ||
      follows_data(kernel, op, block))
    return -1;
  return block;
}

int64_t exchanged_width(Kernel *kernel, Op op, AxisSet digits) {
  Access access = access_of(op);
  int block = exchanging_block(kernel, op, digits);
  if (block < 0)
    return 0;
  for (int64_t pairs = gcd_of(COLUMN_LANES, size_of(kernel, block)); pairs > 1; pairs /= 2) {
    int64_t width = PAIR * pairs;
    Expr element = expr_below(NEW(kernel->arena, char, 1), expr_constant(kernel->algebra, width));
    Expr start = expr_sub(after_exchange(kernel, access.offset, block, pairs, element), element);
    if (!expr_depends_on(start, element) && start->multiple % width == 0 &&
        buffer_alignment(access.buffer) >= 2 * width &&
        !expr_depends_on(after_exchange(kernel, access.mask, block, pairs, element), element))
      return width;
  }
  return 0;
}

Value word_from(Distributor *d, Value word, Expr lane) {
  Value source = write_integer(&d->writer, &d->b, lane, int_type(d->b.cx, 32));
  return result(BUILD(&d->b, KVECTOR_SHUFFLE, .operands = VALUES(word, source),
                      .results = TYPES(type_of(word))),
                0);
}

/* One bit of their numbers at a time. */
void transpose_words(Distributor *d, Values words) {
  Builder *b = &d->b;
  Expr lane = expr_modulo(d->thread, d->machine->subgroup_size);
  for (int bit = 1; bit < words.count; bit *= 2) {
    Expr is_upper = expr_nonnegative(expr_plus(expr_modulo(expr_over(d->thread, bit), 2), -1));
    Value upper = write_condition(&d->writer, b, is_upper);
    Expr partner = expr_xor(lane, expr_constant(lane->algebra, bit));
    for (int j = 0; j < words.count; j++) {
      if (j & bit)
        continue;
      Value taken = word_from(d, choose(b, upper, words.at[j], words.at[j + bit]), partner);
      words.at[j] = choose(b, upper, taken, words.at[j]);
      words.at[j + bit] = choose(b, upper, words.at[j + bit], taken);
    }
  }
}

Value as_vector_of(Distributor *d, Value vector, Type element) {
  int64_t lanes = lanes_of(type_of(vector)) * bits_of(type_of(vector)) / bits_of(element);
  return result(BUILD(&d->b, VECTOR_BITCAST, .operands = VALUES(vector),
                      .results = TYPES(vector_type(lanes, element))),
                0);
}

/* The pieces of a tile that one wide access stands for, and where it goes. */
typedef struct {
  Ints pieces;
  Expr offset, mask;
  Value loaded;
} Run;
typedef LIST(Run) Runs;

static Runs runs_of(Distributor *d, Access access, int64_t pairs) {
  AxisSet digits = tile_digits(type_of(access.value));
  int block = register_of_columns(d->old, digits);
  Expr first = expr_constant(d->old->algebra, 0);
  Expr offset = after_exchange(d->old, access.offset, block, pairs, first);
  Expr mask = after_exchange(d->old, access.mask, block, pairs, first);
  Runs runs = {};
  AxisSet rows = digits & ~axis_bit(block);
  int across = piece_count(d, rows);
  /* Column by column, so that what belongs to a column is soon done with. */
  for (int i = 0; i < across * size_of(d->old, block) / pairs; i++) {
    Point point = point_at(d, rows, i % across);
    point.at[block] = (int16_t)(i / across * pairs);
    Run run = {{},
               expr_at_piece(d, offset, digits, &point),
               expr_at_piece(d, mask, digits, &point),
               NO_VALUE};
    for (; run.pieces.count < pairs; point.at[block]++)
      PUSH(d->arena, run.pieces, piece_at(d, digits, &point));
    PUSH(d->arena, runs, run);
  }
  return runs;
}

Value word_of(Distributor *d, Value pair) {
  return lane_in(d, as_vector_of(d, pair, int_type(d->b.cx, 32)), 0);
}

void store_words(Distributor *d, Op store, Values words, Expr offset, Expr mask) {
  Access access = access_of(store);
  store_lanes(d, as_vector_of(d, vector_of(&d->b, words), element_of(type_of(access.value))),
              access.buffer, offset,
              expr_and(mask, is_first_thread_of(d, tile_digits(type_of(access.value)))),
              has_attr(store, "streaming"));
}

static void store_runs(Distributor *d, Op store, Runs runs) {
  Share share = share_of(d, access_of(store).value);
  EACH (run, runs) {
    Values words = {};
    EACH (piece, run.pieces)
      PUSH(d->arena, words, word_of(d, share.pieces.at[piece]));
    transpose_words(d, words);
    store_words(d, store, words, run.offset, run.mask);
  }
}

/* All loads start before the first exchange waits for one. */
static void load_runs(Distributor *d, Access access, Runs runs, int pairs) {
  EACH (run, runs)
    runs.at[INDEX(run)].loaded =
        load_lanes(d, access.buffer, run.offset, run.mask, (int64_t)PAIR * pairs);
  Values pieces = {NEW(d->arena, Value, runs.count * pairs), runs.count * pairs, 0};
  EACH (run, runs) {
    Value all = as_vector_of(d, run.loaded, int_type(d->b.cx, 32));
    Values words = {};
    while (words.count < pairs)
      PUSH(d->arena, words, lane_in(d, all, words.count));
    transpose_words(d, words);
    EACH (word, words)
      pieces.at[run.pieces.at[INDEX(word)]] =
          as_vector_of(d, vector_of(&d->b, VALUES(word)), element_of(type_of(access.value)));
  }
  set_share(d, access.value, pieces);
}

bool distribute_exchanged(Distributor *d, Op op) {
  Access access = access_of(op);
  if (!d->has_products)
    return false;
  AxisSet digits = tile_digits(type_of(access.value));
  int pairs = (int)exchanged_width(d->old, op, digits) / PAIR;
  if (is_store(op) && pairs < COLUMN_LANES && store_realigned(d, op))
    return true;
  if (pairs && is_store(op))
    store_runs(d, op, runs_of(d, access, pairs));
  else if (pairs)
    load_runs(d, access, runs_of(d, access, pairs), pairs);
  return pairs;
}
