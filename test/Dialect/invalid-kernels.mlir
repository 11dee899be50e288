// RUN: tazza-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{needs exactly one 'tazza.prefix_sum' in its body}}
  %y = tazza.scan_kernel along [0] maps [affine_map<(i) -> (i)>] outs(%x : tensor<8xf32>) {
  ^bb0(%out: f32):
    linalg.yield %out : f32
  } -> tensor<8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs an output}}
  "tazza.scan_kernel"() <{axes = array<i64>, indexing_maps = [], operandSegmentSizes = array<i32: 0, 0>}> ({
    linalg.yield
  }) : () -> ()
  return
}

// -----

func.func @f(%ends: tensor<4xi64>, %n: index, %x: tensor<?xf32>) {
  // expected-error @below {{needs a body that turns 2 indices into an element of its output, of rank 1}}
  %y = tazza.ragged_kernel ends(%ends : tensor<4xi64>) width %n outs(%x : tensor<?xf32>) {
  ^bb0(%row: index, %column: index):
    tazza.yield %row : index
  } -> tensor<?xf32>
  return
}

// -----

func.func @f(%indices: memref<4xi64>, %y: memref<1x9x3xf32>, %one: f32) {
  // expected-error @below {{sums f64 or i64, not 'f32'}}
  tazza.scatter_kernel indices(%indices : memref<4xi64>) outs(%y : memref<1x9x3xf32>) {
  ^bb0(%i: index, %k: index, %j: index):
    tazza.yield %one : f32
  }
  return
}
