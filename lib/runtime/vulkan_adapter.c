/* Opens the Vulkan loader, chooses a physical device and reads what it can do. Devices are numbered
 * with discrete GPUs first and CPUs last, so that number 0 is the one that people mean. */
#include "runtime/vulkan.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* VK_KHR_cooperative_matrix is newer than some distributions' headers. */
enum {
  MATRIX_FEATURES = 1000506000,
  MATRIX_PROPERTIES,
  FLOAT16 = 0,
  FLOAT32 = 1,
  SUBGROUP_SCOPE = 3
};

typedef struct {
  VkStructureType type;
  void *next;
  uint32_t m, n, k, left, right, start, sum, saturates, scope;
} MatrixProperties;
typedef VkResult(VKAPI_PTR *ListMatrices)(VkPhysicalDevice, uint32_t *count, MatrixProperties *);

typedef struct {
  VkPhysicalDeviceFeatures2 v10;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
  VkPhysicalDeviceVulkan13Features v13;
  VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR local;
  struct {
    VkBaseOutStructure base;
    VkBool32 cooperativeMatrix, cooperativeMatrixRobustBufferAccess;
  } matrices;
  VkPhysicalDeviceVulkan12Properties floats; /* these need no enabling */
  struct {
    VkBool32 VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  } subgroups;
} Features;

#define FIELD(group, name) {#name, offsetof(Features, group.name)}
static const struct {
  const char *name;
  size_t offset;
} fields[VULKAN_FEATURE_COUNT] = {
    [VULKAN_INT8] = FIELD(v12, shaderInt8),
    [VULKAN_INT16] = FIELD(v10.features, shaderInt16),
    [VULKAN_INT64] = FIELD(v10.features, shaderInt64),
    [VULKAN_FLOAT16] = FIELD(v12, shaderFloat16),
    [VULKAN_FLOAT64] = FIELD(v10.features, shaderFloat64),
    [VULKAN_STORAGE8] = FIELD(v12, storageBuffer8BitAccess),
    [VULKAN_STORAGE16] = FIELD(v11, storageBuffer16BitAccess),
    [VULKAN_LOCAL_VIEWS] = FIELD(local, workgroupMemoryExplicitLayout),
    [VULKAN_SHUFFLE] = FIELD(subgroups, VK_SUBGROUP_FEATURE_SHUFFLE_BIT),
    [VULKAN_FULL_SUBGROUPS] = FIELD(v13, computeFullSubgroups),
    [VULKAN_MEMORY_MODEL] = FIELD(v12, vulkanMemoryModel),
    [VULKAN_MATRICES] = FIELD(matrices, cooperativeMatrix),
    [VULKAN_INF_NAN16] = FIELD(floats, shaderSignedZeroInfNanPreserveFloat16),
    [VULKAN_INF_NAN32] = FIELD(floats, shaderSignedZeroInfNanPreserveFloat32),
    [VULKAN_INF_NAN64] = FIELD(floats, shaderSignedZeroInfNanPreserveFloat64),
    [VULKAN_SUBNORMALS16] = FIELD(floats, shaderDenormPreserveFloat16),
    [VULKAN_SUBNORMALS32] = FIELD(floats, shaderDenormPreserveFloat32),
    [VULKAN_SUBNORMALS64] = FIELD(floats, shaderDenormPreserveFloat64),
    [VULKAN_NEAREST_EVEN16] = FIELD(floats, shaderRoundingModeRTEFloat16),
    [VULKAN_NEAREST_EVEN32] = FIELD(floats, shaderRoundingModeRTEFloat32),
    [VULKAN_NEAREST_EVEN64] = FIELD(floats, shaderRoundingModeRTEFloat64),
};

const char *vulkan_feature_name(VulkanFeature feature) { return fields[feature].name; }

static VkBool32 *field(Features *features, int feature) {
  return (VkBool32 *)((char *)features + fields[feature].offset);
}

static const struct {
  VulkanFeature feature;
  const char *name;
  VkStructureType type;
  size_t offset;
} extensions[] = {
    {VULKAN_LOCAL_VIEWS, "VK_KHR_workgroup_memory_explicit_layout",
     VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
     offsetof(Features, local)},
    {VULKAN_MATRICES, "VK_KHR_cooperative_matrix", (VkStructureType)MATRIX_FEATURES,
     offsetof(Features, matrices)},
};
enum { EXTENSION_COUNT = sizeof extensions / sizeof *extensions };

/* Links the core's structures, and those of the extensions behind these features. */
static void chain(Features *f, uint32_t features) {
  *f = (Features){
      .v10 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &f->v11},
      .v11 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &f->v12},
      .v12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &f->v13},
      .v13 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES},
      .floats = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES}};
  for (int i = 0; i < EXTENSION_COUNT; i++) {
    if (!(features & VULKAN_BIT(extensions[i].feature)))
      continue;
    char *structure = (char *)f + extensions[i].offset;
    memcpy(structure, &(VkBaseOutStructure){extensions[i].type, f->v13.pNext},
           sizeof(VkBaseOutStructure));
    f->v13.pNext = structure;
  }
}

bool vulkan_succeeded(VkResult result, const char *action, KoptError *error) {
  switch (result) {
  case VK_SUCCESS:
    return true;
  case VK_ERROR_OUT_OF_HOST_MEMORY:
    return runtime_error(error, "cannot %s: out of host memory", action);
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    return runtime_error(error, "cannot %s: out of memory on the Vulkan device", action);
  case VK_ERROR_DEVICE_LOST:
    return runtime_error(error, "cannot %s: the Vulkan device was lost", action);
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    return runtime_error(error, "cannot %s: no Vulkan driver is installed", action);
  default:
    return runtime_error(error, "cannot %s: Vulkan error %d", action, result);
  }
}

static bool create_instance(Adapter *vk, KoptError *error) {
  void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!loader)
    return runtime_error(error, "the Vulkan loader is missing: %s", dlerror());
  PFN_vkGetInstanceProcAddr find =
      (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
  dlclose(loader);
  VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                   .pEngineName = "kopt",
                                   .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(nullptr, "vkCreateInstance");
  VkInstance instance;
  if (!vulkan_succeeded(create(&info, nullptr, &instance), "open Vulkan", error))
    return false;
  vk->instance = instance;
#define FUNCTION(name) vk->name = (PFN_vk##name)find(vk->instance, "vk" #name);
#include "runtime/vulkan.def"
#undef FUNCTION
  vk->list_matrices = find(vk->instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  return true;
}

static bool find_compute_queue(Adapter *vk) {
  VkQueueFamilyProperties families[16];
  uint32_t count = 16;
  vk->GetPhysicalDeviceQueueFamilyProperties(vk->physical, &count, families);
  for (vk->family = 0; vk->family < count; vk->family++) {
    vk->timestamp_bits = families[vk->family].timestampValidBits;
    if (families[vk->family].queueFlags & VK_QUEUE_COMPUTE_BIT)
      return true;
  }
  return false;
}

static bool choose_device(Adapter *vk, int ordinal, KoptError *error) {
  static const VkPhysicalDeviceType preferred[] = {
      VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
      VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
      VK_PHYSICAL_DEVICE_TYPE_CPU};
  VkPhysicalDevice devices[64];
  uint32_t count = 64;
  if (vk->EnumeratePhysicalDevices(vk->instance, &count, devices) < 0)
    count = 0;
  int usable = 0;
  for (size_t rank = 0; rank < sizeof preferred / sizeof *preferred; rank++) {
    for (uint32_t i = 0; i < count; i++) {
      VkPhysicalDeviceProperties properties;
      vk->physical = devices[i];
      vk->GetPhysicalDeviceProperties(vk->physical, &properties);
      vk->limits = properties.limits;
      if (properties.deviceType == preferred[rank] && properties.apiVersion >= VK_API_VERSION_1_3 &&
          find_compute_queue(vk) && usable++ == ordinal)
        return true;
    }
  }
  return runtime_error(error, "there is no Vulkan device %d: %d of the %u present have Vulkan 1.3",
                       ordinal, usable, count);
}

static bool has_extension(const Adapter *vk, const char *name) {
  uint32_t count = 0;
  vk->EnumerateDeviceExtensionProperties(vk->physical, nullptr, &count, nullptr);
  VkExtensionProperties *present = calloc(count + 1, sizeof *present);
  bool found = false;
  if (present && !vk->EnumerateDeviceExtensionProperties(vk->physical, nullptr, &count, present))
    for (uint32_t i = 0; i < count; i++)
      found |= !strcmp(present[i].extensionName, name);
  free(present);
  return found;
}

/* Fills in one structure of properties, and returns the basic ones. */
static VkPhysicalDeviceProperties read_properties(const Adapter *vk, void *structure) {
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                     .pNext = structure};
  vk->GetPhysicalDeviceProperties2(vk->physical, &all);
  return all.properties;
}

static void count_cores(const Adapter *vk, VulkanTraits *traits) {
  if (has_extension(vk, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV sm = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
    read_properties(vk, &sm);
    traits->cores = (int)sm.shaderSMCount;
    traits->threads_per_core = (int)sm.shaderWarpsPerSM * traits->subgroup_size;
  } else if (has_extension(vk, VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) {
    VkPhysicalDeviceShaderCorePropertiesAMD cu = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
    read_properties(vk, &cu);
    traits->cores =
        (int)(cu.shaderEngineCount * cu.shaderArraysPerEngineCount * cu.computeUnitsPerShaderArray);
  }
}

static uint32_t read_features(const Adapter *vk, const VkPhysicalDeviceVulkan11Properties *v11) {
  uint32_t possible = 0;
  for (int i = 0; i < EXTENSION_COUNT; i++)
    possible |= has_extension(vk, extensions[i].name) ? VULKAN_BIT(extensions[i].feature) : 0;
  Features features;
  chain(&features, possible);
  vk->GetPhysicalDeviceFeatures2(vk->physical, &features.v10);
  features.local.workgroupMemoryExplicitLayout &=
      features.local.workgroupMemoryExplicitLayout8BitAccess &
      features.local.workgroupMemoryExplicitLayout16BitAccess;
  read_properties(vk, &features.floats);
  features.subgroups.VK_SUBGROUP_FEATURE_SHUFFLE_BIT =
      v11->subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  uint32_t bits = 0;
  for (int feature = 0; feature < VULKAN_FEATURE_COUNT; feature++)
    bits |= *field(&features, feature) ? VULKAN_BIT(feature) : 0;
  /* Widths that must share a mode can use it only if all of them have it. */
  VkShaderFloatControlsIndependence independence[] = {features.floats.denormBehaviorIndependence,
                                                      features.floats.roundingModeIndependence};
  for (int i = 0; i < 2; i++) {
    uint32_t widths = UINT32_C(7) << (i ? VULKAN_NEAREST_EVEN16 : VULKAN_SUBNORMALS16);
    if (independence[i] != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL && (bits & widths) != widths)
      bits &= ~widths;
  }
  return bits;
}

static int largest_matrix(const Adapter *vk) {
  MatrixProperties all[64];
  uint32_t count = sizeof all / sizeof *all, largest = 0;
  for (uint32_t i = 0; i < count; i++)
    all[i] = (MatrixProperties){.type = (VkStructureType)MATRIX_PROPERTIES};
  if (!vk->list_matrices || ((ListMatrices)vk->list_matrices)(vk->physical, &count, all) < 0)
    return 0;
  for (const MatrixProperties *p = all; p < all + count; p++)
    if (p->left == FLOAT16 && p->right == FLOAT16 && p->start == FLOAT32 && p->sum == FLOAT32 &&
        p->scope == SUBGROUP_SCOPE && p->m == p->n && p->m == p->k && (p->m == 8 || p->m == 16) &&
        p->m > largest)
      largest = p->m;
  return (int)largest;
}

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static VulkanTraits read_traits(Adapter *vk) {
  VkPhysicalDeviceVulkan13Properties v13 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &v13};
  VkPhysicalDeviceProperties basic = read_properties(vk, &v11);
  /* Mesa 22.3's computes wrongly with 64-bit integers. Version 1.4 marks a much later one.
   * NVIDIA's driver loses the high word of some, as in (x - min(x, y)) / 3. */
  bool is_old_lavapipe =
      basic.vendorID == VK_VENDOR_ID_MESA && basic.apiVersion < VK_MAKE_API_VERSION(0, 1, 4, 0);
  vk->max_allocation_bytes = v11.maxMemoryAllocationSize;
  const VkPhysicalDeviceLimits *limits = &vk->limits;
  VulkanTraits traits = {
      .features = read_features(vk, &v11),
      .unreliable =
          is_old_lavapipe || basic.vendorID == VULKAN_NVIDIA ? VULKAN_BIT(VULKAN_INT64) : 0,
      .vendor = basic.vendorID,
      .subgroup_size = (int)v11.subgroupSize,
      .min_subgroup_size = (int)v13.minSubgroupSize,
      .max_subgroup_size = (int)v13.maxSubgroupSize,
      .max_threads =
          (int)least(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
      .max_bindings = (int)least(limits->maxPerStageDescriptorStorageBuffers, VULKAN_MAX_BINDINGS),
      .local_bytes = limits->maxComputeSharedMemorySize};
  if (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT)
    traits.max_threads = (int)least(traits.max_threads,
                                    (int64_t)v13.maxComputeWorkgroupSubgroups * v11.subgroupSize);
  else
    traits.features &= ~VULKAN_BIT(VULKAN_FULL_SUBGROUPS);
  if (traits.features & VULKAN_BIT(VULKAN_MATRICES))
    traits.matrix_size = largest_matrix(vk);
  count_cores(vk, &traits);
  return traits;
}

/* The process has one instance, which is never destroyed. Each new one would start the driver
 * again, which takes far longer than a compilation, and NVIDIA's crashes if threads do that at
 * once.
 */
bool open_adapter(Adapter *vk, int ordinal, KoptError *error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static Adapter first;
  pthread_mutex_lock(&lock);
  bool started = first.instance || create_instance(&first, error);
  *vk = first;
  bool found = started && choose_device(vk, ordinal, error);
  if (found)
    vk->traits = read_traits(vk);
  pthread_mutex_unlock(&lock);
  return found;
}

bool find_vulkan_traits(int ordinal, VulkanTraits *traits, KoptError *error) {
  Adapter vk = {};
  if (!open_adapter(&vk, ordinal, error))
    return false;
  *traits = vk.traits;
  return true;
}

bool create_logical_device(const Adapter *vk, VkDevice *device, KoptError *error) {
  Features features;
  chain(&features, vk->traits.features);
  const char *names[EXTENSION_COUNT];
  uint32_t name_count = 0;
  for (int i = 0; i < EXTENSION_COUNT; i++)
    if (vk->traits.features & VULKAN_BIT(extensions[i].feature))
      names[name_count++] = extensions[i].name;
  for (int feature = 0; feature < VULKAN_FEATURE_COUNT; feature++)
    *field(&features, feature) = vk->traits.features >> feature & 1;
  features.v12.timelineSemaphore = VK_TRUE;
  /* Vulkan 1.3 has both, and with the first a kernel may use the scope only with the second. */
  features.v12.vulkanMemoryModelDeviceScope = features.v12.vulkanMemoryModel;
  features.local.workgroupMemoryExplicitLayout8BitAccess = VK_TRUE;
  features.local.workgroupMemoryExplicitLayout16BitAccess = VK_TRUE;
  features.v13.subgroupSizeControl = features.v13.computeFullSubgroups;
  VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = vk->family,
                                   .queueCount = 1,
                                   .pQueuePriorities = (float[]){1}};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &features.v10,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue,
                             .enabledExtensionCount = name_count,
                             .ppEnabledExtensionNames = names};
  return vulkan_succeeded(vk->CreateDevice(vk->physical, &info, nullptr, device),
                          "open the Vulkan device", error);
}
