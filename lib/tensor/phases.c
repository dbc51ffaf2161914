/* A transposed convolution slides a window over an image with zeros between its elements, and so
 * does the gradient of a strided one. Each result meets only every s-th tap, so only those are
 * summed:
 *
 *   sum over u of w[u] * (x[(j - u) / s] if s divides j - u, else 0)
 *     ->   sum over v of the same, at u = s * v + j mod s
 *
 * The results of each phase, j mod s, are then a plain convolution. They are made one phase after
 * another, and a view interleaves them. */
#include "tensor/tensor.h"

enum { LONGEST_STRIDE = 32, MOST_VIEWS = 4 };

/* The condition on `at` without which `factor` is zero. */
static Expr nonzero_where(Algebra *algebra, Value factor, Exprs at) {
  Expr valid = expr_constant(algebra, 1);
  for (int views = 0; views < MOST_VIEWS && is_tensor(type_of(factor));) {
    Op op = producer(factor);
    if (kind_of(op) == KTENSOR_VIEW) {
      View view = read_view(algebra, op, at);
      double real;
      int64_t whole;
      if (!expr_is(view.valid, 1) && !(match_float(view.fill, &real) && real == 0) &&
          !(match_int(view.fill, &whole) && whole == 0))
        break;
      valid = expr_and(valid, view.valid);
      at = view.index;
      views++;
    } else if (kind_of(op) != ARITH_EXTF && kind_of(op) != ARITH_EXTSI) {
      break;
    }
    factor = operand(op, 0);
  }
  return valid;
}

/* A constant that `expr` divides by, or 0. */
static int64_t divisor_in(Expr expr, int depth) {
  if ((expr->kind == EXPR_DIV || expr->kind == EXPR_MOD) && expr_is_constant(expr->terms.at[1].of))
    return expr->terms.at[1].of->constant;
  int64_t found = 0;
  EACH (term, depth ? expr->terms : (Terms){})
    found = found ? found : divisor_in(term.of, depth - 1);
  return found;
}

/* The one remainder of `tap` that `valid` allows for this one of `place`, or -1. */
static int64_t phase_of_tap(Expr valid, Expr place, Expr tap, int64_t stride, int64_t phase) {
  Expr coarse_place = expr_times(expr_below(nullptr, place->extent), stride);
  Expr coarse_tap = expr_times(expr_below(nullptr, tap->extent), stride);
  int64_t found = -1;
  for (int64_t own = 0; own < stride; own++) {
    Exprs at = EXPRS(expr_plus(coarse_place, phase), expr_plus(coarse_tap, own));
    if (expr_is(expr_replace(valid, EXPRS(place, tap), at), 0))
      continue;
    if (found >= 0)
      return -1;
    found = own;
  }
  return found;
}

/* The remainder of `tap` as an expression of `place`, or NULL. */
static Expr first_tap(Expr valid, Expr place, Expr tap, int64_t stride) {
  int64_t start = phase_of_tap(valid, place, tap, stride, 0);
  int64_t step = (phase_of_tap(valid, place, tap, stride, 1) - start + stride) % stride;
  for (int64_t phase = 0; phase < stride; phase++)
    if (start < 0 ||
        phase_of_tap(valid, place, tap, stride, phase) != (start + step * phase) % stride)
      return nullptr;
  return expr_modulo(expr_plus(expr_times(place, step), start), stride);
}

typedef struct {
  int axis; /* of the terms, and kept */
  int64_t stride;
} Phased;
typedef LIST(Phased) Phases;

/* Thins out each summed axis of `view`, which is an identity at first, that `valid` allows. */
static Phases thin_out(View *view, Expr valid, Ints summed) {
  Phases phases = {};
  Exprs whole = view->index;
  view->index = (Exprs){};
  EXTEND(valid->algebra->arena, view->index, whole);
  EACH (condition, expr_conjuncts(valid)) {
    int64_t stride = divisor_in(condition, MOST_VIEWS);
    if (condition->variables.count != 2 || stride < 2 || stride > LONGEST_STRIDE)
      continue;
    int is_second = ints_find(summed, exprs_find(whole, condition->variables.at[1])) >= 0;
    Expr tap = condition->variables.at[is_second], place = condition->variables.at[!is_second];
    int axis = exprs_find(whole, tap), kept = exprs_find(whole, place);
    if (ints_find(summed, axis) < 0 || kept < 0 || ints_find(summed, kept) >= 0 ||
        view->index.at[axis] != tap || !expr_is_constant(tap->extent))
      continue;
    Expr own = expr_constant(valid->algebra, 1);
    EACH (other, expr_conjuncts(valid))
      if (expr_depends_on(other, tap) && divisor_in(other, MOST_VIEWS))
        own = expr_and(own, other);
    Expr first = first_tap(own, place, tap, stride);
    if (!first)
      continue;
    view->extents.at[axis] = expr_constant(valid->algebra, ceil_div(tap->extent->constant, stride));
    view->at.at[axis] = point_in(valid->algebra, EXPRS(view->extents.at[axis])).at[0];
    view->index.at[axis] = expr_add(expr_times(view->at.at[axis], stride), first);
    view->valid = expr_and(view->valid, expr_less(view->index.at[axis], tap->extent));
    PUSH(valid->algebra->arena, phases, (Phased){kept, stride});
  }
  return phases;
}

/* Gives `terms` a new first axis for the phase. `results` is a view of the sums, in the terms'
 * axes. */
static void put_phase_first(View *terms, View *results, int axis, int64_t stride) {
  Algebra *algebra = terms->valid->algebra;
  Expr extent = terms->extents.at[axis];
  Expr period = expr_constant(algebra, stride);
  Exprs extents = {}, index = {};
  EXTEND(algebra->arena, extents, EXPRS(period));
  EXTEND(algebra->arena, extents, terms->extents);
  extents.at[axis + 1] = expr_ceil_div(extent, period);
  View split = start_view(algebra, NO_VALUE, extents);
  Exprs old = {};
  EXTEND(algebra->arena, old, SLICE(split.at, 1, terms->at.count));
  old.at[axis] = expr_add(expr_times(old.at[axis], stride), split.at.at[0]);
  View moved = view_at(*terms, old);
  split.index = moved.index;
  split.valid = expr_and(moved.valid, expr_less(old.at[axis], extent));
  *terms = split;

  EXTEND(algebra->arena, index, EXPRS(expr_modulo(results->index.at[axis], stride)));
  EXTEND(algebra->arena, index, results->index);
  index.at[axis + 1] = expr_over(index.at[axis + 1], stride);
  results->index = index;
}

Value without_gaps(Builder *b, Algebra *algebra, Op reduce) {
  Op product = producer(operand(reduce, 0));
  OpKind merge = kind_of(plain_merge(reduce, 0));
  if (!(kind_of(product) == ARITH_MULF && merge == ARITH_ADDF) &&
      !(kind_of(product) == ARITH_MULI && merge == ARITH_ADDI))
    return NO_VALUE;
  Exprs extents = {};
  EXTEND(b->arena, extents, shape_of(algebra, result(product, 0)));
  View view = start_view(algebra, NO_VALUE, extents);
  EXTEND(b->arena, view.index, view.at);
  Values factors = operands_of(b->arena, product);
  Expr valid = expr_and(nonzero_where(algebra, factors.at[0], view.index),
                        nonzero_where(algebra, factors.at[1], view.index));
  Ints summed = ints_of(b->arena, reduce, "axes");
  Phases phases = thin_out(&view, valid, summed);
  if (!phases.count || extents.count + phases.count > MAX_RANK)
    return NO_VALUE;
  View results = start_view(algebra, NO_VALUE, shape_of(algebra, result(reduce, 0)));
  for (int axis = 0, kept = 0; axis < extents.count; axis++)
    PUSH(b->arena, results.index, ints_find(summed, axis) < 0 ? results.at.at[kept++] : nullptr);
  EACH (phase, phases)
    put_phase_first(&view, &results, phase.axis + INDEX(phase), phase.stride);
  EACH (axis, summed)
    summed.at[INDEX(axis)] = axis + phases.count;
  results.index = without_axes(b->arena, results.index, summed);
  view.fill = zero_of(b, element_of(type_of(factors.at[0])));
  EACH (factor, factors) {
    view.source = factor;
    factors.at[INDEX(factor)] = ktensor_view(b, view);
  }
  results.source = reduced_like(b, reduce, reapply(b, product, factors).at[0], summed);
  return ktensor_view(b, results);
}
