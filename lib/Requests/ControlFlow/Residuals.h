//===- Residuals.h - What a backward pass needs -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_CONTROLFLOW_RESIDUALS_H
#define TAZZA_REQUESTS_CONTROLFLOW_RESIDUALS_H

#include "Requests/Activity.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tazza {

/// Whether an op's results cost more to compute again than to keep.
bool isWorthSaving(Operation *op);

/// A copy of ops that have run before, built where the builder stands.
struct Replay {
  Replay(OpBuilder &builder, ArrayRef<Operation *> ops, IRMapping given = {});

  SmallVector<Value> lookUp(ValueRange originals) const;

  IRMapping mapping;
  Span span;
};

/// How the values in a loop's body may differ between steps.
class StepAnalysis {
public:
  explicit StepAnalysis(Block &body) { visit(body, /*argumentsResize=*/false); }

  bool varies(Value value) const { return varying.contains(value); }
  bool keepsShape(Value value) const { return !resizing.contains(value); }

private:
  void visit(Block &block, bool argumentsResize);
  void visit(Operation *op);

  DenseSet<Value> varying, resizing;
};

/// Sorts the values of a forward region that a backward one reads into those
/// that it must be given, and those that it computes again from them.
class Residuals {
public:
  Residuals(Block &forward, Block &backward, function_ref<bool(Value)> canSave);

  /// Arguments of the forward block, and results that are worth saving.
  ArrayRef<Value> getNeeded() const { return needed; }

  /// Frees the backward block from the forward one, given what stands for each
  /// needed value there.
  void supply(OpBuilder &builder, function_ref<Value(Value)> getStandIn);

private:
  void forEachUse(function_ref<void(OpOperand &)> visit);

  Block *forward, *backward;
  SmallVector<Value> needed;
  SmallVector<Operation *> recomputed;
};

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_CONTROLFLOW_RESIDUALS_H
