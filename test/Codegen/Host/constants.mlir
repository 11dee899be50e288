// RUN: tazza-opt %s --tazza-cpu-pipeline | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: tazza-opt %s --tazza-gpu-pipeline | FileCheck %s --check-prefixes=CHECK,GPU

// Functions share a resource, whose data stays in the text. A GPU takes all constants as one block.

// CHECK-NOT: memref.global
//   CPU-DAG: llvm.mlir.global private constant @{{.*}}(dense_resource<w> : tensor<4xi8>) {{.*}}alignment = 64
//   CPU-DAG: llvm.mlir.global private constant @{{.*}}("\03\00\04\00")
//       GPU: llvm.mlir.global private constant @{{.*}}([dense_resource<w> : tensor<4xi8>, #llvm.zero, "\03\00\04\00"])
// CHECK-NOT: dense_resource<w>
//     CHECK: w: "0x0200000001000200"

func.func @first(%x: tensor<2xi16>) -> tensor<2xi16> {
  %w = tazza.constant dense_resource<w> : tensor<2xi16>
  %y = tazza.add %x, %w : tensor<2xi16>
  return %y : tensor<2xi16>
}

func.func @second() -> tensor<2xi16> {
  %w = tazza.constant dense_resource<w> : tensor<2xi16>
  %literal = tazza.constant dense<[3, 4]> : tensor<2xi16>
  %y = tazza.multiply %w, %literal : tensor<2xi16>
  return %y : tensor<2xi16>
}

{-# dialect_resources: {builtin: {w: "0x0200000001000200"}} #-}
