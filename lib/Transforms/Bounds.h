//===- Bounds.h - Bounds on a tensor's elements -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_BOUNDS_H
#define TAZZA_TRANSFORMS_BOUNDS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Where a tensor's elements lie, NaN aside.
struct Bounds {
  /// What the type allows.
  static Bounds of(Type dtype);
  /// From the types, literals and clamps of the last few ops.
  static Bounds find(Value tensor);

  bool contains(const Bounds &other) const {
    return low <= other.low && other.high <= high;
  }

  double low = -kInfinity, high = kInfinity;
  /// Whether they are whole numbers, and so not NaN.
  bool areWhole = false;
};

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_BOUNDS_H
