// An object, its header and its file of constants make a program with the runtime alone.
// UNSUPPORTED: sanitizers
// DEFINE: %{link} = cc -Wall -Wextra -Werror -I%t -I%{root}/include %S/Inputs/application.c \
// DEFINE:   %t/model.o %{build}/lib/libkopt_runtime.a -l:libgomp.a -lm
// RUN: mkdir -p %t
// RUN: kopt-opt %s --kopt-lower --emit=header -o %t/model.h
// RUN: kopt-opt %s --kopt-lower --emit=constants -o %t/constants
// RUN: kopt-opt %s --kopt-lower --emit=object -o %t/model.o
// RUN: test $(wc -c < %t/model.o) -lt 20000
// RUN: %{link} -o %t/cpu
// RUN: %t/cpu %t/constants | FileCheck %s
// RUN: not %t/cpu | FileCheck %s --check-prefix=MISSING
// RUN: not %t/cpu %t/model.h | FileCheck %s --check-prefix=SHORT
// RUN: clang++ -Wall -Wextra -Werror -fsyntax-only -I%{root}/include -include %t/model.h -x c++ /dev/null

// CHECK: 3 results: 1011 2022 1033
// MISSING: the artifact needs the path of its file of constants
// SHORT: model.h has {{[0-9]+}} bytes, but the artifact's constants have 2097664

// A mock of NVIDIA's driver, which runs nothing, shows what the runtime asks of it.
// RUN: cc -shared -fPIC %S/Inputs/mock_cuda.c -o %t/libcuda.so.1
// RUN: env LD_LIBRARY_PATH=%t kopt-opt %s --target=cuda --kopt-lower --emit=object -o %t/model.o
// RUN: %{link} -o %t/cuda
// RUN: env LD_LIBRARY_PATH=%t %t/cuda %t/constants | FileCheck %s --check-prefix=CUDA --match-full-lines

// CUDA: upload 2097664 bytes
// CUDA-NEXT: wait
// CUDA-NEXT: load .target sm_90a
// CUDA-NEXT: upload 12 bytes
// CUDA-NEXT: wait
// CUDA-NEXT: calling
// CUDA-NEXT: launch add_kernel_0 on 3 x 1 threads
// CUDA-NEXT: called
// CUDA: left: 0 objects, 0 contexts
module @model {
  func.func @add(%x: tensor<?xi32> {kopt.strided}, %k: i32) -> tensor<?xi32> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %true = arith.constant true
    %n = tensor.dim %x, %c0 : tensor<?xi32>
    %stride = "kloop.stride"(%x) {axis = 0} : (tensor<?xi32>) -> index
    %in = "kloop.buffer"(%x) {align = 4} : (tensor<?xi32>) -> memref<?xi32>
    %splat = "kloop.constant"() {value = dense<1000> : tensor<524288xi32>} : () -> memref<524288xi32>
    %blob = "kloop.constant"() {value = dense_resource<tens> : tensor<3xi32>} : () -> memref<3xi32>
    %flags = "kloop.constant"() {value = dense<[false, true, false]> : tensor<3xi1>} : () -> memref<3xi8>
    %y, %out = "kloop.result"(%n) {index = 0} : (index) -> (tensor<?xi32>, memref<?xi32>)
    "kloop.kernel"(%n, %c1) ({
    ^bb0(%g: i64, %t: i64):
      %last = arith.constant 524287 : i64
      %step = arith.index_cast %stride : index to i64
      %at = arith.muli %g, %step : i64
      %a = "kvector.load"(%in, %at, %true) {align = 4} : (memref<?xi32>, i64, i1) -> i32
      %b = "kvector.load"(%splat, %last, %true) {align = 4} : (memref<524288xi32>, i64, i1) -> i32
      %c = "kvector.load"(%blob, %g, %true) {align = 4} : (memref<3xi32>, i64, i1) -> i32
      %flag = "kvector.load"(%flags, %g, %true) {align = 1} : (memref<3xi8>, i64, i1) -> i8
      %wide = arith.extui %flag : i8 to i32
      %extra = arith.muli %wide, %k : i32
      %ab = arith.addi %a, %b : i32
      %abc = arith.addi %ab, %c : i32
      %sum = arith.addi %abc, %extra : i32
      %positive = arith.cmpi sgt, %sum, %a : i32
      "kvector.check"(%positive) {message = "*/ \" \0A"} : (i1) -> ()
      "kvector.store"(%sum, %out, %g, %true) {align = 4} : (i32, memref<?xi32>, i64, i1) -> ()
      vector.yield
    }) {form = "threads"} : (index, index) -> ()
    return %y : tensor<?xi32>
  }

  func.func @"*/ nothing"() {
    return
  }
}

{-#
  dialect_resources: { builtin: { tens: "0x040000000A000000140000001E000000" } }
#-}
