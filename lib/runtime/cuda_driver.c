/* Finding NVIDIA's driver. It stays loaded, since it starts threads of its own. */
#include "runtime/cuda_driver.h"

#include "runtime/device.h"

#include <dlfcn.h>

static bool find_functions(Cuda *cuda, void *library, KoptError *error) {
  static const struct {
    const char *symbol;
    size_t offset;
  } functions[] = {
#define ENTRY(field, symbol, parameters) {#symbol, offsetof(Cuda, field)},
      CUDA_FUNCTIONS(ENTRY)
#undef ENTRY
  };
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
    if (!(*(void **)((char *)cuda + functions[i].offset) = dlsym(library, functions[i].symbol)))
      return runtime_error(error, "the CUDA driver lacks %s", functions[i].symbol);
  return true;
}

bool open_cuda(Cuda *cuda, int ordinal, KoptError *error) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!library)
    return runtime_error(error, "no CUDA driver: %s", dlerror());
  bool found = find_functions(cuda, library, error);
  dlclose(library);
  return found && cuda_check(cuda, cuda->init(0), "starting the driver", error) &&
         cuda_check(cuda, cuda->device_get(&cuda->device, ordinal), "finding the device", error);
}

bool cuda_check(const Cuda *cuda, int result, const char *doing, KoptError *error) {
  if (result == 0)
    return true;
  const char *text = nullptr;
  cuda->error_string(result, &text);
  return runtime_error(error, "CUDA error %d while %s: %s", result, doing, text ? text : "unknown");
}

int cuda_attribute(const Cuda *cuda, int attribute) {
  int value = 0;
  cuda->device_attribute(&value, attribute, cuda->device);
  return value;
}
