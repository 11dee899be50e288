//===- UserNests.h - Linalg's ops in a user's program -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_USERNESTS_H
#define TAZZA_TRANSFORMS_USERNESTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tazza {

/// Whether `op` is a structured op of linalg's own, named or generic.
bool isLinalgNest(Operation *op);

/// Accepts a body of scalar ops that every back end has code for.
LogicalResult verifyUserBody(linalg::LinalgOp nest);

/// Replaces a named op by the generic one that it stands for.
linalg::GenericOp generalize(linalg::LinalgOp nest);

/// Leaves `linalg.generic` as the only way in which a function uses linalg.
/// Empty and filled tensors become broadcasts, the first of zero.
LogicalResult adoptUserNests(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_USERNESTS_H
