// With AVX-512, one mask serves a gather, and a scatter of bytes that tests it bit by bit.
// RUN: kopt-run %s --check --input=random:31x3x3 --schedule='0:grid 2:grid 1:serial 1:vector=4'
func.func @main(%x: tensor<31x?x?xi32>) -> (tensor<31x?x?xi8>, tensor<31x?x?xi8>) {
  %y = arith.trunci %x : tensor<31x?x?xi32> to tensor<31x?x?xi8>
  return %y, %y : tensor<31x?x?xi8>, tensor<31x?x?xi8>
}
