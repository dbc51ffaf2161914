/* GLSL, HLSL and MSL, from each kernel's SPIR-V through SPIRV-Cross. A shader has one entry point,
 * so the file holds one for each kernel, and the macro KOPT_KERNEL picks among them. */
#include "target/source/source.h"
#include "target/source/text.h"
#include "target/spirv/spirv.h"

#include <spirv_cross/spirv_cross_c.h>
#include <string.h>

typedef struct {
  const char *name;
  spvc_backend backend;
  const char *heading; /* what must come before any other directive */
  spvc_compiler_option option;
  unsigned value;
} Language;

static const Language glsl = {"GLSL", SPVC_BACKEND_GLSL, "#version 450\n",
                              SPVC_COMPILER_OPTION_GLSL_VULKAN_SEMANTICS, true};
static const Language hlsl = {"HLSL", SPVC_BACKEND_HLSL, "", SPVC_COMPILER_OPTION_HLSL_SHADER_MODEL,
                              60};
static const Language msl = {"MSL", SPVC_BACKEND_MSL, "", SPVC_COMPILER_OPTION_MSL_VERSION,
                             SPVC_MAKE_MSL_VERSION(2, 3, 0)};

/* Metal has one list of buffers: the bindings keep their numbers, and the push constants follow. */
static bool number_metal_buffers(spvc_compiler compiler, spvc_compiler_options options,
                                 unsigned bindings) {
  spvc_msl_resource_binding pushed;
  spvc_msl_resource_binding_init(&pushed);
  pushed.stage = SpvExecutionModelGLCompute;
  pushed.desc_set = SPVC_MSL_PUSH_CONSTANT_DESC_SET;
  pushed.binding = SPVC_MSL_PUSH_CONSTANT_BINDING;
  pushed.msl_buffer = bindings;
  return !spvc_compiler_msl_add_resource_binding(compiler, &pushed) &&
         !spvc_compiler_options_set_bool(
             options, SPVC_COMPILER_OPTION_MSL_ENABLE_DECORATION_BINDING, SPVC_TRUE);
}

/* NULL on failure. The text belongs to `context`. */
static const char *translate(spvc_context context, const Language *language, Kernel kernel,
                             Bytes spirv) {
  spvc_parsed_ir parsed = nullptr;
  spvc_compiler compiler = nullptr;
  spvc_compiler_options options = nullptr;
  if (spvc_context_parse_spirv(context, (const SpvId *)spirv.data, spirv.size / 4, &parsed) ||
      spvc_context_create_compiler(context, language->backend, parsed,
                                   SPVC_CAPTURE_MODE_TAKE_OWNERSHIP, &compiler) ||
      spvc_compiler_create_compiler_options(compiler, &options) ||
      spvc_compiler_options_set_uint(options, language->option, language->value))
    return nullptr;
  if (language == &msl && !number_metal_buffers(compiler, options, (unsigned)bindings_of(kernel)))
    return nullptr;
  const char *source = nullptr;
  if (spvc_compiler_install_compiler_options(compiler, options) ||
      spvc_compiler_compile(compiler, &source))
    return nullptr;
  return source;
}

static bool append_kernel(Context *cx, Text *text, const Language *language, Kernel kernel,
                          Op shader) {
  Bytes spirv;
  spvc_context context = nullptr;
  if (!serialize_spirv(cx, LIST_OF(Ops, Op, shader), location_of(shader), &spirv))
    return false;
  if (spvc_context_create(&context))
    return fail(cx, location_of(shader), "out of memory");
  const char *source = translate(context, language, kernel, spirv);
  if (source)
    append(text, "%s", source + strlen(language->heading));
  else
    fail(cx, location_of(shader), "SPIRV-Cross cannot write this kernel in %s: %s", language->name,
         spvc_context_get_last_error_string(context));
  spvc_context_destroy(context);
  return !cx->failed;
}

static bool emit_language(Context *cx, Op module, const Language *language, Bytes *out) {
  Ops shaders = spirv_modules(cx, module);
  if (shaders.count == 0)
    return fail(cx, location_of(module), "there are no Vulkan kernels to write in %s",
                language->name);
  Text text = {.arena = cx->arena};
  append(&text, "%s#ifndef KOPT_KERNEL\n#define KOPT_KERNEL 0\n#endif\n", language->heading);
  EACH (kernel, kernels_of(cx, module)) {
    append(&text, "\n#if KOPT_KERNEL == %d\n// %s\n", INDEX(kernel), kernel.name);
    if (!append_kernel(cx, &text, language, kernel, shaders.at[INDEX(kernel)]))
      return false;
    append(&text, "#endif\n");
  }
  *out = bytes_of_text(&text);
  return true;
}

bool emit_glsl(Context *cx, Op module, Bytes *out) { return emit_language(cx, module, &glsl, out); }
bool emit_hlsl(Context *cx, Op module, Bytes *out) { return emit_language(cx, module, &hlsl, out); }
bool emit_msl(Context *cx, Op module, Bytes *out) { return emit_language(cx, module, &msl, out); }
