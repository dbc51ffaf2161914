module attributes {kopt.detected_as = "cpu", kopt.target = "znver3"} {
  func.func @softmax(%arg0: tensor<24x24xbf16>) -> tensor<24x24xbf16> attributes {kopt.checked} {
    %c24 = arith.constant 24 : index
    %0 = "kloop.buffer"(%arg0) : (tensor<24x24xbf16>) -> memref<576xbf16>
    %1:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<24x24xbf16>, memref<576xbf16>)
    %c3 = arith.constant 3 : index
    %c8 = arith.constant 8 : index
    "kloop.kernel"(%c24, %c3, %c8) ({
    ^bb0(%arg1: index, %arg2: index, %arg3: index):
      %c24_0 = arith.constant 24 : index
      %2 = arith.muli %arg1, %c24_0 : index
      %c8_1 = arith.constant 8 : index
      %3 = arith.muli %arg2, %c8_1 : index
      %4 = arith.addi %2, %3 : index
      %5 = arith.addi %4, %arg3 : index
      %true = arith.constant true
      %6 = "kloop.load"(%0, %5, %true) : (memref<576xbf16>, index, i1) -> bf16
      %7 = arith.extf %6 : bf16 to f32
      %cst = arith.constant 0xFF800000 : f32
      %8 = "kloop.reduce"(%7, %cst, %arg2, %arg3) ({
      ^bb0(%arg4: f32, %arg5: f32):
        %14 = arith.maximumf %arg4, %arg5 : f32
        vector.yield %14 : f32
      }) : (f32, f32, index, index) -> f32
      %9 = arith.subf %7, %8 : f32
      %10 = math.exp %9 : f32
      %cst_2 = arith.constant 0.000000e+00 : f32
      %11 = "kloop.reduce"(%10, %cst_2, %arg2, %arg3) ({
      ^bb0(%arg4: f32, %arg5: f32):
        %14 = arith.addf %arg4, %arg5 : f32
        vector.yield %14 : f32
      }) : (f32, f32, index, index) -> f32
      %12 = arith.divf %10, %11 fastmath<arcp> : f32
      %13 = arith.truncf %12 : f32 to bf16
      "kloop.store"(%13, %1#1, %5, %true) : (bf16, memref<576xbf16>, index, i1) -> ()
      vector.yield
    }) {form = "digits", levels = ["serial", "register", "vector"], schedule = "0:serial 1:register=3 1:vector=8", strides = array<i64: 0, 0, 0>, threads = 1 : i64} : (index, index, index) -> ()
    return %1#0 : tensor<24x24xbf16>
  }
}
