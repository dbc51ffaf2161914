#include "support/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_FUNCTION(key, bytes, hash) ((hash) = (unsigned)XXH3_64bits(key, bytes))
#define uthash_malloc(bytes) arena_alloc(map->arena, bytes)
#define uthash_free(memory, bytes) ((void)0)
#include <uthash.h>

typedef struct MapEntry {
  void *value;
  UT_hash_handle hh;
  char key[];
} MapEntry;

static MapEntry *find_entry(const Map *map, const void *key, size_t bytes) {
  MapEntry *entry;
  HASH_FIND(hh, map->entries, key, bytes, entry);
  return entry;
}

void **map_slot(Map *map, const void *key, size_t bytes) {
  MapEntry *entry = find_entry(map, key, bytes);
  if (!entry) {
    entry = arena_alloc(map->arena, sizeof(MapEntry) + bytes);
    memcpy(entry->key, key, bytes);
    HASH_ADD_KEYPTR(hh, map->entries, entry->key, bytes, entry);
  }
  return &entry->value;
}

void *map_find(const Map *map, const void *key, size_t bytes) {
  MapEntry *entry = find_entry(map, key, bytes);
  return entry ? entry->value : nullptr;
}

void *map_get(const Map *map, const void *key) {
  return map_find(map, (const void *)&key, sizeof key);
}

void map_put(Map *map, const void *key, const void *value) {
  *map_slot(map, (const void *)&key, sizeof key) = (void *)value;
}
