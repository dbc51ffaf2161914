/* A tile's loads and stores become one thread's. Each element's offset is a base plus a constant.
 * Elements with one base and one mask are covered by the widest windows that the machine allows,
 * whichever pieces they belong to, and lanes then move between windows and pieces. So one rule
 * gives wide accesses, transposition in registers, strided loads and a stencil's reuse. */
#include "vector/distribute.h"

enum {
  WIDEST_SPACING = 4,
  SHIFTED_LOADS = 8, /* narrow ones, that cost more than two wide ones and a shift */
  MOST_SHIFTED = 2,  /* loads of one buffer */
};

static int64_t alignment_at(const Distributor *d, Value buffer, Expr offset) {
  int64_t known = is_local(buffer) ? d->machine->vector_bytes : buffer_alignment(buffer);
  int64_t bytes = bytes_of(type_of(buffer));
  return gcd_of(known, gcd_of(known, offset->multiple) * bytes);
}

static Values address(Distributor *d, Value buffer, Expr offset, Expr mask) {
  Values parts = {};
  PUSH(d->arena, parts, buffer);
  PUSH(d->arena, parts,
       write_offset(&d->writer, &d->b, offset,
                    is_local(buffer) ? d->writer.narrowest : d->machine->index_bits));
  PUSH(d->arena, parts, write_condition(&d->writer, &d->b, mask));
  return parts;
}

static Attr alignment_attr(Distributor *d, Values parts, Expr offset) {
  bool is_scattered = is_vector(type_of(parts.at[1]));
  return int_attr(d->b.cx, is_scattered ? bytes_of(type_of(parts.at[0]))
                                        : alignment_at(d, parts.at[0], offset));
}

Value load_lanes(Distributor *d, Value buffer, Expr offset, Expr mask, int64_t lanes) {
  Type element = element_of(type_of(buffer)),
       type = lanes > 1 ? vector_type(lanes, element) : element;
  if (expr_is(mask, 0))
    return zero_of(&d->b, type);
  Values parts = address(d, buffer, offset, mask);
  return result(BUILD(&d->b, KVECTOR_LOAD, .operands = parts, .results = TYPES(type),
                      .attrs = ATTRS({"align", alignment_attr(d, parts, offset)})),
                0);
}

void store_lanes(Distributor *d, Value value, Value buffer, Expr offset, Expr mask,
                 bool streaming) {
  if (expr_is(mask, 0))
    return;
  Values parts = address(d, buffer, offset, mask);
  streaming &= machine_has(d->machine, HAS_STREAMING) && !is_vector(type_of(parts.at[2])) &&
               !is_vector(type_of(parts.at[1])) &&
               alignment_at(d, buffer, offset) >= BUFFER_ALIGNMENT &&
               lanes_of(type_of(value)) * bytes_of(type_of(value)) % BUFFER_ALIGNMENT == 0;
  BUILD(&d->b, KVECTOR_STORE, .operands = VALUES(value, buffer, parts.at[1], parts.at[2]),
        .attrs = ATTRS({"align", alignment_attr(d, parts, offset)},
                       {"streaming", streaming ? unit_attr(d->b.cx) : (Attr){nullptr}}));
}

typedef struct {
  Expr base, mask;
  int64_t shift;
} Element;

typedef struct {
  int64_t first, last, count;
} Span;

typedef struct {
  Distributor *d;
  Op op;
  Value buffer;
  AxisSet digits;
  int64_t lanes;
  bool is_contiguous; /* along the vector */
  Expr offset, mask;
  Map lanes_at;  /* an Element -> its Lane: where it comes from, once that is known */
  Map spans;     /* an Element with no shift -> the Span of those with its base and mask */
  bool overlaps; /* some element is in several pieces */
} Plan;

static Plan plan_access(Distributor *d, Op op) {
  Access access = access_of(op);
  Plan plan = {d,
               op,
               share_of(d, access.buffer).pieces.at[0],
               tile_digits(type_of(access.value)),
               .offset = read_expr(d->old->algebra, access.offset),
               .mask = read_expr(d->old->algebra, access.mask),
               .lanes_at = {.arena = d->arena},
               .spans = {.arena = d->arena}};
  plan.lanes = lane_count(d, plan.digits);
  if (is_store(op))
    plan.mask = expr_and(plan.mask, is_first_thread_of(d, plan.digits));
  EACH (idle, variables_of(d->old,
                           is_store(op) && !is_local(plan.buffer) ? d->cluster & ~plan.digits : 0))
    plan.mask = expr_and(plan.mask, expr_less(idle, expr_constant(idle->algebra, 1)));
  return plan;
}

static Lane *lane_at(const Plan *plan, Element element, int64_t shift) {
  element.shift = shift;
  return map_find(&plan->lanes_at, &element, sizeof element);
}

static Span *span_of(Plan *plan, Element element) {
  int64_t shift = element.shift;
  element.shift = 0;
  void **slot = map_slot(&plan->spans, &element, sizeof element);
  if (!*slot) {
    *slot = NEW(plan->d->arena, Span, 1);
    *(Span *)*slot = (Span){shift, shift, 0};
  }
  return *slot;
}

static Lane *add_element(Plan *plan, Element element) {
  void **slot = map_slot(&plan->lanes_at, &element, sizeof element);
  plan->overlaps |= *slot != nullptr;
  if (!*slot) {
    *slot = NEW(plan->d->arena, Lane, 1);
    Span *span = span_of(plan, element);
    *span = (Span){min_of(span->first, element.shift), max_of(span->last, element.shift),
                   span->count + 1};
  }
  return *slot;
}

/* A piece is either one access, or elements that windows will cover. A ragged one is one access
 * where `mask` says that it is whole, and single elements elsewhere. */
typedef struct {
  Expr offset, mask;
  Element *elements;
  bool is_ragged;
  int64_t spacing; /* of the lanes of a load with a mask for each, if they are a few apart */
} Piece;

/* Of the loads that cover spaced lanes. If LLVM 22 has to cut one in two for AVX2, it can take a
 * mask that it finds to be false for true. */
static int64_t covering_width(const Plan *plan) {
  return min_of(plan->lanes, plan->d->machine->vector_bytes / bytes_of(type_of(plan->buffer)));
}

static Piece plan_piece(Plan *plan, int number) {
  Distributor *d = plan->d;
  Point point = point_at(d, plan->digits, number);
  Expr offset = expr_at_piece(d, plan->offset, plan->digits, &point);
  Expr mask = expr_at_piece(d, plan->mask, plan->digits, &point);
  Expr slope = nullptr;
  if (plan->lanes > 1) {
    Expr lane = d->old->axes.at[first_axis(plan->digits & d->vectors)].variable;
    slope = expr_slope(offset, lane);
    if (slope && (varies_along_vector(d, slope, plan->digits) ||
                  varies_along_vector(d, expr_sub(offset, expr_mul(slope, lane)), plan->digits)))
      slope = nullptr;
    plan->is_contiguous = slope && expr_is(slope, 1);
  }
  /* A mask that is known for each lane just shortens a store. (Given one with a single lane, LLVM
   * 22 makes a narrowing store on AVX-512 write the wide element.) */
  bool is_known = is_store(plan->op) && mask->variables.count == 1 &&
                  varies_along_vector(d, mask, plan->digits) &&
                  !is_vector(type_of(variable_value(mask->variables.at[0])));
  if (plan->lanes > 1 && machine_has(d->machine, HAS_LANE_MASKS) && !is_known &&
      (plan->is_contiguous || !slope || varies_along_vector(d, mask, plan->digits))) {
    if (is_load(plan->op) && slope && expr_is_constant(slope) && slope->constant > 1 &&
        slope->constant <= min_of(WIDEST_SPACING, covering_width(plan) / 2))
      return (Piece){expr_at_lane(d, offset, plan->digits, 0),
                     expr_at_lane(d, mask, plan->digits, ALL_LANES), .spacing = slope->constant};
    /* Lanes at one address still need an offset each. */
    if (!slope || !expr_is(slope, 0))
      return (Piece){expr_at_lane(d, offset, plan->digits, plan->is_contiguous ? 0 : ALL_LANES),
                     expr_at_lane(d, mask, plan->digits, ALL_LANES), .elements = nullptr};
  }
  Element *elements = NEW(d->arena, Element, plan->lanes);
  for (int64_t lane = 0; lane < plan->lanes; lane++) {
    Expr at = expr_at_lane(d, offset, plan->digits, lane);
    elements[lane] = (Element){expr_plus(at, -expr_offset(at)),
                               expr_at_lane(d, mask, plan->digits, lane), expr_offset(at)};
  }
  Expr first = expr_plus(elements[0].base, elements[0].shift);
  if (plan->is_contiguous && !is_known && elements[0].mask != elements[plan->lanes - 1].mask &&
      plan->lanes * bytes_of(type_of(plan->buffer)) <= alignment_at(d, plan->buffer, first) &&
      is_power_of_two(plan->lanes)) {
    Expr whole = elements[0].mask;
    for (int64_t lane = 1; lane < plan->lanes; lane++)
      whole = expr_and(whole, elements[lane].mask);
    return (Piece){first, whole, elements, .is_ragged = true};
  }
  for (int64_t lane = 0; lane < plan->lanes; lane++)
    add_element(plan, elements[lane]);
  return (Piece){.elements = elements};
}

static Piece *plan_pieces(Plan *plan) {
  int count = piece_count(plan->d, plan->digits);
  Piece *pieces = NEW(plan->d->arena, Piece, count);
  for (int i = 0; i < count; i++)
    pieces[i] = plan_piece(plan, i);
  return pieces;
}

typedef struct {
  int64_t start, width;
} Window;

/* A load may take more than it wants where the window lies in the buffer, since one element does.
 */
static bool fits_aligned(Plan *plan, Element element, Window *window) {
  int64_t width = window->width, wanted = 0;
  window->start = element.shift - (element.shift & (width - 1));
  if (alignment_at(plan->d, plan->buffer, element.base) < width * bytes_of(type_of(plan->buffer)))
    return false;
  for (int64_t i = 0; i < width; i++)
    wanted += lane_at(plan, element, window->start + i) != nullptr;
  int64_t size = buffer_size(plan->buffer);
  return wanted == width || (is_load(plan->op) && size != DYNAMIC && size % width == 0 &&
                             (plan->is_contiguous || 2 * wanted >= width));
}

/* A load may also take what lies between the elements that it wants, if they are dense enough. */
static bool fits_anywhere(Plan *plan, Element element, Window *window) {
  Span run = {element.shift, element.shift, 0}, all = *span_of(plan, element);
  bool is_dense = all.count == all.last - all.first + 1;
  while (!is_dense && lane_at(plan, element, run.first - 1))
    run.first--;
  while (!is_dense && lane_at(plan, element, run.last + 1))
    run.last++;
  if (is_dense || (is_load(plan->op) && run.last - run.first + 1 < window->width &&
                   4 * all.count > all.last - all.first))
    run = all;
  window->start = min_of(element.shift - (element.shift - run.first) % window->width,
                         run.last + 1 - window->width);
  return window->start >= run.first;
}

static Window window_around(Plan *plan, Element element) {
  const Machine *machine = plan->d->machine;
  bool is_free = machine_has(machine, HAS_UNALIGNED);
  Window window = {0,
                   is_free ? plan->lanes : machine->vector_bytes / bytes_of(type_of(plan->buffer))};
  for (; window.width > 1; window.width /= 2)
    if ((is_free ? fits_anywhere : fits_aligned)(plan, element, &window))
      return window;
  return (Window){element.shift, 1};
}

static void prefetch_line(Distributor *d, Value buffer, Expr offset) {
  Value at = write_offset(&d->writer, &d->b, offset, d->machine->index_bits);
  if (!is_vector(type_of(at)))
    BUILD(&d->b, KVECTOR_PREFETCH, .operands = VALUES(buffer, at));
}

void distribute_prefetch(Distributor *d, Op op) {
  prefetch_line(d, share_of(d, operand(op, 0)).pieces.at[0],
                expr_at_piece(d, read_expr(d->old->algebra, operand(op, 1)), 0, &(Point){}));
}

/* A GPU stalls on hints for memory that is not mapped, as may follow the buffer. So there, the last
 * step of a loop looks no further. */
static Expr distance_ahead(const Plan *plan, int64_t ahead) {
  Distributor *d = plan->d;
  Algebra *algebra = d->old->algebra;
  Op loop = enclosing(plan->op, SCF_FOR);
  if (d->machine->max_threads == 1 || IS_NULL(loop))
    return expr_constant(algebra, ahead);
  Expr left = expr_sub(read_expr(algebra, operand(loop, 1)),
                       read_expr(algebra, argument(body_of(loop, 0), 0)));
  left = expr_substitute(expr_plus(left, -1), &d->exprs);
  return expr_times(expr_min(left, expr_constant(algebra, 1)), ahead);
}

/* One hint for each line. Where there are many threads, each piece has lines of its own. */
static void prefetch_from(Plan *plan, Expr offset) {
  Distributor *d = plan->d;
  int64_t ahead = int_of(plan->op, "ahead", 0),
          line = d->machine->line_bytes / bytes_of(type_of(plan->buffer));
  if (ahead && (d->machine->max_threads > 1 || expr_offset(offset) % line < plan->lanes))
    prefetch_line(d, plan->buffer, expr_add(offset, distance_ahead(plan, ahead)));
}

/* Loads of one window merge, also between ops where nothing can have changed it. */
static Value load_once(Plan *plan, const void *scope, Expr offset, Expr mask, int64_t lanes) {
  Recipe recipe = {scope, offset, mask, lanes, 0};
  Value known = recall_made(plan->d, recipe);
  if (!IS_NULL(known))
    return known;
  prefetch_from(plan, offset);
  return keep_made(plan->d, recipe, load_lanes(plan->d, plan->buffer, offset, mask, lanes));
}

/* Stores `value` or, if that is null, loads. */
static Value access_ragged(Plan *plan, Piece piece, Value value) {
  Distributor *d = plan->d;
  Type type = vector_type(plan->lanes, element_of(type_of(plan->buffer)));
  Expr always = expr_constant(piece.mask->algebra, 1);
  Builder outside = d->b, single;
  Op branch = build_if(&outside, write_condition(&d->writer, &outside, piece.mask),
                       IS_NULL(value) ? TYPES(type) : (Types){}, &d->b, &single);
  Values loaded = {};
  if (IS_NULL(value))
    PUSH(d->arena, loaded, load_lanes(d, plan->buffer, piece.offset, always, plan->lanes));
  else
    store_lanes(d, value, plan->buffer, piece.offset, always, false);
  yield(&d->b, loaded);
  d->b = single;
  loaded.count = 0;
  for (int64_t lane = 0; lane < plan->lanes; lane++)
    if (IS_NULL(value))
      PUSH(
          d->arena, loaded,
          load_lanes(d, plan->buffer, expr_plus(piece.offset, lane), piece.elements[lane].mask, 1));
    else
      store_lanes(d, lane_in(d, value, lane), plan->buffer, expr_plus(piece.offset, lane),
                  piece.elements[lane].mask, false);
  yield(&d->b, IS_NULL(value) ? VALUES(vector_of(&d->b, loaded)) : loaded);
  d->b = outside;
  return IS_NULL(value) ? result(branch, 0) : NO_VALUE;
}

/* A few masked vectors that cover the lanes cost less than a gather. */
static Value load_spaced(Plan *plan, Piece piece) {
  Distributor *d = plan->d;
  int64_t count = plan->lanes, width = covering_width(plan);
  Value mask = widened(d, write_condition(&d->writer, &d->b, piece.mask), count);
  Lane lanes[count];
  for (int64_t first = 0; first <= (count - 1) * piece.spacing; first += width) {
    Value loaded = load_lanes(d, plan->buffer, expr_plus(piece.offset, first),
                              expr_constant(piece.mask->algebra, 1), width);
    Ints wanted = {};
    for (int64_t at = first; at < first + width; at++) {
      bool is_wanted = at % piece.spacing == 0 && at / piece.spacing < count;
      PUSH(d->arena, wanted, is_wanted ? at / piece.spacing : count);
      if (is_wanted)
        lanes[at / piece.spacing] = (Lane){loaded, at - first};
    }
    Builder before = builder_before(d->b.cx, producer(loaded));
    mlirOperationSetOperand(producer(loaded), 2,
                            shuffle_lanes(&before, mask, zero_of(&before, type_of(mask)), wanted));
  }
  return gather_lanes(d, lanes, count);
}

/* The loads of a stencil are better off sharing single elements. */
static bool has_neighbours(const Plan *plan) {
  int loads = 0;
  EACH (user, users_of(plan->d->arena, access_of(plan->op).buffer))
    loads += is_load(user) && SAME(block_of(result(user, 0)), block_of(result(plan->op, 0)));
  return plan->overlaps || loads > MOST_SHIFTED;
}

/* Whether its elements are side by side, and yet would take many loads. */
static bool is_shifted(Plan *plan, Piece piece) {
  Element first = piece.elements[0];
  for (int64_t lane = 1; lane < plan->lanes; lane++)
    if (piece.elements[lane].base != first.base || piece.elements[lane].shift != first.shift + lane)
      return false;
  return can_load_shifted(plan->d, plan->buffer, plan->lanes) &&
         plan->lanes * bytes_of(type_of(plan->buffer)) >=
             SHIFTED_LOADS * alignment_at(plan->d, plan->buffer, first.base) &&
         !has_neighbours(plan);
}

static Value load_piece(Plan *plan, const void *scope, Piece piece) {
  if (piece.spacing)
    return load_spaced(plan, piece);
  if (piece.is_ragged)
    return access_ragged(plan, piece, NO_VALUE);
  if (!piece.elements)
    return load_once(plan, scope, piece.offset, piece.mask, plan->lanes);
  if (scope == plan->buffer.ptr && is_shifted(plan, piece)) {
    Exprs masks = {};
    for (int64_t lane = 0; lane < plan->lanes; lane++)
      PUSH(plan->d->arena, masks, piece.elements[lane].mask);
    return load_shifted(plan->d, plan->buffer,
                        expr_plus(piece.elements[0].base, piece.elements[0].shift), masks);
  }
  Lane lanes[plan->lanes];
  for (int64_t lane = 0; lane < plan->lanes; lane++) {
    Element element = piece.elements[lane];
    Window window = window_around(plan, element);
    Value loaded =
        load_once(plan, scope, expr_plus(element.base, window.start), element.mask, window.width);
    lanes[lane] = (Lane){loaded, element.shift - window.start};
  }
  return gather_lanes(plan->d, lanes, plan->lanes);
}

void distribute_load(Distributor *d, Op op) {
  Plan plan = plan_access(d, op);
  Piece *pieces = plan_pieces(&plan);
  const void *scope = is_stored_to(d->old, access_of(op).buffer) ? op.ptr : plan.buffer.ptr;
  Values loaded = {};
  for (int i = 0; i < piece_count(d, plan.digits); i++)
    PUSH(d->arena, loaded, load_piece(&plan, scope, pieces[i]));
  set_share(d, result(op, 0), loaded);
}

static void store_window(Plan *plan, Element element, Map *stored) {
  Window window = window_around(plan, element);
  element.shift = window.start;
  void **slot = map_slot(stored, &element, sizeof element);
  if (*slot)
    return;
  *slot = plan;
  Lane lanes[window.width];
  for (int64_t i = 0; i < window.width; i++)
    lanes[i] = *lane_at(plan, element, window.start + i);
  store_lanes(plan->d, gather_lanes(plan->d, lanes, window.width), plan->buffer,
              expr_plus(element.base, window.start), element.mask, has_attr(plan->op, "streaming"));
}

void distribute_store(Distributor *d, Op op) {
  Plan plan = plan_access(d, op);
  Piece *pieces = plan_pieces(&plan);
  Values values = share_of(d, access_of(op).value).pieces;
  EACH (value, values)
    for (int64_t lane = 0; !pieces[INDEX(value)].offset && lane < plan.lanes; lane++)
      *add_element(&plan, pieces[INDEX(value)].elements[lane]) = (Lane){value, lane};
  Map stored = {.arena = d->arena};
  EACH (value, values) {
    Piece piece = pieces[INDEX(value)];
    if (piece.offset)
      prefetch_from(&plan, piece.offset);
    if (piece.is_ragged)
      access_ragged(&plan, piece, value);
    else if (!piece.elements)
      store_lanes(d, value, plan.buffer, piece.offset, piece.mask, has_attr(op, "streaming"));
    for (int64_t lane = 0; !piece.offset && lane < plan.lanes; lane++)
      store_window(&plan, piece.elements[lane], &stored);
  }
}
