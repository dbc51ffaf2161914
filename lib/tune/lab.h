/* Compiling, running and timing the candidates of one kernel at a time, on scratch buffers. */
#pragma once

#include "tune/sites.h"

/* A schedule's code. Start one with its text alone. */
typedef struct {
  const char *schedule;
  KoptArtifact *artifact;
  KoptInstance *instance; /* NULL if it failed, or if there was no time for it */
  char failure[200];      /* "" unless it failed */
  int cluster;            /* workgroups that must be launched together */
  int ops;                /* in its final form */
  double executed;        /* of those by one thread, as far as its loops' bounds tell */
  double compile_seconds;
  size_t workspace_bytes;
} Candidate;
typedef LIST(Candidate *) Candidates;

typedef struct {
  KoptProgram *program;
  Arena *arena;
  KoptDevice *device;
  int threads;
  KoptProgram **compilers; /* one for each thread, made on first use */

  /* The rest belongs to the site that is mounted. */
  const Site *site;
  KoptBytes specimen;
  DLTensor *arguments; /* its buffers first */
  int argument_count;
  int64_t *most_workgroups;
  KoptCallOptions options;
  double fill_seconds; /* to fill the buffers that it writes */
  bool is_positive;    /* the floats in its buffers are */
  char **expected;     /* the default's results, for each buffer that it writes */
  bool knows_expected;
} Lab;

double clock_seconds();
/* An empty program for the same target, with no store and no cache. */
KoptProgram *program_beside(const KoptProgram *program);

/* Even after a failure, these need close_lab and unmount_site. */
bool open_lab(Context *cx, KoptProgram *program, Lab *lab);
void close_lab(Lab *lab);
bool mount_site(Lab *lab, const Site *site, KoptError *error);
void unmount_site(Lab *lab);

/* What compiling may cost. A candidate is left for later if it would not be ready in time. */
typedef struct {
  double deadline;
  double usual_seconds, usual_ops; /* of one candidate */
  int most_ops;
} Allowance;
void compile_candidates(Lab *lab, Candidates candidates, Allowance allowance);
void unload_candidate(Candidate *candidate);

/* These give infinity for a candidate that has failed, now or before. */
/* The mean time of `repeats` runs, of the first `workgroups` or clusters of each launch, or of all
 * for 0. */
double time_runs(Lab *lab, Candidate *candidate, int repeats, int64_t workgroups);
/* The mean of enough runs to hide the clock, if one takes about `rough` seconds. */
double time_sample(Lab *lab, Candidate *candidate, double rough);
/* A driver may finish compiling at the first launch. */
void warm_up(Lab *lab, Candidate *candidate);
double least_time(Lab *lab, Candidate *candidate, int samples);
bool fail_candidate(Candidate *candidate, const char *why);

/* scratch.c */
bool fill_buffers(Lab *lab, bool only_written, KoptError *error);
/* Runs both on the same data. A candidate whose results differ has failed. */
bool has_same_results(Lab *lab, Candidate *candidate, Candidate *standard);
