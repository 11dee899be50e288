// RUN: tazza-opt %s --split-input-file --tazza-to-gpu --verify-diagnostics | FileCheck %s
// RUN: not tazza-opt %s --tazza-gpu-pipeline=chip=sm_50 2>&1 | FileCheck %s --check-prefix=CHIP

// CHIP: unknown target 'cuda:sm_50': choose a chip among sm_80,

// CHECK-LABEL: func.func private @bounds_on_the_host.shapes(
//   CHECK-NOT:   {{gpu\.|call}}
//       CHECK:   tazza.check
// CHECK-LABEL: func.func @bounds_on_the_host(
//   CHECK-NOT:   gpu.memcpy
//       CHECK:   call @bounds_on_the_host.kernel0(
func.func @bounds_on_the_host(%min: tensor<i32>, %max: tensor<i32>, %seed: tensor<ui64>) -> tensor<64xi32>
    attributes {tazza.host_arguments = array<i32: 0, 1, 2>} {
  %y = tazza.uniform_int_fill [64] %min, %max, %seed, %seed, %seed
      : (tensor<i32>, tensor<i32>, tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<64xi32>
  return %y : tensor<64xi32>
}

// -----

// CHECK-LABEL: func.func private @sizes_from_the_device.shapes(
//       CHECK:   call @sizes_from_the_device.kernel0(
//       CHECK:   gpu.memcpy
// CHECK-LABEL: func.func @sizes_from_the_device(
//   CHECK-NOT:   gpu.memcpy
//       CHECK:   call @sizes_from_the_device.kernel{{[1-9]}}(
func.func @sizes_from_the_device(%lengths: tensor<?xi32>) -> tensor<?xi32> {
  %y = tazza.lengths_range_fill %lengths {dtype = i32} : (tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----

// expected-error @below {{has no argument 0 of rank 0 to keep on the host}}
func.func @only_scalars_stay(%x: tensor<4xf32>) -> tensor<4xf32>
    attributes {tazza.host_arguments = array<i32: 0>} {
  return %x : tensor<4xf32>
}
