/* kopt-tile-local: a staged value is written to local memory, and its users read it from there.
 *
 *   %s = kloop.stage %x across %j, %v     %local = kvector.fill %x at [8 * %j + %v] across %j, %v
 *                                         %s = kloop.load %local[8 * %j + %v]
 *
 * A kept value is written where it is made. A shared one is made again under new digits, which
 * spread the workgroup along its source's memory, whatever the layout of its users. Like a
 * reduction, a fill takes digits away, so kopt-lower-reduce places it outside their loops. A kept
 * reduction whose own loops come before the kept ones accumulates in the fill's buffer. */
#include "kvector/kvector.h"
#include "machine/machine.h"
#include "schedule/tile.h"
#include "vector/panel.h"

#include <stdlib.h>

enum { BANK_BYTES = 4, UNROLLED_COPIES = 16 };

typedef struct {
  Expr offset;
  int64_t size;
} Layout;

/* In its readers' order, so that they stream through it. */
static Layout layout_of(Kernel *kernel, Op stage) {
  Layout layout = {expr_constant(kernel->algebra, 0), 1};
  AxisSet row =
      has_attr(stage, "shared") ? lay_out_row(kernel, stage, &layout.offset, &layout.size) : 0;
  AxisSet digits = named_axes(stage) & ~row;
  EACH (level, INTS(VECTOR, LANE, SUBGROUP, REGISTER, SERIAL)) {
    for (int digit = kernel->axes.count - 1; digit >= 0; digit--)
      if (digits & axes_at(kernel, (Level)level) & axis_bit(digit)) {
        Axis axis = kernel->axes.at[digit];
        layout.offset = expr_add(layout.offset, expr_times(axis.variable, layout.size));
        layout.size = min_of(layout.size * min_of(axis.extent->high, INT32_MAX), INT32_MAX);
      }
    /* Writers run across these rows, and an odd length puts each in another bank. */
    int64_t word = max_of(BANK_BYTES / bytes_of(type_of(result(stage, 0))),
                          tile_size(kernel, digits & axes_at(kernel, VECTOR)));
    if (level == LANE && !row && has_attr(stage, "shared") && layout.size > word &&
        layout.size % (2 * word) == 0)
      layout.size += word;
  }
  return layout;
}

/* How a workgroup walks a shared stage. */
typedef struct {
  Ops cone;
  Ints order;     /* the stage's digits, from the longest stride in its source to the shortest */
  AxisSet digits; /* the new ones */
  Panel panel;    /* in place of `order`, on a machine with one thread to a workgroup */
} Copy;

static int64_t stride_in(Expr offset, Axis axis) {
  Expr slope = offset ? expr_slope(offset, axis.variable) : nullptr;
  return slope && expr_is_constant(slope) && slope->constant ? llabs(slope->constant) : INT64_MAX;
}

static Copy plan_copy(Kernel *kernel, Op stage, Axes *axes) {
  const Machine *machine = kernel->cx->machine;
  Copy copy = {.cone = cone_of_values(kernel, VALUES(operand(stage, 0)), named_axes(stage))};
  Expr source = nullptr;
  int64_t width = 1, size = 1;
  EACH (op, copy.cone) {
    if (named_axes(op) && kind_of(op) != KLOOP_STAGE)
      fail(kernel->cx, location_of(op), "a value that the workgroup stages cannot come from a %s",
           name_of(op));
    if (is_load(op) && !source) {
      source = read_expr(kernel->algebra, access_of(op).offset);
      width = machine->vector_bytes / bytes_of(type_of(result(op, 0)));
    }
  }
  if (machine->max_threads == 1) {
    copy.panel = plan_panel(kernel, stage, copy.cone, axes);
    copy.digits = copy.panel.digits;
    return copy;
  }
  EACH_AXIS (digit, named_axes(stage)) {
    Axis axis = kernel->axes.at[digit];
    PUSH(kernel->arena, copy.order, digit);
    int64_t *at = &LAST(copy.order);
    for (;
         at > copy.order.at && stride_in(source, kernel->axes.at[at[-1]]) < stride_in(source, axis);
         at--)
      at[0] = at[-1];
    *at = digit;
    size *= axis.extent->high;
  }
  /* Vectors must lie in one run of the source and, where the machine needs it, be aligned. */
  int64_t run = 1;
  for (int i = copy.order.count - 1;
       i >= 0 && stride_in(source, kernel->axes.at[copy.order.at[i]]) == run; i--) {
    Axis axis = kernel->axes.at[copy.order.at[i]];
    run *= axis.extent->high;
    source = expr_sub(source, expr_mul(expr_slope(source, axis.variable), axis.variable));
  }
  width = gcd_of(gcd_of(width, run),
                 machine_has(machine, HAS_UNALIGNED) || !source ? 0 : source->multiple);
  int64_t threads = has_attr(kernel->op, "producer") ? PRODUCER_THREADS : kernel->threads;
  /* Beside products, a few values are spread as thinly as they can be. */
  bool is_beside_products = collect(kernel->arena, kernel->op, KVECTOR_COOP_MMA).count;
  while (is_beside_products && width > 1 && width * threads > size)
    width /= 2;
  int64_t steps = ceil_div(size, width * threads);
  EACH (axis, LIST_OF(Axes, Axis,
                      {expr_constant(kernel->algebra, steps),
                       .level = steps > UNROLLED_COPIES ? SERIAL : REGISTER},
                      {expr_constant(kernel->algebra, threads), SUBGROUP, .stride = 1},
                      {expr_constant(kernel->algebra, width), .level = VECTOR}))
    if (!expr_is(axis.extent, 1)) {
      copy.digits |= axes->count < MAX_AXES ? axis_bit(axes->count) : 0;
      PUSH(kernel->arena, *axes, axis);
    }
  return copy;
}

/* Makes the cone again, with the stage's digits read off the new ones. */
static Copier copy_cone(Kernel *old, Kernel *kernel, Copier *outer, Builder *b, Copy copy) {
  Exprs extents = {};
  EACH (digit, copy.order)
    PUSH(b->arena, extents, expr_constant(old->algebra, old->axes.at[digit].extent->high));
  Expr position = expr_linearize(old->algebra, variables_of(kernel, copy.digits),
                                 extents_of(kernel, copy.digits));
  /* Threads past the end repeat the start. */
  position = expr_mod(position, expr_product(old->algebra, extents));
  Copier copier = nested_copier(outer, (Exprs){});
  EACH (index, expr_delinearize(position, extents)) {
    Axis axis = old->axes.at[copy.order.at[INDEX(index)]];
    bind_values(&copier, VALUES(axis.value), VALUES(write_index(copier.writer, b, index)));
  }
  walk_panel(&copy.panel, old, kernel, &copier, b);
  EACH (op, copy.cone)
    if (kind_of(op) == KLOOP_STAGE)
      bind_values(&copier, VALUES(result(op, 0)), VALUES(copy_of(&copier, b, operand(op, 0))));
    else
      copy_op(&copier, b, op);
  return copier;
}

/* A reduction of a kept value takes it as it is made, in the loop that fills the buffer. */
static void bypass_for_reductions(Arena *arena, Op stage) {
  EACH (user, users_of(arena, result(stage, 0))) {
    bool is_masking = kind_of(user) == ARITH_SELECT && has_one_use(result(user, 0));
    Op consumer = is_masking ? users_of(arena, result(user, 0)).at[0] : user;
    if (is_reduce(consumer) && is_subset(named_axes(stage), named_axes(consumer)))
      mlirOperationReplaceUsesOfWith(user, result(stage, 0), operand(stage, 0));
  }
}

/* The loops of a kept reduction that the schedule puts outside the kept ones. None if they are too
 * long for one chain of roundings. */
static AxisSet loops_around_stage(Kernel *kernel, Op stage) {
  Op sum = producer_if(operand(stage, 0), KLOOP_REDUCE);
  AxisSet serial = axes_at(kernel, SERIAL), kept = named_axes(stage) & serial;
  if (IS_NULL(sum) || !kept || has_attr(stage, "shared") || has_attr(sum, "rescaled") ||
      has_attr(sum, "ordered") || has_attr(sum, "sparse") || !has_one_use(result(sum, 0)))
    return 0;
  AxisSet loops = named_axes(sum) & serial & (axis_bit(first_axis(kept)) - 1);
  Expr steps = expr_product(kernel->algebra, extents_of(kernel, loops));
  return steps->high <= LONGEST_LOOP || !is_float(type_of(result(sum, 0))) ? loops : 0;
}

/* The same reduction in two: over its other digits, and then over `loops`. */
static Value reduce_last_over(Kernel *kernel, Copier *copier, Builder *b, Op sum, AxisSet loops) {
  Reduction parts = reduction_of(b->arena, sum);
  parts.terms = copies_of(copier, b, parts.terms);
  parts.starts = copies_of(copier, b, parts.starts);
  for (int last = named_axes(sum) == loops; last < 2; last++) {
    parts.axes = values_of(kernel, last ? loops : named_axes(sum) & ~loops);
    parts.terms = build_reduction(b, KLOOP_REDUCE, parts, types_of(b->arena, parts.starts));
  }
  return parts.terms.at[0];
}

/* Returns the read of the buffer. */
static Op expand_stage(Kernel *old, Kernel *kernel, Copier *copier, Builder *b, Op stage,
                       const Copy *copy) {
  Layout layout = copy && copy->panel.offset ? (Layout){copy->panel.offset, copy->panel.size}
                                             : layout_of(old, stage);
  Copier writing =
      copy ? copy_cone(old, kernel, copier, b, *copy) : nested_copier(copier, (Exprs){});
  b->location = location_of(stage);
  AxisSet around = loops_around_stage(old, stage);
  Value stored =
      as_stored(b, around ? reduce_last_over(kernel, copier, b, producer(operand(stage, 0)), around)
                          : copy_of(&writing, b, operand(stage, 0)));
  Values operands =
      VALUES(stored, write_index(copier->writer, b, copy_expr(&writing, layout.offset)));
  EXTEND(b->arena, operands, values_of(kernel, copy ? copy->digits : named_axes(stage)));
  bool is_private =
      !copy && tile_size(old, named_axes(stage) & (axes_at(old, SUBGROUP) | axes_at(old, LANE))) ==
                   old->threads;
  Op fill = BUILD(b, KVECTOR_FILL, .operands = operands,
                  .results = TYPES(local_type(b->cx, type_of(stored), layout.size)),
                  .attrs = ATTRS({"private", is_private ? unit_attr(b->cx) : (Attr){nullptr}},
                                 {"accumulates", around ? unit_attr(b->cx) : (Attr){nullptr}}));
  Value offset = write_index(copier->writer, b, copy_expr(copier, layout.offset));
  Value loaded = kloop_load(b, result(fill, 0), offset, bool_constant(b, true));
  bind_values(copier, VALUES(result(stage, 0)),
              VALUES(as_loaded(b, loaded, type_of(result(stage, 0)))));
  return producer(loaded);
}

static bool is_unused_until(Arena *arena, Op op, Op until) {
  EACH (user, users_of(arena, result(op, 0)))
    if (!SAME(parent_of(user), parent_of(op)) || mlirOperationIsBeforeInBlock(user, until))
      return false;
  return true;
}

/* Nothing moves across a fill's barriers later. So the sources of neighbouring stages are fetched
 * together, and no read holds its registers while another buffer fills. */
static void fill_together(Arena *arena, Ops reads) {
  for (int i = reads.count - 2; i >= 0; i--) {
    Op read = reads.at[i], next = reads.at[i + 1];
    Op next_fill = producer(operand(next, 0));
    if (!is_unused_until(arena, read, next))
      continue;
    mlirOperationMoveBefore(read, next);
    mlirOperationMoveBefore(producer(operand(read, 0)), next_fill);
  }
}

static void tile_local(Context *cx, Op op, Ops stages) {
  EACH (stage, stages)
    if (!has_attr(stage, "shared"))
      bypass_for_reductions(cx->arena, stage);
  Kernel *old = read_kernel(cx, op);
  Axes axes = SLICE(old->axes, 0, old->axes.count);
  Map copies = {.arena = cx->arena};
  EACH (stage, stages) {
    if (layout_of(old, stage).size > cx->machine->local_bytes) {
      fail(cx, location_of(stage),
           "the schedule stages more of this value than local memory holds");
    } else if (has_attr(stage, "shared")) {
      Copy *copy = NEW(cx->arena, Copy, 1);
      *copy = plan_copy(old, stage, &axes);
      map_put(&copies, stage.ptr, copy);
    }
  }
  if (axes.count > MAX_AXES)
    fail(cx, location_of(op), "the schedule makes more than %d digits", MAX_AXES);
  if (cx->failed)
    return;
  Kernel *kernel = begin_kernel(old, axes, FORM_DIGITS, old->threads);
  Copier copier = copier_between(old, kernel);
  Builder b = builder_at_end(cx, kernel->body, location_of(op));
  Ops reads = {};
  EACH_OP (inner, old->body)
    if (kind_of(inner) == KLOOP_STAGE) {
      const Copy *copy = map_get(&copies, inner.ptr);
      Op read = expand_stage(old, kernel, &copier, &b, inner, copy);
      if (copy && kernel->threads > 1)
        PUSH(cx->arena, reads, read);
    } else if (effect_of(inner) != TERMINATOR) {
      copy_op(&copier, &b, inner);
    }
  fill_together(cx->arena, reads);
  finish_kernel(kernel, old);
}

bool pass_tile_local(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_DIGITS)) {
    Ops stages = collect(cx->arena, op, KLOOP_STAGE);
    if (stages.count)
      tile_local(cx, op, stages);
  }
  return !cx->failed;
}
