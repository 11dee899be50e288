// RUN: tazza-opt %s --split-input-file --tazza-emit-gpu-launches --verify-diagnostics

#all = affine_map<(i, j) -> (i, j)>

tazza.kernel @no_lanes(%x: f32, %y: memref<4x8xf32>) {
  // expected-error @below {{needs from 1 to 64 lanes and chunks}}
  linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%y : memref<4x8xf32>)
      attrs = {tazza.schedule = #tazza.gpu_schedule<loops = [[0, 1]], lanes = 0, unroll = 1, threads = 32, tile = []>} {
  ^bb0(%out: f32):
    linalg.yield %x : f32
  }
}

// -----

#all = affine_map<(i, j) -> (i, j)>

tazza.kernel @no_such_dimension(%x: f32, %y: memref<4x8xf32>) {
  // expected-error @below {{needs loops that list each dimension once}}
  linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%y : memref<4x8xf32>)
      attrs = {tazza.schedule = #tazza.gpu_schedule<loops = [[0, 7]], lanes = 1, unroll = 1, threads = 32, tile = []>} {
  ^bb0(%out: f32):
    linalg.yield %x : f32
  }
}

// -----

#all = affine_map<(i, j) -> (i, j)>

tazza.kernel @half_a_tile(%x: f32, %y: memref<4x8xf32>) {
  // expected-error @below {{needs a tile of two sizes}}
  linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%y : memref<4x8xf32>)
      attrs = {tazza.schedule = #tazza.gpu_schedule<loops = [[0], [1]], lanes = 1, unroll = 1, threads = 32, tile = [4]>} {
  ^bb0(%out: f32):
    linalg.yield %x : f32
  }
}
