/* What the parts of kopt-overlap share where a schedule has a `producer`. */
#pragma once

#include "vector/overlap.h"

/* The rings of one loop, or of the tile itself. */
typedef struct {
  Pipeline all;
  Pipelines channels;
} Feed;

typedef struct {
  Kernel *old, *kernel;
  Context *cx;
  Arena *arena;
  LIST(Feed) feeds; /* the tile's own comes first */
  int64_t residents, teams;
  int64_t team_subgroups, reader_subgroups;
  bool has_copies; /* by each thread of the producer, and not only by the copy engine */
  Expr tiles, workgroups, workgroup, subgroup;
  Expr stride; /* from one of a workgroup's tiles to its next */
  Value turns;
} Roles;

#define EACH_CHANNEL(channel, feed)                                                                \
  for (Pipeline *channel = (feed).channels.at;                                                     \
       channel < (feed).channels.at + (feed).channels.count; channel++)

void find_feeds(Roles *r);
/* What a fill in a loop needs from outside it. */
Ops outer_cone(const Pipeline *p, Op store);
/* The first or the last op of the step that reads a ring. */
Op reader_of(const Pipeline *p, Ring ring, bool last);
bool can_take_turns(const Roles *r);
bool steps_vary_along(const Roles *r, AxisSet digits);
