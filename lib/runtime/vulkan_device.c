/* The Vulkan driver's table, and the life of a device. */
#include "runtime/vulkan.h"

#include <stdlib.h>

static void close_device(KoptDevice *base) {
  VulkanDevice *device = vulkan_device(base);
  const Adapter *vk = &device->vk;
  if (device->handle) {
    if (device->submitted)
      vulkan_wait(base, nullptr, nullptr);
    destroy_batches(device);
    for (size_t i = 0; i < device->allocation_count; i++)
      destroy_allocation(device, &device->allocations[i]);
    destroy_allocation(device, &device->staging);
    destroy_allocation(device, &device->scalars);
    vk->DestroyPipelineCache(device->handle, device->cache, nullptr);
    vk->DestroySemaphore(device->handle, device->timeline, nullptr);
    vk->DestroyDevice(device->handle, nullptr);
  }
  pthread_mutex_destroy(&device->lock);
  pthread_mutex_destroy(&device->staging_lock);
  free(device->allocations);
  free(device);
}

static const Driver driver = {
    .close = close_device,
    .allocate = vulkan_allocate,
    .free = vulkan_free,
    .upload = vulkan_upload,
    .download = vulkan_download,
    .wait = vulkan_wait,
    .load = vulkan_load,
    .unload = vulkan_unload,
    .begin = vulkan_begin,
    .launch = vulkan_launch,
    .flush = vulkan_flush,
    .end = vulkan_end,
};

static bool start_device(VulkanDevice *device, KoptError *error) {
  const Adapter *vk = &device->vk;
  if (!create_logical_device(vk, &device->handle, error))
    return false;
  vk->GetDeviceQueue(device->handle, vk->family, 0, &device->queue);
  VkSemaphoreTypeCreateInfo timeline = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                        .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphoreCreateInfo semaphore = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                     .pNext = &timeline};
  VkPipelineCacheCreateInfo cache = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  return vulkan_succeeded(
             vk->CreateSemaphore(device->handle, &semaphore, nullptr, &device->timeline),
             "create a semaphore", error) &&
         vulkan_succeeded(vk->CreatePipelineCache(device->handle, &cache, nullptr, &device->cache),
                          "create a pipeline cache", error) &&
         create_allocation(device, VULKAN_MAX_SCALAR_BYTES, false, &device->scalars, error);
}

KoptDevice *open_vulkan_device(int ordinal, KoptError *error) {
  VulkanDevice *device = calloc(1, sizeof *device);
  if (!device) {
    runtime_error(error, "out of host memory");
    return nullptr;
  }
  if (!open_adapter(&device->vk, ordinal, error)) {
    free(device);
    return nullptr;
  }
  device->base = (KoptDevice){&driver, {kDLVulkan, ordinal}};
  pthread_mutex_init(&device->lock, nullptr);
  pthread_mutex_init(&device->staging_lock, nullptr);
  if (start_device(device, error))
    return &device->base;
  close_device(&device->base);
  return nullptr;
}
