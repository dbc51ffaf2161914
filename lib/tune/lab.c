/* Candidates compile in parallel, each thread with a program of its own, and are timed one by one
 * while nothing else runs. Neither LLVM nor a launch can be interrupted, so the budget is kept by
 * not starting what would not end in time: the size of the final form foretells the first, and
 * its loops and a launch of a few workgroups the second. */
#include "tune/lab.h"

#include "api/pipeline.h"
#include "runtime/device.h"
#include "target/target.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_REPEATS = 200 };
constexpr int64_t ALL_WORKGROUPS = INT64_C(1) << 48;
constexpr double sample_seconds = 400e-6;

double clock_seconds() {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool open_lab(Context *cx, KoptProgram *program, Lab *lab) {
  static const DLDeviceType types[] = {
      [BACKEND_LLVM] = kDLCPU, [BACKEND_NVVM] = kDLCUDA, [BACKEND_SPIRV] = kDLVulkan};
  *lab = (Lab){program, cx->arena, .threads = prepare_workers()};
  lab->compilers = NEW(cx->arena, KoptProgram *, lab->threads);
  if (!host_can_run(cx->machine))
    return fail(cx, nowhere(cx), "this host cannot run code for %s", cx->machine->name);
  KoptError error;
  lab->device = kopt_device_open((DLDevice){types[cx->machine->backend], 0}, &error);
  return lab->device || fail(cx, nowhere(cx), "%s", error.message);
}

void close_lab(Lab *lab) {
  for (int i = 0; i < lab->threads; i++)
    kopt_program_destroy(lab->compilers[i]);
  kopt_device_close(lab->device);
}

static DLTensor tensor_like(Lab *lab, Type type, int64_t number) {
  Type element = element_of(type);
  Ints shape = dims_of(lab->arena, type);
  DLTensor tensor = {.device = {kDLCPU, 0}, .ndim = shape.count, .shape = shape.at};
  bool is_ieee = mlirTypeIsAF16(element) || (is_float(element) && bits_of(element) >= 32);
  tensor.dtype = (DLDataType){is_ieee ? kDLFloat : kDLUInt, (uint8_t)(8 * bytes_of(element)), 1};
  if (is_tensor(type)) {
    tensor.device = lab->device->id;
    shape.at[0] = number;
  } else {
    tensor.data = NEW(lab->arena, int64_t, 1);
    *(int64_t *)tensor.data = number;
  }
  return tensor;
}

bool mount_site(Lab *lab, const Site *site, KoptError *error) {
  Op function = mlirBlockGetFirstOperation(body_of(site->specimen.module, 0));
  Values parameters = arguments_of(lab->arena, body_of(function, 0));
  Ints numbers = {};
  EXTEND(lab->arena, numbers, site->counts);
  EXTEND(lab->arena, numbers, site->values);
  EXTEND(lab->arena, numbers,
         INTS([SPECIMEN_PASSES_CHECKS] = true, [SPECIMEN_MOST_WORKGROUPS] = 0));
  lab->site = site;
  lab->is_positive = lab->knows_expected = false;
  lab->argument_count = parameters.count;
  lab->arguments = NEW(lab->arena, DLTensor, parameters.count);
  lab->expected = NEW(lab->arena, char *, site->counts.count);
  EACH (value, parameters)
    lab->arguments[INDEX(value)] = tensor_like(lab, type_of(value), numbers.at[INDEX(value)]);
  lab->most_workgroups = lab->arguments[parameters.count - 1].data;
  EACH (count, site->counts) {
    DLTensor *buffer = &lab->arguments[INDEX(count)];
    buffer->data = kopt_device_allocate(lab->device, (size_t)count * buffer->dtype.bits / 8, error);
    if (!buffer->data)
      return false;
  }
  return (bytecode_of(site->specimen.module, &lab->specimen) ||
          runtime_error(error, "out of memory")) &&
         fill_buffers(lab, false, error);
}

void unmount_site(Lab *lab) {
  for (int i = 0; i < lab->site->counts.count; i++) {
    kopt_device_free(lab->device, lab->arguments[i].data);
    free(lab->expected[i]);
  }
  kopt_device_free(lab->device, lab->options.workspace);
  lab->options = (KoptCallOptions){};
  kopt_bytes_free(&lab->specimen);
}

bool fail_candidate(Candidate *candidate, const char *why) {
  const char *message = strstr(why, "error: ");
  message = message ? message + strlen("error: ") : why;
  snprintf(candidate->failure, sizeof candidate->failure, "%.*s", (int)strcspn(message, "\n"),
           *message ? message : "it failed");
  unload_candidate(candidate);
  return false;
}

void unload_candidate(Candidate *candidate) {
  kopt_instance_destroy(candidate->instance);
  kopt_artifact_unload(candidate->artifact);
  candidate->instance = nullptr;
  candidate->artifact = nullptr;
}

KoptProgram *program_beside(const KoptProgram *program) {
  KoptProgram *other = kopt_program_create();
  if (other) {
    other->options = (Options){.nvrtc = program->options.nvrtc};
    other->target = program->target;
    other->target_was_set = true;
  }
  return other;
}

static KoptProgram *compiler_of_thread(Lab *lab) {
  KoptProgram **compiler = &lab->compilers[omp_get_thread_num()];
  return *compiler = *compiler ? *compiler : program_beside(lab->program);
}

/* 1 if the loop does not say. */
static double most_trips(Op loop) {
  Op clamp = producer_if(operand(loop, 1), ARITH_MINSI);
  int64_t from, to, step;
  bool is_known =
      match_int(operand(loop, 0), &from) && match_int(operand(loop, 2), &step) &&
      (IS_NULL(clamp) ? match_int(operand(loop, 1), &to)
                      : match_int(operand(clamp, 0), &to) || match_int(operand(clamp, 1), &to));
  return is_known && step > 0 ? (double)(to - from) / (double)step : 1;
}

/* Of a branch, its longer side. */
static double ops_executed(Arena *arena, Op op) {
  double most = 0;
  EACH (block, blocks_of(arena, op)) {
    double sum = 0;
    EACH_OP (inner, block)
      sum += ops_executed(arena, inner);
    most = fmax(most, sum);
  }
  return 1 + most * (kind_of(op) == SCF_FOR ? most_trips(op) : 1);
}

/* Brings the specimen to the final form, where a launch of any size can be cut short. */
static bool run_passes(KoptProgram *compiler, Candidate *candidate) {
  Context cx = begin_call(compiler);
  set_attr(collect(cx.arena, compiler->module, KLOOP_KERNEL).at[0], "schedule",
           string_attr(&cx, candidate->schedule));
  Schedule schedule;
  parse_schedule(cx.arena, candidate->schedule, &schedule);
  candidate->cluster = (int)factors_at(schedule, CLUSTER, ~(AxisSet)0);
  if (IS_NULL(final_module(&cx, compiler)))
    return end_call(&cx, false);
  EACH (kernel, collect(cx.arena, compiler->module, KLOOP_KERNEL)) {
    candidate->executed = fmax(candidate->executed, ops_executed(cx.arena, kernel));
    Block host = body_of(enclosing(kernel, FUNC_FUNC), 0);
    Builder b = builder_before(&cx, kernel);
    Value most =
        argument(host, argument_count(host) - SPECIMEN_CONTROLS + SPECIMEN_MOST_WORKGROUPS);
    /* Not the schedule's: a kernel that merges partial results may have a cluster of its own. */
    most = binary(&b, ARITH_MULI, most, index_constant(&b, cluster_of(cx.arena, kernel)));
    mlirOperationSetOperand(kernel, 0, binary(&b, ARITH_MINSI, operand(kernel, 0), most));
  }
  candidate->ops = collect_all(cx.arena, compiler->module).count;
  return end_call(&cx, true);
}

static bool compile_candidate(Lab *lab, Candidate *candidate, Allowance allowance) {
  KoptProgram *compiler = compiler_of_thread(lab);
  double start = clock_seconds();
  if (start + allowance.usual_seconds > allowance.deadline)
    return false;
  if (!kopt_program_parse(compiler, "-", lab->specimen.data, lab->specimen.size) ||
      !run_passes(compiler, candidate))
    return fail_candidate(candidate, kopt_program_error(compiler));
  if (candidate->ops > allowance.most_ops)
    return fail_candidate(candidate, "it has too much code");
  if (start + allowance.usual_seconds * candidate->ops / allowance.usual_ops > allowance.deadline)
    return false;
  if (!(candidate->artifact = kopt_program_load(compiler)))
    return fail_candidate(candidate, kopt_program_error(compiler));
  KoptError error;
  if (!kopt_artifact_sizes(candidate->artifact, 0, lab->arguments, lab->argument_count, nullptr, 0,
                           &candidate->workspace_bytes, &error) ||
      !(candidate->instance =
            kopt_instance_create(candidate->artifact, lab->device, nullptr, &error)))
    return fail_candidate(candidate, error.message);
  candidate->compile_seconds = clock_seconds() - start;
  return true;
}

void compile_candidates(Lab *lab, Candidates candidates, Allowance allowance) {
#pragma omp parallel for schedule(dynamic) num_threads(lab->threads) if (candidates.count > 1)
  for (int i = 0; i < candidates.count; i++)
    compile_candidate(lab, candidates.at[i], allowance);
}

static bool grow_workspace(Lab *lab, size_t bytes, KoptError *error) {
  if (bytes <= lab->options.workspace_bytes)
    return true;
  kopt_device_free(lab->device, lab->options.workspace);
  lab->options.workspace = kopt_device_allocate(lab->device, bytes, error);
  lab->options.workspace_bytes = lab->options.workspace ? bytes : 0;
  return lab->options.workspace;
}

double time_runs(Lab *lab, Candidate *candidate, int repeats, int64_t workgroups) {
  KoptError error;
  double seconds;
  if (!candidate->instance)
    return INFINITY;
  *lab->most_workgroups = workgroups ? workgroups : ALL_WORKGROUPS;
  if (grow_workspace(lab, candidate->workspace_bytes, &error) &&
      kopt_time(candidate->instance, 0, lab->arguments, lab->argument_count, nullptr, 0,
                &lab->options, repeats, &seconds, &error))
    return fmax(seconds, 1e-10);
  fail_candidate(candidate, error.message);
  return INFINITY;
}

double time_sample(Lab *lab, Candidate *candidate, double rough) {
  return time_runs(lab, candidate, (int)fmin(1 + sample_seconds / rough, MOST_REPEATS), 0);
}

void warm_up(Lab *lab, Candidate *candidate) { time_runs(lab, candidate, 1, 1); }

double least_time(Lab *lab, Candidate *candidate, int samples) {
  double least = time_runs(lab, candidate, 1, 0);
  for (int i = 0; i < samples; i++)
    least = fmin(least, time_sample(lab, candidate, least));
  return candidate->instance ? least : INFINITY;
}
