//===- Phases.h - What has to precede the results ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// These take the ops of a host program, on tensors or on buffers.

#ifndef TAZZA_DISPATCH_PHASES_H
#define TAZZA_DISPATCH_PHASES_H

#include "mlir/IR/Operation.h"

namespace mlir::tazza {

/// Whether the op belongs in the shape function. That is where a call can fail
/// or be abandoned, which it must be able to if data decides how long it takes.
bool belongsToShapes(Operation *op);

/// Whether the op gives a scalar, from data, that a size may be computed from.
bool decidesSizes(Operation *op);

/// The arithmetic within `controlFlow` that gives `values`, in order. Nothing
/// if they depend on its step, or on data that is read inside.
std::optional<SmallVector<Operation *>>
findInvariantSlice(ValueRange values, Operation *controlFlow);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_PHASES_H
