/* The plan for a chain on matrix units. Each subgroup has 16 rows, whose weights stay in the
 * registers where the scores were made. What is left to choose is the keys in a step, and who
 * works while another waits: a producer's readers, the halves of a workgroup, or small workgroups
 * that share a core. */
#include "kvector/kvector.h"
#include "schedule/chain.h"
#include "schedule/product.h"

#include <math.h>

enum {
  FEW_ROWS = 2,           /* that are multiplied at the speed of memory without matrix units */
  MATRIX_ROWS = 16,       /* of one subgroup */
  MATRIX_REGISTERS = 200, /* for a thread's scores, weights and sums */
  READER_REGISTERS = 208, /* for its sums and two steps' scores, beside a producer */
  BIAS_REGISTERS = 16,    /* that a loaded mask takes of those */
  HELD_WIDTH = 256,     /* of the sums; workgroups share out a wider head, and repeat the scores */
  PRODUCED_HEAD = 192,  /* of depth and width together, from which a producer pays */
  REPACKING_ROWS = 512, /* that read each key, from which a copy in aligned rows pays */
  FILLING_ROWS = 4096,  /* and one that only fills up the last sector of each row */
  MOST_PIECES = 48,     /* of a row, that threads copy one by one */
  BOX_GRAIN = 32,       /* elements: the copy engine is slow on shorter lines */
};

/* That matrix units sum in the time of one unit of op_cost. Measured on an H100. */
constexpr double TERMS_PER_OP = 6.5;

static void add_fragment(Chain *c, Side side, MatrixSide kind, int64_t factor) {
  PUSH(c->kernel->arena, c->s->plan.splits, (Split){side.axes, REGISTER, factor, kind});
}

/* The weights can stay in registers only where it is known which thread has which. */
static bool is_narrow_product(Chain *c, Op reduce) {
  Product product;
  return match_product(c->kernel, reduce, &product) && bits_of(product.type) == 16 &&
         !matrix_instruction(c->s->machine, product.type, false)->opaque;
}

static int cost_of_score(Chain *c) {
  int cost = 0;
  EACH_OP (op, c->kernel->body)
    if (op_axes(c->kernel, op) == value_axes(c->kernel, result(c->scores, 0)) &&
        !SAME(op, c->weighted.divider))
      cost += op_cost(c->kernel, op);
  return cost;
}

typedef struct {
  int64_t subgroups, keys, depth, width, ring;
  bool producer, persistent;
} MatrixTile;

/* Whether the scores meet a mask or a bias from memory. */
static bool loads_bias(const Chain *c) {
  AxisSet inner = c->depth->set | (c->width ? c->width->set : 0);
  EACH (stream, c->s->streams)
    if ((stream.axes & c->keys->set) && !(stream.axes & inner))
      return true;
  return false;
}

/* A producer's signals take a little local memory too. */
static bool fits(const Chain *c, MatrixTile t, int64_t local_bytes) {
  int64_t held = t.width / 2 + (c->width == c->depth ? t.depth / 4 : 0);
  int64_t of_rows = t.subgroups * MATRIX_ROWS * t.depth * (c->width ? 1 + t.persistent : t.ring);
  return (t.producer ? held + t.keys + BIAS_REGISTERS * loads_bias(c) <= READER_REGISTERS
                     : held + t.keys * 3 / 4 <= MATRIX_REGISTERS) &&
         2 * (t.ring * t.keys * (t.depth + t.width) + of_rows) + t.producer * SWIZZLE_PERIOD <=
             local_bytes;
}

/* With fewer keys, if that makes it fit or leaves a smaller tail. A band's two edges cut the fewest
 * steps if the keys divide the rows. */
static MatrixTile fitted(const Chain *c, MatrixTile t, bool shares_core) {
  while (t.keys > 16 && !fits(c, t, c->s->machine->local_bytes / (shares_core ? 2 : 1)))
    t.keys -= shares_core || (is_banded(c) && t.keys > 64) ? t.keys / 2 : 16;
  t.keys = ceil_div(ceil_div(c->keys->size, ceil_div(c->keys->size, t.keys)), 16) * 16;
  return t;
}

static int64_t aligned_bytes(const Chain *c, Op access, const Dim *dim) {
  return aligned_run(c->kernel, access, dim->axes) * bytes_of(type_of(access_of(access).value));
}

/* Whether a factor of a product is a plain copy in aligned vectors, or has now been asked to be. */
static bool make_box(Chain *c, Value value, Type type, const Dim *inner) {
  Op load = producer(value);
  if (!is_load(load) || !SAME(type_of(value), type))
    return false;
  bool has_keys = op_axes(c->kernel, load) & c->keys->set;
  int64_t run =
      max_of(aligned_bytes(c, load, inner), has_keys ? aligned_bytes(c, load, c->keys) : 0);
  bool ends_in_sector = has_keys && inner->size * bytes_of(type) % SECTOR_BYTES &&
                        c->rows.size >= FILLING_ROWS && !is_banded(c) &&
                        machine_has(c->s->machine, HAS_BULK_COPY) && c->width != c->depth;
  if (run >= c->s->machine->vector_bytes) {
    if (ends_in_sector && aligned_bytes(c, load, inner) == run)
      add_repack(c->s, load, inner->axes);
    return true;
  }
  /* Threads copy a few whole words well enough for what only a few tiles read. */
  if (run >= WORD_BYTES && inner->size * bytes_of(type) <= MOST_PIECES * run && is_banded(c))
    return false;
  if (c->rows.size < REPACKING_ROWS || c->keys->size < REPACKING_ROWS || c->width == c->depth)
    return false;
  add_repack(c->s, load, inner->axes);
  return true;
}

static bool make_factor_box(Chain *c, Op sum, bool of_rows, const Dim *inner) {
  Product product;
  match_product(c->kernel, sum, &product);
  int side = ((product.factors[0].axes & c->rows.set) != 0) != of_rows;
  return make_box(c, product.factors[side].value, product.type, inner);
}

/* Whether the keys and the values are boxes. */
static bool make_boxes(Chain *c) {
  if (!c->width)
    return true;
  bool of_keys = make_factor_box(c, c->scores, false, c->depth);
  return make_factor_box(c, c->weighted.sum, false, c->width) && of_keys;
}

static bool suits_producer(const Chain *c) {
  return c->width && c->width != c->depth && machine_has(c->s->machine, HAS_BULK_COPY) &&
         matrix_instruction(c->s->machine, float_type(c->kernel->cx, 16), true) &&
         min_of(c->depth->size, c->width->size) > BOX_GRAIN;
}

/* Starting a workgroup costs about a step. Persistent ones are spared that, but they take a
 * triangle's tiles in pairs, and may idle for long at the end. */
static bool gains_from_persistence(const Chain *c, MatrixTile t) {
  double rounds = tiles_of_rows(c, t.subgroups * MATRIX_ROWS) / c->s->machine->cores;
  double steps = (double)ceil_div(c->keys->size, t.keys);
  return rounds > 1 && (!is_triangular(c) ||
                        ceil(rounds / 2) * (steps + 1) < rounds * (steps / 2 + 1.7) + steps / 8);
}

static MatrixTile with_producer(const Chain *c, MatrixTile t) {
  int64_t local_bytes = c->s->machine->local_bytes;
  t.persistent = true;
  t.persistent = gains_from_persistence(c, t) && fits(c, t, local_bytes);
  MatrixTile deeper = t = fitted(c, t, false);
  deeper.ring++;
  return c->keys->size > t.keys && fits(c, deeper, local_bytes) ? deeper : t;
}

/* Large workgroups load each key for more rows. Where the scores' own work takes longer than their
 * products, several small ones on a core hide it better. A producer pays with long heads, and where
 * the next tile's loads are all that there is to overlap. */
static MatrixTile matrix_tile(Chain *c) {
  const Machine *machine = c->s->machine;
  MatrixTile t = {4, 256, 64, 0, .ring = 4};
  if (c->width)
    t = (MatrixTile){4, 128, ceil_div(c->depth->size, 16) * 16,
                     ceil_div(c->width->size, 16 * c->shares) * 16, .ring = 2};
  double tiles = tiles_of_rows(c, 8 * MATRIX_ROWS);
  bool is_large =
      c->rows.size > 64 && 2 * tiles * (double)ceil_div(c->keys->size, 2048) > machine->cores;
  bool has_one_step = c->keys->size <= t.keys && tiles > 2 * machine->cores;
  MatrixTile produced = {8, t.keys, .ring = 2, .producer = true};
  produced.depth = ceil_div(t.depth, BOX_GRAIN) * BOX_GRAIN;
  produced.width = ceil_div(t.width, BOX_GRAIN) * BOX_GRAIN;
  bool are_boxes = make_boxes(c);
  if (are_boxes && is_large && (produced.depth + produced.width >= PRODUCED_HEAD || has_one_step) &&
      suits_producer(c)) {
    /* The rows' own operand is loaded only once, which only a producer's few threads do slowly. */
    make_factor_box(c, c->scores, true, c->depth);
    return with_producer(c, produced);
  }
  bool is_busy = c->width && TERMS_PER_OP * cost_of_score(c) > (double)(t.depth + t.width);
  t.subgroups = is_large && !is_busy ? 8 : 4;
  /* Threads that fetch in small pieces have more to hide, which takes a third workgroup. */
  t.keys /= is_busy && !are_boxes ? 2 : 1;
  t = fitted(c, t, is_busy);
  /* With a third slot, the halves of the workgroup take turns. */
  MatrixTile turns = t;
  turns.ring = 3;
  return c->width && t.subgroups == 8 && c->keys->size > 2 * t.keys &&
                 fits(c, turns, machine->local_bytes)
             ? turns
             : t;
}

/* Merging the parts takes about as long as three steps. Where one workgroup for each core would
 * leave many idle, small ones come in pairs. */
static int64_t parts_on_matrices(const Chain *c, MatrixTile t) {
  int64_t rows = t.subgroups * MATRIX_ROWS, least = c->rows.size > MANY_ROWS ? 3 : 1;
  int64_t cores = c->s->machine->cores, steps = ceil_div(c->keys->size, t.keys);
  int64_t parts = parts_of_keys(c, rows, t.keys, (double)cores, least);
  if (t.subgroups == 4 && fits(c, t, c->s->machine->local_bytes / 2) &&
      (double)parts * tiles_of_rows(c, rows) < 0.8 * (double)cores)
    parts = parts_of_keys(c, rows, t.keys, 2.0 * (double)cores, least);
  return steps - ceil_div(steps, parts) > 3 ? parts : 1;
}

bool plan_on_matrices(Chain *c) {
  Schedule *plan = &c->s->plan;
  if (c->rows.size < (c->width ? FEW_ROWS + 1 : MATRIX_ROWS) || !is_narrow_product(c, c->scores) ||
      (c->width && !is_narrow_product(c, c->weighted.sum)))
    return false;
  c->shares = c->width && c->width != c->depth ? ceil_div(c->width->size, HELD_WIDTH) : 1;
  MatrixTile tile = matrix_tile(c);
  plan->ring = (int)tile.ring;
  plan->bulk = plan->producer = tile.producer;
  plan->persistent = tile.persistent;
  add_outer_digits(c, GRID, parts_on_matrices(c, tile));
  if (!c->width)
    add(c, side_of(c->depth), SERIAL, REST);
  add(c, c->rows, SUBGROUP, tile.subgroups);
  add_fragment(c, c->rows, ROWS, MATRIX_ROWS);
  add_fragment(c, side_of(c->keys), COLUMNS, tile.keys);
  if (c->width != c->depth)
    add(c, side_of(c->depth), REGISTER, tile.depth);
  if (c->width)
    add_fragment(c, side_of(c->width), COLUMNS, tile.width);
  return true;
}
