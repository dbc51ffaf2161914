/* A specimen must compile to the same code as its kernel does in the program, so it keeps all that
 * the algebra knows: captured indices are written again from their expressions, and only the
 * variables of those become arguments.
 *
 *   %n = tensor.dim %x, 0               func.func @kernel(%in, %out, %size: tensor<?x0xi8>, ...) {
 *   ...                          ->       %n = tensor.dim %size, 0
 *   %m = arith.muli %n, 8                 %m = arith.muli %n, 8
 *   kloop.kernel(%m) {...}                kloop.kernel(%m) {...}
 */
#include "store/specimen.h"

#include "schedule/schedule.h"
#include "store/files.h"
#include "support/text.h"

typedef struct {
  Kernel *kernel;
  Specimen specimen;
  Builder b;
  IndexWriter writer;
  Map values, variables;
} Isolator;

static bool is_index_or_mask(Type type) {
  return !is_buffer(type) && (is_index(type) || is_bool(type));
}

static Value add_argument(Builder *b, Type type) {
  return mlirBlockAddArgument(b->block, type, b->location);
}

static void add_buffer(Isolator *is, Value buffer) {
  Builder *b = &is->b;
  Type type = type_of(buffer);
  Value tensor = add_argument(b, tensor_type(INTS(buffer_size(buffer)), element_of(type)));
  int align = buffer_alignment(buffer);
  Op op = BUILD(b, KLOOP_BUFFER, .operands = VALUES(tensor), .results = TYPES(type),
                .attrs = ATTRS({"align", align < BUFFER_ALIGNMENT ? int_attr(b->cx, align)
                                                                  : (Attr){nullptr}}));
  map_value(&is->values, buffer, result(op, 0));
  PUSH(b->arena, is->specimen.buffers, buffer);
}

static Value add_size(Builder *b) {
  Value empty = add_argument(b, tensor_type(INTS(DYNAMIC, 0), int_type(b->cx, 8)));
  Values operands = VALUES(empty, index_constant(b, 0));
  return result(BUILD(b, TENSOR_DIM, .operands = operands, .results = TYPES(index_type(b->cx))), 0);
}

static void add_variable(Isolator *is, Expr variable) {
  Algebra *algebra = is->kernel->algebra;
  Value old = variable_value(variable);
  bool is_size = is_index(type_of(old)) && variable->low >= 0;
  Expr expr = read_expr(algebra, is_size ? add_size(&is->b) : add_argument(&is->b, type_of(old)));
  if (variable->low > expr->low && variable->low > -MAX_EXTENT)
    expr = expr_max(expr, expr_constant(algebra, variable->low));
  if (variable->high < expr->high && variable->high < MAX_EXTENT)
    expr = expr_min(expr, expr_constant(algebra, variable->high));
  map_put(&is->variables, variable, expr);
  PUSH(is->b.arena, is->specimen.scalars, old);
}

static Value copy_index(Isolator *is, Value value) {
  Expr expr = read_expr(is->kernel->algebra, value);
  EACH (variable, expr->variables)
    if (!map_get(&is->variables, variable))
      add_variable(is, variable);
  expr = expr_substitute(expr, &is->variables);
  return (is_bool(type_of(value)) ? write_condition : write_index)(&is->writer, &is->b, expr);
}

static void add_scalar(Isolator *is, Value value) {
  if (!IS_NULL(producer_if(value, ARITH_CONSTANT))) {
    clone_op(&is->b, producer(value), &is->values);
  } else if (is_index_or_mask(type_of(value))) {
    map_value(&is->values, value, copy_index(is, value));
  } else {
    map_value(&is->values, value, add_argument(&is->b, type_of(value)));
    PUSH(is->b.arena, is->specimen.scalars, value);
  }
}

/* The checks stay, since schedules must allow for them, but scratch data would fail them. */
static void add_kernel(Isolator *is) {
  Context *cx = is->b.cx;
  Op kernel = clone_op(&is->b, is->kernel->op, &is->values);
  if (!has_own_schedule(kernel))
    remove_attr(kernel, "schedule");
  remove_attr(kernel, "tuned");
  remove_attr(kernel, "cut");
  Value passes = add_argument(&is->b, int_type(cx, 1));
  add_argument(&is->b, index_type(cx));
  EACH (check, collect(cx->arena, kernel, KLOOP_CHECK)) {
    Builder b = builder_before(cx, check);
    mlirOperationSetOperand(check, 0, binary(&b, ARITH_ORI, operand(check, 0), passes));
    set_attr(check, "message", string_attr(cx, "check"));
  }
}

static const char *key_of(Arena *arena, Op module) {
  Text printout = {.arena = arena};
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsPrintGenericOpForm(flags);
  mlirOperationPrintWithFlags(module, flags, append_text, &printout);
  mlirOpPrintingFlagsDestroy(flags);
  return digest_of(arena, PARTS({printout.characters.at, (size_t)printout.characters.count}));
}

Specimen isolate_kernel(Kernel *kernel) {
  Context *cx = kernel->cx;
  Arena *arena = cx->arena;
  Location at = location_of(kernel->op);
  Op module = mlirModuleGetOperation(mlirModuleCreateEmpty(at));
  Builder top = builder_at_end(cx, body_of(module, 0), at);
  Op function = BUILD(
      &top, FUNC_FUNC, .regions = 1,
      .attrs = ATTRS({"sym_name", string_attr(cx, "kernel")}, {"kopt.checked", unit_attr(cx)}));
  /* The new values go to an algebra of their own, which is forgotten with them. */
  Isolator is = {read_kernel(cx, kernel->op),
                 {.module = module},
                 add_block(&top, function, 0, (Types){}),
                 .values = {.arena = arena},
                 .variables = {.arena = arena}};
  is.writer = index_writer(arena, is.b.block);
  Values used = operands_of(arena, kernel->op);
  EXTEND(arena, used, captures_of(arena, kernel->op));
  EACH (value, used)
    if (is_buffer(type_of(value)))
      add_buffer(&is, value);
  EACH (value, used)
    if (SAME(mapped(&is.values, value), value))
      add_scalar(&is, value);
  add_kernel(&is);
  BUILD(&is.b, FUNC_RETURN);
  Types inputs = types_of(arena, arguments_of(arena, is.b.block));
  set_attr(function, "function_type",
           mlirTypeAttrGet(mlirFunctionTypeGet(cx->mlir, inputs.count, inputs.at, 0, nullptr)));
  is.specimen.key = key_of(arena, module);
  return is.specimen;
}

void set_tuned_schedule(Context *cx, Op kernel, const char *schedule) {
  if (!has_own_schedule(kernel))
    set_attr(kernel, "tuned", unit_attr(cx));
  set_attr(kernel, "schedule", string_attr(cx, schedule));
}

bool has_own_schedule(Op kernel) {
  return has_attr(kernel, "schedule") && !has_attr(kernel, "tuned");
}

const char *fault_in(Kernel *kernel, const char *text) {
  Schedule schedule;
  const char *wrong = parse_schedule(kernel->arena, text, &schedule);
  return wrong ? wrong : check_schedule(kernel, schedule);
}
