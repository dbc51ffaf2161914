/* Reads a function into the plan: a Def for each op that makes values, a Segment between ops that
 * make the host act, and a first kernel for each value that must reach memory or be checked.
 *
 * The host computes the integers that follow from arguments and sizes alone, and those that decide
 * a size or control flow, for which it may have to wait. Every other scalar is a tensor of rank 0
 * that kernels compute. */
#include "loop/plan.h"

typedef struct {
  Plan *plan;
  Map needed; /* the scalars that the host must have */
  Segment *segment;
} Reader;

bool lives_on_host(Type type) { return !is_tensor(type) && !is_float(type); }

static bool is_integer_arithmetic(Arena *arena, Op op) {
  Values values = operands_of(arena, op);
  EXTEND(arena, values, results_of(arena, op));
  EACH (value, values)
    if (!lives_on_host(type_of(value)))
      return false;
  return has_prefix(op, "arith.");
}

/* Backwards, so that a need reaches the operands of what is needed. */
static void find_needs(Reader *r) {
  Arena *arena = r->plan->arena;
  Ops ops = collect_all(arena, r->plan->function);
  for (int i = ops.count - 1; i >= 0; i--) {
    Op op = ops.at[i];
    bool has_sizes = is_movement(op) || kind_of(op) == KTENSOR_IOTA;
    bool needs = has_sizes || has_prefix(op, "scf.");
    for (int j = 0; j < result_count(op); j++)
      needs |= map_get(&r->needed, result(op, j).ptr) && is_integer_arithmetic(arena, op);
    for (int j = is_movement(op) + (kind_of(op) == KTENSOR_PAD); needs && j < operand_count(op);
         j++)
      if (lives_on_host(type_of(operand(op, j))))
        map_put(&r->needed, operand(op, j).ptr, r);
  }
}

/* Defs */

static void name_output(Plan *plan, Value value, Output output) {
  Output *kept = NEW(plan->arena, Output, 1);
  *kept = output;
  map_put(&plan->outputs, value.ptr, kept);
}

static Def *new_def(Plan *plan, DefKind kind, Value value, Types elements) {
  Def *def = NEW(plan->arena, Def, 1);
  *def = (Def){.kind = kind, .op = producer(value), .value = value, .position = plan->defs.count};
  EACH (type, elements)
    PUSH(plan->arena, def->elements, element_of(type));
  def->homes = NEW(plan->arena, Buffer *, elements.count);
  def->needs_parameter = kind == DEF_HOST || kind == DEF_MEMORY;
  if (is_tensor(type_of(value)))
    def->shape = shape_of(&plan->algebra, value);
  PUSH(plan->arena, plan->defs, def);
  name_output(plan, value, (Output){def, 0});
  return def;
}

static Def *new_leaf(Reader *r, DefKind kind, Value value) {
  Def *def = new_def(r->plan, kind, value, TYPES(type_of(value)));
  def->segment = r->segment;
  find_formula(r->plan, def);
  return def;
}

/* Constants get their Def when first used, since they may sit in the region of a view. */
Output output_of(Plan *plan, Value value) {
  if (!map_get(&plan->outputs, value.ptr) && !IS_NULL(constant_of(value)))
    find_formula(plan, new_def(plan, DEF_CONSTANT, value, TYPES(type_of(value))));
  Output *output = map_get(&plan->outputs, value.ptr);
  return output ? *output : (Output){};
}

static Output used(Plan *plan, Value value) {
  Output output = output_of(plan, value);
  output.def->last_use = plan->defs.count;
  output.def->uses++;
  return output;
}

static Buffer *buffer_for(Plan *plan, BufferKind kind, Value value) {
  Buffer *buffer = NEW(plan->arena, Buffer, 1);
  *buffer = (Buffer){kind, value, .element = element_of(type_of(value))};
  if (is_tensor(type_of(value)))
    buffer->shape = shape_of(&plan->algebra, value);
  return buffer;
}

static void define_in(Reader *r, Value value, Buffer *buffer) {
  new_leaf(r, DEF_MEMORY, value)->homes[0] = buffer;
}

static Values values_used(Plan *plan, Op op) {
  Values values = {};
  if (is_movement(op)) {
    Values yielded = region_count(op) ? yielded_by(plan->arena, body_of(op, 0)) : values;
    PUSH(plan->arena, values, operand(op, 0));
    if (kind_of(op) == KTENSOR_PAD)
      PUSH(plan->arena, values, operand(op, 1));
    else if (yielded.count > rank_of(type_of(operand(op, 0))))
      PUSH(plan->arena, values, LAST(yielded));
    return values;
  }
  EACH (packed, kind_of(op) == KTENSOR_IOTA ? values : operands_of(plan->arena, op))
    EXTEND(plan->arena, values, unpacked(plan->arena, packed));
  if (region_count(op) > 0)
    EXTEND(plan->arena, values, captures_of(plan->arena, op));
  return values;
}

static DefKind kind_for(Op op) {
  switch (kind_of(op)) {
  case KTENSOR_GATHER:
  case TENSOR_EXTRACT:
    return DEF_GATHER;
  case KTENSOR_REDUCE:
    return DEF_REDUCE;
  case KTENSOR_SCAN:
    return has_attr(op, "reverse") || has_attr(op, "exclusive") ? DEF_HOST : DEF_SCAN;
  case KTENSOR_SCATTER:
    return DEF_SCATTER;
  case KTENSOR_IOTA:
    return DEF_ELEMENTWISE;
  default:
    return is_movement(op) ? DEF_VIEW : effect_of(op) == ELEMENTWISE ? DEF_ELEMENTWISE : DEF_HOST;
  }
}

/* A reduction has one result for each of its starts, in a pack. */
static void shape_reduction(Plan *plan, Def *def) {
  Ints reduced = ints_of(plan->arena, def->op, "axes");
  def->shape = (Exprs){};
  EACH (extent, def->operands.at[0].def->shape)
    if (ints_find(reduced, INDEX(extent)) < 0)
      PUSH(plan->arena, def->shape, extent);
}

static bool define(Reader *r, Op op) {
  Plan *plan = r->plan;
  DefKind kind = kind_for(op);
  if (kind == DEF_HOST)
    return fail(plan->cx, location_of(op),
                "kopt-fuse cannot take '%s': run kopt-import and kopt-fold-movement first",
                name_of(op));
  Outputs operands = {};
  EACH (value, values_used(plan, op))
    PUSH(plan->arena, operands, output_of(plan, value));
  bool has_state = kind == DEF_REDUCE || kind == DEF_SCAN;
  Values results = has_state ? unpacked(plan->arena, operand(op, 1)) : results_of(plan->arena, op);
  if (results.count > 64)
    return fail(plan->cx, location_of(op), "a reduction can have at most 64 results");
  Def *def = new_def(plan, kind, result(op, 0), types_of(plan->arena, results));
  def->segment = r->segment;
  def->operands = operands;
  EACH (operand, operands) {
    operand.def->last_use = def->position;
    operand.def->uses++;
    def->needs_parameter |= operand.def->needs_parameter;
  }
  for (int i = 1; i < result_count(op); i++)
    name_output(plan, result(op, i), (Output){def, i});
  if (has_state)
    shape_reduction(plan, def);
  find_formula(plan, def);
  /* Others may make it worth storing. */
  def->needs_parameter |= def->kind != DEF_FORMULA && def->kind != DEF_VIEW;
  return true;
}

/* Segments */

static Boundary *end_segment(Reader *r, Op op) {
  Boundary *boundary = NEW(r->plan->arena, Boundary, 1);
  boundary->segment = r->segment;
  map_put(&r->plan->boundaries, op.ptr, boundary);
  r->segment = NEW(r->plan->arena, Segment, 1);
  r->segment->loop_depth = boundary->segment->loop_depth;
  return boundary;
}

static void fetch(Reader *r, Op op) {
  Output output = used(r->plan, result(op, 0));
  Buffer *buffer = new_buffer(r->plan, output);
  new_store(r->plan, r->segment, output, buffer, op);
  Boundary *boundary = end_segment(r, op);
  PUSH(r->plan->arena, boundary->buffers, buffer);
  new_leaf(r, DEF_HOST, result(op, 0));
}

/* Stores `value` in the memory of `place`, which may still hold the value `old`. */
static Buffer *store_in(Reader *r, Op op, Value value, Buffer *place, Buffer *old) {
  Output output = used(r->plan, value);
  Buffer *buffer = new_buffer(r->plan, output);
  buffer->alias = place;
  buffer->overwrites = old;
  if (new_store(r->plan, r->segment, output, buffer, op) && old)
    PUSH(r->plan->arena, r->plan->overwriting, buffer);
  return buffer;
}

/* Control flow. Each carried value has a buffer, or NULL where the host carries it. */

static bool read_block(Reader *r, Block block);

static Buffers buffers_for(Reader *r, Values values) {
  Buffers buffers = {};
  EACH (value, values)
    PUSH(r->plan->arena, buffers,
         lives_on_host(type_of(value)) ? nullptr : buffer_for(r->plan, BUFFER_TEMPORARY, value));
  return buffers;
}

static void define_carried(Reader *r, Values values, Buffers buffers) {
  int skipped = values.count - buffers.count;
  EACH (value, values) {
    if (INDEX(value) < skipped || !buffers.at[INDEX(value) - skipped])
      new_leaf(r, DEF_HOST, value);
    else
      define_in(r, value, buffers.at[INDEX(value) - skipped]);
  }
}

typedef enum { STARTS, FILLS, OVERWRITES } Passing;

/* The last operands of `op` go to `places`. */
static void pass_on(Reader *r, Op op, Buffers places, Passing passing) {
  int skipped = operand_count(op) - places.count;
  EACH (place, places) {
    Value value = operand(op, skipped + INDEX(place));
    if (place && output_of(r->plan, value).def->homes[0] != place)
      store_in(r, op, value, place, passing == OVERWRITES ? place : nullptr)->changes_later =
          passing == STARTS;
  }
}

static bool read_region(Reader *r, Op op, int region, Buffers arguments, Buffers yielded,
                        Passing passing) {
  Block block = body_of(op, region);
  if (IS_NULL(block))
    return true;
  define_carried(r, arguments_of(r->plan->arena, block), arguments);
  if (!read_block(r, block))
    return false;
  pass_on(r, terminator_of(block), yielded, passing);
  end_segment(r, terminator_of(block));
  return true;
}

/* What the condition of a `while` passes on unchanged stays in its buffer. */
static void keep_in_place(Reader *r, Op loop, Buffers carried, Buffers results) {
  Block before = body_of(loop, 0);
  EACH (value, arguments_of(r->plan->arena, before))
    for (int i = 0; i < results.count; i++)
      if (SAME(value, operand(terminator_of(before), i + 1)))
        results.at[i] = carried.at[INDEX(value)];
}

/* The buffers of control flow are made before it runs. */
static bool has_known_sizes(Reader *r, Op op, Buffers buffers) {
  EACH (buffer, buffers)
    EACH (extent, buffer ? buffer->shape : (Exprs){})
      EACH (size, extent->variables)
        if (!output_of(r->plan, variable_value(size)).def)
          return fail(r->plan->cx, location_of(op),
                      "the sizes of what '%s' gives must be known before it runs", name_of(op));
  return true;
}

static bool read_control(Reader *r, Op op) {
  Arena *arena = r->plan->arena;
  OpKind kind = kind_of(op);
  Buffers results = buffers_for(r, results_of(arena, op)), carried = results, none = {};
  if (kind == SCF_WHILE) {
    carried = buffers_for(r, operands_of(arena, op));
    keep_in_place(r, op, carried, results);
  }

  if (!has_known_sizes(r, op, results))
    return false;
  pass_on(r, op, kind == SCF_IF ? none : carried, STARTS);
  Boundary *boundary = end_segment(r, op);
  EXTEND(arena, boundary->buffers, carried);
  EXTEND(arena, boundary->buffers, results);
  r->segment->loop_depth += kind != SCF_IF;
  bool ok = kind == SCF_FOR  ? read_region(r, op, 0, carried, carried, OVERWRITES)
            : kind == SCF_IF ? read_region(r, op, 0, none, results, FILLS) &&
                                   read_region(r, op, 1, none, results, FILLS)
                             : read_region(r, op, 0, carried, results, FILLS) &&
                                   read_region(r, op, 1, results, carried, OVERWRITES);
  r->segment->loop_depth -= kind != SCF_IF;
  define_carried(r, results_of(arena, op), results);
  return ok;
}

/* Other ops */

static bool has_host_operands(Reader *r, Op op) {
  EACH (value, operands_of(r->plan->arena, op))
    if (output_of(r->plan, value).def->kind > DEF_HOST)
      return false;
  return true;
}

static bool keep_on_host(Reader *r, Op op) {
  map_put(&r->plan->host_ops, op.ptr, r);
  EACH (value, results_of(r->plan->arena, op))
    new_leaf(r, DEF_HOST, value);
  return true;
}

static bool read_check(Reader *r, Op op) {
  if (kind_of(op) == CF_ASSERT && has_host_operands(r, op))
    return keep_on_host(r, op);
  Attr message = attr_of(op, kind_of(op) == CF_ASSERT ? "msg" : "message");
  Output condition = used(r->plan, operand(op, 0));
  if (!condition.def->formula || !expr_is(condition.def->formula, 1))
    new_check(r->plan, r->segment, condition, op, message);
  return true;
}

static void read_unpacking(Reader *r, Op op) {
  Def *def = operand_count(op) == 1 ? output_of(r->plan, operand(op, 0)).def : nullptr;
  for (int i = 0; def && i < result_count(op); i++)
    name_output(r->plan, result(op, i), (Output){def, i});
}

static bool read_op(Reader *r, Op op) {
  switch (kind_of(op)) {
  case ARITH_CONSTANT:
    if (IS_NULL(constant_of(result(op, 0))))
      define_in(r, result(op, 0), buffer_for(r->plan, BUFFER_CONSTANT, result(op, 0)));
    else if (lives_on_host(type_of(result(op, 0))))
      map_put(&r->plan->host_ops, op.ptr, r);
    return true;
  case BUILTIN_CAST:
    read_unpacking(r, op);
    return true;
  case TENSOR_DIM:
    return keep_on_host(r, op);
  case CF_ASSERT:
  case KTENSOR_CHECK:
    return read_check(r, op);
  case SCF_FOR:
  case SCF_IF:
  case SCF_WHILE:
    return read_control(r, op);
  default:
    break;
  }
  if (is_integer_arithmetic(r->plan->arena, op) && has_host_operands(r, op))
    return keep_on_host(r, op);
  if (!define(r, op))
    return false;
  if (map_get(&r->needed, result(op, 0).ptr))
    fetch(r, op);
  return true;
}

static bool read_block(Reader *r, Block block) {
  EACH_OP (op, block)
    if (effect_of(op) != TERMINATOR && !read_op(r, op))
      return false;
  return true;
}

/* Before any expression is read, each `tensor.dim` comes to stand for its tensor's extent. */
static bool resolve_sizes(Plan *plan) {
  EACH (op, collect(plan->arena, plan->function, TENSOR_DIM)) {
    Exprs shape = shape_of(&plan->algebra, operand(op, 0));
    int64_t axis;
    if (!match_int(operand(op, 1), &axis) || axis < 0 || axis >= shape.count)
      return fail(plan->cx, location_of(op), "'tensor.dim' needs a constant axis of its tensor");
    if (!is_argument_size(op))
      declare_equal(result(op, 0), shape.at[axis]);
  }
  return true;
}

/* The function's ends */

static Buffer *signature_buffer(Reader *r, BufferKind kind, int number, Value value) {
  Buffer *buffer = buffer_for(r->plan, kind, value);
  const char *list = kind == BUFFER_RESULT ? "res_attrs" : "arg_attrs";
  buffer->number = number;
  buffer->strided = !IS_NULL(parameter_attr(r->plan->function, list, number, "kopt.strided"));
  return buffer;
}

static Buffer *donor_of(Reader *r, Values arguments, int number) {
  EACH (value, arguments) {
    Attr to = parameter_attr(r->plan->function, "arg_attrs", INDEX(value), "kopt.donate");
    if (!IS_NULL(to) && mlirAttributeIsAInteger(to) && mlirIntegerAttrGetValueInt(to) == number)
      return output_of(r->plan, value).def->homes[0];
  }
  return nullptr;
}

static void read_return(Reader *r, Op op, Values arguments) {
  Buffers results = {};
  EACH (value, operands_of(r->plan->arena, op)) {
    Buffer *place = signature_buffer(r, BUFFER_RESULT, INDEX(value), value);
    store_in(r, op, value, place, donor_of(r, arguments, INDEX(value)));
    PUSH(r->plan->arena, results, place);
  }
  end_segment(r, op)->buffers = results;
}

bool read_program(Plan *plan) {
  Reader r = {plan, {.arena = plan->arena}, NEW(plan->arena, Segment, 1)};
  Block body = body_of(plan->function, 0);
  Values arguments = arguments_of(plan->arena, body);
  if (!resolve_sizes(plan))
    return false;
  find_needs(&r);
  EACH (value, arguments) {
    if (is_tensor(type_of(value)))
      define_in(&r, value, signature_buffer(&r, BUFFER_ARGUMENT, INDEX(value), value));
    else
      new_leaf(&r, DEF_HOST, value);
  }
  if (!read_block(&r, body))
    return false;
  if (kind_of(terminator_of(body)) != FUNC_RETURN)
    return fail(plan->cx, location_of(plan->function), "kopt-fuse needs a function of one block");
  read_return(&r, terminator_of(body), arguments);
  return !plan->cx->failed;
}
