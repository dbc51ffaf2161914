/* What the parts of a search share. */
#pragma once

#include "tune/moves.h"
#include "tune/search.h"

#include <math.h>

enum { LEADERS = 3 };           /* that stay loaded for the final */
constexpr double margin = 0.98; /* what counts as faster */

typedef struct {
  Lab *lab;
  Arena *arena;
  Task task;
  Space space;
  History history;
  Trials ranking; /* those that have a time, fastest first */
  Map seen;       /* essences */
  LIST(const char *) seeds;
  Schedule start;
  bool has_own_start; /* the user's, in which case the model's choices are not used */
  Trial standard;     /* the model's choice, which results and times are compared with */
  double standard_pace, standard_workgroups, most_registers;
  Allowance allowance;
  double grace;             /* for timing a candidate that was ready only at the deadline */
  const Candidate *culprit; /* that has left the device unusable */
  double clock;             /* up to which history.seconds has counted */
} Search;

static inline Schedule schedule_in(Search *s, const char *text) {
  Schedule schedule;
  parse_schedule(s->space.arena, text, &schedule);
  return schedule;
}

static inline double best_seconds(const Search *s) {
  return s->ranking.count ? s->ranking.at[0]->seconds : INFINITY;
}
static inline double time_left(const Search *s) { return s->allowance.deadline - clock_seconds(); }

static inline double running_time_left(const Search *s) { return fmax(time_left(s), 0) + s->grace; }

void sort_trials(Trials trials);

/* propose.c */
void **seen_slot(Search *s, Schedule schedule);
double registers_of(Schedule schedule);
void add_rivals(Search *s);
/* One that is legal, promising and new, or NULL. */
Trial *propose(Search *s);

/* final.c */
double final_seconds(const Search *s);
void hold_final(Search *s, KoptKernelInfo *info);
