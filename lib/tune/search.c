/* The search goes in rounds. Each compiles a batch of proposed schedules, times them roughly, and
 * ranks them with the earlier ones. A final among the leaders ends it. */
#include "tune/searcher.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
  PATIENCE = 400, /* trials without a gain, after which the search is finished */
  LEAST_OPS_ALLOWED = 3000,
};
constexpr double op_seconds = 0.25e-9;   /* that a thread takes at least, on any machine */
constexpr double telling_seconds = 1e-3; /* of a launch whose own cost no longer shows */

/* Of two that are about as fast, the simpler is the better parent: a word that does nothing by
 * itself may spoil the next one. */
static double rating_of(const Trial *trial) {
  double rating = trial->seconds;
  for (const char *at = trial->candidate.schedule; (at = strchr(at, ' ')); at++)
    rating *= isalpha((unsigned char)at[1]) ? 1.01 : 1.002;
  return rating;
}

static int compare_trials(const void *a, const void *b) {
  double first = rating_of(*(Trial *const *)a), second = rating_of(*(Trial *const *)b);
  return (first > second) - (first < second);
}

void sort_trials(Trials trials) {
  if (trials.count)
    qsort((void *)trials.at, (size_t)trials.count, sizeof(Trial *), compare_trials);
}

static void rank_trials(Search *s) {
  s->ranking.count = 0;
  EACH (trial, s->history.trials)
    if (isfinite(trial->seconds) && !*trial->candidate.failure)
      PUSH(s->arena, s->ranking, trial);
  sort_trials(s->ranking);
  EACH (trial, s->ranking)
    if (INDEX(trial) >= LEADERS)
      unload_candidate(&trial->candidate);
}

static void save(Search *s) {
  double now = clock_seconds();
  s->history.seconds += now - s->clock;
  s->clock = now;
  write_history(s->lab, s->space.site, s->history);
}

/* Measuring */

/* More and more of its workgroups run, until their time tells that of the whole. Gives that for one
 * that is far from winning, infinity for one that is further, and 0 for one that should run. */
static double probe(Search *s, Candidate *candidate, double cutoff) {
  Schedule schedule = schedule_in(s, candidate->schedule);
  double all = workgroups_of(&s->space, schedule) / candidate->cluster;
  if (candidate->executed * op_seconds > cutoff &&
      candidate->executed > 4 * s->standard.candidate.executed)
    return INFINITY;
  warm_up(s->lab, candidate);
  for (int64_t some = s->space.kernel->cx->machine->cores; 2 * (double)some < all; some *= 4) {
    double seconds = time_runs(s->lab, candidate, 1, some), whole = seconds * all / (double)some;
    bool is_telling = seconds > telling_seconds &&
                      (double)(some * candidate->cluster) >= wave_of(&s->space, schedule);
    if (is_telling && whole > fmin(1.3 * best_seconds(s), 2 * s->standard.seconds))
      return whole;
    if (seconds > cutoff)
      return INFINITY;
    if ((is_telling || whole < 4 * telling_seconds) && whole < running_time_left(s))
      break;
  }
  return 0;
}

static double rough_time(Search *s, Candidate *candidate) {
  double best = best_seconds(s), slack = 50e-6;
  double estimate = probe(
      s, candidate, fmin(1.5 * best + slack, fmax(time_left(s) / 8, 1.5 * s->standard.seconds)));
  if (estimate)
    return estimate;
  double seconds = time_runs(s->lab, candidate, 1, 0);
  static const double worth_another[] = {1.3, 1.15, 1.06, 1.02};
  for (int i = 0;
       i < COUNT(worth_another) && seconds < worth_another[i] * best + (i ? 0 : 10 * slack) &&
       4 * seconds < running_time_left(s);
       i++)
    seconds = fmin(seconds, time_sample(s->lab, candidate, seconds));
  return candidate->instance ? seconds : INFINITY;
}

/* Some faults leave a GPU unusable, after which every candidate would seem to fail. */
static void time_trial(Search *s, Trial *trial) {
  trial->seconds = rough_time(s, &trial->candidate);
  if (*trial->candidate.failure && isinf(time_runs(s->lab, &s->standard.candidate, 1, 1)))
    s->culprit = &trial->candidate;
  if (isinf(trial->seconds))
    unload_candidate(&trial->candidate);
}

/* The quickest batch so far says how long a candidate of any size is likely to take. */
static void compile_batch(Search *s, Candidates candidates) {
  Allowance *allowance = &s->allowance;
  double seconds = 0, ops = 0, count = 0;
  compile_candidates(s->lab, candidates, *allowance);
  EACH (candidate, candidates)
    if (candidate->instance) {
      seconds += candidate->compile_seconds;
      ops += candidate->ops;
      count++;
    }
  if (!count)
    return;
  if (!allowance->usual_seconds ||
      seconds / ops < allowance->usual_seconds / allowance->usual_ops) {
    allowance->usual_seconds = seconds / count;
    allowance->usual_ops = ops / count;
  }
}

/* A few more than there are threads, since some are refused early. Those that find no thread in
 * time are left for later. */
static int batch_size(const Search *s) { return (int)max_of(6, 3 * s->lab->threads / 2); }

static bool is_standard(const Search *s, const Trial *trial) {
  return !s->has_own_start &&
         strcmp(trial->candidate.schedule, s->standard.candidate.schedule) == 0;
}

static Candidates unloaded_leaders(Search *s) {
  Candidates candidates = {};
  EACH (trial, s->ranking)
    if (INDEX(trial) < LEADERS && !trial->candidate.instance && !is_standard(s, trial))
      PUSH(s->arena, candidates, &trial->candidate);
  return candidates;
}

/* It may have had luck, or the machine may have slowed since. */
static void time_leader_again(Search *s) {
  Trial *leader = s->ranking.count ? s->ranking.at[0] : nullptr;
  if (!leader || !leader->candidate.instance || leader->seconds > 2 * s->standard.seconds ||
      32 * leader->seconds > time_left(s))
    return;
  warm_up(s->lab, &leader->candidate);
  leader->seconds =
      (leader->seconds + time_sample(s->lab, &leader->candidate, leader->seconds)) / 2;
  rank_trials(s);
}

/* A batch is saved before it compiles, so a schedule that takes the process down is not tried
 * again. False if there was nothing to try. */
static bool run_round(Search *s) {
  int first = s->history.trials.count;
  Candidates candidates = unloaded_leaders(s);
  int wanted = (int)max_of(batch_size(s), candidates.count + 1);
  for (Trial *trial; candidates.count < wanted && (trial = propose(s));) {
    PUSH(s->arena, s->history.trials, trial);
    PUSH(s->arena, candidates, &trial->candidate);
  }
  Trials batch = SLICE(s->history.trials, first, s->history.trials.count - first);
  save(s);
  compile_batch(s, candidates);
  s->history.trials.count = first;
  EACH (trial, batch) {
    Candidate *candidate = &trial->candidate;
    if (!*candidate->failure &&
        (!candidate->instance || running_time_left(s) < s->standard.seconds || s->culprit)) {
      unload_candidate(candidate);
      *seen_slot(s, schedule_in(s, candidate->schedule)) = nullptr;
      continue;
    }
    double before = best_seconds(s);
    if (candidate->instance)
      time_trial(s, trial);
    s->history.stale = trial->seconds < margin * before ? 0 : s->history.stale + 1;
    PUSH(s->arena, s->history.trials, trial);
    rank_trials(s);
  }
  time_leader_again(s);
  return batch.count;
}

/* The whole search */

static void count_trials(Search *s, KoptKernelInfo *info) {
  info->trials = s->history.trials.count;
  info->failures = 0;
  EACH (trial, s->history.trials)
    if (*trial->candidate.failure && !info->failures++)
      info->note =
          format(s->arena, "\"%s\": %s", trial->candidate.schedule, trial->candidate.failure);
}

static bool report_progress(Search *s, KoptKernelInfo info) {
  count_trials(s, &info);
  info.default_seconds = s->standard.seconds;
  info.seconds = s->ranking.count ? best_seconds(s) : 0;
  info.schedule = s->ranking.count ? s->ranking.at[0]->candidate.schedule : info.schedule;
  return tell_of_kernel(s->lab->program, s->task.tuning->on_progress, info, s->task.tuning->user);
}

static bool measure_standard(Search *s) {
  Schedule schedule = default_schedule(s->space.kernel);
  Candidate *candidate = &s->standard.candidate;
  Candidates alone = LIST_OF(Candidates, Candidate *, candidate);
  candidate->schedule = schedule_text(s->arena, schedule);
  s->allowance = (Allowance){INFINITY, 0, 1, INT32_MAX};
  compile_batch(s, alone);
  warm_up(s->lab, candidate);
  double once = time_runs(s->lab, candidate, 1, 0);
  s->standard.seconds =
      16 * once < s->task.deadline - clock_seconds() ? least_time(s->lab, candidate, 2) : once;
  s->standard_pace = pace_of(&s->space, schedule);
  s->standard_workgroups = workgroups_of(&s->space, schedule);
  s->most_registers = fmax(64, 4 * registers_of(schedule));
  s->allowance.most_ops = (int)max_of(LEAST_OPS_ALLOWED, 3L * candidate->ops);
  s->allowance.deadline = s->task.deadline - final_seconds(s);
  s->grace = (s->task.deadline - s->clock) / 200;
  s->start = schedule;
  return candidate->instance;
}

static void choose_seeds(Search *s) {
  Op op = s->space.kernel->op;
  EACH (trial, s->history.trials)
    *seen_slot(s, schedule_in(s, trial->candidate.schedule)) = trial;
  if (s->task.hint)
    PUSH(s->arena, s->seeds, s->task.hint);
  if (s->has_own_start) {
    PUSH(s->arena, s->seeds, string_of(s->arena, op, "schedule"));
    s->start = schedule_in(s, LAST(s->seeds));
    return;
  }
  add_rivals(s);
  Trial **model = (Trial **)seen_slot(s, s->start);
  if (!*model) {
    *model = NEW(s->arena, Trial, 1);
    (*model)->candidate.schedule = s->standard.candidate.schedule;
    PUSH(s->arena, s->history.trials, *model);
  }
  /* Times from an earlier run are brought to what the machine does now. */
  double drift = (*model)->seconds ? s->standard.seconds / (*model)->seconds : 1;
  EACH (trial, s->history.trials)
    trial->seconds *= drift;
  (*model)->seconds = s->standard.seconds;
}

static bool run_rounds(Search *s, KoptKernelInfo *info) {
  bool goes_on = true;
  choose_seeds(s);
  rank_trials(s);
  while (goes_on && !(info->finished |= s->history.stale >= PATIENCE) &&
         time_left(s) > 1.1 * s->allowance.usual_seconds) {
    int before = s->history.trials.count;
    info->finished = !run_round(s) && time_left(s) > 64 * s->standard.seconds;
    s->allowance.deadline = s->task.deadline - final_seconds(s);
    goes_on = !s->culprit && report_progress(s, *info);
    if (s->history.trials.count == before)
      break;
  }
  save(s);
  if (goes_on && s->history.trials.count > !s->has_own_start) {
    Allowance allowance = s->allowance;
    allowance.deadline = s->task.deadline;
    compile_candidates(s->lab, unloaded_leaders(s), allowance);
    hold_final(s, info);
    save(s);
  } else if (goes_on && !s->has_own_start && !s->task.hint) {
    info->seconds = info->default_seconds = s->standard.seconds;
  }
  count_trials(s, info);
  return goes_on;
}

bool search_site(Lab *lab, const Site *site, History history, Task task, KoptKernelInfo *info) {
  uint64_t seed = task.tuning->seed ^ (uint64_t)history.trials.count << 32;
  Search s = {lab,
              lab->arena,
              task,
              space_of(site, seed),
              history,
              .seen.arena = lab->arena,
              .has_own_start = has_own_schedule(site->kernel->op),
              .clock = clock_seconds()};
  KoptError error;
  bool goes_on = true;
  if (!mount_site(lab, site, &error))
    info->note = format(lab->arena, "%s", error.message);
  else if (measure_standard(&s))
    goes_on = run_rounds(&s, info);
  if (s.culprit)
    fail(site->kernel->cx, location_of(site->kernel->op),
         "the device was lost to the schedule \"%s\", which the next run skips: %s",
         s.culprit->schedule, s.culprit->failure);
  if (*s.standard.candidate.failure)
    info->note =
        format(lab->arena, "the default schedule failed: %s", s.standard.candidate.failure);
  unload_candidate(&s.standard.candidate);
  EACH (trial, s.history.trials)
    unload_candidate(&trial->candidate);
  unmount_site(lab);
  return goes_on;
}
