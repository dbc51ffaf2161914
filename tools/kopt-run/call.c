/* One call of a compiled function, from host arrays to host arrays. */
#include "call.h"

#include "buffer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WORKSPACE_ALIGNMENT = 64, LAYOUTS = 16, SAMPLES = 21, FEWEST_SAMPLES = 3 };
constexpr double sample_seconds = 0.005;
constexpr double bench_seconds = 2;

typedef struct {
  const Callee *callee;
  Memory memory;
  uint64_t seed;
  Buffer *inputs, *outputs, workspace;
  Buffer **homes; /* of each result: its own buffer, or a donated argument's */
  DLTensor *arguments, *results;
  KoptCallOptions options;
} Call;

static unsigned pick(Call *call, unsigned choices) {
  call->seed = call->seed * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(call->seed >> 33) % choices;
}

static bool place(Call *call, Buffer *buffer, const KoptParameter *parameter,
                  const DLTensor *like) {
  Shape shape = shape_of(like);
  unsigned layout = call->memory.guarded && parameter->strided ? pick(call, LAYOUTS) : 0;
  return buffer_create(&call->memory, buffer, parameter->dtype, &shape,
                       (size_t)parameter->alignment, layout);
}

static bool place_workspace(Call *call, size_t bytes) {
  buffer_free(&call->memory, &call->workspace);
  Shape shape = {1, {(int64_t)bytes}};
  if (!buffer_create(&call->memory, &call->workspace, (DLDataType){kDLUInt, 8, 1}, &shape,
                     WORKSPACE_ALIGNMENT, 0))
    return false;
  call->options.workspace = call->workspace.tensor.data;
  call->options.workspace_bytes = bytes;
  return true;
}

/* For sizes that only the call itself can work out. */
static void *place_late(void *user, int result, size_t bytes) {
  Call *call = user;
  if (result < 0)
    return place_workspace(call, bytes) ? call->options.workspace : nullptr;
  Buffer *buffer = &call->outputs[result];
  buffer_free(&call->memory, buffer);
  KoptParameter dense = call->callee->signature->results[result];
  dense.strided = false;
  return place(call, buffer, &dense, &call->results[result]) ? buffer->tensor.data : nullptr;
}

static bool place_arguments(Call *call, const DLTensor *arrays) {
  const KoptSignature *signature = call->callee->signature;
  for (int i = 0; i < signature->argument_count; i++) {
    KoptParameter needs = signature->arguments[i];
    call->arguments[i] = arrays[i];
    if (needs.scalar)
      continue;
    if (call->memory.guarded && needs.donated_to >= 0 && pick(call, 4) > 0) {
      const KoptParameter *result = &signature->results[needs.donated_to];
      call->homes[needs.donated_to] = &call->inputs[i];
      needs.strided &= result->strided;
      needs.alignment = needs.alignment > result->alignment ? needs.alignment : result->alignment;
    }
    if (!place(call, &call->inputs[i], &needs, &arrays[i]) ||
        !buffer_write(&call->memory, &call->inputs[i], &arrays[i]))
      return false;
    call->arguments[i] = call->inputs[i].tensor;
  }
  return true;
}

static bool is_known(const DLTensor *result) {
  for (int d = 0; d < result->ndim; d++)
    if (result->shape[d] == KOPT_DYNAMIC)
      return false;
  return true;
}

static bool place_result(Call *call, int i) {
  DLTensor *result = &call->results[i];
  Buffer *donor = call->homes[i];
  if (!donor || donor->shape.rank != result->ndim ||
      memcmp(donor->shape.at, result->shape, (size_t)result->ndim * sizeof(int64_t)) != 0) {
    call->homes[i] = &call->outputs[i];
    if (!is_known(result))
      return true;
    if (!place(call, call->homes[i], &call->callee->signature->results[i], result))
      return false;
  }
  *result = call->homes[i]->tensor;
  return true;
}

static CallStatus begin(Call *call, const DLTensor *arrays, Shape *shapes, KoptError *refusal) {
  const Callee *callee = call->callee;
  const KoptSignature *signature = callee->signature;
  if (!place_arguments(call, arrays))
    return CALL_BROKEN;
  for (int i = 0; i < signature->result_count; i++)
    call->results[i] = (DLTensor){.device = {call->memory.type, 0}, .shape = shapes[i].at};
  size_t workspace = 0;
  if (!kopt_artifact_sizes(callee->artifact, callee->function, call->arguments,
                           signature->argument_count, call->results, signature->result_count,
                           &workspace, refusal))
    return CALL_REFUSED;
  for (int i = 0; i < signature->result_count; i++)
    if (!place_result(call, i))
      return CALL_BROKEN;
  call->options = (KoptCallOptions){.allocate = place_late, .user = call};
  if (!place_workspace(call, workspace))
    return CALL_BROKEN;
  bool done =
      kopt_call(callee->instance, callee->function, call->arguments, signature->argument_count,
                call->results, signature->result_count, &call->options, refusal);
  /* Work that was queued before a refusal must end too. */
  done &= kopt_wait(callee->instance, nullptr, done ? refusal : nullptr);
  return done ? CALL_DONE : CALL_REFUSED;
}

static bool read_back(Call *call, Buffer *buffer, DLTensor *array, const char *what, int number) {
  bool intact;
  if (array && !array_create(array, buffer->tensor.dtype, &buffer->shape))
    return false;
  if (!buffer_read(&call->memory, buffer, array, &intact))
    return complain("%s", call->memory.error.message);
  return intact || complain("the call wrote %s %d", what, number);
}

static bool collect_results(Call *call, void *arrays) {
  const KoptSignature *signature = call->callee->signature;
  for (int i = 0; i < signature->result_count; i++)
    if (!read_back(call, call->homes[i], (DLTensor *)arrays + i, "beside result", i))
      return false;
  /* A donated buffer's image has its result by now. */
  for (int i = 0; i < signature->argument_count; i++)
    if (call->inputs[i].start && !read_back(call, &call->inputs[i], nullptr, "to argument", i))
      return false;
  DLTensor scratch = {};
  bool ok = !call->memory.guarded ||
            read_back(call, &call->workspace, &scratch, "beside the workspace of function",
                      call->callee->function);
  array_free(&scratch);
  return ok;
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool time_calls(Call *call, int repeats, double *seconds) {
  const Callee *callee = call->callee;
  KoptError error;
  return kopt_time(callee->instance, callee->function, call->arguments,
                   callee->signature->argument_count, call->results,
                   callee->signature->result_count, &call->options, repeats, seconds, &error) ||
         complain("%s", error.message);
}

/* Each sample is the mean of enough calls to hide the clock's own cost. */
static bool measure_median(Call *call, void *median) {
  double samples[SAMPLES], once;
  if (!time_calls(call, 1, &once))
    return false;
  int repeats = (int)fmin(ceil(sample_seconds / once), 1000);
  int count = (int)fmax(fmin(bench_seconds / (once * repeats), SAMPLES), FEWEST_SAMPLES);
  for (int i = 0; i < count; i++)
    if (!time_calls(call, repeats, &samples[i]))
      return false;
  qsort(samples, (size_t)count, sizeof *samples, compare_times);
  *(double *)median = samples[count / 2];
  return true;
}

static Call new_call(const Callee *callee, bool guarded, uint64_t seed) {
  Memory memory = {callee->device, kopt_artifact_device_type(callee->artifact), .guarded = guarded};
  return (Call){.callee = callee, .memory = memory, .seed = seed};
}

/* Makes the call, and runs `then` while its buffers are in place. */
static CallStatus with_call(Call *call, const DLTensor *arrays, KoptError *refusal,
                            bool (*then)(Call *, void *), void *data) {
  const Callee *callee = call->callee;
  size_t arguments = (size_t)callee->signature->argument_count;
  size_t results = (size_t)callee->signature->result_count;
  call->inputs = calloc(arguments + results + 1, sizeof(Buffer));
  call->outputs = call->inputs + arguments;
  call->arguments = calloc(arguments + results + 1, sizeof(DLTensor));
  call->results = call->arguments + arguments;
  call->homes = (Buffer **)calloc(results + 1, sizeof(Buffer *));
  Shape *shapes = calloc(results + 1, sizeof(Shape));
  CallStatus status = begin(call, arrays, shapes, refusal);
  if (status == CALL_BROKEN)
    complain("%s", call->memory.error.message);
  if (status == CALL_DONE && !then(call, data))
    status = CALL_BROKEN;
  for (size_t i = 0; i < arguments + results; i++)
    buffer_free(&call->memory, &call->inputs[i]);
  buffer_free(&call->memory, &call->workspace);
  free(call->inputs);
  free(call->arguments);
  free((void *)call->homes);
  free(shapes);
  return status;
}

CallStatus call_function(const Callee *callee, const DLTensor *arguments, DLTensor *results,
                         bool guarded, uint64_t seed, KoptError *refusal) {
  Call call = new_call(callee, guarded, seed);
  return with_call(&call, arguments, refusal, collect_results, results);
}

bool time_function(const Callee *callee, const DLTensor *arguments, double *median_seconds) {
  Call call = new_call(callee, false, 0);
  KoptError refusal;
  CallStatus status = with_call(&call, arguments, &refusal, measure_median, median_seconds);
  return status == CALL_REFUSED ? complain("%s", refusal.message) : status == CALL_DONE;
}
