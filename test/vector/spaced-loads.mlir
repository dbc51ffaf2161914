// Lanes that lie a few elements apart are covered by masked loads, none wider than a register. LLVM
// made some wider ones read past the end of the buffer.
// DEFINE: %{schedule} = align=0/4 1:serial 0:serial=8 0:grid 1:vector=8 1:register
// RUN: kopt-run %s --check --schedule='0=%{schedule}=4'
// RUN: kopt-run %s --check --schedule='0=%{schedule}=2'
// RUN: kopt-opt %s --target=x86-64-v3 --kopt-fuse --kopt-schedule \
// RUN:   | sed 's|schedule = "[^"]*"|schedule = "%{schedule}=2"|' | kopt-opt --emit=llvm \
// RUN:   | FileCheck %s --implicit-check-not=masked.load.v8i64
// CHECK: masked.load.v4i64

func.func @main(%x: tensor<102x5xi64>) -> tensor<102x5xi64> {
  return %x : tensor<102x5xi64>
}
