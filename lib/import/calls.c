/* Calls are inlined into the public functions, and the private ones go. The call graph is measured
 * first, so that recursion and programs that would grow without reason are refused at once. */
#include "import/importer.h"

typedef struct {
  Op op;
  bool is_open;  /* it is being measured */
  int64_t size;  /* in ops, once inlined; 0 until it is measured */
  int64_t depth; /* of the calls and regions in it */
} Function;

typedef struct {
  Context *cx;
  Map by_name;
  bool has_public;
} CallGraph;

static bool is_private(Op function) {
  const char *name = "sym_visibility";
  return has_attr(function, name) &&
         !mlirStringRefEqual(mlirStringAttrGetValue(attr_of(function, name)),
                             mlirStringRefCreateFromCString("public"));
}

static Function **slot_of(CallGraph *graph, MlirStringRef name) {
  return (Function **)map_slot(&graph->by_name, name.data, name.length);
}

static Function *function_of(CallGraph *graph, Op op) {
  return *slot_of(graph, mlirStringAttrGetValue(attr_of(op, "sym_name")));
}

static Function *callee_of(CallGraph *graph, Op call) {
  return *slot_of(graph, mlirFlatSymbolRefAttrGetValue(attr_of(call, "callee")));
}

static CallGraph call_graph(Context *cx, Op module) {
  CallGraph graph = {.cx = cx, .by_name = {.arena = cx->arena}};
  EACH_OP (op, body_of(module, 0)) {
    if (kind_of(op) != FUNC_FUNC || IS_NULL(body_of(op, 0)))
      continue;
    Function *function = NEW(cx->arena, Function, 1);
    function->op = op;
    *slot_of(&graph, mlirStringAttrGetValue(attr_of(op, "sym_name"))) = function;
    graph.has_public |= !is_private(op);
  }
  return graph;
}

/* A module that has only private functions keeps them. */
static bool is_entry(const CallGraph *graph, Op function) {
  return !graph->has_public || !is_private(function);
}

static bool measure(CallGraph *graph, Function *function, int nesting);

static bool measure_call(CallGraph *graph, Function *caller, Op call, int nesting, int depth) {
  Function *callee = callee_of(graph, call);
  const char *name = attr_text(graph->cx->arena, attr_of(call, "callee"));
  if (!callee)
    return fail(graph->cx, location_of(call), "cannot call %s, which has no body", name);
  if (callee->is_open)
    return fail(graph->cx, location_of(call), "recursion is not supported: %s calls itself", name);
  if (!measure(graph, callee, nesting + depth + 1))
    return false;
  caller->size += callee->size;
  caller->depth = max_of(caller->depth, depth + 1 + callee->depth);
  return true;
}

/* `nesting` is that of the function's call, and `depth` that of the block in the function. */
static bool measure_block(CallGraph *graph, Function *function, Block block, int nesting,
                          int depth) {
  function->depth = max_of(function->depth, depth);
  EACH_OP (op, block) {
    if (nesting + depth <= MAX_NESTING && kind_of(op) == FUNC_CALL &&
        !measure_call(graph, function, op, nesting, depth))
      return false;
    if (nesting + function->depth > MAX_NESTING)
      return fail(graph->cx, location_of(op), "calls and regions nest more than %d deep",
                  MAX_NESTING);
    if (++function->size > MAX_OPS)
      return fail(graph->cx, location_of(function->op),
                  "this function has more than %d ops once its calls are inlined", MAX_OPS);
    for (int i = 0; i < region_count(op); i++)
      if (!IS_NULL(body_of(op, i)) &&
          !measure_block(graph, function, body_of(op, i), nesting, depth + 1))
        return false;
  }
  return true;
}

static bool measure(CallGraph *graph, Function *function, int nesting) {
  if (function->size > 0)
    return true;
  function->is_open = true;
  bool fits = measure_block(graph, function, body_of(function->op, 0), nesting, 0);
  function->is_open = false;
  return fits;
}

bool find_live_functions(Context *cx, Op module, Ops *functions) {
  if (has_kernels(collect_all(cx->arena, module)))
    return true;
  CallGraph graph = call_graph(cx, module);
  EACH_OP (op, body_of(module, 0))
    if (kind_of(op) == FUNC_FUNC && function_of(&graph, op) && is_entry(&graph, op) &&
        !measure(&graph, function_of(&graph, op), 0))
      return false;
  EACH_OP (op, body_of(module, 0)) {
    if (kind_of(op) != FUNC_FUNC)
      continue;
    Function *function = function_of(&graph, op);
    if (function && function->size > 0)
      PUSH(cx->arena, *functions, op);
    else
      erase_op(op);
  }
  return true;
}

static void inline_call(CallGraph *graph, Op call) {
  Arena *arena = graph->cx->arena;
  Builder b = builder_before(graph->cx, call);
  Map values = {.arena = arena};
  Block body = body_of(callee_of(graph, call)->op, 0);
  replace_op(call, inline_block(&b, body, operands_of(arena, call), &values));
}

Ops inline_calls(Context *cx, Op module, Ops functions) {
  CallGraph graph = call_graph(cx, module);
  Ops entries = {};
  EACH (function, functions) {
    if (!is_entry(&graph, function))
      continue;
    PUSH(cx->arena, entries, function);
    /* One round for each level of calls. */
    for (Ops calls; (calls = collect(cx->arena, function, FUNC_CALL)).count > 0;)
      EACH (call, calls)
        inline_call(&graph, call);
  }
  EACH (function, functions)
    if (!is_entry(&graph, function))
      erase_op(function);
  return entries;
}
