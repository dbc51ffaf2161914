/* A tensor's place in device memory. */
#include "buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MARGIN = 256, PATTERN = 0xFF };
enum { TRANSPOSED = 1, SPACED = 2, PADDED = 4, REVERSED = 8 };

static size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

static bool has_guard_page(const Memory *memory) {
  return memory->guarded && memory->type == kDLCPU;
}

static bool out_of_memory(Memory *memory, size_t bytes) {
  snprintf(memory->error.message, sizeof memory->error.message, "out of memory for %zu bytes",
           bytes);
  return false;
}

static bool allocate(Memory *memory, Buffer *buffer) {
  if (!has_guard_page(memory))
    return (buffer->start = kopt_device_allocate(memory->device, buffer->bytes, &memory->error)) !=
           nullptr;
  size_t page = (size_t)getpagesize(), usable = round_up(buffer->bytes, page);
  char *pages =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    return out_of_memory(memory, buffer->bytes);
  mprotect(pages + usable, page, PROT_NONE);
  buffer->start = pages + usable - buffer->bytes;
  return true;
}

void buffer_free(Memory *memory, Buffer *buffer) {
  size_t page = (size_t)getpagesize(), usable = round_up(buffer->bytes, page);
  if (buffer->start && has_guard_page(memory))
    munmap(buffer->start + buffer->bytes - usable, usable + page);
  else if (buffer->start)
    kopt_device_free(memory->device, buffer->start);
  free(buffer->image);
  *buffer = (Buffer){};
}

/* Sets the strides. Gives the number of elements spanned, and of those before element 0. */
static int64_t lay_out(Buffer *buffer, unsigned layout, int64_t *before) {
  int rank = buffer->shape.rank;
  int64_t span = layout & SPACED ? 2 : 1;
  for (int i = 0; i < rank; i++) {
    int d = layout & TRANSPOSED ? i : rank - 1 - i;
    buffer->strides[d] = span;
    span = span * buffer->shape.at[d] + (layout & PADDED ? 3 : 0);
  }
  *before = layout != 0;
  if (layout & REVERSED && rank > 0 && buffer->shape.at[0] > 0) {
    *before += (buffer->shape.at[0] - 1) * buffer->strides[0];
    buffer->strides[0] *= -1;
  }
  return span + (layout != 0);
}

bool buffer_create(Memory *memory, Buffer *buffer, DLDataType dtype, const Shape *shape,
                   size_t alignment, unsigned layout) {
  size_t size = element_bytes(dtype), margin = memory->guarded ? MARGIN : 0, dense;
  if (!size_in_bytes(shape, size, &dense))
    return out_of_memory(memory, SIZE_MAX);
  buffer->shape = *shape;
  int64_t before;
  size_t bytes = (size_t)lay_out(buffer, layout, &before) * size;
  buffer->bytes = margin + round_up(bytes, alignment) + (has_guard_page(memory) ? 0 : margin + 4);
  buffer->origin = margin + (size_t)before * size;
  if (!allocate(memory, buffer))
    return false;
  buffer->tensor = (DLTensor){.data = buffer->start + buffer->origin,
                              .device = {memory->type, 0},
                              .ndim = shape->rank,
                              .dtype = dtype,
                              .shape = buffer->shape.at,
                              .strides = layout ? buffer->strides : nullptr};
  if (!memory->guarded)
    return true;
  if (!(buffer->image = malloc(buffer->bytes)))
    return out_of_memory(memory, buffer->bytes);
  memset(buffer->image, PATTERN, buffer->bytes);
  return kopt_device_upload(memory->device, buffer->start, buffer->image, buffer->bytes,
                            &memory->error);
}

bool buffer_write(Memory *memory, Buffer *buffer, const DLTensor *array) {
  if (!memory->guarded)
    return kopt_device_upload(memory->device, buffer->start, array->data, array_bytes(array),
                              &memory->error);
  array_scatter(array, buffer->image + buffer->origin, buffer->strides);
  return kopt_device_upload(memory->device, buffer->start, buffer->image, buffer->bytes,
                            &memory->error);
}

bool buffer_read(Memory *memory, Buffer *buffer, const DLTensor *array, bool *intact) {
  *intact = true;
  if (!memory->guarded)
    return !array || kopt_device_download(memory->device, array->data, buffer->start,
                                          array_bytes(array), &memory->error);
  char *now = malloc(buffer->bytes);
  bool ok =
      now ? kopt_device_download(memory->device, now, buffer->start, buffer->bytes, &memory->error)
          : out_of_memory(memory, buffer->bytes);
  if (ok && array) {
    array_gather(array, now + buffer->origin, buffer->strides);
    array_scatter(array, buffer->image + buffer->origin, buffer->strides);
  }
  *intact = !ok || memcmp(now, buffer->image, buffer->bytes) == 0;
  free(now);
  return ok;
}
