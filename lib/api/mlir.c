/* kopt's passes as MLIR's external passes. Each runs as a program that borrows the host's context
 * and module. */
#include "kopt/mlir.h"

#include "api/pipeline.h"
#include "dialects.h"

#include <stdlib.h>
#include <string.h>

bool kopt_mlir_load_dialects(MlirContext context) {
  return !IS_NULL(context) && prepare_context(context);
}

typedef struct {
  const char *name;
  char *options, *target;
} Settings;

static Settings *copy_settings(const char *name, const char *options, const char *target) {
  Settings *settings = malloc(sizeof *settings);
  if (settings)
    *settings = (Settings){name, strdup(options ? options : ""), target ? strdup(target) : nullptr};
  return settings;
}

static void *clone_pass(void *data) {
  const Settings *settings = data;
  return copy_settings(settings->name, settings->options, settings->target);
}

static void destruct_pass(void *data) {
  Settings *settings = data;
  free(settings->options);
  free(settings->target);
  free(settings);
}

static MlirLogicalResult initialize_pass(MlirContext context, void *) {
  return prepare_context(context) ? mlirLogicalResultSuccess() : mlirLogicalResultFailure();
}

/* The host's verifier knows only IRDL's part of the rules, so the input is checked here. */
static void run_pass(Op module, MlirExternalPass pass, void *data) {
  const Settings *settings = data;
  KoptProgram program = {
      .mlir = mlirOperationGetContext(module), .module = module, .is_guest = true};
  Context cx = begin_call(&program);
  Step step = {settings->name, settings->name, .options = settings->options};
  Steps steps = {&step, 1, 0};
  if (!end_call(&cx,
                verify_dialects(&cx, module) && check_steps(&cx, steps) &&
                    (!settings->target || find_target(&cx, settings->target, &program.target)) &&
                    run_steps(&cx, &program, steps)))
    mlirExternalPassSignalFailure(pass);
}

MlirPass kopt_mlir_create_pass(const char *name, const char *options, const char *target) {
  const KoptPassInfo *info = name ? pass_info(name) : nullptr;
  Settings *settings = info ? copy_settings(info->name, options, target) : nullptr;
  if (!settings)
    return (MlirPass){nullptr};
  MlirExternalPassCallbacks callbacks = {.destruct = destruct_pass,
                                         .initialize = initialize_pass,
                                         .clone = clone_pass,
                                         .run = run_pass};
  return mlirCreateExternalPass(mlirTypeIDCreate(info), string_ref(info->name),
                                string_ref(info->name), string_ref(info->summary),
                                string_ref("builtin.module"), 0, nullptr, callbacks, settings);
}

bool kopt_mlir_read_module(KoptProgram *program, MlirModule module) {
  if (!program)
    return false;
  if (!IS_NULL(module))
    return copy_module_into(program, mlirModuleGetOperation(module));
  Context cx = begin_call(program);
  return end_call(&cx, fail(&cx, nowhere(&cx), "the module is null"));
}
