// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<0xf32>) {
  // expected-error @below {{cannot search axis 0 of shape [0]: it is empty}}
  %y = tazza.argmax %a {axis = 0} : (tensor<0xf32>) -> tensor<i64>
  return
}

// -----

func.func @f(%a: tensor<0xf32>) {
  // expected-error @below {{cannot extend axis 0 of shape [0]: it is empty}}
  %y = tazza.pad_border %a {mode = "edge", low = array<i64: 1>, high = array<i64: 0>} : (tensor<0xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{needs a precision from 2 to 8 bits, not 9}}
  %y:2 = tazza.choose_qparams %a {precision = 9} : (tensor<3xf32>) -> (tensor<f32>, tensor<i32>)
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<i32>) {
  // expected-error @below {{needs a scale of shape [] for an input of shape [2, 3] and no axis, not [3]}}
  %y = tazza.quantize %a, %b, %c : (tensor<2x3xf32>, tensor<3xf32>, tensor<i32>) -> tensor<2x3xui8>
  return
}

// -----

func.func @f(%a: tensor<2x3xi8>, %b: tensor<3xf32>, %c: tensor<2xi32>) {
  // expected-error @below {{needs a zero_point of shape [3] for an input of shape [2, 3] and that axis, not [2]}}
  %y = tazza.dequantize %a, %b, %c {axis = -1} : (tensor<2x3xi8>, tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xi32>) {
  // expected-error @below {{needs lengths of rank 1, not shape [2, 3]}}
  %y = tazza.lengths_range_fill %a {dtype = i32} : (tensor<2x3xi32>) -> tensor<?xi32>
  return
}

// -----

func.func @f(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<2xui64>, %d: tensor<ui64>, %e: tensor<ui64>) {
  // expected-error @below {{needs a seed of rank 0, not shape [2]}}
  %y = tazza.uniform_fill [3] %a, %b, %c, %d, %e : (tensor<f32>, tensor<f32>, tensor<2xui64>, tensor<ui64>, tensor<ui64>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<ui64>, %b: tensor<ui64>, %c: tensor<ui64>) {
  // expected-error @below {{needs a fan, or a rank of 2 or more, not 1}}
  %y = tazza.msra_fill [3] %a, %b, %c {dtype = f32} : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<3xf32>
  return
}

// -----

func.func @derivative_arity(%x: tensor<4xf32>) {
  // expected-error @+1 {{of hypot needs 2 operands and orders, not 1 and 1}}
  %y = tazza.derivative %x {function = "hypot", orders = array<i64: 1>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @derivative_order(%x: tensor<4xf32>) {
  // expected-error @+1 {{of tanh has order -1, but the limits are 0 and 32}}
  %y = tazza.derivative %x {function = "tanh", orders = array<i64: -1>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @no_derivative(%x: tensor<4xf32>) {
  // expected-error @+1 {{of tanh needs an order above 0}}
  %y = tazza.derivative %x {function = "tanh", orders = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @standardize_epsilon(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs an epsilon of 0 or more}}
  %y:3 = tazza.standardize %x {axes = array<i64: 0>, epsilon = -1.0} : (tensor<4xf32>) -> (tensor<4xf32>, tensor<f32>, tensor<f32>)
  return
}

// -----

func.func @f(%i: tensor<4xi32>) {
  // expected-error @below {{needs one size, not [2, 3]}}
  %y = tazza.one_hot %i of [2, 3] {axis = 1, dtype = f32} : (tensor<4xi32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @f(%i: tensor<4xi32>) {
  // expected-error @below {{has axis 2, out of range for rank 2}}
  %y = tazza.one_hot %i of [2] {axis = 2, dtype = f32} : (tensor<4xi32>) -> tensor<4x2xf32>
  return
}
