// RUN: kopt-opt %s --target=sm_80 --kopt-import --kopt-fold-movement --kopt-fuse --kopt-schedule \
// RUN:   | sed 's/schedule = "[^"]*"/schedule = "0:grid 1:grid 2:serial 2:register=16 0:register=4 1:lane=32"/' \
// RUN:   | kopt-opt --kopt-tile --kopt-simplify | FileCheck %s

// Past the end of the depth both factors are zero, so no product needs a select.
// CHECK-LABEL: @product
// CHECK-NOT: arith.select
func.func @product(%a: tensor<8x40xf32>, %b: tensor<40x32xf32>) -> tensor<8x32xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<8x40xf32>, tensor<40x32xf32>) -> tensor<8x32xf32>
  return %c : tensor<8x32xf32>
}

// Only loads are known to give zeros.
// CHECK-LABEL: @offset
// CHECK: arith.select
func.func @offset(%a: tensor<8x40xf32>, %b: tensor<40x32xf32>) -> tensor<8x32xf32> {
  %sizes = math.absf %a : tensor<8x40xf32>
  %ones = arith.constant dense<1.0> : tensor<8x40xf32>
  %more = arith.addf %sizes, %ones : tensor<8x40xf32>
  %c = "ktensor.contract"(%more, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<8x40xf32>, tensor<40x32xf32>) -> tensor<8x32xf32>
  return %c : tensor<8x32xf32>
}
