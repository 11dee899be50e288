//===- Folding.h - Helpers for folders --------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_FOLDING_H
#define TAZZA_DIALECT_FOLDING_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Folds `op` to `value`, unless one's type says more about sizes than the
/// other's.
inline OpFoldResult foldTo(Operation *op, Value value) {
  return op->getResult(0).getType() == value.getType() ? value : OpFoldResult();
}

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_FOLDING_H
