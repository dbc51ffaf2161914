/* The time of a tiling on matrix units. Without a producer, the workgroups that share a core hide
 * each other's waits. With one, a core has a single workgroup, whose steps take as long as the
 * slowest of their parts, and whose teams hide each other's epilogues. */
#include "schedule/matrix_time.h"

#include "kvector/kvector.h"

#include <math.h>

enum {
  MOST_SUMS = 128,       /* in one thread's registers */
  OTHER_REGISTERS = 32,  /* that it needs besides, and twice that for copies or other sums */
  MOST_GATHERS = 32,     /* that it makes in one step */
  RESERVED_BYTES = 1024, /* of a core's local memory, for each workgroup */
};

/* Fitted to an H100. Rates are in one cycle of one core. */
constexpr double WIDE_RATE = 2000;        /* products of 16-bit numbers */
constexpr double NARROW_RATE = 1100;      /* products of 16-bit numbers */
constexpr double DOUBLE_RATE = 480;       /* of f64, each counted as four of those */
constexpr double CACHE_RATE = 50;         /* bytes */
constexpr double LOCAL_RATE = 128;        /* bytes */
constexpr double MEMORY_RATE = 12.5;      /* bytes */
constexpr double STORE_RATE = 30;         /* bytes */
constexpr double REGISTER_FILL_RATE = 18; /* bytes, where there are no asynchronous copies */
constexpr double ARITHMETIC_RATE = 128;
constexpr double GATHER_RATE = 8;
constexpr double STRADDLING = 1.8; /* how much longer such rows take to fetch */
constexpr double LATENCY = 600;
constexpr double STEP_CYCLES = 100;
constexpr double SUBGROUP_CYCLES = 6;
constexpr double COPY_CYCLES = 6;
constexpr double MASK_CYCLES = 25;
constexpr double TERM_BYTE_CYCLES = 0.85;
constexpr double START_CYCLES = 600;
constexpr double LAUNCH_CYCLES = 2500;

/* What one workgroup has, and does in one step. */
typedef struct {
  double rows, columns, subgroups, threads;
  double depth, slot;     /* the bytes of a row's terms, and of all operands */
  double gathers;         /* elements that pass through registers */
  double masked, fetched; /* bytes of the slot, the second with waste counted */
} Load;

static Load load_of(const Problem *p, Tiling t) {
  Load l = {(double)tile_of(t, 0), (double)tile_of(t, 1), (double)(t.subgroups[0] * t.subgroups[1]),
            .depth = (double)(t.terms * p->bytes)};
  l.threads = l.subgroups * p->survey->machine->subgroup_size;
  l.slot = (t.left->factors.count * l.rows + t.right->factors.count * l.columns) * l.depth;
  l.gathers = (t.left->gathers * l.rows + t.right->gathers * l.columns) * (double)t.terms;
  l.masked = (t.left->is_masked * l.rows + t.right->is_masked * l.columns) * l.depth;
  l.fetched = l.slot + (STRADDLING - 1) *
                           (t.left->straddles * l.rows + t.right->straddles * l.columns) * l.depth;
  return l;
}

/* Workgroups whose threads both fetch and multiply */

static bool is_double(Tiling t) { return t.instruction->operand == MATRIX_F64; }

/* How many workgroups fit on a core at once. */
static double residents(const Problem *p, Tiling t, Load l) {
  const Machine *machine = p->survey->machine;
  double sums = (1 + (p->is_blocked && !t.instruction->opaque)) * (1 + is_double(t)) *
                p->products.count * l.rows * l.columns / l.threads;
  double rings = l.slot * (double)t.ring +
                 (t.instruction->reads_local
                      ? (t.left->factors.count + t.right->factors.count) * SWIZZLE_PERIOD
                      : 0),
         results = 2 * (l.rows + 8) * (l.columns + 8);
  double bytes = fmax(rings, results);
  /* Opaque operands are padded, one of their slots is the registers, and their sums leave through a
   * buffer of their own. */
  if (t.instruction->opaque)
    bytes = l.slot * (double)max_of(t.ring - 1, 1) *
                (1 + 16 / fmin(l.depth, 2 * fmin(l.rows, l.columns))) +
            4 * l.subgroups * t.instruction->m * t.instruction->n;
  bytes += 8.0 * l.columns * t.right->costly.count;
  bytes += p->only_products ? 0 : (double)machine->local_bytes / 8;
  /* Small opaque matrices are emulated ones, whose drivers take minutes over a large tile. */
  int most_sums = t.instruction->opaque ? t.instruction->m * t.instruction->n / 2 : MOST_SUMS;
  most_sums /= p->divides && p->products.count == 1 ? 2 : 1;
  if (sums > most_sums || l.threads > machine->max_threads ||
      l.gathers > (p->has_short_windows ? MOST_UNROLLED_TERMS : MOST_GATHERS) * l.threads)
    return 0;
  bool is_lean = t.instruction->reads_local && l.gathers + l.masked == 0 &&
                 p->products.count == 1 && p->only_products && !p->divides;
  return floor(fmin(((double)machine->local_bytes + RESERVED_BYTES) / (bytes + RESERVED_BYTES),
                    CORE_REGISTERS / (l.threads * (sums + OTHER_REGISTERS * (2 - is_lean)))));
}

/* A step's share of its core, and how long it takes with nothing else to hide its waits. */
typedef struct {
  double busy, alone;
} Step;

static Step step_of(const Problem *p, Tiling t, Load l, double resident) {
  bool is_wide = t.instruction->reads_local, is_deep = is_wide && t.ring >= 4;
  double shared = is_wide ? (double)t.tile[0] / t.instruction->m : 1;
  double reads =
      p->products.count * l.subgroups * l.depth * ((double)t.tile[0] + shared * (double)t.tile[1]);
  double multiply = p->products.count * l.rows * l.columns * l.depth / 2 /
                    (is_wide        ? WIDE_RATE
                     : is_double(t) ? DOUBLE_RATE
                                    : NARROW_RATE) *
                    fmax(p->survey->machine->schedulers / (l.subgroups * resident), 1);
  double fetch = l.fetched / (t.instruction->opaque ? REGISTER_FILL_RATE : CACHE_RATE),
         read = (reads + l.slot / 4) / LOCAL_RATE;
  double busy =
      fmax(fmax(multiply, fetch), read) + (multiply + fetch + read) / 16 + l.gathers / GATHER_RATE;
  busy += is_deep ? 0 : l.subgroups * SUBGROUP_CYCLES;
  double issue = l.slot / 16 / l.threads * COPY_CYCLES + l.depth * TERM_BYTE_CYCLES;
  double alone = is_deep ? fmax(busy, issue + STEP_CYCLES) + STEP_CYCLES / 4
                         : fmax(busy, multiply + issue) + STEP_CYCLES;
  alone += l.masked / 16 / l.threads * MASK_CYCLES;
  double ahead = l.gathers > 0 || t.instruction->opaque ? 1 : fmax((double)t.ring - 1 - is_deep, 1);
  return (Step){busy, fmax(alone, LATENCY / ahead)};
}

static double time_together(const Problem *p, Tiling t) {
  const Machine *machine = p->survey->machine;
  Load l = load_of(p, t);
  double across[] = {tiles_along(t.left->range, tile_of(t, 0)),
                     tiles_along(t.right->range, tile_of(t, 1))};
  double repeats =
      (t.left->range.in_loop ? across[0] : 1) * (t.right->range.in_loop ? across[1] : 1);
  double workgroups = p->batches * across[0] * across[1] * (double)t.parts / repeats;
  double per_core = ceil(workgroups / machine->cores), steps = 0;
  double resident = fmin(residents(p, t, l), per_core);
  if (resident < 1)
    return INFINITY;
  EACH (terms, p->terms)
    steps += tiles_along(terms, t.terms * t.parts) / p->terms.count;
  Step step = step_of(p, t, l, resident);
  double results = l.rows * l.columns, store = results * (t.parts > 1 ? 4 : 2) / STORE_RATE;
  double finish = t.parts > 1 ? 0 : results * p->finish_cost / ARITHMETIC_RATE;
  /* Workgroups on one core hide each other's waits, and part of their arithmetic. */
  double busy = per_core * (steps * step.busy + store + finish / 2);
  double waiting =
      ceil(per_core / resident) * (steps * step.alone + START_CYCLES + 2 * store + finish);
  double cycles = repeats * (fmax(busy, waiting) + fmin(busy, waiting) / 32);
  double memory = p->survey->bytes / (MEMORY_RATE * machine->cores);
  double partials = 8 * p->products.count * workgroups * results / (STORE_RATE * machine->cores);
  return fmax(cycles, memory) + fmin(cycles, memory) / 4 +
         (t.parts > 1 ? LAUNCH_CYCLES + partials : 0);
}

/* Workgroups with a producer */

/* Fitted likewise. Rates are in bytes, but for those of products and instructions. */
static const struct {
  double product_rate, local_rate, core_rate, cache_rate, churning_rate, power_rate, copy_rate,
      memory_rate, store_rate, partial_rate, arithmetic_rate;
  double step, instruction, latency, finish, finish_load, launch, crowding,
      missing_line; /* cycles */
  double straddling, alone, unhidden, refetched;
} FED = {.product_rate = 2130,
         .local_rate = 133,
         .core_rate = 90,
         .cache_rate = 72,
         .churning_rate = 56,
         .power_rate = 320,
         .copy_rate = 46,
         .memory_rate = 12,
         .store_rate = 32,
         .partial_rate = 10,
         .arithmetic_rate = 117,
         .step = 166,
         .instruction = 11,
         .latency = 490,
         .finish = 76,
         .finish_load = 20,
         .launch = 1300,
         .crowding = 600,
         .missing_line = 5,
         .straddling = 1,
         .alone = 1.6,
         .unhidden = 0.75,
         .refetched = 0.6};

enum {
  TURNING_COST = 4,    /* instructions, for a result that leaves through local memory */
  RUN_COST = 16,       /* and for each run of those */
  REALIGNING_COST = 2, /* for one that moves between lanes instead */
  REALIGNING_TERMS = 1024,
  CACHED_INSTRUCTIONS = 3000,
  CACHING_COLUMNS = 96,        /* up to which fetching each window again would take the longest */
  SPLIT_CACHING_COLUMNS = 160, /* the same, if its sectors are fetched in halves */
  CACHE_BYTES = 32 << 10,      /* of local memory that are then left to the first cache */

  MOST_READERS = 3,    /* sets of as many threads as the producer has */
  MOST_COPIES = 16,    /* of each of its threads in a step */
  STAGED_COLUMNS = 32, /* from which a thread has too many to work out their values itself */
};

bool stages_columns(Tiling t) {
  return t.right->costly.count && t.tile[1] >= STAGED_COLUMNS && t.instruction &&
         !t.instruction->opaque;
}

/* A maximum in which the others count a little: the norm of order 2 to the `order`. */
static double slowest(int order, int count, const double *times) {
  double sum = 0;
  for (int i = 0; i < count; i++) {
    double power = times[i];
    for (int j = 0; j < order; j++)
      power *= power;
    sum += power;
  }
  while (order--)
    sum = sqrt(sum);
  return sum;
}
#define SLOWEST(order, ...)                                                                        \
  slowest(order, COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

static bool has_awkward_results(const Problem *p, Tiling t) {
  return t.parts == 1 && p->narrow_results &&
         (!t.right->has_results || t.tile[1] % (2L * FRAGMENT_COLUMNS));
}

/* Teams move those between their lanes instead, where they can. That takes instructions from a
 * producer that copies windows, which only a long loop makes up for. */
bool turns_results(const Problem *p, Tiling t) {
  bool has_time =
      !t.left->has_windows || t.right->has_results || p->terms.at[0].size >= REALIGNING_TERMS;
  return has_awkward_results(p, t) && !(t.teams > 1 && t.right->has_rows && has_time &&
                                        t.tile[1] >= (int64_t)COLUMN_LANES * FRAGMENT_COLUMNS);
}

bool caches_windows(Tiling t) {
  return t.teams && t.left->has_windows &&
         tile_of(t, 1) <= (t.left->splits_sectors ? SPLIT_CACHING_COLUMNS : CACHING_COLUMNS);
}

int64_t slots_that_fit(const Problem *p, Tiling t, int residents) {
  Load l = load_of(p, t);
  double room =
      ((double)p->survey->machine->local_bytes + RESERVED_BYTES) / residents - RESERVED_BYTES;
  room -= caches_windows(t) && residents == 1 ? CACHE_BYTES : 0;
  /* Each set of signals is aligned like a ring. */
  room -= SWIZZLE_PERIOD * (1 + 2 * p->products.count);
  room -= (double)(stages_columns(t) * t.right->costly.count *
                   staged_ring_bytes(tile_of(t, 1), MOST_SLOTS));
  room -= turns_results(p, t)
              ? p->narrow_results * (2 * (l.rows + 8) * (l.columns + 8) + SWIZZLE_PERIOD)
              : 0;
  return (int64_t)(room / l.slot);
}

/* A division holds its divisors, and loads some of their results, beside the sums. */
static bool fits_with_producer(const Problem *p, Tiling t, Load l) {
  int64_t sets = (int64_t)l.threads * t.teams / PRODUCER_THREADS;
  double results = l.rows * l.columns / l.threads, sums = p->products.count * results;
  double finish = results * (p->divides + (p->divides ? 1 : 0.25) * p->finish_loads);
  double needed = sums + OTHER_REGISTERS + (t.parts == 1) * finish;
  bool has_copies = l.masked > 0 || stages_columns(t);
  return sets <= MOST_READERS && sums <= (sets < MOST_READERS ? 1.5 : 0.75) * MOST_SUMS &&
         needed <= (double)share_registers(sets, has_copies).reader &&
         l.masked <= MOST_COPIES * PRODUCER_THREADS * p->survey->machine->vector_bytes &&
         (t.teams == 1 || !turns_results(p, t));
}

/* The bytes of a flank in a step, leaving out what lies past its end. */
static double fetched_of(const Flank *flank, double tile, double depth) {
  return flank->factors.count * fmin(tile, (double)flank->range.size) * depth *
         (1 + FED.straddling * flank->straddles);
}

bool is_tucked(Tiling t) {
  bool has_tail = false;
  for (int side = 0; side < 2; side++) {
    const Flank *flank = side ? t.right : t.left;
    Range range = flank->range;
    if ((range.is_static && range.size % tile_of(t, side) == 0) || range.least < tile_of(t, side))
      continue;
    if (flank->crosses && (!range.is_static || range.size % FRAGMENT_COLUMNS))
      return false;
    has_tail = true;
  }
  return has_tail && t.teams;
}

/* The copy engine is slow to fill a box with zeros. */
static double missing_lines(const Flank *flank, int64_t tile, bool is_tucked) {
  if (flank->is_masked || (is_tucked && flank->range.least >= tile))
    return 0;
  if (!flank->range.is_static)
    return (double)(flank->factors.count * tile) / 2 / tiles_along(flank->range, tile);
  return (double)(flank->factors.count *
                  (ceil_div(flank->range.size, tile) * tile - flank->range.size));
}

static double step_with_producer(const Problem *p, Tiling t, Load l, double steps) {
  double cores = p->survey->machine->cores, depth = l.depth,
         products = (double)p->products.count / p->terms.count;
  double busy = fmin(tiles_of(p, t) / cores, 1),
         rate = p->survey->bytes > 2.0 * (double)p->survey->machine->cache_bytes ? FED.churning_rate
                                                                                 : FED.cache_rate;
  rate = fmin(FED.core_rate, rate / busy);
  double fetched =
      (fetched_of(t.left, l.rows, depth) + fetched_of(t.right, l.columns, depth)) / p->terms.count;
  double missing = (missing_lines(t.left, tile_of(t, 0), is_tucked(t)) +
                    missing_lines(t.right, tile_of(t, 1), is_tucked(t))) *
                   depth / SWIZZLE_BYTES;
  /* Fetching takes power, and so slows the clock even where it is hidden. */
  return busy * fetched / FED.power_rate +
         SLOWEST(3, products * l.rows * l.columns * depth / 2 / FED.product_rate,
                 products * l.rows * (1 + l.columns / t.instruction->m) * depth / FED.local_rate,
                 fetched / rate, missing * FED.missing_line, l.masked / FED.copy_rate,
                 steps > (double)t.ring ? FED.latency / (double)max_of(t.ring - 2, 1) : 0,
                 FED.step + FED.instruction * depth / 32);
}

static double time_with_producer(const Problem *p, Tiling t) {
  Load l = load_of(p, t);
  if (!fits_with_producer(p, t, l))
    return INFINITY;
  double cores = p->survey->machine->cores, rounds = ceil(tiles_of(p, t) / cores), steps = 0;
  EACH (terms, p->terms)
    steps += tiles_along(terms, t.terms * t.parts);
  double loop = steps * step_with_producer(p, t, l, rounds * steps);
  double all =
      p->batches * (double)t.left->range.size * (double)t.right->range.size * (double)t.parts;
  double bytes = all * (t.parts > 1 ? 4 * p->products.count : p->finish_bytes);
  double turning = turns_results(p, t)         ? TURNING_COST + (double)RUN_COST / p->result_run
                   : has_awkward_results(p, t) ? REALIGNING_COST + 2 * (p->result_run == 1)
                                               : 0;
  double work =
      t.parts > 1 ? 0 : l.rows * l.columns * (p->finish_cost + 1 + turning) / FED.arithmetic_rate;
  double finish =
      FED.finish +
      (t.parts == 1 && p->finish_loads) * FED.finish_load * l.rows * l.columns / l.threads +
      SLOWEST(1, work * (l.threads == PRODUCER_THREADS ? FED.alone : 1),
              bytes / tiles_of(p, t) / FED.store_rate);
  double next = t.teams == 1
                    ? loop + finish
                    : SLOWEST(3, loop + FED.unhidden * work, (loop + finish) / (double)t.teams);
  /* An epilogue is straight code. A long one is fetched again for each tile, which shows once the
   * products no longer hide it. */
  if (l.rows * l.columns / l.threads * p->finish_cost > CACHED_INSTRUCTIONS)
    next += fmax(work - loop / 2, 0) * FED.refetched;
  /* Memory is slower where tiles share its lines. */
  bool splits_lines =
      t.tile[1] < t.right->range.size && t.tile[1] * 2 % p->survey->machine->line_bytes;
  double memory = (p->survey->bytes + splits_lines * bytes / 6) / FED.memory_rate / cores;
  /* The next kernel can start early only if there is room for it. */
  bool crowds = l.threads * (double)t.teams > PRODUCER_THREADS || t.ring > slots_that_fit(p, t, 2);
  return SLOWEST(2, loop + finish + (rounds - 1) * next, memory) +
         (t.parts > 1 ? FED.launch + bytes / FED.partial_rate / cores : 0) + crowds * FED.crowding;
}

double tiles_of(const Problem *p, Tiling t) {
  return p->batches * tiles_along(t.left->range, tile_of(t, 0)) *
         tiles_along(t.right->range, tile_of(t, 1)) * (double)t.parts;
}

/* Sizes around a guess, so that no tiling wins by filling one wave exactly. */
static double time_for_any_size(const Problem *p, Tiling t) {
  static const double shares[] = {0.45, 0.8, 1.3};
  Flank flanks[] = {*t.left, *t.right};
  int64_t likely[] = {t.left->range.size, t.right->range.size};
  t.left = &flanks[0];
  t.right = &flanks[1];
  double product = 1;
  for (int i = 0; i < COUNT(shares); i++) {
    for (int side = 0; side < 2; side++)
      if (!flanks[side].range.is_static)
        flanks[side].range.size = (int64_t)ceil(shares[i] * (double)likely[side]);
    product *= time_with_producer(p, t);
  }
  return cbrt(product);
}

double matrix_time(const Problem *p, Tiling t) {
  return !t.teams       ? time_together(p, t)
         : is_static(t) ? time_with_producer(p, t)
                        : time_for_any_size(p, t);
}
