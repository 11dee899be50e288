// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-outline-dispatches | FileCheck %s

#ij = affine_map<(i, j) -> (i, j)>

//       CHECK: tazza.kernel private @twice.kernel0(
//   CHECK-NOT: tazza.kernel
// CHECK-LABEL: func.func @twice(
//       CHECK:   tazza.dispatch @twice.kernel0 ins(%arg0 {{.*}} outs(%arg1
//       CHECK:   tazza.dispatch @twice.kernel0 ins(%arg1 {{.*}} outs(%arg2
func.func @twice(%x: memref<8x64xf32>, %y: memref<8x64xf32>, %z: memref<8x64xf32>) {
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%y : memref<8x64xf32>) outs(%z : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
  return
}

// -----

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

//   CHECK-LABEL: tazza.kernel private @rows.kernel0(
//         CHECK:   memref.alloc() : memref<8xf32>
//         CHECK:   linalg.fill
// CHECK-COUNT-2:   linalg.generic
//         CHECK: func.func @rows(
//         CHECK:   tazza.dispatch @rows.kernel0
//    CHECK-NEXT:   return
func.func @rows(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  %sums = memref.alloc() : memref<8xf32>
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%sums : memref<8xf32>)
  linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<8x64xf32>) outs(%sums : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  }
  linalg.generic {indexing_maps = [#ij, #i, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums : memref<8x64xf32>, memref<8xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %sum: f32, %out: f32):
    %share = arith.divf %in, %sum : f32
    linalg.yield %share : f32
  }
  return
}

// -----

#ij = affine_map<(i, j) -> (i, j)>

func.func @unknown_sizes(%x: memref<?x64xf32>, %y: memref<?x64xf32>) {
  // expected-error @below {{needs an allocation or a view that lists the dynamic sizes}}
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<?x64xf32>) outs(%y : memref<?x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
  return
}
