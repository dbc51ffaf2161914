/* kopt-specialize: a kernel with dynamic extents gets a copy for each class of sizes that needs a
 * schedule of its own, and the host picks one.
 *
 *   kernel (%m, %n)      scf.if %n % 8 == 0 && %n <= 1024 { kernel (%m, 8 * min(%n / 8, 128)) }
 *                        else { kernel (%m, %n) }
 *
 * In the copy, the length of a row is written so that the index algebra sees its alignment and its
 * bound. What else the cost model should expect there is in the attribute `likely`. */
#include "schedule/matrix_problem.h"
#include "schedule/plan_cores.h"
#include "schedule/spread.h"

enum {
  KEPT_ROW = 1 << 15,
  LIKELY_KEPT = 1 << 11,
  SHORT_VECTORS = 5, /* in a row that a CPU takes one vector at a time */
  SHORT_ROW = 256,   /* leaves most of a workgroup idle */
  LIKELY_SHORT = 32,
  LONG_ROW = 1 << 15, /* takes one workgroup longer than a launch */
  LONG_COLUMN = 1 << 11,
  LIKELY_LONG = 1 << 22,
  LIKELY_ROWS = 6 << 10, /* of a product that has more than every class */
  LARGE_MATRIX =
      1 << 18 /* elements, from which a tile of the wrong shape costs more than a launch */
};

typedef struct {
  int64_t multiple, limit; /* of the row's length; 0 for no limit */
  bool is_large;           /* the kernel's data outgrows the cache */
  bool is_short;           /* its rows are */
  int64_t likely;          /* the row's length, or 0 */
  bool is_long;            /* what it reduces or scans is, and the rest cannot fill the machine */
  AxisSet side;            /* of a product, to whose size `limit` and `likely` then refer */
  int64_t least;           /* that the classes before it leave */
} Class;
typedef LIST(Class) Classes;

/* The elements that fill the widest access of the narrowest heavy stream. */
static int64_t aligned_multiple(const Survey *s) {
  int64_t multiple = 1;
  EACH (stream, s->streams)
    if (is_heavy(s, stream))
      multiple =
          max_of(multiple, min_of(buffer_alignment(stream.buffer) / stream.element_bytes, 8));
  return multiple;
}

static AxisSet walked_axes(const Survey *s) {
  AxisSet walked = 0;
  EACH (dim, s->dims)
    walked |= is_parallel(dim) ? 0 : dim->set;
  return walked;
}

static AxisSet other_axes(const Survey *s) {
  AxisSet others = 0;
  EACH (dim, s->dims)
    others |= is_parallel(dim) && !dim->revisited ? dim->set : 0;
  return others;
}

/* Contractions and ordered loops have plans that do not depend on the class. */
static bool only_streams(const Survey *s) {
  Stream load = heaviest_stream(s, false);
  return !ordered_axes(s->kernel) && s->points <= 16 * s->bytes &&
         load.bytes >= s->points * load.element_bytes;
}

static Expr test_for_long(const Survey *s, const Dim *row) {
  Kernel *kernel = s->kernel;
  Expr walked = expr_product(kernel->algebra, extents_of(kernel, walked_axes(s)));
  Expr others = expr_product(kernel->algebra, extents_of(kernel, other_axes(s)));
  if (row->revisited && walked_axes(s) != row->set)
    return expr_constant(kernel->algebra, 0);
  int64_t cores = s->machine->cores;
  int64_t enough = is_parallel(row)                 ? 512 * cores
                   : row->scanned || row->revisited ? cores / 2
                                                    : 8 * cores;
  return expr_and(expr_nonnegative(expr_plus(walked, is_parallel(row) ? -LONG_COLUMN : -LONG_ROW)),
                  expr_less(others, expr_constant(kernel->algebra, enough)));
}

/* `size` is the row's length, or NULL unless that is one of the host's values. */
static const Dim *sole_dynamic_dim(const Survey *s) {
  const Dim *found = nullptr;
  EACH (dim, s->dims) {
    if (found && !expr_is_constant(dim->extent))
      return nullptr;
    found = expr_is_constant(dim->extent) ? found : dim;
  }
  return found;
}

/* The best tile for a large matrix depends on how many rows it multiplies. `multiple` is over 1 if
 * memory runs along those. */
static Classes classes_of_product(Survey s, int64_t multiple) {
  Classes classes = {};
  Problem p;
  if (!s.machine->matrix_count || !read_problem(&s, &p) || p.is_blocked || p.has_dynamic_batches ||
      p.flanks[0].range.is_static == p.flanks[1].range.is_static)
    return classes;
  Range known = p.flanks[!p.flanks[0].range.is_static].range,
        open = p.flanks[p.flanks[0].range.is_static].range;
  Expr size = extent_of_group(s.kernel, open.axes);
  if ((double)known.size * (double)p.terms.at[0].size < LARGE_MATRIX)
    return classes;
  int64_t least = 0;
  EACH (limit, INTS(16, 64, 128, 256, 512, 1024, 0)) {
    if (limit && (size->multiple > limit || size->high <= limit))
      continue;
    int64_t likely = !limit ? LIKELY_ROWS : limit > 16 ? 3 * limit / 4 : limit;
    EACH (each, multiple > 1 && least > SHORT_ROW ? INTS(multiple, 1) : INTS(1))
      PUSH(s.kernel->arena, classes,
           (Class){each, limit, .likely = min_of(likely, size->high), .side = open.set, least});
    least = limit + 1;
  }
  return classes;
}

/* On a CPU, stores stream if no row ends inside a vector, or if rows are long enough to shift. */
static Classes classes_of_kept_rows(const Survey *s) {
  Classes classes = {};
  Arena *arena = s->kernel->arena;
  int64_t whole = s->machine->vector_bytes / s->widest;
  if (s->dims.count > 1 && whole > 1) {
    PUSH(arena, classes, (Class){1, SHORT_VECTORS * whole, .likely = whole});
    PUSH(arena, classes, (Class){whole, KEPT_ROW, .is_large = true, .likely = LIKELY_KEPT});
    int64_t shifted = whole * vectors_to_shift(s, true);
    if (may_halve_vectors(s) && s->machine->vector_bytes > BUFFER_ALIGNMENT)
      PUSH(arena, classes, (Class){whole / 2, shifted, .is_large = true, .likely = shifted / 2});
    shifted = whole * vectors_to_shift(s, false);
    PUSH(arena, classes, (Class){1, shifted, .is_large = true, .likely = shifted / 2});
  }
  PUSH(arena, classes, (Class){1, KEPT_ROW, .is_large = true, .likely = LIKELY_KEPT});
  PUSH(arena, classes, (Class){1, .limit = KEPT_ROW});
  return classes;
}

static Classes classes_of(const Survey *s, const Dim *row, Expr size) {
  Classes classes = {};
  Arena *arena = s->kernel->arena;
  int64_t multiple = size && s->dims.count > 1 ? aligned_multiple(s) : 1;
  bool is_read_twice = size && row->reduced && row->revisited && row->axes.count == 1;
  if (s->machine->max_threads > 1) {
    if ((classes = classes_of_product(*s, multiple)).count)
      return classes;
    EACH (limit, is_read_twice ? INTS(128, 512, 1024, 2048, 4096) : (Ints){})
      PUSH(arena, classes, (Class){multiple, .limit = limit});
    if (only_streams(s) && !expr_is_constant(test_for_long(s, row))) {
      if (multiple > 1 && is_parallel(row))
        PUSH(arena, classes, (Class){multiple, .is_long = true});
      PUSH(arena, classes, (Class){1, .is_long = true});
    }
    if (only_streams(s) && s->dims.count > 1 && row->extent->high > SHORT_ROW &&
        row->extent->low <= SHORT_ROW)
      PUSH(arena, classes, (Class){1, .is_short = true, .likely = LIKELY_SHORT});
    /* Rows that start anywhere are loaded element by element, so idle registers cost more. */
    EACH (limit, is_read_twice && multiple > 1 ? INTS(384, 512, 768, 1024, 1536, 2048, 3072, 4096)
                                               : (Ints){})
      PUSH(arena, classes, (Class){1, .limit = limit});
    if (multiple > 1)
      PUSH(arena, classes, (Class){.multiple = multiple});
  } else if (!size) {
    if (only_streams(s))
      PUSH(arena, classes, (Class){1, .is_large = true});
  } else if (is_read_twice) {
    return classes_of_kept_rows(s);
  } else if ((s->dims.count == 1 && is_parallel(row)) || (only_streams(s) && sole_dynamic_dim(s))) {
    PUSH(arena, classes, (Class){1, .is_large = true});
  }
  return classes;
}

static Expr test_for(const Survey *s, const Dim *row, Expr size, Class class) {
  Algebra *algebra = s->kernel->algebra;
  Expr one = expr_constant(algebra, 1);
  if (class.side)
    size = expr_product(algebra, extents_of(s->kernel, class.side));
  Expr test = size ? expr_less(expr_modulo(size, class.multiple), one) : one;
  if (class.limit)
    test = expr_and(test, expr_less(size, expr_constant(algebra, class.limit + 1)));
  if (class.is_short)
    test = expr_and(test, expr_less(row->extent, expr_constant(algebra, SHORT_ROW + 1)));
  if (class.is_long)
    test = expr_and(test, test_for_long(s, row));
  if (!class.is_large)
    return test;
  Expr bytes = expr_constant(algebra, 0);
  EACH (stream, s->streams)
    if (is_heavy(s, stream))
      bytes = expr_add(bytes, expr_times(expr_product(algebra, extents_of(s->kernel, stream.axes)),
                                         stream.element_bytes));
  return expr_and(test, expr_less(expr_constant(algebra, s->machine->cache_bytes), bytes));
}

static Ints likely_extents(const Survey *s, const Dim *row, Class class) {
  Ints likely = {};
  while (likely.count < s->kernel->axes.count)
    PUSH(s->kernel->arena, likely, 0);
  if (class.is_long) {
    EACH (dim, s->dims)
      expect_points(s->kernel, likely, dim->set,
                    is_parallel(dim) && dim != row ? 1 : LIKELY_SHORT * class.multiple);
    AxisSet walked = walked_axes(s);
    expect_points(s->kernel, likely, row->set & walked ? row->set : walked, LIKELY_LONG);
  } else if (class.likely) {
    expect_points(s->kernel, likely, class.side ? class.side : row->set, class.likely);
  } else {
    const Dim *dim = sole_dynamic_dim(s);
    double growth = 2 * (double)s->machine->cache_bytes / s->bytes;
    expect_points(s->kernel, likely, dim->set,
                  (int64_t)((double)dim->size * (growth > 1 ? growth : 1)));
  }
  return likely;
}

static Op copy_for_class(const Survey *s, const Dim *row, Expr size, Class class) {
  Kernel *old = s->kernel;
  if (class.side)
    size = expr_product(old->algebra, extents_of(old, class.side));
  size = size && size->kind == EXPR_VARIABLE ? size : expr_constant(old->algebra, 0);
  Expr units = expr_over(size, class.multiple);
  if (class.limit)
    units = expr_min(units, expr_constant(old->algebra, class.limit / class.multiple));
  if (class.least && !expr_is_constant(size))
    units = expr_max(units, expr_constant(old->algebra, ceil_div(class.least, class.multiple)));
  Expr known = expr_times(units, class.multiple);
  Axes axes = {};
  EACH (axis, old->axes) {
    axis.extent = expr_replace(axis.extent, EXPRS(size), EXPRS(known));
    PUSH(old->arena, axes, axis);
  }
  Kernel *kernel = begin_kernel(old, axes, FORM_AXES, 1);
  if (class.is_large)
    set_attr(kernel->op, "large", unit_attr(old->cx));
  if (class.likely || class.is_long || (class.is_large && sole_dynamic_dim(s)))
    set_attr(kernel->op, "likely", ints_attr(old->cx, likely_extents(s, row, class)));
  Copier copier = copier_between(old, kernel);
  bind_expr(&copier, size, known);
  Builder b = builder_at_end(old->cx, kernel->body, location_of(old->op));
  EACH_OP (op, old->body)
    if (effect_of(op) != TERMINATOR)
      copy_op(&copier, &b, op);
  yield(&b, (Values){});
  return kernel->op;
}

/* The general kernel moves down a chain of branches, and leaves a copy in each. Returns those. */
static Ops specialize(Context *cx, Op op) {
  Kernel *kernel = read_kernel(cx, op);
  Survey s = survey_kernel(kernel);
  const Dim *row = contiguous_dim(&s, true, true);
  Dims stored = in_order_of(&s, true);
  /* A window is unrolled, and threads run along its results. */
  if (row && row->reduced && stored.count && s.machine->max_threads > 1 &&
      stride_along(heaviest_stream(&s, false), stored.at[0]) < row->extent->low)
    row = stored.at[0];
  Ops copies = {};
  if (!row)
    return copies;
  Expr size = kernel->axes.at[LAST(row->axes)].extent;
  size = size->kind == EXPR_VARIABLE ? size : nullptr;
  EACH (class, classes_of(&s, row, size)) {
    set_attr(op, "specialized", unit_attr(cx));
    Expr test = test_for(&s, row, size, class);
    if (expr_is(test, 1)) {
      PUSH(cx->arena, copies, copy_for_class(&s, row, size, class));
      erase_op(op);
      break;
    }
    Builder host = builder_before(cx, op), special, general;
    IndexWriter writer = index_writer(cx->arena, host.block);
    build_if(&host, write_condition(&writer, &host, test), (Types){}, &special, &general);
    yield(&special, (Values){});
    yield(&general, (Values){});
    mlirOperationMoveBefore(op, terminator_of(special.block));
    PUSH(cx->arena, copies, copy_for_class(&s, row, size, class));
    mlirOperationMoveBefore(op, terminator_of(general.block));
  }
  return copies;
}

bool pass_specialize(Context *cx, Op module) {
  Ops copies = {};
  EACH (op, kernels_in_form(cx, module, FORM_AXES)) {
    bool is_dynamic = false;
    EACH (extent, operands_of(cx->arena, op))
      is_dynamic |= IS_NULL(constant_of(extent));
    if (is_dynamic && !has_attr(op, "schedule") && !has_attr(op, "specialized"))
      EXTEND(cx->arena, copies, specialize(cx, op));
  }
  spread_kernels(cx, module, copies);
  return true;
}
