/* The plan from which kopt-fuse writes a function's kernels. docs/fusion.md tells the whole story.
 *
 * A Def is an op that makes values. A Read asks for a Def's element at one index, inside one
 * Kernel. Kernels start as the stores that the function needs, and grow as the walk answers each
 * Read, from the last Def to the first: by computing the element there, which makes more Reads, or
 * by loading it from a Buffer that another kernel fills. */
#pragma once

#include "kloop/kloop.h"
#include "ktensor/ktensor.h"
#include "machine/machine.h"

typedef struct Buffer Buffer;
typedef struct Def Def;
typedef struct Kernel Kernel;
typedef struct Read Read;
typedef LIST(Buffer *) Buffers;
typedef LIST(Def *) Defs;
typedef LIST(Kernel *) Kernels;
typedef LIST(Read *) Reads;

/* A stretch of a block with no control flow and no wait in it. Its kernels run at its end. */
typedef struct {
  Kernels kernels;
  int loop_depth;
} Segment;

/* Some of a tensor's elements: along each axis, `count` of them. An empty list stands for all. */
typedef struct {
  int64_t first, step;
  Expr count;
} Stretch;
typedef LIST(Stretch) Part;

typedef enum { BUFFER_TEMPORARY, BUFFER_ARGUMENT, BUFFER_RESULT, BUFFER_CONSTANT } BufferKind;

struct Buffer {
  BufferKind kind;
  Value value; /* that it holds */
  int number;  /* of an argument or a result */
  bool strided;
  Type element;
  Exprs shape;
  Part part;  /* of the value, which is all that it holds and what has that shape */
  Ints order; /* of its axes in memory, the outermost first; none if it is row-major */

  Buffer *alias;           /* whose memory it uses */
  Buffer *overwrites;      /* whose memory that may be too */
  bool changes_later;      /* so others cannot load the value from here */
  Kernel *filler, *writer; /* the first and the last to store to it */
  Reads loads;

  Value memory; /* once emitted */
  Exprs strides;
};

typedef enum {
  DEF_CONSTANT, /* a scalar or a splat */
  DEF_HOST,     /* a scalar that the host has */
  DEF_FORMULA,  /* an expression of its own index */
  DEF_MEMORY,
  DEF_VIEW,
  DEF_GATHER, /* also tensor.extract */
  DEF_ELEMENTWISE,
  DEF_REDUCE,
  DEF_SCAN,
  DEF_SCATTER,
} DefKind;

typedef struct {
  Def *def;
  int number;
} Output;
typedef LIST(Output) Outputs;

struct Def {
  DefKind kind;
  Op op;
  Value value; /* its first result */
  Types elements;
  Exprs shape;
  Outputs operands; /* out of their packs, and followed by what a region captures */
  Segment *segment;
  int position, last_use, uses;
  bool needs_parameter; /* a buffer or a host scalar lies somewhere behind it */
  Exprs at;             /* a formula's own index */
  Expr formula;

  Reads reads;
  Buffer **homes; /* where each result can be loaded from */

  /* The cost model's summary. Counts are estimates where sizes are dynamic. */
  double count, reduced_count;
  double footprint; /* the most elements that it takes from any one stored or reduced tensor */
  bool is_contraction;
  int depth;        /* in reductions, along its longest chain */
  Def *anchor;      /* the deepest reduction behind it */
  bool is_epilogue; /* no broadcast lies between it and its anchor */
  bool is_derived;  /* every element depends on a reduction */
  bool is_repeated; /* a broadcast lies behind every operand that is not a constant */
  Def *leader;      /* the reduction that a sum waits for, if one pass can serve both */
  Def *chain;       /* the end of the chain that it is in */
  Defs sums;        /* that have a leader over these scores, and a result of its size */
};

typedef struct {
  Read *read;
  int number; /* of the result */
} Use;
typedef LIST(Use) Uses;

/* Where a value goes, which decides how often it is computed. */
typedef struct {
  double visits;   /* the points of the store or reduction that takes it */
  bool is_awaited; /* a reduction, a scan or an index takes it */
  Exprs along;     /* a reduction's axes, if nothing else takes it */
} Demand;

typedef enum { READ_OPEN, READ_COMPUTED, READ_LOADED } Answer;

struct Read {
  Def *def;
  Kernel *kernel;
  Exprs index;
  Expr mask; /* where it is false, the index may be out of range and the value is not used */
  Demand demand;
  uint64_t wanted; /* results, as bits */
  Read *same;      /* an equal read, which stands for this one */

  Answer answer;
  Uses operands;
  Expr expr;  /* a formula's value, or a view's validity */
  Exprs axes; /* of a reduction or a scan */

  Values values; /* once emitted */
  uint64_t varies;
};

typedef enum { SINK_STORE, SINK_UPDATE, SINK_CHECK } SinkKind;

/* What a kernel is for. An update stores what a scatter's region makes of the old element. */
typedef struct {
  SinkKind kind;
  Op op;
  Uses operands; /* the value, then what the region captures; none for a check of `mask` */
  Buffer *buffer;
  Exprs index;
  Expr mask;
  Attr message;
} Sink;

/* The axes of one sink, reduction or scan. They vary together, so they must stay distinct. */
typedef struct {
  Exprs kept, reduced;
  const Def *by; /* NULL for a sink */
  bool is_inner; /* more than an epilogue waits for it, so a workgroup must finish it alone */
} Space;
typedef LIST(Space) Spaces;

struct Kernel {
  Kernel *merged_into;
  Segment *segment;
  LIST(Sink *) sinks;
  Spaces spaces;
  Exprs ordered;
  Defs inputs;   /* the open and loaded reads that will need a parameter */
  Kernels after; /* those of its segment that must run first */
  int size;      /* in computed reads */
  int visit;     /* the last search that met it */
  const char *cut;
  Buffer *unless_same; /* it copies from here, and is skipped where that is its own destination */
};

/* A variable of a kernel's expressions: an axis, or an integer that the kernel computes. */
typedef struct {
  Use data;
  Exprs parts;      /* the axes that the data depends on, or that took this axis's place */
  Expr replacement; /* in terms of those */
  bool is_pinned;   /* it is walked in order, so nothing may replace it */
} Variable;

/* What the host does at an op that ends a segment. */
typedef struct {
  Segment *segment;
  Buffers buffers; /* that control flow fills, that are returned, or that is read back */

} Boundary;

typedef struct {
  Context *cx;
  Arena *arena;
  Algebra algebra;
  Op function;
  Defs defs;
  Map outputs;    /* Value -> Output */
  Map variables;  /* Expr -> Variable */
  Map data;       /* a read -> the variable that stands for it */
  Map boundaries; /* Op -> Boundary */
  Map host_ops;   /* the ops that stay on the host */
  Buffers overwriting;
  Buffers cuts; /* the temporaries that only kernels see, from the last to the first */
  int visits;
} Plan;

/* program.c: the function as Defs, segments and first kernels */
bool read_program(Plan *plan);
Output output_of(Plan *plan, Value value);
bool lives_on_host(Type type);

/* formula.c */
void find_formula(Plan *plan, Def *def);
/* The element at `index` as an expression, or NULL. */
Expr formula_at(Plan *plan, Output output, Exprs index);

/* axes.c */
Variable *variable_of(Plan *plan, Expr expr);
Exprs new_axes(Plan *plan, Exprs extents); /* the constant 0 for an extent of 1 */
Expr new_data_variable(Plan *plan, Use data, int64_t low, int64_t high);
bool is_axis(Plan *plan, Expr expr);
static inline bool exprs_hold(Exprs list, Expr wanted) { return exprs_find(list, wanted) >= 0; }
/* The axes, as they are now, that the expressions depend on. */
Exprs axes_in(Plan *plan, Exprs exprs);
Exprs axes_of_read(Plan *plan, const Read *read);
Exprs axes_of_spaces(Plan *plan, Spaces spaces);
bool has_distinct_axes(Plan *plan, Space space);
Expr current(Plan *plan, Expr expr);
Exprs all_current(Plan *plan, Exprs exprs);
void replace_axis(Plan *plan, Expr axis, Expr replacement, Exprs parts);
bool split_axis(Plan *plan, Kernel *kernel, Expr axis, Expr inner_extent);
bool split_for_view(Plan *plan, Kernel *kernel, View view);
Exprs index_given(Plan *plan, Exprs index, Expr condition);
void pin_axes(Plan *plan, Exprs axes);

/* kernel.c */
enum { MAX_AXES = 24 };
Kernel *kernel_of(Kernel *kernel); /* that it has been merged into */
Kernel *new_kernel(Plan *plan, Segment *segment, Exprs index);
Buffer *new_buffer(Plan *plan, Output holds);
Use add_read(Plan *plan, Kernel *kernel, Output output, Exprs index, Expr mask, Demand demand);
Use use_of(Use use); /* the read that stands for it */
Expr bind_scalars(Plan *plan, Kernel *kernel, Expr expr);
Expr index_from(Plan *plan, const Read *user, Output output, Exprs index);
bool is_swept(Plan *plan, const Buffer *buffer);
Sink *add_sink(Plan *plan, Kernel *kernel, Sink sink);
bool may_vary_along(Plan *plan, const Def *def, int axis, int depth);
void new_check(Plan *plan, Segment *segment, Output condition, Op op, Attr message);
Kernel *new_store(Plan *plan, Segment *segment, Output output, Buffer *buffer, Op op);
const char *why_full(Plan *plan, const Def *def, const Kernel *kernel);
bool fit_together(Plan *plan, const Kernel *a, const Kernel *b);
bool has_scan(const Kernel *kernel);
void run_after(Plan *plan, Kernel *later, Kernel *earlier);
bool may_precede(Plan *plan, Kernel *earlier, Kernel *later);
Kernels running_order(Plan *plan, Segment *segment);

/* unify.c */
bool unify_reads(Plan *plan, const Read *a, const Read *b);
void share_loops(Plan *plan, Kernel *kernel);

/* expand.c */
Space space_at(Plan *plan, const Def *reduction, const Read *read);
bool holds_data(Plan *plan, Exprs index);
bool can_scan_at(Plan *plan, const Read *read);
void compute_read(Plan *plan, Read *read);
Kernel *new_update(Plan *plan, Def *scatter, Buffer *buffer);

/* pieces.c */
bool has_pieces(Plan *plan, const Read *read);
bool split_into_pieces(Plan *plan, Read *read);

/* parts.c */
/* What `reads` may ask for, if that is at most half of the value, and else all of it. */
Part part_read(Plan *plan, const Def *def, Reads reads);
Exprs extents_of_part(Plan *plan, Part part);
Exprs index_in_whole(Plan *plan, Part part, Exprs index);
Exprs index_in_part(Plan *plan, Part part, Exprs index);

/* walk.c */
void answer_reads(Plan *plan);

/* summary.c */
enum { REUSE = 8 }; /* from here on, an operand is one of a contraction */
/* Padding may add this much to a tensor that still counts as read once. */
constexpr double ONCE = 1.25;
void summarize_defs(Plan *plan);

/* prices.c, company.c and cost.c: the heuristics. A reason is NULL where there is none. */
double points_in(Exprs extents);
double points_of(Exprs axes);
double spread_of(Plan *plan, const Read *read);
bool is_free(const Def *def);
bool is_reused_operand(Plan *plan, const Read *read);
const char *why_store(Plan *plan, const Def *def, Reads reads);
const char *why_apart(Plan *plan, Spaces spaces);
bool worth_merging(Plan *plan, const Read *a, const Read *b);
bool worth_storing_in_pieces(const Def *select);
bool worth_joining(Plan *plan, Read *read);

/* products.c. Whether neighbours in the reader's store come from different matrices of `sum`. */
bool is_stored_across_batch(Plan *plan, const Def *sum, const Read *read);

/* chains.c */
void find_chains(Plan *plan);
bool is_product_chain(const Kernel *kernel); /* one that ends in a product */

/* in_place.c */
void settle_overwrites(Plan *plan);

/* layout.c */
void choose_layouts(Plan *plan);
Expr offset_in(Plan *plan, const Buffer *buffer, Exprs index);

/* channels.c */
void pad_channels(Context *cx, Op function);

/* topk.c */
void expand_topk(Context *cx, Op function);
