/* What the tests of the public API share. */
#pragma once

#include "kopt/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void expect_at(int line, bool ok, const char *condition, const char *detail) {
  if (ok)
    return;
  fprintf(stderr, "line %d: expected %s\n%s\n", line, condition, detail);
  exit(1);
}

#define EXPECT(condition) expect_at(__LINE__, condition, #condition, "")
#define EXPECT_SUCCESS(program, call)                                                              \
  do {                                                                                             \
    bool succeeded = call;                                                                         \
    expect_at(__LINE__, succeeded, #call, kopt_program_error(program));                            \
  } while (0)
#define EXPECT_ERROR(program, call, words)                                                         \
  EXPECT_SUCCESS(program, !(call) && strstr(kopt_program_error(program), words))

static inline bool parse_text(KoptProgram *program, const char *text) {
  return kopt_program_parse(program, "test.mlir", text, strlen(text));
}

typedef struct {
  KoptArtifact *artifact;
  KoptDevice *device;
  KoptInstance *instance;
} Loaded;

static inline Loaded load_on_cpu(KoptProgram *program) {
  Loaded loaded;
  KoptError error = {""};
  EXPECT_SUCCESS(program, (loaded.artifact = kopt_program_load(program)));
  loaded.device = kopt_device_open((DLDevice){kDLCPU, 0}, &error);
  loaded.instance = kopt_instance_create(loaded.artifact, loaded.device, nullptr, &error);
  expect_at(__LINE__, loaded.instance, "an instance", error.message);
  return loaded;
}

static inline void unload(Loaded loaded) {
  kopt_instance_destroy(loaded.instance);
  kopt_device_close(loaded.device);
  kopt_artifact_unload(loaded.artifact);
}

static inline DLTensor floats(float *data, int rank, int64_t *shape) {
  return (DLTensor){data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, nullptr, 0};
}

static inline void call(Loaded loaded, const char *name, DLTensor *arguments, int argument_count,
                        DLTensor *results, int result_count) {
  alignas(64) char workspace[1 << 14];
  KoptCallOptions options = {.workspace = workspace, .workspace_bytes = sizeof workspace};
  KoptError error = {""};
  bool called = kopt_call(loaded.instance, kopt_artifact_find(loaded.artifact, name), arguments,
                          argument_count, results, result_count, &options, &error);
  expect_at(__LINE__, called, "a call", error.message);
}

/* A program that multiplies eight floats by `factor`. */
static inline Loaded compile_scaling(int factor) {
  char text[512];
  snprintf(text, sizeof text,
           "func.func @main(%%x: tensor<8xf32>) -> tensor<8xf32> {\n"
           "  %%k = arith.constant dense<%d.0> : tensor<8xf32>\n"
           "  %%y = arith.mulf %%x, %%k : tensor<8xf32>\n"
           "  return %%y : tensor<8xf32>\n}",
           factor);
  KoptProgram *program = kopt_program_create();
  EXPECT_SUCCESS(program, parse_text(program, text));
  Loaded loaded = load_on_cpu(program);
  kopt_program_destroy(program);
  return loaded;
}

static inline void check_scaling(Loaded loaded, int factor) {
  alignas(16) float x[8] = {1, 2, 3, 4, 5, 6, 7, 8}, y[8];
  int64_t length = 8;
  DLTensor argument = floats(x, 1, &length), result = floats(y, 1, &length);
  call(loaded, "main", &argument, 1, &result, 1);
  for (int i = 0; i < 8; i++)
    EXPECT(y[i] == x[i] * (float)factor);
}
