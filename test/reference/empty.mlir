// An empty tensor is small, whatever its other sizes.
// RUN: kopt-run %s --check | FileCheck %s
// CHECK: check passed: 0 elements
func.func @main(%x: tensor<0x70000x70000xf32>) -> tensor<70000x0x70000xf32> {
  %y = "ktensor.permute"(%x) {axes = array<i64: 1, 0, 2>}
    : (tensor<0x70000x70000xf32>) -> tensor<70000x0x70000xf32>
  return %y : tensor<70000x0x70000xf32>
}
