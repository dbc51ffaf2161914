/* `scf` becomes blocks and branches. A loop is built with its test at the bottom, which is how
 * LLVM's code generators want it, since no pass of LLVM's optimiser runs in between.
 *
 *   scf.for %i = %a to %b step %s { body }   ->     llvm.cond_br %a < %b, ^body(%a), ^exit
 *                                                 ^body(%i): body
 *                                                   llvm.cond_br %i + %s < %b, ^body(%i + %s),
 * ^exit
 */
#include "target/llvm/lowering.h"

Block llvm_block(Lowering *l, Types arguments) {
  Block block = mlirBlockCreate(0, nullptr, nullptr);
  EACH (type, arguments)
    mlirBlockAddArgument(block, type, l->b.location);
  mlirRegionInsertOwnedBlockAfter(mlirOperationGetRegion(l->function, 0), l->b.block, block);
  return block;
}

static Op terminate(Lowering *l, const char *name, Values operands, Blocks successors) {
  MlirOperationState state =
      mlirOperationStateGet(mlirStringRefCreateFromCString(name), l->b.location);
  if (operands.count)
    mlirOperationStateAddOperands(&state, operands.count, operands.at);
  mlirOperationStateAddSuccessors(&state, successors.count, successors.at);
  Op op = mlirOperationCreate(&state);
  mlirBlockAppendOwnedOperation(l->b.block, op);
  return op;
}

void llvm_branch(Lowering *l, Block to, Values arguments) {
  terminate(l, "llvm.br", arguments, LIST_OF(Blocks, Block, to));
}

void llvm_branch_if(Lowering *l, Value condition, Block then, Values then_arguments,
                    Block otherwise, Values otherwise_arguments) {
  Values operands = VALUES(condition);
  EXTEND(l->cx->arena, operands, then_arguments);
  EXTEND(l->cx->arena, operands, otherwise_arguments);
  Op branch = terminate(l, "llvm.cond_br", operands, LIST_OF(Blocks, Block, then, otherwise));
  set_attr(branch, "operandSegmentSizes",
           i32s_attr(l->cx, INTS(1, then_arguments.count, otherwise_arguments.count)));
}

void llvm_return(Lowering *l) { llvm_op(l, "llvm.return", NO_VALUES, NO_TYPE, NO_ATTRS); }

/* A new block whose arguments stand for old values. */
static Block block_for(Lowering *l, Values old) {
  Types types = {};
  EACH (value, old)
    PUSH(l->cx->arena, types, lowered_type(l->cx, type_of(value)));
  Block block = llvm_block(l, types);
  map_values(&l->values, old, arguments_of(l->cx->arena, block));
  return block;
}

static Values lower_into(Lowering *l, Block to, Block old) {
  l->b.block = to;
  return lower_ops(l, old);
}

static Values rest_of(Values values, int first) {
  return SLICE(values, first, values.count - first);
}

static Values prepend(Arena *arena, Value first, Values rest) {
  Values all = {};
  PUSH(arena, all, first);
  EXTEND(arena, all, rest);
  return all;
}

/* LLVM's strength reduction saves a few scalar instructions in each turn, and can take a third of
 * its time. That pays only in a short loop of many sums, which nothing but issue slots holds back.
 * Elsewhere the counter goes through a hint that it cannot see through. */
static void hide_counter(Lowering *l, Block old) {
  enum { LONG_BODY = 64, MANY_SUMS = 6 };
  int count = 0;
  EACH_OP (op, old)
    count += kind_of(op) == SCF_FOR ? LONG_BODY : 1;
  if (l->cx->machine->backend != BACKEND_LLVM ||
      (count < LONG_BODY && argument_count(old) > MANY_SUMS))
    return;
  Value counter = mapped(&l->values, argument(old, 0));
  Values operands = VALUES(counter, llvm_zero(l, type_of(counter)));
  map_value(&l->values, argument(old, 0),
            llvm_op(l, "llvm.intr.expect", operands, type_of(counter), NO_ATTRS));
}

static void lower_for(Lowering *l, Op loop, Block exit) {
  Arena *arena = l->cx->arena;
  Value from = lowered(l, loop, 0), to = lowered(l, loop, 1), step = lowered(l, loop, 2);
  IntPredicate below = has_attr(loop, "unsignedCmp") ? ULT : SLT;
  Values starts = rest_of(all_mapped(&l->values, operands_of(arena, loop)), 3);
  Block old = body_of(loop, 0), body = block_for(l, arguments_of(arena, old));
  int64_t first, end;
  bool is_counted = match_int(operand(loop, 0), &first) && match_int(operand(loop, 1), &end) &&
                    0 <= first && first < end;
  if (is_counted)
    llvm_branch(l, body, prepend(arena, from, starts));
  else
    llvm_branch_if(l, llvm_compare(l, below, from, to), body, prepend(arena, from, starts), exit,
                   starts);
  l->b.block = body;
  hide_counter(l, old);
  Values carried = lower_ops(l, old);
  Value next = llvm_binary(l, "llvm.add", argument(body, 0), step);
  llvm_branch_if(l, llvm_compare(l, below, next, to), body, prepend(arena, next, carried), exit,
                 carried);
  /* LLVM would take every loop for equally long, and give registers to the deepest nest. */
  if (is_counted)
    set_attr(terminator_of(l->b.block), "branch_weights",
             i32s_attr(l->cx, INTS(min_of(end - first, 1 << 20), 1)));
}

static void lower_if(Lowering *l, Op op, Block exit) {
  bool has_else = !IS_NULL(body_of(op, 1));
  Block otherwise = has_else ? llvm_block(l, (Types){}) : exit, then = llvm_block(l, (Types){});
  llvm_branch_if(l, lowered(l, op, 0), then, NO_VALUES, otherwise, NO_VALUES);
  llvm_branch(l, exit, lower_into(l, then, body_of(op, 0)));
  if (has_else)
    llvm_branch(l, exit, lower_into(l, otherwise, body_of(op, 1)));
}

static void lower_while(Lowering *l, Op loop, Block exit) {
  Arena *arena = l->cx->arena;
  Block body = block_for(l, arguments_of(arena, body_of(loop, 1)));
  Block test = block_for(l, arguments_of(arena, body_of(loop, 0)));
  llvm_branch(l, test, all_mapped(&l->values, operands_of(arena, loop)));
  Values tested = lower_into(l, test, body_of(loop, 0));
  llvm_branch_if(l, tested.at[0], body, rest_of(tested, 1), exit, rest_of(tested, 1));
  llvm_branch(l, test, lower_into(l, body, body_of(loop, 1)));
}

static bool lower_control(Lowering *l, Op op) {
  OpKind kind = kind_of(op);
  if (kind != SCF_FOR && kind != SCF_IF && kind != SCF_WHILE)
    return false;
  Block exit = block_for(l, results_of(l->cx->arena, op));
  (kind == SCF_FOR ? lower_for : kind == SCF_IF ? lower_if : lower_while)(l, op, exit);
  l->b.block = exit;
  return true;
}

Values lower_ops(Lowering *l, Block block) {
  Op terminator = terminator_of(block);
  EACH_OP (op, block) {
    l->b.location = location_of(op);
    if (!SAME(op, terminator) && !l->cx->failed && !l->lower_own(l, op) &&
        !lower_arithmetic(l, op) && !lower_control(l, op))
      fail(l->cx, location_of(op), "'%s' is not in the final form", name_of(op));
  }
  return all_mapped(&l->values, operands_of(l->cx->arena, terminator));
}
