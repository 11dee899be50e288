//===- FunctionEdits.h - Tidies a function after a rewrite ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_FUNCTIONEDITS_H
#define TAZZA_SUPPORT_FUNCTIONEDITS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

/// On a function whose primitives have become kernels.
inline constexpr StringLiteral kFusedAttr = "tazza.fused";

/// Erases the ops of a block that have no effect and no use.
inline void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

/// Sets a function's type from its arguments and from what it returns.
inline void updateType(func::FuncOp function) {
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.back().getOperandTypes()));
}

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_FUNCTIONEDITS_H
