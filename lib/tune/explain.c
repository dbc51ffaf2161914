/* Explaining a program: what is in each kernel, and how its time compares with its floor.
 *
 * No table knows a device's clock or memory, so the floor is measured. It is the longer of a plain
 * copy of the kernel's bytes, and its FLOPs at the rate of a large matrix product. */
#include "api/stored.h"
#include "support/source.h"
#include "tune/lab.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 7, FLOPS_THAT_A_BYTE_HIDES = 2 };

typedef struct {
  Context *cx;
  KoptProgram *program;
  Lab lab;
  Map rates; /* FLOPs in a second, by the operands' type */
} Explainer;

/* Source ops */

static int compare_places(const void *a, const void *b) {
  const SourceOp *first = a, *second = b;
  return first->line != second->line ? first->line - second->line : first->column - second->column;
}

/* Reading a value has the location of the op that made it, in another kernel. */
static bool is_own_work(Kernel *kernel, Op op) {
  return !is_load(op) && kind_of(op) != ARITH_CONSTANT &&
         !(result_count(op) == 1 && is_index_arithmetic(kernel->algebra, result(op, 0)));
}

static const char *source_ops(Explainer *e, const Site *site) {
  Arena *arena = e->cx->arena;
  LIST(SourceOp) found = {};
  Map listed = {.arena = arena};
  EACH (op, collect_all(arena, site->kernel->op)) {
    const SourceOp *source = map_get(&e->program->source_ops, place_of(arena, location_of(op)).ptr);
    if (source && is_own_work(site->kernel, op) && !map_get(&listed, source)) {
      map_put(&listed, source, source);
      PUSH(arena, found, *source);
    }
  }
  if (found.count)
    qsort(found.at, (size_t)found.count, sizeof(SourceOp), compare_places);
  const char *text = "";
  EACH (op, found)
    text = format(arena, "%s%d:%d %s\n", text, op.line, op.column, op.name);
  return text;
}

/* Times */

/* 0, with the reason in `note`, if it cannot be run. */
static double time_site(Explainer *e, const Site *site, const char *schedule, const char **note) {
  KoptError error;
  Candidate candidate = {.schedule = schedule};
  if (mount_site(&e->lab, site, &error))
    compile_candidates(&e->lab, LIST_OF(Candidates, Candidate *, &candidate),
                       (Allowance){INFINITY, 0, 1, INT32_MAX});
  else
    fail_candidate(&candidate, error.message);
  double seconds = least_time(&e->lab, &candidate, SAMPLES);
  unload_candidate(&candidate);
  unmount_site(&e->lab);
  *note = *candidate.failure ? format(e->cx->arena, "%s", candidate.failure) : *note;
  return isfinite(seconds) ? seconds : 0;
}

/* Finishes the function of `yardstick`, times its one kernel and destroys it. */
static double time_yardstick(Explainer *e, KoptProgram *yardstick, KoptValue returned) {
  double seconds = 0;
  if (kopt_build_return(yardstick, &returned, 1)) {
    Context cx = begin_call(yardstick);
    Sites sites = {};
    const char *note = "";
    if (find_sites(&cx, yardstick, (KoptExample){}, &sites) && sites.count)
      seconds = time_site(e, sites.at[0], describe_site(sites.at[0]).schedule, &note);
    release_sites(sites);
    end_call(&cx, true);
  }
  kopt_program_destroy(yardstick);
  return seconds;
}

static double copy_seconds(Explainer *e, double bytes) {
  KoptProgram *p = program_beside(e->program);
  int64_t count = 4 * (int64_t)ceil(fmax(bytes, 1) / 32);
  kopt_build_function(p, "copy");
  return time_yardstick(e, p, kopt_build_argument(p, (KoptType){"f32", 1, &count}));
}

static double flop_rate(Explainer *e, const char *element) {
  double **rate = (double **)map_slot(&e->rates, element, strlen(element));
  if (*rate)
    return **rate;
  int64_t side = e->cx->machine->cores < 32 ? 768 : 4096;
  KoptProgram *p = program_beside(e->program);
  KoptType type = {element, 2, (int64_t[]){side, side}};
  kopt_build_function(p, "product");
  KoptValue operands[] = {kopt_build_argument(p, type), 0};
  operands[1] = kopt_build_argument(p, type);
  const KoptAttribute labels[] = {{"left", .list = (int64_t[]){0, 2}, 2},
                                  {"right", .list = (int64_t[]){2, 1}, 2},
                                  {"result", .list = (int64_t[]){0, 1}, 2}};
  KoptValue product =
      kopt_build_op(p, &(KoptOp){"ktensor.contract", operands, 2, &type, 1, labels, 3, 0});
  *rate = NEW(e->cx->arena, double, 1);
  return **rate = 2 * pow((double)side, 3) / time_yardstick(e, p, product);
}

/* Matrix instructions are for sums of products of narrow floats. */
static const char *operand_type(const Site *site) {
  EACH (reduce, collect(site->kernel->arena, site->kernel->op, KLOOP_REDUCE)) {
    Op product = producer_if(operand(reduce, 0), ARITH_MULF);
    Op widening = IS_NULL(product) ? NO_OP : producer_if(operand(product, 1), ARITH_EXTF);
    if (!IS_NULL(widening))
      return type_text(site->kernel->arena, type_of(operand(widening, 0)));
  }
  return "f32";
}

static void measure(Explainer *e, const Site *site, KoptKernelInfo *info) {
  info->seconds = time_site(e, site, info->schedule, &info->note);
  info->floor_seconds = copy_seconds(e, site->bytes);
  if (site->flops > FLOPS_THAT_A_BYTE_HIDES * site->bytes)
    info->floor_seconds = fmax(info->floor_seconds, site->flops / flop_rate(e, operand_type(site)));
}

static bool explain(Explainer *e, Sites sites, bool measures, KoptKernelObserver observer,
                    void *user) {
  Arena *arena = e->cx->arena;
  if (measures && !open_lab(e->cx, e->program, &e->lab))
    return false;
  apply_records(e->cx, e->program);
  Map firsts = {.arena = arena};
  EACH (site, sites) {
    KoptKernelInfo *info = NEW(arena, KoptKernelInfo, 1);
    *info = describe_site(site);
    info->ops = source_ops(e, site);
    map_put(&firsts, site, info);
    const KoptKernelInfo *first = map_get(&firsts, site->first_like);
    if (measures && first == info && !site->unknown)
      measure(e, site, info);
    info->seconds = first->seconds;
    info->floor_seconds = first->floor_seconds;
    if (!tell_of_kernel(e->program, observer, *info, user))
      break;
  }
  return true;
}

bool kopt_program_explain(KoptProgram *program, KoptExample example, bool measures,
                          KoptKernelObserver observer, void *user) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  Explainer e = {&cx, program, .rates.arena = cx.arena};
  Sites sites = {};
  bool ok =
      find_sites(&cx, program, example, &sites) && explain(&e, sites, measures, observer, user);
  close_lab(&e.lab);
  release_sites(sites);
  return end_call(&cx, ok);
}
