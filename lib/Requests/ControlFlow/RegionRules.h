//===- RegionRules.h - Derivatives of ops with regions ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each of these reads the derivatives that it needs from a sweep, and leaves
// there those that it makes.

#ifndef TAZZA_REQUESTS_CONTROLFLOW_REGIONRULES_H
#define TAZZA_REQUESTS_CONTROLFLOW_REGIONRULES_H

#include "Requests/Sweep.h"

namespace mlir::tazza {

/// Builds a branch, a loop or a checkpoint that also gives tangents. It takes
/// the op's place if `canReplace`, for which the builder must stand there.
LogicalResult pushThroughBodies(Sweep &sweep, Operation *op, bool canReplace);

/// May replace the op by one that also gives what the backward pass reads.
LogicalResult pullThroughBodies(Sweep &sweep, Operation *op);

LogicalResult pushThroughCustomRule(Sweep &sweep, Operation *op);
LogicalResult pullThroughCustomRule(Sweep &sweep, Operation *op);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_CONTROLFLOW_REGIONRULES_H
