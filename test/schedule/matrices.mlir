// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-simplify --kopt-fold-movement --kopt-fuse \
// RUN:   --kopt-schedule | FileCheck %s
// RUN: kopt-opt %s --target=sm_90a --emit=ptx | FileCheck %s --check-prefix=PTX
// RUN: kopt-opt %s --target=sm_90a --emit=ptx | grep "cp.async.ca.*, 16"
// RUN: kopt-opt %s --target=sm_90a --emit=ptx | sed -n "/entry odd_results/,$ p" | grep st.global.v4

// CHECK-LABEL: @large
// CHECK: 0:subgroup=8 0:rows=16 1:columns=256 2:register=64 ring=4 bulk producer persistent=1"
// PTX: m64n256k16.f32.bf16.bf16
func.func @large(%a: tensor<4096x4096xbf16>, %b: tensor<4096x4096xbf16>) -> tensor<4096x4096xbf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<4096x4096xbf16>, tensor<4096x4096xbf16>) -> tensor<4096x4096xbf16>
  return %c : tensor<4096x4096xbf16>
}

// Only the operand whose rows are misaligned is repacked.
// CHECK-LABEL: @odd
// CHECK: 2:register={{[0-9]+}} repack=2/1 ring
func.func @odd(%a: tensor<?x1024xf16>, %b: tensor<1024x1001xf16>) -> tensor<?x1001xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<?x1024xf16>, tensor<1024x1001xf16>) -> tensor<?x1001xf16>
  return %c : tensor<?x1001xf16>
}

// CHECK-LABEL: @long
// CHECK: schedule = "2:grid={{.*}}:columns
// PTX: .s32.s8.s8
func.func @long(%a: tensor<64x32768xi8>, %b: tensor<128x32768xi8>) -> tensor<64x128xi32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<64x32768xi8>, tensor<128x32768xi8>) -> tensor<64x128xi32>
  return %c : tensor<64x128xi32>
}

// The weights become the rows.
// CHECK-LABEL: @thin
// CHECK: 2:subgroup=16 1:rows=16 0:columns=8 2:register=128 direct"
// PTX: m16n8k16.row.col.f32.bf16.bf16.f32
func.func @thin(%x: tensor<4x4096xbf16>, %w: tensor<8192x4096xi8>) -> tensor<4x8192xf32> {
  %wide = arith.sitofp %w : tensor<8192x4096xi8> to tensor<8192x4096xbf16>
  %y = "ktensor.contract"(%x, %wide) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<4x4096xbf16>, tensor<8192x4096xbf16>) -> tensor<4x8192xf32>
  return %y : tensor<4x8192xf32>
}

// Many of them need fewer subgroups each, and two fragments of columns are shared by more rows.
// CHECK-LABEL: @thin_and_tall
// CHECK: 2:subgroup=4 1:rows=16 0:columns=8
func.func @thin_and_tall(%x: tensor<4x4096xbf16>, %w: tensor<128000x4096xi8>) -> tensor<4x128000xf32> {
  %wide = arith.sitofp %w : tensor<128000x4096xi8> to tensor<128000x4096xbf16>
  %y = "ktensor.contract"(%x, %wide) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<4x4096xbf16>, tensor<128000x4096xbf16>) -> tensor<4x128000xf32>
  return %y : tensor<4x128000xf32>
}

// CHECK-LABEL: @two_fragments
// CHECK: 2:subgroup=4 1:rows=32 0:columns=16 2:register=128 direct"
func.func @two_fragments(%x: tensor<13x4096xbf16>, %w: tensor<16384x4096xi8>) -> tensor<13x16384xf32> {
  %wide = arith.sitofp %w : tensor<16384x4096xi8> to tensor<16384x4096xbf16>
  %y = "ktensor.contract"(%x, %wide) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<13x4096xbf16>, tensor<16384x4096xbf16>) -> tensor<13x16384xf32>
  return %y : tensor<13x16384xf32>
}

// TF32 is only for those who ask.
// CHECK-LABEL: @single
// CHECK-NOT: :columns
func.func @single(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}

// CHECK-LABEL: @loose
// CHECK: :columns
// PTX: k8.f32.tf32.tf32
func.func @loose(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %x = "ktensor.expand"(%a) {axes = array<i64: 0, 2>} : (tensor<64x64xf32>) -> tensor<64x64x64xf32>
  %y = "ktensor.expand"(%b) {axes = array<i64: 1, 2>} : (tensor<64x64xf32>) -> tensor<64x64x64xf32>
  %terms = arith.mulf %x, %y fastmath<afn> : tensor<64x64x64xf32>
  %zero = arith.constant 0.0 : f32
  %c = "ktensor.reduce"(%terms, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 2>} : (tensor<64x64x64xf32>, f32) -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}

// A short sum hides its epilogue in teams, works out each column's scale once, and has no tail.
// CHECK-LABEL: @short
// CHECK: stage={{[0-9]+}}/0 ring={{[0-9]+}} bulk producer persistent=1 teams={{[23]}} tuck"
// PTX: setmaxnreg.inc
func.func @short(%a: tensor<100001x64xbf16>, %b: tensor<256x64xbf16>, %s: tensor<256xf32>) -> tensor<100001x256xbf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<100001x64xbf16>, tensor<256x64xbf16>) -> tensor<100001x256xf32>
  %r = math.rsqrt %s : tensor<256xf32>
  %scales = "ktensor.expand"(%r) {axes = array<i64: 1>} : (tensor<256xf32>) -> tensor<100001x256xf32>
  %scaled = arith.mulf %c, %scales : tensor<100001x256xf32>
  %t = math.tanh %scaled : tensor<100001x256xf32>
  %y = arith.truncf %t : tensor<100001x256xf32> to tensor<100001x256xbf16>
  return %y : tensor<100001x256xbf16>
}

// Groups of four channels share their sectors of memory.
// CHECK-LABEL: @groups
// CHECK-NOT: :columns
func.func @groups(%x: tensor<8192x9x32x4xbf16>, %w: tensor<32x4x9x4xbf16>) -> tensor<8192x32x4xbf16> {
  %y = "ktensor.contract"(%x, %w) {left = array<i64: 0, 1, 2, 3>, right = array<i64: 2, 4, 1, 3>, result = array<i64: 0, 2, 4>}
    : (tensor<8192x9x32x4xbf16>, tensor<32x4x9x4xbf16>) -> tensor<8192x32x4xbf16>
  return %y : tensor<8192x32x4xbf16>
}

// Few filters leave the time to fetching, so the taps share the first cache.
// CHECK-LABEL: @few_filters
// CHECK: bulk producer persistent=1 cached
func.func @few_filters(%x: tensor<64x58x58x128xbf16>, %w: tensor<64x3x3x128xbf16>) -> tensor<64x56x56x64xbf16> {
  %windows = "ktensor.window"(%x) {axes = array<i64: 1, 2>, extents = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<64x58x58x128xbf16>) -> tensor<64x56x56x128x3x3xbf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 6, 4, 5, 3>, result = array<i64: 0, 1, 2, 6>}
    : (tensor<64x56x56x128x3x3xbf16>, tensor<64x3x3x128xbf16>) -> tensor<64x56x56x64xbf16>
  return %y : tensor<64x56x56x64xbf16>
}

// So do more filters, if every other pixel starts in the middle of a sector. After a long sum, teams
// can store a window's odd rows.
// CHECK-LABEL: @split_sectors
// CHECK: teams=2 cached
func.func @split_sectors(%x: tensor<64x58x58x136xbf16>, %w: tensor<101x3x3x136xbf16>) -> tensor<64x56x56x101xbf16> {
  %windows = "ktensor.window"(%x) {axes = array<i64: 1, 2>, extents = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<64x58x58x136xbf16>) -> tensor<64x56x56x136x3x3xbf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 6, 4, 5, 3>, result = array<i64: 0, 1, 2, 6>}
    : (tensor<64x56x56x136x3x3xbf16>, tensor<101x3x3x136xbf16>) -> tensor<64x56x56x101xbf16>
  return %y : tensor<64x56x56x101xbf16>
}

// Teams store odd rows in whole vectors, with no buffer.
// CHECK-LABEL: @odd_results
// CHECK: teams={{[23]}}
func.func @odd_results(%a: tensor<30000x512xbf16>, %b: tensor<1881x512xbf16>) -> tensor<30000x1881xbf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<30000x512xbf16>, tensor<1881x512xbf16>) -> tensor<30000x1881xf32>
  %t = math.tanh %c : tensor<30000x1881xf32>
  %y = arith.truncf %t : tensor<30000x1881xf32> to tensor<30000x1881xbf16>
  return %y : tensor<30000x1881xbf16>
}
