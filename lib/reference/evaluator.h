/* The reference evaluator. Each block is decoded once into instructions on slots, so that a body
 * can run millions of times without asking MLIR anything. Tensors are dense arrays of cells, which
 * every op materialises: nothing is fused, and nothing here is shared with the compiler's passes.
 */
#pragma once

#include "reference/cell.h"

#include <mlir-c/AffineMap.h>
#include <setjmp.h>

enum { MOST_AXES = 32 };

/* An index, a shape or strides. */
typedef struct {
  int rank;
  int64_t at[MOST_AXES];
} Point;

typedef struct {
  int references;
  Point shape, strides;
  int64_t count;
  Cell cells[];
} Grid;

typedef struct Evaluator Evaluator;
typedef struct Instruction Instruction;
typedef struct Routine Routine;

/* Where a value lives. A tuple has one slot for each member. */
typedef struct {
  Cell cell;
  Grid *grid; /* null for a scalar */
  Type type;
  Format format;
  int uses;
  Routine *owner;
  Instruction *definer, *last_user; /* in `owner` */
} Slot;
typedef LIST(Slot *) Slots;

typedef void Handler(Evaluator *ev, Instruction *in);

struct Instruction {
  Op op;
  Handler *run;
  Slots operands, results;
  Slots dying; /* tensors that no later instruction reads */
  LIST(Routine *) regions;
  Operation operation; /* of an elementwise op */
};

struct Routine {
  Slots arguments, yields;
  LIST(Instruction *) instructions;
  Instruction *decoding;
  bool is_running;
};

typedef enum { RUNNING, FAULTED, UNDECIDED, REFUSED } Outcome;

struct Evaluator {
  Context *cx;
  Arena *arena;
  Op module;
  bool flushes;
  Nudge nudge;
  int64_t totals;      /* how many ops have summed so far */
  Map slots, routines; /* by value and by block */
  Slots all_slots;
  const Point *loops; /* for `linalg.index` */
  Outcome outcome;
  Op culprit;
  const char *reason;
  jmp_buf exit;
};

/* Ends the evaluation. A fault is an error that the compiled program must report too. */
[[noreturn]] void stop_evaluation(Evaluator *ev, Outcome outcome, Op op, const char *reason);

/* decode.c */
Routine *routine_of(Evaluator *ev, Block block);
Slot *new_slot(Evaluator *ev, Format format);
/* Appends a scalar op to a routine that has no source. */
Slot *append_operation(Evaluator *ev, Routine *routine, OpKind kind, Format format, Slots operands);

/* Each file lists its ops, ending with a null name. */
typedef struct {
  const char *name;
  Handler *run;
} NamedHandler;
extern const NamedHandler control_handlers[], tensor_handlers[], linalg_handlers[],
    ktensor_handlers[];
Handler run_elementwise, run_constant, run_structured, run_copy, run_topk;

/* control.c */
void run_routine(Evaluator *ev, Routine *routine);
/* Binds the arguments to an index, and runs. */
void run_at(Evaluator *ev, Routine *routine, const Point *index);
void release_slot(Slot *slot);
/* A scalar that decides a size or control flow. */
int64_t exact_int(Evaluator *ev, Instruction *in, const Slot *slot);
int64_t evaluate_affine(MlirAffineExpr expr, const int64_t *dims, const int64_t *symbols);

/* grid.c */
Grid *new_grid(Evaluator *ev, Op op, Slot *slot, Point shape);
/* The first result, with its `?` taken from the operands that start at `sizes`. */
Grid *new_result(Evaluator *ev, Instruction *in, int sizes);
/* Result `i`, as a copy of `source` that may be written. */
Grid *new_copy(Evaluator *ev, Instruction *in, int i, const Slot *source);
void fill_grid(Grid *grid, Cell cell);
Point point_of(Evaluator *ev, Op op, Ints values);
/* Steps `index` through `shape` in row-major order. False once it has wrapped. */
bool advance(Point *index, const Point *shape);
int64_t offset_at(const Point *index, const Point *strides);
bool is_inside(const Point *index, const Point *shape);
void require_same_shape(Evaluator *ev, Op op, const Point *a, const Point *b);
/* The cell at an index that is held in cells, or null if that is not exact. Faults outside. */
Cell *cell_at(Evaluator *ev, Op op, Grid *grid, const Cell *index);
/* Walks `shape`, copying from one strided box to another. */
void copy_box(const Point *shape, Cell *to, const Point *to_strides, const Cell *from,
              const Point *from_strides);
/* Copies what fits of `source` into `grid`, shifted by `low`. */
void paste_grid(Grid *grid, const Grid *source, const Point *low);
void concatenate(Evaluator *ev, Instruction *in, int axis);

/* tensor.c */
/* Fills `grid` with the first operand's cells, in order. */
void copy_reshaped(Evaluator *ev, Instruction *in, Grid *grid);
/* A slice's first cell. Its `steps` become strides. */
Cell *slice_of(Evaluator *ev, Op op, Grid *grid, Point offsets, const Point *sizes, Point *steps);

/* Every cell of a grid: `index` is its place and `i` its number. */
#define EACH_CELL(i, index, grid)                                                                  \
  Point index = {.rank = (grid)->shape.rank};                                                      \
  for (int64_t i = 0; i < (grid)->count; i++, advance(&index, &(grid)->shape))

/* nest.c: loops that run a body on strided operands. */
typedef struct {
  Slot *slot; /* the body's argument, or null */
  Cell *cells;
  Point strides;     /* along each loop */
  MlirAffineMap map; /* in place of strides, where it is not linear */
  const Grid *grid;  /* that `map` indexes */
  bool reduces;      /* an output that some loop does not index */
  Cell *trace;       /* where a scan keeps this output's states, by the first input's strides */
} Access;
typedef LIST(Access) Accesses;

typedef struct {
  Op op;
  Routine *body; /* it yields one value for each output */
  Point extents;
  uint32_t reduced; /* a bit for each loop that runs innermost */
  Accesses inputs, outputs;
  bool ordered, exclusive;
} Nest;

void run_nest(Evaluator *ev, Nest *nest);
