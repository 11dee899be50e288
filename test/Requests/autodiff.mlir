// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-autodiff | FileCheck %s

func.func @f(%x: tensor<f32>) -> tensor<f32> {
  %y = tazza.sin %x : tensor<f32>
  return %y : tensor<f32>
}

// CHECK-LABEL: func.func @df(
//       CHECK:   %[[SLOPE:.+]] = tazza.cos %arg0
//       CHECK:   %[[DX:.+]] = tazza.multiply {{.*}}%[[SLOPE]]
//       CHECK:   return %[[DX]]
func.func private @df(tensor<f32>) -> tensor<f32> attributes {tazza.grad = @f}

// -----

// CHECK-LABEL: func.func @asks_for_nothing(
//  CHECK-NEXT:   call @asks_for_nothing
func.func @asks_for_nothing(%x: tensor<f32>) -> tensor<f32> {
  %y = call @asks_for_nothing(%x) : (tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}
