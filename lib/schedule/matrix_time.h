/* A tiling of products for the matrix units, and its time. */
#pragma once

#include "schedule/matrix_problem.h"

enum { MOST_SLOTS = 8 }; /* that gain anything */

typedef struct {
  const Flank *left, *right;
  int64_t subgroups[2], tile[2]; /* the second is of one subgroup */
  int64_t terms, ring, parts;
  int64_t teams; /* 0 without a producer */
  const MatrixInstruction *instruction;
  double cycles;
} Tiling;

static inline int64_t tile_of(Tiling t, int side) { return t.subgroups[side] * t.tile[side]; }
static inline double tiles_along(Range range, int64_t tile) {
  return (double)ceil_div(range.size, tile);
}

static inline bool is_static(Tiling t) {
  return t.left->range.is_static && t.right->range.is_static;
}

double tiles_of(const Problem *p, Tiling t);
/* Whether the costly values of its columns pass through local memory. */
bool stages_columns(Tiling t);
/* Whether its results do. */
bool turns_results(const Problem *p, Tiling t);
/* Whether the taps of a window should find their neighbours' data in the first cache. */
bool caches_windows(Tiling t);
/* Whether its last tiles should move back, which must leave the operands' rows aligned. */
bool is_tucked(Tiling t);
/* With a producer, the slots that fit if `residents` workgroups share a core. */
int64_t slots_that_fit(const Problem *p, Tiling t, int residents);
/* In cycles. Infinite if it does not fit the machine. Only tilings that both have a producer, or
 * both have none, can be compared. */
double matrix_time(const Problem *p, Tiling t);
