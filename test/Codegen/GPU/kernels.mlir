// RUN: tazza-opt %s --split-input-file --tazza-gpu-pipeline=chip=sm_90 | FileCheck %s --implicit-check-not=__nv_ --implicit-check-not=atomicrmw

!Maps = tensor<?x?x?x?xf32>

// CHECK-LABEL: gpu.module @tazza.maps_move_16_bytes.kernel0.launch0 [#nvvm.target<chip = "sm_90">]
//       CHECK:   llvm.func @tazza_map_0({{.*}}llvm.readonly{{.*}}nvvm.maxntid = array<i32: 256, 1, 1>
// CHECK-COUNT-2: llvm.load {{.*}}alignment = 16{{.*}} -> vector<4xf32>
// CHECK-COUNT-2: llvm.store {{.*}}alignment = 16{{.*}} : vector<4xf32>
// CHECK-LABEL: llvm.func @tazza_map_safe_1
//   CHECK-NOT:   vector<
func.func @maps_move_16_bytes(%x: !Maps, %p: tensor<?xf32>) -> !Maps {
  %y = tazza.affine_channel %x, %p, %p : (!Maps, tensor<?xf32>, tensor<?xf32>) -> !Maps
  %z = tazza.exp %y : !Maps
  return %z : !Maps
}

// -----

!Bytes = tensor<1024x272xui8>

// CHECK-LABEL: llvm.func @tazza_map_0
// CHECK-COUNT-4: llvm.load {{.*}}alignment = 4{{.*}} -> vector<4xi8>
//   CHECK-NOT:   llvm.load
//       CHECK:   llvm.store {{.*}}alignment = 16{{.*}} : vector<16xi8>
// CHECK-LABEL: llvm.func @tazza_map_safe_1
func.func @bytes_are_shuffled_in_registers(%x: !Bytes) -> !Bytes {
  %y = tazza.channel_shuffle %x {groups = 4, order = "NHWC"} : (!Bytes) -> !Bytes
  return %y : !Bytes
}

// -----

!Bytes = tensor<1024x2048xui8>

// CHECK-LABEL: llvm.mlir.global internal @__wg_tazza_transpose_0{{.*}}addr_space = 3
//       CHECK: llvm.func @tazza_transpose_0
//       CHECK:   llvm.load {{.*}}alignment = 16{{.*}} -> vector<16xi8>
//       CHECK:   nvvm.barrier
//       CHECK:   llvm.store {{.*}}alignment = 16{{.*}} : vector<16xi8>
// CHECK-LABEL: llvm.func @tazza_transpose_safe_1
func.func @or_in_shared_memory_if_groups_are_many(%x: !Bytes) -> !Bytes {
  %y = tazza.channel_shuffle %x {groups = 32, order = "NHWC"} : (!Bytes) -> !Bytes
  return %y : !Bytes
}

// -----

// CHECK-LABEL: llvm.func @tazza_reduce_0
// CHECK-COUNT-4: llvm.load {{.*}}alignment = 16{{.*}} -> vector<4xf32>
//       CHECK:   llvm.fpext {{.*}} to f64
// CHECK-COUNT-10: nvvm.shfl.sync bfly
//       CHECK:   nvvm.barrier
// CHECK-LABEL: llvm.func @tazza_combine_2
//       CHECK:   nvvm.shfl.sync bfly
func.func @one_sum_is_split_over_blocks(%x: tensor<100000000xf32>) -> tensor<f32> {
  %y = tazza.reduce <sum> %x along [0] : tensor<100000000xf32> -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: llvm.func @tazza_scan_rows_0
//       CHECK:   llvm.load {{.*}}alignment = 16{{.*}} -> vector<4xf32>
// CHECK-COUNT-6: nvvm.shfl.sync up
//       CHECK:   nvvm.barrier
//       CHECK:   llvm.store {{.*}}alignment = 16{{.*}} : vector<4xf32>
// CHECK-LABEL: llvm.func @tazza_scan_rows_safe_1
func.func @blocks_scan_rows(%x: tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  %y = tazza.scan %x along [1] : tensor<4096x4096xf32> -> tensor<4096x4096xf32>
  return %y : tensor<4096x4096xf32>
}

// -----

// CHECK-LABEL: llvm.func @tazza_scan_planes_0
//       CHECK:   llvm.intr.masked.load
//       CHECK:   nvvm.shfl.sync up
//   CHECK-NOT: llvm.func @tazza_
func.func @many_planes_take_one_pass(%x: tensor<32768x56x56xf32>) -> tensor<32768x57x57xf32> {
  %y = tazza.integral_image %x : (tensor<32768x56x56xf32>) -> tensor<32768x57x57xf32>
  return %y : tensor<32768x57x57xf32>
}

// -----

// CHECK-LABEL: llvm.func @tazza_rows_0
// CHECK-LABEL: llvm.func @tazza_rows_safe_1
//   CHECK-NOT: llvm.func @tazza_
func.func @softmax_is_one_launch(%x: tensor<?x1024xf32>) -> tensor<?x1024xf32> {
  %y = tazza.softmax %x {axes = array<i64: 1>} : (tensor<?x1024xf32>) -> tensor<?x1024xf32>
  return %y : tensor<?x1024xf32>
}
