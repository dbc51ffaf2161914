#include "kvector/kvector.h"

Type tile_type(const Kernel *kernel, AxisSet digits, Type element) {
  int64_t shape[MAX_AXES];
  Attr numbers[MAX_AXES];
  int rank = 0;
  EACH_AXIS (digit, digits) {
    shape[rank] = size_of(kernel, digit);
    numbers[rank++] = int_attr(kernel->cx, digit);
  }
  if (!rank)
    return element;
  return mlirRankedTensorTypeGet(rank, shape, element,
                                 mlirArrayAttrGet(kernel->cx->mlir, rank, numbers));
}

AxisSet tile_digits(Type tile) {
  AxisSet digits = 0;
  for (int i = 0; is_tensor(tile) && i < rank_of(tile); i++)
    digits |= axis_bit((int)mlirIntegerAttrGetValueInt(
        mlirArrayAttrGetElement(mlirRankedTensorTypeGetEncoding(tile), i)));
  return digits;
}

Value broadcast_to(const Kernel *kernel, Builder *b, Value value, AxisSet digits) {
  Type type = tile_type(kernel, digits, element_of(type_of(value)));
  if (SAME(type, type_of(value)))
    return value;
  return result(BUILD(b, KVECTOR_BROADCAST, .operands = VALUES(value), .results = TYPES(type)), 0);
}

Type local_type(Context *cx, Type element, int64_t count) {
  return mlirMemRefTypeContiguousGet(element, 1, &count, int_attr(cx, LOCAL_SPACE));
}

bool is_local(Value buffer) { return !IS_NULL(mlirMemRefTypeGetMemorySpace(type_of(buffer))); }

Value kvector_local(const Kernel *kernel, Type type) {
  Builder start = builder_at_end(kernel->cx, kernel->body, location_of(kernel->op));
  start.before = mlirBlockGetFirstOperation(kernel->body);
  return result(BUILD(&start, KVECTOR_LOCAL, .results = TYPES(type)), 0);
}

void kvector_barrier(Builder *b) { BUILD(b, KVECTOR_BARRIER); }

Producer kernel_producer(const Kernel *kernel) {
  Ints words = ints_of(kernel->arena, kernel->op, "producer");
  return words.count == 2 ? (Producer){max_of(words.at[0], 0), max_of(words.at[1], 1)}
                          : (Producer){};
}

enum { REGISTER_UNIT = 8 };

int64_t registers_at_launch(int64_t threads) {
  int64_t sets = ceil_div(threads, PRODUCER_THREADS);
  return CORE_REGISTERS / PRODUCER_THREADS / sets / REGISTER_UNIT * REGISTER_UNIT;
}

RegisterShares share_registers(int64_t sets, bool has_copies) {
  enum { FOR_BOXES = 32, FOR_COPIES = 72, MOST = 240 };
  int64_t at_launch = registers_at_launch((sets + 1) * PRODUCER_THREADS),
          all = at_launch * (sets + 1);
  int64_t kept = min_of(has_copies ? FOR_COPIES : FOR_BOXES, at_launch);
  int64_t reader = min_of((all - kept) / sets / REGISTER_UNIT * REGISTER_UNIT, MOST);
  return (RegisterShares){reader, all - sets * reader};
}

Expr swizzled(Expr offset, int64_t line_bytes, int element_bytes) {
  int64_t piece = 16 / element_bytes, pieces = line_bytes / 16;
  Expr place = expr_modulo(expr_over(offset, piece), pieces);
  Expr turn = expr_modulo(expr_over(offset, SWIZZLE_BYTES / element_bytes), pieces);
  Expr line = expr_over(offset, piece * max_of(pieces, 1));
  Expr number = expr_add(expr_times(line, max_of(pieces, 1)), expr_xor(place, turn));
  return expr_add(expr_times(number, piece), expr_modulo(offset, piece));
}

bool starts_from_zero(Op coop_mma) {
  Value start = operand(coop_mma, 0);
  while (kind_of(producer(start)) == KVECTOR_BROADCAST)
    start = operand(producer(start), 0);
  double real;
  int64_t whole;
  return is_float(type_of(start)) ? match_float(start, &real) && real == 0
                                  : match_int(start, &whole) && whole == 0;
}

Op kvector_await(Builder *b, Values sums, int64_t pending) {
  return BUILD(b, KVECTOR_AWAIT, .operands = sums, .results = types_of(b->arena, sums),
               .attrs = ATTRS({"pending", int_attr(b->cx, pending)}));
}

bool varies_along(const Kernel *kernel, Expr expr, int digit) {
  EACH (variable, expr->variables) {
    Op data = producer_if(variable_value(variable), KVECTOR_INDEX);
    if (variable == kernel->axes.at[digit].variable ||
        (!IS_NULL(data) && (tile_digits(type_of(operand(data, 0))) & axis_bit(digit))))
      return true;
  }
  return false;
}

Expr leading_lanes(const Kernel *kernel, Expr mask, int digit) {
  Axis axis = kernel->axes.at[digit];
  Expr count = axis.extent, rest = expr_constant(kernel->algebra, 1);
  EACH (condition, expr_conjuncts(mask)) {
    if (!varies_along(kernel, condition, digit)) {
      rest = expr_and(rest, condition);
      continue;
    }
    Expr limit = expr_limit(condition, axis.variable);
    if (!limit || varies_along(kernel, limit, digit))
      return nullptr;
    count = expr_min(count, expr_max(limit, expr_constant(kernel->algebra, 0)));
  }
  return expr_mul(count, rest);
}
