// A contraction that feeds reductions and another contraction.
// RUN: %{cases}

// Causal, with tails along every axis.
func.func @main(%q: tensor<1x110x20xf32>, %k: tensor<1x110x20xf32>, %v: tensor<1x110x20xf32>)
    -> tensor<1x110x20xf32> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x110x20xf32>, tensor<1x110x20xf32>) -> tensor<1x110x110xf32>
  %root = arith.constant dense<11.3137083> : tensor<1x110x110xf32>
  %scaled = arith.divf %s, %root : tensor<1x110x110xf32>
  %i = "ktensor.iota"() {axis = 1} : () -> tensor<1x110x110xi32>
  %j = "ktensor.iota"() {axis = 2} : () -> tensor<1x110x110xi32>
  %seen = arith.cmpi sle, %j, %i : tensor<1x110x110xi32>
  %never = arith.constant dense<0xFF800000> : tensor<1x110x110xf32>
  %masked = arith.select %seen, %scaled, %never : tensor<1x110x110xi1>, tensor<1x110x110xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x110x110xf32>, f32) -> tensor<1x110xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1>} : (tensor<1x110xf32>) -> tensor<1x110x110xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x110x110xf32>
  %e = math.exp %shifted : tensor<1x110x110xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x110x110xf32>, f32) -> tensor<1x110xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0, 1>} : (tensor<1x110xf32>) -> tensor<1x110x110xf32>
  %p = arith.divf %e, %sum_all : tensor<1x110x110xf32>
  %o = "ktensor.contract"(%p, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x110x110xf32>, tensor<1x110x20xf32>) -> tensor<1x110x20xf32>
  return %o : tensor<1x110x20xf32>
}

// -----
// The probabilities are rounded for the second product.
func.func @main(%q: tensor<1x136x16xbf16>, %k: tensor<1x136x16xbf16>, %v: tensor<1x136x16xbf16>)
    -> tensor<1x136x16xbf16> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x136x16xbf16>, tensor<1x136x16xbf16>) -> tensor<1x136x136xf32>
  %root = arith.constant dense<11.3137083> : tensor<1x136x136xf32>
  %scaled = arith.divf %s, %root : tensor<1x136x136xf32>
  %i = "ktensor.iota"() {axis = 1} : () -> tensor<1x136x136xi32>
  %j = "ktensor.iota"() {axis = 2} : () -> tensor<1x136x136xi32>
  %seen = arith.cmpi sle, %j, %i : tensor<1x136x136xi32>
  %never = arith.constant dense<0xFF800000> : tensor<1x136x136xf32>
  %masked = arith.select %seen, %scaled, %never : tensor<1x136x136xi1>, tensor<1x136x136xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x136x136xf32>, f32) -> tensor<1x136xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1>} : (tensor<1x136xf32>) -> tensor<1x136x136xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x136x136xf32>
  %e = math.exp %shifted : tensor<1x136x136xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x136x136xf32>, f32) -> tensor<1x136xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0, 1>} : (tensor<1x136xf32>) -> tensor<1x136x136xf32>
  %p = arith.divf %e, %sum_all : tensor<1x136x136xf32>
  %rounded = arith.truncf %p : tensor<1x136x136xf32> to tensor<1x136x136xbf16>
  %o = "ktensor.contract"(%rounded, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x136x136xbf16>, tensor<1x136x16xbf16>) -> tensor<1x136x16xbf16>
  return %o : tensor<1x136x16xbf16>
}

// -----
// A window over capped scores.
func.func @main(%q: tensor<1x140x16xf16>, %k: tensor<1x140x16xf16>, %v: tensor<1x140x16xf16>)
    -> tensor<1x140x16xf16> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x140x16xf16>, tensor<1x140x16xf16>) -> tensor<1x140x140xf32>
  %root = arith.constant dense<11.3137083> : tensor<1x140x140xf32>
  %scaled = arith.divf %s, %root : tensor<1x140x140xf32>
  %cap = arith.constant dense<30.0> : tensor<1x140x140xf32>
  %small = arith.divf %scaled, %cap : tensor<1x140x140xf32>
  %tanh = math.tanh %small : tensor<1x140x140xf32>
  %capped = arith.mulf %tanh, %cap : tensor<1x140x140xf32>
  %i = "ktensor.iota"() {axis = 1} : () -> tensor<1x140x140xi32>
  %j = "ktensor.iota"() {axis = 2} : () -> tensor<1x140x140xi32>
  %seen = arith.cmpi sle, %j, %i : tensor<1x140x140xi32>
  %age = arith.subi %i, %j : tensor<1x140x140xi32>
  %window = arith.constant dense<40> : tensor<1x140x140xi32>
  %near = arith.cmpi slt, %age, %window : tensor<1x140x140xi32>
  %both = arith.andi %seen, %near : tensor<1x140x140xi1>
  %never = arith.constant dense<0xFF800000> : tensor<1x140x140xf32>
  %masked = arith.select %both, %capped, %never : tensor<1x140x140xi1>, tensor<1x140x140xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x140x140xf32>, f32) -> tensor<1x140xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1>} : (tensor<1x140xf32>) -> tensor<1x140x140xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x140x140xf32>
  %e = math.exp %shifted : tensor<1x140x140xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x140x140xf32>, f32) -> tensor<1x140xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0, 1>} : (tensor<1x140xf32>) -> tensor<1x140x140xf32>
  %p = arith.divf %e, %sum_all : tensor<1x140x140xf32>
  %rounded = arith.truncf %p : tensor<1x140x140xf32> to tensor<1x140x140xf16>
  %o = "ktensor.contract"(%rounded, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x140x140xf16>, tensor<1x140x16xf16>) -> tensor<1x140x16xf16>
  return %o : tensor<1x140x16xf16>
}

// -----
// The first row is wholly masked, and is NaN.
func.func @main(%q: tensor<1x70x16xf32>, %k: tensor<1x140x16xf32>, %v: tensor<1x140x16xf32>)
    -> tensor<1x70x16xf32> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x70x16xf32>, tensor<1x140x16xf32>) -> tensor<1x70x140xf32>
  %root = arith.constant dense<11.3137083> : tensor<1x70x140xf32>
  %scaled = arith.divf %s, %root : tensor<1x70x140xf32>
  %i = "ktensor.iota"() {axis = 1} : () -> tensor<1x70x140xi32>
  %j = "ktensor.iota"() {axis = 2} : () -> tensor<1x70x140xi32>
  %seen = arith.cmpi slt, %j, %i : tensor<1x70x140xi32>
  %never = arith.constant dense<0xFF800000> : tensor<1x70x140xf32>
  %masked = arith.select %seen, %scaled, %never : tensor<1x70x140xi1>, tensor<1x70x140xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x70x140xf32>, f32) -> tensor<1x70xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1>} : (tensor<1x70xf32>) -> tensor<1x70x140xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x70x140xf32>
  %e = math.exp %shifted : tensor<1x70x140xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x70x140xf32>, f32) -> tensor<1x70xf32>
  %ones = arith.constant dense<1.0> : tensor<1x70xf32>
  %inverse = arith.divf %ones, %sum : tensor<1x70xf32>
  %inverse_all = "ktensor.expand"(%inverse) {axes = array<i64: 0, 1>} : (tensor<1x70xf32>) -> tensor<1x70x140xf32>
  %p = arith.mulf %e, %inverse_all : tensor<1x70x140xf32>
  %o = "ktensor.contract"(%p, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x70x140xf32>, tensor<1x140x16xf32>) -> tensor<1x70x16xf32>
  return %o : tensor<1x70x16xf32>
}

// -----
// The mask is a tensor, the scale comes first and the division last.
func.func @main(%q: tensor<1x33x24xf32>, %k: tensor<1x130x24xf32>, %v: tensor<1x130x48xf32>, %mask: tensor<33x130xi1>)
    -> tensor<1x33x48xf32> {
  %scale = arith.constant dense<0.125> : tensor<1x33x24xf32>
  %scaled = arith.mulf %q, %scale : tensor<1x33x24xf32>
  %s = "ktensor.contract"(%scaled, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x33x24xf32>, tensor<1x130x24xf32>) -> tensor<1x33x130xf32>
  %mask_all = "ktensor.expand"(%mask) {axes = array<i64: 1, 2>} : (tensor<33x130xi1>) -> tensor<1x33x130xi1>
  %never = arith.constant dense<0xFF800000> : tensor<1x33x130xf32>
  %masked = arith.select %mask_all, %s, %never : tensor<1x33x130xi1>, tensor<1x33x130xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x33x130xf32>, f32) -> tensor<1x33xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1>} : (tensor<1x33xf32>) -> tensor<1x33x130xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x33x130xf32>
  %e = math.exp %shifted : tensor<1x33x130xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x33x130xf32>, f32) -> tensor<1x33xf32>
  %o = "ktensor.contract"(%e, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x33x130xf32>, tensor<1x130x48xf32>) -> tensor<1x33x48xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0, 1>} : (tensor<1x33xf32>) -> tensor<1x33x48xf32>
  %r = arith.divf %o, %sum_all : tensor<1x33x48xf32>
  return %r : tensor<1x33x48xf32>
}

// -----
// The mask is added, and heads lie inside the sequence.
func.func @main(%q: tensor<80x3x32xf32>, %k: tensor<80x3x32xf32>, %v: tensor<80x3x32xf32>)
    -> tensor<80x3x32xf32> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 3, 1, 2>, result = array<i64: 1, 0, 3>}
    : (tensor<80x3x32xf32>, tensor<80x3x32xf32>) -> tensor<3x80x80xf32>
  %root = arith.constant dense<11.3137083> : tensor<3x80x80xf32>
  %scaled = arith.divf %s, %root : tensor<3x80x80xf32>
  %i = "ktensor.iota"() {axis = 1} : () -> tensor<3x80x80xi32>
  %j = "ktensor.iota"() {axis = 2} : () -> tensor<3x80x80xi32>
  %seen = arith.cmpi sle, %j, %i : tensor<3x80x80xi32>
  %zeros = arith.constant dense<0.0> : tensor<3x80x80xf32>
  %never = arith.constant dense<0xFF800000> : tensor<3x80x80xf32>
  %bias = arith.select %seen, %zeros, %never : tensor<3x80x80xi1>, tensor<3x80x80xf32>
  %masked = arith.addf %scaled, %bias : tensor<3x80x80xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<3x80x80xf32>, f32) -> tensor<3x80xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1>} : (tensor<3x80xf32>) -> tensor<3x80x80xf32>
  %shifted = arith.subf %masked, %max_all : tensor<3x80x80xf32>
  %e = math.exp %shifted : tensor<3x80x80xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<3x80x80xf32>, f32) -> tensor<3x80xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0, 1>} : (tensor<3x80xf32>) -> tensor<3x80x80xf32>
  %p = arith.divf %e, %sum_all : tensor<3x80x80xf32>
  %o = "ktensor.contract"(%p, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 2, 0, 3>, result = array<i64: 1, 0, 3>}
    : (tensor<3x80x80xf32>, tensor<80x3x32xf32>) -> tensor<80x3x32xf32>
  return %o : tensor<80x3x32xf32>
}

// -----
// Decoding, with grouped heads and a bias.
func.func @main(%q: tensor<1x4x1x32xf32>, %k: tensor<1x1501x32xf32>, %v: tensor<1x1501x32xf32>, %bias: tensor<1501xf32>)
    -> tensor<1x4x1x32xf32> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2, 3>, right = array<i64: 0, 4, 3>, result = array<i64: 0, 1, 2, 4>}
    : (tensor<1x4x1x32xf32>, tensor<1x1501x32xf32>) -> tensor<1x4x1x1501xf32>
  %root = arith.constant dense<11.3137083> : tensor<1x4x1x1501xf32>
  %scaled = arith.divf %s, %root : tensor<1x4x1x1501xf32>
  %bias_all = "ktensor.expand"(%bias) {axes = array<i64: 3>} : (tensor<1501xf32>) -> tensor<1x4x1x1501xf32>
  %biased = arith.addf %scaled, %bias_all : tensor<1x4x1x1501xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%biased, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 3>} : (tensor<1x4x1x1501xf32>, f32) -> tensor<1x4x1xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0, 1, 2>} : (tensor<1x4x1xf32>) -> tensor<1x4x1x1501xf32>
  %shifted = arith.subf %biased, %max_all : tensor<1x4x1x1501xf32>
  %e = math.exp %shifted : tensor<1x4x1x1501xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 3>} : (tensor<1x4x1x1501xf32>, f32) -> tensor<1x4x1xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0, 1, 2>} : (tensor<1x4x1xf32>) -> tensor<1x4x1x1501xf32>
  %p = arith.divf %e, %sum_all : tensor<1x4x1x1501xf32>
  %o = "ktensor.contract"(%p, %v) {left = array<i64: 0, 1, 2, 3>, right = array<i64: 0, 3, 4>, result = array<i64: 0, 1, 2, 4>}
    : (tensor<1x4x1x1501xf32>, tensor<1x1501x32xf32>) -> tensor<1x4x1x32xf32>
  return %o : tensor<1x4x1x32xf32>
}

// -----
// Any lengths.
// kopt-run: --sizes=0,1,37,130
func.func @main(%q: tensor<1x?x8xf32>, %k: tensor<1x?x8xf32>, %v: tensor<1x?x8xf32>)
    -> tensor<1x?x8xf32> {
  %c1 = arith.constant 1 : index
  %size = tensor.dim %q, %c1 : tensor<1x?x8xf32>
  %size2 = tensor.dim %k, %c1 : tensor<1x?x8xf32>
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x?x8xf32>, tensor<1x?x8xf32>) -> tensor<1x?x?xf32>
  %root_one = arith.constant 11.3137083 : f32
  %root_one_all = "ktensor.expand"(%root_one, %size, %size2) {axes = array<i64>} : (f32, index, index) -> tensor<1x?x?xf32>
  %scaled = arith.divf %s, %root_one_all : tensor<1x?x?xf32>
  %i = "ktensor.iota"(%size, %size2) {axis = 1} : (index, index) -> tensor<1x?x?xi32>
  %j = "ktensor.iota"(%size, %size2) {axis = 2} : (index, index) -> tensor<1x?x?xi32>
  %seen = arith.cmpi sle, %j, %i : tensor<1x?x?xi32>
  %never_one = arith.constant 0xFF800000 : f32
  %never_one_all = "ktensor.expand"(%never_one, %size, %size2) {axes = array<i64>} : (f32, index, index) -> tensor<1x?x?xf32>
  %masked = arith.select %seen, %scaled, %never_one_all : tensor<1x?x?xi1>, tensor<1x?x?xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x?x?xf32>, f32) -> tensor<1x?xf32>
  %max_all = "ktensor.expand"(%max, %size, %size2) {axes = array<i64: 0, 1>} : (tensor<1x?xf32>, index, index) -> tensor<1x?x?xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x?x?xf32>
  %e = math.exp %shifted : tensor<1x?x?xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x?x?xf32>, f32) -> tensor<1x?xf32>
  %sum_all = "ktensor.expand"(%sum, %size, %size2) {axes = array<i64: 0, 1>} : (tensor<1x?xf32>, index, index) -> tensor<1x?x?xf32>
  %p = arith.divf %e, %sum_all : tensor<1x?x?xf32>
  %o = "ktensor.contract"(%p, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x?x?xf32>, tensor<1x?x8xf32>) -> tensor<1x?x8xf32>
  return %o : tensor<1x?x8xf32>
}

// -----
// The log-sum-exp of a linear layer.
func.func @main(%x: tensor<17x130xf32>, %w: tensor<1030x130xf32>)
    -> tensor<17xf32> {
  %logits = "ktensor.contract"(%x, %w) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<17x130xf32>, tensor<1030x130xf32>) -> tensor<17x1030xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%logits, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<17x1030xf32>, f32) -> tensor<17xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0>} : (tensor<17xf32>) -> tensor<17x1030xf32>
  %shifted = arith.subf %logits, %max_all : tensor<17x1030xf32>
  %e = math.exp %shifted : tensor<17x1030xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<17x1030xf32>, f32) -> tensor<17xf32>
  %log = math.log %sum : tensor<17xf32>
  %r = arith.addf %log, %max : tensor<17xf32>
  return %r : tensor<17xf32>
}

// -----
// A mean, weighted by the softmax of distances.
func.func @main(%x: tensor<40x12xf32>, %y: tensor<300x12xf32>)
    -> tensor<40x12xf32> {
  %x_all = "ktensor.expand"(%x) {axes = array<i64: 0, 2>} : (tensor<40x12xf32>) -> tensor<40x300x12xf32>
  %y_all = "ktensor.expand"(%y) {axes = array<i64: 1, 2>} : (tensor<300x12xf32>) -> tensor<40x300x12xf32>
  %gap = arith.subf %x_all, %y_all : tensor<40x300x12xf32>
  %square = arith.mulf %gap, %gap : tensor<40x300x12xf32>
  %zero = arith.constant 0.0 : f32
  %distance = "ktensor.reduce"(%square, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<40x300x12xf32>, f32) -> tensor<40x300xf32>
  %near = arith.negf %distance : tensor<40x300xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%near, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<40x300xf32>, f32) -> tensor<40xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0>} : (tensor<40xf32>) -> tensor<40x300xf32>
  %shifted = arith.subf %near, %max_all : tensor<40x300xf32>
  %e = math.exp %shifted : tensor<40x300xf32>
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<40x300xf32>, f32) -> tensor<40xf32>
  %sum_all = "ktensor.expand"(%sum) {axes = array<i64: 0>} : (tensor<40xf32>) -> tensor<40x300xf32>
  %p = arith.divf %e, %sum_all : tensor<40x300xf32>
  %mean = "ktensor.contract"(%p, %y) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<40x300xf32>, tensor<300x12xf32>) -> tensor<40x12xf32>
  return %mean : tensor<40x12xf32>
}

// -----
// In linalg, with its own softmax.
func.func @main(%q: tensor<2x50x16xf32>, %k: tensor<2x16x210xf32>, %v: tensor<2x210x24xf32>)
    -> tensor<2x50x24xf32> {
  %no_scores = arith.constant dense<0.0> : tensor<2x50x210xf32>
  %s = linalg.batch_matmul ins(%q, %k : tensor<2x50x16xf32>, tensor<2x16x210xf32>)
    outs(%no_scores : tensor<2x50x210xf32>) -> tensor<2x50x210xf32>
  %empty = tensor.empty() : tensor<2x50x210xf32>
  %p = linalg.softmax dimension(2) ins(%s : tensor<2x50x210xf32>)
    outs(%empty : tensor<2x50x210xf32>) -> tensor<2x50x210xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x50x24xf32>
  %o = linalg.batch_matmul ins(%p, %v : tensor<2x50x210xf32>, tensor<2x210x24xf32>)
    outs(%zeros : tensor<2x50x24xf32>) -> tensor<2x50x24xf32>
  return %o : tensor<2x50x24xf32>
}

// -----
// In TOSA.
func.func @main(%q: tensor<2x50x16xf32>, %k: tensor<2x16x210xf32>, %v: tensor<2x210x24xf32>)
    -> tensor<2x50x24xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %s = tosa.matmul %q, %k, %zero, %zero
    : (tensor<2x50x16xf32>, tensor<2x16x210xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x50x210xf32>
  %max = tosa.reduce_max %s {axis = 2 : i32} : (tensor<2x50x210xf32>) -> tensor<2x50x1xf32>
  %shifted = tosa.sub %s, %max : (tensor<2x50x210xf32>, tensor<2x50x1xf32>) -> tensor<2x50x210xf32>
  %e = tosa.exp %shifted : (tensor<2x50x210xf32>) -> tensor<2x50x210xf32>
  %sum = tosa.reduce_sum %e {axis = 2 : i32} : (tensor<2x50x210xf32>) -> tensor<2x50x1xf32>
  %inverse = tosa.reciprocal %sum : (tensor<2x50x1xf32>) -> tensor<2x50x1xf32>
  %p = tosa.mul %e, %inverse, %shift
    : (tensor<2x50x210xf32>, tensor<2x50x1xf32>, tensor<1xi8>) -> tensor<2x50x210xf32>
  %o = tosa.matmul %p, %v, %zero, %zero
    : (tensor<2x50x210xf32>, tensor<2x210x24xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x50x24xf32>
  return %o : tensor<2x50x24xf32>
}

// -----
// The argmax of a linear layer.
func.func @main(%x: tensor<30x160xf32>, %w: tensor<1100x160xf32>)
    -> tensor<30xi32> {
  %logits = "ktensor.contract"(%x, %w) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<30x160xf32>, tensor<1100x160xf32>) -> tensor<30x1100xf32>
  %j = "ktensor.iota"() {axis = 1} : () -> tensor<30x1100xi32>
  %lowest = arith.constant 0xFF800000 : f32
  %first = arith.constant 0 : i32
  %terms = builtin.unrealized_conversion_cast %logits, %j
    : tensor<30x1100xf32>, tensor<30x1100xi32> to tuple<tensor<30x1100xf32>, tensor<30x1100xi32>>
  %starts = builtin.unrealized_conversion_cast %lowest, %first : f32, i32 to tuple<f32, i32>
  %best = "ktensor.reduce"(%terms, %starts) ({
  ^bb0(%a: f32, %at_a: i32, %b: f32, %at_b: i32):
    %is_greater = arith.cmpf ogt, %a, %b : f32
    %is_equal = arith.cmpf oeq, %a, %b : f32
    %is_earlier = arith.cmpi slt, %at_a, %at_b : i32
    %wins_tie = arith.andi %is_equal, %is_earlier : i1
    %wins = arith.ori %is_greater, %wins_tie : i1
    %c = arith.select %wins, %a, %b : f32
    %at_c = arith.select %wins, %at_a, %at_b : i32
    vector.yield %c, %at_c : f32, i32
  }) {axes = array<i64: 1>}
    : (tuple<tensor<30x1100xf32>, tensor<30x1100xi32>>, tuple<f32, i32>) -> tuple<tensor<30xf32>, tensor<30xi32>>
  %value, %index = builtin.unrealized_conversion_cast %best
    : tuple<tensor<30xf32>, tensor<30xi32>> to tensor<30xf32>, tensor<30xi32>
  return %index : tensor<30xi32>
}

// -----
// Narrow operands of any lengths, with a head that leaves a tail.
// kopt-run: --sizes=0,1,37,135
func.func @main(%q: tensor<1x?x24xbf16>, %k: tensor<1x?x24xbf16>, %v: tensor<1x?x24xbf16>)
    -> tensor<1x?x24xbf16> {
  %c1 = arith.constant 1 : index
  %size = tensor.dim %q, %c1 : tensor<1x?x24xbf16>
  %size2 = tensor.dim %k, %c1 : tensor<1x?x24xbf16>
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 3, 2>, result = array<i64: 0, 1, 3>}
    : (tensor<1x?x24xbf16>, tensor<1x?x24xbf16>) -> tensor<1x?x?xf32>
  %root_one = arith.constant 11.3137083 : f32
  %root_one_all = "ktensor.expand"(%root_one, %size, %size2) {axes = array<i64>} : (f32, index, index) -> tensor<1x?x?xf32>
  %scaled = arith.divf %s, %root_one_all : tensor<1x?x?xf32>
  %i = "ktensor.iota"(%size, %size2) {axis = 1} : (index, index) -> tensor<1x?x?xi32>
  %j = "ktensor.iota"(%size, %size2) {axis = 2} : (index, index) -> tensor<1x?x?xi32>
  %seen = arith.cmpi sle, %j, %i : tensor<1x?x?xi32>
  %never_one = arith.constant 0xFF800000 : f32
  %never_one_all = "ktensor.expand"(%never_one, %size, %size2) {axes = array<i64>} : (f32, index, index) -> tensor<1x?x?xf32>
  %masked = arith.select %seen, %scaled, %never_one_all : tensor<1x?x?xi1>, tensor<1x?x?xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%masked, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x?x?xf32>, f32) -> tensor<1x?xf32>
  %max_all = "ktensor.expand"(%max, %size, %size2) {axes = array<i64: 0, 1>} : (tensor<1x?xf32>, index, index) -> tensor<1x?x?xf32>
  %shifted = arith.subf %masked, %max_all : tensor<1x?x?xf32>
  %e = math.exp %shifted : tensor<1x?x?xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 2>} : (tensor<1x?x?xf32>, f32) -> tensor<1x?xf32>
  %sum_all = "ktensor.expand"(%sum, %size, %size2) {axes = array<i64: 0, 1>} : (tensor<1x?xf32>, index, index) -> tensor<1x?x?xf32>
  %p = arith.divf %e, %sum_all : tensor<1x?x?xf32>
  %rounded = arith.truncf %p : tensor<1x?x?xf32> to tensor<1x?x?xbf16>
  %o = "ktensor.contract"(%rounded, %v) {left = array<i64: 0, 1, 2>, right = array<i64: 0, 2, 3>, result = array<i64: 0, 1, 3>}
    : (tensor<1x?x?xbf16>, tensor<1x?x24xbf16>) -> tensor<1x?x24xbf16>
  return %o : tensor<1x?x24xbf16>
}

// -----
// A narrow log-sum-exp, whose depth takes several steps.
func.func @main(%x: tensor<17x136xbf16>, %w: tensor<1030x136xbf16>)
    -> tensor<17xf32> {
  %logits = "ktensor.contract"(%x, %w) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<17x136xbf16>, tensor<1030x136xbf16>) -> tensor<17x1030xf32>
  %lowest = arith.constant 0xFF800000 : f32
  %max = "ktensor.reduce"(%logits, %lowest) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<17x1030xf32>, f32) -> tensor<17xf32>
  %max_all = "ktensor.expand"(%max) {axes = array<i64: 0>} : (tensor<17xf32>) -> tensor<17x1030xf32>
  %shifted = arith.subf %logits, %max_all : tensor<17x1030xf32>
  %e = math.exp %shifted : tensor<17x1030xf32>
  %zero = arith.constant 0.0 : f32
  %sum = "ktensor.reduce"(%e, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1>} : (tensor<17x1030xf32>, f32) -> tensor<17xf32>
  %log = math.log %sum : tensor<17xf32>
  %r = arith.addf %log, %max : tensor<17xf32>
  return %r : tensor<17xf32>
}

// -----
// The largest values do not overflow.
// kopt-run: --input=random --input=random --input=random:2e38..3.3e38
func.func @main(%q: tensor<1x40x16xbf16>, %k: tensor<1x16x400xbf16>, %v: tensor<1x400x16xbf16>)
    -> tensor<1x40x16xf32> {
  %no_scores = arith.constant dense<0.0> : tensor<1x40x400xf32>
  %s = linalg.batch_matmul ins(%q, %k : tensor<1x40x16xbf16>, tensor<1x16x400xbf16>)
    outs(%no_scores : tensor<1x40x400xf32>) -> tensor<1x40x400xf32>
  %p = linalg.softmax dimension(2) ins(%s : tensor<1x40x400xf32>)
    outs(%no_scores : tensor<1x40x400xf32>) -> tensor<1x40x400xf32>
  %rounded = arith.truncf %p : tensor<1x40x400xf32> to tensor<1x40x400xbf16>
  %zeros = arith.constant dense<0.0> : tensor<1x40x16xf32>
  %o = linalg.batch_matmul ins(%rounded, %v : tensor<1x40x400xbf16>, tensor<1x400x16xbf16>)
    outs(%zeros : tensor<1x40x16xf32>) -> tensor<1x40x16xf32>
  return %o : tensor<1x40x16xf32>
}

// -----
// Nor where the keys are cut across the grid.
// kopt-run: --input=random --input=random --input=random:-3.4e38..-2e38
func.func @main(%q: tensor<1x2x16xf32>, %k: tensor<1x16x9000xf32>, %v: tensor<1x9000x16xf32>)
    -> tensor<1x2x16xf32> {
  %no_scores = arith.constant dense<0.0> : tensor<1x2x9000xf32>
  %s = linalg.batch_matmul ins(%q, %k : tensor<1x2x16xf32>, tensor<1x16x9000xf32>)
    outs(%no_scores : tensor<1x2x9000xf32>) -> tensor<1x2x9000xf32>
  %p = linalg.softmax dimension(2) ins(%s : tensor<1x2x9000xf32>)
    outs(%no_scores : tensor<1x2x9000xf32>) -> tensor<1x2x9000xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x16xf32>
  %o = linalg.batch_matmul ins(%p, %v : tensor<1x2x9000xf32>, tensor<1x9000x16xf32>)
    outs(%zeros : tensor<1x2x16xf32>) -> tensor<1x2x16xf32>
  return %o : tensor<1x2x16xf32>
}

// -----
// Strided values take loops to stage, inside the loops of the running maximum.
func.func @main(%q: tensor<33x32xf32>, %k: tensor<130x32xf32>, %v: tensor<130x32xf32> {kopt.strided})
    -> tensor<33x32xf32> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<33x32xf32>, tensor<130x32xf32>) -> tensor<33x130xf32>
  %empty = tensor.empty() : tensor<33x130xf32>
  %p = linalg.softmax dimension(1) ins(%s : tensor<33x130xf32>) outs(%empty : tensor<33x130xf32>) -> tensor<33x130xf32>
  %o = "ktensor.contract"(%p, %v) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<33x130xf32>, tensor<130x32xf32>) -> tensor<33x32xf32>
  return %o : tensor<33x32xf32>
}
