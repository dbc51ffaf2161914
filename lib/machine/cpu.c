/* CPUs, in families by their vector instructions. LLVM knows each name's exact instructions and
 * timings, so a table only holds what a schedule depends on. */
#include "machine/machine.h"
#include "runtime/device.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
  EVERY_CPU = HAS_DIVISION | HAS_BIT_COUNTS | HAS_SUBNORMALS | HAS_LANE_MASKS | HAS_UNALIGNED |
              HAS_INT8 | HAS_INT16 | HAS_INT64 | HAS_FLOAT64,
  FUSED = HAS_ROUNDING | HAS_FMA | HAS_F16_CONVERSION,
  MOST_CACHE_BYTES_PER_CORE = 16 << 20,
  /* For a CPU that is only named. */
  ASSUMED_CORES = 16,
  ASSUMED_CACHE_BYTES = 32 << 20,
};

typedef struct {
  const char *triple;
  const char *sign; /* the feature by which a host shows that it belongs */
  int vector_bytes, vector_registers;
  uint64_t features;
  const char *names; /* LLVM's, with a space after each; the first is the family's baseline */
} Family;

#define X86 "x86_64-unknown-linux-gnu"
#define ARM "aarch64-unknown-linux-gnu"

/* The best first. */
static const Family families[] = {
    {X86, "+avx512bw", 64, 32, HAS_STREAMING | FUSED,
     "x86-64-v4 skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server "
     "tigerlake rocketlake sapphirerapids emeraldrapids graniterapids diamondrapids znver4 "
     "znver5 "},
    {X86, "+avx2", 32, 16, HAS_STREAMING | FUSED,
     "x86-64-v3 haswell broadwell skylake alderlake raptorlake meteorlake arrowlake lunarlake "
     "pantherlake gracemont sierraforest grandridge clearwaterforest znver1 znver2 znver3 "},
    {X86, "+sse4.2", 16, 16, HAS_STREAMING | HAS_ROUNDING,
     "x86-64-v2 nehalem westmere sandybridge ivybridge silvermont goldmont tremont "},
    {X86, "+sse2", 16, 16, HAS_STREAMING, "x86-64 core2 "},
    {ARM, "", 16, 32, HAS_MIN_MAX | FUSED,
     "cortex-a53 cortex-a55 cortex-a57 cortex-a72 cortex-a76 cortex-a78 cortex-a710 cortex-a720 "
     "cortex-x1 cortex-x2 cortex-x3 cortex-x4 cortex-x925 neoverse-n1 neoverse-n2 neoverse-n3 "
     "neoverse-v1 neoverse-v2 neoverse-v3 grace ampere1 a64fx apple-m1 apple-m2 apple-m3 "
     "apple-m4 "},
};
enum { FAMILY_COUNT = sizeof families / sizeof *families };

/* Dot products, with the features by which a host shows them, and the CPUs that have them. */
typedef struct {
  DotInstruction instruction;
  const char *triple, *signs[2], *names;
} DotRow;

#define VNNI(name)                                                                                 \
  {"llvm.x86.avx512." name ".128", "llvm.x86.avx512." name ".256", "llvm.x86.avx512." name ".512"}
#define WITH_VNNI                                                                                  \
  X86, {"+avx512vnni", "+avxvnni"},                                                                \
      "cascadelake cooperlake icelake-client icelake-server tigerlake rocketlake sapphirerapids "  \
      "emeraldrapids graniterapids diamondrapids znver4 znver5 alderlake raptorlake meteorlake "   \
      "arrowlake lunarlake pantherlake gracemont sierraforest grandridge clearwaterforest "
#define WITH_DOTPROD                                                                               \
  ARM, {"+dotprod", ""},                                                                           \
      "cortex-a55 cortex-a76 cortex-a78 cortex-a710 cortex-a720 cortex-x1 cortex-x2 cortex-x3 "    \
      "cortex-x4 cortex-x925 neoverse-n1 neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 "         \
      "neoverse-v3 grace ampere1 apple-m1 apple-m2 apple-m3 apple-m4 "

/* Those for bf16 are left out, since they flush subnormals. */
static const DotRow dot_rows[] = {
    {{8, 1, true, VNNI("vpdpbusd")}, WITH_VNNI},
    {{16, 0, true, VNNI("vpdpwssd")}, WITH_VNNI},
    {{16,
      0,
      false,
      {"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx512.pmaddw.d.512"}},
     .triple = X86},
    {{8, 0, true, {"llvm.aarch64.neon.sdot"}}, WITH_DOTPROD},
    {{8, 2, true, {"llvm.aarch64.neon.udot"}}, WITH_DOTPROD},
};

static bool lists(const char *list, char separator, const char *word) {
  size_t length = strlen(word);
  for (const char *at = list; at; at = strchr(at, separator), at = at ? at + 1 : nullptr)
    if (length > 0 && strncmp(at, word, length) == 0 && (at[length] == separator || !at[length]))
      return true;
  return false;
}

/* `features` are a host's, or NULL. */
static void add_dots(const char *features, Machine *machine) {
  for (const DotRow *row = dot_rows; row < dot_rows + sizeof dot_rows / sizeof *dot_rows; row++) {
    bool is_there = !row->names || (features ? lists(features, ',', row->signs[0]) ||
                                                   lists(features, ',', row->signs[1])
                                             : lists(row->names, ' ', machine->name));
    if (is_there && strcmp(row->triple, machine->triple) == 0)
      machine->dots[machine->dot_count++] = row->instruction;
  }
}

static void describe(const Family *family, const char *name, const char *features,
                     Machine *machine) {
  *machine = (Machine){
      .backend = BACKEND_LLVM,
      .features = EVERY_CPU | family->features,
      .triple = family->triple,
      .cores = ASSUMED_CORES,
      .threads_per_core = 1,
      .schedulers = 1,
      .max_threads = 1,
      .subgroup_size = 1,
      .max_cluster = 1,
      .index_bits = 64,
      .vector_bytes = family->vector_bytes,
      .register_bytes = family->vector_bytes * family->vector_registers,
      .line_bytes = 64,
      .local_bytes = 1 << 20,
      .cache_bytes = ASSUMED_CACHE_BYTES,
      .core_cache_bytes = family->vector_registers > 16 ? 1 << 20 : 1 << 19,
      .max_parameter_bytes = 1 << 20,
  };
  snprintf(machine->name, sizeof machine->name, "%s", name);
  if (family->vector_bytes == 64 && strncmp(name, "znver", strlen("znver")) != 0)
    machine->features |= HAS_QUICK_GATHERS;
  add_dots(features, machine);
}

static bool same_architecture(const char *triple, const char *other) {
  return strncmp(triple, other, strcspn(triple, "-") + 1) == 0;
}

/* A virtual machine may hide instructions that its CPU's name implies, so features decide. */
static const Family *host_family() {
  char *triple = LLVMGetDefaultTargetTriple(), *features = LLVMGetHostCPUFeatures();
  const Family *found = nullptr;
  for (const Family *family = families; !found && family < families + FAMILY_COUNT; family++)
    if (same_architecture(family->triple, triple) &&
        (!*family->sign || lists(features, ',', family->sign)))
      found = family;
  LLVMDisposeMessage(features);
  LLVMDisposeMessage(triple);
  return found;
}

static bool describe_host(Machine *machine, KoptError *error) {
  const Family *family = host_family();
  if (!family)
    return runtime_error(error, "this host is neither x86-64 nor AArch64");
  char *name = LLVMGetHostCPUName(), *features = LLVMGetHostCPUFeatures();
  describe(family, name, features, machine);
  LLVMDisposeMessage(features);
  LLVMDisposeMessage(name);
  machine->is_host = true;
  machine->cores = usable_cpus();
  long cache_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
  /* A virtual machine is told of the whole socket's cache, but gets only its cores' share. */
  long share = (long)machine->cores * MOST_CACHE_BYTES_PER_CORE;
  if (cache_bytes > 0)
    machine->cache_bytes = cache_bytes < share ? cache_bytes : share;
  long core_cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (core_cache_bytes > 0)
    machine->core_cache_bytes = core_cache_bytes;
  return true;
}

bool find_cpu_machine(const char *name, Machine *machine, KoptError *error) {
  if (strcmp(name, "cpu") == 0)
    return describe_host(machine, error);
  for (const Family *family = families; family < families + FAMILY_COUNT; family++)
    if (!strchr(name, ' ') && lists(family->names, ' ', name)) {
      describe(family, name, nullptr, machine);
      return true;
    }
  return runtime_error(error,
                       "unknown target '%s'; expected cpu, cuda, vulkan, an LLVM CPU such as "
                       "x86-64-v3 or neoverse-v2, or an NVIDIA architecture such as sm_90a",
                       name);
}

bool host_can_run(const Machine *machine) {
  if (machine->backend != BACKEND_LLVM || machine->is_host)
    return true;
  Machine own;
  if (!describe_host(&own, nullptr) || own.dot_count < machine->dot_count)
    return false;
  const Family *host = host_family();
  for (const Family *family = host; host && family < families + FAMILY_COUNT; family++)
    if (same_architecture(family->triple, host->triple) && lists(family->names, ' ', machine->name))
      return true;
  return false;
}
