/* Making ops of the llvm dialect. */
#include "target/llvm/lowering.h"

#include <mlir-c/Dialect/LLVM.h>

/* Types and attributes */

Type pointer_type(Context *cx, int space) {
  return mlirLLVMPointerTypeGet(cx->mlir, (unsigned)space);
}

Type lowered_type(Context *cx, Type type) {
  if (is_index(type) || (is_float(type) && bits_of(type) < 32))
    return with_element(type, int_type(cx, bits_of(type)));
  return type;
}

Attr i32_attr(Context *cx, int64_t value) { return mlirIntegerAttrGet(int_type(cx, 32), value); }

Attr i32s_attr(Context *cx, Ints values) {
  int32_t *narrow = NEW(cx->arena, int32_t, values.count);
  EACH (value, values)
    narrow[INDEX(value)] = (int32_t)value;
  return mlirDenseI32ArrayGet(cx->mlir, values.count, narrow);
}

Attr symbol_attr(Context *cx, const char *name) {
  return mlirFlatSymbolRefAttrGet(cx->mlir, mlirStringRefCreateFromCString(name));
}

void load_dialect(Context *cx, const char *name) {
  mlirContextGetOrLoadDialect(cx->mlir, mlirStringRefCreateFromCString(name));
}

/* Functions */

Op declare_function(Builder *module, const char *name, Types parameters, Type result) {
  Context *cx = module->cx;
  Type type = mlirLLVMFunctionTypeGet(IS_NULL(result) ? mlirLLVMVoidTypeGet(cx->mlir) : result,
                                      parameters.count, parameters.at, false);
  return BUILD_NAMED(module, "llvm.func", .regions = 1,
                     .attrs = ATTRS({"sym_name", string_attr(cx, name)},
                                    {"function_type", mlirTypeAttrGet(type)},
                                    {"no_unwind", unit_attr(cx)}));
}

Values begin_function(Lowering *l, Op before, const char *name, Types parameters) {
  Builder module = builder_before(l->cx, before);
  l->function = declare_function(&module, name, parameters, NO_TYPE);
  l->b = add_block(&module, l->function, 0, parameters);
  l->values = (Map){.arena = l->cx->arena};
  l->flags = (Map){.arena = l->cx->arena};
  if (has_attr(before, "kopt.kernel"))
    set_attr(l->function, "kopt.kernel", attr_of(before, "kopt.kernel"));
  return arguments_of(l->cx->arena, l->b.block);
}

void skip_optimization(Lowering *l) {
  set_attr(l->function, "no_inline", unit_attr(l->cx));
  set_attr(l->function, "optimize_none", unit_attr(l->cx));
}

/* PTX has no parameters of odd widths. */
static Type passed_type(Context *cx, Type type) {
  int bits = 8;
  while (bits < bits_of(type))
    bits *= 2;
  return mlirTypeIsAInteger(type) && !is_bool(type) ? int_type(cx, bits) : type;
}

Types kernel_parameters(Context *cx, Op function, int space) {
  Types types = {};
  Block body = body_of(function, 0);
  for (int i = KERNEL_FIRST_PARAMETER; i < argument_count(body); i++) {
    Type type = type_of(argument(body, i));
    PUSH(cx->arena, types,
         is_buffer(type) ? pointer_type(cx, space) : passed_type(cx, lowered_type(cx, type)));
  }
  return types;
}

void bind_parameters(Lowering *l, Op function, Kernel kernel) {
  Context *cx = l->cx;
  Block entry = body_of(l->function, 0);
  int first = argument_count(entry) - kernel.buffer_count - kernel.scalar_count;
  Attr unit = unit_attr(cx), none = {nullptr};
  Attrs attrs = {};
  EACH (parameter, arguments_of(cx->arena, entry)) {
    int i = INDEX(parameter) - first;
    if (i >= 0) {
      Value old = argument(body_of(function, 0), KERNEL_FIRST_PARAMETER + i);
      map_value(&l->values, old,
                mlirTypeIsAInteger(type_of(old))
                    ? llvm_resize(l, parameter, lowered_type(cx, type_of(old)), false)
                    : parameter);
    }
    bool alone = mlirTypeIsALLVMPointerType(type_of(parameter)) && ints_find(kernel.aliased, i) < 0;
    /* LLVM would make every load one that ptxas may move across the wait for the last kernel. */
    bool only_read = alone && i >= 0 && ints_find(kernel.written, i) < 0 &&
                     !machine_has(cx->machine, HAS_LAUNCH_OVERLAP);
    PUSH(cx->arena, attrs,
         dictionary_attr(cx, ATTRS({"llvm.noalias", alone ? unit : none},
                                   {"llvm.readonly", only_read ? unit : none})));
  }
  set_attr(l->function, "arg_attrs", array_attr(cx, attrs));
}

/* Ops */

Value llvm_op(Lowering *l, const char *name, Values operands, Type type, NamedAttrs attrs) {
  Op op = BUILD_NAMED(&l->b, name, .operands = operands, .results = {&type, !IS_NULL(type), 0},
                      .attrs = attrs);
  return IS_NULL(type) ? NO_VALUE : result(op, 0);
}

Value llvm_binary(Lowering *l, const char *name, Value x, Value y) {
  return llvm_op(l, name, VALUES(x, y), type_of(x), NO_ATTRS);
}

Value llvm_cast(Lowering *l, const char *name, Value x, Type to) {
  return SAME(type_of(x), to) ? x : llvm_op(l, name, VALUES(x), to, NO_ATTRS);
}

Value llvm_resize(Lowering *l, Value x, Type to, bool is_signed) {
  const char *widen = is_signed ? "llvm.sext" : "llvm.zext";
  return llvm_cast(l, bits_of(to) < bits_of(type_of(x)) ? "llvm.trunc" : widen, x, to);
}

Value llvm_int(Lowering *l, Type type, int64_t value) {
  Attr attr = mlirIntegerAttrGet(element_of(type), value);
  if (is_vector(type))
    attr = mlirDenseElementsAttrSplatGet(type, attr);
  return llvm_op(l, "llvm.mlir.constant", NO_VALUES, type, ATTRS({"value", attr}));
}

Value llvm_i32(Lowering *l, int64_t value) { return llvm_int(l, int_type(l->cx, 32), value); }
Value llvm_i64(Lowering *l, int64_t value) { return llvm_int(l, int_type(l->cx, 64), value); }

Value llvm_zero(Lowering *l, Type type) {
  return llvm_op(l, "llvm.mlir.zero", NO_VALUES, type, NO_ATTRS);
}

Value llvm_poison(Lowering *l, Type type) {
  return llvm_op(l, "llvm.mlir.poison", NO_VALUES, type, NO_ATTRS);
}

Value llvm_compare(Lowering *l, IntPredicate predicate, Value x, Value y) {
  return llvm_op(l, "llvm.icmp", VALUES(x, y), with_element(type_of(x), int_type(l->cx, 1)),
                 ATTRS({"predicate", int_attr(l->cx, predicate)}));
}

Value llvm_select(Lowering *l, Value condition, Value if_true, Value if_false) {
  return llvm_op(l, "llvm.select", VALUES(condition, if_true, if_false), type_of(if_true),
                 NO_ATTRS);
}

Value llvm_lane(Lowering *l, Value vector, Value lane) {
  return llvm_op(l, "llvm.extractelement", VALUES(vector, lane), element_of(type_of(vector)),
                 NO_ATTRS);
}

Value llvm_with_lane(Lowering *l, Value vector, Value lane, Value element) {
  return llvm_op(l, "llvm.insertelement", VALUES(vector, element, lane), type_of(vector), NO_ATTRS);
}

Value llvm_vector(Lowering *l, Values scalars) {
  Value vector = llvm_poison(l, vector_type(scalars.count, type_of(scalars.at[0])));
  EACH (scalar, scalars)
    vector = llvm_with_lane(l, vector, llvm_i32(l, INDEX(scalar)), scalar);
  return vector;
}

Value llvm_splat(Lowering *l, Value x, int64_t lanes) {
  if (!is_vector(type_of(x)))
    x = llvm_with_lane(l, llvm_poison(l, vector_type(lanes, type_of(x))), llvm_i32(l, 0), x);
  else if (lanes_of(type_of(x)) == lanes)
    return x;
  Ints zeros = {NEW(l->cx->arena, int64_t, lanes), (int)lanes, 0};
  return llvm_op(l, "llvm.shufflevector", VALUES(x, x), vector_type(lanes, element_of(type_of(x))),
                 ATTRS({"mask", i32s_attr(l->cx, zeros)}));
}

static Value call_op(Lowering *l, const char *name, NamedAttr callee, Values arguments, Type type) {
  return llvm_op(l, name, arguments, type,
                 ATTRS(callee, {"operandSegmentSizes", i32s_attr(l->cx, INTS(arguments.count, 0))},
                       {"op_bundle_sizes", i32s_attr(l->cx, (Ints){})}));
}

Value llvm_call(Lowering *l, const char *callee, Values arguments, Type type) {
  return call_op(l, "llvm.call", (NamedAttr){"callee", symbol_attr(l->cx, callee)}, arguments,
                 type);
}

Value llvm_intrinsic(Lowering *l, const char *name, Values arguments, Type type) {
  return call_op(l, "llvm.call_intrinsic", (NamedAttr){"intrin", string_attr(l->cx, name)},
                 arguments, type);
}

/* Memory */

Value llvm_address(Lowering *l, Value base, Value offset, Type element) {
  return llvm_op(l, "llvm.getelementptr", VALUES(base, offset),
                 with_element(type_of(offset), type_of(base)),
                 ATTRS({"elem_type", mlirTypeAttrGet(element)},
                       {"rawConstantIndices", i32s_attr(l->cx, INTS(INT32_MIN))}));
}

Value llvm_byte_address(Lowering *l, Value base, int64_t bytes) {
  return bytes ? llvm_address(l, base, llvm_i64(l, bytes), int_type(l->cx, 8)) : base;
}

static Value access_op(Lowering *l, const char *name, Values operands, Type type, int64_t align,
                       const char *hint) {
  return llvm_op(l, name, operands, type,
                 ATTRS({"alignment", int_attr(l->cx, align)},
                       {hint, hint ? unit_attr(l->cx) : (Attr){nullptr}}));
}

Value llvm_load(Lowering *l, Value address, Type type, int64_t align, const char *hint) {
  return access_op(l, "llvm.load", VALUES(address), type, align, hint);
}

void llvm_store(Lowering *l, Value value, Value address, int64_t align, const char *hint) {
  access_op(l, "llvm.store", VALUES(value, address), NO_TYPE, align, hint);
}

Value stack_slot(Lowering *l, Type type, int64_t count) {
  Builder here = l->b;
  l->b.block = body_of(l->function, 0);
  l->b.before = mlirBlockGetFirstOperation(l->b.block);
  Value slot =
      llvm_op(l, "llvm.alloca", VALUES(llvm_i32(l, count)), pointer_type(l->cx, GENERIC_SPACE),
              ATTRS({"elem_type", mlirTypeAttrGet(type)}));
  l->b = here;
  return slot;
}

Value to_word(Lowering *l, Value scalar) {
  Value bits = llvm_cast(l, "llvm.bitcast", scalar, int_type(l->cx, bits_of(type_of(scalar))));
  return llvm_resize(l, bits, int_type(l->cx, 64), false);
}

Value from_word(Lowering *l, Value word, Type type) {
  Value bits = llvm_resize(l, word, int_type(l->cx, bits_of(type)), false);
  return llvm_cast(l, "llvm.bitcast", bits, type);
}

/* The constant of an offset that does not wrap is added to the address instead. Then neighbouring
 * accesses share the widening and the scaling of the rest, and the constant fits in the
 * instruction. */
Value lower_address(Lowering *l, Value buffer, Value offset) {
  Type element = lowered_type(l->cx, element_of(type_of(buffer)));
  Value base = mapped(&l->values, buffer);
  Op sum = producer_if(offset, ARITH_ADDI);
  int64_t constant;
  if (IS_NULL(sum) || is_vector(type_of(offset)) || !match_int(operand(sum, 1), &constant) ||
      !(bits_of(type_of(offset)) == 64 || overflow_flags(l, sum) & NO_SIGNED_WRAP))
    return llvm_address(l, base, mapped(&l->values, offset), element);
  base = llvm_address(l, base, lowered(l, sum, 0), element);
  return llvm_address(l, base, llvm_i64(l, constant), element);
}

LoweredAccess lower_access(Lowering *l, Op op) {
  Access access = access_of(op);
  Type type = lowered_type(l->cx, type_of(access.value));
  if (bits_of(type) < 8)
    fail(l->cx, location_of(op), "memory must hold whole bytes, not %s",
         type_text(l->cx->arena, type));
  return (LoweredAccess){.type = type,
                         .value = is_store(op) ? mapped(&l->values, access.value) : NO_VALUE,
                         .address = lower_address(l, access.buffer, access.offset),
                         .mask = is_true(access.mask) ? NO_VALUE : mapped(&l->values, access.mask),
                         .align = int_of(op, "align", bytes_of(type))};
}
