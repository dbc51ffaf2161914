/* `spirv.module` to bytes. The C API reaches MLIR's serialiser only through the pass
 * `gpu-module-to-binary`, so a copy of the module is wrapped in a `gpu.module` for it. */
#include "machine/machine.h"
#include "runtime/vulkan_traits.h"
#include "support/builder.h"
#include "target/spirv/spirv.h"

#include <mlir-c/Dialect/GPU.h>
#include <mlir-c/Pass.h>
#include <spirv_cross/GLSL.std.450.h>
#include <spirv_cross/spirv.h>
#include <string.h>

Ops spirv_modules(Context *cx, Op module) {
  Ops modules = {};
  EACH_OP (op, body_of(module, 0))
    if (has_prefix(op, "spirv.module"))
      PUSH(cx->arena, modules, op);
  return modules;
}

static void join_modules(Builder *b, Ops modules) {
  Op joined = build_like(b, modules.at[0], (Values){}, (Types){});
  Block body = add_block(b, joined, 0, (Types){}).block;
  uint32_t features = 0;
  EACH (module, modules) {
    features |= spirv_features_of(module);
    EACH_OP (op, body_of(module, 0))
      mlirBlockAppendOwnedOperation(body, mlirOperationClone(op));
  }
  set_spirv_features(b->cx, joined, features);
}

/* The dialect lacks NMin and NMax, the only minimum and maximum that are defined for a NaN. */
static void define_extremes_for_nan(uint32_t *words, size_t count) {
  enum { HEADER_WORDS = 5, INSTRUCTION = 4 };
  for (uint32_t *op = words + HEADER_WORDS; op < words + count; op += *op >> SpvWordCountShift) {
    if ((*op & SpvOpCodeMask) != SpvOpExtInst)
      continue;
    if (op[INSTRUCTION] == GLSLstd450FMin)
      op[INSTRUCTION] = GLSLstd450NMin;
    if (op[INSTRUCTION] == GLSLstd450FMax)
      op[INSTRUCTION] = GLSLstd450NMax;
  }
}

static bool run_serialiser(Context *cx, Op root, Bytes *out) {
  MlirPassManager manager = mlirPassManagerCreate(cx->mlir);
  mlirPassManagerEnableVerifier(manager, false);
  mlirPassManagerAddOwnedPass(manager, mlirCreateGPUGpuModuleToBinaryPass());
  bool succeeded = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, root));
  mlirPassManagerDestroy(manager);
  if (!succeeded)
    return fail(cx, location_of(root), "cannot serialise SPIR-V");
  Attr objects = attr_of(mlirBlockGetFirstOperation(body_of(root, 0)), "objects");
  MlirStringRef object = mlirGPUObjectAttrGetObject(mlirArrayAttrGetElement(objects, 0));
  uint32_t *words = memcpy(arena_alloc(cx->arena, object.length), object.data, object.length);
  define_extremes_for_nan(words, object.length / sizeof *words);
  *out = (Bytes){(const char *)words, object.length};
  return true;
}

bool serialize_spirv(Context *cx, Ops modules, Location at, Bytes *out) {
  if (modules.count == 0)
    return fail(cx, at, "there are no Vulkan kernels to emit");
  mlirContextGetOrLoadDialect(cx->mlir, mlirStringRefCreateFromCString("gpu"));
  Attr targets = mlirAttributeParseGet(
      cx->mlir, mlirStringRefCreateFromCString("[#spirv.target_env<#spirv.vce<v1.3, [Shader], []>, "
                                               "#spirv.resource_limits<>>]"));
  MlirModule scratch = mlirModuleCreateEmpty(at);
  Builder b = builder_at_end(cx, mlirModuleGetBody(scratch), at);
  Op wrapper =
      BUILD_NAMED(&b, "gpu.module", .regions = 1,
                  .attrs = ATTRS({"sym_name", string_attr(cx, "kernels")}, {"targets", targets}));
  b = add_block(&b, wrapper, 0, (Types){});
  join_modules(&b, modules);
  bool succeeded = run_serialiser(cx, mlirModuleGetOperation(scratch), out);
  mlirModuleDestroy(scratch);
  return succeeded;
}

bool emit_spirv(Context *cx, Op module, Bytes *out) {
  return serialize_spirv(cx, spirv_modules(cx, module), location_of(module), out);
}

bool kernel_spirv(Context *cx, Op module, int kernel, Bytes *out) {
  Ops modules = spirv_modules(cx, module);
  Op shader = modules.at[kernel];
  Bytes spirv;
  if (!serialize_spirv(cx, SLICE(modules, kernel, 1), location_of(shader), &spirv))
    return false;
  VulkanCode *code = arena_alloc(cx->arena, sizeof *code + spirv.size);
  code->large_buffers = (uint64_t)int_of(shader, "kopt.large_buffers", 0);
  code->features = spirv_features_of(shader);
  if (code->features & (VULKAN_BIT(VULKAN_SHUFFLE) | VULKAN_BIT(VULKAN_MATRICES)))
    code->subgroup_size = (uint32_t)cx->machine->subgroup_size;
  memcpy(code->spirv, spirv.data, spirv.size);
  *out = (Bytes){(const char *)code, sizeof *code + spirv.size};
  return true;
}
