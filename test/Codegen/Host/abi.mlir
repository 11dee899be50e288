// RUN: tazza-opt %s --tazza-cpu-pipeline=target=x86-64-v3 | FileCheck %s --implicit-check-not=malloc --implicit-check-not=unrealized
// RUN: tazza-opt %s --tazza-to-linalg | tazza-opt --tazza-cpu-pipeline=target=x86-64-v3 | FileCheck %s
// RUN: tazza-opt %s --tazza-cpu-pipeline=plain | FileCheck %s --check-prefix=PLAIN
// RUN: not tazza-opt %s --tazza-cpu-pipeline=target=z80 2>&1 | FileCheck %s --check-prefix=TARGET

// CHECK-DAG: llvm.func internal @tazza.scale.shapes({{.*}}) -> i32
// CHECK-DAG: llvm.func internal @tazza.scale({{.*}}) -> i32
// CHECK-DAG: llvm.func internal @tazza.scale.kernel0.task(%{{.+}}: !llvm.ptr, %{{.+}}: i64)
// CHECK-DAG: 'tazza.affine_channel' op has {} channels
// CHECK-DAG: llvm.mlir.global external constant @tazza_compiled_module

// PLAIN-NOT: .task
// PLAIN-NOT: vector<
//     PLAIN: @tazza_compiled_module

// TARGET: unknown target 'z80'
func.func @scale(%x: tensor<?x?xf32>, %p: tensor<?xf32>) -> tensor<?x?xf32> {
  %y = tazza.affine_channel %x, %p, %p : (tensor<?x?xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
