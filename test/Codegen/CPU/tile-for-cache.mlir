// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-tile-for-cache | FileCheck %s

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

// CHECK-LABEL: tazza.kernel @rows(
//       CHECK:   scf.forall
//       CHECK:     memref.subview %arg0{{.*}} [64, 64] [1, 1]
//       CHECK:     linalg.generic {{.*}}["parallel", "reduction"]
//       CHECK:     linalg.generic {{.*}}["parallel", "parallel"]
tazza.kernel @rows(%x: memref<4096x64xf32>, %y: memref<4096x64xf32>) {
  %sums = memref.alloc() : memref<4096xf32>
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%sums : memref<4096xf32>)
  linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<4096x64xf32>) outs(%sums : memref<4096xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  }
  linalg.generic {indexing_maps = [#ij, #i, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums : memref<4096x64xf32>, memref<4096xf32>) outs(%y : memref<4096x64xf32>) {
  ^bb0(%in: f32, %sum: f32, %out: f32):
    %share = arith.divf %in, %sum : f32
    linalg.yield %share : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

// CHECK-LABEL: tazza.kernel @one_pass(
//   CHECK-NOT:   scf.forall
tazza.kernel @one_pass(%x: memref<8x64xf32>, %y: memref<8xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<8xf32>)
  linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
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
