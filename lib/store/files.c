/* A file is never changed in place. Its next version is written beside it and renamed over it, so
 * that readers, kills and full disks see either version whole. */
#include "store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

Bytes bytes_of_text(const char *text) { return (Bytes){text, strlen(text)}; }

const char *digest_of(Arena *arena, Parts parts) {
  XXH128_hash_t *each = NEW(arena, XXH128_hash_t, parts.count);
  EACH (part, parts)
    each[INDEX(part)] = XXH3_128bits(part.data, part.size);
  XXH128_hash_t all = XXH3_128bits(each, (size_t)parts.count * sizeof *each);
  return format(arena, "%016" PRIx64 "%016" PRIx64, all.high64, all.low64);
}

typedef struct {
  uintptr_t address;
  Bytes id;
} BuildQuery;

static Bytes id_among_notes(const char *notes, size_t size, size_t align) {
  for (const char *at = notes; at + sizeof(ElfW(Nhdr)) <= notes + size;) {
    const ElfW(Nhdr) *note = (const void *)at;
    const char *name = at + sizeof *note;
    const char *contents = at + (sizeof *note + note->n_namesz + align - 1) / align * align;
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && strcmp(name, "GNU") == 0)
      return (Bytes){contents, note->n_descsz};
    at = contents + (note->n_descsz + align - 1) / align * align;
  }
  return (Bytes){};
}

static int find_build_id(struct dl_phdr_info *object, size_t, void *data) {
  BuildQuery *query = data;
  bool holds_address = false;
  Bytes id = {};
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    uintptr_t start = object->dlpi_addr + segment->p_vaddr;
    holds_address |= segment->p_type == PT_LOAD && query->address - start < segment->p_memsz;
    if (segment->p_type == PT_NOTE && !id.size)
      id = id_among_notes((const char *)start, segment->p_memsz, segment->p_align == 8 ? 8 : 4);
  }
  if (holds_address)
    query->id = id;
  return holds_address;
}

const char *build_digest(Arena *arena) {
  BuildQuery kopt = {(uintptr_t)find_build_id, {}}, mlir = {(uintptr_t)mlirContextCreate, {}};
  dl_iterate_phdr(find_build_id, &kopt);
  dl_iterate_phdr(find_build_id, &mlir);
  return kopt.id.size && mlir.id.size ? digest_of(arena, PARTS(kopt.id, mlir.id)) : nullptr;
}

static bool read_open_file(Arena *arena, int file, Bytes *out) {
  struct stat status;
  if (fstat(file, &status) != 0)
    return false;
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return false;
  }
  char *data = NEW(arena, char, status.st_size + 1);
  size_t size = 0;
  ssize_t count;
  while ((count = TEMP_FAILURE_RETRY(read(file, data + size, (size_t)status.st_size - size))) > 0)
    size += (size_t)count;
  *out = (Bytes){data, size};
  return count == 0;
}

bool read_whole_file(Arena *arena, const char *path, Bytes *out) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hold us up */
  if (file < 0)
    return false;
  bool ok = read_open_file(arena, file, out);
  close(file);
  return ok;
}

static bool write_parts(int file, Parts parts) {
  EACH (part, parts)
    for (size_t done = 0; done < part.size;) {
      ssize_t count = TEMP_FAILURE_RETRY(write(file, part.data + done, part.size - done));
      if (count < 0)
        return false;
      done += (size_t)count;
    }
  return true;
}

bool publish_file(int file, const char *temporary, const char *path, Parts parts, bool durable) {
  if (file < 0)
    return false;
  bool written = write_parts(file, parts) && (!durable || fsync(file) == 0);
  if (close(file) == 0 && written && rename(temporary, path) == 0)
    return true;
  int reason = errno;
  unlink(temporary);
  errno = reason;
  return false;
}

void make_directories(Arena *arena, const char *path) {
  for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));)
    mkdir(format(arena, "%.*s", (int)(slash - path), path), S_IRWXU);
}
