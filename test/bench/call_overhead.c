/* call-overhead [TARGET]: the host's time for one kopt_call of a tiny kernel. On CUDA it also times
 * the driver's own launch of an empty kernel with as many parameters. */
#include "../unit/api.h"

#include "runtime/cuda_driver.h"

#include <time.h>

enum { BATCHES = 201, CALLS = 200 }; /* a batch fits in the driver's queue, so it never blocks */

static const char tiny[] = "func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {"
                           "  %y = arith.addf %x, %x : tensor<16xf32>"
                           "  return %y : tensor<16xf32> }";
static const char empty_ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                                ".visible .entry empty(.param .u64 a, .param .u64 b) { ret; }\n";

typedef struct {
  KoptInstance *instance;
  DLTensor tensors[2];
  Cuda cuda;
  void *empty;
} Bench;

static bool call_kopt(Bench *b) {
  return kopt_call(b->instance, 0, &b->tensors[0], 1, &b->tensors[1], 1, nullptr, nullptr);
}

static bool launch_bare(Bench *b) {
  void *parameters[] = {&b->tensors[0].data, &b->tensors[1].data};
  CudaLaunch launch = {.grid = {1, 1, 1}, .block = {32, 1, 1}};
  return b->cuda.launch(&launch, b->empty, parameters, nullptr) == 0;
}

static double microseconds() {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int by_size(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(Bench *b, const char *name, bool (*once)(Bench *)) {
  double times[BATCHES];
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = microseconds();
    for (int i = 0; i < CALLS; i++)
      EXPECT(once(b));
    times[batch] = (microseconds() - start) / CALLS;
    EXPECT(kopt_wait(b->instance, nullptr, nullptr));
  }
  qsort(times, BATCHES, sizeof *times, by_size);
  printf("%s: median %.3f us\n", name, times[BATCHES / 2]);
}

static void load_empty_kernel(Bench *b) {
  void *context, *library, *module;
  EXPECT(open_cuda(&b->cuda, 0, nullptr) && b->cuda.context_retain(&context, b->cuda.device) == 0);
  EXPECT(b->cuda.context_push(context) == 0);
  EXPECT(b->cuda.library_load(&library, empty_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0) == 0);
  EXPECT(b->cuda.library_module(&module, library) == 0);
  EXPECT(b->cuda.module_function(&b->empty, module, "empty") == 0);
}

int main(int count, char **words) {
  KoptProgram *program = kopt_program_create();
  KoptArtifact *artifact = nullptr;
  EXPECT_SUCCESS(program, kopt_program_set_target(program, count > 1 ? words[1] : "cpu") &&
                              parse_text(program, tiny) && (artifact = kopt_program_load(program)));
  KoptError error = {""};
  DLDevice id = {kopt_artifact_device_type(artifact), 0};
  KoptDevice *device = kopt_device_open(id, &error);
  Bench b = {.instance =
                 device ? kopt_instance_create(artifact, device, nullptr, &error) : nullptr};
  expect_at(__LINE__, b.instance, "a device", error.message);
  int64_t length = 16;
  for (int i = 0; i < 2; i++) {
    b.tensors[i] = floats(kopt_device_allocate(device, 64, nullptr), 1, &length);
    b.tensors[i].device = id;
  }

  report(&b, "kopt_call", call_kopt);
  if (id.device_type == kDLCUDA) {
    load_empty_kernel(&b);
    report(&b, "cuLaunchKernelEx", launch_bare);
  }
}
