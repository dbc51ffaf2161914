module attributes {kopt.target = "sm_90a"} {
  func.func @matmul(%arg0: tensor<4096x4096xbf16>, %arg1: tensor<4096x4096xbf16>) -> tensor<4096x4096xbf16> attributes {kopt.checked} {
    %c4096 = arith.constant 4096 : index
    %0 = "kloop.buffer"(%arg0) : (tensor<4096x4096xbf16>) -> memref<16777216xbf16>
    %1 = "kloop.buffer"(%arg1) : (tensor<4096x4096xbf16>) -> memref<16777216xbf16>
    %2:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<4096x4096xbf16>, memref<16777216xbf16>)
    "kloop.kernel"(%c4096, %c4096, %c4096) ({
    ^bb0(%arg2: index, %arg3: index, %arg4: index):
      %c4096_0 = arith.constant 4096 : index
      %3 = arith.muli %arg2, %c4096_0 : index
      %4 = arith.addi %3, %arg4 : index
      %true = arith.constant true
      %5 = "kloop.load"(%0, %4, %true) : (memref<16777216xbf16>, index, i1) -> bf16
      %6 = arith.extf %5 : bf16 to f32
      %7 = arith.muli %arg4, %c4096_0 : index
      %8 = arith.addi %arg3, %7 : index
      %9 = "kloop.load"(%1, %8, %true) : (memref<16777216xbf16>, index, i1) -> bf16
      %10 = arith.extf %9 : bf16 to f32
      %11 = arith.mulf %6, %10 fastmath<contract> : f32
      %cst = arith.constant 0.000000e+00 : f32
      %12 = "kloop.reduce"(%11, %cst, %arg4) ({
      ^bb0(%arg5: f32, %arg6: f32):
        %15 = arith.addf %arg5, %arg6 fastmath<contract> : f32
        vector.yield %15 : f32
      }) : (f32, f32, index) -> f32
      %13 = arith.truncf %12 : f32 to bf16
      %14 = arith.addi %3, %arg3 : index
      "kloop.store"(%13, %2#1, %14, %true) : (bf16, memref<16777216xbf16>, index, i1) -> ()
      vector.yield
    }) {schedule = "0:grid 1:grid 0:grid=16 2:serial 0:subgroup=8 0:rows=16 1:columns=256 2:register=64 ring=4 bulk"} : (index, index, index) -> ()
    return %2#0 : tensor<4096x4096xbf16>
  }
}
