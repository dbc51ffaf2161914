// The inner loop likely takes one step, but may take more. A value that is kept across it would need
// room for all of them.
// RUN: kopt-run %s --cases --check --target=vulkan
// kopt-run: --seed=19808342 --values=plain,hard --input=random:128x1x2x1 --input=random:128x1x2x1 --input=random:15..15 --input=random:15x9
func.func @main(%v0: tensor<128x1x2x1xf16>, %v1: tensor<128x1x2x1xf16>, %v39: index, %v41: tensor<?x9xf16>) -> (tensor<9x?xf32>, tensor<9x?xf16>) {
  %v2 = arith.cmpf one, %v0, %v1 : tensor<128x1x2x1xf16>
  %v3 = arith.select %v2, %v0, %v1 : tensor<128x1x2x1xi1>, tensor<128x1x2x1xf16>
  %v4 = arith.constant -1.000000000e+00 : f16
  %v5 = "ktensor.expand"(%v4) {axes = array<i64>} : (f16) -> tensor<128x1x2x1xf16>
  %v6 = arith.maxnumf %v3, %v5 : tensor<128x1x2x1xf16>
  %v40 = "ktensor.view"(%v6, %v39) ({
  ^bb0(%v8: index, %v9: index):
    %v10 = arith.constant 4 : index
    %v11 = arith.minsi %v8, %v10 : index
    %v12 = arith.constant 2 : index
    %v13 = arith.minsi %v9, %v12 : index
    %v14 = arith.constant 2 : index
    %v15 = arith.floordivsi %v13, %v14 : index
    %v16 = arith.constant 3 : index
    %v17 = arith.minsi %v9, %v16 : index
    %v18 = arith.subi %v17, %v8 : index
    %v19 = arith.constant 3 : index
    %v20 = arith.minsi %v18, %v19 : index
    %v21 = arith.constant 3 : index
    %v22 = arith.muli %v20, %v21 : index
    %v23 = arith.constant 0 : index
    %v24 = arith.maxsi %v11, %v23 : index
    %v25 = arith.constant 127 : index
    %v26 = arith.minsi %v24, %v25 : index
    %v27 = arith.constant 0 : index
    %v28 = arith.maxsi %v15, %v27 : index
    %v29 = arith.constant 0 : index
    %v30 = arith.minsi %v28, %v29 : index
    %v31 = arith.constant 0 : index
    %v32 = arith.maxsi %v9, %v31 : index
    %v33 = arith.constant 1 : index
    %v34 = arith.minsi %v32, %v33 : index
    %v35 = arith.constant 0 : index
    %v36 = arith.maxsi %v22, %v35 : index
    %v37 = arith.constant 0 : index
    %v38 = arith.minsi %v36, %v37 : index
    vector.yield %v26, %v30, %v34, %v38 : index, index, index, index
  }) {} : (tensor<128x1x2x1xf16>, index) -> tensor<9x?xf16>
  %v42 = "ktensor.permute"(%v41) {axes = array<i64: 1, 0>} : (tensor<?x9xf16>) -> tensor<9x?xf16>
  %v43 = arith.mulf %v42, %v40 : tensor<9x?xf16>
  %v44 = math.asinh %v43 : tensor<9x?xf16>
  %v45 = arith.constant 0xfc00 : f16
  %v49 = "ktensor.reduce"(%v44, %v45) ({
  ^bb0(%v46: f16, %v47: f16):
    %v48 = arith.maximumf %v46, %v47 : f16
    vector.yield %v48 : f16
  }) {axes = array<i64: 0, 1>} : (tensor<9x?xf16>, f16) -> tensor<f16>
  %v50 = arith.constant 0 : index
  %v51 = tensor.dim %v41, %v50 : tensor<?x9xf16>
  %v52 = "ktensor.expand"(%v49, %v51) {axes = array<i64>} : (tensor<f16>, index) -> tensor<9x?xf16>
  %v53 = arith.subf %v44, %v52 : tensor<9x?xf16>
  %v54 = math.exp %v53 : tensor<9x?xf16>
  %v55 = arith.constant 0.000000000e+00 : f16
  %v59 = "ktensor.reduce"(%v54, %v55) ({
  ^bb0(%v56: f16, %v57: f16):
    %v58 = arith.addf %v56, %v57 : f16
    vector.yield %v58 : f16
  }) {axes = array<i64: 0, 1>} : (tensor<9x?xf16>, f16) -> tensor<f16>
  %v60 = arith.constant 0 : index
  %v61 = tensor.dim %v41, %v60 : tensor<?x9xf16>
  %v62 = "ktensor.expand"(%v59, %v61) {axes = array<i64>} : (tensor<f16>, index) -> tensor<9x?xf16>
  %v63 = arith.divf %v54, %v62 : tensor<9x?xf16>
  %v70 = math.asinh %v63 : tensor<9x?xf16>
  %v71 = arith.extf %v70 : tensor<9x?xf16> to tensor<9x?xf32>
  return %v71, %v70 : tensor<9x?xf32>, tensor<9x?xf16>
}
