// A loop over blocks of keys ends with the keys, though it also checks the indices of a gather.
// RUN: kopt-opt %s --target=x86-64-v4 --kopt-import --kopt-simplify --kopt-fold-movement --kopt-fuse \
// RUN:   --kopt-merge-reductions --kopt-tile --kopt-tile-local --kopt-vectorize --kopt-lower-reduce \
// RUN:   | FileCheck %s --implicit-check-not='to %c1024'
// RUN: kopt-run %s --check --sizes=1,70 --input=random --input=random --input=random --input=random:0..31 \
// RUN:   --input=random
// CHECK: kvector.check
func.func @main(%q: tensor<64x32xf32>, %k: tensor<?x32xf32>, %v: tensor<?x32xf32>, %at: tensor<64x?xi32>,
                %table: tensor<32xf32>) -> tensor<64x32xf32> {
  %first = arith.constant 0 : index
  %n = tensor.dim %k, %first : tensor<?x32xf32>
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xff800000 : f32
  %products = "ktensor.contract"(%q, %k) {left = array<i64: 0, 2>, right = array<i64: 1, 2>, result = array<i64: 0, 1>}
    : (tensor<64x32xf32>, tensor<?x32xf32>) -> tensor<64x?xf32>
  %bias = "ktensor.gather"(%table, %at) : (tensor<32xf32>, tensor<64x?xi32>) -> tensor<64x?xf32>
  %scores = arith.addf %products, %bias : tensor<64x?xf32>
  %most = "ktensor.reduce"(%scores, %least) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.maximumf %a, %b : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<64x?xf32>, f32) -> tensor<64xf32>
  %shift = "ktensor.expand"(%most, %n) {axes = array<i64: 0>} : (tensor<64xf32>, index) -> tensor<64x?xf32>
  %shifted = arith.subf %scores, %shift : tensor<64x?xf32>
  %powers = math.exp %shifted : tensor<64x?xf32>
  %total = "ktensor.reduce"(%powers, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.addf %a, %b : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<64x?xf32>, f32) -> tensor<64xf32>
  %divisor = "ktensor.expand"(%total, %n) {axes = array<i64: 0>} : (tensor<64xf32>, index) -> tensor<64x?xf32>
  %weights = arith.divf %powers, %divisor : tensor<64x?xf32>
  %y = "ktensor.contract"(%weights, %v) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>}
    : (tensor<64x?xf32>, tensor<?x32xf32>) -> tensor<64x32xf32>
  return %y : tensor<64x32xf32>
}
