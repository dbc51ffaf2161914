// With two vectors in a step, each workgroup would keep 12 rows for 11, and have a core to itself.
// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-simplify --kopt-fold-movement --kopt-restate \
// RUN:   --kopt-fuse --kopt-merge-reductions --kopt-schedule | FileCheck %s
// CHECK: schedule = "0:grid 1:serial 1:cluster=8 1:subgroup=3 {{.*}} resident=2"
func.func @main(%arg0: tensor<256x256x28x28xbf16>, %arg1: tensor<256x256x28x28xbf16>, %arg2: tensor<256xbf16>, %arg3: tensor<256xbf16>) -> (tensor<256x256x28x28xbf16>, tensor<256xbf16>, tensor<256xbf16>) {
  %1 = arith.extf %arg1 : tensor<256x256x28x28xbf16> to tensor<256x256x28x28xf32> loc("_to_copy")
  %2 = arith.constant 0.000e+00 : f32 loc("var_mean")
  %6 = "ktensor.reduce"(%1, %2) ({
  ^bb0(%3: f32, %4: f32):
    %5 = arith.addf %3, %4 : f32 loc("var_mean")
    vector.yield %5 : f32
  }) {axes = array<i64: 0, 2, 3>} : (tensor<256x256x28x28xf32>, f32) -> tensor<256xf32> loc("var_mean")
  %7 = "ktensor.expand"(%6) {axes = array<i64: 1>} : (tensor<256xf32>) -> tensor<1x256x1x1xf32> loc("var_mean")
  %8 = arith.constant 2.00704000000000000e+05 : f32 loc("var_mean")
  %9 = "ktensor.expand"(%8) {axes = array<i64>} : (f32) -> tensor<1x256x1x1xf32> loc("var_mean")
  %10 = arith.divf %7, %9 : tensor<1x256x1x1xf32> loc("var_mean")
  %11 = "ktensor.expand"(%10) {axes = array<i64: 0, 1, 2, 3>} : (tensor<1x256x1x1xf32>) -> tensor<256x256x28x28xf32> loc("var_mean")
  %12 = arith.subf %1, %11 : tensor<256x256x28x28xf32> loc("var_mean")
  %13 = arith.mulf %12, %12 : tensor<256x256x28x28xf32> loc("var_mean")
  %17 = "ktensor.reduce"(%13, %2) ({
  ^bb0(%14: f32, %15: f32):
    %16 = arith.addf %14, %15 : f32 loc("var_mean")
    vector.yield %16 : f32
  }) {axes = array<i64: 0, 2, 3>} : (tensor<256x256x28x28xf32>, f32) -> tensor<256xf32> loc("var_mean")
  %18 = "ktensor.expand"(%17) {axes = array<i64: 1>} : (tensor<256xf32>) -> tensor<1x256x1x1xf32> loc("var_mean")
  %19 = arith.subf %8, %2 : f32 loc("var_mean")
  %20 = arith.maximumf %19, %2 : f32 loc("var_mean")
  %21 = "ktensor.expand"(%20) {axes = array<i64>} : (f32) -> tensor<1x256x1x1xf32> loc("var_mean")
  %22 = arith.divf %18, %21 : tensor<1x256x1x1xf32> loc("var_mean")
  %23 = arith.constant 1.00000000000000008e-05 : f32 loc("add")
  %24 = "ktensor.expand"(%23) {axes = array<i64>} : (f32) -> tensor<1x256x1x1xf32> loc("add")
  %25 = arith.addf %22, %24 : tensor<1x256x1x1xf32> loc("add")
  %26 = math.rsqrt %25 : tensor<1x256x1x1xf32> loc("rsqrt")
  %27 = "ktensor.reshape"(%10) : (tensor<1x256x1x1xf32>) -> tensor<256xf32> loc("squeeze")
  %28 = "ktensor.reshape"(%26) : (tensor<1x256x1x1xf32>) -> tensor<256xf32> loc("squeeze_1")
  %29 = arith.truncf %27 : tensor<256xf32> to tensor<256xbf16> loc("_to_copy_1")
  %30 = arith.truncf %28 : tensor<256xf32> to tensor<256xbf16> loc("_to_copy_2")
  %31 = arith.extf %arg0 : tensor<256x256x28x28xbf16> to tensor<256x256x28x28xf32> loc("_to_copy_4")
  %32 = arith.extf %arg2 : tensor<256xbf16> to tensor<256xf32> loc("_to_copy_6")
  %33 = arith.extf %29 : tensor<256xbf16> to tensor<256xf32> loc("_to_copy_7")
  %34 = arith.extf %30 : tensor<256xbf16> to tensor<256xf32> loc("_to_copy_8")
  %35 = "ktensor.reshape"(%33) : (tensor<256xf32>) -> tensor<1x256xf32> loc("unsqueeze_4")
  %36 = "ktensor.reshape"(%35) : (tensor<1x256xf32>) -> tensor<1x256x1xf32> loc("unsqueeze_5")
  %37 = "ktensor.reshape"(%36) : (tensor<1x256x1xf32>) -> tensor<1x256x1x1xf32> loc("unsqueeze_6")
  %41 = "ktensor.reduce"(%31, %2) ({
  ^bb0(%38: f32, %39: f32):
    %40 = arith.addf %38, %39 : f32 loc("sum_1")
    vector.yield %40 : f32
  }) {axes = array<i64: 0, 2, 3>} : (tensor<256x256x28x28xf32>, f32) -> tensor<256xf32> loc("sum_1")
  %42 = "ktensor.expand"(%37) {axes = array<i64: 0, 1, 2, 3>} : (tensor<1x256x1x1xf32>) -> tensor<256x256x28x28xf32> loc("sub_1")
  %43 = arith.subf %1, %42 : tensor<256x256x28x28xf32> loc("sub_1")
  %44 = arith.mulf %31, %43 : tensor<256x256x28x28xf32> loc("mul_2")
  %48 = "ktensor.reduce"(%44, %2) ({
  ^bb0(%45: f32, %46: f32):
    %47 = arith.addf %45, %46 : f32 loc("sum_2")
    vector.yield %47 : f32
  }) {axes = array<i64: 0, 2, 3>} : (tensor<256x256x28x28xf32>, f32) -> tensor<256xf32> loc("sum_2")
  %49 = arith.constant 4.98246173469387715e-06 : f32 loc("mul_3")
  %50 = "ktensor.expand"(%49) {axes = array<i64>} : (f32) -> tensor<256xf32> loc("mul_3")
  %51 = arith.mulf %41, %50 : tensor<256xf32> loc("mul_3")
  %52 = "ktensor.reshape"(%51) : (tensor<256xf32>) -> tensor<1x256xf32> loc("unsqueeze_7")
  %53 = "ktensor.reshape"(%52) : (tensor<1x256xf32>) -> tensor<1x256x1xf32> loc("unsqueeze_8")
  %54 = "ktensor.reshape"(%53) : (tensor<1x256x1xf32>) -> tensor<1x256x1x1xf32> loc("unsqueeze_9")
  %55 = arith.mulf %48, %50 : tensor<256xf32> loc("mul_4")
  %56 = arith.mulf %34, %34 : tensor<256xf32> loc("mul_5")
  %57 = arith.mulf %55, %56 : tensor<256xf32> loc("mul_6")
  %58 = "ktensor.reshape"(%57) : (tensor<256xf32>) -> tensor<1x256xf32> loc("unsqueeze_10")
  %59 = "ktensor.reshape"(%58) : (tensor<1x256xf32>) -> tensor<1x256x1xf32> loc("unsqueeze_11")
  %60 = "ktensor.reshape"(%59) : (tensor<1x256x1xf32>) -> tensor<1x256x1x1xf32> loc("unsqueeze_12")
  %61 = arith.mulf %34, %32 : tensor<256xf32> loc("mul_7")
  %62 = "ktensor.reshape"(%61) : (tensor<256xf32>) -> tensor<1x256xf32> loc("unsqueeze_13")
  %63 = "ktensor.reshape"(%62) : (tensor<1x256xf32>) -> tensor<1x256x1xf32> loc("unsqueeze_14")
  %64 = "ktensor.reshape"(%63) : (tensor<1x256x1xf32>) -> tensor<1x256x1x1xf32> loc("unsqueeze_15")
  %65 = "ktensor.expand"(%60) {axes = array<i64: 0, 1, 2, 3>} : (tensor<1x256x1x1xf32>) -> tensor<256x256x28x28xf32> loc("mul_8")
  %66 = arith.mulf %43, %65 : tensor<256x256x28x28xf32> loc("mul_8")
  %67 = arith.subf %31, %66 : tensor<256x256x28x28xf32> loc("sub_3")
  %68 = "ktensor.expand"(%54) {axes = array<i64: 0, 1, 2, 3>} : (tensor<1x256x1x1xf32>) -> tensor<256x256x28x28xf32> loc("sub_4")
  %69 = arith.subf %67, %68 : tensor<256x256x28x28xf32> loc("sub_4")
  %70 = "ktensor.expand"(%64) {axes = array<i64: 0, 1, 2, 3>} : (tensor<1x256x1x1xf32>) -> tensor<256x256x28x28xf32> loc("mul_9")
  %71 = arith.mulf %69, %70 : tensor<256x256x28x28xf32> loc("mul_9")
  %72 = arith.mulf %48, %34 : tensor<256xf32> loc("mul_10")
  %73 = arith.truncf %71 : tensor<256x256x28x28xf32> to tensor<256x256x28x28xbf16> loc("_to_copy_9")
  %74 = arith.truncf %72 : tensor<256xf32> to tensor<256xbf16> loc("_to_copy_10")
  %75 = arith.truncf %41 : tensor<256xf32> to tensor<256xbf16> loc("_to_copy_11")
  return %73, %74, %75 : tensor<256x256x28x28xbf16>, tensor<256xbf16>, tensor<256xbf16>
}
