/* MLIR's pipeline parser does not know passes that are written in C, so a pipeline is split here,
 * and only upstream's parts of it go to MLIR.
 *
 *   builtin.module(kopt-import, func.func(cse, sccp), kopt-unroll-vectors{width=4})
 *
 * has three steps. */
#include "api/pipeline.h"

#include <ctype.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

typedef struct {
  const char *start, *end;
} Span;

static Span trimmed(Span span) {
  while (span.start < span.end && isspace((unsigned char)*span.start))
    span.start++;
  while (span.start < span.end && isspace((unsigned char)span.end[-1]))
    span.end--;
  return span;
}

static const char *text_of(Context *cx, Span span) {
  span = trimmed(span);
  return format(cx->arena, "%.*s", (int)(span.end - span.start), span.start);
}

/* Just past the character, quoted string or bracketed group at `at`. NULL if it is malformed. */
static const char *skip_item(const char *at, const char *end) {
  static const char opening[] = "({[", closing[] = ")}]";
  char expected[MAX_DEPTH];
  int depth = 0;
  do {
    if (at == end)
      return nullptr;
    if (*at == '"' || *at == '\'') {
      if (!(at = memchr(at + 1, *at, (size_t)(end - at - 1))))
        return nullptr;
    } else if (strchr(opening, *at)) {
      if (depth == MAX_DEPTH)
        return nullptr;
      expected[depth++] = closing[strchr(opening, *at) - opening];
    } else if (strchr(closing, *at)) {
      if (depth == 0 || expected[depth - 1] != *at)
        return nullptr;
      depth--;
    }
    at++;
  } while (depth > 0);
  return at;
}

static bool parse_list(Context *cx, Span list, Steps *steps);

static bool parse_step(Context *cx, Span span, Steps *steps) {
  span = trimmed(span);
  const char *bracket = span.start;
  while (bracket < span.end && *bracket != '(' && *bracket != '{')
    bracket++;
  Step step = {.text = text_of(cx, span), .name = text_of(cx, (Span){span.start, bracket})};
  if (!*step.name)
    return fail(cx, nowhere(cx), "the pipeline has a pass with no name");
  bool has_group = bracket < span.end;
  if (has_group && skip_item(bracket, span.end) != span.end)
    return fail(cx, nowhere(cx), "expected a comma between the passes in '%s'", step.text);

  Span inside = has_group ? (Span){bracket + 1, span.end - 1} : (Span){bracket, bracket};
  step.nested = has_group && *bracket == '(';
  if (step.nested && strcmp(step.name, "builtin.module") == 0)
    return parse_list(cx, inside, steps);
  step.options = text_of(cx, inside);
  PUSH(cx->arena, *steps, step);
  return true;
}

static bool parse_list(Context *cx, Span list, Steps *steps) {
  list = trimmed(list);
  if (list.start == list.end)
    return true;
  for (const char *at = list.start, *start = at;; start = ++at) {
    while (at && at < list.end && *at != ',')
      at = skip_item(at, list.end);
    if (!at)
      return fail(cx, nowhere(cx), "the pipeline has unbalanced or too many brackets or quotes");
    if (!parse_step(cx, (Span){start, at}, steps))
      return false;
    if (at == list.end)
      return true;
  }
}

bool parse_pipeline(Context *cx, const char *text, Steps *steps) {
  if (!text)
    return fail(cx, nowhere(cx), "the pipeline is NULL");
  return parse_list(cx, (Span){text, text + strlen(text)}, steps);
}
