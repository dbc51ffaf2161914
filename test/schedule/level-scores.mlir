// Scores that are the same for every key give weights that no schedule may keep for one key alone.
// RUN: kopt-run %s --check --schedule='0:grid 1:grid 2:serial 2:vector=6 keep=3/1 online'
// RUN: kopt-run %s --check --schedule='0:grid 1:grid 2:serial 2:vector=6 keep=3/1'
func.func @main(%s: tensor<2xf32>, %v: tensor<32x8xf32>) -> tensor<2x8xf32> {
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xff800000 : f32
  %scores = "ktensor.expand"(%s) {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<2x32xf32>
  %most = "ktensor.reduce"(%scores, %least) ({
  ^bb0(%a: f32, %b: f32):
    %r = arith.maximumf %a, %b : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<2x32xf32>, f32) -> tensor<2xf32>
  %shift = "ktensor.expand"(%most) {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<2x32xf32>
  %shifted = arith.subf %scores, %shift : tensor<2x32xf32>
  %weights = math.exp %shifted : tensor<2x32xf32>
  %y = "ktensor.contract"(%weights, %v) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>}
    : (tensor<2x32xf32>, tensor<32x8xf32>) -> tensor<2x8xf32>
  return %y : tensor<2x8xf32>
}
