/* Dense windows over many planes whose channels lie side by side, as in a depthwise convolution.
 * A thread has a patch of one plane, or of the few whose elements share a word, and reads its
 * windows in place. The threads of a workgroup have the same patch of neighbouring planes, across
 * the images of a batch too. So no lane idles, whatever the channels, and all have the same masks.
 */
#include "schedule/contraction/threads.h"

#include <math.h>

enum {
  MOST_TAPS = 64,
  SHORTEST_RUN = 64, /* bytes, of one pixel's channels */
  PLANE_THREADS = 64,
  LONGEST_SIDE = 8,
  MOST_RESULTS = 40,    /* of one thread */
  MOST_REGISTERS = 188, /* for its loads and sums, and those that each of its planes takes */
  PLANE_REGISTERS = 26,
  ROW_COST = 32, /* in instructions, fitted to an H100 */
  LOAD_COST = 6,
  SCATTERED_COST = 9,      /* of a load whose lanes are in different lines */
  TURNED_POINTS = 1 << 30, /* from which a kernel that transposes the weights pays */
  SMALL_SHARE = 64,        /* times whose bytes the kernel moves */
  RESIDENT_SHARE = 4,      /* one in so many of a core's threads has room for a patch */
};

/* Windows that overlap less, as with a stride or three taps to a side, wait for memory. */
constexpr double DENSE_GROWTH = 1.25;

typedef struct {
  const Contraction *c;
  const Sum *sum;
  Operand window;
  const Group *channels;
  Groups sides;
  Group planes; /* the channels, after the results' other dimensions */
} Windows;

typedef struct {
  int64_t planes, sides[2];
  double cost;
} Patch;

/* How many times as much `count` neighbours read as one. */
static double growth(const Windows *w, const Group *side, int64_t count) {
  int64_t step = walk_of(side, w->window).stride;
  double least = (double)count;
  EACH (taps, w->sum->loops) {
    int64_t tap = walk_of(taps, w->window).stride;
    if (tap && max_of(tap, step) < IRREGULAR) {
      int64_t span = ((count - 1) * step + (taps->size - 1) * tap) / gcd_of(step, tap) + 1;
      least = fmin(least, (double)span / (double)taps->size);
    }
  }
  return least;
}

static bool find_planes(Windows *w) {
  const Contraction *c = w->c;
  Arena *arena = c->survey->kernel->arena;
  for (int i = c->results.count - 1; i >= 0; i--) {
    const Group *group = c->results.at[i];
    Walk walk = walk_of(group, w->window);
    if (group->is_reduced || !group->is_static || !walk.stride)
      return false;
    if (growth(w, group, 2) <= DENSE_GROWTH) {
      PUSH(arena, w->sides, group);
      continue;
    }
    EXTEND(arena, w->planes.axes, group->axes);
    w->planes.set |= group->set;
    w->channels = group;
  }
  return w->sides.count == 2 && w->channels && walk_of(w->channels, w->window).stride == 1 &&
         w->channels->size * source_of(c, w->window).element_bytes >= SHORTEST_RUN;
}

/* Large patches must still fill the machine. */
static bool read_windows(Windows *w) {
  const Survey *s = w->c->survey;
  double results = s->points / (double)w->sum->size;
  if (w->c->is_revisited || w->sum->size > MOST_TAPS || w->sum->states > 1 ||
      w->c->bytes > WORD_BYTES ||
      RESIDENT_SHARE * results <
          (double)MOST_RESULTS * s->machine->cores * s->machine->threads_per_core)
    return false;
  EACH (taps, w->sum->loops)
    if (!taps->is_static)
      return false;
  int windows = 0;
  EACH (operand, w->sum->operands)
    if (operand.axes == w->sum->axes) {
      w->window = operand;
      windows++;
    }
  if (windows != 1 || !find_planes(w))
    return false;
  EACH (operand, w->sum->operands)
    if (operand.axes != w->sum->axes && !is_subset(operand.axes, w->sum->depth | w->channels->set))
      return false;
  return true;
}

bool gains_from_turning(const Contraction *c, Operand weights, const Group *channels) {
  return c->survey->points >= TURNED_POINTS && weights.distinct >= 1 &&
         walk_of(channels, weights).first > 2 &&
         source_of(c, weights).bytes * SMALL_SHARE < c->survey->bytes;
}

/* A thread then loads all of its windows before it waits for the transposition, which it has
 * registers for only if their elements are narrow. */
static bool is_turned(const Windows *w, Operand weights) {
  return source_of(w->c, w->window).element_bytes < WORD_BYTES &&
         gains_from_turning(w->c, weights, w->channels);
}

/* In instructions, for a whole plane. All of a thread's loads are in flight together. */
static double cost_of(const Windows *w, Patch patch) {
  double taps = (double)w->sum->size, planes = (double)patch.planes;
  double loads = taps, results = planes, patches = 1 / planes;
  EACH (side, w->sides) {
    int64_t count = patch.sides[INDEX(side)];
    if (count > side->size)
      return INFINITY;
    loads *= growth(w, side, count);
    results *= (double)count;
    patches *= (double)ceil_div(side->size, count);
  }
  double terms = results * taps * w->sum->cost;
  if (results > MOST_RESULTS || terms > UNROLLED_COST ||
      round(loads) + results + PLANE_REGISTERS * planes > MOST_REGISTERS)
    return INFINITY;
  double cost = ROW_COST * (double)patch.sides[0] + terms + results * w->c->finish_cost;
  EACH (operand, w->sum->operands) {
    bool is_window = operand.axes == w->sum->axes;
    bool is_scattered = walk_of(w->channels, operand).stride > 1 && !is_turned(w, operand);
    double each = is_scattered ? SCATTERED_COST * planes : LOAD_COST;
    cost += (is_window ? loads : taps) * (each + planes * operand.cost);
  }
  return patches * cost;
}

static Patch best_patch(const Windows *w) {
  int64_t in_word = gcd_of(walk_of(w->channels, w->window).alignment,
                           max_of(WORD_BYTES / source_of(w->c, w->window).element_bytes, 1));
  Patch best = {.cost = INFINITY};
  for (int64_t planes = gcd_of(in_word, w->channels->size); planes; planes /= 2)
    for (int64_t rows = 1; rows <= LONGEST_SIDE; rows++)
      for (int64_t columns = 1; columns <= LONGEST_SIDE; columns++) {
        Patch patch = {planes, .sides = {rows, columns}};
        patch.cost = cost_of(w, patch);
        best = patch.cost < best.cost ? patch : best;
      }
  return best;
}

static void write_patch(const Windows *w, Patch patch) {
  const Contraction *c = w->c;
  add_digit(c, &w->planes, GRID, REST);
  EACH (side, w->sides)
    add_open_digit(c, side, GRID, ceil_div(side->size, patch.sides[INDEX(side)]));
  for (int i = w->sum->loops.count - 1; i >= 0; i--)
    add_digit(c, w->sum->loops.at[i], REGISTER, w->sum->loops.at[i]->size);
  EACH (side, w->sides)
    add_digit(c, side, REGISTER, patch.sides[INDEX(side)]);
  add_digit(c, &w->planes, SUBGROUP, PLANE_THREADS);
  add_digit(c, &w->planes, REGISTER, patch.planes);
  c->survey->plan.tuck = true;
  EACH (operand, w->sum->operands)
    if (is_turned(w, operand))
      add_repack(c->survey, operand.op, w->channels->axes);
}

bool plan_windows_on_threads(const Contraction *c) {
  Windows w = {c, .sum = c->sums.at};
  Patch patch = read_windows(&w) ? best_patch(&w) : (Patch){.cost = INFINITY};
  if (isinf(patch.cost))
    return false;
  write_patch(&w, patch);
  if (!check_schedule(c->survey->kernel, c->survey->plan))
    return true;
  c->survey->plan = (Schedule){};
  return false;
}
