// A row that is shifted onto vectors and read twice has a limit on its registers.
// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-simplify --kopt-fold-movement --kopt-fuse \
// RUN:   --kopt-merge-reductions --kopt-schedule | FileCheck %s

// CHECK-LABEL: @held
// CHECK: 1:vector=8 resident=2 align=
func.func @held(%x: tensor<1024x15001xbf16>) -> tensor<1024x15001xbf16> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<1024x15001xbf16>) outs(%x : tensor<1024x15001xbf16>) -> tensor<1024x15001xbf16>
  return %y : tensor<1024x15001xbf16>
}

// CHECK-LABEL: @kept
// CHECK: keep={{[0-9/]+}} resident=4 align=
func.func @kept(%x: tensor<1024x99991xbf16>) -> tensor<1024x99991xbf16> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<1024x99991xbf16>) outs(%x : tensor<1024x99991xbf16>) -> tensor<1024x99991xbf16>
  return %y : tensor<1024x99991xbf16>
}

// CHECK-LABEL: @aligned
// CHECK-NOT: resident
func.func @aligned(%x: tensor<1024x15000xbf16>) -> tensor<1024x15000xbf16> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<1024x15000xbf16>) outs(%x : tensor<1024x15000xbf16>) -> tensor<1024x15000xbf16>
  return %y : tensor<1024x15000xbf16>
}
