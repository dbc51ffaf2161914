/* A kernel as passes see it: its axes, and which of them each value depends on. */
#pragma once

#include "kloop/kloop.h"

enum { MAX_AXES = 64 };
typedef uint64_t AxisSet;
static inline AxisSet axis_bit(int axis) { return (AxisSet)1 << axis; }
static inline int first_axis(AxisSet set) { return set ? __builtin_ctzll(set) : MAX_AXES; }
static inline bool is_subset(AxisSet part, AxisSet whole) { return !(part & ~whole); }
#define EACH_AXIS(axis, set)                                                                       \
  for (int axis = first_axis(set); axis < MAX_AXES;                                                \
       axis = first_axis((set) >> axis >> 1 << axis << 1))

/* Who walks a digit. From CLUSTER on, digits are dimensions of tiles. */
typedef enum { GRID, SERIAL, CLUSTER, SUBGROUP, LANE, REGISTER, VECTOR, LEVEL_COUNT } Level;
const char *level_name(Level level);
Level level_named(const char *name); /* LEVEL_COUNT if there is none */

typedef struct {
  Expr extent;
  Level level;
  int64_t stride; /* in the thread's number */
  bool ordered;
  Value value;
  Expr variable;
} Axis;
typedef LIST(Axis) Axes;

typedef struct {
  Context *cx;
  Arena *arena;
  Algebra *algebra;
  Op op;
  Block body;
  Axes axes;
  int64_t threads;
  Map dependences;
} Kernel;

/* With an algebra of its own, which holds until ops are erased. */
Kernel *read_kernel(Context *cx, Op op);
/* A kernel before `old`, with its attributes and algebra, and an empty body. */
Kernel *begin_kernel(Kernel *old, Axes axes, Form form, int64_t threads);

AxisSet axes_at(const Kernel *kernel, Level level);
AxisSet tile_axes(const Kernel *kernel);
AxisSet ordered_axes(const Kernel *kernel);
bool is_stored_to(const Kernel *kernel, Value buffer);
Exprs variables_of(const Kernel *kernel, AxisSet axes);
Exprs extents_of(const Kernel *kernel, AxisSet axes);
Values values_of(const Kernel *kernel, AxisSet axes);
/* For a digit that is not grid or serial, whose extent is a constant. */
static inline int64_t size_of(const Kernel *kernel, int axis) {
  return kernel->axes.at[axis].extent->constant;
}
int64_t tile_size(const Kernel *kernel, AxisSet axes);

/* These hold until the body has loops. An op runs at each point of its operands' axes, and its
 * results keep all of those but the ones that it consumes. */
AxisSet value_axes(Kernel *kernel, Value value);
AxisSet op_axes(Kernel *kernel, Op op);
/* The ops that make `values` and depend on `digits`, in order. */
Ops cone_of_values(Kernel *kernel, Values values, AxisSet digits);
/* The same within any block, where no digits ask for every op. */
Ops cone_in(Kernel *kernel, Block block, Values values, AxisSet digits);
/* The axes that a reduction, a scan, a stage, a fill or a product lists. None for other ops. */
AxisSet named_axes(Op op);
bool is_reduce(Op op);
bool is_scan(Op op);
bool is_check(Op op);

/* Copies ops from one kernel to another. Index arithmetic is not copied but written anew, where it
 * is used, from its expression with the bindings put in. */
typedef struct Copier {
  Algebra *algebra;
  IndexWriter *writer;
  const struct Copier *outer;
  Exprs bound, bindings;
  Map values, exprs;
} Copier;

Copier copier_into(Kernel *target);
/* Also binds each axis of `source` to the axis of `target` at the same position. */
Copier copier_between(Kernel *source, Kernel *target);
/* One whose bindings end with it. It forgets what `outer` has assumed about `unbound`. */
Copier nested_copier(const Copier *outer, Exprs unbound);
void bind_expr(Copier *copier, Expr from, Expr to);
void bind_values(Copier *copier, Values from, Values to);
bool is_bound(const Copier *copier, Value value); /* by this copier itself */
Expr copy_expr(Copier *copier, Expr expr);
Expr expr_of_copy(Copier *copier, Value value);
Value copy_of(Copier *copier, Builder *b, Value value);
Values copies_of(Copier *copier, Builder *b, Values values);
/* Returns the copy, which is null for index arithmetic. */
Op copy_op(Copier *copier, Builder *b, Op op);
/* Ends the body of `target`, drops what it does not use, and erases `source`, if not NULL. */
void finish_kernel(Kernel *target, Kernel *source);
