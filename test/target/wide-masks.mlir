// A masked load that is wider than AVX2's vectors reads nothing past its buffer, though its second
// half has no lanes.
// RUN: kopt-run %s --check --input=random --input=random:9x3:0..0 --input=random \
// RUN:   --schedule='0:grid 0:grid=2 1:grid 1:vector=8'
func.func @main(%v0: tensor<1x9x3xf16>, %v3: tensor<9x3xi64>, %v6: tensor<9x3xf16>) -> (tensor<1x9x3xf16>) {
  %v1 = "ktensor.iota"() {axis = 0} : () -> tensor<9x3xi64>
  %v2 = "ktensor.iota"() {axis = 1} : () -> tensor<9x3xi64>
  %v4 = arith.addf %v0, %v0 : tensor<1x9x3xf16>
  %v5 = builtin.unrealized_conversion_cast %v3, %v1, %v2 : tensor<9x3xi64>, tensor<9x3xi64>, tensor<9x3xi64> to tuple<tensor<9x3xi64>, tensor<9x3xi64>, tensor<9x3xi64>>
  %v10 = "ktensor.scatter"(%v4, %v5, %v6) ({
  ^bb0(%v7: f16, %v8: f16):
    %v9 = arith.addf %v7, %v8 : f16
    vector.yield %v9 : f16
  }) {} : (tensor<1x9x3xf16>, tuple<tensor<9x3xi64>, tensor<9x3xi64>, tensor<9x3xi64>>, tensor<9x3xf16>) -> tensor<1x9x3xf16>
  return %v10 : tensor<1x9x3xf16>
}
