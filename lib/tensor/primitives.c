/* The `ktensor` ops that are only shorthand are spelled out, so that kopt-fuse has few to know:
 *
 *   contract                    views of both operands, a multiply and a sum
 *   concat                      selects over views
 *   a reverse or exclusive scan a plain scan between views
 *   a sum of narrow floats      a sum of f32, rounded once
 *   tensor.dim                  arithmetic on the sizes of arguments */
#include "tensor/tensor.h"

static Type accumulator_type(Context *cx, Type element) {
  return is_float(element) && bits_of(element) < 32 ? float_type(cx, 32) : element;
}

/* Contractions */

/* One operand, over all the labels. */
static Value factor_of(Builder *b, Algebra *algebra, Op op, int side, Ints labels, Exprs extents) {
  Type wide = accumulator_type(b->cx, element_of(type_of(result(op, 0))));
  Value x = operand(op, side);
  x = is_float(wide) ? convert(b, ARITH_EXTF, x, wide) : resize_int(b, x, wide);
  View view = start_view(algebra, x, extents);
  EACH (label, ints_of(b->arena, op, side == 0 ? "left" : "right"))
    PUSH(b->arena, view.index, view.at.at[ints_find(labels, label)]);
  return ktensor_view(b, view);
}

static Value lower_contract(Builder *b, Algebra *algebra, Op op) {
  Ints labels = ints_of(b->arena, op, "result"), summed = {};
  Exprs extents = {};
  EXTEND(b->arena, extents, shape_of(algebra, result(op, 0)));
  for (int side = 0; side < 2; side++) {
    EACH (label, ints_of(b->arena, op, side == 0 ? "left" : "right")) {
      Expr extent = shape_of(algebra, operand(op, side)).at[INDEX(label)];
      if (ints_find(labels, label) < 0) {
        PUSH(b->arena, summed, labels.count);
        PUSH(b->arena, labels, label);
        PUSH(b->arena, extents, extent);
      } else if (expr_is_constant(extent)) {
        extents.at[ints_find(labels, label)] = extent;
      }
    }
  }
  Type type = type_of(result(op, 0));
  Value left = factor_of(b, algebra, op, 0, labels, extents);
  Value right = factor_of(b, algebra, op, 1, labels, extents);
  Value sum = binary(b, is_float(type) ? ARITH_MULF : ARITH_MULI, left, right);
  if (summed.count > 0)
    sum = reduce_with(b, is_float(type) ? ARITH_ADDF : ARITH_ADDI, sum,
                      zero_of(b, element_of(type_of(sum))), summed);
  return convert(b, ARITH_TRUNCF, sum, element_of(type));
}

/* Reductions and scans */

Op plain_merge(Op reduction, int state) {
  Block body = body_of(reduction, 0);
  Value next = operand(terminator_of(body), state);
  Op op = producer(next);
  if (has_attr(reduction, "ordered") || IS_NULL(op) || operand_count(op) != 2 || !has_one_use(next))
    return NO_OP;
  Value a = argument(body, state), b = argument(body, state + argument_count(body) / 2);
  bool takes_both = (SAME(operand(op, 0), a) && SAME(operand(op, 1), b)) ||
                    (SAME(operand(op, 0), b) && SAME(operand(op, 1), a));
  return takes_both && has_one_use(a) && has_one_use(b) ? op : NO_OP;
}

static bool accumulates_narrowly(Op op, int state) {
  Op merge = plain_merge(op, state);
  return (kind_of(merge) == ARITH_ADDF || kind_of(merge) == ARITH_MULF) &&
         bits_of(type_of(result(merge, 0))) < 32;
}

/* The tensor as a forward scan meets it. With a `first` element, it is also moved along by one. */
static Value in_scan_order(Builder *b, Algebra *algebra, Op op, Value tensor, Value first) {
  if (kind_of(op) != KTENSOR_SCAN)
    return tensor;
  int64_t axis = int_of(op, "axis", 0);
  View view = start_view(algebra, tensor, shape_of(algebra, tensor));
  Expr position = expr_plus(view.at.at[axis], IS_NULL(first) ? 0 : -1);
  EXTEND(b->arena, view.index, view.at);
  view.index.at[axis] =
      has_attr(op, "reverse") ? expr_sub(expr_plus(view.extents.at[axis], -1), position) : position;
  view.valid = expr_nonnegative(position);
  view.fill = first;
  return ktensor_view_as(b, view, type_of(tensor));
}

static void widen_state(Context *cx, Op op, int state) {
  Op merge = plain_merge(op, state);
  EACH (value, VALUES(operand(merge, 0), operand(merge, 1), result(merge, 0)))
    mlirValueSetType(value, float_type(cx, 32));
}

static Value lower_reduction(Builder *b, Algebra *algebra, Op op) {
  Values terms = unpacked(b->arena, operand(op, 0)), starts = unpacked(b->arena, operand(op, 1));
  Types types = unpacked_types(b->arena, type_of(result(op, 0))), wide_types = {};
  Ints narrow = {};
  for (int i = 0; i < starts.count; i++)
    if (accumulates_narrowly(op, i))
      PUSH(b->arena, narrow, i);
  bool is_scan = kind_of(op) == KTENSOR_SCAN, is_exclusive = is_scan && has_attr(op, "exclusive");
  if (narrow.count == 0 && !is_exclusive && !(is_scan && has_attr(op, "reverse")))
    return NO_VALUE;

  Type f32 = float_type(b->cx, 32);
  EACH (start, starts) {
    int i = INDEX(start);
    terms.at[i] = in_scan_order(b, algebra, op, terms.at[i], is_exclusive ? start : NO_VALUE);
    if (ints_find(narrow, i) >= 0) {
      terms.at[i] = convert(b, ARITH_EXTF, terms.at[i], f32);
      starts.at[i] = float_constant(b, f32, mlirFloatAttrGetValueDouble(constant_of(start)));
    }
    PUSH(b->arena, wide_types, with_element(types.at[i], type_of(starts.at[i])));
  }
  Value packed_terms = pack(b, terms), packed_starts = pack(b, starts);
  Op plain =
      build_like(b, op, VALUES(packed_terms, packed_starts), TYPES(packed_type(b->cx, wide_types)));
  remove_attr(plain, "reverse");
  remove_attr(plain, "exclusive");
  clone_region(b, op, plain, 0, &(Map){.arena = b->arena});
  EACH (state, narrow)
    widen_state(b->cx, plain, (int)state);

  Values results = {};
  EACH (state, unpack(b, result(plain, 0))) {
    Value rounded = convert(b, ARITH_TRUNCF, state, element_of(types.at[INDEX(state)]));
    PUSH(b->arena, results, in_scan_order(b, algebra, op, rounded, NO_VALUE));
  }
  if (results.count == 1)
    return results.at[0];
  EACH (cast, users_of(b->arena, result(op, 0)))
    EACH (value, results)
      mlirValueReplaceAllUsesOfWith(result(cast, INDEX(value)), value);
  return NO_VALUE;
}

static Value lowered(Builder *b, Algebra *algebra, Op op) {
  switch (kind_of(op)) {
  case KTENSOR_CONTRACT:
    return lower_contract(b, algebra, op);
  case KTENSOR_CONCAT:
    return join_along(b, algebra, operands_of(b->arena, op), (int)int_of(op, "axis", 0));
  case KTENSOR_REDUCE:
  case KTENSOR_SCAN:
    return lower_reduction(b, algebra, op);
  case TENSOR_DIM:
    return resolve_size(b, algebra, op);
  default:
    return NO_VALUE;
  }
}

bool rewrite_tensors(Context *cx, Op module, Rewrite rewrite) {
  Algebra algebra = algebra_in(cx->arena);
  bool changed = false;
  EACH (op, collect_all(cx->arena, module)) {
    if (result_count(op) != 1)
      continue;
    Builder b = builder_before(cx, op);
    Value old = result(op, 0), value = rewrite(&b, &algebra, op);
    if (IS_NULL(value) || SAME(value, old))
      continue;
    mlirValueReplaceAllUsesOfWith(old, ktensor_cast(&b, &algebra, value, type_of(old)));
    changed = true;
  }
  return changed;
}

void lower_to_primitives(Context *cx, Op module) { rewrite_tensors(cx, module, lowered); }
