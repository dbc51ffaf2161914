// A convolution whose results the next one needs padded keeps its own kernel, with plain factors.
// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-fold-movement --kopt-fuse --kopt-schedule | FileCheck %s

// CHECK: cut = "padding would keep it from the matrix units", schedule = "{{.*}}rows=
// CHECK-COUNT-2: cut = "matrix units need its channels aligned"
// CHECK: schedule = "{{.*}}rows=
func.func @main(%x: tensor<4x34x34x32xf16>, %u: tensor<77x3x3x32xf16>, %w: tensor<64x3x3x77xf16>) -> tensor<4x30x30x64xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x32x32x77xf32>
  %wide = linalg.conv_2d_nhwc_fhwc ins(%x, %u : tensor<4x34x34x32xf16>, tensor<77x3x3x32xf16>)
    outs(%zero : tensor<4x32x32x77xf32>) -> tensor<4x32x32x77xf32>
  %narrow = arith.truncf %wide : tensor<4x32x32x77xf32> to tensor<4x32x32x77xf16>
  %start = arith.constant dense<0.0> : tensor<4x30x30x64xf32>
  %y = linalg.conv_2d_nhwc_fhwc ins(%narrow, %w : tensor<4x32x32x77xf16>, tensor<64x3x3x77xf16>)
    outs(%start : tensor<4x30x30x64xf32>) -> tensor<4x30x30x64xf32>
  return %y : tensor<4x30x30x64xf32>
}
