/* An application with a model that was compiled ahead of time. It links kopt's runtime, and no
 * compiler. classifier.h comes from classifier.mlir: see CMakeLists.txt. */
#include "classifier.h"

#include <stdio.h>

enum { POINTS = 3 };

int main() {
  alignas(16) const float points[POINTS][2] = {{1, 1}, {2, 1}, {0, 0}};
  alignas(16) float probabilities[POINTS][2];
  int64_t shape[] = {POINTS, 2}, result_shape[2];

  KoptError error;
  KoptCallOptions options = {};
  KoptDevice *cpu = kopt_device_open((DLDevice){kDLCPU, 0}, &error);
  KoptInstance *model =
      cpu ? kopt_instance_create(&classify_artifact, cpu, nullptr, &error) : nullptr;
  bool ok =
      model && classify_sizes(shape, result_shape, &options.workspace_bytes, &error) &&
      (options.workspace = kopt_device_allocate(cpu, options.workspace_bytes, &error)) &&
      classify_call(model, points[0], shape, probabilities[0], result_shape, &options, &error);

  for (int i = 0; ok && i < POINTS; i++)
    printf("%.4f %.4f\n", probabilities[i][0], probabilities[i][1]);
  if (!ok)
    fprintf(stderr, "%s\n", error.message);

  kopt_device_free(cpu, options.workspace);
  kopt_instance_destroy(model);
  kopt_device_close(cpu);
  return !ok;
}
