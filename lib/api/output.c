/* What can be taken from a program: its IR, each kind of code as bytes, or code that is loaded. */
#include "api/pipeline.h"

#include "api/stored.h"
#include "target/source/source.h"
#include "target/spirv/spirv.h"
#include "target/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef bool Emitter(Context *cx, Op module, Bytes *out);

/* Shader source is for other devices than the one that is present. */
static Op portable_module(Context *cx, KoptProgram *program) {
  if (strcmp(program->target.description, "vulkan") == 0 && !has_recorded_target(program->module) &&
      !find_target(cx, "vulkan-portable", &program->target))
    return NO_OP;
  return lowered_module(cx, program);
}

static const struct {
  const char *name;
  Op (*source)(Context *cx, KoptProgram *program);
  Emitter *emit;
} kinds[] = {
    {"llvm", lowered_module, emit_llvm},     {"asm", lowered_module, emit_asm},
    {"object", lowered_module, emit_object}, {"header", lowered_module, emit_header},

    {"ptx", lowered_module, emit_ptx},       {"cuda", final_module, emit_cuda},
    {"cubin", final_module, emit_cubin},     {"spirv", lowered_module, emit_spirv},
    {"glsl", portable_module, emit_glsl},    {"hlsl", portable_module, emit_hlsl},
    {"msl", portable_module, emit_msl},      {"manifest", final_module, emit_manifest},
};

void write_to_stream(MlirStringRef text, void *stream) {
  fwrite(text.data, 1, text.length, stream);
}

static void print_module(const Options *options, Op module, FILE *stream) {
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  if (options->print_generic)
    mlirOpPrintingFlagsPrintGenericOpForm(flags);
  if (options->print_local_scope)
    mlirOpPrintingFlagsUseLocalScope(flags);
  if (options->elide_above) {
    mlirOpPrintingFlagsElideLargeElementsAttrs(flags, options->elide_above);
    mlirOpPrintingFlagsElideLargeResourceString(flags, options->elide_above);
  }
  mlirOpPrintingFlagsEnableDebugInfo(flags, options->print_locations, /*prettyForm=*/false);
  mlirOperationPrintWithFlags(module, flags, write_to_stream, stream);
  mlirOpPrintingFlagsDestroy(flags);
}

static bool write_code(Context *cx, KoptProgram *program, const char *kind, FILE *stream) {
  const char *names = "mlir, bytecode, constants";
  for (int i = 0; i < COUNT(kinds); i++) {
    names = format(cx->arena, "%s, %s", names, kinds[i].name);
    if (strcmp(kind, kinds[i].name) != 0)
      continue;
    Op module = kinds[i].source(cx, program);
    Bytes code = {"", 0};
    if (IS_NULL(module) || !kinds[i].emit(cx, module, &code))
      return false;
    if (code.size)
      fwrite(code.data, 1, code.size, stream);
    return true;
  }
  return fail(cx, nowhere(cx), "unknown kind of output '%s'; the kinds are %s", kind, names);
}

static bool write_kind(Context *cx, KoptProgram *program, const char *kind, FILE *stream) {
  if (IS_NULL(module_of(cx, program)))
    return false;
  if (strcmp(kind, "mlir") == 0)
    print_module(&program->options, program->module, stream);
  else if (strcmp(kind, "bytecode") == 0)
    mlirOperationWriteBytecode(program->module, write_to_stream, stream);
  else
    return write_code(cx, program, kind, stream);
  return true;
}

static bool close_stream(FILE *stream) {
  bool complete = !ferror(stream);
  return fclose(stream) == 0 && complete;
}

static bool emit(Context *cx, KoptProgram *program, const char *kind, KoptBytes *out) {
  if (!kind || !out)
    return fail(cx, nowhere(cx), "output needs a kind, and a place to go");
  if (strcmp(kind, "constants") == 0) {
    Op module = lowered_module(cx, program);
    return !IS_NULL(module) && emit_constants(cx, module, &out->data, &out->size);
  }
  FILE *stream = open_memstream(&out->data, &out->size);
  bool ok = stream && write_kind(cx, program, kind, stream);
  if (!stream || !close_stream(stream))
    return fail(cx, nowhere(cx), "out of memory while writing the %s", kind);
  return ok;
}

bool kopt_program_emit(KoptProgram *program, const char *kind, KoptBytes *out) {
  if (out)
    *out = (KoptBytes){};
  if (!program)
    return false;
  Context cx = begin_call(program);
  if (end_call(&cx, emit(&cx, program, kind, out)))
    return true;
  kopt_bytes_free(out);
  return false;
}

void kopt_bytes_free(KoptBytes *bytes) {
  if (!bytes)
    return;
  free(bytes->data);
  *bytes = (KoptBytes){};
}

bool bytecode_of(Op module, KoptBytes *out) {
  *out = (KoptBytes){};
  FILE *stream = open_memstream(&out->data, &out->size);
  if (!stream)
    return false;
  mlirOperationWriteBytecode(module, write_to_stream, stream);
  if (close_stream(stream))
    return true;
  kopt_bytes_free(out);
  return false;
}

/* Bytecode is the only way from one context to another. */
bool copy_module_into(KoptProgram *program, Op module) {
  KoptBytes bytecode;
  bool ok = bytecode_of(module, &bytecode) &&
            kopt_program_parse(program, "-", bytecode.data, bytecode.size);
  kopt_bytes_free(&bytecode);
  return ok;
}

KoptArtifact *kopt_program_load(KoptProgram *program) {
  if (!program)
    return nullptr;
  Context cx = begin_call(program);
  KoptArtifact *artifact = load_through_cache(&cx, program);
  end_call(&cx, true);
  return artifact;
}

void kopt_artifact_unload(KoptArtifact *artifact) {
  if (artifact)
    unload_code(artifact);
}
