// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-autodiff | FileCheck %s

!S = tensor<f32>
func.func private @f(%x: !S, %count: tensor<i64>) -> !S {
  %n = tazza.to_size %count : tensor<i64>
  %y = tazza.fori_loop %n carry(%x : !S) -> !S {
  ^bb0(%i: index, %now: !S):
    %next = tazza.sin %now : !S
    tazza.yield %next : !S
  }
  return %y : !S
}

// CHECK-LABEL: func.func @saves_the_carry(
//       CHECK:   %[[FORWARD:.+]]:2 = tazza.fori_loop
//       CHECK:   ^bb0(%{{.+}}: index, %[[NOW:.+]]: tensor<f32>):
//       CHECK:     tazza.yield %{{.+}}, %[[NOW]]
//       CHECK:   tazza.fori_loop %{{.+}} reverse {{.+}} over(%[[FORWARD]]#1 :
//       CHECK:     tazza.cos
func.func private @saves_the_carry(!S, tensor<i64>) -> !S attributes {tazza.grad = @f}

// CHECK-LABEL: func.func @takes_tangents_along(
//       CHECK:   %[[BOTH:.+]]:2 = tazza.fori_loop %{{.+}} carry(%arg0, %arg2 :
//   CHECK-NOT:   tazza.fori_loop
//       CHECK:   return %[[BOTH]]#0, %[[BOTH]]#1
func.func private @takes_tangents_along(!S, tensor<i64>, !S) -> (!S, !S) attributes {tazza.jvp = @f}

// -----

!Row = tensor<1x4xf32>
!Rows = tensor<9x4xf32>
func.func private @f(%x: !Rows, %start: !Row) -> !Row {
  %n = arith.constant 9 : index
  %y = tazza.fori_loop %n carry(%start : !Row) -> !Row {
  ^bb0(%i: index, %sum: !Row):
    %row = tazza.slice %x offsets [%i, 0] sizes [1, 4] steps [1, 1] : !Rows -> !Row
    %next = tazza.add %sum, %row : !Row
    tazza.yield %next : !Row
  }
  return %y : !Row
}

// CHECK-LABEL: func.func @adds_a_row_in_place(
//       CHECK:   ^bb0(%[[I:.+]]: index, %[[DY:.+]]: tensor<1x4xf32>, %[[DX:.+]]: tensor<9x4xf32>):
//  CHECK-NEXT:     %[[OLD:.+]] = tazza.slice %[[DX]] offsets [%[[I]], 0]
//  CHECK-NEXT:     %[[NEW:.+]] = tazza.add %[[OLD]], %[[DY]]
//  CHECK-NEXT:     tazza.update_slice %[[NEW]] into %[[DX]] offsets [%[[I]], 0]
func.func private @adds_a_row_in_place(!Rows, !Row, !Row) -> !Rows
    attributes {tazza.vjp = @f, tazza.wrt = [0]}

// -----

!V = tensor<4xf32>
!W = tensor<4x4xf32>
func.func private @f(%x: !V, %w: !W) -> !V {
  %n = arith.constant 9 : index
  %y = tazza.fori_loop %n carry(%x : !V) -> !V {
  ^bb0(%i: index, %now: !V):
    %product = tazza.contract %now [1], %w [1, 0] rank 1 : (!V, !W) -> !V
    %next = tazza.sin %product : !V
    tazza.yield %next : !V
  }
  return %y : !V
}

// CHECK-LABEL: func.func @multiplies_after_the_loop(
//       CHECK:   tazza.fori_loop %{{.+}} reverse
//       CHECK:     tazza.contract {{.+}} -> tensor<4xf32>
//   CHECK-NOT:     tazza.contract
//       CHECK:     tazza.yield
//       CHECK:   %[[DW:.+]] = tazza.contract {{.+}} (tensor<9x4xf32>, tensor<9x4xf32>) -> tensor<4x4xf32>
//       CHECK:   return %[[DW]]
func.func private @multiplies_after_the_loop(!V, !W, !V) -> !W attributes {tazza.vjp = @f, tazza.wrt = [1]}

// -----

!S = tensor<f32>
func.func private @f(%x: !S) -> !S {
  %y = tazza.checkpoint -> !S {
    %power = tazza.exp %x : !S
    %sine = tazza.sin %power : !S
    tazza.yield %sine : !S
  }
  return %y : !S
}

// CHECK-LABEL: func.func @recomputes(
//   CHECK-NOT:   tazza.checkpoint
//       CHECK:   tazza.exp %arg0
//       CHECK:   %[[HELD:.+]]:2 = tazza.barrier %arg0,
//       CHECK:   tazza.exp %[[HELD]]#0
//       CHECK:   tazza.barrier
func.func private @recomputes(!S) -> (!S, !S) attributes {tazza.grad = @f}

// -----

!S = tensor<f32>
func.func private @f(%x: !S, %slope: !S) -> !S {
  %v = tazza.variable %x : !S
  %rounded = tazza.floor %v : !S
  %y = tazza.custom_jvp(%rounded : !S) wrt(%v : !S) -> (!S) {
  ^bb0(%dx: !S):
    %dy = tazza.multiply %dx, %slope : !S
    tazza.yield %dy : !S
  }
  return %y : !S
}

// CHECK-LABEL: func.func @transposes_a_rule(
//  CHECK-NEXT:   %[[DX:.+]] = tazza.multiply %arg2, %arg1
//  CHECK-NEXT:   return %[[DX]]
func.func private @transposes_a_rule(!S, !S, !S) -> !S attributes {tazza.vjp = @f, tazza.wrt = [0]}

// -----

!S = tensor<f32>
func.func private @f(%x: !S, %limit: !S) -> !S {
  // expected-error @below {{'tazza.while_loop' op has no derivative in reverse mode}}
  %y = tazza.while_loop carry(%x : !S) -> !S {
  ^bb0(%now: !S):
    %goes_on = tazza.compare <lt> %now, %limit : (!S, !S) -> tensor<i1>
    tazza.yield %goes_on : tensor<i1>
  } do {
  ^bb0(%now: !S):
    %next = tazza.add %now, %now : !S
    tazza.yield %next : !S
  }
  return %y : !S
}
func.func private @df(!S, !S) -> (!S, !S) attributes {tazza.grad = @f}

// -----

!S = tensor<f32>
func.func @f(%x: !S) -> !S {
  %v = tazza.variable %x : !S
  %dx = tazza.checkpoint -> !S {
    %y = tazza.exp %v : !S
    // expected-error @below {{'tazza.vjp' op needs its variables and outputs in one block}}
    %slope = tazza.vjp(%y : !S) wrt(%v : !S) times(%x : !S) -> (!S)
    tazza.yield %slope : !S
  }
  return %dx : !S
}

// -----

!S = tensor<f32>
func.func @f(%x: !S) -> !S {
  %y = tazza.checkpoint -> !S {
    // expected-error @below {{'tazza.custom_vjp' op needs inputs that are made in its own block}}
    %same = tazza.custom_vjp(%x : !S) wrt(%x : !S) -> (!S) {
    ^bb0(%dy: !S):
      tazza.yield %dy : !S
    }
    tazza.yield %same : !S
  }
  return %y : !S
}
