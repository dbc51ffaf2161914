/* What the rules for sums in one pass share. */
#pragma once

#include "schedule/tile.h"

static inline Value number_like(Builder *b, Value like, double number) {
  return float_constant(b, type_of(like), number);
}

static inline Value contractible(Builder *b, OpKind kind, Value x, Value y) {
  Value value = binary(b, kind, x, y);
  add_fastmath(b->cx, producer(value), "contract");
  return value;
}

static inline Value fold(Tiler *t, Op like, Value term, AxisSet digits) {
  return reduce_like(&t->b, like, term, copy_of(&t->copier, &t->b, operand(like, 1)),
                     values_of(t->kernel, digits));
}

static inline Value masked(Tiler *t, Expr mask, Value value, double otherwise) {
  return choose(&t->b, write_condition(t->copier.writer, &t->b, mask), value,
                number_like(&t->b, value, otherwise));
}

/* Of a sum's digits, those that one step of its loops takes at once. */
AxisSet step_digits(Tiler *t, AxisSet digits);
/* Where the mask leaves some element of a step in the tile. */
Expr is_live(Tiler *t, Expr mask, AxisSet within);

/* A running maximum, which tile_maximum leaves in the tiler for the sums that wait on it. */
typedef struct Running Running;
void tile_maximum(Tiler *t, Dependent d);
/* The digits whose threads each have a maximum of their own when the loops end. */
AxisSet threads_apart(const Running *r);
/* A sum, its shift, and perhaps a scale that the sum still lacks. */
Values exponentials_state(Tiler *t, Dependent d, Running *r);
Value term_of_exponentials(Kernel *old, Copier *copier, Builder *b, Dependent d, Values state);
