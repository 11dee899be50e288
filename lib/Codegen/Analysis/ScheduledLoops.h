//===- ScheduledLoops.h - Whether loops suit a nest -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_ANALYSIS_SCHEDULEDLOOPS_H
#define TAZZA_CODEGEN_ANALYSIS_SCHEDULEDLOOPS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tazza {

/// Checks the loops of a schedule, each a list of the dimensions that are
/// collapsed into it, against the nest that it may have been written for.
LogicalResult verifyScheduledLoops(linalg::LinalgOp nest,
                                   ArrayRef<Attribute> loops);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_ANALYSIS_SCHEDULEDLOOPS_H
