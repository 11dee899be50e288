//===- ProvenChecks.h - Drops checks that a loop's bounds imply -*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_PROVENCHECKS_H
#define TAZZA_TRANSFORMS_PROVENCHECKS_H

#include "mlir/IR/Block.h"

namespace mlir::tazza {

/// Erases the checks of indices that follow from the ranges of sizes and of
/// loops' indices, as those of `x[i]` do in a loop over the rows of `x`. A loop
/// without a check can write straight into a result.
///
/// Upstream's value bounds take arithmetic never to wrap, and its integer
/// ranges cannot relate an index to a dynamic size.
void eraseProvenChecks(Block &body);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_PROVENCHECKS_H
