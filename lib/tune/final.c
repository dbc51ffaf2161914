/* The least of many rough times is biased, so a search decides nothing by them. In the end the
 * leaders and the default are timed afresh, in turns. A leader wins if it is faster in nearly every
 * turn, and gives the default's results. */
#include "tune/searcher.h"

#include <stdlib.h>
#include <string.h>

enum { FEWEST_TURNS = 5, MOST_TURNS = 15 };

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quantile(const double *values, int count, double share) {
  double sorted[MOST_TURNS];
  memcpy(sorted, values, (size_t)count * sizeof *values);
  qsort(sorted, (size_t)count, sizeof *sorted, compare_times);
  return sorted[(int)(share * count)];
}

/* Results are filled twice, and fetched twice, which is slower. */
static double checking_seconds(const Search *s) { return 10 * s->lab->fill_seconds; }

double final_seconds(const Search *s) {
  double leader = s->ranking.count ? fmin(best_seconds(s), 4 * s->standard.seconds) : 0;
  double sample = fmax(fmax(s->standard.seconds, leader), 500e-6) + 50e-6;
  return (LEADERS + 1) * (FEWEST_TURNS + 2) * sample + checking_seconds(s);
}

void hold_final(Search *s, KoptKernelInfo *info) {
  Trials finalists = {};
  EACH (trial, s->ranking)
    if (INDEX(trial) < LEADERS && trial->candidate.instance &&
        trial->seconds < fmax(4 * s->standard.seconds, running_time_left(s) / 32))
      PUSH(s->arena, finalists, trial);
  if (!finalists.count && s->task.hint) /* what was stored could not be timed, so it stands */
    return;
  EACH (trial, finalists)
    warm_up(s->lab, &trial->candidate);
  double standard[MOST_TURNS], ratios[LEADERS][MOST_TURNS];
  double end = s->task.deadline - checking_seconds(s);
  int turns = 0;
  for (; turns < MOST_TURNS &&
         (clock_seconds() < end || turns < (finalists.count ? FEWEST_TURNS : 1));
       turns++) {
    standard[turns] = time_sample(s->lab, &s->standard.candidate, s->standard.seconds);
    EACH (trial, finalists)
      ratios[INDEX(trial)][turns] =
          time_sample(s->lab, &trial->candidate, trial->seconds) / standard[turns];
  }
  if (!s->standard.candidate.instance)
    return;
  info->default_seconds = quantile(standard, turns, 0.5);
  info->seconds = s->has_own_start ? 0 : info->default_seconds;
  info->schedule = schedule_text(s->arena, s->start);
  EACH (trial, finalists) {
    bool is_clear = quantile(ratios[INDEX(trial)], turns, 0.5) < margin &&
                    quantile(ratios[INDEX(trial)], turns, 0.75) < 1;
    trial->seconds = quantile(ratios[INDEX(trial)], turns, 0.5) * s->standard.seconds;
    finalists.at[INDEX(trial)] = is_clear || s->has_own_start ? trial : &s->standard;
  }
  sort_trials(finalists);
  EACH (trial, finalists)
    if (trial != &s->standard && trial->candidate.instance &&
        has_same_results(s->lab, &trial->candidate, &s->standard.candidate)) {
      info->seconds = info->default_seconds * trial->seconds / s->standard.seconds;
      info->schedule = trial->candidate.schedule;
      return;
    }
}
