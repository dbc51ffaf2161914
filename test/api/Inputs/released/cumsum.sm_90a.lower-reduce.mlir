module attributes {kopt.target = "sm_90a"} {
  func.func @cumsum(%arg0: tensor<64x1048576xf32>) -> tensor<64x1048576xf32> attributes {kopt.checked} {
    %c64 = arith.constant 64 : index
    %c1048576 = arith.constant 1048576 : index
    %0 = "kloop.buffer"(%arg0) : (tensor<64x1048576xf32>) -> memref<67108864xf32>
    %1:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<64x1048576xf32>, memref<67108864xf32>)
    %c64_0 = arith.constant 64 : index
    %c16 = arith.constant 16 : index
    %c8 = arith.constant 8 : index
    %c32 = arith.constant 32 : index
    %c4 = arith.constant 4 : index
    "kloop.kernel"(%c64, %c64_0, %c16, %c8, %c32, %c4) ({
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index, %arg5: index, %arg6: index):
      %cst = arith.constant 0.000000e+00 : f32
      %c0 = arith.constant 0 : index
      %c64_1 = arith.constant 64 : index
      %c1 = arith.constant 1 : index
      %c1048576_2 = arith.constant 1048576 : index
      %2 = arith.muli %arg1, %c1048576_2 : index
      %c1024 = arith.constant 1024 : index
      %3 = arith.muli %arg3, %c1024 : index
      %c128 = arith.constant 128 : index
      %4 = arith.muli %arg4, %c128 : index
      %c4_3 = arith.constant 4 : index
      %5 = arith.muli %arg5, %c4_3 : index
      %c16384 = arith.constant 16384 : index
      %6 = arith.addi %2, %3 : index
      %7 = arith.addi %6, %4 : index
      %8 = arith.addi %7, %5 : index
      %9 = arith.addi %8, %arg6 : index
      %true = arith.constant true
      %10 = scf.for %arg7 = %c0 to %c64_1 step %c1 iter_args(%arg8 = %cst) -> (f32) {
        %11 = arith.muli %arg7, %c16384 : index
        %12 = arith.addi %9, %11 : index
        %13 = "kvector.load"(%0, %12, %true) {ahead = 16384 : i64} : (memref<67108864xf32>, index, i1) -> tensor<16x8x32x4xf32, [2, 3, 4, 5]>
        %14 = "kvector.scan"(%13, %arg8, %arg3, %arg4, %arg5, %arg6) ({
        ^bb0(%arg9: f32, %arg10: f32):
          %16 = arith.addf %arg9, %arg10 : f32
          vector.yield %16 : f32
        }) : (tensor<16x8x32x4xf32, [2, 3, 4, 5]>, f32, index, index, index, index) -> tuple<tensor<16x8x32x4xf32, [2, 3, 4, 5]>, f32>
        %15:2 = builtin.unrealized_conversion_cast %14 : tuple<tensor<16x8x32x4xf32, [2, 3, 4, 5]>, f32> to tensor<16x8x32x4xf32, [2, 3, 4, 5]>, f32
        "kvector.store"(%15#0, %1#1, %12, %true) : (tensor<16x8x32x4xf32, [2, 3, 4, 5]>, memref<67108864xf32>, index, i1) -> ()
        scf.yield %15#1 : f32
      }
      vector.yield
    }) {form = "loops", levels = ["grid", "serial", "subgroup", "register", "lane", "vector"], schedule = "0:grid 1:serial 1:subgroup=16 1:register=8 1:lane=32 1:vector=4 prefetch=1/16384", strides = array<i64: 0, 0, 32, 0, 1, 0>, threads = 512 : i64} : (index, index, index, index, index, index) -> ()
    return %1#0 : tensor<64x1048576xf32>
  }
}
