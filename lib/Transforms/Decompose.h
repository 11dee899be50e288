//===- Decompose.h - Replaces named ops by their formulas -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_DECOMPOSE_H
#define TAZZA_TRANSFORMS_DECOMPOSE_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::tazza {

/// Counts a function's ops while a pass adds to it, so that the pass can stop
/// at a limit, and not when memory runs out.
class OpCounter final : public RewriterBase::Listener {
public:
  explicit OpCounter(Block &body) : count(std::ssize(body.getOperations())) {}

  int64_t getCount() const { return count; }

  void notifyOperationInserted(Operation *, OpBuilder::InsertPoint) override {
    ++count;
  }
  void notifyOperationErased(Operation *) override { --count; }

private:
  int64_t count;
};

/// Whether the op has to give way to its formula, being no primitive.
bool isNamedOp(Operation *op);

/// Builds the run-time checks of an op's shape rule.
LogicalResult buildChecks(Operation *op, ImplicitLocOpBuilder &builder);

/// Replaces an op by values whose types may say more or less about sizes.
void replaceWithCompatible(Operation *op, ArrayRef<Value> values,
                           ImplicitLocOpBuilder &builder);

/// Replaces a named op by its checks and its formula, which may hold named ops
/// itself. Returns the op that now stands in its place.
FailureOr<Operation *> decomposeOnce(Operation *op, OpCounter &counter);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_DECOMPOSE_H
