#include "support/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 512, LARGEST_CHUNK_BYTES = 64 << 10 };

typedef struct Chunk {
  struct Chunk *previous;
  max_align_t data[];
} Chunk;

struct Arena {
  Chunk *last;
  char *next;
  size_t left, chunk_bytes;
};

/* Like MLIR and LLVM, the compiler cannot go on without memory for its own small structures. */
static void *zeroed(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory)
    abort();
  return memory;
}

Arena *arena_create() { return zeroed(sizeof(Arena)); }

void arena_destroy(Arena *arena) {
  while (arena->last) {
    Chunk *chunk = arena->last;
    arena->last = chunk->previous;
    free(chunk);
  }
  free(arena);
}

void *arena_alloc(Arena *arena, size_t bytes) {
  size_t unit = alignof(max_align_t);
  bytes = (bytes + unit - 1) / unit * unit;
  if (bytes >= arena->left) {
    if (arena->chunk_bytes < LARGEST_CHUNK_BYTES)
      arena->chunk_bytes = 2 * arena->chunk_bytes + FIRST_CHUNK_BYTES;
    arena->left = bytes > arena->chunk_bytes ? bytes : arena->chunk_bytes;
    Chunk *chunk = zeroed(sizeof(Chunk) + arena->left);
    chunk->previous = arena->last;
    arena->last = chunk;
    arena->next = (char *)chunk->data;
  }
  void *memory = arena->next;
  arena->next += bytes;
  arena->left -= bytes;
  return memory;
}

char *vformat(Arena *arena, const char *pattern, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  size_t bytes = (size_t)vsnprintf(nullptr, 0, pattern, again) + 1;
  va_end(again);
  char *text = arena_alloc(arena, bytes);
  vsnprintf(text, bytes, pattern, arguments);
  return text;
}

char *format(Arena *arena, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  char *text = vformat(arena, pattern, arguments);
  va_end(arguments);
  return text;
}

void *list_make_room(Arena *arena, void *items, int count, int *capacity, size_t item_bytes) {
  if (count < *capacity)
    return items;
  *capacity = count < 2 ? 4 : 2 * count;
  void *larger = arena_alloc(arena, (size_t)*capacity * item_bytes);
  if (count)
    memcpy(larger, items, (size_t)count * item_bytes);
  return larger;
}

int ints_find(Ints list, int64_t wanted) {
  EACH (item, list)
    if (item == wanted)
      return INDEX(item);
  return -1;
}

int64_t gcd_of(int64_t a, int64_t b) {
  uint64_t x = a < 0 ? -(uint64_t)a : (uint64_t)a, y = b < 0 ? -(uint64_t)b : (uint64_t)b;
  while (y) {
    uint64_t rest = x % y;
    x = y;
    y = rest;
  }
  return (int64_t)(x > INT64_MAX ? x / 2 : x);
}
