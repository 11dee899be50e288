// RUN: tazza-opt %s --tazza-to-dispatches -o %t
// RUN: tazza-opt %t --tazza-expand-sorts | FileCheck %s --implicit-check-not=tazza.sort_kernel

// Indices are merged by comparing floats, and only the first two are stored.
// CHECK-LABEL: tazza.kernel private @top_two.kernel0
// CHECK:         %[[ORDERS:.*]] = memref.alloc() : memref<2x9xi64>
// CHECK:         scf.while
// CHECK:           arith.cmpf ord
// CHECK:           arith.cmpf ult
// CHECK:           memref.store %{{.*}}, %[[ORDERS]]
// CHECK:           scf.condition
// CHECK:         memref.store {{.*}} : memref<4x2xf32>
// CHECK:         memref.store {{.*}} : memref<4x2xi64>
func.func @top_two(%x: tensor<4x9xf32>) -> (tensor<4x2xf32>, tensor<4x2xi64>) {
  %two = arith.constant 2 : index
  %top:2 = tazza.top_k %x, %two {axis = 1}
      : (tensor<4x9xf32>, index) -> (tensor<4x2xf32>, tensor<4x2xi64>)
  return %top#0, %top#1 : tensor<4x2xf32>, tensor<4x2xi64>
}
