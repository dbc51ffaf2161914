/* MLIR's diagnostics become the caller's: a place, a severity and a line of text. */
#include "api/program.h"
#include "support/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Past this the kept text stops growing. A handler still hears everything. */
enum { MAX_KEPT_BYTES = 1 << 20 };

static void locate(Arena *arena, const KoptProgram *program, Location at, KoptDiagnostic *out) {
  at = place_of(arena, at);
  if (!mlirLocationIsAFileLineColRange(at))
    return;
  MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(at));
  out->file = format(arena, "%.*s", (int)file.length, file.data);
  if (program->input_name && strcmp(out->file, "-") == 0)
    out->file = program->input_name;
  out->line = mlirLocationFileLineColRangeGetStartLine(at);
  out->column = mlirLocationFileLineColRangeGetStartColumn(at);
}

static const char *message_of(Arena *arena, MlirDiagnostic diagnostic) {
  char *text = nullptr;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  if (!stream)
    return "out of memory";
  mlirDiagnosticPrint(diagnostic, write_to_stream, stream);
  fclose(stream);
  const char *message = format(arena, "%s", text);
  free(text);
  return message;
}

static void keep(KoptProgram *program, const char *line) {
  if (program->errors_size > MAX_KEPT_BYTES)
    return;
  char *grown = realloc(program->errors, program->errors_size + strlen(line) + 2);
  if (!grown)
    return;
  program->errors = grown;
  program->errors_size += (size_t)sprintf(grown + program->errors_size, "%s\n", line);
}

static void deliver(Arena *arena, KoptProgram *program, Location at, KoptDiagnostic out,
                    bool kept) {
  static const char *const words[] = {"error", "warning", "note", "remark"};
  out.file = "";
  locate(arena, program, at, &out);
  const char *place = out.line    ? format(arena, "%s:%d:%d: ", out.file, out.line, out.column)
                      : *out.file ? format(arena, "%s: ", out.file)
                                  : "";
  out.text = format(arena, "%s%s: %s", place, words[out.severity], out.message);
  if (kept)
    keep(program, out.text);
  if (program->handler && !program->in_callback) {
    program->in_callback = true;
    program->handler(&out, program->handler_data);
    program->in_callback = false;
  }
}

static void report(Arena *arena, KoptProgram *program, MlirDiagnostic diagnostic, bool kept) {
  KoptDiagnostic out = {.severity = (KoptSeverity)mlirDiagnosticGetSeverity(diagnostic),
                        .message = message_of(arena, diagnostic)};
  /* MLIR's verifier adds the whole op, which may be the whole program. */
  if (strstr(out.message, "see current operation") != out.message)
    deliver(arena, program, mlirDiagnosticGetLocation(diagnostic), out, kept);
}

void warn_user(KoptProgram *program, Location at, const char *message) {
  Arena *arena = arena_create();
  deliver(arena, program, at, (KoptDiagnostic){KOPT_WARNING, .message = message}, false);
  arena_destroy(arena);
}

MlirLogicalResult report_diagnostic(MlirDiagnostic diagnostic, void *program) {
  Arena *arena = arena_create();
  bool is_error = mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError;
  report(arena, program, diagnostic, is_error);
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(diagnostic); i++)
    report(arena, program, mlirDiagnosticGetNote(diagnostic, i), is_error);
  arena_destroy(arena);
  return mlirLogicalResultSuccess();
}

void kopt_program_on_diagnostic(KoptProgram *program, KoptDiagnosticHandler handler, void *user) {
  if (!program)
    return;
  program->handler = handler;
  program->handler_data = user;
}

const char *kopt_program_error(const KoptProgram *program) {
  if (!program)
    return "error: the program is NULL\n";
  return program->errors_size ? program->errors : "";
}
