/* What the parts of kopt-overlap share. */
#pragma once

#include "kvector/kvector.h"

typedef struct {
  Op store;
  Value local;
  int64_t slot; /* its size */
  bool is_copy;
} Ring;

/* A ring that the copy engine fills. */
typedef struct {
  Ring ring;
  Value source, signals;
  int subgroup;    /* that asks for its copies */
  Expr extents[3]; /* the width, the height and the pitch of its source */
  Expr start[3];
  int64_t shape[BOX_FIELDS];
} Box;

typedef struct {
  Kernel *kernel;
  Arena *arena;
  Op loop; /* null for the rings of a whole tile, which is then their one step */
  Block body;
  LIST(Ring) rings;
  LIST(Box) boxes;
  Ops products; /* that run on while the loop goes on */
  int64_t depth, ahead;
  Expr step, from, to;
  Expr shift;          /* from a step to its place in the life of the rings */
  const Copier *scope; /* into the code that fills the rings, if that is not the loop's own */
  Value full, empty;   /* the signals between a producer and the readers */
} Pipeline;
typedef LIST(Pipeline) Pipelines;

/* With no rings yet. */
Pipeline pipeline_of(Kernel *kernel, Op loop);
/* Makes rings of the shared fills that `takes` accepts, and erases their barriers. */
void find_rings(Pipeline *p, bool (*takes)(const Pipeline *p, Op store));
bool is_carried(const Pipeline *p, Value value);
bool is_stored_in(Arena *arena, Value buffer, Op region);
/* Readers get their step's slot, and the ring its size. */
void read_from_slots(const Pipeline *p, Ring ring);
/* All of the loop's products, if each goes from one step's sum straight to the next's. */
Ops running_products(const Pipeline *p);
/* Leaves `p->products` running, and waits at `end` or, if they `run_on`, a step later. */
void await_products(const Pipeline *p, Builder *end, bool run_on);

bool has_rings(const Pipeline *p, bool of_copies);
Expr slot_at(const Pipeline *p, Expr step);
/* Makes the fills' values at another step. */
Copier copier_at(const Pipeline *p, Expr step);
/* Starts the copies of a step and, unless `only_copies`, fills the other rings too. */
void fill_rings(const Pipeline *p, Builder *b, Expr step, bool only_copies);

/* Fills a step's slots, as one group of copies. Past the last step, masks turn the loads off, so
 * that waiting can always count on a group. */
void fill_step(const Pipeline *p, Builder *b, Expr step, bool only_copies);
void wait_for_copies(const Pipeline *p, Builder *b, int64_t pending);

/* Moves the rings that can be boxes out of `rings`, if the schedule says `bulk`. Their signals must
 * be reset before the first copy, and a barrier must come between that and the first wait. */
void take_boxes(Pipeline *p);
void find_boxes(Pipeline *p); /* the same, but they get no signals */
void reset_signals(const Pipeline *p, Builder *b);
void copy_boxes(const Pipeline *p, Builder *b, Expr step);
void wait_for_boxes(const Pipeline *p, Builder *b, Expr step);

/* Whether a store's value can come straight from memory, by `copy_async`. */
bool is_plain_copy(Kernel *kernel, Op store);
void start_copies_together(Context *cx, Op kernel);

/* A builder for what only some threads do. */
Builder only_where(Builder b, Expr condition);

/* False, with nothing done, unless the schedule has a producer and there is a ring for it. */
bool split_roles(Kernel *kernel);
/* What the readers of a producer's rings do around a step. `wanted` is a condition. */
void wait_for_slot(const Pipeline *channel, Builder *b, Expr step);
void free_slot(const Pipeline *channel, Builder *b, Expr step, Expr wanted);

Value new_signals(Kernel *kernel, int64_t signals);
void wait_for_signal(Builder *b, Value signals, Expr number, Expr lap);

/* False, with nothing done, unless the loop has one product that waits for another. */
bool alternate_products(Pipeline *p);
/* The same for the readers of a producer's channels, which have their slots already. */
bool read_in_pairs(const Pipeline *p, Pipelines channels);

/* Those two products, or none. */
Ops dependent_products(const Pipeline *p);
/* The carried value that `last` yields, if nothing reads it before `first`. Otherwise -1. */
int carried_past(const Pipeline *p, Op first, Op last);
/* Returns a builder for what happens while the product runs. */
Builder leave_running(Context *cx, Op mma);
void await_sum(Builder b, Value sum);
