// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @too_many(%x: tensor<4xf32>) {
  %five = arith.constant 5 : index
  // expected-error @+1 {{cannot take 5 of 4 elements}}
  %y:2 = tazza.top_k %x, %five {axis = 0}
      : (tensor<4xf32>, index) -> (tensor<?xf32>, tensor<?xi64>)
  return
}

// -----

func.func @scalar(%x: tensor<f32>) {
  // expected-error @+1 {{needs an input of rank 1 or more}}
  %y:2 = tazza.order %x : tensor<f32> -> tensor<f32>, tensor<i64>
  return
}

// -----

func.func @too_long(%x: tensor<4294967297xf32>) {
  // expected-error @+1 {{sorts at most 2^32 elements of 32 bits or fewer, not 4294967297}}
  %y:2 = tazza.order %x
      : tensor<4294967297xf32> -> tensor<4294967297xf32>, tensor<4294967297xi64>
  return
}

// -----

func.func @one_rank(%x: tensor<4xf32>, %rank: tensor<i64>) {
  // expected-error @+1 {{needs a vector of ranks}}
  %y:2 = tazza.kth_value %x, %rank {axis = 0}
      : (tensor<4xf32>, tensor<i64>) -> (tensor<f32>, tensor<i64>)
  return
}

// -----

func.func @other_rows(%sorted: tensor<2x4xf32>, %x: tensor<3x5xf32>) {
  // expected-error @+1 {{cannot search rows of shape}}
  %y = tazza.searchsorted %sorted, %x
      : (tensor<2x4xf32>, tensor<3x5xf32>) -> tensor<3x5xi64>
  return
}

// -----

func.func @two_axes(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{takes a running max along one axis, not 2}}
  %y = tazza.scan %x along [0, 1] by <max> : tensor<2x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @longer_output(%x: memref<2x4xf32>, %y: memref<2x5xf32>) {
  // expected-error @+1 {{whose rows are the first parts of its input's}}
  tazza.sort_kernel ins(%x : memref<2x4xf32>) outs(%y : memref<2x5xf32>)
  return
}
