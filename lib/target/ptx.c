/* PTX for asynchronous copies and matrix instructions. Each op is one block of assembly, so that no
 * code generator can move anything between a fence, the products and their commit. */
#include "target/ptx.h"

#include "kvector/kvector.h"
#include "machine/machine.h"
#include "runtime/artifact.h"
#include "target/source/text.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  Arena *arena;
  Op op;
  Ptx ptx;
  Text text;
  int outputs, registers;
} Writer;

static int add_input(Writer *w, Value value, Value offset) {
  int first = w->registers;
  PUSH(w->arena, w->ptx.inputs, (PtxInput){value, offset});
  w->registers += IS_NULL(value) || is_buffer(type_of(value)) ? 1 : (int)lanes_of(type_of(value));
  return first;
}

static int add_operand(Writer *w, int i) {
  Value value = operand(w->op, i);
  return add_input(w, value, is_buffer(type_of(value)) ? operand(w->op, i + 1) : NO_VALUE);
}

static const char *registers(Writer *w, int first, int count) {
  Text list = {.arena = w->arena};
  for (int i = 0; i < count; i++)
    append(&list, "%s$%d", i ? ", " : "{", first + i);
  append(&list, "}");
  return bytes_of_text(&list).data;
}

static void write_copy(Writer *w) {
  Type type = mlirTypeAttrGetValue(attr_of(w->op, "type"));
  int bytes = (int)lanes_of(type) * bytes_of(type);
  int to = add_operand(w, 3), from = add_operand(w, 0);
  const char *copy =
      format(w->arena, "cp.async.%s.shared.global [$%d], [$%d], %d",
             bytes == 16 && !has_attr(w->op, "cached") ? "cg" : "ca", to, from, bytes);
  Value mask = operand(w->op, 2);
  if (is_true(mask))
    append(&w->text, "%s;", copy);
  else if (is_bool(type_of(mask)))
    append(&w->text, "{ .reg .pred off; setp.eq.u32 off, $%d, 0; %s, off; }", add_operand(w, 2),
           copy);
  else
    append(&w->text, "%s, $%d;", copy, add_operand(w, 2));
}

/* Opens a block that one lane of the op's subgroup runs, where `wanted` is not zero. */
static void begin_elected(Writer *w, const char *wanted) {
  append(&w->text,
         "{\n.reg .pred go; .reg .b32 at; mov.u32 at, %%tid.x; shr.u32 at, at, 5;\n"
         "setp.eq.u32 go, at, %d; setp.ne.and.u32 go, %s, 0, go; @!go bra done;\n"
         "elect.sync _|go, 0xffffffff; @!go bra done;\n",
         (int)int_of(w->op, "subgroup", 0), wanted);
}

static void write_reset(Writer *w) {
  int signals = add_input(w, operand(w->op, 0), NO_VALUE);
  begin_elected(w, "1");
  for (int i = 0; i < buffer_size(operand(w->op, 0)); i++)
    append(&w->text, "mbarrier.init.shared::cta.b64 [$%d + %d], %d;\n", signals, 8 * i,
           (int)int_of(w->op, "count", 1));
  append(&w->text, "fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;\ndone:\n}");
}

static void write_bulk_copy(Writer *w) {
  Ints shape = ints_of(w->arena, w->op, "shape");
  int panel = (int)(shape.at[BOX_LINE] * shape.at[BOX_ROWS]) * bytes_of(type_of(operand(w->op, 0)));
  int map = add_input(w, NO_VALUE, NO_VALUE), start = w->registers;
  for (int i = BULK_START; i < BULK_LOCAL; i++)
    add_operand(w, i);
  int to = add_operand(w, BULK_LOCAL), signal = add_operand(w, BULK_SIGNALS);
  begin_elected(w, format(w->arena, "$%d", add_operand(w, BULK_WANTED)));
  append(&w->text, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$%d], %d;\n", signal,
         panel * (int)shape.at[BOX_PANELS]);
  for (int i = 0; i < shape.at[BOX_PANELS]; i++)
    append(&w->text,
           "add.s32 at, $%d, %d; "
           "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
           "[$%d + %d], [$%d, {at, $%d, $%d}], [$%d];\n",
           start, i * (int)shape.at[BOX_LINE], to, i * panel, map, start + 1, start + 2, signal);
  append(&w->text, "done:\n}");
}

static void write_signal(Writer *w) {
  int signal = add_operand(w, 0), wanted = add_operand(w, 2);
  append(&w->text, "{\n.reg .pred go; .reg .b32 lane; setp.ne.u32 go, $%d, 0;\n", wanted);
  if (has_attr(w->op, "copies"))
    append(&w->text, "@go cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$%d];\n}", signal);
  else
    append(&w->text,
           "mov.u32 lane, %%laneid; setp.eq.and.u32 go, lane, 0, go; bar.warp.sync 0xffffffff;\n"
           "@go mbarrier.arrive.shared::cta.b64 _, [$%d];\n}",
           signal);
}

static void write_signal_wait(Writer *w) {
  int signal = add_operand(w, 0), parity = add_operand(w, 2);
  append(&w->text,
         "{\n.reg .pred fired;\nagain: mbarrier.try_wait.parity.shared::cta.b64 fired, [$%d], $%d; "
         "@!fired bra again;\n}",
         signal, parity);
}

/* A constant, or -1 - N for the kernel's argument N. */
static int64_t map_field(Context *cx, Op copy, int i, int first) {
  int64_t size;
  Value value = operand(copy, i);
  if (match_int(value, &size))
    return max_of(size, 0);
  bool is_argument = IS_NULL(producer(value)) &&
                     kind_of(mlirBlockGetParentOperation(block_of(value))) == KLOOP_KERNEL;
  if (!is_argument || mlirBlockArgumentGetArgNumber(value) < first)
    return fail(cx, location_of(copy), "a bulk copy's source and extents must come from the host");
  return -1 - (mlirBlockArgumentGetArgNumber(value) - first);
}

Ints number_tile_maps(Context *cx, Op kernel, int first) {
  Ints all = {};
  EACH (copy, collect(cx->arena, kernel, KVECTOR_COPY_BULK)) {
    Ints shape = ints_of(cx->arena, copy, "shape");
    Ints fields =
        INTS(-1 - map_field(cx, copy, 0, first), bytes_of(type_of(operand(copy, 0))),
             map_field(cx, copy, BULK_EXTENTS, first), map_field(cx, copy, BULK_EXTENTS + 1, first),
             map_field(cx, copy, BULK_EXTENTS + 2, first), shape.at[BOX_UNIT], shape.at[BOX_UNITS],
             shape.at[BOX_LINE], shape.at[BOX_ROWS]);
    int at = 0;
    while (at < all.count && memcmp(all.at + at, fields.at, sizeof(TileMap)) != 0)
      at += TILE_MAP_FIELDS;
    if (at == all.count)
      EXTEND(cx->arena, all, fields);
    set_attr(copy, "map", int_attr(cx, at / TILE_MAP_FIELDS));
  }
  return all;
}

static const char *element_name(Type type) {
  return !is_float(type)        ? "s8"
         : mlirTypeIsAF16(type) ? "f16"
         : bits_of(type) == 16  ? "bf16"
                                : "tf32";
}

/* The shape and the types. An instruction takes 32 bytes of terms. */
static const char *variant(Writer *w, int rows, const char *layouts) {
  Type element = mlirTypeAttrGetValue(attr_of(w->op, "element"));
  return format(w->arena, "sync.aligned.m%dn%dk%d%s.%s.%s.%s", rows, 2 * w->outputs,
                32 / bytes_of(element), layouts, is_float(element) ? "f32" : "s32",
                element_name(element), element_name(element));
}

/* The words of each operand are the low halves of its elements, and then the high ones. */
static void write_double_mma(Writer *w) {
  int left = add_operand(w, 0), right = add_operand(w, 2);
  append(&w->text,
         "{ .reg .f64 a0, a1, b; mov.b64 a0, {$%d, $%d}; mov.b64 a1, {$%d, $%d}; mov.b64 b, %s;\n",
         left, left + 2, left + 1, left + 3, registers(w, right, 2));
  int count = has_attr(w->op, "halves") ? 2 : 1;
  for (int i = 0; i < count; i++) {
    const char *sums = registers(w, 2 * i, w->outputs / count);
    append(&w->text, "mma.sync.aligned.m%dn8k4.row.col.f64.f64.f64.f64 %s, {%s}, {b}, %s;\n",
           16 / count, sums,
           count == 1 ? "a0, a1"
           : i        ? "a1"
                      : "a0",
           sums);
  }
  append(&w->text, "}");
}

static void write_subgroup_mma(Writer *w) {
  int left = add_operand(w, 0), right = add_operand(w, 2);
  const char *sums = registers(w, 0, w->outputs);
  append(&w->text, "mma.%s.%s %s, %s, %s, %s;", variant(w, 16, ".row.col"),
         is_float(type_of(result(w->op, 0))) ? "f32" : "s32", sums, registers(w, left, 4),
         registers(w, right, 2), sums);
}

enum { LINE_BYTES, PANEL_BYTES, FIRST_STEP }; /* in an operand's layout */

/* A descriptor holds, in units of 16 bytes: the address, the distance between panels, and that
 * between groups of eight lines. Its top bits say how long a line is. */
static void write_descriptor(Writer *w, const char *name, int address, Ints layout) {
  int64_t line = layout.at[LINE_BYTES], swizzle = line == 128 ? 1 : line == 64 ? 2 : 3;
  append(&w->text,
         ".reg .b32 %s_at, %s_low, %s_high; .reg .b64 %s; cvt.u32.u64 %s_at, $%d; "
         "bfe.u32 %s_at, %s_at, 4, 14; mov.b32 %s_high, 0x%" PRIx64 ";\n",
         name, name, name, name, name, address, name, name, name, swizzle << 30 | 8 * line / 16);
}

static const char *step_of(Writer *w, const char *name, Ints layout, int step) {
  append(&w->text, "add.s32 %s_low, %s_at, %" PRId64 "; mov.b64 %s, {%s_low, %s_high}; ", name,
         name, (max_of(layout.at[PANEL_BYTES] / 16, 1) << 16) + layout.at[FIRST_STEP + step] / 16,
         name, name, name);
  return name;
}

static void write_warpgroup_mma(Writer *w) {
  Ints left = ints_of(w->arena, w->op, "left"), right = ints_of(w->arena, w->op, "right");
  int a = add_operand(w, 0), b = add_operand(w, 2);
  Type element = mlirTypeAttrGetValue(attr_of(w->op, "element"));
  const char *options = is_float(element) ? ", 1, 1" : "";
  if (bits_of(element) == 16 && left.count)
    options = format(w->arena, "%s, %d", options, left.at[PANEL_BYTES] != 0);
  if (bits_of(element) == 16)
    options = format(w->arena, "%s, %d", options, right.at[PANEL_BYTES] != 0);
  append(&w->text, "{\n");
  if (left.count)
    write_descriptor(w, "left", a, left);
  write_descriptor(w, "right", b, right);
  if (!has_attr(w->op, "continues"))
    append(&w->text, "wgmma.fence.sync.aligned;\n");
  const char *sums = registers(w, 0, w->outputs);
  for (int step = 0; step < right.count - FIRST_STEP; step++) {
    const char *first = left.count ? step_of(w, "left", left, step) : registers(w, a + 4 * step, 4);
    const char *second = step_of(w, "right", right, step);
    append(&w->text, "wgmma.mma_async.%s %s, %s, %s, %d%s;\n", variant(w, 64, ""), sums, first,
           second, step || w->ptx.starts.count, options);
  }
  append(&w->text, "%s}", has_attr(w->op, "commits") ? "wgmma.commit_group.sync.aligned;\n" : "");
}

/* ptxas can spill anything but the sums of one instruction, and wants some registers beside them.
 * It ignores a count of residents whose threads no core holds. */
bool check_registers(Context *cx, Op kernel, int64_t threads) {
  enum { BESIDE_SUMS = 26 };
  int64_t resident = int_of(kernel, "resident", 1);
  if (resident > 1 && resident <= cx->machine->threads_per_core / threads)
    threads *= resident;
  EACH (mma, collect(cx->arena, kernel, KVECTOR_MMA)) {
    int64_t needed = BESIDE_SUMS, limit = registers_at_launch(threads);
    EACH (sums, results_of(cx->arena, mma))
      needed += lanes_of(type_of(sums));
    if (has_attr(mma, "right") && needed > limit)
      return fail(cx, location_of(kernel),
                  "a product needs %" PRId64 " registers, but %" PRId64
                  " threads on a core have %" PRId64 " each; use fewer columns or threads",
                  needed, threads, limit);
  }
  return true;
}

Ptx ptx_of(Arena *arena, Op op) {
  Writer w = {arena, op, .text = {.arena = arena}};
  for (int i = 0; i < result_count(op); i++)
    w.outputs += (int)lanes_of(type_of(result(op, i)));
  w.registers = w.outputs;
  switch (kind_of(op)) {
  case KVECTOR_COPY_ASYNC:
    write_copy(&w);
    break;
  case KVECTOR_COPY_BULK:
    write_bulk_copy(&w);
    break;
  case KVECTOR_RESET:
    write_reset(&w);
    break;
  case KVECTOR_WAIT_SIGNAL:
    write_signal_wait(&w);
    break;
  case KVECTOR_SIGNAL:
    write_signal(&w);
    break;
  case KVECTOR_REGISTERS:
    append(&w.text, "setmaxnreg.%s.sync.aligned.u32 %d;", has_attr(op, "more") ? "inc" : "dec",
           (int)int_of(op, "count", 0));
    break;
  case KVECTOR_BARRIER:
    if (!has_attr(op, "threads"))
      return w.ptx;
    append(&w.text, "bar.sync 1, %d;", (int)int_of(op, "threads", 0));
    break;
  case KVECTOR_COMMIT:
    append(&w.text, "cp.async.commit_group;");
    break;
  case KVECTOR_WAIT:
    append(&w.text, "cp.async.wait_group %d;", (int)int_of(op, "pending", 0));
    break;
  case KVECTOR_FENCE:
    append(&w.text, "fence.proxy.async.shared::cta;");
    break;
  case KVECTOR_MATRIX_LOAD:
    append(&w.text, "ldmatrix.sync.aligned.m8n8.x%d%s.shared.b16 %s, [$%d];", w.outputs,
           has_attr(op, "transposed") ? ".trans" : "", registers(&w, 0, w.outputs),
           add_operand(&w, 0));
    break;
  case KVECTOR_MMA:
    w.ptx.starts = operands_of(arena, op);
    w.ptx.starts = SLICE(w.ptx.starts, 4, w.ptx.starts.count - 4);
    (has_attr(op, "right")                   ? write_warpgroup_mma
     : bits_of(type_of(result(op, 0))) == 64 ? write_double_mma
                                             : write_subgroup_mma)(&w);
    break;
  case KVECTOR_AWAIT:
    /* Passing the sums through it keeps their readers behind it. */
    w.ptx.starts = operands_of(arena, op);
    append(&w.text, "wgmma.wait_group.sync.aligned %d;", (int)int_of(op, "pending", 0));
    break;
  default:
    return w.ptx;
  }
  w.ptx.text = bytes_of_text(&w.text).data;
  return w.ptx;
}
