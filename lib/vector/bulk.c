/* The part of kopt-overlap for tiles that one thread can have copied whole, by the machine's copy
 * engine. That takes a box out of a grid of rows, swizzles it, and fills what is past the grid's
 * extents with zeros. So a load qualifies if
 *
 *   offset = x + pitch * y + unit * z      mask = x < width and y < height
 *
 * where x and y count along the tile. Each slot has a signal, which fires when its bytes are in. */
#include "machine/machine.h"
#include "vector/narrow.h"
#include "vector/overlap.h"

enum { LONGEST_BOX = 256, BULK_ALIGNMENT = 16, FAR_OUTSIDE = 1 << 30 };

/* One direction of a box. */
typedef struct {
  Expr place;      /* within the tile */
  Expr at, extent; /* in the grid; NULL until a mask says */
} Edge;

/* The tile's elements side by side and in one line, if its product says that it is a plain box. */
static bool find_shape(const Pipeline *p, Ring ring, int64_t *length, int64_t *line) {
  EACH (mma, collect(p->arena, p->kernel->op, KVECTOR_COOP_MMA))
    EACH (box, ints_of(p->arena, mma, "boxes"))
      if (box && SAME(operand(mma, 1 + 2 * INDEX(box)), ring.local)) {
        *length = box;
        *line = ints_of(p->arena, mma, "lines").at[INDEX(box)] / bytes_of(type_of(ring.local));
        return true;
      }
  return false;
}

static Expr on_host(Kernel *kernel, Expr expr) {
  Exprs inside = {}, zeros = {};
  EACH (variable, expr->variables)
    if (variable->extent || is_defined_in(variable_value(variable), kernel->op)) {
      PUSH(kernel->arena, inside, variable);
      PUSH(kernel->arena, zeros, expr_constant(kernel->algebra, 0));
    }
  return expr_replace(expr, inside, zeros);
}

static bool take_limit(Kernel *kernel, Expr condition, Edge *edge, Expr other) {
  Expr limit = expr_limit(condition, edge->place);
  if (!limit || edge->at || expr_depends_on(condition, other))
    return false;
  Expr extent = on_host(kernel, limit), at = expr_add(expr_sub(extent, limit), edge->place);
  if (at->low < 0)
    return false;
  edge->at = at;
  edge->extent = extent;
  return true;
}

static Expr start_of(Edge edge) {
  return edge.at ? expr_sub(edge.at, edge.place) : expr_times(edge.place, 0);
}

/* The load's offset or mask at (x, y). Its digits count through the box, row by row. */
static Expr in_box(Kernel *kernel, Access load, Value value, Expr position) {
  AxisSet digits = tile_digits(type_of(load.value));
  Exprs variables = {}, extents = {};
  EACH (level, INTS(REGISTER, SUBGROUP, VECTOR)) {
    EXTEND(kernel->arena, variables, variables_of(kernel, digits & axes_at(kernel, (Level)level)));
    EXTEND(kernel->arena, extents, extents_of(kernel, digits & axes_at(kernel, (Level)level)));
  }
  return expr_replace(read_expr(kernel->algebra, value), variables,
                      expr_delinearize(position, extents));
}

/* A repacked buffer says that its rows end in zeros, which are quicker to copy than to fill in. */
static Expr with_zeros(Value buffer, Expr width, int64_t multiple) {
  Op alloc = producer_if(buffer, KLOOP_ALLOC);
  int64_t pitch = IS_NULL(alloc) ? 0 : int_of(alloc, "pitch", 0);
  return pitch > 0 && multiple % pitch == 0 && expr_is(width, int_of(alloc, "length", 0))
             ? expr_constant(width->algebra, int_of(alloc, "filled", width->constant))
             : width;
}

static bool read_box(const Pipeline *p, Ring ring, Box *box) {
  Kernel *kernel = p->kernel;
  int64_t length, line;
  if (!ring.is_copy || !find_shape(p, ring, &length, &line))
    return false;
  Access load = access_of(producer(access_of(ring.store).value));
  int64_t rows = ring.slot / length, grain = BULK_ALIGNMENT / bytes_of(type_of(load.value));
  if (!is_free_of_data(kernel, read_expr(kernel->algebra, load.offset)) ||
      !is_free_of_data(kernel, read_expr(kernel->algebra, load.mask)))
    return false;
  Edge x = {.place = expr_below(NEW(p->arena, char, 1), expr_constant(kernel->algebra, length))};
  Edge y = {.place = expr_below(NEW(p->arena, char, 1), expr_constant(kernel->algebra, rows))};
  Expr position = expr_add(expr_times(y.place, length), x.place);
  Expr is_wanted = expr_constant(kernel->algebra, 1);
  EACH (condition, expr_conjuncts(in_box(kernel, load, load.mask, position)))
    if (!expr_depends_on_any(condition, EXPRS(x.place, y.place)))
      is_wanted = expr_and(is_wanted, condition);
    else if (!take_limit(kernel, condition, &x, y.place) &&
             !take_limit(kernel, condition, &y, x.place))
      return false;
  Expr offset = in_box(kernel, load, load.offset, position), pitch = expr_slope(offset, y.place);
  if (!pitch || pitch != on_host(kernel, pitch) || pitch->low < 0 || pitch->multiple % grain)
    return false;
  Expr rest =
      expr_sub(expr_sub(offset, x.at ? x.at : x.place), expr_mul(pitch, y.at ? y.at : y.place));
  int64_t unit = expr_is(rest, 0) ? grain : gcd_of(rest->multiple, 1 << 20);
  /* 2^31 lines of the cache are more than any device's memory. */
  bool fits = rest->high / unit < INT32_MAX || unit >= 8 * grain;
  if (expr_depends_on_any(rest, EXPRS(x.place, y.place)) || rest->low < 0 || unit % grain ||
      !fits || start_of(x)->multiple % grain || rows > LONGEST_BOX ||
      buffer_alignment(load.buffer) < BULK_ALIGNMENT)
    return false;
  if (x.at)
    x.extent = with_zeros(load.buffer, x.extent, gcd_of(pitch->multiple, rest->multiple));
  *box = (Box){
      ring, load.buffer,
      .extents = {x.at ? x.extent : x.place->extent, y.at ? y.extent : y.place->extent, pitch},
      .start = {start_of(x), start_of(y), expr_over(rest, unit)},
      .shape = {line, rows, length / line, unit, min_of(rest->high / unit + 1, INT32_MAX)}};
  /* The engine needs an extent of at least one, so an empty grid is missed instead, like a box that
   * is masked whole. */
  Expr is_empty =
      expr_less(expr_min(box->extents[0], box->extents[1]), expr_constant(kernel->algebra, 1));
  box->start[1] =
      expr_add(box->start[1], expr_times(expr_or(is_empty, expr_not(is_wanted)), FAR_OUTSIDE));
  return true;
}

void find_boxes(Pipeline *p) {
  if (!has_attr(p->kernel->op, "bulk"))
    return;
  Pipeline rest = *p;
  p->rings.count = p->rings.capacity = 0;
  EACH (ring, rest.rings) {
    Box box;
    if (read_box(p, ring, &box))
      PUSH(p->arena, p->boxes, box);
    else
      PUSH(p->arena, p->rings, ring);
  }
}

Value new_signals(Kernel *kernel, int64_t signals) {
  return kvector_local(kernel, local_type(kernel->cx, int_type(kernel->cx, 64), signals));
}

void take_boxes(Pipeline *p) {
  find_boxes(p);
  int subgroups = (int)(p->kernel->threads / p->kernel->cx->machine->subgroup_size);
  for (int i = 0; i < p->boxes.count; i++) {
    p->boxes.at[i].signals = new_signals(p->kernel, p->depth);
    p->boxes.at[i].subgroup = i % subgroups;
  }
}

void reset_signals(const Pipeline *p, Builder *b) {
  EACH (box, p->boxes)
    BUILD(b, KVECTOR_RESET, .operands = VALUES(box.signals),
          .attrs = ATTRS({"subgroup", int_attr(b->cx, box.subgroup)}));
}

void copy_boxes(const Pipeline *p, Builder *b, Expr step) {
  Copier copier = copier_at(p, step);
  Expr slot = slot_at(p, step);
  EACH (box, p->boxes) {
    Values operands = VALUES(box.source);
    Exprs place = {box.extents, COUNT(box.extents), 0};
    for (int i = 0; i < COUNT(box.start); i++)
      PUSH(p->arena, place, copy_expr(&copier, box.start[i]));
    EXTEND(p->arena, operands, write_indices(copier.writer, b, place));
    PUSH(p->arena, operands, box.ring.local);
    PUSH(p->arena, operands, write_index(copier.writer, b, expr_times(slot, box.ring.slot)));
    PUSH(p->arena, operands, box.signals);
    EXTEND(p->arena, operands,
           write_indices(copier.writer, b, EXPRS(slot, expr_less(step, p->to))));
    b->location = location_of(box.ring.store);
    BUILD(b, KVECTOR_COPY_BULK, .operands = operands,
          .attrs = ATTRS({"shape", ints_attr(b->cx, (Ints){box.shape, COUNT(box.shape), 0})},
                         {"subgroup", int_attr(b->cx, box.subgroup)}));
  }
}

void wait_for_signal(Builder *b, Value signals, Expr number, Expr lap) {
  IndexWriter writer = index_writer(b->arena, b->block);
  Values place = write_indices(&writer, b, EXPRS(number, expr_modulo(lap, 2)));
  BUILD(b, KVECTOR_WAIT_SIGNAL, .operands = VALUES(signals, place.at[0], place.at[1]));
}

void wait_for_boxes(const Pipeline *p, Builder *b, Expr step) {
  Expr lap = expr_over(expr_max(expr_sub(step, p->from), expr_times(step, 0)), p->depth);
  EACH (box, p->boxes)
    wait_for_signal(b, box.signals, slot_at(p, step), lap);
}
