/* Inline PTX, whose operands are scalars: vectors are taken apart before it, and put together
 * after.
 */
#include "target/llvm/lowering.h"
#include "target/ptx.h"
#include "target/source/text.h"

#include <mlir-c/Dialect/LLVM.h>

/* Marked as having effects, or LLVM could run it where a branch skips it. */
Value inline_assembly(Lowering *l, const char *text, const char *constraints, Values operands,
                      Type type) {
  return llvm_op(l, "llvm.inline_asm", operands, type,
                 ATTRS({"asm_string", string_attr(l->cx, text)},
                       {"constraints", string_attr(l->cx, constraints)},
                       {"has_side_effects", unit_attr(l->cx)}));
}

static void add_lanes(Lowering *l, Value old, Values *words) {
  Op made = producer_if(old, VECTOR_FROM_ELEMENTS);
  Value value = mapped(&l->values, old);
  if (!is_vector(type_of(value)))
    PUSH(l->cx->arena, *words, llvm_resize(l, value, int_type(l->cx, 32), false));
  for (int i = 0; is_vector(type_of(value)) && i < lanes_of(type_of(value)); i++)
    PUSH(l->cx->arena, *words,
         IS_NULL(made) ? llvm_lane(l, value, llvm_i32(l, i)) : lowered(l, made, i));
}

static void bind_results(Lowering *l, Op op, Value all, Types fields) {
  int next = 0;
  EACH (old, results_of(l->cx->arena, op)) {
    Values lanes = {};
    for (; lanes.count < lanes_of(type_of(old)); next++)
      PUSH(l->cx->arena, lanes,
           llvm_op(l, "llvm.extractvalue", VALUES(all), fields.at[next],
                   ATTRS({"position", ints_attr(l->cx, INTS(next))})));
    map_value(&l->values, old, llvm_vector(l, lanes));
  }
}

bool lower_ptx(Lowering *l, Op op) {
  Arena *arena = l->cx->arena;
  Ptx ptx = ptx_of(arena, op);
  if (!ptx.text)
    return false;
  Text constraints = {.arena = arena};
  Types fields = {};
  EACH (old, results_of(arena, op))
    for (int i = 0; i < lanes_of(type_of(old)); i++) {
      PUSH(arena, fields, element_of(type_of(old)));
      append(&constraints, "=%s,", ptx_constraint(type_of(old)));
    }
  Values operands = {};
  EACH (input, ptx.inputs) {
    int first = operands.count;
    bool is_address = IS_NULL(input.value) || is_buffer(type_of(input.value));
    if (!is_address)
      add_lanes(l, input.value, &operands);
    else
      PUSH(arena, operands,
           IS_NULL(input.value)    ? argument(body_of(l->function, 0), (int)int_of(op, "map", 0))
           : IS_NULL(input.offset) ? mapped(&l->values, input.value)
                                   : lower_address(l, input.value, input.offset));
    for (; first < operands.count; first++)
      append_string(&constraints, is_address ? "l," : "r,");
  }
  EACH (start, ptx.starts)
    add_lanes(l, start, &operands);
  for (int i = 0; ptx.starts.count && i < fields.count; i++)
    append(&constraints, "%d,", i);
  append_string(&constraints, "~{memory}");
  Type type = fields.count
                  ? mlirLLVMStructTypeLiteralGet(l->cx->mlir, fields.count, fields.at, false)
                  : NO_TYPE;
  bind_results(l, op,
               inline_assembly(l, ptx.text, bytes_of_text(&constraints).data, operands, type),
               fields);
  return true;
}
