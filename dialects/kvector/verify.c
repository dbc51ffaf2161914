/* What kvector.irdl cannot say. */
#include "kvector/kvector.h"

#include <string.h>

static bool is_tile_of(Op kernel, Type type) {
  Attr encoding = mlirRankedTensorTypeGetEncoding(type);
  if (IS_NULL(kernel) || !has_attr(kernel, "levels") || IS_NULL(encoding) ||
      !mlirAttributeIsAArray(encoding) || mlirArrayAttrGetNumElements(encoding) != rank_of(type))
    return false;
  int64_t last = -1, size;
  for (int i = 0; i < rank_of(type); i++) {
    Attr number = mlirArrayAttrGetElement(encoding, i);
    int64_t digit = mlirAttributeIsAInteger(number) ? mlirIntegerAttrGetValueInt(number) : -1;
    if (digit <= last || digit >= operand_count(kernel) ||
        !match_int(operand(kernel, (int)digit), &size) || size != mlirShapedTypeGetDimSize(type, i))
      return false;
    last = digit;
  }
  return true;
}

static bool verify_tiles(Context *cx, Op op) {
  Values values = operands_of(cx->arena, op);
  EXTEND(cx->arena, values, results_of(cx->arena, op));
  EACH (value, values)
    if (is_tensor(type_of(value)) && !is_tile_of(enclosing(op, KLOOP_KERNEL), type_of(value)))
      return refuse_op(cx, op, "needs tiles whose encodings list their kernel's digits, in order");
  return true;
}

static bool fits(Value part, Value whole) {
  return !is_tensor(type_of(part)) &&
         (!is_vector(type_of(part)) || lanes_of(type_of(part)) == lanes_of(type_of(whole)));
}

static bool verify_access(Context *cx, Op op) {
  Access access = access_of(op);
  if (is_float(type_of(access.offset)) || !is_bool(type_of(access.mask)) ||
      !fits(access.offset, access.value) || !fits(access.mask, access.value))
    return refuse_op(
        cx, op, "needs an integer offset and an i1 mask, each a scalar or as long as its vector");
  if (!is_power_of_two(int_of(op, "align", 1)))
    return refuse_op(cx, op, "needs a power of two as its alignment");
  return verify_element(cx, op, access.buffer, access.value);
}

static bool verify_approximate(Context *cx, Op op) {
  static const char *const functions[] = {"exp2", "reciprocal", "rsqrt", "log2"};
  if (!SAME(element_of(type_of(result(op, 0))), float_type(cx, 32)))
    return refuse_op(cx, op, "works on f32");
  for (int i = 0; i < COUNT(functions); i++)
    if (!strcmp(functions[i], string_of(cx->arena, op, "function")))
      return true;
  return refuse_op(cx, op, "has an unknown function");
}

static bool verify_local(Context *cx, Op op) {
  Value buffer = result(op, 0);
  return (rank_of(type_of(buffer)) == 1 && buffer_size(buffer) > 0 && is_local(buffer)) ||
         refuse_op(cx, op, "gives a flat buffer of static size in memory space 3");
}

static bool is_matrix_element(Type type) {
  return mlirTypeIsAF16(type) || mlirTypeIsABF16(type) || mlirTypeIsAF32(type) ||
         (mlirTypeIsAInteger(type) && bits_of(type) == 8);
}

static bool adds_up_in(Type element, Type sum) {
  if (mlirTypeIsAF64(element))
    return SAME(element, element_of(sum));
  return is_matrix_element(element) && bits_of(sum) == 32 && is_float(sum) == is_float(element);
}

static bool is_line(int64_t bytes) { return bytes == 32 || bytes == 64 || bytes == SWIZZLE_BYTES; }

static bool verify_coop_mma(Context *cx, Op op) {
  Type element = element_of(type_of(operand(op, 1)));
  Ints lines = ints_of(cx->arena, op, "lines");
  if (!SAME(element, element_of(type_of(operand(op, 3)))) ||
      !adds_up_in(element, type_of(result(op, 0))))
    return refuse_op(cx, op,
                     "adds products of f16, bf16 or f32 to f32, of f64 to f64, or of i8 to i32");
  for (int i = 0; i < 2; i++) {
    Value source = operand(op, 1 + 2 * i);
    if (lines.count != 2 || (is_buffer(type_of(source))
                                 ? !is_local(source) || (lines.at[i] != 16 && !is_line(lines.at[i]))
                                 : lines.at[i]))
      return refuse_op(cx, op,
                       "needs lines of 16 to 128 bytes for a local buffer, and 0 for a tile");
  }
  return verify_named_axes(cx, op, 5);
}

static bool is_words(Value value, int64_t count) {
  return SAME(type_of(value),
              vector_type(count, mlirIntegerTypeGet(mlirTypeGetContext(type_of(value)), 32)));
}

static bool is_laid_out(Value source, Ints layout, int count) {
  return is_buffer(type_of(source)) && is_local(source) && layout.count == count && count > 2 &&
         is_line(layout.at[0]);
}

static bool verify_mma(Context *cx, Op op) {
  Ints left = ints_of(cx->arena, op, "left"), right = ints_of(cx->arena, op, "right");
  int sums = result_count(op), starts = operand_count(op) - 4;
  if (!sums || sums % 2 || lanes_of(type_of(result(op, 0))) != 2 ||
      !adds_up_in(mlirTypeAttrGetValue(attr_of(op, "element")), type_of(result(op, 0))))
    return refuse_op(cx, op,
                     "gives an even count of pairs, of f32, f64 or i32 as its element needs");
  bool fits =
      has_attr(op, "right")
          ? is_laid_out(operand(op, 2), right, right.count) && (!starts || starts == sums) &&
                (left.count ? is_laid_out(operand(op, 0), left, right.count)
                            : is_words(operand(op, 0), 4L * (right.count - 2)))
          : is_words(operand(op, 0), 4) && is_words(operand(op, 2), 2) && sums == 2 && starts == 2;
  return fits || refuse_op(cx, op, "has operands that fit no instruction");
}

static bool verify_copy(Context *cx, Op op) {
  Type type = mlirTypeAttrGetValue(attr_of(op, "type"));
  for (int i = 1; i < 5; i++)
    if (i != 3 && !mlirTypeIsAInteger(type_of(operand(op, i))) &&
        !mlirTypeIsAIndex(type_of(operand(op, i))))
      return refuse_op(cx, op, "needs scalar integers as its offsets and its mask");
  if (is_local(operand(op, 0)) || !is_local(operand(op, 3)) ||
      !SAME(element_of(type), element_of(type_of(operand(op, 0)))) ||
      !SAME(element_of(type), element_of(type_of(operand(op, 3)))))
    return refuse_op(cx, op, "copies elements of its type from global to local memory");
  if (is_tensor(type))
    return is_tile_of(enclosing(op, KLOOP_KERNEL), type) ||
           refuse_op(cx, op, "needs a tile of its kernel");
  int64_t bytes = lanes_of(type) * bytes_of(type);
  return bytes == 4 || bytes == 8 || bytes == 16 || refuse_op(cx, op, "copies 4, 8 or 16 bytes");
}

static bool verify_signals(Context *cx, Op op, Value signals) {
  return (is_local(signals) && bits_of(type_of(signals)) == 64 && buffer_size(signals) > 0 &&
          buffer_size(signals) <= 64) ||
         refuse_op(cx, op, "needs its signals in a local buffer of at most 64 i64");
}

static bool verify_bulk(Context *cx, Op op) {
  Ints shape = ints_of(cx->arena, op, "shape");
  bool fits =
      shape.count == BOX_FIELDS && !is_local(operand(op, 0)) && is_local(operand(op, BULK_LOCAL));
  EACH (size, shape)
    fits &= size > 0 && size <= (INDEX(size) < BOX_UNIT ? 256 : INT32_MAX);
  if (!fits || !is_line(shape.at[BOX_LINE] * bytes_of(type_of(operand(op, 0)))))
    return refuse_op(cx, op, "copies at most 256 lines of 32, 64 or 128 bytes to local memory");
  return verify_signals(cx, op, operand(op, BULK_SIGNALS));
}

static bool is_made_by(Op op, int i, OpKind kind) {
  return kind_of(producer(operand(op, i))) == kind;
}

static bool verify_opaque(Context *cx, Op op) {
  if (kind_of(op) == KVECTOR_COOP_LOAD)
    return (is_made_by(op, 0, KVECTOR_LOCAL) &&
            mlirTypeIsAF16(element_of(type_of(operand(op, 0)))) && int_of(op, "stride", 0) > 0 &&
            int_of(op, "stride", 0) % 8 == 0) ||
           refuse_op(cx, op, "loads f16 from a local buffer, in rows a multiple of 8 apart");
  if (kind_of(op) == KVECTOR_COOP_STORE)
    return (is_made_by(op, 0, KVECTOR_COOP_SUM) && is_made_by(op, 1, KVECTOR_LOCAL) &&
            mlirTypeIsAF32(element_of(type_of(operand(op, 1))))) ||
           refuse_op(cx, op, "stores a sum to a local buffer of f32");
  return (is_made_by(op, 0, KVECTOR_COOP_SUM) && is_made_by(op, 1, KVECTOR_COOP_LOAD) &&
          is_made_by(op, 2, KVECTOR_COOP_LOAD) && !has_attr(producer(operand(op, 1)), "right") &&
          has_attr(producer(operand(op, 2)), "right")) ||
         refuse_op(cx, op, "needs a sum, a left operand and a right one");
}

bool kvector_verify(Context *cx, Op op) {
  if (!verify_tiles(cx, op))
    return false;
  OpKind kind = kind_of(op);
  if ((kind == KVECTOR_FILL || kind == KVECTOR_COOP_MMA || is_reduce(op) || is_scan(op)) &&
      IS_NULL(enclosing(op, KLOOP_KERNEL)))
    return refuse_op(cx, op, "must be in a kernel");
  switch (kind) {
  case KVECTOR_LOAD:
  case KVECTOR_STORE:
    return verify_access(cx, op);
  case KVECTOR_CHECK:
    return is_bool(type_of(operand(op, 0))) || refuse_op(cx, op, "needs a condition of i1");
  case KVECTOR_LOCAL:
    return verify_local(cx, op);
  case KVECTOR_FILL:
    return verify_local(cx, op) && verify_element(cx, op, result(op, 0), operand(op, 0)) &&
           verify_named_axes(cx, op, 2);
  case KVECTOR_BROADCAST:
    return (SAME(element_of(type_of(operand(op, 0))), element_of(type_of(result(op, 0)))) &&
            is_subset(tile_digits(type_of(operand(op, 0))), tile_digits(type_of(result(op, 0))))) ||
           refuse_op(cx, op, "must keep its source's element type and digits");
  case KVECTOR_INDEX:
    return (SAME(element_of(type_of(operand(op, 0))), type_of(result(op, 0))) &&
            (is_index(type_of(result(op, 0))) || is_bool(type_of(result(op, 0))))) ||
           refuse_op(cx, op, "gives the element of a tile of index or i1");
  case KVECTOR_REDUCE:
  case KVECTOR_SCAN:
    return verify_kernel_reduction(cx, op, is_scan(op) ? 2 : 1);
  case KVECTOR_COOP_MMA:
    return verify_coop_mma(cx, op);
  case KVECTOR_MMA:
    return verify_mma(cx, op);
  case KVECTOR_MATRIX_LOAD:
    return (is_local(operand(op, 0)) &&
            (is_words(result(op, 0), 2) || is_words(result(op, 0), 4))) ||
           refuse_op(cx, op, "loads two or four words from local memory");
  case KVECTOR_COPY_ASYNC:
    return verify_copy(cx, op);
  case KVECTOR_COPY_BULK:
    return verify_bulk(cx, op);
  case KVECTOR_REGISTERS:
    return (int_of(op, "count", 0) % 8 == 0 && int_of(op, "count", 0) >= 24 &&
            int_of(op, "count", 0) <= 256) ||
           refuse_op(cx, op, "needs a multiple of 8, from 24 to 256");
  case KVECTOR_RESET:
  case KVECTOR_SIGNAL:
  case KVECTOR_WAIT_SIGNAL:
    return verify_signals(cx, op, operand(op, 0));
  case KVECTOR_COOP_ADD:
  case KVECTOR_COOP_LOAD:
  case KVECTOR_COOP_STORE:
    return verify_opaque(cx, op);
  case KVECTOR_SHUFFLE:
    return !rank_of(type_of(result(op, 0))) || refuse_op(cx, op, "moves a scalar");
  case KVECTOR_PREFETCH:
    return !is_float(type_of(operand(op, 1))) || refuse_op(cx, op, "needs an integer offset");
  case KVECTOR_DOT:
    return (SAME(element_of(type_of(result(op, 0))), int_type(cx, 32)) &&
            ints_find(INTS(8, 16), int_of(op, "bits", 0)) >= 0 &&
            ints_find(INTS(0, 1, 2), int_of(op, "unsigned", 0)) >= 0) ||
           refuse_op(cx, op, "takes i32 words of 8 or 16 bits, with up to two unsigned sides");
  case KVECTOR_APPROXIMATE:
    return verify_approximate(cx, op);
  default:
    return true;
  }
}
