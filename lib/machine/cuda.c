/* NVIDIA's architectures from Ampere on. A named one has the multiprocessors and the cache of its
 * best-known card, and `cuda` those of the card that is present. */
#include "machine/machine.h"
#include "runtime/cuda_driver.h"
#include "runtime/device.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  const char *name;
  int capability;
  const char *ptx; /* the oldest version that has what kopt emits, so that old drivers load it */
  int multiprocessors, resident_threads, shared_kilobytes, cache_megabytes;
} Architecture;

/* In order. Code for one whose name ends with `a` runs on no later card. */
static const Architecture architectures[] = {
    {"sm_80", 80, "+ptx78", 108, 2048, 163, 40},    {"sm_86", 86, "+ptx78", 84, 1536, 99, 6},
    {"sm_87", 87, "+ptx78", 16, 1536, 163, 4},      {"sm_89", 89, "+ptx81", 128, 1536, 99, 72},
    {"sm_90", 90, "+ptx80", 132, 2048, 227, 50},    {"sm_90a", 90, "+ptx80", 132, 2048, 227, 50},
    {"sm_100", 100, "+ptx86", 148, 2048, 227, 126}, {"sm_100a", 100, "+ptx86", 148, 2048, 227, 126},
    {"sm_103", 103, "+ptx88", 148, 2048, 227, 126}, {"sm_103a", 103, "+ptx88", 148, 2048, 227, 126},
    {"sm_110", 110, "+ptx90", 20, 1536, 227, 32},   {"sm_120", 120, "+ptx87", 170, 1536, 99, 96},
    {"sm_120a", 120, "+ptx87", 170, 1536, 99, 96},  {"sm_121", 121, "+ptx88", 48, 1536, 99, 24},
};
enum { ARCHITECTURE_COUNT = sizeof architectures / sizeof *architectures };

static void add_matrices(const Architecture *architecture, Machine *machine) {
  /* One instruction multiplies 32 bytes of each row. */
  static const struct {
    MatrixElement operand, accumulator;
    int k, since;
  } types[] = {
      {MATRIX_F16, MATRIX_F32, 16, 80},    {MATRIX_BF16, MATRIX_F32, 16, 80},
      {MATRIX_I8, MATRIX_I32, 32, 80},     {MATRIX_TF32, MATRIX_F32, 8, 80},
      {MATRIX_F8E4M3, MATRIX_F32, 32, 89}, {MATRIX_F8E5M2, MATRIX_F32, 32, 89},
  };
  MatrixInstruction *next = machine->matrices;
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    if (architecture->capability < types[i].since)
      continue;
    MatrixElement operand = types[i].operand, accumulator = types[i].accumulator;
    *next++ = (MatrixInstruction){16, 8, types[i].k, 32, operand, accumulator, false, false};
    /* wgmma, whose n may be any smaller multiple of 16 too. */
    if (strcmp(architecture->name, "sm_90a") == 0)
      *next++ = (MatrixInstruction){64, 256, types[i].k, 128, operand, accumulator, false, true};
  }
  /* Two in a row, so that a lane's share of the terms is a vector. */
  *next++ = (MatrixInstruction){
      architecture->capability >= 90 ? 16 : 8, 8, 8, 32, MATRIX_F64, MATRIX_F64, false, false};
  machine->matrix_count = (int)(next - machine->matrices);
}

static void describe(const Architecture *architecture, Machine *machine) {
  bool hopper = architecture->capability >= 90;
  *machine = (Machine){
      .backend = BACKEND_NVVM,
      .features = HAS_FMA | HAS_DIVISION | HAS_ROUNDING | HAS_MIN_MAX | HAS_BIT_COUNTS |
                  HAS_F16_CONVERSION | HAS_BF16_CONVERSION | HAS_APPROXIMATIONS |
                  HAS_SAFE_DIVISION | HAS_SUBNORMALS | HAS_PREDICATION | HAS_ASYNC_COPY | HAS_INT8 |
                  HAS_INT16 | HAS_INT64 | HAS_FLOAT64 | HAS_EARLY_EXIT |
                  (hopper ? HAS_BULK_COPY | HAS_LAUNCH_OVERLAP : 0),
      .triple = "nvptx64-nvidia-cuda",
      .llvm_features = architecture->ptx,
      .cores = architecture->multiprocessors,
      .threads_per_core = architecture->resident_threads,
      .schedulers = 4,
      .max_threads = 1024,
      .subgroup_size = 32,
      .max_cluster = hopper ? 8 : 1,
      .index_bits = 64,
      .vector_bytes = 16,
      .register_bytes = 255 * 4,
      .line_bytes = 128,
      .local_bytes = (int64_t)architecture->shared_kilobytes << 10,
      .cache_bytes = (int64_t)architecture->cache_megabytes << 20,
      .max_parameter_bytes = 4096,
  };
  snprintf(machine->name, sizeof machine->name, "%s", architecture->name);
  add_matrices(architecture, machine);
}

static bool describe_card(Machine *machine, KoptError *error) {
  Cuda cuda;
  if (!open_cuda(&cuda, 0, error))
    return false;
  int capability = 10 * cuda_attribute(&cuda, CUDA_CAPABILITY_MAJOR) +
                   cuda_attribute(&cuda, CUDA_CAPABILITY_MINOR);
  const Architecture *best = nullptr;
  for (const Architecture *next = architectures; next < architectures + ARCHITECTURE_COUNT; next++)
    if (next->capability == capability ||
        (next->capability < capability && !strchr(next->name, 'a')))
      best = next;
  if (!best)
    return runtime_error(error, "the card is sm_%d, but kopt needs sm_80 or later", capability);
  describe(best, machine);
  machine->cores = cuda_attribute(&cuda, CUDA_MULTIPROCESSORS);
  machine->local_bytes = cuda_attribute(&cuda, CUDA_MAX_SHARED_BYTES);
  machine->cache_bytes = cuda_attribute(&cuda, CUDA_L2_BYTES);
  return true;
}

bool find_cuda_machine(const char *name, Machine *machine, KoptError *error) {
  if (strcmp(name, "cuda") == 0)
    return describe_card(machine, error);
  char known[256] = "";
  for (const Architecture *next = architectures; next < architectures + ARCHITECTURE_COUNT;
       next++) {
    if (strcmp(name, next->name) == 0) {
      describe(next, machine);
      return true;
    }
    snprintf(known + strlen(known), sizeof known - strlen(known), " %s", next->name);
  }
  return runtime_error(error, "unknown target '%s'; NVIDIA's are:%s", name, known);
}
