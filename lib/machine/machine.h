/* A machine is a table of limits and instructions. Passes ask it, never the target's name. A CPU
 * is a machine whose workgroups have one thread. */
#pragma once

#include "kopt/runtime.h"

#include <stdint.h>

/* A GPU's register, and what its caches fetch together. */
enum { WORD_BYTES = 4, SECTOR_BYTES = 32 };

/* Only the last lowering and the choice of a runtime depend on this. */
typedef enum { BACKEND_LLVM, BACKEND_NVVM, BACKEND_SPIRV } Backend;

/* What the machine does in one instruction or few, exactly as MLIR defines the op. */
typedef enum {
  HAS_FMA = 1 << 0,             /* math.fma, rounded once */
  HAS_DIVISION = 1 << 1,        /* correctly rounded arith.divf and math.sqrt */
  HAS_ROUNDING = 1 << 2,        /* math.floor, ceil, trunc and roundeven */
  HAS_MIN_MAX = 1 << 3,         /* arith.maximumf, maxnumf and their minima, on f32 */
  HAS_BIT_COUNTS = 1 << 4,      /* math.ctlz, cttz and ctpop */
  HAS_F16_CONVERSION = 1 << 5,  /* arith.extf and truncf, with f32 */
  HAS_BF16_CONVERSION = 1 << 6, /* the same */
  HAS_APPROXIMATIONS = 1 << 7,  /* kvector.approximate, to the bounds in docs/ops/kvector.md */
  HAS_SAFE_DIVISION = 1 << 8,   /* integer division never traps */
  HAS_SUBNORMALS = 1 << 9,
  HAS_PREDICATION = 1 << 10, /* a load or store under a scalar mask costs no branch */
  HAS_LANE_MASKS = 1 << 11,  /* loads and stores take a mask, or an offset, for each lane */
  HAS_UNALIGNED = 1 << 12,   /* vectors in memory need only their element's alignment */
  HAS_STREAMING = 1 << 13,   /* stores can pass the caches by */
  HAS_ASYNC_COPY = 1 << 14,  /* from global to local memory, by each thread */
  HAS_BULK_COPY = 1 << 15,   /* the same, of whole tiles, by one thread */
  HAS_INT8 = 1 << 16,        /* arithmetic on these types, and buffers of them */
  HAS_INT16 = 1 << 17,
  HAS_INT64 = 1 << 18,
  HAS_FLOAT64 = 1 << 19,
  HAS_LAUNCH_OVERLAP = 1 << 20, /* a kernel can start, and wait, before the last one ends */
  HAS_EARLY_EXIT = 1 << 21,     /* a barrier does not wait for subgroups that have ended */
  HAS_QUICK_GATHERS = 1 << 22,  /* a gather takes under a cycle for each lane */
} Feature;

typedef enum {
  MATRIX_F16,
  MATRIX_BF16,
  MATRIX_I8,
  MATRIX_I32,
  MATRIX_F32,
  MATRIX_TF32,
  MATRIX_F64,
  MATRIX_F8E4M3,
  MATRIX_F8E5M2
} MatrixElement;

typedef struct {
  int m, n, k;
  int threads;
  MatrixElement operand, accumulator;
  bool opaque;      /* which thread holds which element is not known */
  bool reads_local; /* it takes its operands from local memory, asynchronously */
} MatrixInstruction;

/* Multiplies the small integers that two 32-bit words hold, and adds the products exactly. */
typedef struct {
  int bits;                  /* of each integer */
  int unsigned_sides;        /* none, the first or both */
  bool accumulates;          /* it also adds to a sum */
  const char *intrinsics[3]; /* LLVM's, for vectors of 4, 8 and 16 words */
} DotInstruction;

typedef struct Machine {
  char name[64]; /* as --target spells it, with `cpu` and `cuda` resolved */
  Backend backend;
  uint64_t features;
  const char *triple;        /* LLVM's, of a CPU; NULL for that of this process */
  const char *llvm_features; /* beyond those of its name, or NULL */
  bool is_host; /* the CPU of this process, with just the instructions that it reports */

  int cores;            /* that run workgroups: CPU threads, or multiprocessors */
  int threads_per_core; /* resident at once */
  int schedulers;       /* of a core, each with its own subgroups and registers */
  int max_threads;      /* in a workgroup */
  int subgroup_size;
  int max_cluster; /* workgroups that can share local memory */
  int index_bits;  /* of the widest offset */

  int vector_bytes;   /* of the widest load */
  int max_lanes;      /* in a vector value; 0 where the code generator cuts vectors itself */
  int register_bytes; /* of one thread */
  int line_bytes;     /* that memory moves at once */
  int64_t local_bytes;
  int64_t cache_bytes;      /* of the last level */
  int64_t core_cache_bytes; /* of the largest that a CPU's core has to itself */
  int max_buffers;          /* that a kernel can bind; 0 for no limit */
  int max_parameter_bytes;
  uint32_t spirv_features; /* what only the lowering to SPIR-V asks */

  int matrix_count;
  MatrixInstruction matrices[24];
  int dot_count;
  DotInstruction dots[4]; /* the quickest first */
} Machine;

static inline bool machine_has(const Machine *machine, Feature feature) {
  return (machine->features & feature) == feature;
}

/* Fills in the table for a `--target` name. `cuda` and `vulkan` ask the device that is present. */
bool find_machine(const char *name, Machine *machine, KoptError *error);

/* One for each backend, which find_machine picks by how the name starts. */
bool find_cpu_machine(const char *name, Machine *machine, KoptError *error);
bool find_cuda_machine(const char *name, Machine *machine, KoptError *error);
bool find_vulkan_machine(const char *name, Machine *machine, KoptError *error);

/* False for a CPU of another architecture, or with wider vectors or more dot products, than this
 * host's. */
bool host_can_run(const Machine *machine);
