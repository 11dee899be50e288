// RUN: tazza-opt %s --split-input-file --tazza-split-shape-function | FileCheck %s

// CHECK-LABEL: func.func private @count_to.shapes(
//       CHECK:   %[[N:.+]] = tazza.to_size
//       CHECK:   tazza.check
//       CHECK:   %[[SIZE:.+]] = tensor.dim
//       CHECK:   return %[[SIZE]], %[[N]]
// CHECK-LABEL: func.func @count_to(
//  CHECK-SAME:     %{{.+}}: tensor<i64>, %[[N:.+]]: index)
//  CHECK-SAME:     tazza.signature = (tensor<i64>) -> tensor<?xi64>
//  CHECK-NEXT:   tazza.iota [%[[N]]]
//  CHECK-NEXT:   return
func.func @count_to(%limit: tensor<i64>) -> tensor<?xi64> {
  %c9 = arith.constant 9 : index
  %n = tazza.to_size %limit : tensor<i64>
  %small = arith.cmpi slt, %n, %c9 : index
  tazza.check %small, <value> "{} is too many" (%n)
  %y = tazza.iota [%n] : tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

//   CHECK-NOT: .shapes
// CHECK-LABEL: func.func @all_static(
//   CHECK-NOT: .shapes
func.func @all_static(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tazza.abs %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
