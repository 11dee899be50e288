// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x6xf32>, %w: tensor<2xf32>) {
  // expected-error @below {{needs bias of shape [6] for an input of shape [2, 6], not [2]}}
  %y:3 = tazza.layer_norm %x bias %w {axes = array<i64: 1>} : (tensor<2x6xf32>, tensor<2xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @f(%x: tensor<2x6xf32>) {
  // expected-error @below {{has axis 2, out of range for rank 2}}
  %y:3 = tazza.layer_norm %x {axes = array<i64: 2>} : (tensor<2x6xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %w: tensor<6xf64>) {
  // expected-error @below {{has operands of element types f32 and f64}}
  %y = tazza.rms_norm %x, %w {axes = array<i64: 1>} : (tensor<2x6xf32>, tensor<6xf64>) -> tensor<2x6xf32>
  return
}

// -----

func.func @f(%x: tensor<2x6xf32>) {
  // expected-error @below {{needs an epsilon of 0 or more}}
  %y = tazza.rms_norm %x {axes = array<i64: 1>, epsilon = -1.0} : (tensor<2x6xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @f(%x: tensor<2x6xf32>) {
  // expected-error @below {{cannot split 6 channels into 4 groups}}
  %y:3 = tazza.group_norm %x {groups = 4} : (tensor<2x6xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @f(%x: tensor<6xf32>) {
  // expected-error @below {{needs an input of rank 2 to 15, not rank 1: shape [6]}}
  %y:3 = tazza.group_norm %x {groups = 2} : (tensor<6xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @f(%x: tensor<2x6xf32>, %s: tensor<2x2xf32>) {
  // expected-error @below {{needs mean of shape [2, 3] for an input of shape [2, 6], not [2, 2]}}
  %y:3 = tazza.group_norm_gradient %x, %x, %s, %s {groups = 3} : (tensor<2x6xf32>, tensor<2x6xf32>, tensor<2x2xf32>, tensor<2x2xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}
