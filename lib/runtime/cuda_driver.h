/* The few entry points of NVIDIA's driver that kopt uses, opened at run time, so that neither
 * building nor running on a CPU needs anything of CUDA. Handles and device addresses are `void *`.
 */
#pragma once

#include "kopt/runtime.h"

/* CUlaunchAttribute and CUlaunchConfig. */
typedef struct {
  alignas(8) int id;
  alignas(8) int value[16];
} CudaLaunchAttribute;

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  const CudaLaunchAttribute *attributes;
  unsigned attribute_count;
} CudaLaunch;

/* X(field, symbol, parameters). Each returns a CUresult. */
#define CUDA_FUNCTIONS(X)                                                                          \
  X(init, cuInit, (unsigned flags))                                                                \
  X(error_string, cuGetErrorString, (int result, const char **text))                               \
  X(device_get, cuDeviceGet, (int *device, int ordinal))                                           \
  X(device_attribute, cuDeviceGetAttribute, (int *value, int attribute, int device))               \
  X(context_retain, cuDevicePrimaryCtxRetain, (void **context, int device))                        \
  X(context_release, cuDevicePrimaryCtxRelease_v2, (int device))                                   \
  X(context_push, cuCtxPushCurrent_v2, (void *context))                                            \
  X(context_pop, cuCtxPopCurrent_v2, (void **context))                                             \
  X(allocate, cuMemAlloc_v2, (void **memory, size_t bytes))                                        \
  X(free, cuMemFree_v2, (void *memory))                                                            \
  X(host_allocate, cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags))                  \
  X(host_address, cuMemHostGetDevicePointer_v2, (void **address, void *memory, unsigned flags))    \
  X(host_free, cuMemFreeHost, (void *memory))                                                      \
  X(upload, cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t bytes, void *stream))        \
  X(download, cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t bytes, void *stream))      \
  X(stream_wait, cuStreamSynchronize, (void *stream))                                              \
  X(library_load, cuLibraryLoadData,                                                               \
    (void **library, const void *image, int *options, void **values, unsigned count,               \
     int *own_options, void **own_values, unsigned own_count))                                     \
  X(library_unload, cuLibraryUnload, (void *library))                                              \
  X(library_module, cuLibraryGetModule, (void **module, void *library))                            \
  X(module_function, cuModuleGetFunction, (void **function, void *module, const char *name))       \
  X(function_set, cuFuncSetAttribute, (void *function, int attribute, int value))                  \
  X(launch, cuLaunchKernelEx,                                                                      \
    (const CudaLaunch *launch, void *function, void **parameters, void **extra))                   \
  X(encode_map, cuTensorMapEncodeTiled,                                                            \
    (void *map, int type, unsigned rank, void *memory, const uint64_t *extents,                    \
     const uint64_t *strides, const unsigned *box, const unsigned *steps, int interleave,          \
     int swizzle, int promotion, int fill))                                                        \
  X(event_create, cuEventCreate, (void **event, unsigned flags))                                   \
  X(event_record, cuEventRecord, (void *event, void *stream))                                      \
  X(event_wait, cuEventSynchronize, (void *event))                                                 \
  X(event_elapsed, cuEventElapsedTime, (float *milliseconds, void *start, void *end))              \
  X(event_destroy, cuEventDestroy_v2, (void *event))

typedef struct {
#define FIELD(field, symbol, parameters) int(*field) parameters; /* NOLINT(*-macro-parentheses) */
  CUDA_FUNCTIONS(FIELD)
#undef FIELD
  int device;
} Cuda;

enum {
  CUDA_MULTIPROCESSORS = 16,
  CUDA_L2_BYTES = 38,
  CUDA_CAPABILITY_MAJOR = 75,
  CUDA_CAPABILITY_MINOR = 76,
  CUDA_MAX_SHARED_BYTES = 97,
};

/* Opens the driver and finds a card, without making a context on it. There is nothing to close. */
bool open_cuda(Cuda *cuda, int ordinal, KoptError *error);
/* True for success. Otherwise it describes what went wrong in `doing` something. */
bool cuda_check(const Cuda *cuda, int result, const char *doing, KoptError *error);
/* 0 if the driver does not know it. */
int cuda_attribute(const Cuda *cuda, int attribute);
