/* An artifact's kernels become compute pipelines. The artifact may have been compiled for another
 * device, so each kernel's needs are checked first, and refused by Vulkan's name for them. */
#include "runtime/vulkan.h"

#include <stdlib.h>

static bool has_full_subgroups(const VulkanCode *code) {
  return code->features & VULKAN_BIT(VULKAN_FULL_SUBGROUPS);
}

/* NULL if the device has all that the kernel needs. */
static const char *what_is_lacking(const VulkanTraits *traits, const KernelInfo *kernel) {
  const VulkanCode *code = kernel->code;
  uint32_t lacking = code->features & ~traits->features;
  int lanes = (int)code->subgroup_size;
  if (lacking)
    return vulkan_feature_name((VulkanFeature)__builtin_ctz(lacking));
  if (has_full_subgroups(code)
          ? lanes < traits->min_subgroup_size || lanes > traits->max_subgroup_size
          : lanes > traits->min_subgroup_size)
    return "another subgroupSize";
  if (kernel->threads > traits->max_threads)
    return "a larger maxComputeWorkGroupInvocations";
  if (kernel->local_bytes > traits->local_bytes)
    return "a larger maxComputeSharedMemorySize";
  if (binding_count(kernel) > traits->max_bindings)
    return "a larger maxPerStageDescriptorStorageBuffers";
  return nullptr;
}

static VkResult create_layout(VulkanDevice *device, const KernelInfo *kernel, Pipeline *pipeline) {
  VkDescriptorSetLayoutBinding bindings[VULKAN_MAX_BINDINGS];
  for (int i = 0; i < binding_count(kernel); i++)
    bindings[i] = (VkDescriptorSetLayoutBinding){(uint32_t)i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                 VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  VkDescriptorSetLayoutCreateInfo set = {.sType =
                                             VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                         .bindingCount = (uint32_t)binding_count(kernel),
                                         .pBindings = bindings};
  VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, VULKAN_PUSH_BYTES};
  VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .setLayoutCount = 1,
                                       .pSetLayouts = &pipeline->bindings,
                                       .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &pushed};
  const Adapter *vk = &device->vk;
  VkResult result =
      vk->CreateDescriptorSetLayout(device->handle, &set, nullptr, &pipeline->bindings);
  return result ? result
                : vk->CreatePipelineLayout(device->handle, &layout, nullptr, &pipeline->layout);
}

static VkResult compile(VulkanDevice *device, const KernelInfo *kernel, Pipeline *pipeline) {
  const Adapter *vk = &device->vk;
  const VulkanCode *code = kernel->code;
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = kernel->name},
      .layout = pipeline->layout};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo lanes = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = code->subgroup_size};
  if (has_full_subgroups(code)) {
    info.stage.pNext = &lanes;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkShaderModuleCreateInfo module = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = (size_t)kernel->code_bytes - sizeof *code,
                                     .pCode = code->spirv};
  VkResult result = vk->CreateShaderModule(device->handle, &module, nullptr, &info.stage.module);
  if (result)
    return result;
  result = vk->CreateComputePipelines(device->handle, device->cache, 1, &info, nullptr,
                                      &pipeline->pipeline);
  vk->DestroyShaderModule(device->handle, info.stage.module, nullptr);
  return result;
}

static bool load_kernel(KoptInstance *instance, int number, KoptError *error) {
  VulkanDevice *device = vulkan_device(instance->device);
  const KernelInfo *kernel = &instance->artifact->kernels[number];
  Pipeline *pipeline = (Pipeline *)instance->kernels + number;
  const char *lacking = what_is_lacking(&device->vk.traits, kernel);
  if (lacking)
    return runtime_error(error, "kernel %s needs a Vulkan device with %s", kernel->name, lacking);
  return vulkan_succeeded(create_layout(device, kernel, pipeline), "lay out a pipeline", error) &&
         vulkan_succeeded(compile(device, kernel, pipeline), "compile a pipeline", error);
}

static bool add_status(KoptInstance *instance, KoptError *error) {
  void *mapped = nullptr;
  instance->status_address =
      allocate_address(vulkan_device(instance->device), sizeof(int32_t), &mapped, error);
  if (!instance->status_address)
    return false;
  instance->status = mapped;
  *instance->status = 0;
  return true;
}

bool vulkan_load(KoptInstance *instance, KoptError *error) {
  const KoptArtifact *artifact = instance->artifact;
  Pipeline *pipelines = calloc((size_t)artifact->kernel_count + 1, sizeof *pipelines);
  if (!pipelines)
    return runtime_error(error, "out of host memory");
  instance->kernels = pipelines;
  bool loaded = (!artifact->message_count || add_status(instance, error)) &&
                load_each_kernel(instance, load_kernel, error);
  if (!loaded)
    vulkan_unload(instance);
  return loaded;
}

void vulkan_unload(KoptInstance *instance) {
  VulkanDevice *device = vulkan_device(instance->device);
  const Adapter *vk = &device->vk;
  Pipeline *pipelines = instance->kernels;
  vulkan_wait(instance->device, nullptr, nullptr);
  for (int i = 0; i < instance->artifact->kernel_count; i++) {
    vk->DestroyPipeline(device->handle, pipelines[i].pipeline, nullptr);
    vk->DestroyPipelineLayout(device->handle, pipelines[i].layout, nullptr);
    vk->DestroyDescriptorSetLayout(device->handle, pipelines[i].bindings, nullptr);
  }
  free(pipelines);
  if (instance->status_address)
    vulkan_free(instance->device, instance->status_address);
}
