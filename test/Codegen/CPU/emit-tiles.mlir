// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-emit-tiles --cse | FileCheck %s --implicit-check-not=tazza.contract_kernel

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

// CHECK-LABEL: tazza.kernel @one_tile(
//   CHECK-NOT:   memref.alloc
//       CHECK:   scf.forall
//       CHECK:     scf.for {{.*}} -> (vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>)
// CHECK-COUNT-4:     math.fma
// CHECK-COUNT-4:   vector.store
//       CHECK:   tazza.final_addresses
tazza.kernel @one_tile(%a: memref<2x40xf32>, %b: memref<40x16xf32>, %y: memref<2x16xf32>) {
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      {tazza.schedule = #tazza.tile_schedule<loops = [[0], [1], [2]], roles = "rcs", swapped = false,
          lanes = 8, tile = [2, 2], block = [64, 64, 64], broadcasts = in_place,
          vectors = in_place, fused = true, fma = true>}
      ins(%a, %b : memref<2x40xf32>, memref<40x16xf32>) outs(%y : memref<2x16xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}

// -----

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

// The panels and the sums take memory, and the epilogue is a map in the task.

// CHECK-LABEL: tazza.kernel @blocks(
// CHECK-COUNT-2: memref.alloc
//       CHECK:   scf.forall
//       CHECK:     math.fma
//       CHECK:     linalg.generic
tazza.kernel @blocks(%a: memref<8x128xf32>, %b: memref<128x32xf32>, %y: memref<8x32xf32>) {
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      {tazza.schedule = #tazza.tile_schedule<loops = [[0], [1], [2]], roles = "rcs", swapped = false,
          lanes = 8, tile = [2, 2], block = [64, 64, 64], broadcasts = in_place,
          vectors = packed, fused = false, fma = true>}
      ins(%a, %b : memref<8x128xf32>, memref<128x32xf32>) outs(%y : memref<8x32xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}

// -----

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

tazza.kernel @rows_and_columns_swapped(%a: memref<8x8xf32>, %b: memref<8x8xf32>, %y: memref<8x8xf32>) {
  // expected-error @below {{needs vectors that are the same for all rows}}
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      {tazza.schedule = #tazza.tile_schedule<loops = [[1], [0], [2]], roles = "rcs", swapped = false,
          lanes = 8, tile = [2, 2], block = [64, 64, 64], broadcasts = in_place,
          vectors = packed, fused = true, fma = true>}
      ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%y : memref<8x8xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}

// -----

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

tazza.kernel @no_sum(%a: memref<8x8xf32>, %b: memref<8x8xf32>, %y: memref<8x8xf32>) {
  // expected-error @below {{with 's' for just its axes}}
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      {tazza.schedule = #tazza.tile_schedule<loops = [[0], [1], [2]], roles = "rcc", swapped = false,
          lanes = 8, tile = [2, 2], block = [64, 64, 64], broadcasts = in_place,
          vectors = packed, fused = true, fma = true>}
      ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%y : memref<8x8xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}

// -----

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

tazza.kernel @no_window(%a: memref<8x3xf32>, %b: memref<3x8xf32>, %y: memref<8x8xf32>) {
  // expected-error @below {{needs for taps}}
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      {tazza.schedule = #tazza.tile_schedule<loops = [[0], [1], [2]], roles = "rct", swapped = false,
          lanes = 8, tile = [2, 2], block = [64, 64, 64], broadcasts = in_place,
          vectors = packed, fused = true, fma = true>}
      ins(%a, %b : memref<8x3xf32>, memref<3x8xf32>) outs(%y : memref<8x8xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}

// -----

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

tazza.kernel @lost_loop(%a: memref<8x8xf32>, %b: memref<8x8xf32>, %y: memref<8x8xf32>) {
  // expected-error @below {{needs loops that list each dimension once}}
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      {tazza.schedule = #tazza.tile_schedule<loops = [[0], [1]], roles = "rc", swapped = false,
          lanes = 8, tile = [2, 2], block = [64, 64, 64], broadcasts = in_place,
          vectors = packed, fused = true, fma = true>}
      ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%y : memref<8x8xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}
