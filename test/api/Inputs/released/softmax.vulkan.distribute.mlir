module attributes {kopt.target = "vulkan"} {
  func.func @softmax(%arg0: tensor<24x24xbf16>) -> tensor<24x24xbf16> attributes {kopt.checked} {
    %0 = "kloop.buffer"(%arg0) : (tensor<24x24xbf16>) -> memref<576xbf16>
    %1:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<24x24xbf16>, memref<576xbf16>)
    %c1 = arith.constant 1 : index
    %c96 = arith.constant 96 : index
    "kloop.kernel"(%c1, %c96) ({
    ^bb0(%arg1: i32, %arg2: i32):
      %cst = arith.constant dense<0.000000e+00> : vector<8xf32>
      %cst_0 = arith.constant 0.000000e+00 : f32
      %cst_1 = arith.constant dense<0xFF800000> : vector<8xf32>
      %cst_2 = arith.constant 0xFF800000 : f32
      %c2_i32 = arith.constant 2 : i32
      %2 = arith.shrsi %arg2, %c2_i32 : i32
      %c24_i32 = arith.constant 24 : i32
      %3 = arith.muli %2, %c24_i32 : i32
      %c3_i32 = arith.constant 3 : i32
      %4 = arith.andi %arg2, %c3_i32 : i32
      %c8_i32 = arith.constant 8 : i32
      %5 = arith.muli %4, %c8_i32 : i32
      %6 = arith.addi %3, %5 : i32
      %7 = arith.cmpi slt, %4, %c3_i32 : i32
      %8 = "kvector.load"(%0, %6, %7) {align = 16 : i64} : (memref<576xbf16>, i32, i1) -> vector<8xbf16>
      %9 = arith.extf %8 : vector<8xbf16> to vector<8xf32>
      %10 = vector.broadcast %7 : i1 to vector<8xi1>
      %11 = arith.select %10, %9, %cst_1 : vector<8xi1>, vector<8xf32>
      %12 = vector.shuffle %11, %11 [0, 1, 2, 3] : vector<8xf32>, vector<8xf32>
      %13 = vector.shuffle %11, %11 [4, 5, 6, 7] : vector<8xf32>, vector<8xf32>
      %14 = arith.maximumf %12, %13 : vector<4xf32>
      %15 = vector.shuffle %14, %14 [0, 1] : vector<4xf32>, vector<4xf32>
      %16 = vector.shuffle %14, %14 [2, 3] : vector<4xf32>, vector<4xf32>
      %17 = arith.maximumf %15, %16 : vector<2xf32>
      %18 = vector.extract %17[0] : f32 from vector<2xf32>
      %19 = vector.extract %17[1] : f32 from vector<2xf32>
      %20 = arith.maximumf %18, %19 : f32
      %21 = arith.maximumf %cst_2, %20 : f32
      %c1_i32 = arith.constant 1 : i32
      %c7_i32 = arith.constant 7 : i32
      %22 = arith.andi %arg2, %c7_i32 : i32
      %23 = arith.xori %c1_i32, %22 : i32
      %24 = "kvector.shuffle"(%21, %23) : (f32, i32) -> f32
      %25 = arith.maximumf %21, %24 : f32
      %26 = arith.xori %c2_i32, %22 : i32
      %27 = "kvector.shuffle"(%25, %26) : (f32, i32) -> f32
      %28 = arith.maximumf %25, %27 : f32
      %29 = vector.broadcast %28 : f32 to vector<8xf32>
      %30 = arith.subf %9, %29 : vector<8xf32>
      %31 = math.exp %30 : vector<8xf32>
      %32 = arith.select %10, %31, %cst : vector<8xi1>, vector<8xf32>
      %33 = vector.shuffle %32, %32 [0, 1, 2, 3] : vector<8xf32>, vector<8xf32>
      %34 = vector.shuffle %32, %32 [4, 5, 6, 7] : vector<8xf32>, vector<8xf32>
      %35 = arith.addf %33, %34 : vector<4xf32>
      %36 = vector.shuffle %35, %35 [0, 1] : vector<4xf32>, vector<4xf32>
      %37 = vector.shuffle %35, %35 [2, 3] : vector<4xf32>, vector<4xf32>
      %38 = arith.addf %36, %37 : vector<2xf32>
      %39 = vector.extract %38[0] : f32 from vector<2xf32>
      %40 = vector.extract %38[1] : f32 from vector<2xf32>
      %41 = arith.addf %39, %40 : f32
      %42 = arith.addf %cst_0, %41 : f32
      %43 = "kvector.shuffle"(%42, %23) : (f32, i32) -> f32
      %44 = arith.addf %42, %43 : f32
      %45 = "kvector.shuffle"(%44, %26) : (f32, i32) -> f32
      %46 = arith.addf %44, %45 : f32
      %47 = vector.broadcast %46 : f32 to vector<8xf32>
      %cst_3 = arith.constant 1.000000e+00 : f32
      %48 = arith.divf %cst_3, %46 : f32
      %49 = math.absf %48 : f32
      %cst_4 = arith.constant 1.17549435E-38 : f32
      %50 = arith.cmpf oge, %49, %cst_4 : f32
      %cst_5 = arith.constant 3.40282347E+38 : f32
      %51 = arith.cmpf ole, %49, %cst_5 : f32
      %52 = arith.andi %50, %51 : i1
      %53 = vector.broadcast %48 : f32 to vector<8xf32>
      %54 = scf.if %52 -> (vector<8xf32>) {
        %56 = arith.mulf %31, %53 : vector<8xf32>
        scf.yield %56 : vector<8xf32>
      } else {
        %56 = arith.divf %31, %47 : vector<8xf32>
        scf.yield %56 : vector<8xf32>
      }
      %55 = arith.truncf %54 : vector<8xf32> to vector<8xbf16>
      "kvector.store"(%55, %1#1, %6, %7) {align = 16 : i64} : (vector<8xbf16>, memref<576xbf16>, i32, i1) -> ()
      vector.yield
    }) {form = "threads", schedule = "0:subgroup=12 0:lane=2 1:lane=4 1:vector=8"} : (index, index) -> ()
    return %1#0 : tensor<24x24xbf16>
  }
}
