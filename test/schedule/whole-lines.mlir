// Plans for data that outgrows the cache, where a vector is a whole line.
// RUN: kopt-opt %s --split-input-file --target=x86-64-v4,cores=2,cache-bytes=1024 --kopt-import \
// RUN:   --kopt-fold-movement --kopt-fuse --kopt-specialize --kopt-merge-reductions --kopt-schedule \
// RUN:   | FileCheck %s
// RUN: kopt-run %s --cases --check --target=cpu,cores=2,cache-bytes=1024

// A transposition gives each row two lines.
// CHECK: schedule = "{{.*}}0:register=16 1:register=2 1:vector=16 tuck streaming"
func.func @main(%x: tensor<208x131xf32>) -> tensor<131x208xf32> {
  %y = "ktensor.permute"(%x) {axes = array<i64: 1, 0>} : (tensor<208x131xf32>) -> tensor<131x208xf32>
  return %y : tensor<131x208xf32>
}

// -----
// Odd rows of 32 vectors or more are shifted onto lines, and fetched several rows ahead.
// CHECK: schedule = "{{.*}} align={{.*}} prefetch=0/6 streaming"
func.func @layernorm(%arg0: tensor<40x749xf32>) -> (tensor<40x749xf32>) {
  %1 = arith.constant 0.000e+00 : f32
  %5 = "ktensor.reduce"(%arg0, %1) ({
  ^bb0(%2: f32, %3: f32):
    %4 = arith.addf %2, %3 : f32
    vector.yield %4 : f32
  }) {axes = array<i64: 1>} : (tensor<40x749xf32>, f32) -> tensor<40xf32>
  %6 = "ktensor.expand"(%5) {axes = array<i64: 0>} : (tensor<40xf32>) -> tensor<40x1xf32>
  %7 = arith.constant 7.490e+02 : f32
  %8 = "ktensor.expand"(%7) {axes = array<i64>} : (f32) -> tensor<40x1xf32>
  %9 = arith.divf %6, %8 : tensor<40x1xf32>
  %10 = "ktensor.expand"(%9) {axes = array<i64: 0, 1>} : (tensor<40x1xf32>) -> tensor<40x749xf32>
  %11 = arith.subf %arg0, %10 : tensor<40x749xf32>
  %12 = arith.mulf %11, %11 : tensor<40x749xf32>
  %16 = "ktensor.reduce"(%12, %1) ({
  ^bb0(%13: f32, %14: f32):
    %15 = arith.addf %13, %14 : f32
    vector.yield %15 : f32
  }) {axes = array<i64: 1>} : (tensor<40x749xf32>, f32) -> tensor<40xf32>
  %17 = "ktensor.expand"(%16) {axes = array<i64: 0>} : (tensor<40xf32>) -> tensor<40x1xf32>
  %18 = arith.divf %17, %8 : tensor<40x1xf32>
  %19 = arith.constant 1.00000000000000008e-05 : f32
  %20 = "ktensor.expand"(%19) {axes = array<i64>} : (f32) -> tensor<40x1xf32>
  %21 = arith.addf %18, %20 : tensor<40x1xf32>
  %22 = math.rsqrt %21 : tensor<40x1xf32>
  %23 = "ktensor.expand"(%22) {axes = array<i64: 0, 1>} : (tensor<40x1xf32>) -> tensor<40x749xf32>
  %24 = arith.mulf %11, %23 : tensor<40x749xf32>
  return %24 : tensor<40x749xf32>
}

// -----
// Long rows that are only reduced are read several lines at a time.
// CHECK: schedule = "0:register=4 {{.*}}1:register=8 1:vector=16"
func.func @argmax(%arg0: tensor<12x5003xf32>) -> (tensor<12xi64>) {
  %1 = "ktensor.iota"() {axis = 1} : () -> tensor<12x5003xi64>
  %2 = arith.constant 0xff800000 : f32
  %3 = arith.constant 9223372036854775807 : i64
  %4 = builtin.unrealized_conversion_cast %arg0, %1 : tensor<12x5003xf32>, tensor<12x5003xi64> to tuple<tensor<12x5003xf32>, tensor<12x5003xi64>>
  %5 = builtin.unrealized_conversion_cast %2, %3 : f32, i64 to tuple<f32, i64>
  %24 = "ktensor.reduce"(%4, %5) ({
  ^bb0(%6: f32, %7: i64, %8: f32, %9: i64):
    %10 = arith.cmpf ogt, %6, %8 : f32
    %11 = arith.cmpf oeq, %6, %8 : f32
    %12 = arith.cmpf une, %6, %6 : f32
    %13 = arith.cmpf oeq, %8, %8 : f32
    %14 = arith.andi %12, %13 : i1
    %15 = arith.ori %10, %14 : i1
    %16 = arith.cmpf une, %8, %8 : f32
    %17 = arith.andi %12, %16 : i1
    %18 = arith.ori %11, %17 : i1
    %19 = arith.cmpi slt, %7, %9 : i64
    %20 = arith.andi %18, %19 : i1
    %21 = arith.ori %15, %20 : i1
    %22 = arith.select %21, %6, %8 : i1, f32
    %23 = arith.select %21, %7, %9 : i1, i64
    vector.yield %22, %23 : f32, i64
  }) {axes = array<i64: 1>} : (tuple<tensor<12x5003xf32>, tensor<12x5003xi64>>, tuple<f32, i64>) -> tuple<tensor<12xf32>, tensor<12xi64>>
  %25:2 = builtin.unrealized_conversion_cast %24 : tuple<tensor<12xf32>, tensor<12xi64>> to tensor<12xf32>, tensor<12xi64>
  return %25#1 : tensor<12xi64>
}

// -----
// A stencil takes eight rows, and streams. With rows of several pages, it takes two lines of each.
// RUN: sed -n '/^func.func @blur5/,/^}/p' %s | sed 's/x1024x/x2064x/g; s/x1028x/x2068x/g' > %t.mlir
// RUN: kopt-opt %t.mlir --target=x86-64-v4,cores=2,cache-bytes=1024 --kopt-import --kopt-fold-movement \
// RUN:   --kopt-fuse --kopt-schedule | FileCheck %s --check-prefix=LONG
// RUN: kopt-run %t.mlir --check --target=cpu,cores=2,cache-bytes=1024
// LONG: 0:register=8 1:register=2 1:vector=16 prefetch=1/256 streaming
// CHECK: schedule = "{{.*}}0:register=8 1:vector=16 {{.*}}streaming"
func.func @blur5(%arg0: tensor<43x1024xf32>) -> (tensor<43x1024xf32>) {
  %1 = arith.constant 0.000e+00 : f32
  %2 = "ktensor.pad"(%arg0, %1) {low = array<i64: 2, 2>, high = array<i64: 2, 2>} : (tensor<43x1024xf32>, f32) -> tensor<47x1028xf32>
  %3 = "ktensor.slice"(%2) {offsets = array<i64: 0, 0>, strides = array<i64: 1, 1>} : (tensor<47x1028xf32>) -> tensor<47x1024xf32>
  %4 = arith.constant 6.250e-02 : f32
  %5 = "ktensor.expand"(%4) {axes = array<i64>} : (f32) -> tensor<47x1024xf32>
  %6 = arith.mulf %3, %5 : tensor<47x1024xf32>
  %7 = "ktensor.slice"(%2) {offsets = array<i64: 0, 1>, strides = array<i64: 1, 1>} : (tensor<47x1028xf32>) -> tensor<47x1024xf32>
  %8 = arith.constant 2.500e-01 : f32
  %9 = "ktensor.expand"(%8) {axes = array<i64>} : (f32) -> tensor<47x1024xf32>
  %10 = arith.mulf %7, %9 : tensor<47x1024xf32>
  %11 = "ktensor.slice"(%2) {offsets = array<i64: 0, 2>, strides = array<i64: 1, 1>} : (tensor<47x1028xf32>) -> tensor<47x1024xf32>
  %12 = arith.constant 3.750e-01 : f32
  %13 = "ktensor.expand"(%12) {axes = array<i64>} : (f32) -> tensor<47x1024xf32>
  %14 = arith.mulf %11, %13 : tensor<47x1024xf32>
  %15 = "ktensor.slice"(%2) {offsets = array<i64: 0, 3>, strides = array<i64: 1, 1>} : (tensor<47x1028xf32>) -> tensor<47x1024xf32>
  %16 = arith.mulf %15, %9 : tensor<47x1024xf32>
  %17 = "ktensor.slice"(%2) {offsets = array<i64: 0, 4>, strides = array<i64: 1, 1>} : (tensor<47x1028xf32>) -> tensor<47x1024xf32>
  %18 = arith.mulf %17, %5 : tensor<47x1024xf32>
  %19 = arith.addf %6, %10 : tensor<47x1024xf32>
  %20 = arith.addf %19, %14 : tensor<47x1024xf32>
  %21 = arith.addf %20, %16 : tensor<47x1024xf32>
  %22 = arith.addf %21, %18 : tensor<47x1024xf32>
  %23 = "ktensor.slice"(%22) {offsets = array<i64: 0, 0>, strides = array<i64: 1, 1>} : (tensor<47x1024xf32>) -> tensor<43x1024xf32>
  %24 = "ktensor.expand"(%4) {axes = array<i64>} : (f32) -> tensor<43x1024xf32>
  %25 = arith.mulf %23, %24 : tensor<43x1024xf32>
  %26 = "ktensor.slice"(%22) {offsets = array<i64: 1, 0>, strides = array<i64: 1, 1>} : (tensor<47x1024xf32>) -> tensor<43x1024xf32>
  %27 = "ktensor.expand"(%8) {axes = array<i64>} : (f32) -> tensor<43x1024xf32>
  %28 = arith.mulf %26, %27 : tensor<43x1024xf32>
  %29 = "ktensor.slice"(%22) {offsets = array<i64: 2, 0>, strides = array<i64: 1, 1>} : (tensor<47x1024xf32>) -> tensor<43x1024xf32>
  %30 = "ktensor.expand"(%12) {axes = array<i64>} : (f32) -> tensor<43x1024xf32>
  %31 = arith.mulf %29, %30 : tensor<43x1024xf32>
  %32 = "ktensor.slice"(%22) {offsets = array<i64: 3, 0>, strides = array<i64: 1, 1>} : (tensor<47x1024xf32>) -> tensor<43x1024xf32>
  %33 = arith.mulf %32, %27 : tensor<43x1024xf32>
  %34 = "ktensor.slice"(%22) {offsets = array<i64: 4, 0>, strides = array<i64: 1, 1>} : (tensor<47x1024xf32>) -> tensor<43x1024xf32>
  %35 = arith.mulf %34, %24 : tensor<43x1024xf32>
  %36 = arith.addf %25, %28 : tensor<43x1024xf32>
  %37 = arith.addf %36, %31 : tensor<43x1024xf32>
  %38 = arith.addf %37, %33 : tensor<43x1024xf32>
  %39 = arith.addf %38, %35 : tensor<43x1024xf32>
  return %39 : tensor<43x1024xf32>
}

// -----
// Sums down an unknown count of rows still read each row in long runs.
// CHECK: large, {{.*}}schedule = "{{.*}}1:serial 0:register=31 0:vector=16
func.func @bias_gradient(%x: tensor<?x971xf32>) -> tensor<971xf32> {
  %zero = arith.constant 0.0 : f32
  %sums = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0>} : (tensor<?x971xf32>, f32) -> tensor<971xf32>
  return %sums : tensor<971xf32>
}
