// RUN: tazza-opt %s --split-input-file --tazza-to-dispatches --tazza-tile-for-cache | FileCheck %s --implicit-check-not=scf.forall

!Rows = tensor<8192x1024xf32>

// Four rows go through every pass, and the temporaries shrink to them. The
// powers are computed once, by the pass that fetches the next tile.

// CHECK-LABEL: tazza.kernel private @softmax.kernel0(
//   CHECK-NOT:   memref.alloc() : memref<8192
//       CHECK:   scf.forall
//       CHECK:     scf.for
//       CHECK:       linalg.generic {{.*}} memref<4x1024xf32
//       CHECK:         arith.maximumf
//       CHECK:       linalg.generic {{.*}} outs({{.*}} memref<1x4x1024xf32
//       CHECK:         memref.prefetch %arg0
//       CHECK:         math.exp
//   CHECK-NOT:         math.exp
//       CHECK:   return
func.func @softmax(%x: !Rows) -> !Rows {
  %y = tazza.softmax %x {axes = array<i64: 1>} : (!Rows) -> !Rows
  return %y : !Rows
}

// -----

!Maps = tensor<32x240x28x28xf32>
!Channels = tensor<240xf32>

// CHECK-LABEL: tazza.kernel private @one_channel_at_a_time.kernel0(
//       CHECK:   scf.forall
// CHECK-COUNT-3:     linalg.generic {{.*}} memref<32x1x28x28xf32
//       CHECK:   return
func.func @one_channel_at_a_time(%x: !Maps, %p: !Channels) -> !Maps {
  %y:3 = tazza.batch_norm %x, %p, %p : (!Maps, !Channels, !Channels) -> (!Maps, !Channels, !Channels)
  return %y#0 : !Maps
}

// -----

!Rows = tensor<8192x1024xf32>

// A sum across rows has a fixed number of parts, whatever the threads.

// CHECK-LABEL: tazza.kernel private @total_across_rows.kernel0(
//   CHECK-NOT:   tazza.num_threads
//       CHECK:   %[[PARTS:.+]] = memref.alloc() : memref<64x1024xf64>
//       CHECK:   scf.forall (%{{.+}}) in (64)
//       CHECK:   linalg.generic {{.*}} ins(%[[PARTS]] : {{.*}} outs(%arg1
func.func @total_across_rows(%x: !Rows) -> tensor<1024xf32> {
  %y = tazza.softmax %x {axes = array<i64: 1>} : (!Rows) -> !Rows
  %sum = tazza.reduce <sum> %y along [0] : !Rows -> tensor<1024xf32>
  return %sum : tensor<1024xf32>
}

// -----

!Rows = tensor<2x4000000xf32>

// Two tiles would leave threads idle, and fit no cache.

// CHECK-LABEL: tazza.kernel private @few_long_rows.kernel0(
func.func @few_long_rows(%x: !Rows) -> !Rows {
  %y = tazza.softmax %x {axes = array<i64: 1>} : (!Rows) -> !Rows
  return %y : !Rows
}

// -----

!Square = tensor<4096x4096xf32>

// A tile of rows would read this input down its columns.

// CHECK-LABEL: tazza.kernel private @transposed_input.kernel0(
func.func @transposed_input(%x: !Square, %y: !Square) -> !Square {
  %most = tazza.reduce <max> %x along [1] : !Square -> tensor<4096xf32>
  %spread = tazza.broadcast %most along [0] to [4096, 4096] : tensor<4096xf32> -> !Square
  %turned = tazza.transpose %y by [1, 0] : !Square -> !Square
  %z = tazza.subtract %turned, %spread : !Square
  return %z : !Square
}
