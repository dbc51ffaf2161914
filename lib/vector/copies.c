/* Copies into local memory that pass through no register. A loop that does nothing else starts them
 * all, and waits once:
 *
 *   scf.for %i {                           scf.for %i { copy_async %a[%i], %local[%i] }
 *     store (load %a[%i]), %local[%i] }    commit
 *                                          wait {pending = 0}
 *
 * Loads would each need room in the first cache, of which a large buffer leaves little. */
#include "machine/machine.h"
#include "vector/overlap.h"

enum { SMALLEST_COPY = 4 };

static bool is_aligned_vector(Kernel *kernel, Access access, int vector) {
  Expr lane = kernel->axes.at[vector].variable;
  Expr start = expr_sub(read_expr(kernel->algebra, access.offset), lane);
  int64_t lanes = size_of(kernel, vector);
  return !varies_along(kernel, start, vector) && start->multiple % lanes == 0 &&
         (is_local(access.buffer) ||
          buffer_alignment(access.buffer) >= lanes * bytes_of(type_of(access.value)));
}

bool is_plain_copy(Kernel *kernel, Op store) {
  Access to = access_of(store);
  Op load = producer_if(to.value, KVECTOR_LOAD);
  AxisSet vectors = tile_digits(type_of(to.value)) & axes_at(kernel, VECTOR);
  int64_t bytes = tile_size(kernel, vectors) * bytes_of(type_of(to.value));
  if (!machine_has(kernel->cx->machine, HAS_ASYNC_COPY) || IS_NULL(load) ||
      is_local(access_of(load).buffer) || bytes < SMALLEST_COPY || !is_power_of_two(bytes) ||
      bytes > kernel->cx->machine->vector_bytes)
    return false;
  int vector = first_axis(vectors);
  return !vectors ||
         (is_aligned_vector(kernel, access_of(load), vector) &&
          is_aligned_vector(kernel, to, vector) &&
          leading_lanes(kernel, read_expr(kernel->algebra, access_of(load).mask), vector));
}

/* The loop's one effect, if that is an unmasked store into local memory. */
static Op only_copy(Op loop) {
  Op store = NO_OP;
  EACH_OP (op, body_of(loop, 0)) {
    if (is_store(op) && IS_NULL(store))
      store = op;
    else if (region_count(op) ||
             (effect_of(op) > PURE && effect_of(op) != TERMINATOR && !is_load(op)))
      return NO_OP;
  }
  if (IS_NULL(store) || result_count(loop))
    return NO_OP;
  Access to = access_of(store);
  return is_local(to.buffer) && has_one_use(to.value) && is_true(to.mask) ? store : NO_OP;
}

void start_copies_together(Context *cx, Op op) {
  EACH (loop, has_attr(op, "ring") ? (Ops){} : collect(cx->arena, op, SCF_FOR)) {
    Op store = only_copy(loop);
    if (IS_NULL(store) || !is_plain_copy(read_kernel(cx, op), store))
      continue;
    Access to = access_of(store);
    Op load = producer(to.value);
    Access from = access_of(load);
    Builder b = builder_before(cx, store), after = builder_after(cx, loop);
    BUILD(&b, KVECTOR_COPY_ASYNC,
          .operands = VALUES(from.buffer, from.offset, from.mask, to.buffer, to.offset),
          .attrs = ATTRS({"type", mlirTypeAttrGet(type_of(to.value))}));
    BUILD(&after, KVECTOR_COMMIT);
    BUILD(&after, KVECTOR_WAIT, .attrs = ATTRS({"pending", int_attr(cx, 0)}));
    erase_op(store);
    erase_op(load);
  }
}
