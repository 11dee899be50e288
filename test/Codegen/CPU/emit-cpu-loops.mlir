// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-emit-cpu-loops | FileCheck %s --implicit-check-not=linalg.

#ij = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: tazza.kernel @map(
//       CHECK:   scf.forall
//       CHECK:     scf.for
//       CHECK:       vector.load {{.*}} vector<8xf32>
//       CHECK:       arith.negf {{.*}} vector<8xf32>
//       CHECK:       vector.store
tazza.kernel @map(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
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
#i = affine_map<(i, j) -> (i)>

// A nest that no schedule takes gets plain loops, and so does its fill.

// CHECK-LABEL: tazza.kernel @in_order(
//       CHECK:   memref.store %cst
//       CHECK:   %[[TERM:.+]] = memref.load
//       CHECK:   %[[TOTAL:.+]] = memref.load
//       CHECK:   %[[NEXT:.+]] = arith.subf %[[TERM]], %[[TOTAL]] : f32
//       CHECK:   memref.store %[[NEXT]]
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
  // expected-error @below {{has no schedule for a CPU}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

tazza.kernel @no_such_dimension(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{needs loops that list each dimension once}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>)
      attrs = {tazza.schedule = #tazza.cpu_schedule<loops = [[0], [7]], packed = [], lanes = 8, transposed = false, task_size = 64, prefetch = 0>} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

tazza.kernel @no_loop(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{needs a loop for its vectors}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>)
      attrs = {tazza.schedule = #tazza.cpu_schedule<loops = [], packed = [], lanes = 8, transposed = false, task_size = 64, prefetch = 0>} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

tazza.kernel @odd_lanes(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{needs a power of two of lanes}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>)
      attrs = {tazza.schedule = #tazza.cpu_schedule<loops = [[0, 1]], packed = [], lanes = 3, transposed = false, task_size = 64, prefetch = 0>} {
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
      attrs = {tazza.schedule = #tazza.cpu_schedule<loops = [[1, 0]], packed = [], lanes = 8, transposed = false, task_size = 64, prefetch = 0>} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

tazza.kernel @nothing_to_transpose(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{can transpose only the inputs}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>)
      attrs = {tazza.schedule = #tazza.cpu_schedule<loops = [[0], [1]], packed = [], lanes = 8, transposed = true, task_size = 64, prefetch = 0>} {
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
