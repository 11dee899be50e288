//===- AxisLinks.h - Carries orders of axes across ops ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_AXISLINKS_H
#define TAZZA_TRANSFORMS_AXISLINKS_H

#include "Transforms/FlatScatter.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::tazza {

/// Axes, from the outermost in memory.
using AxisOrder = SmallVector<int64_t>;

/// The axes in `order` whose size may be other than 1.
AxisOrder dropUnitAxes(Value tensor, ArrayRef<int64_t> order);

/// Orders axes by the depths of their labels, and otherwise as they are
/// written.
AxisOrder sortAxes(ArrayRef<int64_t> labels,
                   function_ref<size_t(int64_t label)> getDepth);

/// Which axes of a tensor run along a window.
llvm::SmallBitVector findTaps(Value tensor);

/// The axes of `to`, a reshape of `from` or its input, that run through the
/// same positions as `axes`. Those must be neighbours, and static from there
/// on.
std::optional<AxisOrder> matchReshapedAxes(ArrayRef<int64_t> axes, Value from,
                                           Value to);

/// Says which axes of an op's input and result hold the same positions. Such
/// axes have one label, which several of them share if a reshape merges them.
class AxisLink {
public:
  /// For an op that adds, drops, permutes or regroups axes. A reshape has a
  /// link only if `sizes` are given.
  static std::optional<AxisLink> get(Operation *op, SizeAnalysis *sizes);

  Value getInput() const { return input.tensor; }
  Value getResult() const { return result.tensor; }
  /// Set if the link spans the three ops of a scatter.
  const std::optional<FlatScatter> &getScatter() const { return scatter; }

  /// The order on one side that matches the given one on the other. There is
  /// none if that side has further axes, or `order` parts those of one label.
  std::optional<AxisOrder> carryToResult(ArrayRef<int64_t> order) const {
    return carry(order, input, result);
  }
  std::optional<AxisOrder> carryToInput(ArrayRef<int64_t> order) const {
    return carry(order, result, input);
  }

private:
  struct Side {
    Value tensor;
    SmallVector<int64_t> labels;
  };

  AxisLink(Value from, Value to);
  void matchReshaped(SizeAnalysis &sizes);
  static std::optional<AxisOrder> carry(ArrayRef<int64_t> order,
                                        const Side &from, const Side &to);

  Side input, result;
  std::optional<FlatScatter> scatter;
};

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_AXISLINKS_H
