//===- BatchRules.h - Each op's rule of batching ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_BATCHING_BATCHRULES_H
#define TAZZA_REQUESTS_BATCHING_BATCHRULES_H

#include "Requests/Batching/Batch.h"
#include "Transforms/Decompose.h"

namespace mlir::tazza {

void attachIndexingBatchRules(MLIRContext &context);
void attachProductBatchRules(MLIRContext &context);
void attachSizeBatchRules(MLIRContext &context);

/// Whether an op has a rule, and works on each element by itself.
bool isElementwise(Operation *op);

/// Whether a named op is batched through its formula. One whose derivatives
/// would then change is not, and runs row by row if it has no rule.
bool isBatchedByFormula(Operation *op);

/// Replaces such an op. Returns the first op that now stands in its place.
FailureOr<Operation *> decomposeForBatch(Operation *op, OpCounter &counter);

/// Makes a rule of a function of a `BatchedOp` and an `OpTy`. That gives the
/// batch of the one result, or the op that makes all, or several batches. Null
/// means that it does not apply.
template <typename OpTy, auto Function>
struct BatchRule
    : BatchRuleOpInterface::FallbackModel<BatchRule<OpTy, Function>> {
  SmallVector<Value> batch(Operation *op, Composer &c, Size size,
                           ArrayRef<Value> batches) const {
    return collect(Function(BatchedOp(c, size, op, batches), OpTy(op)));
  }

private:
  static SmallVector<Value> collect(SmallVector<Value> all) { return all; }
  static SmallVector<Value> collect(Value one) {
    return SmallVector<Value>(one ? 1 : 0, one);
  }
  static SmallVector<Value> collect(Operation *op) {
    return SmallVector<Value>(op ? ValueRange(op->getResults()) : ValueRange());
  }
};

/// Gives `Ops` the rule of one function. Without `Ops`, it is for the op that
/// the function takes.
template <auto Function, typename... Ops>
void attachBatchRule(MLIRContext &context) {
  using OpTy = llvm::function_traits<decltype(Function)>::template arg_t<1>;
  if constexpr (sizeof...(Ops) == 0)
    attachBatchRule<Function, OpTy>(context);
  (OperationName(Ops::getOperationName(), &context)
       .attachInterface<BatchRule<OpTy, Function>>(),
   ...);
}

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_BATCHING_BATCHRULES_H
