/* The pipeline parser, fuzzed. Random lists of good steps must come back as those steps, and random
 * strings of tokens must give steps or an error. */
#include "api.h"

#include "api/pipeline.h"

#define PICK(seed, array) (array)[rand_r(seed) % COUNT(array)]

static const char *join(Context *cx, const char *a, const char *between, const char *b) {
  return format(cx->arena, "%s%s%s", a, *a ? between : "", b);
}

/* Appends to `flat` each step of the list that it returns. */
static const char *random_list(Context *cx, unsigned *seed, int depth, const char **flat) {
  static const char *const good[] = {"cse",
                                     "kopt-fuse",
                                     "kopt-unroll-vectors{width=4}",
                                     "a{b=1,2 c={d,e}}",
                                     "a{b='})' c=\",\"}",
                                     "func.func(cse,a{b=[1,2]})"};
  static const char *const commas[] = {",", " , ", ",\n\t"};
  const char *list = "";
  for (int i = rand_r(seed) % 4; i >= 0; i--) {
    const char *step = PICK(seed, good);
    if (depth < 4 && rand_r(seed) % 4 == 0)
      step = format(cx->arena, "builtin.module( %s)", random_list(cx, seed, depth + 1, flat));
    else
      *flat = join(cx, *flat, "|", step);
    list = join(cx, list, PICK(seed, commas), step);
  }
  return list;
}

static void test_good(KoptProgram *program, unsigned *seed) {
  Context cx = begin_call(program);
  const char *wanted = "", *got = "";
  Steps steps = {};
  EXPECT_SUCCESS(program, parse_pipeline(&cx, random_list(&cx, seed, 0, &wanted), &steps));
  EACH (step, steps)
    got = join(&cx, got, "|", step.text);
  expect_at(__LINE__, strcmp(got, wanted) == 0, wanted, got);
  end_call(&cx, true);
}

static bool test_arbitrary(KoptProgram *program, unsigned *seed) {
  static const char *const tokens[] = {"cse",
                                       "kopt-simplify",
                                       "canonicalize",
                                       "builtin.module",
                                       "func.func",
                                       "any",
                                       "top-down",
                                       ",",
                                       ",",
                                       "(",
                                       ")",
                                       "{",
                                       "}",
                                       "[",
                                       "]",
                                       "'",
                                       "\"",
                                       "=",
                                       " ",
                                       "1",
                                       "\xff",
                                       "%s",
                                       "help"};
  char text[256] = "";
  int length = 0;
  for (int i = rand_r(seed) % 10; i > 0; i--)
    length += sprintf(text + length, "%s", PICK(seed, tokens));
  EXPECT(parse_text(program, "func.func @f() { return }"));
  bool ran = kopt_program_run_passes(program, text);
  expect_at(__LINE__, ran == !*kopt_program_error(program), "an error just when it fails", text);
  return ran;
}

int main(int count, char **words) {
  int rounds = count > 1 ? (int)strtol(words[1], nullptr, 10) : 20000, ran = 0;
  KoptProgram *program = kopt_program_create();
  unsigned seed = 1;
  for (int i = 0; i < rounds; i++) {
    test_good(program, &seed);
    ran += test_arbitrary(program, &seed);
  }
  EXPECT(ran > 0 && ran < rounds);

  static char deep[100000];
  memset(deep, '(', sizeof deep - 1);
  EXPECT_ERROR(program, kopt_program_run_passes(program, deep), "too many brackets");
  kopt_program_destroy(program);
}
