// One compilation serves every size, down to zero.
// RUN: %{cases}

// Elementwise, with a transpose.
// kopt-run: --values=plain,hard --sizes=0,1,5,64,131
func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %t = "ktensor.permute"(%y) {axes = array<i64: 1, 0>} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %z = arith.subf %x, %t : tensor<?x?xf32>
  return %z : tensor<?x?xf32>
}

// -----
// An empty reduction gives its identity.
// kopt-run: --values=plain,hard --sizes=0,1,5,64,1027,40001
func.func @main(%x: tensor<3x?xi32>) -> tensor<3xi32> {
  %identity = arith.constant 2147483647 : i32
  %r = "ktensor.reduce"(%x, %identity) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.minsi %a, %b : i32
    vector.yield %c : i32
  }) {axes = array<i64: 1>} : (tensor<3x?xi32>, i32) -> tensor<3xi32>
  return %r : tensor<3xi32>
}

// -----
// Softmax.
// kopt-run: --values=plain,hard --sizes=0,1,5,64,131
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----
// A matrix product of three different sizes.
// kopt-run: --values=plain,hard --input=random:19x70 --input=random:70x5 --input=random:19x5
func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>, %start: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %z = linalg.matmul
      ins(%x, %y : tensor<?x?xf32>, tensor<?x?xf32>) outs(%start : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %z : tensor<?x?xf32>
}

// -----
// A product over nothing leaves its `outs`.
// kopt-run: --values=plain,hard --sizes=0,1,33
func.func @main(%x: tensor<5x?xf32>, %y: tensor<?x9xf32>, %start: tensor<5x9xf32>) -> tensor<5x9xf32> {
  %z = linalg.matmul
      ins(%x, %y : tensor<5x?xf32>, tensor<?x9xf32>) outs(%start : tensor<5x9xf32>) -> tensor<5x9xf32>
  return %z : tensor<5x9xf32>
}

// -----
// Sizes that are worked out from sizes.
// kopt-run: --values=plain,hard --sizes=0,1,5,64,131
func.func @main(%x: tensor<?x?xi16>, %fill: i16) -> tensor<?xi16> {
  %padded = "ktensor.pad"(%x, %fill) {low = array<i64: 1, 0>, high = array<i64: 0, 2>} : (tensor<?x?xi16>, i16) -> tensor<?x?xi16>
  %flat = tensor.collapse_shape %padded [[0, 1]] : tensor<?x?xi16> into tensor<?xi16>
  %twice = tensor.concat dim(0) %flat, %flat : (tensor<?xi16>, tensor<?xi16>) -> tensor<?xi16>
  return %twice : tensor<?xi16>
}

// -----
// A static extent of zero.
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<0x7xf32>) -> tensor<7xf32> {
  %identity = arith.constant 0.0 : f32
  %r = "ktensor.reduce"(%x, %identity) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 0>} : (tensor<0x7xf32>, f32) -> tensor<7xf32>
  return %r : tensor<7xf32>
}

// -----
// Many results in each thread, which the threads of a large workgroup have no room to exchange.
// kopt-run: --input=random:40x16
func.func @main(%x: tensor<?x?xbf16>) -> tensor<8x?xbf16> {
  %best, %at = "ktensor.topk"(%x) {axis = 0} : (tensor<?x?xbf16>) -> (tensor<8x?xbf16>, tensor<8x?xi64>)
  return %best : tensor<8x?xbf16>
}
