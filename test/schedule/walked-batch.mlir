// Odd rows merge, at the price of divisions, which a thread then makes once for the whole batch.
// RUN: kopt-opt %s --target=sm_90a,cores=1 --kopt-import --kopt-simplify --kopt-fold-movement --kopt-restate \
// RUN:   --kopt-fuse --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --check --target=vulkan \
// RUN:   --schedule='1*2*3*4:grid 0:serial 0:register=2 1*2*3*4:subgroup=64 1*2*3*4:vector=4'
// CHECK: schedule = "1*2*3*4:grid 0:serial 0:register=2
func.func @rope(%arg0: tensor<11x64x12x114xbf16>, %arg1: tensor<64x1x57xf32>, %arg2: tensor<64x1x57xf32>) -> (tensor<11x64x12x114xbf16>) {
  %1 = arith.extf %arg0 : tensor<11x64x12x114xbf16> to tensor<11x64x12x114xf32>
  %2 = "ktensor.slice"(%1) {offsets = array<i64: 0, 0, 0, 0>, strides = array<i64: 1, 1, 1, 1>} : (tensor<11x64x12x114xf32>) -> tensor<11x64x12x57xf32>
  %3 = "ktensor.slice"(%1) {offsets = array<i64: 0, 0, 0, 57>, strides = array<i64: 1, 1, 1, 1>} : (tensor<11x64x12x114xf32>) -> tensor<11x64x12x57xf32>
  %4 = "ktensor.expand"(%arg1) {axes = array<i64: 1, 2, 3>} : (tensor<64x1x57xf32>) -> tensor<11x64x12x57xf32>
  %5 = arith.mulf %2, %4 : tensor<11x64x12x57xf32>
  %6 = "ktensor.expand"(%arg2) {axes = array<i64: 1, 2, 3>} : (tensor<64x1x57xf32>) -> tensor<11x64x12x57xf32>
  %7 = arith.mulf %3, %6 : tensor<11x64x12x57xf32>
  %8 = arith.subf %5, %7 : tensor<11x64x12x57xf32>
  %9 = arith.mulf %3, %4 : tensor<11x64x12x57xf32>
  %10 = arith.mulf %2, %6 : tensor<11x64x12x57xf32>
  %11 = arith.addf %9, %10 : tensor<11x64x12x57xf32>
  %12 = "ktensor.concat"(%8, %11) {axis = 3} : (tensor<11x64x12x57xf32>, tensor<11x64x12x57xf32>) -> tensor<11x64x12x114xf32>
  %13 = arith.truncf %12 : tensor<11x64x12x114xf32> to tensor<11x64x12x114xbf16>
  return %13 : tensor<11x64x12x114xbf16>
}
