/* The public face of devices: it checks its arguments and passes them to the device's driver. */
#include "runtime/device.h"

#include <stdarg.h>
#include <stdio.h>

bool runtime_error(KoptError *error, const char *pattern, ...) {
  if (!error)
    return false;
  va_list values;
  va_start(values, pattern);
  vsnprintf(error->message, sizeof error->message, pattern, values);
  va_end(values);
  return false;
}

const char *device_name(DLDeviceType type) {
  switch (type) {
  case kDLCPU:
    return "cpu";
  case kDLCUDA:
    return "cuda";
  case kDLVulkan:
    return "vulkan";
  default:
    return "unknown";
  }
}

KoptDevice *kopt_device_open(DLDevice which, KoptError *error) {
  switch (which.device_type) {
  case kDLCPU:
    return open_cpu_device(which.device_id, error);
  case kDLCUDA:
    return open_cuda_device(which.device_id, error);
  case kDLVulkan:
    return open_vulkan_device(which.device_id, error);
  default:
    runtime_error(error, "DLPack's device type %d is not supported", (int)which.device_type);
    return nullptr;
  }
}

void kopt_device_close(KoptDevice *device) {
  if (device)
    device->driver->close(device);
}

void *kopt_device_allocate(KoptDevice *device, size_t bytes, KoptError *error) {
  if (!device)
    runtime_error(error, "the device is NULL");
  else if (bytes > PTRDIFF_MAX)
    runtime_error(error, "out of memory: cannot allocate %zu bytes", bytes);
  else
    return device->driver->allocate(device, bytes ? bytes : 1, error);
  return nullptr;
}

void kopt_device_free(KoptDevice *device, void *memory) {
  if (device && memory)
    device->driver->free(device, memory);
}

static bool check_copy(KoptDevice *device, void *to, const void *from, KoptError *error) {
  return (device && to && from) || runtime_error(error, "a copy needs a device and two addresses");
}

bool kopt_device_upload(KoptDevice *device, void *to, const void *from, size_t bytes,
                        KoptError *error) {
  return bytes == 0 || (check_copy(device, to, from, error) &&
                        device->driver->upload(device, to, from, bytes, error));
}

bool kopt_device_download(KoptDevice *device, void *to, const void *from, size_t bytes,
                          KoptError *error) {
  return bytes == 0 || (check_copy(device, to, from, error) &&
                        device->driver->download(device, nullptr, to, from, bytes, error));
}
