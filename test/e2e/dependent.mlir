// Reductions that wait for others along the same axes, which may take one pass.
// RUN: %{cases}

// One row, long enough to cross workgroups.
// kopt-run: --values=plain,-90..90
func.func @main(%x: tensor<300007xf32>)
    -> tensor<f32> {
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0>} : (tensor<300007xf32>, f32) -> tensor<f32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64>} : (tensor<f32>) -> tensor<300007xf32>
  %shifted = arith.subf %x, %max_all : tensor<300007xf32>
  %e = math.exp %shifted : tensor<300007xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0>} : (tensor<300007xf32>, f32) -> tensor<f32>
  %log = math.log %sum : tensor<f32>
  %r = arith.addf %log, %max : tensor<f32>
  return %r : tensor<f32>
}

// -----
// Rows of any length, the empty one too.
// kopt-run: --sizes=0,1,37,1500 --values=plain,hard
func.func @main(%x: tensor<3x?xf32>)
    -> tensor<3xf32> {
  %c1 = arith.constant 1 : index
  %size = tensor.dim %x, %c1 : tensor<3x?xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<3x?xf32>, f32) -> tensor<3xf32>
  %max_all = "ktensor.expand"(%max, %size) {axes = array<i64: 0>} : (tensor<3xf32>, index) -> tensor<3x?xf32>
  %shifted = arith.subf %x, %max_all : tensor<3x?xf32>
  %e = math.exp %shifted : tensor<3x?xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<3x?xf32>, f32) -> tensor<3xf32>
  %log = math.log %sum : tensor<3xf32>
  %r = arith.addf %log, %max : tensor<3xf32>
  return %r : tensor<3xf32>
}

// -----
// An infinite maximum is replaced by zero.
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<40x9xf32>)
    -> tensor<40xf32> {
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<40x9xf32>, f32) -> tensor<40xf32>
  %size = math.absf %max : tensor<40xf32>
  %infinity = arith.constant dense<0x7F800000> : tensor<40xf32>
  %infinite = arith.cmpf oeq, %size, %infinity : tensor<40xf32>
  %zeros = arith.constant dense<0.0> : tensor<40xf32>
  %center = arith.select %infinite, %zeros, %max : tensor<40xi1>, tensor<40xf32>
  %center_all = "ktensor.expand"(%center) {axes = array<i64: 0>} : (tensor<40xf32>) -> tensor<40x9xf32>
  %shifted = arith.subf %x, %center_all : tensor<40x9xf32>
  %e = math.exp %shifted : tensor<40x9xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<40x9xf32>, f32) -> tensor<40xf32>
  %log = math.log %sum : tensor<40xf32>
  %r = arith.addf %log, %center : tensor<40xf32>
  return %r : tensor<40xf32>
}

// -----
// Down columns, in f64.
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<301x21xf64>)
    -> tensor<21xf64> {
  %lowest = arith.constant 0xFFF0000000000000 : f64
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f64, %b: f64):
    %c = arith.maximumf %a, %b : f64
    vector.yield %c : f64
  }) {axes = array<i64: 0>} : (tensor<301x21xf64>, f64) -> tensor<21xf64>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 1>} : (tensor<21xf64>) -> tensor<301x21xf64>
  %shifted = arith.subf %x, %max_all : tensor<301x21xf64>
  %e = math.exp %shifted : tensor<301x21xf64>
  %zero = arith.constant 0.0 : f64
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f64, %b: f64):
    %c = arith.addf %a, %b : f64
    vector.yield %c : f64
  }) {axes = array<i64: 0>} : (tensor<301x21xf64>, f64) -> tensor<21xf64>
  %log = math.log %sum : tensor<21xf64>
  %r = arith.addf %log, %max : tensor<21xf64>
  return %r : tensor<21xf64>
}

// -----
// A softmax whose rows outgrow the cache.
// kopt-run: --values=plain,-200..200
func.func @main(%x: tensor<2x70001xf32>)
    -> tensor<2x70001xf32> {
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<2x70001xf32>, f32) -> tensor<2xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<2x70001xf32>
  %shifted = arith.subf %x, %max_all : tensor<2x70001xf32>
  %e = math.exp %shifted : tensor<2x70001xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<2x70001xf32>, f32) -> tensor<2xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<2x70001xf32>
  %r = arith.divf %e, %sum_all : tensor<2x70001xf32>
  return %r : tensor<2x70001xf32>
}

// -----
// A variance far from zero.
// kopt-run: --values=plain,1000..1001
func.func @main(%x: tensor<2x70001xf32>)
    -> (tensor<2xf32>, tensor<2xf32>) {
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<2x70001xf32>, f32) -> tensor<2xf32>
  %count = arith.constant dense<70001.0> : tensor<2xf32>
  %mean = arith.divf %sum, %count : tensor<2xf32>
  %mean_all = "ktensor.expand"(%mean) {axes = array<i64: 0>} : (tensor<2xf32>) -> tensor<2x70001xf32>
  %d = arith.subf %x, %mean_all : tensor<2x70001xf32>
  %square = arith.mulf %d, %d : tensor<2x70001xf32>
  %squares = "ktensor.reduce"(%square, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<2x70001xf32>, f32) -> tensor<2xf32>
  return %mean, %squares : tensor<2xf32>, tensor<2xf32>
}

// -----
// Over axes that are apart, and used along them.
// kopt-run: --values=plain,hard,1000..1001
func.func @main(%x: tensor<2x33x3x10xf32>)
    -> tensor<2x33x3x10xf32> {
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1, 3>} : (tensor<2x33x3x10xf32>, f32) -> tensor<2x3xf32>
  %count = arith.constant dense<330.0> : tensor<2x3xf32>
  %mean = arith.divf %sum, %count : tensor<2x3xf32>
  %mean_all = "ktensor.expand"(%mean) {axes = array<i64: 0, 2>} : (tensor<2x3xf32>) -> tensor<2x33x3x10xf32>
  %d = arith.subf %x, %mean_all : tensor<2x33x3x10xf32>
  %square = arith.mulf %d, %d : tensor<2x33x3x10xf32>
  %squares = "ktensor.reduce"(%square, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1, 3>} : (tensor<2x33x3x10xf32>, f32) -> tensor<2x3xf32>
  %scale = math.rsqrt %squares : tensor<2x3xf32>
  %scale_all = "ktensor.expand"(%scale) {axes = array<i64: 0, 2>} : (tensor<2x3xf32>) -> tensor<2x33x3x10xf32>
  %r = arith.mulf %d, %scale_all : tensor<2x33x3x10xf32>
  return %r : tensor<2x33x3x10xf32>
}

// -----
// Of any length.
// kopt-run: --sizes=0,1,37,1500 --values=plain,hard
func.func @main(%x: tensor<3x?xf32>)
    -> (tensor<3xf32>, tensor<3xf32>) {
  %c1 = arith.constant 1 : index
  %size = tensor.dim %x, %c1 : tensor<3x?xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<3x?xf32>, f32) -> tensor<3xf32>
  %count = arith.constant dense<1000.0> : tensor<3xf32>
  %mean = arith.divf %sum, %count : tensor<3xf32>
  %mean_all = "ktensor.expand"(%mean, %size) {axes = array<i64: 0>} : (tensor<3xf32>, index) -> tensor<3x?xf32>
  %d = arith.subf %x, %mean_all : tensor<3x?xf32>
  %square = arith.mulf %d, %d : tensor<3x?xf32>
  %squares = "ktensor.reduce"(%square, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<3x?xf32>, f32) -> tensor<3xf32>
  return %mean, %squares : tensor<3xf32>, tensor<3xf32>
}

// -----
// A weighted sum of the largest numbers is finite, in one workgroup and across many.
// kopt-run: --sizes=5,300,20000 --input=random --input=random:2e38..3.4e38
func.func @main(%x: tensor<1x17x?xf32>, %y: tensor<1x?x8xf32>) -> tensor<1x17x8xf32> {
  %p = linalg.softmax dimension(2) ins(%x : tensor<1x17x?xf32>)
    outs(%x : tensor<1x17x?xf32>) -> tensor<1x17x?xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x17x8xf32>
  %o = linalg.batch_matmul ins(%p, %y : tensor<1x17x?xf32>, tensor<1x?x8xf32>)
    outs(%zeros : tensor<1x17x8xf32>) -> tensor<1x17x8xf32>
  return %o : tensor<1x17x8xf32>
}

// -----
// Where one weight is all, subnormal numbers keep their digits.
// kopt-run: --sizes=20000 --input=random:-1e7..1e7 --input=random:1e-44..1e-40
func.func @main(%x: tensor<1x17x?xf32>, %y: tensor<1x?x8xf32>) -> tensor<1x17x8xf32> {
  %p = linalg.softmax dimension(2) ins(%x : tensor<1x17x?xf32>)
    outs(%x : tensor<1x17x?xf32>) -> tensor<1x17x?xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x17x8xf32>
  %o = linalg.batch_matmul ins(%p, %y : tensor<1x17x?xf32>, tensor<1x?x8xf32>)
    outs(%zeros : tensor<1x17x8xf32>) -> tensor<1x17x8xf32>
  return %o : tensor<1x17x8xf32>
}

// -----
// Each round of a top-k computes the quotients again, in its own layout, and must find the last.
// kopt-run: --sizes=19 --values=1..2 --passes=kopt-compile{seed=1}
func.func @main(%x: tensor<?x?xf32>) -> (tensor<3x?xf32>, tensor<3x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0, 1>} : (tensor<?x?xf32>, f32) -> tensor<f32>
  %sums = "ktensor.expand"(%sum, %rows, %columns) {axes = array<i64>}
      : (tensor<f32>, index, index) -> tensor<?x?xf32>
  %y = arith.divf %x, %sums : tensor<?x?xf32>
  %least, %at = "ktensor.topk"(%y) {axis = 0, smallest}
      : (tensor<?x?xf32>) -> (tensor<3x?xf32>, tensor<3x?xi32>)
  return %least, %at : tensor<3x?xf32>, tensor<3x?xi32>
}

// -----
// Reductions nest in one kernel, and their partials are merged in fewer parts than there were.
// kopt-run: --passes=kopt-compile{seed=18}
func.func private @softmax(%x: tensor<2x5x32xf32>) -> tensor<2x5x32xf32> {
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0, 1, 2>} : (tensor<2x5x32xf32>, f32) -> tensor<f32>
  %maxima = "ktensor.expand"(%max) {axes = array<i64>} : (tensor<f32>) -> tensor<2x5x32xf32>
  %gaps = arith.subf %x, %maxima : tensor<2x5x32xf32>
  %terms = math.exp %gaps : tensor<2x5x32xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%terms, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0, 1, 2>} : (tensor<2x5x32xf32>, f32) -> tensor<f32>
  %sums = "ktensor.expand"(%sum) {axes = array<i64>} : (tensor<f32>) -> tensor<2x5x32xf32>
  %y = arith.divf %terms, %sums : tensor<2x5x32xf32>
  return %y : tensor<2x5x32xf32>
}
func.func @main(%x: tensor<2x5x32xf32>) -> tensor<2x5x32xf32> {
  %y = call @softmax(%x) : (tensor<2x5x32xf32>) -> tensor<2x5x32xf32>
  %z = call @softmax(%y) : (tensor<2x5x32xf32>) -> tensor<2x5x32xf32>
  return %z : tensor<2x5x32xf32>
}

// -----
// Only one piece of this divisor comes from a reduction, so the quotients are exact.
func.func @main(%x: tensor<200xf32>) -> tensor<201xf32> {
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0>} : (tensor<200xf32>, f32) -> tensor<f32>
  %first = "ktensor.reshape"(%max) : (tensor<f32>) -> tensor<1xf32>
  %all = tensor.concat dim(0) %first, %x : (tensor<1xf32>, tensor<200xf32>) -> tensor<201xf32>
  %y = arith.divf %all, %all : tensor<201xf32>
  return %y : tensor<201xf32>
}

// -----
// Maxima across two axes, of which the first has a result for every step of a scan.
// kopt-run: --input=random:4x3x257
func.func @main(%x: tensor<?x?x?xf64>)
    -> (tensor<?x?x?xf64>, tensor<?x?xf64>, tensor<?x?x?xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %l = tensor.dim %x, %c0 : tensor<?x?x?xf64>
  %m = tensor.dim %x, %c1 : tensor<?x?x?xf64>
  %n = tensor.dim %x, %c2 : tensor<?x?x?xf64>
  %lowest = arith.constant 0xFFF0000000000000 : f64
  %max = "ktensor.reduce"(%x, %lowest) ({
  ^bb0(%a: f64, %b: f64):
    %c = arith.maximumf %a, %b : f64
    vector.yield %c : f64
  }) {axes = array<i64: 1>} : (tensor<?x?x?xf64>, f64) -> tensor<?x?xf64>
  %maxima = "ktensor.expand"(%max, %l, %m, %n) {axes = array<i64: 0, 2>}
      : (tensor<?x?xf64>, index, index, index) -> tensor<?x?x?xf64>
  %gaps = arith.subf %x, %maxima : tensor<?x?x?xf64>
  %tops = "ktensor.reduce"(%gaps, %lowest) ({
  ^bb0(%a: f64, %b: f64):
    %c = arith.maximumf %a, %b : f64
    vector.yield %c : f64
  }) {axes = array<i64: 0>} : (tensor<?x?x?xf64>, f64) -> tensor<?x?xf64>
  %zero = arith.constant 0.0 : f64
  %sums = "ktensor.scan"(%gaps, %zero) ({
  ^bb0(%a: f64, %b: f64):
    %c = arith.addf %a, %b : f64
    vector.yield %c : f64
  }) {axis = 2} : (tensor<?x?x?xf64>, f64) -> tensor<?x?x?xf64>
  return %gaps, %tops, %sums : tensor<?x?x?xf64>, tensor<?x?xf64>, tensor<?x?x?xf64>
}

// -----
// A narrow softmax is rounded once. Far from the maximum, a rounded difference would be 8% off.
// kopt-run: --seed=10617319 --values=hard
func.func @main(%x: tensor<128x12xbf16>) -> tensor<128x12xbf16> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<128x12xbf16>) outs(%x : tensor<128x12xbf16>) -> tensor<128x12xbf16>
  return %y : tensor<128x12xbf16>
}
