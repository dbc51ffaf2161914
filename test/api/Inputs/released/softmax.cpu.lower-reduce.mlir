module attributes {kopt.detected_as = "cpu", kopt.target = "znver3"} {
  func.func @softmax(%arg0: tensor<24x24xbf16>) -> tensor<24x24xbf16> attributes {kopt.checked} {
    %c24 = arith.constant 24 : index
    %0 = "kloop.buffer"(%arg0) : (tensor<24x24xbf16>) -> memref<576xbf16>
    %1:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<24x24xbf16>, memref<576xbf16>)
    %c3 = arith.constant 3 : index
    %c8 = arith.constant 8 : index
    "kloop.kernel"(%c24, %c3, %c8) ({
    ^bb0(%arg1: index, %arg2: index, %arg3: index):
      %cst = arith.constant 0xFF800000 : f32
      %cst_0 = arith.constant 0.000000e+00 : f32
      %c0 = arith.constant 0 : index
      %c24_1 = arith.constant 24 : index
      %c1 = arith.constant 1 : index
      %c8_2 = arith.constant 8 : index
      %2 = arith.muli %arg2, %c8_2 : index
      %3 = arith.addi %2, %arg3 : index
      %true = arith.constant true
      scf.for %arg4 = %c0 to %c24_1 step %c1 {
        %4 = arith.muli %arg4, %c24_1 : index
        %5 = arith.addi %3, %4 : index
        %6 = "kvector.load"(%0, %5, %true) : (memref<576xbf16>, index, i1) -> tensor<3x8xbf16, [1, 2]>
        %7 = arith.extf %6 : tensor<3x8xbf16, [1, 2]> to tensor<3x8xf32, [1, 2]>
        %8 = "kvector.reduce"(%7, %cst, %arg2, %arg3) ({
        ^bb0(%arg5: f32, %arg6: f32):
          %16 = arith.maximumf %arg5, %arg6 : f32
          vector.yield %16 : f32
        }) : (tensor<3x8xf32, [1, 2]>, f32, index, index) -> f32
        %9 = "kvector.broadcast"(%8) : (f32) -> tensor<3x8xf32, [1, 2]>
        %10 = arith.subf %7, %9 : tensor<3x8xf32, [1, 2]>
        %11 = math.exp %10 : tensor<3x8xf32, [1, 2]>
        %12 = "kvector.reduce"(%11, %cst_0, %arg2, %arg3) ({
        ^bb0(%arg5: f32, %arg6: f32):
          %16 = arith.addf %arg5, %arg6 : f32
          vector.yield %16 : f32
        }) : (tensor<3x8xf32, [1, 2]>, f32, index, index) -> f32
        %13 = "kvector.broadcast"(%12) : (f32) -> tensor<3x8xf32, [1, 2]>
        %14 = arith.divf %11, %13 fastmath<arcp> : tensor<3x8xf32, [1, 2]>
        %15 = arith.truncf %14 : tensor<3x8xf32, [1, 2]> to tensor<3x8xbf16, [1, 2]>
        "kvector.store"(%15, %1#1, %5, %true) : (tensor<3x8xbf16, [1, 2]>, memref<576xbf16>, index, i1) -> ()
      }
      vector.yield
    }) {form = "loops", levels = ["serial", "register", "vector"], schedule = "0:serial 1:register=3 1:vector=8", strides = array<i64: 0, 0, 0>, threads = 1 : i64} : (index, index, index) -> ()
    return %1#0 : tensor<24x24xbf16>
  }
}
