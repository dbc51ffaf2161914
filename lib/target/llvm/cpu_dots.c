/* `kvector.dot` becomes the machine's instruction, once for each native vector of its words. An
 * addition that is its only user goes into the instruction too. */
#include "machine/machine.h"
#include "target/llvm/cpu.h"

enum { FEWEST_WORDS = 4 };

static const DotInstruction *instruction_for(const Machine *machine, Op dot) {
  for (const DotInstruction *row = machine->dots; row < machine->dots + machine->dot_count; row++)
    if (row->bits == int_of(dot, "bits", 0) && row->unsigned_sides == int_of(dot, "unsigned", 0))
      return row;
  return nullptr;
}

/* `count` lanes from `first` on. Those past the end are poison. */
static Value lanes_from(Lowering *l, Value x, Value y, int64_t first, int64_t count) {
  Ints lanes = {};
  for (int64_t i = first; i < first + count; i++)
    PUSH(l->cx->arena, lanes, i < lanes_of(type_of(x)) * (SAME(x, y) ? 1 : 2) ? i : -1);
  return llvm_op(l, "llvm.shufflevector", VALUES(x, y), vector_type(count, element_of(type_of(x))),
                 ATTRS({"mask", i32s_attr(l->cx, lanes)}));
}

/* `operands` are the sum and the two sides, as native vectors of words. */
static Value native_dot(Lowering *l, const DotInstruction *row, const Value *operands) {
  Type type = type_of(operands[0]);
  Type parts = vector_type(lanes_of(type) * 32 / row->bits, int_type(l->cx, row->bits));
  Values arguments = VALUES(operands[0], llvm_cast(l, "llvm.bitcast", operands[1], parts),
                            llvm_cast(l, "llvm.bitcast", operands[2], parts));
  const char *name = row->intrinsics[__builtin_ctzll((uint64_t)lanes_of(type) / FEWEST_WORDS)];
  if (row->accumulates)
    return llvm_intrinsic(l, name, arguments, type);
  return llvm_binary(l, "llvm.add", operands[0],
                     llvm_intrinsic(l, name, SLICE(arguments, 1, 2), type));
}

/* On vectors of any length, by halves. */
static Value dot_of_words(Lowering *l, const DotInstruction *row, const Value *operands) {
  int64_t lanes = lanes_of(type_of(operands[0])), whole = FEWEST_WORDS;
  while (whole < lanes)
    whole *= 2;
  bool is_native = whole * 4 <= l->cx->machine->vector_bytes;
  if (is_native && whole == lanes)
    return native_dot(l, row, operands);
  int64_t width = is_native ? whole : whole / 2;
  Value halves[2], pieces[3];
  for (int half = 0; half < whole / width; half++) {
    for (int i = 0; i < COUNT(pieces); i++)
      pieces[i] = lanes_from(l, operands[i], operands[i], half * width, width);
    halves[half] = halves[1] = dot_of_words(l, row, pieces);
  }
  return lanes_from(l, halves[0], halves[1], 0, lanes);
}

static bool is_only_added(Arena *arena, Op dot) {
  if (kind_of(dot) != KVECTOR_DOT || !has_one_use(result(dot, 0)))
    return false;
  Op user = users_of(arena, result(dot, 0)).at[0];
  return kind_of(user) == ARITH_ADDI && (SAME(operand(user, 1), result(dot, 0)) ||
                                         kind_of(producer(operand(user, 1))) != KVECTOR_DOT);
}

bool lower_dot(Lowering *l, Op op) {
  Arena *arena = l->cx->arena;
  if (is_only_added(arena, op))
    return true;
  Op dot = op;
  Value sum = NO_VALUE;
  for (int i = 0; kind_of(op) == ARITH_ADDI && i < 2; i++)
    if (is_only_added(arena, producer(operand(op, i)))) {
      dot = producer(operand(op, i));
      sum = lowered(l, op, !i);
    }
  if (kind_of(dot) != KVECTOR_DOT)
    return false;
  const DotInstruction *row = instruction_for(l->cx->machine, dot);
  if (!row) {
    fail(l->cx, location_of(dot), "%s has no such dot product", l->cx->machine->name);
    return true;
  }
  Type type = type_of(result(dot, 0));
  Value operands[] = {IS_NULL(sum) ? llvm_zero(l, type) : sum, lowered(l, dot, 0),
                      lowered(l, dot, 1)};
  for (int i = 0; !is_vector(type) && i < COUNT(operands); i++)
    operands[i] = llvm_splat(l, operands[i], FEWEST_WORDS);
  Value value = dot_of_words(l, row, operands);
  bind(l, op, is_vector(type) ? value : llvm_lane(l, value, llvm_i32(l, 0)));
  return true;
}
