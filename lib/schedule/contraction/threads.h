/* Contractions on a machine with many threads, without its matrix units. A workgroup's tile has up
 * to three sides, which are dimensions of the result, and a slice of the depth. Each is divided
 * among threads and each thread's registers. Neighbouring threads, and the vector, run along the
 * first side or along the depth. Operands that threads share may pass through local memory. */
#pragma once

#include "schedule/contraction.h"

enum {
  SIDES = 3,
  UNROLLED_COST = 2000, /* the most instructions for the terms of one step */
};

/* Each is a power of two, which gives way to a divisor of what it splits. */
typedef enum {
  REGISTERS, /* of each side */
  THREADS = REGISTERS + SIDES,
  WIDTH = THREADS + SIDES,
  DEPTH_REGISTERS,
  DEPTH_THREADS,
  BLOCK, /* steps of a loop across which operands are staged */
  PARTS,
  RING, /* slots beyond two, counted singly */
  KNOB_COUNT
} Knob;

typedef struct {
  const Contraction *c;
  const Sum *sum; /* with the sides, as they are after repacking */
  const Group *sides[SIDES];
  bool along_depth, is_staged;
  unsigned repacked; /* a bit for each operand */
  int knobs[KNOB_COUNT];
  double time;
} Tiling;

/* How a tile divides a group. */
typedef struct {
  const Group *group;
  int64_t width, registers, threads, block, steps;
} Cut;

typedef struct {
  Cut cuts[MAX_AXES / 4]; /* in the order in which threads count */
  int count;
  Cut *depth;    /* the one that the sum's loop walks */
  Cut *reducing; /* a side that a later reduction walks, or NULL */
  Cut *parted;   /* the one of those two that is cut across the grid, or NULL */
  int64_t threads, points, parts;
  double steps; /* of the sum's loops */
} Shape;

static inline const Machine *machine_of(const Tiling *t) { return t->c->survey->machine; }

void cut_tile(const Tiling *t, const Sum *sum, Shape *shape);
/* The registers that hold neighbours, for wide loads or for windows to overlap. The rest are spread
 * out, so that neighbouring threads read neighbouring elements. */
int64_t fine_registers(const Tiling *t, const Cut *cut);
/* Whether a loop fills the staged operands again and again. */
bool has_ring(const Shape *shape);
bool is_staged_for_threads(const Tiling *t, const Shape *shape, Operand operand);
int narrowest_operand(const Tiling *t);
double time_on_threads(const Tiling *t);

/* False, with nothing planned, unless the sum is over dense windows of many planes. */
bool plan_windows_on_threads(const Contraction *c);
/* Whether small weights that lie along the taps should first be laid along the channels. */
bool gains_from_turning(const Contraction *c, Operand weights, const Group *channels);
