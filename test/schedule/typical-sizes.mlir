// A CPU's tilings where sizes are only known at run time.
// RUN: kopt-opt %s --split-input-file --target=x86-64-v4,cores=2 --kopt-import --kopt-simplify \
// RUN:   --kopt-fold-movement --kopt-fuse --kopt-specialize --kopt-schedule | FileCheck %s
// RUN: kopt-run %s --cases --check --sizes=1,3,13 --target=cpu,cores=2

// A batch that merges with its pixels gives rows, which share the weights.
// CHECK-LABEL: func @pixels
// CHECK: schedule = "{{.*}} 0*1:register={{[0-9]+}} 2:register={{[0-9]+}} 2:vector=16 stage=
func.func @pixels(%x: tensor<?x196x40xf32>, %w: tensor<160x40xf32>) -> tensor<?x196x160xf32> {
  %y = "ktensor.contract"(%x, %w) {left = array<i64: 0, 1, 3>, right = array<i64: 2, 3>, result = array<i64: 0, 1, 2>}
    : (tensor<?x196x40xf32>, tensor<160x40xf32>) -> tensor<?x196x160xf32>
  return %y : tensor<?x196x160xf32>
}

// -----

// Of two dynamic axes that cannot merge, the outer one counts batches, and gets no registers.
// CHECK-LABEL: func @sequences
// CHECK: schedule = "{{.*}}serial 1:register={{[0-9]+}} 2:register={{[0-9]+}} 2:vector=16 stage=
func.func @sequences(%x: tensor<?x?x256xf32>, %w: tensor<192x256xf32>) -> tensor<?x?x192xf32> {
  %y = "ktensor.contract"(%x, %w) {left = array<i64: 1, 0, 3>, right = array<i64: 2, 3>, result = array<i64: 0, 1, 2>}
    : (tensor<?x?x256xf32>, tensor<192x256xf32>) -> tensor<?x?x192xf32>
  return %y : tensor<?x?x192xf32>
}

// -----

// A depth that counts batches is cut, which bounds its panels.
// CHECK-LABEL: func @gradient
// CHECK: schedule = "2:grid {{.*}} stage=
func.func @gradient(%x: tensor<?x96x49xf32>, %g: tensor<?x128x49xf32>) -> tensor<96x128xf32> {
  %y = "ktensor.contract"(%x, %g) {left = array<i64: 2, 0, 3>, right = array<i64: 2, 1, 3>, result = array<i64: 0, 1>}
    : (tensor<?x96x49xf32>, tensor<?x128x49xf32>) -> tensor<96x128xf32>
  return %y : tensor<96x128xf32>
}
