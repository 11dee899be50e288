// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-outline-kernels=chip=sm_90 | FileCheck %s

//       CHECK: tazza.device = #nvvm.target<chip = "sm_90">
// CHECK-LABEL: func.func @f(
//       CHECK:   gpu.launch_func @tazza_fill_0::@tazza_fill_0 {{.*}} args(%arg0 : f32, %arg1 : memref<f32>)
//       CHECK: gpu.module @tazza_fill_0
//       CHECK:   nvvm.minctasm = 8
//       CHECK:   memref.store
func.func @f(%x: f32, %y: memref<f32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) function(@fill) {
    memref.store %x, %y[] : memref<f32>
    gpu.terminator
  }
  return
}

// -----

// expected-error @below {{must first go through --tazza-lower-dispatches}}
tazza.kernel private @k()
