// RUN: tazza-opt %s --tazza-to-dispatches -o %t
// RUN: tazza-opt %t --tazza-select-tiles="vector-bits=256 fma" | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: tazza-opt %t --tazza-select-tiles="vector-bits=512 registers=32 fma" | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: tazza-opt %t --tazza-select-tiles="registers=32 fma" | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: not tazza-opt %t --tazza-select-tiles="registers=8" 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: tiles need 16 or 32 registers

// CHECK-LABEL: tazza.kernel private @large
//        AVX2:   roles = "rcs", swapped = false, lanes = 8, tile = [6, 2]
//      AVX512:   roles = "rcs", swapped = false, lanes = 16, tile = [6, 4]
//        NEON:   roles = "rcs", swapped = false, lanes = 4, tile = [6, 4]
//  CHECK-SAME:   broadcasts = in_place, vectors = packed, fused = true, fma = true
func.func @large(%a: tensor<600x512xf32>, %b: tensor<512x512xf32>) -> tensor<600x512xf32> {
  %y = tazza.contract %a [0, 2], %b [2, 1] rank 2
      : (tensor<600x512xf32>, tensor<512x512xf32>) -> tensor<600x512xf32>
  return %y : tensor<600x512xf32>
}

// CHECK-LABEL: tazza.kernel private @transposed
//       CHECK:   broadcasts = staged, vectors = packed
func.func @transposed(%a: tensor<512x600xf32>, %b: tensor<512x512xf32>) -> tensor<600x512xf32> {
  %y = tazza.contract %a [2, 0], %b [2, 1] rank 2
      : (tensor<512x600xf32>, tensor<512x512xf32>) -> tensor<600x512xf32>
  return %y : tensor<600x512xf32>
}

// Dot products of rows are left to a reduction.

// CHECK-LABEL: tazza.kernel private @one_row
//   CHECK-NOT:   tile_schedule
func.func @one_row(%a: tensor<1x512xf32>, %b: tensor<512x512xf32>) -> tensor<1x512xf32> {
  %y = tazza.contract %a [0, 2], %b [1, 2] rank 2
      : (tensor<1x512xf32>, tensor<512x512xf32>) -> tensor<1x512xf32>
  return %y : tensor<1x512xf32>
}

// CHECK-LABEL: tazza.kernel private @dynamic_rows
//       CHECK:   scf.if
//        AVX2:     tile = [2, {{.*}} vectors = in_place
//       CHECK:   else
//       CHECK:     vectors = packed
func.func @dynamic_rows(%a: tensor<?x512xf32>, %b: tensor<512x512xf32>) -> tensor<?x512xf32> {
  %y = tazza.contract %a [0, 2], %b [2, 1] rank 2
      : (tensor<?x512xf32>, tensor<512x512xf32>) -> tensor<?x512xf32>
  return %y : tensor<?x512xf32>
}

// CHECK-LABEL: tazza.kernel private @winograd
//       CHECK:   roles = "rrctts", {{.*}} broadcasts = staged, vectors = packed, fused = false
func.func @winograd(%x: tensor<1x28x28x64xf32>, %w: tensor<64x3x3x64xf32>) -> tensor<1x28x28x64xf32> {
  %y = tazza.conv %x, %w {low = array<i64: 1, 1>, high = array<i64: 1, 1>, groups = 1, order = "NHWC"}
      : (tensor<1x28x28x64xf32>, tensor<64x3x3x64xf32>) -> tensor<1x28x28x64xf32>
  return %y : tensor<1x28x28x64xf32>
}

// CHECK-LABEL: tazza.kernel private @few_channels
//       CHECK:   roles = "{{[or]}}rcsss", {{.*}} broadcasts = staged
func.func @few_channels(%x: tensor<1x28x28x3xf32>, %w: tensor<64x3x3x3xf32>) -> tensor<1x28x28x64xf32> {
  %y = tazza.conv %x, %w {low = array<i64: 1, 1>, high = array<i64: 1, 1>, groups = 1, order = "NHWC"}
      : (tensor<1x28x28x3xf32>, tensor<64x3x3x3xf32>) -> tensor<1x28x28x64xf32>
  return %y : tensor<1x28x28x64xf32>
}

// Vectors span the groups and their columns.

// CHECK-LABEL: tazza.kernel private @groups
//        AVX2:   roles = "{{[or]}}rccsss"
func.func @groups(%x: tensor<1x28x28x64xf32>, %w: tensor<64x3x3x4xf32>) -> tensor<1x28x28x64xf32> {
  %y = tazza.conv %x, %w {low = array<i64: 1, 1>, high = array<i64: 1, 1>, groups = 16, order = "NHWC"}
      : (tensor<1x28x28x64xf32>, tensor<64x3x3x4xf32>) -> tensor<1x28x28x64xf32>
  return %y : tensor<1x28x28x64xf32>
}
