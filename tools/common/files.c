/* Whole files, where "-" is a standard stream. */
#include "files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool complain(const char *pattern, ...) {
  va_list values;
  va_start(values, pattern);
  fprintf(stderr, "%s: error: ", program_invocation_short_name);
  vfprintf(stderr, pattern, values);
  fputc('\n', stderr);
  va_end(values);
  return false;
}

bool read_file(const char *path, KoptBytes *out) {
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
  if (!file)
    return complain("cannot read '%s': %s", path, strerror(errno));
  FILE *all = open_memstream(&out->data, &out->size);
  char chunk[BUFSIZ];
  while (!feof(file) && !ferror(file))
    fwrite(chunk, 1, fread(chunk, 1, sizeof chunk, file), all);
  bool ok = !ferror(file) || complain("cannot read '%s': %s", path, strerror(errno));
  fclose(all);
  fclose(file);
  return ok;
}

static bool write_and_close(FILE *file, KoptBytes bytes) {
  if (!file)
    return false;
  bool ok = fwrite(bytes.data, 1, bytes.size, file) == bytes.size;
  return fclose(file) == 0 && ok;
}

static bool replace_file(const char *path, KoptBytes bytes) {
  char *temporary;
  if (asprintf(&temporary, "%s.%d.tmp", path, getpid()) < 0)
    return false;
  bool ok = write_and_close(fopen(temporary, "wbx"), bytes) && rename(temporary, path) == 0;
  int reason = errno;
  if (!ok)
    unlink(temporary);
  free(temporary);
  errno = reason;
  return ok;
}

bool is_stream(const char *path) {
  struct stat status;
  return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

bool write_file(const char *path, KoptBytes bytes) {
  char *behind_links = realpath(path, nullptr);
  bool ok = is_stream(path)
                ? write_and_close(strcmp(path, "-") == 0 ? stdout : fopen(path, "wb"), bytes)
                : replace_file(behind_links ? behind_links : path, bytes);
  free(behind_links);
  return ok || complain("cannot write '%s': %s", path, strerror(errno));
}
