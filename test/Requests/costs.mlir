// RUN: tazza-opt %s --split-input-file --tazza-autodiff --cse | FileCheck %s
// RUN: tazza-opt %s --split-input-file --tazza-to-linalg | FileCheck %s --check-prefix=KERNELS

!Maps = tensor<4x8x50xf32>
!Channels = tensor<8xf32>

func.func private @f(%x: !Maps, %scale: !Channels, %bias: !Channels) -> !Maps {
  %y = tazza.affine_channel %x, %scale, %bias : (!Maps, !Channels, !Channels) -> !Maps
  return %y : !Maps
}

// With respect to x alone, nothing reads x and nothing reduces.

// CHECK-LABEL: func.func @frozen(
//  CHECK-SAME:     %{{.+}}: tensor<4x8x50xf32>, %[[SCALE:.+]]: tensor<8xf32>, %{{.+}}: tensor<8xf32>, %[[DY:.+]]: tensor<4x8x50xf32>)
//  CHECK-NEXT:   %[[SCALES:.+]] = tazza.broadcast %[[SCALE]]
//  CHECK-NEXT:   %[[DX:.+]] = tazza.multiply %[[DY]], %[[SCALES]]
//  CHECK-NEXT:   return %[[DX]]
func.func private @frozen(!Maps, !Channels, !Channels, !Maps) -> !Maps attributes {tazza.vjp = @f, tazza.wrt = [0]}

// All three gradients are the kernel that the explicit op is.

// KERNELS-LABEL: func.func @learnable(
//       KERNELS:   %{{.+}}:3 = linalg.generic
//  KERNELS-NEXT:   ^bb0(%{{[a-z_0-9]+}}: f32, %{{[a-z_0-9]+}}: f32, %{{[a-z_0-9]+}}: f32, %out
// KERNELS-COUNT-4:   arith.{{mulf|addf}}
//  KERNELS-NEXT:     linalg.yield
//   KERNELS-NOT:   linalg.generic
// KERNELS-LABEL: func.func @explicit(
//       KERNELS:   %{{.+}}:3 = linalg.generic
// KERNELS-COUNT-4:   arith.{{mulf|addf}}
//  KERNELS-NEXT:     linalg.yield
//   KERNELS-NOT:   linalg.generic
func.func private @learnable(!Maps, !Channels, !Channels, !Maps) -> (!Maps, !Channels, !Channels) attributes {tazza.vjp = @f}

func.func @explicit(%x: !Maps, %scale: !Channels, %dy: !Maps) -> (!Maps, !Channels, !Channels) {
  %d:3 = tazza.affine_channel_gradient %dy, %scale, %x : (!Maps, !Channels, !Maps) -> (!Maps, !Channels, !Channels)
  return %d#0, %d#1, %d#2 : !Maps, !Channels, !Channels
}

// -----

!Maps = tensor<4x8x50xf32>
!Channels = tensor<8xf32>

func.func private @f(%x: !Maps, %scale: !Channels, %bias: !Channels) -> !Maps {
  %y:3 = tazza.batch_norm %x, %scale, %bias : (!Maps, !Channels, !Channels) -> (!Maps, !Channels, !Channels)
  return %y#0 : !Maps
}

// After the forward pass's two reductions come the two sums, then one map.

// CHECK-LABEL: func.func @batch_norm(
// CHECK-COUNT-5:   tazza.reduce
//   CHECK-NOT:   tazza.reduce
//       CHECK:   return
// KERNELS-LABEL: func.func @batch_norm(
// KERNELS-COUNT-3: iterator_types = ["reduction", "parallel", "reduction"]
//   KERNELS-NOT:   "reduction"
//       KERNELS:   iterator_types = ["parallel", "parallel", "parallel"]
//   KERNELS-NOT:   linalg.generic
func.func private @batch_norm(!Maps, !Channels, !Channels, !Maps) -> (!Maps, !Channels, !Channels) attributes {tazza.vjp = @f}

// -----

func.func private @f(%x: tensor<4x6xf32>) -> tensor<5x7xf32> {
  %y = tazza.integral_image %x : (tensor<4x6xf32>) -> tensor<5x7xf32>
  return %y : tensor<5x7xf32>
}

// CHECK-LABEL: func.func @integral_image(
//  CHECK-NEXT:   tazza.slice %arg1 offsets [1, 1] sizes [4, 6]
//  CHECK-NEXT:   tazza.scan %{{.+}} along [0, 1] reverse
//  CHECK-NEXT:   return
// KERNELS-LABEL: func.func @integral_image(
func.func private @integral_image(tensor<4x6xf32>, tensor<5x7xf32>) -> tensor<4x6xf32> attributes {tazza.vjp = @f}
