// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<3xf32>, %b: tensor<4xf32>) {
  // expected-error @below {{has operands of shapes [3] and [4]}}
  %y = tazza.add %a, %b : (tensor<3xf32>, tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{needs types of one width, not 'f32' and 'i8'}}
  %y = tazza.bitcast %a to i8 : (tensor<3xf32>) -> tensor<3xi8>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{has 0 axes for an input of rank 1}}
  %y = tazza.broadcast %a along [] to [3] : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{cannot broadcast shape [3] to [2, 4] along axes [1]}}
  %y = tazza.broadcast %a along [1] to [2, 4] : tensor<3xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @below {{has rank 17, but the limit is 16}}
  %y = tazza.broadcast %a along [] to [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1] : tensor<f32> -> tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{cannot make a negative size: [-1]}}
  %y = tazza.iota [-1] : tensor<?xi64>
  return
}

// -----

func.func @f() {
  // expected-error @below {{cannot make shape [1099511627776, 1099511627776]: too many elements}}
  %y = tazza.iota [1099511627776, 1099511627776] : tensor<?x?xi64>
  return
}

// -----

func.func @f() {
  // expected-error @below {{has 1 dynamic sizes but 0 values for them}}
  %y = "tazza.iota"() {static_sizes = array<i64: -9223372036854775808>} : () -> tensor<?xi64>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{cannot reshape [2, 3] to [5]: 6 elements are not 5}}
  %y = tazza.reshape %a to [5] : tensor<2x3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{needs a permutation of 2 axes, not [1, 1]}}
  %y = tazza.transpose %a by [1, 1] : tensor<2x3xf32> -> tensor<3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{has 2 offsets for an input of rank 1}}
  %y = tazza.slice %a offsets [0, 0] sizes [1] steps [1] : tensor<3xf32> -> tensor<1xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{needs steps from 1 to 2^59, not 0}}
  %y = tazza.slice %a offsets [0] sizes [1] steps [0] : tensor<3xf32> -> tensor<1xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{cannot take 2 elements from index 1 in steps of 2 on axis 0, which has size 3}}
  %y = tazza.slice %a offsets [1] sizes [2] steps [2] : tensor<3xf32> -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{needs ascending, distinct axes, not [1, 0]}}
  %y = tazza.flip %a along [1, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{needs a value of rank 0, not shape [3]}}
  %y = tazza.pad %a with %b low [0] high [0] : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>, %b: tensor<f32>) {
  // expected-error @below {{needs widths from 0 to 2^59, not [-1] and [0]}}
  %y = tazza.pad %a with %b low [-1] high [0] : (tensor<3xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs at least one input}}
  %y = "tazza.concatenate"() {axis = 0} : () -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{cannot join shapes [2, 3] and [2, 4] along axis 0}}
  %y = tazza.concatenate %a, %b along 0 : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<0xf32>, %b: tensor<2xi64>) {
  // expected-error @below {{cannot pick from axis 0, which is empty}}
  %y = tazza.gather %a[%b] along 0 : (tensor<0xf32>, tensor<2xi64>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xi64>, %c: index) {
  // expected-error @below {{needs a matrix and an end for each row, not shapes [2, 3] and [3]}}
  %y = tazza.join_rows %a, %b, %c : (tensor<2x3xf32>, tensor<3xi64>, index) -> tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<3xi1>) {
  // expected-error @below {{cannot take the sum of bools}}
  %y = tazza.reduce <sum> %a along [0] : tensor<3xi1> -> tensor<i1>
  return
}

// -----

func.func @f(%a: tensor<0xf32>) {
  // expected-error @below {{cannot take the max along axis 0 of shape [0]: it is empty}}
  %y = tazza.reduce <max> %a along [0] nonempty : tensor<0xf32> -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<3xf32>) {
  // expected-error @below {{has axis 1, out of range for rank 1}}
  %y = tazza.scan %a along [1] : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs a dense value}}
  %y = "tazza.constant"() {value = sparse<[0], [1]> : tensor<2xi32>} : () -> tensor<2xi32>
  return
}

// -----

func.func @f(%a: i1, %b: index) {
  // expected-error @below {{has 1 values for a message that shows 0}}
  tazza.check %a, <value> "none shown" (%b)
  return
}

// -----

func.func @f(%i: index) {
  // expected-error @below {{needs 1 operand in group 0, not 0}}
  %y = "tazza.slice"(%i) {operandSegmentSizes = array<i32: 0, 1, 0>, static_offsets = array<i64: 0>, static_sizes = array<i64: 4>, steps = array<i64: 1>} : (index) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %i: index) {
  // expected-error @below {{needs 1 operand in group 1, not 0}}
  %y = "tazza.pad"(%x, %i) {operandSegmentSizes = array<i32: 1, 0, 1, 0>, static_low = array<i64: 0>, static_high = array<i64: 0>} : (tensor<4xf32>, index) -> tensor<4xf32>
  return
}

// -----

func.func @f(%s: tensor<ui64>) {
  // expected-error @below {{needs 1 operand in group 0, not 3}}
  %y = "tazza.xavier_fill"(%s, %s, %s) {operandSegmentSizes = array<i32: 3, 0, 0, 0, 0>, static_sizes = array<i64: 4>, dtype = f32} : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%u: tensor<1x2x3xf32>, %i: tensor<2xi64>, %x: tensor<9x3xf32>) {
  // expected-error @below {{needs an input of rank 3, not shape [9, 3]}}
  %y = tazza.scatter %u, %i, %x : (tensor<1x2x3xf32>, tensor<2xi64>, tensor<9x3xf32>) -> tensor<9x3xf32>
  return
}

// -----

func.func @f(%u: tensor<1x2x3xf32>, %i: tensor<4xi64>, %x: tensor<1x9x3xf32>) {
  // expected-error @below {{needs updates of rank 3 and an index for each along axis 1, not shapes [1, 2, 3] and [4]}}
  %y = tazza.scatter %u, %i, %x : (tensor<1x2x3xf32>, tensor<4xi64>, tensor<1x9x3xf32>) -> tensor<1x9x3xf32>
  return
}

// -----

func.func @f(%u: tensor<1x2x3xf32>, %i: tensor<2xi64>, %x: tensor<1x0x3xf32>) {
  // expected-error @below {{cannot put 2 updates on an empty axis}}
  %y = tazza.scatter %u, %i, %x : (tensor<1x2x3xf32>, tensor<2xi64>, tensor<1x0x3xf32>) -> tensor<1x0x3xf32>
  return
}

// -----

func.func @f(%u: tensor<1x2x3xf32>, %i: tensor<2xi64>, %x: tensor<1x9x4xf32>) {
  // expected-error @below {{cannot put updates of shape [1, 2, 3] into shape [1, 9, 4]}}
  %y = tazza.scatter %u, %i, %x : (tensor<1x2x3xf32>, tensor<2xi64>, tensor<1x9x4xf32>) -> tensor<1x9x4xf32>
  return
}

// -----

func.func @f(%u: tensor<1x2x3xf32>, %i: tensor<2xi64>, %x: tensor<1x9x3xi8>) {
  // expected-error @below {{has operands of element types i8 and f32}}
  %y = tazza.scatter %u, %i, %x : (tensor<1x2x3xf32>, tensor<2xi64>, tensor<1x9x3xi8>) -> tensor<1x9x3xi8>
  return
}
