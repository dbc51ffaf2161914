/* What the cost model knows of a kernel: its streams of memory, and its dimensions, which are the
 * axes after merging. The model fills in each dimension's factors. */
#pragma once

#include "schedule/dependent.h"
#include "schedule/schedule.h"

typedef struct {
  Op op;
  Value buffer;
  Expr offset;
  AxisSet axes;
  int element_bytes;
  double bytes; /* that it touches, with each point of its axes counted */
  Map *strides; /* that stride_along has worked out */
} Stream;

typedef struct {
  Ints axes;
  AxisSet set;
  Expr extent, innermost; /* the variable of its last axis */
  int64_t size;           /* the extent, or a guess at it */
  bool reduced, scanned, ordered;
  bool revisited; /* some op along it needs a reduction along it, or one that it does not change */
  bool diverges;  /* data decides how long an ordered loop runs at each of its points */
  bool overlaps;  /* what its points read does */
  bool shares;    /* its points read the same elements, or neighbouring ones */
  bool is_phase;  /* of an upsampled axis */
  int64_t factors[LEVEL_COUNT];
  int64_t fine_registers; /* a register digit below the threads' */
  Level rest;             /* GRID or SERIAL: the level whose factor is left open */
  bool interleaved;       /* its loop is outside its grid digit */
  bool is_covered;        /* the plan has written its open digit itself */
} Dim;
typedef LIST(Dim *) Dims;

typedef struct {
  Kernel *kernel;
  const Machine *machine;
  Ints likely; /* the extent that is expected of each dynamic axis, or 0 */
  LIST(Stream) streams;
  Dependents merged;
  Dims dims;     /* innermost in memory first */
  double points; /* of the op with the most */
  double work;   /* roughly, in simple instructions */
  double bytes;  /* of all buffers, each counted once */
  int widest;    /* the bytes of the widest value at many points */
  bool is_large; /* it outgrows the cache */
  int cost;      /* in instructions, of one point */
  Schedule plan; /* all but the splits */
  int rank;      /* of the choice that is wanted, where a plan compares several */
} Survey;

Survey survey_kernel(Kernel *kernel);
Survey survey_expecting(Kernel *kernel, Ints likely);
/* Gives `total` to the last dynamic one of `axes`, with the others as small as may be. */
void expect_points(const Kernel *kernel, Ints likely, AxisSet axes, int64_t total);
double points_along(const Kernel *kernel, AxisSet axes); /* with dynamic extents guessed */
double points_over(const Survey *s, AxisSet axes);       /* as the survey expects them */
int op_cost(Kernel *kernel, Op op);                      /* in simple instructions */
bool is_heavy(const Survey *survey, Stream stream);
/* Elements between neighbours along `dim`: 0 if the stream ignores it, and huge if unknown. */
int64_t stride_along(Stream stream, const Dim *dim);
/* The dimension along which the most bytes of loads, stores or both lie side by side, given the
 * dimensions that are unrolled whole. NULL if there is none. */
Dim *contiguous_dim(const Survey *survey, bool loads, bool stores);

static inline bool is_parallel(const Dim *dim) {
  return !dim->reduced && !dim->scanned && !dim->ordered;
}
/* How many steps are left for the open level. */
int64_t steps_left(const Dim *dim);
int64_t product_at(const Survey *survey, Level level);
/* All digits of a level together, the open ones included. */
double count_at(const Survey *survey, Level level);
/* The factor up to `limit` that wastes least of `steps`, preferring large ones. */
int64_t fitting_factor(int64_t steps, int64_t limit);
int64_t power_of_two_above(int64_t n);

bool has_loop_of_reduction(const Survey *survey);
/* Whether reductions take many steps along other dimensions than `row`. */
bool has_other_loops(const Survey *survey, const Dim *row);

void unroll_small_dims(Survey *survey);
/* Repeats reductions in several workgroups, where there would be fewer than wanted otherwise. */
void spread_revisited_dims(Survey *survey, double workgroups);
/* -1 if a schedule cannot name it. */
int number_of_op(const Survey *survey, Op op);
void add_stage(Survey *survey, Op op, int loops, bool shared);
void add_repack(Survey *survey, Op op, Ints along);

/* Asks for rows of `dim` to be shifted onto the boundaries of a stream. False if they cannot be. */
bool align_rows(Survey *survey, const Dim *dim, Stream stream, int64_t elements);
/* Neighbours in the heaviest store, or load, first. */
Dims in_order_of(const Survey *survey, bool stores);
Stream heaviest_stream(const Survey *survey, bool stores);

/* For a machine with many threads. */
int64_t threads_of(const Survey *survey);
void give_threads(Survey *survey, Dim *dim, int64_t threads);
/* The widest at which every heavy stream that runs along `dim` stays aligned. */
int64_t vector_width(const Survey *survey, const Dim *dim);
/* False, with nothing planned, unless loads and stores run along different dimensions. */
bool plan_transposition_for_threads(Survey *survey);

/* False unless scores feed reductions over their keys. */
bool plan_chain(Survey *survey);
/* False unless the matrix units can do the kernel's sums. */
bool plan_matrix(Survey *survey);

void plan_for_threads(Survey *survey);
void plan_for_cores(Survey *survey);
