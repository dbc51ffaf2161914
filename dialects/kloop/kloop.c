#include "kloop/kloop.h"

#include <string.h>

Type storage_type(Context *cx, Type element) {
  return is_float(element) ? element : int_type(cx, 8 * bytes_of(element));
}

Value as_stored(Builder *b, Value value) {
  Type element = element_of(type_of(value));
  return convert(b, is_index(element) ? ARITH_INDEX_CAST : ARITH_EXTUI, value,
                 storage_type(b->cx, element));
}

Value as_loaded(Builder *b, Value stored, Type element) {
  return convert(b, is_index(element) ? ARITH_INDEX_CAST : ARITH_TRUNCI, stored, element);
}

Type buffer_type(Type element, Expr count) {
  int64_t size = expr_is_constant(count) ? count->constant : DYNAMIC;
  return mlirMemRefTypeContiguousGet(element, 1, &size, (Attr){nullptr});
}

int buffer_alignment(Value buffer) {
  Op source = producer(buffer);
  return IS_NULL(source) ? BUFFER_ALIGNMENT : (int)int_of(source, "align", BUFFER_ALIGNMENT);
}

Attr attr_of_argument(Value buffer, const char *name) {
  Op source = producer_if(buffer, KLOOP_BUFFER);
  if (IS_NULL(source) || !mlirValueIsABlockArgument(operand(source, 0)))
    return (Attr){nullptr};
  int position = (int)mlirBlockArgumentGetArgNumber(operand(source, 0));
  return parameter_attr(enclosing(source, FUNC_FUNC), "arg_attrs", position, name);
}

int64_t result_behind(Value buffer) {
  if (kind_of(producer(buffer)) == KLOOP_PLACE)
    buffer = operand(producer(buffer), 0);
  if (kind_of(producer(buffer)) == KLOOP_RESULT)
    return int_of(producer(buffer), "index", -1);
  Attr donated = attr_of_argument(buffer, "kopt.donate");
  return IS_NULL(donated) || !mlirAttributeIsAInteger(donated)
             ? -1
             : mlirIntegerAttrGetValueInt(donated);
}

bool may_write_memory(Op op) {
  OpKind kind = kind_of(op);
  return effect_of(op) != READS && kind != KVECTOR_PREFETCH && kind != KVECTOR_COPY_ASYNC &&
         kind != KVECTOR_COPY_BULK;
}

Value kloop_alloc(Builder *b, IndexWriter *host, Type element, Expr count) {
  return result(BUILD(b, KLOOP_ALLOC, .operands = VALUES(write_index(host, b, count)),
                      .results = TYPES(buffer_type(element, count))),
                0);
}

Builder kloop_kernel(Builder *b, Values extents, Op *kernel) {
  *kernel = BUILD(b, KLOOP_KERNEL, .operands = extents, .regions = 1);
  return add_block(b, *kernel, 0, types_of(b->arena, extents));
}

Value kloop_load(Builder *b, Value buffer, Value offset, Value mask) {
  return result(BUILD(b, KLOOP_LOAD, .operands = VALUES(buffer, offset, mask),
                      .results = TYPES(element_of(type_of(buffer)))),
                0);
}

Op kloop_store(Builder *b, Value value, Value buffer, Value offset, Value mask) {
  return BUILD(b, KLOOP_STORE, .operands = VALUES(value, buffer, offset, mask));
}

static const char *const form_names[] = {"", "digits", "tiles", "loops", "threads"};

Form form_of(Op kernel) {
  Attr form = attr_of(kernel, "form");
  if (!IS_NULL(form) && mlirAttributeIsAString(form))
    for (int i = 0; i < COUNT(form_names); i++)
      if (!strcmp(mlirStringAttrGetValue(form).data, form_names[i]))
        return (Form)i;
  return FORM_AXES;
}

void set_form(Context *cx, Op kernel, Form form) {
  set_attr(kernel, "form", string_attr(cx, form_names[form]));
}

Ops kernels_in_form(Context *cx, Op module, Form form) {
  Ops kernels = {};
  EACH (kernel, collect(cx->arena, module, KLOOP_KERNEL))
    if (form_of(kernel) == form)
      PUSH(cx->arena, kernels, kernel);
  return kernels;
}

bool is_load(Op op) { return kind_of(op) == KLOOP_LOAD || kind_of(op) == KVECTOR_LOAD; }
bool is_store(Op op) { return kind_of(op) == KLOOP_STORE || kind_of(op) == KVECTOR_STORE; }

Access access_of(Op op) {
  if (result_count(op))
    return (Access){result(op, 0), operand(op, 0), operand(op, 1), operand(op, 2)};
  return (Access){operand(op, 0), operand(op, 1), operand(op, 2), operand(op, 3)};
}

Reduction reduction_of(Arena *arena, Op op) {
  Values operands = operands_of(arena, op);
  return (Reduction){.terms = unpacked(arena, operands.at[0]),
                     .starts = unpacked(arena, operands.at[1]),
                     .axes = SLICE(operands, 2, operands.count - 2),
                     .results = unpacked(arena, result(op, 0)),
                     .merge = body_of(op, 0),
                     .ordered = has_attr(op, "ordered"),
                     .rescaled = has_attr(op, "rescaled"),
                     .sparse = has_attr(op, "sparse")};
}

Values build_reduction(Builder *b, OpKind kind, Reduction parts, Types results) {
  Value terms = pack(b, parts.terms);
  Values operands = VALUES(terms, pack(b, parts.starts));
  EXTEND(b->arena, operands, parts.axes);
  Op op = BUILD(b, kind, .operands = operands, .results = TYPES(packed_type(b->cx, results)),
                .attrs = ATTRS({"ordered", parts.ordered ? unit_attr(b->cx) : (Attr){nullptr}},
                               {"rescaled", parts.rescaled ? unit_attr(b->cx) : (Attr){nullptr}},
                               {"sparse", parts.sparse ? unit_attr(b->cx) : (Attr){nullptr}}),
                .regions = 1);
  Builder inside = add_block(b, op, 0, types_of(b->arena, arguments_of(b->arena, parts.merge)));
  Map copies = {.arena = b->arena};
  /* Constants come along, so that the copy holds all that it needs. */
  EACH (captured, captures_of(b->arena, mlirBlockGetParentOperation(parts.merge)))
    if (!IS_NULL(producer_if(captured, ARITH_CONSTANT)))
      clone_op(&inside, producer(captured), &copies);
  yield(&inside, inline_block(&inside, parts.merge, arguments_of(b->arena, inside.block), &copies));
  return unpack(b, result(op, 0));
}
