//===- LayoutPlan.h - Decides the order of each op's axes -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_LAYOUTPLAN_H
#define TAZZA_TRANSFORMS_LAYOUTPLAN_H

#include "Transforms/AxisLinks.h"

namespace mlir::tazza {

/// The orders in which an op is to take its inputs and give its result.
struct OpLayout {
  Operation *op;
  /// Empty for a contraction, which takes any.
  AxisOrder input;
  AxisOrder result;
  /// Set if the op ends a scatter, whose terms are then the input.
  std::optional<FlatScatter> scatter = std::nullopt;
};

/// Whether each axis of the op's result is that same axis of all its inputs.
bool keepsAxes(Operation *op);

/// Whether the op is a contraction of windows.
bool isConvolution(Operation *op);

/// Lists the ops that should not stay row-major, in the program's order. A
/// function with convolutions needs `sizes` that have visited all of it.
SmallVector<OpLayout> planLayouts(ArrayRef<Operation *> ops,
                                  SizeAnalysis *sizes);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_LAYOUTPLAN_H
