//===- RegularNests.h - The nests that schedules take -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_REGULARNESTS_H
#define TAZZA_DISPATCH_REGULARNESTS_H

#include "Dispatch/Nests.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

/// Whether each index is a loop of its own, or 0 on an axis of size 1.
bool hasPlainIndices(linalg::LinalgOp nest, OpOperand &operand);

/// Whether each point of the nest has an element of `output` to itself.
bool spansAllLoops(linalg::LinalgOp nest, OpOperand &output);

/// Whether a nest has the form that fusion gives it, whatever its outputs hold
/// at first:
/// - Operands are shaped, and have plain indices.
/// - The body is loads, branches of one result, and scalar arithmetic that may
///   run on idle lanes.
/// - An output spans all loops and is not read, or it spans the parallel ones
///   and is read by its combiner alone.
bool hasRegularForm(Operation *nest);

/// Whether `output` starts from a fill, which its combiner may take in any
/// number of times.
bool startsNeutral(linalg::LinalgOp nest, OpOperand &output);

/// Whether a nest has that form, and each of its reductions starts so.
bool isRegular(Operation *nest);

/// The same, but a reduction may also have no fill, and go on from what its
/// buffer holds.
bool isRegularOrResumes(Operation *nest);

/// What every pass requires of a host program on tensors.
LogicalResult verifyTensorProgram(func::FuncOp function);

/// What every pass requires of a nest on buffers.
LogicalResult verifyBufferNest(Operation *nest);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_REGULARNESTS_H
