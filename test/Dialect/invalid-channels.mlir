// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>) {
  // expected-error @below {{needs an input of rank 2 or more, not rank 1: shape [3]}}
  %y = tazza.affine_channel %a, %b, %c : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>, %c: tensor<3xf32>) {
  // expected-error @below {{needs a scale of rank 1, not rank 2: shape [2, 3]}}
  %y = tazza.affine_channel %a, %b, %c : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x3xf32>, %b: tensor<3xf32>, %c: tensor<4xf32>) {
  // expected-error @below {{has 3 channels in its NHWC input of shape [?, 5, 3], but 4 in bias}}
  %y = tazza.affine_channel %a, %b, %c {order = "NHWC"} : (tensor<?x5x3xf32>, tensor<3xf32>, tensor<4xf32>) -> tensor<?x5x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf64>) {
  // expected-error @below {{has operands of element types f32 and f64}}
  %y = tazza.affine_channel %a, %b, %c : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf64>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xi32>, %b: tensor<3xf32>, %c: tensor<3xf32>) {
  // expected-error @below {{operand #0 must be a tensor of floats}}
  %y = tazza.affine_channel %a, %b, %c : (tensor<2x3xi32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>) {
  // expected-error @below {{one of NCHW, NHWC}}
  %y = tazza.affine_channel %a, %b, %c {order = "CHWN"} : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>, %d: tensor<4x3xf32>) {
  // expected-error @below {{has an input of shape [2, 3], but dy of shape [4, 3]}}
  %y:2 = tazza.channel_backprop_stats %a, %b, %c, %d : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<4x3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<4x3xf32>) {
  // expected-error @below {{has an input of shape [2, 3], but x of shape [4, 3]}}
  %y:3 = tazza.affine_channel_gradient %a, %b, %c : (tensor<2x3xf32>, tensor<3xf32>, tensor<4x3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>, %d: tensor<3xf32>) {
  // expected-error @below {{needs both mean and var, or neither}}
  %y:3 = tazza.batch_norm %a, %b, %c, %d : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>) {
  // expected-error @below {{needs an epsilon of 0 or more, not -1.0}}
  %y:3 = tazza.batch_norm %a, %b, %c {epsilon = -1.0} : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @f(%a: tensor<2x6xui8>) {
  // expected-error @below {{cannot split 6 channels into 0 groups}}
  %y = tazza.channel_shuffle %a {groups = 0} : (tensor<2x6xui8>) -> tensor<2x6xui8>
  return
}

// -----

func.func @f(%a: tensor<2x6xui8>) {
  // expected-error @below {{cannot split 6 channels into 4 groups}}
  %y = tazza.channel_shuffle %a {groups = 4} : (tensor<2x6xui8>) -> tensor<2x6xui8>
  return
}

// -----

func.func @f(%a: tensor<2x6xui8>) {
  // expected-error @below {{cannot split 6 channels into 7 groups}}
  %y = tazza.channel_shuffle %a {groups = 7} : (tensor<2x6xui8>) -> tensor<2x6xui8>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{needs an input of rank 2 or more, not rank 1: shape [3]}}
  %y = tazza.integral_image %a : (tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{has axis -3, out of range for rank 2}}
  %y = tazza.integral_image %a {axes = [0, -3]} : (tensor<2x3xf32>) -> tensor<3x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{needs two different axes, not [1, -1]}}
  %y = tazza.integral_image %a {axes = [1, -1]} : (tensor<2x3xf32>) -> tensor<3x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @below {{needs a dy of shape [3, 4] for an input of shape [2, 3], not [2, 3]}}
  %y = tazza.caffe2_integral_image_gradient %a, %b : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @misspelled(%x: tensor<2x3xf32>, %p: tensor<3xf32>) {
  // expected-error @below {{has no attribute 'ordr'; it takes order}}
  %y = tazza.affine_channel %x, %p, %p {ordr = "NHWC"} : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}
