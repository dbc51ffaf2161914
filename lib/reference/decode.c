/* Blocks become routines: lists of instructions on slots. Scalar constants are evaluated here,
 * tuples are flattened, and each tensor learns its last use, after which it is freed. */
#include "reference/evaluator.h"

#include <string.h>

Slot *new_slot(Evaluator *ev, Format format) {
  Slot *slot = NEW(ev->arena, Slot, 1);
  slot->format = format;
  PUSH(ev->arena, ev->all_slots, slot);
  return slot;
}

static Slot *typed_slot(Evaluator *ev, Routine *owner, Op op, Type type) {
  const char *element = type_text(ev->arena, is_tensor(type) ? element_of(type) : type);
  Slot *slot = new_slot(ev, format_named(element));
  if (!slot->format.bits)
    stop_evaluation(ev, REFUSED, op, format(ev->arena, "it does not know the type %s", element));
  slot->type = type;
  slot->owner = owner;
  slot->definer = slot->last_user = owner->decoding;
  return slot;
}

static void define(Evaluator *ev, Routine *owner, Op op, Value value, Slots *list) {
  Slots *slots = NEW(ev->arena, Slots, 1);
  Type type = type_of(value);
  if (mlirTypeIsATuple(type))
    for (int i = 0; i < mlirTupleTypeGetNumTypes(type); i++)
      PUSH(ev->arena, *slots, typed_slot(ev, owner, op, mlirTupleTypeGetType(type, i)));
  else
    PUSH(ev->arena, *slots, typed_slot(ev, owner, op, type));
  map_put(&ev->slots, value.ptr, slots);
  EXTEND(ev->arena, *list, *slots);
}

static Slots use_operands(Evaluator *ev, Op op) {
  Slots all = {};
  for (int i = 0; i < operand_count(op); i++) {
    const Slots *slots = map_get(&ev->slots, operand(op, i).ptr);
    EXTEND(ev->arena, all, *slots);
  }
  EACH (slot, all) {
    slot->uses++;
    slot->last_user = slot->owner->decoding;
  }
  return all;
}

static Handler *find_handler(Op op) {
  const NamedHandler *tables[] = {control_handlers, tensor_handlers, linalg_handlers,
                                  ktensor_handlers};
  for (int i = 0; i < COUNT(tables); i++)
    for (const NamedHandler *entry = tables[i]; entry->name; entry++)
      if (strcmp(entry->name, name_of(op)) == 0)
        return entry->run;
  if (has_prefix(op, "linalg.") && region_count(op) == 1 && result_count(op) > 0)
    return run_structured;
  OpKind kind = kind_of(op);
  bool is_known = kind != ARITH_SCALING_EXTF && kind != ARITH_SCALING_TRUNCF &&
                  (has_prefix(op, "arith.") || has_prefix(op, "math."));
  /* MLIR's other rounding modes are not modelled. */
  return is_known && effect_of(op) == ELEMENTWISE && !int_of(op, "roundingmode", 0)
             ? run_elementwise
             : nullptr;
}

static Operation operation_of(Evaluator *ev, OpKind kind, Slots operands, const Slot *out) {
  return (Operation){.kind = kind,
                     .arity = operands.count,
                     .in = operands.at[0]->format,
                     .out = out->format,
                     .flushes = ev->flushes};
}

Slot *append_operation(Evaluator *ev, Routine *routine, OpKind kind, Format format,
                       Slots operands) {
  Instruction *in = NEW(ev->arena, Instruction, 1);
  Slot *out = new_slot(ev, format);
  out->definer = in;
  out->uses = 1;
  in->run = run_elementwise;
  in->operation = operation_of(ev, kind, operands, out);
  EXTEND(ev->arena, in->operands, operands);
  PUSH(ev->arena, in->results, out);
  PUSH(ev->arena, routine->instructions, in);
  return out;
}

static void decode_op(Evaluator *ev, Routine *routine, Op op) {
  Instruction *in = routine->decoding = NEW(ev->arena, Instruction, 1);
  in->op = op;
  in->run = find_handler(op);
  if (!in->run)
    stop_evaluation(ev, REFUSED, op, format(ev->arena, "it does not know '%s'", name_of(op)));
  in->operands = use_operands(ev, op);
  for (int i = 0; i < region_count(op) && !IS_NULL(body_of(op, i)); i++)
    PUSH(ev->arena, in->regions, routine_of(ev, body_of(op, i)));
  for (int i = 0; i < result_count(op); i++)
    define(ev, routine, op, result(op, i), &in->results);
  if (in->run == run_elementwise) {
    in->operation = operation_of(ev, kind_of(op), in->operands, in->results.at[0]);
    in->operation.variant = (int)int_of(op, "predicate", 0);
    in->operation.reciprocal = has_fastmath(op, "arcp");
    in->operation.shortened =
        kind_of(op) == ARITH_MULF && in->operation.out.bits == 32 && has_fastmath(op, "afn");
  }
  if (in->run == run_constant && !is_tensor(in->results.at[0]->type))
    run_constant(ev, in);
  else
    PUSH(ev->arena, routine->instructions, in);
}

/* TOSA's passes leave their shapes behind. */
static bool is_leftover(Op op) { return has_prefix(op, "tosa.const") && is_unused(result(op, 0)); }

Routine *routine_of(Evaluator *ev, Block block) {
  Routine *routine = map_get(&ev->routines, block.ptr);
  if (routine)
    return routine;
  routine = NEW(ev->arena, Routine, 1);
  map_put(&ev->routines, block.ptr, routine);
  int first_slot = ev->all_slots.count;
  Op parent = mlirBlockGetParentOperation(block), last = terminator_of(block);
  if (!IS_NULL(mlirBlockGetNextInRegion(block)))
    stop_evaluation(ev, REFUSED, parent, "it does not know branches between blocks");
  for (int i = 0; i < argument_count(block); i++)
    define(ev, routine, parent, argument(block, i), &routine->arguments);
  EACH_OP (op, block)
    if (!SAME(op, last) && !is_leftover(op))
      decode_op(ev, routine, op);
  routine->decoding = nullptr;
  routine->yields = use_operands(ev, last);
  EACH (slot, SLICE(ev->all_slots, first_slot, ev->all_slots.count - first_slot))
    if (slot->owner == routine && slot->last_user && is_tensor(slot->type))
      PUSH(ev->arena, slot->last_user->dying, slot);
  return routine;
}
