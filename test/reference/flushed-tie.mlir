// Where subnormals flush, a negative one ties with +0, and a reordered maximum may keep either.
// RUN: kopt-run %s --check --target=vulkan --input=random:-1e-39..-1e-40 --input=random:0..0
func.func @main(%x: tensor<64x2xf32>, %start: tensor<64xf32>) -> tensor<64xf32> {
  %most = linalg.reduce ins(%x : tensor<64x2xf32>) outs(%start : tensor<64xf32>) dimensions = [1]
    (%element: f32, %best: f32) {
      %wins = arith.cmpf ogt, %element, %best : f32
      %next = arith.select %wins, %element, %best : f32
      linalg.yield %next : f32
    }
  return %most : tensor<64xf32>
}
