/* A kernel seen as a contraction: reductions whose terms are made of operands that miss some of
 * the result's dimensions, so that a tile of results can share them. The terms and the merge may be
 * anything. The plans for it estimate the time of many tilings, and write down the best. */
#pragma once

#include "schedule/survey.h"

enum { IRREGULAR = 1 << 29 }; /* a stride that is not one constant */

/* How a stream moves along a group. */
typedef struct {
  int64_t stride;
  int64_t first;     /* the stride of the group's innermost dimension */
  int64_t alignment; /* in elements, of the vectors that a stride of 1 allows */
  bool is_masked;
} Walk;

/* Dimensions that are tiled as one. */
typedef struct {
  Ints axes; /* outermost first */
  AxisSet set;
  int dims;
  int64_t size;
  bool is_static, is_reduced, is_result, has_windows;
  Walk *walks; /* of each stream */
} Group;
typedef LIST(const Group *) Groups;

/* A load with its cast, or the last value made from loads that still misses a dimension. */
typedef struct {
  Op op;
  AxisSet axes;
  int number;
  int source;      /* the stream of its largest load */
  int bytes, cost; /* of one element, as the terms use it */
  double distinct; /* the share of its points that are different elements */
  bool can_stage;
} Operand;

/* The reductions that share their loops. */
typedef struct {
  AxisSet depth, axes; /* that they reduce, and all that their terms have */
  Groups loops;        /* one for each dimension of the depth, innermost first */
  const Group *run;    /* as many of those as lie side by side in the largest operand */
  int64_t size;
  LIST(Operand) operands;
  int cost, states; /* instructions and accumulators for one point */
} Sum;

typedef struct {
  Survey *survey;
  LIST(Sum) sums; /* the first has the most points */
  Groups results; /* one for each dimension of the result, innermost first */
  Groups choices; /* what a tile's side can run along: nothing, those, and their mergers */
  int operand_count;
  int bytes;         /* of the widest value in the sums */
  int finish_cost;   /* instructions for one result, after the sums */
  Ints finishers;    /* the streams that those read and write */
  int rank;          /* of the candidate that is wanted */
  bool can_split;    /* whether the first sum may be cut across the grid */
  bool is_revisited; /* some loop runs again once its reduction is done */
} Contraction;

static inline Walk walk_of(const Group *group, Operand operand) {
  return group->walks[operand.source];
}
static inline Stream source_of(const Contraction *c, Operand operand) {
  return c->survey->streams.at[operand.source];
}
/* The elements that its source has side by side along the innermost loops. */
int64_t run_along_depth(const Sum *sum, Operand operand);

/* Tilings of either plan, the quickest first. */
typedef struct {
  double time;
  void *tiling;
} Candidate;
typedef LIST(Candidate) Candidates;
/* Keeps a copy of the tiling, unless its time is infinite. */
void add_candidate(const Contraction *c, Candidates *list, double time, const void *tiling,
                   size_t bytes);
/* The first, or the one that the tuner asks for. */
void *chosen_candidate(const Contraction *c, Candidates list);

/* Adds a digit to the survey's plan, unless it is known to be 1. Returns whether it did. */
bool add_digit(const Contraction *c, const Group *group, Level level, int64_t factor);
/* The same, for the digit that covers the rest in about `steps`. */
bool add_open_digit(const Contraction *c, const Group *group, Level level, int64_t steps);

/* Whether its next point reads what a few more taps of a window would. */
bool has_windows(const Survey *survey, const Dim *dim);
/* The survey again, with the sizes that dynamic axes in their roles mostly have. */
Survey at_typical_sizes(const Survey *survey);

/* These give false where the general plans are as good. */
bool plan_contraction(Survey *survey);
bool plan_contraction_for_cores(const Contraction *contraction);
bool plan_contraction_for_threads(const Contraction *contraction);
