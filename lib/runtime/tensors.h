/* Holding a caller's DLPack tensors against a signature. */
#pragma once

#include "kopt/runtime.h"

/* One of a call's tensors, with what it should be, and what messages call it. */
typedef struct {
  const KoptSignature *signature;
  const KoptParameter *parameter;
  const DLTensor *tensor;
  bool is_result;
  int number;
} Binding;

static inline char *address_of(const DLTensor *tensor) {
  return (char *)((uintptr_t)tensor->data + tensor->byte_offset);
}
int64_t stride_of(const DLTensor *tensor, int axis);
/* False if they do not fit in an int64_t. */
bool count_bytes(const DLTensor *tensor, int64_t *bytes);

/* Describes what is wrong with the tensor, and returns false. */
[[gnu::format(printf, 3, 4)]] bool binding_error(Binding binding, KoptError *error,
                                                 const char *pattern, ...);
/* The element type, the rank and the static extents. */
bool check_type(Binding binding, KoptError *error);
/* Where it is, and how it is laid out. Its type must have been checked. */
bool check_memory(Binding binding, DLDevice device, KoptError *error);
/* That a result does not start where another tensor does, unless that one is donated to it. */
bool check_distinct(Binding result, const DLTensor *arguments, const DLTensor *results,
                    KoptError *error);
