/* What the parts of the plan for a CPU share. */
#pragma once

#include "schedule/survey.h"

enum {
  THREADED_WORK = 1 << 18, /* instructions on single elements, below which one thread is quicker */
  WORKGROUPS_PER_CORE = 8,
  SHORT_EXTENT = 16,
  PAGE_BYTES = 4096,
  LONG_RUN = 16 << 10, /* bytes, over which a stream gets up to speed */
  CHEAP_POINT = 12,    /* instructions, up to which memory sets the pace */
  HELD_SUMS = 8,       /* vectors */
};

static inline int64_t power_of_two_below(int64_t n) { return power_of_two_above(n / 2 + 1); }

/* A vector is a cache line. Such a core also has twice the registers and masks that cost nothing,
 * and uses up memory sooner than its own prefetchers bring it. */
bool moves_whole_lines(const Survey *survey);
/* So that stores can stream. It doubles the instructions, which a costly point cannot hide. */
bool may_halve_vectors(const Survey *survey);
/* How many a row needs before it is shifted onto lines, if it could or could not be narrowed. */
int64_t vectors_to_shift(const Survey *survey, bool may_narrow);
/* Writes a digit before all that the model writes, and leaves the dimension what lies below it. */
void lead_with(Survey *survey, Dim *dim, Level level, int64_t factor);
/* Shares out what the tile and the loops so far leave, between more loops and the grid. */
void plan_grid(Survey *survey);
/* The hardware's own prefetching stops at each page, and while a row is being worked on. */
void plan_prefetch(Survey *survey, const Dim *along, int64_t bytes);

/* Whether each reduction has one value, and runs over all the dimensions that any does. */
bool may_keep_sums(const Survey *survey);
/* Plans the loops and the grid, or gives false where kept sums would not lengthen the runs. */
bool keep_sums(Survey *survey);
/* Plans the rest, or gives false unless a reduction's runs are short and lie far apart. */
bool join_short_runs(Survey *survey, Dim *inner);
/* Whether the kernel has enough streams afterwards to need no prefetching. */
bool add_streams(Survey *survey, Dim *inner);

/* A side that is too short to turn in vectors is unrolled, and the next takes its place. */
void unroll_short_sides(Survey *survey);
/* `along_stores` has its vector. */
void plan_transposition_for_cores(Survey *survey, Dim *along_stores, Dim *along_loads);
