// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-place-on-host | FileCheck %s

#id = affine_map<(i) -> (i)>

//       CHECK: module attributes {tazza.device}
// CHECK-LABEL: func.func @scalars(
//  CHECK-NEXT:   %[[SCALAR:.+]] = memref.load %arg0[]
//       CHECK:   linalg.generic
//       CHECK:     linalg.yield %[[SCALAR]]
//       CHECK:   %[[COPY:.+]] = memref.alloca
//  CHECK-NEXT:   gpu.memcpy %[[COPY]], %arg1
//  CHECK-NEXT:   memref.load %[[COPY]][]
func.func @scalars(%host: memref<f32>, %device: memref<i64>, %y: memref<8xf32>) -> i64
    attributes {tazza.host_arguments = array<i32: 0>} {
  linalg.generic {indexing_maps = [affine_map<(i) -> ()>, #id], iterator_types = ["parallel"]}
      ins(%host : memref<f32>) outs(%y : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  %size = memref.load %device[] : memref<i64>
  return %size : i64
}

// -----

// expected-error @below {{must first go through --tazza-assign-buffers}}
func.func @tensors(%x: tensor<f32>) {
  return
}
