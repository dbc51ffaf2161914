func.func @softmax(%arg0: tensor<24x24xbf16>) -> (tensor<24x24xbf16>) {
  %1 = arith.extf %arg0 : tensor<24x24xbf16> to tensor<24x24xf32>
  %2 = arith.constant 0xff800000 : f32
  %6 = "ktensor.reduce"(%1, %2) ({
  ^bb0(%3: f32, %4: f32):
    %5 = arith.maximumf %3, %4 : f32
    vector.yield %5 : f32
  }) {axes = array<i64: 1>} : (tensor<24x24xf32>, f32) -> tensor<24xf32>
  %7 = "ktensor.expand"(%6) {axes = array<i64: 0>} : (tensor<24xf32>) -> tensor<24x1xf32>
  %8 = "ktensor.expand"(%7) {axes = array<i64: 0, 1>} : (tensor<24x1xf32>) -> tensor<24x24xf32>
  %9 = arith.subf %1, %8 : tensor<24x24xf32>
  %10 = math.exp %9 : tensor<24x24xf32>
  %11 = arith.constant 0.000e+00 : f32
  %15 = "ktensor.reduce"(%10, %11) ({
  ^bb0(%12: f32, %13: f32):
    %14 = arith.addf %12, %13 : f32
    vector.yield %14 : f32
  }) {axes = array<i64: 1>} : (tensor<24x24xf32>, f32) -> tensor<24xf32>
  %16 = "ktensor.expand"(%15) {axes = array<i64: 0>} : (tensor<24xf32>) -> tensor<24x1xf32>
  %17 = "ktensor.expand"(%16) {axes = array<i64: 0, 1>} : (tensor<24x1xf32>) -> tensor<24x24xf32>
  %18 = arith.divf %10, %17 : tensor<24x24xf32>
  %19 = arith.truncf %18 : tensor<24x24xf32> to tensor<24x24xbf16>
  return %19 : tensor<24x24xbf16>
}
