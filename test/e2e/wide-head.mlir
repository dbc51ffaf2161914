// Attention with a head that two workgroups share on sm_90a. Other machines store the scores.
// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-fold-movement --kopt-fuse --kopt-merge-reductions --kopt-schedule | FileCheck %s
// RUN: %{cases}

// CHECK-NOT: kloop.alloc
// CHECK: schedule = "{{.*}}[[WIDTH:[0-9]]]:grid=2 {{.*}} [[WIDTH]]:columns=144
func.func @main(%q: tensor<1x40x264xbf16>, %k: tensor<1x40x264xbf16>, %v: tensor<1x40x264xbf16>)
    -> tensor<1x40x264xbf16> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x40x264xbf16>, tensor<1x40x264xbf16>) -> tensor<1x40x40xf32>
  %root = arith.constant dense<11.3137083> : tensor<1x40x40xf32>
  %scaled = arith.divf %s, %root : tensor<1x40x40xf32>
  %i = "ktensor.iota"() {axis = 1} : () -> tensor<1x40x40xi32>
  %j = "ktensor.iota"() {axis = 2} : () -> tensor<1x40x40xi32>
  %seen = arith.cmpi sle, %j, %i : tensor<1x40x40xi32>
  %never = arith.constant dense<0xFF800000> : tensor<1x40x40xf32>
  %masked = arith.select %seen, %scaled, %never : tensor<1x40x40xi1>, tensor<1x40x40xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x40x40xf32>, f32) -> tensor<1x40xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1>} : (tensor<1x40xf32>) -> tensor<1x40x40xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x40x40xf32>
  %e = math.exp %shifted : tensor<1x40x40xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x40x40xf32>, f32) -> tensor<1x40xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0, 1>} : (tensor<1x40xf32>) -> tensor<1x40x40xf32>
  %p = arith.divf %e, %sum_all : tensor<1x40x40xf32>
  %rounded = arith.truncf %p : tensor<1x40x40xf32> to tensor<1x40x40xbf16>
  %o = "ktensor.contract"(%rounded, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x40x40xbf16>, tensor<1x40x264xbf16>) -> tensor<1x40x264xbf16>
  return %o : tensor<1x40x264xbf16>
}
