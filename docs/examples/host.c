/* A host with its own MLIR, which runs a pass of its own between two of kopt's.
 *
 * The pass makes rounding send ties to even. It comes after kopt-import, so it meets one form of
 * rounding, `math.round` on tensors, however the program spelt it. */
#include <kopt/mlir.h>

#include <stdio.h>
#include <stdlib.h>

static const char source[] =
    "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
    "  %empty = tensor.empty() : tensor<4xf32>\n"
    "  %y = linalg.round ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>\n"
    "  return %y : tensor<4xf32>\n"
    "}\n";

static MlirStringRef text(const char *string) { return mlirStringRefCreateFromCString(string); }

static void require(bool ok, const char *message) {
  if (ok)
    return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static MlirWalkResult round_to_even(MlirOperation op, void *) {
  if (!mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)), text("math.round")))
    return MlirWalkResultAdvance;
  MlirValue x = mlirOperationGetOperand(op, 0);
  MlirType type = mlirValueGetType(x);
  MlirOperationState state =
      mlirOperationStateGet(text("math.roundeven"), mlirOperationGetLocation(op));
  mlirOperationStateAddOperands(&state, 1, &x);
  mlirOperationStateAddResults(&state, 1, &type);
  MlirOperation even = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, even);
  mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, 0), mlirOperationGetResult(even, 0));
  mlirOperationDestroy(op);
  return MlirWalkResultAdvance;
}

static void run_own_pass(MlirOperation module, MlirExternalPass, void *unused) {
  mlirOperationWalk(module, round_to_even, unused, MlirWalkPostOrder);
}

static void *clone_own_pass(void *data) { return data; }

static MlirPass create_own_pass() {
  static int64_t identity;
  MlirExternalPassCallbacks callbacks = {.clone = clone_own_pass, .run = run_own_pass};
  return mlirCreateExternalPass(mlirTypeIDCreate(&identity), text("RoundToEven"),
                                text("round-to-even"), text("ties go to even"),
                                text("builtin.module"), 0, nullptr, callbacks, nullptr);
}

static KoptArtifact *compile(MlirContext context) {
  MlirModule module = mlirModuleCreateParse(context, text(source));
  require(!mlirModuleIsNull(module), "the source does not parse");
  MlirPassManager passes = mlirPassManagerCreateOnOperation(context, text("builtin.module"));
  mlirPassManagerAddOwnedPass(passes, kopt_mlir_create_pass("kopt-import", nullptr, nullptr));
  mlirPassManagerAddOwnedPass(passes, create_own_pass());
  mlirPassManagerAddOwnedPass(passes, kopt_mlir_create_pass("kopt-compile", nullptr, "cpu"));
  require(
      mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module))),
      "a pass failed");
  mlirPassManagerDestroy(passes);

  KoptProgram *program = kopt_program_create();
  KoptArtifact *code =
      kopt_mlir_read_module(program, module) ? kopt_program_load(program) : nullptr;
  require(code, kopt_program_error(program));
  kopt_program_destroy(program);
  mlirModuleDestroy(module);
  return code;
}

int main() {
  MlirContext context = mlirContextCreate();
  require(kopt_mlir_load_dialects(context), "the dialects do not load");
  KoptArtifact *code = compile(context);
  mlirContextDestroy(context);

  alignas(16) float x[] = {0.5f, 1.5f, 2.5f, 2.6f}, y[4];
  DLTensor argument = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){4}, nullptr, 0};
  DLTensor result = argument;
  result.data = y;
  KoptError error;
  KoptDevice *cpu = kopt_device_open(argument.device, &error);
  KoptInstance *instance = cpu ? kopt_instance_create(code, cpu, nullptr, &error) : nullptr;
  require(instance && kopt_call(instance, 0, &argument, 1, &result, 1, nullptr, &error),
          error.message);
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

  kopt_instance_destroy(instance);
  kopt_device_close(cpu);
  kopt_artifact_unload(code);
}
