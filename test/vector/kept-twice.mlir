// The sum opens the rows' loop again inside itself, and keeps exponentials there too. Those that the
// outer loop has kept must survive.
// RUN: kopt-run %s --check --target=cpu --schedule='0:serial 1:serial keep=3/1'
func.func @main(%x: tensor<5x7xf32>) -> tensor<5x7xf32> {
  %y = linalg.softmax dimension(0) ins(%x : tensor<5x7xf32>) outs(%x : tensor<5x7xf32>) -> tensor<5x7xf32>
  return %y : tensor<5x7xf32>
}
