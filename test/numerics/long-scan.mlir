// Equal terms round the same way at every step, so a long running sum needs blocks like any other.
// RUN: kopt-run %s --check --input=random:0.88..0.9
// RUN: kopt-run %s --check --input=random:0.88..0.9 --schedule='1:serial 0:serial'
// RUN: kopt-run %s --check --input=random:0.88..0.9 --schedule='0:serial 0:register=2 0:vector=2 1:register=16'
// RUN: kopt-run %s --check --input=random:0.88..0.9 --target=vulkan
func.func @main(%x: tensor<16xf32>) -> tensor<60011x16xf32> {
  %terms = "ktensor.expand"(%x) {axes = array<i64: 1>} : (tensor<16xf32>) -> tensor<60011x16xf32>
  %zero = arith.constant 0.0 : f32
  %sums = "ktensor.scan"(%terms, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<60011x16xf32>, f32) -> tensor<60011x16xf32>
  return %sums : tensor<60011x16xf32>
}
