module attributes {kopt.target = "sm_90a"} {
  func.func @matmul(%arg0: tensor<4096x4096xbf16>, %arg1: tensor<4096x4096xbf16>) -> tensor<4096x4096xbf16> attributes {kopt.checked} {
    %c4096 = arith.constant 4096 : index
    %0 = "kloop.buffer"(%arg0) : (tensor<4096x4096xbf16>) -> memref<16777216xbf16>
    %1 = "kloop.buffer"(%arg1) : (tensor<4096x4096xbf16>) -> memref<16777216xbf16>
    %2:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<4096x4096xbf16>, memref<16777216xbf16>)
    %c2 = arith.constant 2 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %c8 = arith.constant 8 : index
    %c32 = arith.constant 32 : index
    %c4 = arith.constant 4 : index
    "kloop.kernel"(%c2, %c16, %c16, %c64, %c8, %c2, %c8, %c32, %c4, %c2, %c64) ({
    ^bb0(%arg2: index, %arg3: index, %arg4: index, %arg5: index, %arg6: index, %arg7: index, %arg8: index, %arg9: index, %arg10: index, %arg11: index, %arg12: index):
      %c8388608 = arith.constant 8388608 : index
      %3 = arith.muli %arg2, %c8388608 : index
      %c524288 = arith.constant 524288 : index
      %4 = arith.muli %arg4, %c524288 : index
      %c64_0 = arith.constant 64 : index
      %5 = arith.muli %arg5, %c64_0 : index
      %c65536 = arith.constant 65536 : index
      %6 = arith.muli %arg6, %c65536 : index
      %c32768 = arith.constant 32768 : index
      %7 = arith.muli %arg7, %c32768 : index
      %c4096_1 = arith.constant 4096 : index
      %8 = arith.muli %arg8, %c4096_1 : index
      %9 = arith.addi %3, %4 : index
      %10 = arith.addi %9, %5 : index
      %11 = arith.addi %10, %6 : index
      %12 = arith.addi %11, %7 : index
      %13 = arith.addi %12, %8 : index
      %14 = arith.addi %13, %arg12 : index
      %true = arith.constant true
      %15 = "kloop.load"(%0, %14, %true) : (memref<16777216xbf16>, index, i1) -> bf16
      %16 = arith.extf %15 : bf16 to f32
      %c256 = arith.constant 256 : index
      %17 = arith.muli %arg3, %c256 : index
      %c262144 = arith.constant 262144 : index
      %18 = arith.muli %arg5, %c262144 : index
      %c8_2 = arith.constant 8 : index
      %19 = arith.muli %arg9, %c8_2 : index
      %c2_3 = arith.constant 2 : index
      %20 = arith.muli %arg10, %c2_3 : index
      %21 = arith.muli %arg12, %c4096_1 : index
      %22 = arith.addi %17, %18 : index
      %23 = arith.addi %22, %19 : index
      %24 = arith.addi %23, %20 : index
      %25 = arith.addi %24, %arg11 : index
      %26 = arith.addi %25, %21 : index
      %27 = "kloop.load"(%1, %26, %true) : (memref<16777216xbf16>, index, i1) -> bf16
      %28 = arith.extf %27 : bf16 to f32
      %29 = arith.mulf %16, %28 fastmath<contract> : f32
      %cst = arith.constant 0.000000e+00 : f32
      %30 = "kloop.reduce"(%29, %cst, %arg5, %arg12) ({
      ^bb0(%arg13: f32, %arg14: f32):
        %40 = arith.addf %arg13, %arg14 fastmath<contract> : f32
        vector.yield %40 : f32
      }) : (f32, f32, index, index) -> f32
      %31 = arith.truncf %30 : f32 to bf16
      %32 = arith.addi %3, %17 : index
      %33 = arith.addi %32, %4 : index
      %34 = arith.addi %33, %6 : index
      %35 = arith.addi %34, %7 : index
      %36 = arith.addi %35, %8 : index
      %37 = arith.addi %36, %19 : index
      %38 = arith.addi %37, %20 : index
      %39 = arith.addi %38, %arg11 : index
      "kloop.store"(%31, %2#1, %39, %true) : (bf16, memref<16777216xbf16>, index, i1) -> ()
      vector.yield
    }) {bulk, form = "digits", fragments, levels = ["grid", "grid", "grid", "serial", "subgroup", "register", "lane", "register", "lane", "vector", "register"], ring = 4 : i64, schedule = "0:grid 1:grid 0:grid=16 2:serial 0:subgroup=8 0:rows=16 1:columns=256 2:register=64 ring=4 bulk", strides = array<i64: 0, 0, 0, 0, 32, 0, 4, 0, 1, 0, 0>, threads = 256 : i64} : (index, index, index, index, index, index, index, index, index, index, index) -> ()
    return %2#0 : tensor<4096x4096xbf16>
  }
}
