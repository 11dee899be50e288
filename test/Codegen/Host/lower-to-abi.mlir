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
