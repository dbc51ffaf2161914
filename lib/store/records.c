/* Readers of the store take no lock. A writer takes one, reads the file again, adds its records and
 * replaces the file, so that no other writer's are lost. It does not touch a file that it cannot
 * read, since that may hold hours of someone's tuning. */
#include "store/records.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { STORE_VERSION = 1 };
enum { KERNEL, DEVICE, SIZES, DEFAULT_TIME, BEST_TIME, BUDGET, TRIALS, STATE, CHOICE, WORD_COUNT };
static const char store_kind[] = "kopt-tuning";

const char *device_key(Arena *arena, const Machine *machine) {
  const char *name = machine->backend == BACKEND_SPIRV
                         ? format(arena, "vulkan-%d", machine->subgroup_size)
                         : machine->name;
  return format(arena, "%s,cores=%d,local-bytes=%" PRId64, name, machine->cores,
                machine->local_bytes);
}

bool has_same_key(const Record *a, const Record *b) {
  bool same = strcmp(a->kernel, b->kernel) == 0 && strcmp(a->device, b->device) == 0 &&
              a->sizes.count == b->sizes.count;
  EACH (size, a->sizes)
    same = same && size == b->sizes.at[INDEX(size)];
  return same;
}

/* Whole numbers only, which no locale spells differently. */
static bool read_number(const char *word, int64_t least, int64_t *number) {
  char *end = nullptr;
  errno = 0;
  *number = word ? strtoll(word, &end, 10) : 0;
  return word && end > word && !*end && !errno && *number >= least;
}

static bool read_sizes(Arena *arena, char *word, Ints *sizes) {
  for (word = strcmp(word, "-") == 0 ? nullptr : word; word;) {
    PUSH(arena, *sizes, 0);
    if (!read_number(strsep(&word, ","), INT64_MIN, &LAST(*sizes)))
      return false;
  }
  return true;
}

static bool read_record(Arena *arena, char *line, Record *r) {
  char *words[WORD_COUNT];
  for (int i = 0; i < WORD_COUNT; i++)
    if (!(words[i] = strsep(&line, " ")))
      return false;
  *r = (Record){words[KERNEL], words[DEVICE], .finished = strcmp(words[STATE], "finished") == 0};
  bool is_tuned = strcmp(words[CHOICE], "use") == 0;
  r->schedule = !is_tuned ? nullptr : line ? line : "";
  return strlen(r->kernel) == DIGEST_DIGITS && read_sizes(arena, words[SIZES], &r->sizes) &&
         read_number(words[DEFAULT_TIME], 0, &r->default_ns) &&
         read_number(words[BEST_TIME], 0, &r->best_ns) &&
         read_number(words[BUDGET], 0, &r->budget_us) &&
         read_number(words[TRIALS], 0, &r->trials) &&
         (r->finished || strcmp(words[STATE], "open") == 0) &&
         (is_tuned || (strcmp(words[CHOICE], "default") == 0 && !line));
}

static const char *read_lines(Arena *arena, Bytes text, Records *records) {
  char *rest = (char *)text.data, *first = strsep(&rest, "\n");
  const char *kind = strsep(&first, " ");
  int64_t version;
  if (strcmp(kind, store_kind) != 0 || !read_number(first, 0, &version))
    return format(arena, "is damaged, or is not one: it does not start with '%s'", store_kind);
  if (version != STORE_VERSION)
    return format(arena, "has version %" PRId64 ", and this kopt reads version %d", version,
                  STORE_VERSION);
  for (char *line; (line = strsep(&rest, "\n")) && rest;) {
    if (strcmp(line, "end") == 0 && rest == text.data + text.size)
      return nullptr;
    PUSH(arena, *records, (Record){});
    if (!read_record(arena, line, &LAST(*records)))
      return format(arena, "is damaged: line %d is no record", records->count + 1);
  }
  return "is damaged: it is cut short";
}

static const char *read_store(Arena *arena, const char *path, Records *records) {
  Bytes text;
  if (read_whole_file(arena, path, &text))
    return read_lines(arena, text, records);
  return errno == ENOENT || errno == ENOTDIR ? nullptr : format(arena, "cannot be read: %m");
}

static const char *complaint(Arena *arena, const char *path, const char *wrong) {
  return wrong ? format(arena, "the tuning store '%s' %s", path, wrong) : nullptr;
}

const char *read_records(Arena *arena, const char *path, Records *records) {
  *records = (Records){};
  const char *wrong = read_store(arena, path, records);
  records->count *= !wrong;
  return complaint(arena, path, wrong);
}

static const char *record_text(Arena *arena, Record r) {
  const char *sizes = "-";
  EACH (size, r.sizes)
    sizes = format(arena, "%s%s%" PRId64, INDEX(size) ? sizes : "", INDEX(size) ? "," : "", size);
  return format(arena, "%s %s %s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %s %s%s\n",
                r.kernel, r.device, sizes, r.default_ns, r.best_ns, r.budget_us, r.trials,
                r.finished ? "finished" : "open", r.schedule ? "use " : "default",
                r.schedule ? r.schedule : "");
}

static Parts store_text(Arena *arena, Records records) {
  Parts parts = {};
  PUSH(arena, parts, bytes_of_text(format(arena, "%s %d\n", store_kind, STORE_VERSION)));
  EACH (record, records)
    PUSH(arena, parts, bytes_of_text(record_text(arena, record)));
  PUSH(arena, parts, bytes_of_text("end\n"));
  return parts;
}

static void merge_record(Arena *arena, Records *all, Record record) {
  int i = 0;
  while (i < all->count && !has_same_key(&all->at[i], &record))
    i++;
  if (i == all->count)
    PUSH(arena, *all, record);
  else if (all->at[i].budget_us <= record.budget_us)
    all->at[i] = record;
}

static const char *update_store(Arena *arena, const char *path, Records records) {
  Records all = {};
  const char *wrong = read_store(arena, path, &all);
  if (wrong)
    return wrong;
  EACH (record, records)
    merge_record(arena, &all, record);
  Parts text = store_text(arena, all);
  const char *temporary = format(arena, "%s.part", path);
  unlink(temporary); /* a killed writer's */
  int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return publish_file(file, temporary, path, text, true) ? nullptr
                                                         : format(arena, "cannot be written: %m");
}

const char *write_records(Arena *arena, const char *path, Records records) {
  make_directories(arena, path);
  char *behind_links = realpath(path, nullptr);
  const char *real = format(arena, "%s", behind_links ? behind_links : path);
  free(behind_links);
  int lock = open(format(arena, "%s.lock", real), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  const char *wrong = lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0
                          ? update_store(arena, real, records)
                          : format(arena, "cannot be written: %m");
  if (lock >= 0) {
    flock(lock, LOCK_UN); /* a child that another thread has forked holds the file open too */
    close(lock);
  }
  return complaint(arena, path, wrong);
}
