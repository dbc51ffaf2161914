/* The command line. */
#include "options.h"

#include "array.h"

#include <popt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOW_VERSION = 1, FIRST_STRING };

static bool read_words(poptContext context, char **strings[], Options *options) {
  int code;
  while ((code = poptGetNextOpt(context)) > 0) {
    if (code == SHOW_VERSION) {
      printf("kopt-run %s\n", kopt_version());
      exit(0);
    }
    free(*strings[code - FIRST_STRING]);
    *strings[code - FIRST_STRING] = poptGetOptArg(context);
  }
  if (code < -1)
    return complain("%s: %s", poptBadOption(context, POPT_BADOPTION_NOALIAS), poptStrerror(code));
  for (const char *file; (file = poptGetArg(context)); options->file = strdup(file))
    if (options->file)
      return complain("there are two files, '%s' and '%s'", options->file, file);
  return options->file || complain("there is no file to run; --help lists the options");
}

static bool parse_words(int argc, const char **argv, Options *o) {
  char **strings[] = {&o->target, &o->entry,  &o->passes, &o->reference,
                      &o->sizes,  &o->values, &o->tune,   &o->store};
  const struct poptOption table[] = {
      {"target", 0, POPT_ARG_STRING, nullptr, FIRST_STRING, "cpu (the default), cuda, vulkan...",
       "T"},
      {"entry", 0, POPT_ARG_STRING, nullptr, FIRST_STRING + 1,
       "the function (the only one, or main)", "NAME"},
      {"input", 0, POPT_ARG_ARGV, (void *)&o->inputs, 0, "an argument, or random[:SHAPE][:VALUES]",
       "A.npy"},
      {"output", 0, POPT_ARG_ARGV, (void *)&o->outputs, 0, "where a result goes", "R.npy"},
      {"check", 0, POPT_ARG_NONE, &o->check, 0, "compare with the reference evaluator", nullptr},
      {"bench", 0, POPT_ARG_NONE, &o->bench, 0, "time the call", nullptr},
      {"tune", 0, POPT_ARG_STRING, nullptr, FIRST_STRING + 6, "search for faster schedules",
       "SECONDS"},
      {"store", 0, POPT_ARG_STRING, nullptr, FIRST_STRING + 7, "the tuning store; empty for none",
       "FILE"},
      {"explain", 0, POPT_ARG_NONE, &o->explain, 0, "describe each kernel", nullptr},
      {"schedule", 0, POPT_ARG_ARGV, (void *)&o->schedules, 0, "of one kernel, or of all",
       "[N=]TEXT"},
      {"nvrtc", 0, POPT_ARG_NONE, &o->nvrtc, 0, "compile CUDA C++ with NVRTC, in place of PTX",
       nullptr},
      {"sizes", 0, POPT_ARG_STRING, nullptr, FIRST_STRING + 4,
       "of random dynamic axes; a call for each", "N,..."},
      {"values", 0, POPT_ARG_STRING, nullptr, FIRST_STRING + 5,
       "plain, hard or LOW..HIGH; a call for each", "VALUES,..."},
      {"seed", 0, POPT_ARG_LONGLONG, &o->seed, 0, "of random inputs, and of the search", "N"},
      {"reference", 0, POPT_ARG_STRING, nullptr, FIRST_STRING + 3,
       "check against this source program", "FILE"},
      {"passes", 0, POPT_ARG_STRING, nullptr, FIRST_STRING + 2, "run these before the rest",
       "PIPELINE"},
      {"option", 0, POPT_ARG_ARGV, (void *)&o->settings, 0, "an option of the compiler",
       "NAME=VALUE"},
      {"cases", 0, POPT_ARG_NONE, &o->cases, 0, "run each program between '// -----' lines",
       nullptr},
      {"expect-error", 0, POPT_ARG_NONE, &o->expect_error, 0, "a call must report a failed check",
       nullptr},
      {"version", 0, POPT_ARG_NONE, nullptr, SHOW_VERSION, "print the version", nullptr},
      POPT_AUTOHELP POPT_TABLEEND};
  poptContext context = poptGetContext("kopt-run", argc, argv, table, 0);
  poptSetOtherOptionHelp(context, "FILE [OPTION...]");
  bool ok = read_words(context, strings, o);
  poptFreeContext(context);
  o->check |= o->reference != nullptr;
  return ok;
}

bool parse_options(int argc, const char **argv, const char *more, Options *options) {
  if (!parse_words(argc, argv, options))
    return false;
  const char **words = nullptr;
  int count, code = more ? poptParseArgvString(more, &count, &words) : 0;
  bool ok = code ? complain("%s: %s", more, poptStrerror(code))
                 : !more || parse_words(count, words, options);
  free((void *)words);
  return ok;
}

void free_options(Options *o) {
  char *strings[] = {o->file,  o->target, o->entry, o->passes, o->reference,
                     o->sizes, o->values, o->tune,  o->store};
  for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
    free(strings[i]);
  char **lists[] = {o->inputs, o->outputs, o->settings, o->schedules};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
    for (char **item = lists[i]; item && *item; item++)
      free(*item);
    free((void *)lists[i]);
  }
}
