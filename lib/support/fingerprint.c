#include "support/fingerprint.h"

void note_word(Fingerprint *f, const void *word) { PUSH(f->arena, f->words, word); }

void note_definition(Fingerprint *f, Value value) {
  note_word(f, type_of(value).ptr);
  map_put(&f->numbers, value.ptr, (const void *)(intptr_t)f->words.count);
}

void note_operands(Fingerprint *f, Op op) {
  note_word(f, mlirOperationGetName(op).ptr);
  for (int i = 0; i < operand_count(op); i++)
    note_word(f, map_get(&f->numbers, operand(op, i).ptr));
}

void note_op(Fingerprint *f, Op op) {
  note_operands(f, op);
  for (intptr_t i = 0, count = mlirOperationGetNumAttributes(op); i < count; i++) {
    MlirNamedAttribute attr = mlirOperationGetAttribute(op, i);
    note_word(f, attr.name.ptr);
    note_word(f, attr.attribute.ptr);
  }
  for (int i = 0; i < result_count(op); i++)
    note_definition(f, result(op, i));
  EACH (inner, blocks_of(f->arena, op))
    note_block(f, inner);
}

void note_block(Fingerprint *f, Block block) {
  note_word(f, (const void *)(intptr_t)argument_count(block));
  for (int i = 0; i < argument_count(block); i++)
    note_definition(f, argument(block, i));
  EACH_OP (op, block)
    note_op(f, op);
  note_word(f, nullptr);
}

void **slot_of(Map *map, const Fingerprint *f) {
  return map_slot(map, (const void *)f->words.at, (size_t)f->words.count * sizeof(void *));
}
