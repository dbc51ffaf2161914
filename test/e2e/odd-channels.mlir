// Convolutions over an odd number of channels, which are padded for NVIDIA's matrix units.
// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-fold-movement --kopt-fuse | FileCheck %s
// RUN: %{cases}

// CHECK-COUNT-2: cut = "matrix units need its channels aligned"
// CHECK: "kloop.kernel"({{.*}}%c48
// kopt-run: --values=plain
func.func @main(%x: tensor<1x20x18x35xbf16>, %w: tensor<150x3x3x35xbf16>) -> tensor<1x20x18x150xf32> {
  %nothing = arith.constant 0.0 : bf16
  %magnitude = math.absf %x : tensor<1x20x18x35xbf16>
  %framed = "ktensor.pad"(%magnitude, %nothing) {low = array<i64: 0, 1, 1, 0>, high = array<i64: 0, 1, 1, 0>}
    : (tensor<1x20x18x35xbf16>, bf16) -> tensor<1x22x20x35xbf16>
  %zero = arith.constant dense<0.0> : tensor<1x20x18x150xf32>
  %y = linalg.conv_2d_nhwc_fhwc ins(%framed, %w : tensor<1x22x20x35xbf16>, tensor<150x3x3x35xbf16>)
    outs(%zero : tensor<1x20x18x150xf32>) -> tensor<1x20x18x150xf32>
  return %y : tensor<1x20x18x150xf32>
}
