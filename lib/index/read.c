/* From `arith` ops to expressions. */
#include "index/arith.h"
#include "index/node.h"

/* Past these an expression is more likely a hash than an index, and is left as the IR has it. */
enum { MAX_DEPTH = 48, MAX_TERMS = 64 };
constexpr int64_t MAX_UNBOUNDED_SCALE = INT64_C(1) << 32;

static bool is_readable(Type type) {
  return mlirTypeIsAIndex(type) || (mlirTypeIsAInteger(type) && is_bool(type));
}

static bool reads_operands(Op op) {
  if (IS_NULL(op) || effect_of(op) != ELEMENTWISE)
    return false;
  for (int i = 0; i < operand_count(op); i++)
    if (!is_readable(type_of(operand(op, i))))
      return false;
  return true;
}

static Expr read_comparison(IntPredicate predicate, Expr a, Expr b) {
  if (predicate >= ULT && (a->low < 0 || b->low < 0))
    return predicate == ULT && b->low >= 0 ? expr_within(a, b) : nullptr;
  switch (predicate >= ULT ? predicate - ULT + SLT : predicate) {
  case EQ:
    return expr_equal(a, b);
  case NE:
    return expr_not(expr_equal(a, b));
  case SLT:
    return expr_less(a, b);
  case SLE:
    return expr_nonnegative(expr_sub(b, a));
  case SGT:
    return expr_less(b, a);
  default:
    return expr_nonnegative(expr_sub(a, b));
  }
}

static Expr read_logic(OpKind kind, Expr a, Expr b) {
  if (kind == ARITH_XORI)
    return expr_is(b, 1) ? expr_not(a) : expr_is(a, 1) ? expr_not(b) : nullptr;
  return kind == ARITH_ANDI ? expr_and(a, b) : kind == ARITH_ORI ? expr_or(a, b) : nullptr;
}

/* The writer marks its own divisions, and guards their divisors with max(b, 1). */
static Expr read_divisor(Algebra *algebra, Op division) {
  Op guard = producer_if(operand(division, 1), ARITH_MAXSI);
  bool is_guarded = !IS_NULL(guard) && has_attr(guard, "guard");
  return read_expr(algebra, is_guarded ? operand(guard, 0) : operand(division, 1));
}

/* The writer's remainder of a number that may be negative is x - x / y * y. */
static Expr read_difference(Op op, Expr a, Expr b) {
  Op product = producer_if(operand(op, 1), ARITH_MULI);
  Op quotient = IS_NULL(product) ? NO_OP : producer_if(operand(product, 0), ARITH_FLOORDIVSI);
  if (IS_NULL(quotient) || !has_attr(quotient, "nonzero") ||
      !SAME(operand(quotient, 0), operand(op, 0)) ||
      !SAME(operand(quotient, 1), operand(product, 1)))
    return expr_sub(a, b);
  return expr_mod(a, read_divisor(a->algebra, quotient));
}

static Expr read_division(Op op, Expr a) {
  OpKind kind = kind_of(op);
  bool is_ours = has_attr(op, "nonzero");
  Expr b = read_divisor(a->algebra, op);
  bool rounds_down = kind == ARITH_FLOORDIVSI || kind == ARITH_CEILDIVSI || a->low >= 0;
  if (!is_ours && !(rounds_down && b->low >= 0 && b->high > 0))
    return nullptr;
  if (kind == ARITH_REMSI || kind == ARITH_REMUI)
    return expr_mod(a, b);
  return kind == ARITH_CEILDIVSI || kind == ARITH_CEILDIVUI ? expr_ceil_div(a, b) : expr_div(a, b);
}

static Expr read_arithmetic(Op op, Expr a, Expr b) {
  bool is_unsigned_too = a->low >= 0 && b->low >= 0;
  bool is_shift = expr_is_constant(b) && b->constant >= 0 && b->constant < 48;
  switch (kind_of(op)) {
  case ARITH_ADDI:
    return expr_add(a, b);
  case ARITH_SUBI:
    return read_difference(op, a, b);
  case ARITH_MULI:
    return expr_mul(a, b);
  case ARITH_DIVSI:
  case ARITH_DIVUI:
  case ARITH_FLOORDIVSI:
  case ARITH_CEILDIVSI:
  case ARITH_CEILDIVUI:
  case ARITH_REMSI:
  case ARITH_REMUI:
    return read_division(op, a);
  case ARITH_MINSI:
    return expr_min(a, b);
  case ARITH_MAXSI:
    return expr_max(a, b);
  case ARITH_MINUI:
    return is_unsigned_too ? expr_min(a, b) : nullptr;
  case ARITH_MAXUI:
    return is_unsigned_too ? expr_max(a, b) : nullptr;
  case ARITH_XORI:
    return expr_xor(a, b);
  case ARITH_SHLI:
    return is_shift ? expr_times(a, INT64_C(1) << b->constant) : nullptr;
  case ARITH_SHRSI:
    return is_shift ? expr_over(a, INT64_C(1) << b->constant) : nullptr;
  case ARITH_CMPI:
    return read_comparison((IntPredicate)int_of(op, "predicate", 0), a, b);
  default:
    return nullptr;
  }
}

static bool is_tame(Expr a) {
  if (a->depth > MAX_DEPTH || a->terms.count > MAX_TERMS || !is_bounded(a->constant))
    return false;
  if (is_bounded(a->low) && is_bounded(a->high))
    return true;
  /* An index from data has no bounds, and may stand beside a digit with a huge step. */
  EACH (term, a->terms) {
    int64_t scale = gcd_of(term.scale, 0);
    if (scale > MAX_UNBOUNDED_SCALE &&
        max_of(max_of(term.of->high, -term.of->low), 1) >= UNBOUNDED / scale)
      return false;
  }
  return true;
}

Expr expr_of_binary(Op op, Expr a, Expr b) {
  bool on_bits = is_bool(type_of(operand(op, 0)));
  Expr seen = on_bits ? read_logic(kind_of(op), a, b) : read_arithmetic(op, a, b);
  return seen && is_tame(seen) ? seen : nullptr;
}

static Expr see_through(Algebra *algebra, Value value) {
  int64_t known;
  if (match_int(value, &known))
    return is_bounded(known) ? expr_constant(algebra, known) : nullptr;
  Op op = producer(value);
  if (!reads_operands(op) || result_count(op) != 1)
    return nullptr;
  Expr a = read_expr(algebra, operand(op, 0));
  if (operand_count(op) == 2)
    return expr_of_binary(op, a, read_expr(algebra, operand(op, 1)));
  return kind_of(op) == ARITH_INDEX_CASTUI && is_bool(type_of(operand(op, 0))) ? a : nullptr;
}

static Expr opaque(Algebra *algebra, Value value) {
  Op op = producer(value), owner = mlirBlockGetParentOperation(block_of(value));
  OpKind kind = kind_of(op);
  if (is_bool(type_of(value)))
    return expr_variable(algebra, value.ptr, 0, 1);
  if (kind == TENSOR_DIM)
    return expr_variable(algebra, value.ptr, 0, MAX_EXTENT);
  if (kind == KLOOP_STRIDE)
    return expr_variable(algebra, value.ptr, -MAX_EXTENT, MAX_EXTENT);
  if ((kind == ARITH_INDEX_CAST || kind == ARITH_INDEX_CASTUI) &&
      bits_of(type_of(operand(op, 0))) < 62) {
    int64_t size = INT64_C(1) << bits_of(type_of(operand(op, 0)));
    int64_t low = kind == ARITH_INDEX_CAST ? -size / 2 : 0;
    return expr_variable(algebra, value.ptr, low, low + size - 1);
  }
  if (kind_of(owner) == SCF_FOR && SAME(value, argument(block_of(value), 0))) {
    Expr from = read_expr(algebra, operand(owner, 0)), to = read_expr(algebra, operand(owner, 1));
    return from->low >= 0
               ? expr_below(value.ptr, to)
               : expr_variable(algebra, value.ptr, from->low, max_of(from->low, to->high));
  }
  return expr_variable(algebra, value.ptr, -UNBOUNDED, UNBOUNDED);
}

/* Operands are read from a stack, since a chain of ops can be longer than recursion allows. */
Expr read_expr(Algebra *algebra, Value value) {
  Values pending = VALUES(value);
  while (pending.count) {
    Value next = LAST(pending);
    int waiting = pending.count;
    if (!map_get(&algebra->values, next.ptr)) {
      Op op = producer(next);
      for (int i = 0, count = reads_operands(op) ? operand_count(op) : 0; i < count; i++)
        if (!map_get(&algebra->values, operand(op, i).ptr))
          PUSH(algebra->arena, pending, operand(op, i));
      if (pending.count > waiting)
        continue;
      Expr seen = see_through(algebra, next);
      map_put(&algebra->values, next.ptr, seen ? seen : opaque(algebra, next));
    }
    pending.count--;
  }
  return map_get(&algebra->values, value.ptr);
}

Exprs read_exprs(Algebra *algebra, Values values) {
  Exprs exprs = {};
  EACH (value, values)
    PUSH(algebra->arena, exprs, read_expr(algebra, value));
  return exprs;
}

bool is_index_arithmetic(Algebra *algebra, Value value) {
  return is_readable(type_of(value)) && !IS_NULL(producer(value)) &&
         read_expr(algebra, value)->name != value.ptr;
}

Expr declare_below(Value value, Expr extent) {
  Expr variable = expr_below(value.ptr, extent);
  declare_equal(value, variable);
  return variable;
}

void declare_equal(Value value, Expr expr) { map_put(&expr->algebra->values, value.ptr, expr); }
