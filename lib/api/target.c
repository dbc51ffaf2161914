/* Which machine a module is compiled for. A description is a name, then any changes to its table:
 *
 *   x86-64-v3,cores=4,cache-bytes=8388608
 *
 * Once a pass has asked the machine, the description is recorded on the module, so that later
 * stages adopt it and cannot be given another. */
#include "api/program.h"

#include <stdio.h>
#include <string.h>

static const char target_attr[] = "kopt.target", detected_attr[] = "kopt.detected_as";

/* The limits that differ between machines which run the same code. */
static const struct {
  const char *name;
  size_t offset, bytes;
  int64_t least, most;
} limits[] = {
#define LIMIT(name, field, least, most)                                                            \
  {name, offsetof(Machine, field), sizeof(((Machine *)0)->field), least, most}
    LIMIT("cores", cores, 1, 1 << 16),
    LIMIT("threads-per-core", threads_per_core, 1, 1 << 16),
    LIMIT("register-bytes", register_bytes, 128, 1 << 16),
    LIMIT("local-bytes", local_bytes, 1 << 10, 1 << 26),
    LIMIT("cache-bytes", cache_bytes, 1 << 10, INT64_C(1) << 40),
#undef LIMIT
};

static bool change_limit(Context *cx, char *setting, Machine *machine) {
  const char *name = strsep(&setting, "="), *names = "";
  for (int i = 0; i < COUNT(limits); i++) {
    names = format(cx->arena, "%s%s%s", names, i ? ", " : "", limits[i].name);
    if (strcmp(name, limits[i].name) != 0)
      continue;
    int64_t value;
    if (!setting || !parse_count(setting, &value) || value < limits[i].least ||
        value > limits[i].most)
      return fail(cx, nowhere(cx), "a target's '%s' takes a number from %ld to %ld", name,
                  limits[i].least, limits[i].most);
    int narrow = (int)value;
    memcpy((char *)machine + limits[i].offset,
           limits[i].bytes == sizeof narrow ? (void *)&narrow : &value, limits[i].bytes);
    return true;
  }
  return fail(cx, nowhere(cx), "a target has no limit '%s'; it has %s", name, names);
}

static const char *changes_in(const char *description) { return strchrnul(description, ','); }

bool find_target(Context *cx, const char *description, Target *target) {
  if (!description)
    return fail(cx, nowhere(cx), "the target is NULL");
  if (strlen(description) >= MAX_TARGET_BYTES - sizeof target->machine.name)
    return fail(cx, nowhere(cx), "the target's description is too long");
  Target found = {};
  KoptError error;
  char *rest = format(cx->arena, "%s", description);
  const char *name = strsep(&rest, ",");
  if (!find_machine(name, &found.machine, &error))
    return fail(cx, nowhere(cx), "%s", error.message);
  while (rest)
    if (!change_limit(cx, strsep(&rest, ","), &found.machine))
      return false;
  snprintf(found.description, MAX_TARGET_BYTES, "%s%s", found.machine.name,
           changes_in(description));
  if (strcmp(name, found.machine.name) != 0)
    snprintf(found.detected_as, MAX_TARGET_BYTES, "%s", name);
  *target = found;
  return true;
}

static const char *recorded(Context *cx, Op module, const char *name) {
  Attr attr = IS_NULL(module) ? (Attr){nullptr} : attr_of(module, name);
  return !IS_NULL(attr) && mlirAttributeIsAString(attr) ? string_in(cx->arena, attr) : nullptr;
}

/* A machine that is present says more of itself than its name does, so it is asked again. */
static bool adopt(Context *cx, const char *description, const char *detected_as, Target *target) {
  Machine present;
  KoptError ignored;
  const char *changes = changes_in(description);
  if (detected_as && find_machine(detected_as, &present, &ignored) &&
      strcmp(format(cx->arena, "%s%s", present.name, changes), description) == 0)
    description = format(cx->arena, "%s%s", detected_as, changes);
  return find_target(cx, description, target);
}

bool choose_machine(Context *cx, KoptProgram *program) {
  Target *target = &program->target;
  const char *wanted = recorded(cx, program->module, target_attr);
  cx->machine = &target->machine;
  if (!*target->description)
    return wanted ? adopt(cx, wanted, recorded(cx, program->module, detected_attr), target)
                  : find_target(cx, "cpu", target);
  if (!wanted || strcmp(wanted, target->description) == 0)
    return true;
  return fail(cx, location_of(program->module),
              "this module was compiled for the target '%s', and cannot go on for '%s'", wanted,
              target->description);
}

bool has_recorded_target(Op module) { return has_attr(module, target_attr); }

void record_target(Context *cx, KoptProgram *program) {
  const Target *target = &program->target;
  set_attr(program->module, target_attr, string_attr(cx, target->description));
  if (*target->detected_as)
    set_attr(program->module, detected_attr, string_attr(cx, target->detected_as));
}

bool kopt_program_set_target(KoptProgram *program, const char *target) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  bool ok = may_change(&cx, program) && find_target(&cx, target, &program->target);
  if (ok) {
    program->target_was_set = true;
    forget_outputs(program);
  }
  return end_call(&cx, ok);
}

const char *kopt_program_target(KoptProgram *program) {
  if (!program)
    return nullptr;
  Context cx = begin_call(program);
  return end_call(&cx, choose_machine(&cx, program)) ? program->target.description : nullptr;
}
