// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x2x2x2x2x2xf32>) {
  // expected-error @below {{needs a window of 1 to 3 axes, not [1, 1, 1, 1]}}
  %y = tazza.max_pool %x {window = array<i64: 1, 1, 1, 1>} : (tensor<1x2x2x2x2x2xf32>) -> tensor<1x2x2x2x2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<4x4xf32>) {
  // expected-error @below {{cannot slide a window of [2, 2] over an NHWC input of shape [4, 4]}}
  %y = tazza.max_pool %x {window = array<i64: 2, 2>, order = "NHWC"} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x4xf32>) {
  // expected-error @below {{takes either 'same' or 'low' and 'high'}}
  %y = tazza.max_pool %x {window = array<i64: 2>, same, low = array<i64: 1>} : (tensor<1x1x4xf32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x4xf32>) {
  // expected-error @below {{needs dilations for each of 1 axes, not [1, 1]}}
  %y = tazza.max_pool %x {window = array<i64: 2>, dilations = array<i64: 1, 1>} : (tensor<1x1x4xf32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x4xf32>) {
  // expected-error @below {{needs window sizes from 1 to 2^31 - 1, not [0]}}
  %y = tazza.max_pool %x {window = array<i64: 0>} : (tensor<1x1x4xf32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x4xf32>) {
  // expected-error @below {{needs padding from 0 to 2^31 - 1, not [-1]}}
  %y = tazza.avg_pool %x {window = array<i64: 2>, high = array<i64: -1>} : (tensor<1x1x4xf32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x?xf32>) {
  // expected-error @below {{has a window that spans 4294967297 elements, but the limit is 2^31 - 1}}
  %y = tazza.max_pool %x {window = array<i64: 65537>, dilations = array<i64: 65536>} : (tensor<1x1x?xf32>) -> tensor<1x1x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x?xf32>) {
  // expected-error @below {{needs padding below the 2 elements that its window spans, not 2 and 0}}
  %y = tazza.max_pool %x {window = array<i64: 2>, low = array<i64: 2>} : (tensor<1x1x?xf32>) -> tensor<1x1x?xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x0xf32>) {
  // expected-error @below {{cannot pool axis 2 of shape [1, 1, 0]: it is empty}}
  %y = tazza.max_pool %x {window = array<i64: 2>, same} : (tensor<1x1x0xf32>) -> tensor<1x1x0xf32>
  return
}

// -----

func.func @f(%x: tensor<?x1x4xf32>) {
  // expected-error @below {{has a window that spans 6 elements on axis 2, which has size 4 and padding 1 and 0}}
  %y = tazza.avg_pool %x {window = array<i64: 6>, low = array<i64: 1>} : (tensor<?x1x4xf32>) -> tensor<?x1x4xf32>
  return
}
