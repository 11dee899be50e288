// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-check-shapes --tazza-simplify | FileCheck %s

// One carry never changes, another feeds only an output that nothing reads, and so does the sequence.

// CHECK-LABEL: func.func @unused(
//  CHECK-SAME:     %[[X:[^:]+]]: tensor<f32>, %[[Y:[^:]+]]: tensor<f32>
//       CHECK:   tazza.fori_loop %{{.*}} carry(%[[X]] : tensor<f32>) -> tensor<f32> {
//  CHECK-NEXT:   ^bb0(%{{.*}}: index, %[[NOW:[^:]+]]: tensor<f32>):
//  CHECK-NEXT:     %[[NEXT:.*]] = tazza.multiply %[[NOW]], %[[Y]]
//  CHECK-NEXT:     tazza.yield %[[NEXT]] :
func.func @unused(%x: tensor<f32>, %y: tensor<f32>, %terms: tensor<4xf32>) -> tensor<f32> {
  %n = arith.constant 4 : index
  %r:4 = tazza.fori_loop %n carry(%x, %y, %x : tensor<f32>, tensor<f32>, tensor<f32>)
      over(%terms : tensor<4xf32>) -> tensor<f32>, tensor<f32>, tensor<f32>, tensor<4xf32> {
  ^bb0(%i: index, %a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %term: tensor<f32>):
    %product = tazza.multiply %a, %b : tensor<f32>
    %sum = tazza.add %c, %term : tensor<f32>
    tazza.yield %product, %b, %sum, %sum : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
  }
  return %r#0 : tensor<f32>
}

// -----

// A check that leaves the loop passes if there is no step.

// CHECK-LABEL: func.func @invariants(
//       CHECK:   %[[SAME:.*]] = arith.cmpi eq
//       CHECK:   %[[EITHER:.*]] = arith.ori
//       CHECK:   tazza.check %[[EITHER]], <value> "'tazza.add' op has operands
//       CHECK:   tazza.exp
//       CHECK:   tazza.fori_loop
//  CHECK-NEXT:   ^bb0
//  CHECK-NEXT:     tazza.add
//  CHECK-NEXT:     tazza.add
//  CHECK-NEXT:     tazza.multiply
func.func @invariants(%x: tensor<?xf32>, %y: tensor<?xf32>, %z: tensor<f32>, %count: tensor<i64>)
    -> (tensor<?xf32>, tensor<f32>) {
  %n = tazza.to_size %count : tensor<i64>
  %r:2 = tazza.fori_loop %n carry(%x, %z : tensor<?xf32>, tensor<f32>) -> tensor<?xf32>, tensor<f32> {
  ^bb0(%i: index, %a: tensor<?xf32>, %b: tensor<f32>):
    %unsafe = tazza.add %x, %y : tensor<?xf32>
    %next = tazza.add %a, %unsafe : tensor<?xf32>
    %power = tazza.exp %z : tensor<f32>
    %scaled = tazza.multiply %b, %power : tensor<f32>
    tazza.yield %next, %scaled : tensor<?xf32>, tensor<f32>
  }
  return %r#0, %r#1 : tensor<?xf32>, tensor<f32>
}

// -----

// What one branch has checked is not known after it.

// CHECK-LABEL: func.func @scopes(
//       CHECK:   tazza.cond
//       CHECK:     tazza.check {{.*}} "'tazza.add' op
//       CHECK:   } else {
//       CHECK:   tazza.check {{.*}} "'tazza.multiply' op
func.func @scopes(%p: tensor<i1>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %a = tazza.cond %p -> tensor<?xf32> {
    %sum = tazza.add %x, %y : tensor<?xf32>
    tazza.yield %sum : tensor<?xf32>
  } else {
    tazza.yield %x : tensor<?xf32>
  }
  %b = tazza.multiply %a, %y : tensor<?xf32>
  return %b : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @taken(
//  CHECK-NEXT:   tazza.exp
//  CHECK-NEXT:   return
func.func @taken(%x: tensor<4xf32>) -> tensor<4xf32> {
  %no = tazza.constant dense<false> : tensor<i1>
  %y = tazza.cond %no -> tensor<4xf32> {
    tazza.yield %x : tensor<4xf32>
  } else {
    %power = tazza.exp %x : tensor<4xf32>
    tazza.yield %power : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

// Only the argument that is overwritten is worth updating in place, and that in its own order.

// CHECK-LABEL: func.func @updates(
//  CHECK-SAME:     %[[KEPT:[^:]+]]: tensor<4x4xf32>, %[[WRITTEN:[^:]+]]: tensor<4x4xf32>
//       CHECK:   tazza.where %{{.*}}, %{{.*}}, %[[KEPT]]
//       CHECK:   %[[NEW:.*]] = tazza.update_slice %{{.*}} into %[[WRITTEN]] offsets [0, 2]
//  CHECK-NEXT:   return %{{.*}}, %[[NEW]]
func.func @updates(%kept: tensor<4x4xf32>, %written: tensor<4x4xf32>, %row: tensor<1x4xf32>)
    -> (tensor<4x4xf32>, tensor<4x4xf32>) attributes {tazza.updates = array<i32: -1, 1>} {
  %a = tazza.update_slice %row into %kept offsets [2, 0] steps [1, 1]
      : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %turned = tazza.transpose %written by [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %b = tazza.update_slice %row into %turned offsets [2, 0] steps [1, 1]
      : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %back = tazza.transpose %b by [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  return %a, %back : tensor<4x4xf32>, tensor<4x4xf32>
}

// -----

func.func @ragged(%x: tensor<8xf32>) -> tensor<8x?xf32> {
  %n = arith.constant 8 : index
  // expected-error @+1 {{cannot give result 0, whose shape depends on the step}}
  %y = tazza.fori_loop %n -> tensor<8x?xf32> {
  ^bb0(%i: index):
    %start = tazza.slice %x offsets [0] sizes [%i] steps [1] : tensor<8xf32> -> tensor<?xf32>
    tazza.yield %start : tensor<?xf32>
  }
  return %y : tensor<8x?xf32>
}

// -----

// CHECK-LABEL: func.func @multiplies_thin_rows_at_once(
//       CHECK:   %[[ALL:.+]] = tazza.contract %arg0 {{.+}} -> tensor<9x2xf32>
//       CHECK:   tazza.fori_loop {{.+}} over(%[[ALL]] : tensor<9x2xf32>)
//   CHECK-NOT:   tazza.contract
//       CHECK:   return
func.func @multiplies_thin_rows_at_once(%x: tensor<9x4xf32>, %w: tensor<4x2xf32>, %start: tensor<2xf32>)
    -> tensor<2xf32> {
  %n = arith.constant 9 : index
  %y = tazza.fori_loop %n carry(%start : tensor<2xf32>) over(%x : tensor<9x4xf32>) -> tensor<2xf32> {
  ^bb0(%i: index, %state: tensor<2xf32>, %row: tensor<4xf32>):
    %product = tazza.contract %row [1], %w [1, 0] rank 1 : (tensor<4xf32>, tensor<4x2xf32>) -> tensor<2xf32>
    %next = tazza.multiply %state, %product : tensor<2xf32>
    tazza.yield %next : tensor<2xf32>
  }
  return %y : tensor<2xf32>
}
