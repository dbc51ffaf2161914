// Sums of narrow products, which go to the matrix units where a machine has them.
// RUN: %{cases}

// Several steps of a ring, with a tail along every axis.
func.func @main(%a: tensor<72x200xf16>, %b: tensor<200x88xf16>) -> tensor<72x88xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<72x200xf16>, tensor<200x88xf16>) -> tensor<72x88xf16>
  return %c : tensor<72x88xf16>
}

// -----
// Both operands the other way round, in batches.
func.func @main(%a: tensor<3x96x40xf16>, %b: tensor<3x48x96xf16>) -> tensor<3x40x48xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 2, 1>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<3x96x40xf16>, tensor<3x48x96xf16>) -> tensor<3x40x48xf32>
  return %c : tensor<3x40x48xf32>
}

// -----
// Misaligned rows, of any count.
// kopt-run: --sizes=0,1,37
func.func @main(%a: tensor<?x75xf16>, %b: tensor<75x21xf16>) -> tensor<?x21xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<?x75xf16>, tensor<75x21xf16>) -> tensor<?x21xf32>
  return %c : tensor<?x21xf32>
}

// -----
// Every size unknown, so both operands are repacked.
// kopt-run: --sizes=0,5,70
func.func @main(%a: tensor<?x?xbf16>, %b: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<?x?xbf16>, tensor<?x?xbf16>) -> tensor<?x?xbf16>
  return %c : tensor<?x?xbf16>
}

// -----
// Few results and many terms, which are cut across the grid.
func.func @main(%a: tensor<16x4096xf16>, %b: tensor<4096x32xf16>) -> tensor<16x32xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<16x4096xf16>, tensor<4096x32xf16>) -> tensor<16x32xf16>
  return %c : tensor<16x32xf16>
}

// -----
// Two products of one operand, and an epilogue that loads.
func.func @main(%x: tensor<40x160xf16>, %gate: tensor<48x160xf16>, %up: tensor<48x160xf16>, %bias: tensor<40x48xf32>)
    -> tensor<40x48xf32> {
  %g = "ktensor.contract"(%x, %gate) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<40x160xf16>, tensor<48x160xf16>) -> tensor<40x48xf32>
  %u = "ktensor.contract"(%x, %up) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<40x160xf16>, tensor<48x160xf16>) -> tensor<40x48xf32>
  %gated = arith.mulf %g, %u : tensor<40x48xf32>
  %y = arith.addf %gated, %bias : tensor<40x48xf32>
  return %y : tensor<40x48xf32>
}

// -----
// A few rows against weights that are bytes.
func.func @main(%x: tensor<5x528xf16>, %w: tensor<40x528xi8>) -> tensor<5x40xf32> {
  %wide = arith.sitofp %w : tensor<40x528xi8> to tensor<40x528xf16>
  %y = "ktensor.contract"(%x, %wide) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<5x528xf16>, tensor<40x528xf16>) -> tensor<5x40xf32>
  return %y : tensor<5x40xf32>
}

// -----
// A padded convolution over NCHW, whose planes are transposed first.
func.func @main(%x: tensor<2x16x7x7xf16>, %w: tensor<24x16x3x3xf16>) -> tensor<2x24x7x7xf16> {
  %zero = arith.constant 0.0 : f16
  %padded = "ktensor.pad"(%x, %zero) {low = array<i64: 0, 0, 1, 1>, high = array<i64: 0, 0, 1, 1>}
    : (tensor<2x16x7x7xf16>, f16) -> tensor<2x16x9x9xf16>
  %windows = "ktensor.window"(%padded) {axes = array<i64: 2, 3>, extents = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>}
    : (tensor<2x16x9x9xf16>) -> tensor<2x16x7x7x3x3xf16>
  %y = "ktensor.contract"(%windows, %w) {left = array<i64: 0, 1, 2, 3, 4, 5>, right = array<i64: 6, 1, 4, 5>, result = array<i64: 0, 6, 2, 3>}
    : (tensor<2x16x7x7x3x3xf16>, tensor<24x16x3x3xf16>) -> tensor<2x24x7x7xf16>
  return %y : tensor<2x24x7x7xf16>
}

// -----
func.func @main(%a: tensor<70x136xbf16>, %b: tensor<72x136xbf16>) -> tensor<70x72xbf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<70x136xbf16>, tensor<72x136xbf16>) -> tensor<70x72xbf16>
  return %c : tensor<70x72xbf16>
}

// -----
func.func @main(%a: tensor<70x272xi8>, %b: tensor<48x272xi8>) -> tensor<70x48xi32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<70x272xi8>, tensor<48x272xi8>) -> tensor<70x48xi32>
  return %c : tensor<70x48xi32>
}

// -----
// TF32, which the multiplication allows.
func.func @main(%a: tensor<72x96xf32>, %b: tensor<96x80xf32>) -> tensor<72x80xf32> {
  %x = "ktensor.expand"(%a) {axes = array<i64: 0, 2>} : (tensor<72x96xf32>) -> tensor<72x80x96xf32>
  %t = "ktensor.permute"(%b) {axes = array<i64: 1, 0>} : (tensor<96x80xf32>) -> tensor<80x96xf32>
  %y = "ktensor.expand"(%t) {axes = array<i64: 1, 2>} : (tensor<80x96xf32>) -> tensor<72x80x96xf32>
  %terms = arith.mulf %x, %y fastmath<afn> : tensor<72x80x96xf32>
  %zero = arith.constant 0.0 : f32
  %c = "ktensor.reduce"(%terms, %zero) ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    vector.yield %r : f32
  }) {axes = array<i64: 2>} : (tensor<72x80x96xf32>, f32) -> tensor<72x80xf32>
  return %c : tensor<72x80xf32>
}

// -----
// Two weights in each byte, and arithmetic that is rounded to bf16 at each step.
func.func @main(%x: tensor<3x128x2xbf16>, %w: tensor<32x128xi8>, %scale: tensor<32xbf16>) -> tensor<3x32xf32> {
  %bytes = "ktensor.expand"(%w) {axes = array<i64: 0, 1>} : (tensor<32x128xi8>) -> tensor<32x128x2xi8>
  %half = "ktensor.iota"() {axis = 2} : () -> tensor<32x128x2xi8>
  %four = arith.constant dense<4> : tensor<32x128x2xi8>
  %low = arith.constant dense<15> : tensor<32x128x2xi8>
  %shift = arith.muli %half, %four : tensor<32x128x2xi8>
  %shifted = arith.shrui %bytes, %shift : tensor<32x128x2xi8>
  %nibbles = arith.andi %shifted, %low : tensor<32x128x2xi8>
  %numbers = arith.uitofp %nibbles : tensor<32x128x2xi8> to tensor<32x128x2xbf16>
  %middle = arith.constant dense<7.5> : tensor<32x128x2xbf16>
  %centred = arith.subf %numbers, %middle : tensor<32x128x2xbf16>
  %scales = "ktensor.expand"(%scale) {axes = array<i64: 0>} : (tensor<32xbf16>) -> tensor<32x128x2xbf16>
  %weights = arith.mulf %centred, %scales : tensor<32x128x2xbf16>
  %y = "ktensor.contract"(%x, %weights) {left = array<i64: 0, 1, 2>, right = array<i64: 3, 1, 2>, result = array<i64: 0, 3>}
    : (tensor<3x128x2xbf16>, tensor<32x128x2xbf16>) -> tensor<3x32xf32>
  return %y : tensor<3x32xf32>
}

// -----
// More tiles than a card has cores, a tail, and a costly value of the columns.
func.func @main(%a: tensor<18000x16xf16>, %b: tensor<32x16xf16>, %s: tensor<32xf32>) -> tensor<18000x32xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<18000x16xf16>, tensor<32x16xf16>) -> tensor<18000x32xf32>
  %t = math.tanh %s : tensor<32xf32>
  %scales = "ktensor.expand"(%t) {axes = array<i64: 1>} : (tensor<32xf32>) -> tensor<18000x32xf32>
  %scaled = arith.mulf %c, %scales : tensor<18000x32xf32>
  %y = arith.truncf %scaled : tensor<18000x32xf32> to tensor<18000x32xf16>
  return %y : tensor<18000x32xf16>
}

// -----
// Doubles, one operand with its terms side by side and one without.
func.func @main(%a: tensor<70x90xf64>, %b: tensor<90x52xf64>) -> tensor<70x52xf64> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<70x90xf64>, tensor<90x52xf64>) -> tensor<70x52xf64>
  return %c : tensor<70x52xf64>
}

// -----
// And few rows of them, with an odd depth.
func.func @main(%a: tensor<5x77xf64>, %b: tensor<40x77xf64>) -> tensor<5x40xf64> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<5x77xf64>, tensor<40x77xf64>) -> tensor<5x40xf64>
  return %c : tensor<5x40xf64>
}

// -----
// Among these values are subnormals whose other factors are huge, beside small terms.
// kopt-run: --values=hard,hard,hard,hard,hard,hard,hard,hard
func.func @main(%a: tensor<256x9xbf16>, %b: tensor<9x256xbf16>) -> tensor<256x256xf32> {
  %c = "ktensor.contract"(%a, %b)
      {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>}
      : (tensor<256x9xbf16>, tensor<9x256xbf16>) -> tensor<256x256xf32>
  return %c : tensor<256x256xf32>
}
