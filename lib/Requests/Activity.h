//===- Activity.h - Which values have derivatives ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_ACTIVITY_H
#define TAZZA_REQUESTS_ACTIVITY_H

#include "Transforms/Decompose.h"
#include "tazza/Dialect/Regions.h"

namespace mlir::tazza {

enum class Direction { Forward, Reverse };

/// The ops of a block that lie between two others.
struct Span {
  /// All but the terminator.
  static Span of(Block &block) { return {nullptr, &block.back()}; }

  Operation *getFirst() const {
    return after ? after->getNextNode() : &end->getBlock()->front();
  }
  auto getOps() const {
    return llvm::make_range(getFirst()->getIterator(), end->getIterator());
  }

  /// Null stands for the start of the block.
  Operation *after;
  Operation *end;
};

/// What an op's regions read from outside.
SmallVector<Value> getCaptures(Operation *op);
/// That, and its operands.
SetVector<Value> getUsedValues(Operation *op);

inline bool hasCustomRule(Operation *op) {
  return isa<CustomJVPOp, CustomVJPOp>(op);
}

/// The part of a program that a custom rule stands for.
struct RuledPart {
  explicit RuledPart(Operation *op);

  ValueRange inputs, outputs;
  /// The ops that lead from the inputs to the outputs, in order.
  SmallVector<Operation *> ops;
  /// The other floats that the outputs are made from.
  SmallVector<Value> closure;
};

/// A value is varied if it depends smoothly on some variables, and active if
/// some outputs also depend on it. Both are known inside regions too.
class Activity {
public:
  Activity(Span span, ValueRange variables, ValueRange outputs);

  /// Replaces each varied op that has no rule by its formula, and fails as soon
  /// as `checkProgress` does.
  static LogicalResult expand(Span span, ValueRange variables,
                              Direction direction, OpCounter &counter,
                              function_ref<LogicalResult()> checkProgress);

  bool isVaried(Value value) const { return varied.contains(value); }
  bool isActive(Value value) const { return active.contains(value); }

private:
  /// Returns the op to go on from if it replaces the given one, and else null.
  using Expander = function_ref<FailureOr<Operation *>(Operation *)>;

  explicit Activity(ValueRange variables)
      : varied(llvm::from_range, variables) {}

  LogicalResult findVaried(Span span, Expander expander);
  LogicalResult findVariedInside(Operation *op, Expander expander);
  void findActive(Span span);
  void findActiveInside(Operation *op);
  bool activate(Value value) {
    return isVaried(value) && active.insert(value).second;
  }

  DenseSet<Value> varied, active;
};

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_ACTIVITY_H
