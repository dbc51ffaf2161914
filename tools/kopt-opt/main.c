/* kopt-opt: reads MLIR, runs passes on it, and writes IR or code. docs/tools.md is its manual. */
#include "arguments.h"
#include "common/files.h"
#include "common/memory.h"
#include "expected.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  const Arguments *arguments;
  KoptProgram *program;
  double started, lap; /* in milliseconds */
} Run;

static double now() {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void report_time(Run *run, const char *step, double since) {
  if (run->arguments->timing)
    fprintf(stderr, "%10.3f ms  %s\n", now() - since, step);
  run->lap = now();
}

static void print_diagnostic(const KoptDiagnostic *diagnostic, void *) {
  fprintf(stderr, "%s%s\n", *diagnostic->file ? "" : "kopt-opt: ", diagnostic->text);
}

static void observe_pass(KoptProgram *program, const char *pass, bool finished, void *data) {
  Run *run = data;
  const Arguments *arguments = run->arguments;
  if (finished)
    report_time(run, pass, run->lap);
  bool wanted = finished ? arguments->print_after_all || is_listed(pass, arguments->print_after)
                         : arguments->print_before_all || is_listed(pass, arguments->print_before);
  KoptBytes text;
  if (wanted && kopt_program_emit(program, "mlir", &text)) {
    fprintf(stderr, "// -----// IR Dump %s %s //----- //\n%s\n", finished ? "After" : "Before",
            pass, text.data);
    kopt_bytes_free(&text);
  }
  run->lap = now();
}

static bool configure(Run *run) {
  const Arguments *arguments = run->arguments;
  kopt_program_on_diagnostic(run->program, print_diagnostic, nullptr);
  if (arguments->timing || arguments->print_before_all || arguments->print_after_all ||
      arguments->print_before || arguments->print_after)
    kopt_program_on_pass(run->program, observe_pass, run);
  for (int i = 0; i < MAX_SETTINGS; i++)
    if (arguments->settings[i].value &&
        !kopt_program_set_option(run->program, arguments->settings[i].name,
                                 arguments->settings[i].value))
      return false;
  return !arguments->target || kopt_program_set_target(run->program, arguments->target);
}

static bool transform(Run *run, KoptBytes *out) {
  report_time(run, "parse", run->lap);
  const Arguments *arguments = run->arguments;
  if (!kopt_program_run_passes(run->program, arguments->pipeline) ||
      !kopt_program_emit(run->program, arguments->kind, out))
    return false;
  report_time(run, "emit", run->lap);
  return true;
}

static bool process_part(Run *run, const char *text, size_t size, FILE *out) {
  const Arguments *arguments = run->arguments;
  const char *name = strcmp(arguments->input, "-") == 0 ? "<stdin>" : arguments->input;
  Expectations *expected = arguments->verify_diagnostics ? read_expectations(name, text) : nullptr;
  kopt_program_on_diagnostic(run->program, expected ? match_expectation : print_diagnostic,
                             expected);
  KoptBytes bytes = {};
  bool ok = kopt_program_parse(run->program, name, text, size) && transform(run, &bytes);
  if (ok)
    fwrite(bytes.data, 1, bytes.size, out);
  kopt_bytes_free(&bytes);
  return expected ? close_expectations(expected) : ok;
}

static char *find_marker(char *from, char *end, const char *marker) {
  char *found = marker ? memmem(from, (size_t)(end - from), marker, strlen(marker)) : nullptr;
  return found ? found : end;
}

/* Each part is moved to just after as many newlines as came before it, which keeps its lines'
 * numbers. */
static bool process_parts(Run *run, KoptBytes input, FILE *out) {
  const char *marker = run->arguments->split_marker;
  char *end = input.data + input.size, *part = input.data;
  bool ok = true;
  for (char *start = input.data;;) {
    char *stop = find_marker(start, end, marker);
    size_t size = (size_t)(stop - start), lines = 0;
    char *next = stop == end ? nullptr : strchrnul(stop, '\n');
    ((char *)memmove(part, start, size))[size] = 0;
    ok &= process_part(run, input.data, (size_t)(part - input.data) + size, out);
    if (!next)
      return ok;
    fprintf(out, "\n%s\n", marker);
    for (size_t i = 0; i < size; i++)
      lines += part[i] == '\n';
    part = (char *)memset(part, '\n', lines) + lines;
    start = next;
  }
}

static bool process_as_test(Run *run, KoptBytes *out) {
  KoptBytes input = {};
  FILE *stream = open_memstream(&out->data, &out->size);
  bool ok = read_file(run->arguments->input, &input) && process_parts(run, input, stream);
  fclose(stream);
  kopt_bytes_free(&input);
  return ok;
}

static bool write_extra(Run *run, const char *kind, const char *path) {
  KoptBytes bytes;
  bool ok =
      kopt_program_emit(run->program, kind, &bytes) && (!bytes.size || write_file(path, bytes));
  kopt_bytes_free(&bytes);
  return ok;
}

/* Large constants go beside an object, in OUT.constants. */
static bool write_extras(Run *run) {
  const Arguments *arguments = run->arguments;
  if (arguments->header && !write_extra(run, "header", arguments->header))
    return false;
  if (strcmp(arguments->kind, "object") != 0 || is_stream(arguments->output))
    return true;
  char *path = nullptr;
  bool ok =
      asprintf(&path, "%s.constants", arguments->output) > 0 && write_extra(run, "constants", path);
  free(path);
  return ok;
}

static bool process(Run *run, KoptBytes *out) {
  const Arguments *arguments = run->arguments;
  report_time(run, "start", run->started);
  if (arguments->split_marker || arguments->verify_diagnostics)
    return process_as_test(run, out);
  return kopt_program_read(run->program, arguments->input) && transform(run, out) &&
         write_extras(run);
}

int main(int count, const char **words) {
  exit_when_out_of_memory();
  Arguments arguments = read_arguments(count, words);
  Run run = {&arguments, .started = now()};
  run.program = kopt_program_create();
  KoptBytes output = {};
  bool ok = (run.program || complain("cannot start the compiler")) && configure(&run) &&
            process(&run, &output);
  /* Tests read the parts that passed, from a run in which others fail. */
  if (ok || (output.size && arguments.split_marker && strcmp(arguments.output, "-") == 0))
    ok &= write_file(arguments.output, output);
  report_time(&run, "total", run.started);
  kopt_bytes_free(&output);
  kopt_program_destroy(run.program);
  free_arguments(&arguments);
  return ok ? 0 : 1;
}
