/* A CPU's loads and stores, and how their masks come to cost little. A scalar mask selects an
 * address, before the loops that it holds for. A vector mask is the instruction's, where there is
 * one for its elements.
 *
 *   scf.for %c { load %x[%pixel + %c] if %inside }      %row = select %inside, &%x[%pixel], @zeros
 *                                                       loop %c { load %row[%c] }
 */
#include "target/llvm/cpu.h"

#include <mlir-c/Dialect/LLVM.h>

enum { ZERO_BYTES = 32 << 10, LIKELY = 1 << 10 };
static const char zeros_name[] = "kopt.zeros";

static Value spare_slot(CpuLowering *cpu, LoweredAccess access) {
  Lowering *l = &cpu->base;
  Map *slots = IS_NULL(access.value) ? &cpu->zeros : &cpu->sinks;
  Value slot = {map_get(slots, access.type.ptr)};
  if (!IS_NULL(slot))
    return slot;
  slot = stack_slot(l, access.type, 1);
  map_put(slots, access.type.ptr, slot.ptr);
  if (IS_NULL(access.value)) {
    Builder here = l->b;
    l->b = builder_after(l->cx, producer(slot));
    llvm_store(l, llvm_zero(l, access.type), slot, bytes_of(access.type), nullptr);
    l->b = here;
  }
  return slot;
}

/* What a load reads while loops move it along: memory, or as many zeros. */
typedef struct {
  Value start;
  Values steps; /* that the loops add to the offset */
} Row;

/* The most that a term of an offset can be, if it is a multiple of a counter from 0. */
static int64_t reach_of(Value term) {
  int64_t x, y;
  Op op = producer(term), owner = mlirBlockGetParentOperation(block_of(term));
  if (match_int(term, &x))
    return x < 0 ? ZERO_BYTES : min_of(x, ZERO_BYTES);
  if (kind_of(op) == ARITH_MULI)
    return min_of(reach_of(operand(op, 0)) * reach_of(operand(op, 1)), ZERO_BYTES);
  if (kind_of(owner) != SCF_FOR || !SAME(term, argument(block_of(term), 0)) ||
      !match_int(operand(owner, 0), &x) || x < 0)
    return ZERO_BYTES;
  Op least = producer_if(operand(owner, 1), ARITH_MINSI);
  bool is_counted = IS_NULL(least)
                        ? match_int(operand(owner, 1), &y)
                        : match_int(operand(least, 0), &y) || match_int(operand(least, 1), &y);
  return is_counted ? max_of(min_of(y - 1, ZERO_BYTES), 0) : ZERO_BYTES;
}

/* A padded window's mask holds for a whole loop over channels, which then need not look at it. */
static void mask_row(CpuLowering *cpu, Op loop, Op load) {
  Lowering *l = &cpu->base;
  Access access = access_of(load);
  if (is_true(access.mask) || is_vector(type_of(access.mask)) ||
      is_vector(type_of(access.offset)) || is_defined_in(access.mask, loop) ||
      is_defined_in(access.buffer, loop) || map_get(&cpu->rows, load.ptr))
    return;
  Row row = {};
  Value offset = access.offset;
  int64_t reach = lanes_of(type_of(access.value)), shift = 0, constant;
  for (; is_defined_in(offset, loop); offset = operand(producer(offset), 0)) {
    Op sum = producer_if(offset, ARITH_ADDI);
    if (IS_NULL(sum))
      return;
    if (match_int(operand(sum, 1), &constant)) {
      shift += constant;
    } else {
      reach += reach_of(operand(sum, 1));
      PUSH(l->cx->arena, row.steps, operand(sum, 1));
    }
  }
  if (reach * bytes_of(type_of(access.buffer)) >= ZERO_BYTES)
    return;
  Type element = lowered_type(l->cx, element_of(type_of(access.buffer)));
  Value start =
      llvm_address(l, lower_address(l, access.buffer, offset), llvm_i64(l, shift), element);
  Value zeros = llvm_op(l, "llvm.mlir.addressof", NO_VALUES, type_of(start),
                        ATTRS({"global_name", symbol_attr(l->cx, zeros_name)}));
  row.start = llvm_select(l, mapped(&l->values, access.mask), start, zeros);
  Row *kept = NEW(l->cx->arena, Row, 1);
  *kept = row;
  map_put(&cpu->rows, load.ptr, kept);
}

void mask_rows(CpuLowering *cpu, Op loop) {
  EACH (load, collect(cpu->base.cx->arena, loop, KVECTOR_LOAD))
    mask_row(cpu, loop, load);
}

static Value load_from_row(Lowering *l, Op load, const Row *row) {
  Type type = lowered_type(l->cx, type_of(result(load, 0)));
  Value offset = llvm_i64(l, 0);
  for (int i = row->steps.count - 1; i >= 0; i--)
    offset = llvm_binary(l, "llvm.add", offset, mapped(&l->values, row->steps.at[i]));
  return llvm_load(l, llvm_address(l, row->start, offset, element_of(type)), type, 1, nullptr);
}

static Value lower_lanewise(Lowering *l, LoweredAccess access, bool scattered) {
  int64_t lanes = lanes_of(access.type);
  Value mask = IS_NULL(access.mask) ? llvm_int(l, vector_type(lanes, int_type(l->cx, 1)), 1)
                                    : llvm_splat(l, access.mask, lanes);
  NamedAttrs attrs =
      ATTRS({"alignment", i32_attr(l->cx, scattered ? bytes_of(access.type) : access.align)});
  if (!IS_NULL(access.value))
    return llvm_op(l, scattered ? "llvm.intr.masked.scatter" : "llvm.intr.masked.store",
                   VALUES(access.value, access.address, mask), NO_TYPE, attrs);
  Value loaded =
      llvm_op(l, scattered ? "llvm.intr.masked.gather" : "llvm.intr.masked.load",
              VALUES(access.address, mask, llvm_zero(l, access.type)), access.type, attrs);
  /* LLVM 22 folds an AVX-512 load into its only user if both have one mask. It may unfold that
   * without the mask, and a shuffle would see the masked lanes (llvm-project #178888). */
  if (!scattered && l->cx->machine->vector_bytes == 64)
    llvm_intrinsic(l, "llvm.fake.use", VALUES(loaded), NO_TYPE);
  return loaded;
}

/* Where LLVM 22 cuts a masked access into AVX2's vectors, a piece with no lanes can lose its mask.
 */
static bool has_lane_masks(const Lowering *l, Type type) {
  int vector_bytes = l->cx->machine->vector_bytes;
  bool is_one_vector = bytes_of(type) >= 4 && lanes_of(type) * bytes_of(type) <= vector_bytes;
  return vector_bytes == 64 || (vector_bytes == 32 && is_one_vector) || lanes_of(type) <= 2 ||
         lanes_of(type) > 64;
}

/* Copies the lanes that have a bit in `bits`, one by one, and then goes on at `next`. */
static void copy_lanes(Lowering *l, Value to, Value from, Type element, Value bits, Block next) {
  Block step = llvm_block(l, TYPES(type_of(bits)));
  Value zero = llvm_zero(l, type_of(bits));
  llvm_branch_if(l, llvm_compare(l, NE, bits, zero), step, VALUES(bits), next, NO_VALUES);
  l->b.block = step;
  bits = argument(step, 0);
  Value lane = llvm_op(l, "llvm.intr.cttz", VALUES(bits), type_of(bits),
                       ATTRS({"is_zero_poison", mlirBoolAttrGet(l->cx->mlir, true)}));
  Value moved = llvm_load(l, llvm_address(l, from, lane, element), element, 1, nullptr);
  llvm_store(l, moved, llvm_address(l, to, lane, element), 1, nullptr);
  bits = llvm_binary(l, "llvm.and", bits, llvm_binary(l, "llvm.sub", bits, llvm_i64(l, 1)));
  llvm_branch_if(l, llvm_compare(l, NE, bits, zero), step, VALUES(bits), next, NO_VALUES);
}

/* Where all lanes are wanted or, for a load, all lie in the buffer. */
static Value may_move_whole(Lowering *l, Op op, Value bits) {
  Access access = access_of(op);
  int64_t lanes = lanes_of(type_of(access.value)), size = buffer_size(access.buffer);
  Value all = llvm_compare(l, EQ, bits, llvm_i64(l, (int64_t)(UINT64_MAX >> (64 - lanes))));
  if (is_store(op) || size == DYNAMIC || size < lanes)
    return all;
  Value offset = llvm_resize(l, mapped(&l->values, access.offset), type_of(bits), true);
  return llvm_binary(l, "llvm.or", all, llvm_compare(l, ULE, offset, llvm_i64(l, size - lanes)));
}

/* LLVM would write a branch for each lane, which is slow to compile and to run. */
static Value lower_through_stack(CpuLowering *cpu, Op op, LoweredAccess access) {
  Lowering *l = &cpu->base;
  Type element = element_of(access.type), few = int_type(l->cx, (int)lanes_of(access.type));
  Value bits =
      llvm_resize(l, llvm_cast(l, "llvm.bitcast", access.mask, few), int_type(l->cx, 64), false);
  Value slot = spare_slot(cpu, (LoweredAccess){access.type, .value = bits});
  Block joined = llvm_block(l, is_load(op) ? TYPES(type_of(slot)) : (Types){});
  Block copied = llvm_block(l, (Types){}), single = llvm_block(l, (Types){});
  Block whole = llvm_block(l, (Types){});
  llvm_branch_if(l, may_move_whole(l, op, bits), whole, NO_VALUES, single, NO_VALUES);
  set_attr(terminator_of(l->b.block), "branch_weights", i32s_attr(l->cx, INTS(LIKELY, 1)));
  l->b.block = whole;
  if (is_store(op))
    llvm_store(l, access.value, access.address, 1, nullptr);
  llvm_branch(l, joined, is_load(op) ? VALUES(access.address) : NO_VALUES);
  l->b.block = single;
  if (is_store(op))
    llvm_store(l, access.value, slot, 1, nullptr);
  copy_lanes(l, is_load(op) ? slot : access.address, is_load(op) ? access.address : slot, element,
             bits, copied);
  l->b.block = copied;
  llvm_branch(l, joined, is_load(op) ? VALUES(slot) : NO_VALUES);
  l->b.block = joined;
  return is_store(op) ? NO_VALUE
                      : llvm_select(l, access.mask,
                                    llvm_load(l, argument(joined, 0), access.type, 1, nullptr),
                                    llvm_zero(l, access.type));
}

/* Sent to the stack, a streaming store would push that line out of the cache each time. */
static void stream_if(Lowering *l, LoweredAccess access) {
  Block then = llvm_block(l, (Types){}), after = llvm_block(l, (Types){});
  llvm_branch_if(l, access.mask, then, NO_VALUES, after, NO_VALUES);
  l->b.block = then;
  llvm_store(l, access.value, access.address, access.align, "nontemporal");
  llvm_branch(l, after, NO_VALUES);
  l->b.block = after;
}

/* Under a scalar mask an access goes to the stack instead, since a branch would cut the block that
 * LLVM selects and schedules instructions in. */
Value lower_memory(CpuLowering *cpu, Op op) {
  Lowering *l = &cpu->base;
  const Row *row = map_get(&cpu->rows, op.ptr);
  if (row)
    return load_from_row(l, op, row);
  LoweredAccess access = lower_access(l, op);
  bool masked = !IS_NULL(access.mask), scattered = is_vector(type_of(access.address));
  /* Loads promise no alignment, which costs nothing and lets arguments lie at any address. */
  if (IS_NULL(access.value))
    access.align = 1;
  /* Without mask registers, LLVM would branch around each lane of a gather. */
  if (scattered && masked && IS_NULL(access.value) && l->cx->machine->vector_bytes < 64) {
    Value zeros = llvm_splat(l, spare_slot(cpu, access), lanes_of(access.type));
    access.address = llvm_select(l, access.mask, access.address, zeros);
    access.mask = NO_VALUE;
  }
  if (!scattered && masked && is_vector(type_of(access.mask)) && !has_lane_masks(l, access.type))
    return lower_through_stack(cpu, op, access);
  if (scattered || (masked && is_vector(type_of(access.mask))))
    return lower_lanewise(l, access, scattered);
  bool streaming = has_attr(op, "streaming") && !IS_NULL(access.value);
  cpu->streams |= streaming;
  if (masked && streaming) {
    stream_if(l, access);
    return NO_VALUE;
  }
  if (masked) {
    access.address = llvm_select(l, access.mask, access.address, spare_slot(cpu, access));
    access.align = gcd_of(access.align, lanes_of(access.type) * bytes_of(access.type));
  }
  if (IS_NULL(access.value))
    return llvm_load(l, access.address, access.type, access.align, nullptr);
  llvm_store(l, access.value, access.address, access.align, streaming ? "nontemporal" : nullptr);
  return NO_VALUE;
}

void declare_zeros(Context *cx, Op module) {
  Builder b = builder_at_end(cx, body_of(module, 0), location_of(module));
  Type type = mlirLLVMArrayTypeGet(int_type(cx, 8), ZERO_BYTES);
  Op global = BUILD_NAMED(
      &b, "llvm.mlir.global", .regions = 1,
      .attrs =
          ATTRS({"sym_name", string_attr(cx, zeros_name)}, {"global_type", mlirTypeAttrGet(type)},
                {"linkage", mlirLLVMLinkageAttrGet(cx->mlir, MlirLLVMLinkageInternal)},
                {"alignment", int_attr(cx, cx->machine->line_bytes)},
                {"kopt.kernel", int_attr(cx, EVERY_KERNEL)}));
  Builder value = add_block(&b, global, 0, (Types){});
  Op zero = BUILD_NAMED(&value, "llvm.mlir.zero", .results = TYPES(type));
  BUILD_NAMED(&value, "llvm.return", .operands = VALUES(result(zero, 0)));
}
