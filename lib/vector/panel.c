/* A workgroup of one thread stages a value as a panel. The copy reads vectors along its source. If
 * the panel's readers have their vectors on another digit, it takes a square of both, which
 * kopt-distribute turns in registers:
 *
 *   stage (load %w[576 * %v + %k])       fill (load %w[576 * %v + 8 * %j + %r])
 *     across %k, %v                        at [8 * (8 * %j + %r) + %v] across %j, %r, %v
 *
 * A run that the vectors do not divide ends with one that overlaps, so the copy adds no masks. */
#include "vector/panel.h"

#include "machine/machine.h"

#include <stdlib.h>

enum { UNROLLED_COPIES = 16, LONG_RUN = 4, SET_BYTES = 512 };

typedef struct {
  Kernel *kernel;
  AxisSet digits;    /* of the stage */
  Expr offset, mask; /* of its source, the load with the most digits */
  int64_t lanes;
} Source;

static Source source_of(Kernel *kernel, Op stage, Ops cone) {
  Source source = {
      kernel, named_axes(stage), expr_constant(kernel->algebra, 0),
      expr_constant(kernel->algebra, 1),
      max_of(kernel->cx->machine->vector_bytes / bytes_of(type_of(result(stage, 0))), 1)};
  int most = 0;
  EACH (op, cone) {
    int count = is_load(op) ? __builtin_popcountll(op_axes(kernel, op) & source.digits) : 0;
    if (count > most) {
      most = count;
      source.offset = read_expr(kernel->algebra, access_of(op).offset);
      source.mask = read_expr(kernel->algebra, access_of(op).mask);
    }
  }
  return source;
}

static int64_t stride_of(const Source *s, int digit) {
  Expr slope = expr_slope(s->offset, s->kernel->axes.at[digit].variable);
  return slope && expr_is_constant(slope) && slope->constant ? llabs(slope->constant) : INT64_MAX;
}

/* The digits in the mask of a padded window. That of a tail only ever falls. */
static AxisSet padded_digits(const Source *s) {
  AxisSet digits = 0;
  bool is_tail = true;
  EACH (condition, expr_conjuncts(s->mask))
    EACH_AXIS (digit, s->digits) {
      Expr variable = s->kernel->axes.at[digit].variable;
      if (!expr_depends_on(condition, variable))
        continue;
      Expr slope = condition->kind == EXPR_NONNEGATIVE
                       ? expr_slope(condition->terms.at[0].of, variable)
                       : nullptr;
      is_tail &= slope && slope->high < 0;
      digits |= axis_bit(digit);
    }
  return is_tail ? 0 : digits;
}

static int64_t length_of(const Kernel *kernel, Ints digits) {
  int64_t length = 1;
  EACH (digit, digits)
    length = min_of(length * min_of(kernel->axes.at[digit].extent->high, INT32_MAX), INT32_MAX);
  return length;
}

/* Digits that lie side by side in the source, outermost first, until they make enough vectors. */
static Ints contiguous_run(const Source *s, AxisSet among) {
  Ints run = {};
  for (int64_t length = 1; length % s->lanes && length < LONG_RUN * s->lanes;) {
    int next = -1;
    EACH_AXIS (digit, among)
      if (stride_of(s, digit) == length && expr_is_constant(s->kernel->axes.at[digit].extent) &&
          (next < 0 || size_of(s->kernel, digit) > size_of(s->kernel, next)))
        next = digit;
    if (next < 0)
      break;
    Ints inner = run;
    run = (Ints){};
    PUSH(s->kernel->arena, run, next);
    EXTEND(s->kernel->arena, run, inner);
    length *= size_of(s->kernel, next);
    among &= ~axis_bit(next);
  }
  return run;
}

static int add_digit(Kernel *old, Panel *panel, Axes *axes, Expr extent, Level level) {
  if (expr_is(extent, 1))
    return -1;
  panel->digits |= axes->count < MAX_AXES ? axis_bit(axes->count) : 0;
  PUSH(old->arena, *axes, (Axis){.extent = extent, .level = level});
  return axes->count - 1;
}

static void add_run(Kernel *old, Panel *panel, Axes *axes, Ints digits, int64_t width,
                    Level level) {
  Run run = {};
  Expr length = expr_constant(old->algebra, 1), step = expr_constant(old->algebra, width);
  EACH (digit, digits) {
    PUSH(old->arena, run.old, digit);
    length = expr_mul(length, old->axes.at[digit].extent);
  }
  run.loop = add_digit(old, panel, axes, expr_ceil_div(length, step), SERIAL);
  run.tile = add_digit(old, panel, axes, step, level);
  PUSH(old->arena, panel->runs, run);
}

/* In its readers' order, but for the digits that the copy's own vectors run along. */
static void lay_out(const Source *s, Panel *panel, Ints innermost, int bytes) {
  Kernel *kernel = s->kernel;
  Ints order = {};
  for (int i = innermost.count - 1; i >= 0; i--)
    PUSH(kernel->arena, order, innermost.at[i]);
  EACH (level, INTS(VECTOR, REGISTER, SERIAL))
    for (int digit = kernel->axes.count - 1; digit >= 0; digit--)
      if ((s->digits & axes_at(kernel, (Level)level) & axis_bit(digit)) &&
          ints_find(order, digit) < 0)
        PUSH(kernel->arena, order, digit);
  panel->offset = expr_constant(kernel->algebra, 0);
  panel->size = 1;
  EACH (digit, order) {
    /* Rows that are read together must not fall into the same sets of the cache. */
    if (kernel->axes.at[digit].level == REGISTER && panel->size * bytes % SET_BYTES == 0)
      panel->size += kernel->cx->machine->line_bytes / bytes;
    panel->offset =
        expr_add(panel->offset, expr_times(kernel->axes.at[digit].variable, panel->size));
    panel->size = min_of(panel->size * length_of(kernel, INTS(digit)), INT32_MAX);
  }
}

/* Along the source, but with a window's masks outside, where they are worked out seldom. */
static int outermost_of(const Source *s, AxisSet digits, AxisSet padded) {
  int best = -1;
  EACH_AXIS (digit, digits & padded ? digits & padded : digits)
    best = best < 0 || stride_of(s, digit) > stride_of(s, best) ? digit : best;
  return best;
}

Panel plan_panel(Kernel *old, Op stage, Ops cone, Axes *axes) {
  Source s = source_of(old, stage, cone);
  AxisSet vector = s.digits & axes_at(old, VECTOR), padded = padded_digits(&s);
  s.lanes = vector ? tile_size(old, vector) : s.lanes;
  Ints run = contiguous_run(&s, s.digits & ~vector & ~(vector ? padded : 0));
  int64_t width = min_of(length_of(old, run), s.lanes);
  if (vector && (stride_of(&s, first_axis(vector)) <= 2 || width < s.lanes || (vector & padded)))
    run.count = 0;
  AxisSet left = s.digits & ~vector, unrolled = 0;
  EACH (digit, run)
    left &= ~axis_bit((int)digit);
  /* Registers stay unrolled where each costs the copy one plain access. */
  EACH_AXIS (digit, run.count || (vector && (padded || stride_of(&s, first_axis(vector)) > 2))
                        ? 0
                        : left & axes_at(old, REGISTER))
    if (tile_size(old, unrolled | axis_bit(digit)) <= UNROLLED_COPIES)
      unrolled |= axis_bit(digit);
  Panel panel = {};
  for (left &= ~unrolled; left;) {
    int digit = outermost_of(&s, left, padded);
    add_run(old, &panel, axes, INTS(digit), 1, REGISTER);
    left &= ~axis_bit(digit);
  }
  if (run.count)
    add_run(old, &panel, axes, run, width, vector ? REGISTER : VECTOR);
  EACH_AXIS (digit, unrolled | vector)
    add_run(old, &panel, axes, INTS(digit), size_of(old, digit), old->axes.at[digit].level);
  lay_out(&s, &panel, vector ? (Ints){} : run, bytes_of(type_of(result(stage, 0))));
  return panel;
}

AxisSet lay_out_row(Kernel *kernel, Op stage, Expr *offset, int64_t *size) {
  Source s = source_of(kernel, stage,
                       cone_of_values(kernel, VALUES(operand(stage, 0)), named_axes(stage)));
  int64_t word = s.lanes;
  s.lanes = INT16_MAX;
  Ints run = contiguous_run(&s, s.digits & (axes_at(kernel, REGISTER) | axes_at(kernel, SERIAL)));
  AxisSet digits = 0;
  if ((s.digits & axes_at(kernel, VECTOR)) || !run.count ||
      kernel->axes.at[LAST(run)].level != REGISTER)
    return digits;
  for (int i = run.count - 1; i >= 0; i--) {
    digits |= axis_bit((int)run.at[i]);
    *offset = expr_add(*offset, expr_times(kernel->axes.at[run.at[i]].variable, *size));
    *size *= size_of(kernel, (int)run.at[i]);
  }
  /* Rows of an odd number of words start in different banks. */
  word = gcd_of(word, *size);
  *size += *size % (2 * word) ? 0 : word;
  return digits;
}

void walk_panel(const Panel *panel, Kernel *old, Kernel *kernel, Copier *copier, Builder *b) {
  EACH (run, panel->runs) {
    Exprs extents = {};
    EACH (digit, run.old)
      PUSH(b->arena, extents, old->axes.at[digit].extent);
    Expr position =
        run.loop < 0 ? expr_constant(old->algebra, 0) : kernel->axes.at[run.loop].variable;
    if (run.tile >= 0) {
      int64_t width = size_of(kernel, run.tile);
      position = expr_min(expr_times(position, width),
                          expr_plus(expr_product(old->algebra, extents), -width));
      position = expr_add(position, kernel->axes.at[run.tile].variable);
    }
    EACH (index, expr_delinearize(position, extents))
      bind_values(copier, VALUES(old->axes.at[run.old.at[INDEX(index)]].value),
                  VALUES(write_index(copier->writer, b, index)));
  }
}
