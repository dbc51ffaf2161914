/* Whole files, where "-" is a standard stream. Each function complains if it fails. */
#pragma once

#include "kopt/compiler.h"

/* Prints `TOOL: error: ...` and returns false. */
[[gnu::format(printf, 1, 2)]] bool complain(const char *pattern, ...);

/* Whether it names a standard stream, a device or a pipe. */
bool is_stream(const char *path);
bool read_file(const char *path, KoptBytes *out);
/* A regular file appears complete or not at all. */
bool write_file(const char *path, KoptBytes bytes);
