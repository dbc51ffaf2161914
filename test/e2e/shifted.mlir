// Vectors of narrow elements at odd places, which a GPU cuts from aligned ones. No buffer's size is a
// multiple of a vector, so the last elements come another way.
// RUN: %{cases}

// Bytes, in rows that end inside a vector.
// kopt-run: --values=plain,hard --schedule="0:grid 1:serial 1:register=4 1:vector=16"
func.func @main(%x: tensor<37x207xi8>) -> tensor<37x207xi8> {
  %y = arith.addi %x, %x : tensor<37x207xi8>
  return %y : tensor<37x207xi8>
}

// -----
// Half a vector of them, in whole tiles.
// kopt-run: --values=plain,hard --schedule="0:grid 1:serial 1:register=4 1:vector=8"
func.func @main(%x: tensor<19x67xi8>) -> tensor<19x64xi8> {
  %y = tensor.extract_slice %x[0, 3] [19, 64] [1, 1] : tensor<19x67xi8> to tensor<19x64xi8>
  return %y : tensor<19x64xi8>
}

// -----
// Halves, in vectors that start before the buffer and end after it.
// kopt-run: --values=plain,hard --schedule="0:grid 1:serial 1:register=4 1:vector=8"
func.func @main(%x: tensor<21x43xbf16>) -> tensor<21x64xbf16> {
  %one = arith.constant 1.0 : bf16
  %y = "ktensor.pad"(%x, %one) {low = array<i64: 0, 11>, high = array<i64: 0, 10>}
    : (tensor<21x43xbf16>, bf16) -> tensor<21x64xbf16>
  return %y : tensor<21x64xbf16>
}

// -----
// A buffer that is shorter than a vector.
// kopt-run: --values=plain --schedule="0:grid 1:vector=16"
func.func @main(%x: tensor<3x5xi8>) -> tensor<3x16xi8> {
  %one = arith.constant 1 : i8
  %y = "ktensor.pad"(%x, %one) {low = array<i64: 0, 2>, high = array<i64: 0, 9>}
    : (tensor<3x5xi8>, i8) -> tensor<3x16xi8>
  return %y : tensor<3x16xi8>
}
