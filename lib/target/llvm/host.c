/* Host code, for every target. A public function becomes an `llvm.func` that takes the runtime's
 * `Call`, and asks it for each buffer, size and launch (lib/runtime/artifact.h):
 *
 *   %in = "kloop.buffer"(%arg1)     ->   %in = llvm.call @kopt_host_data(%call, %c1)
 *   "kloop.launch"(%n) ({ ... })         llvm.call @kopt_host_launch(%call, %kernel, %n, %words)
 */
#include "target/llvm/lowering.h"

#include <string.h>

typedef struct {
  Lowering base;
  Op module;
  Kernels kernels;
  Map kernel_numbers; /* by symbol, plus one */
  Map declared;
  Attrs messages;
  Constants constants;

  /* Of the function being lowered. */
  Value call;
  int argument_count, result_count;
  Map tensors; /* their numbers, plus one */
  int64_t temporaries;
} Host;

static Value ask(Host *host, const char *what, Values arguments, Type type) {
  Lowering *l = &host->base;
  Arena *arena = l->cx->arena;
  char *name = format(arena, "kopt_host_%s", what);
  Values all = VALUES(host->call);
  EXTEND(arena, all, arguments);
  void **declared = map_slot(&host->declared, name, strlen(name));
  if (!*declared) {
    Builder module = builder_at_end(l->cx, body_of(host->module, 0), location_of(host->module));
    *declared = declare_function(&module, name, types_of(arena, all), type).ptr;
  }
  return llvm_call(l, name, all, type);
}

static Value ask_address(Host *host, const char *what, Values arguments) {
  return ask(host, what, arguments, pointer_type(host->base.cx, GENERIC_SPACE));
}

static Value ask_number(Host *host, const char *what, Values arguments) {
  return ask(host, what, arguments, int_type(host->base.cx, 64));
}

static void number_tensor(Host *host, Value tensor, int64_t number) {
  map_put(&host->tensors, tensor.ptr, (void *)(intptr_t)(number + 1));
}

static Value tensor_number(Host *host, Op op) {
  intptr_t number = (intptr_t)map_get(&host->tensors, operand(op, 0).ptr);
  if (!number)
    fail(host->base.cx, location_of(op), "'%s' needs an argument or a result", name_of(op));
  return llvm_i64(&host->base, number - 1);
}

/* An array on the stack, with one word for each pointer or scalar. */
static Value words_of(Lowering *l, Values values) {
  Value words = stack_slot(l, int_type(l->cx, 64), max_of(values.count, 1));
  EACH (value, values) {
    bool is_pointer = SAME(type_of(value), type_of(words));
    llvm_store(l, is_pointer ? value : to_word(l, value),
               llvm_byte_address(l, words, 8 * (int64_t)INDEX(value)), 8, nullptr);
  }
  return words;
}

static Value load_scalar(Lowering *l, Value address, Type old) {
  int bytes = bytes_of(old);
  Value word = llvm_load(l, address, int_type(l->cx, 8 * bytes), bytes, nullptr);
  return from_word(l, word, lowered_type(l->cx, old));
}

/* Goes on where the condition holds. Returns the block for where it does not, which must return. */
static Block unless(Lowering *l, Value condition) {
  Block then = llvm_block(l, (Types){}), otherwise = llvm_block(l, (Types){});
  llvm_branch_if(l, condition, then, NO_VALUES, otherwise, NO_VALUES);
  l->b.block = otherwise;
  return then;
}

static void return_then(Lowering *l, Block next) {
  llvm_return(l);
  l->b.block = next;
}

static void lower_assert(Host *host, Op op) {
  Lowering *l = &host->base;
  int64_t status = add_message(l->cx, &host->messages, op, string_of(l->cx->arena, op, "msg"));
  Block next = unless(l, lowered(l, op, 0));
  ask(host, "fail", VALUES(llvm_i64(l, status)), NO_TYPE);
  return_then(l, next);
}

static Value lower_read(Host *host, Op op) {
  Lowering *l = &host->base;
  Type type = type_of(result(op, 0));
  Value slot = stack_slot(l, int_type(l->cx, 64), 1);
  Value from = lower_address(l, operand(op, 0), operand(op, 1));
  Value done = ask_number(host, "read", VALUES(slot, from, llvm_i64(l, bytes_of(type))));
  return_then(l, unless(l, llvm_compare(l, NE, done, llvm_i64(l, 0))));
  return load_scalar(l, slot, type);
}

static void lower_result(Host *host, Op op) {
  Lowering *l = &host->base;
  int64_t index = int_of(op, "index", -1);
  if (index < 0 || index >= host->result_count)
    fail(l->cx, location_of(op), "the function has no such result");
  Value sizes = words_of(l, all_mapped(&l->values, operands_of(l->cx->arena, op)));
  number_tensor(host, result(op, 0), host->argument_count + index);
  map_value(&l->values, result(op, 1),
            ask_address(host, "result", VALUES(llvm_i64(l, index), sizes)));
}

static void lower_launch(Host *host, Op op) {
  Lowering *l = &host->base;
  Arena *arena = l->cx->arena;
  int64_t number = (intptr_t)map_get(&host->kernel_numbers, attr_of(op, "kernel").ptr) - 1;
  Values arguments = {};
  if (has_attr(op, "checked"))
    PUSH(arena, arguments, ask_address(host, "status", NO_VALUES));
  EXTEND(arena, arguments, lower_ops(l, body_of(op, 0)));
  const Kernel *kernel = number < 0 ? nullptr : &host->kernels.at[number];
  if (!kernel || arguments.count != kernel->buffer_count + kernel->scalar_count)
    fail(l->cx, location_of(op), "the module lists no kernel of this name with %d parameters",
         arguments.count);
  if (l->cx->failed)
    return;
  Value words = words_of(l, arguments);
  ask(host, "launch", VALUES(llvm_i64(l, number), lowered(l, op, 0), words), NO_TYPE);
}

static Value lower_host_value(Host *host, Op op) {
  Lowering *l = &host->base;
  Context *cx = l->cx;
  switch (kind_of(op)) {
  case KLOOP_BUFFER:
    return ask_address(host, "data", VALUES(tensor_number(host, op)));
  case TENSOR_DIM:
    return ask_number(host, "extent", VALUES(tensor_number(host, op), lowered(l, op, 1)));
  case KLOOP_STRIDE: {
    Value tensor = tensor_number(host, op);
    return ask_number(host, "stride", VALUES(tensor, llvm_i64(l, int_of(op, "axis", 0))));
  }
  case KLOOP_CONSTANT: {
    int64_t offset = add_constant(cx, &host->constants, attr_of(op, "value"), location_of(op));
    return llvm_byte_address(l, ask_address(host, "constants", NO_VALUES), offset);
  }
  case KLOOP_ALLOC: {
    Value site = llvm_i64(l, host->temporaries++);
    Value size = llvm_i64(l, bytes_of(type_of(result(op, 0))));
    return ask_address(host, "temporary", VALUES(site, lowered(l, op, 0), size));
  }
  case KLOOP_WORKSPACE:
    return ask_address(host, "workspace", VALUES(lowered(l, op, 0)));
  case KLOOP_PLACE:
    return llvm_address(l, lowered(l, op, 0), lowered(l, op, 1), int_type(cx, 8));
  case KLOOP_READ:
    return lower_read(host, op);
  default:
    if (strcmp(name_of(op), "memref.extract_aligned_pointer_as_index") == 0)
      return llvm_cast(l, "llvm.ptrtoint", lowered(l, op, 0), int_type(cx, 64));
    return NO_VALUE;
  }
}

static bool lower_host_op(Lowering *l, Op op) {
  Host *host = (Host *)l;
  switch (kind_of(op)) {
  case CF_ASSERT:
    lower_assert(host, op);
    return true;
  case KLOOP_RESULT:
    lower_result(host, op);
    return true;
  case KLOOP_LAUNCH:
    lower_launch(host, op);
    return true;
  default: {
    Value value = lower_host_value(host, op);
    if (!IS_NULL(value))
      bind(l, op, value);
    return !IS_NULL(value);
  }
  }
}

static bool holds(Context *cx, Op op, OpKind kind) {
  return kind_of(op) == kind || (region_count(op) > 0 && collect(cx->arena, op, kind).count > 0);
}

static bool announces_size(Op op) {
  return kind_of(op) == KLOOP_WORKSPACE || (kind_of(op) == KLOOP_RESULT && operand_count(op) > 0);
}

/* Asking for sizes stops at the first read of a tensor, so whatever does not depend on a read moves
 * before it. Returns whether a size is still announced after it. */
static bool announce_sizes_early(Context *cx, Block body) {
  Op first_read = NO_OP;
  Map late = {.arena = cx->arena};
  bool need_values = false;
  EACH_OP (op, body) {
    if (IS_NULL(first_read) && holds(cx, op, KLOOP_READ))
      first_read = op;
    if (IS_NULL(first_read))
      continue;
    bool moves = region_count(op) == 0 &&
                 (effect_of(op) <= PURE || announces_size(op) || kind_of(op) == CF_ASSERT);
    for (int i = 0; moves && i < operand_count(op); i++)
      moves = !map_get(&late, producer(operand(op, i)).ptr);
    if (moves)
      mlirOperationMoveBefore(op, first_read);
    else
      map_put(&late, op.ptr, op.ptr);
    need_values |= !moves && announces_size(op);
  }
  return need_values;
}

static Attr lower_function(Host *host, Op function, int number) {
  Lowering *l = &host->base;
  Context *cx = l->cx;
  Block body = body_of(function, 0);
  const char *name =
      format(cx->arena, "%s.host.%d",
             identifier_for(cx->arena, string_of(cx->arena, function, "sym_name")), number);
  bool waits = holds(cx, function, KLOOP_READ) || holds(cx, function, KLOOP_ALLOC);
  Attr entry = function_attr(cx, function, name, waits, announce_sizes_early(cx, body));
  if (kind_of(terminator_of(body)) != FUNC_RETURN)
    fail(cx, location_of(function), "host code must be one block");
  if (cx->failed)
    return entry;
  host->call = begin_function(l, function, name, TYPES(pointer_type(cx, GENERIC_SPACE))).at[0];
  skip_optimization(l);
  host->argument_count = argument_count(body);
  host->result_count = operand_count(terminator_of(body));
  host->tensors = (Map){.arena = cx->arena};
  EACH (parameter, arguments_of(cx->arena, body)) {
    number_tensor(host, parameter, INDEX(parameter));
    if (is_tensor(type_of(parameter)))
      continue;
    Value address = ask_address(host, "data", VALUES(llvm_i64(l, INDEX(parameter))));
    map_value(&l->values, parameter, load_scalar(l, address, type_of(parameter)));
  }
  lower_ops(l, body);
  llvm_return(l);
  EACH (returned, operands_of(cx->arena, terminator_of(body)))
    if (!cx->failed && IS_NULL(producer_if(returned, KLOOP_RESULT)))
      fail(cx, location_of(terminator_of(body)), "a returned value must come from kloop.result");
  return entry;
}

bool is_public(Context *cx, Op function) {
  const char *visibility = string_of(cx->arena, function, "sym_visibility");
  return !IS_NULL(body_of(function, 0)) && (!visibility || strcmp(visibility, "public") == 0);
}

bool lower_host_code(Context *cx, Op module) {
  load_dialect(cx, "llvm");
  Host host = {.base = {.cx = cx, .lower_own = lower_host_op},
               .module = module,
               .kernels = kernels_of(cx, module),
               .kernel_numbers = {.arena = cx->arena},
               .declared = {.arena = cx->arena},
               .messages = array_of(cx, module, "kopt.messages")};
  EACH (kernel, host.kernels)
    map_put(&host.kernel_numbers, symbol_attr(cx, kernel.name).ptr,
            (void *)(intptr_t)(INDEX(kernel) + 1));
  Attrs functions = {};
  EACH_OP (op, body_of(module, 0)) {
    if (kind_of(op) != FUNC_FUNC)
      continue;
    if (is_public(cx, op))
      PUSH(cx->arena, functions, lower_function(&host, op, functions.count));
    if (cx->failed)
      return false;
    erase_op(op);
  }
  set_attr(module, "kopt.functions", array_attr(cx, functions));
  if (host.messages.count)
    set_attr(module, "kopt.messages", array_attr(cx, host.messages));
  if (host.constants.values.count)
    set_attr(module, "kopt.constants", array_attr(cx, host.constants.values));
  return true;
}
