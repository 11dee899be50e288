// RUN: tazza-opt %s --split-input-file --tazza-to-linalg | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=tazza.scan_kernel --implicit-check-not=tensor.empty

!Bytes = tensor<?x8x?x?xui8>
!Maps = tensor<?x8x?x?xf32>

// CHECK-LABEL: func.func @maps_around_affine_channel(
//       CHECK:   tensor.empty({{.*}}) : tensor<?x8x?x?xi8>
//       CHECK:   linalg.generic
//       CHECK:     arith.uitofp
//       CHECK:     arith.mulf
//       CHECK:     arith.addf
//       CHECK:     math.absf
//       CHECK:     arith.fptosi
func.func @maps_around_affine_channel(%bytes: !Bytes, %scale: tensor<8xf32>, %bias: tensor<8xf32>) -> !Bytes {
  %x = tazza.cast %bytes to f32 : (!Bytes) -> !Maps
  %y = tazza.affine_channel %x, %scale, %bias : (!Maps, tensor<8xf32>, tensor<8xf32>) -> !Maps
  %z = tazza.abs %y : !Maps
  %result = tazza.cast %z to ui8 : (!Maps) -> !Bytes
  return %result : !Bytes
}

// -----

!Maps = tensor<4x8x5x5xf32>
!Channels = tensor<8xf32>

// CHECK-LABEL: func.func @map_beside_two_sums(
//       CHECK:   tensor.empty() : tensor<4x8x5x5xf32>
//       CHECK:   tensor.empty() : tensor<8xf32>
//       CHECK:   %[[ALL:.+]]:3 = linalg.generic
//  CHECK-SAME:     iterator_types = ["reduction", "parallel", "reduction", "reduction"]
//       CHECK:   return %[[ALL]]#0, %[[ALL]]#1, %[[ALL]]#2
func.func @map_beside_two_sums(%x: !Maps, %dy: !Maps, %a: !Channels, %b: !Channels) -> (!Maps, !Channels, !Channels) {
  %y = tazza.affine_channel %dy, %a, %b : (!Maps, !Channels, !Channels) -> !Maps
  %sums:2 = tazza.channel_backprop_stats %x, %a, %b, %dy : (!Maps, !Channels, !Channels, !Maps) -> (!Channels, !Channels)
  return %y, %sums#0, %sums#1 : !Maps, !Channels, !Channels
}

// -----

// CHECK-LABEL: func.func @integral_image_between_maps(
//       CHECK:   tensor.empty({{.*}}) : tensor<?x?x?xi64>
//       CHECK:   tazza.scan_kernel along [1, 2]
//       CHECK:     tensor.extract
//       CHECK:     arith.xori
//       CHECK:     arith.extui
//       CHECK:     %[[SUM:.+]] = tazza.prefix_sum
//       CHECK:     arith.muli %[[SUM]], %[[SUM]]
func.func @integral_image_between_maps(%x: tensor<?x?x?xui8>) -> tensor<?x?x?xi64> {
  %inverse = tazza.invert %x : tensor<?x?x?xui8>
  %table = tazza.integral_image %inverse : (tensor<?x?x?xui8>) -> tensor<?x?x?xi64>
  %squares = tazza.multiply %table, %table : tensor<?x?x?xi64>
  return %squares : tensor<?x?x?xi64>
}

// -----

// CHECK-LABEL: func.func @integral_image_spelled_out(
//       CHECK:   tensor.empty() : tensor<5x7xf32>
//       CHECK:   tazza.scan_kernel along [0, 1]
func.func @integral_image_spelled_out(%x: tensor<4x6xf32>) -> tensor<5x7xf32> {
  %zero = tazza.constant dense<0.0> : tensor<f32>
  %rows = tazza.scan %x along [1] : tensor<4x6xf32> -> tensor<4x6xf32>
  %both = tazza.scan %rows along [0] : tensor<4x6xf32> -> tensor<4x6xf32>
  %table = tazza.pad %both with %zero low [1, 1] high [0, 0] : (tensor<4x6xf32>, tensor<f32>) -> tensor<5x7xf32>
  return %table : tensor<5x7xf32>
}

// -----

// Index transforms take no memory, and a reshape of a result is a view.

// CHECK-LABEL: func.func @index_transforms(
//       CHECK:   tensor.empty() : tensor<3x4xf32>
//       CHECK:   %[[KERNEL:.+]] = linalg.generic
//       CHECK:   tensor.reshape %[[KERNEL]]
func.func @index_transforms(%x: tensor<8x3xf32>) -> tensor<12xf32> {
  %even = tazza.slice %x offsets [0, 0] sizes [4, 3] steps [2, 1] : tensor<8x3xf32> -> tensor<4x3xf32>
  %flipped = tazza.flip %even along [1] : tensor<4x3xf32> -> tensor<4x3xf32>
  %turned = tazza.transpose %flipped by [1, 0] : tensor<4x3xf32> -> tensor<3x4xf32>
  %flat = tazza.reshape %turned to [12] : tensor<3x4xf32> -> tensor<12xf32>
  return %flat : tensor<12xf32>
}

// -----

// A cheap value that two kernels need is computed in both.

// CHECK-LABEL: func.func @recompute(
//       CHECK:   tensor.empty() : tensor<4xf32>
//       CHECK:   linalg.generic
//       CHECK:     math.absf
//       CHECK:   tensor.empty() : tensor<4x9xf32>
//       CHECK:   linalg.generic
//       CHECK:     math.absf
func.func @recompute(%x: tensor<4x9xf32>) -> tensor<4x9xf32> {
  %size = tazza.abs %x : tensor<4x9xf32>
  %sum = tazza.reduce <sum> %size along [1] : tensor<4x9xf32> -> tensor<4xf32>
  %sums = tazza.broadcast %sum along [0] to [4, 9] : tensor<4xf32> -> tensor<4x9xf32>
  %share = tazza.divide %size, %sums : tensor<4x9xf32>
  return %share : tensor<4x9xf32>
}

// -----

// A costly value is computed once a channel, not once an element.

// CHECK-LABEL: func.func @costly_parameter(
//       CHECK:   tensor.empty() : tensor<9xf32>
//       CHECK:   linalg.generic
//       CHECK:     math.sqrt
//       CHECK:   tensor.empty() : tensor<4x9xf32>
//       CHECK:   linalg.generic
//   CHECK-NOT:     math.sqrt
func.func @costly_parameter(%x: tensor<4x9xf32>, %p: tensor<9xf32>) -> tensor<4x9xf32> {
  %root = tazza.sqrt %p : tensor<9xf32>
  %y = tazza.affine_channel %x, %root, %p : (tensor<4x9xf32>, tensor<9xf32>, tensor<9xf32>) -> tensor<4x9xf32>
  return %y : tensor<4x9xf32>
}

// -----

!Maps = tensor<4x6x32xf32>

// A shuffled result shares the loops of a sum, which split at the channels.

// CHECK-LABEL: func.func @shuffled_store(
//       CHECK:   tensor.empty() : tensor<4x3x2x32xf32>
//       CHECK:   tensor.empty() : tensor<2x3xf32>
//       CHECK:   linalg.generic
//  CHECK-SAME:     iterator_types = ["reduction", "parallel", "parallel", "reduction"]
func.func @shuffled_store(%x: !Maps) -> (!Maps, tensor<6xf32>) {
  %size = tazza.abs %x : !Maps
  %y = tazza.channel_shuffle %size {groups = 2} : (!Maps) -> !Maps
  %sum = tazza.reduce <sum> %size along [0, 2] : !Maps -> tensor<6xf32>
  return %y, %sum : !Maps, tensor<6xf32>
}

// -----

!Half = tensor<5x6xf32>

// Slices of a shuffle whose groups are the joined parts take no division.

// CHECK-LABEL: func.func @interleaved_halves(
//       CHECK:   tensor.empty() : tensor<5x3x2xf32>
//       CHECK:   linalg.generic
//   CHECK-NOT:     arith.divui
//       CHECK:     {tazza.speculatable}
//   CHECK-NOT:     arith.divui
//       CHECK:   return
func.func @interleaved_halves(%a: !Half, %b: !Half) -> (!Half, !Half) {
  %joined = tazza.concatenate %a, %b along 1 : (!Half, !Half) -> tensor<5x12xf32>
  %mixed = tazza.channel_shuffle %joined {groups = 2} : (tensor<5x12xf32>) -> tensor<5x12xf32>
  %low = tazza.slice %mixed offsets [0, 0] sizes [5, 6] steps [1, 1] : tensor<5x12xf32> -> !Half
  %high = tazza.slice %mixed offsets [0, 6] sizes [5, 6] steps [1, 1] : tensor<5x12xf32> -> !Half
  return %low, %high : !Half, !Half
}
