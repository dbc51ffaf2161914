module attributes {kopt.target = "sm_90a"} {
  func.func @matmul(%arg0: tensor<4096x4096xbf16>, %arg1: tensor<4096x4096xbf16>) -> tensor<4096x4096xbf16> attributes {kopt.checked} {
    %c4096 = arith.constant 4096 : index
    %0 = "kloop.buffer"(%arg0) : (tensor<4096x4096xbf16>) -> memref<16777216xbf16>
    %1 = "kloop.buffer"(%arg1) : (tensor<4096x4096xbf16>) -> memref<16777216xbf16>
    %2:2 = "kloop.result"() {index = 0 : i64} : () -> (tensor<4096x4096xbf16>, memref<16777216xbf16>)
    %c2 = arith.constant 2 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %c8 = arith.constant 8 : index
    %c32 = arith.constant 32 : index
    %c4 = arith.constant 4 : index
    %c4_0 = arith.constant 4 : index
    %c256 = arith.constant 256 : index
    %c8_1 = arith.constant 8 : index
    %c16_2 = arith.constant 16 : index
    "kloop.kernel"(%c2, %c16, %c16, %c64, %c8, %c2, %c8, %c32, %c4, %c2, %c64, %c4_0, %c256, %c8_1, %c8_1, %c16_2) ({
    ^bb0(%arg2: index, %arg3: index, %arg4: index, %arg5: index, %arg6: index, %arg7: index, %arg8: index, %arg9: index, %arg10: index, %arg11: index, %arg12: index, %arg13: index, %arg14: index, %arg15: index, %arg16: index, %arg17: index):
      %3 = "kvector.local"() : () -> memref<4xi64, 3>
      %4 = "kvector.local"() : () -> memref<4xi64, 3>
      %5 = "kvector.local"() : () -> memref<33792xbf16, 3>
      %6 = "kvector.local"() : () -> memref<65536xbf16, 3>
      %7 = "kvector.local"() : () -> memref<32768xbf16, 3>
      %cst = arith.constant 0.000000e+00 : f32
      %8 = "kvector.broadcast"(%cst) : (f32) -> tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]>
      %c0 = arith.constant 0 : index
      %c64_3 = arith.constant 64 : index
      %c1 = arith.constant 1 : index
      %c8388608 = arith.constant 8388608 : index
      %9 = arith.muli %arg2, %c8388608 : index
      %c524288 = arith.constant 524288 : index
      %10 = arith.muli %arg4, %c524288 : index
      %c8_4 = arith.constant 8 : index
      %c4096_5 = arith.constant 4096 : index
      %true = arith.constant true
      %c256_6 = arith.constant 256 : index
      %11 = arith.muli %arg3, %c256_6 : index
      %c32768 = arith.constant 32768 : index
      %c32_7 = arith.constant 32 : index
      %12 = arith.divui %arg14, %c32_7 {nonzero} : index
      %13 = arith.muli %12, %c4096_5 : index
      %14 = arith.remui %arg14, %c32_7 {nonzero} : index
      %15 = arith.muli %14, %c8_4 : index
      %c2_8 = arith.constant 2 : index
      %16 = arith.muli %arg10, %c2_8 : index
      "kvector.reset"(%4) {subgroup = 0 : i64} : (memref<4xi64, 3>) -> ()
      "kvector.reset"(%3) {subgroup = 1 : i64} : (memref<4xi64, 3>) -> ()
      %c0_9 = arith.constant 0 : index
      %c2_10 = arith.constant 2 : index
      %c1_11 = arith.constant 1 : index
      scf.for %arg18 = %c0_9 to %c2_10 step %c1_11 {
        %c64_13 = arith.constant 64 : index
        %c128 = arith.constant 128 : index
        %c4096_14 = arith.constant 4096 : index
        %c0_15 = arith.constant 0 : index
        %c0_16 = arith.constant 0 : index
        %c131072 = arith.constant 131072 : index
        %42 = arith.muli %arg2, %c131072 : index
        %c8192 = arith.constant 8192 : index
        %43 = arith.muli %arg4, %c8192 : index
        %44 = arith.addi %42, %43 : index
        %45 = arith.addi %44, %arg18 : index
        %c8192_17 = arith.constant 8192 : index
        %46 = arith.muli %arg18, %c8192_17 : index
        %c1_18 = arith.constant 1 : index
        "kvector.copy_bulk"(%0, %c64_13, %c128, %c4096_14, %c0_15, %c0_16, %45, %7, %46, %4, %arg18, %c1_18) {shape = array<i64: 64, 128, 1, 64, 254016>, subgroup = 0 : i64} : (memref<16777216xbf16>, index, index, index, index, index, index, memref<32768xbf16, 3>, index, memref<4xi64, 3>, index, index) -> ()
        %c256_19 = arith.constant 256 : index
        %c64_20 = arith.constant 64 : index
        %c4096_21 = arith.constant 4096 : index
        %c0_22 = arith.constant 0 : index
        %c0_23 = arith.constant 0 : index
        %c1024 = arith.constant 1024 : index
        %47 = arith.muli %arg18, %c1024 : index
        %48 = arith.addi %arg3, %47 : index
        %c16384 = arith.constant 16384 : index
        %49 = arith.muli %arg18, %c16384 : index
        %c1_24 = arith.constant 1 : index
        "kvector.copy_bulk"(%1, %c256_19, %c64_20, %c4096_21, %c0_22, %c0_23, %48, %6, %49, %3, %arg18, %c1_24) {shape = array<i64: 64, 64, 4, 256, 64528>, subgroup = 1 : i64} : (memref<16777216xbf16>, index, index, index, index, index, index, memref<65536xbf16, 3>, index, memref<4xi64, 3>, index, index) -> ()
      }
      %17 = scf.for %arg18 = %c0 to %c64_3 step %c1 iter_args(%arg19 = %8) -> (tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]>) {
        "kvector.barrier"() {fenced} : () -> ()
        %c64_13 = arith.constant 64 : index
        %c128 = arith.constant 128 : index
        %c4096_14 = arith.constant 4096 : index
        %c0_15 = arith.constant 0 : index
        %c0_16 = arith.constant 0 : index
        %c131072 = arith.constant 131072 : index
        %42 = arith.muli %arg2, %c131072 : index
        %c8192 = arith.constant 8192 : index
        %43 = arith.muli %arg4, %c8192 : index
        %44 = arith.addi %42, %43 : index
        %45 = arith.addi %44, %arg18 : index
        %c2_17 = arith.constant 2 : index
        %46 = arith.addi %45, %c2_17 : index
        %c2_18 = arith.constant 2 : index
        %47 = arith.addi %arg18, %c2_18 : index
        %c4_19 = arith.constant 4 : index
        %48 = arith.remui %47, %c4_19 {nonzero} : index
        %c8192_20 = arith.constant 8192 : index
        %49 = arith.muli %48, %c8192_20 : index
        %c2_21 = arith.constant 2 : index
        %50 = arith.addi %arg18, %c2_21 : index
        %c4_22 = arith.constant 4 : index
        %51 = arith.remui %50, %c4_22 {nonzero} : index
        %c62 = arith.constant 62 : index
        %52 = arith.cmpi slt, %arg18, %c62 : index
        %53 = arith.index_castui %52 : i1 to index
        "kvector.copy_bulk"(%0, %c64_13, %c128, %c4096_14, %c0_15, %c0_16, %46, %7, %49, %4, %51, %53) {shape = array<i64: 64, 128, 1, 64, 254016>, subgroup = 0 : i64} : (memref<16777216xbf16>, index, index, index, index, index, index, memref<32768xbf16, 3>, index, memref<4xi64, 3>, index, index) -> ()
        %c256_23 = arith.constant 256 : index
        %c64_24 = arith.constant 64 : index
        %c4096_25 = arith.constant 4096 : index
        %c0_26 = arith.constant 0 : index
        %c0_27 = arith.constant 0 : index
        %c1024 = arith.constant 1024 : index
        %54 = arith.muli %arg18, %c1024 : index
        %55 = arith.addi %arg3, %54 : index
        %c2048 = arith.constant 2048 : index
        %56 = arith.addi %55, %c2048 : index
        %c2_28 = arith.constant 2 : index
        %57 = arith.addi %arg18, %c2_28 : index
        %c4_29 = arith.constant 4 : index
        %58 = arith.remui %57, %c4_29 {nonzero} : index
        %c16384 = arith.constant 16384 : index
        %59 = arith.muli %58, %c16384 : index
        %c2_30 = arith.constant 2 : index
        %60 = arith.addi %arg18, %c2_30 : index
        %c4_31 = arith.constant 4 : index
        %61 = arith.remui %60, %c4_31 {nonzero} : index
        %c62_32 = arith.constant 62 : index
        %62 = arith.cmpi slt, %arg18, %c62_32 : index
        %63 = arith.index_castui %62 : i1 to index
        "kvector.copy_bulk"(%1, %c256_23, %c64_24, %c4096_25, %c0_26, %c0_27, %56, %6, %59, %3, %61, %63) {shape = array<i64: 64, 64, 4, 256, 64528>, subgroup = 1 : i64} : (memref<16777216xbf16>, index, index, index, index, index, index, memref<65536xbf16, 3>, index, memref<4xi64, 3>, index, index) -> ()
        %c4_33 = arith.constant 4 : index
        %64 = arith.remui %arg18, %c4_33 {nonzero} : index
        %65 = arith.divui %arg18, %c4_33 {nonzero} : index
        %c2_34 = arith.constant 2 : index
        %66 = arith.remui %65, %c2_34 {nonzero} : index
        "kvector.wait_signal"(%4, %64, %66) : (memref<4xi64, 3>, index, index) -> ()
        %c4_35 = arith.constant 4 : index
        %67 = arith.remui %arg18, %c4_35 {nonzero} : index
        %68 = arith.divui %arg18, %c4_35 {nonzero} : index
        %c2_36 = arith.constant 2 : index
        %69 = arith.remui %68, %c2_36 {nonzero} : index
        "kvector.wait_signal"(%3, %67, %69) : (memref<4xi64, 3>, index, index) -> ()
        %c1024_37 = arith.constant 1024 : index
        %70 = arith.muli %arg6, %c1024_37 : index
        %c512 = arith.constant 512 : index
        %71 = arith.muli %arg7, %c512 : index
        %c64_38 = arith.constant 64 : index
        %72 = arith.muli %arg8, %c64_38 : index
        %c4_39 = arith.constant 4 : index
        %73 = arith.remui %arg18, %c4_39 {nonzero} : index
        %c8192_40 = arith.constant 8192 : index
        %74 = arith.muli %73, %c8192_40 : index
        %75 = arith.addi %arg12, %70 : index
        %76 = arith.addi %75, %71 : index
        %77 = arith.addi %76, %72 : index
        %78 = arith.addi %77, %74 : index
        %c2_41 = arith.constant 2 : index
        %79 = arith.muli %arg10, %c2_41 : index
        %c64_42 = arith.constant 64 : index
        %80 = arith.muli %arg12, %c64_42 : index
        %c4_43 = arith.constant 4 : index
        %81 = arith.remui %arg18, %c4_43 {nonzero} : index
        %c16384_44 = arith.constant 16384 : index
        %82 = arith.muli %81, %c16384_44 : index
        %c8_45 = arith.constant 8 : index
        %83 = arith.remui %arg9, %c8_45 {nonzero} : index
        %84 = arith.muli %83, %c8_45 : index
        %85 = arith.divui %arg9, %c8_45 {nonzero} : index
        %c4096_46 = arith.constant 4096 : index
        %86 = arith.muli %85, %c4096_46 : index
        %87 = arith.addi %arg11, %79 : index
        %88 = arith.addi %87, %80 : index
        %89 = arith.addi %88, %82 : index
        %90 = arith.addi %89, %84 : index
        %91 = arith.addi %90, %86 : index
        %92 = "kvector.coop_mma"(%arg19, %7, %78, %6, %91, %arg12) {async, boxes = array<i64: 64, 256>, lines = array<i64: 128, 128>, threads = 128 : i64} : (tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]>, memref<32768xbf16, 3>, index, memref<65536xbf16, 3>, index, index) -> tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]>
        "kvector.await"() {pending = 1 : i64} : () -> ()
        scf.yield %92 : tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]>
      }
      %18 = "kvector.await"(%17) {pending = 0 : i64} : (tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]>) -> tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]>
      %19 = arith.truncf %18 : tensor<8x2x8x32x4x2xf32, [4, 5, 6, 7, 8, 9]> to tensor<8x2x8x32x4x2xbf16, [4, 5, 6, 7, 8, 9]>
      "kvector.barrier"() : () -> ()
      %c4224 = arith.constant 4224 : index
      %20 = arith.muli %arg6, %c4224 : index
      %c2112 = arith.constant 2112 : index
      %21 = arith.muli %arg7, %c2112 : index
      %c264 = arith.constant 264 : index
      %22 = arith.muli %arg8, %c264 : index
      %23 = arith.muli %arg9, %c8_4 : index
      %24 = arith.addi %20, %21 : index
      %25 = arith.addi %24, %22 : index
      %26 = arith.addi %25, %23 : index
      %27 = arith.addi %26, %16 : index
      %28 = arith.addi %27, %arg11 : index
      %true_12 = arith.constant true
      "kvector.store"(%19, %5, %28, %true_12) : (tensor<8x2x8x32x4x2xbf16, [4, 5, 6, 7, 8, 9]>, memref<33792xbf16, 3>, index, i1) -> ()
      "kvector.barrier"() : () -> ()
      %29 = arith.muli %arg17, %c2112 : index
      %30 = arith.muli %12, %c264 : index
      %31 = arith.addi %arg15, %29 : index
      %32 = arith.addi %31, %30 : index
      %33 = arith.addi %32, %15 : index
      %34 = "kvector.load"(%5, %33, %true) : (memref<33792xbf16, 3>, index, i1) -> tensor<256x8x16xbf16, [12, 13, 15]>
      %35 = arith.muli %arg17, %c32768 : index
      %36 = arith.addi %9, %11 : index
      %37 = arith.addi %36, %10 : index
      %38 = arith.addi %37, %arg15 : index
      %39 = arith.addi %38, %35 : index
      %40 = arith.addi %39, %13 : index
      %41 = arith.addi %40, %15 : index
      "kvector.store"(%34, %2#1, %41, %true) : (tensor<256x8x16xbf16, [12, 13, 15]>, memref<16777216xbf16>, index, i1) -> ()
      vector.yield
    }) {form = "loops", levels = ["grid", "grid", "grid", "serial", "subgroup", "register", "lane", "register", "lane", "vector", "register", "register", "subgroup", "vector", "register", "register"], schedule = "0:grid 1:grid 0:grid=16 2:serial 0:subgroup=8 0:rows=16 1:columns=256 2:register=64 ring=4 bulk", strides = array<i64: 0, 0, 0, 0, 32, 0, 4, 0, 1, 0, 0, 0, 1, 0, 0, 0>, threads = 256 : i64} : (index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index) -> ()
    return %2#0 : tensor<4096x4096xbf16>
  }
}
