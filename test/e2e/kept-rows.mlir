// Rows that a GPU's cluster keeps in local memory, and whose last step is partly past their end.
// RUN: %{cases}

func.func @main(%x: tensor<70x16392xf32>) -> tensor<70x16392xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<70x16392xf32>) outs(%x : tensor<70x16392xf32>) -> tensor<70x16392xf32>
  return %y : tensor<70x16392xf32>
}
