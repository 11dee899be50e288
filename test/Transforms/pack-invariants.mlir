// RUN: tazza-opt %s --split-input-file --tazza-pack-invariants | FileCheck %s

// CHECK-LABEL: func.func @long(
//       CHECK:   %[[PANELS:.*]] = tazza.barrier %{{.*}} : (tensor<8x128x16xf32>)
//       CHECK:   tazza.join_panels %[[PANELS]]
//       CHECK:   tazza.fori_loop
//  CHECK-NEXT:   ^bb0
//  CHECK-NEXT:     tazza.contract
func.func @long(%x: tensor<4x128xf32>, %w: tensor<128x128xf32>) -> tensor<4x128xf32> {
  %n = arith.constant 8 : index
  %r = tazza.fori_loop %n carry(%x : tensor<4x128xf32>) -> tensor<4x128xf32> {
  ^bb0(%i: index, %h: tensor<4x128xf32>):
    %y = tazza.contract %h [0, 2], %w [2, 1] rank 2
        : (tensor<4x128xf32>, tensor<128x128xf32>) -> tensor<4x128xf32>
    tazza.yield %y : tensor<4x128xf32>
  }
  return %r : tensor<4x128xf32>
}

// -----

// CHECK-LABEL: func.func @brief(
//   CHECK-NOT:   tazza.join_panels
func.func @brief(%x: tensor<4x128xf32>, %w: tensor<128x128xf32>) -> tensor<4x128xf32> {
  %n = arith.constant 2 : index
  %r = tazza.fori_loop %n carry(%x : tensor<4x128xf32>) -> tensor<4x128xf32> {
  ^bb0(%i: index, %h: tensor<4x128xf32>):
    %y = tazza.contract %h [0, 2], %w [2, 1] rank 2
        : (tensor<4x128xf32>, tensor<128x128xf32>) -> tensor<4x128xf32>
    tazza.yield %y : tensor<4x128xf32>
  }
  return %r : tensor<4x128xf32>
}
