/* A `coop_mma` becomes one thread's part in the machine's matrix instructions.
 *
 * A subgroup's instruction adds a 16x8 block, from operands in registers. These are blocks of 8
 * rows by 16 bytes of terms, of which each lane holds one word; `matrix_load` fetches up to four
 * from local memory. A lane's two words of a row are the halves of one f64. The instruction of
 * several subgroups reads local memory itself, takes all of a tile's terms in one op, and runs on
 * until it is awaited. */
#include "schedule/product.h"
#include "vector/matrix/multiplier.h"

enum { BLOCK_BYTES = 16, BLOCK_ROWS = 8 };

static AxisSet digits_of(Distributor *d, Expr expr) {
  AxisSet digits = 0;
  EACH_AXIS (digit, tile_axes(d->old))
    digits |= expr_depends_on(expr, d->old->axes.at[digit].variable) ? axis_bit(digit) : 0;
  return digits;
}

static Multiplier read_product(Distributor *d, Op op) {
  Multiplier m = {d, op, .digits = tile_digits(type_of(result(op, 0))),
                  .element = element_of(type_of(operand(op, 1)))};
  AxisSet digits[2];
  for (int i = 0; i < 2; i++) {
    Side *side = &m.sides[i];
    side->old = operand(op, 1 + 2 * i);
    side->at = read_expr(d->old->algebra, operand(op, 2 + 2 * i));
    side->line = ints_of(d->arena, op, "lines").at[i];
    digits[i] = digits_of(d, side->at) | tile_digits(type_of(side->old));
  }
  m.terms = named_axes(op) & digits[0];
  m.block = BLOCK_BYTES / bytes_of(m.element);
  m.steps = (int)(tile_size(d->old, m.terms) / (2 * m.block));
  for (int i = 0; i < 2; i++) {
    Side *side = &m.sides[i];
    side->outer = digits[i] & ~digits[1 - i] & m.digits;
    side->within = side->outer & (axes_at(d->old, LANE) | d->vectors);
    AxisSet registers = side->outer & d->registers;
    side->pair = registers ? 63 - __builtin_clzll(registers) : -1;
  }
  return m;
}

static Expr replace_digits(Distributor *d, Expr expr, AxisSet digits, Expr position) {
  return expr_replace(expr, variables_of(d->old, digits),
                      expr_delinearize(position, extents_of(d->old, digits)));
}

Expr operand_offset(Multiplier *m, const Side *side, const Point *point, Expr outer, Expr term) {
  Expr at = replace_digits(m->d, side->at, m->terms, term);
  at = replace_digits(m->d, at, side->within, expr_modulo(outer, BLOCK_ROWS));
  if (side->pair >= 0)
    at = replace_digits(m->d, at, axis_bit(side->pair),
                        expr_plus(expr_over(outer, BLOCK_ROWS), point->at[side->pair]));
  return expr_at_piece(m->d, at, m->digits, point);
}

int64_t distance_to(Multiplier *m, const Side *side, int64_t outer, int64_t term) {
  Algebra *algebra = m->d->old->algebra;
  Point origin = {};
  Expr zero = expr_constant(algebra, 0);
  Expr far =
      operand_offset(m, side, &origin, expr_constant(algebra, outer), expr_constant(algebra, term));
  return expr_offset(expr_sub(far, operand_offset(m, side, &origin, zero, zero))) *
         bytes_of(m->element);
}

bool is_transposed(Multiplier *m, const Side *side) {
  return distance_to(m, side, 0, 1) != bytes_of(m->element);
}

Value local_offset(Distributor *d, Expr offset) {
  return write_offset(&d->writer, &d->b, offset, d->writer.narrowest);
}

/* The words that load_blocks gives, for elements that are too wide for `matrix_load`. */
static Value load_doubles(Multiplier *m, const Side *side, Point point, int step, int count) {
  Distributor *d = m->d;
  Expr lane = expr_modulo(d->thread, d->machine->subgroup_size);
  Expr term = expr_plus(expr_modulo(lane, COLUMN_LANES), 2L * step * m->block);
  Values doubles = {};
  while (2 * doubles.count < count) {
    Expr outer = expr_plus(expr_over(lane, COLUMN_LANES), (int64_t)doubles.count * BLOCK_ROWS);
    Expr at = operand_offset(m, side, &point, outer, term);
    Recipe recipe = {m->op.ptr, side->old.ptr, at, 0, 0};
    Value known = recall_made(d, recipe);
    PUSH(d->arena, doubles,
         !IS_NULL(known) ? known
                         : keep_made(d, recipe,
                                     load_lanes(d, share_of(d, side->old).pieces.at[0],
                                                swizzled(at, side->line, bytes_of(m->element)),
                                                expr_constant(at->algebra, 1), 1)));
  }
  Value words = as_vector_of(d, vector_of(&d->b, doubles), int_type(d->b.cx, 32));
  return side == m->sides ? shuffle_lanes(&d->b, words, words, INTS(0, 2, 1, 3)) : words;
}

/* Two blocks along the terms, of one or two neighbouring blocks of rows, in the order in which the
 * instruction takes them. Each lane points at one row of one block. */
static Value load_blocks(Multiplier *m, const Side *side, Point point, int step, int count) {
  Distributor *d = m->d;
  if (bytes_of(m->element) > WORD_BYTES)
    return load_doubles(m, side, point, step, count);
  Expr row = expr_modulo(d->thread, BLOCK_ROWS);
  Expr first = expr_modulo(expr_over(d->thread, BLOCK_ROWS), 2);
  Expr second = expr_modulo(expr_over(d->thread, 2L * BLOCK_ROWS), count / 2);
  bool is_left = side == m->sides, transposed = is_transposed(m, side);
  Expr outer = expr_times(is_left ? first : second, BLOCK_ROWS);
  Expr term = expr_times(expr_plus(is_left ? second : first, 2L * step), m->block);
  Expr at = operand_offset(m, side, &point, transposed ? outer : expr_add(outer, row),
                           transposed ? expr_add(term, row) : term);
  Recipe recipe = {m->op.ptr, side->old.ptr, at, count, transposed};
  Value known = recall_made(d, recipe);
  if (!IS_NULL(known))
    return known;
  Op load =
      BUILD(&d->b, KVECTOR_MATRIX_LOAD,
            .operands = VALUES(share_of(d, side->old).pieces.at[0],
                               local_offset(d, swizzled(at, side->line, bytes_of(m->element)))),
            .results = TYPES(vector_type(count, int_type(d->b.cx, 32))),
            .attrs = ATTRS({"transposed", transposed ? unit_attr(d->b.cx) : (Attr){nullptr}}));
  return keep_made(d, recipe, result(load, 0));
}

/* This lane's word of one block of a tile: its terms count through its registers and vectors. */
static Value word_in_tile(Multiplier *m, const Side *side, Point point, int block) {
  Distributor *d = m->d;
  Share share = share_of(d, side->old);
  int words = (int)lane_count(d, share.digits) * bytes_of(m->element) / WORD_BYTES;
  Point term = point_at(d, m->terms, block / words);
  EACH_AXIS (digit, m->terms)
    point.at[digit] = term.at[digit];
  Value piece = share.pieces.at[piece_at(d, share.digits, &point)];
  Recipe recipe = {"words", piece.ptr, nullptr, 0, 0};
  Value cast = recall_made(d, recipe);
  if (IS_NULL(cast))
    cast = keep_made(d, recipe, as_vector_of(d, piece, int_type(d->b.cx, 32)));
  return lane_in(d, cast, block % words);
}

static void add_left_words(Multiplier *m, Point point, int step, Values *words) {
  const Side *left = &m->sides[0];
  Value loaded = left->line ? load_blocks(m, left, point, step, 4) : NO_VALUE;
  for (int i = 0; i < 4; i++) {
    point.at[left->pair] = (int16_t)(i % 2);
    PUSH(m->d->arena, *words,
         left->line ? lane_in(m->d, loaded, i) : word_in_tile(m, left, point, 2 * step + i / 2));
  }
}

static Value right_words(Multiplier *m, Point point, int step) {
  const Side *right = &m->sides[1];
  if (!right->line)
    return vector_of(&m->d->b, VALUES(word_in_tile(m, right, point, 2 * step),
                                      word_in_tile(m, right, point, 2 * step + 1)));
  bool in_pairs = right->pair >= 0 && size_of(m->d->old, right->pair) % 2 == 0;
  int odd = in_pairs ? point.at[right->pair] % 2 : 0;
  if (odd)
    point.at[right->pair]--;
  Value loaded = load_blocks(m, right, point, step, in_pairs ? 4 : 2);
  return vector_of(&m->d->b,
                   VALUES(lane_in(m->d, loaded, 2L * odd), lane_in(m->d, loaded, 2L * odd + 1)));
}

/* Adds to the sums of `blocks` blocks of columns from `point` on. */
static Op add_product(Multiplier *m, Point point, int64_t blocks, Values operands, bool from_zero) {
  Distributor *d = m->d;
  Ints pieces = {};
  Types types = {};
  for (int64_t block = 0; block < blocks; block++) {
    for (int half = 0; half < 2; half++) {
      point.at[m->sides[0].pair] = (int16_t)half;
      PUSH(d->arena, pieces, piece_at(d, m->digits, &point));
      PUSH(d->arena, types, type_of(m->sums.at[0]));
      if (!from_zero)
        PUSH(d->arena, operands, m->sums.at[LAST(pieces)]);
    }
    if (blocks > 1)
      point.at[m->sides[1].pair]++;
  }
  Op mma = BUILD(&d->b, KVECTOR_MMA, .operands = operands, .results = types,
                 .attrs = ATTRS({"element", mlirTypeAttrGet(m->element)}));
  EACH (piece, pieces)
    m->sums.at[piece] = result(mma, INDEX(piece));
  return mma;
}

static void multiply_in_subgroups(Multiplier *m) {
  Distributor *d = m->d;
  AxisSet blocks = m->digits & ~axis_bit(m->sides[0].pair);
  Value none = local_offset(d, expr_constant(d->old->algebra, 0));
  for (int step = 0; step < m->steps; step++)
    for (int i = 0; i < piece_count(d, blocks); i++) {
      Point point = point_at(d, blocks, i);
      Values left = {};
      add_left_words(m, point, step, &left);
      Op mma = add_product(m, point, 1,
                           VALUES(vector_of(&d->b, left), none, right_words(m, point, step), none),
                           false);
      if (matrix_instruction(d->machine, m->element, false)->m == BLOCK_ROWS)
        set_attr(mma, "halves", unit_attr(d->b.cx));
    }
}

/* The bytes in a line, the bytes between lines of one term (0 unless it is transposed), and where
 * each step starts. */
static Attr layout_attr(Multiplier *m, const Side *side) {
  Ints layout = {};
  PUSH(m->d->arena, layout, side->line);
  PUSH(m->d->arena, layout, is_transposed(m, side) ? side->line * m->steps * 2 * m->block : 0);
  for (int step = 0; step < m->steps; step++)
    PUSH(m->d->arena, layout, distance_to(m, side, 0, 2L * step * m->block));
  return ints_attr(m->d->b.cx, layout);
}

static void add_wide_operand(Multiplier *m, const Side *side, Point point, Values *operands) {
  Distributor *d = m->d;
  Expr zero = expr_constant(d->old->algebra, 0), at = zero;
  Values words = {};
  for (int step = 0; !side->line && step < m->steps; step++)
    add_left_words(m, point, step, &words);
  if (side->line) {
    int64_t subgroups = int_of(m->op, "threads", 0) / d->machine->subgroup_size;
    at = expr_replace(operand_offset(m, side, &point, zero, zero),
                      EXPRS(d->kernel->axes.at[1].variable, d->subgroup),
                      EXPRS(zero, expr_times(expr_over(d->subgroup, subgroups), subgroups)));
  }
  PUSH(d->arena, *operands,
       side->line ? share_of(d, side->old).pieces.at[0] : vector_of(&d->b, words));
  PUSH(d->arena, *operands, local_offset(d, at));
}

static void multiply_from_local(Multiplier *m) {
  Distributor *d = m->d;
  const Side *left = &m->sides[0], *right = &m->sides[1];
  AxisSet own = right->pair >= 0 ? axis_bit(right->pair) : 0;
  AxisSet chains = m->digits & ~axis_bit(left->pair) & ~own;
  Op mma = NO_OP;
  for (int i = 0; i < piece_count(d, chains); i++) {
    Point point = point_at(d, chains, i);
    Values operands = {};
    add_wide_operand(m, left, point, &operands);
    add_wide_operand(m, right, point, &operands);
    mma = add_product(m, point, tile_size(d->old, own), operands, starts_from_zero(m->op));
    if (left->line)
      set_attr(mma, "left", layout_attr(m, left));
    set_attr(mma, "right", layout_attr(m, right));
    /* A second fence would end the group early. Running sums need none: nothing else wrote them. */
    if (i && left->line && has_attr(m->op, "async") && IS_NULL(producer(operand(m->op, 0))))
      set_attr(mma, "continues", unit_attr(d->b.cx));
  }
  set_attr(mma, "commits", unit_attr(d->b.cx));
  if (!has_attr(m->op, "async"))
    m->sums = results_of(d->arena, kvector_await(&d->b, m->sums, 0));
}

/* kopt-coop-matrix makes only such products, but one may also be written by hand. */
static bool fits_machine(const Multiplier *m) {
  Kernel *old = m->d->old;
  const Side *left = &m->sides[0], *right = &m->sides[1];
  bool is_wide = int_of(m->op, "threads", 0) > m->d->machine->subgroup_size;
  const MatrixInstruction *instruction = matrix_instruction(m->d->machine, m->element, is_wide);
  if (!instruction || instruction->threads != int_of(m->op, "threads", 0) || left->pair < 0 ||
      tile_size(old, m->terms) % instruction->k || lane_count(m->d, right->within) != 2 ||
      tile_size(old, right->within) != FRAGMENT_COLUMNS ||
      tile_size(old, left->within) * COLUMN_LANES != m->d->machine->subgroup_size)
    return false;
  AxisSet subgroups = axes_at(old, SUBGROUP);
  if (instruction->opaque)
    return left->line && right->line &&
           tile_size(old, left->outer & ~subgroups) % instruction->m == 0 &&
           tile_size(old, right->outer & ~subgroups) % instruction->n == 0;
  for (const Side *side = left; side <= right; side++)
    if (side->line ? side->line < 2L * BLOCK_BYTES
                   : !is_subset(m->terms, tile_digits(type_of(side->old))) ||
                         lane_count(m->d, m->terms) % max_of(WORD_BYTES / bytes_of(m->element), 2))
      return false;
  return size_of(old, left->pair) == 2 && (right->line || !is_wide);
}

void distribute_product(Distributor *d, Op op) {
  Multiplier m = read_product(d, op);
  EXTEND(d->arena, m.sums, share_of(d, operand(op, 0)).pieces);
  if (!fits_machine(&m))
    fail(d->b.cx, location_of(op), "this product fits no matrix instruction of %s",
         d->machine->name);
  else if (has_opaque_matrices(d->machine))
    multiply_opaquely(&m);
  else if (int_of(op, "threads", 0) > d->machine->subgroup_size)
    multiply_from_local(&m);
  else
    multiply_in_subgroups(&m);
  set_share(d, result(op, 0), m.sums);
}

static void collect_running(Distributor *d, Op await, Values pieces) {
  EACH (mma, collect(d->arena, d->old->op, KVECTOR_COOP_MMA))
    if (int_of(mma, "running", -1) == int_of(await, "running", -2) && result_count(await) == 1 &&
        SAME(type_of(result(mma, 0)), type_of(result(await, 0)))) {
      Multiplier m = read_product(d, mma);
      m.sums = pieces;
      collect_opaque_sums(&m);
      return;
    }
}

void distribute_await(Distributor *d, Op op) {
  Values pieces = {};
  EACH (tile, operands_of(d->arena, op))
    EXTEND(d->arena, pieces, share_of(d, tile).pieces);
  if (has_opaque_matrices(d->machine))
    collect_running(d, op, pieces);
  else
    pieces = results_of(d->arena, kvector_await(&d->b, pieces, int_of(op, "pending", 0)));
  EACH (tile, results_of(d->arena, op)) {
    int count = pieces.count / result_count(op);
    set_share(d, tile, SLICE(pieces, INDEX(tile) * (ptrdiff_t)count, count));
  }
}

/* Each vector is one copy, of as many bytes as its mask lets through, and zeros after them. */
void distribute_copy(Distributor *d, Op op) {
  Type tile = mlirTypeAttrGetValue(attr_of(op, "type"));
  AxisSet digits = tile_digits(tile), vectors = digits & d->vectors;
  Algebra *algebra = d->old->algebra;
  Expr mask = read_expr(algebra, operand(op, 2));
  bool is_cut = vectors && varies_along(d->old, mask, first_axis(vectors));
  if (is_cut)
    mask = expr_times(leading_lanes(d->old, mask, first_axis(vectors)), bytes_of(tile));
  Exprs parts = EXPRS(read_expr(algebra, operand(op, 1)), mask, read_expr(algebra, operand(op, 4)));
  for (int i = 0; i < piece_count(d, digits); i++) {
    Point point = point_at(d, digits, i);
    Expr at[3];
    EACH (part, parts)
      at[INDEX(part)] = expr_at_lane(d, expr_at_piece(d, part, digits, &point), digits, 0);
    BUILD(&d->b, KVECTOR_COPY_ASYNC,
          .operands =
              VALUES(operand(op, 0), write_offset(&d->writer, &d->b, at[0], d->machine->index_bits),
                     is_cut ? local_offset(d, at[1]) : write_condition(&d->writer, &d->b, at[1]),
                     share_of(d, operand(op, 3)).pieces.at[0], local_offset(d, at[2])),
          .attrs = ATTRS({"type", mlirTypeAttrGet(piece_type(d, tile))},
                         {"cached", attr_of(d->old->op, "cached")}));
  }
}

bool has_wide_products(Distributor *d) {
  EACH (mma, d->machine->matrix_count ? collect(d->arena, d->old->op, KVECTOR_COOP_MMA) : (Ops){})
    if (int_of(mma, "threads", 0) > d->machine->subgroup_size)
      return true;
  return false;
}

/* Instructions that read local memory themselves see other writes to it only through a fence. */
void distribute_barrier(Distributor *d, Op op) {
  if (d->subgroup && !has_attr(op, "fenced"))
    BUILD(&d->b, KVECTOR_FENCE);
  build_like(&d->b, op, (Values){}, (Types){});
}

/* These are the whole workgroup's, so their operands are scalars already. A grid's extents are
 * worked out on the host, which describes it to the copy engine. */
void distribute_bulk(Distributor *d, Op op) {
  Builder host = builder_before(d->b.cx, d->kernel->op);
  IndexWriter sizes = index_writer(d->arena, host.block);
  Values operands = {};
  EACH (old, operands_of(d->arena, op)) {
    Expr expr = is_buffer(type_of(old)) ? nullptr : read_expr(d->old->algebra, old);
    bool is_extent = kind_of(op) == KVECTOR_COPY_BULK && INDEX(old) < BULK_START;
    PUSH(d->arena, operands,
         !expr       ? share_of(d, old).pieces.at[0]
         : is_extent ? write_index(&sizes, &host, expr)
                     : local_offset(d, expr_substitute(expr, &d->exprs)));
  }
  build_like(&d->b, op, operands, (Types){});
}
