// The function that docs/architecture.md follows. A test of the docs holds that
// page's excerpts to these lines.

// RUN: tazza-opt %s --tazza-decompose | FileCheck %s --check-prefix=PRIMITIVES
// RUN: tazza-opt %s --tazza-to-linalg | FileCheck %s --check-prefix=LINALG
// RUN: tazza-opt %s --tazza-to-dispatches | FileCheck %s --check-prefix=DISPATCHES
// RUN: tazza-opt %s --tazza-to-affine | FileCheck %s --check-prefix=AFFINE
// RUN: tazza-opt %s --tazza-to-cpu-loops=target=x86-64-v3 | FileCheck %s --check-prefix=CPU
// RUN: tazza-opt %s --tazza-to-gpu | FileCheck %s --check-prefix=GPU
// RUN: tazza-opt %s --tazza-cpu-pipeline=target=x86-64-v3 | FileCheck %s --check-prefix=LLVM

func.func @running(%x: tensor<?x64xf32>, %w: tensor<?xf32>) -> tensor<64xf32> {
  %y = tazza.affine_channel %x, %w, %w
      : (tensor<?x64xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?x64xf32>
  %sums = tazza.reduce <sum> %y along [0] : tensor<?x64xf32> -> tensor<64xf32>
  %z = tazza.scan %sums along [0] : tensor<64xf32> -> tensor<64xf32>
  return %z : tensor<64xf32>
}

// PRIMITIVES: tazza.check %0, <value> "'tazza.affine_channel' op has 64 channels {{.*}} but {} in scale" {{.*}}
// PRIMITIVES: %2 = tazza.broadcast %arg1 along [1] to [{{.*}}, 64] : tensor<?xf32> -> tensor<?x64xf32>
// PRIMITIVES: %3 = tazza.multiply %arg0, %2 : tensor<?x64xf32>
// PRIMITIVES: %5 = tazza.add %3, %4 : tensor<?x64xf32>
// PRIMITIVES: %6 = tazza.reduce <sum> %5 along [0] : tensor<?x64xf32> -> tensor<64xf32>
// PRIMITIVES: %7 = tazza.scan %6 along [0] : tensor<64xf32> -> tensor<64xf32>

// LINALG: %3 = linalg.generic {{.*}} iterator_types = ["reduction", "parallel"]} ins(%arg0, {{.*}}
// LINALG: ^bb0(%in: f32, %in_1: f32, %out: f32):
// LINALG:   %5 = arith.mulf %in, %in_1 : f32
// LINALG:   %6 = arith.addf %5, %in_1 : f32
// LINALG:   %7 = arith.addf %out, %6 : f32
// LINALG:   linalg.yield %7 : f32
// LINALG: } -> tensor<64xf32>
// LINALG: %4 = tazza.scan_kernel along [0] {{.*}} ins(%3 : tensor<64xf32>) {{.*}}

// DISPATCHES: tazza.kernel private @running.kernel0(%arg0: index, %arg1: memref<?x64xf32>, {{.*}}
// DISPATCHES:   linalg.generic {{.*}}
// DISPATCHES: tazza.kernel private @running.kernel1(%arg0: memref<64xf32>{{.*}}, %arg1: memref<64xf32>) {
// DISPATCHES:   tazza.scan_kernel {{.*}}
// DISPATCHES: func.func private @running.shapes(%arg0: memref<?x64xf32>, %arg1: memref<?xf32>) {
// DISPATCHES:   tazza.check {{.*}}
// DISPATCHES: func.func @running(%arg0: memref<?x64xf32>, %arg1: memref<?xf32>, %arg2: memref<64xf32>) {{.*}}
// DISPATCHES:   %0 = tazza.scratch_size @running.kernel0({{.*}} : index)
// DISPATCHES:   %alloc = memref.alloc({{.*}}) : memref<?xi8>
// DISPATCHES:   %view = memref.view %alloc[%{{.*}}][] : memref<?xi8> to memref<64xf32>
// DISPATCHES:   tazza.dispatch @running.kernel0({{.*}} : index) ins({{.*}}) outs(%view : memref<64xf32>) scratch({{.*}})
// DISPATCHES:   tazza.dispatch @running.kernel1 ins(%view : memref<64xf32>) outs(%arg2 : {{.*}}) scratch({{.*}})

// AFFINE: func.func private @running.kernel0({{.*}}
// AFFINE:   affine.for %arg6 = 0 to %dim_1 {
// AFFINE:     affine.for %arg7 = 0 to 64 {
// AFFINE:       %4 = arith.mulf %1, %2 : f32
// AFFINE:       %5 = arith.addf %4, %2 : f32
// AFFINE:       %6 = arith.extf %5 : f32 to f64
// AFFINE:       %7 = arith.addf %3, %6 : f64

// CPU: func.func private @running.kernel0({{.*}}
// CPU:   scf.forall {{.*}}
// CPU:     scf.for {{.*}} -> (vector<16xf32>) {
// CPU:       memref.prefetch {{.*}}
// CPU:       {{.*}} = vector.load {{.*}} : memref<?xf32>, vector<16xf32>
// CPU:       {{.*}} = arith.mulf {{.*}} : vector<16xf32>
// CPU:     {{.*}} = arith.extf {{.*}} : vector<16xf32> to vector<16xf64>
// CPU:   scf.forall {{.*}}
// CPU: func.func private @running.kernel0.scratch(%arg0: index, %arg1: index) -> index {

// GPU: func.func private @running.kernel0({{.*}}
// GPU:   gpu.launch_func {{.*}}@tazza_reduce_0 blocks in {{.*}}
// GPU:   gpu.launch_func {{.*}}@tazza_reduce_safe_1 blocks in {{.*}}
// GPU:   gpu.launch_func {{.*}}@tazza_combine_2 blocks in {{.*}}
// GPU: gpu.module @tazza_reduce_0 [#nvvm.target<chip = "sm_80">] {

// LLVM: llvm.func internal @tazza.running.kernel0.task(%arg0: !llvm.ptr, %arg1: i64) {
// LLVM: llvm.func internal @tazza.running.kernel0(%arg0: !llvm.ptr, {{.*}}
// LLVM: llvm.func internal @tazza.running.shapes({{.*}}) -> i32 {{.*}}
// LLVM: llvm.func internal @tazza.running({{.*}}) -> i32 {{.*}}
// LLVM: llvm.mlir.global external constant @tazza_compiled_module() {{.*}}
