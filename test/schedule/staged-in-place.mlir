// One result overwrites the argument, which the kept value's own loop would read again.
// RUN: for seed in 0 1 2 3; do \
// RUN:   kopt-run %s --check --seed=$seed --schedule='1:serial 0:grid 0:grid=3 keep=3/1' || exit 1; done
func.func @main(%x: tensor<15x2xf32> {kopt.donate = 1}) -> (tensor<15x2xf32>, tensor<15x2xf32>, tensor<15x2xf32>) {
  %half = arith.constant dense<0.5> : tensor<15x2xf32>
  %square = arith.mulf %x, %x : tensor<15x2xf32>
  %more = arith.addf %half, %square : tensor<15x2xf32>
  %is_more = arith.cmpf ogt, %more, %square : tensor<15x2xf32>
  %less = arith.select %is_more, %square, %more : tensor<15x2xi1>, tensor<15x2xf32>
  return %less, %square, %less : tensor<15x2xf32>, tensor<15x2xf32>, tensor<15x2xf32>
}
