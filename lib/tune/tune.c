/* Tuning a program. Each distinct kernel has a share of the budget, by how long it is likely to
 * take in a call. Time that it has had before counts, so the same budget again costs nothing. The
 * largest go first, and what one leaves goes to the rest. */
#include "api/stored.h"
#include "tune/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Less time than this is not enough for a round, so smaller shares are pooled. */
constexpr double least_seconds = 0.5;

typedef struct {
  Site *site;
  double weight, share;
  double owed; /* the part of its share that it has not had */
  Record record;
  History history;
  KoptKernelInfo info;
} Job;
typedef LIST(Job *) Jobs;

typedef struct {
  Context *cx;
  KoptProgram *program;
  const KoptTuning *tuning;
  const char *store;
  double start;
  Lab lab;
  Jobs jobs;
  Map by_site;
} Tuner;

/* In bytes: a launch costs about what 16 KB for each core do, and 16 FLOPs about what one does. */
static double weight_of(const Site *site, const Machine *machine) {
  return site->runs * (site->bytes + site->flops / 16 + 16384.0 * machine->cores);
}

static void add_jobs(Tuner *t, Sites sites, Records stored) {
  Arena *arena = t->cx->arena;
  EACH (site, sites) {
    if (site->first_like == site) {
      Job *job = NEW(arena, Job, 1);
      *job = (Job){
          site,
          .record = {site->specimen.key, device_key(arena, t->cx->machine), .sizes = site->values},
          .info = describe_site(site)};
      EACH (record, stored)
        job->record = !site->unknown && has_same_key(&record, &job->record) ? record : job->record;
      if (job->record.schedule && fault_in(site->kernel, job->record.schedule))
        job->record = (Record){job->record.kernel, job->record.device, .sizes = job->record.sizes};
      PUSH(arena, t->jobs, job);
      map_put(&t->by_site, site, job);
    }
    Job *job = map_get(&t->by_site, site->first_like);
    job->weight += site->unknown ? 0 : weight_of(site, t->cx->machine);
  }
}

static int compare_weights(const void *a, const void *b) {
  const Job *first = *(Job *const *)a, *second = *(Job *const *)b;
  return first->weight != second->weight ? (first->weight < second->weight ? 1 : -1)
                                         : first->site->number - second->site->number;
}

/* Those that are owed time, the heaviest first. */
static Jobs open_jobs(Tuner *t) {
  double total = 0;
  Jobs open = {};
  EACH (job, t->jobs)
    total += job->weight;
  EACH (job, t->jobs) {
    job->share = job->weight ? t->tuning->seconds * job->weight / total : 0;
    if (!job->record.finished && job->record.budget_us < (int64_t)(0.999e6 * job->share))
      PUSH(t->cx->arena, open, job);
  }
  if (open.count)
    qsort((void *)open.at, (size_t)open.count, sizeof(Job *), compare_weights);
  return open;
}

static void keep(Tuner *t, Records records) {
  const char *wrong =
      t->store && records.count ? write_records(t->cx->arena, t->store, records) : nullptr;
  if (!wrong)
    return;
  warn_user(t->program, nowhere(t->cx), wrong);
  t->store = nullptr; /* one warning is enough */
}

static bool run_job(Tuner *t, Job *job, double deadline) {
  Kernel *kernel = job->site->kernel;
  KoptKernelInfo *info = &job->info;
  Record *record = &job->record;
  if (!search_site(&t->lab, job->site, job->history, (Task){t->tuning, record->schedule, deadline},
                   info))
    return false;
  if (info->seconds) {
    bool is_default =
        !has_own_schedule(kernel->op) &&
        strcmp(info->schedule, schedule_text(kernel->arena, default_schedule(kernel))) == 0;
    *record = (Record){record->kernel,
                       record->device,
                       record->sizes,
                       is_default ? nullptr : info->schedule,
                       llround(info->default_seconds * 1e9),
                       llround(info->seconds * 1e9),
                       .trials = info->trials,
                       .finished = info->finished};
  }
  record->budget_us = llround(job->share * 1e6);
  if (info->seconds || !*info->note)
    keep(t, LIST_OF(Records, Record, *record));
  return true;
}

static void run_jobs(Tuner *t, Jobs open) {
  double owed = 0;
  EACH (job, open) {
    job->history = read_history(&t->lab, job->site);
    /* A search that was stopped just before its final still needs time for that. */
    job->owed = fmax(job->share - fmax(1e-6 * (double)job->record.budget_us, job->history.seconds),
                     job->share / 4);
    owed += job->owed;
  }
  double end = t->start + fmin(fmax(owed, least_seconds), t->tuning->seconds);
  Records passed_over = {};
  EACH (job, open) {
    double now = clock_seconds(), left = end - now,
           mine = fmax(left * job->owed / owed, least_seconds);
    owed -= job->owed;
    if (INDEX(job) && left < least_seconds / 2) {
      job->record.budget_us = llround(job->share * 1e6);
      job->info.note = job->record.trials ? "" : "the budget left no time for it";
      PUSH(t->cx->arena, passed_over, job->record);
    } else if (!run_job(t, job, left - mine < least_seconds / 2 ? end : now + mine)) {
      return;
    }
  }
  keep(t, passed_over);
}

/* The model's choice is written down too, or the store might give the kernel that of other sizes.
 */
static void apply_results(Tuner *t, Sites sites) {
  EACH (site, sites) {
    const Record *record = &((Job *)map_get(&t->by_site, site->first_like))->record;
    Op op = site->kernel->op;
    if (record->schedule)
      set_tuned_schedule(t->cx, op, record->schedule);
    else if (record->trials && site->values.count && !has_own_schedule(op))
      set_tuned_schedule(t->cx, op, schedule_text(t->cx->arena, default_schedule(site->kernel)));
  }
  EACH (job, t->jobs) {
    KoptKernelInfo info = describe_site(job->site);
    info.default_seconds = 1e-9 * (double)job->record.default_ns;
    info.seconds = 1e-9 * (double)job->record.best_ns;
    info.trials = (int)job->record.trials;
    info.finished = job->record.finished;
    info.failures = job->info.failures;
    info.note = job->info.note;
    if (job->site->runs && !tell_of_kernel(t->program, t->tuning->on_result, info, t->tuning->user))
      return;
  }
}

static bool tune(Tuner *t, Sites sites) {
  Records stored = {};
  const char *wrong = t->store ? read_records(t->cx->arena, t->store, &stored) : nullptr;
  if (wrong)
    return fail(t->cx, nowhere(t->cx), "%s", wrong);
  add_jobs(t, sites, stored);
  Jobs open = open_jobs(t);
  if (open.count && open_lab(t->cx, t->program, &t->lab))
    run_jobs(t, open);
  close_lab(&t->lab);
  forget_records(t->program);
  if (!t->cx->failed)
    apply_results(t, sites);
  return true;
}

bool kopt_program_tune(KoptProgram *program, KoptExample example, const KoptTuning *tuning) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  if (!tuning || !(tuning->seconds > 0 && tuning->seconds <= 1e6))
    return end_call(
        &cx, fail(&cx, nowhere(&cx), "tuning takes more than 0 and at most 1,000,000 seconds"));
  Tuner t = {&cx,
             program,
             tuning,
             store_path(cx.arena, program),
             clock_seconds(),
             .by_site.arena = cx.arena};
  Sites sites = {};
  bool ok = find_sites(&cx, program, example, &sites) && tune(&t, sites);
  release_sites(sites);
  return end_call(&cx, ok);
}
