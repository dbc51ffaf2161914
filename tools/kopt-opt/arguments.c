/* kopt-opt's command line. As in mlir-opt, a flag may have one dash or two, and any flag that the
 * tool does not know is a pass. */
#include "arguments.h"

#include "common/files.h"

#include <popt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HELP = 1, VERSION, PIPELINE, SPLIT, BYTECODE, IGNORED, FIRST_SETTING };
enum { VERIFY_EACH, UNREGISTERED, GENERIC, LOCATIONS, LOCAL_SCOPE, ELIDE, STORE };
static const char *const setting_names[MAX_SETTINGS] = {"verify-each",
                                                        "allow-unregistered-dialect",
                                                        "print-generic",
                                                        "print-locations",
                                                        "print-local-scope",
                                                        "elide-above",
                                                        "store"};

bool is_listed(const char *name, const char *list) {
  for (size_t length; list && *list; list += length + (list[length] == ',')) {
    length = strcspn(list, ",");
    if (length == strlen(name) && strncmp(list, name, length) == 0)
      return true;
  }
  return false;
}

static void replace(char **text, const char *value) {
  free(*text);
  *text = strdup(value);
}

static void add_passes(Arguments *arguments, const char *passes, const char *options) {
  char *before = arguments->pipeline;
  if (asprintf(&arguments->pipeline, options ? "%s%s%s{%s}" : "%s%s%s", before,
               *before && *passes ? "," : "", passes, options) < 0)
    exit(1);
  free(before);
}

/* `name` or `name=options` */
static void add_pass_flag(Arguments *arguments, const char *flag) {
  char *copy = strdup(flag), *options = copy;
  const char *name = strsep(&options, "=");
  add_passes(arguments, name, options);
  free(copy);
}

static void print_help(poptContext parser) {
  poptPrintHelp(parser, stdout, 0);
  puts("\nPasses, as --NAME or --NAME=\"key=value ...\". Upstream MLIR's are taken too.");
  const KoptPassInfo *pass;
  for (int i = 0; (pass = kopt_pass_info(i)); i++)
    printf("  --%-24s %s\n", pass->name, pass->summary);
}

static struct poptOption *flag_named(struct poptOption *flags, const char *name) {
  size_t length = strcspn(name, "=");
  for (; flags->longName; flags++)
    if ((length == 1 && *name == flags->shortName) ||
        (length == strlen(flags->longName) && strncmp(name, flags->longName, length) == 0))
      return flags;
  return nullptr;
}

/* Takes out what popt has no way to say: passes, whose order counts, and values that a flag may
 * have or lack. Returns how many words are left. */
static int take_passes(Arguments *arguments, struct poptOption *flags, int count,
                       const char **words) {
  int left = 1;
  for (int i = 1; i < count; i++) {
    const char *name = words[i] + strspn(words[i], "-"), *equals = strchr(name, '=');
    struct poptOption *flag = flag_named(flags, name);
    bool is_flag = name != words[i] && *name;
    if (is_flag && !flag) {
      add_pass_flag(arguments, name);
    } else if (is_flag && flag->val == PIPELINE && (equals || i + 1 < count)) {
      add_passes(arguments, equals ? equals + 1 : words[++i], nullptr);
    } else if (is_flag && flag->val == SPLIT && equals && equals[1]) {
      replace(&arguments->split_marker, equals + 1);
    } else if (is_flag && flag->val >= FIRST_SETTING && equals && !flag->argDescrip) {
      const char *value = equals + 1;
      replace(&arguments->settings[flag->val - FIRST_SETTING].value,
              strcmp(value, "0") == 0   ? "false"
              : strcmp(value, "1") == 0 ? "true"
                                        : value);
    } else {
      words[left++] = words[i];
      if (is_flag && name == words[i] + 1 && strcspn(name, "=") > 1)
        flag->argInfo |= POPT_ARGFLAG_ONEDASH;
      if (is_flag && flag->argDescrip && !equals && i + 1 < count)
        words[left++] = words[++i];
    }
  }
  return left;
}

static bool take_flag(Arguments *arguments, poptContext parser, int flag) {
  if (flag < 0)
    return complain("%s: %s", poptBadOption(parser, POPT_BADOPTION_NOALIAS), poptStrerror(flag));
  char *value = poptGetOptArg(parser);
  bool ok = flag != FIRST_SETTING + STORE || !*value || access(value, R_OK) == 0 ||
            complain("cannot read '%s': %m", value);
  if (flag == SPLIT)
    replace(&arguments->split_marker, "// -----");
  else if (flag == BYTECODE)
    replace(&arguments->kind, "bytecode");
  else if (flag >= FIRST_SETTING)
    replace(&arguments->settings[flag - FIRST_SETTING].value,
            flag >= FIRST_SETTING + ELIDE ? value : "true");
  free(value);
  return ok;
}

static void take_all(Arguments *arguments, poptContext parser) {
  poptSetOtherOptionHelp(parser, "[FILE] [--PASS[=OPTIONS] ...] [OPTION ...]");
  for (int flag; (flag = poptGetNextOpt(parser)) != -1;) {
    if (flag == HELP)
      print_help(parser);
    if (flag == VERSION)
      printf("kopt-opt %s\n", kopt_version());
    if (flag == HELP || flag == VERSION)
      exit(0);
    if (!take_flag(arguments, parser, flag))
      exit(1);
  }
  const char *input = poptGetArg(parser);
  arguments->input = strdup(input ? input : "-");
  if (poptPeekArg(parser)) {
    complain("only one input is read, but '%s' follows '%s'", poptPeekArg(parser), input);
    exit(1);
  }
}

#define FLAG(name, code, help) {name, 0, POPT_ARG_NONE, nullptr, code, help, nullptr}
#define SWITCH(name, field, help) {name, 0, POPT_ARG_NONE, &arguments.field, 0, help, nullptr}
#define TEXT(name, place, code, value, help) {name, 0, POPT_ARG_STRING, place, code, help, value}

Arguments read_arguments(int count, const char **words) {
  Arguments arguments = {.pipeline = strdup("")};
  struct poptOption flags[] = {
      {"output", 'o', POPT_ARG_STRING, &arguments.output, 0, "the file to write", "OUT"},
      TEXT("target", &arguments.target, 0, "T",
           "cpu (the default), cuda, vulkan, or a name such as x86-64-v3 or sm_90a"),
      TEXT("emit", &arguments.kind, 0, "KIND",
           "mlir (the default), bytecode, llvm, asm, object, header, constants, ptx, cuda, cubin, "
           "spirv, glsl, hlsl, msl or manifest"),
      TEXT("header", &arguments.header, 0, "FILE", "write the C header too, from the same run"),
      TEXT("store", nullptr, FIRST_SETTING + STORE, "FILE", "the tuning store; empty for none"),
      TEXT("pass-pipeline", nullptr, PIPELINE, "LIST", "passes, in MLIR's syntax"),
      FLAG("emit-bytecode", BYTECODE, "the same as --emit=bytecode"),
      FLAG("split-input-file", SPLIT, "process each part between `// -----` lines alone"),
      SWITCH("verify-diagnostics", verify_diagnostics,
             "match diagnostics with expected-* comments"),
      FLAG("verify-each", FIRST_SETTING + VERIFY_EACH, "verify inside kopt-compile and --emit too"),
      FLAG("allow-unregistered-dialect", FIRST_SETTING + UNREGISTERED, "read ops of any dialect"),
      FLAG("mlir-print-op-generic", FIRST_SETTING + GENERIC, "print ops in the generic form"),
      FLAG("mlir-print-debuginfo", FIRST_SETTING + LOCATIONS, "print locations"),
      FLAG("mlir-print-local-scope", FIRST_SETTING + LOCAL_SCOPE, "print without aliases"),
      TEXT("mlir-elide-elementsattrs-if-larger", nullptr, FIRST_SETTING + ELIDE, "N",
           "leave out constants of over N elements"),
      TEXT("mlir-print-ir-before", &arguments.print_before, 0, "PASSES",
           "print the IR before these"),
      TEXT("mlir-print-ir-after", &arguments.print_after, 0, "PASSES", "print the IR after these"),
      SWITCH("mlir-print-ir-before-all", print_before_all, "print the IR before each pass"),
      SWITCH("mlir-print-ir-after-all", print_after_all, "print the IR after each pass"),
      SWITCH("mlir-timing", timing, "print the time of each step"),
      FLAG("mlir-print-ir-module-scope", IGNORED, "always so"),
      FLAG("mlir-disable-threading", IGNORED, "always so"),
      FLAG("version", VERSION, "print the version"),
      {"help", 'h', POPT_ARG_NONE, nullptr, HELP, "print this", nullptr},
      POPT_TABLEEND};
  count = take_passes(&arguments, flags, count, words);
  poptContext parser = poptGetContext("kopt-opt", count, words, flags, POPT_CONTEXT_NO_EXEC);
  take_all(&arguments, parser);
  poptFreeContext(parser);

  for (int i = 0; i < MAX_SETTINGS; i++)
    arguments.settings[i].name = setting_names[i];
  if (!arguments.output)
    arguments.output = strdup("-");
  if (!arguments.kind)
    arguments.kind = strdup("mlir");
  /* Source text is for some other device than the one that is present. */
  if (arguments.target && strcmp(arguments.target, "vulkan") == 0 &&
      is_listed(arguments.kind, "glsl,hlsl,msl"))
    replace(&arguments.target, "vulkan-portable");
  return arguments;
}

void free_arguments(Arguments *arguments) {
  char *texts[] = {arguments->input,        arguments->output,      arguments->target,
                   arguments->kind,         arguments->pipeline,    arguments->split_marker,
                   arguments->print_before, arguments->print_after, arguments->header};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    free(texts[i]);
  for (int i = 0; i < MAX_SETTINGS; i++)
    free(arguments->settings[i].value);
}
