/* Ops and values: what they are, and what is around them. */
#include "support/ir.h"

#include <mlir-c/Diagnostics.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

bool fail(Context *cx, Location at, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *message = vformat(cx->arena, pattern, arguments);
  va_end(arguments);
  if (!cx->held)
    mlirEmitError(at, message);
  else if (IS_NULL(cx->held->at))
    *cx->held = (HeldError){at, strdup(message)};
  cx->failed = true;
  return false;
}

const char *option_of(Context *cx, const char *key) {
  size_t length = strlen(key);
  for (const char *at = cx->options; at && *at; at += strcspn(at, " "), at += strspn(at, " "))
    if (!strncmp(at, key, length) && at[length] == '=')
      return format(cx->arena, "%.*s", (int)strcspn(at + length + 1, " "), at + length + 1);
  return nullptr;
}

typedef struct {
  const char *name;
  Effect effect;
} OpRow;

static const OpRow op_rows[] = {
    {"", WRITES},
#define OP(kind, name, effect) {name, effect},
#include "support/ops.def"
#undef OP
};

/* From names to rows. It is filled once, and never freed. */
static Map rows_by_name;

static void index_rows() {
  rows_by_name.arena = arena_create();
  for (const OpRow *row = op_rows; row < op_rows + COUNT(op_rows); row++)
    *map_slot(&rows_by_name, row->name, strlen(row->name)) = (void *)row;
}

/* MLIR ends each identifier's characters with a zero. */
const char *name_of(Op op) { return mlirIdentifierStr(mlirOperationGetName(op)).data; }

OpKind kind_of(Op op) {
  if (IS_NULL(op))
    return OTHER_OP;
  static pthread_once_t indexed = PTHREAD_ONCE_INIT;
  pthread_once(&indexed, index_rows);
  MlirStringRef name = mlirIdentifierStr(mlirOperationGetName(op));
  const OpRow *row = map_find(&rows_by_name, name.data, name.length);
  return row ? (OpKind)(row - op_rows) : OTHER_OP;
}

const char *kind_name(OpKind kind) { return op_rows[kind].name; }
Effect effect_of(Op op) { return op_rows[kind_of(op)].effect; }
bool has_prefix(Op op, const char *prefix) { return !strncmp(name_of(op), prefix, strlen(prefix)); }

Block body_of(Op op, int region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}

static Values room_for(Arena *arena, int count) {
  return (Values){NEW(arena, Value, count), count, count};
}

Values operands_of(Arena *arena, Op op) {
  Values values = room_for(arena, operand_count(op));
  for (int i = 0; i < values.count; i++)
    values.at[i] = operand(op, i);
  return values;
}

Values results_of(Arena *arena, Op op) {
  Values values = room_for(arena, result_count(op));
  for (int i = 0; i < values.count; i++)
    values.at[i] = result(op, i);
  return values;
}

Values arguments_of(Arena *arena, Block block) {
  Values values = room_for(arena, argument_count(block));
  for (int i = 0; i < values.count; i++)
    values.at[i] = argument(block, i);
  return values;
}

Values yielded_by(Arena *arena, Block block) { return operands_of(arena, terminator_of(block)); }

Op producer(Value value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : NO_OP;
}

Op producer_if(Value value, OpKind kind) {
  Op op = producer(value);
  return kind_of(op) == kind ? op : NO_OP;
}

Block block_of(Value value) {
  Op op = producer(value);
  return IS_NULL(op) ? mlirBlockArgumentGetOwner(value) : mlirOperationGetBlock(op);
}

Block block_around(Block block) {
  Op owner = mlirBlockGetParentOperation(block);
  return IS_NULL(owner) ? (Block){nullptr} : mlirOperationGetBlock(owner);
}

bool is_within(Block inner, Block outer) {
  while (!IS_NULL(inner) && !SAME(inner, outer))
    inner = block_around(inner);
  return !IS_NULL(inner);
}

Op enclosing(Op op, OpKind kind) {
  do
    op = parent_of(op);
  while (!IS_NULL(op) && kind_of(op) != kind);
  return op;
}

bool is_defined_in(Value value, Op op) {
  Op owner = mlirBlockGetParentOperation(block_of(value));
  while (!IS_NULL(owner) && !SAME(owner, op))
    owner = parent_of(owner);
  return !IS_NULL(owner);
}

Values captures_of(Arena *arena, Op op) {
  Values captures = {};
  Map seen = {.arena = arena};
  EACH (inner, collect_all(arena, op))
    for (int i = 0; i < operand_count(inner); i++) {
      Value used = operand(inner, i);
      if (is_defined_in(used, op) || map_get(&seen, used.ptr))
        continue;
      map_put(&seen, used.ptr, used.ptr);
      PUSH(arena, captures, used);
    }
  return captures;
}

bool is_unused(Value value) { return IS_NULL(mlirValueGetFirstUse(value)); }

bool has_one_use(Value value) {
  return !is_unused(value) && IS_NULL(mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)));
}

Ops users_of(Arena *arena, Value value) {
  Ops users = {};
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !IS_NULL(use);
       use = mlirOpOperandGetNextUse(use))
    PUSH(arena, users, mlirOpOperandGetOwner(use));
  return users;
}

Blocks blocks_of(Arena *arena, Op op) {
  Blocks blocks = {};
  for (int i = 0; i < region_count(op); i++)
    for (Block block = body_of(op, i); !IS_NULL(block); block = mlirBlockGetNextInRegion(block))
      PUSH(arena, blocks, block);
  return blocks;
}

static void collect_into(Arena *arena, Op root, const char *name, Ops *found) {
  EACH (block, blocks_of(arena, root))
    EACH_OP (op, block) {
      if (!name || !strcmp(name_of(op), name))
        PUSH(arena, *found, op);
      collect_into(arena, op, name, found);
    }
}

Ops collect(Arena *arena, Op root, OpKind kind) {
  Ops found = {};
  collect_into(arena, root, kind_name(kind), &found);
  return found;
}

Ops collect_all(Arena *arena, Op root) {
  Ops found = {};
  collect_into(arena, root, nullptr, &found);
  return found;
}

Values unpacked(Arena *arena, Value packed) {
  if (!mlirTypeIsATuple(type_of(packed))) {
    Values alone = room_for(arena, 1);
    alone.at[0] = packed;
    return alone;
  }
  Op cast = producer_if(packed, BUILTIN_CAST);
  if (!IS_NULL(cast))
    return operands_of(arena, cast);
  EACH (user, users_of(arena, packed))
    if (kind_of(user) == BUILTIN_CAST)
      return results_of(arena, user);
  return (Values){};
}

Value mapped(const Map *map, Value value) {
  const void *found = map_get(map, value.ptr);
  return found ? (Value){found} : value;
}

Values all_mapped(const Map *map, Values values) {
  Values images = room_for(map->arena, values.count);
  EACH (value, values)
    images.at[INDEX(value)] = mapped(map, value);
  return images;
}

void map_value(Map *map, Value from, Value to) { map_put(map, from.ptr, to.ptr); }

void map_values(Map *map, Values from, Values to) {
  EACH (value, from)
    map_value(map, value, to.at[INDEX(value)]);
}

Attr parameter_attr(Op function, const char *list, int i, const char *name) {
  Attr all = attr_of(function, list);
  if (IS_NULL(all) || !mlirAttributeIsAArray(all) || i >= mlirArrayAttrGetNumElements(all))
    return (Attr){};
  Attr one = mlirArrayAttrGetElement(all, i);
  return mlirAttributeIsADictionary(one)
             ? mlirDictionaryAttrGetElementByName(one, mlirStringRefCreateFromCString(name))
             : (Attr){};
}
