/* What the files of kopt-distribute share. A thread's share of a tile is a list of pieces, one for
 * each point of the tile's register digits. A piece is a vector if the tile has a vector digit, and
 * a scalar if not. */
#pragma once

#include "kvector/kvector.h"
#include "machine/machine.h"

typedef struct {
  AxisSet digits;
  Values pieces;
} Share;

/* A value for each register digit. */
typedef struct {
  int16_t at[MAX_AXES];
} Point;

typedef struct {
  Kernel *old, *kernel;
  const Machine *machine;
  Arena *arena;
  Builder b;
  IndexWriter writer;
  AxisSet registers, vectors, threads, cluster;
  Expr thread;
  Expr subgroup; /* a variable of its own in `thread`, where subgroups multiply together */
  int64_t team;  /* the threads that share a tile, of which a workgroup may have several sets */
  bool has_products;
  bool reads_other_workgroups;

  Map exprs;  /* from the old body's variables to the new one's */
  Map shares; /* of old values */
  Map made;   /* values that are made once, by what they are made from */
} Distributor;

typedef struct {
  const void *what, *from, *also;
  int64_t first, second;
} Recipe;
/* What was made by this recipe, if the builder can see it. */
Value recall_made(Distributor *d, Recipe recipe);
Value keep_made(Distributor *d, Recipe recipe, Value value);

int piece_count(const Distributor *d, AxisSet digits);
int64_t lane_count(const Distributor *d, AxisSet digits); /* 1 without a vector digit */
Point point_at(const Distributor *d, AxisSet digits, int piece);
int piece_at(const Distributor *d, AxisSet digits, const Point *point);

Share share_of(Distributor *d, Value old);
void set_share(Distributor *d, Value old, Values pieces);
Type piece_type(const Distributor *d, Type tile);
/* A vector of `lanes`, made once; a scalar stays one if `lanes` is 1. */
Value widened(Distributor *d, Value piece, int64_t lanes);
Value lane_in(Distributor *d, Value piece, int64_t lane);
Value as_vector_of(Distributor *d, Value vector, Type element); /* with the same bits */
/* The body of a reduction, on pieces. */
Values apply_merge(Distributor *d, Block merge, Values first, Values second);

/* An old expression at one piece. The vector digit, and data that varies along it, are left. */
Expr expr_at_piece(Distributor *d, Expr expr, AxisSet digits, const Point *point);
bool varies_along_vector(const Distributor *d, Expr expr, AxisSet digits);
/* That again, at one lane or, for ALL_LANES, over vectors. */
enum { ALL_LANES = -1 };
Expr expr_at_lane(Distributor *d, Expr expr, AxisSet digits, int64_t lane);
Expr thread_digit(const Distributor *d, int digit);
/* True in one thread of a workgroup for each point of these digits. */
Expr is_first_thread_of(const Distributor *d, AxisSet digits);

/* False, with nothing done, if the elementwise `op` has none. */
bool take_shortcut(Distributor *d, Op op);

void distribute_load(Distributor *d, Op op);
void distribute_store(Distributor *d, Op op);
void distribute_prefetch(Distributor *d, Op op);
Value load_lanes(Distributor *d, Value buffer, Expr offset, Expr mask, int64_t lanes);
void store_lanes(Distributor *d, Value value, Value buffer, Expr offset, Expr mask, bool streaming);
/* A vector at any offset, with a mask for each lane, from a buffer that the kernel only reads. */
bool can_load_shifted(const Distributor *d, Value buffer, int64_t lanes);
Value load_shifted(Distributor *d, Value buffer, Expr offset, Exprs masks);
/* The word that starts so many bits into `low`. */
Value funnel_shift(Builder *b, Value low, Value high, Value bits);

/* One lane of a vector, or a scalar. */
typedef struct {
  Value of;
  int64_t lane;
} Lane;
Value gather_lanes(Distributor *d, const Lane *lanes, int64_t count);

void sink_terms(Distributor *d, Block block);

void distribute_reduce(Distributor *d, Op op);
void distribute_scan(Distributor *d, Op op);
/* After the body, whose terminator is in place. */
void end_exchanges(Distributor *d);

/* False, with nothing done, unless the access gains from an exchange between lanes. */
bool distribute_exchanged(Distributor *d, Op access);
bool has_wide_products(Distributor *d);
void distribute_product(Distributor *d, Op op);
void distribute_await(Distributor *d, Op op);
void distribute_copy(Distributor *d, Op op);
void distribute_bulk(Distributor *d, Op op);
void distribute_barrier(Distributor *d, Op op);

/* Also checks that the buffers fit. */
void place_local_memory(Kernel *kernel);
