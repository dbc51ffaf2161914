/* Functions and regions that the caller builds, and the checks on what it hands over. Whether ops
 * are well formed is left to the verifiers, which run when the function returns. */
#include "api/draft.h"

#include "ktensor/ktensor.h"

#include <stdckdint.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_ITEMS = 1 << 20, MAX_ELEMENT_NAME = 16 };

Draft *live_draft(KoptProgram *program) {
  if (program && !program->draft) {
    Context cx = begin_call(program);
    end_call(&cx, fail(&cx, nowhere(&cx), "no function is being built"));
  }
  return program && program->draft && !program->draft->cx.failed && !program->in_callback
             ? program->draft
             : nullptr;
}

KoptValue publish(Draft *draft, Value value) {
  PUSH(draft->cx.arena, draft->entries, (Entry){value, LAST(draft->open), {}});
  return draft->entries.count;
}

bool read_count(Draft *draft, const void *items, int count, const char *what) {
  return (count >= 0 && count <= MAX_ITEMS && (items || count == 0)) ||
         REFUSE(draft, "the list of %s is NULL, or its length (%d) is out of range", what, count);
}

bool read_values(Draft *draft, const KoptValue *values, int count, Values *out) {
  if (!read_count(draft, values, count, "values"))
    return false;
  for (int i = 0; i < count; i++) {
    if (values[i] < 1 || values[i] > draft->entries.count)
      return REFUSE(draft, "%d is not a value of this function", values[i]);
    Entry entry = draft->entries.at[values[i] - 1];
    if (!entry.scope->is_open)
      return REFUSE(draft, "value %d belongs to a region that is closed", values[i]);
    PUSH(draft->cx.arena, *out, entry.value);
  }
  return true;
}

static bool read_element(Draft *draft, const char *name, Type *out) {
  if (!name)
    return REFUSE(draft, "a type has no element");
  if (strlen(name) > MAX_ELEMENT_NAME)
    return REFUSE(draft, "'%s' is not an element type", name);
  *out = mlirTypeParseGet(draft->cx.mlir, string_ref(name));
  return (!IS_NULL(*out) &&
          (mlirTypeIsAInteger(*out) || mlirTypeIsAIndex(*out) || mlirTypeIsAFloat(*out))) ||
         REFUSE(draft, "'%s' is not an element type", name);
}

bool read_type(Draft *draft, KoptType type, Type *out) {
  if (!read_element(draft, type.element, out))
    return false;
  if (type.rank == KOPT_SCALAR)
    return true;
  if (type.rank < 0 || type.rank > MAX_RANK || (type.rank > 0 && !type.shape))
    return REFUSE(draft, "a tensor needs a shape, of rank 0 to %d", MAX_RANK);
  Ints shape = {(int64_t *)type.shape, type.rank, 0};
  int64_t bits = bits_of(*out);
  EACH (extent, shape)
    if (extent != DYNAMIC && (extent < 0 || ckd_mul(&bits, bits, max_of(extent, 1))))
      return REFUSE(draft, "the extent %ld is negative, or makes the tensor too large", extent);
  *out = tensor_type(shape, *out);
  return true;
}

static Attr fastmath_attr(Draft *draft, const char *flags) {
  const char *text = format(draft->cx.arena, "#arith.fastmath<%s>", flags);
  return mlirAttributeParseGet(draft->cx.mlir, string_ref(text));
}

bool read_attribute(Draft *draft, KoptAttribute attribute, NamedAttr *out) {
  Context *cx = &draft->cx;
  if (!attribute.name || !*attribute.name)
    return REFUSE(draft, "an attribute has no name");
  if (!read_count(draft, attribute.list, attribute.count, "an attribute's numbers"))
    return false;
  out->name = format(cx->arena, "%s", attribute.name);
  if (attribute.flag)
    out->value = unit_attr(cx);
  else if (attribute.text && strcmp(attribute.name, "fastmath") == 0)
    out->value = fastmath_attr(draft, attribute.text);
  else if (attribute.text)
    out->value = string_attr(cx, attribute.text);
  else if (attribute.list)
    out->value = ints_attr(cx, (Ints){(int64_t *)attribute.list, attribute.count, 0});
  else
    out->value = int_attr(cx, attribute.number);
  return !IS_NULL(out->value) || REFUSE(draft, "'%s' has a bad value", attribute.name);
}

/* Scopes */

static void open_scope(Draft *draft) {
  Scope *scope = NEW(draft->cx.arena, Scope, 1);
  scope->holder = mlirModuleGetOperation(mlirModuleCreateEmpty(draft->b.location));
  scope->depth = draft->open.count;
  scope->is_open = true;
  PUSH(draft->cx.arena, draft->open, scope);
  draft->b = builder_at_end(&draft->cx, body_of(scope->holder, 0), draft->b.location);
}

/* Regions that are closed use values of the open ones, so they must go with them. */
static void discard_scopes(Draft *draft) {
  Block all = body_of(draft->open.at[0]->holder, 0);
  EXTEND(draft->cx.arena, draft->closed, SLICE(draft->open, 1, draft->open.count - 1));
  EACH (scope, draft->closed)
    mlirBlockAppendOwnedOperation(all, scope->holder);
  erase_op(draft->open.at[0]->holder);
}

void discard_draft(KoptProgram *program) {
  if (!program->draft)
    return;
  discard_scopes(program->draft);
  arena_destroy(program->draft->cx.arena);
  program->draft = nullptr;
}

bool kopt_build_open_region(KoptProgram *program) {
  Draft *draft = live_draft(program);
  if (!draft)
    return false;
  if (draft->open.count > MAX_DEPTH)
    return REFUSE(draft, "regions nest at most %d deep", MAX_DEPTH);
  open_scope(draft);
  return true;
}

bool kopt_build_close_region(KoptProgram *program, const KoptValue *yielded, int count) {
  Draft *draft = live_draft(program);
  if (!draft)
    return false;
  Scope *scope = LAST(draft->open);
  if (scope->depth == 0)
    return REFUSE(draft, "no region is open");
  if (draft->closed.count && LAST(draft->closed)->depth > scope->depth)
    return REFUSE(draft, "a region inside this one was given to no op");
  if (!read_values(draft, yielded, count, &scope->yielded))
    return false;
  scope->is_open = false;
  PUSH(draft->cx.arena, draft->closed, scope);
  draft->open.count--;
  draft->b.block = body_of(LAST(draft->open)->holder, 0);
  return true;
}

static Builder move_body(Draft *draft, Scope *scope, Op op, int region) {
  mlirRegionTakeBody(mlirOperationGetRegion(op, region), mlirOperationGetRegion(scope->holder, 0));
  return builder_at_end(&draft->cx, body_of(op, region), draft->b.location);
}

void attach_regions(Draft *draft, Op op) {
  draft->closed.count -= region_count(op);
  EACH (scope, SLICE(draft->closed, draft->closed.count, region_count(op))) {
    Builder body = move_body(draft, scope, op, INDEX(scope));
    if (kind_of(op) == SCF_WHILE && INDEX(scope) == 0)
      BUILD(&body, SCF_CONDITION, .operands = scope->yielded);
    else
      yield(&body, scope->yielded);
    erase_op(scope->holder);
  }
}

/* Functions */

bool kopt_build_function(KoptProgram *program, const char *name) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  if (!may_change(&cx, program))
    return end_call(&cx, false);
  discard_draft(program);
  Draft *draft = program->draft = NEW(cx.arena, Draft, 1);
  draft->cx = cx;
  draft->b.location = nowhere(&cx);
  open_scope(draft);
  if (!name || !*name)
    return REFUSE(draft, "a function needs a name");
  draft->name = format(cx.arena, "%s", name);
  return true;
}

bool kopt_build_location(KoptProgram *program, const char *file, int line, int column) {
  Draft *draft = live_draft(program);
  if (!draft)
    return false;
  if (!file || line < 0 || column < 0)
    return REFUSE(draft, "a location needs a file, a line and a column");
  draft->b.location =
      mlirLocationFileLineColGet(program->mlir, string_ref(file), (unsigned)line, (unsigned)column);
  return true;
}

KoptValue kopt_build_argument(KoptProgram *program, KoptType type) {
  Draft *draft = live_draft(program);
  Type read;
  if (!draft || !read_type(draft, type, &read))
    return 0;
  return publish(draft, mlirBlockAddArgument(draft->b.block, read, draft->b.location));
}

bool kopt_build_mark(KoptProgram *program, KoptValue value, KoptAttribute attribute) {
  Draft *draft = live_draft(program);
  NamedAttr mark;
  if (!draft || !read_values(draft, &value, 1, &(Values){}) ||
      !read_attribute(draft, attribute, &mark))
    return false;
  NamedAttrs *marks = &draft->entries.at[value - 1].marks;
  EACH (earlier, *marks)
    if (strcmp(earlier.name, mark.name) == 0)
      return REFUSE(draft, "value %d already has '%s'", value, mark.name);
  PUSH(draft->cx.arena, *marks, mark);
  return true;
}

static Attr dictionary_of(Context *cx, NamedAttrs marks) {
  MlirNamedAttribute *named = NEW(cx->arena, MlirNamedAttribute, marks.count);
  EACH (mark, marks)
    named[INDEX(mark)] =
        mlirNamedAttributeGet(mlirIdentifierGet(cx->mlir, string_ref(mark.name)), mark.value);
  return mlirDictionaryAttrGet(cx->mlir, marks.count, named);
}

static bool is_parameter(Entry entry) {
  return entry.scope->depth == 0 && mlirValueIsABlockArgument(entry.value);
}

static void mark_signature(Draft *draft, Op function, const KoptValue *results, int count) {
  Context *cx = &draft->cx;
  LIST(Attr) of_arguments = {}, of_results = {};
  EACH (entry, draft->entries)
    if (is_parameter(entry))
      PUSH(cx->arena, of_arguments, dictionary_of(cx, entry.marks));
  for (int i = 0; i < count; i++) {
    Entry entry = draft->entries.at[results[i] - 1];
    PUSH(cx->arena, of_results,
         dictionary_of(cx, is_parameter(entry) ? (NamedAttrs){} : entry.marks));
  }
  set_attr(function, "arg_attrs", mlirArrayAttrGet(cx->mlir, of_arguments.count, of_arguments.at));
  set_attr(function, "res_attrs", mlirArrayAttrGet(cx->mlir, of_results.count, of_results.at));
}

static Op add_function(Draft *draft, Op module, Values returned) {
  Context *cx = &draft->cx;
  Types arguments = types_of(cx->arena, arguments_of(cx->arena, draft->b.block));
  Types results = types_of(cx->arena, returned);
  Type type =
      mlirFunctionTypeGet(cx->mlir, arguments.count, arguments.at, results.count, results.at);
  Builder top = builder_at_end(cx, body_of(module, 0), draft->b.location);
  Op function = BUILD(&top, FUNC_FUNC, .regions = 1,
                      .attrs = ATTRS({"sym_name", string_attr(cx, draft->name)},
                                     {"function_type", mlirTypeAttrGet(type)}));
  Scope *scope = draft->open.at[0];
  Builder body = move_body(draft, scope, function, 0);
  BUILD(&body, FUNC_RETURN, .operands = returned);
  add_block(&top, scope->holder, 0, (Types){});
  return function;
}

static bool finish(Draft *draft, KoptProgram *program, const KoptValue *results, int count) {
  Values returned = {};
  if (draft->open.count > 1 || draft->closed.count > 0)
    return REFUSE(draft, "a region is still open, or was given to no op");
  if (!read_values(draft, results, count, &returned))
    return false;
  if (IS_NULL(program->module))
    replace_module(program, mlirModuleGetOperation(mlirModuleCreateEmpty(draft->b.location)));
  if (!IS_NULL(symbol_named(&draft->cx, program->module, draft->name)))
    return REFUSE(draft, "the program already has a function '%s'", draft->name);
  forget_outputs(program);
  Op function = add_function(draft, program->module, returned);
  mark_signature(draft, function, results, count);
  if (verify_module(&draft->cx, function))
    return true;
  erase_op(function);
  return false;
}

bool kopt_build_return(KoptProgram *program, const KoptValue *results, int count) {
  Draft *draft = live_draft(program);
  bool ok = draft && finish(draft, program, results, count);
  if (program && !program->in_callback)
    discard_draft(program);
  return ok;
}
