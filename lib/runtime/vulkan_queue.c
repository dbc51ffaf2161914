/* A call records all its launches into one batch, and submits that once. A batch is a command
 * buffer with its descriptor pools, and is used again when the timeline has passed its number. */
#include "runtime/vulkan.h"

#include <stdlib.h>

enum { SETS_IN_POOL = 256, MAX_IN_FLIGHT = 16 };

struct Batch {
  Batch *next;
  uint64_t number; /* of its last submission */
  VkCommandPool command_pool;
  VkCommandBuffer commands;
  VkQueryPool timestamps;
  VkDescriptorPool *pools;
  int pool_count, sets_used;
  bool is_recording;
};

static bool wait_for(VulkanDevice *device, uint64_t number, KoptError *error) {
  VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                              .semaphoreCount = 1,
                              .pSemaphores = &device->timeline,
                              .pValues = &number};
  return vulkan_succeeded(device->vk.WaitSemaphores(device->handle, &info, UINT64_MAX),
                          "wait for the device", error);
}

bool vulkan_wait(KoptDevice *base, void *, KoptError *error) {
  VulkanDevice *device = vulkan_device(base);
  pthread_mutex_lock(&device->lock);
  uint64_t last = device->submitted;
  pthread_mutex_unlock(&device->lock);
  return wait_for(device, last, error);
}

/* Batches */

static void destroy_batch(VulkanDevice *device, Batch *batch) {
  const Adapter *vk = &device->vk;
  vk->DestroyCommandPool(device->handle, batch->command_pool, nullptr);
  vk->DestroyQueryPool(device->handle, batch->timestamps, nullptr);
  for (int i = 0; i < batch->pool_count; i++)
    vk->DestroyDescriptorPool(device->handle, batch->pools[i], nullptr);
  free((void *)batch->pools);
  free(batch);
}

void destroy_batches(VulkanDevice *device) {
  while (device->batches) {
    Batch *batch = device->batches;
    device->batches = batch->next;
    destroy_batch(device, batch);
  }
}

static VkResult furnish_batch(VulkanDevice *device, Batch *batch) {
  const Adapter *vk = &device->vk;
  VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .queueFamilyIndex = vk->family};
  VkResult result = vk->CreateCommandPool(device->handle, &pool, nullptr, &batch->command_pool);
  VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandPool = batch->command_pool,
                                          .commandBufferCount = 1};
  if (!result)
    result = vk->AllocateCommandBuffers(device->handle, &commands, &batch->commands);
  VkQueryPoolCreateInfo queries = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = 2};
  return result ? result
                : vk->CreateQueryPool(device->handle, &queries, nullptr, &batch->timestamps);
}

/* The oldest batch if it has finished, or if the host is far enough ahead to wait for it. */
static Batch *reusable_batch(VulkanDevice *device) {
  uint64_t finished = 0;
  device->vk.GetSemaphoreCounterValue(device->handle, device->timeline, &finished);
  pthread_mutex_lock(&device->lock);
  Batch *batch = device->batches;
  if (batch && batch->number > finished && device->submitted - finished < MAX_IN_FLIGHT)
    batch = nullptr;
  if (batch)
    device->batches = batch->next;
  pthread_mutex_unlock(&device->lock);
  return batch;
}

static void give_back(VulkanDevice *device, Batch *batch) {
  batch->next = nullptr;
  pthread_mutex_lock(&device->lock);
  Batch **end = &device->batches;
  while (*end)
    end = &(*end)->next;
  *end = batch;
  pthread_mutex_unlock(&device->lock);
}

static bool start_recording(VulkanDevice *device, Batch *batch, KoptError *error) {
  const Adapter *vk = &device->vk;
  if (!wait_for(device, batch->number, error))
    return false;
  for (int i = 0; i < batch->pool_count; i++)
    vk->ResetDescriptorPool(device->handle, batch->pools[i], 0);
  batch->sets_used = 0;
  VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                   .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  VkResult result = vk->ResetCommandPool(device->handle, batch->command_pool, 0);
  if (!result)
    result = vk->BeginCommandBuffer(batch->commands, &info);
  batch->is_recording = !result;
  return vulkan_succeeded(result, "record commands", error);
}

static Batch *take_batch(VulkanDevice *device, KoptError *error) {
  Batch *batch = reusable_batch(device);
  VkResult result = VK_SUCCESS;
  if (!batch) {
    batch = calloc(1, sizeof *batch);
    result = batch ? furnish_batch(device, batch) : VK_ERROR_OUT_OF_HOST_MEMORY;
  }
  if (vulkan_succeeded(result, "create a command buffer", error) &&
      start_recording(device, batch, error))
    return batch;
  if (batch)
    destroy_batch(device, batch);
  return nullptr;
}

/* Who touches memory. */
typedef enum { KERNELS = 1, COPIES = 2, HOST = 4 } Actors;

static VkPipelineStageFlags stages_of(Actors actors) {
  return (actors & KERNELS ? VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT : 0) |
         (actors & COPIES ? VK_PIPELINE_STAGE_TRANSFER_BIT : 0) |
         (actors & HOST ? VK_PIPELINE_STAGE_HOST_BIT : 0);
}

static VkAccessFlags writes_of(Actors actors) {
  return (actors & KERNELS ? VK_ACCESS_SHADER_WRITE_BIT : 0) |
         (actors & COPIES ? VK_ACCESS_TRANSFER_WRITE_BIT : 0);
}

static VkAccessFlags reads_of(Actors actors) {
  return (actors & KERNELS ? VK_ACCESS_SHADER_READ_BIT : 0) |
         (actors & COPIES ? VK_ACCESS_TRANSFER_READ_BIT : 0) |
         (actors & HOST ? VK_ACCESS_HOST_READ_BIT : 0);
}

static void order(VulkanDevice *device, Batch *batch, Actors earlier, Actors later) {
  VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                             .srcAccessMask = writes_of(earlier),
                             .dstAccessMask = reads_of(later) | writes_of(later)};
  device->vk.CmdPipelineBarrier(batch->commands, stages_of(earlier), stages_of(later), 0, 1,
                                &barrier, 0, nullptr, 0, nullptr);
}

/* Each submission ends with a barrier, so the next one may start with anything. */
static bool submit(VulkanDevice *device, Batch *batch, KoptError *error) {
  order(device, batch, KERNELS | COPIES, KERNELS | COPIES | HOST);
  batch->is_recording = false;
  VkResult result = device->vk.EndCommandBuffer(batch->commands);
  pthread_mutex_lock(&device->lock);
  uint64_t number = device->submitted + 1;
  VkTimelineSemaphoreSubmitInfo timeline = {.sType =
                                                VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                            .signalSemaphoreValueCount = 1,
                                            .pSignalSemaphoreValues = &number};
  VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                       .pNext = &timeline,
                       .commandBufferCount = 1,
                       .pCommandBuffers = &batch->commands,
                       .signalSemaphoreCount = 1,
                       .pSignalSemaphores = &device->timeline};
  if (!result)
    result = device->vk.QueueSubmit(device->queue, 1, &info, VK_NULL_HANDLE);
  if (!result)
    device->submitted = batch->number = number;
  pthread_mutex_unlock(&device->lock);
  return vulkan_succeeded(result, "submit commands", error);
}

bool copy_and_wait(VulkanDevice *device, VkBuffer to, VkBuffer from, VkBufferCopy region,
                   KoptError *error) {
  Batch *batch = take_batch(device, error);
  if (!batch)
    return false;
  device->vk.CmdCopyBuffer(batch->commands, from, to, 1, &region);
  bool copied = submit(device, batch, error) && wait_for(device, batch->number, error);
  give_back(device, batch);
  return copied;
}

/* Launches */

static VkResult add_pool(VulkanDevice *device, Batch *batch) {
  VkDescriptorPool *pools = (VkDescriptorPool *)realloc(
      (void *)batch->pools, (size_t)(batch->pool_count + 1) * sizeof(VkDescriptorPool));
  if (!pools)
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  batch->pools = pools;
  VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                               SETS_IN_POOL * VULKAN_MAX_BINDINGS};
  VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                     .maxSets = SETS_IN_POOL,
                                     .poolSizeCount = 1,
                                     .pPoolSizes = &size};
  VkResult result =
      device->vk.CreateDescriptorPool(device->handle, &info, nullptr, &pools[batch->pool_count]);
  batch->pool_count += !result;
  return result;
}

static VkResult bind(VulkanDevice *device, Batch *batch, const Pipeline *pipeline,
                     const VkDescriptorBufferInfo *ranges, int count) {
  const Adapter *vk = &device->vk;
  int pool = batch->sets_used / SETS_IN_POOL;
  VkResult result = pool < batch->pool_count ? VK_SUCCESS : add_pool(device, batch);
  if (result)
    return result;
  VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                      .descriptorPool = batch->pools[pool],
                                      .descriptorSetCount = 1,
                                      .pSetLayouts = &pipeline->bindings};
  VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                .descriptorCount = (uint32_t)count,
                                .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                .pBufferInfo = ranges};
  result = vk->AllocateDescriptorSets(device->handle, &info, &write.dstSet);
  if (result)
    return result;
  batch->sets_used++;
  vk->UpdateDescriptorSets(device->handle, count > 0, &write, 0, nullptr);
  vk->CmdBindPipeline(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->pipeline);
  vk->CmdBindDescriptorSets(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1,
                            &write.dstSet, 0, nullptr);
  return VK_SUCCESS;
}

static VkDescriptorBufferInfo whole(const Allocation *allocation) {
  return (VkDescriptorBufferInfo){allocation->buffer, 0, allocation->bytes};
}

static bool range_to_bind(VulkanDevice *device, uint64_t address, bool may_be_large,
                          VkDescriptorBufferInfo *range, KoptError *error) {
  const VkPhysicalDeviceLimits *limits = &device->vk.limits;
  *range = (VkDescriptorBufferInfo){};
  if (address && !find_range(device, address, range, error))
    return false;
  if (range->range == 0) /* an empty tensor is never touched, but something must be bound */
    *range = whole(&device->scalars);
  if (range->offset % limits->minStorageBufferOffsetAlignment)
    return runtime_error(error,
                         "a tensor's address is not a multiple of the device's "
                         "minStorageBufferOffsetAlignment, %d",
                         (int)limits->minStorageBufferOffsetAlignment);
  if (range->range <= limits->maxStorageBufferRange)
    return true;
  range->range = limits->maxStorageBufferRange;
  return !may_be_large ||
         runtime_error(error, "a buffer is larger than the device's maxStorageBufferRange, %u",
                       limits->maxStorageBufferRange);
}

static void pass_scalars(VulkanDevice *device, Batch *batch, const Pipeline *pipeline,
                         const uint64_t *scalars, int count) {
  const Adapter *vk = &device->vk;
  uint32_t bytes = 8 * (uint32_t)count;
  if (vulkan_spills_scalars(count)) {
    order(device, batch, KERNELS | COPIES, COPIES);
    vk->CmdUpdateBuffer(batch->commands, device->scalars.buffer, 0, bytes, scalars);
    order(device, batch, COPIES, KERNELS);
  } else if (count) {
    vk->CmdPushConstants(batch->commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 8, bytes,
                         scalars);
  }
}

/* A grid past the device's limit is several dispatches, with no barrier between them. */
static void dispatch(VulkanDevice *device, Batch *batch, const Pipeline *pipeline, uint64_t count) {
  const Adapter *vk = &device->vk;
  uint64_t most = vk->limits.maxComputeWorkGroupCount[0];
  for (uint64_t first = 0; first < count; first += most) {
    vk->CmdPushConstants(batch->commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         sizeof first, &first);
    vk->CmdDispatch(batch->commands, (uint32_t)(count - first < most ? count - first : most), 1, 1);
  }
}

bool vulkan_launch(Queue *queue, KoptInstance *instance, int kernel, int64_t workgroups,
                   const uint64_t *arguments, KoptError *error) {
  VulkanDevice *device = vulkan_device(queue->device);
  Batch *batch = queue->state[0].pointer;
  const KernelInfo *info = &instance->artifact->kernels[kernel];
  const VulkanCode *code = info->code;
  const Pipeline *pipeline = (const Pipeline *)instance->kernels + kernel;
  if (workgroups > INT32_MAX)
    return runtime_error(error, "kernel %s has more than 2^31 workgroups", info->name);
  VkDescriptorBufferInfo ranges[VULKAN_MAX_BINDINGS + 1];
  for (int i = 0; i < info->buffer_count; i++)
    if (!range_to_bind(device, arguments[i], code->large_buffers >> i & 1, &ranges[i], error))
      return false;
  ranges[info->buffer_count] = whole(&device->scalars);
  if (batch->sets_used)
    order(device, batch, KERNELS, KERNELS);
  if (!vulkan_succeeded(bind(device, batch, pipeline, ranges, binding_count(info)),
                        "bind a kernel's buffers", error))
    return false;
  pass_scalars(device, batch, pipeline, arguments + info->buffer_count, info->scalar_count);
  dispatch(device, batch, pipeline, (uint64_t)workgroups);
  return true;
}

/* Calls */

static void stamp(VulkanDevice *device, Batch *batch, uint32_t query) {
  device->vk.CmdWriteTimestamp(batch->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                               batch->timestamps, query);
}

static bool read_time(VulkanDevice *device, Batch *batch, double *seconds, KoptError *error) {
  const Adapter *vk = &device->vk;
  uint64_t ticks[2] = {};
  VkResult result = vk->GetQueryPoolResults(device->handle, batch->timestamps, 0, 2, sizeof ticks,
                                            ticks, sizeof ticks[0], VK_QUERY_RESULT_64_BIT);
  uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - vk->timestamp_bits));
  *seconds = (double)elapsed * vk->limits.timestampPeriod * 1e-9;
  return vulkan_succeeded(result, "read the device's clock", error);
}

bool vulkan_begin(Queue *queue, KoptError *error) {
  VulkanDevice *device = vulkan_device(queue->device);
  if (queue->seconds && !device->vk.timestamp_bits)
    return runtime_error(error, "the Vulkan device has no timestamps (timestampValidBits is 0)");
  Batch *batch = queue->state[0].pointer = take_batch(device, error);
  if (batch && queue->seconds) {
    device->vk.CmdResetQueryPool(batch->commands, batch->timestamps, 0, 2);
    stamp(device, batch, 0);
  }
  return batch != nullptr;
}

bool vulkan_flush(Queue *queue, KoptError *error) {
  VulkanDevice *device = vulkan_device(queue->device);
  Batch *batch = queue->state[0].pointer;
  return batch->is_recording && submit(device, batch, error) &&
         start_recording(device, batch, error);
}

bool vulkan_end(Queue *queue, KoptError *error) {
  VulkanDevice *device = vulkan_device(queue->device);
  Batch *batch = queue->state[0].pointer;
  if (batch->is_recording && queue->seconds)
    stamp(device, batch, 1);
  bool ended = batch->is_recording && submit(device, batch, error);
  if (ended && queue->seconds)
    ended =
        wait_for(device, batch->number, error) && read_time(device, batch, queue->seconds, error);
  give_back(device, batch);
  return ended;
}
