/* `arith` and `math` ops on integers, and the entry for all scalar ops. Integers are exact unless
 * they come from a float near a tie: an op is then tried on each candidate, or, if there are many,
 * may give anything. So may an op whose result is poison. */
#include "reference/cell.h"

#include "support/builder.h"

enum { MOST_CANDIDATES = 8 };

static uint64_t unsigned_of(const Format *format, int64_t x) {
  return (uint64_t)x & (UINT64_MAX >> (64 - format->bits));
}

static bool compare(IntPredicate predicate, int64_t a, int64_t b) {
  switch (predicate) {
  case EQ:
    return a == b;
  case NE:
    return a != b;
  case SLT:
    return a < b;
  case SLE:
    return a <= b;
  case SGT:
    return a > b;
  case SGE:
    return a >= b;
  case ULT:
    return (uint64_t)a < (uint64_t)b;
  case ULE:
    return (uint64_t)a <= (uint64_t)b;
  case UGT:
    return (uint64_t)a > (uint64_t)b;
  default:
    return (uint64_t)a >= (uint64_t)b;
  }
}

static uint64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t product = 1, square = (uint64_t)base;
  for (uint64_t rest = (uint64_t)exponent; rest; rest >>= 1, square *= square)
    product *= rest & 1 ? square : 1;
  return product;
}

static bool is_poison(const Operation *op, int64_t a, int64_t b) {
  switch (op->kind) {
  case ARITH_DIVSI:
  case ARITH_CEILDIVSI:
  case ARITH_FLOORDIVSI:
  case ARITH_REMSI:
    return b == 0 || (b == -1 && a == any_cell(&op->in).least);
  case ARITH_DIVUI:
  case ARITH_CEILDIVUI:
  case ARITH_REMUI:
    return b == 0;
  case ARITH_SHLI:
  case ARITH_SHRSI:
  case ARITH_SHRUI:
    return unsigned_of(&op->in, b) >= (uint64_t)op->in.bits;
  case MATH_IPOWI:
    return a == 0 && b < 0;
  default:
    return false;
  }
}

/* The result's bits, and perhaps more. */
static uint64_t evaluate(const Operation *op, int64_t a, int64_t b) {
  uint64_t x = unsigned_of(&op->in, a), y = unsigned_of(&op->in, b);
  int bits = op->in.bits;
  switch (op->kind) {
  case ARITH_ADDI:
    return x + y;
  case ARITH_SUBI:
    return x - y;
  case ARITH_MULI:
    return x * y;
  case ARITH_ANDI:
    return x & y;
  case ARITH_ORI:
    return x | y;
  case ARITH_XORI:
    return x ^ y;
  case ARITH_SHLI:
    return x << y;
  case ARITH_SHRSI:
    return (uint64_t)(a >> y);
  case ARITH_SHRUI:
    return x >> y;
  case ARITH_DIVSI:
    return (uint64_t)(a / b);
  case ARITH_REMSI:
    return (uint64_t)(a % b);
  case ARITH_FLOORDIVSI:
    return (uint64_t)(a / b - (a % b && (a < 0) != (b < 0)));
  case ARITH_CEILDIVSI:
    return (uint64_t)(a / b + (a % b && (a < 0) == (b < 0)));
  case ARITH_DIVUI:
    return x / y;
  case ARITH_REMUI:
    return x % y;
  case ARITH_CEILDIVUI:
    return x / y + (x % y != 0);
  case ARITH_MAXSI:
    return a > b ? x : y;
  case ARITH_MINSI:
    return a < b ? x : y;
  case ARITH_MAXUI:
    return x > y ? x : y;
  case ARITH_MINUI:
    return x < y ? x : y;
  case ARITH_CMPI:
    return compare((IntPredicate)op->variant, a, b);
  case ARITH_EXTUI:
  case ARITH_INDEX_CASTUI:
    return x;
  case ARITH_ADDUI_EXTENDED:
    return op->variant ? (uint64_t)(((__uint128_t)x + y) >> bits) : x + y;
  case ARITH_MULUI_EXTENDED:
    return (uint64_t)((__uint128_t)x * y >> (op->variant * bits));
  case ARITH_MULSI_EXTENDED:
    return (uint64_t)((__int128_t)a * b >> (op->variant * bits));
  case MATH_ABSI:
    return a < 0 ? -x : x;
  case MATH_CTLZ:
    return (uint64_t)(x ? __builtin_clzll(x) - (64 - bits) : bits);
  case MATH_CTTZ:
    return (uint64_t)(x ? __builtin_ctzll(x) : bits);
  case MATH_CTPOP:
    return (uint64_t)__builtin_popcountll(x);
  case MATH_IPOWI:
    return power(a, b);
  default:
    return (uint64_t)a;
  }
}

/* Bits that a double lacks leave a trace in its last, so that a second rounding is right. */
static double to_float(const Operation *op, int64_t a) {
  bool is_negative = op->kind == ARITH_SITOFP && a < 0;
  uint64_t x = is_negative ? -(uint64_t)a : unsigned_of(&op->in, a);
  if (op->out.bits < 64 && x >> 53 && x & 0x7FF)
    x = (x & ~(uint64_t)0x7FF) | 0x800;
  return is_negative ? -(double)x : (double)x;
}

static Cell convert_to_float(const Operation *op, Cell x) {
  if (op->kind == ARITH_UITOFP && x.least < 0 && x.most >= 0)
    x = (Cell){.least = 0, .most = -1};
  return cell_round(&op->out, (Cell){.low = to_float(op, x.least), .high = to_float(op, x.most)});
}

static Cell apply_at(const Operation *op, int64_t a, int64_t b) {
  return is_poison(op, a, b) ? any_cell(&op->out)
                             : int_cell(format_wrap(&op->out, evaluate(op, a, b)));
}

static Cell apply_to_integers(const Operation *op, Cell a, Cell b) {
  if (op->out.precision)
    return convert_to_float(op, a);
  uint64_t more_a = (uint64_t)a.most - (uint64_t)a.least;
  uint64_t more_b = (uint64_t)b.most - (uint64_t)b.least;
  if (more_a >= MOST_CANDIDATES || more_b >= MOST_CANDIDATES)
    return any_cell(&op->out);
  Cell hull = apply_at(op, a.least, b.least);
  for (int i = 0; i <= (int)more_a; i++)
    for (int j = !i; j <= (int)more_b; j++)
      hull = cell_union(&op->out, hull, apply_at(op, a.least + i, b.least + j));
  return hull;
}

static bool may_be_zero(const Operation *op, Cell x) {
  x = op->flushes ? cell_flushed(&op->out, x) : x;
  return x.low <= 0 && x.high >= 0;
}

static Cell select_cell(const Operation *op, const Cell *x) {
  /* Where zeros tie, the order picks the sign. */
  bool zeros_tie =
      op->reordered && op->out.precision && may_be_zero(op, x[1]) && may_be_zero(op, x[2]);
  Cell chosen =
      cell_is_point(x[0]) && !zeros_tie ? x[x[0].least ? 1 : 2] : cell_union(&op->out, x[1], x[2]);
  /* A driver may make a minimum or a maximum of it, which is arithmetic. */
  return op->flushes && op->out.precision ? cell_flushed(&op->out, chosen) : chosen;
}

static Cell bitcast_cell(const Operation *op, Cell x) {
  if (!cell_is_point(x) || (op->flushes && op->in.precision && fabs(x.low) < op->in.least_normal))
    return any_cell(&op->out);
  return cell_from_bits(&op->out, op->in.precision ? format_encode(&op->in, x.low)
                                                   : unsigned_of(&op->in, x.least));
}

Cell apply_operation(const Operation *op, const Cell *operands) {
  Cell cell = op->kind == ARITH_SELECT    ? select_cell(op, operands)
              : op->kind == ARITH_BITCAST ? bitcast_cell(op, operands[0])
              : op->in.precision ? apply_to_floats(op, operands)
                                 : apply_to_integers(op, operands[0], operands[op->arity - 1]);
  unsigned kept = INHERITED | (op->is_term || op->kind == ARITH_EXTF ? SUBNORMAL : 0);
  for (int i = 0; i < op->arity; i++)
    cell.flags |= operands[i].flags & kept;
  return cell;
}
