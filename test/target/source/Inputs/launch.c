/* Someone else's runtime: `launch MANIFEST SPIRV FUNCTION EXTENT` runs a function of f32 tensors
 * with nothing of kopt's but its manifest. Dynamic extents are EXTENT, element i of each argument
 * is i % 7, and the results are printed. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define MUST(condition)                                                                            \
  ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define EACH(i, array) for (size_t i = 0; i < json_array_size(array); i++)

/* Everything lives in one buffer, which the host can see. */
enum { HEAP_BYTES = 1 << 24, MOST = 64 };

typedef struct {
  VkDevice device;
  VkBuffer heap;
  char *mapped;
  size_t used;
  VkShaderModule shader;
  VkDescriptorPool pool;
  VkCommandBuffer commands;
  json_t *manifest, *function, *values;
  json_int_t extent;
  size_t arguments[MOST], results[MOST], result_counts[MOST], workspace, constants;
} Run;

static json_t *get(json_t *object, const char *key) { return json_object_get(object, key); }
static json_t *at(json_t *object, const char *key, size_t i) {
  return json_array_get(get(object, key), i);
}
static int is(json_t *object, const char *key, const char *text) {
  return !strcmp(json_string_value(get(object, key)), text);
}

static json_int_t value_of(Run *run, json_t *value) {
  if (json_is_string(value))
    value = get(run->values, json_string_value(value));
  MUST(json_is_integer(value));
  return json_integer_value(value);
}

static size_t reserve(Run *run, size_t bytes) {
  size_t offset = run->used;
  run->used += (bytes + 255) / 256 * 256;
  MUST(run->used < HEAP_BYTES);
  return offset;
}

static void open_device(Run *run) {
  VkInstance instance;
  VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_2};
  MUST(!vkCreateInstance(
      &(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application},
      nullptr, &instance));
  VkPhysicalDevice physical;
  MUST(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) >= 0);
  VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
  MUST(!vkCreateDevice(physical,
                       &(VkDeviceCreateInfo){TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1,
                                             .pQueueCreateInfos = &queue},
                       nullptr, &run->device));

  VkPhysicalDeviceMemoryProperties types;
  vkGetPhysicalDeviceMemoryProperties(physical, &types);
  VkMemoryAllocateInfo allocation = {TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = HEAP_BYTES};
  while (!(types.memoryTypes[allocation.memoryTypeIndex].propertyFlags &
           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
    allocation.memoryTypeIndex++;
  VkDeviceMemory memory;
  MUST(!vkAllocateMemory(run->device, &allocation, nullptr, &memory));
  MUST(!vkCreateBuffer(run->device,
                       &(VkBufferCreateInfo){TYPE(BUFFER_CREATE_INFO), .size = HEAP_BYTES,
                                             .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT},
                       nullptr, &run->heap));
  MUST(!vkBindBufferMemory(run->device, run->heap, memory, 0));
  MUST(!vkMapMemory(run->device, memory, 0, HEAP_BYTES, 0, (void **)&run->mapped));
}

static void start_commands(Run *run, const char *spirv_path) {
  static uint32_t words[1 << 20];
  FILE *file = fopen(spirv_path, "rb");
  MUST(file);
  VkShaderModuleCreateInfo shader = {TYPE(SHADER_MODULE_CREATE_INFO), .pCode = words,
                                     .codeSize = fread(words, 1, sizeof words, file)};
  fclose(file);
  MUST(!vkCreateShaderModule(run->device, &shader, nullptr, &run->shader));
  VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MOST * MOST};
  VkDescriptorPoolCreateInfo pool = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = MOST,
                                     .poolSizeCount = 1, .pPoolSizes = &size};
  MUST(!vkCreateDescriptorPool(run->device, &pool, nullptr, &run->pool));
  VkCommandBufferAllocateInfo commands = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO),
                                          .commandBufferCount = 1};
  MUST(!vkCreateCommandPool(run->device, &(VkCommandPoolCreateInfo){TYPE(COMMAND_POOL_CREATE_INFO)},
                            nullptr, &commands.commandPool));
  MUST(!vkAllocateCommandBuffers(run->device, &commands, &run->commands));
  MUST(!vkBeginCommandBuffer(run->commands,
                             &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)}));
}

static size_t offset_of(Run *run, json_t *buffer) {
  if (is(buffer, "in", "argument"))
    return run->arguments[value_of(run, get(buffer, "index"))];
  if (is(buffer, "in", "result"))
    return run->results[value_of(run, get(buffer, "index"))];
  MUST(is(buffer, "in", "workspace") || is(buffer, "in", "constants"));
  return (is(buffer, "in", "workspace") ? run->workspace : run->constants) +
         (size_t)value_of(run, get(buffer, "offset"));
}

static VkPipelineLayout bind_buffers(Run *run, json_t *buffers) {
  VkDescriptorSetLayoutBinding bindings[MOST];
  VkDescriptorBufferInfo ranges[MOST];
  uint32_t count = (uint32_t)json_array_size(buffers);
  EACH (i, buffers) {
    bindings[i] = (VkDescriptorSetLayoutBinding){(uint32_t)i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                 VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
    ranges[i] = (VkDescriptorBufferInfo){run->heap, offset_of(run, json_array_get(buffers, i)),
                                         VK_WHOLE_SIZE};
  }
  VkDescriptorSetLayout set;
  VkDescriptorSetLayoutCreateInfo set_info = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
                                              .bindingCount = count, .pBindings = bindings};
  MUST(!vkCreateDescriptorSetLayout(run->device, &set_info, nullptr, &set));
  VkPipelineLayout layout;
  VkPipelineLayoutCreateInfo layout_info = {
      TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &set,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, 128}};
  MUST(!vkCreatePipelineLayout(run->device, &layout_info, nullptr, &layout));
  VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), .descriptorCount = count,
                                .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                .pBufferInfo = ranges};
  VkDescriptorSetAllocateInfo allocation = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO),
                                            .descriptorPool = run->pool, .descriptorSetCount = 1,
                                            .pSetLayouts = &set};
  MUST(!vkAllocateDescriptorSets(run->device, &allocation, &write.dstSet));
  vkUpdateDescriptorSets(run->device, 1, &write, 0, nullptr);
  vkCmdBindDescriptorSets(run->commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1,
                          &write.dstSet, 0, nullptr);
  return layout;
}

static void launch(Run *run, json_t *step) {
  json_t *kernel = at(run->manifest, "kernels", (size_t)value_of(run, get(step, "kernel")));
  VkComputePipelineCreateInfo info = {
      TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = bind_buffers(run, get(step, "buffers")),
      .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = run->shader, .pName = json_string_value(get(kernel, "name"))}};
  VkPipeline pipeline;
  MUST(!vkCreateComputePipelines(run->device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
  vkCmdBindPipeline(run->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  int64_t slots[16] = {};
  MUST(!get(kernel, "scalar_binding"));
  EACH (i, get(step, "scalars"))
    slots[1 + i] = value_of(run, at(step, "scalars", i));
  vkCmdPushConstants(run->commands, info.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 128, slots);
  vkCmdDispatch(run->commands, (uint32_t)value_of(run, get(step, "workgroups")), 1, 1);
  VkMemoryBarrier barrier = {TYPE(MEMORY_BARRIER), .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                             .dstAccessMask =
                                 VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(run->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                       VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       &barrier, 0, nullptr, 0, nullptr);
}

/* Sizes are never negative here, so each kind of division is the same. */
static json_int_t evaluate(Run *run, json_t *step) {
  if (is(step, "op", "tensor.dim"))
    return run->extent;
  json_int_t x[3] = {};
  EACH (i, get(step, "operands"))
    x[i] = value_of(run, at(step, "operands", i));
  const char *op = json_string_value(get(step, "op"));
  if (is(step, "op", "arith.cmpi")) {
    const char *test = json_string_value(get(step, "predicate"));
    int holds = x[0] == x[1] ? strchr(test, 'e') != nullptr
                             : strchr(test, x[0] < x[1] ? 'l' : 'g') != nullptr;
    return is(step, "predicate", "ne") ? x[0] != x[1] : holds;
  }
  if (strstr(op, "ceildiv"))
    return (x[0] + x[1] - 1) / x[1];
  if (strstr(op, "div"))
    return x[0] / x[1];
  if (strstr(op, "rem"))
    return x[0] % x[1];
  if (strstr(op, "add"))
    return x[0] + x[1];
  if (strstr(op, "sub"))
    return x[0] - x[1];
  if (strstr(op, "mul"))
    return x[0] * x[1];
  if (strstr(op, "and"))
    return x[0] & x[1];
  if (strstr(op, ".or"))
    return x[0] | x[1];
  if (strstr(op, "shl"))
    return x[0] << x[1];
  if (strstr(op, "shr"))
    return x[0] >> x[1];
  if (strstr(op, "min"))
    return x[0] < x[1] ? x[0] : x[1];
  if (strstr(op, "max"))
    return x[0] > x[1] ? x[0] : x[1];
  if (strstr(op, "select"))
    return x[0] ? x[1] : x[2];
  MUST(strstr(op, "index_cast"));
  return x[0];
}

/* `sizes` has the dynamic extents of a result, and is NULL for an argument. */
static size_t count_of(Run *run, json_t *tensor, json_t *sizes) {
  size_t count = 1;
  size_t next = 0;
  MUST(is(tensor, "element", "f32"));
  EACH (axis, get(tensor, "shape")) {
    json_t *extent = at(tensor, "shape", axis);
    if (json_is_null(extent))
      extent = json_array_get(sizes, next++);
    count *= (size_t)(extent ? value_of(run, extent) : run->extent);
  }
  return count;
}

static void take_step(Run *run, json_t *step) {
  if (is(step, "op", "launch")) {
    launch(run, step);
  } else if (is(step, "op", "scf.if")) {
    json_t *region = at(step, "regions", !value_of(run, at(step, "operands", 0)));
    MUST(!at(step, "results", 0));
    EACH (i, get(region, "steps"))
      take_step(run, at(region, "steps", i));
  } else if (is(step, "op", "workspace")) {
    run->workspace = reserve(run, (size_t)value_of(run, get(step, "bytes")));
  } else if (is(step, "op", "result")) {
    size_t i = (size_t)value_of(run, get(step, "index"));
    run->result_counts[i] = count_of(run, at(run->function, "results", i), get(step, "sizes"));
    run->results[i] = reserve(run, 4 * run->result_counts[i]);
  } else if (is(step, "op", "cf.assert")) {
    MUST(value_of(run, at(step, "operands", 0)));
  } else {
    json_object_set_new(run->values, json_string_value(at(step, "results", 0)),
                        json_integer(evaluate(run, step)));
  }
}

static void fill_inputs(Run *run) {
  EACH (i, get(run->function, "arguments")) {
    size_t count = count_of(run, at(run->function, "arguments", i), nullptr);
    run->arguments[i] = reserve(run, 4 * count);
    for (size_t j = 0; j < count; j++)
      ((float *)(run->mapped + run->arguments[i]))[j] = (float)(j % 7);
  }
  json_t *constants = get(run->manifest, "constants");
  const char *hex = json_string_value(get(constants, "hex"));
  run->constants = reserve(run, strlen(hex) / 2);
  for (size_t i = 0; hex[2 * i]; i++)
    run->mapped[run->constants + i] =
        (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, nullptr, 16);
}

int main(int count, char **arguments) {
  MUST(count == 5);
  Run run = {.manifest = json_load_file(arguments[1], 0, nullptr),
             .values = json_object(),
             .extent = strtol(arguments[4], nullptr, 10)};
  EACH (i, get(run.manifest, "functions"))
    if (is(at(run.manifest, "functions", i), "name", arguments[3]))
      run.function = at(run.manifest, "functions", i);
  MUST(run.function);
  open_device(&run);
  start_commands(&run, arguments[2]);
  fill_inputs(&run);
  EACH (i, get(run.function, "steps"))
    take_step(&run, at(run.function, "steps", i));

  VkQueue queue;
  vkGetDeviceQueue(run.device, 0, 0, &queue);
  VkSubmitInfo submission = {TYPE(SUBMIT_INFO), .commandBufferCount = 1,
                             .pCommandBuffers = &run.commands};
  MUST(!vkEndCommandBuffer(run.commands) && !vkQueueSubmit(queue, 1, &submission, VK_NULL_HANDLE) &&
       !vkQueueWaitIdle(queue));
  EACH (i, get(run.function, "results")) {
    for (size_t j = 0; j < run.result_counts[i]; j++)
      printf("%s%.9g", j ? " " : "", ((float *)(run.mapped + run.results[i]))[j]);
    printf("\n");
  }
  return 0;
}
