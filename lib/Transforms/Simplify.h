//===- Simplify.h - Folds primitives and merges equal ones ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_SIMPLIFY_H
#define TAZZA_TRANSFORMS_SIMPLIFY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Does what `tazza-simplify` does.
LogicalResult simplify(func::FuncOp function);

/// Relabels `op` to give its result's axes in `order`. The type is left as is.
void permuteResultLabels(ContractOp op, ArrayRef<int64_t> order);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_SIMPLIFY_H
