/* kopt-unroll-vectors: vectors are cut into pieces of at most `width` lanes. With width=4:
 *
 *   %c = arith.addf %a, %b : vector<6xf32>   ->   %c0 = arith.addf %a0, %b0 : vector<4xf32>
 *                                                 %c1 = arith.addf %a1, %b1 : vector<2xf32>
 *
 * Ops are cut in program order. Each leaves a stand-in of the old type, a cast of its pieces, which
 * the rules for its users look through. A stand-in that is still used at the end, by a call or by
 * any other op without a rule, becomes a real concatenation. This file has the pieces, arithmetic
 * and control flow. unroll_lanes.c and unroll_memory.c have the other rules. */
#include "vector/unroll.h"

#include "machine/machine.h"

#include <stdlib.h>

bool is_wide(const Unroller *u, Type type) {
  return is_vector(type) && rank_of(type) == 1 && !mlirVectorTypeIsScalable(type) &&
         lanes_of(type) > u->width;
}

static Type piece_type(const Unroller *u, Type type, int index) {
  return vector_type(min_of(lanes_of(type) - index * u->width, u->width), element_of(type));
}

Types piece_types(const Unroller *u, Type type) {
  Types types = {};
  if (!is_wide(u, type))
    PUSH(u->b.arena, types, type);
  else
    while (types.count * u->width < lanes_of(type))
      PUSH(u->b.arena, types, piece_type(u, type, types.count));
  return types;
}

Values pieces_of(Unroller *u, Value value) {
  if (map_get(&u->joined, value.ptr))
    return operands_of(u->b.arena, producer(value));
  Values pieces = {};
  if (!is_wide(u, type_of(value))) {
    PUSH(u->b.arena, pieces, value);
    return pieces;
  }
  EACH (type, piece_types(u, type_of(value))) {
    Ints lanes = {};
    for (int64_t i = 0; i < lanes_of(type); i++)
      PUSH(u->b.arena, lanes, INDEX(type) * u->width + i);
    PUSH(u->b.arena, pieces, shuffle_lanes(&u->b, value, value, lanes));
  }
  return pieces;
}

Value join(Unroller *u, Type type, Values pieces) {
  if (pieces.count == 1)
    return pieces.at[0];
  Op cast = BUILD(&u->b, BUILTIN_CAST, .operands = pieces, .results = TYPES(type));
  map_put(&u->joined, result(cast, 0).ptr, cast.ptr);
  PUSH(u->b.arena, u->joins, cast);
  return result(cast, 0);
}

bool replace_by_pieces(Unroller *u, Op op, Values pieces) {
  replace_op(op, VALUES(join(u, type_of(result(op, 0)), pieces)));
  return true;
}

static Value concatenate(Builder *b, Values pieces) {
  if (pieces.count == 1)
    return pieces.at[0];
  int half = pieces.count / 2;
  Value front = concatenate(b, SLICE(pieces, 0, half));
  Value back = concatenate(b, SLICE(pieces, half, pieces.count - half));
  Ints lanes = {};
  for (int64_t i = 0; i < lanes_of(type_of(front)) + lanes_of(type_of(back)); i++)
    PUSH(b->arena, lanes, i);
  return shuffle_lanes(b, front, back, lanes);
}

static void settle_joins(Context *cx, Ops joins) {
  EACH (cast, joins) {
    Builder b = builder_before(cx, cast);
    if (is_unused(result(cast, 0)))
      erase_op(cast);
    else
      replace_op(cast, VALUES(concatenate(&b, operands_of(cx->arena, cast))));
  }
}

Rows operands_by_piece(Unroller *u, Op op, int count) {
  Rows rows = {NEW(u->b.arena, Values, count), count, 0};
  EACH (value, operands_of(u->b.arena, op)) {
    Values pieces = pieces_of(u, value);
    for (int i = 0; i < count; i++)
      PUSH(u->b.arena, rows.at[i], pieces.at[pieces.count > 1 ? i : 0]);
  }
  return rows;
}

void repeat_for_pieces(Unroller *u, Op op, int count) {
  Arena *arena = u->b.arena;
  Values old = results_of(arena, op), joined = {};
  Values *results = NEW(arena, Values, old.count);
  EACH (operands, operands_by_piece(u, op, count)) {
    Types types = {};
    EACH (value, old)
      PUSH(arena, types, piece_type(u, type_of(value), INDEX(operands)));
    Op piece = build_like(&u->b, op, operands, types);
    EACH (value, results_of(arena, piece))
      PUSH(arena, results[INDEX(value)], value);
  }
  EACH (value, old)
    PUSH(arena, joined, join(u, type_of(value), results[INDEX(value)]));
  replace_op(op, joined);
}

static Values all_pieces(Unroller *u, Values values) {
  Values pieces = {};
  EACH (value, values)
    EXTEND(u->b.arena, pieces, pieces_of(u, value));
  return pieces;
}

static Types all_piece_types(Unroller *u, Values values) {
  Types types = {};
  EACH (value, values)
    EXTEND(u->b.arena, types, piece_types(u, type_of(value)));
  return types;
}

/* Hands the uses of each old value to its run of the pieces. */
static void hand_over(Unroller *u, Values old, Values pieces) {
  int first = 0;
  EACH (value, old) {
    int count = piece_types(u, type_of(value)).count;
    mlirValueReplaceAllUsesOfWith(value, join(u, type_of(value), SLICE(pieces, first, count)));
    first += count;
  }
}

static void unroll_arguments(Unroller *u, Block block, Location location) {
  Values old = arguments_of(u->b.arena, block), pieces = {};
  EACH (type, all_piece_types(u, old))
    PUSH(u->b.arena, pieces, mlirBlockAddArgument(block, type, location));
  u->b = builder_before(u->b.cx, mlirBlockGetFirstOperation(block));
  hand_over(u, old, pieces);
  for (int i = old.count - 1; i >= 0; i--)
    mlirBlockEraseArgument(block, (unsigned)i);
}

static bool passes_values(Op op) {
  OpKind kind = kind_of(op);
  return kind == SCF_FOR || kind == SCF_IF || kind == SCF_WHILE || is_named(op, "scf.index_switch");
}

/* The regions move to the new op as they are, and their ops are cut in their turn. */
static void unroll_control(Unroller *u, Op op) {
  Arena *arena = u->b.arena;
  Values old = results_of(arena, op);
  Op new = build_like(&u->b, op, all_pieces(u, operands_of(arena, op)), all_piece_types(u, old));
  hand_over(u, old, results_of(arena, new));
  for (int i = 0; i < region_count(op); i++) {
    mlirRegionTakeBody(mlirOperationGetRegion(new, i), mlirOperationGetRegion(op, i));
    if (!IS_NULL(body_of(new, i)))
      unroll_arguments(u, body_of(new, i), location_of(new));
  }
  erase_op(op);
}

static bool holds_wide(const Unroller *u, Value value) {
  Type type = type_of(value);
  return is_wide(u, is_buffer(type) ? mlirShapedTypeGetElementType(type) : type);
}

static bool touches_wide(const Unroller *u, Op op) {
  for (int i = 0; i < operand_count(op); i++)
    if (holds_wide(u, operand(op, i)))
      return true;
  for (int i = 0; i < result_count(op); i++)
    if (holds_wide(u, result(op, i)))
      return true;
  return false;
}

static void unroll_op(Unroller *u, Op op) {
  if (effect_of(op) == ELEMENTWISE) {
    repeat_for_pieces(u, op, piece_types(u, type_of(result(op, 0))).count);
  } else if (passes_values(op)) {
    unroll_control(u, op);
  } else if (effect_of(op) == TERMINATOR && passes_values(parent_of(op))) {
    Values pieces = all_pieces(u, operands_of(u->b.arena, op));
    mlirOperationSetOperands(op, pieces.count, pieces.at);
  } else if (!unroll_lanes(u, op)) {
    unroll_memory(u, op);
  }
}

static void unroll_within(Context *cx, Op root, int64_t width) {
  Unroller u = {.width = width, .joined = {.arena = cx->arena}};
  bool changed = false;
  EACH (op, collect_all(cx->arena, root)) {
    /* A masked op must stay alone in its region. */
    if (!touches_wide(&u, op) || is_named(parent_of(op), "vector.mask"))
      continue;
    u.b = builder_before(cx, op);
    unroll_op(&u, op);
    changed = true;
  }
  settle_joins(cx, u.joins);
  if (changed) {
    merge_equal_ops(cx, root);
    erase_dead_ops(cx, root);
  }
}

/* Leaves `width` alone if the option is not given. */
static bool read_width(Context *cx, Op module, int64_t *width) {
  const char *text = option_of(cx, "width");
  if (!text)
    return true;
  char *end;
  *width = strtoll(text, &end, 10);
  return (*width > 0 && !*end) ||
         fail(cx, location_of(module), "the option 'width' must be a positive number of lanes");
}

bool pass_unroll_vectors(Context *cx, Op module) {
  int64_t width = cx->machine->max_lanes;
  if (!read_width(cx, module, &width))
    return false;
  EACH_OP (function, body_of(module, 0)) {
    /* A code generator that cuts vectors itself does it better, so its kernels are left to it. */
    if (width)
      unroll_within(cx, function, width);
    else if (!collect(cx->arena, function, KLOOP_KERNEL).count)
      unroll_within(cx, function, cx->machine->vector_bytes / (int)sizeof(float));
  }
  return true;
}
