/* An entry is a file named by its key: a digest of its key and its parts, then each part after its
 * size. No lock is needed, since all writers of one key write equally good entries. Reading an
 * entry marks it as used, and writing one removes those that have gone unused for longest. */
#include "store/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_private(Cache cache) {
  struct stat status;
  return stat(cache.directory, &status) != 0 ||
         (status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)));
}

static const char *checksum_of(Arena *arena, const char *key, Parts parts) {
  PUSH(arena, parts, bytes_of_text(key));
  return digest_of(arena, parts);
}

Parts read_entry(Arena *arena, Cache cache, const char *key) {
  const char *path = format(arena, "%s/%s", cache.directory, key);
  Bytes file;
  if (!read_whole_file(arena, path, &file) || file.size < DIGEST_DIGITS)
    return (Parts){};
  Parts parts = {};
  for (size_t at = DIGEST_DIGITS, size; at < file.size; at += size) {
    if (file.size - at < sizeof size)
      return (Parts){};
    memcpy(&size, file.data + at, sizeof size);
    at += sizeof size;
    if (size > file.size - at)
      return (Parts){};
    PUSH(arena, parts, (Bytes){file.data + at, size});
  }
  if (memcmp(file.data, checksum_of(arena, key, parts), DIGEST_DIGITS) != 0)
    return (Parts){};
  utimensat(AT_FDCWD, path, nullptr, 0);
  return parts;
}

typedef struct {
  const char *name;
  int64_t bytes, used;
} Tenant;

static int compare_uses(const void *a, const void *b) {
  int64_t first = ((const Tenant *)a)->used, second = ((const Tenant *)b)->used;
  return (first > second) - (first < second);
}

/* What a killed writer left counts as an entry. A file of any other name is not ours to remove. */
static bool is_entry_name(const char *name) {
  return strspn(name, "0123456789abcdef") == DIGEST_DIGITS &&
         (!name[DIGEST_DIGITS] || strncmp(name + DIGEST_DIGITS, ".part-", 6) == 0);
}

static void shrink_to(Arena *arena, Cache cache, int64_t room) {
  DIR *directory = opendir(cache.directory);
  if (!directory)
    return;
  LIST(Tenant) tenants = {};
  struct stat status;
  for (struct dirent *file; (file = readdir(directory));) {
    if (!is_entry_name(file->d_name) || fstatat(dirfd(directory), file->d_name, &status, 0) != 0)
      continue;
    int64_t used = status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000;
    PUSH(arena, tenants, (Tenant){format(arena, "%s", file->d_name), status.st_size, used});
    room -= status.st_size;
  }
  if (room < 0 && tenants.count)
    qsort(tenants.at, (size_t)tenants.count, sizeof(Tenant), compare_uses);
  for (int i = 0; room < 0 && i < tenants.count; room += tenants.at[i++].bytes)
    unlinkat(dirfd(directory), tenants.at[i].name, 0);
  closedir(directory);
}

bool write_entry(Arena *arena, Cache cache, const char *key, Parts parts) {
  Parts contents = PARTS(bytes_of_text(checksum_of(arena, key, parts)));
  int64_t bytes = DIGEST_DIGITS;
  EACH (part, parts) {
    PUSH(arena, contents, (Bytes){(const char *)&parts.at[INDEX(part)].size, sizeof part.size});
    PUSH(arena, contents, part);
    bytes += (int64_t)(sizeof part.size + part.size);
  }
  if (2 * bytes > cache.most_bytes)
    return true;
  const char *path = format(arena, "%s/%s", cache.directory, key);
  char *temporary = format(arena, "%s.part-XXXXXX", path);
  make_directories(arena, path);
  /* A process that finds the cache full may take the temporary away, which is no failure. */
  int file = mkostemp(temporary, O_CLOEXEC);
  if (!publish_file(file, temporary, path, contents, false) && (file < 0 || errno != ENOENT))
    return false;
  shrink_to(arena, cache, cache.most_bytes);
  return true;
}
