//===- FactorPacking.h - Stores a reused factor in panels -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_FACTORPACKING_H
#define TAZZA_TRANSFORMS_FACTORPACKING_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// The order in which tiles read a tensor with static sizes.
struct PanelOrder {
  /// Stores the tensor so, and gives it back by `tazza.join_panels`. With
  /// `isKept`, a barrier holds the panels where they are built.
  Value store(Composer &c, Value tensor, int64_t width,
              bool isKept = false) const;
  bool operator==(const PanelOrder &) const = default;

  /// Its axes, by where they go: ahead of the panels, across them, and along
  /// them.
  SmallVector<int64_t> batch, columns, terms;
};

/// Panels are a cache line wide, which suits every CPU.
int64_t getPanelWidth(Value tensor);

/// A factor with static sizes that many runs of a contraction share, and the
/// order in which tiles read it.
struct FactorPacking {
  /// Nothing if the factor is best read as it is.
  static std::optional<FactorPacking> choose(ContractOp op, unsigned operand);
  /// Makes the contraction read the factor from panels. With a `loop` around
  /// the contraction, they are stored ahead of that.
  void apply(Operation *loop = nullptr) const;

  ContractOp op;
  unsigned operand;
  PanelOrder order;
};

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_FACTORPACKING_H
