/* Dense row-major tensors in host memory. */
#include "array.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

bool size_in_bytes(const Shape *shape, size_t element, size_t *bytes) {
  int64_t product = (int64_t)element;
  bool is_empty = false;
  for (int d = 0; d < shape->rank; d++) {
    is_empty |= shape->at[d] == 0;
    if (shape->at[d] && ckd_mul(&product, product, shape->at[d]))
      return false;
  }
  *bytes = is_empty ? 0 : (size_t)product;
  return true;
}

Shape shape_of(const DLTensor *tensor) {
  Shape shape = {.rank = tensor->ndim};
  for (int d = 0; d < shape.rank; d++)
    shape.at[d] = tensor->shape[d];
  return shape;
}

size_t array_bytes(const DLTensor *array) {
  Shape shape = shape_of(array);
  size_t bytes = 0;
  size_in_bytes(&shape, element_bytes(array->dtype), &bytes);
  return bytes;
}

bool array_create(DLTensor *array, DLDataType dtype, const Shape *shape) {
  size_t bytes;
  if (!size_in_bytes(shape, element_bytes(dtype), &bytes))
    return complain("a tensor has more than 2^63 bytes");
  *array = (DLTensor){.data = malloc(bytes + 1),
                      .device = {kDLCPU, 0},
                      .ndim = shape->rank,
                      .dtype = dtype,
                      .shape = malloc(sizeof shape->at)};
  if (!array->data || !array->shape)
    return complain("out of memory for a tensor of %zu bytes", bytes);
  memcpy(array->shape, shape->at, sizeof shape->at);
  return true;
}

void array_free(DLTensor *array) {
  free(array->data);
  free(array->shape);
  *array = (DLTensor){};
}

static void copy_elements(const DLTensor *array, char *origin, const int64_t *strides,
                          bool gather) {
  size_t size = element_bytes(array->dtype);
  int64_t index[MOST_AXES] = {}, offset = 0;
  for (char *dense = array->data, *end = dense + array_bytes(array); dense < end; dense += size) {
    char *strided = origin + offset * (int64_t)size;
    memcpy(gather ? dense : strided, gather ? strided : dense, size);
    for (int d = array->ndim - 1; d >= 0; d--) {
      offset += strides[d];
      if (++index[d] < array->shape[d])
        break;
      offset -= strides[d] * index[d];
      index[d] = 0;
    }
  }
}

void array_gather(const DLTensor *array, const char *origin, const int64_t *strides) {
  copy_elements(array, (char *)origin, strides, true);
}

void array_scatter(const DLTensor *array, char *origin, const int64_t *strides) {
  copy_elements(array, origin, strides, false);
}
