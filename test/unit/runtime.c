/* The runtime on a CPU: its checks, its sizes, its threads and its status. */
#include "api.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static const char source[] = "func.func @scale(%x: tensor<?x4xf32>, %s: f32) -> tensor<?x4xf32> {\n"
                             "  %c0 = arith.constant 0 : index\n"
                             "  %n = tensor.dim %x, %c0 : tensor<?x4xf32>\n"
                             "  %k = tensor.splat %s[%n] : tensor<?x4xf32>\n"
                             "  %y = arith.mulf %x, %k : tensor<?x4xf32>\n"
                             "  return %y : tensor<?x4xf32>\n"
                             "}\n";

/* In the final form. @count gives 0, 1, ... as long as its argument's element says, by way of a
 * temporary and of the far end of a megabyte of local memory. */
static const char final_form[] =
    "func.func @count(%x: tensor<i64>) -> tensor<?xi64> {\n"
    "  %c0 = arith.constant 0 : index\n"
    "  %c1 = arith.constant 1 : index\n"
    "  %true = arith.constant true\n"
    "  %in = \"kloop.buffer\"(%x) : (tensor<i64>) -> memref<1xi64>\n"
    "  %read = \"kloop.read\"(%in, %c0) : (memref<1xi64>, index) -> i64\n"
    "  %n = arith.index_cast %read : i64 to index\n"
    "  %sane = arith.cmpi sge, %n, %c0 : index\n"
    "  cf.assert %sane, \"a negative count\"\n"
    "  %y, %out = \"kloop.result\"(%n) {index = 0} : (index) -> (tensor<?xi64>, memref<?xi64>)\n"
    "  %bytes = arith.constant 512 : index\n"
    "  %workspace = \"kloop.workspace\"(%bytes) : (index) -> memref<?xi8>\n"
    "  %between = \"kloop.alloc\"(%n) : (index) -> memref<?xi64>\n"
    "  \"kloop.kernel\"(%n, %c1) ({\n"
    "  ^bb0(%g: i64, %t: i64):\n"
    "    %last = arith.constant 131071 : i64\n"
    "    %small = arith.cmpi slt, %g, %last : i64\n"
    "    \"kvector.check\"(%small) {message = \"too many\"} : (i1) -> ()\n"
    "    %local = \"kvector.local\"() : () -> memref<131072xi64, 3>\n"
    "    \"kvector.store\"(%g, %local, %last, %true) : (i64, memref<131072xi64, 3>, i64, i1) -> "
    "()\n"
    "    %v = \"kvector.load\"(%local, %last, %small) : (memref<131072xi64, 3>, i64, i1) -> i64\n"
    "    \"kvector.store\"(%v, %between, %g, %true) : (i64, memref<?xi64>, i64, i1) -> ()\n"
    "    vector.yield\n"
    "  }) {form = \"threads\"} : (index, index) -> ()\n"
    "  \"kloop.kernel\"(%n, %c1) ({\n"
    "  ^bb0(%g: i64, %t: i64):\n"
    "    %v = \"kvector.load\"(%between, %g, %true) : (memref<?xi64>, i64, i1) -> i64\n"
    "    \"kvector.store\"(%v, %out, %g, %true) : (i64, memref<?xi64>, i64, i1) -> ()\n"
    "    vector.yield\n"
    "  }) {form = \"threads\"} : (index, index) -> ()\n"
    "  return %y : tensor<?xi64>\n"
    "}\n";

static Loaded compile(const char *text, const char *passes) {
  KoptProgram *program = kopt_program_create();
  EXPECT_SUCCESS(program, parse_text(program, text) && kopt_program_run_passes(program, passes));
  Loaded loaded = load_on_cpu(program);
  kopt_program_destroy(program);
  return loaded;
}

/* A right call of @scale, which a test spoils in one way. */
typedef struct {
  alignas(16) float x[8], y[12];
  float factor;
  int64_t shape[2], result_shape[2];
  DLTensor arguments[2], result;
  int count, function;
} Scaling;

static void reset(Scaling *s) {
  *s = (Scaling){.x = {1, 2, 3, 4, 5, 6, 7, 8},
                 .factor = 3,
                 .shape = {2, 4},
                 .result_shape = {2, 4},
                 .count = 2};
  s->arguments[0] = floats(s->x, 2, s->shape);
  s->arguments[1] = floats(&s->factor, 0, nullptr);
  s->result = floats(s->y, 2, s->result_shape);
}

#define EXPECT_REFUSED(change, words)                                                              \
  do {                                                                                             \
    change;                                                                                        \
    bool ran =                                                                                     \
        kopt_call(instance, s.function, s.arguments, s.count, &s.result, 1, nullptr, &error);      \
    expect_at(__LINE__, !ran && strstr(error.message, words) && s.y[0] == 0, words,                \
              error.message);                                                                      \
    reset(&s);                                                                                     \
  } while (0)

static void test_checks(KoptInstance *instance) {
  Scaling s;
  KoptError error = {""};
  int64_t transposed[] = {1, 2}, dense[] = {4, 1};
  reset(&s);
  EXPECT_REFUSED(s.function = 1, "no function number 1");
  EXPECT_REFUSED(s.count = 1, "@scale has 2 arguments, but was given 1");
  EXPECT_REFUSED(s.arguments[0].dtype.code = kDLInt, "argument 0 of @scale has elements of int32");
  EXPECT_REFUSED(s.arguments[0].ndim = 1, "has rank 1, not 2");
  EXPECT_REFUSED(s.arguments[0].shape = nullptr, "has no shape");
  EXPECT_REFUSED(s.shape[1] = 5, "has extent 5 on axis 1, not 4");
  EXPECT_REFUSED(s.shape[0] = -1, "negative extent");
  EXPECT_REFUSED(s.shape[0] = INT64_MAX, "is too large");
  EXPECT_REFUSED(s.arguments[0].strides = transposed, "has stride 2 on axis 1, not 1");
  EXPECT_REFUSED(s.arguments[0].device.device_type = kDLCUDA, "is on cuda:0, not cpu:0");
  EXPECT_REFUSED(s.arguments[1].data = nullptr, "argument 1 of @scale has no data");
  EXPECT_REFUSED(s.result.byte_offset = 4, "result 0 of @scale is not aligned to 16 bytes");
  EXPECT_REFUSED(s.result_shape[0] = 3, "result 0 of @scale has extent 3 on axis 0, not 2");
  EXPECT_REFUSED(s.result.data = s.x, "has the memory of argument 0, which is not donated");
  EXPECT(!kopt_call(nullptr, 0, nullptr, 0, nullptr, 0, nullptr, nullptr));
  EXPECT(!kopt_call(instance, 0, nullptr, 2, nullptr, 1, nullptr, nullptr));

  s.arguments[0].strides = dense;
  s.result.byte_offset = 16;
  EXPECT(kopt_call(instance, 0, s.arguments, 2, &s.result, 1, nullptr, &error));
  EXPECT(s.y[3] == 0 && s.y[4] == 3 && s.y[11] == 24);
  s.shape[0] = s.result_shape[0] = 0;
  s.arguments[0].data = s.result.data = nullptr;
  EXPECT(kopt_call(instance, 0, s.arguments, 2, &s.result, 1, nullptr, &error));
}

static void test_sizes(const KoptArtifact *scale, const KoptArtifact *count) {
  Scaling s;
  reset(&s);
  s.shape[0] = 77;
  s.arguments[0].data = nullptr;
  s.result = (DLTensor){.shape = s.result_shape};
  size_t bytes = 1;
  EXPECT(kopt_artifact_sizes(scale, 0, s.arguments, 2, &s.result, 1, &bytes, nullptr));
  EXPECT(s.result.ndim == 2 && s.result_shape[0] == 77 && s.result.dtype.bits == 32 && bytes == 0);
  EXPECT(!kopt_artifact_signature(scale, 0)->waits && kopt_artifact_find(scale, "other") == -1);

  /* The workspace is announced after a read, but does not depend on it. */
  const KoptSignature *signature = kopt_artifact_signature(count, 0);
  DLTensor argument =
      kopt_tensor(signature->arguments, (DLDevice){kDLCPU, 0}, nullptr, nullptr, nullptr);
  EXPECT(signature->waits && signature->sizes_need_values);
  EXPECT(kopt_artifact_sizes(count, 0, &argument, 1, &s.result, 1, &bytes, nullptr));
  EXPECT(s.result_shape[0] == KOPT_DYNAMIC && bytes == 512);
}

typedef struct {
  void *result, *workspace;
  int ranges;
} Host;

static void *allocate(void *user, int result, size_t bytes) {
  Host *host = user;
  return *(result < 0 ? &host->workspace : &host->result) = aligned_alloc(64, (bytes | 63) + 1);
}

static void backwards(void *user, int64_t count, KoptTask *task, void *closure) {
  for (; count > 0; count--, ((Host *)user)->ranges++)
    task(closure, count - 1, count);
}

static bool count_to(KoptInstance *instance, int64_t n, KoptParallelFor *parallel_for,
                     KoptError *error) {
  alignas(16) int64_t wanted = n, length = -1;
  Host host = {};
  KoptCallOptions options = {.parallel_for = parallel_for, .allocate = allocate, .user = &host};
  DLTensor argument = {&wanted, {kDLCPU, 0}, 0, {kDLInt, 64, 1}, nullptr, nullptr, 0};
  DLTensor result = {.shape = &length};
  bool ran = kopt_call(instance, 0, &argument, 1, &result, 1, &options, error);
  EXPECT(!ran || (length == n && result.data == host.result && host.workspace));
  EXPECT(!ran || host.ranges == (parallel_for ? 2 * n : 0));
  for (int64_t i = 0; ran && i < n; i++)
    EXPECT(((int64_t *)result.data)[i] == i);
  free(host.result);
  free(host.workspace);
  return ran;
}

static void test_status(KoptInstance *instance) {
  KoptError error = {""};
  EXPECT(!count_to(instance, -1, nullptr, &error));
  EXPECT(strcmp(error.message, "test.mlir:9:3: error: a negative count") == 0);
  EXPECT(!count_to(instance, 140000, nullptr, &error));
  EXPECT(strcmp(error.message, "test.mlir:18:5: error: too many") == 0);
  EXPECT(count_to(instance, 0, nullptr, &error) && kopt_wait(instance, nullptr, &error));
}

static void *count_on_thread(void *instance) {
  EXPECT(count_to(instance, 1, nullptr, nullptr) && count_to(instance, 100, backwards, nullptr));
  return nullptr;
}

/* A stack that is smaller than the kernel's local memory. */
static void test_small_stack(KoptInstance *instance) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  EXPECT(pthread_create(&thread, &attributes, count_on_thread, instance) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

static void test_fork(KoptInstance *instance) {
  EXPECT(count_to(instance, 1000, nullptr, nullptr));
  pid_t child = fork();
  alarm(60);
  EXPECT(count_to(instance, 1000, nullptr, nullptr));
  if (child == 0)
    _exit(0);
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void test_memory(KoptDevice *device) {
  KoptError error = {""};
  EXPECT(!kopt_device_allocate(device, SIZE_MAX, &error) && strstr(error.message, "out of memory"));
  char *memory = kopt_device_allocate(device, 4, &error), back[4];
  EXPECT(memory && (uintptr_t)memory % 256 == 0);
  EXPECT(kopt_device_upload(device, memory, "abc", 4, &error));
  EXPECT(kopt_device_download(device, back, memory + 1, 3, &error) && strcmp(back, "bc") == 0);
  kopt_device_free(device, memory);
  EXPECT(!kopt_device_open((DLDevice){kDLMetal, 0}, &error));
}

int main() {
  Loaded scale = compile(source, "kopt-compile"), count = compile(final_form, "kopt-lower");
  test_checks(scale.instance);
  test_sizes(scale.artifact, count.artifact);
  test_status(count.instance);
  test_small_stack(count.instance);
  test_fork(count.instance);
  test_memory(scale.device);
  unload(scale);
  unload(count);
  return 0;
}
