// RUN: tazza-opt %s --tazza-to-linalg | FileCheck %s --check-prefix=KERNEL
// RUN: tazza-opt %s --tazza-to-cpu-loops=target=x86-64-v3 | FileCheck %s

// Leading axes merge, and indices that nothing reads are not made.
// KERNEL-LABEL: func.func @short_rows
// KERNEL:         tazza.sort_kernel ins(%{{[^ ]*}} : tensor<600x16xi32>)
// KERNEL-SAME:      outs(%{{[^,]*}} : tensor<600x16xi32>)

// A row that fits one network is never split.
// CHECK-LABEL: func.func private @short_rows.kernel0(
// CHECK-NOT:     scf.while
// CHECK:         vector.shuffle {{.*}} : vector<8xi32>
// CHECK-NOT:     scf.while
// CHECK:         return
func.func @short_rows(%x: tensor<2x300x16xi32>) -> tensor<2x300x16xi32> {
  %y = tazza.sort %x {axis = 2} : (tensor<2x300x16xi32>) -> tensor<2x300x16xi32>
  return %y : tensor<2x300x16xi32>
}

// KERNEL-LABEL: func.func @long_row
// KERNEL:         tazza.sort_kernel descending indexed
// KERNEL-SAME:      outs(%{{[^,]*}} : tensor<1x100000xi64>)

// A key shares a word with its index. Tasks read the row, split it in rounds,
// and sort the pieces.
// CHECK-LABEL: func.func private @long_row.kernel0(
// CHECK:         scf.forall
// CHECK:           arith.shli {{.*}} : vector<4xi64>
// CHECK:         scf.for %
// CHECK:           scf.forall
// CHECK:             math.ctpop
// CHECK:         scf.forall
// CHECK:           scf.while
func.func @long_row(%x: tensor<100000xf32>) -> tensor<100000xi64> {
  %y = tazza.argsort %x {axis = 0, descending}
      : (tensor<100000xf32>) -> tensor<100000xi64>
  return %y : tensor<100000xi64>
}
