// RUN: tazza-opt %s --split-input-file --tazza-simplify | FileCheck %s

// CHECK-LABEL: func.func @inverses(
//  CHECK-NEXT:   return %arg0
func.func @inverses(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = tazza.transpose %x by [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %1 = tazza.transpose %0 by [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %2 = tazza.reshape %1 to [6] : tensor<2x3xf32> -> tensor<6xf32>
  %3 = tazza.reshape %2 to [2, 3] : tensor<6xf32> -> tensor<2x3xf32>
  %4 = tazza.flip %3 along [1] : tensor<2x3xf32> -> tensor<2x3xf32>
  %5 = tazza.flip %4 along [1] : tensor<2x3xf32> -> tensor<2x3xf32>
  %6 = tazza.cast %5 to f32 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %6 : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func.func @equal_types_are_not_equal_shapes(
//  CHECK-NEXT:   tazza.reshape
func.func @equal_types_are_not_equal_shapes(%x: tensor<?x?xf32>, %m: index, %n: index) -> tensor<?x?xf32> {
  %y = tazza.reshape %x to [%m, %n] : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func.func @broadcasts(
//  CHECK-NEXT:   tazza.broadcast %arg0 along [2] to [4, 2, 3]
//  CHECK-NEXT:   return
func.func @broadcasts(%x: tensor<3xf32>) -> tensor<4x2x3xf32> {
  %0 = tazza.broadcast %x along [1] to [4, 3] : tensor<3xf32> -> tensor<4x3xf32>
  %1 = tazza.broadcast %0 along [0, 2] to [4, 2, 3] : tensor<4x3xf32> -> tensor<4x2x3xf32>
  return %1 : tensor<4x2x3xf32>
}

// -----

// CHECK-LABEL: func.func @scans_that_do_not_merge(
// CHECK-COUNT-3: tazza.scan
//       CHECK:   tazza.pad
func.func @scans_that_do_not_merge(%x: tensor<2x3xf32>) -> tensor<3x3xf32> {
  %zero = tazza.constant dense<0.0> : tensor<f32>
  %0 = tazza.scan %x along [1] : tensor<2x3xf32> -> tensor<2x3xf32>
  %1 = tazza.scan %0 along [1] : tensor<2x3xf32> -> tensor<2x3xf32>
  %2 = tazza.scan %1 along [0] reverse : tensor<2x3xf32> -> tensor<2x3xf32>
  %3 = tazza.pad %2 with %zero low [1, 0] high [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x3xf32>
  return %3 : tensor<3x3xf32>
}
