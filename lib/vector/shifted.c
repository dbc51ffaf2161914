/* Where vectors must be aligned, one that is not is cut from the two that it straddles. Their words
 * are chosen by the misalignment's high bits, and shifted by its low ones.
 *
 *   | . . . a b c d e | f g h . . . . . |   ->   a b c d e f g h
 *
 * Nothing outside the buffer is read. */
#include "vector/distribute.h"

enum { WORD_BITS = 32 };

/* The elements after the buffer's last whole vector, and then zeros. */
static Value last_elements(Distributor *d, Value buffer, int64_t lanes) {
  Recipe recipe = {"last", buffer.ptr, nullptr, lanes, 0};
  Value known = recall_made(d, recipe);
  if (!IS_NULL(known))
    return known;
  int64_t size = buffer_size(buffer), at = size - size % lanes;
  Algebra *algebra = d->old->algebra;
  Values elements = {};
  for (int64_t width = lanes / 2; width; width /= 2) {
    if (at + width > size)
      continue;
    Value part =
        load_lanes(d, buffer, expr_constant(algebra, at), expr_constant(algebra, 1), width);
    for (int64_t lane = 0; lane < width; lane++)
      PUSH(d->arena, elements, lane_in(d, part, lane));
    at += width;
  }
  while (elements.count < lanes)
    PUSH(d->arena, elements, zero_of(&d->b, element_of(type_of(buffer))));
  return keep_made(d, recipe, vector_of(&d->b, elements));
}

static Values words_of(Distributor *d, Value vector) {
  Value cast = as_vector_of(d, vector, int_type(d->b.cx, WORD_BITS));
  Values words = {};
  for (int64_t i = 0; i < lanes_of(type_of(cast)); i++)
    PUSH(d->arena, words, lane_in(d, cast, i));
  return words;
}

/* Of an aligned vector that may lie anywhere. */
static Values guarded_words(Distributor *d, Value buffer, Expr start, Expr mask, int64_t lanes) {
  int64_t size = buffer_size(buffer);
  Expr end = expr_constant(start->algebra, size - size % lanes);
  Values words =
      words_of(d, load_lanes(d, buffer, start, expr_and(mask, expr_within(start, end)), lanes));
  Expr is_last = expr_and(mask, expr_equal(start, end));
  if (size % lanes == 0 || expr_is(is_last, 0))
    return words;
  Value condition = write_condition(&d->writer, &d->b, is_last);
  EACH (word, words_of(d, last_elements(d, buffer, lanes)))
    words.at[INDEX(word)] = choose(&d->b, condition, word, words.at[INDEX(word)]);
  return words;
}

/* In the form that LLVM knows as one instruction. No step shifts by a whole word. */
Value funnel_shift(Builder *b, Value low, Value high, Value bits) {
  Type word = type_of(low);
  Value rest = binary(b, ARITH_XORI, bits, int_constant(b, word, WORD_BITS - 1));
  high = binary(b, ARITH_SHLI, binary(b, ARITH_SHLI, high, int_constant(b, word, 1)), rest);
  return binary(b, ARITH_ORI, high, binary(b, ARITH_SHRUI, low, bits));
}

static Value cut_out(Distributor *d, Values words, Expr bytes, Type element) {
  int count = words.count / 2;
  for (int step = count / 2; step; step /= 2) {
    Expr bit = expr_modulo(expr_over(bytes, (int64_t)step * WORD_BYTES), 2);
    Value moves = write_condition(&d->writer, &d->b, expr_nonnegative(expr_plus(bit, -1)));
    for (int i = 0; i < count + step; i++)
      words.at[i] = choose(&d->b, moves, words.at[i + step], words.at[i]);
  }
  Value bits = write_index(&d->writer, &d->b, expr_times(expr_modulo(bytes, WORD_BYTES), 8));
  bits = resize_int(&d->b, bits, type_of(words.at[0]));
  for (int i = 0; i < count; i++)
    words.at[i] = funnel_shift(&d->b, words.at[i], words.at[i + 1], bits);
  return as_vector_of(d, vector_of(&d->b, SLICE(words, 0, count)), element);
}

bool can_load_shifted(const Distributor *d, Value buffer, int64_t lanes) {
  int64_t bytes = lanes * bytes_of(type_of(buffer));
  return !machine_has(d->machine, HAS_UNALIGNED) && !is_local(buffer) && bytes >= WORD_BYTES &&
         is_power_of_two(lanes) && bytes <= d->machine->vector_bytes &&
         bytes <= buffer_alignment(buffer) && buffer_size(buffer) != DYNAMIC;
}

Value load_shifted(Distributor *d, Value buffer, Expr offset, Exprs masks) {
  int64_t lanes = masks.count;
  Type element = element_of(type_of(buffer));
  bool is_even = true;
  EACH (mask, masks)
    is_even &= mask == masks.at[0];
  Expr start = expr_times(expr_over(offset, lanes), lanes);
  Expr mask = is_even ? masks.at[0] : expr_constant(offset->algebra, 1);
  /* If every lane is wanted, the buffer holds the vector in which they start. */
  Values words = is_even ? words_of(d, load_lanes(d, buffer, start, mask, lanes))
                         : guarded_words(d, buffer, start, mask, lanes);
  EXTEND(d->arena, words, guarded_words(d, buffer, expr_plus(start, lanes), mask, lanes));
  Value all = cut_out(d, words, expr_times(expr_modulo(offset, lanes), bytes_of(element)), element);
  if (is_even)
    return all;
  Values kept = {};
  EACH (each, masks)
    PUSH(d->arena, kept,
         choose(&d->b, write_condition(&d->writer, &d->b, each), lane_in(d, all, INDEX(each)),
                zero_of(&d->b, element)));
  return vector_of(&d->b, kept);
}
