// A kept value that needs a running maximum cannot be filled by a loop inside that maximum's.
// RUN: not kopt-run %s --schedule='0:grid 1:grid 3:serial 2:serial 4:serial 1:serial=4 \
// RUN:   4:vector=32 keep=8/1 online' 2>&1 | FileCheck %s
// CHECK: error: the schedule puts another loop inside a scan's
func.func @attention(%arg0: tensor<1x4x40x32xf32>, %arg1: tensor<1x4x40x32xf32>, %arg2: tensor<1x4x40x32xf32>) -> (tensor<1x4x40x32xf32>) {
  %1 = "ktensor.permute"(%arg1) {axes = array<i64: 0, 1, 3, 2>} : (tensor<1x4x40x32xf32>) -> tensor<1x4x32x40xf32>
  %2 = "ktensor.contract"(%arg0, %1) {left = array<i64: 0, 1, 2, 3>, right = array<i64: 0, 1, 3, 4>, result = array<i64: 0, 1, 2, 4>} : (tensor<1x4x40x32xf32>, tensor<1x4x32x40xf32>) -> tensor<1x4x40x40xf32>
  %3 = arith.constant 3.200e+01 : f32
  %4 = math.sqrt %3 : f32
  %5 = "ktensor.expand"(%4) {axes = array<i64>} : (f32) -> tensor<1x4x40x40xf32>
  %6 = arith.divf %2, %5 : tensor<1x4x40x40xf32>
  %7 = "ktensor.iota"() {axis = 0} : () -> tensor<40x40xi64>
  %8 = "ktensor.iota"() {axis = 1} : () -> tensor<40x40xi64>
  %9 = arith.cmpi sle, %8, %7 : tensor<40x40xi64>
  %10 = arith.constant 0xff800000 : f32
  %11 = "ktensor.expand"(%10) {axes = array<i64>} : (f32) -> tensor<1x4x40x40xf32>
  %12 = "ktensor.expand"(%9) {axes = array<i64: 2, 3>} : (tensor<40x40xi1>) -> tensor<1x4x40x40xi1>
  %13 = arith.select %12, %6, %11 : tensor<1x4x40x40xi1>, tensor<1x4x40x40xf32>
  %17 = "ktensor.reduce"(%13, %10) ({
  ^bb0(%14: f32, %15: f32):
    %16 = arith.maximumf %14, %15 : f32
    vector.yield %16 : f32
  }) {axes = array<i64: 3>} : (tensor<1x4x40x40xf32>, f32) -> tensor<1x4x40xf32>
  %18 = "ktensor.expand"(%17) {axes = array<i64: 0, 1, 2>} : (tensor<1x4x40xf32>) -> tensor<1x4x40x1xf32>
  %19 = "ktensor.expand"(%18) {axes = array<i64: 0, 1, 2, 3>} : (tensor<1x4x40x1xf32>) -> tensor<1x4x40x40xf32>
  %20 = arith.subf %13, %19 : tensor<1x4x40x40xf32>
  %21 = math.exp %20 : tensor<1x4x40x40xf32>
  %22 = arith.constant 0.000e+00 : f32
  %26 = "ktensor.reduce"(%21, %22) ({
  ^bb0(%23: f32, %24: f32):
    %25 = arith.addf %23, %24 : f32
    vector.yield %25 : f32
  }) {axes = array<i64: 3>} : (tensor<1x4x40x40xf32>, f32) -> tensor<1x4x40xf32>
  %27 = "ktensor.expand"(%26) {axes = array<i64: 0, 1, 2>} : (tensor<1x4x40xf32>) -> tensor<1x4x40x1xf32>
  %28 = "ktensor.expand"(%27) {axes = array<i64: 0, 1, 2, 3>} : (tensor<1x4x40x1xf32>) -> tensor<1x4x40x40xf32>
  %29 = arith.divf %21, %28 : tensor<1x4x40x40xf32>
  %30 = "ktensor.contract"(%29, %arg2) {left = array<i64: 0, 1, 2, 3>, right = array<i64: 0, 1, 3, 4>, result = array<i64: 0, 1, 2, 4>} : (tensor<1x4x40x40xf32>, tensor<1x4x40x32xf32>) -> tensor<1x4x40x32xf32>
  return %30 : tensor<1x4x40x32xf32>
}
