// RUN: tazza-opt %s --split-input-file --tazza-decompose --tazza-simplify -o %t
// RUN: tazza-opt %t --split-input-file --tazza-multiply-bytes | FileCheck %s

// The signed factor goes to the right, and the other's zero point multiplies its sums.

// CHECK-LABEL: func.func @dequantized(
//   CHECK-DAG:   %[[A:.*]] = tazza.join_bytes %arg0 along 1 : tensor<5x32xi8> -> tensor<5x8xi32>
//   CHECK-DAG:   %[[B:.*]] = tazza.join_bytes %arg1 along 0 : tensor<32x9xui8> -> tensor<8x9xi32>
//       CHECK:   %[[SUMS:.*]] = tazza.contract %[[B]] [2, 1], %[[A]] [0, 2] rank 2 {bytes}
//       CHECK:   tazza.reduce <sum> {{.*}} along [1] : tensor<5x32xi32> -> tensor<5xi32>
//       CHECK:   %[[CENTRED:.*]] = tazza.subtract %[[SUMS]]
//       CHECK:   %[[FLOATS:.*]] = tazza.cast %[[CENTRED]] to f32
//       CHECK:   tazza.multiply %[[FLOATS]]
func.func @dequantized(%a: tensor<5x32xi8>, %b: tensor<32x9xui8>, %scale: tensor<f32>) -> tensor<5x9xf32> {
  %none = tazza.constant dense<0> : tensor<i32>
  %zero = tazza.constant dense<100> : tensor<i32>
  %x = tazza.dequantize %a, %scale, %none : (tensor<5x32xi8>, tensor<f32>, tensor<i32>) -> tensor<5x32xf32>
  %w = tazza.dequantize %b, %scale, %zero : (tensor<32x9xui8>, tensor<f32>, tensor<i32>) -> tensor<32x9xf32>
  %y = tazza.contract %x [0, 2], %w [2, 1] rank 2 : (tensor<5x32xf32>, tensor<32x9xf32>) -> tensor<5x9xf32>
  return %y : tensor<5x9xf32>
}

// -----

// Channels are filled up to a word beneath the padding and the windows.

// CHECK-LABEL: func.func @convolution(
//       CHECK:   %[[WORDS:.*]] = tazza.join_bytes %{{.*}} along 2 : tensor<1x20x8xui8> -> tensor<1x20x2xi32>
//       CHECK:   %[[PADDED:.*]] = tazza.pad %[[WORDS]]
//       CHECK:   %[[WINDOWS:.*]] = tazza.windows %[[PADDED]]
//       CHECK:   tazza.contract %[[WINDOWS]] {{.*}} {bytes}
//   CHECK-NOT:   tazza.reduce
func.func @convolution(%x: tensor<1x20x7xui8>, %w: tensor<4x3x7xi8>) -> tensor<1x20x4xi32> {
  %wide = tazza.cast %x to i32 : (tensor<1x20x7xui8>) -> tensor<1x20x7xi32>
  %filters = tazza.cast %w to i32 : (tensor<4x3x7xi8>) -> tensor<4x3x7xi32>
  %y = tazza.conv %wide, %filters {low = array<i64: 1>, high = array<i64: 1>, order = "NHWC"}
      : (tensor<1x20x7xi32>, tensor<4x3x7xi32>) -> tensor<1x20x4xi32>
  return %y : tensor<1x20x4xi32>
}

// -----

// Any number of terms might overflow 32 bits.

// CHECK-LABEL: func.func @unbounded(
//   CHECK-NOT:   bytes
func.func @unbounded(%a: tensor<5x?xui8>, %b: tensor<?x9xi8>) -> tensor<5x9xf32> {
  %x = tazza.cast %a to f32 : (tensor<5x?xui8>) -> tensor<5x?xf32>
  %w = tazza.cast %b to f32 : (tensor<?x9xi8>) -> tensor<?x9xf32>
  %y = tazza.contract %x [0, 2], %w [2, 1] rank 2 : (tensor<5x?xf32>, tensor<?x9xf32>) -> tensor<5x9xf32>
  return %y : tensor<5x9xf32>
}
