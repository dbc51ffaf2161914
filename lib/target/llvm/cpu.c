/* kopt-lower-to-llvm. A kernel becomes a function that loops over a range of workgroups, and a
 * small one of the runtime's type CpuKernel, which unpacks the argument words for it:
 *
 *   llvm.func internal @f_kernel_0.range(%first, %end, %local, %in {llvm.noalias}, %x)
 *   llvm.func @f_kernel_0(%words, %first, %end, %local)
 */
#include "target/llvm/cpu.h"

#include <mlir-c/Dialect/LLVM.h>

static bool lower_cpu_op(Lowering *l, Op op) {
  CpuLowering *cpu = (CpuLowering *)l;
  switch (kind_of(op)) {
  case SCF_FOR:
    mask_rows(cpu, op);
    return false;
  case KVECTOR_LOAD:
    bind(l, op, lower_memory(cpu, op));
    return true;
  case KVECTOR_STORE:
    lower_memory(cpu, op);
    return true;
  case KVECTOR_PREFETCH: /* for reading, into the second cache */
    llvm_op(l, "llvm.intr.prefetch", VALUES(lower_address(l, operand(op, 0), operand(op, 1))),
            NO_TYPE,
            ATTRS({"rw", i32_attr(l->cx, 0)}, {"hint", i32_attr(l->cx, 2)},
                  {"cache", i32_attr(l->cx, 1)}));
    return true;
  case KVECTOR_LOCAL:
    bind(l, op, llvm_byte_address(l, cpu->local, cpu->local_bytes));
    cpu->local_bytes += local_bytes_of(op);
    return true;
  case KVECTOR_SHUFFLE: /* a workgroup has one thread */
    bind(l, op, lowered(l, op, 0));
    return true;
  case KVECTOR_DOT:
  case ARITH_ADDI:
    return lower_dot(l, op);
  case KVECTOR_BARRIER:
    return true;
  default:
    return false;
  }
}

/* LLVM 22 erases the `vpmov*2m` behind a mask that is copied to an integer, and overlooks a gather
 * or a shift that reads it afterwards (llvm-project #198220). It leaves alone any mask register
 * that another block reads, so this block reads them all, in no instructions. */
static void keep_mask_registers(Lowering *l) {
  Value any = llvm_poison(l, int_type(l->cx, 16));
  inline_assembly(l, "", "{k0},{k1},{k2},{k3},{k4},{k5},{k6},{k7}",
                  VALUES(any, any, any, any, any, any, any, any), NO_TYPE);
}

static void lower_range(CpuLowering *cpu, Op function, Kernel kernel, const char *name) {
  Lowering *l = &cpu->base;
  Context *cx = l->cx;
  enum { SEQUENTIALLY_CONSISTENT = 7 };
  Type i64 = int_type(cx, 64);
  Types types = TYPES(i64, i64, pointer_type(cx, GENERIC_SPACE));
  EXTEND(cx->arena, types, kernel_parameters(cx, function, GENERIC_SPACE));
  Values parameters = begin_function(l, function, name, types);
  set_attr(l->function, "linkage", mlirLLVMLinkageAttrGet(cx->mlir, MlirLLVMLinkageInternal));
  bind_parameters(l, function, kernel);
  cpu->local = parameters.at[2];

  Block old = body_of(function, 0), exit = llvm_block(l, (Types){});
  Block body = llvm_block(l, TYPES(i64));
  llvm_branch_if(l, llvm_compare(l, SLT, parameters.at[0], parameters.at[1]), body,
                 VALUES(parameters.at[0]), exit, NO_VALUES);
  l->b.block = body;
  Type id = lowered_type(cx, type_of(argument(old, 0)));
  map_value(&l->values, argument(old, 0), llvm_resize(l, argument(body, 0), id, true));
  map_value(&l->values, argument(old, 1), llvm_zero(l, id));
  lower_ops(l, old);
  Value next = llvm_binary(l, "llvm.add", argument(body, 0), llvm_i64(l, 1));
  llvm_branch_if(l, llvm_compare(l, SLT, next, parameters.at[1]), body, VALUES(next), exit,
                 NO_VALUES);
  l->b.block = exit;
  if (cx->machine->vector_bytes == 64)
    keep_mask_registers(l);
  if (cpu->streams) /* nothing else orders streaming stores before another thread's loads */
    llvm_op(l, "llvm.fence", NO_VALUES, NO_TYPE,
            ATTRS({"ordering", int_attr(cx, SEQUENTIALLY_CONSISTENT)}));
  llvm_return(l);
}

static void build_entry(Lowering *l, Op function, Kernel kernel, const char *range) {
  Context *cx = l->cx;
  Type i64 = int_type(cx, 64), pointer = pointer_type(cx, GENERIC_SPACE);
  Values parameters = begin_function(l, function, kernel.name, TYPES(pointer, i64, i64, pointer));
  skip_optimization(l);
  Values arguments = SLICE(parameters, 1, 3);
  EACH (type, kernel_parameters(cx, function, GENERIC_SPACE)) {
    Value address = llvm_byte_address(l, parameters.at[0], 8 * (int64_t)INDEX(type));
    PUSH(cx->arena, arguments,
         SAME(type, pointer) ? llvm_load(l, address, pointer, 8, nullptr)
                             : from_word(l, llvm_load(l, address, i64, 8, nullptr), type));
  }
  llvm_call(l, range, arguments, NO_TYPE);
  llvm_return(l);
}

bool pass_lower_to_llvm(Context *cx, Op module) {
  if (!begin_lowering(cx, module, BACKEND_LLVM))
    return !cx->failed;
  load_dialect(cx, "llvm");
  Kernels kernels = kernels_of(cx, module);
  bool reads_zeros = false;
  EACH (function, kernel_functions(cx, module)) {
    Kernel kernel = kernels.at[INDEX(function)];
    const char *range = format(cx->arena, "%s.range", kernel.name);
    CpuLowering cpu = {.base = {.cx = cx, .lower_own = lower_cpu_op},
                       .zeros = {.arena = cx->arena},
                       .sinks = {.arena = cx->arena},
                       .rows = {.arena = cx->arena}};
    lower_range(&cpu, function, kernel, range);
    if (cx->failed)
      return false;
    build_entry(&cpu.base, function, kernel, range);
    erase_op(function);
    reads_zeros |= cpu.rows.entries != nullptr;
  }
  if (reads_zeros)
    declare_zeros(cx, module);
  return !cx->failed && lower_host_code(cx, module);
}
