/* What the heuristics of fusion share. No answer that they give can make a program wrong. */
#pragma once

#include "loop/plan.h"

enum {
  WORKGROUP_POINTS = 1 << 15, /* that one workgroup covers in about the time of a launch */
  CONE_LIMIT = 64,
};

/* What it takes to compute one element of an op again. */
typedef struct {
  double ops, loads, bytes;
  int size;
  bool has_reduction;
} Cone;

double points_read(Plan *plan, const Read *read);
double work_in(Plan *plan, Spaces spaces);
double launch_cost(const Machine *machine);
int bytes_made(const Def *def);
double ops_in(const Def *def);
Cone cone_of(const Def *top);
/* Whether it is much larger than all that it is made from. */
bool is_broadcast(const Def *def);
/* The reduction whose epilogue ends at `top`: nothing else uses it, or what lies between them. */
const Def *own_anchor(const Def *top);
