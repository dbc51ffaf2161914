// A gather overwrites its own indices, in a workgroup that has spare threads.
// RUN: kopt-run %s --target=vulkan --check --schedule=0:subgroup=129 \
// RUN:   --input=random:12:100..200 --input=random:129:0..11
func.func @main(%table: tensor<12xi32>, %at: tensor<129xi32> {kopt.donate = 0}) -> tensor<129xi32> {
  %found = "ktensor.gather"(%table, %at) : (tensor<12xi32>, tensor<129xi32>) -> tensor<129xi32>
  return %found : tensor<129xi32>
}
