/* No bad argument to kopt/compiler.h ends the process, and each gets its own error. */
#include "api.h"

static const char identity[] =
    "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }";

static void test_null_program() {
  KoptBytes bytes;
  kopt_program_destroy(nullptr);
  kopt_program_on_diagnostic(nullptr, nullptr, nullptr);
  kopt_program_on_pass(nullptr, nullptr, nullptr);
  kopt_bytes_free(nullptr);
  kopt_artifact_unload(nullptr);
  EXPECT(!kopt_program_clone(nullptr) && !kopt_program_target(nullptr) &&
         !kopt_program_load(nullptr));
  EXPECT(!kopt_program_set_target(nullptr, "cpu") && !kopt_program_set_option(nullptr, "a", "b"));
  EXPECT(!parse_text(nullptr, "") && !kopt_program_read(nullptr, "x"));
  EXPECT(!kopt_program_run_passes(nullptr, "") &&
         !kopt_program_allow_strides(nullptr, "f", false, 0));
  EXPECT(!kopt_program_emit(nullptr, "mlir", &bytes) && !bytes.data);
  EXPECT(!kopt_build_function(nullptr, "f") && !kopt_build_return(nullptr, nullptr, 0));
  EXPECT(!kopt_build_op(nullptr, nullptr) && !kopt_build_type_of(nullptr, 1).element);
  EXPECT(!kopt_pass_info(-1) && !kopt_pass_info(1000));
  EXPECT(strstr(kopt_program_error(nullptr), "NULL"));
}

static void test_settings(KoptProgram *p) {
  EXPECT_ERROR(p, kopt_program_set_target(p, nullptr), "NULL");
  EXPECT_ERROR(p, kopt_program_set_target(p, ""), "target");
  EXPECT_ERROR(p, kopt_program_set_target(p, "%n%s"), "%n%s");
  EXPECT_ERROR(p, kopt_program_set_target(p, "cpu,cores=0"), "'cores' takes a number from 1");
  EXPECT_ERROR(p, kopt_program_set_target(p, "cpu,"), "no limit ''");
  EXPECT_ERROR(p, kopt_program_set_option(p, nullptr, nullptr), "needs a name");
  EXPECT_ERROR(p, kopt_program_set_option(p, "fast", "true"), "unknown option 'fast'");
  EXPECT_ERROR(p, kopt_program_set_option(p, "verify-each", "yes"), "true or false");
  EXPECT_ERROR(p, kopt_program_set_option(p, "elide-above", "-1"), "a number");
  EXPECT_SUCCESS(p, kopt_program_set_target(p, "sm_80,cores=20"));
  EXPECT(strcmp(kopt_program_target(p), "sm_80,cores=20") == 0 && !*kopt_program_error(p));
}

static void test_input(KoptProgram *p) {
  KoptBytes bytes;
  EXPECT_ERROR(p, kopt_program_emit(p, "mlir", &bytes), "no IR");
  EXPECT_ERROR(p, kopt_program_run_passes(p, "cse"), "no IR");
  EXPECT_ERROR(p, kopt_program_load(p), "no IR");
  EXPECT_ERROR(p, kopt_program_parse(p, nullptr, nullptr, 4), "NULL");
  EXPECT_ERROR(p, kopt_program_parse(p, nullptr, "", SIZE_MAX), "out of memory");
  EXPECT_ERROR(p, kopt_program_read(p, nullptr), "NULL");
  EXPECT_ERROR(p, kopt_program_read(p, "/"), "cannot read '/'");
  EXPECT_ERROR(p, parse_text(p, "\n  nonsense"), "test.mlir:2:3: error:");

  EXPECT_SUCCESS(p, parse_text(p, identity) && kopt_program_emit(p, "bytecode", &bytes));
  for (size_t size = 1; size < bytes.size; size++)
    EXPECT_ERROR(p, kopt_program_parse(p, "cut", bytes.data, size), "error:");
  EXPECT_SUCCESS(p, kopt_program_parse(p, "whole", bytes.data, bytes.size));
  kopt_bytes_free(&bytes);
}

static void test_output(KoptProgram *p) {
  KoptBytes bytes;
  EXPECT_SUCCESS(p, parse_text(p, identity));
  EXPECT_ERROR(p, kopt_program_run_passes(p, nullptr), "NULL");
  EXPECT_ERROR(p, kopt_program_run_passes(p, "kopt-import,nothing"),
               "unknown pass or flag 'nothing'");
  EXPECT_ERROR(p, kopt_program_emit(p, nullptr, &bytes), "needs a kind");
  EXPECT_ERROR(p, kopt_program_emit(p, "mlir", nullptr), "a place to go");
  EXPECT_ERROR(p, kopt_program_emit(p, "exe", &bytes), "unknown kind of output 'exe'");
  EXPECT_ERROR(p, kopt_program_allow_strides(p, nullptr, false, 0), "no function");
  EXPECT_ERROR(p, kopt_program_allow_strides(p, "f", true, 1), "no tensor as result 1");
  EXPECT_SUCCESS(p, kopt_program_allow_strides(p, "f", false, 0));

  KoptProgram *copy = kopt_program_clone(p);
  EXPECT_SUCCESS(copy, kopt_program_emit(copy, "mlir", &bytes));
  EXPECT(strstr(bytes.data, "tensor<4xf32> {kopt.strided}"));
  kopt_bytes_free(&bytes);
  kopt_program_destroy(copy);

  /* A kind that the target lacks costs the program nothing. */
  EXPECT_ERROR(p, kopt_program_emit(p, "ptx", &bytes), "error:");
  EXPECT_SUCCESS(p, kopt_program_emit(p, "object", &bytes));
  EXPECT(memcmp(bytes.data, "\177ELF", 4) == 0);
  kopt_bytes_free(&bytes);
  EXPECT_ERROR(p, kopt_program_allow_strides(p, "f", true, 0), "before kernels are made");
  EXPECT_SUCCESS(p, kopt_program_set_target(p, "sm_80"));
  EXPECT_ERROR(p, kopt_program_emit(p, "ptx", &bytes), "cannot go on for 'sm_80'");
}

static void test_failed_pass(KoptProgram *p) {
  EXPECT_SUCCESS(p, parse_text(p, "func.func @f() { %m = memref.alloc() : memref<4xf32>\n"
                                  "  memref.dealloc %m : memref<4xf32>\n return }"));
  EXPECT_ERROR(p, kopt_program_load(p), "test.mlir:");
  EXPECT_ERROR(p, kopt_program_load(p), "a pass has failed");
  EXPECT_SUCCESS(p, parse_text(p, identity));
}

static void meddle(KoptProgram *p, const char *pass, bool finished, void *calls) {
  EXPECT(strcmp(pass, "kopt-import") == 0 && finished == *(int *)calls);
  ++*(int *)calls;
  EXPECT(!parse_text(p, identity) && !kopt_program_run_passes(p, "cse") && !kopt_program_load(p));
  kopt_program_destroy(p);
}

static void note_place(const KoptDiagnostic *diagnostic, void *line) {
  EXPECT(diagnostic->severity == KOPT_ERROR && strcmp(diagnostic->file, "test.mlir") == 0);
  *(int *)line = diagnostic->line;
}

static void test_callbacks(KoptProgram *p) {
  int calls = 0, line = 0;
  kopt_program_on_pass(p, meddle, &calls);
  EXPECT_SUCCESS(p, parse_text(p, identity) && kopt_program_run_passes(p, "kopt-import"));
  kopt_program_on_diagnostic(p, note_place, &line);
  EXPECT(!parse_text(p, "\n\nnonsense"));
  EXPECT(calls == 2 && line == 3);
}

int main() {
  test_null_program();
  void (*const tests[])(KoptProgram *) = {test_settings, test_input, test_output, test_failed_pass,
                                          test_callbacks};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
    KoptProgram *program = kopt_program_create();
    tests[i](program);
    kopt_program_destroy(program);
  }
}
