// The last block of steps is nearly empty. The sum shares its loop with a second kept value, and so
// takes every step, for each of which the first must have a weight.
// RUN: kopt-run %s --check --target=cpu --schedule='0:serial keep=3/2 online'
// RUN: kopt-opt %s --target=x86-64-v3 --kopt-import --kopt-simplify --kopt-fold-movement --kopt-fuse \
// RUN:   --kopt-merge-reductions --kopt-schedule \
// RUN:   | sed 's|schedule = "[^"]*"|schedule = "0:serial keep=3/2 online"|' \
// RUN:   | kopt-opt --kopt-tile --kopt-tile-local --kopt-vectorize --kopt-lower-reduce | FileCheck %s
// CHECK: scf.for {{.*}} to %c9
// CHECK: scf.for {{.*}} to %c1024
// CHECK-NOT: scf.for
// CHECK: math.exp
// CHECK: scf.for {{.*}} to %c9
// CHECK: scf.for {{.*}} to %c1024
func.func @main(%x: tensor<8200xf32>) -> tensor<8200xf32> {
  %y = linalg.softmax dimension(0) ins(%x : tensor<8200xf32>) outs(%x : tensor<8200xf32>) -> tensor<8200xf32>
  return %y : tensor<8200xf32>
}
