/* The tuning store and the cache, under other processes, kills, full disks and damage. A limit on
 * the size of files stands for the disk: a write past it fails, or kills the process at that byte.
 */
#include "api.h"
#include "scratch.h"
#include "store/cache.h"
#include "store/records.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WRITERS = 8, EACH_WRITES = 12, ENTRY_BYTES = 1000 };

static const char *key_for(Arena *arena, int number) { return format(arena, "%032x", number); }

static Record record_for(Arena *arena, int number) {
  Record record = {key_for(arena, number), "sm_90a,cores=132,local-bytes=232448",
                   .default_ns = 2000,     .best_ns = 1000,
                   .budget_us = 500,       .trials = number,
                   .finished = number % 2};
  record.schedule = number % 3 == 0 ? nullptr : number % 3 == 1 ? "" : "0:grid 0:lane=32";
  for (int i = 0; i < number % 4; i++)
    PUSH(arena, record.sizes, number - 5 * i);
  return record;
}

static const char *write_one(Arena *arena, const char *path, Record record) {
  return write_records(arena, path, LIST_OF(Records, Record, record));
}

static void expect_records(Arena *arena, const char *path, int count) {
  Records records;
  EXPECT(!read_records(arena, path, &records) && records.count == count);
  EACH (found, records) {
    Record wanted = record_for(arena, (int)found.trials);
    EXPECT(has_same_key(&found, &wanted) && found.finished == wanted.finished);
    EXPECT(found.default_ns == 2000 && found.best_ns == 1000 && found.budget_us == 500);
    EXPECT(wanted.schedule ? !strcmp(found.schedule, wanted.schedule) : !found.schedule);
  }
}

static Bytes contents_of(Arena *arena, const char *path) {
  Bytes bytes;
  EXPECT(read_whole_file(arena, path, &bytes));
  return bytes;
}

static void overwrite(const char *path, const char *data, size_t size) {
  FILE *file = fopen(path, "w");
  EXPECT(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static Parts entry_for(Arena *arena, int number) {
  Parts parts = {};
  EXTEND(arena, parts,
         PARTS({memset(NEW(arena, char, ENTRY_BYTES), number, ENTRY_BYTES), ENTRY_BYTES}, {"", 0}));
  return parts;
}

/* Whatever it finds must be right. */
static bool has_entry(Arena *arena, Cache cache, int number) {
  Parts found = read_entry(arena, cache, key_for(arena, number));
  EXPECT(!found.count ||
         (found.count == 2 && found.at[0].size == ENTRY_BYTES && !found.at[1].size &&
          !memcmp(found.at[0].data, entry_for(arena, number).at[0].data, ENTRY_BYTES)));
  return found.count;
}

static bool add_entry(Arena *arena, Cache cache, int number) {
  return write_entry(arena, cache, key_for(arena, number), entry_for(arena, number));
}

static int count_files(const char *path) {
  DIR *directory = opendir(path);
  int count = -2;
  while (readdir(directory))
    count++;
  closedir(directory);
  return count;
}

static int wait_for_child() {
  int status;
  EXPECT(wait(&status) > 0);
  return status;
}

static void test_eight_processes(Arena *arena) {
  Cache cache = {"shared/cache", 6L * ENTRY_BYTES};
  for (int writer = 0; writer < WRITERS; writer++) {
    if (fork())
      continue;
    for (int i = 0; i < EACH_WRITES; i++) {
      Records seen;
      EXPECT(!write_one(arena, "shared/store", record_for(arena, writer * EACH_WRITES + i)));
      EXPECT(!read_records(arena, "shared/store", &seen) && seen.count > i);
      EXPECT(add_entry(arena, cache, i));
      has_entry(arena, cache, (i + writer) % EACH_WRITES);
    }
    _exit(0);
  }
  for (int writer = 0; writer < WRITERS; writer++)
    EXPECT(wait_for_child() == 0);
  expect_records(arena, "shared/store", WRITERS * EACH_WRITES);
  EXPECT(count_files(cache.directory) <= 5);
}

/* The child's status, after it has written with room for only `bytes`. */
static int write_with_room(Arena *arena, Cache cache, rlim_t bytes, bool to_store, bool dies) {
  if (fork())
    return wait_for_child();
  signal(SIGXFSZ, dies ? SIG_DFL : SIG_IGN);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
  const char *wrong = to_store ? write_one(arena, "store", record_for(arena, 3)) : nullptr;
  _exit(to_store ? !wrong || !strstr(wrong, "cannot be written") : add_entry(arena, cache, 1));
}

static void test_kills_and_full_disks(Arena *arena) {
  Cache cache = {"cache", 100L * ENTRY_BYTES};
  for (int i = 0; i < 3; i++)
    EXPECT(!write_one(arena, "store", record_for(arena, i)));
  EXPECT(add_entry(arena, cache, 1));
  EACH (dies, INTS(false, true))
    EACH (bytes, INTS(0, 20, 200)) {
      EACH (to_store, INTS(false, true)) {
        int status = write_with_room(arena, cache, (rlim_t)bytes, to_store, dies);
        EXPECT(dies ? WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ : status == 0);
      }
      expect_records(arena, "store", 3);
      EXPECT(has_entry(arena, cache, 1));
      EXPECT(dies || (count_files("cache") == 1 && access("store.part", F_OK) != 0));
    }
  /* The dead have left neither a lock nor anything else in the way. */
  EXPECT(!write_one(arena, "store", record_for(arena, 3)));
  expect_records(arena, "store", 4);
}

static void expect_refusal(Arena *arena, const char *data, size_t size, const char *words) {
  Records records;
  overwrite("damaged", data, size);
  const char *wrong = read_records(arena, "damaged", &records);
  EXPECT(wrong && strstr(wrong, words) && !records.count);
  EXPECT(write_one(arena, "damaged", record_for(arena, 9)));
  Bytes after = contents_of(arena, "damaged");
  EXPECT(after.size == size && !memcmp(after.data, data, size));
}

static void test_damaged_store(Arena *arena) {
  Bytes good = contents_of(arena, "store");
  for (size_t size = 0; size < good.size; size++)
    expect_refusal(arena, good.data, size, "damaged");
  EACH (text, PARTS(bytes_of_text("kopt-tuning 1\nabc def\nend\n"), bytes_of_text("{}\n"),
                    bytes_of_text("kopt-tuning 1\nend\nend\n"), {"kopt-tuning 1\n\0\nend\n", 20}))
    expect_refusal(arena, text.data, text.size, "damaged");
  expect_refusal(arena, "kopt-tuning 2\nend\n", 18, "has version 2");
}

static void test_longer_tuning_stays(Arena *arena) {
  Record brief = record_for(arena, 2);
  brief.budget_us = 499;
  brief.schedule = "0:serial";
  EXPECT(!write_one(arena, "store", brief));
  expect_records(arena, "store", 4);
}

static void test_damaged_entries(Arena *arena) {
  Cache cache = {"cache", 100L * ENTRY_BYTES};
  const char *path = format(arena, "cache/%s", key_for(arena, 1));
  Bytes good = contents_of(arena, path);
  for (size_t at = 0; at < good.size; at += at < 48 ? 1 : 37) {
    overwrite(path, good.data, at);
    EXPECT(!has_entry(arena, cache, 1));
    ((char *)good.data)[at] ^= 0x40;
    overwrite(path, good.data, good.size);
    EXPECT(!has_entry(arena, cache, 1));
    ((char *)good.data)[at] ^= 0x40;
  }
  overwrite(format(arena, "cache/%s", key_for(arena, 2)), good.data, good.size);
  EXPECT(!has_entry(arena, cache, 2));
  EXPECT(add_entry(arena, cache, 1) && has_entry(arena, cache, 1));
}

static void test_size_limit(Arena *arena) {
  Cache cache = {"small", 7L * ENTRY_BYTES / 2};
  for (int i = 0; i < 3; i++) {
    const struct timespec then[] = {{1000 + i, 0}, {1000 + i, 0}};
    EXPECT(add_entry(arena, cache, i));
    EXPECT(utimensat(AT_FDCWD, format(arena, "small/%s", key_for(arena, i)), then, 0) == 0);
  }
  overwrite("small/notes", "mine", 4);
  EXPECT(has_entry(arena, cache, 0) && add_entry(arena, cache, 3));
  EXPECT(has_entry(arena, cache, 0) && !has_entry(arena, cache, 1) && has_entry(arena, cache, 2));
  EXPECT(count_files("small") == 4 && access("small/notes", F_OK) == 0);
  cache.most_bytes = ENTRY_BYTES;
  EXPECT(add_entry(arena, cache, 4) && !has_entry(arena, cache, 4));
  EXPECT(is_private(cache) && chmod("small", 0777) == 0 && !is_private(cache));
}

int main() {
  Arena *arena = arena_create();
  enter_scratch_directory();
  test_eight_processes(arena);
  test_kills_and_full_disks(arena);
  test_damaged_store(arena);
  test_longer_tuning_stays(arena);
  test_damaged_entries(arena);
  test_size_limit(arena);
  remove_scratch_directory();
  arena_destroy(arena);
}
