// RUN: tazza-opt %s --split-input-file --tazza-to-dispatches --tazza-select-cpu-schedule=vector-bits=512 | FileCheck %s

!Maps = tensor<?x?x?x?xf32>

// CHECK-LABEL: tazza.kernel private @planes_collapse.kernel0(
//       CHECK:   loops = {{\[}}[0], [1], [2, 3]], packed = [], lanes = 16
func.func @planes_collapse(%x: !Maps, %p: tensor<?xf32>) -> !Maps {
  %y = tazza.affine_channel %x, %p, %p : (!Maps, tensor<?xf32>, tensor<?xf32>) -> !Maps
  return %y : !Maps
}

// -----

!Pixels = tensor<?x?x3xf32>

// CHECK-LABEL: tazza.kernel private @few_channels_last.kernel0(
//       CHECK:   loops = {{\[}}[0, 1]], packed = [2], lanes = 16
func.func @few_channels_last(%x: !Pixels, %p: tensor<3xf32>) -> !Pixels {
  %y = tazza.affine_channel %x, %p, %p {order = "NHWC"} : (!Pixels, tensor<3xf32>, tensor<3xf32>) -> !Pixels
  return %y : !Pixels
}

// -----

// CHECK-LABEL: tazza.kernel private @bytes_fill_the_register.kernel0(
//       CHECK:   loops = {{\[}}[0, 1]], packed = [], lanes = 64
func.func @bytes_fill_the_register(%x: tensor<30x100xui8>) -> tensor<30x100xui8> {
  %y = tazza.invert %x : tensor<30x100xui8>
  return %y : tensor<30x100xui8>
}

// -----

// CHECK-LABEL: tazza.kernel private @gaps_prevent_collapse.kernel0(
//       CHECK:   loops = {{\[}}[0], [1]], packed = []
func.func @gaps_prevent_collapse(%x: tensor<30x100xf32>) -> tensor<30x99xf32> {
  %y = tazza.slice %x offsets [0, 1] sizes [30, 99] steps [1, 1] : tensor<30x100xf32> -> tensor<30x99xf32>
  return %y : tensor<30x99xf32>
}

// -----

// CHECK-LABEL: tazza.kernel private @reductions_follow_memory.kernel0(
//       CHECK:   loops = {{\[}}[1], [0]], packed = []
func.func @reductions_follow_memory(%x: tensor<300x100xf32>) -> tensor<100xf32> {
  %turned = tazza.transpose %x by [1, 0] : tensor<300x100xf32> -> tensor<100x300xf32>
  %y = tazza.reduce <sum> %turned along [1] : tensor<100x300xf32> -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// -----

// CHECK-LABEL: tazza.kernel private @transposed_input.kernel0(
//       CHECK:   loops = {{\[}}[0], [1, 2], [3]], packed = [], lanes = 16, transposed = true
func.func @transposed_input(%x: tensor<8x256x56x56xf32>) -> tensor<8x56x56x256xf32> {
  %y = tazza.transpose %x by [0, 2, 3, 1] : tensor<8x256x56x56xf32> -> tensor<8x56x56x256xf32>
  return %y : tensor<8x56x56x256xf32>
}

// -----

// CHECK-LABEL: tazza.kernel private @long_chains_take_more_registers.kernel0(
//       CHECK:   lanes = 64
func.func @long_chains_take_more_registers(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tazza.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
