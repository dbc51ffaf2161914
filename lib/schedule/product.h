/* Sums of products that matrix instructions can do. */
#pragma once

#include "kloop/kernel.h"
#include "machine/machine.h"

typedef struct {
  Value value; /* before it is widened */
  Expr guard;  /* the factor is zero where this is false */
  AxisSet axes;
} Factor;

typedef struct {
  Op reduce;
  Factor factors[2];
  Type type; /* that holds both factors exactly, and that the machine multiplies */
} Product;

bool match_product(Kernel *kernel, Op reduce, Product *product);
/* Whether a reduction has one term, and its merge only adds. */
bool is_plain_sum(Arena *arena, Op reduce);
bool is_running_sum(Arena *arena, Op op); /* a scan that adds floats */

/* The machine's instruction for operands of this type, or NULL. */
const MatrixInstruction *matrix_instruction(const Machine *machine, Type type, bool reads_local);

/* Whether operands of this size can be read from local memory with their terms far apart. */
static inline bool can_transpose(int bytes) { return bytes == 2 || bytes == 8; }

static inline bool has_opaque_matrices(const Machine *machine) {
  return machine->matrix_count && machine->matrices[0].opaque;
}

/* The load behind `value` that has the most axes, or null. */
Op main_load(Kernel *kernel, Value value);
/* How far apart the first two elements along an axis lie, or 0 if that is not known. */
int64_t first_step(Kernel *kernel, Op access, int axis);
/* The widest aligned vector in which an access can walk `axes`, the outermost first. It
 * counts points, of which a few neighbours may share an element, as packed numbers do. */
int64_t aligned_run(Kernel *kernel, Op access, Ints axes);
/* The part of a load's offset that its windows make, if those overlap and lie within one step of
 * `axis`, as they do in the planes of NCHW. Otherwise NULL. */
Expr window_within(Kernel *kernel, Op load, int axis);
