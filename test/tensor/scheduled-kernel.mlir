// A schedule names values by their positions, so nothing is folded in a kernel that has one.
// RUN: kopt-opt %s --kopt-import --kopt-fold-movement --kopt-fuse -o %t
// RUN: kopt-opt %t --kopt-simplify | FileCheck %s --check-prefix=FREE
// RUN: kopt-opt %t --kopt-schedule --kopt-simplify | FileCheck %s --check-prefix=NUMBERED
// FREE-NOT: arith.mulf
// NUMBERED: arith.mulf
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %one = arith.constant dense<1.0> : tensor<64xf32>
  %y = arith.mulf %x, %one : tensor<64xf32>
  return %y : tensor<64xf32>
}
