// Contractions on a GPU whose threads do all of the depth in one step.
// DEFINE: %{plan} = kopt-opt %s --target=sm_90a --kopt-import --kopt-simplify --kopt-fold-movement \
// DEFINE:   --kopt-fuse --kopt-schedule
// RUN: %{plan} | FileCheck %s
// RUN: %{plan} --kopt-tile --kopt-tile-local | FileCheck %s --check-prefix=FILLS

// The depth is not padded. Both operands are fetched before either is stored, or read.
// CHECK-LABEL: @batches
// CHECK: 3:register=25 {{.*}} stage=0/0 stage=1/0"
// FILLS-LABEL: @batches
// FILLS-COUNT-2: kloop.load
// FILLS-COUNT-2: kvector.fill
// FILLS-COUNT-2: kloop.load{{.*}}, 3>
// FILLS: kloop.reduce
func.func @batches(%a: tensor<100000x14x25xf32>, %b: tensor<100000x25x5xf32>) -> tensor<100000x14x5xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1, 3>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 2>}
    : (tensor<100000x14x25xf32>, tensor<100000x25x5xf32>) -> tensor<100000x14x5xf32>
  return %c : tensor<100000x14x5xf32>
}

// Tails move back, and a thread with two channels finds their weights side by side.
// CHECK-LABEL: @depthwise
// CHECK: 0*3:register=2 repack={{[0-9]+}}/3 tuck"
func.func @depthwise(%x: tensor<128x56x56x96xf16>, %w: tensor<96x7x7xf16>) -> tensor<128x56x56x96xf16> {
  %zero = arith.constant 0.0 : f16
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 3, 3, 0>, high = array<i64: 0, 3, 3, 0>}
    : (tensor<128x56x56x96xf16>, f16) -> tensor<128x62x62x96xf16>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 1, 2>, extents = array<i64: 7, 7>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<128x62x62x96xf16>) -> tensor<128x56x56x96x7x7xf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 3, 4, 5>, result = array<i64: 0, 1, 2, 3>}
    : (tensor<128x56x56x96x7x7xf16>, tensor<96x7x7xf16>) -> tensor<128x56x56x96xf16>
  return %y : tensor<128x56x56x96xf16>
}

// A tile of one long row would load so much that few threads fit a core. A cap on its registers
// would make it spill.
// CHECK-LABEL: @long_row
// CHECK: 1:register=4 2:register=7 0*3:subgroup=64
// CHECK-NOT: resident
func.func @long_row(%x: tensor<504x19x68x59xf16>, %w: tensor<59x7x7xf16>) -> tensor<504x19x68x59xf16> {
  %zero = arith.constant 0.0 : f16
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 3, 3, 0>, high = array<i64: 0, 3, 3, 0>}
    : (tensor<504x19x68x59xf16>, f16) -> tensor<504x25x74x59xf16>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 1, 2>, extents = array<i64: 7, 7>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<504x25x74x59xf16>) -> tensor<504x19x68x59x7x7xf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 3, 4, 5>, result = array<i64: 0, 1, 2, 3>}
    : (tensor<504x19x68x59x7x7xf16>, tensor<59x7x7xf16>) -> tensor<504x19x68x59xf16>
  return %y : tensor<504x19x68x59xf16>
}

// Few channels get the general plan, which turns the weights too.
// CHECK-LABEL: @few_channels
// CHECK: "0:grid {{.*}} repack={{[0-9]+}}/3 tuck"
func.func @few_channels(%x: tensor<512x56x56x24xf16>, %w: tensor<24x7x7xf16>) -> tensor<512x56x56x24xf16> {
  %zero = arith.constant 0.0 : f16
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 3, 3, 0>, high = array<i64: 0, 3, 3, 0>}
    : (tensor<512x56x56x24xf16>, f16) -> tensor<512x62x62x24xf16>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 1, 2>, extents = array<i64: 7, 7>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<512x62x62x24xf16>) -> tensor<512x56x56x24x7x7xf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 3, 4, 5>, result = array<i64: 0, 1, 2, 3>}
    : (tensor<512x56x56x24x7x7xf16>, tensor<24x7x7xf16>) -> tensor<512x56x56x24xf16>
  return %y : tensor<512x56x56x24xf16>
}
