// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-split-scans | FileCheck %s

#ij = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: tazza.kernel @narrow(
//       CHECK:   %[[SUMS:.+]] = memref.alloc() : memref<64x4xf32>
//       CHECK:   tazza.scan_kernel along [0] {{.*}} outs(%[[SUMS]]
//       CHECK:   tazza.scan_kernel along [1] {{.*}} ins(%arg0, %[[SUMS]]
tazza.kernel @narrow(%x: memref<64x4xf32>, %y: memref<64x4xf32>) {
  tazza.scan_kernel along [0, 1] maps [#ij, #ij]
      ins(%x : memref<64x4xf32>) outs(%y : memref<64x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %sum = tazza.prefix_sum %in : f32
    linalg.yield %sum : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: tazza.kernel @wide(
//  CHECK-NEXT:   tazza.scan_kernel along [0, 1]
tazza.kernel @wide(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  tazza.scan_kernel along [0, 1] maps [#ij, #ij]
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %sum = tazza.prefix_sum %in : f32
    linalg.yield %sum : f32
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
