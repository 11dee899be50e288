// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @below {{needs a different label from 0 to 31 for each axis of shape [2, 3], not [0, 0]}}
  %y = tazza.contract %a [0, 0], %b [2, 1] rank 2 : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @below {{for each axis of shape [3, 4], not [2]}}
  %y = tazza.contract %a [0, 2], %b [2] rank 2 : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @below {{has 3 labels for a result of rank 4}}
  %y = tazza.contract %a [0, 2], %b [2, 1] rank 4 : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @below {{needs label 2 in both of [0, 2] and [3, 1]}}
  %y = tazza.contract %a [0, 2], %b [3, 1] rank 2 : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @below {{needs label 1 in one of [0, 3] and [3, 2]}}
  %y = tazza.contract %a [0, 3], %b [3, 2] rank 3 : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @below {{cannot multiply shapes [2, 3] and [3, 4]: axis 1 of the first has size 3, and axis 1 of the second 4}}
  %y = tazza.contract %a [0, 2], %b [1, 2] rank 2 : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>, %m: tensor<3x4xi1>) {
  // expected-error @below {{[2, 3] and [3, 4]}}
  %y = tazza.contract %a [0, 2], %b [2, 1] mask %m rank 2 : (tensor<2x3xf32>, tensor<3x4xf32>, tensor<3x4xi1>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{cannot fit 4 windows of 3 elements, with stride 2 and dilation 1, on axis 0, which has size 8}}
  %y = tazza.windows %x along [0] counts [4] window [3] strides [2] dilations [1] : tensor<8xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{needs strides and dilations from 1 to 2^31 - 1, not [0] and [1]}}
  %y = tazza.windows %x along [0] counts [4] window [3] strides [0] dilations [1] : tensor<8xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{needs one of each size, stride and dilation for each of axes [0]}}
  %y = tazza.windows %x along [0] counts [4] window [3, 1] strides [1] dilations [1] : tensor<8xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{cannot take shape [8] for windows along axes [0]}}
  %y = tazza.overlap_add %x along [0] to [9] strides [1] dilations [1] : tensor<8xf32> -> tensor<9xf32>
  return
}

// -----

func.func @f(%x: tensor<4x3xf32>) {
  // expected-error @below {{cannot fit 4 windows of 3 elements, with stride 1 and dilation 3, on axis 0, which has size 9}}
  %y = tazza.overlap_add %x along [0] to [9] strides [1] dilations [3] : tensor<4x3xf32> -> tensor<9xf32>
  return
}

// -----

func.func @f(%x: tensor<2x16xf32>) {
  // expected-error @below {{cannot take 33 elements from 2 panels of 16}}
  %y = tazza.join_panels %x along 0 size 33 : tensor<2x16xf32> -> tensor<33xf32>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @below {{needs an input with an axis}}
  %y = tazza.join_panels %x along 0 size 1 : tensor<f32> -> tensor<1xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x7xf32>, %w: tensor<4x4x3xf32>) {
  // expected-error @below {{takes no other padding with 'same'}}
  %y = tazza.conv %x, %w {same, low = array<i64: 1>} : (tensor<1x4x7xf32>, tensor<4x4x3xf32>) -> tensor<1x4x5xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x7xf32>, %w: tensor<4x4x3xf32>) {
  // expected-error @below {{cannot divide 4 input and 4 output channels into 3 groups}}
  %y = tazza.conv %x, %w {groups = 3} : (tensor<1x4x7xf32>, tensor<4x4x3xf32>) -> tensor<1x4x5xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x7xf32>, %w: tensor<4x4x3xf32>) {
  // expected-error @below {{has a window that spans 9 elements, on an axis of size 7 with padding 1 and 0}}
  %y = tazza.conv %x, %w {dilations = array<i64: 4>, low = array<i64: 1>} : (tensor<1x4x7xf32>, tensor<4x4x3xf32>) -> tensor<1x4x5xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x7xf32>, %w: tensor<4x4x3xf32>) {
  // expected-error @below {{needs output padding below the stride of 2 or the dilation of 1, not 2}}
  %y = tazza.conv_transpose %x, %w {strides = array<i64: 2>, output_padding = array<i64: 2>} : (tensor<1x4x7xf32>, tensor<4x4x3xf32>) -> tensor<1x4x5xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %y: memref<2x4xf32>) {
  // expected-error @below {{needs exactly one 'tazza.product_sum' in its body}}
  tazza.contract_kernel along [2]
      maps [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%y : memref<2x4xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    linalg.yield %lhs : f32
  }
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %y: memref<2x4xf32>) {
  // expected-error @below {{needs an epilogue that does not move along its axes}}
  tazza.contract_kernel along [2]
      maps [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%y : memref<2x4xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    %more = arith.addf %sum, %lhs : f32
    linalg.yield %more : f32
  }
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %y: memref<2x4xf32>) {
  // expected-error @below {{needs an epilogue that does not move along its axes}}
  tazza.contract_kernel along [1]
      maps [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%y : memref<2x4xf32>) {
  ^bb0(%lhs: f32, %rhs: f32, %out: f32):
    %sum = tazza.product_sum %lhs, %rhs : f32
    linalg.yield %sum : f32
  }
  return
}
