/* What the parts of kopt-tile share. */
#pragma once

#include "schedule/dependent.h"
#include "schedule/schedule.h"

/* The partial states of a reduction that is cut across the grid, as [part][result's axes]. */
typedef struct {
  Op reduce;
  Expr parts;
  Values buffers;
  Dependent dependent; /* its sum is null unless the states are those of its rule */
} Partials;
typedef LIST(Partials) PartialsList;

/* A longer loop of a reduction is cut into blocks, each summed from zero, to bound the error. */
enum { LONGEST_LOOP = 8192, LOOP_BLOCK = 1024 };
/* Each of a running sum's roundings shows in a result, so its blocks are shorter. */
enum { LONGEST_SCAN = 1024, SCAN_BLOCK = 256 };

/* Axes that are merged, and the position that they count before and after tiling. */
typedef struct {
  Exprs variables;
  Expr old, position;
} Merger;

typedef struct {
  Kernel *old, *kernel;
  Schedule schedule;
  Row shifted;
  AxisSet reduced;
  Copier copier;
  Builder b;
  AxisSet digits[MAX_AXES]; /* of each old axis */
  Expr inside[MAX_AXES];    /* where its digits have not run past its end */
  LIST(Merger) mergers;
  Map late; /* the ops that wait on partials */
  PartialsList partials;
  Ops numbered;
  Dependents dependents;
  Map running; /* a maximum -> its Running */
} Tiler;

AxisSet digits_for(const Tiler *t, AxisSet axes);
Expr mask_for(const Tiler *t, AxisSet axes);
bool is_late(Tiler *t, Value value); /* whether it waits on partials */
void store_partials(Tiler *t, Op op, Dependent rule, AxisSet grid, Values states);
Value build_stage(Tiler *t, Value value, AxisSet digits, bool shared);
/* `copy` stands for the result of `op`, and passes through the stages that the schedule gives it.
 */
Value with_stages(Tiler *t, Op op, Value copy);

/* Makes the tiled terms of a reduction or a scan its identity, past the end of its axes. */
void mask_terms(Tiler *t, Op op, Reduction parts);

/* Tiles `op` if it is part of a merged sum that loops or workgroups walk. */
bool tile_online(Tiler *t, Op op);
/* What the elements behind a state of the rule add to the sum. */
Value term_of_state(Kernel *old, Copier *copier, Builder *b, Dependent d, Values state);

/* The states of `reduce`, whose `parts` are tiled, if it finds a best key and its position, and
 * threads meet their positions in order. Otherwise none. */
Values tile_selection(Tiler *t, Op reduce, Reduction parts);

/* The reduction whose result has the axes of one of the states. */
Op shape_of_state(Partials partials, int state);
/* Where the state of a reduction's result lies, in the first part. */
Expr position_in_part(Kernel *kernel, Op reduce);
Expr part_size(Kernel *kernel, Op reduce);
/* A float sum that both kernels need is stored, as one part. Made again in another order, it would
 * differ in its last bits, and might then not equal its own maximum. */
void store_shared_sums(Tiler *t);

/* Whether a store may go where a load reads. */
bool may_overwrite_loads(Kernel *kernel);
/* Changes the position of a group of axes, and where it is inside them, if its tiles can be tucked.
 */
void tuck_group(Kernel *old, Ints axes, Kernel *tiled, AxisSet digits, Expr *position,
                Expr *inside);

/* A kernel that merges the partials, and does all that waited on them: the ops in `late`. */
Op build_merge_kernel(Kernel *kernel, PartialsList partials, const Map *late);

/* Moves what the schedule repacks into kernels of its own, and returns those. */
Ops repack_values(Kernel *kernel, Schedule schedule);
