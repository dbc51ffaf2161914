/* What kloop.irdl cannot say. Passes rely on all of it. */
#include "kloop/kernel.h"

#include <string.h>

bool refuse_op(Context *cx, Op op, const char *why) {
  return fail(cx, location_of(op), "'%s' %s", name_of(op), why);
}

static bool is_flat_buffer(Type type) { return is_buffer(type) && rank_of(type) == 1; }

bool verify_element(Context *cx, Op op, Value buffer, Value element) {
  if (!is_flat_buffer(type_of(buffer)))
    return refuse_op(cx, op, "needs a buffer of one dimension");
  return SAME(element_of(type_of(element)), element_of(type_of(buffer))) ||
         refuse_op(cx, op, "must have its buffer's element type");
}

bool verify_named_axes(Context *cx, Op op, int first) {
  Block body = body_of(enclosing(op, KLOOP_KERNEL), 0);
  for (int i = first; i < operand_count(op); i++)
    if (!IS_NULL(producer(operand(op, i))) || !SAME(block_of(operand(op, i)), body))
      return refuse_op(cx, op, "must name axes of its kernel");
  return true;
}

static bool have_elements(Types types, int first, Values values) {
  EACH (value, values)
    if (!SAME(element_of(types.at[first + INDEX(value)]), element_of(type_of(value))))
      return false;
  return true;
}

static bool is_packed_here(Value value) {
  return !mlirTypeIsATuple(type_of(value)) || !IS_NULL(producer_if(value, BUILTIN_CAST));
}

static bool verify_merge(Context *cx, Op op, Reduction parts) {
  Op last = terminator_of(parts.merge);
  if (kind_of(last) != VECTOR_YIELD)
    return refuse_op(cx, op, "must end its region with 'vector.yield'");
  Types arguments = types_of(cx->arena, arguments_of(cx->arena, parts.merge));
  int count = parts.starts.count;
  if (arguments.count != count + parts.terms.count || !have_elements(arguments, 0, parts.starts) ||
      !have_elements(arguments, count, parts.terms))
    return refuse_op(cx, op, "needs a region that takes a state and its terms");
  if (operand_count(last) != count || !have_elements(arguments, 0, operands_of(cx->arena, last)))
    return refuse_op(cx, op, "needs a region that yields a state");
  EACH_OP (inner, parts.merge)
    if (!SAME(inner, last) && effect_of(inner) != ELEMENTWISE && kind_of(inner) != ARITH_CONSTANT)
      return refuse_op(cx, inner, "cannot be in a reduction's region");
  EACH (captured, captures_of(cx->arena, op))
    if (is_defined_in(captured, enclosing(op, KLOOP_KERNEL)) && IS_NULL(constant_of(captured)))
      return refuse_op(cx, op, "has a region that uses a value of the kernel");
  return true;
}

bool verify_kernel_reduction(Context *cx, Op op, int states) {
  if (!is_packed_here(operand(op, 0)) || !is_packed_here(operand(op, 1)))
    return refuse_op(cx, op, "needs packs made by 'builtin.unrealized_conversion_cast'");
  Reduction parts = reduction_of(cx->arena, op);
  Types results = unpacked_types(cx->arena, type_of(result(op, 0)));
  int count = parts.starts.count;
  if (!count || !parts.terms.count || results.count != states * count ||
      !have_elements(results, 0, parts.starts))
    return refuse_op(cx, op, "must give a result of each starting state's type");
  if (!parts.ordered && (parts.terms.count != count || !have_elements(results, 0, parts.terms)))
    return refuse_op(cx, op, "needs a term of each starting state's type");
  if (parts.rescaled && (!is_reduce(op) || count != 1 || !is_float(results.at[0]) ||
                         form_of(enclosing(op, KLOOP_KERNEL)) == FORM_AXES))
    return refuse_op(cx, op, "can be rescaled only as a sum of one float, over digits");
  if (mlirTypeIsATuple(type_of(result(op, 0))) && !is_unused(result(op, 0)) &&
      (!has_one_use(result(op, 0)) || parts.results.count != results.count))
    return refuse_op(cx, op, "must be unpacked once");
  return verify_named_axes(cx, op, 2) && verify_merge(cx, op, parts);
}

static bool verify_digits(Context *cx, Op kernel) {
  Attr levels = attr_of(kernel, "levels");
  Ints strides = ints_of(cx->arena, kernel, "strides");
  int64_t threads = int_of(kernel, "threads", 0), size;
  if (IS_NULL(levels) || !mlirAttributeIsAArray(levels) ||
      mlirArrayAttrGetNumElements(levels) != operand_count(kernel) ||
      strides.count != operand_count(kernel) || threads < 1)
    return refuse_op(cx, kernel, "needs 'threads', and a level and a stride for each digit");
  EACH (stride, strides) {
    Level level = level_named(string_in(cx->arena, mlirArrayAttrGetElement(levels, INDEX(stride))));
    if (level == LEVEL_COUNT)
      return refuse_op(cx, kernel, "has an unknown level");
    if (level > SERIAL &&
        !(match_int(operand(kernel, INDEX(stride)), &size) && size > 1 && size <= INT16_MAX))
      return refuse_op(cx, kernel,
                       "needs a small constant extent, over 1, for each digit of a tile");
    if ((level == SUBGROUP || level == LANE) && (stride < 1 || stride > threads / size))
      return refuse_op(cx, kernel, "has a digit that lies outside its threads");
  }
  return true;
}

static bool may_hold(Form form, Op op) {
  OpKind kind = kind_of(op);
  if (form == FORM_THREADS || effect_of(op) == ELEMENTWISE || kind == ARITH_CONSTANT ||
      kind == BUILTIN_CAST || kind == VECTOR_YIELD)
    return !has_prefix(op, "kloop.");
  if (form >= FORM_TILES)
    return has_prefix(op, "kvector.") || (form == FORM_LOOPS && has_prefix(op, "scf."));
  return kind == KLOOP_LOAD || kind == KLOOP_STORE || kind == KLOOP_CHECK || kind == KLOOP_REDUCE ||
         kind == KLOOP_SCAN ||
         (form == FORM_DIGITS &&
          (kind == KLOOP_STAGE || kind == KVECTOR_FILL || kind == KVECTOR_COOP_MMA));
}

static bool verify_kernel(Context *cx, Op op) {
  Block body = body_of(op, 0);
  Form form = form_of(op);
  int64_t threads;
  if (argument_count(body) != operand_count(op) || operand_count(op) > MAX_AXES)
    return refuse_op(cx, op, "needs one argument for each extent, and at most 64");
  if (form == FORM_AXES && has_attr(op, "form"))
    return refuse_op(cx, op, "has an unknown form");
  if (has_attr(op, "schedule") && !string_of(cx->arena, op, "schedule"))
    return refuse_op(cx, op, "needs a string as its schedule");
  EACH (axis, arguments_of(cx->arena, body))
    if (form != FORM_THREADS && !mlirTypeIsAIndex(type_of(axis)))
      return refuse_op(cx, op, "needs axes of type index");
  EACH (axis, ints_of(cx->arena, op, "ordered"))
    if (axis < 0 || axis >= operand_count(op))
      return refuse_op(cx, op, "lists an ordered axis that it lacks");
  if (kind_of(terminator_of(body)) != VECTOR_YIELD || operand_count(terminator_of(body)))
    return refuse_op(cx, op, "must end with an empty 'vector.yield'");
  EACH (inner, collect_all(cx->arena, op))
    if (!may_hold(form, inner))
      return refuse_op(cx, inner, "cannot be in a kernel of this form");
  if (form == FORM_THREADS)
    return (operand_count(op) == 2 && match_int(operand(op, 1), &threads) && threads > 0) ||
           refuse_op(cx, op, "needs a count of workgroups and a constant count of threads");
  if (form == FORM_AXES)
    return !has_attr(op, "levels") || refuse_op(cx, op, "has levels but no form");
  return verify_digits(cx, op);
}

static bool verify_in_kernel(Context *cx, Op op) {
  if (IS_NULL(enclosing(op, KLOOP_KERNEL)))
    return refuse_op(cx, op, "must be in a kernel");
  if (is_load(op) || is_store(op)) {
    Access access = access_of(op);
    return verify_element(cx, op, access.buffer, access.value) &&
           (!rank_of(type_of(access.value)) || refuse_op(cx, op, "moves one element"));
  }
  if (kind_of(op) == KLOOP_STAGE)
    return verify_named_axes(cx, op, 1);
  if (is_check(op))
    return true;
  if (!verify_kernel_reduction(cx, op, 1))
    return false;
  Ints ordered = ints_of(cx->arena, enclosing(op, KLOOP_KERNEL), "ordered");
  bool awaits_schedule = form_of(enclosing(op, KLOOP_KERNEL)) == FORM_AXES;
  EACH_AXIS (axis, has_attr(op, "ordered") && awaits_schedule ? named_axes(op) : 0)
    if (ints_find(ordered, axis) < 0)
      return refuse_op(cx, op, "is ordered, so its kernel must list its axes as ordered");
  return true;
}

static bool is_signature_tensor(Value tensor) {
  return IS_NULL(producer(tensor))
             ? kind_of(mlirBlockGetParentOperation(block_of(tensor))) == FUNC_FUNC
             : kind_of(producer(tensor)) == KLOOP_RESULT;
}

static bool verify_result(Context *cx, Op op) {
  int dynamic = 0;
  EACH (extent, dims_of(cx->arena, type_of(result(op, 0))))
    dynamic += extent == DYNAMIC;
  Op function = enclosing(op, FUNC_FUNC);
  int64_t index = int_of(op, "index", -1);
  Type signature = IS_NULL(function) ? (Type){nullptr}
                                     : mlirTypeAttrGetValue(attr_of(function, "function_type"));
  if (IS_NULL(signature) || index < 0 || index >= mlirFunctionTypeGetNumResults(signature))
    return refuse_op(cx, op, "must name a result of its function");
  return dynamic == operand_count(op) ||
         refuse_op(cx, op, "needs one size for each dynamic extent");
}

bool kloop_verify(Context *cx, Op op) {
  EACH (value, results_of(cx->arena, op))
    if (is_buffer(type_of(value)) && !is_flat_buffer(type_of(value)))
      return refuse_op(cx, op, "needs a buffer of one dimension");
  switch (kind_of(op)) {
  case KLOOP_KERNEL:
    return verify_kernel(cx, op);
  case KLOOP_LOAD:
  case KLOOP_STORE:
  case KLOOP_CHECK:
  case KLOOP_REDUCE:
  case KLOOP_SCAN:
  case KLOOP_STAGE:
    return verify_in_kernel(cx, op);
  case KLOOP_READ:
    return verify_element(cx, op, operand(op, 0), result(op, 0));
  case KLOOP_BUFFER:
    return is_signature_tensor(operand(op, 0)) ||
           refuse_op(cx, op, "takes an argument of its function");
  case KLOOP_STRIDE:
    return (is_signature_tensor(operand(op, 0)) && int_of(op, "axis", -1) >= 0 &&
            int_of(op, "axis", -1) < rank_of(type_of(operand(op, 0)))) ||
           refuse_op(cx, op, "takes an axis of an argument or a result of its function");
  case KLOOP_RESULT:
    return verify_result(cx, op);
  case KLOOP_CONSTANT:
    return mlirAttributeIsAElements(attr_of(op, "value")) ||
           refuse_op(cx, op, "needs dense elements or a dense resource");
  case KLOOP_PLACE:
    return ints_find(INTS(KLOOP_WORKSPACE, KLOOP_BUFFER, KLOOP_RESULT, KLOOP_CONSTANT, KLOOP_ALLOC,
                          KLOOP_PLACE),
                     kind_of(producer(operand(op, 0)))) >= 0 ||
           refuse_op(cx, op, "takes the workspace, or a buffer of the host's");
  case KLOOP_LAUNCH:
    return kind_of(terminator_of(body_of(op, 0))) == VECTOR_YIELD ||
           refuse_op(cx, op, "must end its region with 'vector.yield'");
  default:
    return true;
  }
}
