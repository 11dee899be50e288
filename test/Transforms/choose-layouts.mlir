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
