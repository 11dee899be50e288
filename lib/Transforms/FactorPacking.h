//===- FactorPacking.h - Stores a reused factor in panels -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_FACTORPACKING_H
#define TAZZA_TRANSFORMS_FACTORPACKING_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// A factor with static sizes that many runs of a contraction share, and the
/// order in which tiles read it.
struct FactorPacking {
  /// Nothing if the factor is best read as it is.
  static std::optional<FactorPacking> choose(ContractOp op, unsigned operand);
  /// Makes the contraction read the factor from panels, by `tazza.join_panels`.
  /// They are a cache line wide, which suits every CPU.
  /// With a `loop` around the contraction, they are stored ahead of that.
  void apply(Operation *loop = nullptr) const;

  ContractOp op;
  unsigned operand;
  /// The factor's axes, by where they go: ahead of the panels, across them, and
  /// along them.
  SmallVector<int64_t> batch, columns, terms;
};

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_FACTORPACKING_H
