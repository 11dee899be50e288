// RUN: tazza-opt %s --split-input-file --tazza-decompose-ops | FileCheck %s

// CHECK-LABEL: func.func @channels_last(
//  CHECK-SAME:     %[[X:.+]]: tensor<2x5x3xf32>, %[[SCALE:.+]]: tensor<3xf32>, %[[BIAS:.+]]: tensor<3xf32>
//  CHECK-NEXT:   %[[SCALES:.+]] = tazza.broadcast %[[SCALE]] along [2] to [2, 5, 3]
//  CHECK-NEXT:   %[[SCALED:.+]] = tazza.multiply %[[X]], %[[SCALES]]
//  CHECK-NEXT:   %[[BIASES:.+]] = tazza.broadcast %[[BIAS]] along [2] to [2, 5, 3]
//  CHECK-NEXT:   %[[Y:.+]] = tazza.add %[[SCALED]], %[[BIASES]]
//  CHECK-NEXT:   return %[[Y]]
func.func @channels_last(%x: tensor<2x5x3xf32>, %scale: tensor<3xf32>, %bias: tensor<3xf32>) -> tensor<2x5x3xf32> {
  %y = tazza.affine_channel %x, %scale, %bias {order = "NHWC"} : (tensor<2x5x3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x5x3xf32>
  return %y : tensor<2x5x3xf32>
}

// -----

// CHECK-LABEL: func.func @rule_becomes_check(
//       CHECK:   tazza.check %{{.+}}, <value> "'tazza.affine_channel' op has {} channels in its NCHW input of shape [2, {}], but 3 in scale"
func.func @rule_becomes_check(%x: tensor<2x?xf32>, %p: tensor<3xf32>) -> tensor<2x3xf32> {
  %y = tazza.affine_channel %x, %p, %p : (tensor<2x?xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func.func @halves_accumulate_in_float32(
//       CHECK:   tazza.pad {{.*}} low [1, 1] high [0, 0]
//  CHECK-NEXT:   tazza.cast %{{.+}} to f32
//  CHECK-NEXT:   tazza.scan %{{.+}} along [0, 1] : tensor<5x7xf32>
//  CHECK-NEXT:   tazza.cast %{{.+}} to f16
func.func @halves_accumulate_in_float32(%x: tensor<4x6xf16>) -> tensor<5x7xf16> {
  %y = tazza.integral_image %x : (tensor<4x6xf16>) -> tensor<5x7xf16>
  return %y : tensor<5x7xf16>
}
