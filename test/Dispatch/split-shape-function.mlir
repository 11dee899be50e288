// RUN: tazza-opt %s --split-input-file --tazza-split-shape-function --verify-diagnostics | FileCheck %s

tazza.kernel private @count(memref<8xf32>, memref<i64>, memref<f32>)
tazza.kernel private @pick(index, memref<f32>, memref<?xf32>)

// What a kernel stored, and what was loaded from that, are handed over. The cast
// is repeated, and no kernel is.

// CHECK-LABEL: func.func private @select.shapes(
//       CHECK:   %[[MEAN:.+]] = memref.alloc() : memref<f32>
//       CHECK:   tazza.dispatch @count
//       CHECK:   %[[COUNT:.+]] = memref.load
//       CHECK:   %[[N:.+]] = arith.index_cast %[[COUNT]]
//       CHECK:   tazza.check
//  CHECK-NEXT:   return %[[N]], %[[COUNT]], %[[MEAN]]
// CHECK-LABEL: func.func @select(
//  CHECK-SAME:     memref<?xf32>, %[[COUNT:.+]]: i64, %[[MEAN:.+]]: memref<f32>
//  CHECK-SAME:     tazza.shapes = @select.shapes
//   CHECK-NOT:   @count
//       CHECK:   %[[N:.+]] = arith.index_cast %[[COUNT]]
//   CHECK-NOT:   @count
//       CHECK:   tazza.dispatch @pick(%[[N]] : index) ins(%[[MEAN]]
func.func @select(%x: memref<8xf32>, %y: memref<?xf32>) -> index
    attributes {tazza.signature = (tensor<8xf32>) -> tensor<?xf32>} {
  %c9 = arith.constant 9 : index
  %scratch = memref.alloc(%c9) : memref<?xi8>
  %count = memref.alloc() : memref<i64>
  %mean = memref.alloc() : memref<f32>
  tazza.dispatch @count ins(%x : memref<8xf32>) outs(%count, %mean : memref<i64>, memref<f32>) scratch(%scratch)
  %loaded = memref.load %count[] : memref<i64>
  %n = arith.index_cast %loaded : i64 to index
  %small = arith.cmpi slt, %n, %c9 : index
  tazza.check %small, <value> "{} is too many" (%n)
  tazza.dispatch @pick(%n : index) ins(%mean : memref<f32>) outs(%y : memref<?xf32>) scratch(%scratch)
  return %n : index
}

// -----

//   CHECK-NOT: .shapes
// CHECK-LABEL: func.func @all_static(
//   CHECK-NOT: .shapes
func.func @all_static(%x: memref<4xf32>) attributes {tazza.signature = (tensor<4xf32>) -> ()} {
  return
}

// -----

// expected-error @below {{must first go through --tazza-assign-buffers}}
func.func @too_early(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{uses a result before it is checked}}
func.func @half_written(%y: memref<i1>) attributes {tazza.signature = () -> tensor<i1>} {
  %ok = memref.load %y[] : memref<i1>
  tazza.check %ok, <value> "too late"
  return
}
