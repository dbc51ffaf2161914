/* A working directory for a test that writes files. */
#pragma once

#include "api.h"

#include <ftw.h>
#include <unistd.h>

static inline void enter_scratch_directory() {
  char name[] = "scratch-XXXXXX";
  EXPECT(mkdtemp(name) && chdir(name) == 0);
}

static inline int remove_visited(const char *path, const struct stat *, int, struct FTW *) {
  return remove(path);
}

static inline void remove_scratch_directory() {
  char *path = getcwd(nullptr, 0);
  EXPECT(path && strstr(path, "/scratch-") &&
         nftw(path, remove_visited, 8, FTW_DEPTH | FTW_PHYS) == 0);
  free(path);
}
