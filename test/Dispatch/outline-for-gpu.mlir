// RUN: tazza-opt %s --split-input-file --tazza-to-dispatches=gpu | FileCheck %s
// RUN: tazza-opt %s --split-input-file --tazza-to-dispatches | FileCheck %s --check-prefix=CPU --implicit-check-not=llvm.align
// RUN: tazza-opt %s --split-input-file --tazza-to-gpu | FileCheck %s --check-prefix=LAUNCH

!Rows = tensor<256x512xf32>

// CHECK-LABEL: func.func @siblings_share_a_launch(
//       CHECK:   tazza.dispatch
//   CHECK-NOT:   tazza.dispatch
//       CHECK:   return
//   CPU-LABEL: func.func @siblings_share_a_launch(
// CPU-COUNT-2:   tazza.dispatch @siblings
// LAUNCH-LABEL: func.func private @siblings_share_a_launch.kernel0(
//       LAUNCH:   gpu.launch_func @tazza_rows_0
//       LAUNCH:   gpu.launch_func @tazza_rows_safe_1
//   LAUNCH-NOT:   gpu.launch_func
//       LAUNCH: func.func @siblings_share_a_launch(
func.func @siblings_share_a_launch(%x: !Rows, %y: !Rows) -> (!Rows, !Rows) {
  %a = tazza.softmax %x {axes = array<i64: 1>} : (!Rows) -> !Rows
  %b = tazza.softmax %y {axes = array<i64: 1>} : (!Rows) -> !Rows
  return %a, %b : !Rows, !Rows
}

// -----

!Rows = tensor<256x512xf32>

// The maximum of each row could join the passes over the columns, but a GPU
// would then read the rows once more.
// LAUNCH-LABEL: func.func private @rows_after_columns.kernel1(
//   LAUNCH-NOT:   gpu.launch_func @tazza_reduce
//       LAUNCH:   gpu.launch_func @tazza_rows
func.func @rows_after_columns(%x: !Rows) -> !Rows {
  %a = tazza.softmax %x {axes = array<i64: 0>} : (!Rows) -> !Rows
  %b = tazza.softmax %a {axes = array<i64: 1>} : (!Rows) -> !Rows
  return %b : !Rows
}

// -----

!Rows = tensor<256x512xf32>

// The first scan and the third are one kernel, which must check its input.
// CHECK-LABEL: tazza.kernel private @temporaries_are_aligned.kernel0(
//  CHECK-SAME:   memref<256x512xf32>, %{{.+}}: memref<256x512xf32> {llvm.align = 64 : i64})
//       CHECK: tazza.kernel private @temporaries_are_aligned.kernel1(
//  CHECK-SAME:   {llvm.align = 64 : i64}, %{{.+}}: memref<256x512xf32> {llvm.align = 64 : i64})
//       CHECK: tazza.kernel private @temporaries_are_aligned.kernel2(
//  CHECK-SAME:   {llvm.align = 64 : i64}, %{{.+}}: memref<256x512xf32>)
//   CHECK-NOT: tazza.kernel
// LAUNCH-LABEL: func.func private @temporaries_are_aligned.kernel0(
//       LAUNCH:   _safe
//       LAUNCH: func.func private @temporaries_are_aligned.kernel1(
//   LAUNCH-NOT:   _safe
//       LAUNCH: func.func private @temporaries_are_aligned.kernel2(
//       LAUNCH:   _safe
func.func @temporaries_are_aligned(%x: !Rows) -> !Rows {
  %a = tazza.scan %x along [1] : !Rows -> !Rows
  %b = tazza.scan %a along [1] {reverse} : !Rows -> !Rows
  %c = tazza.scan %b along [1] : !Rows -> !Rows
  %d = tazza.scan %c along [0] {reverse} : !Rows -> !Rows
  return %d : !Rows
}
