/* An NVIDIA card as a device. Everything happens in the card's primary context, which CUDA's
 * runtime and PyTorch use too, and which is current only for the length of each operation. A call
 * does nothing but launch kernels on the caller's stream, so a graph can capture it. The status
 * word is in pinned host memory, where the host reads it without a copy. */
#include "runtime/cuda_driver.h"
#include "runtime/device.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
  JIT_ERROR_LOG = 5,
  JIT_ERROR_LOG_BYTES = 6,
  FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8,
  HOST_MEMORY_MAPPED = 2,
  LAUNCH_BEFORE_LAST_ENDS = 6,
};

typedef struct {
  KoptDevice base;
  Cuda cuda;
  void *context;
} CudaDevice;

typedef struct {
  void *function;
  void *library, *module; /* NULL if they are those of the kernel before */
  bool overlaps;
  char log[512]; /* the library may write here for as long as it is loaded */
} CudaKernel;

static const Cuda *cuda_of(KoptDevice *device) { return &((CudaDevice *)device)->cuda; }

/* If this fails, so does whatever follows, which reports it. */
static const Cuda *enter(KoptDevice *device) {
  cuda_of(device)->context_push(((CudaDevice *)device)->context);
  return cuda_of(device);
}

static bool leave(const Cuda *cuda, bool ok) {
  void *context;
  cuda->context_pop(&context);
  return ok;
}

/* Memory */

static void *cuda_allocate(KoptDevice *device, size_t bytes, KoptError *error) {
  const Cuda *cuda = enter(device);
  void *memory;
  int result = cuda->allocate(&memory, bytes);
  return leave(cuda, cuda_check(cuda, result, "allocating device memory", error)) ? memory
                                                                                  : nullptr;
}

static void cuda_free(KoptDevice *device, void *memory) {
  const Cuda *cuda = enter(device);
  leave(cuda, cuda->free(memory) == 0);
}

static bool finish_stream(const Cuda *cuda, void *stream, KoptError *error) {
  return cuda_check(cuda, cuda->stream_wait(stream), "waiting for the device", error);
}

static bool cuda_upload(KoptDevice *device, void *to, const void *from, size_t bytes,
                        KoptError *error) {
  const Cuda *cuda = enter(device);
  return leave(cuda, cuda_check(cuda, cuda->upload(to, from, bytes, nullptr), "uploading", error) &&
                         finish_stream(cuda, nullptr, error));
}

static bool cuda_download(KoptDevice *device, void *stream, void *to, const void *from,
                          size_t bytes, KoptError *error) {
  const Cuda *cuda = enter(device);
  int result = cuda->download(to, from, bytes, stream);
  return leave(cuda, cuda_check(cuda, result, "downloading", error) &&
                         finish_stream(cuda, stream, error));
}

static bool cuda_wait(KoptDevice *device, void *stream, KoptError *error) {
  const Cuda *cuda = enter(device);
  return leave(cuda, finish_stream(cuda, stream, error));
}

/* Kernels */

/* The driver compiles libraries side by side, but plain modules one at a time. */
static bool load_module(const Cuda *cuda, const KoptArtifact *artifact, const void *code,
                        CudaKernel *kernel, KoptError *error) {
  int options[] = {JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES};
  void *values[] = {kernel->log, (void *)(uintptr_t)(sizeof kernel->log - 1)};
  int result = cuda->library_load(&kernel->library, code, options, values, 2, nullptr, nullptr, 0);
  if (result == 0)
    result = cuda->library_module(&kernel->module, kernel->library);
  else
    kernel->library = nullptr;
  KoptError cause;
  return cuda_check(cuda, result, "loading", &cause) ||
         runtime_error(error, "cannot load code for %s: %s%s%s", artifact->target, cause.message,
                       *kernel->log ? "\n" : "", kernel->log);
}

static bool find_kernel(const Cuda *cuda, const KernelInfo *info, void *module, void **function,
                        KoptError *error) {
  int result = cuda->module_function(function, module, info->name);
  if (!cuda_check(cuda, result, "finding a kernel", error))
    return false;
  result = cuda->function_set(*function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, info->local_bytes);
  return cuda_check(cuda, result, "reserving a kernel's shared memory", error);
}

/* The first of the kernels that share a module loads it. */
static bool load_first_of_module(KoptInstance *instance, int i, KoptError *error) {
  const KernelInfo *infos = instance->artifact->kernels;
  if (i > 0 && infos[i].code == infos[i - 1].code)
    return true;
  CudaKernel *kernels = instance->kernels;
  const Cuda *cuda = enter(instance->device);
  return leave(cuda, load_module(cuda, instance->artifact, infos[i].code, &kernels[i], error));
}

static bool load_kernels(const Cuda *cuda, KoptInstance *instance, KoptError *error) {
  const KoptArtifact *artifact = instance->artifact;
  CudaKernel *kernels = calloc((size_t)artifact->kernel_count + 1, sizeof *kernels);
  instance->kernels = kernels;
  if (!kernels)
    return runtime_error(error, "out of memory");
  bool loaded = load_each_kernel(instance, load_first_of_module, error);
  void *module = nullptr;
  for (int i = 0; loaded && i < artifact->kernel_count; i++) {
    module = kernels[i].module ? kernels[i].module : module;
    const KernelInfo *info = &artifact->kernels[i];
    kernels[i].overlaps = kernels[i].module
                              ? memmem(info->code, (size_t)info->code_bytes, WAIT_FOR_LAST_KERNEL,
                                       sizeof WAIT_FOR_LAST_KERNEL - 1) != nullptr
                              : kernels[i - 1].overlaps;
    loaded = find_kernel(cuda, &artifact->kernels[i], module, &kernels[i].function, error);
  }
  return loaded;
}

static bool allocate_status(const Cuda *cuda, KoptInstance *instance, KoptError *error) {
  const char *doing = "allocating the status word";
  void *word;
  if (!cuda_check(cuda, cuda->host_allocate(&word, sizeof(int32_t), HOST_MEMORY_MAPPED), doing,
                  error))
    return false;
  instance->status = word;
  *instance->status = 0;
  return cuda_check(cuda, cuda->host_address(&instance->status_address, word, 0), doing, error);
}

static void cuda_unload(KoptInstance *instance) {
  const Cuda *cuda = enter(instance->device);
  CudaKernel *kernels = instance->kernels;
  for (int i = 0; kernels && i < instance->artifact->kernel_count; i++)
    if (kernels[i].library)
      cuda->library_unload(kernels[i].library);
  if (instance->status)
    cuda->host_free((void *)instance->status);
  free(kernels);
  leave(cuda, true);
}

static bool cuda_load(KoptInstance *instance, KoptError *error) {
  const Cuda *cuda = enter(instance->device);
  bool loaded = load_kernels(cuda, instance, error) &&
                (!instance->artifact->message_count || allocate_status(cuda, instance, error));
  if (!loaded)
    cuda_unload(instance);
  return leave(cuda, loaded);
}

/* Queues. The context stays current from `begin` to `end`. A timed queue keeps two events. */

enum { START_EVENT, END_EVENT };

static void destroy_events(const Cuda *cuda, Queue *queue) {
  for (int i = START_EVENT; i <= END_EVENT; i++)
    if (queue->state[i].pointer)
      cuda->event_destroy(queue->state[i].pointer);
}

static bool start_timing(const Cuda *cuda, Queue *queue, KoptError *error) {
  int result = cuda->event_create(&queue->state[START_EVENT].pointer, 0);
  if (result == 0)
    result = cuda->event_create(&queue->state[END_EVENT].pointer, 0);
  if (result == 0)
    result = cuda->event_record(queue->state[START_EVENT].pointer, queue->options->stream);
  if (result != 0)
    destroy_events(cuda, queue);
  return cuda_check(cuda, result, "timing", error);
}

static bool finish_timing(const Cuda *cuda, Queue *queue, KoptError *error) {
  void *start = queue->state[START_EVENT].pointer, *end = queue->state[END_EVENT].pointer;
  float milliseconds = 0;
  int result = cuda->event_record(end, queue->options->stream);
  if (result == 0)
    result = cuda->event_wait(end);
  if (result == 0)
    result = cuda->event_elapsed(&milliseconds, start, end);
  destroy_events(cuda, queue);
  *queue->seconds = 1e-3 * milliseconds;
  return cuda_check(cuda, result, "timing", error);
}

static bool cuda_begin(Queue *queue, KoptError *error) {
  const Cuda *cuda = enter(queue->device);
  return !queue->seconds || start_timing(cuda, queue, error) || leave(cuda, false);
}

static uint64_t size_in(int64_t size, const uint64_t *arguments) {
  size = size < 0 ? (int64_t)arguments[-1 - size] : size;
  return size < 0 ? 0 : (uint64_t)size;
}

/* The driver takes no empty grid. The kernel stays outside one, whatever it is told here. */
static bool encode_map(const Cuda *cuda, const TileMap *map, const uint64_t *arguments,
                       void *encoded, KoptError *error) {
  enum { LONGEST = 1 << 30, PROMOTE_TO_128_BYTES = 2 };
  uint64_t bytes = (uint64_t)map->element_bytes;
  uint64_t extents[] = {size_in(map->width, arguments), size_in(map->height, arguments),
                        (uint64_t)map->units};
  if (extents[0] > LONGEST || extents[1] > LONGEST)
    return runtime_error(error, "a matrix has more than 2^30 rows or columns");
  extents[0] += !extents[0];
  extents[1] += !extents[1];
  uint64_t strides[] = {size_in(map->pitch, arguments) * bytes, (uint64_t)map->unit * bytes};
  unsigned box[] = {(unsigned)map->box_width, (unsigned)map->box_height, 1}, steps[] = {1, 1, 1};
  uint64_t address = arguments[map->buffer] ? arguments[map->buffer] : CONSTANT_ALIGNMENT;
  /* The driver numbers unsigned types from one byte up, and swizzles from 16 bytes up. */
  int result =
      cuda->encode_map(encoded, __builtin_ctzll(bytes), 3, (void *)address, extents, strides, box,
                       steps, 0, __builtin_ctzll(box[0] * bytes / 16), PROMOTE_TO_128_BYTES, 0);
  return cuda_check(cuda, result, "describing a matrix", error);
}

static bool cuda_launch(Queue *queue, KoptInstance *instance, int kernel, int64_t workgroups,
                        const uint64_t *arguments, KoptError *error) {
  const Cuda *cuda = cuda_of(queue->device);
  const KernelInfo *info = &instance->artifact->kernels[kernel];
  if (workgroups > INT32_MAX)
    return runtime_error(error, "%s needs %" PRId64 " workgroups, but CUDA allows 2^31 - 1",
                         info->name, workgroups);
  /* The driver reads as many bytes of each word as the parameter has. */
  int maps = (int)info->map_count, count = maps + info->buffer_count + info->scalar_count;
  void *parameters[count + 1];
  alignas(TILE_MAP_ALIGNMENT) char encoded[maps + 1][TILE_MAP_BYTES];
  for (int i = 0; i < count; i++) {
    parameters[i] = i < maps ? (void *)encoded[i] : (void *)&arguments[i - maps];
    if (i < maps && !encode_map(cuda, &info->maps[i], arguments, encoded[i], error))
      return false;
  }
  const CudaKernel *loaded = &((CudaKernel *)instance->kernels)[kernel];
  static const CudaLaunchAttribute early = {LAUNCH_BEFORE_LAST_ENDS, {1}};
  CudaLaunch launch = {{(unsigned)workgroups, 1, 1},
                       {(unsigned)info->threads, 1, 1},
                       (unsigned)info->local_bytes,
                       queue->options->stream,
                       &early,
                       loaded->overlaps && queue->follows_launch};
  int result = cuda->launch(&launch, loaded->function, count ? parameters : nullptr, nullptr);
  return cuda_check(cuda, result, "launching a kernel", error);
}

static bool cuda_flush(Queue *queue, KoptError *error) {
  return finish_stream(cuda_of(queue->device), queue->options->stream, error);
}

static bool cuda_end(Queue *queue, KoptError *error) {
  const Cuda *cuda = cuda_of(queue->device);
  return leave(cuda, !queue->seconds || finish_timing(cuda, queue, error));
}

static void cuda_close(KoptDevice *device) {
  cuda_of(device)->context_release(cuda_of(device)->device);
  free(device);
}

static const Driver cuda_driver = {
    .close = cuda_close,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .upload = cuda_upload,
    .download = cuda_download,
    .wait = cuda_wait,
    .load = cuda_load,
    .unload = cuda_unload,
    .begin = cuda_begin,
    .launch = cuda_launch,
    .flush = cuda_flush,
    .end = cuda_end,
};

KoptDevice *open_cuda_device(int ordinal, KoptError *error) {
  CudaDevice *device = allocate_pages(sizeof *device, error);
  if (!device)
    return nullptr;
  *device = (CudaDevice){.base = {&cuda_driver, {kDLCUDA, ordinal}}};
  Cuda *cuda = &device->cuda;
  if (open_cuda(cuda, ordinal, error) &&
      cuda_check(cuda, cuda->context_retain(&device->context, cuda->device), "opening the device",
                 error))
    return &device->base;
  free(device);
  return nullptr;
}
