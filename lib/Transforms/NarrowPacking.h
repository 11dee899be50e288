//===- NarrowPacking.h - Keeps a widened factor narrow ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_NARROWPACKING_H
#define TAZZA_TRANSFORMS_NARROWPACKING_H

#include "Transforms/FactorPacking.h"

namespace mlir::tazza {

/// For a constant factor that takes more room than what it is computed from,
/// such as bytes and their scales. Those *sources* are stored in panels, all of
/// one width, and the contraction computes the factor from them as it goes.
class NarrowPacking {
public:
  /// `fits` tells the constant values that are no larger than their resources.
  static std::optional<NarrowPacking> choose(const FactorPacking &packing,
                                             function_ref<bool(Value)> fits);
  void apply() const;

private:
  explicit NarrowPacking(const FactorPacking &packing) : packing(packing) {}

  bool trace(Value value, const PanelOrder &order,
             function_ref<bool(Value)> fits);

  FactorPacking packing;
  DenseMap<Value, PanelOrder> orders;
  SmallVector<Value> sources;
  /// The ops from the sources to the factor, in order.
  SmallVector<Operation *> steps;
  int64_t width = 1;
};

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_NARROWPACKING_H
