// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-lower-to-abi | FileCheck %s

// CHECK-LABEL: llvm.func internal @{{.*}}copy{{.*}}(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr) -> i32
//       CHECK:   memref.store
//       CHECK:   llvm.return
//       CHECK: llvm.mlir.global {{.*}} @tazza_compiled_module{{.*}}name = "copy", type = (tensor<f32>) -> tensor<f32>
func.func @copy(%x: memref<f32>, %y: memref<f32>)
    attributes {tazza.signature = (tensor<f32>) -> tensor<f32>} {
  %element = memref.load %x[] : memref<f32>
  memref.store %element, %y[] : memref<f32>
  return
}

// -----

// expected-error @below {{takes a buffer for each tensor}}
func.func @too_few(%x: memref<f32>) attributes {tazza.signature = (tensor<f32>) -> tensor<f32>} {
  return
}

// -----

// expected-error @below {{must first go through --tazza-lower-dispatches}}
tazza.kernel private @k()

// -----

// An update is written to its argument, and the table lists no result for it.
// CHECK-LABEL: llvm.func internal @{{.*}}clear
//       CHECK:   memref.store
//       CHECK: llvm.mlir.global {{.*}}("\02\00")
//       CHECK: llvm.mlir.global {{.*}} @tazza_compiled_module{{.*}}updates = array<i32: 0>
//       CHECK:   llvm.mlir.constant(2 : i32)
func.func @clear(%x: memref<f32>, %unused: memref<f32>) attributes {
    tazza.signature = (tensor<f32>) -> tensor<f32>, tazza.updates = array<i32: 0>} {
  %zero = arith.constant 0.0 : f32
  memref.store %zero, %x[] : memref<f32>
  return
}
