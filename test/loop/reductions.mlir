// RUN: kopt-opt %s --split-input-file --target=sm_90a --kopt-import --kopt-simplify --kopt-fold-movement --kopt-fuse | FileCheck %s

// The sum reuses the axis that the result is stored along.
// CHECK-LABEL: func @normalize
// CHECK: "kloop.kernel"(%c512, %c300)
// CHECK-NEXT: ^bb0(%{{.*}}: index, %[[J:.*]]: index)
// CHECK: %[[X:.*]] = "kloop.load"
// CHECK-NOT: kloop.load
// CHECK: %[[SUM:.*]] = "kloop.reduce"(%[[X]], %{{.*}}, %[[J]])
// CHECK: arith.divf %[[X]], %[[SUM]] fastmath<arcp>
// CHECK-NOT: kloop.kernel
func.func @normalize(%x: tensor<512x300xf32>) -> tensor<512x300xf32> {
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<512x300xf32>, f32) -> tensor<512xf32>
  %wide = "ktensor.expand"(%sum) {axes = array<i64: 0>} : (tensor<512xf32>) -> tensor<512x300xf32>
  %y = arith.divf %x, %wide : tensor<512x300xf32>
  return %y : tensor<512x300xf32>
}

// -----

// Row sums, column sums and an elementwise result share one load.
// CHECK-LABEL: func @three_results
// CHECK: kloop.kernel
// CHECK: kloop.load
// CHECK-NOT: kloop.{{load|kernel}}
// CHECK-COUNT-3: kloop.store
// CHECK-NOT: kloop.kernel
func.func @three_results(%x: tensor<512x300xf32>) -> (tensor<512xf32>, tensor<300xf32>, tensor<512x300xf32>) {
  %zero = arith.constant 0.0 : f32
  %rows = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<512x300xf32>, f32) -> tensor<512xf32>
  %columns = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 0>} : (tensor<512x300xf32>, f32) -> tensor<300xf32>
  %y = math.exp %x : tensor<512x300xf32>
  return %rows, %columns, %y : tensor<512xf32>, tensor<300xf32>, tensor<512x300xf32>
}

// -----

// The stored axis is split to meet the reduced one.
// CHECK-LABEL: func @groups
// CHECK: "kloop.kernel"(%c256, %c32, %c20)
// CHECK: kloop.load
// CHECK-NOT: kloop.{{load|kernel}}
// CHECK: return
func.func @groups(%x: tensor<256x640xf32>) -> tensor<256x640xf32> {
  %zero = arith.constant 0.0 : f32
  %g = "ktensor.reshape"(%x) : (tensor<256x640xf32>) -> tensor<256x32x20xf32>
  %sum = "ktensor.reduce"(%g, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 2>} : (tensor<256x32x20xf32>, f32) -> tensor<256x32xf32>
  %wide = "ktensor.expand"(%sum) {axes = array<i64: 0, 1>} : (tensor<256x32xf32>) -> tensor<256x32x20xf32>
  %flat = "ktensor.reshape"(%wide) : (tensor<256x32x20xf32>) -> tensor<256x640xf32>
  %y = arith.subf %x, %flat : tensor<256x640xf32>
  return %y : tensor<256x640xf32>
}

// -----

// One workgroup would have to do all of it.
// CHECK-LABEL: func @whole_tensor
// CHECK: kloop.reduce
// CHECK: cut = "too few workgroups would share the work"
// CHECK: arith.subf
func.func @whole_tensor(%x: tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 0, 1>} : (tensor<4096x4096xf32>, f32) -> tensor<f32>
  %wide = "ktensor.expand"(%sum) {axes = array<i64>} : (tensor<f32>) -> tensor<4096x4096xf32>
  %y = arith.subf %x, %wide : tensor<4096x4096xf32>
  return %y : tensor<4096x4096xf32>
}

// -----

// CHECK-LABEL: func @window_over_sums
// CHECK: kloop.reduce
// CHECK: cut = "a reduction would be recomputed"
// CHECK-NOT: kloop.reduce
func.func @window_over_sums(%x: tensor<512x300xf32>) -> tensor<511xf32> {
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<512x300xf32>, f32) -> tensor<512xf32>
  %a = "ktensor.slice"(%sum) {offsets = array<i64: 0>, strides = array<i64: 1>} : (tensor<512xf32>) -> tensor<511xf32>
  %b = "ktensor.slice"(%sum) {offsets = array<i64: 1>, strides = array<i64: 1>} : (tensor<512xf32>) -> tensor<511xf32>
  %y = arith.subf %a, %b : tensor<511xf32>
  return %y : tensor<511xf32>
}

// -----

// Two products of one input share its load and their loop.
// CHECK-LABEL: func @siblings
// CHECK: "kloop.kernel"(%c256, %c256, %c256)
// CHECK-COUNT-3: kloop.load
// CHECK-NOT: kloop.{{load|kernel}}
func.func @siblings(%x: tensor<256x256xf32>, %v: tensor<256x256xf32>, %w: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %a = "ktensor.contract"(%x, %v) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>} : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %b = "ktensor.contract"(%x, %w) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>} : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %y = arith.mulf %a, %b : tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// -----

// CHECK-LABEL: func @costly_operand
// CHECK: math.exp
// CHECK: cut = "a contraction reuses it"
// CHECK: kloop.reduce
func.func @costly_operand(%x: tensor<256x256xf32>, %w: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %e = math.exp %x : tensor<256x256xf32>
  %y = "ktensor.contract"(%e, %w) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>} : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// -----

// CHECK-LABEL: func @cheap_operand
// CHECK: kloop.kernel
// CHECK-NOT: kloop.kernel
func.func @cheap_operand(%x: tensor<256x256xf32>, %w: tensor<256x256xi8>, %scale: tensor<256xf32>) -> tensor<256x256xf32> {
  %f = arith.sitofp %w : tensor<256x256xi8> to tensor<256x256xf32>
  %wide = "ktensor.expand"(%scale) {axes = array<i64: 1>} : (tensor<256xf32>) -> tensor<256x256xf32>
  %real = arith.mulf %f, %wide : tensor<256x256xf32>
  %y = "ktensor.contract"(%x, %real) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>} : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// -----

// The cut comes after the whole epilogue, and before the widening.
// CHECK-LABEL: func @product_then_sum
// CHECK: "kloop.alloc"{{.*}} memref<65536xf16>
// CHECK: math.tanh
// CHECK: cut = "a long reduction would feed another"
// CHECK: arith.extf
func.func @product_then_sum(%x: tensor<256x256xf32>, %w: tensor<256x256xf32>) -> tensor<256xf32> {
  %zero = arith.constant 0.0 : f32
  %m = "ktensor.contract"(%x, %w) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>} : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %t = math.tanh %m : tensor<256x256xf32>
  %narrow = arith.truncf %t : tensor<256x256xf32> to tensor<256x256xf16>
  %wide = arith.extf %narrow : tensor<256x256xf16> to tensor<256x256xf32>
  %y = "ktensor.reduce"(%wide, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<256x256xf32>, f32) -> tensor<256xf32>
  return %y : tensor<256xf32>
}

// -----

// CHECK-LABEL: func @short_product_then_sum
// CHECK: "kloop.kernel"(%c256, %c256, %c32)
// CHECK-NOT: kloop.kernel
func.func @short_product_then_sum(%x: tensor<256x32xf32>, %w: tensor<32x256xf32>) -> tensor<256xf32> {
  %zero = arith.constant 0.0 : f32
  %m = "ktensor.contract"(%x, %w) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>} : (tensor<256x32xf32>, tensor<32x256xf32>) -> tensor<256x256xf32>
  %t = math.tanh %m : tensor<256x256xf32>
  %y = "ktensor.reduce"(%t, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1>} : (tensor<256x256xf32>, f32) -> tensor<256xf32>
  return %y : tensor<256xf32>
}

// -----

// CHECK-LABEL: func @cheap_stencil
// CHECK: kloop.kernel
// CHECK-COUNT-3: arith.mulf
// CHECK-NOT: kloop.kernel
func.func @cheap_stencil(%x: tensor<16777216xf32>) -> tensor<16777214xf32> {
  %e = arith.mulf %x, %x : tensor<16777216xf32>
  %a = "ktensor.slice"(%e) {offsets = array<i64: 0>, strides = array<i64: 1>} : (tensor<16777216xf32>) -> tensor<16777214xf32>
  %b = "ktensor.slice"(%e) {offsets = array<i64: 1>, strides = array<i64: 1>} : (tensor<16777216xf32>) -> tensor<16777214xf32>
  %c = "ktensor.slice"(%e) {offsets = array<i64: 2>, strides = array<i64: 1>} : (tensor<16777216xf32>) -> tensor<16777214xf32>
  %ab = arith.addf %a, %b : tensor<16777214xf32>
  %y = arith.addf %ab, %c : tensor<16777214xf32>
  return %y : tensor<16777214xf32>
}

// -----

// CHECK-LABEL: func @costly_stencil
// CHECK: math.exp
// CHECK-NOT: math.exp
// CHECK: cut = "recomputing it costs more"
func.func @costly_stencil(%x: tensor<16777216xf32>) -> tensor<16777214xf32> {
  %s = math.sin %x : tensor<16777216xf32>
  %t = math.tanh %s : tensor<16777216xf32>
  %u = math.erf %t : tensor<16777216xf32>
  %v = math.cos %u : tensor<16777216xf32>
  %e = math.exp %v : tensor<16777216xf32>
  %a = "ktensor.slice"(%e) {offsets = array<i64: 0>, strides = array<i64: 1>} : (tensor<16777216xf32>) -> tensor<16777214xf32>
  %b = "ktensor.slice"(%e) {offsets = array<i64: 1>, strides = array<i64: 1>} : (tensor<16777216xf32>) -> tensor<16777214xf32>
  %c = "ktensor.slice"(%e) {offsets = array<i64: 2>, strides = array<i64: 1>} : (tensor<16777216xf32>) -> tensor<16777214xf32>
  %ab = arith.addf %a, %b : tensor<16777214xf32>
  %y = arith.addf %ab, %c : tensor<16777214xf32>
  return %y : tensor<16777214xf32>
}

// -----

// The kernel walks its axis backwards, so no flipped copy is stored.
// CHECK-LABEL: func @reverse_scan
// CHECK: kloop.kernel
// CHECK: kloop.scan
// CHECK-NOT: kloop.kernel
func.func @reverse_scan(%x: tensor<512x300xf32>) -> tensor<512x300xf32> {
  %zero = arith.constant 0.0 : f32
  %y = "ktensor.scan"(%x, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axis = 1, reverse} : (tensor<512x300xf32>, f32) -> tensor<512x300xf32>
  return %y : tensor<512x300xf32>
}

// -----

// Only a plain maximum passes over the whole row.
// CHECK-LABEL: func @top_two
// CHECK: "kloop.kernel"(%c256, %c256{{.*}}, %c256
// CHECK: kloop.reduce
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.maximumf
// CHECK-NOT: kloop.reduce
// CHECK: kloop.kernel
// CHECK-COUNT-2: kloop.reduce
// CHECK: kloop.kernel
// CHECK-COUNT-2: kloop.reduce
// CHECK-NOT: kloop.kernel
func.func @top_two(%x: tensor<256x65536xf32>) -> (tensor<256x2xf32>, tensor<256x2xi64>) {
  %values, %indices = "ktensor.topk"(%x) {axis = 1} : (tensor<256x65536xf32>) -> (tensor<256x2xf32>, tensor<256x2xi64>)
  return %values, %indices : tensor<256x2xf32>, tensor<256x2xi64>
}

// -----

// Runs of ten halves end inside vectors, so the sums and their reader are apart. Runs of eight do not.
// CHECK-LABEL: func @ragged_runs
// CHECK: cut = "its short runs would keep its reader from using vectors"
// CHECK-LABEL: func @whole_runs
// CHECK-NOT: cut =
func.func @ragged_runs(%x: tensor<16x1024x32x10xf16>) -> tensor<16x1024x32x10xf32> {
  %wide = arith.extf %x : tensor<16x1024x32x10xf16> to tensor<16x1024x32x10xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%wide, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1, 3>} : (tensor<16x1024x32x10xf32>, f32) -> tensor<16x32xf32>
  %all = "ktensor.expand"(%sum) {axes = array<i64: 0, 2>} : (tensor<16x32xf32>) -> tensor<16x1024x32x10xf32>
  %y = arith.subf %wide, %all : tensor<16x1024x32x10xf32>
  return %y : tensor<16x1024x32x10xf32>
}
func.func @whole_runs(%x: tensor<16x1024x32x8xf16>) -> tensor<16x1024x32x8xf32> {
  %wide = arith.extf %x : tensor<16x1024x32x8xf16> to tensor<16x1024x32x8xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%wide, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 1, 3>} : (tensor<16x1024x32x8xf32>, f32) -> tensor<16x32xf32>
  %all = "ktensor.expand"(%sum) {axes = array<i64: 0, 2>} : (tensor<16x32xf32>) -> tensor<16x1024x32x8xf32>
  %y = arith.subf %wide, %all : tensor<16x1024x32x8xf32>
  return %y : tensor<16x1024x32x8xf32>
}

// -----

// A gate sums 240 products for each channel, and scales 49 pixels.
// CHECK-LABEL: func @gate
// CHECK: kloop.reduce
// CHECK: cut = "a reduction is broadcast over other points than its own"
// CHECK: kloop.kernel
// CHECK-NOT: kloop.reduce
func.func @gate(%s: tensor<240xf32>, %w: tensor<960x240xf32>, %x: tensor<49x960xf32>) -> tensor<49x960xf32> {
  %gate = "ktensor.contract"(%s, %w) {left = array<i64: 1>, right = array<i64: 0, 1>, result = array<i64: 0>}
    : (tensor<240xf32>, tensor<960x240xf32>) -> tensor<960xf32>
  %wide = "ktensor.expand"(%gate) {axes = array<i64: 1>} : (tensor<960xf32>) -> tensor<49x960xf32>
  %y = arith.mulf %x, %wide : tensor<49x960xf32>
  return %y : tensor<49x960xf32>
}

// -----

// Totals that are returned stay out of a product that would make them again for each column.
// CHECK-LABEL: func @returned_factor
// CHECK: "kloop.kernel"(%c4, %c672, %c196)
// CHECK: "kloop.kernel"(%c4, %c168, %c672)
func.func @returned_factor(%x: tensor<4x672x196xf32>, %w: tensor<168x672xf32>) -> (tensor<4x672x1xf32>, tensor<4x168xf32>) {
  %zero = arith.constant 0.0 : f32
  %totals = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 2>} : (tensor<4x672x196xf32>, f32) -> tensor<4x672xf32>
  %count = arith.constant dense<196.0> : tensor<4x672xf32>
  %means = arith.divf %totals, %count : tensor<4x672xf32>
  %result = "ktensor.reshape"(%means) : (tensor<4x672xf32>) -> tensor<4x672x1xf32>
  %y = "ktensor.contract"(%means, %w) {left = array<i64: 0, 2>, right = array<i64: 1, 2>, result = array<i64: 0, 1>}
    : (tensor<4x672xf32>, tensor<168x672xf32>) -> tensor<4x168xf32>
  return %result, %y : tensor<4x672x1xf32>, tensor<4x168xf32>
}
