// RUN: tazza-opt %s | tazza-opt | FileCheck %s
// RUN: tazza-opt %s --mlir-print-op-generic | tazza-opt | FileCheck %s

// CHECK-LABEL: func.func @contract(
//       CHECK:   tazza.contract %arg0 [0, 2], %arg1 [2, 1] mask %arg2 rank 2
func.func @contract(%a: tensor<?x3xf32>, %b: tensor<3x4xf32>, %mask: tensor<?x3xi1>) -> tensor<?x4xf32> {
  %y = tazza.contract %a [0, 2], %b [2, 1] mask %mask rank 2 : (tensor<?x3xf32>, tensor<3x4xf32>, tensor<?x3xi1>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func.func @windows(
//       CHECK:   tazza.windows %arg0 along [0, 1] counts [%arg1, 2] window [3, %arg2] strides [2, 1] dilations [1, 3]
//       CHECK:   tazza.overlap_add %{{.+}} along [0, 1] to [%arg2, 9] strides [2, 1] dilations [1, 3]
func.func @windows(%x: tensor<?x9xf32>, %n: index, %k: index) -> tensor<?x9xf32> {
  %w = tazza.windows %x along [0, 1] counts [%n, 2] window [3, %k] strides [2, 1] dilations [1, 3] : tensor<?x9xf32> -> tensor<?x2x3x?xf32>
  %y = tazza.overlap_add %w along [0, 1] to [%k, 9] strides [2, 1] dilations [1, 3] : tensor<?x2x3x?xf32> -> tensor<?x9xf32>
  return %y : tensor<?x9xf32>
}

// CHECK-LABEL: func.func @kernel(
//       CHECK:   tazza.contract_kernel along [1] maps
//       CHECK:     tazza.product_sum %{{.+}}, %{{.+}} if %{{.+}} : f32
//       CHECK:   } -> tensor<2xf32>
func.func @kernel(%a: tensor<2x3xf32>, %empty: tensor<2xf32>, %counts: i1) -> tensor<2xf32> {
  %y = tazza.contract_kernel along [1] maps [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>]
      ins(%a : tensor<2x3xf32>) outs(%empty : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %sum = tazza.product_sum %in, %in if %counts : f32
    linalg.yield %sum : f32
  } -> tensor<2xf32>
  return %y : tensor<2xf32>
}
