/* From expressions to `arith` ops. Each op goes as far out of the loops as its operands allow, and
 * sums add their outermost terms first, so the result needs no hoisting afterwards. */
#include "index/arith.h"
#include "index/node.h"

IndexWriter index_writer(Arena *arena, Block root) {
  return (IndexWriter){.root = root, .written = {.arena = arena}};
}

/* Branches keep their own work. */
static Builder hoisted(IndexWriter *w, Builder *b, Values operands) {
  Builder out = *b;
  while (!SAME(out.block, w->root)) {
    Op owner = mlirBlockGetParentOperation(out.block);
    bool stays = !has_prefix(owner, "scf.") || (operands.count && kind_of(owner) != SCF_FOR);
    EACH (used, operands)
      stays |= SAME(block_of(used), out.block);
    if (stays)
      break;
    out.block = mlirOperationGetBlock(owner);
    out.before = owner;
  }
  return out;
}

typedef struct {
  int64_t kind, number;
  const void *x, *y;
} Key;

static Value recall(IndexWriter *w, Builder *b, Key key) {
  Value value = {map_find(&w->written, &key, sizeof key)};
  return !IS_NULL(value) && is_within(b->block, block_of(value)) ? value : NO_VALUE;
}

static Value remember(IndexWriter *w, Key key, Value value) {
  *map_slot(&w->written, &key, sizeof key) = (void *)value.ptr;
  return value;
}

static Value number(IndexWriter *w, Builder *b, Type type, int64_t value) {
  Key key = {ARITH_CONSTANT, value, type.ptr, nullptr};
  Value known = recall(w, b, key);
  if (!IS_NULL(known))
    return known;
  Builder out = hoisted(w, b, (Values){});
  return remember(w, key, int_constant(&out, type, value));
}

static Value cast(IndexWriter *w, Builder *b, Value x, Type type) {
  if (SAME(type_of(x), type))
    return x;
  Key key = {ARITH_INDEX_CAST, 0, x.ptr, type.ptr};
  Value known = recall(w, b, key);
  if (!IS_NULL(known))
    return known;
  Type element = element_of(type);
  if (is_vector(type) && !is_vector(type_of(x))) {
    x = cast(w, b, x, element);
    Builder out = hoisted(w, b, VALUES(x));
    return remember(w, key, splat(&out, x, lanes_of(type)));
  }
  Builder out = hoisted(w, b, VALUES(x));
  if (is_bool(type_of(x)))
    return remember(w, key,
                    convert(&out, is_index(type) ? ARITH_INDEX_CASTUI : ARITH_EXTUI, x, element));
  return remember(w, key, resize_int(&out, x, element));
}

/* `detail` is a comparison's predicate. For other ops it only keeps marked ones apart. */
static Value apply(IndexWriter *w, Builder *b, OpKind kind, int detail, Value x, Value y) {
  Type type = type_of(is_vector(type_of(x)) ? x : y);
  x = cast(w, b, x, type);
  y = cast(w, b, y, type);
  Key key = {kind, detail, x.ptr, y.ptr};
  Value known = recall(w, b, key);
  if (!IS_NULL(known))
    return known;
  Builder out = hoisted(w, b, VALUES(x, y));
  return remember(w, key,
                  kind == ARITH_CMPI ? compare_ints(&out, (IntPredicate)detail, x, y)
                                     : binary(&out, kind, x, y));
}

static Value apply_number(IndexWriter *w, Builder *b, OpKind kind, int detail, Value x, int64_t y) {
  return apply(w, b, kind, detail, x, number(w, b, type_of(x), y));
}

static Value marked(Builder *b, Value value, const char *mark) {
  set_attr(producer(value), mark, unit_attr(b->cx));
  return value;
}

static bool fits_32_bits(Expr a) { return a->low > INT32_MIN && a->high < INT32_MAX; }

static bool varies_by_lane(Expr a) {
  EACH (variable, a->variables)
    if (is_vector(type_of(variable_value(variable))))
      return true;
  return false;
}

/* An integer type that holds all of `parts`. */
static Type type_for(IndexWriter *w, Builder *b, Exprs parts) {
  if (!w->narrowest)
    return index_type(b->cx);
  bool fit = true, vector = false;
  EACH (part, parts) {
    fit &= fits_32_bits(part);
    vector |= varies_by_lane(part);
  }
  return int_type(b->cx, !fit ? w->widest : vector ? 32 : w->narrowest);
}

static int nesting_of(Value value) {
  int depth = is_vector(type_of(value)) ? 1000 : 0;
  for (Block block = block_of(value); !IS_NULL(block); block = block_around(block))
    depth++;
  return depth;
}

/* Joins values by an associative op, outermost first and vectors last. */
static Value join(IndexWriter *w, Builder *b, OpKind kind, Values parts) {
  Value whole = NO_VALUE;
  while (parts.count) {
    int first = 0;
    EACH (part, parts)
      first = nesting_of(part) < nesting_of(parts.at[first]) ? INDEX(part) : first;
    whole = IS_NULL(whole) ? parts.at[first] : apply(w, b, kind, 0, whole, parts.at[first]);
    for (parts.count--; first < parts.count; first++)
      parts.at[first] = parts.at[first + 1];
  }
  return whole;
}

static Value write_terms(IndexWriter *w, Builder *b, OpKind kind, Expr a, Type type) {
  Values parts = {};
  EACH (term, a->terms) {
    Value part = write_integer(w, b, term.of, type);
    PUSH(b->arena, parts,
         term.scale == 1 ? part : apply_number(w, b, ARITH_MULI, 0, part, term.scale));
  }
  return join(w, b, kind, parts);
}

/* The constant comes last, where it can fold into an address. */
static Value write_sum(IndexWriter *w, Builder *b, Expr a) {
  if (!a->constant)
    return write_terms(w, b, ARITH_ADDI, a, type_for(w, b, EXPRS(a)));
  Expr rest = expr_plus(a, -a->constant);
  Type type = type_for(w, b, EXPRS(a, rest));
  Value sum = apply_number(w, b, ARITH_ADDI, 0, write_integer(w, b, rest, type), a->constant);
  if (bits_of(type) == 32 && fits_32_bits(a) && fits_32_bits(rest)) {
    w->no_wrap = IS_NULL(w->no_wrap) ? parsed_attr(b->cx, "#arith.overflow<nsw>") : w->no_wrap;
    set_attr(producer(sum), "overflowFlags", w->no_wrap);
  }
  return sum;
}

static Value write_division(IndexWriter *w, Builder *b, Expr a, Value x, Value y) {
  Expr divisor = second_of(a);
  bool is_quotient = a->kind == EXPR_DIV;
  if (w->narrowest && expr_is_constant(divisor) && is_power_of_two(divisor->constant))
    return is_quotient
               ? apply_number(w, b, ARITH_SHRSI, 0, x, __builtin_ctzll((uint64_t)divisor->constant))
               : apply_number(w, b, ARITH_ANDI, 0, x, divisor->constant - 1);
  if (divisor->low < 1)
    y = marked(b, apply_number(w, b, ARITH_MAXSI, 1, y, 1), "guard");
  if (first_of(a)->low >= 0)
    return marked(b, apply(w, b, is_quotient ? ARITH_DIVUI : ARITH_REMUI, 0, x, y), "nonzero");
  Value quotient = marked(b, apply(w, b, ARITH_FLOORDIVSI, 0, x, y), "nonzero");
  return is_quotient ? quotient
                     : apply(w, b, ARITH_SUBI, 0, x, apply(w, b, ARITH_MULI, 0, quotient, y));
}

static Value write_pair(IndexWriter *w, Builder *b, Expr a) {
  Type type = type_for(w, b, EXPRS(first_of(a), second_of(a)));
  Value x = write_integer(w, b, first_of(a), type), y = write_integer(w, b, second_of(a), type);
  if (a->kind == EXPR_DIV || a->kind == EXPR_MOD)
    return write_division(w, b, a, x, y);
  return apply(w, b,
               a->kind == EXPR_MIN   ? ARITH_MINSI
               : a->kind == EXPR_MAX ? ARITH_MAXSI
                                     : ARITH_XORI,
               0, x, y);
}

/* Data and scalar arguments, unlike sizes and their products, may lie at the ends of 64 bits. */
static bool may_be_extreme(Expr a) {
  EACH (variable, a->variables)
    if (!is_bounded(variable->low))
      return !is_bounded(a->low) || !is_bounded(a->high);
  return false;
}

/* The sum of the terms of one sign that may be extreme, without that sign. */
static Expr extreme_terms(Expr a, int64_t sign) {
  Expr sum = expr_constant(a->algebra, 0);
  EACH (term, expr_terms(a))
    if ((term.scale < 0) == (sign < 0) && may_be_extreme(term.of))
      sum = expr_add(sum, expr_times(expr_times(term.of, term.scale), sign));
  return sum;
}

static Value write_order(IndexWriter *w, Builder *b, IntPredicate predicate, Expr x, Expr y) {
  Type type = type_for(w, b, EXPRS(x, y));
  Value left = write_integer(w, b, x, type);
  return apply(w, b, ARITH_CMPI, (int)predicate, left, write_integer(w, b, y, type));
}

/* Compares with the constant, so that unrolled copies share the rest. Extreme terms stay apart from
 * the others instead, since their difference could overflow. */
static Value write_comparison(IndexWriter *w, Builder *b, Expr a) {
  Expr added = extreme_terms(a, 1), taken = extreme_terms(a, -1);
  if (!expr_is(taken, 0)) {
    Expr others = expr_add(a, taken);
    return others == added ? write_order(w, b, SGE, added, taken)
                           : write_order(w, b, SLT, taken, expr_plus(others, 1));
  }
  if (!expr_is(added, 0))
    return write_order(w, b, SGE, added, expr_sub(added, a));
  bool flips = LAST(expr_terms(a)).scale < 0;
  Expr rest = expr_times(expr_plus(a, -a->constant), flips ? -1 : 1);
  Expr limit = expr_constant(a->algebra, flips ? a->constant + 1 : -a->constant);
  return write_order(w, b, flips ? SLT : SGE, rest, limit);
}

/* In whichever type suits it: `i1` for a condition. */
static Value write_node(IndexWriter *w, Builder *b, Expr a) {
  Type bit = int_type(b->cx, 1);
  switch (a->kind) {
  case EXPR_VARIABLE:
    return variable_value(a);
  case EXPR_SUM:
    return write_sum(w, b, a);
  case EXPR_PRODUCT:
    return write_terms(w, b, ARITH_MULI, a, type_for(w, b, EXPRS(a)));
  case EXPR_NONNEGATIVE:
    return write_comparison(w, b, first_of(a));
  case EXPR_AND:
    return write_terms(w, b, ARITH_ANDI, a, bit);
  case EXPR_NOT:
    return apply_number(w, b, ARITH_XORI, 0, write_condition(w, b, first_of(a)), 1);
  default:
    return write_pair(w, b, a);
  }
}

Value write_integer(IndexWriter *w, Builder *b, Expr expr, Type type) {
  if (expr_is_constant(expr))
    return number(w, b, type, expr->constant);
  Key key = {OTHER_OP, 0, expr, nullptr};
  Value value = recall(w, b, key);
  if (IS_NULL(value))
    value = remember(w, key, write_node(w, b, expr));
  return cast(w, b, value, with_element(type_of(value), type));
}

Value write_index(IndexWriter *w, Builder *b, Expr expr) {
  return write_integer(w, b, expr, type_for(w, b, EXPRS(expr)));
}

Values write_indices(IndexWriter *w, Builder *b, Exprs exprs) {
  Values values = {};
  EACH (expr, exprs)
    PUSH(b->arena, values, write_index(w, b, expr));
  return values;
}

Value write_condition(IndexWriter *w, Builder *b, Expr expr) {
  return write_integer(w, b, expr, int_type(b->cx, 1));
}

Value write_offset(IndexWriter *w, Builder *b, Expr expr, int bits) {
  Type type = type_for(w, b, EXPRS(expr));
  return write_integer(w, b, expr, bits < bits_of(type) ? int_type(b->cx, bits) : type);
}
