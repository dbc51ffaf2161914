/* TOSA becomes linalg, tensor, arith and scf through upstream's passes. Upstream's canonicaliser,
 * which its own pipeline runs between them, is left out: it folds some math wrongly. Whatever
 * those passes leave is reported with the other unsupported ops. */
#include "import/importer.h"

#include "support/upstream.h"

#include <mlir-c/Conversion.h>
#include <mlir-c/Dialect/Tosa.h>
#include <mlir-c/Pass.h>

static bool has_tosa(Context *cx, Op module) {
  EACH (op, collect_all(cx->arena, module))
    if (has_prefix(op, "tosa."))
      return true;
  return false;
}

static void ignore_text(MlirStringRef, void *) {}

static bool run_conversions(Context *cx, Op module) {
  register_upstream_passes();
  MlirPassManager manager = mlirPassManagerCreate(cx->mlir);
  MlirOpPassManager each =
      mlirPassManagerGetNestedUnder(manager, mlirStringRefCreateFromCString("func.func"));
  MlirPass passes[] = {
      mlirCreateTosaTosaOptionalDecompositionsPass(), mlirCreateConversionTosaToSCFPass(),
      mlirCreateConversionTosaToLinalgNamed(),        mlirCreateConversionTosaToLinalg(),
      mlirCreateConversionTosaToTensorPass(),
  };
  for (int i = 0; i < COUNT(passes); i++)
    mlirOpPassManagerAddOwnedPass(each, passes[i]);
  /* An option can be given only in text. */
  MlirStringRef last = mlirStringRefCreateFromCString("tosa-to-arith{include-apply-rescale=true}");
  bool done =
      mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(each, last, ignore_text, nullptr)) &&
      mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, module));
  mlirPassManagerDestroy(manager);
  return done;
}

bool convert_tosa(Context *cx, Op module) {
  if (!has_tosa(cx, module))
    return true;
  if (!run_conversions(cx, module))
    return fail(cx, location_of(module), "MLIR could not convert this module's TOSA ops");
  /* Shapes outlive the ops that took them. */
  Ops ops = collect_all(cx->arena, module);
  for (int i = ops.count - 1; i >= 0; i--) {
    Op op = ops.at[i];
    if (has_prefix(op, "tosa.") && result_count(op) == 1 && is_unused(result(op, 0)))
      erase_op(op);
  }
  return true;
}
