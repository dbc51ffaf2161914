/* Reading an artifact's descriptor, and putting its kernels and constants on a device. */
#include "runtime/device.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_artifact(const KoptArtifact *artifact, KoptError *error) {
  if (!artifact)
    return runtime_error(error, "the artifact is NULL");
  return artifact->version == ARTIFACT_VERSION ||
         runtime_error(error, "the artifact has version %d, but this runtime reads version %d",
                       artifact->version, ARTIFACT_VERSION);
}

bool check_function(const KoptArtifact *artifact, int function, KoptError *error) {
  return check_artifact(artifact, error) &&
         ((function >= 0 && function < artifact->function_count) ||
          runtime_error(error, "the artifact has no function number %d", function));
}

bool check_status(const KoptArtifact *artifact, int64_t status, KoptError *error) {
  if (status < 0 || status > artifact->message_count)
    return runtime_error(error, "the status word is damaged");
  return status == 0 || runtime_error(error, "%s", artifact->messages[status - 1]);
}

DLDeviceType kopt_artifact_device_type(const KoptArtifact *artifact) {
  return check_artifact(artifact, nullptr) ? (DLDeviceType)artifact->device_type : kDLCPU;
}

int kopt_artifact_function_count(const KoptArtifact *artifact) {
  return check_artifact(artifact, nullptr) ? artifact->function_count : 0;
}

const KoptSignature *kopt_artifact_signature(const KoptArtifact *artifact, int function) {
  return check_function(artifact, function, nullptr) ? &artifact->functions[function].signature
                                                     : nullptr;
}

int kopt_artifact_find(const KoptArtifact *artifact, const char *name) {
  for (int i = 0; name && i < kopt_artifact_function_count(artifact); i++)
    if (strcmp(artifact->functions[i].signature.name, name) == 0)
      return i;
  return -1;
}

static void *map_file(const char *path, int64_t bytes, KoptError *error) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  struct stat status;
  void *data = MAP_FAILED;
  if (file < 0 || fstat(file, &status) != 0)
    runtime_error(error, "cannot open %s: %m", path);
  else if (status.st_size != bytes)
    runtime_error(error, "%s has %" PRId64 " bytes, but the artifact's constants have %" PRId64,
                  path, (int64_t)status.st_size, bytes);
  else if ((data = mmap(nullptr, (size_t)bytes, PROT_READ, MAP_PRIVATE, file, 0)) == MAP_FAILED)
    runtime_error(error, "cannot map %s: %m", path);
  if (file >= 0)
    close(file);
  return data == MAP_FAILED ? nullptr : data;
}

/* A CPU reads constants where they are. Other devices get a copy. */
static bool place_constants(KoptInstance *instance, const char *path, KoptError *error) {
  const KoptArtifact *artifact = instance->artifact;
  size_t bytes = (size_t)artifact->constant_bytes;
  if (bytes == 0)
    return true;
  if (!artifact->constants && !path)
    return runtime_error(error, "the artifact needs the path of its file of constants");
  void *data = artifact->constants ? (void *)artifact->constants
                                   : map_file(path, artifact->constant_bytes, error);
  if (!data)
    return false;
  if (artifact->device_type == kDLCPU) {
    instance->constants = data;
    instance->mapped_bytes = artifact->constants ? 0 : bytes;
    return true;
  }
  instance->constants = kopt_device_allocate(instance->device, bytes, error);
  bool copied = instance->constants &&
                kopt_device_upload(instance->device, instance->constants, data, bytes, error);
  if (!artifact->constants)
    munmap(data, bytes);
  return copied;
}

/* OpenMP's own dynamic schedule would add 20 KB to each application. */
bool load_each_kernel(KoptInstance *instance, KernelLoader *load, KoptError *error) {
  const KernelInfo *kernels = instance->artifact->kernels;
  int count = instance->artifact->kernel_count;
  bool several = count > 0 && kernels[0].code != kernels[count - 1].code;
  atomic_int next = 0;
  atomic_bool failed = false;
#pragma omp parallel num_threads(several ? prepare_workers() : 1)
  for (int i = next++; i < count && !failed; i = next++) {
    KoptError cause;
    if (!load(instance, i, &cause) && !atomic_exchange(&failed, true))
      runtime_error(error, "%s", cause.message);
  }
  return !failed;
}

static void free_instance(KoptInstance *instance) {
  if (instance->mapped_bytes)
    munmap(instance->constants, instance->mapped_bytes);
  else if (instance->artifact->device_type != kDLCPU)
    kopt_device_free(instance->device, instance->constants);
  free(instance);
}

static bool check_device(const KoptArtifact *artifact, KoptDevice *device, KoptError *error) {
  if (!device)
    return runtime_error(error, "the device is NULL");
  return (int32_t)device->id.device_type == artifact->device_type ||
         runtime_error(error, "the artifact was compiled for %s, and cannot run on a %s device",
                       artifact->target, device_name(device->id.device_type));
}

KoptInstance *kopt_instance_create(const KoptArtifact *artifact, KoptDevice *device,
                                   const char *constants_path, KoptError *error) {
  if (!check_artifact(artifact, error) || !check_device(artifact, device, error))
    return nullptr;
  KoptInstance *instance = malloc(sizeof *instance);
  if (!instance) {
    runtime_error(error, "out of memory");
    return nullptr;
  }
  *instance = (KoptInstance){.artifact = artifact, .device = device};
  if (place_constants(instance, constants_path, error) && device->driver->load(instance, error))
    return instance;
  free_instance(instance);
  return nullptr;
}

void kopt_instance_destroy(KoptInstance *instance) {
  if (!instance)
    return;
  instance->device->driver->unload(instance);
  free_instance(instance);
}

DLDevice kopt_instance_device(const KoptInstance *instance) {
  return instance ? instance->device->id : (DLDevice){kDLCPU, 0};
}

bool kopt_poll(KoptInstance *instance, KoptError *error) {
  if (!instance)
    return runtime_error(error, "the instance is NULL");
  return !instance->status || atomic_load(instance->status) == 0 ||
         check_status(instance->artifact, atomic_exchange(instance->status, 0), error);
}

bool kopt_wait(KoptInstance *instance, void *stream, KoptError *error) {
  if (instance && !instance->device->driver->wait(instance->device, stream, error))
    return false;
  return kopt_poll(instance, error);
}
