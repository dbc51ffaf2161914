/* Translating the final form to the llvm dialect, op by op, into a new function. `arith`, `math`,
 * `vector` and `scf` are the same for the host, for CPU kernels and for CUDA kernels; each of those
 * adds its own ops. This is several times quicker than upstream's conversions.
 *
 * A buffer becomes a pointer, and `index` becomes i64. A float under 32 bits travels as an integer
 * and is a float only for an op that computes with it, so that LLVM never widens what is merely
 * moved. */
#pragma once

#include "kloop/kloop.h"
#include "target/tables.h"

typedef struct Lowering Lowering;
struct Lowering {
  Context *cx;
  bool (*lower_own)(Lowering *l, Op op); /* tried first; false for an op that is not its own */
  Builder b;                             /* at the end of the block being filled */
  Op function;
  Map values; /* old to new */
  Map flags;  /* from arith's attributes to llvm's, and to ops that have them */
};

#define NO_TYPE ((Type){nullptr})
#define NO_ATTRS ((NamedAttrs){})
#define NO_VALUES ((Values){})

/* Types */

enum { GENERIC_SPACE = 0, GLOBAL_SPACE = 1, SHARED_SPACE = 3 };
Type pointer_type(Context *cx, int space);
Type lowered_type(Context *cx, Type type); /* of a scalar or a vector */
Attr i32_attr(Context *cx, int64_t value);
Attr i32s_attr(Context *cx, Ints values);
Attr symbol_attr(Context *cx, const char *name);
void load_dialect(Context *cx, const char *name);

/* Functions */

/* Adds an `llvm.func` with no body to the module. */
Op declare_function(Builder *module, const char *name, Types parameters, Type result);
/* Adds one with no result, and starts to fill it. Returns its arguments. */
Values begin_function(Lowering *l, Op before, const char *name, Types parameters);
/* For code that runs once: LLVM then takes its quickest route. */
void skip_optimization(Lowering *l);
/* The parameters of a kernel's function, with buffers as pointers into `space`. */
Types kernel_parameters(Context *cx, Op function, int space);
/* Binds them to the last of the new function's arguments, and says which have no aliases. */
void bind_parameters(Lowering *l, Op function, Kernel kernel);

/* Ops. Those that have no result return NO_VALUE. */

Value llvm_op(Lowering *l, const char *name, Values operands, Type type, NamedAttrs attrs);
Value llvm_binary(Lowering *l, const char *name, Value x, Value y);
Value llvm_cast(Lowering *l, const char *name, Value x, Type to); /* `x` if it has that type */
Value llvm_resize(Lowering *l, Value x, Type to, bool is_signed);
Value llvm_int(Lowering *l, Type type, int64_t value); /* a splat, for a vector */
Value llvm_i32(Lowering *l, int64_t value);
Value llvm_i64(Lowering *l, int64_t value);
Value llvm_zero(Lowering *l, Type type);
Value llvm_poison(Lowering *l, Type type);
Value llvm_compare(Lowering *l, IntPredicate predicate, Value x, Value y);
Value llvm_select(Lowering *l, Value condition, Value if_true, Value if_false);
Value llvm_lane(Lowering *l, Value vector, Value lane);
Value llvm_with_lane(Lowering *l, Value vector, Value lane, Value element);
Value llvm_splat(Lowering *l, Value x,
                 int64_t lanes); /* a vector of that length is left as it is */
Value llvm_vector(Lowering *l, Values scalars);
Value llvm_call(Lowering *l, const char *callee, Values arguments, Type type);
Value llvm_intrinsic(Lowering *l, const char *name, Values arguments, Type type);

/* Memory. An address is a vector where the offset is one. */

Value llvm_address(Lowering *l, Value base, Value offset, Type element);
Value llvm_byte_address(Lowering *l, Value base, int64_t bytes);
/* `hint` is a unit attribute of the op, or NULL. */
Value llvm_load(Lowering *l, Value address, Type type, int64_t align, const char *hint);
void llvm_store(Lowering *l, Value value, Value address, int64_t align, const char *hint);
Value stack_slot(Lowering *l, Type type, int64_t count);
/* A scalar as a kernel's argument word, and back. */
Value to_word(Lowering *l, Value scalar);
Value from_word(Lowering *l, Value word, Type type);

/* A `kvector.load` or `store`, in new values. */
typedef struct {
  Type type;
  Value value; /* that is stored, or null */
  Value address;
  Value mask; /* null if it is always true */
  int64_t align;
} LoweredAccess;
LoweredAccess lower_access(Lowering *l, Op op);
Value lower_address(Lowering *l, Value buffer, Value offset);

/* Control flow */

Block llvm_block(Lowering *l, Types arguments); /* right after the current one */
void llvm_branch(Lowering *l, Block to, Values arguments);
void llvm_branch_if(Lowering *l, Value condition, Block then, Values then_arguments,
                    Block otherwise, Values otherwise_arguments);
void llvm_return(Lowering *l);

/* The old code */

static inline Value lowered(Lowering *l, Op op, int i) {
  return mapped(&l->values, operand(op, i));
}
static inline void bind(Lowering *l, Op op, Value value) {
  map_value(&l->values, result(op, 0), value);
}
/* Lowers a block's ops, and returns the new values of its terminator's operands. */
Values lower_ops(Lowering *l, Block block);
/* False for an op that is not `arith`, `math` or `vector`. */
bool lower_arithmetic(Lowering *l, Op op);
/* False for an op that target/ptx.h does not have. */
bool lower_ptx(Lowering *l, Op op);
/* An `extf` or a `truncf`, for NVIDIA. Null unless it is one of bf16 that gains from that. */
Value lower_bfloat(Lowering *l, Op op);
Value inline_assembly(Lowering *l, const char *text, const char *constraints, Values operands,
                      Type type);
/* A CUDA kernel that overlaps the one before it begins with the first, and must do the second. */
void overlap_launches(Lowering *l, Block body, Kernel kernel);
void wait_for_last_kernel(Lowering *l);
enum { NO_SIGNED_WRAP = 1, NO_UNSIGNED_WRAP = 2 };
int overflow_flags(Lowering *l, Op op);
