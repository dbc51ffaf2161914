#include "dialects.h"

#include "kloop/kloop.h"
#include "ktensor/ktensor.h"
#include "kvector/kvector.h"

#include <mlir-c/Dialect/IRDL.h>

static const char definitions[] = {
#embed "kloop/kloop.irdl" suffix(, )
#embed "ktensor/ktensor.irdl" suffix(, )
#embed "kvector/kvector.irdl" suffix(, 0)
};

bool load_dialects(MlirContext context) {
  if (mlirContextIsRegisteredOperation(context, mlirStringRefCreateFromCString("kloop.kernel")))
    return true;
  static const char *const used[] = {"arith", "cf", "func", "math", "scf", "tensor", "vector"};
  for (int i = 0; i < COUNT(used); i++)
    mlirContextGetOrLoadDialect(context, mlirStringRefCreateFromCString(used[i]));
  MlirModule module = mlirModuleCreateParse(context, mlirStringRefCreateFromCString(definitions));
  if (IS_NULL(module))
    return false;
  bool loaded = mlirLogicalResultIsSuccess(mlirLoadIRDLDialects(module));
  mlirModuleDestroy(module);
  return loaded;
}

static bool verify_op(Context *cx, Op op) {
  if (has_prefix(op, "ktensor."))
    return ktensor_verify(cx, op);
  if (has_prefix(op, "kloop."))
    return kloop_verify(cx, op);
  return !has_prefix(op, "kvector.") || kvector_verify(cx, op);
}

bool verify_dialects(Context *cx, Op root) {
  EACH (op, collect_all(cx->arena, root))
    if (!verify_op(cx, op))
      return false;
  return true;
}
