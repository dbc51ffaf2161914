/* Runs passes. Each of kopt's gets a fresh arena, and each of upstream's a pass manager. */
#include "api/pipeline.h"

#include "api/apart.h"
#include "api/stored.h"
#include "support/text.h"
#include "support/upstream.h"
#include "target/target.h"

#include <mlir-c/Pass.h>
#include <string.h>

typedef bool PassFunction(Context *cx, Op module);

#define PASS(name, function, summary) PassFunction function;
#include "api/passes.def"
#undef PASS

typedef struct {
  KoptPassInfo info;
  PassFunction *run;
} Pass;

enum {
#define PASS(name, function, summary) POSITION_OF_##function,
#include "api/passes.def"
#undef PASS
  SHARED_PASS_COUNT,
  /* Those before it are the same for every machine. */
  FIRST_TARGETED_PASS = POSITION_OF_pass_fuse,
  /* From kopt-schedule up to this one, they take each kernel alone. */
  END_OF_KERNEL_PASSES = POSITION_OF_pass_fuse_sideways,
};

static const Pass passes[] = {
#define PASS(name, function, summary) {{name, summary}, function},
#include "api/passes.def"
#undef PASS
    {{"kopt-outline", "kernels become functions"}, pass_outline},
    {{"kopt-lower-to-llvm", "the final form becomes llvm, for a CPU"}, pass_lower_to_llvm},
    {{"kopt-lower-to-nvvm", "the same, with nvvm for an NVIDIA GPU"}, pass_lower_to_nvvm},
    {{"kopt-lower-to-spirv", "the same, with spirv for Vulkan"}, pass_lower_to_spirv},
    {{"kopt-lower", "whichever of those three the target needs"}, pass_lower},
    {{"kopt-compile", "all of the above"}, nullptr},
};
static const Pass *const lower = &passes[COUNT(passes) - 2], *const compile = lower + 1;

const KoptPassInfo *kopt_pass_info(int index) {
  return index >= 0 && index < COUNT(passes) ? &passes[index].info : nullptr;
}

static const Pass *pass_named(const char *name) {
  for (int i = 0; i < COUNT(passes); i++)
    if (strcmp(name, passes[i].info.name) == 0)
      return &passes[i];
  return nullptr;
}

const KoptPassInfo *pass_info(const char *name) {
  const Pass *pass = pass_named(name);
  return pass ? &pass->info : nullptr;
}

void kopt_program_on_pass(KoptProgram *program, KoptPassObserver observer, void *user) {
  if (!program)
    return;
  program->observer = observer;
  program->observer_data = user;
}

static void tell_observer(KoptProgram *program, const char *pass, bool finished) {
  if (!program->observer)
    return;
  program->in_callback = true;
  program->observer(program, pass, finished, program->observer_data);
  program->in_callback = false;
}

static bool verify_after(Context *cx, KoptProgram *program, const char *pass) {
  return verify_module(cx, program->module) ||
         fail(cx, location_of(program->module), "'%s' left invalid IR", pass);
}

static bool run_pass(Context *cx, KoptProgram *program, const Pass *pass, const char *options,
                     bool verify) {
  if (is_lowered(program->module))
    return true;
  if (!choose_machine(cx, program))
    return false;
  tell_observer(program, pass->info.name, false);
  if (pass - passes >= FIRST_TARGETED_PASS)
    record_target(cx, program);
  Context own = {cx->mlir, arena_create(), cx->machine, .options = options,
                 .owns_mlir = cx->owns_mlir};
  if (!end_call(&own, pass->run(&own, program->module)))
    return false;
  tell_observer(program, pass->info.name, true);
  return !verify || verify_after(cx, program, pass->info.name);
}

static bool run_kernel_passes(Context *cx, const Machine *planned, Op module) {
  for (int i = POSITION_OF_pass_schedule; i < END_OF_KERNEL_PASSES; i++) {
    /* kopt-tile plans the kernels that merge partial results. */
    bool plans = i == POSITION_OF_pass_schedule || i == POSITION_OF_pass_tile;
    Context own = {cx->mlir, arena_create(), plans ? planned : cx->machine, .options = "",
                   .held = cx->held};
    if (!end_call(&own, passes[i].run(&own, module)))
      return false;
  }
  return true;
}

/* Those who watch the passes, or give them options, want each to run on the whole module. */
static bool may_run_apart(const KoptProgram *program, const char *options) {
  return !*options && !program->observer && !program->options.verify_each;
}

static bool run_shared_passes(Context *cx, KoptProgram *program, const char *options, int count) {
  for (int i = 0; i < count && !is_lowered(program->module); i++) {
    if (i == POSITION_OF_pass_schedule) {
      apply_records(cx, program);
      if (may_run_apart(program, options) &&
          compile_kernels_apart(cx, program->module, run_kernel_passes))
        i = END_OF_KERNEL_PASSES;
    }
    if (!run_pass(cx, program, &passes[i], options, program->options.verify_each))
      return false;
  }
  return true;
}

KoptArtifact *load_for_host(Context *cx, Op module) {
  Target host;
  if (!find_target(cx, "cpu", &host))
    return nullptr;
  Context own = {cx->mlir, cx->arena, &host.machine, .options = ""};
  bool ok = true;
  for (int i = FIRST_TARGETED_PASS; ok && i < SHARED_PASS_COUNT; i++)
    ok = passes[i].run(&own, module) && !own.failed;
  KoptArtifact *artifact =
      ok && lower->run(&own, module) ? load_code(&own, module, nullptr) : nullptr;
  cx->failed |= !artifact;
  return artifact;
}

/* Gives the first line of MLIR's complaint, or NULL if it has none. */
static const char *add_upstream(Context *cx, MlirPassManager manager, const char *pipeline) {
  Text complaint = {.arena = cx->arena};
  if (mlirLogicalResultIsSuccess(
          mlirOpPassManagerAddPipeline(mlirPassManagerGetAsOpPassManager(manager),
                                       string_ref(pipeline), append_text, &complaint)))
    return nullptr;
  char *rest = finish_text(&complaint);
  rest += strspn(rest, "\n");
  return strsep(&rest, "\n");
}

static MlirPassManager create_manager(Context *cx) {
  return mlirPassManagerCreateOnOperation(cx->mlir, string_ref("builtin.module"));
}

/* Null after an error. Only a pipeline that names one of upstream's passes registers them. */
static MlirPassManager upstream_manager(Context *cx, Step step) {
  register_upstream_passes();
  MlirPassManager manager = create_manager(cx);
  const char *complaint = add_upstream(cx, manager, step.text);
  if (complaint && !step.nested && strstr(complaint, "restricted to 'func.func'")) {
    mlirPassManagerDestroy(manager);
    manager = create_manager(cx);
    complaint = add_upstream(cx, manager, format(cx->arena, "func.func(%s)", step.text));
  }
  if (!complaint)
    return manager;
  mlirPassManagerDestroy(manager);
  if (!step.nested && strstr(complaint, "does not refer to a registered pass"))
    fail(cx, nowhere(cx), "unknown pass or flag '%s'", step.name);
  else
    fail(cx, nowhere(cx), "cannot run '%s': %s", step.text, complaint);
  return (MlirPassManager){nullptr};
}

static bool run_upstream(Context *cx, KoptProgram *program, Step step) {
  MlirPassManager manager = upstream_manager(cx, step);
  if (IS_NULL(manager))
    return false;
  tell_observer(program, step.name, false);
  bool ok = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, program->module));
  mlirPassManagerDestroy(manager);
  if (!ok)
    return fail(cx, location_of(program->module), "'%s' failed", step.text);
  tell_observer(program, step.name, true);
  return verify_after(cx, program, step.name);
}

static bool has_option(const Pass *pass, const char *key) {
  static const struct {
    const char *pass, *key;
  } options[] = {
#define OPTION(pass, key) {pass, key},
#include "api/options.def"
#undef OPTION
  };
  for (int i = 0; i < COUNT(options); i++)
    if (strcmp(key, options[i].key) == 0 &&
        (pass == compile || pass == pass_named(options[i].pass)))
      return true;
  return false;
}

static bool check_options(Context *cx, Step step) {
  for (char *rest = format(cx->arena, "%s", step.options); rest;) {
    char *value = strsep(&rest, " ");
    const char *key = strsep(&value, "=");
    if ((*key || value) && !has_option(pass_named(step.name), key))
      return fail(cx, nowhere(cx), "'%s' has no option '%s'", step.name, key);
    if (*key && !value)
      return fail(cx, nowhere(cx), "the option '%s' needs a value, as in %s=...", key, key);
  }
  return true;
}

static bool check_step(Context *cx, Step step) {
  if (!step.nested && pass_named(step.name))
    return check_options(cx, step);
  if (step.nested && strstr(step.text, "kopt-"))
    return fail(cx, nowhere(cx), "kopt's passes run on the module, and cannot be nested: '%s'",
                step.text);
  MlirPassManager manager = upstream_manager(cx, step);
  if (IS_NULL(manager))
    return false;
  mlirPassManagerDestroy(manager);
  return true;
}

bool check_steps(Context *cx, Steps steps) {
  EACH (step, steps)
    if (!check_step(cx, step))
      return false;
  return true;
}

static const char *lowering_options(const KoptProgram *program) {
  return program->options.nvrtc ? "nvrtc=true" : "";
}

static bool run_step(Context *cx, KoptProgram *program, Step step) {
  const Pass *pass = pass_named(step.name);
  if (!pass)
    return run_upstream(cx, program, step);
  if (pass->run == pass_schedule && !is_lowered(program->module))
    apply_records(cx, program);
  if (pass != compile)
    return run_pass(cx, program, pass, step.options, true);
  return run_shared_passes(cx, program, step.options, SHARED_PASS_COUNT) &&
         run_pass(cx, program, lower, lowering_options(program), true);
}

bool run_steps(Context *cx, KoptProgram *program, Steps steps) {
  EACH (step, steps)
    if (!run_step(cx, program, step))
      return false;
  return true;
}

/* A pass that fails may stop halfway, and nothing may read what it leaves. */
static bool keep_if(KoptProgram *program, bool ok) {
  if (!ok)
    replace_module(program, NO_OP);
  return ok;
}

bool is_ready(Context *cx, KoptProgram *program) {
  return may_change(cx, program) && !IS_NULL(module_of(cx, program)) && choose_machine(cx, program);
}

bool kopt_program_run_passes(KoptProgram *program, const char *pipeline) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  Steps steps = {};
  if (!parse_pipeline(&cx, pipeline, &steps) || !check_steps(&cx, steps) || !is_ready(&cx, program))
    return end_call(&cx, false);
  forget_outputs(program);
  return end_call(&cx, keep_if(program, run_steps(&cx, program, steps)));
}

Op unscheduled_module(Context *cx, KoptProgram *program) {
  if (!is_ready(cx, program))
    return NO_OP;
  forget_outputs(program);
  keep_if(program, run_shared_passes(cx, program, "", POSITION_OF_pass_schedule));
  return program->module;
}

Op final_module(Context *cx, KoptProgram *program) {
  if (!is_ready(cx, program))
    return NO_OP;
  if (!program->is_final)
    program->is_final = keep_if(program, run_shared_passes(cx, program, "", SHARED_PASS_COUNT));
  return program->module;
}

/* A copy is lowered, since some outputs are made from the final form. All of those start by
 * outlining, which leaves one of each kernel to copy. */
Op lowered_module(Context *cx, KoptProgram *program) {
  Op final = final_module(cx, program);
  if (IS_NULL(final) || is_lowered(final))
    return final;
  if (!IS_NULL(program->lowered))
    return program->lowered;
  if (!keep_if(program, run_pass(cx, program, pass_named("kopt-outline"), "", false)))
    return NO_OP;
  program->module = mlirOperationClone(final);
  if (run_pass(cx, program, lower, lowering_options(program), program->options.verify_each))
    program->lowered = program->module;
  else
    mlirOperationDestroy(program->module);
  program->module = final;
  return program->lowered;
}
