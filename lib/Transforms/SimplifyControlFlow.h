//===- SimplifyControlFlow.h - Trims loops and branches ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_SIMPLIFYCONTROLFLOW_H
#define TAZZA_TRANSFORMS_SIMPLIFYCONTROLFLOW_H

#include "mlir/IR/Block.h"

namespace mlir::tazza {

/// Inlines the branches that are sure to be taken, drops the carries and
/// results that nothing needs, and moves out of loops what every step computes
/// alike, or could compute for all steps at once. The program's checks must be
/// explicit. Returns whether anything changed.
bool simplifyControlFlow(Block &body);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_SIMPLIFYCONTROLFLOW_H
