/* The rules of kopt-unroll-vectors for ops that make, move or combine lanes. An op that only moves
 * lanes is read as a list of where each lane of its result comes from, and each piece of the result
 * is then gathered from the pieces that hold its lanes. */
#include "vector/unroll.h"

#include <string.h>

/* A lane of a piece, or a scalar. */
typedef struct {
  Value value;
  int64_t index;
} Lane;
typedef LIST(Lane) Lanes;

static void push_lanes(Arena *arena, Lanes *lanes, Value piece) {
  for (int64_t i = 0; i < lanes_of(type_of(piece)); i++)
    PUSH(arena, *lanes, (Lane){piece, i});
}

static Lanes lanes_in(Unroller *u, Values values) {
  Lanes lanes = {};
  EACH (value, values) {
    EACH (piece, pieces_of(u, value))
      push_lanes(u->b.arena, &lanes, piece);
  }
  return lanes;
}

static Value scalar_of(Builder *b, Lane lane) {
  return is_vector(type_of(lane.value)) ? lane_of(b, lane.value, lane.index) : lane.value;
}

/* The piece itself, or a shuffle if two pieces hold the lanes, or else one lane at a time. */
static Value gather(Builder *b, Lanes lanes) {
  Value first = lanes.at[0].value, second = first;
  bool shuffles = true, is_whole = lanes.count == lanes_of(type_of(first));
  Ints mask = {};
  EACH (lane, lanes) {
    if (SAME(second, first))
      second = lane.value;
    shuffles &=
        is_vector(type_of(lane.value)) && (SAME(lane.value, first) || SAME(lane.value, second));
    PUSH(b->arena, mask, lane.index + (SAME(lane.value, first) ? 0 : lanes_of(type_of(first))));
    is_whole &= LAST(mask) == INDEX(lane);
  }
  if (shuffles)
    return is_whole ? first : shuffle_lanes(b, first, second, mask);
  Values scalars = {};
  EACH (lane, lanes)
    PUSH(b->arena, scalars, scalar_of(b, lane));
  return vector_of(b, scalars);
}

/* The results of `op` are these lanes, in order. */
static bool replace_by_lanes(Unroller *u, Op op, Lanes lanes) {
  Values results = {};
  int first = 0;
  EACH (old, results_of(u->b.arena, op)) {
    Values pieces = {};
    EACH (type, piece_types(u, type_of(old))) {
      Lanes run = SLICE(lanes, first, (int)lanes_of(type));
      PUSH(u->b.arena, pieces, is_vector(type) ? gather(&u->b, run) : scalar_of(&u->b, run.at[0]));
      first += run.count;
    }
    PUSH(u->b.arena, results, join(u, type_of(old), pieces));
  }
  replace_op(op, results);
  return true;
}

static int64_t first_int(Op op, const char *name) {
  Attr array = attr_of(op, name);
  return mlirArrayAttrGetNumElements(array)
             ? mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(array, 0))
             : 0;
}

/* Which lane of its operands, laid end to end, becomes lane i of its results. A negative one is
 * poison. `position` is that of an extraction or insertion, or the mask of a shuffle. */
static int64_t source_lane(Op op, Ints position, int64_t i) {
  int64_t count = lanes_of(type_of(operand(op, 0)));
  switch (kind_of(op)) {
  case VECTOR_SHUFFLE:
    return position.at[i];
  case VECTOR_EXTRACT:
  case VECTOR_EXTRACT_STRIDED_SLICE:
    return position.at[0] + i;
  case VECTOR_INSERT:
  case VECTOR_INSERT_STRIDED_SLICE:
    return i >= position.at[0] && i < position.at[0] + count ? i - position.at[0] : count + i;
  default:
    if (is_named(op, "vector.interleave"))
      return i / 2 + i % 2 * count;
    return is_named(op, "vector.deinterleave") ? 2 * i % count + 2 * i / count : i;
  }
}

static bool move_lanes(Unroller *u, Op op, Ints position) {
  Lanes sources = lanes_in(u, operands_of(u->b.arena, op)), lanes = {};
  EACH (old, results_of(u->b.arena, op)) {
    for (int64_t i = 0; i < lanes_of(type_of(old)); i++) {
      int64_t source = source_lane(op, position, lanes.count);
      PUSH(u->b.arena, lanes, sources.at[source >= 0 && source < sources.count ? source : 0]);
    }
  }
  return replace_by_lanes(u, op, lanes);
}

/* Every piece is read or written at the position within it, and the one that holds it is chosen. */
static bool access_dynamic_lane(Unroller *u, Op op) {
  Builder *b = &u->b;
  bool inserts = kind_of(op) == VECTOR_INSERT;
  Value position = operand(op, inserts + 1), found = NO_VALUE;
  Values pieces = pieces_of(u, operand(op, inserts));
  EACH (piece, pieces) {
    Value within = binary(b, ARITH_SUBI, position, index_constant(b, INDEX(piece) * u->width));
    Value last = index_constant(b, lanes_of(type_of(piece)) - 1);
    Value here = compare_ints(b, ULE, within, last), lane = binary(b, ARITH_MINUI, within, last);
    if (inserts) {
      Op insert = build_like(b, op, VALUES(operand(op, 0), piece, lane), TYPES(type_of(piece)));
      pieces.at[INDEX(piece)] = choose(b, here, result(insert, 0), piece);
    } else {
      Op extract = build_like(b, op, VALUES(piece, lane), TYPES(type_of(result(op, 0))));
      found = IS_NULL(found) ? result(extract, 0) : choose(b, here, result(extract, 0), found);
    }
  }
  return replace_by_pieces(u, op, inserts ? pieces : VALUES(found));
}

/* Runs of lanes are cast on their own, as many at once as fit the width on both sides. */
static bool unroll_bitcast(Unroller *u, Op op) {
  Type type = type_of(result(op, 0));
  Lanes sources = lanes_in(u, VALUES(operand(op, 0))), lanes = {};
  int64_t runs = gcd_of(sources.count, lanes_of(type));
  int64_t from = sources.count / runs, to = lanes_of(type) / runs;
  int64_t at_once = max_of(1, u->width / max_of(from, to));
  for (int64_t run = 0; run < runs; run += at_once) {
    int64_t count = min_of(at_once, runs - run);
    Value source = gather(&u->b, SLICE(sources, run * from, (int)(count * from)));
    Op cast =
        build_like(&u->b, op, VALUES(source), TYPES(vector_type(count * to, element_of(type))));
    push_lanes(u->b.arena, &lanes, result(cast, 0));
  }
  return replace_by_lanes(u, op, lanes);
}

static Attr slice_of_dense(Arena *arena, Attr dense, int64_t first, Type type) {
  if (mlirDenseElementsAttrIsSplat(dense))
    return mlirDenseElementsAttrSplatGet(type, mlirDenseElementsAttrGetSplatValue(dense));
  if (is_bool(type)) {
    int *truths = NEW(arena, int, lanes_of(type));
    for (int64_t i = 0; i < lanes_of(type); i++)
      truths[i] = mlirDenseElementsAttrGetBoolValue(dense, first + i);
    return mlirDenseElementsAttrBoolGet(type, lanes_of(type), truths);
  }
  const char *bytes = mlirDenseElementsAttrGetRawData(dense);
  int64_t size = ceil_div(bits_of(type), 8);
  return mlirDenseElementsAttrRawBufferGet(type, (size_t)(lanes_of(type) * size),
                                           bytes + first * size);
}

/* The piece, from lane `first` on, of an op that makes a vector out of no other. */
static Value make_piece(Builder *b, Op op, Type type, int64_t first) {
  Values operands = operands_of(b->arena, op);
  if (kind_of(op) == ARITH_CONSTANT) {
    Attr value = slice_of_dense(b->arena, attr_of(op, "value"), first, type);
    return result(
        BUILD(b, ARITH_CONSTANT, .results = TYPES(type), .attrs = ATTRS({"value", value})), 0);
  }
  if (is_named(op, "vector.create_mask"))
    operands.at[0] = binary(b, ARITH_SUBI, operands.at[0], index_constant(b, first));
  Op piece = build_like(b, op, operands, TYPES(type));
  if (is_named(op, "vector.constant_mask")) {
    int64_t count = ints_of(b->arena, op, "mask_dim_sizes").at[0] - first;
    set_attr(piece, "mask_dim_sizes",
             ints_attr(b->cx, INTS(min_of(max_of(count, 0), lanes_of(type)))));
  }
  if (kind_of(op) == VECTOR_STEP && first)
    return binary(b, ARITH_ADDI, result(piece, 0), int_constant(b, type, first));
  return result(piece, 0);
}

static bool unroll_maker(Unroller *u, Op op) {
  Values pieces = {};
  EACH (type, piece_types(u, type_of(result(op, 0))))
    PUSH(u->b.arena, pieces, make_piece(&u->b, op, type, INDEX(type) * u->width));
  return replace_by_pieces(u, op, pieces);
}

/* The elementwise form of a reduction, if its terms may be taken in any order. */
static OpKind commuting_op(Arena *arena, Op reduction) {
  const char *kind = strchr(attr_text(arena, attr_of(reduction, "kind")), '<');
  static const struct {
    const char *text;
    OpKind on_ints, on_floats;
  } kinds[] = {
      {"<add>", ARITH_ADDI, ARITH_ADDF},        {"<mul>", ARITH_MULI, ARITH_MULF},
      {"<and>", ARITH_ANDI, OTHER_OP},          {"<or>", ARITH_ORI, OTHER_OP},
      {"<xor>", ARITH_XORI, OTHER_OP},          {"<minsi>", ARITH_MINSI, OTHER_OP},
      {"<minui>", ARITH_MINUI, OTHER_OP},       {"<maxsi>", ARITH_MAXSI, OTHER_OP},
      {"<maxui>", ARITH_MAXUI, OTHER_OP},       {"<minnumf>", OTHER_OP, ARITH_MINNUMF},
      {"<maxnumf>", OTHER_OP, ARITH_MAXNUMF},   {"<minimumf>", OTHER_OP, ARITH_MINIMUMF},
      {"<maximumf>", OTHER_OP, ARITH_MAXIMUMF},
  };
  OpKind found = OTHER_OP;
  for (int i = 0; i < COUNT(kinds); i++)
    if (!strcmp(kinds[i].text, kind))
      found = is_float(type_of(result(reduction, 0))) ? kinds[i].on_floats : kinds[i].on_ints;
  bool rounds = found == ARITH_ADDF || found == ARITH_MULF;
  return rounds && !has_fastmath(reduction, "reassoc") ? OTHER_OP : found;
}

/* Full pieces are combined lane by lane where the order is free. What is left is reduced in turn,
 * each piece starting from the result of the one before. */
static bool unroll_reduction(Unroller *u, Op op) {
  OpKind combine = commuting_op(u->b.arena, op);
  Values left = {};
  EACH (piece, pieces_of(u, operand(op, 0))) {
    if (combine == OTHER_OP || !left.count || lanes_of(type_of(piece)) < u->width) {
      PUSH(u->b.arena, left, piece);
      continue;
    }
    left.at[0] = binary(&u->b, combine, left.at[0], piece);
    if (is_float(type_of(piece)) && has_attr(op, "fastmath"))
      set_attr(producer(left.at[0]), "fastmath", attr_of(op, "fastmath"));
  }
  Value total = operand_count(op) > 1 ? operand(op, 1) : NO_VALUE;
  EACH (piece, left) {
    Values operands = SLICE(VALUES(piece, total), 0, IS_NULL(total) ? 1 : 2);
    total = result(build_like(&u->b, op, operands, TYPES(type_of(result(op, 0)))), 0);
  }
  return replace_by_pieces(u, op, VALUES(total));
}

static bool has_only_lists(Values values) {
  EACH (value, values) {
    Type type = type_of(value);
    if (is_vector(type) && (rank_of(type) != 1 || mlirVectorTypeIsScalable(type)))
      return false;
  }
  return true;
}

bool unroll_lanes(Unroller *u, Op op) {
  Arena *arena = u->b.arena;
  if (!has_only_lists(operands_of(arena, op)) || !has_only_lists(results_of(arena, op)))
    return false;
  switch (kind_of(op)) {
  case ARITH_CONSTANT:
    return mlirAttributeIsADenseElements(attr_of(op, "value")) && unroll_maker(u, op);
  case VECTOR_STEP:
    return unroll_maker(u, op);
  case VECTOR_BROADCAST:
    return is_wide(u, type_of(operand(op, 0))) ? move_lanes(u, op, (Ints){}) : unroll_maker(u, op);
  case VECTOR_EXTRACT:
  case VECTOR_INSERT: {
    Ints position = ints_of(arena, op, "static_position");
    if (position.count && position.at[0] == DYNAMIC)
      return access_dynamic_lane(u, op);
    return move_lanes(u, op, position.count ? position : INTS(0));
  }
  case VECTOR_EXTRACT_STRIDED_SLICE:
  case VECTOR_INSERT_STRIDED_SLICE:
    return move_lanes(u, op, INTS(first_int(op, "offsets")));
  case VECTOR_SHUFFLE:
    return move_lanes(u, op, ints_of(arena, op, "mask"));
  case VECTOR_FROM_ELEMENTS:
  case VECTOR_TO_ELEMENTS:
    return move_lanes(u, op, (Ints){});
  case VECTOR_BITCAST:
    return unroll_bitcast(u, op);
  case VECTOR_REDUCTION:
    return unroll_reduction(u, op);
  default:
    if (is_named(op, "vector.interleave") || is_named(op, "vector.deinterleave"))
      return move_lanes(u, op, (Ints){});
    return (is_named(op, "ub.poison") || is_named(op, "vector.create_mask") ||
            is_named(op, "vector.constant_mask")) &&
           is_vector(type_of(result(op, 0))) && unroll_maker(u, op);
  }
}
