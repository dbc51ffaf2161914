// Indices, sizes and control flow that depend on values.
// RUN: %{cases}

// A gather.
// kopt-run: --input=random:hard --input=random:0..49
func.func @main(%table: tensor<50xf32>, %at: tensor<9x31xi32>) -> tensor<9x31xf32> {
  %y = "ktensor.gather"(%table, %at) : (tensor<50xf32>, tensor<9x31xi32>) -> tensor<9x31xf32>
  return %y : tensor<9x31xf32>
}

// -----
// A scatter adds to repeated places in order.
// kopt-run: --input=random --input=random:0..49 --input=random
func.func @main(%x: tensor<50xf32>, %at: tensor<300xi64>, %updates: tensor<300xf32>) -> tensor<50xf32> {
  %y = "ktensor.scatter"(%x, %at, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) : (tensor<50xf32>, tensor<300xi64>, tensor<300xf32>) -> tensor<50xf32>
  return %y : tensor<50xf32>
}

// -----
// Carried tensors trade places, for any number of trips.
// kopt-run: --values=0..0,1..1,2..2,5..5
func.func @main(%trips: index) -> (tensor<40xi32>, tensor<40xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = "ktensor.iota"() {axis = 0} : () -> tensor<40xi32>
  %y = arith.muli %x, %x : tensor<40xi32>
  %r:2 = scf.for %i = %c0 to %trips step %c1 iter_args(%a = %x, %b = %y) -> (tensor<40xi32>, tensor<40xi32>) {
    %flipped = "ktensor.flip"(%a) {axes = array<i64: 0>} : (tensor<40xi32>) -> tensor<40xi32>
    %sum = arith.addi %flipped, %b : tensor<40xi32>
    scf.yield %sum, %a : tensor<40xi32>, tensor<40xi32>
  }
  return %r#0, %r#1 : tensor<40xi32>, tensor<40xi32>
}

// -----
// A loop whose end the device decides, in a callee.
// kopt-run: --values=1..9,500..900
func.func private @double_until_large(%x: tensor<20xi32>) -> tensor<20xi32> {
  %c3 = arith.constant 3 : index
  %limit = arith.constant 400 : i32
  %y = scf.while (%a = %x) : (tensor<20xi32>) -> tensor<20xi32> {
    %element = tensor.extract %a[%c3] : tensor<20xi32>
    %small = arith.cmpi slt, %element, %limit : i32
    scf.condition(%small) %a : tensor<20xi32>
  } do {
  ^bb0(%a: tensor<20xi32>):
    %twice = arith.addi %a, %a : tensor<20xi32>
    scf.yield %twice : tensor<20xi32>
  }
  return %y : tensor<20xi32>
}
func.func @main(%x: tensor<20xi32>) -> tensor<20xi32> {
  %y = call @double_until_large(%x) : (tensor<20xi32>) -> tensor<20xi32>
  return %y : tensor<20xi32>
}

// -----
// Both sides of a branch.
// kopt-run: --values=0..0,1..1
func.func @main(%x: tensor<70xf32>, %negate: i1) -> tensor<70xf32> {
  %y = scf.if %negate -> tensor<70xf32> {
    %negated = arith.negf %x : tensor<70xf32>
    scf.yield %negated : tensor<70xf32>
  } else {
    scf.yield %x : tensor<70xf32>
  }
  return %y : tensor<70xf32>
}

// -----
// A result's size is an element of an argument.
// kopt-run: --values=0..0,77..77
func.func @main(%size: tensor<i64>) -> tensor<?xi32> {
  %element = tensor.extract %size[] : tensor<i64>
  %n = arith.index_cast %element : i64 to index
  %y = "ktensor.iota"(%n) {axis = 0} : (index) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----
// TOSA, with a broadcast.
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<4x50xf32>, %y: tensor<1x50xf32>) -> tensor<4x1xf32> {
  %sum = tosa.add %x, %y : (tensor<4x50xf32>, tensor<1x50xf32>) -> tensor<4x50xf32>
  %most = tosa.reduce_max %sum {axis = 1 : i32} : (tensor<4x50xf32>) -> tensor<4x1xf32>
  return %most : tensor<4x1xf32>
}

// -----
// An index constant at the end of its range, and a product that wraps.
// kopt-run: --values=plain
func.func @main(%x: tensor<4xf32>) -> tensor<33xf32> {
  %zero = arith.constant 0 : index
  %last = arith.constant 3 : index
  %most = arith.constant 9223372036854775807 : index
  %y = tensor.generate {
  ^bb0(%i: index):
    %product = arith.muli %i, %most : index
    %positive = arith.maxsi %product, %zero : index
    %at = arith.minsi %positive, %last : index
    %element = tensor.extract %x[%at] : tensor<4xf32>
    tensor.yield %element : f32
  } : tensor<33xf32>
  return %y : tensor<33xf32>
}

// -----
// A loop's counter meets an op that the index algebra cannot read.
// kopt-run: --values=plain
func.func @main(%x: tensor<50xi64>) -> tensor<i64> {
  %zero = arith.constant dense<0> : tensor<i64>
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
      ins(%x : tensor<50xi64>) outs(%zero : tensor<i64>) {
  ^bb0(%element: i64, %state: i64):
    %i = linalg.index 0 : index
    %two = arith.constant 2 : index
    %bits = arith.shrui %i, %two : index
    %wide = arith.index_cast %bits : index to i64
    %next = arith.subi %wide, %state : i64
    linalg.yield %next : i64
  } -> tensor<i64>
  return %y : tensor<i64>
}

// -----
// Rows are gathered, and one is scattered back.
// kopt-run: --input=random --input=random:0..8
func.func @main(%x: tensor<9x20xf32>, %at: tensor<5x1xi32>) -> (tensor<5x20xf32>, tensor<9x20xf32>) {
  %rows = tensor.gather %x[%at] gather_dims([0]) : (tensor<9x20xf32>, tensor<5x1xi32>) -> tensor<5x20xf32>
  %last = tensor.extract_slice %rows[4, 0] [1, 20] [1, 1] : tensor<5x20xf32> to tensor<1x20xf32>
  %first = tensor.extract_slice %at[0, 0] [1, 1] [1, 1] : tensor<5x1xi32> to tensor<1x1xi32>
  %y = tensor.scatter %last into %x[%first] scatter_dims([0]) unique : (tensor<1x20xf32>, tensor<9x20xf32>, tensor<1x1xi32>) -> tensor<9x20xf32>
  return %rows, %y : tensor<5x20xf32>, tensor<9x20xf32>
}

// -----
// An index constant at the end of its range, which folding changes.
// kopt-run: --input=random:16
func.func @main(%x: tensor<16xf32>) -> (tensor<63xf32>) {
  %y = tensor.generate {
  ^bb0(%i: index):
    %most = arith.constant 9223372036854775807 : index
    %below = arith.subi %i, %most : index
    %minus_one = arith.constant -1 : index
    %next = arith.subi %below, %minus_one : index
    %zero = arith.constant 0 : index
    %positive = arith.maxsi %next, %zero : index
    %last = arith.constant 15 : index
    %at = arith.minsi %positive, %last : index
    %element = tensor.extract %x[%at] : tensor<16xf32>
    tensor.yield %element : f32
  } : tensor<63xf32>
  return %y : tensor<63xf32>
}

// -----
// A loop's value gives the updates of a scatter that is returned, so it cannot lie in the result.
// kopt-run: --input=random:3..3 --input=random:9
func.func @main(%trips: index, %x: tensor<9xi32>) -> tensor<9xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %trips step %c1 iter_args(%a = %x) -> tensor<9xi32> {
    %sum = arith.addi %a, %x : tensor<9xi32>
    scf.yield %sum : tensor<9xi32>
  }
  %places = "ktensor.iota"() {axis = 0} : () -> tensor<9xi64>
  %z = "ktensor.scatter"(%x, %places, %y) ({
  ^bb0(%old: i32, %new: i32):
    %product = arith.muli %old, %new : i32
    vector.yield %product : i32
  }) : (tensor<9xi32>, tensor<9xi64>, tensor<9xi32>) -> tensor<9xi32>
  return %z : tensor<9xi32>
}
