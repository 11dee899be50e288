// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-emit-gpu-launches | FileCheck %s --implicit-check-not=linalg.

#ij = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: tazza.kernel @map(
//       CHECK:   gpu.launch {{.*}} function(@map)
//       CHECK:     vector.load {{.*}} vector<4xf32>
//       CHECK:   gpu.launch {{.*}} function(@map_safe)
//       CHECK:     memref.load
tazza.kernel @map(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>)
      attrs = {tazza.schedule = #tazza.gpu_schedule<loops = [[0, 1]], lanes = 4, unroll = 1, threads = 64, tile = []>} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

// CHECK-LABEL: tazza.kernel @in_order(
//       CHECK:   gpu.launch {{.*}} function(@plain)
//       CHECK:     memref.store %cst
//       CHECK:   gpu.launch {{.*}} function(@plain)
//       CHECK:     scf.for
//       CHECK:       arith.subf
tazza.kernel @in_order(%x: memref<8x64xf32>, %y: memref<8xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<8xf32>)
  linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.subf %in, %out : f32
    linalg.yield %next : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

tazza.kernel @no_schedule(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{has no schedule for a GPU}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>)
      attrs = {tazza.schedule = #tazza.cpu_schedule<loops = [[0, 1]], packed = [], lanes = 8, transposed = false, task_size = 64, prefetch = 0>} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

tazza.kernel @out_of_order(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{cannot collapse dimensions 1 and 0}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>)
      attrs = {tazza.schedule = #tazza.gpu_schedule<loops = [[1, 0]], lanes = 4, unroll = 1, threads = 64, tile = []>} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

func.func @outside_a_kernel(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{must first go through --tazza-to-dispatches}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
  return
}
