// RUN: tazza-opt %s --tazza-split-shuffles=vector-bits=128 | FileCheck %s
// RUN: tazza-opt %s --tazza-split-shuffles=vector-bits=256 | FileCheck %s --check-prefix=AVX

// CHECK-LABEL: func.func @every_third(
//       CHECK:   %[[A:.+]] = vector.shuffle %arg0, %arg0 [0, 1, 2, 3]
//       CHECK:   %[[B:.+]] = vector.shuffle %arg0, %arg0 [4, 5, 6, 7]
//       CHECK:   %[[AB:.+]] = vector.shuffle %[[A]], %[[B]] [0, 3, 6, -1]
//       CHECK:   %[[C:.+]] = vector.shuffle %arg0, %arg0 [8, 9, -1, -1]
//       CHECK:   %[[ABC:.+]] = vector.shuffle %[[AB]], %[[C]] [0, 1, 2, 5]
//       CHECK:   return %[[ABC]]
func.func @every_third(%x: vector<10xf32>) -> vector<4xf32> {
  %y = vector.shuffle %x, %x [0, 3, 6, 9] : vector<10xf32>, vector<10xf32>
  return %y : vector<4xf32>
}

// CHECK-LABEL: func.func @two_registers(
//  CHECK-NEXT:   vector.shuffle %arg0, %arg0 [0, 2, 4, 6]
//  CHECK-NEXT:   return
func.func @two_registers(%x: vector<8xf32>) -> vector<4xf32> {
  %y = vector.shuffle %x, %x [0, 2, 4, 6] : vector<8xf32>, vector<8xf32>
  return %y : vector<4xf32>
}

// AVX-LABEL: func.func @shift_across_halves(
//   AVX-DAG:   %[[ZEROS:.+]] = arith.constant dense<0.000000e+00> : vector<4xf32>
//   AVX-DAG:   %[[MOVED:.+]] = vector.shuffle %arg0, %arg0 [3, 3, 3, 3]
//       AVX:   %[[BOTH:.+]] = vector.shuffle %[[ZEROS]], %[[MOVED]] [0, 1, 2, 3, 4, 5, 6, 7]
//       AVX:   return %[[BOTH]]
func.func @shift_across_halves(%x: vector<8xf32>) -> vector<8xf32> {
  %zeros = arith.constant dense<0.0> : vector<8xf32>
  %y = vector.shuffle %zeros, %x [0, 1, 2, 3, 11, 11, 11, 11] : vector<8xf32>, vector<8xf32>
  return %y : vector<8xf32>
}
