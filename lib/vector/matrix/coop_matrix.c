/* kopt-coop-matrix: where the schedule has rows and columns, each sum of products becomes a
 * `coop_mma` over its terms within a tile, and a reduction over the rest.
 *
 *   %a = load %A[%row, %step, %k]           %a = kvector.fill (load %A[...]) at swizzle(%row, %k)
 *   %b = load %B[%step, %k, %column]        %b = kvector.fill (load %B[...]) at swizzle(%k,
 * %column) %c = reduce %a * %b over %step, %k      %p = kvector.coop_mma 0, %a[%row, %k], %b[%k,
 * %column] %c = reduce %p over %step
 *
 * An operand is staged in local memory by the whole workgroup, or made again in the registers where
 * the instruction wants it (`direct`), or is there already (a left one whose terms are columns).
 * Narrow results leave through local memory too, since a thread holds only two of them in a row. */
#include "schedule/product.h"
#include "schedule/schedule.h"
#include "vector/matrix/exchange.h"
#include "vector/matrix/walk.h"

enum { UNROLLED_FILLS = 64, UNROLLED_STORES = 16, MOST_POINTS = 4096, SHORTEST_LINE = 32 };

typedef struct {
  Factor factor;
  AxisSet outer; /* its rows, or its columns */
  Walks walks;
  Expr at;            /* before the swizzle */
  int64_t size, line; /* in local memory; 0 in registers */
  int64_t box;        /* the length of its rows, if it lies as in its source but for the panels */
} Operand;

typedef struct {
  Product product;
  Operand operands[2];
  AxisSet terms;
  const MatrixInstruction *instruction;
} Plan;

typedef struct {
  Walk walk;
  Expr at;
  int64_t size;
} Relayout;

typedef struct {
  Kernel *old, *kernel;
  const Machine *machine;
  Axes axes;
  Map plans; /* a reduction's Plan, or a store's Relayout */
  Map made;  /* operands that several products share */
  AxisSet rows, columns;
  int64_t taken; /* bytes of local memory, at most, where there is a producer */
  Copier copier;
  Builder b;
} Rewriter;

static int last_digit(AxisSet digits) { return 63 - __builtin_clzll(digits); }

/* The digits that one instruction's rows or columns take, if `axes` has any of them. kopt-tile puts
 * a register digit before the lanes of rows, and a vector digit after those of columns. */
static AxisSet fragment_digits(Kernel *kernel, AxisSet axes, bool of_columns) {
  EACH_AXIS (lane, axes_at(kernel, LANE)) {
    AxisSet digits = axis_bit(lane) | axis_bit(of_columns ? lane + 1 : max_of(lane - 1, 0));
    if ((kernel->axes.at[lane].stride == 1) == of_columns && (axes & digits))
      return digits;
  }
  return 0;
}

/* As the instruction counts them: its subgroups, then its own registers, lanes and vector. */
static Ints in_hardware_order(Kernel *kernel, AxisSet outer) {
  AxisSet registers = outer & axes_at(kernel, REGISTER);
  AxisSet own = registers ? axis_bit(last_digit(registers)) : 0;
  Ints order = digits_in(kernel->arena, registers & ~own);
  EXTEND(kernel->arena, order, digits_in(kernel->arena, outer & axes_at(kernel, SUBGROUP)));
  EXTEND(kernel->arena, order, digits_in(kernel->arena, own));
  EXTEND(kernel->arena, order,
         digits_in(kernel->arena, outer & (axes_at(kernel, LANE) | axes_at(kernel, VECTOR))));
  return order;
}

static int64_t columns_per_instruction(Kernel *kernel, AxisSet columns) {
  AxisSet registers = columns & axes_at(kernel, REGISTER);
  return FRAGMENT_COLUMNS * (registers ? size_of(kernel, last_digit(registers)) : 1);
}

/* Several subgroups share one instruction if neighbours have different rows and the same columns.
 */
static const MatrixInstruction *choose_instruction(Rewriter *r, const Plan *plan) {
  const MatrixInstruction *wide = matrix_instruction(r->machine, plan->product.type, true);
  AxisSet subgroups = axes_at(r->old, SUBGROUP);
  int64_t columns = columns_per_instruction(r->old, plan->operands[1].outer);
  if (wide && !has_attr(r->old->op, "direct") && subgroups &&
      (plan->operands[0].outer & axis_bit(last_digit(subgroups))) &&
      size_of(r->old, last_digit(subgroups)) * r->machine->subgroup_size % wide->threads == 0 &&
      columns <= wide->n && (is_float(plan->product.type) || columns % 16 == 0))
    return wide;
  return matrix_instruction(r->machine, plan->product.type, false);
}

static Values roots_of(Arena *arena, Factor factor) {
  Values roots = {};
  PUSH(arena, roots, factor.value);
  EACH (variable, factor.guard->variables)
    PUSH(arena, roots, variable_value(variable));
  return roots;
}

/* The digits of `all`, with those of `fast` last. */
static Ints ending_with(Arena *arena, AxisSet all, AxisSet fast) {
  Ints order = digits_in(arena, all & ~fast);
  EXTEND(arena, order, digits_in(arena, fast));
  return order;
}

static bool runs_along(Kernel *kernel, Op access, AxisSet digits) {
  return !IS_NULL(access) && first_step(kernel, access, last_digit(digits)) == 1;
}

static int64_t width_along(Kernel *kernel, Op access, AxisSet digits) {
  return IS_NULL(access) ? 1
                         : gcd_of(aligned_run(kernel, access, digits_in(kernel->arena, digits)),
                                  tile_size(kernel, digits));
}

/* Each row is a vector longer than it need be, so that neighbouring ones start in other banks. A
 * subgroup's share is in one piece. */
static Expr padded_rows(Rewriter *r, AxisSet all, AxisSet fast, AxisSet minor, int bytes,
                        int64_t *size) {
  Kernel *old = r->old;
  AxisSet own = ~axes_at(old, SUBGROUP), slow = all & ~fast;
  int64_t row = tile_size(old, fast) + r->machine->vector_bytes / bytes;
  *size = row * tile_size(old, slow);
  return expr_add(
      expr_times(position_along(old, ending_with(old->arena, slow, slow & minor & own)), row),
      position_along(old, ending_with(old->arena, fast, fast & own)));
}

/* Whether finding a term takes divisions, which unrolling all of the terms would fold away. */
static bool has_scattered_terms(Kernel *kernel, Op load, AxisSet terms) {
  return !IS_NULL(load) && !(op_axes(kernel, load) & axes_at(kernel, SERIAL)) &&
         !expr_slope(read_expr(kernel->algebra, access_of(load).offset),
                     kernel->axes.at[last_digit(terms)].variable);
}

/* Each thread gathers whole rows, and stores them in vectors. */
static void walk_by_rows(Rewriter *r, Operand *operand, AxisSet rows, AxisSet terms,
                         int64_t width) {
  Kernel *old = r->old;
  Walk across =
      threads_walk(old, &r->axes, digits_in(old->arena, rows), old->threads, 1, UNROLLED_FILLS);
  Walk along = {digits_in(old->arena, terms), {}};
  extend_walk(old, &r->axes, &along, set_of(across.to), REGISTER, tile_size(old, terms) / width, 0);
  extend_walk(old, &r->axes, &along, 0, VECTOR, width, 0);
  PUSH(old->arena, operand->walks, across);
  PUSH(old->arena, operand->walks, along);
}

/* The tile is cut into panels one line wide, along the terms or, where its source runs that way and
 * the instruction can transpose, along `outer`. `span` of `outer` go into one instruction. */
static void plan_staging(Rewriter *r, const Plan *plan, Operand *operand, int64_t span) {
  Kernel *old = r->old;
  int bytes = bytes_of(plan->product.type);
  AxisSet all = (operand->factor.axes & tile_axes(old)) | operand->outer | plan->terms;
  Op load = main_load(old, operand->factor.value);
  bool crosses = runs_along(old, load, operand->outer) && !runs_along(old, load, plan->terms);
  AxisSet fast = crosses ? operand->outer : plan->terms;
  bool is_produced = has_attr(old->op, "producer") && SAME(load, producer(operand->factor.value));
  int64_t width = width_along(old, load, fast);
  if (width == 1 && !crosses && has_scattered_terms(old, load, plan->terms))
    walk_by_rows(r, operand, all & ~fast, plan->terms, r->machine->vector_bytes / bytes);
  else
    PUSH(old->arena, operand->walks,
         threads_walk(old, &r->axes, ending_with(old->arena, all, fast),
                      is_produced ? PRODUCER_THREADS : old->threads, width, UNROLLED_FILLS));

  if (plan->instruction->opaque) {
    operand->at = padded_rows(r, all, fast, operand->outer | plan->terms, bytes, &operand->size);
    operand->line = r->machine->vector_bytes;
    return;
  }
  bool transposed = crosses && can_transpose(bytes) && span * bytes % SHORTEST_LINE == 0;
  Expr outer = position_along(old, in_hardware_order(old, operand->outer));
  Expr term = position_along(old, digits_in(old->arena, plan->terms));
  Expr along = transposed ? outer : term, across = transposed ? term : outer;
  int64_t line = gcd_of(SWIZZLE_BYTES / bytes, transposed ? span : term->high + 1);
  int64_t matrix = tile_size(old, operand->outer | plan->terms);
  Expr batch = position_along(old, digits_in(old->arena, all & ~operand->outer & ~plan->terms));
  Expr row = expr_add(expr_times(expr_over(along, line), across->high + 1), across);
  operand->at = expr_add(expr_times(batch, matrix),
                         expr_add(expr_times(row, line), expr_modulo(along, line)));
  operand->size = tile_size(old, all);
  operand->line = line * bytes;
  if (transposed == crosses && operand->size == matrix &&
      outer == position_along(old, digits_in(old->arena, operand->outer)))
    operand->box = along->high + 1;
}

/* The order of the terms does not matter so long as both operands have the same, so each lane takes
 * a whole vector of them. The right operand has its columns where the sum has its rows. */
static void plan_direct(Rewriter *r, Plan *plan) {
  Kernel *old = r->old;
  int64_t width = plan->instruction->k / COLUMN_LANES;
  int64_t each = tile_size(old, plan->terms) / COLUMN_LANES;
  for (int side = 0; side < 2; side++) {
    Op load = main_load(old, plan->operands[side].factor.value);
    int64_t run = runs_along(old, load, plan->terms)
                      ? r->machine->vector_bytes / bytes_of(type_of(result(load, 0)))
                      : width_along(old, load, plan->terms);
    width = max_of(width, gcd_of(each, run));
  }
  Walk terms = {digits_in(old->arena, plan->terms), {}};
  extend_walk(old, &r->axes, &terms, 0, REGISTER, each / width, 0);
  extend_walk(old, &r->axes, &terms, 0, LANE, COLUMN_LANES, 1);
  extend_walk(old, &r->axes, &terms, 0, VECTOR, width, 0);
  Operand *right = &plan->operands[1];
  Walk columns = {digits_in(old->arena, fragment_digits(old, right->outer, true)), {}};
  extend_walk(old, &r->axes, &columns, set_of(terms.to), LANE, FRAGMENT_COLUMNS, COLUMN_LANES);
  PUSH(old->arena, plan->operands[0].walks, terms);
  PUSH(old->arena, right->walks, terms);
  PUSH(old->arena, right->walks, columns);
}

static bool find_sides(Rewriter *r, Plan *plan) {
  Kernel *old = r->old;
  const Factor *factors = plan->product.factors;
  AxisSet kept = tile_axes(old) & ~named_axes(plan->product.reduce);
  int left = !fragment_digits(old, factors[0].axes & ~factors[1].axes & kept, false);
  for (int side = 0; side < 2; side++) {
    Factor factor = factors[side ^ left];
    AxisSet other = factors[side ^ left ^ 1].axes, own = factor.axes & ~other & kept;
    AxisSet fragment = fragment_digits(old, own, side);
    AxisSet in_lanes = (axes_at(old, LANE) | axes_at(old, VECTOR)) & kept;
    if (!fragment || (fragment & other) || (factor.axes & in_lanes & ~fragment))
      return false;
    plan->operands[side] = (Operand){.factor = factor, .outer = own | fragment};
  }
  return true;
}

static bool plan_product(Rewriter *r, Op reduce, Plan *plan) {
  Kernel *old = r->old;
  if (!match_product(old, reduce, &plan->product) || !find_sides(r, plan))
    return false;
  Operand *left = &plan->operands[0], *right = &plan->operands[1];
  plan->terms = named_axes(reduce) & tile_axes(old) & ~axes_at(old, SUBGROUP);
  plan->instruction = choose_instruction(r, plan);
  AxisSet term_lanes = plan->terms & (axes_at(old, LANE) | axes_at(old, VECTOR));
  bool left_stays = term_lanes != 0;
  AxisSet own = ~axes_at(old, SUBGROUP);
  if (plan->instruction->opaque &&
      (left_stays || tile_size(old, left->outer & own) % plan->instruction->m ||
       tile_size(old, right->outer & own) % plan->instruction->n))
    return false;
  if (tile_size(old, plan->terms) % plan->instruction->k ||
      !can_remake(old, roots_of(old->arena, right->factor), tile_axes(old)) ||
      !(left_stays ? bits_of(plan->product.type) == 16 &&
                         term_lanes == fragment_digits(old, plan->terms, true) &&
                         is_subset(left->outer | plan->terms, left->factor.axes)
                   : can_remake(old, roots_of(old->arena, left->factor), tile_axes(old))))
    return false;
  left->at = position_along(old, digits_in(old->arena, left->outer));
  right->at = position_along(old, digits_in(old->arena, right->outer));
  if (has_attr(old->op, "direct") && !left_stays && !plan->instruction->opaque) {
    plan_direct(r, plan);
    return true;
  }
  if (!left_stays)
    plan_staging(r, plan, left, plan->instruction->m);
  plan_staging(r, plan, right, columns_per_instruction(old, right->outer));
  r->rows |= left->outer;
  r->columns |= right->outer;
  return true;
}

/* Takes it too. Results can have the place of the operands, unless a producer goes on filling that.
 */
static bool has_room(Rewriter *r, int64_t bytes) {
  bytes = ceil_div(bytes, SWIZZLE_PERIOD) * SWIZZLE_PERIOD;
  if (!has_attr(r->old->op, "producer"))
    return true;
  if (r->taken + bytes > r->machine->local_bytes)
    return false;
  r->taken += bytes;
  return true;
}

/* Its rows in local memory are padded by a vector, so that neighbouring ones start in other banks.
 * In a loop, the buffer could not take the place of the operands. */
static bool plan_relayout(Rewriter *r, Op store, Relayout *relayout) {
  Kernel *old = r->old;
  Access access = access_of(store);
  AxisSet axes = op_axes(old, store), all = axes & tile_axes(old);
  int bytes = bytes_of(type_of(access.value));
  if (bytes > 2 || (axes & axes_at(old, SERIAL)) || !fragment_digits(old, all & r->rows, false) ||
      !fragment_digits(old, all & r->columns, true) ||
      !can_remake(old, VALUES(access.offset, access.mask), all))
    return false;
  AxisSet fast = all & (runs_along(old, store, all & r->rows) ? r->rows : r->columns);
  int64_t width = width_along(old, store, fast);
  /* Moving misaligned rows between lanes takes more instructions, but teams cannot share a buffer.
   */
  if ((width * bytes == r->machine->vector_bytes && exchanged_width(old, store, all)) ||
      (kernel_producer(old).teams > 1 && can_realign(old, store, all)))
    return false;
  int64_t row = tile_size(old, fast) + r->machine->vector_bytes / bytes;
  relayout->size = row * tile_size(old, all & ~fast);
  if (!has_room(r, relayout->size * bytes))
    return false;
  relayout->at = expr_add(expr_times(position_along(old, digits_in(old->arena, all & ~fast)), row),
                          position_along(old, digits_in(old->arena, fast)));
  relayout->walk = threads_walk(old, &r->axes, ending_with(old->arena, all, fast), old->threads,
                                width, UNROLLED_STORES);
  return true;
}

static Value write_at(Rewriter *r, Copier *copier, Expr at) {
  return write_index(copier->writer, &r->b, copy_expr(copier, at));
}

static Value fill(Rewriter *r, Value value, Value at, AxisSet digits, int64_t size) {
  Values operands = VALUES(value, at);
  EXTEND(r->b.arena, operands, values_of(r->kernel, digits));
  Type type = local_type(r->b.cx, type_of(value), size);
  return result(BUILD(&r->b, KVECTOR_FILL, .operands = operands, .results = TYPES(type)), 0);
}

/* A load takes the guard into its mask, and can then be a plain copy. */
static Value guarded_factor(Rewriter *r, Copier *copier, Factor factor, Type type) {
  Builder *b = &r->b;
  Value value = copy_of(copier, b, factor.value);
  Expr guard = copy_expr(copier, factor.guard);
  if (is_load(producer(value)) && !expr_is(guard, 1)) {
    Access load = access_of(producer(value));
    guard = expr_and(guard, read_expr(copier->algebra, load.mask));
    value = kloop_load(b, load.buffer, load.offset, write_condition(copier->writer, b, guard));
  } else {
    value = choose(b, write_condition(copier->writer, b, guard), value, zero_of(b, type_of(value)));
  }
  return convert(b, is_float(type_of(value)) ? ARITH_EXTF : ARITH_SITOFP, value, type);
}

static AxisSet walked_digits(const Operand *operand) {
  AxisSet digits = 0;
  EACH (walk, operand->walks)
    digits |= set_of(walk.to);
  return digits;
}

static Value make_operand(Rewriter *r, const Operand *operand, Type type) {
  const void *key[] = {operand->factor.value.ptr, operand->factor.guard, operand->at, type.ptr};
  void **slot = map_slot(&r->made, (const void *)key, sizeof key);
  if (*slot && operand->size)
    return (Value){*slot};
  Copier copier = remake(r->old, r->kernel, &r->copier, &r->b, operand->walks,
                         roots_of(r->b.arena, operand->factor));
  Value value = guarded_factor(r, &copier, operand->factor, type);
  if (operand->size) {
    Expr at = swizzled(copy_expr(&copier, operand->at), operand->line, bytes_of(type));
    value = fill(r, value, write_index(copier.writer, &r->b, at), walked_digits(operand),
                 operand->size);
    *slot = (void *)value.ptr;
  }
  return value;
}

static void rewrite_product(Rewriter *r, const Plan *plan) {
  Context *cx = r->b.cx;
  Op reduce = plan->product.reduce;
  Reduction rest = reduction_of(cx->arena, reduce);
  Types types = types_of(cx->arena, rest.starts);
  Values operands = VALUES(zero_of(&r->b, types.at[0]));
  AxisSet consumed = plan->operands[0].size || plan->operands[1].size ? plan->terms : 0;
  for (int side = 0; side < 2; side++) {
    const Operand *operand = &plan->operands[side];
    PUSH(cx->arena, operands, make_operand(r, operand, plan->product.type));
    PUSH(cx->arena, operands, write_at(r, &r->copier, operand->at));
    consumed |= operand->size ? 0 : walked_digits(operand);
  }
  EXTEND(cx->arena, operands, values_of(r->kernel, consumed));
  r->b.location = location_of(reduce);
  Op mma =
      BUILD(&r->b, KVECTOR_COOP_MMA, .operands = operands, .results = types,
            .attrs = ATTRS(
                {"threads", int_attr(cx, plan->instruction->threads)},
                {"boxes", ints_attr(cx, INTS(plan->operands[0].box, plan->operands[1].box))},
                {"lines", ints_attr(cx, INTS(plan->operands[0].line, plan->operands[1].line))}));
  rest.terms = results_of(cx->arena, mma);
  rest.starts = copies_of(&r->copier, &r->b, rest.starts);
  rest.axes = values_of(r->kernel, named_axes(reduce) & ~plan->terms);
  bind_values(&r->copier, rest.results, build_reduction(&r->b, KLOOP_REDUCE, rest, types));
}

static void rewrite_store(Rewriter *r, Op store, const Relayout *relayout) {
  Access access = access_of(store);
  Value local =
      fill(r, copy_of(&r->copier, &r->b, access.value), write_at(r, &r->copier, relayout->at),
           set_of(relayout->walk.from), relayout->size);
  Copier copier = remake(r->old, r->kernel, &r->copier, &r->b, LIST_OF(Walks, Walk, relayout->walk),
                         VALUES(access.offset, access.mask));
  Value at = write_at(r, &copier, relayout->at);
  Value value = kloop_load(&r->b, local, at, bool_constant(&r->b, true));
  Values place = copies_of(&copier, &r->b, VALUES(access.offset, access.mask));
  build_like(&r->b, store, VALUES(value, access.buffer, place.at[0], place.at[1]), (Types){});
}

/* The columns of different axes share their lanes, and terms are unrolled far beyond what a thread
 * could hold, so what is left must be checked. */
static void check_layouts(Kernel *kernel) {
  EACH_OP (op, kernel->body) {
    AxisSet axes = op_axes(kernel, op), lanes = axes & axes_at(kernel, LANE);
    if (kind_of(op) == KVECTOR_COOP_MMA || effect_of(op) == TERMINATOR ||
        (result_count(op) == 1 && is_index_arithmetic(kernel->algebra, result(op, 0))))
      continue;
    int64_t threads = 1;
    EACH_AXIS (lane, lanes)
      threads *= size_of(kernel, lane);
    bool collide =
        __builtin_popcountll(lanes) == 2 &&
        kernel->axes.at[first_axis(lanes)].stride == kernel->axes.at[last_digit(lanes)].stride;
    if (collide || threads > kernel->cx->machine->subgroup_size ||
        tile_size(kernel, axes & (axes_at(kernel, REGISTER) | axes_at(kernel, VECTOR))) >
            MOST_POINTS) {
      fail(kernel->cx, location_of(op),
           "illegal schedule: this %s is no product that a matrix instruction can do, and its tile "
           "does not fit the threads",
           name_of(op));
      return;
    }
  }
}

/* A ring for each operand that no earlier product has, and two sets of signals. */
static void count_rings(Rewriter *r, const Plan *plan, Map *counted) {
  r->taken += 2L * SWIZZLE_PERIOD;
  for (const Operand *operand = plan->operands; operand < plan->operands + 2; operand++) {
    const void *key[] = {operand->factor.value.ptr, operand->factor.guard, operand->at};
    void **slot = map_slot(counted, (const void *)key, sizeof key);
    r->taken +=
        *slot ? 0 : operand->size * bytes_of(plan->product.type) * int_of(r->old->op, "ring", 1);
    *slot = r;
  }
}

static void plan_kernel(Rewriter *r) {
  Map counted = {.arena = r->old->arena};
  EACH_OP (op, r->old->body) {
    Plan *plan = is_reduce(op) ? NEW(r->old->arena, Plan, 1) : nullptr;
    if (plan && plan_product(r, op, plan)) {
      map_put(&r->plans, op.ptr, plan);
      count_rings(r, plan, &counted);
    }
    if (kind_of(op) == KLOOP_STAGE)
      r->taken += staged_ring_bytes(tile_size(r->old, named_axes(op) & tile_axes(r->old)),
                                    (int)int_of(r->old->op, "ring", 1));
  }
  EACH_OP (op, r->old->body) {
    Relayout *relayout = is_store(op) ? NEW(r->old->arena, Relayout, 1) : nullptr;
    if (relayout && !has_opaque_matrices(r->machine) && !ordered_axes(r->old) &&
        plan_relayout(r, op, relayout))
      map_put(&r->plans, op.ptr, relayout);
  }
}

static void rewrite_kernel(Context *cx, Op op) {
  Kernel *old = read_kernel(cx, op);
  Rewriter r = {old, .machine = cx->machine, .axes = SLICE(old->axes, 0, old->axes.count),
                .plans = {.arena = cx->arena}, .made = {.arena = cx->arena}};
  plan_kernel(&r);
  if (r.axes.count > MAX_AXES) {
    fail(cx, location_of(op), "the schedule makes more than %d digits", MAX_AXES);
    return;
  }
  r.kernel = begin_kernel(old, r.axes, FORM_DIGITS, old->threads);
  remove_attr(r.kernel->op, "fragments");
  remove_attr(r.kernel->op, "direct");
  r.copier = copier_between(old, r.kernel);
  r.b = builder_at_end(cx, r.kernel->body, location_of(op));
  EACH_OP (inner, old->body) {
    const void *plan = map_get(&r.plans, inner.ptr);
    r.b.location = location_of(inner);
    if (plan && is_store(inner))
      rewrite_store(&r, inner, plan);
    else if (plan)
      rewrite_product(&r, plan);
    else if (effect_of(inner) != TERMINATOR)
      copy_op(&r.copier, &r.b, inner);
  }
  finish_kernel(r.kernel, old);
  check_layouts(read_kernel(cx, r.kernel->op));
}

bool pass_coop_matrix(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_DIGITS))
    if (has_attr(op, "fragments") && !cx->failed)
      rewrite_kernel(cx, op);
  return !cx->failed;
}
