/* A stable sort, as a few kernels that each merge many sorted runs into one. A key's new place is
 * the sum, over those runs, of the keys that go before it, which a binary search counts. The first
 * kernel merges runs of one key. Each place is written once, so no threads need to meet. */

#include "schedule/spread.h"

enum { QUICK_PROBES = 1 << 22 }; /* that take no longer than another launch */

Type type_for_count(Context *cx, Expr count) {
  return int_type(cx, count->high < INT32_MAX || !machine_has(cx->machine, HAS_INT64) ? 32 : 64);
}

Expr index_up_to(Builder *b, Value integer, Expr most) {
  Expr index = read_expr(most->algebra, resize_int(b, integer, index_type(b->cx)));
  return expr_max(expr_min(index, most), expr_constant(most->algebra, 0));
}

typedef struct {
  const Sort *sort;
  Kernel *kernel;
  Builder b;
  IndexWriter *writer;
  Expr row;    /* its offset */
  int64_t run; /* a power of two */
  Expr start;  /* of the run that is searched */
} Merge;

static Value condition(Merge *m, Expr expr) { return write_condition(m->writer, &m->b, expr); }
static Value integer(Merge *m, Expr expr, Type type) {
  return resize_int(&m->b, write_index(m->writer, &m->b, expr), type);
}

static Value load_at(Merge *m, Value buffer, Expr at) {
  return kloop_load(&m->b, buffer, write_index(m->writer, &m->b, expr_add(m->row, at)),
                    condition(m, expr_less(at, m->sort->length)));
}

static Value store_at(Merge *m, Value value, Expr at, Expr mask) {
  Value buffer = new_temporary(m->kernel, type_of(value), expr_mul(m->sort->rows, m->sort->length));
  kloop_store(&m->b, value, buffer, write_index(m->writer, &m->b, expr_add(m->row, at)),
              condition(m, mask));
  return buffer;
}

/* How many keys of the run are under `limit`. Steps halve down to 1, and a last one ends it. */
static Value count_below(Merge *m, Value limit) {
  Builder *b = &m->b;
  Algebra *algebra = m->row->algebra;
  Type type = type_for_count(b->cx, m->sort->length);
  Value count = zero_of(b, type);
  for (int64_t left = m->run; left; left /= 2) {
    int64_t step = max_of(left / 2, 1);
    Expr passed = left == m->run ? expr_constant(algebra, 0)
                                 : index_up_to(b, count, expr_constant(algebra, m->run - step));
    Expr at = expr_plus(expr_add(m->start, passed), step - 1);
    Value is_below = compare_ints(b, SLT, load_at(m, m->sort->keys, at), limit);
    is_below =
        choose(b, condition(m, expr_less(at, m->sort->length)), is_below, bool_constant(b, false));
    count = choose(b, is_below, binary(b, ARITH_ADDI, count, int_constant(b, type, step)), count);
  }
  return count;
}

static Value total_along(Builder *b, Value term, Axis axis) {
  Type type = type_of(term);
  Op sum = BUILD(b, KLOOP_REDUCE, .operands = VALUES(term, zero_of(b, type), axis.value),
                 .results = TYPES(type), .regions = 1);
  Builder merge = add_block(b, sum, 0, TYPES(type, type));
  yield(&merge,
        VALUES(binary(&merge, ARITH_ADDI, argument(merge.block, 0), argument(merge.block, 1))));
  return result(sum, 0);
}

static void merge_runs(Kernel *old, Sort *sort, int64_t run, Expr ways, bool is_last) {
  Expr span = is_last ? sort->length : expr_times(ways, run);
  Expr groups = is_last ? expr_constant(old->algebra, 1) : expr_ceil_div(sort->length, span);
  Kernel *kernel =
      begin_spread_kernel(old, LIST_OF(Axes, Axis, {.extent = sort->rows}, {.extent = groups},
                                       {.extent = span}, {.extent = ways}));
  Axis way = kernel->axes.at[3];
  Expr first = expr_mul(kernel->axes.at[1].variable, span), within = kernel->axes.at[2].variable;
  Expr own = expr_add(first, within), ahead = expr_sub(within, expr_times(way.variable, run));
  Merge m = {sort,
             kernel,
             builder_at_end(old->cx, kernel->body, location_of(old->op)),
             copier_into(kernel).writer,
             expr_mul(kernel->axes.at[0].variable, sort->length),
             run,
             expr_add(first, expr_times(way.variable, run))};
  Builder *b = &m.b;
  Type type = type_for_count(b->cx, sort->length);
  Value key = load_at(&m, sort->keys, own);
  Value next = binary(b, ARITH_ADDI, key, int_constant(b, type_of(key), 1));
  Value is_earlier = condition(&m, expr_nonnegative(expr_plus(ahead, -run)));
  Value below = count_below(&m, is_last ? key : choose(b, is_earlier, next, key));
  Value through = is_last ? count_below(&m, next) : NO_VALUE;
  Value before = is_last ? choose(b, is_earlier, through, below) : below;
  if (run > 1)
    before = choose(b, condition(&m, expr_within(ahead, expr_constant(old->algebra, run))),
                    integer(&m, ahead, type), before);
  Value rank = total_along(b, before, way);
  Expr place = expr_add(first, index_up_to(b, rank, expr_plus(span, -1)));
  Expr inside = expr_less(own, sort->length);
  Value origin = run > 1 ? load_at(&m, sort->order, own) : integer(&m, own, type);
  sort->order = store_at(&m, origin, place, inside);
  if (is_last) {
    Value lower = total_along(b, below, way);
    Value equal = binary(b, ARITH_SUBI, total_along(b, through, way), lower);
    Value count = choose(b, compare_ints(b, EQ, rank, lower), equal, zero_of(b, type));
    sort->counts = store_at(&m, count, place, inside);
  } else {
    sort->keys = store_at(&m, key, place, inside);
  }
  yield(b, (Values){});
}

static int64_t ways_for(const Sort *sort, int64_t run) {
  int64_t ways = run == 1 ? 64 : 4;
  double probes = sort->points * (run == 1 ? 1 : 2 * __builtin_ctzll((uint64_t)run));
  while (ways < (run == 1 ? 2048 : 64) && 2 * probes * (double)ways <= QUICK_PROBES)
    ways *= 2;
  return ways;
}

/* Runs stop growing once a last kernel can merge all that there are likely to be. */
void sort_rows(Kernel *old, Sort *sort) {
  int64_t likely =
      expr_is_constant(sort->length) ? sort->length->constant : min_of(sort->length->high, 1 << 18);
  int64_t run = 1;
  for (int64_t ways; ceil_div(likely, run) > (ways = ways_for(sort, run)); run *= ways)
    merge_runs(old, sort, run, expr_constant(old->algebra, ways), false);
  merge_runs(old, sort, run, expr_ceil_div(sort->length, expr_constant(old->algebra, run)), true);
}
