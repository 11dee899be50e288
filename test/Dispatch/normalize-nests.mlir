// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-normalize-nests | FileCheck %s

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

// CHECK-LABEL: func.func @swapped_and_started(
//       CHECK:   tazza.check {{.*}} has a loop of {} steps, but axis 0 of operand 1 has size {}
//       CHECK:   %[[ZEROS:.+]] = linalg.fill
//       CHECK:   %[[SUM:.+]] = linalg.generic {{.*}} outs(%[[ZEROS]]
//       CHECK:     arith.addf %out, %in
//       CHECK:   linalg.generic {{.*}} ins(%{{.+}}, %[[SUM]]
func.func @swapped_and_started(%x: tensor<?x8xf32>, %start: tensor<?xf32>) -> tensor<?xf32>
    attributes {tazza.signature = () -> ()} {
  %y = linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x8xf32>) outs(%start : tensor<?xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

#id = affine_map<(i) -> (i)>

// CHECK-LABEL: func.func @strided_and_read(
//       CHECK:   %[[FRESH:.+]] = tensor.empty() : tensor<4xf32>
//       CHECK:   linalg.generic {{.*}} ins(%{{.+}}, %arg1 : tensor<4xi8>, tensor<4xf32>) outs(%[[FRESH]]
//       CHECK:     %[[AT:.+]] = arith.muli
//       CHECK:     tensor.extract %arg0[%[[AT]]]
func.func @strided_and_read(%x: tensor<8xf32>, %y: tensor<4xf32>) -> tensor<4xf32>
    attributes {tazza.signature = () -> ()} {
  %z = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i)>, #id], iterator_types = ["parallel"]}
      ins(%x : tensor<8xf32>) outs(%y : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %gap = arith.subf %in, %out : f32
    linalg.yield %gap : f32
  } -> tensor<4xf32>
  return %z : tensor<4xf32>
}

// -----

// expected-error @below {{must first go through --tazza-to-linalg}}
func.func @source(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
