/* What the parts of the plan for a machine with many threads share. */
#pragma once

#include "schedule/survey.h"

enum {
  WORKGROUP = 256,
  LARGE_WORKGROUP = 512,
  STREAMING_BYTES = 32, /* that a thread loads at once, if it does nothing else */
  REDUCING_BYTES = 64,
  HELD_ELEMENTS = 32,    /* of one value, in a thread's registers */
  SUMMED_COLUMNS = 20,   /* of a held row, whose sums a thread keeps too */
  FEWEST_REGISTERS = 32, /* that a thread has when its core is full */
  QUICK_STEPS = 6,       /* of a loop, that take less time than another launch */
};

/* plan_threads.c */
/* How many times more threads a workgroup of that size could have. */
int64_t room_in(const Survey *s, int64_t workgroup);
double resident_threads(const Survey *s); /* in the whole machine */
double all_threads(const Survey *s);
int64_t held_elements(const Survey *s); /* by a thread */
bool has_static_dims(const Survey *s);
int64_t bytes_in_flight(const Survey *s);
/* How many times over a thread should do what it has so far, to have `wanted` bytes in flight. */
int64_t copies_for(const Survey *s, int64_t wanted);

/* flatten.c */
/* The dimension that stands for several of the stores', with its vector, or NULL if none should. */
Dim *flatten_rows(Survey *s);

/* rows.c */
/* Whether every reduction along `dim` is along `other` too. */
bool is_summed_with(const Survey *s, const Dim *dim, const Dim *other);
void unroll_nested_sums(Survey *s);
void plan_reduced_row(Survey *s, Dim *row);
/* Of a row, given how many vectors each should hold and the most that there may be. */
int64_t threads_for_row(const Survey *s, const Dim *row, int64_t copies, int64_t workgroup);
/* Whether threads meet, and hold what they have read meanwhile. */
bool holds_rows(const Survey *s);
Dim *repeated_loop(const Survey *s); /* the longest that is run twice, or NULL */
/* Whether local memory has room for repeated loops that read `bytes` at each step. */
bool could_keep(const Survey *s, int64_t bytes);
void plan_repeated_loop(Survey *s);
void prefetch_next_step(Survey *s, const Dim *loop);

/* scans.c */
void plan_scanned_row(Survey *s, Dim *row);
void plan_scanned_columns(Survey *s, Dim *scanned);

/* splits.c */
void split_reductions(Survey *s);
