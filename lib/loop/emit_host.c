/* Writes the host code of a plan in place of the function's body: its integer arithmetic and
 * control flow, each buffer where it is first needed, and each segment's kernels at the segment's
 * end. */
#include "loop/emit.h"

void bind_host_variables(Host *host, Expr expr, Map *variables) {
  EACH (old, expr->variables) {
    if (!old->name)
      continue;
    Value value = mapped(&host->values, variable_value(old));
    if (!map_get(&host->variables, old))
      map_put(&host->variables, old,
              value.ptr == old->name ? old
                                     : expr_variable(old->algebra, value.ptr, old->low, old->high));
    map_put(variables, old, map_get(&host->variables, old));
  }
}

Value host_index(Host *host, Builder *b, Expr expr) {
  bind_host_variables(host, expr, &host->variables);
  return write_index(&host->writer, b, expr_substitute(expr, &host->variables));
}

/* Buffers */

static Type memory_type(Host *host, const Buffer *buffer) {
  Plan *plan = host->plan;
  Expr count = buffer->strided ? expr_variable(&plan->algebra, nullptr, 0, MAX_EXTENT)
                               : expr_product(&plan->algebra, buffer->shape);
  return buffer_type(storage_type(plan->cx, buffer->element), count);
}

static Attr alignment_of(Context *cx, const Buffer *buffer) {
  bool is_scalar = !is_tensor(type_of(buffer->value));
  return buffer->strided || is_scalar ? int_attr(cx, bytes_of(buffer->element)) : (Attr){nullptr};
}

/* Only a kernel that starts before the last one ends has time to fetch ahead. */
static Attr swept_flag(Host *host, const Buffer *buffer) {
  Context *cx = host->plan->cx;
  bool is_wanted =
      machine_has(cx->machine, HAS_LAUNCH_OVERLAP) && !buffer->strided && buffer->loads.count > 0;
  return is_wanted && is_swept(host->plan, buffer) ? unit_attr(cx) : (Attr){nullptr};
}

static void find_strides(Host *host, Builder *b, Buffer *buffer, Value tensor) {
  for (int axis = 0; buffer->strided && axis < buffer->shape.count; axis++) {
    Op stride =
        BUILD(b, KLOOP_STRIDE, .operands = VALUES(tensor), .results = TYPES(index_type(b->cx)),
              .attrs = ATTRS({"axis", int_attr(b->cx, axis)}));
    PUSH(b->arena, buffer->strides, read_expr(&host->plan->algebra, result(stride, 0)));
  }
}

/* A result's `value` becomes the one to return. */
static Value make_result(Host *host, Builder *b, Buffer *buffer) {
  Type type = type_of(buffer->value);
  Values sizes = {};
  EACH (dim, dims_of(b->arena, type))
    if (dim == DYNAMIC)
      PUSH(b->arena, sizes, host_index(host, b, buffer->shape.at[INDEX(dim)]));
  Op op = BUILD(
      b, KLOOP_RESULT, .operands = sizes, .results = TYPES(type, memory_type(host, buffer)),
      .attrs = ATTRS({"index", int_attr(b->cx, buffer->number)},
                     {"align", alignment_of(b->cx, buffer)}, {"swept", swept_flag(host, buffer)}));
  buffer->value = result(op, 0);
  return result(op, 1);
}

static Value make_memory(Host *host, Builder *b, Buffer *buffer) {
  Type type = memory_type(host, buffer);
  switch (buffer->kind) {
  case BUFFER_ARGUMENT:
    return result(BUILD(b, KLOOP_BUFFER, .operands = VALUES(buffer->value), .results = TYPES(type),
                        .attrs = ATTRS({"align", alignment_of(b->cx, buffer)},
                                       {"swept", swept_flag(host, buffer)})),
                  0);
  case BUFFER_CONSTANT:
    return result(BUILD(b, KLOOP_CONSTANT, .results = TYPES(type),
                        .attrs = ATTRS({"value", attr_of(producer(buffer->value), "value")},
                                       {"swept", swept_flag(host, buffer)})),
                  0);
  case BUFFER_RESULT:
    return make_result(host, b, buffer);
  default: {
    Expr count = expr_product(&host->plan->algebra, buffer->shape);
    bind_host_variables(host, count, &host->variables);
    return kloop_alloc(b, &host->writer, storage_type(b->cx, buffer->element),
                       expr_substitute(count, &host->variables));
  }
  }
}

Buffer *realize(Host *host, Builder *b, Buffer *buffer) {
  while (buffer->alias)
    buffer = buffer->alias;
  if (!IS_NULL(buffer->memory))
    return buffer;
  bool is_local = buffer->kind == BUFFER_TEMPORARY || IS_NULL(host->outermost);
  Builder at = is_local ? *b : builder_before(b->cx, host->outermost);
  at.location = mlirValueGetLocation(buffer->value);
  buffer->memory = make_memory(host, &at, buffer);
  find_strides(host, &at, buffer, buffer->value);
  return buffer;
}

/* Ops */

static void emit_block(Host *host, Builder *b, Ops ops);

static Ops ops_in(Arena *arena, Block block) {
  Ops ops = {};
  EACH_OP (op, block)
    PUSH(arena, ops, op);
  return ops;
}

static Values on_host(Arena *arena, Values values) {
  Values kept = {};
  EACH (value, values)
    if (lives_on_host(type_of(value)))
      PUSH(arena, kept, value);
  return kept;
}

/* An `scf` op or terminator, without the values that travel in buffers. */
static void emit_control(Host *host, Builder *b, Op old) {
  Values results = on_host(b->arena, results_of(b->arena, old));
  Values operands = all_mapped(&host->values, on_host(b->arena, operands_of(b->arena, old)));
  Op op = build_like(b, old, operands, types_of(b->arena, results));
  map_values(&host->values, results, results_of(b->arena, op));
  Op outermost = host->outermost;
  if (IS_NULL(outermost))
    host->outermost = op;
  for (int i = 0; i < region_count(old) && !IS_NULL(body_of(old, i)); i++) {
    Values arguments = on_host(b->arena, arguments_of(b->arena, body_of(old, i)));
    Builder body = add_block(b, op, i, types_of(b->arena, arguments));
    map_values(&host->values, arguments, arguments_of(b->arena, body.block));
    emit_block(host, &body, ops_in(b->arena, body_of(old, i)));
  }
  host->outermost = outermost;
}

/* A copy to a result from the argument that is donated to it has nothing to do if they are one. */
static void emit_unless_same(Host *host, Builder *b, Kernel *kernel) {
  Values addresses = {};
  EACH (buffer, LIST_OF(Buffers, Buffer *, kernel->unless_same, kernel->sinks.at[0]->buffer)) {
    Op address = BUILD_NAMED(b, "memref.extract_aligned_pointer_as_index",
                             .operands = VALUES(realize(host, b, buffer)->memory),
                             .results = TYPES(index_type(b->cx)));
    PUSH(b->arena, addresses, result(address, 0));
  }
  Builder then, otherwise;
  build_if(b, compare_ints(b, NE, addresses.at[0], addresses.at[1]), (Types){}, &then, &otherwise);
  emit_kernel(host, &then, kernel);
  yield(&then, (Values){});
  yield(&otherwise, (Values){});
}

static void emit_boundary(Host *host, Builder *b, Op op, const Boundary *boundary) {
  EACH (kernel, running_order(host->plan, boundary->segment))
    (kernel->unless_same ? emit_unless_same : emit_kernel)(host, b, kernel);
  Values values = {};
  EACH (buffer, boundary->buffers)
    if (buffer)
      PUSH(b->arena, values, realize(host, b, buffer)->value);
  if (kind_of(op) == FUNC_RETURN) {
    build_like(b, op, values, (Types){});
  } else if (has_prefix(op, "scf.")) {
    emit_control(host, b, op);
  } else {
    const Buffer *buffer = boundary->buffers.at[0];
    Op read = BUILD(b, KLOOP_READ, .operands = VALUES(buffer->memory, index_constant(b, 0)),
                    .results = TYPES(element_of(type_of(buffer->memory))));
    map_value(&host->values, result(op, 0), as_loaded(b, result(read, 0), buffer->element));
  }
}

static void emit_block(Host *host, Builder *b, Ops ops) {
  Plan *plan = host->plan;
  EACH (op, ops) {
    const Boundary *boundary = map_get(&plan->boundaries, op.ptr);
    b->location = location_of(op);
    if (boundary)
      emit_boundary(host, b, op, boundary);
    else if (!map_get(&plan->host_ops, op.ptr))
      continue;
    else if (kind_of(op) == TENSOR_DIM && !is_argument_size(op))
      map_value(&host->values, result(op, 0),
                host_index(host, b, read_expr(&plan->algebra, result(op, 0))));
    else
      clone_op(b, op, &host->values);
  }
}

void emit_function(Plan *plan) {
  Block body = body_of(plan->function, 0);
  Ops old = ops_in(plan->arena, body);
  Host host = {
      plan, {.arena = plan->arena}, {.arena = plan->arena}, index_writer(plan->arena, body), NO_OP};
  Builder b = builder_before(plan->cx, old.at[0]);
  emit_block(&host, &b, old);
  for (int i = old.count - 1; i >= 0; i--)
    erase_op(old.at[i]);
}
