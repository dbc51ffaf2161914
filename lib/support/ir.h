/* A thin layer over MLIR's C API, for reading IR: short names, op kinds, types and attributes. */
#pragma once

#include "support/arena.h"
#include "support/map.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/IR.h>

typedef MlirOperation Op;
typedef MlirValue Value;
typedef MlirType Type;
typedef MlirAttribute Attr;
typedef MlirBlock Block;
typedef MlirLocation Location;

typedef LIST(Op) Ops;
typedef LIST(Value) Values;
typedef LIST(Type) Types;
typedef LIST(Block) Blocks;
#define VALUES(...) LIST_OF(Values, Value, __VA_ARGS__)
#define TYPES(...) LIST_OF(Types, Type, __VA_ARGS__)

/* These take any MLIR handle. */
#define IS_NULL(handle) ((handle).ptr == nullptr)
#define SAME(a, b) ((a).ptr == (b).ptr)
#define NO_VALUE ((Value){nullptr})
#define NO_OP ((Op){nullptr})

typedef struct {
  Location at;
  char *message; /* from malloc */
} HeldError;

/* What one run of one pass works with. */
typedef struct {
  MlirContext mlir;
  Arena *arena;
  const struct Machine *machine;
  const char *options; /* "key=value key=value", or "" */
  bool failed;
  bool owns_mlir;  /* so it may turn its threading on */
  HeldError *held; /* if not NULL, the first error goes here and none is reported */
} Context;

/* Reports an error through MLIR's diagnostics, marks the pass failed and returns false. */
[[gnu::format(printf, 3, 4)]] bool fail(Context *cx, Location at, const char *pattern, ...);

/* The value of one of the pass's options, or NULL. */
const char *option_of(Context *cx, const char *key);

/* Ops */

typedef enum {
  OTHER_OP,
#define OP(kind, name, effect) kind,
#include "support/ops.def"
#undef OP
} OpKind;

/* NESTED ops have the effects of their regions. An op that the table lacks WRITES. */
typedef enum { ELEMENTWISE, PURE, READS, ALLOCATES, NESTED, WRITES, TERMINATOR } Effect;

OpKind kind_of(Op op); /* OTHER_OP for a null op too */
const char *kind_name(OpKind kind);
Effect effect_of(Op op);
const char *name_of(Op op);
bool has_prefix(Op op, const char *prefix);

static inline Location location_of(Op op) { return mlirOperationGetLocation(op); }
static inline int operand_count(Op op) { return (int)mlirOperationGetNumOperands(op); }
static inline Value operand(Op op, int i) { return mlirOperationGetOperand(op, i); }
static inline int result_count(Op op) { return (int)mlirOperationGetNumResults(op); }
static inline Value result(Op op, int i) { return mlirOperationGetResult(op, i); }
static inline int region_count(Op op) { return (int)mlirOperationGetNumRegions(op); }
static inline int argument_count(Block block) { return (int)mlirBlockGetNumArguments(block); }
static inline Value argument(Block block, int i) { return mlirBlockGetArgument(block, i); }
static inline Op terminator_of(Block block) { return mlirBlockGetTerminator(block); }
static inline Op parent_of(Op op) { return mlirOperationGetParentOperation(op); }
/* The first block of a region of `op`. Null if the region is empty. */
Block body_of(Op op, int region);
Blocks blocks_of(Arena *arena, Op op);
Block block_around(Block block);          /* the one that holds its op, or null */
bool is_within(Block inner, Block outer); /* or is that block */
Values operands_of(Arena *arena, Op op);
Values results_of(Arena *arena, Op op);
Values arguments_of(Arena *arena, Block block);
Values yielded_by(Arena *arena, Block block);

Op producer(Value value);                 /* null for a block's argument */
Op producer_if(Value value, OpKind kind); /* null unless it is of that kind */
Block block_of(Value value);              /* where it is defined */
Op enclosing(Op op, OpKind kind);         /* the nearest such ancestor, or null */
bool is_defined_in(Value value, Op op);   /* in a region of `op`, at any depth */
Values captures_of(Arena *arena, Op op);  /* what its regions use from outside, in order */
bool is_unused(Value value);
bool has_one_use(Value value);
/* The order differs between built and parsed IR, so no output may depend on it. */
Ops users_of(Arena *arena, Value value);
/* Every op of a kind under `root`, in program order, outer ones first. */
Ops collect(Arena *arena, Op root, OpKind kind);
Ops collect_all(Arena *arena, Op root);

static inline Op next_op(Op op) { return IS_NULL(op) ? op : mlirOperationGetNextInBlock(op); }
/* The body may erase `op`, or insert before it. */
#define EACH_OP(op, block)                                                                         \
  for (Op op = mlirBlockGetFirstOperation(block), op##_next = next_op(op); !IS_NULL(op);           \
       op = op##_next, op##_next = next_op(op))

/* Types */

constexpr int64_t DYNAMIC = INT64_MIN; /* MLIR's `?` */

static inline Type type_of(Value value) { return mlirValueGetType(value); }
Types types_of(Arena *arena, Values values);
Type index_type(Context *cx);
Type int_type(Context *cx, int bits);
Type float_type(Context *cx, int bits); /* f16, f32 or f64 */
Type vector_type(int64_t lanes, Type element);
Type tensor_type(Ints shape, Type element);
/* A scalar type is its own element type, has rank 0 and has one lane. */
Type element_of(Type type);
Type with_element(Type shaped, Type element);
int rank_of(Type type);
Ints dims_of(Arena *arena, Type type);
int64_t lanes_of(Type type);
static inline bool is_tensor(Type type) { return mlirTypeIsARankedTensor(type); }
static inline bool is_vector(Type type) { return mlirTypeIsAVector(type); }
static inline bool is_buffer(Type type) { return mlirTypeIsAMemRef(type); }
/* These ask about the element type. An index has 64 bits. */
bool is_float(Type type);
bool is_index(Type type);
bool is_bool(Type type);
int bits_of(Type type);
int bytes_of(Type type); /* in memory, where anything under 8 bits takes a byte */
const char *type_text(Arena *arena, Type type);

/* Attributes. The getters give a null, `otherwise`, NULL or an empty list for a missing one. */

Attr attr_of(Op op, const char *name);
/* An attribute of an argument or a result, or null. `list` is "arg_attrs" or "res_attrs". */
Attr parameter_attr(Op function, const char *list, int i, const char *name);
bool has_attr(Op op, const char *name);
int64_t int_of(Op op, const char *name, int64_t otherwise);
Ints ints_of(Arena *arena, Op op, const char *name);
const char *string_of(Arena *arena, Op op, const char *name);
Ints ints_in(Arena *arena, Attr dense_i64_array);
const char *string_in(Arena *arena, Attr string);
const char *attr_text(Arena *arena, Attr attr);
void set_attr(Op op, const char *name, Attr value);
void remove_attr(Op op, const char *name);

Attr int_attr(Context *cx, int64_t value);
Attr ints_attr(Context *cx, Ints values);
Attr string_attr(Context *cx, const char *text);
Attr unit_attr(Context *cx);
Attr parsed_attr(Context *cx, const char *text); /* for those that the C API cannot make */

/* `fastmath` flags, by MLIR's names. `fast` has them all. */
bool has_fastmath(Op op, const char *flag);
void add_fastmath(Context *cx, Op op, const char *flag);

/* The element of a scalar or splat `arith.constant`, or null. */
Attr constant_of(Value value);
bool match_int(Value value, int64_t *out); /* sign-extended, but an i1 gives 0 or 1 */
bool match_float(Value value, double *out);
bool is_true(Value value);

/* IRDL lets a variadic group hold only one type, so mixed values travel as a `tuple<>`, packed and
 * unpacked by `builtin.unrealized_conversion_cast`. A single value travels as itself. This gives
 * the values that went into an operand, or come out of a result (none, if nothing unpacks it). */
Values unpacked(Arena *arena, Value packed);

/* Maps from old values to new. A value that has no entry maps to itself. */
Value mapped(const Map *map, Value value);
Values all_mapped(const Map *map, Values values);
void map_value(Map *map, Value from, Value to);
void map_values(Map *map, Values from, Values to);
