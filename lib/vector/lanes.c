/* Making a vector from lanes of others, with few shuffles. */
#include "vector/distribute.h"

enum { SEGMENT_BYTES = 16 }; /* within which every CPU interleaves lanes in one instruction */

static int64_t segment_of(Type type) {
  return min_of(SEGMENT_BYTES / bytes_of(type), lanes_of(type));
}

/* One step of a transposition, which keeps the lower or the upper half of what two rows hold. Whole
 * segments change places with those `size` lanes away. Within a segment, lanes are interleaved. */
static Value exchange_blocks(Distributor *d, Value x, Value y, int64_t size, bool upper) {
  Recipe recipe = {"exchange", x.ptr, y.ptr, size, upper};
  Value known = recall_made(d, recipe);
  if (!IS_NULL(known))
    return known;
  int64_t count = lanes_of(type_of(x)), segment = segment_of(type_of(x));
  Ints mask = {};
  for (int64_t lane = 0; lane < count; lane++)
    PUSH(d->arena, mask,
         size >= segment ? (lane & size ? count + lane - size : lane) + (upper ? size : 0)
                         : lane % 2 * count + lane - lane % segment +
                               (lane % segment + (upper ? segment : 0)) / 2);
  return keep_made(d, recipe, shuffle_lanes(&d->b, x, y, mask));
}

/* The other columns of the same rows reuse most of these steps. With fewer rows than lanes, the
 * steps leave several columns side by side. */
static Value column_of(Distributor *d, const Lane *lanes, int64_t count) {
  Type type = type_of(lanes[0].of);
  int64_t lane = lanes[0].lane, in_segment = max_of(segment_of(type) / count, 1);
  Value rows[count];
  for (int64_t i = 0; i < count; i++)
    rows[i] = lanes[i].of;
  for (int64_t size = count / 2; size; size /= 2)
    for (int64_t i = 0; i < size; i++)
      rows[i] = exchange_blocks(d, rows[i], rows[i + size], size, lane & (size * in_segment));
  Ints column = {};
  for (int64_t i = 0; i < count; i++)
    PUSH(d->arena, column, lane - lane % (count * in_segment) + lane % in_segment * count + i);
  return shuffle_lanes(&d->b, rows[0], rows[0], column);
}

/* Takes what `source` gives into `partial`, or pairs it with `partial` if that is a source too. */
static Value blend(Distributor *d, Value partial, bool is_source, Value source, const Lane *lanes,
                   int64_t count) {
  Ints mask = {};
  for (int64_t i = 0; i < count; i++) {
    int64_t kept = !is_source ? i : SAME(lanes[i].of, partial) ? lanes[i].lane : -1;
    bool is_taken = SAME(lanes[i].of, source) && !SAME(source, partial);
    PUSH(d->arena, mask, is_taken ? lanes_of(type_of(source)) + lanes[i].lane : kept);
  }
  return shuffle_lanes(&d->b, partial, source, mask);
}

Value gather_lanes(Distributor *d, const Lane *lanes, int64_t count) {
  Type type = type_of(lanes[0].of);
  Values sources = {};
  bool same_type = true, same_lane = true;
  for (int64_t i = 0; i < count; i++) {
    bool is_new = true;
    EACH (source, sources)
      is_new &= !SAME(source, lanes[i].of);
    if (is_new)
      PUSH(d->arena, sources, lanes[i].of);
    same_type &= SAME(type_of(lanes[i].of), type);
    same_lane &= lanes[i].lane == lanes[0].lane;
  }
  if (sources.count == 1 && same_lane)
    return widened(d, lane_in(d, lanes[0].of, lanes[0].lane), count);
  if (is_vector(type) && same_type && sources.count <= 2)
    return blend(d, sources.at[0], true, LAST(sources), lanes, count);
  /* Where a thread's vectors are only registers side by side, moving lanes is free. */
  bool shuffles = same_type && d->machine->max_threads == 1;
  if (shuffles && sources.count == count && same_lane && count <= lanes_of(type) &&
      is_power_of_two(count) && is_power_of_two(lanes_of(type)))
    return column_of(d, lanes, count);
  if (!shuffles || lanes_of(type) != count) {
    Values scalars = {};
    for (int64_t i = 0; i < count; i++)
      PUSH(d->arena, scalars, lane_in(d, lanes[i].of, lanes[i].lane));
    return vector_of(&d->b, scalars);
  }
  Value partial = sources.at[0];
  for (int i = 1; i < sources.count; i++)
    partial = blend(d, partial, i == 1, sources.at[i], lanes, count);
  return partial;
}
