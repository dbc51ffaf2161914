/* One thread's share of tiles and of index expressions. */
#include "vector/distribute.h"

Value recall_made(Distributor *d, Recipe recipe) {
  Value value = {map_find(&d->made, &recipe, sizeof recipe)};
  return !IS_NULL(value) && is_within(d->b.block, block_of(value)) ? value : NO_VALUE;
}

Value keep_made(Distributor *d, Recipe recipe, Value value) {
  *map_slot(&d->made, &recipe, sizeof recipe) = (void *)value.ptr;
  return value;
}

int piece_count(const Distributor *d, AxisSet digits) {
  return (int)tile_size(d->old, digits & d->registers);
}
int64_t lane_count(const Distributor *d, AxisSet digits) {
  return tile_size(d->old, digits & d->vectors);
}

Point point_at(const Distributor *d, AxisSet digits, int piece) {
  Point point = {};
  int weight = piece_count(d, digits);
  EACH_AXIS (digit, digits & d->registers) {
    weight /= (int)size_of(d->old, digit);
    point.at[digit] = (int16_t)(piece / weight % size_of(d->old, digit));
  }
  return point;
}

int piece_at(const Distributor *d, AxisSet digits, const Point *point) {
  int piece = 0;
  EACH_AXIS (digit, digits & d->registers)
    piece = piece * (int)size_of(d->old, digit) + point->at[digit];
  return piece;
}

Type piece_type(const Distributor *d, Type tile) {
  Type element = element_of(tile);
  if (is_index(element))
    element = int_type(d->b.cx, d->writer.widest);
  int64_t lanes = lane_count(d, tile_digits(tile));
  return lanes > 1 ? vector_type(lanes, element) : element;
}

/* Constants go here, where every use can see them. */
static Builder at_start(const Distributor *d) {
  Builder start = d->b;
  start.block = d->kernel->body;
  start.before = mlirBlockGetFirstOperation(start.block);
  return start;
}

static Value constant_piece(Distributor *d, Attr element, Type type) {
  Recipe recipe = {"constant", element.ptr, type.ptr, 0, 0};
  Value known = recall_made(d, recipe);
  if (!IS_NULL(known))
    return known;
  Builder start = at_start(d);
  if (is_index(mlirAttributeGetType(element)))
    element = mlirIntegerAttrGet(element_of(type), mlirIntegerAttrGetValueInt(element));
  return keep_made(d, recipe, constant(&start, type, element));
}

Value widened(Distributor *d, Value piece, int64_t lanes) {
  if (lanes == 1 || is_vector(type_of(piece)))
    return piece;
  if (!IS_NULL(constant_of(piece)))
    return constant_piece(d, constant_of(piece), vector_type(lanes, type_of(piece)));
  Recipe recipe = {"splat", piece.ptr, nullptr, lanes, 0};
  Value known = recall_made(d, recipe);
  return IS_NULL(known) ? keep_made(d, recipe, splat(&d->b, piece, lanes)) : known;
}

Value lane_in(Distributor *d, Value piece, int64_t lane) {
  if (!is_vector(type_of(piece)))
    return piece;
  Recipe recipe = {"lane", piece.ptr, nullptr, lane, 0};
  Value known = recall_made(d, recipe);
  return IS_NULL(known) ? keep_made(d, recipe, lane_of(&d->b, piece, lane)) : known;
}

/* The same variable, of a value in the new body. */
static Expr variable_like(Distributor *d, Expr old, Value value) {
  if (!map_get(&d->old->algebra->values, value.ptr))
    declare_equal(value, expr_variable(old->algebra, value.ptr, old->low, old->high));
  return map_get(&d->old->algebra->values, value.ptr);
}

void set_share(Distributor *d, Value old, Values pieces) {
  Share *share = NEW(d->arena, Share, 1);
  *share = (Share){tile_digits(type_of(old)), {}};
  EXTEND(d->arena, share->pieces, pieces);
  map_put(&d->shares, old.ptr, share);
  if (!share->digits && !is_buffer(type_of(old)) &&
      (is_index(type_of(old)) || is_bool(type_of(old)))) {
    Expr variable = read_expr(d->old->algebra, old);
    map_put(&d->exprs, variable, variable_like(d, variable, pieces.at[0]));
  }
  /* An index of which each thread has one can stand anywhere, as in the bounds of a loop. */
  if (share->digits && is_index(type_of(old)) && !(share->digits & (d->registers | d->vectors)))
    EACH (user, users_of(d->arena, old))
      if (kind_of(user) == KVECTOR_INDEX) {
        Expr variable = read_expr(d->old->algebra, result(user, 0));
        map_put(&d->exprs, variable, variable_like(d, variable, pieces.at[0]));
      }
}

Share share_of(Distributor *d, Value old) {
  const Share *known = map_get(&d->shares, old.ptr);
  Type type = type_of(old);
  /* A loop's counter may be narrower than other indices, and the algebra widens it. */
  if (known && !mlirTypeIsAIndex(type))
    return *known;
  Value piece = old;
  if (!IS_NULL(constant_of(old)))
    piece = constant_piece(d, constant_of(old), piece_type(d, type));
  else if (!is_buffer(type) && (is_index(type) || is_bool(type)))
    piece = write_integer(&d->writer, &d->b,
                          expr_substitute(read_expr(d->old->algebra, old), &d->exprs),
                          piece_type(d, type));
  Share share = {};
  PUSH(d->arena, share.pieces, piece);
  return share;
}

/* The share that a variable stands for, if `kvector.index` makes it. */
static const Share *data_behind(const Distributor *d, Expr variable) {
  Op op = producer_if(variable_value(variable), KVECTOR_INDEX);
  return IS_NULL(op) ? nullptr : map_get(&d->shares, operand(op, 0).ptr);
}

Expr expr_at_piece(Distributor *d, Expr expr, AxisSet digits, const Point *point) {
  expr = expr_substitute(expr, &d->exprs);
  Exprs from = {}, to = {};
  EACH_AXIS (digit, digits & d->registers)
    if (expr_depends_on(expr, d->old->axes.at[digit].variable)) {
      PUSH(d->arena, from, d->old->axes.at[digit].variable);
      PUSH(d->arena, to, expr_constant(expr->algebra, point->at[digit]));
    }
  EACH (variable, expr->variables) {
    const Share *data = data_behind(d, variable);
    if (data) {
      PUSH(d->arena, from, variable);
      PUSH(d->arena, to,
           variable_like(d, variable, data->pieces.at[piece_at(d, data->digits, point)]));
    }
  }
  return from.count ? expr_replace(expr, from, to) : expr;
}

static bool is_along_vector(const Distributor *d, Expr variable, AxisSet digits) {
  digits &= d->vectors;
  return digits && (variable == d->old->axes.at[first_axis(digits)].variable ||
                    is_vector(type_of(variable_value(variable))));
}

bool varies_along_vector(const Distributor *d, Expr expr, AxisSet digits) {
  EACH (variable, expr->variables)
    if (is_along_vector(d, variable, digits))
      return true;
  return false;
}

static Value lane_numbers(Distributor *d, int64_t lanes) {
  int32_t numbers[lanes];
  for (int32_t i = 0; i < lanes; i++)
    numbers[i] = i;
  Type type = vector_type(lanes, int_type(d->b.cx, 32));
  Recipe recipe = {"numbers", nullptr, nullptr, lanes, 0};
  Value known = recall_made(d, recipe);
  if (!IS_NULL(known))
    return known;
  Builder start = at_start(d);
  Op op = BUILD(&start, ARITH_CONSTANT, .results = TYPES(type),
                .attrs = ATTRS({"value", mlirDenseElementsAttrInt32Get(type, lanes, numbers)}));
  return keep_made(d, recipe, result(op, 0));
}

Expr expr_at_lane(Distributor *d, Expr expr, AxisSet digits, int64_t lane) {
  Exprs from = {}, to = {};
  EACH (variable, expr->variables) {
    if (!is_along_vector(d, variable, digits))
      continue;
    Value value = variable_value(variable);
    bool is_data = is_vector(type_of(value));
    PUSH(d->arena, from, variable);
    if (lane == ALL_LANES)
      PUSH(d->arena, to,
           is_data ? variable : variable_like(d, variable, lane_numbers(d, lane_count(d, digits))));
    else
      PUSH(d->arena, to,
           is_data ? variable_like(d, variable, lane_in(d, value, lane))
                   : expr_constant(expr->algebra, lane));
  }
  return from.count ? expr_replace(expr, from, to) : expr;
}

Expr thread_digit(const Distributor *d, int digit) {
  return expr_modulo(expr_over(d->thread, d->old->axes.at[digit].stride), size_of(d->old, digit));
}

Expr is_first_thread_of(const Distributor *d, AxisSet digits) {
  Expr one = expr_constant(d->thread->algebra, 1), is_first = one;
  int64_t covered = 1;
  for (digits &= d->threads; digits;) {
    int next = first_axis(digits);
    EACH_AXIS (digit, digits)
      next = d->old->axes.at[digit].stride < d->old->axes.at[next].stride ? digit : next;
    int64_t stride = d->old->axes.at[next].stride;
    is_first = expr_and(
        is_first, expr_less(expr_modulo(expr_over(d->thread, covered), stride / covered), one));
    covered = stride * size_of(d->old, next);
    digits &= ~axis_bit(next);
  }
  return expr_and(is_first,
                  expr_less(expr_modulo(d->thread, d->team), expr_constant(one->algebra, covered)));
}
