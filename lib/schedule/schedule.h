/* A schedule, as data. docs/schedules.md gives its text and its rules. */
#pragma once

#include "kloop/kernel.h"
#include "machine/machine.h"

enum { REST = 0 }; /* the factor of the digit that covers what the others leave */

/* A split may stand for all the digits of a matrix instruction's rows, or of its columns. */
typedef enum { NO_SIDE, ROWS, COLUMNS } MatrixSide;
static inline const char *side_name(MatrixSide side) { return side == ROWS ? "rows" : "columns"; }

/* One digit of a group of merged axes. */
typedef struct {
  Ints axes; /* outermost first */
  Level level;
  int64_t factor;
  MatrixSide side;
} Split;
typedef LIST(Split) Splits;

/* A value that passes through local memory, across its tile and its `loops` innermost loops. */
typedef struct {
  int value; /* its position among numbered_ops */
  int loops;
  bool shared; /* copied by the whole workgroup in its own layout, rather than kept as it is made */
} Stage;

/* An axis that has no digits of its own, but those of its model. None if they are equal. */
typedef struct {
  int axis, model;
} Like;

/* A value that an earlier kernel writes to memory, in rows along an axis. */
typedef struct {
  int value, axis;
} Repack;

typedef struct {
  Splits splits;
  LIST(Stage) stages;
  LIST(Repack) repacks;
  int ring;       /* slots of each buffer that a loop fills */
  bool bulk;      /* the copy engine fills the rings that it can */
  bool producer;  /* threads of their own fill the rings */
  int persistent; /* workgroups on each core, which then share out the grid; or 0 */
  int teams;      /* copies of the threads, which take the workgroup's tiles in turn */
  bool cached;    /* the copies that threads start pass through the first cache */
  bool direct;    /* matrix operands go straight to registers */
  bool backwards; /* grid digits count down */
  int resident;   /* workgroups that a core's registers must have room for, or 0 */
  bool streaming;
  bool tuck; /* last tiles move back, to end with their axes */
  /* Rows are shifted so that their tiles start at multiples of `elements` in this access. */
  struct {
    int access, elements;
  } align;
  /* Loads prefetch what lies this far ahead on an axis. */
  struct {
    int axis, distance;
  } prefetch;
  bool lookahead; /* sums prefetch what comes after them */
  Like like;
  bool online;    /* merged sums take one pass */
  int step_loops; /* the innermost loops of such a sum that make one step of it */
} Schedule;

/* The text functions and check_schedule give NULL, or what is wrong. */
const char *parse_schedule(Arena *arena, const char *text, Schedule *schedule);
const char *schedule_text(Arena *arena, Schedule schedule);
const char *check_schedule(Kernel *kernel, Schedule schedule);

const char *check_fragments(Kernel *kernel, Schedule schedule);
const char *check_repacks(Kernel *kernel, Schedule schedule);

bool has_fragments(Schedule schedule);
/* The lane digits keep their side. */
Splits with_fragments_expanded(Kernel *kernel, Splits splits);

/* The kernel's own, checked. One that has none is given the cost model's. */
bool schedule_of(Kernel *kernel, Schedule *schedule);
/* The cost model's choice. */
Schedule default_schedule(Kernel *kernel);
/* Its next choices, from 1 on, where it compares several; otherwise the same. */
Schedule ranked_schedule(Kernel *kernel, int rank);
/* Any legal schedule, for testing. */
Schedule random_schedule(Kernel *kernel, uint64_t *seed);

static inline AxisSet follower_of(Like like) {
  return like.axis != like.model ? axis_bit(like.axis) : 0;
}
AxisSet set_of(Ints axes);
Expr extent_of_group(const Kernel *kernel, Ints axes);
/* The product of the factors at a level, of the digits of `axes`. */
int64_t factors_at(Schedule schedule, Level level, AxisSet axes);
/* The ops that a stage can name: those with one result that is not index arithmetic or a constant.
 */
Ops numbered_ops(Kernel *kernel);

/* Its loads and stores, in order. */
Ops numbered_accesses(Kernel *kernel);
/* The axes that `align` shifts, and where their row starts. No axes if there are none such. */
typedef struct {
  Ints axes;
  Expr start;
} Row;
Row aligned_row(Kernel *kernel, Schedule schedule);

bool pass_schedule(Context *cx, Op module);
bool pass_tile(Context *cx, Op module);
