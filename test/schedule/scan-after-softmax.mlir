// A scan's loop goes inside that of a one-pass softmax, whose running maximum is a scan too.
// RUN: kopt-run %s --check --schedule='1:serial 0:serial online'
// RUN: kopt-run %s --check --schedule='0:serial 1:serial online'
func.func @main(%x: tensor<5x33xf32>) -> tensor<5x33xf32> {
  %p = linalg.softmax dimension(0) ins(%x : tensor<5x33xf32>) outs(%x : tensor<5x33xf32>) -> tensor<5x33xf32>
  %zero = arith.constant 0.0 : f32
  %y = "ktensor.scan"(%p, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    vector.yield %sum : f32
  }) {axis = 1} : (tensor<5x33xf32>, f32) -> tensor<5x33xf32>
  return %y : tensor<5x33xf32>
}
