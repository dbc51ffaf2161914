// The cost model's rules for a machine with many threads.
// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-fold-movement --kopt-fuse --kopt-spread --kopt-merge-reductions --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --check --target=vulkan --entry=odd_rows
// RUN: kopt-run %s --check --target=vulkan --entry=window
// RUN: kopt-run %s --check --target=vulkan --entry=few_points

// Odd rows merge, so that stores are whole vectors.
// CHECK-LABEL: @odd_rows
// CHECK: schedule = "0*1:grid {{.*}}0*1:vector=8"
func.func @odd_rows(%x: tensor<301x77xf16>) -> tensor<303x79xf16> {
  %fill = arith.constant 1.0 : f16
  %y = "ktensor.pad"(%x, %fill) {low = array<i64: 1, 1>, high = array<i64: 1, 1>} : (tensor<301x77xf16>, f16) -> tensor<303x79xf16>
  return %y : tensor<303x79xf16>
}

// A thread's rows of a window are neighbours: their register digit comes after the threads'.
// CHECK-LABEL: @window
// CHECK: schedule = "{{.*}}1:subgroup={{.*}} 1:register={{[2-4]}}"
func.func @window(%x: tensor<700x37x37xf16>) -> tensor<700x35x35xf16> {
  %least = arith.constant 0xFC00 : f16
  %w = "ktensor.window"(%x) {axes = array<i64: 1, 2>, extents = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>} : (tensor<700x37x37xf16>) -> tensor<700x35x35x3x3xf16>
  %y = "ktensor.reduce"(%w, %least) ({
  ^bb0(%a: f16, %b: f16):
    %c = arith.maximumf %a, %b : f16
    vector.yield %c : f16
  }) {axes = array<i64: 3, 4>} : (tensor<700x35x35x3x3xf16>, f16) -> tensor<700x35x35xf16>
  return %y : tensor<700x35x35xf16>
}

// Ten steps are shared among five workgroups, where eight would leave three idle at the second.
// CHECK-LABEL: @kept_rows
// CHECK: schedule = "0:grid 1:serial 1:cluster={{[45]}} {{.*}} keep=0/1
func.func @kept_rows(%x: tensor<1000x40960xf32>) -> tensor<1000x40960xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<1000x40960xf32>) outs(%x : tensor<1000x40960xf32>) -> tensor<1000x40960xf32>
  return %y : tensor<1000x40960xf32>
}

// A small sum takes one launch, and a large one a whole wave.
// CHECK-LABEL: @sums
// CHECK-DAG: schedule = "0:serial 0:cluster=8
// CHECK-DAG: schedule = "0:serial 0:grid=528 {{.*}} resident=4"
func.func @sums(%x: tensor<100000xf32>, %y: tensor<100000000xf32>, %start: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %small = linalg.reduce { arith.addf } ins(%x : tensor<100000xf32>) outs(%start : tensor<f32>) dimensions = [0]
  %large = linalg.reduce { arith.addf } ins(%y : tensor<100000000xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %small, %large : tensor<f32>, tensor<f32>
}

// Scans in either direction are one kernel: a cluster to each of a few rows, or threads down columns.
// CHECK-LABEL: @scans
// CHECK-DAG: schedule = "0:grid 1:serial 1:cluster=7
// CHECK-DAG: schedule = "1:grid 0:serial 0:subgroup={{.*}} 0:register=8"
func.func @scans(%x: tensor<32x1000000xf32>, %y: tensor<9000x4096xf32>) -> (tensor<32x1000000xf32>, tensor<9000x4096xf32>) {
  %zero = arith.constant 0.0 : f32
  %along = "ktensor.scan"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1 : i64} : (tensor<32x1000000xf32>, f32) -> tensor<32x1000000xf32>
  %down = "ktensor.scan"(%y, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0 : i64} : (tensor<9000x4096xf32>, f32) -> tensor<9000x4096xf32>
  return %along, %down : tensor<32x1000000xf32>, tensor<9000x4096xf32>
}

// With more rows, the clusters' members are small, so that all of them fit at once.
// CHECK-LABEL: @many_scans
// CHECK: schedule = "0:grid 1:serial 1:cluster=4 1:subgroup=4 1:register=8
func.func @many_scans(%x: tensor<86x777024xf32>) -> tensor<86x777024xf32> {
  %zero = arith.constant 0.0 : f32
  %along = "ktensor.scan"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1 : i64} : (tensor<86x777024xf32>, f32) -> tensor<86x777024xf32>
  return %along : tensor<86x777024xf32>
}

// Ragged stores run long, and the loads beside them still take whole lines.
// CHECK-LABEL: @ragged_transposition
// CHECK: schedule = "0:grid 1:grid 0:register=16 0:subgroup=2 1:subgroup=8 1:lane=32 stage=0/0"
func.func @ragged_transposition(%x: tensor<4607x14568xf32>) -> tensor<14568x4607xf32> {
  %y = "ktensor.permute"(%x) {axes = array<i64: 1, 0>} : (tensor<4607x14568xf32>) -> tensor<14568x4607xf32>
  return %y : tensor<14568x4607xf32>
}

// A pair that fills a vector is stored as one.
// CHECK-LABEL: @pairs
// CHECK: schedule = "0:grid {{.*}}1:vector=2"
func.func @pairs(%x: tensor<2x100001xf64>, %out: tensor<100001x2xf64>) -> tensor<100001x2xf64> {
  %y = linalg.transpose ins(%x : tensor<2x100001xf64>) outs(%out : tensor<100001x2xf64>) permutation = [1, 0]
  return %y : tensor<100001x2xf64>
}

// A small batch shares its weights, but each of its long columns still gets its own workgroups.
// CHECK-LABEL: @small_batch
// CHECK: schedule = "0:grid {{.*}}1:cluster=
func.func @small_batch(%x: tensor<5x4000x2048xf32>, %w: tensor<2048xf32>) -> tensor<5x4000x2048xf32> {
  %p = linalg.softmax dimension(1) ins(%x : tensor<5x4000x2048xf32>) outs(%x : tensor<5x4000x2048xf32>) -> tensor<5x4000x2048xf32>
  %b = linalg.broadcast ins(%w : tensor<2048xf32>) outs(%x : tensor<5x4000x2048xf32>) dimensions = [0, 1]
  %y = arith.mulf %p, %b : tensor<5x4000x2048xf32>
  return %y : tensor<5x4000x2048xf32>
}

// Single bytes take a register each, so a thread that loads many is given room for them.
// CHECK-LABEL: @odd_bytes
// CHECK: schedule = "{{.*}}:register=28 {{.*}}resident=4"
func.func @odd_bytes(%x: tensor<211624x509xi8>, %start: tensor<509xi8>) -> tensor<509xi8> {
  %y = linalg.reduce { arith.maxsi } ins(%x : tensor<211624x509xi8>) outs(%start : tensor<509xi8>) dimensions = [0]
  return %y : tensor<509xi8>
}

// Too few points to fill the machine, so the minimum after their sums is cut across the grid.
// CHECK-LABEL: @few_points
// CHECK: schedule = "0:grid 1:grid={{[0-9]+}}
func.func @few_points(%x: tensor<64x20xf32>, %y: tensor<700x20xf32>) -> tensor<64xf32> {
  %xs = "ktensor.expand"(%x) {axes = array<i64: 0, 2>} : (tensor<64x20xf32>) -> tensor<64x700x20xf32>
  %ys = "ktensor.expand"(%y) {axes = array<i64: 1, 2>} : (tensor<700x20xf32>) -> tensor<64x700x20xf32>
  %apart = arith.subf %xs, %ys : tensor<64x700x20xf32>
  %terms = math.absf %apart : tensor<64x700x20xf32>
  %zero = arith.constant 0.0 : f32
  %distance = "ktensor.reduce"(%terms, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    vector.yield %sum : f32
  }) {axes = array<i64: 2>} : (tensor<64x700x20xf32>, f32) -> tensor<64x700xf32>
  %infinity = arith.constant 0x7f800000 : f32
  %r = "ktensor.reduce"(%distance, %infinity) ({
  ^bb0(%a: f32, %b: f32):
    %least = arith.minimumf %a, %b : f32
    vector.yield %least : f32
  }) {axes = array<i64: 1>} : (tensor<64x700xf32>, f32) -> tensor<64xf32>
  return %r : tensor<64xf32>
}

// A few threads with long work reach more cores in workgroups of one subgroup.
// CHECK-LABEL: @long_work
// CHECK: schedule = "0:grid 0:lane=32 0:vector=4"
func.func @long_work(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %a = math.sin %x : tensor<4096xf32>
  %b = math.powf %x, %a : tensor<4096xf32>
  %c = math.cos %b : tensor<4096xf32>
  %d = math.atan2 %c, %x : tensor<4096xf32>
  %y = math.tan %d : tensor<4096xf32>
  return %y : tensor<4096xf32>
}

// CHECK-LABEL: @short_work
// CHECK: schedule = "0:grid 0:subgroup=8 0:lane=32 0:vector=4"
func.func @short_work(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %y = arith.negf %x : tensor<4096xf32>
  return %y : tensor<4096xf32>
}
