/* From kopt-schedule to the final form, each kernel is a problem of its own, and a model's layers
 * pose the same few again and again. Each distinct kernel is copied to a module, with stand-ins for
 * the host ops behind it, and the modules compile side by side. What a kernel has become then takes
 * the place of each that was equal to it.
 *
 *   %t = kloop.alloc %n           func.func(%size) {
 *   kloop.kernel { ... %t }  ->     %t = kloop.alloc %size
 *   %u = kloop.alloc %n             kloop.kernel { ... %t }
 *   kloop.kernel { ... %u }         return %size, %t
 *                                 }
 *
 * The stand-ins are returned, so that no pass erases them and they can be found again.
 *
 * The cost model only estimates a plan's local memory, which is known once it is placed. So a
 * kernel that fails is planned again, for a machine with less. */
#include "api/apart.h"

#include "kloop/kloop.h"
#include "support/fingerprint.h"
#include "support/jobs.h"
#include "target/tables.h"

enum { MOST_HOST_VALUES = 512 }; /* behind one kernel */

typedef struct {
  Op kernel;
  Values host; /* each after those that it is made from */
  Ops ops;
} Site;

typedef struct {
  LIST(Site) sites;
  Op module;
  bool compiled;
} Job;
typedef LIST(Job *) Jobs;

/* Sites */

/* Passes ask about a loop's bounds, which a stand-in would not tell. */
static bool has_stand_in(Value value) {
  Op op = producer(value);
  return IS_NULL(op) ? kind_of(mlirBlockGetParentOperation(block_of(value))) == FUNC_FUNC
                     : region_count(op) == 0;
}

/* They also ask whether an argument is donated, but not to which result. */
static Attr attrs_of_stand_in(Context *cx, Value argument) {
  Attr donated = parameter_attr(mlirBlockGetParentOperation(block_of(argument)), "arg_attrs",
                                (int)mlirBlockArgumentGetArgNumber(argument), "kopt.donate");
  return dictionary_attr(cx, ATTRS({"kopt.donate", IS_NULL(donated) ? donated : int_attr(cx, 0)}));
}

/* Which result or constant a buffer is does not matter to its kernel. */
static void note_host_op(Fingerprint *f, Op op) {
  if (kind_of(op) != KLOOP_RESULT && kind_of(op) != KLOOP_CONSTANT) {
    note_op(f, op);
    return;
  }
  note_operands(f, op);
  note_word(f, attr_of(op, "align").ptr);
  EACH (value, results_of(f->arena, op))
    note_definition(f, value);
}

static bool add_host_value(Context *cx, Site *site, Fingerprint *f, Value value, int depth) {
  if (map_get(&f->numbers, value.ptr))
    return true;
  if (!has_stand_in(value) || site->host.count + depth > MOST_HOST_VALUES)
    return false;
  Op op = producer(value);
  if (IS_NULL(op)) {
    note_definition(f, value);
    note_word(f, attrs_of_stand_in(cx, value).ptr);
    PUSH(f->arena, site->host, value);
    return true;
  }
  EACH (used, operands_of(f->arena, op))
    if (!add_host_value(cx, site, f, used, depth + 1))
      return false;
  note_host_op(f, op);
  EXTEND(f->arena, site->host, results_of(f->arena, op));
  return true;
}

/* Equal kernels must also agree on which ops share a location, so that one's can become another's.
 */
static void note_locations(Fingerprint *f, Ops ops) {
  Map first = {.arena = f->arena};
  EACH (op, ops) {
    note_word(f, map_get(&first, location_of(op).ptr));
    map_put(&first, location_of(op).ptr, (const void *)(intptr_t)f->words.count);
  }
}

static bool read_site(Context *cx, Site *site, Fingerprint *f) {
  Values used = operands_of(f->arena, site->kernel);
  EXTEND(f->arena, used, captures_of(f->arena, site->kernel));
  EACH (value, used)
    if (!add_host_value(cx, site, f, value, 0))
      return false;
  site->ops = collect_all(f->arena, site->kernel);
  PUSH(f->arena, site->ops, site->kernel);
  note_op(f, site->kernel);
  note_locations(f, site->ops);
  return true;
}

static Jobs find_jobs(Context *cx, Ops kernels) {
  Arena *arena = cx->arena;
  Jobs jobs = {};
  Map distinct = {.arena = arena};
  EACH (kernel, kernels) {
    Site site = {.kernel = kernel};
    Fingerprint f = new_fingerprint(arena);
    if (form_of(kernel) != FORM_AXES || !read_site(cx, &site, &f))
      continue;
    Job **job = (Job **)slot_of(&distinct, &f);
    if (!*job)
      PUSH(arena, jobs, *job = NEW(arena, Job, 1));
    PUSH(arena, (*job)->sites, site);
  }
  return jobs;
}

/* There and back */

static Op module_for(Context *cx, Site site) {
  Location at = location_of(site.kernel);
  Op module = mlirModuleGetOperation(mlirModuleCreateEmpty(at));
  Builder top = builder_at_end(cx, body_of(module, 0), at);
  Op function = BUILD(&top, FUNC_FUNC, .regions = 1);
  Builder b = add_block(&top, function, 0, (Types){});
  Map values = {.arena = cx->arena};
  Attrs attrs = {};
  EACH (value, site.host) {
    if (IS_NULL(producer(value))) {
      map_value(&values, value, mlirBlockAddArgument(b.block, type_of(value), at));
      PUSH(cx->arena, attrs, attrs_of_stand_in(cx, value));
    } else if (SAME(mapped(&values, value), value)) {
      clone_op(&b, producer(value), &values);
    }
  }
  set_attr(function, "arg_attrs", array_attr(cx, attrs));
  clone_op(&b, site.kernel, &values);
  BUILD(&b, FUNC_RETURN, .operands = all_mapped(&values, site.host));
  return module;
}

static void relocate(Arena *arena, Op module, Site from, Site to) {
  Map places = {.arena = arena};
  EACH (op, from.ops)
    map_put(&places, location_of(op).ptr, location_of(to.ops.at[INDEX(op)]).ptr);
  EACH (op, collect_all(arena, module)) {
    Location at = {map_get(&places, location_of(op).ptr)};
    if (!IS_NULL(at))
      mlirOperationSetLocation(op, at);
  }
}

/* It uses the module up. */
static void put_in_place(Arena *arena, Op module, Site site) {
  Block body = body_of(mlirBlockGetFirstOperation(body_of(module, 0)), 0);
  Values stand_ins = operands_of(arena, terminator_of(body));
  erase_op(terminator_of(body));
  Map stays = {.arena = arena};
  EACH (value, stand_ins) {
    mlirValueReplaceAllUsesOfWith(value, site.host.at[INDEX(value)]);
    map_put(&stays, producer(value).ptr, &stays);
  }
  EACH_OP (op, body)
    if (!map_get(&stays, op.ptr))
      mlirOperationMoveBefore(op, site.kernel);
  erase_op(module);
  erase_op(site.kernel);
}

static void finish_job(Arena *arena, const Job *job) {
  EACH (site, SLICE(job->sites, 1, job->sites.count - 1)) {
    Op copy = mlirOperationClone(job->module);
    relocate(arena, copy, job->sites.at[0], site);
    put_in_place(arena, copy, site);
  }
  put_in_place(arena, job->module, job->sites.at[0]);
}

/* Compiling */

typedef struct {
  Jobs jobs;
  KernelPasses *passes;
  const Machine *planned;
} Round;

static void compile_job(Context *own, int number, void *user) {
  const Round *round = user;
  Job *job = round->jobs.at[number];
  job->compiled = round->passes(own, round->planned, job->module);
}

/* Returns those that failed. */
static Jobs run_round(Context *cx, Jobs jobs, KernelPasses *passes, const Machine *planned) {
  EACH (job, jobs)
    job->module = module_for(cx, job->sites.at[0]);
  run_jobs(cx, jobs.count, compile_job, &(Round){jobs, passes, planned});
  Jobs failed = {};
  EACH (job, jobs) {
    if (!job->compiled) {
      erase_op(job->module);
      PUSH(cx->arena, failed, job);
    }
  }
  return failed;
}

bool compile_kernels_apart(Context *cx, Op module, KernelPasses *passes) {
  Ops kernels = collect(cx->arena, module, KLOOP_KERNEL);
  Jobs jobs = find_jobs(cx, kernels), pending = jobs;
  Machine planned = *cx->machine;
  EACH (eighths, INTS(8, 6, 4, 1)) {
    planned.local_bytes = cx->machine->local_bytes * eighths / 8;
    pending = run_round(cx, pending, passes, &planned);
  }
  /* The threads of one subgroup need no local memory to meet in. */
  planned.max_threads = (int)min_of(planned.max_threads, planned.subgroup_size);
  run_round(cx, pending, passes, &planned);
  int left = kernels.count;
  EACH (job, jobs) {
    if (job->compiled) {
      finish_job(cx->arena, job);
      left -= job->sites.count;
    }
  }
  return left == 0 && kernels.count > 0;
}
