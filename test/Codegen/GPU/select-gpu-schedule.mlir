// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-select-gpu-schedule | FileCheck %s

#ij = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: tazza.kernel @map(
//       CHECK:   #tazza.gpu_schedule<loops = {{\[}}[0, 1]], lanes = 4, unroll = 1, threads = 128, tile = []>
tazza.kernel @map(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<8x64xf32>) outs(%y : memref<8x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
}

// -----

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

//   CHECK-LABEL: tazza.kernel @rows(
// CHECK-COUNT-2:   row_group = 1, row_loops = 1>
tazza.kernel @rows(%x: memref<8x64xf32>, %y: memref<8x64xf32>) {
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
}

// -----

#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

// CHECK-LABEL: tazza.kernel @in_order(
//   CHECK-NOT:   tazza.schedule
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
