// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-finish-llvm | FileCheck %s --implicit-check-not=arith. --implicit-check-not=scf.

// CHECK-LABEL: llvm.func @loop(
//       CHECK:   llvm.cond_br
//       CHECK:   llvm.intr.sqrt
//       CHECK:   llvm.br
llvm.func @loop(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %y = scf.for %i = %c0 to %c9 step %c1 iter_args(%last = %x) -> f32 {
    %root = math.sqrt %last : f32
    scf.yield %root : f32
  }
  llvm.return %y : f32
}

// -----

// expected-error @below {{must first go through --tazza-lower-to-abi}}
func.func @f() {
  return
}
