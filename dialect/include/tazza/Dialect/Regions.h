//===- Regions.h - The regions of control flow ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_REGIONS_H
#define TAZZA_DIALECT_REGIONS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// The tensors that a region yields. It must be one block, whose arguments can
/// hold values of the `parameters`' types. `name` is what messages call it.
FailureOr<ValueRange> requireSubprogram(ShapeRule &rule, RegionRange regions,
                                        unsigned number, TypeRange parameters,
                                        StringRef name);

/// Requires that two lists of tensors pair up in shapes and element types.
/// `message` has a hole for a position, then for what differs in each list.
LogicalResult requireAlike(ShapeRule &rule, ValueRange lhs, ValueRange rhs,
                           StringRef message);

/// What the region's one block yields.
inline OperandRange getYielded(Region &region) {
  return region.front().back().getOperands();
}

/// Calls `visit` on `body` and on each program that is nested in it, the inner
/// ones first.
void walkPrograms(Block &body, function_ref<void(Block &)> visit);

/// The ops of `body` and of its subprograms, in the order that they are
/// written.
SmallVector<Operation *> listProgramOps(Block &body);

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_REGIONS_H
