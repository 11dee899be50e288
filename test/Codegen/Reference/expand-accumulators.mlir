// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-expand-accumulators | FileCheck %s

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

// CHECK-LABEL: tazza.kernel @sum(
//       CHECK:   %[[WIDE:.+]] = memref.alloc() : memref<8xf64>
//       CHECK:   linalg.generic {{.*}} outs(%[[WIDE]]
//       CHECK:     arith.addf %out, %{{.+}} : f64
//       CHECK:   linalg.copy ins(%[[WIDE]] : memref<8xf64>) outs(%arg1
tazza.kernel @sum(%x: memref<8x64xf32>, %y: memref<8xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<8xf32>)
  linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

// CHECK-LABEL: tazza.kernel @swapped(
//   CHECK-NOT:   f64
//       CHECK:   arith.addf %in, %out : f32
tazza.kernel @swapped(%x: memref<8x64xf32>, %y: memref<8xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<8xf32>)
  linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %in, %out : f32
    linalg.yield %next : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: tazza.kernel @scan(
//       CHECK:   linalg.generic
//       CHECK:   affine.for %{{.+}} = 0 to 8
//  CHECK-NEXT:     affine.for %{{.+}} = 1 to 64
//       CHECK:       arith.addf {{.*}} f64
//       CHECK:   linalg.generic
tazza.kernel @scan(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  tazza.scan_kernel along [1] maps [#ij, #ij]
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %sum = tazza.prefix_sum %in : f32
    linalg.yield %sum : f32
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
