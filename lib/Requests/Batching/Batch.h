//===- Batch.h - What the rules of batching work with -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_BATCHING_BATCH_H
#define TAZZA_REQUESTS_BATCHING_BATCH_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// A `tazza.check` for each row.
struct RowCheck {
  Location location;
  Value conditions;
  ErrorKind kind;
  StringRef message;
  /// Sizes, or batches of them.
  SmallVector<Value> values;
};

/// Builds ops on batches, which have `size` rows along their first axis. A
/// batch of sizes is a vector of i64, and one of conditions a vector of bools.
class Batch {
public:
  Batch(Composer &c, Size size) : c(c), size(size) {}

  /// The type of a batch of a tensor, a size or a condition.
  RankedTensorType getType(Type row) const;
  Shape getShape(ArrayRef<Size> row) const;

  /// A size or a condition as a tensor of rank 0. A tensor stays as it is.
  Value toTensor(Value value) const;
  /// The batch each of whose rows is `shared`.
  Value repeat(Value shared) const;
  /// Chooses whole rows by a vector of bools.
  Value chooseRows(Value conditions, Value onTrue, Value onFalse) const;
  /// The number of the first row that is true, or else `size` or more.
  Value findFirst(Value conditions) const;

  /// Fails the call as the first row that fails any of `checks` would.
  void check(ArrayRef<RowCheck> checks) const;

  Composer &c;
  const Size size;
};

/// One op and its operands' batches, as its rule sees them.
class BatchedOp : public Batch {
public:
  BatchedOp(Composer &c, Size size, Operation *op, ArrayRef<Value> batches)
      : Batch(c, size), op(op), batches(batches) {}

  /// The batch of an operand. Null if all rows share it.
  Value find(Value operand) const;
  /// The batch of an operand, which is repeated if all rows share it.
  Value get(Value operand) const;
  /// The shape of one row of an operand.
  Shape getRowShape(Value operand) const;
  bool shares(ValueRange operands) const;
  bool sharesSizes() const;

  /// A copy of the op whose results are batches.
  Operation *rebuild(ValueRange operands) const;
  /// As that, on the batches of all its tensors.
  Operation *rebuild() const;

private:
  Operation *op;
  ArrayRef<Value> batches;
};

/// The same axes in a batch.
SmallVector<int64_t> shiftAxes(ArrayRef<int64_t> axes);
/// The batch's own axis, and then those.
SmallVector<int64_t> withBatchAxis(ArrayRef<int64_t> axes);
Value moveAxis(Composer &c, Value tensor, int64_t from, int64_t to);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_BATCHING_BATCH_H
