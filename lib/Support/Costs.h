//===- Costs.h - What an op costs for one element ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_COSTS_H
#define TAZZA_SUPPORT_COSTS_H

#include "mlir/IR/Operation.h"

namespace mlir::tazza {

/// Rough figures for any target, in which an addition counts 1.
struct Cost {
  int64_t time = 0;
  /// Instructions, with those on paths that are seldom taken.
  int64_t code = 0;
};

/// Of a primitive, or of a scalar op in a nest's body.
Cost getCost(Operation *op);

/// Of one point of a nest, if it takes every branch.
Cost sumCosts(Region &body);

/// The ops of one point, of which a math function is one. Conversions, and
/// arithmetic on positions, do not count.
int64_t countArithmetic(Region &body);

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_COSTS_H
