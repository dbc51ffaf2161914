/* Dimensions that only one factor has are merged into rows and columns, and those that are summed
 * into terms. So batches, einsums and convolutions all become one product of two views. */
#include "schedule/matrix_problem.h"

enum {
  LEAST_TERMS = 8,
  LEAST_SIDE = 16,
  COSTLY = 8,             /* instructions for one element of an operand */
  WORTH_A_PASS = 1 << 24, /* products */
};

static bool is_outer_product(Product product) {
  AxisSet a = product.factors[0].axes, b = product.factors[1].axes;
  return (a & ~b) && (b & ~a) && named_axes(product.reduce) &&
         is_subset(named_axes(product.reduce), a & b);
}

static int64_t stride_of(const Problem *p, Factor factor, const Dim *dim) {
  Op load = main_load(p->kernel, factor.value);
  EACH (stream, p->survey->streams)
    if (SAME(stream.op, load))
      return stride_along(stream, dim);
  return 0;
}

bool runs_in_vectors(const Problem *p, Op load, Range range) {
  if (IS_NULL(load))
    return false;
  int64_t run = aligned_run(p->kernel, load, range.axes);
  return 2 * run * bytes_of(type_of(access_of(load).value)) >= p->survey->machine->vector_bytes &&
         (run > 1 || first_step(p->kernel, load, (int)LAST(range.axes)) == 1);
}

/* A window reads each element of its source many times, and so would its copy. */
static bool is_window(const Problem *p, Op load) {
  EACH (stream, p->survey->streams)
    if (SAME(stream.op, load))
      EACH (a, p->survey->dims)
        EACH (b, p->survey->dims)
          if (a != b && stride_along(stream, a) &&
              stride_along(stream, a) <= stride_along(stream, b) &&
              (double)stride_along(stream, b) <
                  (double)stride_along(stream, a) * (double)a->size / 2 &&
              expr_is_constant(a->extent))
            return true;
  return false;
}

static bool may_merge(Kernel *kernel, AxisSet axes) {
  EACH_OP (op, kernel->body) {
    AxisSet used = is_store(op) || is_check(op) ? op_axes(kernel, op) : named_axes(op);
    if ((used & axes) && !is_subset(axes, used))
      return false;
  }
  return true;
}

/* As many dimensions of `axes` as can merge, in the order of the factor's memory. */
static Range range_of(const Problem *p, Factor factor, AxisSet axes, const Dim *innermost) {
  Range range = {.size = 1, .is_static = true};
  for (;;) {
    const Dim *next = nullptr;
    EACH (dim, p->survey->dims)
      if ((dim->set & axes) && (!next || stride_of(p, factor, dim) < stride_of(p, factor, next)))
        next = dim;
    next = innermost && !range.set ? innermost : next;
    if (!next)
      return range;
    axes &= ~next->set;
    if (range.set && !may_merge(p->kernel, range.set | next->set))
      continue;
    Ints merged = SLICE(next->axes, 0, next->axes.count);
    EXTEND(p->kernel->arena, merged, range.axes);
    range = (Range){merged,
                    range.set | next->set,
                    min_of(range.size, INT32_MAX) * min_of(next->size, INT32_MAX),
                    range.is_static && expr_is_constant(next->extent),
                    range.in_loop || next->revisited,
                    extent_of_group(p->kernel, merged)->low};
  }
}

/* Windows over planes, as in NCHW, are misaligned along every dimension. They are repacked along
 * the outermost that they sum, so the terms must end with that. */
static const Dim *channels_of(const Problem *p, Factor factor, AxisSet summed) {
  Op load = producer(factor.value);
  const Dim *channels = nullptr;
  if (!is_load(load) || runs_in_vectors(p, load, range_of(p, factor, summed, nullptr)))
    return nullptr;
  EACH (dim, p->survey->dims)
    if ((dim->set & summed) &&
        dim->extent->multiple * bytes_of(type_of(factor.value)) %
                p->survey->machine->vector_bytes ==
            0 &&
        window_within(p->kernel, load, (int)LAST(dim->axes)))
      channels = dim;
  return channels;
}

static Range range_of_terms(const Problem *p, Factor a, Factor b, AxisSet summed) {
  const Dim *channels = channels_of(p, a, summed);
  return range_of(p, a, summed, channels ? channels : channels_of(p, b, summed));
}

static void add_factor(Problem *p, Flank *flank, Factor factor) {
  EACH (known, flank->factors)
    if (SAME(known.value, factor.value))
      return;
  PUSH(p->kernel->arena, flank->factors, factor);
}

/* Every product must have the same rows and columns. */
static bool add_product(Problem *p, Product product) {
  const Factor *factors = product.factors;
  AxisSet summed = named_axes(product.reduce);
  if (!p->products.count)
    for (int i = 0; i < 2; i++)
      p->flanks[i].range = range_of(p, factors[i], factors[i].axes & ~factors[1 - i].axes, nullptr);
  int first = !(factors[0].axes & p->flanks[0].range.set);
  for (int i = 0; i < 2; i++) {
    Factor factor = factors[i ^ first];
    if (!is_subset(p->flanks[i].range.set, factor.axes) ||
        (factor.axes & p->flanks[1 - i].range.set))
      return false;
    add_factor(p, &p->flanks[i], factor);
  }
  PUSH(p->kernel->arena, p->products, product);
  p->bytes = (int)max_of(p->bytes, bytes_of(product.type));
  if (!(summed & p->summed))
    PUSH(p->kernel->arena, p->terms, range_of_terms(p, factors[first], factors[!first], summed));
  p->summed |= summed;
  return LAST(p->terms).size >= LEAST_TERMS;
}

/* Only products may have rows, columns and terms at once. */
static bool has_other_cubes(const Problem *p) {
  EACH_OP (op, p->kernel->body) {
    AxisSet axes = op_axes(p->kernel, op);
    bool is_known = false;
    EACH (product, p->products)
      is_known |= SAME(op, product.reduce) ||
                  (SAME(op, producer(operand(product.reduce, 0))) && has_one_use(result(op, 0)));
    if (is_scan(op) || (!is_known && (axes & p->flanks[0].range.set) &&
                        (axes & p->flanks[1].range.set) && (axes & p->summed)))
      return true;
  }
  return false;
}

static Range terms_of(const Problem *p, Factor factor) {
  EACH (terms, p->terms)
    if (terms.set & factor.axes)
      return terms;
  return p->terms.at[0];
}

static bool moves_along(Kernel *kernel, Op load, int axis) {
  Expr offset = read_expr(kernel->algebra, access_of(load).offset);
  return expr_slope(offset, kernel->axes.at[axis].variable) || first_step(kernel, load, axis);
}

static bool rows_start_at(const Problem *p, Op load, Range along, int multiple) {
  Exprs variables = variables_of(p->kernel, along.set);
  Expr start = expr_with_zeros(read_expr(p->kernel->algebra, access_of(load).offset), variables);
  return start->multiple % (multiple / bytes_of(type_of(result(load, 0)))) == 0;
}

static bool straddles_lines(const Problem *p, Op load, Range along) {
  int line = p->survey->machine->line_bytes;
  return along.size * bytes_of(type_of(result(load, 0))) > 2L * line &&
         !rows_start_at(p, load, along, line / 2);
}

/* An operand that many tiles read is worth a pass that makes it a plain, aligned copy. One that
 * needs a reduction, or whose rows repeat, has no other way. */
static void plan_operand(Problem *p, Flank *flank, Factor factor, int64_t readers) {
  Kernel *kernel = p->kernel;
  Op load = main_load(kernel, factor.value);
  Range terms = terms_of(p, factor);
  int cost = 0;
  bool must = IS_NULL(load) || !moves_along(kernel, load, (int)LAST(flank->range.axes));
  EACH (op, cone_of_values(kernel, VALUES(factor.value), flank->range.set | terms.set)) {
    cost += op_cost(kernel, op);
    must |= named_axes(op) != 0;
  }
  bool crosses = !IS_NULL(load) && first_step(kernel, load, (int)LAST(flank->range.axes)) == 1;
  bool is_aligned = runs_in_vectors(p, load, terms) ||
                    (can_transpose(p->bytes) && runs_in_vectors(p, load, flank->range));
  bool is_copy = is_aligned && SAME(load, producer(factor.value));
  double points = (double)flank->range.size * (double)terms.size * p->batches;
  bool straddles = is_aligned && straddles_lines(p, load, crosses ? flank->range : terms);
  bool is_box =
      is_copy && aligned_run(kernel, load, crosses ? flank->range.axes : terms.axes) * p->bytes >=
                     p->survey->machine->vector_bytes;
  bool has_window = is_window(p, load);
  int64_t enough = !is_aligned || cost >= COSTLY ? 64
                   : !is_box                     ? 1023
                   : straddles                   ? 4095
                                                 : INT64_MAX;
  bool pays = readers > enough && points * (double)readers > WORTH_A_PASS * (is_copy ? 256.0 : 1) &&
              !has_window;
  const Dim *channels = is_aligned ? nullptr : channels_of(p, factor, terms.set);
  bool turns = channels && LAST(channels->axes) == LAST(terms.axes);
  crosses &= !turns && can_transpose(p->bytes);
  flank->crosses |= crosses;
  flank->has_windows |= has_window && (turns || !must);
  if (turns || must || pays) {
    add_repack(p->survey, producer(factor.value), crosses ? flank->range.axes : terms.axes);
    flank->is_repacked = true;
    flank->is_masked |= turns;
    return;
  }
  flank->gathers += is_copy ? 0 : is_aligned ? 0.25 : 1;
  flank->is_masked |= !is_true(access_of(load).mask) || has_window || (is_copy && !is_box);
  flank->straddles |= straddles;
  flank->splits_sectors |= is_aligned && !rows_start_at(p, load, terms, SECTOR_BYTES);
  p->has_short_windows |=
      points > WORTH_A_PASS && !is_aligned && !crosses && cost < COSTLY && has_window &&
      terms.axes.count > 1 && terms.is_static && terms.set == p->summed &&
      terms.size * p->bytes <= 2L * MOST_UNROLLED_TERMS && !has_opaque_matrices(p->survey->machine);
}

static void note_costly(Problem *p, Flank *flank, Value value) {
  AxisSet axes = value_axes(p->kernel, value),
          sides = p->flanks[0].range.set | p->flanks[1].range.set;
  if ((axes & (sides | p->summed)) != flank->range.set || !is_float(type_of(value)))
    return;
  int cost = 0;
  EACH (op, cone_of_values(p->kernel, VALUES(value), ~(AxisSet)0)) {
    if (named_axes(op))
      return;
    cost += op_cost(p->kernel, op);
  }
  EACH (known, flank->costly)
    if (SAME(known, producer(value)))
      return;
  if (cost >= COSTLY && result_count(producer(value)) == 1)
    PUSH(p->kernel->arena, flank->costly, producer(value));
}

/* An op that has rows and columns, but no terms. */
static void read_finish(Problem *p, Op op) {
  p->finish_cost += op_cost(p->kernel, op);
  p->divides |= kind_of(op) == ARITH_DIVF;
  p->finish_loads |= is_load(op);
  int bytes = is_load(op) || is_store(op) ? bytes_of(type_of(access_of(op).value)) : 0;
  p->finish_bytes += bytes;
  bool is_narrow = is_store(op) && bytes <= 2;
  int64_t longest = 1;
  for (Flank *flank = p->flanks; flank < p->flanks + 2; flank++) {
    int64_t run = is_narrow ? aligned_run(p->kernel, op, flank->range.axes) : 0;
    longest = max_of(longest, run);
    if (is_narrow) {
      bool is_aligned = bytes == 2 && run * bytes == p->survey->machine->vector_bytes;
      bool is_row = bytes == 2 && flank->range.axes.count == 1 &&
                    first_step(p->kernel, op, (int)flank->range.axes.at[0]) == 1;
      flank->has_results = (flank->has_results || !p->narrow_results) && is_aligned;
      flank->has_rows = (flank->has_rows || !p->narrow_results) && (is_aligned || is_row);
    }
    EACH (used, operands_of(p->kernel->arena, op))
      note_costly(p, flank, used);
  }
  if (is_narrow)
    p->result_run = (int)(p->narrow_results++ ? min_of(p->result_run, longest) : longest);
}

/* Whether batches share the sectors of memory, as small groups of channels do. A workgroup has only
 * one batch, and would waste most of what it fetches. */
static bool has_narrow_groups(const Problem *p, AxisSet tiled) {
  Stream heaviest = heaviest_stream(p->survey, false);
  EACH (dim, p->survey->dims) {
    int64_t apart = stride_along(heaviest, dim) * heaviest.element_bytes;
    if (!(dim->set & (tiled | p->summed)) && apart > 0 &&
        apart <= p->survey->machine->vector_bytes &&
        min_of(p->flanks[0].range.size, p->flanks[1].range.size) < LEAST_SIDE)
      return true;
  }
  return false;
}

bool read_problem(Survey *s, Problem *p) {
  *p = (Problem){s, s->kernel, .batches = 1};
  EACH_OP (op, s->kernel->body) {
    Product product;
    if (match_product(s->kernel, op, &product) && is_outer_product(product) &&
        !add_product(p, product))
      return false;
  }
  Range rows = p->flanks[0].range, columns = p->flanks[1].range;
  if (!p->products.count || ordered_axes(s->kernel) || has_other_cubes(p) ||
      max_of(rows.size, columns.size) < LEAST_SIDE || min_of(rows.size, columns.size) < 2)
    return false;
  p->has_loops = rows.in_loop || columns.in_loop;
  AxisSet tiled = rows.set | columns.set;
  EACH (terms, p->terms) {
    tiled |= terms.set;
    p->is_blocked |= !terms.is_static;
  }
  p->has_loops |= p->is_blocked;
  EACH (dim, s->dims) {
    bool is_batch = !(dim->set & (tiled | p->summed)) && dim->rest == GRID;
    p->batches *= is_batch ? (double)dim->size : 1;
    p->has_dynamic_batches |= is_batch && !expr_is_constant(dim->extent);
    p->has_loops |= !is_batch && !(dim->set & tiled);
  }
  if (has_narrow_groups(p, tiled))
    return false;
  EACH_OP (op, s->kernel->body) {
    AxisSet axes = op_axes(s->kernel, op);
    if ((axes & rows.set) && (axes & columns.set) && !(axes & p->summed))
      read_finish(p, op);
  }
  p->only_products =
      collect(s->kernel->arena, s->kernel->op, KLOOP_REDUCE).count == p->products.count;
  for (int side = 0; side < 2; side++)
    EACH (factor, p->flanks[side].factors)
      plan_operand(p, &p->flanks[side], factor, p->flanks[!side].range.size);
  return true;
}
