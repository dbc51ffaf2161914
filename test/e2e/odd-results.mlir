// Products whose 16-bit results have rows that start at any address. Teams store them in vectors.
// DEFINE: %{tiles} = 0:grid 1:grid 2:serial 0:subgroup=4 0:rows=16 1:columns=56 2:register=32
// DEFINE: %{teams} = %{tiles} ring=2 bulk producer persistent=1 teams=2
// RUN: %{cases}
// RUN: for target in %{targets}; do [ $target = cuda ] || continue; for last in "" tuck; do \
// RUN:   %{run} --check --cases %s --schedule="%{teams} $last" || exit 1; done; done

// Odd rows.
// kopt-run: --values=plain
func.func @main(%a: tensor<150x64xf16>, %b: tensor<301x64xf16>) -> tensor<150x301xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 2>, right = array<i64: 1, 2>, result = array<i64: 0, 1>}
    : (tensor<150x64xf16>, tensor<301x64xf16>) -> tensor<150x301xf32>
  %d = arith.truncf %c : tensor<150x301xf32> to tensor<150x301xf16>
  return %d : tensor<150x301xf16>
}

// -----
// Rows of whole words, which end inside the only tile.
// kopt-run: --values=plain
func.func @main(%a: tensor<70x64xf16>, %b: tensor<54x64xf16>) -> tensor<70x54xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 2>, right = array<i64: 1, 2>, result = array<i64: 0, 1>}
    : (tensor<70x64xf16>, tensor<54x64xf16>) -> tensor<70x54xf32>
  %d = arith.truncf %c : tensor<70x54xf32> to tensor<70x54xf16>
  return %d : tensor<70x54xf16>
}

// -----
// Aligned rows, in tiles of seven blocks.
// kopt-run: --values=plain
func.func @main(%a: tensor<130x64xf16>, %b: tensor<120x64xf16>) -> tensor<130x120xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 2>, right = array<i64: 1, 2>, result = array<i64: 0, 1>}
    : (tensor<130x64xf16>, tensor<120x64xf16>) -> tensor<130x120xf32>
  %d = arith.truncf %c : tensor<130x120xf32> to tensor<130x120xf16>
  return %d : tensor<130x120xf16>
}

// -----
// Rows of unknown length.
// kopt-run: --values=plain --sizes=77,130
func.func @main(%a: tensor<200x64xf16>, %b: tensor<?x64xf16>) -> tensor<200x?xf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 2>, right = array<i64: 1, 2>, result = array<i64: 0, 1>}
    : (tensor<200x64xf16>, tensor<?x64xf16>) -> tensor<200x?xf32>
  %d = arith.truncf %c : tensor<200x?xf32> to tensor<200x?xf16>
  return %d : tensor<200x?xf16>
}
