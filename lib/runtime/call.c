/* A call runs a function's generated host code, which works out sizes and asks for buffers and
 * launches through the kopt_host_* functions below. Asking for sizes runs the same code with no
 * instance: the sizes that it announces are then recorded instead of checked, and nothing is
 * launched. */
#include "runtime/device.h"
#include "runtime/tensors.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdckdint.h>
#include <stdlib.h>

enum { WORKSPACE_ALIGNMENT = 64 };

typedef struct Temporary {
  struct Temporary *next;
  int64_t site;
  void *memory;
} Temporary;

struct Call {
  const KoptArtifact *artifact;
  const FunctionInfo *function;
  const DLTensor *arguments;
  DLTensor *results;
  KoptError *error;
  KoptInstance *instance; /* NULL while only sizes are wanted */
  Queue queue;
  bool stopped, failed;
  _Atomic(int32_t) status; /* where the instance has none: a CPU's kernels end with the call */
  int64_t workspace_bytes;
  Temporary *temporaries;
};

/* Stops the call unless `ok`, which it returns. */
static bool require(Call *call, bool ok) {
  if (!ok)
    call->stopped = call->failed = true;
  return ok;
}

static Binding argument_binding(const Call *call, int i) {
  const KoptSignature *signature = &call->function->signature;
  return (Binding){signature, &signature->arguments[i], &call->arguments[i], false, i};
}

static Binding result_binding(const Call *call, int i) {
  const KoptSignature *signature = &call->function->signature;
  return (Binding){signature, &signature->results[i], &call->results[i], true, i};
}

static const DLTensor *tensor_of(const Call *call, int64_t tensor) {
  int arguments = call->function->signature.argument_count;
  return tensor < arguments ? &call->arguments[tensor] : &call->results[tensor - arguments];
}

/* Tensors */

void *kopt_host_data(Call *call, int64_t tensor) { return address_of(tensor_of(call, tensor)); }

static bool is_known(const Call *call, int64_t tensor) {
  return !call->stopped || tensor < call->function->signature.argument_count;
}

int64_t kopt_host_extent(Call *call, int64_t tensor, int64_t axis) {
  const DLTensor *given = tensor_of(call, tensor);
  return is_known(call, tensor) && axis >= 0 && axis < given->ndim ? given->shape[axis] : 1;
}

int64_t kopt_host_stride(Call *call, int64_t tensor, int64_t axis) {
  return call->instance && !call->stopped ? stride_of(tensor_of(call, tensor), (int)axis) : 1;
}

/* With no `sizes`, dynamic extents stay KOPT_DYNAMIC. */
static bool describe_result(Call *call, int i, const int64_t *sizes) {
  Binding binding = result_binding(call, i);
  const KoptParameter *parameter = binding.parameter;
  DLTensor *tensor = &call->results[i];
  if (parameter->rank > 0 && !tensor->shape)
    return binding_error(binding, call->error, "has no array to take its shape");
  tensor->ndim = parameter->rank;
  tensor->dtype = parameter->dtype;
  for (int axis = 0; axis < parameter->rank; axis++) {
    int64_t extent = parameter->shape[axis];
    tensor->shape[axis] = extent == KOPT_DYNAMIC && sizes ? *sizes++ : extent;
  }
  return !sizes || check_type(binding, call->error);
}

static bool wants_memory(const Call *call, int result) {
  return call->queue.options->allocate && !call->results[result].data;
}

static bool allocate_result(Call *call, int i, const int64_t *sizes) {
  const KoptCallOptions *options = call->queue.options;
  DLTensor *tensor = &call->results[i];
  int64_t bytes;
  if (!describe_result(call, i, sizes) || !count_bytes(tensor, &bytes))
    return false;
  tensor->device = call->instance->device->id;
  tensor->strides = nullptr;
  tensor->byte_offset = 0;
  tensor->data = options->allocate(options->user, i, (size_t)bytes);
  if (!tensor->data && bytes > 0)
    return binding_error(result_binding(call, i), call->error,
                         "could not be allocated: it has %" PRId64 " bytes", bytes);
  return check_memory(result_binding(call, i), tensor->device, call->error);
}

static bool check_sizes(Binding result, const int64_t *sizes, KoptError *error) {
  for (int axis = 0; axis < result.parameter->rank; axis++) {
    int64_t extent = result.tensor->shape[axis];
    if (result.parameter->shape[axis] == KOPT_DYNAMIC && extent != *sizes++)
      return binding_error(result, error, "has extent %" PRId64 " on axis %d, not %" PRId64, extent,
                           axis, sizes[-1]);
  }
  return true;
}

void *kopt_host_result(Call *call, int64_t result, const int64_t *sizes) {
  int i = (int)result;
  if (call->stopped)
    return nullptr;
  if (!call->instance)
    require(call, describe_result(call, i, sizes));
  else if (wants_memory(call, i))
    require(call, allocate_result(call, i, sizes));
  else
    require(call, check_sizes(result_binding(call, i), sizes, call->error));
  return call->instance ? address_of(&call->results[i]) : nullptr;
}

/* Other memory */

static bool find_workspace(Call *call, size_t bytes, void **memory) {
  const KoptCallOptions *options = call->queue.options;
  const char *name = call->function->signature.name;
  size_t given = options->workspace ? options->workspace_bytes : 0;
  *memory = options->workspace;
  if (given < bytes && !options->allocate)
    return runtime_error(call->error, "@%s needs a workspace of %zu bytes, but was given %zu", name,
                         bytes, given);
  if (given < bytes && !(*memory = options->allocate(options->user, -1, bytes)))
    return runtime_error(call->error, "cannot allocate %zu bytes of workspace for @%s", bytes,
                         name);
  return (uintptr_t)*memory % WORKSPACE_ALIGNMENT == 0 ||
         runtime_error(call->error, "the workspace of @%s is not aligned to %d bytes", name,
                       WORKSPACE_ALIGNMENT);
}

void *kopt_host_workspace(Call *call, int64_t bytes) {
  void *memory = nullptr;
  if (call->stopped || bytes == 0)
    return nullptr;
  call->workspace_bytes = bytes;
  if (bytes < 0)
    require(call, runtime_error(call->error, "the workspace is too large"));
  else if (call->instance)
    require(call, find_workspace(call, (size_t)bytes, &memory));
  return memory;
}

/* Waits for the launches so far. A check that failed in one of them stops the call. */
static bool flush(Call *call) {
  return require(call, call->instance->device->driver->flush(&call->queue, call->error) &&
                           kopt_poll(call->instance, call->error) &&
                           check_status(call->artifact, call->status, call->error));
}

static Temporary *temporary_of(Call *call, int64_t site) {
  for (Temporary *old = call->temporaries; old; old = old->next)
    if (old->site == site)
      return flush(call) ? old : nullptr;
  Temporary *added = malloc(sizeof *added);
  if (!require(call, added || runtime_error(call->error, "out of memory")))
    return nullptr;
  *added = (Temporary){call->temporaries, site, nullptr};
  return call->temporaries = added;
}

void *kopt_host_temporary(Call *call, int64_t site, int64_t count, int64_t element_bytes) {
  Temporary *temporary = call->instance && !call->stopped ? temporary_of(call, site) : nullptr;
  if (!temporary)
    return nullptr;
  size_t bytes;
  if (ckd_mul(&bytes, count, element_bytes))
    bytes = SIZE_MAX;
  kopt_device_free(call->instance->device, temporary->memory);
  temporary->memory = kopt_device_allocate(call->instance->device, bytes, call->error);
  require(call, temporary->memory != nullptr);
  return temporary->memory;
}

static void free_temporaries(Call *call) {
  KoptDevice *device = call->instance->device;
  if (call->temporaries)
    require(call, device->driver->flush(&call->queue, call->failed ? nullptr : call->error));
  while (call->temporaries) {
    Temporary *first = call->temporaries;
    call->temporaries = first->next;
    kopt_device_free(device, first->memory);
    free(first);
  }
}

void *kopt_host_constants(Call *call) {
  return call->instance ? call->instance->constants : nullptr;
}

void *kopt_host_status(Call *call) {
  bool on_device = call->instance && call->instance->status;
  return on_device ? call->instance->status_address : (void *)&call->status;
}

/* Work */

void kopt_host_launch(Call *call, int64_t kernel, int64_t workgroups, const uint64_t *arguments) {
  KoptInstance *instance = call->instance;
  if (instance && !call->stopped && workgroups > 0)
    require(call, instance->device->driver->launch(&call->queue, instance, (int)kernel, workgroups,
                                                   arguments, call->error) &&
                      (!call->status || check_status(call->artifact, call->status, call->error)));
  call->queue.follows_launch |= workgroups > 0;
}

int64_t kopt_host_read(Call *call, void *to, const void *from, int64_t bytes) {
  if (!call->instance)
    call->stopped = true;
  if (call->stopped || !flush(call))
    return 0;
  KoptDevice *device = call->instance->device;
  return require(call, device->driver->download(device, call->queue.options->stream, to, from,
                                                (size_t)bytes, call->error));
}

void kopt_host_fail(Call *call, int64_t status) {
  if (!call->stopped)
    require(call, check_status(call->artifact, status, call->error));
}

/* The public entry points */

static bool check_count(const Call *call, const char *what, const DLTensor *tensors, int given,
                        int wanted) {
  const char *name = call->function->signature.name;
  if (given != wanted)
    return runtime_error(call->error, "@%s has %d %s%s, but was given %d", name, wanted, what,
                         wanted == 1 ? "" : "s", given);
  return tensors || wanted == 0 ||
         runtime_error(call->error, "the %ss of @%s are NULL", what, name);
}

static bool check_arguments(Call *call, int function, int argument_count, int result_count) {
  if (!check_function(call->artifact, function, call->error))
    return false;
  call->function = &call->artifact->functions[function];
  const KoptSignature *signature = &call->function->signature;
  if (!check_count(call, "argument", call->arguments, argument_count, signature->argument_count) ||
      !check_count(call, "result", call->results, result_count, signature->result_count))
    return false;
  for (int i = 0; i < argument_count; i++) {
    Binding binding = argument_binding(call, i);
    bool scalar = binding.parameter->scalar;
    if (!check_type(binding, call->error))
      return false;
    if (!scalar && !call->instance)
      continue;
    DLDevice device = scalar ? (DLDevice){kDLCPU, 0} : call->instance->device->id;
    if (!check_memory(binding, device, call->error))
      return false;
  }
  return true;
}

static bool check_results(const Call *call) {
  for (int i = 0; i < call->function->signature.result_count; i++) {
    Binding binding = result_binding(call, i);
    if (!wants_memory(call, i) &&
        !(check_type(binding, call->error) &&
          check_memory(binding, call->instance->device->id, call->error) &&
          check_distinct(binding, call->arguments, call->results, call->error)))
      return false;
  }
  return true;
}

bool kopt_artifact_sizes(const KoptArtifact *artifact, int function, const DLTensor *arguments,
                         int argument_count, DLTensor *results, int result_count,
                         size_t *workspace_bytes, KoptError *error) {
  Call call = {.artifact = artifact, .arguments = arguments, .results = results, .error = error};
  if (!check_arguments(&call, function, argument_count, result_count))
    return false;
  for (int i = 0; i < result_count; i++)
    if (!describe_result(&call, i, nullptr))
      return false;
  call.function->host(&call);
  if (workspace_bytes)
    *workspace_bytes = (size_t)call.workspace_bytes;
  return !call.failed;
}

static bool run(KoptInstance *instance, int function, const DLTensor *arguments, int argument_count,
                DLTensor *results, int result_count, const KoptCallOptions *options, int repeats,
                double *seconds, KoptError *error) {
  static const KoptCallOptions defaults;
  if (!instance)
    return runtime_error(error, "the instance is NULL");
  const Driver *driver = instance->device->driver;
  Call call = {
      .artifact = instance->artifact,
      .arguments = arguments,
      .results = results,
      .error = error,
      .instance = instance,
      .queue = {instance->device, options ? options : &defaults, seconds, {{nullptr}}, false}};
  if (!check_arguments(&call, function, argument_count, result_count) || !check_results(&call) ||
      !driver->begin(&call.queue, error))
    return false;
  for (int i = 0; i < repeats && !call.stopped; i++) {
    call.queue.follows_launch = false;
    call.function->host(&call);
  }
  free_temporaries(&call);
  return driver->end(&call.queue, call.failed ? nullptr : error) && !call.failed;
}

bool kopt_call(KoptInstance *instance, int function, const DLTensor *arguments, int argument_count,
               DLTensor *results, int result_count, const KoptCallOptions *options,
               KoptError *error) {
  return run(instance, function, arguments, argument_count, results, result_count, options, 1,
             nullptr, error);
}

bool kopt_time(KoptInstance *instance, int function, const DLTensor *arguments, int argument_count,
               DLTensor *results, int result_count, const KoptCallOptions *options, int repeats,
               double *seconds, KoptError *error) {
  if (repeats < 1 || !seconds)
    return runtime_error(error, "timing needs at least one repeat, and a place for the time");
  if (!run(instance, function, arguments, argument_count, results, result_count, options, repeats,
           seconds, error))
    return false;
  *seconds /= repeats;
  return kopt_poll(instance, error);
}
