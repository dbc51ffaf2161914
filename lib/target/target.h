/* From the final form to bytes and to running code. docs/targets.md describes each step. */
#pragma once

#include "kopt/runtime.h"
#include "support/ir.h"

/* Kernels become functions, and their captures parameters. Each lowering starts with this. */
bool pass_outline(Context *cx, Op module);
/* Each fails unless `cx->machine` has its backend. Host code becomes the llvm dialect in all. */
bool pass_lower_to_llvm(Context *cx, Op module);
bool pass_lower_to_nvvm(Context *cx, Op module);
bool pass_lower_to_spirv(Context *cx, Op module);
/* Whichever of the three the machine needs. */
bool pass_lower(Context *cx, Op module);
/* Whether one of them has run. No other pass has anything to do on such a module. */
bool is_lowered(Op module);

typedef struct {
  const char *data;
  size_t size;
} Bytes;
typedef LIST(Bytes) Parts;

/* Each takes a lowered module, leaves it as it is, and gives bytes in `cx->arena`. */
bool emit_llvm(Context *cx, Op module, Bytes *out);
bool emit_asm(Context *cx, Op module, Bytes *out);
bool emit_object(Context *cx, Op module, Bytes *out);
bool emit_header(Context *cx, Op module, Bytes *out);
bool emit_ptx(Context *cx, Op module, Bytes *out);

/* The file that goes beside the object, from malloc, so that it need not be copied again. Empty if
 * the constants are small enough to be inside the object. */
bool emit_constants(Context *cx, Op module, char **data, size_t *size);

/* Machine code in this process, with its constants, which needs neither the module nor its MLIR
 * context any more. NULL, after an error, if this host cannot run the machine's code. `image`,
 * unless it is NULL, gets all that load_image needs to load the same again, and lives no longer
 * than the artifact. */
KoptArtifact *load_code(Context *cx, Op module, Parts *image);
KoptArtifact *load_image(Context *cx, Parts image);
/* After its instances are destroyed. */
void unload_code(KoptArtifact *artifact);

/* The workgroups that the barriers of a kernel in the final form ask to have together. */
int64_t cluster_of(Arena *arena, Op kernel);
