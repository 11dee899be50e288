// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-autodiff

func.func @f(%x: tensor<f16>) -> tensor<bf16> {
  // expected-error @below {{'tazza.bitcast' op has no derivative}}
  %y = tazza.bitcast %x to bf16 : (tensor<f16>) -> tensor<bf16>
  return %y : tensor<bf16>
}
func.func private @df(tensor<f16>) -> tensor<f16> attributes {tazza.grad = @f}

// -----

// expected-error @below {{needs tazza.grad to name a function, not @f}}
func.func private @df(tensor<f32>) -> tensor<f32> attributes {tazza.grad = @f}

// -----

func.func @f(%x: tensor<f32>, %n: tensor<i32>) -> tensor<f32> {
  return %x : tensor<f32>
}
// expected-error @below {{needs tazza.wrt to list float arguments of @f, each once, but it has 1}}
func.func private @df(tensor<f32>, tensor<i32>) -> tensor<i32> attributes {tazza.grad = @f, tazza.wrt = [1]}

// -----

func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
// expected-error @below {{needs @f to return one float of rank 0, not (tensor<2xf32>); use tazza.vjp}}
func.func private @df(tensor<2xf32>) -> tensor<2xf32> attributes {tazza.grad = @f}

// -----

func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
// expected-error @below {{needs the type (tensor<2xf32>, tensor<2xf32>) -> (tensor<2xf32>), with or without the results of @f first}}
func.func private @df(tensor<2xf32>) -> tensor<2xf32> attributes {tazza.jvp = @f}

// -----

// expected-error @below {{can be only one kind of derivative, and only if it has no body}}
func.func private @df() attributes {tazza.jvp = @df, tazza.vjp = @df}

// -----

// expected-error @below {{is recursive}}
func.func private @df(tensor<f32>) -> tensor<f32> attributes {tazza.grad = @df}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @below {{needs variable #0 to come from a 'tazza.variable'}}
  %d = tazza.vjp(%x : tensor<f32>) wrt(%x : tensor<f32>) times(%x : tensor<f32>) -> (tensor<f32>)
  return
}

// -----

func.func @f(%x: tensor<f32>, %seed: tensor<2xf32>) {
  %v = tazza.variable %x : tensor<f32>
  // expected-error @below {{needs a tangent of shape [], not [2]}}
  %d = tazza.jvp(%v : tensor<f32>) wrt(%v : tensor<f32>) times(%seed : tensor<2xf32>) -> (tensor<f32>)
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  %v = tazza.variable %x : tensor<f32>
  // expected-error @below {{needs 1 cotangents, not 2}}
  %d = tazza.vjp(%v : tensor<f32>) wrt(%v : tensor<f32>) times(%x, %x : tensor<f32>, tensor<f32>) -> (tensor<f32>)
  return
}

// -----

func.func @f(%terms: tensor<2x3xf64>, %indices: tensor<3xi64>, %n: index) {
  // expected-error @below {{needs terms of rank 3 and an index for each along axis 1, not shapes [2, 3] and [3]}}
  %y = tazza.scatter_add %terms, %indices, %n : (tensor<2x3xf64>, tensor<3xi64>, index) -> tensor<2x?xf64>
  return
}
