/* Changes to the signature of a function that has been read or built. */
#include "api/program.h"

Op symbol_named(Context *cx, Op module, const char *name) {
  Attr wanted = string_attr(cx, name);
  EACH_OP (op, body_of(module, 0))
    if (SAME(attr_of(op, "sym_name"), wanted))
      return op;
  return NO_OP;
}

static Attr with_flag(Context *cx, Attr dictionary, const char *name) {
  if (!IS_NULL(mlirDictionaryAttrGetElementByName(dictionary, string_ref(name))))
    return dictionary;
  intptr_t count = mlirDictionaryAttrGetNumElements(dictionary);
  MlirNamedAttribute *entries = NEW(cx->arena, MlirNamedAttribute, count + 1);
  for (intptr_t i = 0; i < count; i++)
    entries[i] = mlirDictionaryAttrGetElement(dictionary, i);
  entries[count] =
      mlirNamedAttributeGet(mlirIdentifierGet(cx->mlir, string_ref(name)), unit_attr(cx));
  return mlirDictionaryAttrGet(cx->mlir, count + 1, entries);
}

static bool allow_strides(Context *cx, Op module, const char *name, bool result, int position) {
  Op function = name ? symbol_named(cx, module, name) : NO_OP;
  if (has_recorded_target(module))
    return fail(cx, location_of(module), "strides must be allowed before kernels are made");
  if (kind_of(function) != FUNC_FUNC)
    return fail(cx, nowhere(cx), "the program has no function '%s'", name ? name : "");
  Type type = mlirTypeAttrGetValue(attr_of(function, "function_type"));
  intptr_t count = (result ? mlirFunctionTypeGetNumResults : mlirFunctionTypeGetNumInputs)(type);
  if (position < 0 || position >= count ||
      !is_tensor((result ? mlirFunctionTypeGetResult : mlirFunctionTypeGetInput)(type, position)))
    return fail(cx, location_of(function), "'%s' has no tensor as %s %d", name,
                result ? "result" : "argument", position);

  const char *key = result ? "res_attrs" : "arg_attrs";
  Attr before = attr_of(function, key), *after = NEW(cx->arena, Attr, count);
  for (intptr_t i = 0; i < count; i++)
    after[i] = IS_NULL(before) ? mlirDictionaryAttrGet(cx->mlir, 0, nullptr)
                               : mlirArrayAttrGetElement(before, i);
  after[position] = with_flag(cx, after[position], "kopt.strided");
  set_attr(function, key, mlirArrayAttrGet(cx->mlir, count, after));
  return true;
}

bool kopt_program_allow_strides(KoptProgram *program, const char *function, bool result,
                                int position) {
  if (!program)
    return false;
  Context cx = begin_call(program);
  return end_call(&cx, may_change(&cx, program) && !IS_NULL(module_of(&cx, program)) &&
                           allow_strides(&cx, program->module, function, result, position));
}
