/* In the IR, index expressions are `arith` ops on `index` and `i1`. This reads and writes them. */
#pragma once

#include "index/expr.h"
#include "support/builder.h"

/* No extent, and no tensor's count of elements, is greater. */
constexpr int64_t MAX_EXTENT = INT64_C(1) << 48;

/* The expression of a scalar `index` or `i1`. A value that the algebra cannot see through is a
 * variable, bounded as far as its producer shows (a size, a loop's counter, a narrow integer).
 * The algebra remembers values by address: use a new one after erasing ops. */
Expr read_expr(Algebra *algebra, Value value);
Exprs read_exprs(Algebra *algebra, Values values);
/* What an `arith` op of two operands gives for these, or NULL if the algebra cannot say. */
Expr expr_of_binary(Op op, Expr a, Expr b);
/* Whether read_expr sees through the op that makes `value`. Constants count. */
bool is_index_arithmetic(Algebra *algebra, Value value);

/* Before it is first read: says that `value` is in [0, extent), or is equal to `expr`. */
Expr declare_below(Value value, Expr extent);
void declare_equal(Value value, Expr expr);

static inline Value variable_value(Expr variable) { return (Value){variable->name}; }

/* Writes each expression once, in the outermost block under `root` that has its operands. Calls
 * must come in program order. */
typedef struct {
  Block root;
  /* 0 computes on `index`. Otherwise comparisons and divisions use integers of `narrowest` bits
   * where their operands fit, and of `widest` bits where not. Vectors try 32 bits first. */
  int narrowest, widest;
  Map written;
  Attr no_wrap;
} IndexWriter;

IndexWriter index_writer(Arena *arena, Block root);
Value write_index(IndexWriter *writer, Builder *b, Expr expr);
Values write_indices(IndexWriter *writer, Builder *b, Exprs exprs);
Value write_condition(IndexWriter *writer, Builder *b, Expr expr);
/* As any integer type. The result is a vector if the value of one of its variables is. */
Value write_integer(IndexWriter *writer, Builder *b, Expr expr, Type type);
/* In the narrowest type that holds it, or in `bits` if that is less, which it is then known to fit.
 */
Value write_offset(IndexWriter *writer, Builder *b, Expr expr, int bits);
