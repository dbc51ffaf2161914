module attributes {kopt.detected_as = "cpu", kopt.target = "znver3"} {
  func.func @softmax(%arg0: tensor<24x24xbf16>) -> tensor<24x24xbf16> attributes {kopt.checked} {
    %0 = "kloop.buffer"(%arg0) : (tensor<24x24xbf16>) -> memref<576xbf16>
    %1:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<24x24xbf16>, memref<576xbf16>)
    %c1 = arith.constant 1 : index
    "kloop.kernel"(%c1, %c1) ({
    ^bb0(%arg1: i64, %arg2: i64):
      %cst = arith.constant 0.000000e+00 : f32
      %cst_0 = arith.constant 0xFF800000 : f32
      %c0_i64 = arith.constant 0 : i64
      %c24_i64 = arith.constant 24 : i64
      %c1_i64 = arith.constant 1 : i64
      %true = arith.constant true
      %c8_i64 = arith.constant 8 : i64
      %c16_i64 = arith.constant 16 : i64
      scf.for %arg3 = %c0_i64 to %c24_i64 step %c1_i64  : i64 {
        %2 = arith.muli %arg3, %c24_i64 : i64
        %3 = "kvector.load"(%0, %2, %true) {align = 16 : i64} : (memref<576xbf16>, i64, i1) -> vector<8xbf16>
        %4 = arith.addi %2, %c8_i64 : i64
        %5 = "kvector.load"(%0, %4, %true) {align = 16 : i64} : (memref<576xbf16>, i64, i1) -> vector<8xbf16>
        %6 = arith.addi %2, %c16_i64 : i64
        %7 = "kvector.load"(%0, %6, %true) {align = 16 : i64} : (memref<576xbf16>, i64, i1) -> vector<8xbf16>
        %8 = arith.extf %3 : vector<8xbf16> to vector<8xf32>
        %9 = arith.extf %5 : vector<8xbf16> to vector<8xf32>
        %10 = arith.extf %7 : vector<8xbf16> to vector<8xf32>
        %11 = arith.maximumf %8, %9 : vector<8xf32>
        %12 = arith.maximumf %11, %10 : vector<8xf32>
        %13 = vector.shuffle %12, %12 [0, 1, 2, 3] : vector<8xf32>, vector<8xf32>
        %14 = vector.shuffle %12, %12 [4, 5, 6, 7] : vector<8xf32>, vector<8xf32>
        %15 = arith.maximumf %13, %14 : vector<4xf32>
        %16 = vector.shuffle %15, %15 [0, 1] : vector<4xf32>, vector<4xf32>
        %17 = vector.shuffle %15, %15 [2, 3] : vector<4xf32>, vector<4xf32>
        %18 = arith.maximumf %16, %17 : vector<2xf32>
        %19 = vector.extract %18[0] : f32 from vector<2xf32>
        %20 = vector.extract %18[1] : f32 from vector<2xf32>
        %21 = arith.maximumf %19, %20 : f32
        %22 = arith.maximumf %cst_0, %21 : f32
        %23 = vector.broadcast %22 : f32 to vector<8xf32>
        %24 = arith.subf %8, %23 : vector<8xf32>
        %25 = arith.subf %9, %23 : vector<8xf32>
        %26 = arith.subf %10, %23 : vector<8xf32>
        %27 = math.exp %24 : vector<8xf32>
        %28 = math.exp %25 : vector<8xf32>
        %29 = math.exp %26 : vector<8xf32>
        %30 = arith.addf %27, %28 : vector<8xf32>
        %31 = arith.addf %30, %29 : vector<8xf32>
        %32 = vector.shuffle %31, %31 [0, 1, 2, 3] : vector<8xf32>, vector<8xf32>
        %33 = vector.shuffle %31, %31 [4, 5, 6, 7] : vector<8xf32>, vector<8xf32>
        %34 = arith.addf %32, %33 : vector<4xf32>
        %35 = vector.shuffle %34, %34 [0, 1] : vector<4xf32>, vector<4xf32>
        %36 = vector.shuffle %34, %34 [2, 3] : vector<4xf32>, vector<4xf32>
        %37 = arith.addf %35, %36 : vector<2xf32>
        %38 = vector.extract %37[0] : f32 from vector<2xf32>
        %39 = vector.extract %37[1] : f32 from vector<2xf32>
        %40 = arith.addf %38, %39 : f32
        %41 = arith.addf %cst, %40 : f32
        %42 = vector.broadcast %41 : f32 to vector<8xf32>
        %cst_1 = arith.constant 1.000000e+00 : f32
        %43 = arith.divf %cst_1, %41 : f32
        %44 = math.absf %43 : f32
        %cst_2 = arith.constant 1.17549435E-38 : f32
        %45 = arith.cmpf oge, %44, %cst_2 : f32
        %cst_3 = arith.constant 3.40282347E+38 : f32
        %46 = arith.cmpf ole, %44, %cst_3 : f32
        %47 = arith.andi %45, %46 : i1
        %48 = vector.broadcast %43 : f32 to vector<8xf32>
        %49:3 = scf.if %47 -> (vector<8xf32>, vector<8xf32>, vector<8xf32>) {
          %53 = arith.mulf %27, %48 : vector<8xf32>
          %54 = arith.mulf %28, %48 : vector<8xf32>
          %55 = arith.mulf %29, %48 : vector<8xf32>
          scf.yield %53, %54, %55 : vector<8xf32>, vector<8xf32>, vector<8xf32>
        } else {
          %53 = arith.divf %27, %42 : vector<8xf32>
          %54 = arith.divf %28, %42 : vector<8xf32>
          %55 = arith.divf %29, %42 : vector<8xf32>
          scf.yield %53, %54, %55 : vector<8xf32>, vector<8xf32>, vector<8xf32>
        }
        %50 = arith.truncf %49#0 : vector<8xf32> to vector<8xbf16>
        %51 = arith.truncf %49#1 : vector<8xf32> to vector<8xbf16>
        %52 = arith.truncf %49#2 : vector<8xf32> to vector<8xbf16>
        "kvector.store"(%50, %1#1, %2, %true) {align = 16 : i64} : (vector<8xbf16>, memref<576xbf16>, i64, i1) -> ()
        "kvector.store"(%51, %1#1, %4, %true) {align = 16 : i64} : (vector<8xbf16>, memref<576xbf16>, i64, i1) -> ()
        "kvector.store"(%52, %1#1, %6, %true) {align = 16 : i64} : (vector<8xbf16>, memref<576xbf16>, i64, i1) -> ()
      }
      vector.yield
    }) {form = "threads", schedule = "0:serial 1:register=3 1:vector=8"} : (index, index) -> ()
    return %1#0 : tensor<24x24xbf16>
  }
}
