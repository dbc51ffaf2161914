/* The bodies of reductions. One that only merges terms into its state, by one associative op,
 *
 *   next = state + a * b        next = mask ? state - x : state        next = max(x, state)
 *
 * becomes a reduction of those terms from the op's identity, into which the output's first value is
 * merged once. Narrow floats accumulate in f32. Any body at all can run as an ordered reduction. */
#include "import/importer.h"
#include "support/contest.h"

#include <math.h>

enum { MAX_CHAIN = 8 }; /* of ops between a state and its next value */

static Attr identity_attr(Type type, OpKind merge) {
  if (is_float(type)) {
    bool is_max = merge == ARITH_MAXIMUMF || merge == ARITH_MAXNUMF;
    double value = merge == ARITH_ADDF   ? -0.0
                   : merge == ARITH_MULF ? 1
                   : is_max              ? -INFINITY
                                         : INFINITY;
    return mlirFloatAttrDoubleGet(mlirTypeGetContext(type), type, value);
  }
  int64_t greatest = (int64_t)((UINT64_C(1) << (bits_of(type) - 1)) - 1);
  switch (merge) {
  case ARITH_MULI:
    return mlirIntegerAttrGet(type, 1);
  case ARITH_ANDI:
  case ARITH_MINUI:
    return mlirIntegerAttrGet(type, -1);
  case ARITH_MINSI:
    return mlirIntegerAttrGet(type, greatest);
  case ARITH_MAXSI:
    return mlirIntegerAttrGet(type, -greatest - 1);
  default:
    return mlirIntegerAttrGet(type, 0);
  }
}

Value identity_of(Builder *b, OpKind merge, Type type) {
  return constant(b, type, identity_attr(type, merge));
}

bool is_known_number(Value tensor) {
  Attr uniform = uniform_constant(tensor);
  return !IS_NULL(uniform) &&
         !(mlirAttributeIsAFloat(uniform) && isnan(mlirFloatAttrGetValueDouble(uniform)));
}

/* The associative op that an op applies, or OTHER_OP. */
static OpKind merge_of(OpKind kind) {
  switch (kind) {
  case ARITH_SUBF:
  case MATH_FMA:
    return ARITH_ADDF;
  case ARITH_SUBI:
    return ARITH_ADDI;
  case ARITH_ADDF:
  case ARITH_ADDI:
  case ARITH_MULF:
  case ARITH_MULI:
  case ARITH_ANDI:
  case ARITH_ORI:
  case ARITH_XORI:
    return kind;
  default:
    return is_extremum(kind) ? kind : OTHER_OP;
  }
}

typedef struct {
  Domain *domain;
  Builder *b;
  Accumulator accumulator;
  OpKind merge;
  Op model;        /* the body's op, for its fastmath flags; may be null */
  Type type, wide; /* of the state, and in which it accumulates */
  Value identity;
  bool absorbs_start; /* the identity stands for the output's first value too */
} Fold;

/* Which identity serves depends on the start. Only NaN is an identity of `maxnumf`, but -infinity
 * does as well after a number; and a sum that starts at +0 can start there in every lane. */
static void choose_identity(Fold *f) {
  f->identity = identity_of(f->b, f->merge, f->wide);
  Attr start = uniform_constant(f->accumulator.start);
  if (!is_float(f->type)) {
    f->absorbs_start = SAME(start, identity_attr(f->type, f->merge));
    return;
  }
  double identity = mlirFloatAttrGetValueDouble(identity_attr(f->wide, f->merge));
  double first = IS_NULL(start) ? NAN : mlirFloatAttrGetValueDouble(start);
  bool ignores_nan = f->merge == ARITH_MAXNUMF || f->merge == ARITH_MINNUMF;
  f->absorbs_start = first == identity || (ignores_nan && !IS_NULL(start) && isnan(first));
  if (f->absorbs_start || (ignores_nan && isnan(first)))
    f->identity = float_constant(f->b, f->wide, first);
}

static Fold fold_of(Domain *domain, Accumulator accumulator, OpKind merge, Op model) {
  Type type = type_of(accumulator.state);
  int least_bits = merge == ARITH_ADDF || merge == ARITH_MULF ? 32 : 16;
  bool widens = is_float(type) && bits_of(type) < least_bits;
  Fold f = {.domain = domain,
            .b = domain->im->b,
            .accumulator = accumulator,
            .merge = merge,
            .model = model,
            .type = type,
            .wide = widens ? float_type(domain->im->cx, 32) : type};
  choose_identity(&f);
  return f;
}

static Value widen(Fold *f, Value tensor) { return convert(f->b, ARITH_EXTF, tensor, f->wide); }

static Value with_flags_of(Op model, Value value) {
  if (!IS_NULL(model) && has_attr(model, "fastmath"))
    set_attr(producer(value), "fastmath", attr_of(model, "fastmath"));
  return value;
}

/* A minimum or maximum drops its flags, which might deny that its identity exists. */
static Value merge_values(Fold *f, Builder *b, Value x, Value y) {
  Value merged = binary(b, f->merge, x, y);
  return f->merge == ARITH_ADDF || f->merge == ARITH_MULF ? with_flags_of(f->model, merged)
                                                          : merged;
}

static Value product_of(Fold *f, Op op) {
  Value x = widen(f, lifted(f->domain, operand(op, 0)));
  Value y = widen(f, lifted(f->domain, operand(op, 1)));
  return with_flags_of(op, binary(f->b, ARITH_MULF, x, y));
}

/* A narrow product that only the sum uses is contracted with it, so it is not rounded. */
static Value wide_term(Fold *f, Value scalar) {
  Op product = producer_if(scalar, ARITH_MULF);
  if (f->merge == ARITH_ADDF && !SAME(type_of(scalar), f->wide) && !IS_NULL(product) &&
      has_one_use(scalar) && is_defined_in(scalar, f->domain->im->op))
    return product_of(f, product);
  return widen(f, lifted(f->domain, scalar));
}

/* The operand that is running, if just one is; else -1. */
static int running_operand(const Domain *domain, Op op) {
  int found = -1;
  for (int i = 0; i < operand_count(op); i++) {
    if (!is_running(domain, operand(op, i)))
      continue;
    if (found >= 0)
      return -1;
    found = i;
  }
  return found;
}

/* What `op` merges into its running operand, or no value. */
static Value own_term(Fold *f, Op op, int running) {
  if (kind_of(op) == MATH_FMA)
    return running == 2 ? product_of(f, op) : NO_VALUE;
  Value term = wide_term(f, operand(op, 1 - running));
  if (kind_of(op) == f->merge)
    return term;
  if (running != 0)
    return NO_VALUE;
  if (kind_of(op) == ARITH_SUBF)
    return unary(f->b, ARITH_NEGF, term);
  return binary(f->b, ARITH_SUBI, lifted(f->domain, f->identity), term);
}

/* Finds the tensor for which `value` is merge(state, term). None stands for the identity. */
static bool find_term(Fold *f, Value value, int depth, Value *term) {
  *term = NO_VALUE;
  if (SAME(value, f->accumulator.state))
    return true;
  Op op = producer(value);
  Type type = type_of(value);
  if (IS_NULL(op) || !is_running(f->domain, value) || depth > MAX_CHAIN ||
      !(SAME(type, f->type) || SAME(type, f->wide)))
    return false;
  if (kind_of(op) == ARITH_EXTF || (kind_of(op) == ARITH_TRUNCF && !has_attr(op, "roundingmode")))
    return find_term(f, operand(op, 0), depth + 1, term);
  if (kind_of(op) == ARITH_SELECT) {
    Value arms[2];
    for (int i = 0; i < 2; i++) {
      if (is_running(f->domain, operand(op, 0)) ||
          !find_term(f, operand(op, i + 1), depth + 1, &arms[i]))
        return false;
      arms[i] = IS_NULL(arms[i]) ? lifted(f->domain, f->identity) : arms[i];
    }
    *term = choose(f->b, lifted(f->domain, operand(op, 0)), arms[0], arms[1]);
    return true;
  }
  int running = running_operand(f->domain, op);
  Value earlier;
  if (merge_of(kind_of(op)) != f->merge || running < 0 ||
      !find_term(f, operand(op, running), depth + 1, &earlier))
    return false;
  *term = own_term(f, op, running);
  if (!IS_NULL(*term) && !IS_NULL(earlier))
    *term = merge_values(f, f->b, earlier, *term);
  return !IS_NULL(*term);
}

static Value finish_fold(Fold *f, Value terms) {
  Builder body;
  Value reduced =
      ktensor_reduce(f->b, VALUES(terms), VALUES(f->identity), f->accumulator.axes, false, &body)
          .at[0];
  yield(&body, VALUES(merge_values(f, &body, argument(body.block, 0), argument(body.block, 1))));
  if (!f->absorbs_start)
    reduced = merge_values(f, f->b, widen(f, f->accumulator.start), reduced);
  return convert(f->b, ARITH_TRUNCF, reduced, f->type);
}

Value fold_into(Domain *domain, Accumulator accumulator, OpKind merge, Value terms) {
  Fold f = fold_of(domain, accumulator, merge, NO_OP);
  return finish_fold(&f, widen(&f, terms));
}

/* The first associative op on the way back from `value` to a state. */
static Op merging_op(const Domain *domain, Value value) {
  for (int depth = 0; depth <= MAX_CHAIN; depth++) {
    Op op = producer(value);
    if (IS_NULL(op) || !is_running(domain, value))
      break;
    if (merge_of(kind_of(op)) != OTHER_OP)
      return op;
    value = operand(op, 0);
    if (kind_of(op) == ARITH_SELECT)
      value = operand(op, IS_NULL(producer(operand(op, 1))) ? 2 : 1);
  }
  return NO_OP;
}

Value reduce_associative(Domain *domain, Accumulator accumulator) {
  if (SAME(accumulator.next, accumulator.state))
    return accumulator.start;
  Op model = merging_op(domain, accumulator.next);
  if (IS_NULL(model) || is_float(type_of(result(model, 0))) != is_float(type_of(accumulator.state)))
    return NO_VALUE;
  Fold f = fold_of(domain, accumulator, merge_of(kind_of(model)), model);
  Value terms;
  if (!find_term(&f, accumulator.next, 0, &terms) || IS_NULL(terms))
    return NO_VALUE;
  return finish_fold(&f, terms);
}

/* In order */

/* The part of a body that takes states to their next values. */
typedef struct {
  Ops ops; /* last first */
  Values elements, constants;
  Map needed;
} Step;

static void need(Domain *domain, Step *step, Value value) {
  if (map_get(&step->needed, value.ptr))
    return;
  map_put(&step->needed, value.ptr, step);
  if (!IS_NULL(constant_of(value)))
    PUSH(domain->im->arena, step->constants, value);
  else if (!is_running(domain, value))
    PUSH(domain->im->arena, step->elements, value);
}

static bool find_step(Domain *domain, Accumulators group, Step *step) {
  Importer *im = domain->im;
  *step = (Step){.needed = {.arena = im->arena}};
  EACH (accumulator, group)
    need(domain, step, accumulator.next);
  Ops ops = collect_all(im->arena, im->op);
  for (int i = ops.count - 1; i >= 0; i--) {
    bool is_needed = false;
    EACH (value, results_of(im->arena, ops.at[i]))
      is_needed |= is_running(domain, value) && map_get(&step->needed, value.ptr);
    if (!is_needed)
      continue;
    PUSH(im->arena, step->ops, ops.at[i]);
    EACH (value, operands_of(im->arena, ops.at[i]))
      need(domain, step, value);
  }
  EACH (accumulator, group)
    map_put(&step->needed, accumulator.state.ptr, nullptr);
  EACH (value, arguments_of(im->arena, domain->body))
    if (is_running(domain, value) && map_get(&step->needed, value.ptr))
      return fail(im->cx, location_of(im->op), MIXED_OUTPUTS, name_of(im->op));
  /* The elements also give the loops' extents, so there must be one. */
  if (step->elements.count == 0)
    PUSH(im->arena, step->elements, bool_constant(im->b, true));
  return true;
}

static void write_step(Builder *body, Accumulators group, const Step *step) {
  Map values = {.arena = body->arena};
  EACH (accumulator, group)
    map_value(&values, accumulator.state, argument(body->block, INDEX(accumulator)));
  EACH (element, step->elements)
    map_value(&values, element, argument(body->block, group.count + INDEX(element)));
  EACH (value, step->constants)
    clone_op(body, producer(value), &values);
  for (int i = step->ops.count - 1; i >= 0; i--)
    clone_op(body, step->ops.at[i], &values);
  Values next = {};
  EACH (accumulator, group)
    PUSH(body->arena, next, mapped(&values, accumulator.next));
  yield(body, next);
}

Value reduce_in_order(Domain *domain, Accumulators group, int wanted) {
  Step step;
  if (!find_step(domain, group, &step))
    return NO_VALUE;
  Values terms = {}, starts = {};
  EACH (element, step.elements)
    PUSH(domain->im->arena, terms, lifted(domain, element));
  EACH (accumulator, group)
    PUSH(domain->im->arena, starts, accumulator.start);
  Builder body;
  Values results = ktensor_reduce(domain->im->b, terms, starts, group.at[0].axes, true, &body);
  write_step(&body, group, &step);
  return results.at[wanted];
}

Value scatter_in_order(Domain *domain, Accumulator accumulator, Values indices) {
  Importer *im = domain->im;
  Accumulators group = {&accumulator, 1, 0};
  Step step;
  if (!find_step(domain, group, &step))
    return NO_VALUE;
  if (step.elements.count > 1) {
    fail(im->cx, location_of(im->op),
         "unsupported op '%s': it scatters by an update that takes several elements",
         name_of(im->op));
    return NO_VALUE;
  }
  Builder body;
  Value updates = lifted(domain, step.elements.at[0]);
  Value scattered = ktensor_scatter(im->b, accumulator.start, indices, updates, &body);
  write_step(&body, group, &step);
  return scattered;
}
