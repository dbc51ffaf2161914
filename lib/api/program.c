/* A program's life: its own MLIR context, the module in it, and its options. */
#include "api/program.h"

#include "api/stored.h"
#include "dialects.h"

#include <mlir-c/RegisterEverything.h>
#include <stdlib.h>
#include <string.h>

const char *kopt_version() { return KOPT_VERSION; }

/* Every dialect is registered, since upstream's passes need their interfaces, but few are loaded.
 */
bool prepare_context(MlirContext context) {
  if (mlirContextIsRegisteredOperation(context, string_ref("kloop.kernel")))
    return true;
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirRegisterAllDialects(registry);
  mlirContextAppendDialectRegistry(context, registry);
  mlirDialectRegistryDestroy(registry);
  return load_dialects(context);
}

KoptProgram *kopt_program_create() {
  KoptProgram *program = calloc(1, sizeof *program);
  if (!program)
    return nullptr;
  program->options = default_options();
  program->mlir = mlirContextCreateWithThreading(false);
  if (!prepare_context(program->mlir)) {
    kopt_program_destroy(program);
    return nullptr;
  }
  mlirContextAttachDiagnosticHandler(program->mlir, report_diagnostic, program, nullptr);
  return program;
}

void kopt_program_destroy(KoptProgram *program) {
  if (!program || program->in_callback)
    return;
  discard_draft(program);
  replace_module(program, NO_OP);
  mlirContextDestroy(program->mlir);
  free(program->errors);
  free(program);
}

KoptProgram *kopt_program_clone(KoptProgram *program) {
  KoptProgram *copy = program ? kopt_program_create() : nullptr;
  if (!copy)
    return nullptr;
  copy->options = program->options;
  copy->target_was_set = program->target_was_set;
  copy->target = program->target;
  if (IS_NULL(program->module) || copy_module_into(copy, program->module))
    return copy;
  kopt_program_destroy(copy);
  return nullptr;
}

Context begin_call(KoptProgram *program) {
  if (!program->in_callback)
    program->errors_size = 0;
  return (Context){.mlir = program->mlir,
                   .arena = arena_create(),
                   .options = "",
                   .owns_mlir = !program->is_guest};
}

bool end_call(Context *cx, bool ok) {
  arena_destroy(cx->arena);
  return ok && !cx->failed;
}

bool may_change(Context *cx, KoptProgram *program) {
  return !program->in_callback || fail(cx, nowhere(cx), "a callback may not change its program");
}

Op module_of(Context *cx, KoptProgram *program) {
  if (IS_NULL(program->module))
    fail(cx, nowhere(cx), "the program has no IR: none was given, or a pass has failed on it");
  return program->module;
}

void forget_outputs(KoptProgram *program) {
  if (!IS_NULL(program->lowered))
    mlirOperationDestroy(program->lowered);
  program->lowered = NO_OP;
  program->is_final = false;
}

void replace_module(KoptProgram *program, Op module) {
  forget_outputs(program);
  forget_records(program);
  if (program->source_ops.arena)
    arena_destroy(program->source_ops.arena);
  program->source_ops = (Map){};
  if (!program->target_was_set)
    program->target.description[0] = 0;
  if (!IS_NULL(program->module))
    mlirOperationDestroy(program->module);
  program->module = module;
}

bool verify_module(Context *cx, Op module) {
  return mlirOperationVerify(module) && verify_dialects(cx, module);
}

static bool *switch_named(Options *options, const char *name) {
  const struct {
    const char *name;
    bool *value;
  } switches[] = {
      {"nvrtc", &options->nvrtc},
      {"cache", &options->cache},
      {"verify-each", &options->verify_each},
      {"allow-unregistered-dialect", &options->allow_unregistered},
      {"print-generic", &options->print_generic},
      {"print-locations", &options->print_locations},
      {"print-local-scope", &options->print_local_scope},
  };
  for (int i = 0; i < COUNT(switches); i++)
    if (strcmp(name, switches[i].name) == 0)
      return switches[i].value;
  return nullptr;
}

static bool set_path(Context *cx, char *path, const char *name, const char *value) {
  if (strlen(value) >= PATH_MAX)
    return fail(cx, nowhere(cx), "the path of option '%s' is too long", name);
  memcpy(path, value, strlen(value) + 1);
  return true;
}

static bool set_option(Context *cx, Options *options, const char *name, const char *value) {
  if (!name || !value)
    return fail(cx, nowhere(cx), "an option needs a name and a value");
  if (strcmp(name, "cache-dir") == 0)
    return set_path(cx, options->cache_dir, name, value);
  if (strcmp(name, "store") == 0)
    return set_path(cx, options->store, name, value) && (options->names_store = true);
  int64_t *number = strcmp(name, "elide-above") == 0   ? &options->elide_above
                    : strcmp(name, "cache-bytes") == 0 ? &options->cache_bytes
                                                       : nullptr;
  if (number)
    return parse_count(value, number) ||
           fail(cx, nowhere(cx), "option '%s' takes a number, not '%s'", name, value);
  bool *on = switch_named(options, name);
  if (!on)
    return fail(cx, nowhere(cx), "unknown option '%s'", name);
  if (strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
    return fail(cx, nowhere(cx), "option '%s' takes true or false, not '%s'", name, value);
  *on = strcmp(value, "true") == 0;
  return true;
}

bool kopt_program_set_option(KoptProgram *program, const char *name, const char *value) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  if (!program->in_callback)
    forget_records(program);
  return end_call(&cx, set_option(&cx, &program->options, name, value));
}

bool parse_count(const char *text, int64_t *count) {
  size_t digits = strspn(text, "0123456789");
  if (digits == 0 || digits > 18 || text[digits])
    return false;
  *count = strtoll(text, nullptr, 10);
  return true;
}
