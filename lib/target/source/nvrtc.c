/* `--emit=cubin`: the CUDA C++ of the kernels, compiled by NVRTC. NVRTC is part of the CUDA
 * toolkit, which nothing else in kopt needs, so it is opened only here. */
#include "target/source/source.h"

#include <dlfcn.h>
#include <stdlib.h>

typedef struct {
  int (*create)(void **program, const char *source, const char *name, int header_count,
                const char *const *headers, const char *const *header_names);
  int (*compile)(void *program, int option_count, const char *const *options);
  int (*log_size)(void *program, size_t *size);
  int (*log)(void *program, char *log);
  int (*cubin_size)(void *program, size_t *size);
  int (*cubin)(void *program, char *cubin);
  int (*destroy)(void **program);
  const char *(*describe)(int result);
} Nvrtc;

/* It stays loaded, since opening it costs more than most compilations. */
static void *open_library(Context *cx, Location at) {
  static const char *const usual[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so",
                                      "/usr/local/cuda/lib64/libnvrtc.so"};
  const char *chosen = getenv("KOPT_NVRTC");
  void *library = chosen ? dlopen(chosen, RTLD_NOW) : nullptr;
  for (int i = 0; i < COUNT(usual) && !library && !chosen; i++)
    library = dlopen(usual[i], RTLD_NOW);
  if (!library)
    fail(cx, at, "NVRTC is missing (%s): install the CUDA toolkit, or set KOPT_NVRTC to its path",
         chosen ? dlerror() : "no libnvrtc.so of CUDA 12 or 13 was found");
  return library;
}

static bool open_nvrtc(Context *cx, Location at, Nvrtc *nvrtc) {
  void *library = open_library(cx, at);
#define FIND(field, name) (nvrtc->field = (typeof(nvrtc->field))dlsym(library, name))
  return library &&
         ((FIND(create, "nvrtcCreateProgram") && FIND(compile, "nvrtcCompileProgram") &&
           FIND(log_size, "nvrtcGetProgramLogSize") && FIND(log, "nvrtcGetProgramLog") &&
           FIND(cubin_size, "nvrtcGetCUBINSize") && FIND(cubin, "nvrtcGetCUBIN") &&
           FIND(destroy, "nvrtcDestroyProgram") && FIND(describe, "nvrtcGetErrorString")) ||
          fail(cx, at, "NVRTC is incomplete: %s", dlerror()));
#undef FIND
}

static Bytes fetch(Context *cx, void *program, int (*size_of)(void *, size_t *),
                   int (*copy)(void *, char *)) {
  size_t size = 0;
  if (!program || size_of(program, &size))
    return (Bytes){"", 0};
  char *data = arena_alloc(cx->arena, size + 1);
  copy(program, data);
  return (Bytes){data, size};
}

bool emit_cubin(Context *cx, Op module, Bytes *out) {
  Bytes source;
  Nvrtc nvrtc = {};
  if (!emit_cuda(cx, module, &source) || !open_nvrtc(cx, location_of(module), &nvrtc))
    return false;
  const char *options[] = {format(cx->arena, "--gpu-architecture=%s", cx->machine->name),
                           "--std=c++17"};
  void *program = nullptr;
  int result = nvrtc.create(&program, source.data, "kernels.cu", 0, nullptr, nullptr);
  if (!result)
    result = nvrtc.compile(program, COUNT(options), options);
  if (result)
    fail(cx, location_of(module), "%s\n%s", nvrtc.describe(result),
         fetch(cx, program, nvrtc.log_size, nvrtc.log).data);
  else
    *out = fetch(cx, program, nvrtc.cubin_size, nvrtc.cubin);
  nvrtc.destroy(&program);
  return !result;
}

bool attach_cubin(Context *cx, Op module) {
  Bytes cubin = {};
  if (has_attr(module, "kopt.cubin") || !emit_cubin(cx, module, &cubin))
    return !cx->failed;
  set_attr(module, "kopt.cubin",
           mlirStringAttrGet(cx->mlir, mlirStringRefCreate(cubin.data, cubin.size)));
  return true;
}
