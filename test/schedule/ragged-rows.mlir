// Rows that end inside a vector, in data that outgrows a CPU's cache.
// RUN: kopt-opt %s --split-input-file --target=x86-64-v3,cores=2,cache-bytes=1024 --kopt-import \
// RUN:   --kopt-fold-movement --kopt-fuse --kopt-specialize --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --cases --check --target=cpu,cores=2,cache-bytes=1024 --sizes=12,77,300,511,516

// A costly point keeps whole vectors, and does not stream.
// CHECK: schedule = "{{.*}}1:vector=8 keep={{[0-9/]+}} prefetch={{[0-9/]+}}"
func.func @main(%x: tensor<64x300xf32>) -> tensor<64x300xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<64x300xf32>) outs(%x : tensor<64x300xf32>) -> tensor<64x300xf32>
  return %y : tensor<64x300xf32>
}

// -----
// A cheap one streams in whole vectors, in half ones, not at all in short rows, and shifted.
// CHECK: schedule = "{{.*}}1:vector=8 prefetch={{.*}} streaming"
// CHECK: schedule = "{{.*}}1:vector=4 prefetch={{.*}} streaming"
// CHECK: schedule = "{{.*}}1:vector=8 prefetch={{[0-9/]+}}"
// CHECK: schedule = "{{.*}}1:vector=8 align={{.*}} streaming"
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @main(%x: tensor<40x?xf32>) -> tensor<40x?xf32> {
  %zeros = arith.constant dense<0.0> : tensor<40xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<40x?xf32>) outs(%zeros : tensor<40xf32>) dimensions = [1]
  %y = linalg.generic {indexing_maps = [#row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<40xf32>) outs(%x : tensor<40x?xf32>) {
  ^bb0(%sum: f32, %element: f32):
    %difference = arith.subf %element, %sum : f32
    linalg.yield %difference : f32
  } -> tensor<40x?xf32>
  return %y : tensor<40x?xf32>
}
