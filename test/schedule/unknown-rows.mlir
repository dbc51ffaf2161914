// RUN: kopt-opt %s --target=sm_90a --kopt-import --kopt-simplify --kopt-fold-movement --kopt-fuse \
// RUN:   --kopt-specialize --kopt-schedule | FileCheck %s

// The weights are the rows while there are few others, and large tiles are for the largest class.
// CHECK: likely = array<i64: 16, 0, 0>, schedule = "{{.*}} 1:rows=16 0:columns=
// CHECK-COUNT-5: likely = {{.*}} producer persistent=1
// CHECK: likely = array<i64: 6144, 0, 0>, schedule = "{{.*}} 1:columns=256
// CHECK-NOT: schedule
func.func @main(%a: tensor<?x4096xbf16>, %b: tensor<4096x4096xbf16>) -> tensor<?x4096xbf16> {
  %c = "ktensor.contract"(%a, %b) {left = array<i64: 0, 1>, right = array<i64: 2, 1>, result = array<i64: 0, 2>}
    : (tensor<?x4096xbf16>, tensor<4096x4096xbf16>) -> tensor<?x4096xbf16>
  return %c : tensor<?x4096xbf16>
}
