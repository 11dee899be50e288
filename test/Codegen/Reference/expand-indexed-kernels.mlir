// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-expand-indexed-kernels | FileCheck %s --implicit-check-not=tazza.ragged_kernel

// CHECK-LABEL: tazza.kernel @ragged(
//       CHECK:   scf.for
//       CHECK:     memref.load %arg1
//       CHECK:     scf.for %[[COLUMN:[^ ]+]] =
//       CHECK:       %[[ELEMENT:.+]] = arith.index_cast %[[COLUMN]]
//       CHECK:       memref.store %[[ELEMENT]], %arg2
tazza.kernel @ragged(%width: index, %ends: memref<4xi64>, %y: memref<9xi64>) {
  tazza.ragged_kernel ends(%ends : memref<4xi64>) width %width outs(%y : memref<9xi64>) {
  ^bb0(%row: index, %column: index):
    %element = arith.index_cast %column : index to i64
    tazza.yield %element : i64
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

func.func @outside_a_kernel(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{must first go through --tazza-to-dispatches}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
  return
}
