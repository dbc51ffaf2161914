/* --emit=header: for each function, two inline C functions over plain pointers, which describe
 * their arguments as DLPack tensors and hand them to the runtime. A tensor with dynamic extents
 * comes with its shape, and a strided one with its strides. For `(tensor<?xf32>, f32) ->
 * tensor<4xf32>`:
 *
 *   bool f_sizes(const int64_t argument0_shape[1], float argument1, size_t *workspace_bytes, ...)
 *   bool f_call(KoptInstance *, const float *argument0, const int64_t argument0_shape[1],
 *               float argument1, float *result0, const KoptCallOptions *, KoptError *)
 *
 * Names from the program appear only as identifiers, so they cannot break out of the text. */
#include "target/object/codegen.h"

#include <inttypes.h>
#include <string.h>

typedef LIST(const char *) Strings;

typedef struct {
  Arena *arena;
  bool sizes_only;
  Strings parameters, statements;
} Wrapper;

#define ADD(w, list, ...) PUSH((w)->arena, (w)->list, format((w)->arena, __VA_ARGS__))

static const char *joined(Arena *arena, Strings parts, const char *separator) {
  size_t size = 1;
  EACH (part, parts)
    size += strlen(part) + strlen(separator);
  char *text = NEW(arena, char, size), *end = text;
  EACH (part, parts)
    end = stpcpy(stpcpy(end, INDEX(part) ? separator : ""), part);
  return text;
}

/* Floats that C lacks travel as their bits. */
static const char *c_type(Arena *arena, DLDataType dtype) {
  if (dtype.code == KOPT_DL_BOOL)
    return "bool";
  if (dtype.code == kDLFloat && dtype.bits >= 32)
    return dtype.bits == 32 ? "float" : "double";
  return format(arena, "%sint%d_t", dtype.code == kDLInt ? "" : "u", dtype.bits);
}

static bool is_dynamic(const KoptParameter *p) {
  return ints_find((Ints){(int64_t *)p->shape, p->rank, 0}, KOPT_DYNAMIC) >= 0;
}

static const char *extents(Arena *arena, const KoptParameter *p) {
  Strings all = {};
  for (int axis = 0; axis < p->rank; axis++)
    PUSH(arena, all,
         p->shape[axis] == KOPT_DYNAMIC ? "?" : format(arena, "%" PRId64, p->shape[axis]));
  return joined(arena, all, ", ");
}

/* Adds the tensor's parameters, and returns the expression of its DLTensor. */
static const char *pass_tensor(Wrapper *w, const KoptParameter *p, bool is_result, int i) {
  Arena *arena = w->arena;
  const char *kind = is_result ? "result" : "argument", *name = format(arena, "%s%d", kind, i);
  const char *type = c_type(arena, p->dtype), *access = is_result ? "" : "const ";
  const char *data = "NULL", *shape = "NULL", *strides = "NULL", *device = "device";
  if (p->scalar && !is_result) {
    ADD(w, parameters, "%s %s /* %s */", type, name, p->element);
    data = format(arena, "&%s", name);
    device = "host";
  } else if (!w->sizes_only) {
    ADD(w, parameters, "%s%s *%s /* %s[%s] */", access, type, name, p->element, extents(arena, p));
    data = name;
  }
  if (p->rank > 0)
    shape = format(arena, "%s_shape", name);
  if (is_dynamic(p))
    ADD(w, parameters, "%sint64_t %s[%d]", access, shape, p->rank);
  else if (p->rank > 0)
    ADD(w, statements, "int64_t %s[] = {%s};", shape, extents(arena, p));
  if (p->strided && p->rank > 0 && !w->sizes_only) {
    strides = format(arena, "%s_strides", name);
    ADD(w, parameters, "const int64_t %s[%d]", strides, p->rank);
  }
  return format(arena, "kopt_tensor(&signature->%ss[%d], %s, %s, %s, %s)", kind, i,
                w->sizes_only ? "host" : device, data, shape, strides);
}

static const char *pass_tensors(Wrapper *w, const KoptParameter *all, int count, bool are_results) {
  const char *name = are_results ? "results" : "arguments";
  Strings tensors = {};
  for (int i = 0; i < count; i++)
    PUSH(w->arena, tensors, pass_tensor(w, &all[i], are_results, i));
  if (count > 0)
    ADD(w, statements, "DLTensor %s[] = {\n      %s};", name,
        joined(w->arena, tensors, ",\n      "));
  return format(w->arena, "%s, %d", count ? name : "NULL", count);
}

static const char *wrapper(Arena *arena, const char *name, const char *artifact, int number,
                           KoptSignature signature, bool sizes_only) {
  Wrapper *w = &(Wrapper){.arena = arena, .sizes_only = sizes_only};
  ADD(w, statements, "const KoptSignature *signature = kopt_artifact_signature(&%s, %d);", artifact,
      number);
  ADD(w, statements, "DLDevice host = {kDLCPU, 0}%s;",
      sizes_only ? "" : ", device = kopt_instance_device(instance)");
  ADD(w, statements, "(void)signature, (void)host%s;", sizes_only ? "" : ", (void)device");
  if (!sizes_only)
    ADD(w, parameters, "KoptInstance *instance");
  const char *arguments = pass_tensors(w, signature.arguments, signature.argument_count, false);
  const char *results = pass_tensors(w, signature.results, signature.result_count, true);
  ADD(w, parameters, "%s",
      sizes_only ? "size_t *workspace_bytes" : "const KoptCallOptions *options");
  ADD(w, parameters, "KoptError *error");
  if (sizes_only)
    ADD(w, statements, "return kopt_artifact_sizes(&%s, %d, %s, %s, workspace_bytes, error);",
        artifact, number, arguments, results);
  else
    ADD(w, statements, "return kopt_call(instance, %d, %s, %s, options, error);", number, arguments,
        results);
  return format(arena, "static inline bool %s(\n    %s) {\n  %s\n}\n", name,
                joined(arena, w->parameters, ",\n    "), joined(arena, w->statements, "\n  "));
}

bool emit_header(Context *cx, Op module, Bytes *out) {
  Arena *arena = cx->arena;
  const char *artifact = artifact_symbol(cx, module);
  Constants constants = constants_of(cx, module);
  Strings parts = {};
  PUSH(arena, parts,
       format(arena,
              "/* Written by kopt for %s. Link its object file, and kopt's runtime. */\n"
              "#pragma once\n\n#include <kopt/runtime.h>\n\n"
              "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
              "/* For kopt_instance_create%s. */\nextern const KoptArtifact %s;\n",
              cx->machine->name, are_embedded(&constants) ? "" : ", with its file of constants",
              artifact));
  Map names = {.arena = arena};
  EACH (function, functions_of(cx, module)) {
    const char *source = function.signature.name, *call = c_name(cx, module, source, "call");
    const char **owner = (const char **)map_slot(&names, call, strlen(call));
    if (*owner)
      return fail(cx, location_of(module), "@%s and @%s would both be %s in C", *owner, source,
                  call);
    *owner = source;
    PUSH(arena, parts,
         wrapper(arena, c_name(cx, module, source, "sizes"), artifact, INDEX(function),
                 function.signature, true));
    PUSH(arena, parts, wrapper(arena, call, artifact, INDEX(function), function.signature, false));
  }
  PUSH(arena, parts, "#ifdef __cplusplus\n}\n#endif\n");
  const char *text = joined(arena, parts, "\n");
  *out = (Bytes){text, strlen(text)};
  return !cx->failed;
}
