/* `scf` becomes SPIR-V's structured loops and selections. What they carry or yield goes through
 * function variables, which every driver turns back into registers. */
#include "target/spirv/shader.h"

typedef LIST(Variable) Variables;

static void end_block(Builder *b, const char *name, Values operands, const Block *successors) {
  MlirOperationState state =
      mlirOperationStateGet(mlirStringRefCreateFromCString(name), b->location);
  mlirOperationStateAddOperands(&state, operands.count, operands.at);
  mlirOperationStateAddSuccessors(&state, 1 + operands.count, successors);
  if (operands.count) {
    MlirNamedAttribute segments = mlirNamedAttributeGet(
        mlirIdentifierGet(b->cx->mlir, mlirStringRefCreateFromCString("operandSegmentSizes")),
        mlirDenseI32ArrayGet(b->cx->mlir, 3, (int32_t[]){1, 0, 0}));
    mlirOperationStateAddAttributes(&state, 1, &segments);
  }
  mlirBlockAppendOwnedOperation(b->block, mlirOperationCreate(&state));
}

void branch(Builder *b, Block to) { end_block(b, "spirv.Branch", (Values){}, &to); }

static void branch_if(Builder *b, Value condition, Block if_true, Block if_false) {
  end_block(b, "spirv.BranchConditional", VALUES(condition), (Block[]){if_true, if_false});
}

static void go_to(Shader *s, Block block) { s->b = builder_at_end(s->cx, block, s->b.location); }

/* Makes a loop or a selection of `count` blocks, the last being its merge, and enters the first. */
static void open_construct(Shader *s, const char *name, const char *control, Block *blocks,
                           int count) {
  Attr none = spirv_attr(s, format(s->arena, "#spirv.%s<None>", control));
  Op op = BUILD_NAMED(&s->b, name, .regions = 1, .attrs = ATTRS({control, none}));
  for (int i = 0; i < count; i++)
    blocks[i] = add_block(&s->b, op, 0, (Types){}).block;
  go_to(s, blocks[count - 1]);
  BUILD_NAMED(&s->b, "spirv.mlir.merge");
  go_to(s, blocks[0]);
}

Selection begin_if(Shader *s, Value condition) {
  Builder outside = s->b;
  Block blocks[4];
  open_construct(s, "spirv.mlir.selection", "selection_control", blocks, COUNT(blocks));
  branch_if(&s->b, condition, blocks[1], blocks[2]);
  go_to(s, blocks[1]);
  return (Selection){outside, blocks[2], blocks[3]};
}

static void begin_else(Shader *s, Selection *selection) {
  branch(&s->b, selection->merge);
  go_to(s, selection->otherwise);
}

void end_if(Shader *s, Selection *selection) {
  if (!SAME(s->b.block, selection->otherwise))
    begin_else(s, selection);
  branch(&s->b, selection->merge);
  s->b = selection->outside;
}

enum { ENTRY, HEADER, TEST, BODY, CONTINUE, MERGE };

Loop begin_loop(Shader *s) {
  Loop loop = {.outside = s->b};
  open_construct(s, "spirv.mlir.loop", "loop_control", loop.blocks, COUNT(loop.blocks));
  for (int next = HEADER; next <= TEST; next++) {
    branch(&s->b, loop.blocks[next]);
    go_to(s, loop.blocks[next]);
  }
  return loop;
}

void begin_body(Shader *s, Loop *loop, Value condition) {
  branch_if(&s->b, condition, loop->blocks[BODY], loop->blocks[MERGE]);
  go_to(s, loop->blocks[BODY]);
}

void end_loop(Shader *s, Loop *loop) {
  branch(&s->b, loop->blocks[CONTINUE]);
  go_to(s, loop->blocks[CONTINUE]);
  branch(&s->b, loop->blocks[HEADER]);
  s->b = loop->outside;
}

static Variables variables_for(Shader *s, Values values) {
  Variables variables = {};
  EACH (value, values)
    for (int lane = 0; lane < lanes_of(type_of(value)); lane++)
      PUSH(s->arena, variables, new_variable(s, held_type(s, type_of(value))));
  return variables;
}

static void write_all(Shader *s, Variables variables, Values values) {
  if (s->cx->failed)
    return;
  int next = 0;
  EACH (value, values)
    EACH (scalar, scalars_of(s, value))
      write_to(s, variables.at[next++], scalar);
}

static void read_all(Shader *s, Variables variables, Values values) {
  int next = 0;
  EACH (value, values) {
    Values scalars = {};
    while (scalars.count < lanes_of(type_of(value)))
      PUSH(s->arena, scalars, read_from(s, variables.at[next++]));
    define(s, value, scalars);
  }
}

static void lower_region(Shader *s, Block block, Variables yielded) {
  lower_block(s, block);
  write_all(s, yielded, yielded_by(s->arena, block));
}

static Values without_first(Values values, int count) {
  return SLICE(values, count, values.count - count);
}

void lower_if(Shader *s, Op op) {
  Values results = results_of(s->arena, op);
  Variables variables = variables_for(s, results);
  Selection selection = begin_if(s, scalar_of(s, operand(op, 0)));
  lower_region(s, body_of(op, 0), variables);
  begin_else(s, &selection);
  if (!IS_NULL(body_of(op, 1)))
    lower_region(s, body_of(op, 1), variables);
  end_if(s, &selection);
  read_all(s, variables, results);
}

void lower_for(Shader *s, Op op) {
  Block body = body_of(op, 0);
  Values results = results_of(s->arena, op);
  Variables carried = variables_for(s, results);
  write_all(s, carried, without_first(operands_of(s->arena, op), 3));
  Variable counter = new_variable(s, held_type(s, type_of(operand(op, 0))));
  write_to(s, counter, scalar_of(s, operand(op, 0)));

  Loop loop = begin_loop(s);
  Value position = read_from(s, counter);
  Value end = scalar_of(s, operand(op, 1));
  begin_body(s, &loop,
             has_attr(op, "unsignedCmp") ? EMIT(s, "ULessThan", s->boolean, position, end)
                                         : EMIT(s, "SLessThan", s->boolean, position, end));
  define(s, argument(body, 0), VALUES(position));
  read_all(s, carried, without_first(arguments_of(s->arena, body), 1));
  lower_region(s, body, carried);
  write_to(s, counter, EMIT(s, "IAdd", counter.type, position, scalar_of(s, operand(op, 2))));
  end_loop(s, &loop);
  read_all(s, carried, results);
}

void lower_while(Shader *s, Op op) {
  Block test = body_of(op, 0);
  Block body = body_of(op, 1);
  Values results = results_of(s->arena, op);
  Variables carried = variables_for(s, operands_of(s->arena, op));
  Variables passed = variables_for(s, results);
  write_all(s, carried, operands_of(s->arena, op));

  Loop loop = begin_loop(s);
  read_all(s, carried, arguments_of(s->arena, test));
  lower_block(s, test);
  if (s->cx->failed)
    return;
  Values condition = yielded_by(s->arena, test);
  write_all(s, passed, without_first(condition, 1));
  begin_body(s, &loop, scalar_of(s, condition.at[0]));
  read_all(s, passed, arguments_of(s->arena, body));
  lower_region(s, body, carried);
  end_loop(s, &loop);
  read_all(s, passed, results);
}
