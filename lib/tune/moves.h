/* The space of a kernel's schedules: small steps in it, and what can be said of a schedule without
 * compiling it. */
#pragma once

#include "schedule/survey.h"
#include "tune/sites.h"

typedef struct {
  const Site *site;
  Kernel *kernel;
  Arena *arena;
  uint64_t random;
  Survey survey;  /* with no factors */
  AxisSet looped; /* axes whose open digit is best a loop */
} Space;

Space space_of(const Site *site, uint64_t seed);
int64_t draw_below(Space *space, int64_t limit);

/* A legal schedule that is `steps` moves from `schedule`. False if this try found none. */
bool find_neighbour(Space *space, Schedule schedule, int steps, Schedule *neighbour);
/* The same, from nothing. */
bool find_stranger(Space *space, Schedule *stranger);
/* sketch.c. It may be illegal. */
Schedule draw_sketch(Space *space);
/* Who fills the rings of a schedule for matrix units, and how far ahead. */
void draw_roles(Space *space, Schedule *schedule);
/* Equal for schedules that differ only in an order that means nothing. */
const char *essence_of(Arena *arena, Schedule schedule);

double workgroups_of(const Space *space, Schedule schedule);
/* How many of them the machine can run at once. */
double wave_of(const Space *space, Schedule schedule);
/* How many points the machine has in flight, which speed is at best in proportion to. */
double pace_of(const Space *space, Schedule schedule);
