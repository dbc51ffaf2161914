// Fewer rows than a vector has lanes are turned by shuffles, and no lane moves alone.
// RUN: sed 's/TYPE/f32/g' %s | kopt-opt --target=x86-64-v4 --kopt-import --kopt-fold-movement --kopt-fuse \
// RUN:   | sed 's/}) : (index, index)/}) {schedule = "1:grid 1:register=4 0:vector=16"} : (index, index)/' \
// RUN:   | kopt-opt --target=x86-64-v4 --kopt-tile --kopt-tile-local --kopt-vectorize --kopt-lower-reduce \
// RUN:     --kopt-peel --kopt-distribute | FileCheck %s --implicit-check-not=vector.extract
// CHECK-COUNT-3: vector.shuffle {{.*}} : vector<16xf32>, vector<16xf32>
// CHECK: "kvector.store"({{.*}} : (vector<4xf32>,

// RUN: bash -ec 'for rows in 2 4 8; do for type in i8 i16 f32 f64; do sed "s/TYPE/$type/g" %s \
// RUN:   | kopt-run - --check --schedule="1:grid 1:register=$rows 0:vector=16"; done; done'
func.func @main(%x: tensor<24x16xTYPE>) -> tensor<16x24xTYPE> {
  %y = "ktensor.permute"(%x) {axes = array<i64: 1, 0>} : (tensor<24x16xTYPE>) -> tensor<16x24xTYPE>
  return %y : tensor<16x24xTYPE>
}
