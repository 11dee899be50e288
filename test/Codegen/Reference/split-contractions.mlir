// RUN: tazza-opt %s --split-input-file --tazza-split-contractions | FileCheck %s --implicit-check-not=tazza.contract_kernel --implicit-check-not=memref.alloc

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

// CHECK-LABEL: tazza.kernel @bare(
//       CHECK:   linalg.fill {{.*}} outs(%arg2
//       CHECK:   linalg.generic {{.*}} ["parallel", "parallel", "reduction"]{{.*}} outs(%arg2
//       CHECK:     %[[TERM:.+]] = arith.mulf
//       CHECK:     arith.addf %out, %[[TERM]]
//   CHECK-NOT:   linalg.generic
tazza.kernel @bare(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %y: memref<2x4xf32>) {
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%y : memref<2x4xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}

// -----

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

// CHECK-LABEL: tazza.kernel @with_a_condition_and_an_epilogue(
//       CHECK:   %[[SUMS:.+]] = memref.alloc() : memref<2x4xf32>
//       CHECK:   linalg.generic {{.*}} outs(%[[SUMS]]
//       CHECK:     %[[TERM:.+]] = arith.mulf
//       CHECK:     arith.select %{{.+}}, %[[TERM]]
//       CHECK:   linalg.generic {{.*}} ins(%[[SUMS]] : memref<2x4xf32>) outs(%arg2
//       CHECK:     arith.negf
tazza.kernel @with_a_condition_and_an_epilogue(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %y: memref<2x4xf32>) {
  %zero = arith.constant 0.0 : f32
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%y : memref<2x4xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %counts = arith.cmpf une, %lhs, %zero : f32
    %sum = tazza.product_sum %lhs, %rhs if %counts : f32
    %negated = arith.negf %sum : f32
    linalg.yield %negated : f32
  }
}

// -----

#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

// CHECK-LABEL: tazza.kernel @no_terms(
//       CHECK:   %[[ZERO:.+]] = arith.constant 0.0
//   CHECK-NOT:   arith.mulf
//       CHECK:     linalg.yield %[[ZERO]]
tazza.kernel @no_terms(%a: memref<2x0xf32>, %b: memref<0x4xf32>, %y: memref<2x4xf32>) {
  tazza.contract_kernel along [2] maps [#ik, #kj, #ij]
      ins(%a, %b : memref<2x0xf32>, memref<0x4xf32>) outs(%y : memref<2x4xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
}
