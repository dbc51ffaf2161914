/* Each search's history is an entry in a cache beside the store: losing one costs only time. Its
 * times mean nothing to another build, so the build is part of its key. */
#include "api/stored.h"
#include "tune/search.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_BYTES = 64 << 20, PARTS_OF_TRIAL = 3 };

/* NULL if the program has no store. */
static const char *key_of(Lab *lab, const Site *site, Cache *cache) {
  Arena *arena = lab->arena;
  const char *store = store_path(arena, lab->program), *build = build_digest(arena);
  if (!store || !build)
    return nullptr;
  *cache = (Cache){format(arena, "%s.searches", store), MOST_BYTES};
  Bytes sizes = {(const char *)site->values.at, (size_t)site->values.count * sizeof(int64_t)};
  return digest_of(arena, PARTS(bytes_of_text(site->specimen.key), sizes, bytes_of_text(build),
                                bytes_of_text(device_key(arena, &lab->program->target.machine))));
}

#define BYTES_OF(object) ((Bytes){(const char *)&(object), sizeof(object)})

History read_history(Lab *lab, const Site *site) {
  Cache cache;
  const char *key = key_of(lab, site, &cache);
  Parts parts = key && is_private(cache) ? read_entry(lab->arena, cache, key) : (Parts){};
  History history = {};
  if (!parts.count)
    return history;
  memcpy(&history.seconds, parts.at[0].data, sizeof history.seconds);
  memcpy(&history.stale, parts.at[1].data, sizeof history.stale);
  for (const Bytes *part = parts.at + 2; part < parts.at + parts.count; part += PARTS_OF_TRIAL) {
    Trial *trial = NEW(lab->arena, Trial, 1);
    Candidate *candidate = &trial->candidate;
    candidate->schedule = format(lab->arena, "%.*s", (int)part[0].size, part[0].data);
    snprintf(candidate->failure, sizeof candidate->failure, "%.*s", (int)part[1].size,
             part[1].data);
    memcpy(&trial->seconds, part[2].data, sizeof trial->seconds);
    PUSH(lab->arena, history.trials, trial);
  }
  return history;
}

/* Trouble with the disk shows when the store is written. */
void write_history(Lab *lab, const Site *site, History history) {
  Cache cache;
  const char *key = key_of(lab, site, &cache);
  if (!key)
    return;
  Arena *arena = arena_create();
  Parts parts = PARTS(BYTES_OF(history.seconds), BYTES_OF(history.stale));
  EACH (trial, history.trials)
    EXTEND(arena, parts,
           PARTS(bytes_of_text(trial->candidate.schedule), bytes_of_text(trial->candidate.failure),
                 BYTES_OF(trial->seconds)));
  write_entry(arena, cache, key, parts);
  arena_destroy(arena);
}
