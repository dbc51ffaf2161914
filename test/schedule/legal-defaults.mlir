// The cost model's schedules keep the rules at the far ends of their plans, on any host.
// RUN: kopt-opt %s --split-input-file --target=x86-64-v4,cores=1 --emit=llvm -o %t \
// RUN:   --mlir-print-ir-after=kopt-schedule 2>&1 | FileCheck %s --check-prefix=CORES
// RUN: kopt-opt %s --split-input-file --target=vulkan-portable --emit=glsl -o %t
// RUN: sed -n '/^func.func @turned/,/^}/p' %s | kopt-run - --check --target=cpu,cache-bytes=1024 \
// RUN:   --input=random:333x71

// Rows of unknown length are gathered into whole lines, with one open digit.
// CORES-LABEL: func.func @turned
// CORES: schedule = "1:grid 0:serial=71 1:vector=16 align=1/16 streaming"
func.func @turned(%x: tensor<?x71xf32>) -> tensor<71x?xf32> {
  %y = "ktensor.permute"(%x) {axes = array<i64: 1, 0>} : (tensor<?x71xf32>) -> tensor<71x?xf32>
  return %y : tensor<71x?xf32>
}

// -----
// One core takes millions of tiles in a loop.
// CORES-LABEL: func.func @tall
// CORES: schedule = "{{.*}}serial={{[0-9]{7} }}
func.func @tall(%a: tensor<33554432x3xf32>, %b: tensor<3x16xf32>) -> tensor<33554432x16xf32> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 2>, right = array<i64: 2, 1>, result = array<i64: 0, 1>} : (tensor<33554432x3xf32>, tensor<3x16xf32>) -> tensor<33554432x16xf32>
  return %c : tensor<33554432x16xf32>
}

// -----
// Several short axes share a row's maximum, and cannot all stay in a thread's registers.
func.func @fanned(%x: tensor<1024xf32>, %y: tensor<98304xf32>) -> tensor<98304xf32> {
  %row = "kloop.buffer"(%x) : (tensor<1024xf32>) -> memref<1024xf32>
  %in = "kloop.buffer"(%y) : (tensor<98304xf32>) -> memref<98304xf32>
  %out:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<98304xf32>, memref<98304xf32>)
  %c16 = arith.constant 16 : index
  %c24 = arith.constant 24 : index
  %c1024 = arith.constant 1024 : index
  "kloop.kernel"(%c16, %c16, %c16, %c24, %c1024) ({
  ^bb0(%a: index, %b: index, %c: index, %d: index, %r: index):
    %true = arith.constant true
    %low = arith.constant 0xff800000 : f32
    %term = "kloop.load"(%row, %r, %true) : (memref<1024xf32>, index, i1) -> f32
    %top = "kloop.reduce"(%term, %low, %r) ({
    ^bb0(%p: f32, %q: f32):
      %m = arith.maximumf %p, %q : f32
      vector.yield %m : f32
    }) : (f32, f32, index) -> f32
    %k16 = arith.constant 16 : index
    %k24 = arith.constant 24 : index
    %from0 = arith.muli %c, %k16 : index
    %from1 = arith.addi %from0, %b : index
    %from2 = arith.muli %from1, %k16 : index
    %from3 = arith.addi %from2, %a : index
    %from4 = arith.muli %from3, %k24 : index
    %from = arith.addi %from4, %d : index
    %to0 = arith.muli %a, %k16 : index
    %to1 = arith.addi %to0, %b : index
    %to2 = arith.muli %to1, %k16 : index
    %to3 = arith.addi %to2, %c : index
    %to4 = arith.muli %to3, %k24 : index
    %to = arith.addi %to4, %d : index
    %value = "kloop.load"(%in, %from, %true) : (memref<98304xf32>, index, i1) -> f32
    %less = arith.subf %value, %top : f32
    "kloop.store"(%less, %out#1, %to, %true) : (f32, memref<98304xf32>, index, i1) -> ()
    vector.yield
  }) : (index, index, index, index, index) -> ()
  return %out#0 : tensor<98304xf32>
}
