// RUN: tazza-opt %s --split-input-file --tazza-autodiff | FileCheck %s

!A = tensor<2x3xf32>
!B = tensor<3x4xf32>
!Y = tensor<2x4xf32>

func.func private @product(%a: !A, %b: !B) -> !Y {
  %y = tazza.contract %a [0, 2], %b [2, 1] rank 2 : (!A, !B) -> !Y
  return %y : !Y
}

// CHECK-LABEL: func.func @reverse(
//   CHECK-DAG:   %[[DA:.+]] = tazza.contract %arg2 [0, 2], %arg1 [1, 2] rank 2
//   CHECK-DAG:   %[[DB:.+]] = tazza.contract %arg0 [2, 0], %arg2 [2, 1] rank 2
//       CHECK:   return %[[DA]], %[[DB]]
func.func private @reverse(!A, !B, !Y) -> (!A, !B) attributes {tazza.vjp = @product}

// CHECK-LABEL: func.func @forward(
//   CHECK-DAG:   %[[FIRST:.+]] = tazza.contract %arg2 [0, 2], %arg1 [2, 1] rank 2
//   CHECK-DAG:   %[[SECOND:.+]] = tazza.contract %arg0 [0, 2], %arg3 [2, 1] rank 2
//       CHECK:   tazza.add %[[FIRST]], %[[SECOND]]
func.func private @forward(!A, !B, !A, !B) -> !Y attributes {tazza.jvp = @product}

// -----

!Line = tensor<9xf32>
!Windows = tensor<4x3xf32>

func.func private @cut(%x: !Line) -> !Windows {
  %y = tazza.windows %x along [0] counts [4] window [3] strides [2] dilations [1] : !Line -> !Windows
  return %y : !Windows
}

func.func private @overlap(%x: !Windows) -> !Line {
  %y = tazza.overlap_add %x along [0] to [9] strides [2] dilations [1] : !Windows -> !Line
  return %y : !Line
}

// CHECK-LABEL: func.func @uncut(
//       CHECK:   %[[DX:.+]] = tazza.overlap_add %arg1 along [0] to [9] strides [2] dilations [1]
//       CHECK:   return %[[DX]]
func.func private @uncut(!Line, !Windows) -> !Line attributes {tazza.vjp = @cut}

// CHECK-LABEL: func.func @recut(
//       CHECK:   %[[DX:.+]] = tazza.windows %arg1 along [0] counts [4] window [3] strides [2] dilations [1]
//       CHECK:   return %[[DX]]
func.func private @recut(!Windows, !Line) -> !Windows attributes {tazza.vjp = @overlap}
