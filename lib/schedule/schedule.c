/* kopt-schedule: writes a schedule on each kernel that has none, and checks those that have one.
 * With the option `seed=N` it draws them at random, for testing. */
#include "schedule/schedule.h"

#include <stdlib.h>

static void write_schedule(Kernel *kernel, Schedule schedule) {
  set_attr(kernel->op, "schedule", string_attr(kernel->cx, schedule_text(kernel->arena, schedule)));
}

bool schedule_of(Kernel *kernel, Schedule *schedule) {
  if (!has_attr(kernel->op, "schedule"))
    write_schedule(kernel, default_schedule(kernel));
  const char *text = string_of(kernel->arena, kernel->op, "schedule");
  const char *wrong = parse_schedule(kernel->arena, text, schedule);
  wrong = wrong ? wrong : check_schedule(kernel, *schedule);
  return !wrong ||
         fail(kernel->cx, location_of(kernel->op), "illegal schedule \"%.200s\": %s", text, wrong);
}

bool pass_schedule(Context *cx, Op module) {
  const char *seed_text = option_of(cx, "seed");
  uint64_t seed = seed_text ? strtoull(seed_text, nullptr, 10) : 0;
  EACH (op, kernels_in_form(cx, module, FORM_AXES)) {
    Kernel *kernel = read_kernel(cx, op);
    if (seed_text && !has_attr(op, "schedule"))
      write_schedule(kernel, random_schedule(kernel, &seed));
    Schedule schedule;
    schedule_of(kernel, &schedule);
  }
  return !cx->failed;
}
