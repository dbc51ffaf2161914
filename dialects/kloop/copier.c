/* Rebuilding a kernel's body over other axes. */
#include "kloop/kernel.h"

Copier copier_into(Kernel *target) {
  IndexWriter *writer = NEW(target->arena, IndexWriter, 1);
  *writer = index_writer(target->arena, target->body);
  return (Copier){target->algebra, writer, .values = {.arena = target->arena},
                  .exprs = {.arena = target->arena}};
}

Copier copier_between(Kernel *source, Kernel *target) {
  Copier copier = copier_into(target);
  EACH (axis, source->axes)
    bind_values(&copier, VALUES(axis.value), VALUES(target->axes.at[INDEX(axis)].value));
  return copier;
}

Copier nested_copier(const Copier *outer, Exprs unbound) {
  Arena *arena = outer->algebra->arena;
  Copier copier = {outer->algebra, outer->writer, outer, .values = {.arena = arena},
                   .exprs = {.arena = arena}};
  EACH (from, outer->bound)
    if (from->kind == EXPR_VARIABLE || !expr_depends_on_any(from, unbound))
      bind_expr(&copier, from, outer->bindings.at[INDEX(from)]);
  return copier;
}

void bind_expr(Copier *copier, Expr from, Expr to) {
  if (expr_is_constant(from))
    return;
  PUSH(copier->algebra->arena, copier->bound, from);
  PUSH(copier->algebra->arena, copier->bindings, to);
  map_put(&copier->exprs, from, to);
}

static bool is_scalar_index(Value value) {
  Type type = type_of(value);
  return SAME(type, element_of(type)) && (is_index(type) || is_bool(type));
}

void bind_values(Copier *copier, Values from, Values to) {
  map_values(&copier->values, from, to);
  EACH (value, from)
    if (is_scalar_index(value))
      bind_expr(copier, read_expr(copier->algebra, value),
                read_expr(copier->algebra, to.at[INDEX(value)]));
}

bool is_bound(const Copier *copier, Value value) { return map_get(&copier->values, value.ptr); }

Expr copy_expr(Copier *copier, Expr expr) { return expr_substitute(expr, &copier->exprs); }

Expr expr_of_copy(Copier *copier, Value value) {
  return copy_expr(copier, read_expr(copier->algebra, value));
}

Value copy_of(Copier *copier, Builder *b, Value value) {
  for (const Copier *scope = copier; scope; scope = scope->outer)
    if (map_get(&scope->values, value.ptr))
      return mapped(&scope->values, value);
  if (!is_scalar_index(value))
    return value;
  return write_integer(copier->writer, b, expr_of_copy(copier, value), type_of(value));
}

Values copies_of(Copier *copier, Builder *b, Values values) {
  Values copies = {};
  EACH (value, values)
    PUSH(b->arena, copies, copy_of(copier, b, value));
  return copies;
}

Op copy_op(Copier *copier, Builder *b, Op op) {
  Values results = results_of(b->arena, op);
  if (results.count == 1 && is_index_arithmetic(copier->algebra, results.at[0]))
    return NO_OP;
  b->location = location_of(op);
  Values operands = copies_of(copier, b, operands_of(b->arena, op));
  Op copy = build_like(b, op, operands, types_of(b->arena, results));
  if (region_count(op)) {
    Map inner = {.arena = b->arena};
    Values captures = captures_of(b->arena, op);
    Builder before = builder_before(b->cx, copy);
    map_values(&inner, captures, copies_of(copier, &before, captures));
    for (int i = 0; i < region_count(op); i++)
      clone_region(b, op, copy, i, &inner);
  }
  bind_values(copier, results, results_of(b->arena, copy));
  return copy;
}

void finish_kernel(Kernel *target, Kernel *source) {
  Builder end = builder_at_end(target->cx, target->body, location_of(target->op));
  yield(&end, (Values){});
  erase_dead_ops(target->cx, target->op);
  if (source)
    erase_op(source->op);
}
