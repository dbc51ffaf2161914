/* The tables of Vulkan devices. `vulkan` is the device that is present, `vulkan-portable` is what
 * nearly every device has, and `vulkan-N` is that with full subgroups of N lanes.
 *
 * Feature bits follow the precision that the specification promises, which is little: division is
 * good to 2.5 ULP, `fma` may round twice, minima may confuse the two zeros, and a conversion to
 * bf16 may round toward zero, as NVIDIA's does. */
#include "machine/machine.h"
#include "runtime/device.h"
#include "runtime/vulkan_traits.h"
#include "support/arena.h"

#include <stdio.h>
#include <string.h>

/* The limits of Vulkan's Roadmap 2022. Only a kernel that uses f64 asks for that. */
static const VulkanTraits portable = {
    .features = VULKAN_BIT(VULKAN_SHUFFLE) | VULKAN_BIT(VULKAN_INF_NAN32) |
                VULKAN_BIT(VULKAN_FLOAT64) | VULKAN_BIT(VULKAN_INF_NAN64),
    .subgroup_size = 4,
    .min_subgroup_size = 4,
    .max_threads = 256,
    .max_bindings = 30,
    .local_bytes = 16384,
};

static bool has_all(const VulkanTraits *traits, uint32_t features) {
  return (traits->features & features) == features;
}

static uint64_t features_of(const VulkanTraits *traits) {
  static const struct {
    Feature feature;
    uint32_t needs;
  } granted[] = {
      {HAS_FLOAT64, VULKAN_BIT(VULKAN_FLOAT64)},
      {HAS_SUBNORMALS, VULKAN_BIT(VULKAN_SUBNORMALS32) | VULKAN_BIT(VULKAN_SUBNORMALS64)},
      {HAS_F16_CONVERSION, VULKAN_BIT(VULKAN_FLOAT16) | VULKAN_BIT(VULKAN_INF_NAN16) |
                               VULKAN_BIT(VULKAN_SUBNORMALS16) | VULKAN_BIT(VULKAN_NEAREST_EVEN16)},
  };
  /* The lowering does integers of any width, whatever the device has. */
  uint64_t features =
      HAS_ROUNDING | HAS_SAFE_DIVISION | HAS_PREDICATION | HAS_INT8 | HAS_INT16 | HAS_INT64;
  for (int i = 0; i < COUNT(granted); i++)
    features |= has_all(traits, granted[i].needs) ? granted[i].feature : 0;
  /* NVIDIA's driver uses the same instructions for these as CUDA does. */
  if (traits->vendor == VULKAN_NVIDIA)
    features |= HAS_FMA | HAS_MIN_MAX | HAS_APPROXIMATIONS;
  return features;
}

static int subgroup_size_of(const VulkanTraits *traits) {
  if (!has_all(traits, VULKAN_BIT(VULKAN_SHUFFLE)))
    return 1;
  if (!has_all(traits, VULKAN_BIT(VULKAN_FULL_SUBGROUPS)))
    return traits->min_subgroup_size;
  return (int)max_of(traits->min_subgroup_size, min_of(traits->subgroup_size, 64));
}

/* Without narrow storage a kernel would need atomics, which the memory model complicates. */
static bool has_matrices(const VulkanTraits *traits) {
  uint32_t needs =
      VULKAN_BIT(VULKAN_MATRICES) | VULKAN_BIT(VULKAN_MEMORY_MODEL) | VULKAN_BIT(VULKAN_FLOAT16) |
      VULKAN_BIT(VULKAN_INF_NAN16) | VULKAN_BIT(VULKAN_FULL_SUBGROUPS) | VULKAN_BIT(VULKAN_INT8) |
      VULKAN_BIT(VULKAN_INT16) | VULKAN_BIT(VULKAN_STORAGE8) | VULKAN_BIT(VULKAN_STORAGE16);
  int lanes = subgroup_size_of(traits);
  /* Lavapipe offers its 8x8 matrices with 16 lanes too, and then crashes on them. */
  bool fits = traits->matrix_size == 8 ? lanes == 8 : traits->matrix_size && lanes >= 16;
  return has_all(traits, needs) && lanes == traits->subgroup_size && fits;
}

static Machine machine_of(const VulkanTraits *traits) {
  int cores = traits->cores ? traits->cores : 16;
  return (Machine){
      .backend = BACKEND_SPIRV,
      .features = features_of(traits),
      .cores = cores,
      .threads_per_core = traits->threads_per_core ? traits->threads_per_core : 1024,
      .schedulers = 4,
      .max_threads = (int)min_of(traits->max_threads, 1024),
      .subgroup_size = subgroup_size_of(traits),
      .max_cluster = 1,
      .index_bits = 32,
      .vector_bytes = 16,
      .register_bytes = traits->vendor == VULKAN_NVIDIA ? 255 * 4 : 128 * 4,
      .line_bytes = 128,
      .local_bytes = traits->local_bytes,
      .cache_bytes = (int64_t)cores * (256 << 10), /* Vulkan does not say; this is typical */
      .max_buffers = traits->max_bindings - VULKAN_RESERVED_BINDINGS,
      .max_parameter_bytes = VULKAN_MAX_SCALAR_BYTES,
      .matrix_count = has_matrices(traits),
      .matrices = {{traits->matrix_size, traits->matrix_size, traits->matrix_size,
                    subgroup_size_of(traits), MATRIX_F16, MATRIX_F32, .opaque = true}},
      .spirv_features = traits->features & ~traits->unreliable,
  };
}

static bool find_profile(const char *name, VulkanTraits *traits) {
  *traits = portable;
  for (int lanes = 4; lanes <= 64; lanes *= 2) {
    char sized[32];
    snprintf(sized, sizeof sized, "vulkan-%d", lanes);
    if (!strcmp(name, sized)) {
      traits->features |= VULKAN_BIT(VULKAN_FULL_SUBGROUPS);
      traits->subgroup_size = traits->min_subgroup_size = lanes;
      traits->max_threads = (int)min_of(traits->max_threads, 32L * lanes);
      return true;
    }
  }
  return !strcmp(name, "vulkan-portable");
}

bool find_vulkan_machine(const char *name, Machine *machine, KoptError *error) {
  VulkanTraits traits;
  if (!strcmp(name, "vulkan") && !find_vulkan_traits(0, &traits, nullptr))
    name = "vulkan-portable";
  if (strcmp(name, "vulkan") != 0 && !find_profile(name, &traits))
    return runtime_error(error,
                         "unknown target '%s': Vulkan's are vulkan, vulkan-portable, and vulkan-N "
                         "for subgroups of 4, 8, 16, 32 or 64 lanes",
                         name);
  *machine = machine_of(&traits);
  snprintf(machine->name, sizeof machine->name, "%s", name);
  return true;
}
