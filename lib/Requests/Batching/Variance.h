//===- Variance.h - What differs between the rows of a batch ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_BATCHING_VARIANCE_H
#define TAZZA_REQUESTS_BATCHING_VARIANCE_H

#include "Requests/Activity.h"

namespace mlir::tazza {

/// Finds the values in a `tazza.vmap` that may *vary* from row to row.
///
/// Some are *confined* to their row, since no batch could hold them: above all
/// a tensor that is *uneven*, such as `x[mask]`, whose very sizes vary. The ops
/// from such a value to its last use form a *run*, which takes row after row.
class Variance {
public:
  /// A bit for each axis of a tensor. A scalar has just the lowest.
  using Axes = uint32_t;
  /// From the first op of each run to its last.
  using Runs = llvm::SmallDenseMap<Operation *, Operation *>;

  explicit Variance(OpCounter &counter) : counter(counter) {}

  /// On the way, writes out the formulas that varying ops are batched through,
  /// and the checks on varying offsets.
  LogicalResult analyze(VmapOp op);

  bool varies(Value value) const { return values.contains(value); }
  bool varies(Operation *op) const { return ops.contains(op); }
  Axes getUnevenAxes(Value value) const { return values.lookup(value); }
  Runs findRuns(Block &block) const;

private:
  bool isConfined(Value value) const;

  void mark(Value value, Axes uneven = 0);
  void markAll(ValueRange all);
  void follow(ValueRange sources, ValueRange targets);
  void followCarries(Operation *loop, ValueRange inits, Region &body,
                     ValueRange carries, bool hasOwnLength);
  void followRegions(Operation *op);
  LogicalResult markByShapeRule(ShapeRuleOpInterface op);
  LogicalResult markResults(Operation *op);
  void markRuns(Block &block);

  LogicalResult visit(Block &block);
  /// Returns the op to visit next.
  FailureOr<Operation *> visit(Operation *op);

  OpCounter &counter;
  DenseMap<Value, Axes> values;
  DenseSet<Operation *> ops, checkedOps;
  /// Counts the changes to `values`, which only grow.
  int64_t version = 0;
};

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_BATCHING_VARIANCE_H
