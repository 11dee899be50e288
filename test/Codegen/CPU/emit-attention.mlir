// RUN: tazza-opt %s --split-input-file --tazza-emit-attention --verify-diagnostics | FileCheck %s

// A tile of 3 keys by 4 queries, with no exponential or scores left over.
// CHECK-LABEL: tazza.kernel @by_panel(
//       CHECK:   scf.forall
//       CHECK:     vector.shuffle
//       CHECK:     -> (vector<4xf32>, vector<4xf32>, vector<4xf32>)
//       CHECK:       math.fma
//   CHECK-NOT:   math.exp
//   CHECK-NOT:   tazza.attention_kernel
tazza.kernel @by_panel(%x: memref<96x64xf32>, %y: memref<96x64xf32>) {
  tazza.attention_kernel {scale = 1.0, tazza.schedule = #tazza.attention_schedule<lanes = 4, rows = 3, vectors = 1, panels = 2, keys = 12, by_query = false, fma = true>}
      ins(%x, %x, %x : memref<96x64xf32>, memref<96x64xf32>, memref<96x64xf32>) outs(%y : memref<96x64xf32>) {
  ^bb0(%query: index, %key: index):
    tazza.yield_masks
  }
}

// -----

tazza.kernel @unscheduled(%x: memref<4x4xf32>, %y: memref<4x4xf32>) {
  // expected-error @below {{has no schedule for a CPU}}
  tazza.attention_kernel {scale = 1.0} ins(%x, %x, %x : memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) outs(%y : memref<4x4xf32>) {
  ^bb0(%query: index, %key: index):
    tazza.yield_masks
  }
}

// -----

tazza.kernel @odd_panel(%x: memref<4x4xf32>, %y: memref<4x4xf32>) {
  // expected-error @below {{needs a power of two of vectors in a panel}}
  tazza.attention_kernel {scale = 1.0, tazza.schedule = #tazza.attention_schedule<lanes = 4, rows = 3, vectors = 3, panels = 2, keys = 12, by_query = false, fma = true>}
      ins(%x, %x, %x : memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) outs(%y : memref<4x4xf32>) {
  ^bb0(%query: index, %key: index):
    tazza.yield_masks
  }
}
