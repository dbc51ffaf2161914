/* Making nodes unique, and working out what each knows about itself. */
#include "index/node.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>

Algebra algebra_in(Arena *arena) {
  return (Algebra){.arena = arena, .nodes = {.arena = arena}, .values = {.arena = arena}};
}

typedef struct {
  int64_t low, high;
} Range;

static int64_t clamp(int64_t bound) { return max_of(-UNBOUNDED, min_of(bound, UNBOUNDED)); }

static int64_t bound_product(int64_t a, int64_t b) {
  int64_t product;
  if (ckd_mul(&product, a, b))
    return (a < 0) == (b < 0) ? UNBOUNDED : -UNBOUNDED;
  return clamp(product);
}

static Range range_of(Expr a) { return (Range){a->low, a->high}; }

static Range range_sum(Range a, Range b) {
  bool has_low = a.low > -UNBOUNDED && b.low > -UNBOUNDED;
  bool has_high = a.high < UNBOUNDED && b.high < UNBOUNDED;
  return (Range){has_low ? clamp(min_of(a.low, UNBOUNDED - 1) + b.low) : -UNBOUNDED,
                 has_high ? clamp(a.high + b.high) : UNBOUNDED};
}

static Range range_product(Range a, Range b) {
  int64_t p = bound_product(a.low, b.low), q = bound_product(a.low, b.high);
  int64_t r = bound_product(a.high, b.low), s = bound_product(a.high, b.high);
  return (Range){min_of(min_of(p, q), min_of(r, s)), max_of(max_of(p, q), max_of(r, s))};
}

static Range range_quotient(Range a, Range b) {
  int64_t least = max_of(b.low, 1), greatest = max_of(b.high, 1);
  return (Range){a.low <= -UNBOUNDED ? a.low : floor_div(a.low, a.low < 0 ? least : greatest),
                 a.high >= UNBOUNDED ? a.high : floor_div(a.high, a.high < 0 ? greatest : least)};
}

static Range range_xor(Range a, Range b) {
  if (a.low < 0 || b.low < 0 || !is_bounded(a.high) || !is_bounded(b.high))
    return (Range){-UNBOUNDED, UNBOUNDED};
  int64_t ones = 0;
  while (ones < max_of(a.high, b.high))
    ones = 2 * ones + 1;
  return (Range){0, ones};
}

static Range pair_range(ExprKind kind, Range a, Range b) {
  switch (kind) {
  case EXPR_DIV:
    return range_quotient(a, b);
  case EXPR_MOD:
    return (Range){0, min_of(is_bounded(b.high) ? max_of(b.high - 1, 0) : UNBOUNDED,
                             a.low >= 0 ? a.high : UNBOUNDED)};
  case EXPR_MIN:
    return (Range){min_of(a.low, b.low), min_of(a.high, b.high)};
  case EXPR_MAX:
    return (Range){max_of(a.low, b.low), max_of(a.high, b.high)};
  default:
    return range_xor(a, b);
  }
}

static Range node_range(Expr node) {
  Range range = {clamp(node->constant), clamp(node->constant)};
  switch (node->kind) {
  case EXPR_CONSTANT:
  case EXPR_SUM:
    EACH (term, node->terms)
      range = range_sum(range, range_product(range_of(term.of), (Range){term.scale, term.scale}));
    return range;
  case EXPR_PRODUCT:
    range = (Range){1, 1};
    EACH (term, node->terms)
      range = range_product(range, range_of(term.of));
    return range;
  case EXPR_NONNEGATIVE:
  case EXPR_AND:
  case EXPR_NOT:
    return (Range){0, 1};
  default:
    return pair_range(node->kind, range_of(first_of(node)), range_of(second_of(node)));
  }
}

static int64_t multiple_of_product(int64_t a, int64_t b) {
  return is_bounded(bound_product(a, b)) ? a * b : b;
}

static int64_t node_multiple(Expr node) {
  int64_t multiple = node->kind == EXPR_PRODUCT ? 1 : gcd_of(node->constant, 0);
  if (node->kind == EXPR_DIV || node->kind >= EXPR_NONNEGATIVE)
    return 1;
  EACH (term, node->terms)
    multiple = node->kind == EXPR_PRODUCT
                   ? multiple_of_product(multiple, term.of->multiple)
                   : gcd_of(multiple, multiple_of_product(term.scale, term.of->multiple));
  return node->kind == EXPR_XOR ? multiple & -multiple : multiple;
}

static Exprs merge_variables(Arena *arena, Exprs a, Exprs b) {
  if (!a.count || !b.count)
    return a.count ? a : b;
  Exprs all = {NEW(arena, Expr, a.count + b.count), 0, 0};
  for (int i = 0, j = 0; i < a.count || j < b.count;) {
    bool from_a = j == b.count || (i < a.count && a.at[i]->id <= b.at[j]->id);
    Expr next = from_a ? a.at[i++] : b.at[j++];
    if (!all.count || LAST(all) != next)
      all.at[all.count++] = next;
  }
  return all;
}

static struct ExprNode *new_node(Algebra *algebra, ExprKind kind) {
  struct ExprNode *node = NEW(algebra->arena, struct ExprNode, 1);
  *node =
      (struct ExprNode){.kind = kind, .multiple = 1, .id = algebra->next_id++, .algebra = algebra};
  return node;
}

Expr intern(Algebra *algebra, ExprKind kind, int64_t constant, Terms terms) {
  int64_t key[2 + 2 * terms.count];
  key[0] = kind;
  key[1] = constant;
  EACH (term, terms) {
    key[2 + 2 * INDEX(term)] = term.of->id;
    key[3 + 2 * INDEX(term)] = term.scale;
  }
  void **slot = map_slot(&algebra->nodes, key, sizeof key);
  if (*slot)
    return *slot;
  struct ExprNode *node = new_node(algebra, kind);
  node->constant = constant;
  node->terms = (Terms){NEW(algebra->arena, Term, terms.count), terms.count, 0};
  EACH (term, terms) {
    node->terms.at[INDEX(term)] = term;
    node->depth = (int)max_of(node->depth, term.of->depth + 1);
    node->variables = merge_variables(algebra->arena, node->variables, term.of->variables);
  }
  Range range = node_range(node);
  node->low = range.low;
  node->high = range.high;
  node->multiple = node_multiple(node);
  bool is_known = kind != EXPR_CONSTANT && range.low == range.high && is_bounded(range.low);
  *slot = is_known ? (void *)expr_constant(algebra, range.low) : node;
  return *slot;
}

Expr intern_pair(ExprKind kind, Expr a, Expr b) {
  return intern(a->algebra, kind, 0, LIST_OF(Terms, Term, {a, 1}, {b, 1}));
}

Expr expr_constant(Algebra *algebra, int64_t value) {
  return intern(algebra, EXPR_CONSTANT, value, (Terms){});
}

static Expr variable(Algebra *algebra, const void *name, Range range, Expr extent) {
  if (range.low == range.high)
    return expr_constant(algebra, range.low);
  struct ExprNode *node = new_node(algebra, EXPR_VARIABLE);
  node->name = name;
  node->low = clamp(range.low);
  node->high = clamp(range.high);
  node->extent = extent;
  node->variables = (Exprs){NEW(algebra->arena, Expr, 1), 1, 0};
  node->variables.at[0] = node;
  return node;
}

Expr expr_variable(Algebra *algebra, const void *name, int64_t low, int64_t high) {
  return variable(algebra, name, (Range){low, high}, nullptr);
}

Expr expr_below(const void *name, Expr extent) {
  /* Under a dynamic extent it stays a variable, since what depends on it may not exist. */
  int64_t high =
      is_bounded(extent->high) ? max_of(extent->high - 1, !expr_is_constant(extent)) : UNBOUNDED;
  return variable(extent->algebra, name, (Range){0, high}, extent);
}

const char *expr_text(Expr a) {
  static const char *const joins[] = {
      [EXPR_SUM] = " + ",   [EXPR_PRODUCT] = " * ", [EXPR_DIV] = " / ", [EXPR_MOD] = " % ",
      [EXPR_MIN] = " min ", [EXPR_MAX] = " max ",   [EXPR_XOR] = " ^ ", [EXPR_AND] = " & "};
  Arena *arena = a->algebra->arena;
  if (a->kind == EXPR_CONSTANT)
    return format(arena, "%" PRId64, a->constant);
  if (a->kind == EXPR_VARIABLE)
    return format(arena, "v%d", a->id);
  if (a->kind == EXPR_NONNEGATIVE || a->kind == EXPR_NOT)
    return format(arena, a->kind == EXPR_NOT ? "!%s" : "(%s >= 0)", expr_text(first_of(a)));
  const char *text = "";
  EACH (term, a->terms) {
    const char *scale = term.scale == 1 ? "" : format(arena, "%" PRId64 " ", term.scale);
    text = format(arena, "%s%s%s%s", text, *text ? joins[a->kind] : "", scale, expr_text(term.of));
  }
  return a->constant ? format(arena, "(%s + %" PRId64 ")", text, a->constant)
                     : format(arena, "(%s)", text);
}
