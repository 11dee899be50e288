// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @branches(%p: tensor<i1>, %x: tensor<4xf32>, %y: tensor<5xf32>) {
  // expected-error @+1 {{has branches that differ in result 0: [4] and [5]}}
  %r = tazza.cond %p -> tensor<4xf32> {
    tazza.yield %x : tensor<4xf32>
  } else {
    tazza.yield %y : tensor<5xf32>
  }
  return
}

// -----

func.func @carry(%n: index, %x: tensor<4xf32>, %y: tensor<4xf64>) {
  // expected-error @+1 {{has a body that changes carry 0 from f32 to f64}}
  %r = tazza.fori_loop %n carry(%x : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%i: index, %now: tensor<4xf32>):
    tazza.yield %y : tensor<4xf64>
  }
  return
}

// -----

func.func @rows(%x: tensor<4xf32>) {
  %n = arith.constant 3 : index
  // expected-error @+1 {{needs 3 rows, not shape [4]}}
  tazza.fori_loop %n over(%x : tensor<4xf32>) {
  ^bb0(%i: index, %row: tensor<f32>):
    tazza.yield
  }
  return
}

// -----

func.func @arguments(%n: index) {
  // expected-error @+1 {{needs a body that takes 1 arguments, not 0}}
  tazza.fori_loop %n {
    tazza.yield
  }
  return
}

// -----

func.func @condition(%x: tensor<f32>) {
  // expected-error @+1 {{needs a condition that yields one tensor<i1>}}
  tazza.while_loop {
    tazza.yield %x : tensor<f32>
  } do {
    tazza.yield
  }
  return
}

// -----

func.func @update(%x: tensor<4xf32>, %part: tensor<2xf32>) {
  // expected-error @+1 {{cannot take 2 elements from index 3 in steps of 1 on axis 0, which has size 4}}
  %y = tazza.update_slice %part into %x offsets [3] steps [1]
      : (tensor<2xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
