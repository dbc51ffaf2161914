/* kopt-dot-products: a sum of products of small integers takes several steps of its depth at once,
 * as words for the machine's dot-product instruction. What follows sees a contraction of words.
 *
 *   kernel (%i, %j, %k) [m, n, 256] {              kernel (%i, %j, %k) [m, n, 64] {
 *     %a = extui (load %x[256 * %i + %k] : i8)       %a = load %x_as_words[64 * %i + %k] : i32
 *     %b = extsi (load %y[n * %k + %j] : i8)         %b = %y[n * 4 * %k + %j] | %y[...] << 8 | ...
 *     reduce (muli %a, %b) over %k }                 reduce (kvector.dot %a, %b) over %k }
 *
 * Where the instruction wants one side unsigned, 128 is added to it, and an earlier kernel sums up
 * what that adds to the result. */
#include "schedule/product.h"
#include "schedule/survey.h"

enum { WORD_BITS = 32, LEAST_REUSE = 4, LEAST_STEPS = 2, DEEPEST_FACTOR = 4 };

typedef struct {
  int64_t low, high;
} Range;

/* Of a value that is extended with its sign, as far as extensions and offsets show it. */
static Range range_of(Value value, int depth) {
  Op op = producer(value);
  int64_t known, half = INT64_C(1) << min_of(bits_of(type_of(value)) - 1, WORD_BITS);
  Range any = {-half, half - 1};
  if (match_int(value, &known))
    return is_bool(type_of(value)) ? any : (Range){known, known};
  OpKind kind = depth ? kind_of(op) : OTHER_OP;
  if (kind == ARITH_EXTUI)
    return (Range){0, (INT64_C(1) << bits_of(type_of(operand(op, 0)))) - 1};
  if (kind == ARITH_EXTSI)
    return range_of(operand(op, 0), depth - 1);
  if (kind != ARITH_ADDI && kind != ARITH_SUBI)
    return any;
  Range x = range_of(operand(op, 0), depth - 1), y = range_of(operand(op, 1), depth - 1);
  Range sum = kind == ARITH_ADDI ? (Range){x.low + y.low, x.high + y.high}
                                 : (Range){x.low - y.high, x.high - y.low};
  return sum.low < any.low || sum.high > any.high ? any : sum;
}

static bool fits(Value factor, int bits, bool is_unsigned) {
  Range range = range_of(factor, DEEPEST_FACTOR);
  int64_t size = INT64_C(1) << bits, least = is_unsigned ? 0 : -size / 2;
  return range.low >= least && range.high < least + size;
}

typedef struct {
  Op reduce;
  Value factors[2]; /* in the instruction's order */
  bool is_biased;   /* the first is signed, and the instruction's is not */
  Value excess;     /* a buffer of what the bias adds */
} Dot;
typedef LIST(Dot) Dots;

typedef struct {
  Kernel *old, *kernel;
  const DotInstruction *instruction;
  int axis, group; /* the depth, and its steps in a word */
  Copier copier;
  Builder b;
  Map views; /* a buffer -> the same memory, in groups of elements */
} Packer;

/* Matching */

static bool moves_along(const Packer *p, Expr expr) {
  EACH (variable, expr->variables)
    if (value_axes(p->old, variable_value(variable)) & axis_bit(p->axis))
      return true;
  return false;
}

/* Whether the load's elements lie side by side in whole groups, in memory that nothing writes. */
static bool reads_groups(const Packer *p, Op load) {
  Access access = access_of(load);
  Expr step = p->old->axes.at[p->axis].variable, offset = read_expr(p->old->algebra, access.offset);
  Op source = producer(access.buffer);
  bool is_settled = kind_of(source) == KLOOP_ALLOC || kind_of(source) == KLOOP_CONSTANT ||
                    (kind_of(source) == KLOOP_BUFFER && result_behind(access.buffer) < 0);
  is_settled &= !is_stored_to(p->old, access.buffer);
  Expr start = expr_sub(offset, step);
  return is_settled && !is_float(type_of(access.value)) && !moves_along(p, start) &&
         bits_of(type_of(access.value)) * p->group <= WORD_BITS &&
         start->multiple % p->group == 0 &&
         (buffer_size(access.buffer) == DYNAMIC || buffer_size(access.buffer) % p->group == 0) &&
         !(value_axes(p->old, access.mask) & axis_bit(p->axis));
}

/* The load whose groups are the factor's words as they are, or null. */
static Op load_of_words(const Packer *p, Value factor) {
  Op op = producer(factor);
  while (kind_of(op) == ARITH_EXTSI || kind_of(op) == ARITH_EXTUI)
    op = producer(operand(op, 0));
  bool is_as_wide = is_load(op) && bits_of(type_of(result(op, 0))) == p->instruction->bits;
  return is_as_wide && reads_groups(p, op) ? op : NO_OP;
}

/* Making a word pays only if it is used several times. */
static bool is_worth_packing(const Packer *p, Op reduce, Value factor) {
  AxisSet own = value_axes(p->old, factor);
  EACH (op, cone_of_values(p->old, VALUES(factor), ~(AxisSet)0))
    if (named_axes(op))
      return false;
  return (own & axis_bit(p->axis)) &&
         (!IS_NULL(load_of_words(p, factor)) ||
          points_along(p->old, op_axes(p->old, reduce) & ~own) >= LEAST_REUSE);
}

static bool match_dot(const Packer *p, Op reduce, Dot *dot) {
  Op product = kind_of(reduce) == KLOOP_REDUCE && is_plain_sum(p->old->arena, reduce)
                   ? producer_if(operand(reduce, 0), ARITH_MULI)
                   : NO_OP;
  if (IS_NULL(product) || !SAME(type_of(result(product, 0)), int_type(p->old->cx, WORD_BITS)) ||
      !is_worth_packing(p, reduce, operand(product, 0)) ||
      !is_worth_packing(p, reduce, operand(product, 1)))
    return false;
  const DotInstruction *row = p->instruction;
  /* A bias is taken off by a sum over the second factor, which should be the smaller. */
  bool swaps = points_along(p->old, value_axes(p->old, operand(product, 0))) <
               points_along(p->old, value_axes(p->old, operand(product, 1)));
  EACH (is_biased, row->unsigned_sides == 1 ? INTS(false, true) : INTS(false))
    EACH (first, INTS(swaps, !swaps)) {
      *dot = (Dot){
          reduce, {operand(product, (int)first), operand(product, !first)}, .is_biased = is_biased};
      if (fits(dot->factors[0], row->bits, row->unsigned_sides && !is_biased) &&
          fits(dot->factors[1], row->bits, row->unsigned_sides == 2) &&
          (!is_biased || is_subset(named_axes(reduce), value_axes(p->old, dot->factors[1]))))
        return true;
    }
  return false;
}

/* None unless all that happens along the axis is such sums. */
static Dots match_dots(const Packer *p) {
  Dots dots = {};
  Expr extent = p->old->axes.at[p->axis].extent;
  if (extent->multiple % p->group || extent->high < (int64_t)LEAST_STEPS * p->group)
    return dots;
  EACH_OP (op, p->old->body) {
    Dot dot;
    if (!(op_axes(p->old, op) & axis_bit(p->axis)) || (result_count(op) && !named_axes(op)))
      continue;
    if (!(named_axes(op) & axis_bit(p->axis)) || !match_dot(p, op, &dot))
      return (Dots){};
    PUSH(p->old->arena, dots, dot);
  }
  return dots;
}

/* Building */

static Copier copier_at(const Packer *p, int member) {
  Copier copier = copier_into(p->kernel);
  copier.writer = p->copier.writer;
  copier.outer = &p->copier;
  EACH (from, p->copier.bound)
    if (from != p->old->axes.at[p->axis].variable)
      bind_expr(&copier, from, p->copier.bindings.at[INDEX(from)]);
  bind_expr(&copier, p->old->axes.at[p->axis].variable,
            expr_plus(expr_times(p->kernel->axes.at[p->axis].variable, p->group), member));
  return copier;
}

static Value view_in_groups(Packer *p, Value buffer) {
  if (!map_get(&p->views, buffer.ptr)) {
    Builder host = builder_before(p->b.cx, p->kernel->op);
    int64_t size = buffer_size(buffer) == DYNAMIC ? DYNAMIC : buffer_size(buffer) / p->group;
    Type type = mlirMemRefTypeContiguousGet(int_type(host.cx, bits_of(type_of(buffer)) * p->group),
                                            1, &size, (Attr){nullptr});
    Values operands =
        VALUES(buffer, index_constant(&host, 0), index_constant(&host, max_of(size, 0)));
    Op view = BUILD(&host, KLOOP_PLACE, .operands = operands, .results = TYPES(type),
                    .attrs = ATTRS({"align", attr_of(producer(buffer), "align")}));
    map_value(&p->views, buffer, result(view, 0));
  }
  return mapped(&p->views, buffer);
}

static Value load_group(Packer *p, Op load) {
  Access access = access_of(load);
  Copier first = copier_at(p, 0);
  Expr offset = expr_over(expr_of_copy(&first, access.offset), p->group);
  Value at = write_index(first.writer, &p->b, offset);
  Value mask = write_condition(first.writer, &p->b, expr_of_copy(&first, access.mask));
  return kloop_load(&p->b, view_in_groups(p, access.buffer), at, mask);
}

static Value member_of(Packer *p, Value factor, int member) {
  Builder *b = &p->b;
  Copier copier = copier_at(p, member);
  EACH (op, cone_of_values(p->old, VALUES(factor), axis_bit(p->axis))) {
    if (!is_load(op) || !reads_groups(p, op)) {
      copy_op(&copier, b, op);
      continue;
    }
    Type type = type_of(result(op, 0));
    Value group = convert(b, ARITH_EXTUI, load_group(p, op), int_type(b->cx, WORD_BITS));
    Value moved = binary(b, ARITH_SHRUI, group,
                         int_constant(b, type_of(group), (int64_t)member * bits_of(type)));
    bind_values(&copier, VALUES(result(op, 0)), VALUES(convert(b, ARITH_TRUNCI, moved, type)));
  }
  return copy_of(&copier, b, factor);
}

static Value word_of(Packer *p, Value factor) {
  Builder *b = &p->b;
  Op load = load_of_words(p, factor);
  if (!IS_NULL(load))
    return load_group(p, load);
  Type type = type_of(factor);
  int64_t bits = p->instruction->bits;
  Value word = NO_VALUE;
  for (int member = 0; member < p->group; member++) {
    Value part = binary(b, ARITH_ANDI, member_of(p, factor, member),
                        int_constant(b, type, (INT64_C(1) << bits) - 1));
    part = member ? binary(b, ARITH_SHLI, part, int_constant(b, type, member * bits)) : part;
    word = member ? binary(b, ARITH_ORI, word, part) : part;
  }
  return word;
}

static Value sum_of_dots(Packer *p, Op reduce, Value x, Value y) {
  Builder *b = &p->b;
  const DotInstruction *row = p->instruction;
  Op dot = BUILD(b, KVECTOR_DOT, .operands = VALUES(x, y), .results = TYPES(type_of(x)),
                 .attrs = ATTRS({"bits", int_attr(b->cx, row->bits)},
                                {"unsigned", int_attr(b->cx, row->unsigned_sides)}));
  Reduction parts = reduction_of(b->arena, reduce);
  parts.terms = VALUES(result(dot, 0));
  parts.starts = copies_of(&p->copier, b, parts.starts);
  parts.axes = values_of(p->kernel, named_axes(reduce));
  return build_reduction(b, KLOOP_REDUCE, parts, TYPES(type_of(x))).at[0];
}

/* A kernel before the old one, with its depth in words. */
static void begin_packed(Packer *p) {
  Kernel *old = p->old;
  Axes axes = {};
  EXTEND(old->arena, axes, old->axes);
  axes.at[p->axis].extent = expr_over(axes.at[p->axis].extent, p->group);
  p->kernel = begin_kernel(old, axes, FORM_AXES, 1);
  p->copier = copier_between(old, p->kernel);
  p->b = builder_at_end(old->cx, p->kernel->body, location_of(old->op));
}

static Value bias_of(Builder *b) {
  return int_constant(b, int_type(b->cx, WORD_BITS), (int32_t)0x80808080);
}

/* Where the excess of a biased sum lies in its buffer. */
static Value place_of_excess(Packer *p, Dot dot) {
  AxisSet axes = value_axes(p->old, dot.factors[1]) & ~named_axes(dot.reduce);
  Expr position =
      expr_linearize(p->old->algebra, variables_of(p->kernel, axes), extents_of(p->kernel, axes));
  return write_index(p->copier.writer, &p->b, position);
}

static Value sum_up_excess(Packer *p, Dot dot) {
  Kernel *old = p->old;
  Builder host = builder_before(old->cx, old->op);
  IndexWriter writer = index_writer(host.arena, host.block);
  AxisSet axes = value_axes(old, dot.factors[1]) & ~named_axes(dot.reduce);
  Value buffer = kloop_alloc(&host, &writer, int_type(old->cx, WORD_BITS),
                             expr_product(old->algebra, extents_of(old, axes)));
  begin_packed(p);
  EACH (op, cone_in(old, old->body, VALUES(dot.factors[1], operand(dot.reduce, 1)), 0))
    if (!(op_axes(old, op) & axis_bit(p->axis)))
      copy_op(&p->copier, &p->b, op);
  Value bias = bias_of(&p->b);
  Value excess = sum_of_dots(p, dot.reduce, bias, word_of(p, dot.factors[1]));
  Value at = place_of_excess(p, dot);
  kloop_store(&p->b, excess, buffer, at, bool_constant(&p->b, true));
  finish_kernel(p->kernel, nullptr);
  return buffer;
}

static void build_dot(Packer *p, Dot dot) {
  Builder *b = &p->b;
  b->location = location_of(dot.reduce);
  Value x = word_of(p, dot.factors[0]), y = word_of(p, dot.factors[1]);
  Value sum =
      sum_of_dots(p, dot.reduce, dot.is_biased ? binary(b, ARITH_XORI, x, bias_of(b)) : x, y);
  if (dot.is_biased) {
    Value at = place_of_excess(p, dot);
    sum = binary(b, ARITH_SUBI, sum, kloop_load(b, dot.excess, at, bool_constant(b, true)));
  }
  bind_values(&p->copier, VALUES(result(dot.reduce, 0)), VALUES(sum));
}

static void pack_kernel(Packer *p, Dots dots) {
  Kernel *old = p->old;
  EACH (dot, dots)
    if (dot.is_biased)
      dots.at[INDEX(dot)].excess = sum_up_excess(p, dot);
  begin_packed(p);
  int next = 0;
  EACH_OP (op, old->body)
    if (next < dots.count && SAME(op, dots.at[next].reduce))
      build_dot(p, dots.at[next++]);
    else if (effect_of(op) != TERMINATOR && !(op_axes(old, op) & axis_bit(p->axis)))
      copy_op(&p->copier, &p->b, op);
  merge_equal_ops(old->cx, p->kernel->op);
  finish_kernel(p->kernel, old);
}

/* The last axis that will do is the one along which operands most often lie. */
static void use_dot_products(Context *cx, Op op) {
  Packer p = {read_kernel(cx, op), .views = {.arena = cx->arena}};
  AxisSet reduced = 0;
  EACH (reduce, collect(cx->arena, op, KLOOP_REDUCE))
    reduced |= named_axes(reduce);
  for (int i = 0; i < cx->machine->dot_count; i++)
    for (p.axis = p.old->axes.count - 1; p.axis >= 0; p.axis--) {
      p.instruction = &cx->machine->dots[i];
      p.group = WORD_BITS / p.instruction->bits;
      Dots dots = reduced & axis_bit(p.axis) ? match_dots(&p) : (Dots){};
      if (dots.count) {
        pack_kernel(&p, dots);
        return;
      }
    }
}

bool pass_dot_products(Context *cx, Op module) {
  EACH (op, cx->machine->dot_count ? kernels_in_form(cx, module, FORM_AXES) : (Ops){}) {
    bool sums_integers = false;
    EACH (reduce, collect(cx->arena, op, KLOOP_REDUCE))
      sums_integers |= !IS_NULL(producer_if(operand(reduce, 0), ARITH_MULI));
    if (sums_integers && !has_attr(op, "schedule") && !has_attr(op, "ordered"))
      use_dot_products(cx, op);
  }
  return true;
}
