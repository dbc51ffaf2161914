/* Stands in for libcuda.so.1, as an H100 that runs nothing. It prints what it is asked, refuses
 * work outside a context, and counts what is left when the device is released. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_CONTEXT = 201, NOT_FOUND = 500 };

static atomic_int objects;
static thread_local int contexts;

static int status() { return contexts > 0 ? SUCCESS : INVALID_CONTEXT; }

static int create(void **object, size_t bytes) {
  objects++;
  *object = memset(aligned_alloc(256, (bytes | 255) + 1), 0, bytes);
  return status();
}

static int destroy(void *object) {
  objects--;
  free(object);
  return status();
}

int cuInit(unsigned flags) { return SUCCESS; }
int cuGetErrorString(int result, const char **text) { return *text = "mocked", SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  static const int values[128] = {[16] = 132, [38] = 50 << 20, [75] = 9, [97] = 227 << 10};
  return *value = values[attribute], SUCCESS;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &objects, SUCCESS; }
int cuCtxPushCurrent_v2(void *context) { return contexts += context == &objects, SUCCESS; }
int cuCtxPopCurrent_v2(void **context) { return contexts--, SUCCESS; }

int cuDevicePrimaryCtxRelease_v2(int device) {
  printf("left: %d objects, %d contexts\n", objects, contexts);
  return SUCCESS;
}

int cuMemAlloc_v2(void **memory, size_t bytes) { return create(memory, bytes); }
int cuMemFree_v2(void *memory) { return destroy(memory); }
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) { return create(memory, bytes); }
int cuMemFreeHost(void *memory) { return destroy(memory); }

int cuMemHostGetDevicePointer_v2(void **address, void *memory, unsigned flags) {
  return *address = memory, status();
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
  printf("upload %zu bytes\n", bytes);
  return memcpy(to, from, bytes), status();
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
  return memcpy(to, from, bytes), status();
}

int cuStreamSynchronize(void *stream) { return puts("wait"), status(); }

int cuLibraryLoadData(void **library, const char *ptx) {
  const char *target = strstr(ptx, ".target");
  printf("load %.*s\n", (int)strcspn(target, "\n"), target);
  int result = create(library, strlen(ptx) + 1);
  return memcpy(*library, ptx, strlen(ptx)), result;
}

int cuLibraryGetModule(void **module, void *library) { return *module = library, status(); }
int cuLibraryUnload(void *library) { return destroy(library); }

int cuModuleGetFunction(const void **function, const char *ptx, const char *name) {
  return *function = name, strstr(ptx, name) ? status() : NOT_FOUND;
}

int cuFuncSetAttribute(void *function, int attribute, int value) { return status(); }

int cuLaunchKernelEx(const unsigned *sizes, const char *name, void **parameters, void **extra) {
  enum { ATTRIBUTE_COUNT = 12 };
  printf("launch %s%s on %u x %u threads\n", name, sizes[ATTRIBUTE_COUNT] ? " early" : "", sizes[0],
         sizes[3]);
  return status();
}

int cuTensorMapEncodeTiled(void *map) { return status(); }
int cuEventCreate(void **event, unsigned flags) { return create(event, 1); }
int cuEventRecord(void *event, void *stream) { return status(); }
int cuEventSynchronize(void *event) { return status(); }
int cuEventElapsedTime(float *time, void *start, void *end) { return *time = 1, status(); }
int cuEventDestroy_v2(void *event) { return destroy(event); }
