//===- SplitBackward.h - Makes separate calls of two passes -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_SPLITBACKWARD_H
#define TAZZA_REQUESTS_SPLITBACKWARD_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

/// Splits a function of primitives, which takes cotangents last and returns
/// gradients last, into its forward pass and a backward function after it.
///
/// The forward pass also returns the reductions, products and results of loops
/// that the backward pass needs, which takes them as further arguments. All
/// else it computes again from the arguments, as that costs less than keeping
/// it.
LogicalResult splitBackward(func::FuncOp function, unsigned numForwardArguments,
                            unsigned numForwardResults);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_SPLITBACKWARD_H
