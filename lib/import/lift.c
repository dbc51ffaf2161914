/* A body that computes one element becomes the same ops on whole tensors, which have one axis for
 * each loop around the body.
 *
 *   %j = linalg.index 1                     %j = "ktensor.iota"() {axis = 1}
 *   %v = tensor.extract %table[%k, %j]      %v = "ktensor.gather"(%table, (%k, %j))
 *   %y = arith.mulf %v, %scale              %y = arith.mulf %v, (a view of %scale)
 *
 * An extract whose indices are arithmetic on the loops' own is a view. */
#include "import/importer.h"

Domain domain_of(Importer *im, Block body, Exprs extents) {
  return (Domain){.im = im,
                  .body = body,
                  .extents = extents,
                  .at = point_in(im->algebra, extents),
                  .tensors = {.arena = im->arena},
                  .running = {.arena = im->arena}};
}

bool is_running(const Domain *domain, Value scalar) {
  return map_get(&domain->running, scalar.ptr) != nullptr;
}

View view_in(const Domain *domain, Value source, Exprs index) {
  return (View){.source = source,
                .extents = domain->extents,
                .at = domain->at,
                .index = index,
                .valid = expr_constant(domain->im->algebra, 1)};
}

Value read_at(Domain *domain, Value source, Exprs index) {
  Importer *im = domain->im;
  View view = view_in(domain, source, index);
  return ktensor_view(im->b, require_in_range(im, view, shape_of(im->algebra, source)));
}

Value tensor_of_index(Domain *domain, Expr index, Expr extent, Type element) {
  Builder *b = domain->im->b;
  EACH (variable, domain->at)
    if (variable == index)
      return ktensor_iota(b, domain->extents, INDEX(variable), element);
  return ktensor_view(b, view_in(domain, ktensor_iota(b, EXPRS(extent), 0, element), EXPRS(index)));
}

void bind_index(Domain *domain, Value scalar, int axis) {
  declare_equal(scalar, domain->at.at[axis]);
  map_value(&domain->tensors, scalar,
            ktensor_iota(domain->im->b, domain->extents, axis, type_of(scalar)));
}

Value lifted(Domain *domain, Value scalar) {
  if (!map_get(&domain->tensors, scalar.ptr))
    map_value(&domain->tensors, scalar, read_at(domain, scalar, (Exprs){}));
  return mapped(&domain->tensors, scalar);
}

static Values lifted_operands(Domain *domain, Op op, int first) {
  Values tensors = {};
  for (int i = first; i < operand_count(op); i++)
    PUSH(domain->im->arena, tensors, lifted(domain, operand(op, i)));
  return tensors;
}

/* An empty axis gets one element, so that there is an index 0. */
static Value never_empty(Importer *im, Value tensor) {
  Exprs shape = shape_of(im->algebra, tensor), extents = {};
  EACH (extent, shape)
    PUSH(im->arena, extents, expr_max(extent, expr_constant(im->algebra, 1)));
  View view = start_view(im->algebra, tensor, extents);
  view.index = view.at;
  view.valid = all_within(im->algebra, view.at, shape);
  view.fill = zero_of(im->b, element_of(type_of(tensor)));
  return ktensor_view(im->b, view);
}

static Value lift_extract(Domain *domain, Op extract) {
  Importer *im = domain->im;
  Values operands = operands_of(im->arena, extract);
  Exprs index = read_exprs(im->algebra, SLICE(operands, 1, operands.count - 1));
  if (has_attr(extract, DISARMED))
    operands.at[0] = never_empty(im, operands.at[0]);
  EACH (position, index)
    if (!is_known_outside(position, im->op))
      return ktensor_gather(im->b, operands.at[0], lifted_operands(domain, extract, 1));
  return read_at(domain, operands.at[0], index);
}

static bool takes_running(const Domain *domain, Op op) {
  for (int i = 0; i < operand_count(op); i++)
    if (is_running(domain, operand(op, i)))
      return true;
  return false;
}

static void lift_op(Domain *domain, Op op) {
  Importer *im = domain->im;
  bool running = takes_running(domain, op);
  if (effect_of(op) == ELEMENTWISE && running) {
    EACH (value, results_of(im->arena, op))
      map_put(&domain->running, value.ptr, domain);
  } else if (running) {
    fail(im->cx, location_of(op), "unsupported op '%s': it depends on the state of a reduction",
         name_of(op));
  } else if (effect_of(op) == ELEMENTWISE && !is_tensor(type_of(result(op, 0)))) {
    map_values(&domain->tensors, results_of(im->arena, op),
               reapply(im->b, op, lifted_operands(domain, op, 0)));
  } else if (kind_of(op) == TENSOR_EXTRACT) {
    map_value(&domain->tensors, result(op, 0), lift_extract(domain, op));
  } else if (kind_of(op) == CF_ASSERT) {
    ktensor_check(im->b, lifted(domain, operand(op, 0)), attr_of(op, "msg"));
  } else if (is_named(op, "linalg.index")) {
    bind_index(domain, result(op, 0), (int)int_of(op, "dim", 0));
  } else {
    fail(im->cx, location_of(op), "unsupported op '%s' in the body that computes one element",
         name_of(op));
  }
}

void lift_body(Domain *domain) {
  Importer *im = domain->im;
  Op end = terminator_of(domain->body);
  EACH_OP (op, domain->body) {
    if (SAME(op, end) || im->cx->failed)
      break;
    im->b->location = location_of(op);
    lift_op(domain, op);
  }
  im->b->location = location_of(im->op);
}
