// The loop over a result's columns stands between two of the running maximum's loops.
// RUN: kopt-run %s --check --target=cpu \
// RUN:   --schedule='0:grid 2:serial 1:serial 3:serial 2:serial=4 online'

// The weights are kept in one loop and summed in another, which both take the same steps of it.
// RUN: kopt-run %s --check --target=cpu --schedule='0:grid 2:serial 2:serial=4 keep=6/1 online \
// RUN:   1:register=5 3:register=4'

func.func @main(%q: tensor<6x4xf32>, %k: tensor<22x4xf32>, %v: tensor<22x5xf32>) -> tensor<6x5xf32> {
  %s = "ktensor.contract"(%q, %k) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<6x4xf32>, tensor<22x4xf32>) -> tensor<6x22xf32>
  %empty = tensor.empty() : tensor<6x22xf32>
  %p = linalg.softmax dimension(1) ins(%s : tensor<6x22xf32>) outs(%empty : tensor<6x22xf32>) -> tensor<6x22xf32>
  %o = "ktensor.contract"(%p, %v) {left = array<i64: 0, 1>, right = array<i64: 1, 2>, result = array<i64: 0, 2>}
    : (tensor<6x22xf32>, tensor<22x5xf32>) -> tensor<6x5xf32>
  return %o : tensor<6x5xf32>
}
