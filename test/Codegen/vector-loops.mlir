// RUN: tazza-opt %s --split-input-file --tazza-to-cpu-loops=target=x86-64-v4 | FileCheck %s --implicit-check-not=vector.gather --implicit-check-not=memref.copy
// RUN: tazza-opt %s --split-input-file --tazza-to-cpu-loops=target=x86-64-v3 | FileCheck %s --check-prefix=AVX2

!Maps = tensor<?x?x?xf32>

// Parameters are loaded once a row, and only the tail is masked.

// CHECK-LABEL: func.func @map(
//   CHECK-NOT:   memref.alloc
//       CHECK:   scf.forall
//       CHECK:     memref.load
//       CHECK:     scf.for %{{.+}} step %c16
//   CHECK-NOT:       memref.load
//       CHECK:       vector.load {{.*}} vector<16xf32>
//       CHECK:       vector.store
//       CHECK:     scf.if
//       CHECK:       vector.maskedload
//       CHECK:       vector.maskedstore
//  AVX2-LABEL: func.func @map(
//        AVX2:   vector.load {{.*}} vector<8xf32>
func.func @map(%x: !Maps, %p: tensor<?xf32>) -> !Maps {
  %y = tazza.affine_channel %x, %p, %p : (!Maps, tensor<?xf32>, tensor<?xf32>) -> !Maps
  return %y : !Maps
}

// -----

!Maps = tensor<32x256x1024xf32>
!Channels = tensor<256xf32>

// Short chains in float32 registers feed float64 totals.

// CHECK-LABEL: func.func @two_sums(
//   CHECK-NOT:   linalg.fill
//       CHECK:   scf.forall (%{{.+}}) in (64)
//       CHECK:     scf.for {{.*}} -> (vector<16xf32>, vector<16xf32>)
//   CHECK-NOT:       maskedload
//       CHECK:     arith.extf {{.*}} to vector<16xf64>
//   CHECK-NOT:   scf.forall (
//       CHECK:   return
func.func @two_sums(%x: !Maps, %p: !Channels, %dy: !Maps) -> (!Channels, !Channels) {
  %sums:2 = tazza.channel_backprop_stats %x, %p, %p, %dy : (!Maps, !Channels, !Channels, !Maps) -> (!Channels, !Channels)
  return %sums#0, %sums#1 : !Channels, !Channels
}

// -----

// One result still makes many tasks, whose totals one more task combines.

// CHECK-LABEL: func.func @one_long_sum(
//       CHECK:   memref.alloc() : memref<8192xi8>
//       CHECK:   scf.forall (%{{.+}}) in (64)
//       CHECK:   scf.forall (%{{.+}}) in (1)
func.func @one_long_sum(%x: tensor<16777216xf32>) -> tensor<f32> {
  %y = tazza.reduce <sum> %x along [0] : tensor<16777216xf32> -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: func.func @scan(
//       CHECK:   scf.forall
//       CHECK:     vector.maskedload
//       CHECK:     vector.shuffle {{.*}} [15, 16, 17,
//       CHECK:     vector.shuffle {{.*}} [14, 15, 16,
//       CHECK:     vector.shuffle {{.*}} [12, 13, 14,
//       CHECK:     vector.shuffle {{.*}} [8, 9, 10,
//       CHECK:     vector.load {{.*}} vector<16xf64>
//   CHECK-NOT:   scf.forall (
//       CHECK:   return
func.func @scan(%x: tensor<3x1080x1920xf32>) -> tensor<3x1081x1921xf32> {
  %y = tazza.integral_image %x : (tensor<3x1080x1920xf32>) -> tensor<3x1081x1921xf32>
  return %y : tensor<3x1081x1921xf32>
}

// -----

// A short stride is a wide load and a shuffle.

// CHECK-LABEL: func.func @every_other(
//       CHECK:   vector.load {{.*}} vector<31xf32>
//       CHECK:   vector.shuffle {{.*}} [0, 2, 4,
func.func @every_other(%x: tensor<128xf32>) -> tensor<64xf32> {
  %y = tazza.slice %x offsets [1] sizes [64] steps [2] : tensor<128xf32> -> tensor<64xf32>
  return %y : tensor<64xf32>
}
