//===- SplitJoins.h - Bounds the parts of a concatenation -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_SPLITJOINS_H
#define TAZZA_TRANSFORMS_SPLITJOINS_H

#include "mlir/IR/Operation.h"

namespace mlir::tazza {

/// Joins hundreds of parts in groups first. That may take another copy, but the
/// time to compile or differentiate a join grows with the square of its parts.
void splitWideJoins(Operation *root);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_SPLITJOINS_H
