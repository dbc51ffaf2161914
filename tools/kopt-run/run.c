/* Compiling one program, and calling it as the options say. */
#include "run.h"

#include "call.h"
#include "inputs.h"
#include "kernels.h"
#include "kopt/reference.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char default_sizes[] = "37", default_values[] = "plain";

typedef struct {
  Session *session;
  const Options *options;
  KoptBytes text;
  Callee callee;
  DLTensor *arguments, *results;
} Run;

static void print_diagnostic(const KoptDiagnostic *diagnostic, void *) {
  fprintf(stderr, "%s%s\n", *diagnostic->file ? "" : "kopt-run: ", diagnostic->text);
}

static bool apply_setting(KoptProgram *program, const char *setting) {
  const char *equals = strchrnul(setting, '=');
  char *name = strndup(setting, (size_t)(equals - setting));
  bool ok = kopt_program_set_option(program, name, *equals ? equals + 1 : "true");
  free(name);
  return ok;
}

static bool read_program(KoptProgram **program, const char *target, const char *path,
                         KoptBytes text) {
  if (!*program)
    *program = kopt_program_create();
  kopt_program_on_diagnostic(*program, print_diagnostic, nullptr);
  if (target && !kopt_program_set_target(*program, target))
    return false;
  return text.data ? kopt_program_parse(*program, strcmp(path, "-") ? path : "<stdin>", text.data,
                                        text.size)
                   : kopt_program_read(*program, path);
}

static bool prepare(Session *session, const Options *options, KoptBytes text) {
  if (!read_program(&session->program, options->target, options->file, text))
    return false;
  if (options->nvrtc && !kopt_program_set_option(session->program, "nvrtc", "true"))
    return false;
  if (options->store && !kopt_program_set_option(session->program, "store", options->store))
    return false;
  for (char **setting = options->settings; setting && *setting; setting++)
    if (!apply_setting(session->program, *setting))
      return false;
  return (!options->passes || kopt_program_run_passes(session->program, options->passes)) &&
         set_schedules(session->program, options->schedules);
}

static bool read_reference(Session *session, const Options *options, KoptBytes text) {
  const char *target = options->target ? options->target : kopt_program_target(session->program);
  return options->reference
             ? read_program(&session->reference, target, options->reference, (KoptBytes){})
             : read_program(&session->reference, target, options->file, text);
}

static bool find_entry(Callee *callee, const char *entry) {
  int count = kopt_artifact_function_count(callee->artifact);
  callee->function =
      !entry && count == 1 ? 0 : kopt_artifact_find(callee->artifact, entry ? entry : "main");
  callee->signature = kopt_artifact_signature(callee->artifact, callee->function);
  if (callee->signature)
    return true;
  if (!count)
    return complain("the program has no public function");
  complain("there is no function @%s; --entry may name one of these:", entry ? entry : "main");
  for (int i = 0; i < count; i++)
    fprintf(stderr, "  %s\n", kopt_artifact_signature(callee->artifact, i)->name);
  return false;
}

static bool instantiate(Session *session, Callee *callee) {
  KoptError error;
  DLDeviceType type = kopt_artifact_device_type(callee->artifact);
  if (session->device_type != type || !session->device) {
    if (session->device)
      kopt_device_close(session->device);
    session->device_type = type;
    session->device = kopt_device_open((DLDevice){type, 0}, &error);
  }
  if ((callee->device = session->device))
    callee->instance = kopt_instance_create(callee->artifact, callee->device, nullptr, &error);
  return callee->instance || complain("%s", error.message);
}

static void unload(Callee *callee) {
  kopt_instance_destroy(callee->instance);
  kopt_artifact_unload((KoptArtifact *)callee->artifact);
  *callee = (Callee){};
}

static bool load(Run *run) {
  unload(&run->callee);
  run->callee.artifact = kopt_program_load(run->session->program);
  return run->callee.artifact && find_entry(&run->callee, run->options->entry);
}

/* The sizes come from the arguments, which are made for a compiled function, so it compiles again.
 */
static bool study_kernels(Run *run) {
  const Options *options = run->options;
  const KoptSignature *signature = run->callee.signature;
  KoptExample example = {signature->name, run->arguments, signature->argument_count};
  if (!options->tune && !options->explain)
    return true;
  return prepare(run->session, options, run->text) &&
         (!options->tune || tune_kernels(run->session->program, example, options)) &&
         (!options->explain || explain_kernels(run->session->program, example, options->bench)) &&
         (!options->tune || (load(run) && instantiate(run->session, &run->callee)));
}

static bool check(const Run *run, const DLTensor *results) {
  const KoptSignature *signature = run->callee.signature;
  KoptCheckReport report;
  if (!kopt_program_check(run->session->reference, signature->name, run->arguments,
                          signature->argument_count, results, signature->result_count, &report))
    return false;
  if (report.bound == KOPT_BOUND_NONE)
    puts("check undecided: a size or a branch depends on a value that the contract leaves open");
  else if (!results)
    puts("check passed: the reference evaluator meets an error too");
  else
    printf("check passed: %" PRId64 " elements, %" PRId64 " exact, %" PRId64 " NaN, %" PRId64
           " loosely bounded%s\n",
           report.elements, report.exact, report.nans, report.loose,
           report.bound == KOPT_BOUND_ESTIMATED ? ", by an estimated bound" : "");
  return true;
}

/* All of them, or none. */
static bool write_outputs(const Run *run) {
  char **paths = run->options->outputs;
  for (int i = 0; paths && paths[i]; i++) {
    if (npy_write(paths[i], &run->callee.signature->results[i], &run->results[i]))
      continue;
    while (i-- > 0)
      if (!is_stream(paths[i]))
        unlink(paths[i]);
    return false;
  }
  return true;
}

static bool call_and_check(const Run *run, uint64_t seed) {
  const Options *options = run->options;
  KoptError refusal;
  CallStatus status =
      call_function(&run->callee, run->arguments, run->results, options->check, seed, &refusal);
  if (status == CALL_REFUSED && !options->expect_error)
    return complain("%s", refusal.message);
  if (status == CALL_REFUSED) {
    printf("expected error: %s\n", refusal.message);
    return !options->check || check(run, nullptr);
  }
  if (status == CALL_BROKEN || (options->check && !check(run, run->results)))
    return false;
  if (options->expect_error)
    return complain("the call reported no error");
  double seconds;
  if (options->bench && !time_function(&run->callee, run->arguments, &seconds))
    return false;
  if (options->bench)
    printf("median %.2f us\n", seconds * 1e6);
  else if (!options->check && !options->outputs && !options->tune && !options->explain)
    puts("ran; --output keeps the results, --check checks them and --bench times the call");
  return write_outputs(run);
}

static bool run_once(Run *run, Defaults defaults) {
  const KoptSignature *signature = run->callee.signature;
  int count = signature->argument_count + signature->result_count;
  run->arguments = calloc((size_t)count + 1, sizeof(DLTensor));
  run->results = run->arguments + signature->argument_count;
  bool ok = make_arguments(signature, (const char *const *)run->options->inputs, defaults,
                           run->arguments) &&
            study_kernels(run) && call_and_check(run, defaults.seed);
  for (int i = 0; i < count; i++)
    array_free(&run->arguments[i]);
  free(run->arguments);
  return ok;
}

static bool parse_size(const char *text, int64_t *size) {
  char *end;
  errno = 0;
  *size = strtoll(text, &end, 10);
  return (!errno && end > text && !*end && *size >= 0) || complain("'%s' is not a size", text);
}

/* A call for each size with each kind of values, each with the next seed. */
static bool run_all(Run *run) {
  const Options *options = run->options;
  const char *all_values = options->values ? options->values : default_values;
  char *sizes = strdupa(options->sizes ? options->sizes : default_sizes);
  bool is_several = strchr(sizes, ',') || strchr(all_values, ',');
  if (is_several && options->outputs)
    return complain("--output takes the results of one call, and --sizes or --values ask for more");
  Defaults defaults = {.seed = (uint64_t)options->seed};
  while (sizes) {
    if (!parse_size(strsep(&sizes, ","), &defaults.size))
      return false;
    for (char *values = strdupa(all_values); (defaults.values = strsep(&values, ","));
         defaults.seed++) {
      if (run_once(run, defaults))
        continue;
      if (is_several)
        fprintf(stderr,
                "kopt-run: note: that was with --sizes=%" PRId64 " --values=%s --seed=%" PRIu64
                "\n",
                defaults.size, defaults.values, defaults.seed);
      return false;
    }
  }
  return true;
}

static bool has_an_output_each(const KoptSignature *signature, char **outputs) {
  int count = count_strings((const char *const *)outputs);
  return !outputs || count == signature->result_count ||
         complain("@%s has %d results, and --output gives %d", signature->name,
                  signature->result_count, count);
}

bool run_program(Session *session, const Options *options, KoptBytes text) {
  Run run = {session, options, .text = text};
  bool ok = prepare(session, options, text) && load(&run) &&
            has_an_output_each(run.callee.signature, options->outputs) &&
            (!options->check || read_reference(session, options, text)) &&
            instantiate(session, &run.callee) && run_all(&run);
  unload(&run.callee);
  return ok;
}

void end_session(Session *session) {
  if (session->device)
    kopt_device_close(session->device);
  kopt_program_destroy(session->program);
  kopt_program_destroy(session->reference);
}
