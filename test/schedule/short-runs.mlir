// Sums over any count of pixels, and over a group of channels that come last. A tile takes
// neighbouring groups, as far as the cores still have work, and fetches the pixels ahead.
// DEFINE: %{plan} = --kopt-import --kopt-fold-movement --kopt-fuse --kopt-schedule
// RUN: kopt-opt %s --target=x86-64-v4,cores=2 %{plan} | FileCheck %s --check-prefix=FEW
// RUN: kopt-opt %s --target=x86-64-v4,cores=64 %{plan} | FileCheck %s --check-prefix=MANY
// RUN: kopt-run %s --check --sizes=3,601
// FEW: schedule = "{{.*}} 1:register=4 3:register=3 3:vector=16 prefetch=2/8"
// MANY: schedule = "{{.*}}2:serial 3:register=3 3:vector=16 prefetch=2/8"
func.func @main(%x: tensor<2x?x32x40xf32>) -> tensor<2x32xf32> {
  %zero = arith.constant 0.0 : f32
  %sums = "ktensor.reduce"(%x, %zero) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axes = array<i64: 1, 3>} : (tensor<2x?x32x40xf32>, f32) -> tensor<2x32xf32>
  return %sums : tensor<2x32xf32>
}
