/* Generated code trusts its tensors, so everything that it assumes of them is checked here, at each
 * call. Nothing is formatted until a check fails. */
#include "runtime/tensors.h"

#include "runtime/device.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>

int64_t stride_of(const DLTensor *tensor, int axis) {
  if (tensor->strides)
    return tensor->strides[axis];
  uint64_t stride = 1; /* an empty tensor's other extents may overflow */
  for (int inner = axis + 1; inner < tensor->ndim; inner++)
    stride *= (uint64_t)tensor->shape[inner];
  return (int64_t)stride;
}

static bool is_empty(const DLTensor *tensor) {
  for (int axis = 0; axis < tensor->ndim; axis++)
    if (tensor->shape[axis] == 0)
      return true;
  return false;
}

bool count_bytes(const DLTensor *tensor, int64_t *bytes) {
  *bytes = is_empty(tensor) ? 0 : tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; axis++)
    if (ckd_mul(bytes, *bytes, tensor->shape[axis]))
      return false;
  return true;
}

bool binding_error(Binding binding, KoptError *error, const char *pattern, ...) {
  char text[256];
  va_list values;
  va_start(values, pattern);
  vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  return runtime_error(error, "%s %d of @%s %s", binding.is_result ? "result" : "argument",
                       binding.number, binding.signature->name, text);
}

static bool holds_elements(DLDataType given, DLDataType wanted) {
  if (given.bits != wanted.bits || given.lanes != 1)
    return false;
  return given.code == wanted.code || (given.code == kDLUInt && wanted.code != kDLFloat) ||
         (given.code == kDLInt && wanted.code == kDLUInt);
}

static const char *code_name(int code) {
  static const char *const names[] = {"int",    "uint",    "float", "handle",
                                      "bfloat", "complex", "bool"};
  return code <= KOPT_DL_BOOL ? names[code] : "float";
}

bool check_type(Binding binding, KoptError *error) {
  const DLTensor *tensor = binding.tensor;
  const KoptParameter *wanted = binding.parameter;
  if (!holds_elements(tensor->dtype, wanted->dtype))
    return binding_error(binding, error, "has elements of %s%d%s, not %s",
                         code_name(tensor->dtype.code), tensor->dtype.bits,
                         tensor->dtype.lanes == 1 ? "" : " vectors", wanted->element);
  if (tensor->ndim != wanted->rank)
    return binding_error(binding, error, "has rank %d, not %d", tensor->ndim, wanted->rank);
  if (tensor->ndim > 0 && !tensor->shape)
    return binding_error(binding, error, "has no shape");
  for (int axis = 0; axis < tensor->ndim; axis++) {
    int64_t extent = tensor->shape[axis];
    if (extent < 0)
      return binding_error(binding, error, "has a negative extent on axis %d", axis);
    if (wanted->shape[axis] != KOPT_DYNAMIC && extent != wanted->shape[axis])
      return binding_error(binding, error, "has extent %" PRId64 " on axis %d, not %" PRId64,
                           extent, axis, wanted->shape[axis]);
  }
  int64_t bytes;
  return count_bytes(tensor, &bytes) || binding_error(binding, error, "is too large");
}

static bool is_visible(DLDevice memory, DLDevice device) {
  if (memory.device_type == kDLCUDAHost || memory.device_type == kDLCUDAManaged)
    return device.device_type == kDLCPU || device.device_type == kDLCUDA;
  return memory.device_type == device.device_type &&
         (device.device_type == kDLCPU || memory.device_id == device.device_id);
}

static bool check_strides(Binding binding, KoptError *error) {
  const DLTensor *tensor = binding.tensor;
  int64_t dense = 1;
  for (int axis = tensor->ndim - 1; axis >= 0; dense *= tensor->shape[axis--]) {
    int64_t stride = tensor->strides[axis];
    if (tensor->shape[axis] == 1)
      continue;
    if (!binding.parameter->strided && stride != dense)
      return binding_error(binding, error,
                           "has stride %" PRId64 " on axis %d, not %" PRId64
                           ": it must be dense and row-major unless it is marked kopt.strided",
                           stride, axis, dense);
    if (binding.is_result && stride == 0)
      return binding_error(binding, error, "has stride 0 on axis %d, so it overlaps itself", axis);
  }
  return true;
}

bool check_memory(Binding binding, DLDevice device, KoptError *error) {
  const DLTensor *tensor = binding.tensor;
  if (is_empty(tensor))
    return true;
  if (!is_visible(tensor->device, device))
    return binding_error(binding, error, "is on %s:%d, not %s:%d",
                         device_name(tensor->device.device_type), tensor->device.device_id,
                         device_name(device.device_type), device.device_id);
  if (!tensor->data)
    return binding_error(binding, error, "has no data");
  if ((uintptr_t)address_of(tensor) & (uintptr_t)(binding.parameter->alignment - 1))
    return binding_error(binding, error, "is not aligned to %d bytes",
                         binding.parameter->alignment);
  return !tensor->strides || check_strides(binding, error);
}

static bool starts_at(const DLTensor *tensor, const char *address) {
  return address_of(tensor) == address && !is_empty(tensor);
}

bool check_distinct(Binding result, const DLTensor *arguments, const DLTensor *results,
                    KoptError *error) {
  if (is_empty(result.tensor))
    return true;
  const char *address = address_of(result.tensor);
  const KoptSignature *signature = result.signature;
  for (int i = 0; i < signature->argument_count; i++)
    if (starts_at(&arguments[i], address) && signature->arguments[i].donated_to != result.number)
      return binding_error(result, error,
                           "has the memory of argument %d, which is not donated to it", i);
  for (int i = 0; i < result.number; i++)
    if (results[i].data && starts_at(&results[i], address))
      return binding_error(result, error, "has the memory of result %d", i);
  return true;
}
