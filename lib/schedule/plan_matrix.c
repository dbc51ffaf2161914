/* The plan for sums of products on matrix units. Tiles, rings and cuts of the terms across the grid
 * are tried against a rough account of their time. A product with very few columns only streams its
 * other operand, which goes straight to registers. */
#include "kvector/kvector.h"
#include "schedule/matrix_time.h"

#include <math.h>

enum {
  FEW_COLUMNS = 16,
  CONVERTED_COLUMNS =
      64,               /* up to which converting in registers beats converting into local memory */
  STREAMED_BYTES = 256, /* of one row, that a subgroup asks for at once */
  STREAMING_SUBGROUPS = 8,
  CROWDED_SUBGROUPS = 256, /* that one core would run in all */
  NEIGHBOURS = 4,          /* along each side of a square of workgroups that fetch together */
  BAND_LENGTH = 1024,      /* at least, where the other operand comes from memory for each band */
  FEW_TILES = 4,
  MOST_TEAMS = 3,
  DEEP_RING = 4,
  LONG_LOOP = 48, /* steps */
};

/* The best so far, in order, as many as the survey's rank asks for. Earlier ones win near ties. */
typedef LIST(Tiling) Tilings;

static void consider(const Problem *p, Tiling t, Tilings *best) {
  t.cycles = matrix_time(p, t);
  if (isinf(t.cycles))
    return;
  if (best->count <= p->survey->rank)
    PUSH(p->kernel->arena, *best, (Tiling){.cycles = INFINITY});
  for (int i = best->count - 1; i >= 0 && t.cycles < 0.99 * best->at[i].cycles; i--) {
    if (i + 1 < best->count)
      best->at[i + 1] = best->at[i];
    best->at[i] = t;
  }
}

static bool is_persistent(const Problem *p, Tiling t) {
  return t.teams &&
         (tiles_of(p, t) > p->survey->machine->cores || !is_static(t) || p->has_dynamic_batches);
}

static void try_rings(const Problem *p, Tiling t, int64_t steps, Tilings *best) {
  bool has_loop = steps > 1 || p->terms.count > 1 || !p->terms.at[0].is_static;
  EACH (ring, has_loop ? INTS(4, 3, 2, 6) : INTS(1)) {
    t.ring = ring;
    if (ring <= 2 || !t.instruction->opaque)
      consider(p, t, best);
  }
}

/* Its ring takes all of a core's local memory, or leaves half to the next kernel. */
static void try_teams(const Problem *p, Tiling t, int64_t steps, Tilings *best) {
  double rounds = ceil(tiles_of(p, t) / p->survey->machine->cores);
  int64_t wanted = is_persistent(p, t) || !p->terms.at[0].is_static
                       ? MOST_SLOTS
                       : max_of(ceil_div(steps, t.parts), 2);
  for (; t.teams <= MOST_TEAMS && (double)t.teams <= rounds; t.teams++)
    for (int residents = rounds > 1 ? 1 : 2; residents; residents--) {
      t.ring = min_of(slots_that_fit(p, t, residents), min_of(wanted, MOST_SLOTS));
      bool is_tight = (residents > 1 && steps <= 8 * t.parts) || turns_results(p, t);
      if (t.ring >= min_of(wanted, DEEP_RING - is_tight))
        consider(p, t, best);
      if (t.ring == min_of(wanted, MOST_SLOTS))
        break;
    }
}

static void try_parts(const Problem *p, Tiling t, Tilings *best) {
  Range terms = p->terms.at[0];
  int64_t steps = ceil_div(terms.size, t.terms);
  bool can_split = p->only_products && terms.set == p->summed;
  EACH (parts, INTS(1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128)) {
    t.parts = parts;
    if (parts > 1 && (!can_split || 2 * parts > steps ||
                      tiles_of(p, t) > (t.teams ? 3.0 : 8.0) * p->survey->machine->cores))
      break;
    (t.teams ? try_teams : try_rings)(p, t, steps, best);
  }
}

static void try_terms(const Problem *p, Tiling t, Tilings *best) {
  int64_t needed = t.instruction->k;
  if (p->has_short_windows) {
    t.terms = ceil_div(p->terms.at[0].size, 2 * needed) * 2 * needed;
    try_parts(p, t, best);
    return;
  }
  EACH (range, p->terms)
    needed = max_of(needed, power_of_two_above(range.size));
  /* A row of a tile is a whole line of the cache, unless local memory is scarce. */
  bool is_scarce = t.left->gathers + t.right->gathers > 0;
  int64_t longest = t.instruction->opaque ? t.instruction->k * t.instruction->k / 2
                    : is_scarce           ? 128
                                          : 256;
  int64_t last = 0;
  EACH (bytes, INTS(longest, longest / 2)) {
    t.terms = min_of(needed, bytes / p->bytes);
    EACH (product, p->products)
      t.terms = max_of(t.terms, matrix_instruction(p->survey->machine, product.type, false)->k);
    if (t.terms != last)
      try_parts(p, t, best);
    last = t.terms;
  }
}

static void try_tiles(const Problem *p, const Flank *left, const Flank *right, Tilings *best) {
  /* Subgroups along rows and columns, and the rows of each. */
  static const int shapes[][3] = {{8, 1, 16}, {4, 1, 32}, {4, 1, 16}, {8, 1, 32}, {4, 2, 16},
                                  {2, 4, 64}, {2, 2, 64}, {2, 2, 32}, {2, 1, 16}, {1, 1, 16}};
  const Machine *machine = p->survey->machine;
  const MatrixInstruction *wide = matrix_instruction(machine, p->products.at[0].type, true);
  const MatrixInstruction *narrow = matrix_instruction(machine, p->products.at[0].type, false);
  for (int i = 0; i < COUNT(shapes); i++)
    EACH (columns, INTS(256, 192, 128, 96, 64, 32, 16, 8)) {
      bool is_wide = wide && shapes[i][0] * machine->subgroup_size % wide->threads == 0;
      Tiling t = {left,
                  right,
                  {shapes[i][0], shapes[i][1]},
                  {shapes[i][2], columns},
                  .instruction = is_wide ? wide : narrow};
      bool is_small = !wide || max_of(left->range.size, right->range.size) < wide->m;
      if ((is_wide || (is_small && columns <= 64)) && columns % narrow->n == 0 &&
          (columns > FRAGMENT_COLUMNS || !right->crosses) &&
          t.tile[0] % (2 * machine->subgroup_size / COLUMN_LANES) == 0)
        try_terms(p, t, best);
    }
}

/* The narrowest tile that needs no more of them than one of `most` columns. Tiles that lie side by
 * side stay on sectors of the results. */
static int64_t fitted_columns(const Problem *p, const Flank *right, int64_t most) {
  int64_t tiles = ceil_div(right->range.size, most);
  int64_t unit =
      tiles > 1 || !is_float(p->products.at[0].type) ? 2 * FRAGMENT_COLUMNS : FRAGMENT_COLUMNS;
  if (right->crosses || !right->range.is_static || tiles > FEW_TILES)
    return most;
  return min_of(ceil_div(right->range.size, tiles * unit) * unit, most);
}

static void try_tiles_with_producer(const Problem *p, const Flank *left, const Flank *right,
                                    Tilings *best) {
  /* Subgroups, and the rows of each. */
  static const int shapes[][2] = {{8, 16}, {4, 16}, {4, 32}, {12, 16}, {8, 32}};
  const MatrixInstruction *wide =
      matrix_instruction(p->survey->machine, p->products.at[0].type, true);
  for (int i = 0; i < COUNT(shapes); i++) {
    double fewest = INFINITY;
    EACH (most, INTS(8, 16, 32, 48, 64, 96, 128, 160, 192, 224, 256)) {
      int64_t columns = fitted_columns(p, right, most);
      Tiling t = {
          left, right, {shapes[i][0], 1}, {shapes[i][1], columns}, .teams = 1, .instruction = wide};
      /* A tile whose memory runs along its columns is cut into lines, which should be long. */
      bool has_lines = !right->crosses || columns % 64 == 0 || columns == 32 || columns == 16;
      if (!has_lines || (columns % 16 && !is_float(p->products.at[0].type)) ||
          (tile_of(t, 0) > wide->m && tile_of(t, 0) >= 2 * left->range.size))
        continue;
      /* Wide tiles that split lines of the cache pay only by filling a few waves better. */
      t.parts = 1;
      if (columns > 128 && columns % 64 && columns < right->range.size &&
          tiles_of(p, t) > 2.0 * p->survey->machine->cores)
        continue;
      if (tiles_along(right->range, columns) < fewest || columns == 16)
        try_terms(p, t, best);
      fewest = tiles_along(right->range, columns);
    }
  }
}

/* A producer has only copies to start, in loops that lie directly in the tile. A product that only
 * streams its weights does better without one, and starts on them while the last kernel runs. */
static bool suits_producer(const Problem *p) {
  const Machine *machine = p->survey->machine;
  const MatrixInstruction *wide = matrix_instruction(machine, p->products.at[0].type, true);
  const Flank *a = &p->flanks[0], *b = &p->flanks[1];
  return wide && machine_has(machine, HAS_BULK_COPY) && p->only_products && !p->has_loops &&
         a->gathers + b->gathers == 0 && max_of(a->range.size, b->range.size) >= wide->m &&
         min_of(a->range.size, b->range.size) > FEW_COLUMNS;
}

/* Results that pass through local memory cost a producer's ring a slot, which a long loop misses
 * more than it would the producer. Without one they take the ring's place. */
static Tiling with_deep_ring(const Problem *p, Tiling t) {
  Tiling together = t;
  together.teams = 0;
  together.ring = DEEP_RING;
  bool starves = t.teams && t.ring < DEEP_RING && turns_results(p, t) &&
                 p->terms.at[0].size >= LONG_LOOP * t.terms;
  return starves && isfinite(matrix_time(p, together)) ? together : t;
}

/* The schedule */

static void add(Problem *p, Range range, Level level, int64_t factor, MatrixSide side) {
  if (factor != 1)
    PUSH(p->kernel->arena, p->survey->plan.splits, (Split){range.axes, level, factor, side});
}

static void add_other_dims(Problem *p, AxisSet tiled, Level level) {
  for (int i = p->survey->dims.count - 1; i >= 0; i--) {
    const Dim *dim = p->survey->dims.at[i];
    if (!(dim->set & tiled) && dim->rest == level)
      add(p, (Range){.axes = dim->axes}, level, REST, NO_SIDE);
  }
}

static bool stays_in_cache(const Problem *p, const Flank *flank) {
  return (double)flank->range.size * flank->factors.count * (double)p->terms.at[0].size *
             p->bytes <=
         (double)p->survey->machine->cache_bytes / 4;
}

/* The tiles of a band along one side, which share a tile of the other: a divisor of their count, or
 * 1 if none is near the best. The cache serves neighbours at once if they ask for the same lines.
 */
static int64_t band_of(const Problem *p, Tiling t, int side) {
  const Flank *own = side ? t.right : t.left, *other = side ? t.left : t.right;
  double ratio = (double)(other->factors.count * tile_of(t, !side)) /
                 (double)(own->factors.count * tile_of(t, side));
  int64_t tiles = ceil_div(own->range.size, tile_of(t, side)),
          wanted = llround(NEIGHBOURS * ratio * sqrt(ratio));
  if (!stays_in_cache(p, other))
    wanted = max_of(wanted, BAND_LENGTH / tile_of(t, side));
  if (!own->range.is_static || tiles <= wanted)
    return own->range.is_static ? tiles : 1;
  for (int64_t apart = 0; apart <= wanted; apart++)
    EACH (band, INTS(wanted + apart, wanted - apart / 2))
      if (band > 1 && tiles % band == 0)
        return band;
  return 1;
}

static void add_outer_digits(Problem *p, Tiling t) {
  Range ranges[] = {t.left->range, t.right->range};
  AxisSet tiled = ranges[0].set | ranges[1].set;
  EACH (terms, p->terms)
    tiled |= terms.set;
  int64_t bands[] = {band_of(p, t, 0), band_of(p, t, 1)};
  /* The bands' own operand is read from memory once, so it should be the larger. If the columns'
   * stays in the cache, results are better written row by row. */
  bool stays = stays_in_cache(p, t.right);
  int banded = !stays &&
               ranges[1].size * t.right->factors.count > 2 * ranges[0].size * t.left->factors.count;
  banded ^= bands[banded] == 1 && bands[!banded] > 1 && ranges[banded].size > tile_of(t, banded) &&
            (!stays || p->terms.at[0].size > 4 * t.terms);
  add_other_dims(p, tiled, GRID);
  add(p, p->terms.at[0], GRID, t.parts, NO_SIDE);
  EACH (side, INTS(banded, !banded))
    add(p, ranges[side], ranges[side].in_loop ? SERIAL : GRID, REST, NO_SIDE);
  if (!ranges[0].in_loop && !ranges[1].in_loop)
    add(p, ranges[banded], GRID, bands[banded], NO_SIDE);
  add_other_dims(p, tiled, SERIAL);
  EACH (terms, p->terms)
    add(p, terms, SERIAL, REST, NO_SIDE);
}

static void write_tiling(Problem *p, Tiling t, int64_t summing_subgroups) {
  add_outer_digits(p, t);
  add(p, p->terms.at[0], SUBGROUP, summing_subgroups, NO_SIDE);
  add(p, t.right->range, SUBGROUP, t.subgroups[1], NO_SIDE);
  /* An instruction of several subgroups takes neighbouring rows from them. */
  bool is_wide = t.instruction && t.instruction->reads_local;
  int64_t rows = is_wide
                     ? t.instruction->m * p->survey->machine->subgroup_size / t.instruction->threads
                     : t.tile[0];
  add(p, t.left->range, REGISTER, t.tile[0] / rows, NO_SIDE);
  add(p, t.left->range, SUBGROUP, t.subgroups[0], NO_SIDE);
  add(p, t.left->range, REGISTER, rows, ROWS);
  add(p, t.right->range, REGISTER, t.tile[1], COLUMNS);
  EACH (terms, p->terms)
    add(p, terms, REGISTER, t.terms, NO_SIDE);
  for (int i = 0; stages_columns(t) && i < t.right->costly.count; i++)
    add_stage(p->survey, t.right->costly.at[i], 0, true);
  p->survey->plan.tuck = is_tucked(t);
  p->survey->plan.cached = caches_windows(t);
  p->survey->plan.producer = t.teams > 0;
  p->survey->plan.persistent = is_persistent(p, t);
  p->survey->plan.teams = (int)t.teams;
  p->survey->plan.ring = (int)t.ring;
  p->survey->plan.bulk = is_wide && t.ring > 1 && machine_has(p->survey->machine, HAS_BULK_COPY);
}

/* Rows that start anywhere, whose vectors are cut from aligned ones. */
static bool runs_shifted(const Problem *p, Op load, Range terms) {
  return !IS_NULL(load) && terms.axes.count == 1 && terms.size >= STREAMED_BYTES &&
         first_step(p->kernel, load, (int)terms.axes.at[0]) == 1 &&
         buffer_size(access_of(load).buffer) != DYNAMIC &&
         buffer_alignment(access_of(load).buffer) >= p->survey->machine->vector_bytes;
}

static bool plan_direct(Problem *p) {
  const Machine *machine = p->survey->machine;
  int many = p->flanks[1].range.size > p->flanks[0].range.size;
  Tiling t = {&p->flanks[many], &p->flanks[!many], {1, 1}, {16, 0}, .parts = 1};
  Range terms = p->terms.at[0];
  bool is_converted = t.left->gathers > 0 && p->products.count == 1;
  if (t.right->range.size > (is_converted ? CONVERTED_COLUMNS : FEW_COLUMNS) ||
      p->terms.count > 1 || t.left->is_repacked || p->products.count > 2 ||
      matrix_instruction(machine, p->products.at[0].type, false)->opaque)
    return false;
  /* Asynchronous copies stream better, but a small product would need a second kernel to use them.
   */
  if (t.left->gathers == 0 && p->survey->bytes > (double)machine->cache_bytes / 5)
    return false;
  int bytes = p->bytes;
  bool is_packed = false, is_shifted = false;
  for (int side = 0; side < 2; side++)
    EACH (factor, p->flanks[side].factors) {
      Op load = main_load(p->kernel, factor.value);
      bool is_aligned = runs_in_vectors(p, load, terms);
      if (!is_aligned && !runs_shifted(p, load, terms))
        return false;
      is_shifted |= !is_aligned;
      bytes = side == many ? (int)min_of(bytes, bytes_of(type_of(result(load, 0)))) : bytes;
      is_packed |= first_step(p->kernel, load, (int)LAST(terms.axes)) != 1;
    }
  t.tile[1] = ceil_div(t.right->range.size, FRAGMENT_COLUMNS) * FRAGMENT_COLUMNS;
  t.terms = min_of(STREAMED_BYTES / bytes, max_of(power_of_two_above(terms.size), 32));
  /* More columns are loaded again for twice the rows, in shorter steps and by fewer subgroups. Two
   * fragments of them already outweigh a tile of bytes, if there are rows to spare. */
  bool is_outweighed = bytes == 1 && !is_packed && t.tile[1] > FRAGMENT_COLUMNS &&
                       tiles_along(t.left->range, 2 * t.tile[0]) > 2 * machine->cores;
  int64_t more = max_of(power_of_two_above(ceil_div(t.tile[1], FEW_COLUMNS)), 1 + is_outweighed);
  t.tile[0] *= min_of(more, 2);
  t.terms = more > 1 ? min_of(t.terms, STREAMED_BYTES / more) : t.terms;
  double workgroups = p->batches * tiles_along(t.left->range, t.tile[0]);
  /* With one fragment of columns, twice the subgroups can hide the conversion of bytes. */
  int64_t finer = 1 + (bytes == 1 && !is_packed && !is_shifted && t.tile[1] == FRAGMENT_COLUMNS &&
                       t.terms == STREAMED_BYTES);
  t.terms /= finer;
  int64_t steps = ceil_div(terms.size, t.terms);
  int64_t subgroups =
      min_of(steps, STREAMING_SUBGROUPS * finer / max_of(more, 1 + (is_shifted && bytes == 1)));
  /* Where they would come in many waves, fewer of them take more steps before they meet. */
  while (subgroups > STREAMING_SUBGROUPS / 2 &&
         workgroups * (double)subgroups > (double)machine->cores * CROWDED_SUBGROUPS)
    subgroups = max_of(subgroups / 2, STREAMING_SUBGROUPS / 2);
  if (2 * workgroups < machine->cores && steps >= 8 * subgroups)
    t.parts = min_of((int64_t)(2 * machine->cores / workgroups), steps / subgroups / 2);
  write_tiling(p, t, subgroups);
  p->survey->plan.direct = true;
  return true;
}

bool plan_matrix(Survey *s) {
  Problem p;
  if (!s->machine->matrix_count || !read_problem(s, &p))
    return false;
  if (s->rank || !plan_direct(&p)) {
    /* Columns that lie side by side in the result come first, and so win ties. */
    Op store = heaviest_stream(s, true).op;
    int inner =
        IS_NULL(store) || first_step(s->kernel, store, (int)LAST(p.flanks[0].range.axes)) != 1;
    Tilings best = {};
    EACH (side, suits_producer(&p) ? INTS(inner, !inner) : (Ints){})
      try_tiles_with_producer(&p, &p.flanks[!side], &p.flanks[side], &best);
    EACH (side, best.count ? (Ints){} : INTS(inner, !inner))
      try_tiles(&p, &p.flanks[!side], &p.flanks[side], &best);
    if (best.count)
      write_tiling(&p, with_deep_ring(&p, LAST(best)), 1);
  }
  return s->plan.splits.count;
}
