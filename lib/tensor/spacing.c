/* Resizing computes its places in floats, which the index algebra cannot follow. Where they depend
 * on a position alone, they are worked out here, and if they are evenly spaced they become integer
 * arithmetic. A gather at them is then a plain load, with no check.
 *
 *   fptosi(max((sitofp(i) + 0.5) * 0.5 - 0.5, 0))    ->    max((i - 1) floordiv 2, 0) */
#include "tensor/tensor.h"

#include <math.h>

enum { LONGEST_TABLE = 1 << 14, MOST_OPS = 32, LONGEST_PERIOD = 64, LARGEST_PLACE = 1 << 24 };

/* The elements of a tensor that varies along one axis, or along none if it has one element. */
typedef struct {
  double *at; /* NULL if they are not known */
  int64_t count;
  int axis;
} Table;

typedef struct {
  Algebra *algebra;
  int budget; /* of ops */
} Tabulator;

static double entry(Table table, int64_t i) { return table.at[table.count > 1 ? i : 0]; }

/* Before rounding. NaN for an op that is not known here. */
static double exact_result(OpKind kind, double x, double y) {
  switch (kind) {
  case ARITH_ADDF:
  case ARITH_ADDI:
    return x + y;
  case ARITH_SUBF:
  case ARITH_SUBI:
    return x - y;
  case ARITH_MULF:
  case ARITH_MULI:
    return x * y;
  case ARITH_DIVF:
    return x / y;
  case ARITH_MAXIMUMF:
  case ARITH_MAXNUMF:
    return fmax(x, y);
  case ARITH_MINIMUMF:
  case ARITH_MINNUMF:
    return fmin(x, y);
  case MATH_FLOOR:
    return floor(x);
  case ARITH_FPTOSI:
    return trunc(x);
  case ARITH_EXTF:
  case ARITH_INDEX_CAST:
  case ARITH_SITOFP:
    return x;
  default:
    return NAN;
  }
}

/* Other users of the floats compute them at run time, so those must come out the same. A product
 * that may be contracted does so only if it is exact. */
static Table table_of_op(Arena *arena, Op op, Table x, Table y) {
  Type type = type_of(result(op, 0));
  if (!x.at || !y.at || (x.count > 1 && y.count > 1 && x.axis != y.axis) || bits_of(type) < 32 ||
      has_fastmath(op, "afn") || has_fastmath(op, "arcp"))
    return (Table){};
  Table table = x.count > 1 ? x : y;
  table.at = NEW(arena, double, table.count);
  OpKind kind = kind_of(op);
  bool is_single = is_float(type) && bits_of(type) == 32;
  bool must_be_exact = kind == ARITH_MULF && has_fastmath(op, "contract");
  for (int64_t i = 0; i < table.count; i++) {
    double exact = exact_result(kind, entry(x, i), entry(y, i));
    table.at[i] = is_single ? (float)exact : exact;
    bool is_odd = !(fabs(exact) < LARGEST_PLACE) || (exact != 0 && fabs(exact) * LARGEST_PLACE < 1);
    if (is_odd || (must_be_exact && fma(entry(x, i), entry(y, i), -table.at[i]) != 0))
      return (Table){};
  }
  return table;
}

static Table table_through_view(Algebra *algebra, Op op, Table source) {
  View view = read_view(algebra, op, point_in(algebra, shape_of(algebra, result(op, 0))));
  if (!source.at || source.count == 1 || !expr_is(view.valid, 1))
    return (Table){};
  source.axis = exprs_find(view.at, view.index.at[source.axis]);
  return source.axis >= 0 && expr_is(view.extents.at[source.axis], source.count) ? source
                                                                                 : (Table){};
}

static Table table_of_iota(Algebra *algebra, Op op) {
  Table table = {.axis = (int)int_of(op, "axis", 0)};
  Expr extent = shape_of(algebra, result(op, 0)).at[table.axis];
  if (!expr_is_constant(extent) || extent->constant < 2 || extent->constant > LONGEST_TABLE ||
      bits_of(type_of(result(op, 0))) < 32)
    return (Table){};
  table.count = extent->constant;
  table.at = NEW(algebra->arena, double, table.count);
  for (int64_t i = 0; i < table.count; i++)
    table.at[i] = (double)i;
  return table;
}

static Table table_of(Tabulator *t, Value value) {
  Arena *arena = t->algebra->arena;
  Op op = producer(value);
  Attr uniform = uniform_constant(value);
  if (!IS_NULL(uniform) && !is_bool(type_of(value)) && bits_of(type_of(value)) <= 64) {
    double *number = NEW(arena, double, 1);
    *number = is_float(type_of(value)) ? mlirFloatAttrGetValueDouble(uniform)
                                       : (double)mlirIntegerAttrGetValueInt(uniform);
    return (Table){isfinite(*number) ? number : nullptr, 1, -1};
  }
  if (IS_NULL(op) || !is_tensor(type_of(value)) || --t->budget < 0)
    return (Table){};
  if (kind_of(op) == KTENSOR_IOTA)
    return table_of_iota(t->algebra, op);
  if (kind_of(op) == KTENSOR_VIEW)
    return table_through_view(t->algebra, op, table_of(t, operand(op, 0)));
  if (effect_of(op) != ELEMENTWISE || operand_count(op) > 2)
    return (Table){};
  Table first = table_of(t, operand(op, 0));
  return table_of_op(arena, op, first,
                     operand_count(op) == 2 && first.at ? table_of(t, operand(op, 1)) : first);
}

/* (step * i + start) / period, rounded down and kept between the first entry and the last. */
typedef struct {
  int64_t step, start, period;
} Spacing;

static bool find_start(Table table, Spacing *spacing) {
  int64_t least = INT64_MIN, most = INT64_MAX;
  for (int64_t i = 0; i < table.count && least <= most; i++) {
    int64_t start = (int64_t)table.at[i] * spacing->period - spacing->step * i;
    if (i > 0 && table.at[i] < table.at[i - 1])
      return false;
    if (table.at[i] > table.at[0])
      least = max_of(least, start);
    if (table.at[i] < table.at[table.count - 1])
      most = min_of(most, start + spacing->period - 1);
  }
  spacing->start = least;
  return least <= most;
}

/* The shortest period that fits, or 0. */
static Spacing spacing_of(Table table) {
  double slope = (table.at[table.count - 1] - table.at[0]) / (double)(table.count - 1);
  for (int64_t period = 1; slope > 0 && period <= LONGEST_PERIOD; period++)
    EACH (more, INTS(0, 1)) {
      Spacing spacing = {(int64_t)(slope * (double)period) + more, 0, period};
      if (find_start(table, &spacing))
        return spacing;
    }
  return (Spacing){};
}

Value evenly_spaced(Builder *b, Algebra *algebra, Op conversion) {
  Value old = result(conversion, 0);
  Table table = table_of(&(Tabulator){algebra, MOST_OPS}, old);
  Spacing spacing = table.at ? spacing_of(table) : (Spacing){};
  if (!spacing.period)
    return NO_VALUE;
  const struct {
    OpKind kind;
    int64_t number;
  } steps[] = {{ARITH_MULI, spacing.step},
               {ARITH_ADDI, spacing.start},
               {ARITH_FLOORDIVSI, spacing.period},
               {ARITH_MAXSI, (int64_t)table.at[0]},
               {ARITH_MINSI, (int64_t)table.at[table.count - 1]}};
  Value place = ktensor_iota(b, shape_of(algebra, old), table.axis, int_type(b->cx, 64));
  for (int i = 0; i < COUNT(steps); i++)
    place = binary(b, steps[i].kind, place, uniform_integer(b, algebra, place, steps[i].number));
  return resize_int(b, place, element_of(type_of(old)));
}
