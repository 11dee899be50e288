// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-lower-dispatches | FileCheck %s

// CHECK-LABEL: func.func private @k(%arg0: index, %arg1: memref<f32>, %arg2: memref<?xi8>, %arg3: index)
//       CHECK:   memref.view %arg2
// CHECK-LABEL: func.func private @k.scratch(%arg0: index, %arg1: index) -> index
//       CHECK:   arith.muli
tazza.kernel private @k(%n: index, %y: memref<f32>) {
  %c0 = arith.constant 0 : index
  %temporary = memref.alloc(%n) : memref<?xf32>
  %first = memref.load %temporary[%c0] : memref<?xf32>
  memref.store %first, %y[] : memref<f32>
}

// CHECK-LABEL: func.func @host(
//       CHECK:   %[[BYTES:.+]] = call @k.scratch(%arg0, %[[THREADS:.+]]) :
//       CHECK:   %[[SCRATCH:.+]] = memref.alloc(%[[BYTES]])
//       CHECK:   call @k(%arg0, %arg1, %[[SCRATCH]], %[[THREADS]])
func.func @host(%n: index, %y: memref<f32>) {
  %bytes = tazza.scratch_size @k(%n : index)
  %scratch = memref.alloc(%bytes) : memref<?xi8>
  tazza.dispatch @k(%n : index) outs(%y : memref<f32>) scratch(%scratch)
  return
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

tazza.kernel @a_nest(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  // expected-error @below {{must first be turned into loops}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}
