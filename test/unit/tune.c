/* The parts of the tuner whose outcome does not hang on the clock. */
#include "api.h"
#include "tune/lab.h"
#include "tune/moves.h"

#include <math.h>

/* Sums the rows of `op(x) * factor`. */
static KoptProgram *program_with(const char *target, const char *op, const char *factor) {
  char text[2048];
  snprintf(text, sizeof text,
           "func.func @main(%%x: tensor<300x520xf32>) -> tensor<300xf32> {\n"
           "  %%k = arith.constant dense<%s> : tensor<300x520xf32>\n"
           "  %%r = %s %%x : tensor<300x520xf32>\n"
           "  %%y = arith.mulf %%r, %%k : tensor<300x520xf32>\n"
           "  %%zero = arith.constant dense<0.0> : tensor<300xf32>\n"
           "  %%s = linalg.reduce {arith.addf} ins(%%y : tensor<300x520xf32>)\n"
           "      outs(%%zero : tensor<300xf32>) dimensions = [1]\n"
           "  return %%s : tensor<300xf32>\n}",
           factor, op);
  KoptProgram *program = kopt_program_create();
  EXPECT_SUCCESS(program, kopt_program_set_option(program, "store", "") &&
                              kopt_program_set_target(program, target) &&
                              parse_text(program, text));
  return program;
}

typedef struct {
  KoptProgram *program;
  Context cx;
  Sites sites;
} Subject;

static Site *open_subject(Subject *s, KoptProgram *program) {
  *s = (Subject){program, .cx = begin_call(program)};
  EXPECT_SUCCESS(program, find_sites(&s->cx, program, (KoptExample){}, &s->sites));
  EXPECT(s->sites.count == 1 && !s->sites.at[0]->unknown);
  return s->sites.at[0];
}

static void close_subject(Subject *s) {
  release_sites(s->sites);
  end_call(&s->cx, true);
  kopt_program_destroy(s->program);
}

/* Every schedule on a walk from the empty one that keeps the steps which lose no pace. */
static const char *climb(const Site *site, uint64_t seed, Schedule *top) {
  Space space = space_of(site, seed);
  const char *path = "";
  *top = (Schedule){};
  for (int i = 0; i < 300; i++) {
    Schedule next;
    if (!find_neighbour(&space, *top, 1 + i % 3, &next))
      continue;
    const char *text = schedule_text(space.arena, next);
    EXPECT(!fault_in(site->kernel, text));
    path = format(space.arena, "%s\n%s", path, text);
    *top = pace_of(&space, next) >= pace_of(&space, *top) ? next : *top;
  }
  return path;
}

static void test_moves(const char *target) {
  Subject s;
  Site *site = open_subject(&s, program_with(target, "math.absf", "2.0"));
  Schedule top;
  const char *path = climb(site, 1, &top);
  Space space = space_of(site, 0);
  EXPECT(pace_of(&space, top) >= pace_of(&space, default_schedule(site->kernel)));
  EXPECT(!strcmp(path, climb(site, 1, &top)) && strcmp(path, climb(site, 2, &top)) != 0);
  EXPECT(strstr(path, ":grid") && strstr(path, ":register") && strstr(path, ":vector"));
  EXPECT(!strstr(path, ":lane") == (s.cx.machine->max_threads == 1));
  close_subject(&s);
}

/* A sketch puts the whole machine to work in one step, with vectors along memory. */
static void test_sketches(const char *target) {
  Subject s;
  Site *site = open_subject(&s, program_with(target, "math.absf", "2.0"));
  Space space = space_of(site, 1);
  int drawn = 0, busy = 0;
  for (int i = 0; i < 100; i++) {
    Schedule sketch;
    if (!find_stranger(&space, &sketch))
      continue;
    const char *text = schedule_text(space.arena, sketch);
    EXPECT(!fault_in(site->kernel, text) && strstr(text, "1:vector"));
    drawn++;
    busy += 4 * pace_of(&space, sketch) >= pace_of(&space, default_schedule(site->kernel));
  }
  EXPECT(drawn > 50 && 2 * busy > drawn);
  close_subject(&s);
}

static Candidate compiled(Lab *lab, const char *schedule, Allowance allowance) {
  Candidate candidate = {.schedule = schedule};
  compile_candidates(lab, LIST_OF(Candidates, Candidate *, &candidate), allowance);
  return candidate;
}

/* The square root makes NaN of signed data, with which a wrong kernel would pass. */
static void test_candidates(const char *op) {
  const Allowance any = {INFINITY, 0, 1, INT32_MAX};
  const char *other = "1:grid=4 0:serial 1:serial 1:vector=8";
  Subject right, wrong;
  Site *site = open_subject(&right, program_with("cpu", op, "2.0"));
  Lab lab;
  KoptError error;
  EXPECT(open_lab(&right.cx, right.program, &lab) && mount_site(&lab, site, &error));
  Candidate standard = compiled(&lab, "", any), same = compiled(&lab, other, any);
  EXPECT(has_same_results(&lab, &same, &standard));
  EXPECT(standard.executed > 300 * 520 && same.executed < standard.executed / 4);

  Candidate late = compiled(&lab, other, (Allowance){0, 1, 1, INT32_MAX});
  EXPECT(!late.instance && !*late.failure);
  EXPECT(strstr(compiled(&lab, other, (Allowance){INFINITY, 0, 1, 10}).failure, "too much code"));
  EXPECT(strstr(compiled(&lab, "0:lane=2", any).failure, "illegal schedule"));

  kopt_bytes_free(&lab.specimen);
  EXPECT(bytecode_of(open_subject(&wrong, program_with("cpu", op, "2.01"))->specimen.module,
                     &lab.specimen));
  Candidate planted = compiled(&lab, other, any);
  EXPECT(planted.instance && !has_same_results(&lab, &planted, &standard));
  EXPECT(strstr(planted.failure, "results differ") && isinf(time_runs(&lab, &planted, 1, 0)));

  unload_candidate(&standard);
  unload_candidate(&same);
  unmount_site(&lab);
  close_lab(&lab);
  close_subject(&right);
  close_subject(&wrong);
}

static void test_bad_calls() {
  KoptProgram *p = program_with("cpu", "math.absf", "2.0");
  KoptTuning tuning = {.seconds = 1};
  DLTensor small = floats(nullptr, 2, (int64_t[]){300, 5});
  EXPECT(!kopt_program_tune(nullptr, (KoptExample){}, &tuning));
  EXPECT_ERROR(p, kopt_program_tune(p, (KoptExample){}, nullptr), "seconds");
  EXPECT_ERROR(p, kopt_program_tune(p, (KoptExample){}, &(KoptTuning){.seconds = NAN}), "seconds");
  EXPECT_ERROR(p, kopt_program_tune(p, (KoptExample){.function = "f"}, &tuning), "no function 'f'");
  EXPECT_ERROR(p, kopt_program_tune(p, (KoptExample){"main", &small, 0}, &tuning),
               "has 1 arguments");
  EXPECT_ERROR(p, kopt_program_tune(p, (KoptExample){"main", &small, 1}, &tuning), "shape");
  EXPECT_ERROR(p, kopt_program_set_schedule(p, 1, ""), "no kernel 1");
  EXPECT_ERROR(p, kopt_program_set_schedule(p, 0, "7:grid"), "no axis 7");
  EXPECT_SUCCESS(p, kopt_program_run_passes(p, "kopt-compile"));
  EXPECT_ERROR(p, kopt_program_tune(p, (KoptExample){}, &tuning), "past kopt-schedule");
  kopt_program_destroy(p);
}

int main() {
  test_moves("x86-64-v3,cores=8");
  test_moves("sm_90a");
  test_sketches("x86-64-v3,cores=8");
  test_sketches("sm_90a");
  test_candidates("math.absf");
  test_candidates("math.sqrt");
  test_bad_calls();
}
