/* Running LLVM. The final form is already hoisted, merged and vectorised, so none of LLVM's
 * optimiser runs: its IR goes straight to the code generator, which takes most of the time. That is
 * why large modules are cut into units, which compile on all cores. */
#include "target/object/codegen.h"

#include "runtime/device.h"
#include "support/jobs.h"

#include <llvm-c/Target.h>
#include <mlir-c/RegisterEverything.h>
#include <mlir-c/Target/LLVMIR.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A unit costs about as much as this many ops before it compiles any. */
enum { MIN_OPS_IN_SHARE = 500 };

Code code_of(Context *cx, Op module) {
  Code code = {};
  int count = array_of(cx, module, "kopt.kernels").count;
  while (code.kernels.count < count)
    PUSH(cx->arena, code.kernels, (Ops){});
  EACH_OP (op, body_of(module, 0)) {
    int64_t kernel = int_of(op, "kopt.kernel", count);
    Ops *ops = kernel < 0 ? &code.shared : kernel < count ? &code.kernels.at[kernel] : &code.host;
    if (has_prefix(op, "llvm."))
      PUSH(cx->arena, *ops, op);
  }
  return code;
}

Shares share_kernels(Context *cx, Code code, int limit) {
  Ints sizes = {};
  int64_t total = 0, taken = 0;
  EACH (ops, code.kernels) {
    int64_t size = 0;
    EACH (op, ops)
      size += collect_all(cx->arena, op).count;
    PUSH(cx->arena, sizes, size);
    total += size;
  }
  int64_t wanted = max_of(MIN_OPS_IN_SHARE, ceil_div(total, limit));
  Shares shares = {};
  EACH (size, sizes) {
    if (shares.count == 0 || taken >= wanted) {
      PUSH(cx->arena, shares, (Share){INDEX(size), INDEX(size)});
      taken = 0;
    }
    LAST(shares).end++;
    taken += size;
  }
  return shares;
}

Ops ops_in_share(Context *cx, Code code, Share share) {
  Ops ops = {};
  EXTEND(cx->arena, ops, code.shared);
  for (int i = share.first; i < share.end; i++)
    EXTEND(cx->arena, ops, code.kernels.at[i]);
  return ops;
}

#define REGISTER(Name)                                                                             \
  LLVMInitialize##Name##TargetInfo();                                                              \
  LLVMInitialize##Name##Target();                                                                  \
  LLVMInitialize##Name##TargetMC();                                                                \
  LLVMInitialize##Name##AsmPrinter()

static void register_each_target() {
  REGISTER(X86);
  REGISTER(AArch64);
  REGISTER(NVPTX);
}

void register_targets() {
  static pthread_once_t registered = PTHREAD_ONCE_INIT;
  pthread_once(&registered, register_each_target);
}

static LLVMTargetMachineRef create_generator(const char *triple, const char *cpu,
                                             const char *features, LLVMCodeGenOptLevel level,
                                             char **error) {
  register_targets();
  LLVMTargetRef target;
  if (LLVMGetTargetFromTriple(triple, &target, error))
    return nullptr;
  return LLVMCreateTargetMachine(target, triple, cpu, features ? features : "", level, LLVMRelocPIC,
                                 LLVMCodeModelSmall);
}

/* A GPU's host code is for any CPU of this one's architecture. */
static LLVMTargetMachineRef generator_for(const Machine *machine, bool for_host, char **error) {
  LLVMTargetMachineRef generator;
  if (for_host && machine->backend != BACKEND_LLVM) {
    char *triple = LLVMGetDefaultTargetTriple();
    generator = create_generator(triple, "", nullptr, LLVMCodeGenLevelNone, error);
    LLVMDisposeMessage(triple);
  } else {
    char *present = machine->is_host ? LLVMGetHostCPUFeatures() : nullptr;
    generator =
        create_generator(machine->triple, machine->name, present ? present : machine->llvm_features,
                         LLVMCodeGenLevelDefault, error);
    LLVMDisposeMessage(present);
  }
  return generator;
}

/* Without a handler, LLVM prints its warnings, and exits on an error. */
static void keep_error(LLVMDiagnosticInfoRef diagnostic, void *user) {
  Unit *unit = user;
  if (!unit->error && LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
    unit->error = LLVMGetDiagInfoDescription(diagnostic);
}

static void translate_module(Context *cx, Op module, bool for_host, Unit *unit) {
  unit->ops = collect_all(cx->arena, module).count;
  unit->context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(unit->context, keep_error, unit);
  unit->generator = generator_for(cx->machine, for_host, &unit->error);
  unit->module = unit->generator ? mlirTranslateModuleToLLVMIR(module, unit->context) : nullptr;
  if (!unit->module) {
    fail(cx, mlirLocationUnknownGet(cx->mlir), "cannot translate to LLVM IR%s%s",
         unit->error ? ": " : "", unit->error ? unit->error : "");
    return;
  }
  char *triple = LLVMGetTargetMachineTriple(unit->generator);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(unit->generator);
  LLVMSetTarget(unit->module, triple);
  LLVMSetModuleDataLayout(unit->module, layout);
  LLVMDisposeTargetData(layout);
  LLVMDisposeMessage(triple);
}

/* MLIR translates whole modules, so the ops visit one of their own. */
Unit *translate(Context *cx, Ops ops, bool for_host) {
  Unit *unit = NEW(cx->arena, Unit, 1);
  mlirRegisterAllLLVMTranslations(cx->mlir);
  Visit visit = begin_visit(cx, ops);
  translate_module(cx, visit.module, for_host, unit);
  end_visit(visit);
  return unit;
}

typedef struct {
  Visit visit;
  Unit unit;
} ShareJob;

static void translate_share(Context *own, int number, void *user) {
  ShareJob *job = (ShareJob *)user + number;
  translate_module(own, job->visit.module, false, &job->unit);
}

Units translate_shares(Context *cx, Code code, Shares shares) {
  mlirRegisterAllLLVMTranslations(cx->mlir);
  ShareJob *jobs = NEW(cx->arena, ShareJob, shares.count);
  Units units = {};
  EACH (share, shares) {
    ShareJob *job = &jobs[INDEX(share)];
    job->visit = begin_visit(cx, ops_in_share(cx, (Code){.kernels = code.kernels}, share));
    Block body = body_of(job->visit.module, 0);
    EACH (shared, code.shared)
      mlirBlockInsertOwnedOperation(body, INDEX(shared), mlirOperationClone(shared));
    PUSH(cx->arena, units, &job->unit);
  }
  run_jobs(cx, shares.count, translate_share, jobs);
  for (int i = shares.count - 1; i >= 0; i--)
    end_visit(jobs[i].visit);
  return units;
}

static int compare_sizes(const void *a, const void *b) {
  int first = (*(Unit *const *)a)->ops, second = (*(Unit *const *)b)->ops;
  return (first < second) - (first > second);
}

/* The largest go first, so that the threads end together. */
bool compile_units(Context *cx, Units units, LLVMCodeGenFileType type) {
  if (cx->failed)
    return false;
  Units queue = {};
  EXTEND(cx->arena, queue, units);
  if (queue.count > 1)
    qsort((void *)queue.at, (size_t)queue.count, sizeof(Unit *), compare_sizes);
  int threads = prepare_workers();
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (units.count > 1)
  for (int i = 0; i < units.count; i++) {
    Unit *unit = queue.at[i];
    LLVMTargetMachineEmitToMemoryBuffer(unit->generator, unit->module, type, &unit->error,
                                        &unit->code);
  }
  EACH (unit, units)
    if (unit->error)
      return fail(cx, mlirLocationUnknownGet(cx->mlir), "LLVM failed: %s", unit->error);
  return true;
}

Bytes copy_bytes(Arena *arena, const char *data, size_t size) {
  return (Bytes){memcpy(NEW(arena, char, size + 1), data, size), size};
}

Bytes code_in(Arena *arena, const Unit *unit) {
  Bytes code = copy_bytes(arena, LLVMGetBufferStart(unit->code), LLVMGetBufferSize(unit->code));
  return strstr(LLVMGetTarget(unit->module), "nvptx") ? avoid_errata(arena, code.data) : code;
}

void dispose_unit(Unit *unit) {
  LLVMDisposeMessage(unit->error);
  LLVMDisposeMemoryBuffer(unit->code);
  LLVMDisposeTargetMachine(unit->generator);
  LLVMContextDispose(unit->context);
}
