/* Building and reading `ktensor` ops. docs/ops/ktensor.md says what they mean. */
#pragma once

#include "index/arith.h"

enum { MAX_RANK = 32 };

/* Shapes */

/* The extents of a tensor, in terms of the arguments' sizes and the function's scalars; none for a
 * scalar. The algebra remembers them. The size of an argument is one `tensor.dim` at the function's
 * entry, which is made if it is missing, and sizes that the entry asserts equal are one expression.
 * A tensor that a loop carries has the shape that it starts with. */
Exprs shape_of(Algebra *algebra, Value tensor);
Exprs without_axes(Arena *arena, Exprs list, Ints axes);
/* Static where the extent is a constant. */
Type type_with_shape(Arena *arena, Exprs extents, Type element);
bool is_static(Type type);
/* Whether one of them is known to be 0. */
bool has_no_elements(Exprs extents);
/* The operands that give the `?` extents of `type`. */
Values write_sizes(Builder *b, Type type, Exprs extents);
/* Whether `op` is the `tensor.dim` of an argument of its function, at a constant axis. */
bool is_argument_size(Op op);
/* What shape_of says of a `tensor.dim`, as a value. That may be the op's own result. */
Value resolve_size(Builder *b, Algebra *algebra, Op dim);

/* Views */

/* The element at `at` is `valid ? source[index] : fill`. Where `at` is outside the extents, neither
 * `index` nor `valid` means anything. */
typedef struct {
  Value source; /* a tensor, or a scalar, whose index is empty */
  Exprs extents, at;
  Exprs index;
  Expr valid;
  Value fill; /* null if `valid` is 1; after kopt-fold-movement, defined outside the view */
} View;

/* Whether read_view takes it: view, reshape, permute, expand, pad, slice, flip, window and
 * `tensor.cast`. */
bool is_movement(Op op);
/* What `op` reads for the result index `at`, which may be any expressions. */
View read_view(Algebra *algebra, Op op, Exprs at);
/* The same view, asked about another index. Its `at` must come from point_in. */
View view_at(View view, Exprs at);
bool view_varies_along(View view, Expr variable);

/* New variables, one below each extent. That of an extent of 1 is the constant 0. */
Exprs point_in(Algebra *algebra, Exprs extents);
/* A view to complete: at a new point, always valid, and with no index yet. */
View start_view(Algebra *algebra, Value source, Exprs extents);
/* The same elements in row-major order. */
View reshaped(Algebra *algebra, Value source, Exprs extents);
/* The condition that each index is below its extent, and not negative. */
Expr all_within(Algebra *algebra, Exprs index, Exprs extents);
/* Whether `expr` can be written before `op`: it holds no value from the regions of `op`. */
bool is_known_outside(Expr expr, Op op);
/* Whether the algebra saw through all of the region from which `view` was read. */
bool is_understood(View view, Op op);
#define UNREADABLE_VIEW "'ktensor.view' needs its index and validity to be index arithmetic"
/* Whether its index is inside its source by the bounds of its point alone. */
bool stays_in_range(View view);
/* Whether it gives its source unchanged. */
bool is_identity(View view);

/* Builders. Those that make a view give its source, or a splat constant, where that is the same. */

Value ktensor_view(Builder *b, View view);
/* With a given type, whose static extents are taken to be the view's. */
Value ktensor_view_as(Builder *b, View view, Type type);
Value ktensor_splat(Builder *b, Algebra *algebra, Value scalar, Exprs extents);
/* The same elements as a tensor of `type`, in which other extents may be static. */
Value ktensor_cast(Builder *b, Algebra *algebra, Value tensor, Type type);
/* The `i1` tensor of the view's `valid`. */
Value ktensor_mask(Builder *b, View view);
/* `piece` where it is valid, and `base` elsewhere. */
Value ktensor_overlay(Builder *b, Value base, View piece);
/* Selects over views of the pieces. Those of the other axes are the first piece's extents. */
Value join_along(Builder *b, Algebra *algebra, Values pieces, int axis);

Value ktensor_iota(Builder *b, Exprs extents, int axis, Type element);
Value ktensor_gather(Builder *b, Value source, Values indices);
void ktensor_check(Builder *b, Value condition, Attr message);
/* These leave in `body` a builder in the new region, which the caller ends with `yield`. */
Value ktensor_scatter(Builder *b, Value destination, Values indices, Value updates, Builder *body);
Values ktensor_reduce(Builder *b, Values terms, Values starts, Ints axes, bool ordered,
                      Builder *body);
/* A reduction whose merge is the one binary op `merge`. */
Value reduce_with(Builder *b, OpKind merge, Value terms, Value identity, Ints axes);

/* The scalar that every element of `value` is, if it is a splat constant or a view of one. */
Attr uniform_constant(Value value);

/* Whether kopt-fuse has run on these ops, which the passes on tensors then leave alone. */
bool has_kernels(Ops ops);

/* Why a type is too large for kopt ("has more than ..."), or NULL. */
const char *past_limits(Arena *arena, Type type);
bool ktensor_verify(Context *cx, Op op);
