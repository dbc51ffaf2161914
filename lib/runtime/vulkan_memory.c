/* Buffers in the device's own memory, and copies through a staging buffer. Vulkan has no pointers,
 * so an address is made up: the number of an allocation, above an offset into it. */
#include "runtime/vulkan.h"

#include <stdlib.h>
#include <string.h>

enum { OFFSET_BITS = 40, STAGING_BYTES = 16 << 20 };

static int find_memory_type(const Adapter *vk, uint32_t allowed, VkMemoryPropertyFlags wanted) {
  VkPhysicalDeviceMemoryProperties memory;
  vk->GetPhysicalDeviceMemoryProperties(vk->physical, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; type++)
    if (allowed >> type & 1 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
      return (int)type;
  return -1;
}

/* Every device has local memory and coherent memory for buffers. Reading wants it cached too. */
static uint32_t choose_memory_type(const Adapter *vk, uint32_t allowed, bool for_host) {
  if (!for_host)
    return (uint32_t)find_memory_type(vk, allowed, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  VkMemoryPropertyFlags coherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  int cached = find_memory_type(vk, allowed, coherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return (uint32_t)(cached >= 0 ? cached : find_memory_type(vk, allowed, coherent));
}

static VkResult back_with_memory(VulkanDevice *device, Allocation *allocation, bool for_host) {
  const Adapter *vk = &device->vk;
  VkMemoryRequirements needs;
  vk->GetBufferMemoryRequirements(device->handle, allocation->buffer, &needs);
  VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                               .allocationSize = needs.size,
                               .memoryTypeIndex =
                                   choose_memory_type(vk, needs.memoryTypeBits, for_host)};
  VkResult result = vk->AllocateMemory(device->handle, &info, nullptr, &allocation->memory);
  if (!result)
    result = vk->BindBufferMemory(device->handle, allocation->buffer, allocation->memory, 0);
  if (!result && for_host)
    result =
        vk->MapMemory(device->handle, allocation->memory, 0, VK_WHOLE_SIZE, 0, &allocation->mapped);
  return result;
}

bool create_allocation(VulkanDevice *device, size_t bytes, bool for_host, Allocation *allocation,
                       KoptError *error) {
  if (bytes > device->vk.max_allocation_bytes)
    return runtime_error(error, "%zu bytes are more than the device's maxMemoryAllocationSize",
                         bytes);
  /* Padded, because bytes and halves may be read through the word around them. */
  *allocation = (Allocation){.bytes = (bytes + 3) & ~(size_t)3};
  VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                             .size = allocation->bytes,
                             .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkResult result = device->vk.CreateBuffer(device->handle, &info, nullptr, &allocation->buffer);
  if (!result)
    result = back_with_memory(device, allocation, for_host);
  if (result)
    destroy_allocation(device, allocation);
  return vulkan_succeeded(result, "allocate a buffer", error);
}

void destroy_allocation(VulkanDevice *device, Allocation *allocation) {
  device->vk.DestroyBuffer(device->handle, allocation->buffer, nullptr);
  device->vk.FreeMemory(device->handle, allocation->memory, nullptr);
  *allocation = (Allocation){};
}

/* The allocation's number, from 1, or 0 without the memory to list it. */
static uint64_t add_allocation(VulkanDevice *device, Allocation allocation) {
  size_t slot = 0;
  while (slot < device->allocation_count && device->allocations[slot].buffer)
    slot++;
  if (slot == device->allocation_count) {
    Allocation *grown = realloc(device->allocations, (slot + 1) * sizeof allocation);
    if (!grown)
      return 0;
    device->allocations = grown;
    device->allocation_count++;
  }
  device->allocations[slot] = allocation;
  return slot + 1;
}

static Allocation *allocation_at(VulkanDevice *device, uint64_t address) {
  uint64_t slot = (address >> OFFSET_BITS) - 1;
  return slot < device->allocation_count ? &device->allocations[slot] : nullptr;
}

void *allocate_address(VulkanDevice *device, size_t bytes, void **mapped, KoptError *error) {
  Allocation allocation;
  if (!create_allocation(device, bytes, mapped != nullptr, &allocation, error))
    return nullptr;
  if (mapped)
    *mapped = allocation.mapped;
  pthread_mutex_lock(&device->lock);
  uint64_t number = add_allocation(device, allocation);
  pthread_mutex_unlock(&device->lock);
  if (!number) {
    destroy_allocation(device, &allocation);
    runtime_error(error, "out of host memory");
  }
  return (void *)(uintptr_t)(number << OFFSET_BITS); // NOLINT(performance-no-int-to-ptr)
}

void *vulkan_allocate(KoptDevice *device, size_t bytes, KoptError *error) {
  return allocate_address(vulkan_device(device), bytes, nullptr, error);
}

void vulkan_free(KoptDevice *base, void *memory) {
  VulkanDevice *device = vulkan_device(base);
  vulkan_wait(base, nullptr, nullptr);
  pthread_mutex_lock(&device->lock);
  Allocation *allocation = allocation_at(device, (uintptr_t)memory);
  if (allocation)
    destroy_allocation(device, allocation);
  pthread_mutex_unlock(&device->lock);
}

bool find_range(VulkanDevice *device, uint64_t address, VkDescriptorBufferInfo *range,
                KoptError *error) {
  uint64_t offset = address & ((UINT64_C(1) << OFFSET_BITS) - 1);
  pthread_mutex_lock(&device->lock);
  const Allocation *allocation = allocation_at(device, address);
  bool found = allocation && allocation->buffer && offset <= allocation->bytes;
  if (found)
    *range = (VkDescriptorBufferInfo){allocation->buffer, offset, allocation->bytes - offset};
  pthread_mutex_unlock(&device->lock);
  return found || runtime_error(error, "an address is not in the Vulkan device's memory");
}

/* One of `source` and `target` is the host's side of the copy, and the other is NULL. */
static bool stage(VulkanDevice *device, VkDescriptorBufferInfo range, const char *source,
                  char *target, KoptError *error) {
  Allocation *staging = &device->staging;
  if (!staging->buffer && !create_allocation(device, STAGING_BYTES, true, staging, error))
    return false;
  for (size_t done = 0; done < range.range; done += STAGING_BYTES) {
    size_t bytes = range.range - done < STAGING_BYTES ? range.range - done : STAGING_BYTES;
    VkDeviceSize offset = range.offset + done;
    if (source)
      memcpy(staging->mapped, source + done, bytes);
    if (!(source ? copy_and_wait(device, range.buffer, staging->buffer,
                                 (VkBufferCopy){0, offset, bytes}, error)
                 : copy_and_wait(device, staging->buffer, range.buffer,
                                 (VkBufferCopy){offset, 0, bytes}, error)))
      return false;
    if (target)
      memcpy(target + done, staging->mapped, bytes);
  }
  return true;
}

static bool transfer(VulkanDevice *device, const void *address, size_t bytes, const void *source,
                     void *target, KoptError *error) {
  VkDescriptorBufferInfo range = {};
  if (!find_range(device, (uintptr_t)address, &range, error))
    return false;
  if (bytes > range.range)
    return runtime_error(error, "a copy of %zu bytes runs past the end of its allocation", bytes);
  range.range = bytes;
  pthread_mutex_lock(&device->staging_lock);
  bool copied = stage(device, range, source, target, error);
  pthread_mutex_unlock(&device->staging_lock);
  return copied;
}

bool vulkan_upload(KoptDevice *device, void *to, const void *from, size_t bytes, KoptError *error) {
  return transfer(vulkan_device(device), to, bytes, from, nullptr, error);
}

bool vulkan_download(KoptDevice *device, void *, void *to, const void *from, size_t bytes,
                     KoptError *error) {
  return transfer(vulkan_device(device), from, bytes, nullptr, to, error);
}
