/* One kernel on its way into the `spirv` dialect.
 *
 * GPUs compute on 32-bit scalars, so that is how values are held: a vector is a list of scalars, an
 * `i1` is a bool, `f32` and `f64` are themselves, and anything else is its bits, zero-extended to
 * 32 or 64. Only memory accesses are wider or narrower than that. */
#pragma once

#include "machine/machine.h"
#include "runtime/vulkan_traits.h"
#include "support/builder.h"

typedef struct {
  Context *cx;
  Arena *arena;
  const char *name;
  Op module, function;
  Builder b;     /* where the next instruction goes */
  Block prelude; /* of the function: variables, constants and addresses */
  Type word, boolean;
  Value hidden_zero;     /* a word that the driver cannot know to be zero */
  bool has_memory_model; /* Vulkan's own, which cooperative matrices need */
  uint32_t features;     /* a bit for each VulkanFeature in use */
  int memory_count;
  int local_bytes, local_bytes_placed;
  LIST(Attr) interface; /* the global variables that the entry point lists */
  Map scalars;          /* from a value of the kernel to its Values */
  Map memories;         /* from a buffer to its Memory */
  Map made;             /* constants by their attribute, and addresses by their symbol */
  Map spelled;          /* types and attributes by their text */
} Shader;

/* shader.c */

void begin_shader(Shader *s, Builder *b, const char *name);
void finish_shader(Shader *s, int threads);
/* Refuses, by Vulkan's name for the feature, what the machine lacks. */
void need(Shader *s, VulkanFeature feature);
bool uses(const Shader *s, VulkanFeature feature);
bool can_use(const Shader *s, VulkanFeature feature);

/* The C API has no constructors for the dialect's types and attributes, only their spelling. */
Type spirv_type(Shader *s, const char *text);
Attr spirv_attr(Shader *s, const char *text);
Attr word_attr(Shader *s, int64_t value);

Type held_type(Shader *s, Type type); /* of each scalar of a value of that type */
Values scalars_of(Shader *s, Value value);
static inline Value scalar_of(Shader *s, Value value) { return scalars_of(s, value).at[0]; }
void define(Shader *s, Value value, Values scalars);

Value instruction(Shader *s, const char *name, Type type, Values operands, NamedAttrs attrs);
#define EMIT(s, name, type, ...)                                                                   \
  instruction(s, "spirv." name, type, VALUES(__VA_ARGS__), (NamedAttrs){})

Value literal(Shader *s, Attr value);
Value integer(Shader *s, Type type, uint64_t value);
static inline Value word(Shader *s, uint64_t value) { return integer(s, s->word, value); }
Value member(Shader *s, Value composite, int index, Type type);

typedef struct {
  Value pointer;
  Type type;
} Variable;

Variable new_variable(Shader *s, Type type);
Value read_from(Shader *s, Variable variable);
void write_to(Shader *s, Variable variable, Value value);
/* The address of a global variable, which is declared on first use. */
Value global(Shader *s, const char *suffix, const char *pointee, const char *storage,
             NamedAttrs attrs);
Variable element_at(Shader *s, Value base, Values indices, Type type, const char *storage);
Value built_in(Shader *s, const char *name, Type type);

/* control.c */

typedef struct {
  Builder outside;
  Block otherwise, merge;
} Selection;

typedef struct {
  Builder outside;
  Block blocks[6];
} Loop;

void branch(Builder *b, Block to);
Selection begin_if(Shader *s, Value condition);
void end_if(Shader *s, Selection *selection);
/* What is emitted between the first two computes the condition, before each trip. */
Loop begin_loop(Shader *s);
void begin_body(Shader *s, Loop *loop, Value condition);
void end_loop(Shader *s, Loop *loop);
void lower_if(Shader *s, Op op);
void lower_for(Shader *s, Op op);
void lower_while(Shader *s, Op op);

/* bits.c */

/* Cuts scalars of `element`, `bits` apart, into fields of `field_bits` (at most 32), and back. */
Values to_fields(Shader *s, Values scalars, Type element, int bits, int field_bits);
Values from_fields(Shader *s, Values fields, int field_bits, Type element, int bits);
Value cast_to(Shader *s, Value x, Type type);
Value low_bits(Shader *s, Value x, int bits);
Value as_integer(Shader *s, Value scalar);               /* its bits */
Value from_integer(Shader *s, Value bits, Type element); /* any above the element's are dropped */

/* arithmetic.c */

typedef enum { UNSIGNED, SIGNED } Sign;

Value high_product(Shader *s, Values factors, Sign sign);
/* A float instruction that the driver may not rewrite. */
Value precisely(Shader *s, const char *name, Values operands);
Value real(Shader *s, Type type, double value);
/* False if it is not an op that SPIR-V has. */
bool lower_elementwise(Shader *s, Op op);
void lower_constant(Shader *s, Op op);

/* conversions.c */

/* `arith.extf` or `truncf`. False unless it is between f32 and f16 or f64. */
bool lower_float_cast(Shader *s, Op op);

/* pairs.c */

void split_wide_integers(Shader *s);

/* memory.c */

/* An aliased buffer may share its memory with another. */
void declare_buffer(Shader *s, Value buffer, int binding, bool is_aliased);
void lower_local(Shader *s, Op op);
void lower_load(Shader *s, Op op);
void lower_store(Shader *s, Op op);

/* A pointer to the local memory that operands `first` and `first + 1` name, and a stride of so many
 * elements in the pointer's units. */
Values rows_at(Shader *s, Op op, int first, int64_t stride);
/* What an access to local memory must say for barriers to order it. Null if nothing. */
Attr shared_access(Shader *s);

/* matrices.c */

bool lower_matrix_op(Shader *s, Op op); /* false for any other */

/* lower.c */

void lower_block(Shader *s, Block block); /* but for its terminator */
