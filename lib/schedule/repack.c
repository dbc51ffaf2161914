/* `repack=VALUE/AXIS`: an earlier kernel writes the value to memory, in aligned rows along the
 * axis, and this one only loads it. That serves operands that are misaligned, or costly to make
 * again in every tile.
 *
 *   kernel (%i, %j, %k) {                kernel (%i, %k) { store (load %a[1001 * %i + %k]),
 *     %x = load %a[1001 * %i + %k] }                             %packed[1024 * %i + %k] }
 *                                        kernel (%i, %j, %k) { %x = load %packed[1024 * %i + %k] }
 *
 * Windows within the axis's planes are not written out: the planes are only transposed. */
#include "schedule/product.h"
#include "schedule/tile.h"

enum { FILLED_BYTES = 64 };

typedef struct {
  Expr offset, size, row;
  int along;
  int64_t filled; /* the length to which zeros follow each row, or 0 */
} Packing;

static void add_outer_axes(Kernel *kernel, Packing *packing, Ints axes, AxisSet *left) {
  for (int i = axes.count - 1; i >= 0; i--) {
    if (!(*left & axis_bit((int)axes.at[i])))
      continue;
    Axis axis = kernel->axes.at[axes.at[i]];
    packing->offset = expr_add(packing->offset, expr_mul(axis.variable, packing->size));
    packing->size = expr_mul(packing->size, axis.extent);
    *left &= ~axis_bit((int)axes.at[i]);
  }
}

static AxisSet axes_in(Kernel *kernel, Expr expr) {
  AxisSet axes = 0;
  EACH (variable, expr->variables)
    axes |= value_axes(kernel, variable_value(variable));
  return axes;
}

/* The copy engine is slow on a row that ends inside a sector, and so is a store. */
static int64_t filled_length(Kernel *kernel, Value value, Packing packing, Expr length) {
  Op load = producer(value);
  if (!machine_has(kernel->cx->machine, HAS_BULK_COPY) || !is_load(load) ||
      !expr_is_constant(length) || length != kernel->axes.at[packing.along].extent)
    return 0;
  EACH (op,
        cone_of_values(kernel, VALUES(access_of(load).offset, access_of(load).mask), ~(AxisSet)0))
    if (is_load(op))
      return 0;
  int64_t unit = FILLED_BYTES / bytes_of(type_of(value));
  int64_t filled = min_of(ceil_div(length->constant, unit) * unit, packing.row->constant);
  return filled > length->constant ? filled : 0;
}

/* Axes that the schedule merges stay together, and those of a tile come last. Rows start on lines,
 * unless that doubles them. */
static Packing packing_of(Kernel *kernel, Schedule schedule, Value value, int along, Expr window) {
  Packing packing = {expr_constant(kernel->algebra, 0), expr_constant(kernel->algebra, 1),
                     .along = along};
  Expr offset = window ? read_expr(kernel->algebra, access_of(producer(value)).offset) : nullptr;
  AxisSet left =
      window ? axes_in(kernel, offset) & ~axes_in(kernel, window) : value_axes(kernel, value);
  EACH (split, schedule.splits)
    if (set_of(split.axes) & axis_bit(along))
      add_outer_axes(kernel, &packing, window ? INTS(along) : split.axes, &left);
  const Machine *machine = kernel->cx->machine;
  int bytes = bytes_of(storage_type(kernel->cx, type_of(value)));
  int64_t unit = packing.size->high > machine->line_bytes / bytes ? machine->line_bytes
                                                                  : machine->vector_bytes;
  unit = max_of(unit / bytes, 1);
  packing.row = expr_times(expr_over(expr_plus(packing.size, unit - 1), unit), unit);
  packing.filled = window ? 0 : filled_length(kernel, value, packing, packing.size);
  packing.size = packing.row;
  if (window) {
    packing.offset = expr_add(packing.offset, expr_mul(window, packing.size));
    packing.size = expr_times(packing.size, window->high + 1);
  }
  for (int i = schedule.splits.count - 1; i >= 0; i--)
    add_outer_axes(kernel, &packing, schedule.splits.at[i].axes, &left);
  EACH_AXIS (axis, left)
    add_outer_axes(kernel, &packing, INTS(axis), &left);
  return packing;
}

/* The element at `place` in the span of the windows, which may reach past the buffer. */
static Value load_in_span(Copier *copier, Builder *b, Access load, Expr window, Expr place) {
  Expr offset = expr_sub(read_expr(copier->algebra, load.offset), window);
  offset = expr_add(copy_expr(copier, offset), place);
  Expr inside = expr_within(offset, expr_constant(copier->algebra, buffer_size(load.buffer)));
  Value at = write_index(copier->writer, b, offset);
  return kloop_load(b, load.buffer, at, write_condition(copier->writer, b, inside));
}

static Value load_if(Copier *copier, Builder *b, Access load, Expr condition) {
  Expr mask = expr_and(expr_of_copy(copier, load.mask), condition);
  return kloop_load(b, load.buffer, copy_of(copier, b, load.offset),
                    write_condition(copier->writer, b, mask));
}

static Op build_packer(Kernel *old, Value value, Value packed, Packing packing, Expr window) {
  Axes axes = {};
  EXTEND(old->arena, axes, old->axes);
  Expr length = axes.at[packing.along].extent;
  if (packing.filled)
    axes.at[packing.along].extent = expr_constant(old->algebra, packing.filled);
  if (window)
    PUSH(old->arena, axes, (Axis){.extent = expr_constant(old->algebra, window->high + 1)});
  Kernel *kernel = begin_kernel(old, axes, FORM_AXES, 1);
  remove_attr(kernel->op, "schedule");
  Copier copier = copier_between(old, kernel);
  Builder b = builder_at_end(old->cx, kernel->body, location_of(old->op));
  EACH_OP (inner, old->body)
    if (result_count(inner))
      copy_op(&copier, &b, inner);
  b.location = location_of(producer(value));
  Value stored = as_stored(&b, copy_of(&copier, &b, value));
  if (packing.filled)
    stored =
        load_if(&copier, &b, access_of(producer(value)),
                expr_less(kernel->axes.at[packing.along].variable, copy_expr(&copier, length)));
  if (window) {
    Expr place = LAST(kernel->axes).variable;
    stored = load_in_span(&copier, &b, access_of(producer(value)), window, place);
    packing.offset = expr_add(packing.offset, expr_mul(expr_sub(place, window), packing.row));
  }
  Value at = write_index(copier.writer, &b, copy_expr(&copier, packing.offset));
  kloop_store(&b, stored, packed, at, bool_constant(&b, true));
  finish_kernel(kernel, nullptr);
  return kernel->op;
}

static Op repack_value(Context *cx, Op op, Schedule schedule, Value value, int along) {
  Kernel *old = read_kernel(cx, op);
  Op source = producer(value);
  Expr window =
      is_load(source) && old->axes.count < MAX_AXES ? window_within(old, source, along) : nullptr;
  Packing packing = packing_of(old, schedule, value, along, window);
  Builder b = builder_before(cx, op);
  IndexWriter writer = index_writer(cx->arena, b.block);
  Value packed = kloop_alloc(&b, &writer, storage_type(cx, type_of(value)), packing.size);
  if (packing.filled) {
    set_attr(producer(packed), "pitch", int_attr(cx, packing.row->constant));
    set_attr(producer(packed), "length", int_attr(cx, old->axes.at[along].extent->constant));
    set_attr(producer(packed), "filled", int_attr(cx, packing.filled));
  }
  Op packer = build_packer(old, value, packed, packing, window);

  b = builder_after(cx, source);
  writer = index_writer(cx->arena, old->body);
  Value at = write_index(&writer, &b, packing.offset);
  Value loaded =
      kloop_load(&b, packed, at, window ? access_of(source).mask : bool_constant(&b, true));
  mlirValueReplaceAllUsesOfWith(value, as_loaded(&b, loaded, type_of(value)));
  return packer;
}

/* Stages follow their values, which have new numbers. Those whose values have gone are dropped. */
static void renumber_stages(Kernel *kernel, Ops old_numbers, Schedule *schedule) {
  Schedule old = *schedule;
  Ops numbered = numbered_ops(read_kernel(kernel->cx, kernel->op));
  schedule->stages.count = 0;
  EACH (stage, old.stages)
    EACH (op, numbered)
      if (SAME(op, old_numbers.at[stage.value]))
        schedule->stages.at[schedule->stages.count++] =
            (Stage){INDEX(op), stage.loops, stage.shared};
}

Ops repack_values(Kernel *kernel, Schedule schedule) {
  Ops numbered = numbered_ops(kernel), packers = {};
  EACH (repack, schedule.repacks) {
    Op *op = &numbered.at[repack.value], follower = next_op(*op);
    PUSH(kernel->arena, packers,
         repack_value(kernel->cx, kernel->op, schedule, result(*op, 0), repack.axis));
    /* What takes the value's place was built right after it. */
    while (!SAME(next_op(*op), follower))
      *op = next_op(*op);
  }
  erase_dead_ops(kernel->cx, kernel->op);
  renumber_stages(kernel, numbered, &schedule);
  schedule.repacks.count = 0;
  set_attr(kernel->op, "schedule", string_attr(kernel->cx, schedule_text(kernel->arena, schedule)));
  return packers;
}

const char *check_repacks(Kernel *kernel, Schedule schedule) {
  if (schedule.repacks.count && (schedule.align.elements || ordered_axes(kernel)))
    return "repack cannot go with align or an ordered axis";
  EACH (repack, schedule.repacks) {
    Ops numbered = numbered_ops(kernel);
    if (repack.value >= numbered.count || repack.axis >= kernel->axes.count ||
        !(value_axes(kernel, result(numbered.at[repack.value], 0)) & axis_bit(repack.axis)))
      return format(kernel->arena, "the kernel has no value %d along axis %d", repack.value,
                    repack.axis);
  }
  return nullptr;
}
