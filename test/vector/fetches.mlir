// How a GPU's kernels get at memory ahead of their arithmetic.
// DEFINE: %{tile} = kopt-opt %s --target=sm_90a --kopt-import --kopt-fold-movement --kopt-fuse \
// DEFINE:   --kopt-merge-reductions --kopt-schedule --kopt-tile
// DEFINE: %{lower} = %{tile} --kopt-coop-matrix --kopt-tile-local --kopt-vectorize --kopt-lower-reduce --kopt-overlap
// RUN: %{lower} | FileCheck %s --check-prefix=COPIES
// RUN: %{lower} --kopt-peel --kopt-distribute | FileCheck %s --check-prefix=HINTS
// RUN: %{tile} | FileCheck %s --check-prefix=PACKED

// A kept row passes through no register, and its loop has no wait.
// COPIES-LABEL: @kept_rows
// COPIES: scf.for
// COPIES-NOT: kvector.{{load|wait}}
// COPIES: kvector.copy_async{{.*}}
// COPIES-NEXT: }
// COPIES-NEXT: kvector.commit
// COPIES-NEXT: kvector.wait{{.*}}pending = 0
func.func @kept_rows(%x: tensor<300x40968xf32>) -> tensor<300x40968xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<300x40968xf32>) outs(%x : tensor<300x40968xf32>) -> tensor<300x40968xf32>
  return %y : tensor<300x40968xf32>
}

// Each of a thread's loads has a hint, though 160 threads are no whole number of lines. The last
// step's stay in its own row.
// HINTS-LABEL: @column_sums
// HINTS: scf.for
// HINTS: arith.min
// HINTS-COUNT-20: kvector.prefetch
// HINTS: 0:register=20 0:subgroup=5 0:lane=32 resident=2
func.func @column_sums(%x: tensor<20000x3135xf32>) -> (tensor<20000x3135xf32>, tensor<3135xf32>) {
  %zero = arith.constant 0.0 : f32
  %total = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<20000x3135xf32>, f32) -> tensor<20000xf32>
  %spread = "ktensor.expand"(%total) {axes = array<i64: 0>} : (tensor<20000xf32>) -> tensor<20000x3135xf32>
  %y = arith.subf %x, %spread : tensor<20000x3135xf32>
  %sums = "ktensor.reduce"(%y, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0>} : (tensor<20000x3135xf32>, f32) -> tensor<3135xf32>
  return %y, %sums : tensor<20000x3135xf32>, tensor<3135xf32>
}

// Each matrix of a batch stays in one piece, so its rows and the batch are copied as one axis.
// PACKED-LABEL: @odd_batches
// PACKED: schedule = "0*1:grid
func.func @odd_batches(%a: tensor<8x2048x1001xbf16>, %b: tensor<8x1001x2048xbf16>) -> tensor<8x2048x2048xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1, 3>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 2>}
    : (tensor<8x2048x1001xbf16>, tensor<8x1001x2048xbf16>) -> tensor<8x2048x2048xf32>
  return %c : tensor<8x2048x2048xf32>
}
