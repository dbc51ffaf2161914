/* Calls ahead-of-time.mlir on whichever device it was compiled for. */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>

static KoptError error;

static void require(bool ok) {
  if (ok)
    return;
  puts(error.message);
  exit(1);
}

int main(int argc, char **argv) {
  KoptDevice *device =
      kopt_device_open((DLDevice){kopt_artifact_device_type(&model_artifact), 0}, &error);
  require(device);
  KoptInstance *instance =
      kopt_instance_create(&model_artifact, device, argc > 1 ? argv[1] : nullptr, &error);
  require(instance);

  int32_t values[] = {3, 2, 1};
  int64_t shape[] = {3}, backwards[] = {-1}, result_shape[1];
  size_t workspace_bytes;
  require(model_add_sizes(shape, 1000, result_shape, &workspace_bytes, &error));
  int32_t *x = kopt_device_allocate(device, sizeof values, &error);
  int32_t *y = kopt_device_allocate(device, sizeof values, &error);
  require(x && y && kopt_device_upload(device, x, values, sizeof values, &error));
  puts("calling");
  require(
      model_add_call(instance, x + 2, shape, backwards, 1000, y, result_shape, nullptr, &error));
  puts("called");
  require(kopt_wait(instance, nullptr, &error));
  require(kopt_device_download(device, values, y, sizeof values, &error));
  printf("%d results: %d %d %d\n", (int)result_shape[0], values[0], values[1], values[2]);

  kopt_device_free(device, x);
  kopt_device_free(device, y);
  kopt_instance_destroy(instance);
  kopt_device_close(device);
  return 0;
}
