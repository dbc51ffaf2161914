// Products whose operands have rows of odd length.
// RUN: %{cases}
// RUN: kopt-opt %s --split-input-file --target=sm_90a --kopt-import --kopt-simplify \
// RUN:   --kopt-fold-movement --kopt-fuse --kopt-schedule --kopt-tile | FileCheck %s
// RUN: kopt-opt %s --split-input-file --target=sm_90a --emit=ptx | grep prmt.b32.f4e

// Both are repacked, with zeros after each row: one along the terms, and one along the columns.
// CHECK-DAG: filled = 288 : i64, length = 267 : i64, pitch = 320
// CHECK-DAG: filled = 288 : i64, length = 261 : i64, pitch = 320
// CHECK: bulk producer
// kopt-run: --values=plain
func.func @main(%a: tensor<250x267xf16>, %b: tensor<267x261xf16>) -> tensor<250x261xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<250x267xf16>, tensor<267x261xf16>) -> tensor<250x261xf32>
  return %c : tensor<250x261xf32>
}

// -----
// Bytes that few rows multiply go straight to registers.
// CHECK: direct
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<5x1001xbf16>, %w: tensor<131x1001xi8>) -> tensor<5x131xf32> {
  %wide = arith.sitofp %w : tensor<131x1001xi8> to tensor<131x1001xbf16>
  %y = "ktensor.contract"(%x, %wide) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<5x1001xbf16>, tensor<131x1001xbf16>) -> tensor<5x131xf32>
  return %y : tensor<5x131xf32>
}

// -----
// So do halves.
// CHECK: direct
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<21x515xf16>, %w: tensor<77x515xf16>) -> tensor<21x77xf32> {
  %y = "ktensor.contract"(%x, %w) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<21x515xf16>, tensor<77x515xf16>) -> tensor<21x77xf32>
  return %y : tensor<21x77xf32>
}
