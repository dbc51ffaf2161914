/* How a program uses what is kept on disk: the tuning store, and the cache of artifacts. */
#pragma once

#include "api/program.h"
#include "store/records.h"

/* The options as the environment sets them. */
Options default_options();

/* NULL if the program has no store. */
const char *store_path(Arena *arena, const KoptProgram *program);
/* Drops the records that have been read, so that the next use reads them again. */
void forget_records(KoptProgram *program);
/* Gives each kernel that has no schedule the store's, if there is one. Needs `cx->machine`. */
void apply_records(Context *cx, KoptProgram *program);

/* The program's code, from the cache if it is there, and else compiled and put there. */
KoptArtifact *load_through_cache(Context *cx, KoptProgram *program);
