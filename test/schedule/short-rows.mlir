// What a CPU does with short rows.
// RUN: kopt-opt %s --split-input-file --target=x86-64-v4,cores=2 --kopt-import --kopt-simplify \
// RUN:   --kopt-fold-movement --kopt-fuse --kopt-specialize --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --cases --check

// Neighbouring rows of windows share their loads and their masks.
// CHECK: schedule = "{{.*}} 1:register=3 {{.*}}2:vector=16
func.func @main(%x: tensor<6x21x21xf32>) -> tensor<6x21x21xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 1, 1>, high = array<i64: 0, 1, 1>}
    : (tensor<6x21x21xf32>, f32) -> tensor<6x23x23xf32>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 1, 2>, extents = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<6x23x23xf32>) -> tensor<6x21x21x3x3xf32>
  %sums = "ktensor.reduce"(%windows, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    vector.yield %sum : f32
  }) {axes = array<i64: 3, 4>} : (tensor<6x21x21x3x3xf32>, f32) -> tensor<6x21x21xf32>
  return %sums : tensor<6x21x21xf32>
}

// -----
// The first class of an unknown length takes one vector at a time, and still keeps its exponentials.
// CHECK: 1:serial 1:vector=16 keep={{[0-9]+}}/1"
// kopt-run: --sizes=3,16,37,80,81
func.func @main(%x: tensor<9x?xf32>) -> tensor<9x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<9x?xf32>) outs(%x : tensor<9x?xf32>) -> tensor<9x?xf32>
  return %y : tensor<9x?xf32>
}
