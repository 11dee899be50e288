// RUN: tazza-opt %s --split-input-file --tazza-recognize-attention | FileCheck %s

// CHECK-LABEL: func @scaled_and_masked(
//  CHECK-SAME:     %[[Q:[a-z0-9]+]]: tensor<5x8xf32>, %[[KT:[a-z0-9]+]]: tensor<8x7xf32>, %[[V:[a-z0-9]+]]: tensor<7x3xf32>, %[[MASK:[a-z0-9]+]]:
//   CHECK-NOT:   tazza.contract
//       CHECK:   %[[K:.+]] = tazza.transpose %[[KT]] by [1, 0]
//       CHECK:   %[[Y:[a-z0-9]+]], {{.*}} = tazza.attend %[[Q]], %[[K]], %[[V]], %[[MASK]] {fill = -8.0{{.*}}, scale = 2.5{{0*}}e-01
//       CHECK:   return %[[Y]]
func.func @scaled_and_masked(%q: tensor<5x8xf32>, %kt: tensor<8x7xf32>, %v: tensor<7x3xf32>, %mask: tensor<5x7xi1>) -> tensor<5x3xf32> {
  %four = tazza.constant dense<4.0> : tensor<5x7xf32>
  %fill = tazza.constant dense<-8.0> : tensor<5x7xf32>
  %products = tazza.contract %q [0, 2], %kt [2, 1] rank 2 : (tensor<5x8xf32>, tensor<8x7xf32>) -> tensor<5x7xf32>
  %scaled = tazza.divide %products, %four : tensor<5x7xf32>
  %scores = tazza.where %mask, %scaled, %fill : (tensor<5x7xi1>, tensor<5x7xf32>, tensor<5x7xf32>) -> tensor<5x7xf32>
  %weights = tazza.softmax %scores {axes = array<i64: 1>} : (tensor<5x7xf32>) -> tensor<5x7xf32>
  %y = tazza.contract %weights [0, 2], %v [2, 1] rank 2 : (tensor<5x7xf32>, tensor<7x3xf32>) -> tensor<5x3xf32>
  return %y : tensor<5x3xf32>
}

// -----

// CHECK-LABEL: func @heads_that_share_keys(
//       CHECK:   tazza.attend {{.*}} : (tensor<4x5x8xf32>, tensor<1x7x8xf32>, tensor<1x7x8xf32>)
//       CHECK:   tazza.transpose {{.*}} by [1, 0, 2]
func.func @heads_that_share_keys(%q: tensor<4x5x8xf32>, %k: tensor<7x8xf32>) -> tensor<5x4x8xf32> {
  %scores = tazza.contract %q [0, 1, 3], %k [2, 3] rank 3 : (tensor<4x5x8xf32>, tensor<7x8xf32>) -> tensor<4x5x7xf32>
  %weights = tazza.softmax %scores {axes = array<i64: 2>} : (tensor<4x5x7xf32>) -> tensor<4x5x7xf32>
  %y = tazza.contract %weights [1, 0, 3], %k [3, 2] rank 3 : (tensor<4x5x7xf32>, tensor<7x8xf32>) -> tensor<5x4x8xf32>
  return %y : tensor<5x4x8xf32>
}

// -----

// The scores of a half type may overflow, which is more than rounding.
// CHECK-LABEL: func @halves(
//   CHECK-NOT:   tazza.attend
func.func @halves(%x: tensor<5x5xf16>) -> tensor<5x5xf16> {
  %scores = tazza.contract %x [0, 2], %x [1, 2] rank 2 : (tensor<5x5xf16>, tensor<5x5xf16>) -> tensor<5x5xf16>
  %weights = tazza.softmax %scores {axes = array<i64: 1>} : (tensor<5x5xf16>) -> tensor<5x5xf16>
  %y = tazza.contract %weights [0, 2], %x [2, 1] rank 2 : (tensor<5x5xf16>, tensor<5x5xf16>) -> tensor<5x5xf16>
  return %y : tensor<5x5xf16>
}
