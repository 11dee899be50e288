//===- Nests.h - What passes ask of a loop nest -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_NESTS_H
#define TAZZA_DISPATCH_NESTS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Whether `op` is a loop nest, as opposed to the fill ahead of one.
bool isNest(Operation *op);
bool isBufferNest(Operation *op);
SmallVector<Operation *> getBufferNests(Operation *function);

/// Applies `transform` to each kernel that has a body. It fails on a nest that
/// lies outside them, which the pass would otherwise skip in silence.
LogicalResult transformKernels(ModuleOp module,
                               function_ref<LogicalResult(KernelOp)> transform);

/// The sizes of a nest's dimensions.
Shape getExtents(linalg::LinalgOp nest);

/// The dimensions whose size is not 1.
SmallVector<unsigned> getLongDims(ArrayRef<Size> extents);

/// The op that combines a reduction's total with a term, its operands in that
/// order. Null unless `output` is a reduction whose terms may be reordered.
Operation *getCombiner(linalg::LinalgOp nest, OpOperand &output);

int64_t countReductions(linalg::LinalgOp nest);

/// Builds a nest that stores `scalar` throughout `buffer`.
void createFillNest(ImplicitLocOpBuilder &b, Value scalar, Value buffer);

/// Builds a nest that copies one buffer to another of the same shape.
void copyBuffer(ImplicitLocOpBuilder &b, Value from, Value to);

/// Whether a nest on buffers reads, as an operand, one that it writes.
bool worksInPlace(linalg::LinalgOp nest);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_NESTS_H
