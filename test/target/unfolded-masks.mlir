// With AVX-512, a tail's load and the multiply-add that uses it have the same mask.
// RUN: kopt-run %s --check --input=random:12 --input=random:2
func.func @main(%a: tensor<12xf32>, %b: tensor<?xf32>) -> tensor<12x?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %product = "ktensor.contract"(%a, %b) {left = array<i64: 0>, right = array<i64: 1>, result = array<i64: 0, 1>}
    : (tensor<12xf32>, tensor<?xf32>) -> tensor<12x?xf32>
  %length = tensor.dim %b, %c0 : tensor<?xf32>
  %zeros = tensor.splat %zero[%length] : tensor<12x?xf32>
  %terms = arith.addf %zeros, %product : tensor<12x?xf32>
  %sums = "ktensor.scan"(%terms, %zero) ({
  ^bb0(%x: f32, %y: f32):
    %sum = arith.addf %x, %y : f32
    vector.yield %sum : f32
  }) {axis = 1} : (tensor<12x?xf32>, f32) -> tensor<12x?xf32>
  return %sums : tensor<12x?xf32>
}
