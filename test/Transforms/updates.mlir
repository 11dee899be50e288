// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-prepare

// expected-error @below {{with an entry for each of 1 results}}
func.func @too_many(%x: tensor<2xf32>) -> tensor<2xf32>
    attributes {tazza.updates = array<i32: 0, -1>} {
  return %x : tensor<2xf32>
}

// -----

// expected-error @below {{cannot update argument 1 with result 0: there are 1 arguments}}
func.func @beyond(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tazza.updates = array<i32: 1>} {
  return %x : tensor<2xf32>
}

// -----

// expected-error @below {{their types are 'tensor<?xf32>' and 'tensor<2xf32>'}}
func.func @other_type(%x: tensor<?xf32>, %y: tensor<2xf32>) -> tensor<2xf32>
    attributes {tazza.updates = array<i32: 0>} {
  return %y : tensor<2xf32>
}

// -----

// expected-error @below {{with result 1: another result does so too}}
func.func @twice(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>)
    attributes {tazza.updates = array<i32: 0, 0>} {
  return %x, %x : tensor<f32>, tensor<f32>
}

// -----

// expected-error @below {{it is kept on the host}}
func.func @by_value(%x: tensor<f32>) -> tensor<f32>
    attributes {tazza.host_arguments = array<i32: 0>, tazza.updates = array<i32: 0>} {
  return %x : tensor<f32>
}
