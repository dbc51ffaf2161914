module attributes {kopt.detected_as = "cpu", kopt.target = "znver3"} {
  func.func @softmax(%arg0: tensor<24x24xbf16>) -> tensor<24x24xbf16> attributes {kopt.checked} {
    %c24 = arith.constant 24 : index
    %0 = "kloop.buffer"(%arg0) : (tensor<24x24xbf16>) -> memref<576xbf16>
    %1:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<24x24xbf16>, memref<576xbf16>)
    "kloop.kernel"(%c24, %c24) ({
    ^bb0(%arg1: index, %arg2: index):
      %c24_0 = arith.constant 24 : index
      %2 = arith.muli %arg1, %c24_0 : index
      %3 = arith.addi %2, %arg2 : index
      %true = arith.constant true
      %4 = "kloop.load"(%0, %3, %true) : (memref<576xbf16>, index, i1) -> bf16
      %5 = arith.extf %4 : bf16 to f32
      %cst = arith.constant 0xFF800000 : f32
      %6 = "kloop.reduce"(%5, %cst, %arg2) ({
      ^bb0(%arg3: f32, %arg4: f32):
        %12 = arith.maximumf %arg3, %arg4 : f32
        vector.yield %12 : f32
      }) : (f32, f32, index) -> f32
      %7 = arith.subf %5, %6 : f32
      %8 = math.exp %7 : f32
      %cst_1 = arith.constant 0.000000e+00 : f32
      %9 = "kloop.reduce"(%8, %cst_1, %arg2) ({
      ^bb0(%arg3: f32, %arg4: f32):
        %12 = arith.addf %arg3, %arg4 : f32
        vector.yield %12 : f32
      }) {merged} : (f32, f32, index) -> f32
      %10 = arith.divf %8, %9 fastmath<arcp> : f32
      %11 = arith.truncf %10 : f32 to bf16
      "kloop.store"(%11, %1#1, %3, %true) : (bf16, memref<576xbf16>, index, i1) -> ()
      vector.yield
    }) {schedule = "0:serial 1:register=3 1:vector=8"} : (index, index) -> ()
    return %1#0 : tensor<24x24xbf16>
  }
}
