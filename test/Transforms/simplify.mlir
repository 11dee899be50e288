// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-simplify | FileCheck %s

// CHECK-LABEL: func.func @transposes_cancel(
//  CHECK-NEXT:   return %arg0
func.func @transposes_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = tazza.transpose %x by [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %b = tazza.transpose %a by [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func.func @equal_ops_merge(
//  CHECK-NEXT:   %[[E:.+]] = tazza.exp %arg0
//  CHECK-NEXT:   return %[[E]], %[[E]]
func.func @equal_ops_merge(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = tazza.exp %x : tensor<4xf32>
  %b = tazza.exp %x : tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// -----

// Transposes on either side of a contraction become part of its labels.

// CHECK-LABEL: func.func @transposed_product(
//  CHECK-NEXT:   %[[MASK:.*]] = tazza.transpose %arg2 by [1, 0]
//  CHECK-NEXT:   %[[Y:.*]] = tazza.contract %arg0 [2, 1], %arg1 [0, 2] mask %[[MASK]] rank 2
//  CHECK-NEXT:   return %[[Y]] : tensor<4x2xf32>
func.func @transposed_product(%a: tensor<3x2xf32>, %b: tensor<4x3xf32>, %mask: tensor<2x3xi1>) -> tensor<4x2xf32> {
  %lhs = tazza.transpose %a by [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %rhs = tazza.transpose %b by [1, 0] : tensor<4x3xf32> -> tensor<3x4xf32>
  %sums = tazza.contract %lhs [0, 2], %rhs [2, 1] mask %mask rank 2
      : (tensor<2x3xf32>, tensor<3x4xf32>, tensor<2x3xi1>) -> tensor<2x4xf32>
  %y = tazza.transpose %sums by [1, 0] : tensor<2x4xf32> -> tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: func.func @initial_value(
//   CHECK-DAG:   %[[ALL:.*]] = tazza.reduce <max> %arg0 along [0, 1]
//   CHECK-DAG:   %[[ROW:.*]] = tazza.reduce <max> %arg1 along [0, 1]
//       CHECK:   tazza.maximum %[[ALL]], %[[ROW]]
func.func @initial_value(%x: tensor<3x4xf32>, %row: tensor<1x5xf32>) -> tensor<f32> {
  %loser = tazza.constant dense<0xFF800000> : tensor<f32>
  %padded = tazza.pad %x with %loser low [0, 0] high [0, 1] : (tensor<3x4xf32>, tensor<f32>) -> tensor<3x5xf32>
  %joined = tazza.concatenate %padded, %row along 0 : (tensor<3x5xf32>, tensor<1x5xf32>) -> tensor<4x5xf32>
  %y = tazza.reduce <max> %joined along [0, 1] : tensor<4x5xf32> -> tensor<f32>
  return %y : tensor<f32>
}
