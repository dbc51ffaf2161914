/* What the plans for a chain share. */
#pragma once

#include "schedule/survey.h"

enum { MANY_ROWS = 32 };

typedef struct {
  Ints axes;
  AxisSet set;
  int64_t size;
} Side;

typedef struct {
  Survey *s;
  Kernel *kernel;
  Op scores;
  Dependent weighted; /* its sum is null if there is no width */
  Dim *keys, *depth, *width;
  Side rows;
  double batches;
  int64_t shares; /* workgroups that have the same rows, and each a part of the width */
} Chain;

static inline Side side_of(const Dim *dim) { return (Side){dim->axes, dim->set, dim->size}; }

static inline void add(Chain *c, Side side, Level level, int64_t factor) {
  if (factor != 1 && side.set)
    PUSH(c->kernel->arena, c->s->plan.splits, (Split){side.axes, level, .factor = factor});
}

/* Whether later rows have more keys. */
bool is_triangular(const Chain *c);
/* Whether they also lose the first keys. */
bool is_banded(const Chain *c);
double tiles_of_rows(const Chain *c, int64_t rows);
/* The keys are cut while there are fewer workgroups than `wanted`, and each still has `least`
 * steps. */
int64_t parts_of_keys(const Chain *c, int64_t rows, int64_t keys, double wanted, int64_t least);
/* The tiles of rows, and the loop over the keys. */
void add_outer_digits(Chain *c, Level level, int64_t parts);

/* False, with nothing written, unless both products suit the matrix units. */
bool plan_on_matrices(Chain *c);
