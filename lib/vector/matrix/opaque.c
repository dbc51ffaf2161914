/* A `coop_mma` on a machine that does not say which thread holds which element. The subgroup adds
 * to sums of the machine's own, which reach the tile's layout through local memory. A product that
 * runs on leaves them there until it is awaited, and meanwhile only passes its start along. */
#include "vector/matrix/multiplier.h"

/* Where a piece's registers put it among its subgroup's rows, or columns. */
static int64_t place_of(Multiplier *m, int side, const Point *point) {
  Kernel *old = m->d->old;
  int64_t place = 0;
  EACH_AXIS (digit, m->sides[side].outer & m->d->registers)
    place = place * size_of(old, digit) + point->at[digit];
  return place * tile_size(old, m->sides[side].within);
}

/* The first piece of the matrix that a piece is in. */
static int corner_of(Multiplier *m, int piece, int size) {
  Point point = point_at(m->d, m->digits, piece);
  for (int side = 0; side < 2; side++) {
    AxisSet registers = m->sides[side].outer & m->d->registers;
    int64_t first = place_of(m, side, &point) / size * size;
    Point corner =
        point_at(m->d, registers, (int)(first / tile_size(m->d->old, m->sides[side].within)));
    EACH_AXIS (digit, registers)
      point.at[digit] = corner.at[digit];
  }
  return piece_at(m->d, m->digits, &point);
}

static Type handle_type(Context *cx, Type element, int size) {
  return mlirMemRefTypeContiguousGet(element, 1, (int64_t[]){(int64_t)size * size},
                                     int_attr(cx, OPAQUE_SPACE));
}

/* Copies of a running product share their sums. */
static Value sum_at(Multiplier *m, int corner, int size) {
  Distributor *d = m->d;
  int64_t number = int_of(m->op, "running", -1);
  Recipe recipe = {"sum", number < 0 ? m->op.ptr : nullptr, nullptr, number, corner};
  Value known = recall_made(d, recipe);
  if (!IS_NULL(known))
    return known;
  Builder start = d->b;
  start.block = d->kernel->body;
  start.before = mlirBlockGetFirstOperation(start.block);
  Type type = handle_type(start.cx, element_of(type_of(result(m->op, 0))), size);
  return keep_made(d, recipe, result(BUILD(&start, KVECTOR_COOP_SUM, .results = TYPES(type)), 0));
}

static Value load_operand(Multiplier *m, int number, const Point *point, int64_t term, int size) {
  Distributor *d = m->d;
  Context *cx = d->b.cx;
  const Side *side = &m->sides[number];
  Expr zero = expr_constant(d->old->algebra, 0);
  Expr at = operand_offset(m, side, point, zero, expr_plus(zero, term));
  Recipe recipe = {m->op.ptr, side->old.ptr, at, number, 0};
  Value known = recall_made(d, recipe);
  if (!IS_NULL(known))
    return known;
  bool transposed = is_transposed(m, side);
  int64_t stride = distance_to(m, side, !transposed, transposed) / bytes_of(m->element);
  Attr no = {nullptr};
  Op load =
      BUILD(&d->b, KVECTOR_COOP_LOAD,
            .operands = VALUES(share_of(d, side->old).pieces.at[0], local_offset(d, at)),
            .results = TYPES(handle_type(cx, m->element, size)),
            .attrs = ATTRS({"stride", int_attr(cx, stride)}, {"right", number ? unit_attr(cx) : no},
                           {"transposed", transposed ? unit_attr(cx) : no}));
  return keep_made(d, recipe, result(load, 0));
}

/* Where a thread finds a piece in its subgroup's matrix. */
static Expr offset_in_matrix(Multiplier *m, int piece, int size) {
  Distributor *d = m->d;
  Point point = point_at(d, m->digits, piece);
  Expr lane = expr_modulo(d->thread, d->machine->subgroup_size);
  Expr row = expr_plus(expr_over(lane, COLUMN_LANES), place_of(m, 0, &point) % size);
  Expr column = expr_times(expr_modulo(lane, COLUMN_LANES), FRAGMENT_COLUMNS / COLUMN_LANES);
  return expr_add(expr_times(row, size), expr_plus(column, place_of(m, 1, &point) % size));
}

void collect_opaque_sums(Multiplier *m) {
  Distributor *d = m->d;
  int size = d->machine->matrices[0].m, lanes = d->machine->subgroup_size;
  Recipe recipe = {"passage", nullptr, nullptr, 0, 0};
  Value local = recall_made(d, recipe);
  if (IS_NULL(local))
    local =
        keep_made(d, recipe,
                  kvector_local(d->kernel, local_type(d->b.cx, element_of(type_of(m->sums.at[0])),
                                                      d->old->threads / lanes * size * size)));
  Expr own = expr_times(expr_over(d->thread, lanes), (int64_t)size * size);
  for (int corner = 0; corner < m->sums.count; corner++) {
    if (corner_of(m, corner, size) != corner)
      continue;
    kvector_barrier(&d->b);
    BUILD(&d->b, KVECTOR_COOP_STORE,
          .operands = VALUES(sum_at(m, corner, size), local, local_offset(d, own)));
    kvector_barrier(&d->b);
    EACH (start, m->sums)
      if (corner_of(m, INDEX(start), size) == corner)
        m->sums.at[INDEX(start)] =
            binary(&d->b, ARITH_ADDF, start,
                   load_lanes(d, local, expr_add(own, offset_in_matrix(m, INDEX(start), size)),
                              expr_constant(own->algebra, 1), lanes_of(type_of(start))));
  }
}

void multiply_opaquely(Multiplier *m) {
  Distributor *d = m->d;
  int size = d->machine->matrices[0].m;
  for (int64_t term = 0; term < tile_size(d->old, m->terms); term += size)
    for (int corner = 0; corner < m->sums.count; corner++) {
      if (corner_of(m, corner, size) != corner)
        continue;
      Point point = point_at(d, m->digits, corner);
      Value left = load_operand(m, 0, &point, term, size);
      Value right = load_operand(m, 1, &point, term, size);
      BUILD(&d->b, KVECTOR_COOP_ADD, .operands = VALUES(sum_at(m, corner, size), left, right));
    }
  if (!has_attr(m->op, "running"))
    collect_opaque_sums(m);
}
