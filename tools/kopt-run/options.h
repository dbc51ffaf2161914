/* The command line, which a case's own `// kopt-run:` line may add to. */
#pragma once

typedef struct {
  char *file, *target, *entry, *passes, *reference, *sizes, *values, *tune, *store;
  char **inputs, **outputs, **settings, **schedules; /* null, or null-terminated */
  long long seed;
  int check, nvrtc, bench, explain, cases, expect_error;
} Options;

/* `more` is null, or a line of further options. It complains if it fails. */
bool parse_options(int argc, const char **argv, const char *more, Options *options);
void free_options(Options *options);
