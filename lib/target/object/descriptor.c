/* The one symbol that an object exports: a KoptArtifact (lib/runtime/artifact.h), as LLVM
 * constants. Each structure is written field by field, and LLVM pads it as C does. */
#include "runtime/device.h"
#include "target/object/codegen.h"

#include <string.h>

/* A GPU's code is cut the same way on every host, so that the object does not depend on its cores.
 */
enum { MAX_DEVICE_MODULES = 64 };

typedef LLVMValueRef Field;
typedef LIST(Field) Fields;
#define FIELDS(...) LIST_OF(Fields, Field, __VA_ARGS__)

typedef struct {
  Context *cx;
  Op module;
  LLVMContextRef context;
  LLVMModuleRef llvm;
} Writer;

static Field number(Writer *w, int bits, int64_t value) {
  return LLVMConstInt(LLVMIntTypeInContext(w->context, (unsigned)bits), (uint64_t)value, value < 0);
}

static Field null_pointer(Writer *w) {
  return LLVMConstNull(LLVMPointerTypeInContext(w->context, 0));
}

static Field record(Writer *w, Fields fields) {
  return LLVMConstStructInContext(w->context, fields.at, (unsigned)fields.count, false);
}

static Field global(Writer *w, Field value, const char *name, unsigned align) {
  Field variable = LLVMAddGlobal(w->llvm, LLVMTypeOf(value), name);
  LLVMSetInitializer(variable, value);
  LLVMSetGlobalConstant(variable, true);
  LLVMSetLinkage(variable, *name ? LLVMExternalLinkage : LLVMPrivateLinkage);
  LLVMSetAlignment(variable, align);
  return variable;
}

static Field array(Writer *w, Fields items) {
  if (items.count == 0)
    return null_pointer(w);
  return global(w, LLVMConstArray2(LLVMTypeOf(items.at[0]), items.at, (uint64_t)items.count), "",
                8);
}

/* With a zero byte after them. */
static Field bytes(Writer *w, Bytes data, unsigned align) {
  return global(w, LLVMConstStringInContext2(w->context, data.data, data.size, false), "", align);
}

static Field string(Writer *w, const char *text) {
  return bytes(w, (Bytes){text, strlen(text)}, 1);
}

/* One that this unit defines is hidden in it. Others are in a unit that is loaded with it. */
static Field function(Writer *w, const char *name) {
  Field found = LLVMGetNamedFunction(w->llvm, name);
  if (!found)
    return LLVMAddFunction(w->llvm, name,
                           LLVMFunctionType(LLVMVoidTypeInContext(w->context), nullptr, 0, false));
  if (!LLVMIsDeclaration(found))
    LLVMSetLinkage(found, LLVMInternalLinkage);
  return found;
}

static Field parameters(Writer *w, const KoptParameter *all, int count) {
  Fields items = {};
  for (const KoptParameter *p = all; p < all + count; p++) {
    Fields shape = {};
    for (int axis = 0; axis < p->rank; axis++)
      PUSH(w->cx->arena, shape, number(w, 64, p->shape[axis]));
    Field element = string(w, p->element);
    PUSH(w->cx->arena, items,
         record(w, FIELDS(element, array(w, shape), number(w, 32, p->rank),
                          number(w, 8, p->dtype.code), number(w, 8, p->dtype.bits),
                          number(w, 16, p->dtype.lanes), number(w, 32, p->alignment),
                          number(w, 32, p->donated_to), number(w, 8, p->strided),
                          number(w, 8, p->scalar))));
  }
  return array(w, items);
}

static Fields function_table(Writer *w) {
  Fields items = {};
  EACH (entry, functions_of(w->cx, w->module)) {
    KoptSignature s = entry.signature;
    Field name = string(w, s.name), arguments = parameters(w, s.arguments, s.argument_count);
    Field signature =
        record(w, FIELDS(name, arguments, parameters(w, s.results, s.result_count),
                         number(w, 32, s.argument_count), number(w, 32, s.result_count),
                         number(w, 8, s.waits), number(w, 8, s.sizes_need_values)));
    PUSH(w->cx->arena, items, record(w, FIELDS(signature, function(w, entry.host))));
  }
  return items;
}

typedef struct {
  Field address;
  size_t size;
} Image;

static void embed_ptx(Writer *w, Code code, Image *images) {
  Context *cx = w->cx;
  Shares shares = share_kernels(cx, code, MAX_DEVICE_MODULES);
  Units units = translate_shares(cx, code, shares);
  compile_units(cx, units, LLVMAssemblyFile);
  EACH (share, shares) {
    Bytes ptx = cx->failed ? (Bytes){"", 0} : code_in(cx->arena, units.at[INDEX(share)]);
    Image image = {bytes(w, ptx, 8), ptx.size + 1};
    for (int i = share.first; i < share.end; i++)
      images[i] = image;
    dispose_unit(units.at[INDEX(share)]);
  }
}

static void embed_cubin(Writer *w, Code code, Image *images) {
  MlirStringRef cubin = mlirStringAttrGetValue(attr_of(w->module, "kopt.cubin"));
  Image image = {bytes(w, (Bytes){cubin.data, cubin.length}, 8), cubin.length};
  for (int i = 0; i < code.kernels.count; i++)
    images[i] = image;
}

static Image embed_spirv(Writer *w, int kernel) {
  Bytes spirv;
  if (w->cx->failed || !kernel_spirv(w->cx, w->module, kernel, &spirv))
    spirv = (Bytes){"", 0};
  return (Image){bytes(w, spirv, 8), spirv.size};
}

static Fields kernel_table(Writer *w, Code code) {
  Context *cx = w->cx;
  Kernels kernels = kernels_of(cx, w->module);
  Backend backend = cx->machine->backend;
  Image *images = NEW(cx->arena, Image, kernels.count);
  if (backend == BACKEND_NVVM)
    (has_attr(w->module, "kopt.cubin") ? embed_cubin : embed_ptx)(w, code, images);
  Fields items = {};
  EACH (kernel, kernels) {
    Image image = backend == BACKEND_LLVM    ? (Image){function(w, kernel.name), 0}
                  : backend == BACKEND_SPIRV ? embed_spirv(w, INDEX(kernel))
                                             : images[INDEX(kernel)];
    Fields maps = {};
    EACH (field, kernel.maps)
      PUSH(cx->arena, maps, number(w, 64, field));
    PUSH(cx->arena, items,
         record(w, FIELDS(string(w, kernel.name), image.address, number(w, 64, (int64_t)image.size),
                          number(w, 32, kernel.threads), number(w, 32, kernel.local_bytes),
                          number(w, 32, kernel.buffer_count), number(w, 32, kernel.scalar_count),
                          array(w, maps), number(w, 64, maps.count / TILE_MAP_FIELDS))));
  }
  return items;
}

static Fields message_table(Writer *w) {
  Fields items = {};
  EACH (message, array_of(w->cx, w->module, "kopt.messages"))
    PUSH(w->cx->arena, items,
         string(w, mlirAttributeIsAString(message) ? string_in(w->cx->arena, message) : ""));
  return items;
}

static Field embed_constants(Writer *w, const Constants *constants) {
  char *data = NEW(w->cx->arena, char, constants->bytes);
  write_constants(constants, data);
  return bytes(w, (Bytes){data, (size_t)constants->bytes}, CONSTANT_ALIGNMENT);
}

static void write_artifact(Writer *w, Code code, bool embeds_constants) {
  static const DLDeviceType devices[] = {
      [BACKEND_LLVM] = kDLCPU, [BACKEND_NVVM] = kDLCUDA, [BACKEND_SPIRV] = kDLVulkan};
  Context *cx = w->cx;
  Fields functions = function_table(w), kernels = kernel_table(w, code),
         messages = message_table(w);
  Constants constants = constants_of(cx, w->module);
  Fields fields =
      FIELDS(number(w, 32, ARTIFACT_VERSION), number(w, 32, devices[cx->machine->backend]),
             string(w, cx->machine->name));
  PUSH(cx->arena, fields, array(w, functions));
  PUSH(cx->arena, fields, array(w, kernels));
  PUSH(cx->arena, fields, array(w, messages));
  bool embedded = embeds_constants && constants.bytes > 0 && are_embedded(&constants);
  PUSH(cx->arena, fields, embedded ? embed_constants(w, &constants) : null_pointer(w));
  PUSH(cx->arena, fields, number(w, 64, constants.bytes));
  EACH (count, INTS(functions.count, kernels.count, messages.count))
    PUSH(cx->arena, fields, number(w, 32, count));
  global(w, record(w, fields), artifact_symbol(cx, w->module), 8);
}

Unit *artifact_unit(Context *cx, Op module, Code code, Ops kernels, bool embeds_constants) {
  EXTEND(cx->arena, code.host, kernels);
  Unit *unit = translate(cx, code.host, true);
  if (unit->module)
    write_artifact(&(Writer){cx, module, unit->context, unit->module}, code, embeds_constants);
  return unit;
}

const char *c_name(Context *cx, Op module, const char *function, const char *suffix) {
  const char *prefix = string_of(cx->arena, module, "sym_name");
  return identifier_for(cx->arena, format(cx->arena, "%s%s%s_%s", prefix ? prefix : "",
                                          prefix ? "_" : "", function, suffix));
}

const char *artifact_symbol(Context *cx, Op module) {
  const char *name = string_of(cx->arena, module, "sym_name");
  Functions functions = name ? (Functions){} : functions_of(cx, module);
  if (!name)
    name = functions.count ? functions.at[0].signature.name : "empty";
  return identifier_for(cx->arena, format(cx->arena, "%s_artifact", name));
}
