// Each step of a scatter reads what earlier ones stored, so only its updates can be made ahead.
// RUN: kopt-run %s --check --schedule='1=0:serial keep=2/1' --input=random:24 \
// RUN:   --input=random:128 --input=random:128:0..23
// RUN: not kopt-run %s --schedule='1=0:serial keep=4/1' 2>&1 | FileCheck %s
// CHECK: value 4 cannot be made early, since it reads what the kernel stores
func.func @main(%sums: tensor<24xf32>, %updates: tensor<128xf32>, %places: tensor<128xi64>)
    -> tensor<24xf32> {
  %all = "ktensor.scatter"(%sums, %places, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) : (tensor<24xf32>, tensor<128xi64>, tensor<128xf32>) -> tensor<24xf32>
  return %all : tensor<24xf32>
}
