// RUN: tazza-opt %s --split-input-file --tazza-to-dispatches | FileCheck %s

// The carry lies in the result from the start, and each step overwrites it as it reads it.

// CHECK-LABEL: func.func @in_place(
//  CHECK-SAME:     %[[X:[^:]+]]: memref<64xf32>, %[[Y:[^:]+]]: memref<64xf32>)
//       CHECK:   tazza.dispatch {{.*}} ins(%[[X]] : memref<64xf32>) outs(%[[Y]] :
//       CHECK:   scf.for %{{[^ ]+}} = %{{[^ ]+}} to %{{[^ ]+}} step %{{[^ ]+}} {
//       CHECK:     %[[CARRY:.*]] = memref.reinterpret_cast %[[Y]]
//       CHECK:     tazza.dispatch @in_place.kernel1 outs(%[[CARRY]] :
//  CHECK-NEXT:   }
//  CHECK-NEXT:   return
func.func @in_place(%x: tensor<64xf32>) -> tensor<64xf32> {
  %n = arith.constant 1000 : index
  %y = tazza.fori_loop %n carry(%x : tensor<64xf32>) -> tensor<64xf32> {
  ^bb0(%i: index, %now: tensor<64xf32>):
    %next = tazza.tanh %now : tensor<64xf32>
    tazza.yield %next : tensor<64xf32>
  }
  return %y : tensor<64xf32>
}

// -----

// This step cannot, so two buffers take turns. Nothing is copied or allocated in the loop.

// CHECK-LABEL: func.func @swapped(
//       CHECK:   scf.for {{.*}} iter_args(%[[NOW:[^ ]+]] = %{{[^ ]+}}, %[[NEXT:[^ ]+]] = %{{[^ ]+}})
//   CHECK-NOT:     memref.alloc
//       CHECK:     tazza.dispatch
//  CHECK-NEXT:     scf.yield %[[NEXT]], %[[NOW]]
func.func @swapped(%x: tensor<64xf32>) -> tensor<64xf32> {
  %n = arith.constant 1000 : index
  %y = tazza.fori_loop %n carry(%x : tensor<64xf32>) -> tensor<64xf32> {
  ^bb0(%i: index, %now: tensor<64xf32>):
    %back = tazza.flip %now along [0] : tensor<64xf32> -> tensor<64xf32>
    %next = tazza.subtract %now, %back : tensor<64xf32>
    tazza.yield %next : tensor<64xf32>
  }
  return %y : tensor<64xf32>
}

// -----

// A row is read and written through one window onto the argument.

//       CHECK: tazza.kernel private @row.kernel0(
//       CHECK:   %[[WINDOW:.*]] = memref.subview %{{.*}}[%{{.*}}, %{{.*}}] [1, 64] [1, 1]
//       CHECK:   linalg.generic {{.*}} ins(%[[WINDOW]], {{.*}} outs(%[[WINDOW]] :
// CHECK-LABEL: func.func @row(
//  CHECK-SAME:     %[[CACHE:[^:]+]]: memref<9x64xf32>
//       CHECK:   tazza.dispatch @row.kernel0 {{.*}} outs(%[[CACHE]] :
//  CHECK-NEXT:   return
func.func @row(%cache: tensor<9x64xf32>, %terms: tensor<1x64xf32>) -> tensor<9x64xf32>
    attributes {tazza.updates = array<i32: 0>} {
  %old = tazza.slice %cache offsets [2, 0] sizes [1, 64] steps [1, 1]
      : tensor<9x64xf32> -> tensor<1x64xf32>
  %new = tazza.add %old, %terms : tensor<1x64xf32>
  %y = tazza.update_slice %new into %cache offsets [2, 0] steps [1, 1]
      : (tensor<1x64xf32>, tensor<9x64xf32>) -> tensor<9x64xf32>
  return %y : tensor<9x64xf32>
}

// -----

// A loop that may never end runs before anything is written, where it can be abandoned.

// CHECK-LABEL: func.func private @endless.shapes(
//       CHECK:   scf.while
// CHECK-LABEL: func.func @endless(
//   CHECK-NOT:   scf.while
//       CHECK:   memref.store
func.func @endless(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32>
    attributes {tazza.updates = array<i32: 0>} {
  %y = tazza.while_loop carry(%x : tensor<f32>) -> tensor<f32> {
  ^bb0(%now: tensor<f32>):
    %goes_on = tazza.compare <lt> %now, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    tazza.yield %goes_on : tensor<i1>
  } do {
  ^bb0(%now: tensor<f32>):
    %next = tazza.add %now, %now : tensor<f32>
    tazza.yield %next : tensor<f32>
  }
  return %y : tensor<f32>
}
