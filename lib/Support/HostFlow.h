//===- HostFlow.h - The loops of a host program -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// From fusion on, a host program's control flow is that of `scf`. The same ops
// within a nest or a kernel are none of these functions' business.

#ifndef TAZZA_SUPPORT_HOSTFLOW_H
#define TAZZA_SUPPORT_HOSTFLOW_H

#include "mlir/IR/Block.h"

namespace mlir::tazza {

bool isLoop(Operation *op);
bool isLoopOrBranch(Operation *op);

/// The ops of `body` and of its control flow, in the order that they are
/// written.
SmallVector<Operation *> listHostOps(Block &body);

/// Calls `visit` on `body` and on each block of its control flow, the inner
/// ones first.
void walkHostBlocks(Block &body, function_ref<void(Block &)> visit);

void eraseDeadHostOps(Block &body);

/// The op of the function's own block that `op` is, or lies in.
Operation *getOutermost(Operation *op);

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_HOSTFLOW_H
