#include "support/builder.h"

Builder builder_before(Context *cx, Op op) {
  return (Builder){cx, cx->arena, mlirOperationGetBlock(op), op, location_of(op)};
}

Builder builder_after(Context *cx, Op op) {
  return (Builder){cx, cx->arena, mlirOperationGetBlock(op), next_op(op), location_of(op)};
}

Builder builder_at_end(Context *cx, Block block, Location location) {
  return (Builder){cx, cx->arena, block, NO_OP, location};
}

static MlirOperationState state_for(const char *name, Location location, Values operands,
                                    Types results, int regions) {
  MlirOperationState state = mlirOperationStateGet(mlirStringRefCreateFromCString(name), location);
  if (operands.count)
    mlirOperationStateAddOperands(&state, operands.count, operands.at);
  if (results.count)
    mlirOperationStateAddResults(&state, results.count, results.at);
  for (int i = 0; i < regions; i++) {
    MlirRegion region = mlirRegionCreate();
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  return state;
}

static Op insert(Builder *b, Op op) {
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
  return op;
}

Op build_op(Builder *b, OpSpec spec) {
  MlirOperationState state = state_for(spec.name ? spec.name : kind_name(spec.kind), b->location,
                                       spec.operands, spec.results, spec.regions);
  Op op = mlirOperationCreate(&state);
  /* Set afterwards, attributes go straight into the op's properties, with no dictionary. */
  EACH (attr, spec.attrs)
    if (!IS_NULL(attr.value))
      set_attr(op, attr.name, attr.value);
  return insert(b, op);
}

Builder add_block(Builder *b, Op op, int region, Types arguments) {
  Block block = mlirBlockCreate(0, nullptr, nullptr);
  EACH (type, arguments)
    mlirBlockAddArgument(block, type, b->location);
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, region), block);
  return builder_at_end(b->cx, block, b->location);
}

void yield(Builder *b, Values values) {
  bool in_scf = has_prefix(mlirBlockGetParentOperation(b->block), "scf.");
  BUILD(b, in_scf ? SCF_YIELD : VECTOR_YIELD, .operands = values);
}

static Value build_value(Builder *b, OpKind kind, Values operands, Type type, NamedAttrs attrs) {
  return result(BUILD(b, kind, .operands = operands, .results = TYPES(type), .attrs = attrs), 0);
}

static Value build_plain(Builder *b, OpKind kind, Values operands, Type type) {
  return build_value(b, kind, operands, type, (NamedAttrs){});
}

Value constant(Builder *b, Type type, Attr element) {
  bool shaped = is_vector(type) || is_tensor(type);
  Attr value = shaped ? mlirDenseElementsAttrSplatGet(type, element) : element;
  return build_value(b, ARITH_CONSTANT, (Values){}, type, ATTRS({"value", value}));
}

Value int_constant(Builder *b, Type type, int64_t value) {
  return constant(b, type, mlirIntegerAttrGet(element_of(type), value));
}

Value float_constant(Builder *b, Type type, double value) {
  return constant(b, type, mlirFloatAttrDoubleGet(b->cx->mlir, element_of(type), value));
}

Value zero_of(Builder *b, Type type) {
  return is_float(type) ? float_constant(b, type, 0) : int_constant(b, type, 0);
}

Value index_constant(Builder *b, int64_t value) {
  return int_constant(b, index_type(b->cx), value);
}
Value bool_constant(Builder *b, bool value) { return int_constant(b, int_type(b->cx, 1), value); }

Value unary(Builder *b, OpKind kind, Value x) {
  return build_plain(b, kind, VALUES(x), type_of(x));
}

Value binary(Builder *b, OpKind kind, Value x, Value y) {
  return build_plain(b, kind, VALUES(x, y), type_of(x));
}

static Value compare(Builder *b, OpKind kind, int predicate, Value x, Value y) {
  return build_value(b, kind, VALUES(x, y), with_element(type_of(x), int_type(b->cx, 1)),
                     ATTRS({"predicate", int_attr(b->cx, predicate)}));
}

Value compare_ints(Builder *b, IntPredicate predicate, Value x, Value y) {
  return compare(b, ARITH_CMPI, (int)predicate, x, y);
}

Value compare_floats(Builder *b, FloatPredicate predicate, Value x, Value y) {
  return compare(b, ARITH_CMPF, (int)predicate, x, y);
}

Value choose(Builder *b, Value condition, Value if_true, Value if_false) {
  int64_t known;
  if (match_int(condition, &known))
    return known ? if_true : if_false;
  if (SAME(if_true, if_false))
    return if_true;
  return build_plain(b, ARITH_SELECT, VALUES(condition, if_true, if_false), type_of(if_true));
}

Value convert(Builder *b, OpKind kind, Value x, Type element) {
  if (SAME(element_of(type_of(x)), element))
    return x;
  return build_plain(b, kind, VALUES(x), with_element(type_of(x), element));
}

Value resize_int(Builder *b, Value x, Type element) {
  if (is_index(type_of(x)) || is_index(element))
    return convert(b, ARITH_INDEX_CAST, x, element);
  return convert(b, bits_of(element) > bits_of(type_of(x)) ? ARITH_EXTSI : ARITH_TRUNCI, x,
                 element);
}

Value splat(Builder *b, Value scalar, int64_t lanes) {
  if (is_vector(type_of(scalar)))
    return scalar;
  Type type = vector_type(lanes, type_of(scalar));
  Attr known = constant_of(scalar);
  return IS_NULL(known) ? build_plain(b, VECTOR_BROADCAST, VALUES(scalar), type)
                        : constant(b, type, known);
}

Value lane_of(Builder *b, Value vector, int64_t lane) {
  Op source = producer(vector);
  if (kind_of(source) == VECTOR_FROM_ELEMENTS)
    return operand(source, (int)lane);
  if (kind_of(source) == VECTOR_BROADCAST && !is_vector(type_of(operand(source, 0))))
    return operand(source, 0);
  Type element = element_of(type_of(vector));
  Attr known = constant_of(vector);
  if (!IS_NULL(known))
    return constant(b, element, known);
  return build_value(b, VECTOR_EXTRACT, VALUES(vector), element,
                     ATTRS({"static_position", ints_attr(b->cx, INTS(lane))}));
}

Value vector_of(Builder *b, Values scalars) {
  return build_plain(b, VECTOR_FROM_ELEMENTS, scalars,
                     vector_type(scalars.count, type_of(scalars.at[0])));
}

Value shuffle_lanes(Builder *b, Value x, Value y, Ints lanes) {
  bool is_x = lanes.count == lanes_of(type_of(x));
  EACH (lane, lanes)
    is_x &= lane == INDEX(lane);
  if (is_x)
    return x;
  return build_value(b, VECTOR_SHUFFLE, VALUES(x, y),
                     vector_type(lanes.count, element_of(type_of(x))),
                     ATTRS({"mask", ints_attr(b->cx, lanes)}));
}

Builder build_for(Builder *b, Value from, Value to, Value step, Values carried, Op *loop) {
  Values operands = VALUES(from, to, step);
  EXTEND(b->arena, operands, carried);
  Types types = types_of(b->arena, operands);
  *loop = BUILD(b, SCF_FOR, .operands = operands, .results = SLICE(types, 3, carried.count),
                .regions = 1);
  return add_block(b, *loop, 0, SLICE(types, 2, carried.count + 1));
}

Op build_if(Builder *b, Value condition, Types results, Builder *then, Builder *otherwise) {
  Op op = BUILD(b, SCF_IF, .operands = VALUES(condition), .results = results, .regions = 2);
  *then = add_block(b, op, 0, (Types){});
  if (otherwise)
    *otherwise = add_block(b, op, 1, (Types){});
  return op;
}

Type packed_type(Context *cx, Types types) {
  return types.count == 1 ? types.at[0] : mlirTupleTypeGet(cx->mlir, types.count, types.at);
}

Value pack(Builder *b, Values values) {
  if (values.count == 1)
    return values.at[0];
  return build_plain(b, BUILTIN_CAST, values, packed_type(b->cx, types_of(b->arena, values)));
}

Types unpacked_types(Arena *arena, Type packed) {
  Types types = {};
  if (!mlirTypeIsATuple(packed))
    PUSH(arena, types, packed);
  else
    for (intptr_t i = 0; i < mlirTupleTypeGetNumTypes(packed); i++)
      PUSH(arena, types, mlirTupleTypeGetType(packed, i));
  return types;
}

Values unpack(Builder *b, Value packed) {
  if (!mlirTypeIsATuple(type_of(packed)))
    return unpacked(b->arena, packed);
  Op cast = BUILD(b, BUILTIN_CAST, .operands = VALUES(packed),
                  .results = unpacked_types(b->arena, type_of(packed)));
  return results_of(b->arena, cast);
}

Op build_like(Builder *b, Op op, Values operands, Types results) {
  /* Cloning copies properties whole, which is far quicker than going through attributes. */
  if (!region_count(op) && results.count == result_count(op)) {
    Op copy = mlirOperationClone(op);
    mlirOperationSetOperands(copy, operands.count, operands.at);
    EACH (type, results)
      mlirValueSetType(result(copy, INDEX(type)), type);
    return insert(b, copy);
  }
  MlirOperationState state =
      state_for(name_of(op), location_of(op), operands, results, region_count(op));
  for (intptr_t i = 0, count = mlirOperationGetNumAttributes(op); i < count; i++) {
    MlirNamedAttribute attr = mlirOperationGetAttribute(op, i);
    mlirOperationStateAddAttributes(&state, 1, &attr);
  }
  return insert(b, mlirOperationCreate(&state));
}

Values reapply(Builder *b, Op op, Values operands) {
  Types results = {};
  for (int i = 0; i < result_count(op); i++)
    PUSH(b->arena, results,
         with_element(type_of(LAST(operands)), element_of(type_of(result(op, i)))));
  return results_of(b->arena, build_like(b, op, operands, results));
}

void clone_region(Builder *b, Op from, Op to, int region, Map *values) {
  Block block = body_of(from, region);
  if (IS_NULL(block))
    return;
  Values arguments = arguments_of(b->arena, block);
  Builder inside = add_block(b, to, region, types_of(b->arena, arguments));
  map_values(values, arguments, arguments_of(b->arena, inside.block));
  EACH_OP (op, block)
    clone_op(&inside, op, values);
}

Op clone_op(Builder *b, Op op, Map *values) {
  Values results = results_of(b->arena, op);
  Op copy =
      build_like(b, op, all_mapped(values, operands_of(b->arena, op)), types_of(b->arena, results));
  for (int i = 0; i < region_count(op); i++)
    clone_region(b, op, copy, i, values);
  map_values(values, results, results_of(b->arena, copy));
  return copy;
}

Values inline_block(Builder *b, Block block, Values arguments, Map *values) {
  map_values(values, arguments_of(b->arena, block), arguments);
  Op last = terminator_of(block);
  EACH_OP (op, block)
    if (!SAME(op, last))
      clone_op(b, op, values);
  return all_mapped(values, operands_of(b->arena, last));
}

void replace_op(Op op, Values results) {
  EACH (value, results)
    mlirValueReplaceAllUsesOfWith(result(op, INDEX(value)), value);
  erase_op(op);
}
