// One result overwrites the argument, which a loop after the kept value's would read again.
// RUN: kopt-run %s --check --values=plain,plain,plain --schedule='0:serial keep=2/1'
func.func @main(%x: tensor<30xf32> {kopt.donate = 0}) -> (tensor<30xf32>, tensor<30xf32>) {
  %square = arith.mulf %x, %x : tensor<30xf32>
  %negated = arith.negf %x : tensor<30xf32>
  %product = arith.mulf %negated, %square : tensor<30xf32>
  return %square, %product : tensor<30xf32>, tensor<30xf32>
}
