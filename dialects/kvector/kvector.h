/* Building and reading `kvector` ops and tiles. docs/ops/kvector.md says what they mean. */
#pragma once

#include "kloop/kernel.h"

enum { LOCAL_SPACE = 3, OPAQUE_SPACE = 5 };

/* With no digits, a tile is a scalar. */
Type tile_type(const Kernel *kernel, AxisSet digits, Type element);
AxisSet tile_digits(Type tile);
Value broadcast_to(const Kernel *kernel, Builder *b, Value value, AxisSet digits);

Type local_type(Context *cx, Type element, int64_t count);
bool is_local(Value buffer);
/* At the start of the kernel's body. */
Value kvector_local(const Kernel *kernel, Type type);
void kvector_barrier(Builder *b);

/* Matrix instructions hold a sum in fragments: four lanes share eight columns of a row. */
enum { FRAGMENT_COLUMNS = 8, COLUMN_LANES = 4 };
/* Their operands lie in lines of at most so many bytes, in buffers aligned to the period. */
enum { SWIZZLE_BYTES = 128, SWIZZLE_PERIOD = 1024 };

/* The threads that fill rings for the others. */
enum { PRODUCER_THREADS = 128 };

/* A kernel's attribute `producer`. Without one, there are no teams. */
typedef struct {
  int64_t residents, teams;
} Producer;
Producer kernel_producer(const Kernel *kernel);

enum { CORE_REGISTERS = 1 << 16 };

/* The most that each can start with, where a core holds so many threads. */
int64_t registers_at_launch(int64_t threads);

/* The registers of each thread, where `sets` of as many threads as the producer has have a core to
 * themselves and it keeps only what it needs: more if its threads copy, and not only the engine. */
typedef struct {
  int64_t reader, producer;
} RegisterShares;
RegisterShares share_registers(int64_t sets, bool has_copies);

/* No fewer than a producer's ring of staged values takes, with its padding and its signals. */
static inline int64_t staged_ring_bytes(int64_t values, int64_t ring) {
  return 3 * values / 2 * 4 * max_of(ring, 4) + 2L * SWIZZLE_PERIOD;
}

/* Permutes the 16-byte pieces of each line, so that eight lines have one piece in all banks. */
Expr swizzled(Expr offset, int64_t line_bytes, int element_bytes);
bool starts_from_zero(Op coop_mma);
Op kvector_await(Builder *b, Values sums, int64_t pending);

/* Positions among the operands of a `copy_bulk`, and in its shape. */
enum { BULK_EXTENTS = 1, BULK_START = 4, BULK_LOCAL = 7, BULK_SIGNALS = 9, BULK_WANTED = 11 };
enum { BOX_LINE, BOX_ROWS, BOX_PANELS, BOX_UNIT, BOX_UNITS, BOX_FIELDS };

/* Whether an expression changes along a digit, by itself or through data. */
bool varies_along(const Kernel *kernel, Expr expr, int digit);
/* How many elements along a digit a mask lets through, if those are always the first, or NULL. */
Expr leading_lanes(const Kernel *kernel, Expr mask, int digit);

bool kvector_verify(Context *cx, Op op);
