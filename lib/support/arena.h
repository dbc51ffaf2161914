/* One pool for everything that a pass allocates, freed at once, and lists that grow in it. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Arena Arena;

Arena *arena_create();
void arena_destroy(Arena *arena);
/* Zeroed, and aligned for any type. */
void *arena_alloc(Arena *arena, size_t bytes);
[[gnu::format(printf, 2, 3)]] char *format(Arena *arena, const char *pattern, ...);
char *vformat(Arena *arena, const char *pattern, va_list arguments);

#define NEW(arena, T, count) ((T *)arena_alloc(arena, sizeof(T) * (size_t)(count)))
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A list is passed by value. Zeroed, it is empty. One that borrows its items has no capacity, so
 * the first PUSH copies them. */
#define LIST(T)                                                                                    \
  struct {                                                                                         \
    T *at;                                                                                         \
    int count, capacity;                                                                           \
  }

/* A list of the arguments, which lives until the enclosing block ends. */
#define LIST_OF(List, T, ...)                                                                      \
  ((List){(T[]){__VA_ARGS__}, (int)(sizeof((T[]){__VA_ARGS__}) / sizeof(T)), 0})
#define SLICE(list, first, length) ((typeof(list)){(list).at + (first), (length), 0})
#define LAST(list) ((list).at[(list).count - 1])

void *list_make_room(Arena *arena, void *items, int count, int *capacity, size_t item_bytes);

#define PUSH(arena, list, ...)                                                                     \
  do {                                                                                             \
    typeof(*(list).at) pushed_ = (__VA_ARGS__);                                                    \
    (list).at = (typeof((list).at))list_make_room(arena, (void *)(list).at, (list).count,          \
                                                  &(list).capacity, sizeof(pushed_));              \
    (list).at[(list).count++] = pushed_;                                                           \
  } while (0)

/* Evaluates `list` once. `break` and `continue` work, and INDEX(item) is the item's position. */
#define EACH(item, list)                                                                           \
  for (                                                                                            \
      struct {                                                                                     \
        typeof(list) all;                                                                          \
        int index;                                                                                 \
        bool go;                                                                                   \
      } item##_ = {(list), 0, true};                                                               \
      item##_.go && item##_.index < item##_.all.count; item##_.go = !item##_.go, item##_.index++)  \
    for (typeof(*item##_.all.at) item = item##_.all.at[item##_.index]; item##_.go;                 \
         item##_.go = false)
#define INDEX(item) (item##_.index)

#define EXTEND(arena, list, more)                                                                  \
  EACH (added, more)                                                                               \
  PUSH(arena, list, added)

typedef LIST(int64_t) Ints;
#define INTS(...) LIST_OF(Ints, int64_t, __VA_ARGS__)

/* The position of `wanted`, or -1. */
int ints_find(Ints list, int64_t wanted);

static inline int64_t min_of(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_of(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline bool is_power_of_two(int64_t a) { return a > 0 && (a & (a - 1)) == 0; }
int64_t gcd_of(int64_t a, int64_t b);
