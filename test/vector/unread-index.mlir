// An offset within a tile that the index algebra cannot read is refused.
// RUN: not kopt-opt %s --target=sm_80 --kopt-distribute 2>&1 | FileCheck %s
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> attributes {kopt.checked} {
  %from = "kloop.buffer"(%x) : (tensor<64xf32>) -> memref<64xf32>
  %y, %to = "kloop.result"() {index = 0 : i64} : () -> (tensor<64xf32>, memref<64xf32>)
  %c16 = arith.constant 16 : index
  %c4 = arith.constant 4 : index
  "kloop.kernel"(%c16, %c4) ({
  ^bb0(%lane: index, %element: index):
    %true = arith.constant true
    // CHECK: unread-index.mlir:[[@LINE+1]]:11: error: this arith.shli of a tile's indices cannot be followed
    %at = arith.shli %lane, %element : index
    %tile = "kvector.load"(%from, %at, %true) : (memref<64xf32>, index, i1) -> tensor<16x4xf32, [0, 1]>
    "kvector.store"(%tile, %to, %at, %true) : (tensor<16x4xf32, [0, 1]>, memref<64xf32>, index, i1) -> ()
    vector.yield
  }) {form = "loops", levels = ["lane", "vector"], strides = array<i64: 1, 0>, threads = 32 : i64} : (index, index) -> ()
  return %y : tensor<64xf32>
}
