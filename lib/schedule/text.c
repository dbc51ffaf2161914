/* A schedule's text: words with spaces between, such as `0*1:grid 2:lane=32 keep=5/1 streaming`. */
#include "schedule/schedule.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_WORDS = 128, MAX_DIGITS = 9 };

static bool accept(const char **at, const char *word) {
  bool found = !strncmp(*at, word, strlen(word));
  *at += found ? strlen(word) : 0;
  return found;
}

static bool read_number(const char **at, int64_t *number) {
  int digits = 0;
  for (*number = 0; isdigit((unsigned char)**at) && digits < MAX_DIGITS; digits++)
    *number = *number * 10 + (*(*at)++ - '0');
  return digits > 0;
}

static bool read_split(Arena *arena, const char **at, Schedule *schedule) {
  Split split = {};
  do {
    int64_t axis;
    if (!read_number(at, &axis))
      return false;
    PUSH(arena, split.axes, axis);
  } while (accept(at, "*"));
  if (!accept(at, ":"))
    return false;
  split.side = accept(at, side_name(ROWS))      ? ROWS
               : accept(at, side_name(COLUMNS)) ? COLUMNS
                                                : NO_SIDE;
  split.level = split.side ? REGISTER : GRID;
  while (!split.side && split.level < LEVEL_COUNT && !accept(at, level_name(split.level)))
    split.level++;
  if (accept(at, "=") && !(read_number(at, &split.factor) && split.factor > 0))
    return false;
  PUSH(arena, schedule->splits, split);
  return split.level < LEVEL_COUNT;
}

static bool read_count(const char **at, int *count) {
  int64_t number;
  return read_number(at, &number) && (*count = (int)number) > 0;
}

static bool read_pair(const char **at, int *first, int *second) {
  int64_t x, y;
  if (!read_number(at, &x) || !accept(at, "/") || !read_number(at, &y))
    return false;
  *first = (int)x;
  *second = (int)y;
  return true;
}

static bool read_stage(Arena *arena, const char **at, Schedule *schedule, bool shared) {
  PUSH(arena, schedule->stages, (Stage){.shared = shared});
  return read_pair(at, &LAST(schedule->stages).value, &LAST(schedule->stages).loops);
}

static bool read_word(Arena *arena, const char **at, Schedule *schedule) {
  if (accept(at, "tuck"))
    return schedule->tuck = true;
  if (accept(at, "streaming"))
    return schedule->streaming = true;
  if (accept(at, "cached"))
    return schedule->cached = true;
  if (accept(at, "direct"))
    return schedule->direct = true;
  if (accept(at, "bulk"))
    return schedule->bulk = true;
  if (accept(at, "producer"))
    return schedule->producer = true;
  if (accept(at, "ring="))
    return read_count(at, &schedule->ring);
  if (accept(at, "persistent="))
    return read_count(at, &schedule->persistent);
  if (accept(at, "resident="))
    return read_count(at, &schedule->resident);
  if (accept(at, "teams="))
    return read_count(at, &schedule->teams);
  if (accept(at, "repack=")) {
    PUSH(arena, schedule->repacks, (Repack){});
    return read_pair(at, &LAST(schedule->repacks).value, &LAST(schedule->repacks).axis);
  }
  if (accept(at, "align="))
    return read_pair(at, &schedule->align.access, &schedule->align.elements);
  if (accept(at, "prefetch="))
    return read_pair(at, &schedule->prefetch.axis, &schedule->prefetch.distance);
  if (accept(at, "lookahead"))
    return schedule->lookahead = true;
  if (accept(at, "backwards")) {
    schedule->backwards = true;
    return true;
  }
  if (accept(at, "like="))
    return read_pair(at, &schedule->like.axis, &schedule->like.model);
  if (accept(at, "online")) {
    int64_t loops = 0;
    schedule->online = !accept(at, "=") || read_number(at, &loops);
    schedule->step_loops = (int)loops;
    return schedule->online;
  }
  bool shared = accept(at, "stage=");
  if (shared || accept(at, "keep="))
    return read_stage(arena, at, schedule, shared);
  return read_split(arena, at, schedule);
}

const char *parse_schedule(Arena *arena, const char *text, Schedule *schedule) {
  static const char spaces[] = " \t\r\n";
  *schedule = (Schedule){};
  for (int words = 0; *(text += strspn(text, spaces)); words++) {
    const char *word = text;
    size_t length = strcspn(word, spaces);
    if (words == MAX_WORDS)
      return format(arena, "it has more than %d words", MAX_WORDS);
    if (!read_word(arena, &text, schedule) || text != word + length)
      return format(arena, "cannot read '%.*s'; a split is AXES:LEVEL or AXES:LEVEL=FACTOR",
                    (int)min_of((int64_t)length, 40), word);
  }
  return nullptr;
}

const char *schedule_text(Arena *arena, Schedule schedule) {
  const char *text = "";
  EACH (split, schedule.splits) {
    EACH (axis, split.axes)
      text = format(arena, "%s%c%" PRId64, text, INDEX(axis) ? '*' : ' ', axis);
    text =
        format(arena, "%s:%s", text, split.side ? side_name(split.side) : level_name(split.level));
    if (split.factor != REST)
      text = format(arena, "%s=%" PRId64, text, split.factor);
  }
  EACH (stage, schedule.stages)
    text = format(arena, "%s %s=%d/%d", text, stage.shared ? "stage" : "keep", stage.value,
                  stage.loops);
  EACH (repack, schedule.repacks)
    text = format(arena, "%s repack=%d/%d", text, repack.value, repack.axis);
  if (schedule.ring > 1)
    text = format(arena, "%s ring=%d", text, schedule.ring);
  if (schedule.bulk)
    text = format(arena, "%s bulk", text);
  if (schedule.producer)
    text = format(arena, "%s producer", text);
  if (schedule.persistent)
    text = format(arena, "%s persistent=%d", text, schedule.persistent);
  if (schedule.resident)
    text = format(arena, "%s resident=%d", text, schedule.resident);
  if (schedule.teams > 1)
    text = format(arena, "%s teams=%d", text, schedule.teams);
  if (schedule.cached)
    text = format(arena, "%s cached", text);
  if (schedule.direct)
    text = format(arena, "%s direct", text);
  if (schedule.align.elements)
    text = format(arena, "%s align=%d/%d", text, schedule.align.access, schedule.align.elements);
  if (schedule.prefetch.distance)
    text = format(arena, "%s prefetch=%d/%d", text, schedule.prefetch.axis,
                  schedule.prefetch.distance);
  if (schedule.lookahead)
    text = format(arena, "%s lookahead", text);
  if (schedule.like.axis != schedule.like.model)
    text = format(arena, "%s like=%d/%d", text, schedule.like.axis, schedule.like.model);
  if (schedule.backwards)
    text = format(arena, "%s backwards", text);
  if (schedule.online)
    text = format(arena, schedule.step_loops ? "%s online=%d" : "%s online", text,
                  schedule.step_loops);
  if (schedule.tuck)
    text = format(arena, "%s tuck", text);
  if (schedule.streaming)
    text = format(arena, "%s streaming", text);
  return text + (*text == ' ');
}
