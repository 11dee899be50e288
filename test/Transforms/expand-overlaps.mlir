// RUN: tazza-opt %s --split-input-file --tazza-simplify | FileCheck %s --implicit-check-not=tazza.overlap_add --implicit-check-not=tazza.contract

// CHECK-LABEL: func.func @any_windows_are_gathered(
//       CHECK:   %[[TAPS:.+]] = tazza.gather {{.*}} -> tensor<9x2xf32>
//       CHECK:   tazza.reduce <sum> %[[TAPS]] along [1]
func.func @any_windows_are_gathered(%x: tensor<4x3xf32>) -> tensor<9xf32> {
  %y = tazza.overlap_add %x along [0] to [9] strides [2] dilations [1] : tensor<4x3xf32> -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

// Even positions take two taps and odd ones take one, so no zero is multiplied.
// CHECK-LABEL: func.func @a_product_becomes_a_convolution_for_each_phase(
//       CHECK:   %[[EVEN:.+]] = tazza.contract {{.*}} mask {{.*}} : (tensor<5x6x2xf32>,
//       CHECK:   %[[ODD:.+]] = tazza.contract {{.*}} mask {{.*}} : (tensor<5x6x1xf32>,
//       CHECK:   tazza.concatenate %[[EVEN]], %[[ODD]]
func.func @a_product_becomes_a_convolution_for_each_phase(%x: tensor<4x6xf32>, %w: tensor<6x3xf32>) -> tensor<9xf32> {
  %terms = tazza.contract %x [0, 2], %w [2, 1] rank 2 : (tensor<4x6xf32>, tensor<6x3xf32>) -> tensor<4x3xf32>
  %y = tazza.overlap_add %terms along [0] to [9] strides [2] dilations [1] : tensor<4x3xf32> -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

// CHECK-LABEL: func.func @integers_need_no_mask(
//       CHECK:   tazza.contract %{{.+}} [{{[0-9, ]+}}], %{{[0-9]+}} [{{[0-9, ]+}}] rank
func.func @integers_need_no_mask(%x: tensor<4x6xi32>, %w: tensor<6x3xi32>) -> tensor<6xi32> {
  %terms = tazza.contract %x [0, 2], %w [2, 1] rank 2 : (tensor<4x6xi32>, tensor<6x3xi32>) -> tensor<4x3xi32>
  %y = tazza.overlap_add %terms along [0] to [6] strides [1] dilations [1] : tensor<4x3xi32> -> tensor<6xi32>
  return %y : tensor<6xi32>
}
