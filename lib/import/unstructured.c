/* The linalg ops that have no indexing maps: softmax, and the tilings pack and unpack. */
#include "import/importer.h"

/* It is computed in at least f32, and rounded once. */
void import_softmax(Importer *im, Op op) {
  Builder *b = im->b;
  Type type = element_of(type_of(operand(op, 0)));
  if (!is_float(type) || !SAME(type, element_of(type_of(operand(op, 1))))) {
    fail(im->cx, location_of(op), "'linalg.softmax' needs one type of float");
    return;
  }
  Type wide = bits_of(type) < 32 ? float_type(im->cx, 32) : type;
  Exprs extents = shape_of(im->algebra, operand(op, 0));
  require_equal_shapes(im, shape_of(im->algebra, operand(op, 1)), extents, "its input and output");
  Ints axes = INTS(int_of(op, "dimension", 0));
  Domain domain = domain_of(im, (Block){nullptr}, extents);
  Exprs row = without_axes(im->arena, domain.at, axes);

  Value x = convert(b, ARITH_EXTF, read_at(&domain, operand(op, 0), domain.at), wide);
  Value max = reduce_with(b, ARITH_MAXNUMF, x, identity_of(b, ARITH_MAXNUMF, wide), axes);
  Value exp = unary(b, MATH_EXP, binary(b, ARITH_SUBF, x, read_at(&domain, max, row)));
  Value sum = reduce_with(b, ARITH_ADDF, exp, zero_of(b, wide), axes);
  Value y = binary(b, ARITH_DIVF, exp, read_at(&domain, sum, row));
  finish(im, VALUES(convert(b, ARITH_TRUNCF, y, type)));
}

/* A packed tensor has the plain one's axes in the order `outer`, counting tiles, and then the axes
 * of a tile. */
typedef struct {
  Ints outer, tiled;
  Exprs tiles;
} Tiling;

static Tiling tiling_of(Importer *im, Op op, Value packed) {
  Tiling tiling = {.outer = ints_of(im->arena, op, "outer_dims_perm"),
                   .tiled = ints_of(im->arena, op, "inner_dims_pos")};
  int rank = rank_of(type_of(packed)) - tiling.tiled.count, next = operand_count(op);
  while (tiling.outer.count < rank)
    PUSH(im->arena, tiling.outer, tiling.outer.count);
  EACH (tile, ints_of(im->arena, op, "static_inner_tiles"))
    next -= tile == DYNAMIC;
  tiling.tiles = mixed_exprs(im, "static_inner_tiles", &next);
  Exprs extents = shape_of(im->algebra, packed);
  EACH (tile, tiling.tiles) {
    require(im, expr_nonnegative(expr_plus(tile, -1)), "tiles that are not empty");
    require_equal(im, extents.at[rank + INDEX(tile)], tile, "its packed tensor to hold its tiles");
  }
  return tiling;
}

void import_pack(Importer *im, Op op) {
  Tiling tiling = tiling_of(im, op, operand(op, 1));
  View view = start_view(im->algebra, operand(op, 0), shape_of(im->algebra, operand(op, 1)));
  Exprs source = shape_of(im->algebra, view.source);
  for (int axis = 0; axis < source.count; axis++) {
    Expr position = view.at.at[ints_find(tiling.outer, axis)];
    int tile = ints_find(tiling.tiled, axis);
    if (tile >= 0)
      position =
          expr_add(expr_mul(position, tiling.tiles.at[tile]), view.at.at[source.count + tile]);
    PUSH(im->arena, view.index, position);
  }
  bool is_padded = mlirDenseI32ArrayGetElement(attr_of(op, "operandSegmentSizes"), 2) > 0;
  view.valid = all_within(im->algebra, view.index, source);
  view.fill = is_padded ? operand(op, 2) : zero_of(im->b, element_of(type_of(view.source)));
  finish(im, VALUES(ktensor_view(im->b, view)));
}

void import_unpack(Importer *im, Op op) {
  Tiling tiling = tiling_of(im, op, operand(op, 0));
  if (im->cx->failed)
    return;
  View view = start_view(im->algebra, operand(op, 0), shape_of(im->algebra, operand(op, 1)));
  Exprs packed = shape_of(im->algebra, view.source);
  Expr one = expr_constant(im->algebra, 1);
  EACH (axis, tiling.outer) {
    int tile = ints_find(tiling.tiled, axis);
    Expr size = tile < 0 ? one : expr_max(tiling.tiles.at[tile], one);
    require(im, expr_not(expr_less(expr_mul(packed.at[INDEX(axis)], size), view.extents.at[axis])),
            format(im->arena, "its tiles to cover axis %d", (int)axis));
    PUSH(im->arena, view.index, expr_div(view.at.at[axis], size));
  }
  EACH (axis, tiling.tiled)
    PUSH(im->arena, view.index,
         expr_mod(view.at.at[axis], expr_max(tiling.tiles.at[INDEX(axis)], one)));
  finish(im, VALUES(ktensor_view(im->b, view)));
}
