/* Stores of a sum's rows that start at any address. Each row's columns first move down among its
 * lanes, by as many as lie before its first aligned vector, and are then exchanged like any others.
 *
 *   columns   0 1 2 | 3 .. 10 | 11 .. 18 | 19 .. 26 | 27 .. 31
 *   stored    singly  lane 0    lane 1     lane 2     singly
 *
 * A block that may hold such an edge is stored singly as a whole, so some elements go twice. */
#include "vector/matrix/exchange.h"

enum { BLOCK = FRAGMENT_COLUMNS, HALF_BITS = 16 };

/* A store's offset is `start + column`, and its mask lets through the columns below some limit. */
typedef struct {
  int block;
  Expr column, start, mask;
} Rows;

static bool read_rows(Kernel *kernel, Op store, AxisSet digits, Rows *rows) {
  Access access = access_of(store);
  int block = exchanging_block(kernel, store, digits);
  if (block < 0 || size_of(kernel, block) < COLUMN_LANES ||
      buffer_alignment(access.buffer) < 2L * BLOCK)
    return false;
  Exprs extents = extents_of(kernel, (AxisSet)7 << block);
  Exprs variables = variables_of(kernel, (AxisSet)7 << block);
  Expr column = expr_below(NEW(kernel->arena, char, 1), expr_product(kernel->algebra, extents));
  Exprs parts = expr_delinearize(column, extents);
  Expr offset = expr_replace(read_expr(kernel->algebra, access.offset), variables, parts);
  *rows = (Rows){block, column, expr_sub(offset, column),
                 expr_replace(read_expr(kernel->algebra, access.mask), variables, parts)};
  EACH (condition, expr_conjuncts(rows->mask))
    if (expr_depends_on(condition, column) && !expr_limit(condition, column))
      return false;
  return !expr_depends_on(rows->start, column);
}

bool can_realign(Kernel *kernel, Op store, AxisSet digits) {
  return read_rows(kernel, store, digits, &(Rows){});
}

/* One of a thread's rows. */
typedef struct {
  Op store;
  Rows all;
  Point point;
  Values pairs; /* of each block */
  Value next;   /* the first moved word that has not been stored */
  Expr start;
  Expr lane, head; /* among those of the row, and the columns before the first aligned vector */
} Row;

static Expr is_wanted(Distributor *d, const Row *row, Expr column) {
  Expr mask = expr_replace(row->all.mask, EXPRS(row->all.column), EXPRS(column));
  AxisSet digits = tile_digits(type_of(access_of(row->store).value));
  return expr_and(expr_less(column, row->all.column->extent),
                  expr_at_piece(d, mask, digits, &row->point));
}

/* From the lane that is so many further along the row, which wraps around. */
static Value from_later_lane(Distributor *d, const Row *row, Value word, Value wrapped,
                             Expr lanes) {
  Value wraps = write_condition(&d->writer, &d->b, expr_less(row->lane, lanes));
  Expr first = expr_sub(expr_modulo(d->thread, d->machine->subgroup_size), row->lane);
  return word_from(d, choose(&d->b, wraps, wrapped, word),
                   expr_add(first, expr_modulo(expr_add(row->lane, lanes), COLUMN_LANES)));
}

/* This lane's word of the block, once the head's whole words are gone. Any past the last block. */
static Value moved_word(Distributor *d, const Row *row, int block) {
  Value own = word_of(d, row->pairs.at[min_of(block, row->pairs.count - 1)]);
  Value next = word_of(d, row->pairs.at[min_of(block + 1, row->pairs.count - 1)]);
  Expr words = expr_over(row->head, PAIR);
  return block >= row->pairs.count || expr_is(words, 0) ? own
                                                        : from_later_lane(d, row, own, next, words);
}

/* Under an odd head, each vector loses its first element, and gains that of the next. */
static void drop_half(Distributor *d, const Row *row, Values words) {
  Value after = from_later_lane(d, row, words.at[0], row->next, expr_constant(d->old->algebra, 1));
  Expr bits = expr_times(expr_modulo(row->head, PAIR), HALF_BITS);
  Value shift = write_integer(&d->writer, &d->b, bits, type_of(after));
  for (int i = 0; i < words.count; i++)
    words.at[i] =
        funnel_shift(&d->b, words.at[i], i + 1 < words.count ? words.at[i + 1] : after, shift);
}

static void store_edge(Distributor *d, const Row *row, int block) {
  Expr first = expr_constant(d->old->algebra, (int64_t)block * BLOCK);
  Expr reach =
      is_wanted(d, row, expr_plus(first, expr_is(row->head, 0) ? BLOCK - 1 : 2 * BLOCK - 2));
  bool has_head = block == 0 && !expr_is(row->head, 0);
  if (!has_head && reach == is_wanted(d, row, first))
    return;
  Access access = access_of(row->store);
  Expr mask = is_first_thread_of(d, tile_digits(type_of(access.value)));
  mask = has_head ? mask : expr_and(mask, expr_not(reach));
  for (int64_t half = 0; half < PAIR; half++) {
    Expr column = expr_plus(expr_add(first, expr_times(row->lane, PAIR)), half);
    store_lanes(d, lane_in(d, row->pairs.at[block], half), access.buffer,
                expr_add(row->start, column), expr_and(mask, is_wanted(d, row, column)), false);
  }
}

/* The vectors that start in four blocks from `first` on, one for each lane. */
static void store_blocks(Distributor *d, Row *row, int first) {
  Values words = {};
  for (int block = first; block < first + COLUMN_LANES; block++) {
    if (block < row->pairs.count)
      store_edge(d, row, block);
    PUSH(d->arena, words, block ? row->next : moved_word(d, row, 0));
    row->next = moved_word(d, row, block + 1);
  }
  transpose_words(d, words);
  if (row->head->multiple % PAIR)
    drop_half(d, row, words);
  Expr vector = expr_plus(row->lane, first);
  Expr last = expr_add(row->head, expr_plus(expr_times(vector, BLOCK), BLOCK - 1));
  Expr aligned = expr_add(expr_over(expr_plus(row->start, BLOCK - 1), BLOCK), vector);
  store_words(d, row->store, words, expr_times(aligned, BLOCK), is_wanted(d, row, last));
}

bool store_realigned(Distributor *d, Op store) {
  Share share = share_of(d, access_of(store).value);
  Rows all;
  if (!read_rows(d->old, store, share.digits, &all))
    return false;
  AxisSet others = share.digits & ~axis_bit(all.block);
  LIST(Row) rows = {};
  while (rows.count < piece_count(d, others)) {
    Point point = point_at(d, others, rows.count);
    Row row = {store, all, point, .start = expr_at_piece(d, all.start, share.digits, &point),
               .lane = expr_modulo(d->thread, COLUMN_LANES)};
    row.head = expr_modulo(expr_times(row.start, -1), BLOCK);
    for (; row.pairs.count < size_of(d->old, all.block); point.at[all.block]++)
      PUSH(d->arena, row.pairs, share.pieces.at[piece_at(d, share.digits, &point)]);
    PUSH(d->arena, rows, row);
  }
  /* Column by column, so that what belongs to a column is soon done with. */
  for (int first = 0; first < size_of(d->old, all.block); first += COLUMN_LANES)
    for (int i = 0; i < rows.count; i++)
      store_blocks(d, &rows.at[i], first);
  return true;
}
