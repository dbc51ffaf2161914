// A product near the least normal number may be fused with an add like any other.
// RUN: kopt-run %s --check --input=random:1e-154..4e-154 --input=random:2e-154..4e-154 \
// RUN:   --input=random:-9e-308..9e-308
func.func @main(%a: tensor<999xf64>, %b: tensor<999xf64>, %c: tensor<999xf64>) -> tensor<999xf64> {
  %product = arith.mulf %a, %b : tensor<999xf64>
  %sum = arith.addf %product, %c : tensor<999xf64>
  return %sum : tensor<999xf64>
}
