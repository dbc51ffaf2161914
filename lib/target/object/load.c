/* Loading code into this process. Each artifact has an ORC session of its own, which only links
 * objects, so unloading it frees everything. Its descriptor is copied, to point at the constants.
 */
#include "runtime/device.h"
#include "target/object/codegen.h"

#include <llvm-c/LLJIT.h>
#include <stdlib.h>
#include <string.h>

/* The parts of an image. */
enum { SYMBOL, CONSTANTS, FIRST_OBJECT };

typedef struct {
  KoptArtifact artifact;
  LLVMOrcLLJITRef jit;
} Loaded;

static bool check_orc(Context *cx, LLVMErrorRef error) {
  if (!error)
    return true;
  char *message = LLVMGetErrorMessage(error);
  fail(cx, mlirLocationUnknownGet(cx->mlir), "cannot load the code: %s", message);
  LLVMDisposeErrorMessage(message);
  return false;
}

/* The session would print them. */
static void report_orc_error(void *cx, LLVMErrorRef error) { check_orc(cx, error); }

static void ignore_orc_error(void *, LLVMErrorRef error) { LLVMConsumeError(error); }

/* The process may not export them, or may have another copy of the runtime. */
static bool define_runtime(Context *cx, LLVMOrcLLJITRef jit) {
#define HOST(name)                                                                                 \
  {                                                                                                \
    LLVMOrcLLJITMangleAndIntern(jit, "kopt_host_" #name), {                                        \
      (uintptr_t)kopt_host_##name,                                                                 \
          {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}               \
    }                                                                                              \
  }
  LLVMOrcCSymbolMapPair symbols[] = {
      HOST(data),      HOST(extent), HOST(stride), HOST(result), HOST(workspace), HOST(temporary),
      HOST(constants), HOST(status), HOST(launch), HOST(read),   HOST(fail),
  };
#undef HOST
  return check_orc(cx, LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit),
                                             LLVMOrcAbsoluteSymbols(symbols, COUNT(symbols))));
}

/* The last unit holds the artifact. It takes a CPU's kernels too, unless they are worth sharing. */
static Units translate_module(Context *cx, Op module) {
  Code code = code_of(cx, module);
  Shares shares = {};
  if (cx->machine->backend == BACKEND_LLVM)
    shares = share_kernels(cx, code, 4 * usable_cpus());
  Units units = translate_shares(cx, code, SLICE(shares, 0, (int)max_of(shares.count - 1, 0)));
  Ops kernels = shares.count ? ops_in_share(cx, code, LAST(shares)) : (Ops){};
  PUSH(cx->arena, units, artifact_unit(cx, module, code, kernels, false));
  return units;
}

static bool link_objects(Context *cx, Parts image, Loaded *loaded) {
  LLVMOrcLLJITRef jit = loaded->jit;
  if (!define_runtime(cx, jit))
    return false;
  EACH (bytes, SLICE(image, FIRST_OBJECT, image.count - FIRST_OBJECT)) {
    LLVMMemoryBufferRef object =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.data, bytes.size, "");
    if (!check_orc(cx, LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object)))
      return false;
  }
  LLVMOrcExecutorAddress address;
  Bytes symbol = copy_bytes(cx->arena, image.at[SYMBOL].data, image.at[SYMBOL].size);
  if (!check_orc(cx, LLVMOrcLLJITLookup(jit, &address, symbol.data)))
    return false;
  loaded->artifact = *(const KoptArtifact *)(uintptr_t)address;
  return true;
}

static bool start_session(Context *cx, Parts image, Loaded *loaded) {
  register_targets();
  if (!check_orc(cx, LLVMOrcCreateLLJIT(&loaded->jit, nullptr)))
    return false;
  LLVMOrcExecutionSessionRef session = LLVMOrcLLJITGetExecutionSession(loaded->jit);
  LLVMOrcExecutionSessionSetErrorReporter(session, report_orc_error, cx);
  bool linked = link_objects(cx, image, loaded);
  LLVMOrcExecutionSessionSetErrorReporter(session, ignore_orc_error, nullptr);
  return linked;
}

static bool make_room_for_constants(Context *cx, KoptArtifact *artifact) {
  KoptError error;
  size_t bytes = (size_t)artifact->constant_bytes;
  return !bytes || (artifact->constants = allocate_pages(bytes, &error)) ||
         fail(cx, mlirLocationUnknownGet(cx->mlir), "%s", error.message);
}

static bool can_load(Context *cx) {
  return host_can_run(cx->machine) || fail(cx, mlirLocationUnknownGet(cx->mlir),
                                           "this host cannot run code for %s", cx->machine->name);
}

KoptArtifact *load_image(Context *cx, Parts image) {
  Loaded *loaded = calloc(1, sizeof *loaded);
  if (!loaded) {
    fail(cx, mlirLocationUnknownGet(cx->mlir), "out of memory");
    return nullptr;
  }
  if (!can_load(cx) || !start_session(cx, image, loaded) ||
      !make_room_for_constants(cx, &loaded->artifact)) {
    unload_code(&loaded->artifact);
    return nullptr;
  }
  if (image.at[CONSTANTS].size)
    memcpy((char *)loaded->artifact.constants, image.at[CONSTANTS].data, image.at[CONSTANTS].size);
  return &loaded->artifact;
}

/* Its constants are left out, so that they can be written straight to their place. */
static Parts compile_image(Context *cx, Op module) {
  const char *symbol = artifact_symbol(cx, module);
  Parts image = {};
  EXTEND(cx->arena, image,
         LIST_OF(Parts, Bytes, [SYMBOL] = {symbol, strlen(symbol)}, [CONSTANTS] = {"", 0}));
  Units units = translate_module(cx, module);
  compile_units(cx, units, LLVMObjectFile);
  EACH (unit, units) {
    if (!cx->failed)
      PUSH(cx->arena, image, code_in(cx->arena, unit));
    dispose_unit(unit);
  }
  return image;
}

KoptArtifact *load_code(Context *cx, Op module, Parts *image) {
  Parts parts = can_load(cx) ? compile_image(cx, module) : (Parts){};
  KoptArtifact *artifact = cx->failed ? nullptr : load_image(cx, parts);
  if (artifact && artifact->constant_bytes) {
    Constants constants = constants_of(cx, module);
    if (image) /* the gaps between them go to a file too */
      memset((char *)artifact->constants, 0, (size_t)artifact->constant_bytes);
    write_constants(&constants, (char *)artifact->constants);
    parts.at[CONSTANTS] = (Bytes){artifact->constants, (size_t)artifact->constant_bytes};
  }
  if (image)
    *image = parts;
  return artifact;
}

void unload_code(KoptArtifact *artifact) {
  Loaded *loaded = (Loaded *)artifact;
  if (loaded->jit)
    ignore_orc_error(nullptr, LLVMOrcDisposeLLJIT(loaded->jit));
  free((void *)artifact->constants);
  free(loaded);
}
