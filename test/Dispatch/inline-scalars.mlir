// RUN: tazza-opt %s --tazza-to-linalg --tazza-normalize-nests -o %t
// RUN: tazza-opt %t --tazza-inline-scalars | FileCheck %s --implicit-check-not=linalg

// CHECK-LABEL: func.func @running_sum(
//  CHECK-SAME:     %[[X:[^:]+]]: tensor<8xf32>, %[[START:[^:]+]]: tensor<f32>)
//       CHECK:   %[[FIRST:.*]] = tensor.extract %[[START]][]
//       CHECK:   %[[LOOP:.*]]:2 = scf.for %[[I:[^ ]+]] = {{.*}} iter_args(%[[SUM:[^ ]+]] = %[[FIRST]], %[[SUMS:[^ ]+]] =
//       CHECK:     %[[TERM:.*]] = tensor.extract %[[X]][%[[I]]]
//       CHECK:     %[[NEXT:.*]] = arith.addf %[[SUM]], %[[TERM]]
//       CHECK:     %[[MORE:.*]] = tensor.insert %[[NEXT]] into %[[SUMS]][%[[I]]]
//       CHECK:     scf.yield %[[NEXT]], %[[MORE]]
//       CHECK:   tensor.from_elements %[[LOOP]]#0
func.func @running_sum(%x: tensor<8xf32>, %start: tensor<f32>) -> (tensor<f32>, tensor<8xf32>) {
  %n = arith.constant 8 : index
  %total, %sums = tazza.fori_loop %n carry(%start : tensor<f32>) over(%x : tensor<8xf32>)
      -> tensor<f32>, tensor<8xf32> {
  ^bb0(%i: index, %sum: tensor<f32>, %term: tensor<f32>):
    %next = tazza.add %sum, %term : tensor<f32>
    tazza.yield %next, %next : tensor<f32>, tensor<f32>
  }
  return %total, %sums : tensor<f32>, tensor<8xf32>
}
