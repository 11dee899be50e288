//===- StackedProducts.h - Takes products out of a loop ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A weight's gradient is a sum over the steps of small products, which no later
// step reads. With its factors stacked, it is one large product after the loop.

#ifndef TAZZA_REQUESTS_CONTROLFLOW_STACKEDPRODUCTS_H
#define TAZZA_REQUESTS_CONTROLFLOW_STACKEDPRODUCTS_H

#include "Requests/ControlFlow/Residuals.h"

namespace mlir::tazza {

/// Decides what a loop leaves for later, and makes it yield what that takes.
class StackedProducts {
public:
  explicit StackedProducts(ForiLoopOp loop)
      : loop(loop), steps(*loop.getBody()) {}

  /// Removes the terms that `sumOverSteps` should add from some carries, which
  /// the loop only adds to. Returns those of each.
  SmallVector<SmallVector<Value>>
  takeFromTotals(ArrayRef<BlockArgument> totals);

  /// Readies a value of the body for `stackOverSteps`.
  void prepareToStack(Value value);

private:
  void takeFromTotal(BlockArgument total, SmallVectorImpl<Value> &terms);
  bool prepareToSum(Value term);
  bool stackFactors(ValueRange factors, Value weights);

  ForiLoopOp loop;
  StepAnalysis steps;
};

// These build after the loop, which has its results by then.
Value sumOverSteps(Composer &c, ForiLoopOp loop, Value term);
Value stackOverSteps(Composer &c, ForiLoopOp loop, Value value);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_CONTROLFLOW_STACKEDPRODUCTS_H
