/* `--emit=cuda`: the kernels of the final form as CUDA C++, with the names, parameters and launch
 * conventions of their PTX. This file writes statements and functions.
 *
 *   %v = "kvector.load"(%in, %at, %mask) : (memref<?xf32>, i32, i1) -> vector<4xf32>
 *   const Vec<float, 4> v7 = v6 ? load<Vec<float, 4>>(&buffer0[i32(v5)]) : Vec<float, 4>{};
 */
#include "target/source/cuda.h"

#include "machine/machine.h"
#include "runtime/artifact.h"
#include "target/ptx.h"
#include "target/source/source.h"

static void print_block(Printer *p, Block block);

static const char *whole(Printer *p, Value value) { return spelling_of(p, value).whole; }

/* Control flow */

static void declare_all(Printer *p, Values variables, const Value *initial) {
  EACH (variable, variables) {
    const char *start =
        initial ? format(p->arena, " = %s", whole(p, initial[INDEX(variable)])) : "";
    LINE(p, "%s %s%s;", c_type(p, type_of(variable)), name_value(p, variable, "state"), start);
  }
}

static void share_names(Printer *p, Values values, Values variables) {
  EACH (value, values)
    map_put(&p->spellings, value.ptr, map_get(&p->spellings, variables.at[INDEX(value)].ptr));
}

/* All at once: a value that is itself a variable is copied before any is assigned. */
static void assign_all(Printer *p, Values variables, const Value *values) {
  if (p->cx->failed)
    return;
  const char **texts = NEW(p->arena, const char *, variables.count);
  EACH (variable, variables) {
    Value value = values[INDEX(variable)];
    const char *text = whole(p, value);
    if (variables.count > 1 && IS_NULL(producer(value)) && text != whole(p, variable)) {
      const char *copy = format(p->arena, "v%d", p->names++);
      LINE(p, "const auto %s = %s;", copy, text);
      text = copy;
    }
    texts[INDEX(variable)] = text;
  }
  EACH (variable, variables)
    if (texts[INDEX(variable)] != whole(p, variable))
      LINE(p, "%s = %s;", whole(p, variable), texts[INDEX(variable)]);
}

static void print_region(Printer *p, Block block, Values variables) {
  p->depth++;
  print_block(p, block);
  assign_all(p, variables, yielded_by(p->arena, block).at);
  p->depth--;
}

static void print_if(Printer *p, Op op) {
  Values results = results_of(p->arena, op);
  declare_all(p, results, nullptr);
  write_line(p, expand_pattern(p, op, "if (@0) {"));
  print_region(p, body_of(op, 0), results);
  if (!IS_NULL(body_of(op, 1))) {
    write_line(p, "} else {");
    print_region(p, body_of(op, 1), results);
  }
  write_line(p, "}");
}

static void print_for(Printer *p, Op op) {
  Values arguments = arguments_of(p->arena, body_of(op, 0));
  Values results = results_of(p->arena, op);
  declare_all(p, results, operands_of(p->arena, op).at + 3);
  share_names(p, SLICE(arguments, 1, results.count), results);
  const char *counter = name_value(p, arguments.at[0], "step");
  const char *test = has_attr(op, "unsignedCmp") ? format(p->arena, "%s < $1", counter)
                                                 : format(p->arena, "i$B(%s) < #1", counter);
  write_line(
      p, expand_pattern(
             p, op, format(p->arena, "for (u$B %s = $0; %s; %s += $2) {", counter, test, counter)));
  print_region(p, body_of(op, 0), results);
  write_line(p, "}");
}

static void print_while(Printer *p, Op op) {
  Block test = body_of(op, 0);
  Values carried = arguments_of(p->arena, test);
  Values results = results_of(p->arena, op);
  declare_all(p, carried, operands_of(p->arena, op).at);
  declare_all(p, results, nullptr);
  share_names(p, arguments_of(p->arena, body_of(op, 1)), results);
  write_line(p, "while (true) {");
  p->depth++;
  print_block(p, test);
  assign_all(p, results, yielded_by(p->arena, test).at + 1);
  if (!p->cx->failed)
    write_line(p, expand_pattern(p, terminator_of(test), "if (!@0) break;"));
  p->depth--;
  print_region(p, body_of(op, 1), carried);
  write_line(p, "}");
}

/* Memory */

static bool is_plain_access(Type value, Value buffer) {
  return SAME(value, element_of(type_of(buffer)));
}

static void print_load(Printer *p, Op op) {
  const char *read =
      is_plain_access(type_of(result(op, 0)), operand(op, 0)) ? "@0[#1]" : "load<@T>(&@0[#1])";
  if (has_attr(op, "rank"))
    read = format(p->arena, "*in_block(&@0[#1], %d)", (int)int_of(op, "rank", 0));
  if (!is_true(operand(op, 2)))
    read = format(p->arena, "@2 ? %s : @T{}", read);
  define_whole(p, result(op, 0), expand_pattern(p, op, read), false);
}

static void print_store(Printer *p, Op op) {
  const char *write = is_plain_access(type_of(operand(op, 0)), operand(op, 1))
                          ? "@1[#2] = @0;"
                          : "store(&@1[#2], @0);";
  if (!is_true(operand(op, 3)))
    write = format(p->arena, "if (@3) %s", write);
  write_line(p, expand_pattern(p, op, write));
}

static void print_local(Printer *p, Op op) {
  Type type = type_of(result(op, 0));
  const char *element = c_type(p, element_of(type));
  LINE(p, "%s *%s = reinterpret_cast<%s *>(shared + %d);", element,
       name_value(p, result(op, 0), "local"), element, (int)place_local(op, &p->local_bytes));
}

static void add_registers(Printer *p, Text *list, const char *use, Value value) {
  Type type = type_of(value);
  const char *letter = ptx_constraint(type);
  if (!is_vector(type))
    append(list, ", \"%s%s\"(u32(%s))", use, letter, whole(p, value));
  for (int i = 0; is_vector(type) && i < lanes_of(type); i++)
    append(list, ", \"%s%s\"(%s[%d])", use, letter, whole(p, value), i);
}

static void add_address(Printer *p, Text *list, PtxInput input) {
  const char *offset =
      IS_NULL(input.offset)
          ? "0"
          : format(p->arena, "i%d(%s)", bits_of(type_of(input.offset)), whole(p, input.offset));
  append(list, ", \"l\"(__cvta_generic_to_%s(&%s[%s]))",
         IS_NULL(mlirMemRefTypeGetMemorySpace(type_of(input.value))) ? "global" : "shared",
         whole(p, input.value), offset);
}

static bool print_ptx(Printer *p, Op op) {
  Ptx ptx = ptx_of(p->arena, op);
  if (!ptx.text)
    return false;
  Text text = {.arena = p->arena}, outputs = text, inputs = text;
  for (const char *c = ptx.text; *c; c++)
    append_string(&text, *c == '%'    ? "%%"
                         : *c == '$'  ? "%"
                         : *c == '\n' ? "\\n\"\n        \""
                                      : (char[]){*c, 0});
  declare_all(p, results_of(p->arena, op), ptx.starts.count ? ptx.starts.at : nullptr);
  EACH (value, results_of(p->arena, op))
    add_registers(p, &outputs, ptx.starts.count ? "+" : "=", value);
  EACH (input, ptx.inputs)
    if (IS_NULL(input.value))
      append(&inputs, ", \"l\"(&map%d)", (int)int_of(op, "map", 0));
    else if (is_buffer(type_of(input.value)))
      add_address(p, &inputs, input);
    else
      add_registers(p, &inputs, "", input.value);
  LINE(p, "asm volatile(\"%s\" :%s :%s : \"memory\");", bytes_of_text(&text).data,
       bytes_of_text(&outputs).data + (result_count(op) > 0),
       bytes_of_text(&inputs).data + (ptx.inputs.count > 0));
  return true;
}

/* Lanes */

static const char *position_of(Printer *p, Op op, int dynamic_operand) {
  if (operand_count(op) > dynamic_operand)
    return whole(p, operand(op, dynamic_operand));
  return format(p->arena, "%d", (int)max_of(ints_of(p->arena, op, "static_position").at[0], 0));
}

static const char *gathered_lanes(Printer *p, Op op) {
  Text list = {.arena = p->arena};
  if (kind_of(op) == VECTOR_FROM_ELEMENTS)
    EACH (x, operands_of(p->arena, op))
      append(&list, ", %s", whole(p, x));
  int64_t first_count = lanes_of(type_of(operand(op, 0)));
  EACH (lane, ints_of(p->arena, op, "mask"))
    append(&list, ", %s[%d]", whole(p, operand(op, lane >= first_count)),
           (int)(lane >= first_count ? lane - first_count : max_of(lane, 0)));
  return format(p->arena, "{%s}", bytes_of_text(&list).data + 2);
}

/* Ops that are one expression or statement. NULL for the rest. */
static const char *pattern_for(Printer *p, Op op) {
  switch (kind_of(op)) {
  case KVECTOR_BARRIER:
    return has_attr(op, "cluster") ? "sync_cluster();" : "__syncthreads();";
  case KVECTOR_PREFETCH:
    return "prefetch(&@0[#1]);";
  case KVECTOR_SHUFFLE:
    return "shuffle(@0, @1)";
  case VECTOR_BITCAST:
    return "bit_cast<@T>(@0)";
  case VECTOR_EXTRACT:
    return format(p->arena, "@0[%s]", position_of(p, op, 1));
  case VECTOR_INSERT:
    return format(p->arena, "with_lane(@1, %s, $T(@0))", position_of(p, op, 2));
  case VECTOR_FROM_ELEMENTS:
  case VECTOR_SHUFFLE:
    return gathered_lanes(p, op);
  default:
    return nullptr;
  }
}

static bool print_simple_op(Printer *p, Op op) {
  const char *pattern = pattern_for(p, op);
  if (!pattern)
    return print_elementwise(p, op);
  const char *text = expand_pattern(p, op, pattern);
  if (result_count(op))
    define_whole(p, result(op, 0), text, effect_of(op) == PURE);
  else
    write_line(p, text);
  return true;
}

static void print_op(Printer *p, Op op) {
  switch (kind_of(op)) {
  case ARITH_CONSTANT:
    print_constant(p, op);
    break;
  case SCF_FOR:
    print_for(p, op);
    break;
  case SCF_IF:
    print_if(p, op);
    break;
  case SCF_WHILE:
    print_while(p, op);
    break;
  case VECTOR_BROADCAST:
    print_broadcast(p, op);
    break;
  case KVECTOR_LOAD:
    print_load(p, op);
    break;
  case KVECTOR_LOCAL:
    print_local(p, op);
    break;
  case KVECTOR_STORE:
    print_store(p, op);
    break;
  default:
    if (!print_ptx(p, op) && !print_simple_op(p, op))
      fail(p->cx, location_of(op), "this '%s' is not in the final form for CUDA", name_of(op));
  }
}

static void print_block(Printer *p, Block block) {
  EACH_OP (op, block)
    if (!p->cx->failed && !IS_NULL(op_next))
      print_op(p, op);
}

/* Kernels */

static const char *parameter(Printer *p, Kernel kernel, int position, Value value) {
  const char *type = c_type(p, element_of(type_of(value)));
  if (position >= kernel.buffer_count)
    return format(p->arena, "%s %s", type, name_value(p, value, "scalar"));
  return format(p->arena, "%s%s *%s%s", ints_find(kernel.written, position) < 0 ? "const " : "",
                type, ints_find(kernel.aliased, position) < 0 ? "__restrict__ " : "",
                name_value(p, value, "buffer"));
}

static void print_kernel(Printer *p, Kernel kernel, Op function) {
  Block body = body_of(function, 0);
  p->names = 0;
  p->local_bytes = 0;
  append(&p->text, "\n// Blocks of %d threads, with %d bytes of dynamic shared memory.\n",
         kernel.threads, kernel.local_bytes);
  int members = (int)cluster_of(p->arena, function);
  const char *cluster = members > 1 ? format(p->arena, "__cluster_dims__(%d, 1, 1) ", members) : "";
  int resident = (int)int_of(function, "kopt.resident",
                             collect(p->arena, function, KVECTOR_REGISTERS).count > 0);
  append(&p->text, "extern \"C\" __global__ void %s__launch_bounds__(%d%s) %s(", cluster,
         kernel.threads, resident > 0 ? format(p->arena, ", %d", resident) : "", kernel.name);
  for (int at = 0; at < kernel.maps.count; at += TILE_MAP_FIELDS) {
    append(&p->text, "\n    const __grid_constant__ TileMap map%d, //", at / TILE_MAP_FIELDS);
    EACH (field, SLICE(kernel.maps, at, TILE_MAP_FIELDS))
      append(&p->text, " %lld", (long long)field);
  }
  for (int i = 0; i < kernel.buffer_count + kernel.scalar_count; i++)
    append(&p->text, "%s\n    %s", i ? "," : "",
           parameter(p, kernel, i, argument(body, KERNEL_FIRST_PARAMETER + i)));
  append(&p->text, ") {\n");
  p->depth = 1;
  if (kernel.local_bytes)
    LINE(p, "extern __shared__ __align__(%d) u8 shared[];", SHARED_ALIGNMENT);
  spell_whole(p, argument(body, 0), "blockIdx.x", false);
  spell_whole(p, argument(body, 1), "threadIdx.x", false);
  print_block(p, body);
  append(&p->text, "}\n");
}

static bool print_module(Context *cx, Op module, Bytes *out) {
  Printer p = {.cx = cx, .arena = cx->arena, .text.arena = cx->arena, .spellings.arena = cx->arena};
  Kernels kernels = kernels_of(cx, module);
  EACH (function, kernel_functions(cx, module))
    print_kernel(&p, kernels.at[INDEX(function)], function);
  const char *code = bytes_of_text(&p.text).data;
  Text file = {.arena = cx->arena};
  append(&file, "// Generated by kopt for %s.\n\n", cx->machine->name);
  append_helpers(&file, code);
  append_string(&file, code);
  *out = bytes_of_text(&file);
  return !cx->failed;
}

bool emit_cuda(Context *cx, Op module, Bytes *out) {
  return emit_from_outlined(cx, module, BACKEND_NVVM, print_module, out);
}
