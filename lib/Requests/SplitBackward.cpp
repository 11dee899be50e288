//===- SplitBackward.cpp - Makes separate calls of two passes -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/SplitBackward.h"

#include "Requests/ControlFlow/Residuals.h"
#include "Support/FunctionEdits.h"
#include "Transforms/InputRules.h"

using namespace mlir;
using namespace mlir::tazza;

/// Erases the cotangents and all that depends on them.
static LogicalResult dropCotangents(func::FuncOp function,
                                    unsigned numForwardArguments) {
  Block &body = function.front();
  DenseSet<Value> dropped(llvm::from_range,
                          body.getArguments().drop_front(numForwardArguments));
  SmallVector<Operation *> dependent;
  for (Operation &op : body) {
    if (llvm::none_of(getUsedValues(&op),
                      [&](Value operand) { return dropped.contains(operand); }))
      continue;
    if (isa<func::ReturnOp>(op))
      return emitInputError(&op, "has a forward result that needs a cotangent");
    dropped.insert_range(op.getResults());
    dependent.push_back(&op);
  }
  for (Operation *op : llvm::reverse(dependent))
    op->erase();
  body.eraseArguments(numForwardArguments,
                      body.getNumArguments() - numForwardArguments);
  return success();
}

LogicalResult tazza::splitBackward(func::FuncOp function,
                                   unsigned numForwardArguments,
                                   unsigned numForwardResults) {
  IRMapping toBackward;
  func::FuncOp backward = function.clone(toBackward);
  backward.setName((function.getName() + ".backward").str());
  function->getBlock()->push_back(backward);
  backward.front().back().eraseOperands(0, numForwardResults);
  Operation &forwardReturn = function.front().back();
  forwardReturn.eraseOperands(
      numForwardResults, forwardReturn.getNumOperands() - numForwardResults);
  if (failed(dropCotangents(function, numForwardArguments)))
    return failure();
  eraseDeadOps(function.front());
  // What the forward call has printed, the backward one does not repeat.
  function.walk([&](PrintOp print) { toBackward.lookup(&*print)->erase(); });

  DenseMap<Operation *, Operation *> originals;
  for (Operation &op : function.front().without_terminator())
    originals[toBackward.lookup(&op)] = &op;
  // From the end, so that a sum which only feeds others is not saved.
  Block &body = backward.front();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body))) {
    Operation *original = originals.lookup(&op);
    bool isSaved = original && isWorthSaving(original);
    for (OpResult result : op.getResults()) {
      if (!isSaved || result.use_empty())
        continue;
      Value saved = original->getResult(result.getResultNumber());
      forwardReturn.insertOperands(forwardReturn.getNumOperands(), saved);
      result.replaceAllUsesWith(body.addArgument(saved.getType(), op.getLoc()));
    }
    // The forward pass has made the checks in its loops.
    if (isSaved || isOpTriviallyDead(&op))
      op.erase();
  }
  updateType(function);
  updateType(backward);
  return success();
}
