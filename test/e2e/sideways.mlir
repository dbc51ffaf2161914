// Small kernels that do not wait for one another share a launch.
// RUN: kopt-opt %s --split-input-file --target=sm_90a --kopt-compile | FileCheck %s
// RUN: kopt-opt %s --split-input-file --target=sm_90a --emit=ptx | FileCheck %s --check-prefix=PTX
// RUN: %{cases}

// The third kernel passes the second, which needs the first. Each member waits for itself.
// CHECK-LABEL: @products.host
// CHECK-COUNT-2: call @kopt_host_launch
// CHECK-NOT: call @kopt_host_launch
// PTX: .entry products_kernel_0
// PTX: griddepcontrol.launch_dependents
// PTX-COUNT-2: griddepcontrol.wait
// The weights of the second launch are fetched before it waits.
// PTX: .entry products_kernel_1
// PTX: cp.async.bulk.prefetch.L2
// PTX: ld.global
// PTX: griddepcontrol.wait
// PTX: ld.global
func.func @products(%x: tensor<512xf32>, %u: tensor<256x512xf32>, %v: tensor<64x256xf32>, %y: tensor<1000xf32>)
    -> (tensor<64xf32>, tensor<1000xf32>) {
  %a = "ktensor.contract"(%u, %x) {left = array<i64: 0, 1>, right = array<i64: 1>, result = array<i64: 0>}
    : (tensor<256x512xf32>, tensor<512xf32>) -> tensor<256xf32>
  %b = "ktensor.contract"(%v, %a) {left = array<i64: 0, 1>, right = array<i64: 1>, result = array<i64: 0>}
    : (tensor<64x256xf32>, tensor<256xf32>) -> tensor<64xf32>
  %c = math.exp %y : tensor<1000xf32>
  return %b, %c : tensor<64xf32>, tensor<1000xf32>
}

// -----
// A result that overwrites its argument stays behind the argument's reader.
// CHECK-LABEL: @donated.host
// CHECK-COUNT-2: call @kopt_host_launch
func.func @donated(%x: tensor<40x50xf32> {kopt.donate = 0}, %y: tensor<40x50xf32>)
    -> (tensor<40x50xf32>, tensor<20x50xf32>) {
  %new = math.exp %y : tensor<40x50xf32>
  %old = tensor.extract_slice %x[10, 0] [20, 50] [1, 1] : tensor<40x50xf32> to tensor<20x50xf32>
  return %new, %old : tensor<40x50xf32>, tensor<20x50xf32>
}

// -----
// Kernels that fill the machine have nothing to gain.
// CHECK-LABEL: @large.host
// CHECK-COUNT-2: call @kopt_host_launch
func.func @large(%x: tensor<3000000xf32>, %y: tensor<3100000xf32>) -> (tensor<3000000xf32>, tensor<3100000xf32>) {
  %a = arith.negf %x : tensor<3000000xf32>
  %b = arith.negf %y : tensor<3100000xf32>
  return %a, %b : tensor<3000000xf32>, tensor<3100000xf32>
}

// -----
// A short kernel rides with one of several waves, if that is as simple.
// CHECK-LABEL: @rides.host
// CHECK: call @kopt_host_launch
// CHECK-NOT: call @kopt_host_launch
func.func @rides(%x: tensor<2200000xf32>, %y: tensor<4096xf32>) -> (tensor<2200000xf32>, tensor<4096xf32>) {
  %a = math.absf %x : tensor<2200000xf32>
  %b = arith.negf %y : tensor<4096xf32>
  return %a, %b : tensor<2200000xf32>, tensor<4096xf32>
}
