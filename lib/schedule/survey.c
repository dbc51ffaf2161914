#include "schedule/survey.h"

#include <math.h>
#include <stdlib.h>

enum {
  LONG_RUN = 16,
  GUESSED_EXTENT = 2048,
  MATH_COST = 16,
  DIVISION_COST = 6,
  SHORT_REDUCTION = 32,
  MOST_PHASES = 4
};

/* Indices that are data count as far apart, but as closer than any rows. */
constexpr int64_t UNKNOWN_STRIDE = MAX_EXTENT;
constexpr int64_t GATHERED_STRIDE = 61;

static int64_t guess(Expr extent) {
  if (extent->high <= GUESSED_EXTENT * 64 || expr_is_constant(extent))
    return max_of(extent->high, 1);
  return max_of(extent->multiple, GUESSED_EXTENT) *
         (extent->variables.count > 1 ? GUESSED_EXTENT : 1);
}

/* 0 where nothing is expected. */
static int64_t likely_extent(Ints likely, int axis) {
  return axis < likely.count ? min_of(max_of(likely.at[axis], 0), MAX_EXTENT) : 0;
}

static double expected_points(const Kernel *kernel, Ints likely, AxisSet axes) {
  double points = 1;
  EACH_AXIS (axis, axes) {
    Expr extent = kernel->axes.at[axis].extent;
    int64_t expected = expr_is_constant(extent) ? 0 : likely_extent(likely, axis);
    points *= (double)(expected ? expected : guess(extent));
  }
  return points;
}

/* What kopt-specialize has written. */
static Ints likely_in(const Kernel *kernel) { return ints_of(kernel->arena, kernel->op, "likely"); }

double points_along(const Kernel *kernel, AxisSet axes) {
  return expected_points(kernel, likely_in(kernel), axes);
}

double points_over(const Survey *s, AxisSet axes) {
  return expected_points(s->kernel, s->likely, axes);
}

void expect_points(const Kernel *kernel, Ints likely, AxisSet axes, int64_t total) {
  int last = -1;
  EACH_AXIS (axis, axes) {
    Expr extent = kernel->axes.at[axis].extent;
    total /= expr_is_constant(extent) ? max_of(extent->constant, 1) : 1;
    likely.at[axis] = 1;
    last = expr_is_constant(extent) ? last : axis;
  }
  if (last >= 0)
    likely.at[last] = max_of(total, 1);
}

int op_cost(Kernel *kernel, Op op) {
  OpKind kind = kind_of(op);
  if (kind == ARITH_CONSTANT || kind == BUILTIN_CAST ||
      (result_count(op) == 1 && is_index_arithmetic(kernel->algebra, result(op, 0))))
    return 0;
  if (has_prefix(op, "math.") && kind != MATH_ABSF && kind != MATH_FMA)
    return MATH_COST;
  return kind == ARITH_DIVF || kind == ARITH_DIVSI || kind == ARITH_DIVUI ? DIVISION_COST : 1;
}

static void find_streams(Survey *s) {
  Kernel *kernel = s->kernel;
  Map counted = {.arena = kernel->arena};
  EACH_OP (op, kernel->body) {
    double points = points_over(s, op_axes(kernel, op));
    s->points = points > s->points ? points : s->points;
    s->work += points * op_cost(kernel, op);
    if (!is_load(op) && !is_store(op))
      continue;
    Access access = access_of(op);
    int bytes = bytes_of(type_of(access.value));
    Map *strides = NEW(kernel->arena, Map, 1);
    strides->arena = kernel->arena;
    double size = buffer_size(access.buffer) == DYNAMIC
                      ? points
                      : fmin(points, (double)buffer_size(access.buffer));
    PUSH(kernel->arena, s->streams,
         (Stream){op, access.buffer, read_expr(kernel->algebra, access.offset), op_axes(kernel, op),
                  bytes, (is_store(op) ? size : points) * bytes, strides});
    s->bytes += map_get(&counted, access.buffer.ptr) ? 0 : size * bytes;
    map_put(&counted, access.buffer.ptr, op.ptr);
  }
  s->cost = (int)(s->work / s->points + 1);
}

/* Wide integers that are not loaded are mostly indices, which vectors keep in 32 bits. */
static bool is_data(Kernel *kernel, Op op) {
  if (!result_count(op) || !op_cost(kernel, op) || is_reduce(op) || is_scan(op))
    return false;
  Type type = type_of(result(op, 0));
  return !is_index(type) && (is_float(type) || is_load(op) || bytes_of(type) < 8);
}

static int widest_value(const Survey *s) {
  int widest = 1;
  EACH_OP (op, s->kernel->body)
    if (is_data(s->kernel, op) && 8 * points_over(s, op_axes(s->kernel, op)) > s->points)
      widest = (int)max_of(widest, bytes_of(type_of(result(op, 0))));
  return widest;
}

Stream heaviest_stream(const Survey *s, bool stores) {
  Stream heaviest = {};
  EACH (stream, s->streams)
    if (is_store(stream.op) == stores && stream.bytes > heaviest.bytes)
      heaviest = stream;
  return heaviest;
}

bool is_heavy(const Survey *s, Stream stream) {
  EACH (other, s->streams)
    if (other.bytes > 16 * stream.bytes)
      return false;
  return true;
}

/* The expressions that ops use: offsets, masks and indices that become data. */
static Exprs index_uses(Kernel *kernel) {
  Exprs uses = {};
  EACH_OP (op, kernel->body) {
    if (!op_cost(kernel, op) && kind_of(op) != BUILTIN_CAST)
      continue;
    int count = is_reduce(op) || is_scan(op) ? 2 : operand_count(op);
    for (int i = 0; i < count; i++) {
      Type type = type_of(operand(op, i));
      if (!is_buffer(type) && (is_index(type) || is_bool(type)))
        PUSH(kernel->arena, uses, read_expr(kernel->algebra, operand(op, i)));
    }
  }
  return uses;
}

/* Whether it counts the phases of an upsampled axis, which an offset divides by. Unrolled, the
 * phases share their loads and lose their masks. */
static bool counts_phases(Kernel *kernel, Axis axis) {
  Ops loads =
      axis.extent->high <= MOST_PHASES ? collect(kernel->arena, kernel->op, KLOOP_LOAD) : (Ops){};
  EACH (load, loads) {
    Expr offset = read_expr(kernel->algebra, access_of(load).offset);
    bool is_divided = !expr_slope(offset, axis.variable);
    /* With a remainder too, the phases read different elements, as in a pixel shuffle. */
    EACH (term, expr_terms(offset))
      is_divided &= term.of != axis.variable &&
                    (term.of->kind != EXPR_MOD || !expr_depends_on(term.of, axis.variable));
    if (is_divided)
      return true;
  }
  return false;
}

/* Whether everything sees the two only through outer * extent + inner. */
static bool merges_freely(Kernel *kernel, Exprs uses, int outer, int inner) {
  AxisSet both = axis_bit(outer) | axis_bit(inner);
  if (both & ordered_axes(kernel))
    return false;
  EACH_OP (op, kernel->body) {
    AxisSet used = both & (is_store(op) || is_check(op) ? op_axes(kernel, op) : named_axes(op));
    if ((used && used != both) || (used && is_scan(op) && inner != outer + 1))
      return false;
    /* A factor that repeats along the outer axis is shared along it, which a merger would hide. */
    Op product = is_reduce(op) ? producer_if(operand(op, 0), ARITH_MULF) : NO_OP;
    for (int i = 0; !IS_NULL(product) && i < 2; i++)
      if ((value_axes(kernel, operand(product, i)) & both) == axis_bit(inner))
        return false;
  }
  Axis a = kernel->axes.at[outer], b = kernel->axes.at[inner];
  Expr merged = expr_add(expr_mul(a.variable, b.extent), b.variable);
  EACH (use, uses)
    if (expr_replace(use, EXPRS(a.variable, b.variable),
                     EXPRS(expr_constant(kernel->algebra, 0), merged)) != use)
      return false;
  return !counts_phases(kernel, b);
}

static Dim *dim_from(const Survey *s, int first, const int *next_inner) {
  Kernel *kernel = s->kernel;
  Dim *dim = NEW(kernel->arena, Dim, 1);
  for (int axis = first; axis >= 0; axis = next_inner[axis])
    PUSH(kernel->arena, dim->axes, axis);
  dim->set = set_of(dim->axes);
  dim->extent = extent_of_group(kernel, dim->axes);
  dim->innermost = kernel->axes.at[LAST(dim->axes)].variable;
  dim->fine_registers = 1;
  dim->size = guess(dim->extent);
  EACH (axis, expr_is_constant(dim->extent) ? (Ints){} : dim->axes)
    if (likely_extent(s->likely, (int)axis))
      dim->size = (int64_t)fmin(points_over(s, dim->set), (double)MAX_EXTENT);
  dim->ordered = dim->set & ordered_axes(kernel);
  dim->is_phase = dim->axes.count == 1 && counts_phases(kernel, kernel->axes.at[first]);
  for (Level level = GRID; level < LEVEL_COUNT; level++)
    dim->factors[level] = 1;
  return dim;
}

static bool leads_to(const int *next_inner, int from, int to) {
  while (from >= 0 && from != to)
    from = next_inner[from];
  return from >= 0;
}

static void find_dims(Survey *s) {
  Kernel *kernel = s->kernel;
  AxisSet used = 0, has_outer = 0;
  EACH_OP (op, kernel->body)
    used |= op_axes(kernel, op);
  EACH (axis, kernel->axes)
    used &= ~(expr_is(axis.extent, 1) ? axis_bit(INDEX(axis)) : 0);
  Exprs uses = index_uses(kernel);
  int next_inner[MAX_AXES];
  EACH_AXIS (axis, used)
    next_inner[axis] = -1;
  EACH_AXIS (outer, used)
    EACH_AXIS (inner, used)
      if (next_inner[outer] < 0 && !(has_outer & axis_bit(inner)) &&
          !leads_to(next_inner, inner, outer) && merges_freely(kernel, uses, outer, inner)) {
        next_inner[outer] = inner;
        has_outer |= axis_bit(inner);
      }
  EACH_AXIS (axis, used & ~has_outer)
    PUSH(kernel->arena, s->dims, dim_from(s, axis, next_inner));
}

static void find_roles(Survey *s) {
  Kernel *kernel = s->kernel;
  AxisSet reduced = 0, scanned = 0, revisited = 0, diverging = 0;
  /* For each op, the axes that the reductions before it do not depend on. */
  Map finished = {.arena = kernel->arena}, in_one_pass = finished;
  s->merged = find_dependents(kernel, false);
  EACH (d, s->merged) {
    map_put(&in_one_pass, d.sum.ptr, d.sum.ptr);
    EACH (op, d.chain)
      map_put(&in_one_pass, op.ptr, op.ptr);
  }
  EACH_OP (op, kernel->body) {
    AxisSet *mine = NEW(kernel->arena, AxisSet, 1);
    EACH (used, operands_of(kernel->arena, op)) {
      const AxisSet *theirs = map_get(&finished, producer(used).ptr);
      *mine |= theirs ? *theirs : 0;
    }
    revisited |= map_get(&in_one_pass, op.ptr) ? 0 : *mine & op_axes(kernel, op);
    scanned |= is_scan(op) ? named_axes(op) : 0;
    reduced |= is_scan(op) ? 0 : named_axes(op);
    if (is_reduce(op) && has_attr(op, "ordered")) {
      Value guard = unpacked(kernel->arena, operand(op, 0)).at[0];
      diverging |= is_bool(type_of(guard)) ? value_axes(kernel, guard) : 0;
    }
    /* A short reduction can be done again for each part of another axis. */
    bool is_long = is_reduce(op) && points_over(s, named_axes(op)) > SHORT_REDUCTION;
    *mine |= is_long ? ~value_axes(kernel, result(op, 0)) : is_reduce(op) ? named_axes(op) : 0;
    map_put(&finished, op.ptr, mine);
  }
  EACH (dim, s->dims) {
    dim->reduced = dim->set & reduced;
    dim->scanned = dim->set & scanned;
    dim->diverges = dim->set & diverging;
    dim->revisited = dim->set & revisited;
    dim->rest = is_parallel(dim) && !dim->revisited ? GRID : SERIAL;
  }
}

/* The offset with every size guessed, `dim` at `position`, and all other indices at a little over
 * 0, which is past most padding. */
static int64_t offset_at(Stream stream, const Dim *dim, int64_t position) {
  Exprs values = {};
  EACH (variable, stream.offset->variables) {
    bool is_size = kind_of(producer(variable_value(variable))) == TENSOR_DIM;
    int64_t value = variable == dim->innermost ? position
                    : is_size                  ? GUESSED_EXTENT
                                               : min_of(max_of(variable->low, 4), variable->high);
    PUSH(variable->algebra->arena, values, expr_constant(variable->algebra, value));
  }
  return expr_offset(expr_replace(stream.offset, stream.offset->variables, values));
}

/* Through a division or a clamp, neighbours are mostly as far apart as one pair of them. */
static int64_t sampled_stride(Stream stream, const Dim *dim) {
  int64_t at = min_of(max_of(dim->innermost->high - 1, 0), 8);
  int64_t stride = llabs(offset_at(stream, dim, at + 1) - offset_at(stream, dim, at));
  if (stride)
    return min_of(stride, UNKNOWN_STRIDE);
  return expr_depends_on(stream.offset, dim->innermost) ? 1 : GATHERED_STRIDE;
}

int64_t stride_along(Stream stream, const Dim *dim) {
  if (!(stream.axes & dim->set))
    return 0;
  void **known = map_slot(stream.strides, (const void *)&dim, sizeof(const Dim *));
  if (!*known) {
    *known = NEW(stream.strides->arena, int64_t, 1);
    *(int64_t *)*known = sampled_stride(stream, dim);
  }
  return *(int64_t *)*known;
}

static bool is_shared_along(const Survey *s, Stream stream, const Dim *dim) {
  int64_t stride = stride_along(stream, dim);
  if (!stride)
    return true;
  EACH (other, s->dims)
    if (other != dim && stride_along(stream, other) && stride % stride_along(stream, other) == 0 &&
        stride / stride_along(stream, other) < other->size && stride < UNKNOWN_STRIDE)
      return true;
  EACH (other, s->streams) {
    Expr apart =
        SAME(other.buffer, stream.buffer) ? expr_sub(other.offset, stream.offset) : nullptr;
    if (apart && (expr_is(apart, stride) || apart == expr_slope(stream.offset, dim->innermost)))
      return true;
  }
  return false;
}

/* By the strides of the heaviest stream that has both. Stores decide ties. */
static bool is_inside(const Survey *s, const Dim *a, const Dim *b) {
  double most = 0;
  bool inside = first_axis(a->set) > first_axis(b->set);
  EACH (stream, s->streams) {
    int64_t along_a = stride_along(stream, a), along_b = stride_along(stream, b);
    if (along_a && along_b && along_a != along_b && stream.bytes >= most) {
      most = stream.bytes;
      inside = along_a < along_b;
    }
  }
  return inside;
}

static const Dim *long_run_of(const Survey *s, Stream stream) {
  EACH (dim, s->dims)
    if (stride_along(stream, dim) == 1 && dim->size >= LONG_RUN)
      return dim;
  return nullptr;
}

/* A load across the stores wastes most of each line unless it is turned, so it leads the plan even
 * where others run along them, as in x + transpose(x). */
static void favor_crossing_load(Survey *s) {
  const Dim *stored = long_run_of(s, heaviest_stream(s, true));
  Stream *crossing = nullptr;
  double along = 0;
  if (!stored || has_loop_of_reduction(s))
    return;
  EACH (stream, s->streams) {
    const Dim *run = is_load(stream.op) ? long_run_of(s, stream) : nullptr;
    along += run == stored ? stream.bytes : 0;
    if (run && run != stored && stride_along(stream, stored) >= LONG_RUN &&
        stream.bytes >= s->points)
      crossing = &s->streams.at[INDEX(stream)];
  }
  if (crossing)
    crossing->bytes += along;
}

Survey survey_kernel(Kernel *kernel) { return survey_expecting(kernel, likely_in(kernel)); }

Survey survey_expecting(Kernel *kernel, Ints likely) {
  Survey s = {kernel, kernel->cx->machine, likely, .points = 1};
  find_streams(&s);
  s.widest = widest_value(&s);
  s.is_large = s.bytes > (double)s.machine->cache_bytes;
  EACH (axis, kernel->axes)
    if (!expr_is_constant(axis.extent))
      s.is_large = has_attr(kernel->op, "large");
  find_dims(&s);
  find_roles(&s);
  for (int i = 1; i < s.dims.count; i++)
    for (int j = i; j > 0 && is_inside(&s, s.dims.at[j], s.dims.at[j - 1]); j--) {
      Dim *inner = s.dims.at[j];
      s.dims.at[j] = s.dims.at[j - 1];
      s.dims.at[j - 1] = inner;
    }
  EACH (dim, s.dims)
    EACH (stream, s.streams)
      if (is_load(stream.op) && stream.axes && !dim->overlaps && is_shared_along(&s, stream, dim)) {
        dim->shares = true;
        dim->overlaps = stride_along(stream, dim) && is_heavy(&s, stream);
      }
  favor_crossing_load(&s);
  return s;
}

Dims in_order_of(const Survey *s, bool stores) {
  Stream stream = heaviest_stream(s, stores);
  Dims order = {};
  EACH (dim, s->dims) {
    if (!stride_along(stream, dim))
      continue;
    PUSH(s->kernel->arena, order, dim);
    Dim **at = &LAST(order);
    for (; at > order.at && stride_along(stream, at[-1]) > stride_along(stream, dim); at--)
      at[0] = at[-1];
    *at = dim;
  }
  return order;
}

/* The stream's stride along `dim` if nothing lies between but dimensions that are unrolled. */
static int64_t dense_stride(const Survey *s, Stream stream, const Dim *dim) {
  int64_t dense = 1;
  EACH (other, s->dims) {
    int64_t stride = stride_along(stream, other);
    if (stride && stride < stride_along(stream, dim))
      dense *= other->factors[REGISTER];
  }
  return dense;
}

/* Every other element counts half, and stores decide ties. */
static double contiguous_bytes(const Survey *s, Stream stream, const Dim *dim) {
  int64_t stride = stride_along(stream, dim), dense = dense_stride(s, stream, dim);
  if (!stride || stride > max_of(dense, 2))
    return 0;
  return stream.bytes / (stride > dense ? 2 : 1) * (is_store(stream.op) ? 1.01 : 1);
}

Dim *contiguous_dim(const Survey *s, bool loads, bool stores) {
  Dim *best = nullptr;
  double most = heaviest_stream(s, !loads).bytes / 16;
  EACH (dim, s->dims) {
    if (dim->ordered || dim->diverges || steps_left(dim) == 1)
      continue;
    double bytes = 0;
    EACH (stream, s->streams)
      if (is_load(stream.op) ? loads : stores)
        bytes += contiguous_bytes(s, stream, dim);
    if (bytes > most) {
      most = bytes;
      best = dim;
    }
  }
  return best;
}
