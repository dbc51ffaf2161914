/* What ops need of their sizes. A condition that the algebra proves costs nothing, one that it
 * refutes is an error now, and any other is asserted when the function runs. */
#include "import/importer.h"

static const char *message_for(Importer *im, const char *what) {
  return format(im->arena, "'%s' needs %s", name_of(im->op), what);
}

static bool is_asserted(Importer *im, Expr condition) {
  void *where = map_get(&im->asserted, condition);
  for (Op op = im->op; where && kind_of(op) != FUNC_FUNC; op = parent_of(op))
    if (mlirOperationGetBlock(op).ptr == where)
      return true;
  return expr_is(condition, 1);
}

void note_assertion(Importer *im, Op assertion) {
  map_put(&im->asserted, read_expr(im->algebra, operand(assertion, 0)), im->b->block.ptr);
}

static bool needs_assertion(Importer *im, Expr condition, const char *what) {
  if (im->cx->failed || is_asserted(im, condition))
    return false;
  /* In a branch or a loop, the op may never run. */
  if (expr_is(condition, 0) && kind_of(parent_of(im->op)) == FUNC_FUNC)
    return fail(im->cx, location_of(im->op), "%s", message_for(im, what));
  map_put(&im->asserted, condition, im->b->block.ptr);
  return true;
}

static void build_assertion(Builder *b, Value condition, Attr message) {
  BUILD(b, CF_ASSERT, .operands = VALUES(condition), .attrs = ATTRS({"msg", message}));
}

void require(Importer *im, Expr condition, const char *what) {
  if (!needs_assertion(im, condition, what))
    return;
  IndexWriter writer = index_writer(im->arena, im->b->block);
  build_assertion(im->b, write_condition(&writer, im->b, condition),
                  string_attr(im->cx, message_for(im, what)));
}

void require_equal(Importer *im, Expr a, Expr b, const char *what) {
  if (a == b || !needs_assertion(im, expr_equal(a, b), what))
    return;
  IndexWriter writer = index_writer(im->arena, im->b->block);
  Values sides = write_indices(&writer, im->b, EXPRS(a, b));
  build_assertion(im->b, compare_ints(im->b, EQ, sides.at[0], sides.at[1]),
                  string_attr(im->cx, message_for(im, what)));
}

void require_equal_shapes(Importer *im, Exprs a, Exprs b, const char *what) {
  EACH (extent, a)
    if (extent != b.at[INDEX(extent)])
      require_equal(im, extent, b.at[INDEX(extent)],
                    format(im->arena, "%s to have the same size on axis %d", what, INDEX(extent)));
}

void require_joinable(Importer *im, Values pieces, int axis) {
  EACH (piece, pieces) {
    Exprs extents = {}, first = shape_of(im->algebra, pieces.at[0]);
    EXTEND(im->arena, extents, shape_of(im->algebra, piece));
    extents.at[axis] = first.at[axis];
    require_equal_shapes(im, extents, first, "its pieces");
  }
}

static bool follows_from_arguments(Expr extent) {
  EACH (variable, extent->variables)
    if (!is_argument_size(producer(variable_value(variable))))
      return false;
  return true;
}

/* The algebra takes products never to overflow, which is what is in doubt here. So this is written
 * past it, as divisions of the limit. */
static void require_few_elements(Importer *im, Exprs extents, Expr count) {
  const char *what = "a result of at most 2^48 elements";
  if (!needs_assertion(im, expr_less(count, expr_constant(im->algebra, MAX_EXTENT + 1)), what))
    return;
  Builder *b = im->b;
  IndexWriter writer = index_writer(im->arena, b->block);
  Value room = index_constant(b, MAX_EXTENT), one = index_constant(b, 1);
  EACH (extent, write_indices(&writer, b, extents))
    room = binary(b, ARITH_DIVUI, room, binary(b, ARITH_MAXSI, extent, one));
  build_assertion(b, compare_ints(b, SGE, room, one), string_attr(im->cx, message_for(im, what)));
}

void require_extents(Importer *im, Exprs extents) {
  bool is_free = false;
  EACH (extent, extents) {
    require(im, expr_nonnegative(extent), "sizes that are not negative");
    is_free |= !follows_from_arguments(extent);
  }
  Expr count = expr_product(im->algebra, extents);
  if (is_free && count->high > MAX_EXTENT)
    require_few_elements(im, extents, count);
}

/* The values of `position` at the two corners between which it stays, or none. */
static Exprs extremes_of(Arena *arena, Expr position, View view) {
  Exprs variables = {}, first = {}, last = {};
  int of_unknown_sign = 0;
  EACH (variable, view.at) {
    if (expr_is_constant(variable) || !expr_depends_on(position, variable))
      continue;
    Expr slope = expr_slope(position, variable);
    if (!slope)
      return (Exprs){};
    of_unknown_sign += slope->low < 0 && slope->high > 0;
    Expr ends[] = {expr_constant(position->algebra, 0),
                   expr_plus(view.extents.at[INDEX(variable)], -1)};
    PUSH(arena, variables, variable);
    PUSH(arena, first, ends[slope->low < 0]);
    PUSH(arena, last, ends[slope->low >= 0]);
  }
  Exprs extremes = {};
  if (of_unknown_sign == 0 || variables.count == 1)
    EXTEND(
        arena, extremes,
        EXPRS(expr_replace(position, variables, first), expr_replace(position, variables, last)));
  return extremes;
}

/* Corners say nothing if the way between them wraps around, as a stride of 2^62 does in four steps.
 */
static Expr does_not_wrap(Expr position, View view) {
  Algebra *algebra = position->algebra;
  Expr holds = expr_constant(algebra, 1), one = holds, most = expr_constant(algebra, MAX_EXTENT);
  EACH (variable, view.at) {
    Expr slope = expr_is_constant(variable) ? variable : expr_slope(position, variable);
    Expr steps = expr_plus(view.extents.at[INDEX(variable)], -1);
    Expr span = expr_mul(slope, expr_min(expr_max(steps, one), most));
    if (span->low > -UNBOUNDED && span->high < UNBOUNDED)
      continue;
    Expr backwards = expr_times(expr_max(slope, expr_times(most, -2)), -1);
    Expr room = expr_div(most, expr_max(expr_max(slope, backwards), one));
    holds = expr_and(holds, expr_nonnegative(expr_sub(room, steps)));
  }
  return holds;
}

static Expr is_empty(Algebra *algebra, Exprs extents) {
  Expr empty = expr_constant(algebra, 0);
  EACH (extent, extents)
    empty = expr_or(empty, expr_less(extent, expr_constant(algebra, 1)));
  return empty;
}

View require_in_range(Importer *im, View view, Exprs bounds) {
  if (has_no_elements(view.extents))
    return view;
  Expr inside = view.valid;
  EACH (extent, bounds) {
    Expr position = view.index.at[INDEX(extent)], within = expr_within(position, extent);
    if (expr_is(within, 1))
      continue;
    Exprs ends = expr_is(view.valid, 1) ? extremes_of(im->arena, position, view) : (Exprs){};
    if (ends.count == 0)
      inside = expr_and(inside, within);
    else
      require(im,
              expr_or(is_empty(im->algebra, view.extents),
                      expr_and(all_within(im->algebra, ends, EXPRS(extent, extent)),
                               does_not_wrap(position, view))),
              format(im->arena, "its indices to stay inside axis %d", INDEX(extent)));
  }
  if (inside == view.valid)
    return view;
  View fine = view;
  fine.valid = expr_or(expr_not(view.valid), inside);
  ktensor_check(im->b, ktensor_mask(im->b, fine),
                string_attr(im->cx, message_for(im, "its indices to stay inside the tensor")));
  view.valid = inside;
  if (IS_NULL(view.fill))
    view.fill = zero_of(im->b, element_of(type_of(view.source)));
  return view;
}

/* Arguments */

static bool is_size_or_constant(Value value) {
  int64_t constant;
  return is_argument_size(producer(value)) || (match_int(value, &constant) && constant >= 0);
}

/* `entry` is where the assertions of the entry go. */
static void unify_sizes(Builder *entry, Op assertion, Value size, Value kept) {
  entry->location = location_of(assertion);
  if (!IS_NULL(constant_of(kept))) {
    Builder top = builder_before(entry->cx, mlirBlockGetFirstOperation(entry->block));
    kept = constant(&top, type_of(kept), constant_of(kept));
  }
  Op comparison = producer(compare_ints(entry, EQ, size, kept));
  build_assertion(entry, result(comparison, 0), attr_of(assertion, "msg"));
  mlirValueReplaceAllUsesExcept(size, kept, 1, &comparison);
}

void unify_argument_sizes(Context *cx, Op function) {
  Op first = mlirBlockGetFirstOperation(body_of(function, 0));
  while (is_argument_size(first) || kind_of(first) == ARITH_CONSTANT)
    first = next_op(first);
  Builder entry = builder_before(cx, first);
  Ops moved = {};
  for (Op op = first; !IS_NULL(op); op = next_op(op)) {
    Op equal = kind_of(op) == CF_ASSERT ? producer_if(operand(op, 0), ARITH_CMPI) : NO_OP;
    if (IS_NULL(equal) || int_of(equal, "predicate", NE) != EQ)
      continue;
    Value a = operand(equal, 0), b = operand(equal, 1);
    bool is_size[] = {is_argument_size(producer(a)), is_argument_size(producer(b))};
    if (!is_size_or_constant(a) || !is_size_or_constant(b) || !(is_size[0] || is_size[1]))
      continue;
    bool keep_a =
        !is_size[0] || (is_size[1] && mlirOperationIsBeforeInBlock(producer(a), producer(b)));
    if (!SAME(a, b))
      unify_sizes(&entry, op, keep_a ? b : a, keep_a ? a : b);
    PUSH(cx->arena, moved, op);
  }
  EACH (op, moved)
    erase_op(op);
}
