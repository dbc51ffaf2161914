/* Comments in mlir-opt's form:
 *
 *   // expected-error {{part of the message}}
 *   // expected-warning@+2 {{...}}      or @-1, @below, @above, @unknown
 *   // expected-error-re {{took {{[0-9]+}} steps}}
 *
 * Notes need not be expected. */
#include "expected.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const severities[] = {"error", "warning", "note", "remark"};

typedef struct Expectation {
  KoptSeverity severity;
  int comment_line, line;
  bool below, met;
  char *text;
  regex_t pattern;
  struct Expectation *next;
} Expectation;

struct Expectations {
  const char *file;
  Expectation *first;
  bool failed;
};

/* The text stands for itself, but with `nested` its {{parts}} are regular expressions. */
static bool compile_pattern(regex_t *pattern, const char *text, bool nested) {
  char *source = calloc(2 * strlen(text) + 1, 1), *end = source;
  for (bool inside = false; *text; text++) {
    if (nested && strncmp(text, inside ? "}}" : "{{", 2) == 0) {
      inside = !inside;
      *end++ = inside ? '(' : ')';
      text++;
      continue;
    }
    if (!inside && strchr("\\^$.|?*+()[]{}", *text))
      *end++ = '\\';
    *end++ = *text;
  }
  bool ok = regcomp(pattern, source, REG_EXTENDED | REG_NOSUB) == 0;
  free(source);
  return ok;
}

/* Null if the line expects nothing. `above` is the last such line. */
static Expectation *read_comment(const regex_t *syntax, const char *text, int line, int above) {
  enum { SEVERITY = 1, NESTED, PLACE = 4, TEXT, GROUP_COUNT };
  regmatch_t groups[GROUP_COUNT];
  if (regexec(syntax, text, GROUP_COUNT, groups, 0) != 0)
    return nullptr;
  Expectation *e = calloc(1, sizeof *e);
  while (*severities[e->severity] != text[groups[SEVERITY].rm_so])
    e->severity++;
  const char *place = groups[PLACE].rm_so < 0 ? "0" : text + groups[PLACE].rm_so;
  e->comment_line = line;
  e->below = *place == 'b';
  e->line = *place == 'a' ? above : *place == 'u' ? 0 : line + (int)strtol(place, nullptr, 10);
  e->text = strndup(text + groups[TEXT].rm_so, (size_t)(groups[TEXT].rm_eo - groups[TEXT].rm_so));
  if (!compile_pattern(&e->pattern, e->text, groups[NESTED].rm_so >= 0))
    compile_pattern(&e->pattern, e->text, false);
  return e;
}

Expectations *read_expectations(const char *file, const char *text) {
  Expectations *all = calloc(1, sizeof *all);
  all->file = file;
  regex_t syntax;
  regcomp(&syntax,
          "expected-(error|warning|note|remark)(-re)? *"
          "(@([+-][0-9]{1,6}|above|below|unknown))? *\\{\\{(.*)\\}\\}",
          REG_EXTENDED);
  char *copy = strdup(text), *rest = copy;
  Expectation **end = &all->first, **waiting = end;
  for (int line = 1, above = 0; rest; line++) {
    if ((*end = read_comment(&syntax, strsep(&rest, "\n"), line, above))) {
      end = &(*end)->next;
      continue;
    }
    above = line;
    for (; *waiting; waiting = &(*waiting)->next)
      if ((*waiting)->below)
        (*waiting)->line = line;
  }
  free(copy);
  regfree(&syntax);
  return all;
}

void match_expectation(const KoptDiagnostic *diagnostic, void *expectations) {
  Expectations *all = expectations;
  bool expected = diagnostic->severity == KOPT_NOTE;
  for (Expectation *e = all->first; e; e = e->next)
    if (e->severity == diagnostic->severity && e->line == diagnostic->line &&
        regexec(&e->pattern, diagnostic->message, 0, nullptr, 0) == 0)
      expected = e->met = true;
  if (expected)
    return;
  fprintf(stderr, "%s:%d:%d: error: unexpected %s: %s\n", diagnostic->file, diagnostic->line,
          diagnostic->column, severities[diagnostic->severity], diagnostic->message);
  all->failed = true;
}

bool close_expectations(Expectations *all) {
  bool ok = !all->failed;
  for (Expectation *e = all->first, *next; e; e = next) {
    if (!e->met)
      fprintf(stderr, "%s:%d:1: error: expected %s \"%s\" was not produced\n", all->file,
              e->comment_line, severities[e->severity], e->text);
    ok &= e->met;
    next = e->next;
    regfree(&e->pattern);
    free(e->text);
    free(e);
  }
  free(all);
  return ok;
}
