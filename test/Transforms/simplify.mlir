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
