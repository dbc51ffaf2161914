/* kopt-vectorize: each scalar becomes a tile over the digits, below the loops, that it depends on.
 *
 *   %x = kloop.load %a[8 * %lane + %v] : f32     %x = kvector.load %a[8 * %lane + %v] : <32x8xf32>
 *   %s = kloop.load %b[%lane] : f32              %s = kvector.load %b[%lane] : <32xf32>
 *   %y = arith.mulf %x, %s                       %y = arith.mulf %x, (kvector.broadcast %s)
 *
 * Index arithmetic stays scalar, so that the algebra can still read addresses and masks. */
#include "kvector/kvector.h"

#include "vector/state_width.h"

typedef struct {
  Kernel *kernel;
  AxisSet tile;
  Map tiles;   /* an old value -> its tile, where a new op makes that */
  Map changed; /* a value and a type -> the value broadcast to it, or indexed */
  Ops replaced;
} Vectorizer;

/* With no digits, this gives the scalar that stands for a tile's element. */
static Value as_tile(Vectorizer *v, Builder *b, Value old, AxisSet digits) {
  Value value = mapped(&v->tiles, old);
  Type type = tile_type(v->kernel, digits, element_of(type_of(value)));
  if (SAME(type, type_of(value)))
    return value;
  const void *key[] = {value.ptr, type.ptr};
  void **slot = map_slot(&v->changed, (const void *)key, sizeof key);
  if (!*slot) {
    Op op = BUILD(b, digits ? KVECTOR_BROADCAST : KVECTOR_INDEX, .operands = VALUES(value),
                  .results = TYPES(type));
    *slot = (void *)result(op, 0).ptr;
  }
  return (Value){*slot};
}

static Values as_tiles(Vectorizer *v, Builder *b, Values values, AxisSet digits) {
  Values tiles = {};
  EACH (value, values)
    PUSH(b->arena, tiles, as_tile(v, b, value, digits));
  return tiles;
}

static bool stays_symbolic(Vectorizer *v, Op op) {
  bool has_scalar = false;
  for (int i = 0; i < operand_count(op); i++)
    has_scalar |= !is_tensor(type_of(mapped(&v->tiles, operand(op, i))));
  return has_scalar && is_index_arithmetic(v->kernel->algebra, result(op, 0));
}

static void vectorize_elementwise(Vectorizer *v, Builder *b, Op op, AxisSet digits) {
  if (stays_symbolic(v, op)) {
    EACH (used, as_tiles(v, b, operands_of(b->arena, op), 0))
      mlirOperationSetOperand(op, INDEX(used), used);
    return;
  }
  Values operands = as_tiles(v, b, operands_of(b->arena, op), digits);
  map_values(&v->tiles, results_of(b->arena, op), reapply(b, op, operands));
}

static void vectorize_access(Vectorizer *v, Builder *b, Op op, AxisSet digits) {
  Access access = access_of(op);
  Value buffer = mapped(&v->tiles, access.buffer);
  Value offset = as_tile(v, b, access.offset, 0), mask = as_tile(v, b, access.mask, 0);
  if (is_load(op)) {
    Op load = BUILD(b, KVECTOR_LOAD, .operands = VALUES(buffer, offset, mask),
                    .results = TYPES(tile_type(v->kernel, digits, type_of(access.value))),
                    .attrs = ATTRS({"ahead", attr_of(op, "ahead")}));
    map_value(&v->tiles, access.value, result(load, 0));
  } else {
    BUILD(b, KVECTOR_STORE,
          .operands = VALUES(as_tile(v, b, access.value, digits), buffer, offset, mask),
          .attrs = ATTRS({"streaming", attr_of(op, "streaming")}, {"ahead", attr_of(op, "ahead")}));
  }
}

static void vectorize_reduction(Vectorizer *v, Builder *b, Op op, AxisSet digits) {
  Reduction parts = reduction_of(b->arena, op);
  AxisSet kept = digits & ~named_axes(op);
  Types types = {};
  EACH (start, is_scan(op) ? parts.starts : (Values){})
    PUSH(b->arena, types, tile_type(v->kernel, digits, type_of(start)));
  parts.terms = as_tiles(v, b, parts.terms, digits);
  parts.starts = as_tiles(v, b, parts.starts, kept);
  EXTEND(b->arena, types, types_of(b->arena, parts.starts));
  map_values(&v->tiles, parts.results,
             build_reduction(b, is_scan(op) ? KVECTOR_SCAN : KVECTOR_REDUCE, parts, types));
}

static void vectorize_product(Vectorizer *v, Builder *b, Op op) {
  Values operands = operands_of(b->arena, op);
  operands.at[0] = as_tile(v, b, operands.at[0], value_axes(v->kernel, result(op, 0)) & v->tile);
  EACH (i, INTS(1, 3))
    if (!is_buffer(type_of(operands.at[i])))
      operands.at[i] = as_tile(v, b, operands.at[i],
                               (value_axes(v->kernel, operands.at[i]) & v->tile) |
                                   (i == 1 ? value_axes(v->kernel, operands.at[2]) : 0));
  Op product = build_like(b, op, operands, TYPES(type_of(operands.at[0])));
  map_value(&v->tiles, result(op, 0), result(product, 0));
}

static void vectorize_op(Vectorizer *v, Op op) {
  Builder b = builder_before(v->kernel->cx, op);
  AxisSet digits = op_axes(v->kernel, op) & v->tile;
  if (effect_of(op) == ELEMENTWISE) {
    vectorize_elementwise(v, &b, op, digits);
  } else if (is_load(op) || is_store(op)) {
    vectorize_access(v, &b, op, digits);
  } else if (is_reduce(op) || is_scan(op)) {
    vectorize_reduction(v, &b, op, digits);
  } else if (is_check(op)) {
    BUILD(&b, KVECTOR_CHECK, .operands = VALUES(as_tile(v, &b, operand(op, 0), digits)),
          .attrs = ATTRS({"message", attr_of(op, "message")}));
  } else if (kind_of(op) == KVECTOR_FILL) {
    mlirOperationSetOperand(op, 0, as_tile(v, &b, operand(op, 0), digits));
  } else if (kind_of(op) == KVECTOR_COOP_MMA) {
    vectorize_product(v, &b, op);
  } else if (kind_of(op) == KLOOP_STAGE) {
    map_value(&v->tiles, result(op, 0), mapped(&v->tiles, operand(op, 0)));
  }
  if (is_store(op) || is_check(op))
    PUSH(b.arena, v->replaced, op);
}

bool pass_vectorize(Context *cx, Op module) {
  EACH (op, kernels_in_form(cx, module, FORM_DIGITS)) {
    fit_state_widths(cx, op);
    Kernel *kernel = read_kernel(cx, op);
    Vectorizer v = {kernel, tile_axes(kernel), {.arena = cx->arena}, {.arena = cx->arena}, {}};
    EACH_OP (inner, kernel->body)
      vectorize_op(&v, inner);
    EACH (effect, v.replaced)
      erase_op(effect);
    erase_dead_ops(cx, op);
    set_form(cx, op, FORM_TILES);
  }
  return true;
}
