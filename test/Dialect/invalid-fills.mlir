// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%p: tensor<2xf32>, %s: tensor<ui64>) {
  // expected-error @below {{has a parameter of shape [2], but a result of [3]}}
  %y = tazza.bernoulli_fill [3] %p, %s, %s, %s : (tensor<2xf32>, tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<3xi1>
  return
}

// -----

func.func @f(%p: tensor<f32>, %q: tensor<3xf32>, %s: tensor<ui64>) {
  // expected-error @below {{has a parameter of shape [], but a result of [3]}}
  %y = tazza.gaussian_fill [3] %p, %q, %s, %s, %s : (tensor<f32>, tensor<3xf32>, tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%p: tensor<f32>, %s: tensor<ui64>) {
  // expected-error @below {{cannot draw a result of shape [3] from logits of shape []}}
  %y = tazza.categorical_fill [3] %p, %s, %s, %s : (tensor<f32>, tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<3xi64>
  return
}

// -----

func.func @f(%p: tensor<2x5xf32>, %s: tensor<ui64>) {
  // expected-error @below {{cannot draw a result of shape [3] from logits of shape [2, 5]}}
  %y = tazza.categorical_fill [3] %p, %s, %s, %s : (tensor<2x5xf32>, tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<3xi64>
  return
}

// -----

func.func @f(%p: tensor<0xf32>, %s: tensor<ui64>) {
  // expected-error @below {{needs at least one category}}
  %y = tazza.categorical_fill [3] %p, %s, %s, %s : (tensor<0xf32>, tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<3xi64>
  return
}

// -----

func.func @f(%s: tensor<ui64>) {
  // expected-error @below {{needs an axis to shuffle}}
  %y = tazza.permutation_fill [] %s, %s, %s : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<i64>
  return
}
