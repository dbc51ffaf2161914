/* Setting, tuning and explaining kernels, and printing what comes of it. */
#include "kernels.h"

#include "common/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_WIDTH = 100 };
static const char clear_line[] = "\r\033[K";

bool set_schedules(KoptProgram *program, char **schedules) {
  for (; schedules && *schedules; schedules++) {
    const char *text = *schedules;
    size_t digits = strspn(text, "0123456789");
    bool is_numbered = digits > 0 && digits < 10 && text[digits] == '=';
    if (!kopt_program_set_schedule(program, is_numbered ? (int)strtol(text, nullptr, 10) : -1,
                                   is_numbered ? text + digits + 1 : text))
      return false;
  }
  return true;
}

static bool show_progress(const KoptKernelInfo *kernel, void *) {
  fprintf(stderr, "%skernel %d: %d tried, default %.2f us, best about %.2f us", clear_line,
          kernel->number, kernel->trials, kernel->default_seconds * 1e6, kernel->seconds * 1e6);
  return true;
}

static void print_time(double seconds) {
  if (seconds)
    printf(" %11.2f", seconds * 1e6);
  else
    printf(" %11s", "-");
}

static bool print_row(const KoptKernelInfo *kernel, void *rows) {
  if (!(*(int *)rows)++) {
    fputs(isatty(STDERR_FILENO) ? clear_line : "", stderr);
    puts("kernel  default us     best us   tried  search    schedule");
  }
  printf("%6d", kernel->number);
  print_time(kernel->default_seconds);
  print_time(kernel->seconds);
  printf(" %7d  %-8s  %s\n", kernel->trials, kernel->finished ? "finished" : "open",
         kernel->schedule);
  if (kernel->failures)
    printf("        %d skipped, such as %s\n", kernel->failures, kernel->note);
  else if (*kernel->note)
    printf("        %s\n", kernel->note);
  return true;
}

bool tune_kernels(KoptProgram *program, KoptExample example, const Options *options) {
  char *end;
  int rows = 0;
  KoptTuning tuning = {strtod(options->tune, &end), (uint64_t)options->seed,
                       isatty(STDERR_FILENO) ? show_progress : nullptr, print_row, &rows};
  if (end == options->tune || *end)
    return complain("--tune takes seconds, not '%s'", options->tune);
  if (!kopt_program_tune(program, example, &tuning))
    return false;
  if (!rows)
    puts("there is no kernel to tune");
  return true;
}

static void print_ops(const char *ops) {
  int column = printf("  ops      ");
  for (size_t length; *ops; ops += length + 1) {
    length = strcspn(ops, "\n");
    if (column + (int)length + 2 > LINE_WIDTH)
      column = printf("\n           ") - 1;
    column += printf(" %.*s%s", (int)length, ops, ops[length + 1] ? "," : "");
  }
  putchar('\n');
}

static bool print_kernel(const KoptKernelInfo *kernel, void *) {
  printf("kernel %d", kernel->number);
  if (kernel->line)
    printf(" at %s:%d:%d", kernel->file, kernel->line, kernel->column);
  if (kernel->first_like != kernel->number)
    printf(", like kernel %d", kernel->first_like);
  putchar('\n');
  if (*kernel->ops)
    print_ops(kernel->ops);
  printf("  ends      %s%s\n", *kernel->cut ? "in a temporary: " : "in the results", kernel->cut);
  printf("  schedule  --schedule='%d=%s' (the %s's)\n", kernel->number, kernel->schedule,
         kernel->author);
  printf("  key       %s\n", kernel->key);
  if (kernel->bytes)
    printf("  work      %.0f bytes, %.0f FLOPs\n", kernel->bytes, kernel->flops);
  if (kernel->seconds && kernel->floor_seconds)
    printf("  time      %.2f us, %.2fx its floor of %.2f us\n", kernel->seconds * 1e6,
           kernel->seconds / kernel->floor_seconds, kernel->floor_seconds * 1e6);
  if (*kernel->note)
    printf("  note      %s\n", kernel->note);
  return true;
}

bool explain_kernels(KoptProgram *program, KoptExample example, bool measures) {
  return kopt_program_explain(program, example, measures, print_kernel, nullptr);
}
