/* The outputs that LLVM writes. `llvm` and `asm` show the kernels where LLVM compiles them apart
 * from the host code, since the artifact's own unit would only show them as a string. */
#include "target/object/codegen.h"

#include <string.h>

static Unit *whole_unit(Context *cx, Op module, bool prefers_kernels) {
  Code code = code_of(cx, module);
  Ops kernels = ops_in_share(cx, code, (Share){0, code.kernels.count});
  if (prefers_kernels && cx->machine->backend == BACKEND_NVVM)
    return translate(cx, kernels, false);
  return artifact_unit(cx, module, code, cx->machine->backend == BACKEND_LLVM ? kernels : (Ops){},
                       true);
}

static bool emit_code(Context *cx, Op module, LLVMCodeGenFileType type, Bytes *out) {
  Unit *unit = whole_unit(cx, module, type == LLVMAssemblyFile);
  if (compile_units(cx, LIST_OF(Units, Unit *, unit), type))
    *out = code_in(cx->arena, unit);
  dispose_unit(unit);
  return !cx->failed;
}

bool emit_object(Context *cx, Op module, Bytes *out) {
  return emit_code(cx, module, LLVMObjectFile, out);
}

bool emit_asm(Context *cx, Op module, Bytes *out) {
  return emit_code(cx, module, LLVMAssemblyFile, out);
}

bool emit_ptx(Context *cx, Op module, Bytes *out) {
  if (cx->machine->backend != BACKEND_NVVM)
    return fail(cx, location_of(module), "PTX needs an NVIDIA target such as sm_90a, not %s",
                cx->machine->name);
  return emit_asm(cx, module, out);
}

bool emit_llvm(Context *cx, Op module, Bytes *out) {
  Unit *unit = whole_unit(cx, module, true);
  if (!cx->failed) {
    char *text = LLVMPrintModuleToString(unit->module);
    *out = copy_bytes(cx->arena, text, strlen(text));
    LLVMDisposeMessage(text);
  }
  dispose_unit(unit);
  return !cx->failed;
}
