/* A kernel as the plan for matrix units sees it: products that share their rows and columns. */
#pragma once

#include "schedule/product.h"
#include "schedule/survey.h"

enum { MOST_UNROLLED_TERMS = 256 };

/* Dimensions that are tiled as one. */
typedef struct {
  Ints axes;
  AxisSet set;
  int64_t size;
  bool is_static, in_loop;
  int64_t least; /* that its size can be */
} Range;

/* The rows or the columns, and the factors that have them. */
typedef struct {
  Range range;
  LIST(Factor) factors;
  double gathers; /* how many of them are not copied in whole vectors */
  bool is_masked; /* beyond its tails, or half aligned: each thread works out its copies */
  bool is_repacked;
  bool has_windows;
  bool crosses;        /* its memory runs along the range, and not along the terms */
  bool straddles;      /* its rows do not start on lines of the cache */
  bool splits_sectors; /* nor on the sectors that are fetched together */
  bool has_results;    /* the narrow ones all run along it, in whole and aligned vectors */
  bool has_rows;       /* they have 16 bits and run along it, from any address */
  Ops costly;          /* the epilogue's values that have only this range, and take some work */
} Flank;

typedef struct {
  Survey *survey;
  Kernel *kernel;
  LIST(Product) products;
  LIST(Range) terms;
  Flank flanks[2];
  AxisSet summed;
  int bytes;          /* of an operand's element */
  int finish_cost;    /* instructions for one result, after the sums */
  int finish_bytes;   /* that it loads and stores */
  int narrow_results; /* stores of one or two bytes */
  int result_run;     /* the fewest elements in which one of those can leave local memory */
  bool finish_loads;
  bool divides;           /* there: the branches of a division hold many registers */
  bool only_products;     /* it has no other reduction */
  bool has_loops;         /* besides those of the terms */
  bool has_short_windows; /* misaligned ones, all of whose terms can be unrolled */
  bool is_blocked; /* its terms may be so many that sums of blocks are held beside the totals */
  bool has_dynamic_batches;
  double batches;
} Problem;

/* Also asks the survey's plan to repack the operands that gain from it. */
bool read_problem(Survey *survey, Problem *problem);
bool runs_in_vectors(const Problem *p, Op load, Range range);
