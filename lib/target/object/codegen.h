/* From a lowered module to LLVM IR, and from that to machine code. */
#pragma once

#include "target/tables.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

/* An LLVM module with a context and a code generator of its own, so that units compile at once. */
typedef struct {
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMTargetMachineRef generator;
  LLVMMemoryBufferRef code;
  char *error;
  int ops; /* that it was translated from */
} Unit;
typedef LIST(Unit *) Units;

/* The top-level llvm ops of a lowered module. */
typedef struct {
  Ops host, shared;
  LIST(Ops) kernels;
} Code;
Code code_of(Context *cx, Op module);

/* Kernels [first, end), which are compiled together. */
typedef struct {
  int first, end;
} Share;
typedef LIST(Share) Shares;
/* At most `limit` shares of about equal size, fewer where they would be small. */
Shares share_kernels(Context *cx, Code code, int limit);
Ops ops_in_share(Context *cx, Code code, Share share);

/* With LLVM, once in the life of the process. */
void register_targets();
/* Translates ops for the machine, or, `for_host`, for the CPU that launches its kernels. Even after
 * a failure, the unit needs dispose_unit. */
Unit *translate(Context *cx, Ops ops, bool for_host);
/* The same for the machine, one unit for each share, on several threads. */
Units translate_shares(Context *cx, Code code, Shares shares);
/* Fills in each unit's `code`, on several threads. */
bool compile_units(Context *cx, Units units, LLVMCodeGenFileType type);
/* A copy in the arena, with a zero byte after it. */
Bytes copy_bytes(Arena *arena, const char *data, size_t size);
Bytes code_in(Arena *arena, const Unit *unit);
/* The same PTX, without the instructions that NVIDIA's assembler gets wrong. */
Bytes avoid_errata(Arena *arena, const char *ptx);
void dispose_unit(Unit *unit);

/* The symbol of the module's KoptArtifact. */
const char *artifact_symbol(Context *cx, Op module);
/* The C name of something that belongs to a function. */
const char *c_name(Context *cx, Op module, const char *function, const char *suffix);
/* Translates host code and `kernels` (a CPU's), and adds the artifact, with a GPU's code in it, and
 * with the constants if they are small and `embeds_constants`. */
Unit *artifact_unit(Context *cx, Op module, Code code, Ops kernels, bool embeds_constants);
