// Attention whose mask splits the keys into rows and columns is still a chain, with one loop over them.
// RUN: kopt-opt %s --target=x86-64-v4 --kopt-import --kopt-simplify --kopt-fold-movement --kopt-fuse \
// RUN:   --kopt-merge-reductions --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --check
// RUN: kopt-run %s --check --target=vulkan
// CHECK: schedule = "{{.*}} [[KEYS:[0-9]\*[0-9]]]:serial {{.*}}[[KEYS]]:register{{.*}} online
func.func @main(%q: tensor<49x32xf32>, %k: tensor<49x32xf32>, %v: tensor<49x32xf32>, %mask: tensor<49x7x7xf32>)
    -> tensor<49x32xf32> {
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xff800000 : f32
  %products = "ktensor.contract"(%q, %k) {left = array<i64: 0, 2>, right = array<i64: 1, 2>, result = array<i64: 0, 1>}
    : (tensor<49x32xf32>, tensor<49x32xf32>) -> tensor<49x49xf32>
  %turned = "ktensor.permute"(%mask) {axes = array<i64: 0, 2, 1>} : (tensor<49x7x7xf32>) -> tensor<49x7x7xf32>
  %bias = "ktensor.reshape"(%turned) : (tensor<49x7x7xf32>) -> tensor<49x49xf32>
  %scores = arith.addf %products, %bias : tensor<49x49xf32>
  %most = "ktensor.reduce"(%scores, %least) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.maximumf %a, %b : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<49x49xf32>, f32) -> tensor<49xf32>
  %shift = "ktensor.expand"(%most) {axes = array<i64: 0>} : (tensor<49xf32>) -> tensor<49x49xf32>
  %shifted = arith.subf %scores, %shift : tensor<49x49xf32>
  %powers = math.exp %shifted : tensor<49x49xf32>
  %total = "ktensor.reduce"(%powers, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.addf %a, %b : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<49x49xf32>, f32) -> tensor<49xf32>
  %divisor = "ktensor.expand"(%total) {axes = array<i64: 0>} : (tensor<49xf32>) -> tensor<49x49xf32>
  %weights = arith.divf %powers, %divisor : tensor<49x49xf32>
  %y = "ktensor.contract"(%weights, %v) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>}
    : (tensor<49x49xf32>, tensor<49x32xf32>) -> tensor<49x32xf32>
  return %y : tensor<49x32xf32>
}
