/* What the parts of kopt-lower-reduce share. */
#pragma once

#include "kvector/kvector.h"

typedef struct {
  Op op;
  Ints inputs;
  AxisSet loops; /* the serial digits that it runs inside */
  AxisSet named; /* of those, the ones that it reduces, scans or fills along */
  AxisSet home;  /* the ones that its results depend on */
  bool is_sink;
  Op sum;       /* a rescaled one, which this fill adds up in its buffer */
  Values state; /* the accumulators, the carry or the buffer, while its loops are open */
  int carried;  /* by how many of the open loops */
  Op copy;      /* the latest */
} Node;

typedef struct {
  Kernel *old, *kernel;
  LIST(Node) nodes;
} Nest;

typedef struct Scope {
  AxisSet bound;
  Builder b;
  Copier copier;
  bool *done;
  const struct Scope *outer;
  int digit;      /* of its loop */
  Values *entry;  /* each node's state as a step of that begins */
  Values *before; /* what each had before the loop, if it started again there */
} Scope;

static inline bool is_rescaled(Op op) { return is_reduce(op) && has_attr(op, "rescaled"); }

/* The accumulators of a reduction, or the carry of a scan, before any step. */
Values first_state(const Nest *n, Scope *s, Op op);
/* The reduction or scan `op` again, of other terms and along `digits`. */
Values reduce_into(const Nest *n, Scope *s, Op op, Values terms, Values starts, AxisSet digits);

/* Before the loops that a sink names, inside all of a node's loops, and after the sink's. */
void begin_sink(const Nest *n, Scope *s, Node *node);
void place_node(const Nest *n, Scope *s, Node *node);
void end_sink(const Nest *n, Scope *s, Node *node);
