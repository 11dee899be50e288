// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-autodiff | FileCheck %s

// What the rows share gets no axis, and a product stays one.
// CHECK-LABEL: func.func @product(
// CHECK-SAME: %[[X:.*]]: tensor<?x3xf32>, %[[W:.*]]: tensor<3x4xf32>
// CHECK: %[[POWERS:.*]] = tazza.exp %[[W]] : tensor<3x4xf32>
// CHECK: %[[Y:.*]] = tazza.contract %[[X]] [0, 2], %[[POWERS]] [2, 1] rank 2
// CHECK: tazza.norm %[[Y]] {axes = array<i64: 1>}
func.func @product(%x: tensor<?x3xf32>, %w: tensor<3x4xf32>) -> tensor<?xf32> {
  %zero = arith.constant 0 : index
  %n = tensor.dim %x, %zero : tensor<?x3xf32>
  %y = tazza.vmap %n over(%x : tensor<?x3xf32>) -> tensor<?xf32> {
  ^bb0(%number: tensor<i64>, %row: tensor<3xf32>):
    %powers = tazza.exp %w : tensor<3x4xf32>
    %line = tazza.contract %row [1], %powers [1, 0] rank 1
        : (tensor<3xf32>, tensor<3x4xf32>) -> tensor<4xf32>
    %length = tazza.norm %line {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<f32>
    tazza.yield %length : tensor<f32>
  }
  return %y : tensor<?xf32>
}

// -----

// A row's offset is checked as a tensor, and its slice is a gather.
// CHECK-LABEL: func.func @window(
// CHECK-NOT: tazza.fori_loop
// CHECK: tazza.gather {{.*}} -> tensor<5x2xf32>
// CHECK: tazza.check {{.*}} <index> "'tazza.slice' op cannot take 2 elements
func.func @window(%x: tensor<9xf32>) -> tensor<5x2xf32> {
  %n = arith.constant 5 : index
  %y = tazza.vmap %n -> tensor<5x2xf32> {
  ^bb0(%number: tensor<i64>):
    %i = tazza.to_size %number : tensor<i64>
    %pair = tazza.slice %x offsets [%i] sizes [2] steps [3] : tensor<9xf32> -> tensor<2xf32>
    tazza.yield %pair : tensor<2xf32>
  }
  return %y : tensor<5x2xf32>
}

// -----

// Only the ops on a tensor whose size is the row's own take a loop.
// CHECK-LABEL: func.func @uneven(
// CHECK: %[[SUMS:.*]] = tazza.fori_loop
// CHECK:   tazza.iota
// CHECK:   tazza.reduce <sum>
// CHECK:   tazza.yield
// CHECK: tazza.negative %[[SUMS]] : tensor<5xi64>
func.func @uneven() -> tensor<5xi64> {
  %n = arith.constant 5 : index
  %y = tazza.vmap %n -> tensor<5xi64> {
  ^bb0(%number: tensor<i64>):
    %i = tazza.to_size %number : tensor<i64>
    %range = tazza.iota [%i] : tensor<?xi64>
    %sum = tazza.reduce <sum> %range along [0] : tensor<?xi64> -> tensor<i64>
    %negated = tazza.negative %sum : tensor<i64>
    tazza.yield %negated : tensor<i64>
  }
  return %y : tensor<5xi64>
}

// -----

// A carry that never meets a row stays shared.
// CHECK-LABEL: func.func @carries(
// CHECK: tazza.fori_loop {{.*}} -> tensor<f32>, tensor<5xf32>
func.func @carries(%x: tensor<5xf32>, %start: tensor<f32>) -> tensor<5xf32> {
  %n = arith.constant 5 : index
  %y = tazza.vmap %n over(%x : tensor<5xf32>) -> tensor<5xf32> {
  ^bb0(%number: tensor<i64>, %row: tensor<f32>):
    %last:2 = tazza.fori_loop %n carry(%start, %start : tensor<f32>, tensor<f32>)
        -> tensor<f32>, tensor<f32> {
    ^bb0(%i: index, %weight: tensor<f32>, %sum: tensor<f32>):
      %doubled = tazza.add %weight, %weight : tensor<f32>
      %term = tazza.multiply %weight, %row : tensor<f32>
      %next = tazza.add %sum, %term : tensor<f32>
      tazza.yield %doubled, %next : tensor<f32>, tensor<f32>
    }
    tazza.yield %last#1 : tensor<f32>
  }
  return %y : tensor<5xf32>
}

// -----

func.func @ragged() -> tensor<5x?xi64> {
  %n = arith.constant 5 : index
  // expected-error @+1 {{cannot stack result 0, since the size of its axis 0 depends on the row}}
  %y = tazza.vmap %n -> tensor<5x?xi64> {
  ^bb0(%number: tensor<i64>):
    %i = tazza.to_size %number : tensor<i64>
    %range = tazza.iota [%i] : tensor<?xi64>
    tazza.yield %range : tensor<?xi64>
  }
  return %y : tensor<5x?xi64>
}
