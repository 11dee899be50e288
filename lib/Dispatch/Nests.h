//===- Nests.h - What passes ask of a loop nest -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_NESTS_H
#define TAZZA_DISPATCH_NESTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

/// Whether `op` is a kernel, as opposed to the fill ahead of one.
bool isNest(Operation *op);
bool isBufferNest(Operation *op);
SmallVector<Operation *> getBufferNests(func::FuncOp function);

/// The sizes of a kernel's dimensions.
Shape getExtents(linalg::LinalgOp kernel);

/// The dimensions whose size is not 1.
SmallVector<unsigned> getLongDims(ArrayRef<Size> extents);

/// The op that combines a reduction's total with a term, its operands in that
/// order. Null if `output` is no reduction.
Operation *getCombiner(linalg::LinalgOp kernel, OpOperand &output);

int64_t countReductions(linalg::LinalgOp kernel);

/// Builds a kernel that stores `scalar` throughout `buffer`.
void createFillNest(ImplicitLocOpBuilder &b, Value scalar, Value buffer);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_NESTS_H
