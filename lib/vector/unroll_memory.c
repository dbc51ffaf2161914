/* The rules of kopt-unroll-vectors for memory. An access to consecutive elements becomes one access
 * for each piece, further along. A variable or an array of vectors becomes one for each piece:
 *
 *   memref.alloca() : memref<3xvector<6xf32>>   ->   memref.alloca() : memref<3xvector<4xf32>>
 *                                                    memref.alloca() : memref<3xvector<2xf32>>
 */
#include "vector/unroll.h"

#include <mlir-c/AffineMap.h>

/* An op on a buffer of scalars. The operands after its buffer are its indices. */
typedef struct {
  const char *name;
  int buffer;
  bool advances; /* false where each lane has its own offset */
} VectorAccess;

static const VectorAccess accesses[] = {
    {"kvector.load", 0, true},         {"kvector.store", 1, true},
    {"vector.load", 0, true},          {"vector.store", 1, true},
    {"vector.maskedload", 0, true},    {"vector.maskedstore", 0, true},
    {"vector.transfer_read", 0, true}, {"vector.transfer_write", 1, true},
    {"vector.gather", 0, false},       {"vector.scatter", 0, false},
};

static Type vector_accessed(Op op) {
  if (result_count(op))
    return type_of(result(op, 0));
  int i = 0;
  while (!is_vector(type_of(operand(op, i))))
    i++;
  return type_of(operand(op, i));
}

/* Upstream packs elements of under a byte, so that a piece might not start at an address. */
static bool is_consecutive(Op op, Type buffer) {
  if (!is_buffer(buffer) || !rank_of(buffer) || is_vector(mlirShapedTypeGetElementType(buffer)))
    return false;
  Attr order = attr_of(op, "permutation_map");
  if (!IS_NULL(order) && !mlirAffineMapIsMinorIdentity(mlirAffineMapAttrGetValue(order)))
    return false;
  return bits_of(buffer) % 8 == 0 || has_prefix(op, "kvector.");
}

/* A piece is aligned as the whole is, as far as its distance from the start allows. */
static void realign(Context *cx, Op piece, const char *name, int64_t distance) {
  if (has_attr(piece, name))
    set_attr(piece, name, int_attr(cx, gcd_of(int_of(piece, name, 1), distance)));
}

static bool unroll_access(Unroller *u, Op op, VectorAccess access) {
  Builder *b = &u->b;
  Type buffer = type_of(operand(op, access.buffer));
  if (!is_consecutive(op, buffer) || !is_wide(u, vector_accessed(op)))
    return false;
  int last_index = access.buffer + rank_of(buffer);
  bool advances = access.advances && !is_vector(type_of(operand(op, last_index)));
  Types types = piece_types(u, vector_accessed(op));
  Rows rows = operands_by_piece(u, op, types.count);
  Values loaded = {};
  EACH (type, types) {
    Values inputs = rows.at[INDEX(type)];
    int64_t first = advances ? INDEX(type) * u->width : 0;
    Value *index = &inputs.at[last_index];
    if (first)
      *index = binary(b, ARITH_ADDI, *index, int_constant(b, type_of(*index), first));
    Op piece = build_like(b, op, inputs, SLICE(TYPES(type), 0, result_count(op)));
    if (first) {
      realign(b->cx, piece, "align", first * bytes_of(buffer));
      realign(b->cx, piece, "alignment", first * bytes_of(buffer));
    }
    EXTEND(b->arena, loaded, results_of(b->arena, piece));
  }
  replace_op(op, loaded.count ? VALUES(join(u, vector_accessed(op), loaded)) : loaded);
  return true;
}

static bool is_element_access(Op op) {
  return kind_of(op) == MEMREF_LOAD || kind_of(op) == MEMREF_STORE ||
         is_named(op, "memref.dealloc");
}

/* Its layout may change only if nothing else can see it. */
static bool unroll_variable(Unroller *u, Op op) {
  Arena *arena = u->b.arena;
  Type type = type_of(result(op, 0)), element = mlirShapedTypeGetElementType(type);
  if (!is_wide(u, element))
    return false;
  EACH (user, users_of(arena, result(op, 0))) {
    if (!is_element_access(user))
      return false;
  }
  Values variables = {};
  Ints shape = dims_of(arena, type);
  EACH (piece, piece_types(u, element)) {
    Type array = mlirMemRefTypeGet(piece, shape.count, shape.at, mlirMemRefTypeGetLayout(type),
                                   mlirMemRefTypeGetMemorySpace(type));
    PUSH(arena, variables, result(build_like(&u->b, op, operands_of(arena, op), TYPES(array)), 0));
  }
  return replace_by_pieces(u, op, variables);
}

static bool unroll_element_access(Unroller *u, Op op) {
  int count = pieces_of(u, operand(op, kind_of(op) == MEMREF_STORE)).count;
  if (count > 1)
    repeat_for_pieces(u, op, count);
  return count > 1;
}

bool unroll_memory(Unroller *u, Op op) {
  if (kind_of(op) == MEMREF_ALLOCA || is_named(op, "memref.alloc"))
    return unroll_variable(u, op);
  if (is_element_access(op))
    return unroll_element_access(u, op);
  for (int i = 0; i < COUNT(accesses); i++)
    if (is_named(op, accesses[i].name))
      return unroll_access(u, op, accesses[i]);
  return false;
}
