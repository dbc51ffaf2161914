/* Neither the store nor the cache is needed to compile a program, so trouble with them is a
 * warning. A program reads its store once, so that its code and its key in the cache come from one
 * version. */
#include "api/stored.h"

#include "api/pipeline.h"
#include "store/cache.h"
#include "store/specimen.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The store's schedules for one device. */
struct Tuned {
  Arena *arena;
  const char *device;
  Map records; /* by their kernels' keys */
  Parts contents;
};

Options default_options() {
  Options options = {.cache_bytes = INT64_C(1) << 30};
  const char *own = secure_getenv("KOPT_CACHE_DIR"), *shared = secure_getenv("XDG_CACHE_HOME");
  const char *home = secure_getenv("HOME"), *store = secure_getenv("KOPT_STORE");
  if (own)
    snprintf(options.cache_dir, PATH_MAX, "%s", own);
  else if (shared && *shared == '/')
    snprintf(options.cache_dir, PATH_MAX, "%s/kopt", shared);
  else if (home && *home == '/')
    snprintf(options.cache_dir, PATH_MAX, "%s/.cache/kopt", home);
  options.names_store = store != nullptr;
  snprintf(options.store, PATH_MAX, "%s", store ? store : "");
  return options;
}

const char *store_path(Arena *arena, const KoptProgram *program) {
  const Options *options = &program->options;
  if (options->names_store)
    return *options->store ? options->store : nullptr;
  return *options->cache_dir ? format(arena, "%s/tuning.txt", options->cache_dir) : nullptr;
}

void forget_records(KoptProgram *program) {
  if (program->tuned)
    arena_destroy(program->tuned->arena);
  program->tuned = nullptr;
}

/* Code for dynamic sizes serves them all, so it takes the schedule of those that take longest. */
static void index_records(struct Tuned *tuned, Records records) {
  EACH (record, records) {
    if (strcmp(record.device, tuned->device) != 0)
      continue;
    Record **slot = (Record **)map_slot(&tuned->records, record.kernel, strlen(record.kernel));
    if (!*slot || (*slot)->default_ns < record.default_ns)
      *slot = &records.at[INDEX(record)];
  }
  EACH (record, records)
    if (record.schedule && map_find(&tuned->records, record.kernel, strlen(record.kernel)) ==
                               &records.at[INDEX(record)])
      EXTEND(tuned->arena, tuned->contents,
             PARTS(bytes_of_text(record.kernel), bytes_of_text(record.schedule)));
}

static const struct Tuned *tuned_for(Context *cx, KoptProgram *program) {
  if (program->tuned && strcmp(program->tuned->device, device_key(cx->arena, cx->machine)) == 0)
    return program->tuned;
  forget_records(program);
  Arena *arena = arena_create();
  program->tuned = NEW(arena, struct Tuned, 1);
  *program->tuned = (struct Tuned){arena, device_key(arena, cx->machine), .records.arena = arena};
  Records records = {};
  const char *path = store_path(arena, program);
  const char *wrong = path ? read_records(arena, path, &records) : nullptr;
  if (wrong)
    warn_user(program, nowhere(cx), format(arena, "%s; it is not used", wrong));
  index_records(program->tuned, records);
  return program->tuned;
}

static void apply_record(KoptProgram *program, Kernel *kernel, const char *text) {
  const char *wrong = fault_in(kernel, text);
  if (wrong)
    warn_user(program, location_of(kernel->op),
              format(kernel->arena, "the stored schedule \"%.200s\" is not used: %s", text, wrong));
  else
    set_tuned_schedule(kernel->cx, kernel->op, text);
}

void apply_records(Context *cx, KoptProgram *program) {
  if (!store_path(cx->arena, program))
    return;
  const struct Tuned *tuned = tuned_for(cx, program);
  EACH (op, tuned->contents.count ? kernels_in_form(cx, program->module, FORM_AXES) : (Ops){}) {
    if (has_attr(op, "schedule"))
      continue;
    Kernel *kernel = read_kernel(cx, op);
    Specimen specimen = isolate_kernel(kernel);
    erase_op(specimen.module);
    const Record *record = map_find(&tuned->records, specimen.key, DIGEST_DIGITS);
    if (record && record->schedule)
      apply_record(program, kernel, record->schedule);
  }
}

/* The table's bytes, with what its pointers name in place of the pointers. */
static const char *machine_digest(Arena *arena, const Machine *machine) {
  Machine table;
  memcpy(&table, machine, sizeof table);
  table.triple = table.llvm_features = nullptr;
#if __has_builtin(__builtin_clear_padding) /* stray bytes there can only cost a hit */
  __builtin_clear_padding(&table);
#endif
  char *present = machine->is_host ? LLVMGetHostCPUFeatures() : nullptr;
  const char *features = present ? present : machine->llvm_features;
  const char *digest = digest_of(arena, PARTS({(const char *)&table, sizeof table},
                                              bytes_of_text(machine->triple ? machine->triple : ""),
                                              bytes_of_text(features ? features : "")));
  LLVMDisposeMessage(present);
  return digest;
}

/* Bytecode holds all of the module, with the locations that go into messages. NULL if the build
 * cannot be told from another. */
static const char *cache_key(Context *cx, KoptProgram *program) {
  Arena *arena = cx->arena;
  const char *build = build_digest(arena);
  KoptBytes source;
  if (!build || !bytecode_of(program->module, &source))
    return nullptr;
  const char *key =
      digest_of(arena, PARTS({source.data, source.size}, bytes_of_text(build),
                             bytes_of_text(machine_digest(arena, cx->machine)),
                             bytes_of_text(digest_of(arena, tuned_for(cx, program)->contents))));
  kopt_bytes_free(&source);
  return key;
}

/* NVRTC's version is not in the key, and those who watch the passes want them to run. */
static bool uses_cache(Context *cx, KoptProgram *program, Cache cache) {
  const Options *options = &program->options;
  if (!options->cache || !*options->cache_dir || options->nvrtc || options->verify_each ||
      program->observer)
    return false;
  if (is_private(cache))
    return true;
  warn_user(program, nowhere(cx),
            format(cx->arena, "the cache '%s' is not used, since other users can write to it",
                   cache.directory));
  return false;
}

KoptArtifact *load_through_cache(Context *cx, KoptProgram *program) {
  if (!is_ready(cx, program))
    return nullptr;
  Cache cache = {format(cx->arena, "%s/artifacts", program->options.cache_dir),
                 program->options.cache_bytes};
  const char *key = uses_cache(cx, program, cache) ? cache_key(cx, program) : nullptr;
  Parts image = key ? read_entry(cx->arena, cache, key) : (Parts){};
  if (image.count)
    return load_image(cx, image);
  Op module = lowered_module(cx, program);
  KoptArtifact *artifact =
      IS_NULL(module) ? nullptr : load_code(cx, module, key ? &image : nullptr);
  if (artifact && key && !write_entry(cx->arena, cache, key, image))
    warn_user(program, nowhere(cx),
              format(cx->arena, "cannot write to the cache '%s': %m", cache.directory));
  return artifact;
}
