//===- Recurrence.h - A value that passes along an axis ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_RECURRENCE_H
#define TAZZA_REQUESTS_RECURRENCE_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// The direction in which something runs through a tensor.
struct Course {
  Course turn() const { return {axis, !reverse}; }

  /// The element before each, and `first` for the one that has none.
  Value takePrevious(Composer &c, Value tensor, double first) const;

  /// Solves `h = where(continues, factors * previous h, 0) + terms`, from 0 and
  /// in a loop. Null factors are 1. It never divides or subtracts, so it is
  /// right at zeros, and nothing passes a place that does not continue.
  Value solve(Composer &c, Value terms, Value continues,
              Value factors = {}) const;

  int64_t axis;
  bool reverse = false;
};

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_RECURRENCE_H
