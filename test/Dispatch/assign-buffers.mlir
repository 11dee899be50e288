// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-assign-buffers | FileCheck %s --implicit-check-not=memref.alloc

#id = affine_map<(i) -> (i)>

// An argument is copied before it is updated. The copy is then updated in place, in the result.

// CHECK-LABEL: func.func @updates(
//  CHECK-SAME:     %[[X:[^:]+]]: memref<8xf32>, %[[Y:[^:]+]]: memref<8xf32>)
//       CHECK:   linalg.generic {{.*}} ins(%[[X]] : memref<8xf32>) outs(%[[Y]] :
//  CHECK-NEXT:   ^bb0
//  CHECK-NEXT:     linalg.yield %in
//       CHECK:   linalg.generic {{.*}} ins(%[[X]] : memref<8xf32>) outs(%[[Y]] :
//       CHECK:   linalg.generic {{.*}} ins(%[[X]] : memref<8xf32>) outs(%[[Y]] :
func.func @updates(%x: tensor<8xf32>) -> tensor<8xf32> attributes {tazza.signature = () -> ()} {
  %a = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : tensor<8xf32>) outs(%x : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %gap = arith.subf %in, %out : f32
    linalg.yield %gap : f32
  } -> tensor<8xf32>
  %b = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : tensor<8xf32>) outs(%a : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %gap = arith.subf %in, %out : f32
    linalg.yield %gap : f32
  } -> tensor<8xf32>
  return %b : tensor<8xf32>
}

// -----

// CHECK-LABEL: func.func @returns_its_sizes(
//  CHECK-SAME:     -> index
//       CHECK:   %[[N:.+]] = memref.dim %arg0
//       CHECK:   return %[[N]]
func.func @returns_its_sizes(%x: tensor<?xf32>) -> tensor<?xf32> attributes {tazza.signature = () -> ()} {
  return %x : tensor<?xf32>
}

// -----

// expected-error @below {{must first go through --tazza-to-linalg}}
func.func @source(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
