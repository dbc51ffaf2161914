/* kopt-run: compiles a program and calls it. docs/kopt-run.md is its manual. */
#include "array.h"
#include "common/memory.h"
#include "run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char case_marker[] = "\n// -----", options_marker[] = "// kopt-run:";

typedef struct {
  int argc;
  const char **argv;
  Session session;
} Tool;

/* `text` starts with as many newlines as came before the case, so its lines keep their numbers. */
static bool run_case(Tool *tool, KoptBytes text) {
  const char *marker = strstr(text.data, options_marker);
  char *line =
      marker ? strndup(marker + strlen("// "), strcspn(marker + strlen("// "), "\r\n")) : nullptr;
  Options options = {};
  bool ok = parse_options(tool->argc, tool->argv, line, &options) &&
            run_program(&tool->session, &options, text);
  free_options(&options);
  free(line);
  return ok;
}

static bool run_cases(Tool *tool, const char *path, KoptBytes all) {
  char *text = malloc(all.size + 1);
  size_t lines = 0;
  int passed = 0, failed = 0;
  for (const char *start = all.data, *end; *start; start = end) {
    end = strstr(start, case_marker);
    end = end ? end + 1 : strchr(start, 0);
    size_t size = (size_t)(end - start);
    *(char *)mempcpy((char *)memset(text, '\n', lines) + lines, start, size) = 0;
    bool ok = run_case(tool, (KoptBytes){text, lines + size});
    printf("%s:%zu: case %s\n", path, lines + 1, ok ? "passed" : "failed");
    ++*(ok ? &passed : &failed);
    for (size_t i = 0; i < size; i++)
      lines += start[i] == '\n';
  }
  free(text);
  printf("%d passed, %d failed\n", passed, failed);
  return passed && !failed;
}

static bool run_file(Tool *tool, const Options *options) {
  /* The compiler reads a file itself, with fewer copies. A stream can be read only once. */
  KoptBytes text = {};
  bool ok = !(options->cases || is_stream(options->file)) || read_file(options->file, &text);
  ok = ok && (options->cases ? run_cases(tool, options->file, text)
                             : run_program(&tool->session, options, text));
  kopt_bytes_free(&text);
  return ok;
}

int main(int argc, const char **argv) {
  exit_when_out_of_memory();
  setvbuf(stdout, nullptr, _IOLBF, 0); /* in step with the errors, and complete after a crash */
  Tool tool = {.argc = argc, .argv = argv};
  Options options = {};
  bool ok = parse_options(argc, argv, nullptr, &options) && run_file(&tool, &options);
  end_session(&tool.session);
  free_options(&options);
  return !ok;
}
