// RUN: tazza-opt %s --split-input-file --tazza-choose-layouts | FileCheck %s

!Stored = tensor<2x?x3xf32>
!Seen = tensor<2x3x?xf32>

// Between transposes that undo each other, ops run in the order of memory.

// CHECK-LABEL: func.func @agreed(
//   CHECK-NOT:   tazza.transpose
//       CHECK:   tazza.scan %{{.*}} along [1] : tensor<2x?x3xf32>
//       CHECK:   tazza.slice %{{.*}} offsets [0, %{{.*}}, 1] sizes [2, 4, 2] steps [1, 2, 1]
//       CHECK:   tazza.reduce <sum> %{{.*}} along [0, 1]
//   CHECK-NOT:   tazza.transpose
func.func @agreed(%x: !Stored, %first: index) -> (tensor<2x4x2xf32>, tensor<3xf32>) {
  %seen = tazza.transpose %x by [0, 2, 1] : !Stored -> !Seen
  %sums = tazza.scan %seen along [2] : !Seen -> !Seen
  %part = tazza.slice %sums offsets [0, 1, %first] sizes [2, 2, 4] steps [1, 1, 2] : !Seen -> tensor<2x2x4xf32>
  %y = tazza.transpose %part by [0, 2, 1] : tensor<2x2x4xf32> -> tensor<2x4x2xf32>
  %total = tazza.reduce <sum> %sums along [0, 2] : !Seen -> tensor<3xf32>
  return %y, %total : tensor<2x4x2xf32>, tensor<3xf32>
}

// -----

// A row-major result disagrees with the argument, so the ops stay as they are.

// CHECK-LABEL: func.func @disagreed(
//  CHECK-NEXT:   tazza.transpose
//  CHECK-NEXT:   tazza.scan %{{.*}} along [0] : tensor<3x2xf32>
//  CHECK-NEXT:   return
func.func @disagreed(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %seen = tazza.transpose %x by [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %sums = tazza.scan %seen along [0] : tensor<3x2xf32> -> tensor<3x2xf32>
  return %sums : tensor<3x2xf32>
}

// -----

!Maps = tensor<?x4x9xf32>
!Windows = tensor<?x4x9x3xf32>

// Between two convolutions, channels are last. The second writes the result in
// the caller's order, and the filters stay as they are.

// CHECK-LABEL: func.func @convolutions(
//  CHECK-SAME:     %[[X:[^:]*]]: tensor<?x4x9xf32>, %[[W:[^:]*]]: tensor<4x4x3xf32>
//       CHECK:   tazza.transpose %[[X]] by [0, 2, 1]
//   CHECK-NOT:   tazza.transpose
//       CHECK:   tazza.pad %{{.*}} low [0, 1, 0] high [0, 1, 0]
//       CHECK:   tazza.windows %{{.*}} along [1] {{.*}} -> tensor<?x9x4x3xf32>
//       CHECK:   tazza.contract %{{.*}} [0, 1, 3, 4], %[[W]] [2, 3, 4] {{.*}} -> tensor<?x9x4xf32>
//   CHECK-NOT:   tazza.transpose
//       CHECK:   tazza.broadcast %{{.*}} along [2] {{.*}} -> tensor<?x9x4xf32>
//   CHECK-NOT:   tazza.transpose
//       CHECK:   %[[Y:.*]] = tazza.contract %{{.*}} [0, 2, 3, 4], %[[W]] [1, 3, 4] {{.*}} -> tensor<?x4x7xf32>
//  CHECK-NEXT:   return %[[Y]]
func.func @convolutions(%x: !Maps, %w: tensor<4x4x3xf32>, %bias: tensor<4xf32>) -> tensor<?x4x7xf32> {
  %first = arith.constant 0 : index
  %n = tensor.dim %x, %first : !Maps
  %zero = tazza.constant dense<0.0> : tensor<f32>
  %padded = tazza.pad %x with %zero low [0, 0, 1] high [0, 0, 1] : (!Maps, tensor<f32>) -> tensor<?x4x11xf32>
  %a = tazza.windows %padded along [2] counts [9] window [3] strides [1] dilations [1] : tensor<?x4x11xf32> -> !Windows
  %sums = tazza.contract %a [0, 3, 2, 4], %w [1, 3, 4] rank 3 : (!Windows, tensor<4x4x3xf32>) -> !Maps
  %spread = tazza.broadcast %bias along [1] to [%n, 4, 9] : tensor<4xf32> -> !Maps
  %hidden = tazza.add %sums, %spread : !Maps
  %b = tazza.windows %hidden along [2] counts [7] window [3] strides [1] dilations [1] : !Maps -> tensor<?x4x7x3xf32>
  %y = tazza.contract %b [0, 3, 2, 4], %w [1, 3, 4] rank 3 : (tensor<?x4x7x3xf32>, tensor<4x4x3xf32>) -> tensor<?x4x7xf32>
  return %y : tensor<?x4x7xf32>
}

// -----

!Maps = tensor<2x6x7xf32>

// The order passes through a shuffle, a gather and a gather's transpose. It
// stops where channels are flattened with positions.

// CHECK-LABEL: func.func @spread(
//       CHECK:   tazza.contract {{.*}} -> tensor<2x7x6xf32>
//  CHECK-NEXT:   tazza.reshape %{{.*}} to [2, 7, 2, 3]
//  CHECK-NEXT:   tazza.transpose %{{.*}} by [0, 1, 3, 2]
//  CHECK-NEXT:   tazza.reshape %{{.*}} to [2, 7, 6]
//  CHECK-NEXT:   tazza.gather {{.*}} along 1 {{.*}} -> tensor<2x5x6xf32>
//  CHECK-NEXT:   tazza.cast
//  CHECK-NEXT:   tazza.scatter_add {{.*}} (tensor<2x5x6xf64>, tensor<5xi64>, index)
//  CHECK-NEXT:   tazza.reshape %{{.*}} to [2, 7, 6]
//  CHECK-NEXT:   tazza.negative
//  CHECK-NEXT:   tazza.transpose %{{.*}} by [0, 2, 1]
//  CHECK-NEXT:   tazza.reshape %{{.*}} to [2, 42]
//  CHECK-NEXT:   tazza.exp
func.func @spread(%x: tensor<2x4x9xf32>, %w: tensor<6x4x3xf32>, %indices: tensor<5xi64>) -> tensor<2x42xf64> {
  %size = arith.constant 7 : index
  %windows = tazza.windows %x along [2] counts [7] window [3] strides [1] dilations [1] : tensor<2x4x9xf32> -> tensor<2x4x7x3xf32>
  %y = tazza.contract %windows [0, 3, 2, 4], %w [1, 3, 4] rank 3 : (tensor<2x4x7x3xf32>, tensor<6x4x3xf32>) -> !Maps
  %groups = tazza.reshape %y to [2, 2, 3, 7] : !Maps -> tensor<2x2x3x7xf32>
  %turned = tazza.transpose %groups by [0, 2, 1, 3] : tensor<2x2x3x7xf32> -> tensor<2x3x2x7xf32>
  %shuffled = tazza.reshape %turned to [2, 6, 7] : tensor<2x3x2x7xf32> -> !Maps
  %picked = tazza.gather %shuffled[%indices] along 2 : (!Maps, tensor<5xi64>) -> tensor<2x6x5xf32>
  %wide = tazza.cast %picked to f64 : (tensor<2x6x5xf32>) -> tensor<2x6x5xf64>
  %terms = tazza.reshape %wide to [12, 5, 1] : tensor<2x6x5xf64> -> tensor<12x5x1xf64>
  %sums = tazza.scatter_add %terms, %indices, %size : (tensor<12x5x1xf64>, tensor<5xi64>, index) -> tensor<12x7x1xf64>
  %restored = tazza.reshape %sums to [2, 6, 7] : tensor<12x7x1xf64> -> tensor<2x6x7xf64>
  %negated = tazza.negative %restored : tensor<2x6x7xf64>
  %flat = tazza.reshape %negated to [2, 42] : tensor<2x6x7xf64> -> tensor<2x42xf64>
  %z = tazza.exp %flat : tensor<2x42xf64>
  return %z : tensor<2x42xf64>
}

// -----

// The reshape drops an axis that is 1 only at run time. It gets its elements in
// the order that was written.

// CHECK-LABEL: func.func @dropped_axis(
//       CHECK:   %[[Y:.*]] = tazza.transpose %{{.*}} -> tensor<6x7x?xf32>
//  CHECK-NEXT:   tazza.reshape %[[Y]] to [1, 42]
func.func @dropped_axis(%x: tensor<4x9x?xf32>, %w: tensor<6x4x3xf32>) -> tensor<1x42xf32> {
  %windows = tazza.windows %x along [1] counts [7] window [3] strides [1] dilations [1] : tensor<4x9x?xf32> -> tensor<4x7x?x3xf32>
  %y = tazza.contract %windows [3, 1, 2, 4], %w [0, 3, 4] rank 3 : (tensor<4x7x?x3xf32>, tensor<6x4x3xf32>) -> tensor<6x7x?xf32>
  %negated = tazza.negative %y : tensor<6x7x?xf32>
  %flat = tazza.reshape %negated to [1, 42] : tensor<6x7x?xf32> -> tensor<1x42xf32>
  %z = tazza.exp %flat : tensor<1x42xf32>
  return %z : tensor<1x42xf32>
}
