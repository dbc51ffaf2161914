/* The ops that are a few lines of inline PTX, in LLVM IR and in CUDA C++ alike. */
#pragma once

#include "support/ir.h"

enum { SHARED_ALIGNMENT = 1024 }; /* that matrix instructions need of their operands */

/* Only shared memory has to be ordered, and a plain arrival would wait for every store to global
 * memory too. PTX has a fence for that from 8.6 on, which older drivers refuse. These two end in
 * the same instructions. Both are needed: the arrival does not wait for the first alone. */
#define CLUSTER_BARRIER                                                                            \
  "fence.acq_rel.cta; fence.proxy.async.shared::cta; "                                             \
  "barrier.cluster.arrive.relaxed; barrier.cluster.wait;"

/* A value gives a register for each of its 32-bit lanes. A buffer gives the address at `offset`.
 * No value stands for the address of the op's tile map. */
typedef struct {
  Value value, offset;
} PtxInput;

typedef struct {
  const char *text; /* $N counts the lanes of the op's results, and then the inputs' registers */
  Values starts;    /* what the results hold beforehand, if they are read too */
  LIST(PtxInput) inputs;
} Ptx;

/* Gives each bulk copy of a closed kernel the number of its map, and returns the maps' fields. The
 * block's arguments from `first` on are the kernel's. */
Ints number_tile_maps(Context *cx, Op kernel, int first);

/* False after an error, if a product of the kernel outgrows the registers of so many threads. */
bool check_registers(Context *cx, Op kernel, int64_t threads);

/* Its text is NULL for any other op. */
Ptx ptx_of(Arena *arena, Op op);

/* The constraint for a register that holds one lane of this type. */
static inline const char *ptx_constraint(Type type) {
  return !is_float(type) ? "r" : bits_of(type) == 64 ? "d" : "f";
}
