// RUN: tazza-opt %s --split-input-file --tazza-hoist-constants=min-bytes=0 | FileCheck %s
// RUN: tazza-opt %s --split-input-file --tazza-hoist-constants | FileCheck %s --check-prefix=SMALL

// SMALL-NOT: tazza.initializes

// Only the last value of a chain is stored.

// CHECK-LABEL: func.func @chain(
//  CHECK-NEXT:   %[[W:.*]] = tazza.constant dense_resource<outcome0> : tensor<3x2xf32>
//  CHECK-NEXT:   tazza.multiply %arg0, %[[W]]
//       CHECK: func.func @initialize() -> tensor<3x2xf32>
//  CHECK-SAME:     tazza.initializes = [dense_resource<outcome0> : tensor<3x2xf32>]
//  CHECK-NEXT:   tazza.constant dense_resource<w>
//  CHECK-NEXT:   tazza.sqrt
//  CHECK-NEXT:   %[[T:.*]] = tazza.transpose
//  CHECK-NEXT:   return %[[T]]
func.func @chain(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = tazza.constant dense_resource<w> : tensor<2x3xf32>
  %root = tazza.sqrt %w : tensor<2x3xf32>
  %t = tazza.transpose %root by [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %y = tazza.multiply %x, %t : tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// -----

// Functions share what they compute alike.

// CHECK-LABEL: func.func @first(
//  CHECK-NEXT:   tazza.constant dense_resource<outcome0>
//       CHECK: func.func @second(
//  CHECK-NEXT:   tazza.constant dense_resource<outcome0>
//       CHECK: func.func @initialize() -> tensor<3xf32>
func.func @first() -> tensor<3xf32> {
  %w = tazza.constant dense_resource<w> : tensor<3xf32>
  %root = tazza.sqrt %w : tensor<3xf32>
  return %root : tensor<3xf32>
}
func.func @second() -> tensor<3xf32> {
  %w = tazza.constant dense_resource<w> : tensor<3xf32>
  %root = tazza.sqrt %w : tensor<3xf32>
  return %root : tensor<3xf32>
}

// -----

// What would grow stays behind.

// CHECK-LABEL: func.func @growth(
//  CHECK-NEXT:   tazza.constant dense_resource<outcome0> : tensor<3xf16>
//  CHECK-NEXT:   tazza.cast
//  CHECK-NEXT:   tazza.broadcast
func.func @growth() -> tensor<9x3xf32> {
  %w = tazza.constant dense_resource<w> : tensor<3xf16>
  %negative = tazza.negative %w : tensor<3xf16>
  %wide = tazza.cast %negative to f32 : (tensor<3xf16>) -> tensor<3xf32>
  %y = tazza.broadcast %wide along [1] to [9, 3] : tensor<3xf32> -> tensor<9x3xf32>
  return %y : tensor<9x3xf32>
}

// -----

// Where the resource is still read, only costly work is worth more memory.

// CHECK-LABEL: func.func @still_read(
//  CHECK-NEXT:   %[[W:.*]] = tazza.constant dense_resource<w>
//  CHECK-NEXT:   %[[N:.*]] = tazza.negative %[[W]]
//  CHECK-NEXT:   %[[S:.*]] = tazza.constant dense_resource<outcome0> : tensor<f32>
//  CHECK-NEXT:   return %[[W]], %[[N]], %[[S]]
func.func @still_read() -> (tensor<3xf32>, tensor<3xf32>, tensor<f32>) {
  %w = tazza.constant dense_resource<w> : tensor<3xf32>
  %negative = tazza.negative %w : tensor<3xf32>
  %sum = tazza.reduce <sum> %w along [0] : tensor<3xf32> -> tensor<f32>
  return %w, %negative, %sum : tensor<3xf32>, tensor<3xf32>, tensor<f32>
}

// -----

// A fill needs no memory, and a dynamic size is not a constant.

// CHECK-LABEL: func.func @nothing(
//   CHECK-NOT: outcome
func.func @nothing(%first: index) -> (tensor<4xf32>, tensor<2xf32>) {
  %ones = tazza.constant dense<1.0> : tensor<4xf32>
  %root = tazza.sqrt %ones : tensor<4xf32>
  %w = tazza.constant dense_resource<w> : tensor<4xf32>
  %part = tazza.slice %w offsets [%first] sizes [2] steps [1] : tensor<4xf32> -> tensor<2xf32>
  return %root, %part : tensor<4xf32>, tensor<2xf32>
}

// -----

// A constant factor is stored in panels of a cache line, once for both products.

// CHECK-LABEL: func.func @packed(
//  CHECK-NEXT:   %[[PANELS:.*]] = tazza.constant dense_resource<outcome0> : tensor<2x5x16xf32>
//  CHECK-NEXT:   tazza.join_panels %[[PANELS]] along 0 size 20
//   CHECK-NOT:   tazza.constant
//       CHECK: func.func @initialize() -> tensor<2x5x16xf32>
func.func @packed(%x: tensor<3x5xf32>, %z: tensor<3x5xf32>) -> (tensor<3x20xf32>, tensor<3x20xf32>) {
  %w = tazza.constant dense_resource<w> : tensor<5x20xf32>
  %first = tazza.contract %x [0, 2], %w [2, 1] rank 2
      : (tensor<3x5xf32>, tensor<5x20xf32>) -> tensor<3x20xf32>
  %second = tazza.contract %z [0, 2], %w [2, 1] rank 2
      : (tensor<3x5xf32>, tensor<5x20xf32>) -> tensor<3x20xf32>
  return %first, %second : tensor<3x20xf32>, tensor<3x20xf32>
}
