// The plan for dense windows, on a machine so small that these fill it.
// DEFINE: %{small} = --target=vulkan,cores=1,threads-per-core=256
// RUN: kopt-opt %s --split-input-file %{small} --kopt-import --kopt-simplify --kopt-fold-movement \
// RUN:   --kopt-fuse --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --cases --check --values=plain,hard %{small}

// A workgroup's planes run on into the next image, and a thread has two of them.
// CHECK: schedule = "0*3:grid {{.*}} 0*3:subgroup=64 0*3:register=2 tuck"
func.func @main(%x: tensor<3x9x11x46xf16>, %w: tensor<5x5x46xf16>) -> tensor<3x9x11x46xf16> {
  %zero = arith.constant 0.0 : f16
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 2, 2, 0>, high = array<i64: 0, 2, 2, 0>}
    : (tensor<3x9x11x46xf16>, f16) -> tensor<3x13x15x46xf16>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 1, 2>, extents = array<i64: 5, 5>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<3x13x15x46xf16>) -> tensor<3x9x11x46x5x5xf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 4, 5, 3>, result = array<i64: 0, 1, 2, 3>}
    : (tensor<3x9x11x46x5x5xf16>, tensor<5x5x46xf16>) -> tensor<3x9x11x46xf16>
  return %y : tensor<3x9x11x46xf16>
}

// -----
// Odd channels share no words.
// CHECK: schedule = "0*3:grid {{.*}} 0*3:subgroup=64 tuck"
func.func @main(%x: tensor<2x10x9x37xf16>, %w: tensor<37x5x5xf16>) -> tensor<2x10x9x37xf16> {
  %zero = arith.constant 0.0 : f16
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 2, 2, 0>, high = array<i64: 0, 2, 2, 0>}
    : (tensor<2x10x9x37xf16>, f16) -> tensor<2x14x13x37xf16>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 1, 2>, extents = array<i64: 5, 5>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<2x14x13x37xf16>) -> tensor<2x10x9x37x5x5xf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 3, 4, 5>, result = array<i64: 0, 1, 2, 3>}
    : (tensor<2x10x9x37x5x5xf16>, tensor<37x5x5xf16>) -> tensor<2x10x9x37xf16>
  return %y : tensor<2x10x9x37xf16>
}

// -----
// Three taps to a side get the general plan.
// CHECK-NOT: 0*3:
// CHECK: schedule =
// CHECK-NOT: 0*3:
func.func @main(%x: tensor<3x9x11x46xf32>, %w: tensor<46x3x3xf32>) -> tensor<3x9x11x46xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 1, 1, 0>, high = array<i64: 0, 1, 1, 0>}
    : (tensor<3x9x11x46xf32>, f32) -> tensor<3x11x13x46xf32>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 1, 2>, extents = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<3x11x13x46xf32>) -> tensor<3x9x11x46x3x3xf32>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 3, 4, 5>, result = array<i64: 0, 1, 2, 3>}
    : (tensor<3x9x11x46x3x3xf32>, tensor<46x3x3xf32>) -> tensor<3x9x11x46xf32>
  return %y : tensor<3x9x11x46xf32>
}
