// A short row of pixels keeps a CPU's vector, though it is also summed with many others.
// RUN: kopt-opt %s --target=x86-64-v4,cores=2 --kopt-import --kopt-simplify --kopt-fold-movement \
// RUN:   --kopt-fuse --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --check --target=cpu,cores=2
// CHECK: schedule = "{{.*}} 3:vector=16"
func.func @main(%x: tensor<4x24x14x14xf32>, %w: tensor<24x3x3xf32>) -> tensor<4x24x14x14xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 0, 1, 1>, high = array<i64: 0, 0, 1, 1>}
    : (tensor<4x24x14x14xf32>, f32) -> tensor<4x24x16x16xf32>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 2, 3>, extents = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<4x24x16x16xf32>) -> tensor<4x24x14x14x3x3xf32>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 1, 4, 5>, result = array<i64: 0, 1, 2, 3>}
    : (tensor<4x24x14x14x3x3xf32>, tensor<24x3x3xf32>) -> tensor<4x24x14x14xf32>
  %sums = "ktensor.reduce"(%y, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 0, 2, 3>} : (tensor<4x24x14x14xf32>, f32) -> tensor<24xf32>
  %wide = "ktensor.expand"(%sums) {axes = array<i64: 1>} : (tensor<24xf32>) -> tensor<4x24x14x14xf32>
  %centered = arith.subf %y, %wide : tensor<4x24x14x14xf32>
  return %centered : tensor<4x24x14x14xf32>
}
