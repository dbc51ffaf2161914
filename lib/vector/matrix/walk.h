/* Making a tile again under other digits, so that its threads follow memory or a matrix
 * instruction, whatever the layout that the schedule gives it. */
#pragma once

#include "kvector/kvector.h"

/* The position that the old digits count is the one that the new digits count. */
typedef struct {
  Ints from, to; /* each the most significant first */
} Walk;
typedef LIST(Walk) Walks;

Ints digits_in(Arena *arena, AxisSet digits);
Expr position_along(Kernel *kernel, Ints digits);

/* Appends a new digit to a walk, unless its size is 1. Walks share digits of one shape, but for
 * those in `taken`. The first `old->axes.count` of `axes` are the old kernel's. */
void extend_walk(Kernel *old, Axes *axes, Walk *walk, AxisSet taken, Level level, int64_t size,
                 int64_t stride);
/* So many threads walk `from` in vectors, with a loop past `most_unrolled` steps. */
Walk threads_walk(Kernel *old, Axes *axes, Ints from, int64_t threads, int64_t width,
                  int64_t most_unrolled);

/* Copies what `values` need, with the walks' old digits read off their new ones. */
Copier remake(Kernel *old, Kernel *kernel, Copier *outer, Builder *b, Walks walks, Values values);
/* Whether that can be done: nothing that they need reduces along tile digits. */
bool can_remake(Kernel *old, Values values, AxisSet digits);
