/* Loads and stores. Memory has no element type here, only units: bytes, halves, words, and pairs
 * and quadruples of words. Eight `bf16` travel as one `uvec4`.
 *
 * A buffer is declared once for each unit that the kernel uses on it, all on one binding. So is the
 * workgroup's memory, on a device that lets it be aliased; on others, each local buffer has the one
 * unit of its narrowest place. Where the device has no bytes or halves, they are read from their
 * word, and written by clearing and setting bits atomically. */
#include "target/spirv/shader.h"

#include "target/outline.h"

typedef struct {
  int binding; /* -1 for local memory */
  int number;  /* among the kernel's memories */
  int start;   /* in bytes, within a view of all local memory */
  int narrowest, widest;
  bool is_read, is_written, is_aliased;
} Memory;

typedef struct {
  Value buffer, offset; /* the second counts the buffer's elements */
  const Memory *memory;
  int unit; /* in bytes */
} Place;

/* The bytes that an access moves at once. */
static int width_of(Op op) {
  Type type = type_of(kind_of(op) == KVECTOR_LOAD ? result(op, 0) : operand(op, 0));
  int64_t bytes = lanes_of(type) * bytes_of(type);
  return (int)gcd_of(gcd_of(bytes, 16), max_of(int_of(op, "align", bytes), bytes_of(type)));
}

void declare_buffer(Shader *s, Value buffer, int binding, bool is_aliased) {
  Memory *memory = NEW(s->arena, Memory, 1);
  *memory = (Memory){.binding = binding, .number = s->memory_count++, .narrowest = 16};
  EACH (user, users_of(s->arena, buffer)) {
    if (kind_of(user) != KVECTOR_LOAD && kind_of(user) != KVECTOR_STORE)
      continue;
    memory->narrowest = (int)min_of(memory->narrowest, width_of(user));
    memory->widest = (int)max_of(memory->widest, width_of(user));
    memory->is_read |= kind_of(user) == KVECTOR_LOAD;
    memory->is_written |= kind_of(user) == KVECTOR_STORE;
  }
  memory->is_aliased = is_aliased || (memory->is_written && memory->narrowest != memory->widest);
  map_put(&s->memories, buffer.ptr, memory);
}

static int64_t bytes_in(Value buffer) {
  return mlirShapedTypeGetDimSize(type_of(buffer), 0) * bytes_of(type_of(buffer));
}

void lower_local(Shader *s, Op op) {
  declare_buffer(s, result(op, 0), -1, false);
  if (!can_use(s, VULKAN_LOCAL_VIEWS))
    return;
  Memory *memory = map_get(&s->memories, result(op, 0).ptr);
  memory->start = s->local_bytes_placed;
  s->local_bytes_placed += (int)local_bytes_of(op);
}

static bool is_local(Place place) { return place.memory->binding < 0; }

static bool has_views(Shader *s, const Memory *memory) {
  return memory->binding >= 0 || can_use(s, VULKAN_LOCAL_VIEWS);
}

static const char *storage_of(Place place) {
  return is_local(place) ? "Workgroup" : "StorageBuffer";
}

static VulkanFeature feature_for_narrow(Place place) {
  if (is_local(place))
    return place.unit == 1 ? VULKAN_INT8 : VULKAN_INT16;
  return place.unit == 1 ? VULKAN_STORAGE8 : VULKAN_STORAGE16;
}

static bool is_emulated(Shader *s, Place place) {
  return place.unit < 4 && !can_use(s, feature_for_narrow(place));
}

static Type unit_type(Shader *s, Place place, int unit) {
  if (unit >= 4)
    return unit == 4 ? s->word : vector_type(unit / 4, s->word);
  need(s, feature_for_narrow(place));
  return int_type(s->cx, unit * 8);
}

static Value declare_local_view(Shader *s, Place place, int unit, const char *element) {
  if (!can_use(s, VULKAN_LOCAL_VIEWS)) {
    long count = max_of(ceil_div(bytes_in(place.buffer), unit), 1);
    return global(s, format(s->arena, "local%d", place.memory->number),
                  format(s->arena, "!spirv.array<%ld x %s>", count, element), "Workgroup",
                  (NamedAttrs){});
  }
  need(s, VULKAN_LOCAL_VIEWS);
  return global(s, format(s->arena, "local_by%d", unit),
                format(s->arena, "!spirv.struct<(!spirv.array<%d x %s, stride=%d> [0]), Block>",
                       (int)max_of(s->local_bytes / unit, 1), element, unit),
                "Workgroup", ATTRS({"aliased", unit_attr(s->cx)}));
}

static Value declare_view(Shader *s, Place place, int unit, Type type) {
  const Memory *memory = place.memory;
  const char *element = type_text(s->arena, type);
  if (is_local(place))
    return declare_local_view(s, place, unit, element);
  Attr no = {nullptr};
  return global(
      s, format(s->arena, "buffer%d_by%d", memory->binding, unit),
      format(s->arena, "!spirv.struct<(!spirv.rtarray<%s, stride=%d> [0]), Block>", element, unit),
      "StorageBuffer",
      ATTRS({"descriptor_set", word_attr(s, 0)}, {"binding", word_attr(s, memory->binding)},
            {"non_writable", memory->is_written || memory->is_aliased ? no : unit_attr(s->cx)},
            {"aliased", memory->is_aliased ? unit_attr(s->cx) : no}));
}

static Variable unit_at(Shader *s, Place place, int unit, Value index) {
  Type type = unit_type(s, place, unit);
  const void *key[] = {place.memory, type.ptr};
  void **view = map_slot(&s->made, (const void *)key, sizeof key);
  if (!*view)
    *view = (void *)declare_view(s, place, unit, type).ptr;
  return element_at(s, (Value){*view},
                    has_views(s, place.memory) ? VALUES(word(s, 0), index) : VALUES(index), type,
                    storage_of(place));
}

static Value scaled(Shader *s, Value x, int times, int over) {
  if (times > over)
    return EMIT(s, "ShiftLeftLogical", s->word, x, word(s, __builtin_ctz(times / over)));
  if (times < over)
    return EMIT(s, "ShiftRightLogical", s->word, x, word(s, __builtin_ctz(over / times)));
  return x;
}

/* A constant is added after the scaling, so that neighbouring accesses share the rest, which may be
 * negative. */
static Value index_of_unit(Shader *s, Place place, int64_t step) {
  int bytes = bytes_of(type_of(place.buffer));
  Op sum = producer_if(place.offset, ARITH_ADDI);
  int64_t constant;
  Value first;
  if (bytes < place.unit && !IS_NULL(sum) && bits_of(type_of(place.offset)) == 32 &&
      match_int(operand(sum, 1), &constant) && constant * bytes % place.unit == 0) {
    first = EMIT(s, "ShiftRightArithmetic", s->word, scalar_of(s, operand(sum, 0)),
                 word(s, __builtin_ctz(place.unit / bytes)));
    step += constant * bytes / place.unit;
  } else {
    first = scaled(s, from_integer(s, scalar_of(s, place.offset), s->word), bytes, place.unit);
  }
  step += place.memory->start / place.unit;
  return step ? EMIT(s, "IAdd", s->word, first, word(s, step)) : first;
}

/* The word that holds an emulated unit, and the bit at which the unit starts. */
static Variable word_around(Shader *s, Place place, Value index, Value *shift) {
  *shift = low_bits(s, scaled(s, index, place.unit * 8, 1), 5);
  return unit_at(s, place, 4, scaled(s, index, place.unit, 4));
}

Attr shared_access(Shader *s) {
  return s->has_memory_model ? spirv_attr(s, "#spirv.memory_access<NonPrivatePointer>")
                             : (Attr){nullptr};
}

/* Where a kernel updates a buffer, threads that only repeat another's work read what that one is
 * writing. They drop the result, but a driver that takes all threads to agree could move or merge
 * the accesses of the one that counts. */
static NamedAttr access_attr(Shader *s, Place place) {
  if (!is_local(place) && place.memory->is_read && place.memory->is_written)
    return (NamedAttr){"memory_access", spirv_attr(s, "#spirv.memory_access<Volatile>")};
  return (NamedAttr){"memory_access", is_local(place) ? shared_access(s) : (Attr){nullptr}};
}

static Value read_unit(Shader *s, Place place, Variable unit) {
  return instruction(s, "spirv.Load", unit.type, VALUES(unit.pointer),
                     ATTRS(access_attr(s, place)));
}

/* A byte or a half is given as a word. */
static Value load_unit(Shader *s, Place place, int step) {
  Value index = index_of_unit(s, place, step);
  if (is_emulated(s, place)) {
    Value shift;
    Value whole = read_unit(s, place, word_around(s, place, index, &shift));
    return low_bits(s, EMIT(s, "ShiftRightLogical", s->word, whole, shift), place.unit * 8);
  }
  Value loaded = read_unit(s, place, unit_at(s, place, place.unit, index));
  return place.unit < 4 ? EMIT(s, "UConvert", s->word, loaded) : loaded;
}

static void store_in_word(Shader *s, Place place, Value index, Value field) {
  Value shift;
  Value pointer = word_around(s, place, index, &shift).pointer;
  Value ones = EMIT(s, "ShiftLeftLogical", s->word, word(s, (1U << place.unit * 8) - 1), shift);
  const char *scope = is_local(place) ? "#spirv.scope<Workgroup>" : "#spirv.scope<Device>";
  NamedAttrs relaxed = ATTRS({"memory_scope", spirv_attr(s, scope)},
                             {"semantics", spirv_attr(s, "#spirv.memory_semantics<None>")});
  instruction(s, "spirv.AtomicAnd", s->word, VALUES(pointer, EMIT(s, "Not", s->word, ones)),
              relaxed);
  instruction(s, "spirv.AtomicOr", s->word,
              VALUES(pointer, EMIT(s, "ShiftLeftLogical", s->word, field, shift)), relaxed);
}

static void store_unit(Shader *s, Place place, int step, Values fields) {
  Value index = index_of_unit(s, place, step);
  if (is_emulated(s, place)) {
    store_in_word(s, place, index, fields.at[0]);
    return;
  }
  Variable unit = unit_at(s, place, place.unit, index);
  const char *cast = place.unit < 4 ? "spirv.UConvert" : "spirv.CompositeConstruct";
  Value value =
      place.unit == 4 ? fields.at[0] : instruction(s, cast, unit.type, fields, (NamedAttrs){});
  BUILD_NAMED(&s->b, "spirv.Store", .operands = VALUES(unit.pointer, value),
              .attrs = ATTRS(access_attr(s, place)));
}

/* `first` is the position of the buffer among the operands. */
static Place place_of(Shader *s, Op op, int first) {
  Value buffer = operand(op, first);
  const Memory *memory = map_get(&s->memories, buffer.ptr);
  return (Place){.buffer = buffer,
                 .offset = operand(op, first + 1),
                 .memory = memory,
                 .unit = has_views(s, memory) ? width_of(op) : memory->narrowest};
}

Values rows_at(Shader *s, Op op, int first, int64_t stride) {
  Value buffer = operand(op, first);
  const Memory *memory = map_get(&s->memories, buffer.ptr);
  Place place = {buffer, operand(op, first + 1), memory, memory->narrowest};
  Values rows = {};
  PUSH(s->arena, rows, unit_at(s, place, place.unit, index_of_unit(s, place, 0)).pointer);
  PUSH(s->arena, rows, word(s, (uint64_t)(stride * bytes_of(type_of(buffer)) / place.unit)));
  return rows;
}

static Value load_unit_if(Shader *s, Place place, int step, Value mask) {
  if (is_true(mask))
    return load_unit(s, place, step);
  Variable loaded = new_variable(s, unit_type(s, place, (int)max_of(place.unit, 4)));
  write_to(s, loaded, integer(s, loaded.type, 0));
  Selection selection = begin_if(s, scalar_of(s, mask));
  write_to(s, loaded, load_unit(s, place, step));
  end_if(s, &selection);
  return read_from(s, loaded);
}

void lower_load(Shader *s, Op op) {
  Place place = place_of(s, op, 0);
  Type type = type_of(result(op, 0));
  Values fields = {};
  for (int step = 0; step < lanes_of(type) * bytes_of(type) / place.unit; step++) {
    Value unit = load_unit_if(s, place, step, operand(op, 2));
    for (int i = 0; i < ceil_div(place.unit, 4); i++)
      PUSH(s->arena, fields, place.unit > 4 ? member(s, unit, i, s->word) : unit);
  }
  int field_bits = 8 * (int)min_of(place.unit, 4);
  define(s, result(op, 0),
         from_fields(s, fields, field_bits, element_of(type), 8 * bytes_of(type)));
}

void lower_store(Shader *s, Op op) {
  Place place = place_of(s, op, 1);
  Type type = type_of(operand(op, 0));
  Values fields = to_fields(s, scalars_of(s, operand(op, 0)), element_of(type), 8 * bytes_of(type),
                            8 * (int)min_of(place.unit, 4));
  bool is_masked = !is_true(operand(op, 3));
  Selection selection = is_masked ? begin_if(s, scalar_of(s, operand(op, 3))) : (Selection){};
  int each = (int)ceil_div(place.unit, 4);
  for (int first = 0; first < fields.count; first += each)
    store_unit(s, place, first / each, SLICE(fields, first, each));
  if (is_masked)
    end_if(s, &selection);
}
