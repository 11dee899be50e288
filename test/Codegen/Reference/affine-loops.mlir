// RUN: tazza-opt %s --split-input-file --tazza-to-affine | FileCheck %s --implicit-check-not=vector --implicit-check-not=linalg. --implicit-check-not=tensor.
// RUN: tazza-opt %s --split-input-file --tazza-decompose --tazza-to-linalg --tazza-to-affine | FileCheck %s

// CHECK-LABEL: func.func private @map.kernel0(
//  CHECK-NEXT:   affine.for %{{.+}} = 0 to 2
//  CHECK-NEXT:     affine.for %{{.+}} = 0 to 3
//       CHECK:       arith.mulf
//  CHECK-NEXT:       arith.addf
//  CHECK-NEXT:       affine.store %{{.+}}, %arg2
func.func @map(%x: tensor<2x3xf32>, %p: tensor<3xf32>) -> tensor<2x3xf32> {
  %y = tazza.affine_channel %x, %p, %p : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func.func private @sum.kernel0(
//       CHECK:   arith.addf {{.*}} : f64
//       CHECK:   arith.truncf
func.func @sum(%x: tensor<100xf32>) -> tensor<f32> {
  %y = tazza.reduce <sum> %x along [0] : tensor<100xf32> -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: func.func private @scan.kernel0(
//       CHECK:   affine.for %{{.+}} = 1 to 5
//  CHECK-NEXT:     affine.for %{{.+}} = 0 to 7
//       CHECK:       arith.addf {{.*}} : f64
//       CHECK:   affine.for %{{.+}} = 0 to 5
//  CHECK-NEXT:     affine.for %{{.+}} = 1 to 7
//       CHECK:       arith.addf {{.*}} : f64
func.func @scan(%x: tensor<4x6xf32>) -> tensor<5x7xf32> {
  %y = tazza.integral_image %x : (tensor<4x6xf32>) -> tensor<5x7xf32>
  return %y : tensor<5x7xf32>
}
