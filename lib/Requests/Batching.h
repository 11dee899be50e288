//===- Batching.h - Answers requests for batches ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_BATCHING_H
#define TAZZA_REQUESTS_BATCHING_H

#include "Transforms/Decompose.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Attaches the rules of batching to their ops, once those are loaded.
void registerBatchRules(DialectRegistry &registry);

/// Replaces a `tazza.vmap`, which holds no other request, by ordinary ops.
LogicalResult answerVmap(VmapOp op, OpCounter &counter);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_BATCHING_H
