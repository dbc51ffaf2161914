/* What the files of kopt-simplify, kopt-fold-movement and kopt-restate share. */
#pragma once

#include "ktensor/ktensor.h"

/* What an elementwise op of one result is known to give: a constant element, or an older value. */
typedef struct {
  Attr constant;
  Value value;
} Folded;
Folded fold_elementwise(Op op);

/* A tensor of the type and the sizes of `model`, with `scalar` everywhere. */
Value uniform_like(Builder *b, Algebra *algebra, Value model, Value scalar);

/* Gives what replaces the one result of `op`, or null. `b` is before the op. */
typedef Value (*Rewrite)(Builder *b, Algebra *algebra, Op op);
/* Tries it on each op in program order, and returns whether any was replaced. */
bool rewrite_tensors(Context *cx, Op module, Rewrite rewrite);
/* kopt-fold-movement, once only primitives are left. */
bool fold_views(Context *cx, Op module);

/* The one binary op that alone merges a state of a reduction or scan, or null. */
Op plain_merge(Op reduction, int state);
/* Rewrites contract, concat, scans and narrow sums in terms of the ops that kopt-fuse takes. */
void lower_to_primitives(Context *cx, Op module);
/* Gives the `contract` flag to the multiplies and adds that may become one instruction. */
void mark_contractions(Context *cx, Op module);

/* The rules of kopt-restate that have files of their own. */
Value evenly_spaced(Builder *b, Algebra *algebra, Op conversion);
Value with_narrow_indices(Builder *b, Algebra *algebra, Op gather);
Value without_gaps(Builder *b, Algebra *algebra, Op reduce);
/* And what they share. */
Value reduced_like(Builder *b, Op reduce, Value terms, Ints axes);
Value uniform_integer(Builder *b, Algebra *algebra, Value like, int64_t number);

bool pass_simplify(Context *cx, Op module);
bool pass_fold_movement(Context *cx, Op module);
bool pass_restate(Context *cx, Op module);
