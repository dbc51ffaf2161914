/* Calls each function of an artifact on small integers, whose sums are exact in any order, and
 * prints a hash of its results. */
#include <kopt/runtime.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DYNAMIC_EXTENT = 45, MAX_TENSORS = 8, MAX_RANK = 8 };

extern const KoptArtifact ARTIFACT;
static KoptError error;

static void require(bool ok) {
  if (ok)
    return;
  puts(error.message);
  exit(1);
}

static size_t bytes_in(const DLTensor *tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int i = 0; i < tensor->ndim; i++)
    bytes *= (size_t)tensor->shape[i];
  return bytes;
}

static void fill(const DLTensor *tensor, uint32_t *seed) {
  static const uint16_t halves[] = {0xc000, 0xbc00, 0x3c00, 0x4000};
  static const int8_t numbers[] = {-2, -1, 1, 2};
  for (size_t i = 0; i < bytes_in(tensor) * 8 / tensor->dtype.bits; i++) {
    *seed = *seed * 1664525 + 1013904223;
    uint32_t drawn = *seed >> 30;
    if (tensor->dtype.bits == 8)
      ((int8_t *)tensor->data)[i] = numbers[drawn];
    else if (tensor->dtype.bits == 16)
      ((uint16_t *)tensor->data)[i] = halves[drawn];
    else if (tensor->dtype.bits == 32)
      ((float *)tensor->data)[i] = numbers[drawn];
    else
      ((double *)tensor->data)[i] = numbers[drawn];
  }
}

static void call(KoptDevice *device, KoptInstance *instance, int function) {
  const KoptSignature *signature = kopt_artifact_signature(&ARTIFACT, function);
  int inputs = signature->argument_count, count = inputs + signature->result_count;
  DLTensor tensors[MAX_TENSORS];
  int64_t shapes[MAX_TENSORS][MAX_RANK];
  uint32_t seed = 1;
  for (int i = 0; i < count; i++) {
    const KoptParameter *parameter =
        i < inputs ? &signature->arguments[i] : &signature->results[i - inputs];
    for (int axis = 0; axis < parameter->rank; axis++)
      shapes[i][axis] =
          parameter->shape[axis] == KOPT_DYNAMIC ? DYNAMIC_EXTENT : parameter->shape[axis];
    tensors[i] =
        kopt_tensor(parameter, kopt_instance_device(instance), nullptr, shapes[i], nullptr);
    tensors[i].data = kopt_device_allocate(device, bytes_in(&tensors[i]), &error);
    fill(&tensors[i], &seed);
  }
  KoptCallOptions options = {};
  require(kopt_artifact_sizes(&ARTIFACT, function, tensors, inputs, tensors + inputs,
                              count - inputs, &options.workspace_bytes, &error));
  options.workspace = kopt_device_allocate(device, options.workspace_bytes + 1, &error);
  require(kopt_call(instance, function, tensors, inputs, tensors + inputs, count - inputs, &options,
                    &error));
  uint64_t hash = 0;
  for (int i = inputs; i < count; i++)
    for (size_t at = 0; at < bytes_in(&tensors[i]); at++)
      hash = hash * 1099511628211 + ((uint8_t *)tensors[i].data)[at];
  printf("%s %016" PRIx64 "\n", signature->name, hash);
  for (int i = 0; i < count; i++)
    kopt_device_free(device, tensors[i].data);
  kopt_device_free(device, options.workspace);
}

int main() {
  KoptDevice *device = kopt_device_open((DLDevice){kDLCPU, 0}, &error);
  require(device);
  KoptInstance *instance = kopt_instance_create(&ARTIFACT, device, nullptr, &error);
  require(instance);
  for (int function = 0; function < kopt_artifact_function_count(&ARTIFACT); function++)
    call(device, instance, function);
  kopt_instance_destroy(instance);
  kopt_device_close(device);
  return 0;
}
