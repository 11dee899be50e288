// RUN: tazza-opt %s --split-input-file --tazza-decompose-ops | FileCheck %s

// CHECK-LABEL: func.func @conv(
//       CHECK:   %[[PADDED:.+]] = tazza.pad %arg0{{.*}} low [0, 1, 0] high [0, 1, 0]
//       CHECK:   %[[WINDOWS:.+]] = tazza.windows %[[PADDED]] along [1] counts [4] window [3] strides [2] dilations [1]
//       CHECK:   %[[SUMS:.+]] = tazza.contract %[[WINDOWS]] [0, 1, 3, 4], %arg1 [2, 4, 3] rank 3
//       CHECK:   %[[BIASES:.+]] = tazza.broadcast %arg2 along [2]
//       CHECK:   tazza.add %[[SUMS]], %[[BIASES]]
func.func @conv(%x: tensor<2x7x4xf32>, %w: tensor<8x3x4xf32>, %bias: tensor<8xf32>) -> tensor<2x4x8xf32> {
  %y = tazza.conv %x, %w, %bias {strides = array<i64: 2>, same, order = "NHWC"} : (tensor<2x7x4xf32>, tensor<8x3x4xf32>, tensor<8xf32>) -> tensor<2x4x8xf32>
  return %y : tensor<2x4x8xf32>
}

// -----

// CHECK-LABEL: func.func @groups_are_a_label_of_both(
//       CHECK:   tazza.reshape %arg0 to [1, 2, 3, 7]
//       CHECK:   %[[FILTERS:.+]] = tazza.reshape %arg1 to [2, 4, 3, 3]
//       CHECK:   %[[SUMS:.+]] = tazza.contract %{{.+}} [0, 1, 4, 3, 5], %[[FILTERS]] [1, 2, 4, 5] rank 4
//       CHECK:   tazza.reshape %[[SUMS]] to [1, 8, 5]
func.func @groups_are_a_label_of_both(%x: tensor<1x6x7xf32>, %w: tensor<8x3x3xf32>) -> tensor<1x8x5xf32> {
  %y = tazza.conv %x, %w {groups = 2} : (tensor<1x6x7xf32>, tensor<8x3x3xf32>) -> tensor<1x8x5xf32>
  return %y : tensor<1x8x5xf32>
}

// -----

// CHECK-LABEL: func.func @conv_transpose(
//       CHECK:   %[[TERMS:.+]] = tazza.contract %arg0 [0, 4, 2], %arg1 [4, 1, 3] rank 4
//       CHECK:   %[[WHOLE:.+]] = tazza.overlap_add %[[TERMS]] along [2] to [15] strides [2] dilations [1]
//       CHECK:   tazza.slice %[[WHOLE]]
func.func @conv_transpose(%x: tensor<1x4x7xf32>, %w: tensor<4x8x3xf32>) -> tensor<1x8x14xf32> {
  %y = tazza.conv_transpose %x, %w {strides = array<i64: 2>, same} : (tensor<1x4x7xf32>, tensor<4x8x3xf32>) -> tensor<1x8x14xf32>
  return %y : tensor<1x8x14xf32>
}

// -----

// CHECK-LABEL: func.func @halves_accumulate_in_float32(
//       CHECK:   %[[SUMS:.+]] = tazza.contract {{.*}} -> tensor<2x2xf32>
//       CHECK:   tazza.cast %[[SUMS]] to f16
func.func @halves_accumulate_in_float32(%a: tensor<2x3xf16>) -> tensor<2x2xf16> {
  %y = tazza.contract %a [0, 2], %a [1, 2] rank 2 : (tensor<2x3xf16>, tensor<2x3xf16>) -> tensor<2x2xf16>
  return %y : tensor<2x2xf16>
}
