/* The terms of a reduction past the end of its axes, which must be its identity. A masked load
 * gives zero, and so do products and differences of such loads. Their sum needs no select for each
 * term, which would cost more than the multiply-add itself:
 *
 *   select %inside, (load %a if %inside) * (load %b if %inside), 0    ->    (load ...) * (load ...)
 */
#include "schedule/product.h"
#include "schedule/tile.h"

#include <math.h>

enum { DEEPEST_TERM = 6 };

static bool is_positive_zero(Value value) {
  double real;
  int64_t whole;
  return is_float(type_of(value)) ? match_float(value, &real) && real == 0 && !signbit(real)
                                  : match_int(value, &whole) && whole == 0;
}

/* Whether a value is a zero, of either sign, wherever `inside` is false. */
static bool vanishes(Value value, Expr inside, int depth) {
  Op op = producer(value);
  if (is_load(op)) {
    Expr mask = read_expr(inside->algebra, access_of(op).mask);
    /* Not every float of 8 bits has a zero. */
    return expr_and(mask, inside) == mask &&
           (!is_float(type_of(value)) || bits_of(type_of(value)) > 8);
  }
  switch (depth < DEEPEST_TERM ? kind_of(op) : OTHER_OP) {
  case KLOOP_STAGE:
  case ARITH_EXTF:
  case ARITH_EXTSI:
  case ARITH_EXTUI:
  case ARITH_SITOFP:
  case ARITH_UITOFP:
  case MATH_ABSF:
    return vanishes(operand(op, 0), inside, depth + 1);
  case ARITH_ADDF:
  case ARITH_ADDI:
  case ARITH_MULF:
  case ARITH_MULI:
  case ARITH_SUBF:
  case ARITH_SUBI:
    return vanishes(operand(op, 0), inside, depth + 1) &&
           vanishes(operand(op, 1), inside, depth + 1);
  default:
    return false;
  }
}

/* Where some point of the tile is inside, which is what loops are narrowed by. */
static Expr reaches_inside(Kernel *kernel, Expr inside) {
  Expr reaches = expr_constant(kernel->algebra, 1);
  EACH (condition, expr_conjuncts(inside)) {
    Expr most =
        condition->kind == EXPR_NONNEGATIVE
            ? expr_greatest(condition->terms.at[0].of, variables_of(kernel, tile_axes(kernel)))
            : nullptr;
    reaches = most ? expr_and(reaches, expr_nonnegative(most)) : reaches;
  }
  return reaches;
}

void mask_terms(Tiler *t, Op op, Reduction parts) {
  Expr inside = mask_for(t, named_axes(op));
  if (is_reduce(op) && is_plain_sum(t->b.arena, op) && is_positive_zero(parts.starts.at[0]) &&
      vanishes(parts.terms.at[0], inside, 0))
    inside = reaches_inside(t->kernel, inside);
  Value condition = write_condition(t->copier.writer, &t->b, inside);
  EACH (term, parts.ordered ? (Values){} : parts.terms)
    parts.terms.at[INDEX(term)] = choose(&t->b, condition, term, parts.starts.at[INDEX(term)]);
}
