//===- ExpandUpdates.h - Fuses updates that need no memory ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_EXPANDUPDATES_H
#define TAZZA_TRANSFORMS_EXPANDUPDATES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tazza {

/// Moves a transpose from the input of a `tazza.update_slice` to its result.
void populateUpdatePatterns(RewritePatternSet &patterns);

/// Turns each `tazza.update_slice` that has nothing to update in place into a
/// choice of elements, which fuses with its neighbours. Returns whether there
/// was one.
bool expandUpdates(func::FuncOp function);

/// Whether the op has to precede all writes to the caller's memory: it can fail
/// or print, or data decides a size by it or how long it takes.
bool holdsUpWrites(Operation *op);

/// Where such an op needs an updated argument, has it read a choice of elements
/// instead. The update can then follow it, in place. Returns whether there was
/// one.
bool deferUpdates(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_EXPANDUPDATES_H
