// Elementwise ops of each type. Those that the contract rounds correctly are checked bit for bit.
// RUN: %{cases}

// Arithmetic on f32.
// kopt-run: --values=plain,hard,hard,hard
func.func @main(%x: tensor<1001xf32>, %y: tensor<1001xf32>)
    -> (tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>) {
  %0 = arith.addf %x, %y : tensor<1001xf32>
  %1 = arith.mulf %x, %y : tensor<1001xf32>
  %2 = arith.divf %x, %y : tensor<1001xf32>
  %3 = arith.maximumf %x, %y : tensor<1001xf32>
  %4 = arith.minnumf %x, %y : tensor<1001xf32>
  return %0, %1, %2, %3, %4 : tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>
}

// -----
// Arithmetic on f16.
// kopt-run: --values=plain,hard,hard,hard
func.func @main(%x: tensor<1001xf16>, %y: tensor<1001xf16>)
    -> (tensor<1001xf16>, tensor<1001xf16>, tensor<1001xf16>, tensor<1001xf16>, tensor<1001xf16>) {
  %0 = arith.addf %x, %y : tensor<1001xf16>
  %1 = arith.mulf %x, %y : tensor<1001xf16>
  %2 = arith.divf %x, %y : tensor<1001xf16>
  %3 = arith.maximumf %x, %y : tensor<1001xf16>
  %4 = arith.minnumf %x, %y : tensor<1001xf16>
  return %0, %1, %2, %3, %4 : tensor<1001xf16>, tensor<1001xf16>, tensor<1001xf16>, tensor<1001xf16>, tensor<1001xf16>
}

// -----
// Arithmetic on bf16.
// kopt-run: --values=plain,hard,hard,hard
func.func @main(%x: tensor<1001xbf16>, %y: tensor<1001xbf16>)
    -> (tensor<1001xbf16>, tensor<1001xbf16>, tensor<1001xbf16>, tensor<1001xbf16>, tensor<1001xbf16>) {
  %0 = arith.addf %x, %y : tensor<1001xbf16>
  %1 = arith.mulf %x, %y : tensor<1001xbf16>
  %2 = arith.divf %x, %y : tensor<1001xbf16>
  %3 = arith.maximumf %x, %y : tensor<1001xbf16>
  %4 = arith.minnumf %x, %y : tensor<1001xbf16>
  return %0, %1, %2, %3, %4 : tensor<1001xbf16>, tensor<1001xbf16>, tensor<1001xbf16>, tensor<1001xbf16>, tensor<1001xbf16>
}

// -----
// Arithmetic on f64.
// kopt-run: --values=plain,hard,hard,hard
func.func @main(%x: tensor<1001xf64>, %y: tensor<1001xf64>)
    -> (tensor<1001xf64>, tensor<1001xf64>, tensor<1001xf64>, tensor<1001xf64>, tensor<1001xf64>) {
  %0 = arith.addf %x, %y : tensor<1001xf64>
  %1 = arith.mulf %x, %y : tensor<1001xf64>
  %2 = arith.divf %x, %y : tensor<1001xf64>
  %3 = arith.maximumf %x, %y : tensor<1001xf64>
  %4 = arith.minnumf %x, %y : tensor<1001xf64>
  return %0, %1, %2, %3, %4 : tensor<1001xf64>, tensor<1001xf64>, tensor<1001xf64>, tensor<1001xf64>, tensor<1001xf64>
}

// -----
// Rounding to integers, with ties.
// kopt-run: --values=plain,hard,hard,hard
func.func @main(%x: tensor<1001xf32>, %y: tensor<1001xf32>)
    -> (tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>) {
  %0 = math.round %x : tensor<1001xf32>
  %1 = math.roundeven %x : tensor<1001xf32>
  %2 = math.floor %x : tensor<1001xf32>
  %3 = math.ceil %x : tensor<1001xf32>
  %4 = math.trunc %x : tensor<1001xf32>
  return %0, %1, %2, %3, %4 : tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>
}

// -----
// Functions.
// kopt-run: --values=plain,hard,hard,hard,-30..30
func.func @main(%x: tensor<1001xf32>, %y: tensor<1001xf32>)
    -> (tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>) {
  %0 = math.exp %x : tensor<1001xf32>
  %1 = math.log %x : tensor<1001xf32>
  %2 = math.tanh %x : tensor<1001xf32>
  %3 = math.erf %x : tensor<1001xf32>
  %4 = math.sin %x : tensor<1001xf32>
  %5 = math.rsqrt %x : tensor<1001xf32>
  return %0, %1, %2, %3, %4, %5 : tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>, tensor<1001xf32>
}

// -----
// Narrow integers wrap.
// kopt-run: --values=plain,hard,hard,hard
func.func @main(%x: tensor<1001xi8>, %y: tensor<1001xi8>)
    -> (tensor<1001xi8>, tensor<1001xi8>, tensor<1001xi8>, tensor<1001xi8>, tensor<1001xi8>) {
  %0 = arith.addi %x, %y : tensor<1001xi8>
  %1 = arith.subi %x, %y : tensor<1001xi8>
  %2 = arith.muli %x, %y : tensor<1001xi8>
  %3 = arith.maxsi %x, %y : tensor<1001xi8>
  %4 = arith.minui %x, %y : tensor<1001xi8>
  return %0, %1, %2, %3, %4 : tensor<1001xi8>, tensor<1001xi8>, tensor<1001xi8>, tensor<1001xi8>, tensor<1001xi8>
}

// -----
// Divisions of negative numbers round each in its own way.
// kopt-run: --input=random:-1000..1000 --input=random:-9..-1
func.func @main(%x: tensor<1001xi32>, %y: tensor<1001xi32>)
    -> (tensor<1001xi32>, tensor<1001xi32>, tensor<1001xi32>, tensor<1001xi32>, tensor<1001xi32>) {
  %0 = arith.divsi %x, %y : tensor<1001xi32>
  %1 = arith.floordivsi %x, %y : tensor<1001xi32>
  %2 = arith.ceildivsi %x, %y : tensor<1001xi32>
  %3 = arith.remsi %x, %y : tensor<1001xi32>
  %4 = arith.divui %x, %y : tensor<1001xi32>
  return %0, %1, %2, %3, %4 : tensor<1001xi32>, tensor<1001xi32>, tensor<1001xi32>, tensor<1001xi32>, tensor<1001xi32>
}

// -----
// Wide integers keep every bit.
// kopt-run: --values=plain,hard,hard,hard
func.func @main(%x: tensor<1001xi64>, %y: tensor<1001xi64>)
    -> (tensor<1001xi64>, tensor<1001xi64>, tensor<1001xi64>, tensor<1001xi64>) {
  %0 = arith.addi %x, %y : tensor<1001xi64>
  %1 = arith.muli %x, %y : tensor<1001xi64>
  %2 = arith.xori %x, %y : tensor<1001xi64>
  %3 = arith.maxui %x, %y : tensor<1001xi64>
  return %0, %1, %2, %3 : tensor<1001xi64>, tensor<1001xi64>, tensor<1001xi64>, tensor<1001xi64>
}

// -----
// Each written conversion rounds.
// kopt-run: --values=plain,hard,hard,hard,-500..500
func.func @main(%x: tensor<999xf32>) -> (tensor<999xf32>, tensor<999xf8E4M3FN>, tensor<999xf8E5M2>, tensor<999xbf16>) {
  %half = arith.truncf %x : tensor<999xf32> to tensor<999xf16>
  %back = arith.extf %half : tensor<999xf16> to tensor<999xf32>
  %e4 = arith.truncf %x : tensor<999xf32> to tensor<999xf8E4M3FN>
  %e5 = arith.truncf %x : tensor<999xf32> to tensor<999xf8E5M2>
  %brain = arith.truncf %x : tensor<999xf32> to tensor<999xbf16>
  return %back, %e4, %e5, %brain : tensor<999xf32>, tensor<999xf8E4M3FN>, tensor<999xf8E5M2>, tensor<999xbf16>
}

// -----
// Integers under a byte, and booleans.
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<77xi4>, %keep: tensor<77xi1>) -> (tensor<77xf32>, tensor<77xi4>, tensor<77xi1>) {
  %wide = arith.sitofp %x : tensor<77xi4> to tensor<77xf32>
  %square = arith.muli %x, %x : tensor<77xi4>
  %chosen = arith.select %keep, %x, %square : tensor<77xi1>, tensor<77xi4>
  %less = arith.cmpi slt, %x, %square : tensor<77xi4>
  return %wide, %chosen, %less : tensor<77xf32>, tensor<77xi4>, tensor<77xi1>
}

// -----
// Scalars and tensors of rank 0.
// kopt-run: --values=plain,hard
func.func @main(%x: tensor<f32>, %scale: f32, %n: index) -> (tensor<f32>, f32, index) {
  %element = tensor.extract %x[] : tensor<f32>
  %scaled = arith.mulf %element, %scale : f32
  %boxed = tensor.from_elements %scaled : tensor<f32>
  %twice = arith.addi %n, %n : index
  return %boxed, %scaled, %twice : tensor<f32>, f32, index
}

// -----
// Indices whose difference overflows.
// kopt-run: --values=hard
func.func @main(%a: tensor<999xindex>, %b: tensor<999xindex>) -> (tensor<999xi1>, tensor<999xi1>, tensor<999xi1>, tensor<999xi1>) {
  %j = "ktensor.iota"() {axis = 0 : i64} : () -> tensor<999xindex>
  %less = arith.cmpi slt, %a, %b : tensor<999xindex>
  %at_least = arith.cmpi sge, %a, %b : tensor<999xindex>
  %before = arith.cmpi slt, %a, %j : tensor<999xindex>
  %from = arith.cmpi sle, %j, %a : tensor<999xindex>
  return %less, %at_least, %before, %from : tensor<999xi1>, tensor<999xi1>, tensor<999xi1>, tensor<999xi1>
}

// -----
// Adding zero makes -0 positive.
// kopt-run: --values=hard
func.func @main(%x: tensor<999xf32>) -> tensor<999xf32> {
  %zero = arith.constant dense<0.0> : tensor<999xf32>
  %y = arith.addf %zero, %x : tensor<999xf32>
  return %y : tensor<999xf32>
}

// -----
// Each conversion rounds, though a wider type follows or came before. The i64 are just over a tie.
// kopt-run: --input=random:1000000000..2000000000 --input=random:9007199791611905..9007199791611905
func.func @main(%x: tensor<99xi32>, %y: tensor<99xi64>) -> (tensor<99xf64>, tensor<99xf32>) {
  %single = arith.sitofp %x : tensor<99xi32> to tensor<99xf32>
  %widened = arith.extf %single : tensor<99xf32> to tensor<99xf64>
  %one = arith.constant dense<1> : tensor<99xi64>
  %odd = arith.ori %y, %one : tensor<99xi64>
  %double = arith.sitofp %odd : tensor<99xi64> to tensor<99xf64>
  %narrowed = arith.truncf %double : tensor<99xf64> to tensor<99xf32>
  return %widened, %narrowed : tensor<99xf64>, tensor<99xf32>
}

// -----
// An integer has no negative zero.
// kopt-run: --input=random:-0.9..0.9 --input=random:-0.9..0.9
func.func @main(%x: tensor<99xf32>, %y: tensor<99xf64>) -> (tensor<99xf32>, tensor<99xf64>) {
  %word = arith.fptosi %x : tensor<99xf32> to tensor<99xi32>
  %single = arith.sitofp %word : tensor<99xi32> to tensor<99xf32>
  %long = arith.fptosi %y : tensor<99xf64> to tensor<99xi64>
  %double = arith.sitofp %long : tensor<99xi64> to tensor<99xf64>
  return %single, %double : tensor<99xf32>, tensor<99xf64>
}

// -----
// A select keeps the sign of a zero, where a minimum or a maximum would not.
// kopt-run: --values=hard
func.func @main(%x: tensor<1031xf32>, %y: tensor<1031xf64>) -> (tensor<1031xf32>, tensor<1031xf32>, tensor<1031xf64>) {
  %plus = arith.constant dense<0.0> : tensor<1031xf32>
  %minus = arith.constant dense<-0.0> : tensor<1031xf32>
  %zero = arith.constant dense<0.0> : tensor<1031xf64>
  %is_above = arith.cmpf ugt, %x, %minus : tensor<1031xf32>
  %least = arith.select %is_above, %minus, %x : tensor<1031xi1>, tensor<1031xf32>
  %is_below = arith.cmpf olt, %x, %plus : tensor<1031xf32>
  %most = arith.select %is_below, %plus, %x : tensor<1031xi1>, tensor<1031xf32>
  %is_negative = arith.cmpf ult, %y, %zero : tensor<1031xf64>
  %wide = arith.select %is_negative, %zero, %y : tensor<1031xi1>, tensor<1031xf64>
  return %least, %most, %wide : tensor<1031xf32>, tensor<1031xf32>, tensor<1031xf64>
}
