// A gather's offset has an index from data beside a digit whose step is over 2^36 elements.
// RUN: kopt-run %s --check --input=random:2x16x32 --target=cpu,cores=2
// RUN: kopt-opt %s --target=x86-64-v4,cores=2,cache-bytes=33554432 --kopt-compile --verify-each -o %t
func.func @main(%v207: tensor<?x16x32xf32>) -> (tensor<i64>, tensor<?x16x2xf32>) {
  %v208, %v209 = "ktensor.topk"(%v207) {axis = 2, smallest} : (tensor<?x16x32xf32>) -> (tensor<?x16x2xf32>, tensor<?x16x2xi64>)
  %v210 = arith.constant -1 : i64
  %v214 = "ktensor.reduce"(%v209, %v210) ({
  ^bb0(%v211: i64, %v212: i64):
    %v213 = arith.andi %v211, %v212 : i64
    vector.yield %v213 : i64
  }) {axes = array<i64: 1>} : (tensor<?x16x2xi64>, i64) -> tensor<?x2xi64>
  %v215 = arith.constant 0 : i64
  %v219 = "ktensor.reduce"(%v214, %v215) ({
  ^bb0(%v216: i64, %v217: i64):
    %v218 = arith.addi %v216, %v217 : i64
    vector.yield %v218 : i64
  }) {axes = array<i64: 0, 1>} : (tensor<?x2xi64>, i64) -> tensor<i64>
  return %v219, %v208 : tensor<i64>, tensor<?x16x2xf32>
}
