// RUN: tazza-opt %s --tazza-to-linalg --tazza-assign-buffers --tazza-plan-workspace | FileCheck %s --implicit-check-not=memref.alloc

// Three temporaries, of which two at most are alive, take the space of two. It
// is allocated before the first kernel.

// CHECK-LABEL: func.func @chain(
//       CHECK:   %[[WORKSPACE:.+]] = memref.alloc() : memref<1024xi8>
//       CHECK:   memref.view %[[WORKSPACE]][%[[FIRST:.+]]][]
//       CHECK:   memref.view %[[WORKSPACE]][%c512]
//       CHECK:   memref.view %[[WORKSPACE]][%[[FIRST]]][]
//       CHECK:   outs(%arg1
func.func @chain(%x: tensor<128xi32>) -> tensor<128xi32> {
  %0 = tazza.scan %x along [0] : tensor<128xi32> -> tensor<128xi32>
  %1 = tazza.scan %0 along [0] : tensor<128xi32> -> tensor<128xi32>
  %2 = tazza.scan %1 along [0] : tensor<128xi32> -> tensor<128xi32>
  %3 = tazza.scan %2 along [0] : tensor<128xi32> -> tensor<128xi32>
  return %3 : tensor<128xi32>
}
