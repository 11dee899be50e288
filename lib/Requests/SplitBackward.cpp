//===- SplitBackward.cpp - Makes separate calls of two passes -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/SplitBackward.h"

#include "Support/FunctionEdits.h"
#include "Transforms/InputRules.h"
#include "mlir/IR/IRMapping.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// A reduction of fewer elements saves too little to be worth its memory.
static constexpr int64_t kMinSavedReduction = 8;

static bool isWorthSaving(Operation &op) {
  if (isa<ContractOp>(op) || op.hasTrait<HasOwnKernel>())
    return true;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce)
    return false;
  Shape shape = getMixedSizes(reduce.getInput().getType().getShape(), {});
  Size count = SizeBuilder().product(selectAxes(shape, reduce.getAxes()));
  return count.getConstant().value_or(kMinSavedReduction) >= kMinSavedReduction;
}

/// Erases the cotangents and all that depends on them.
static LogicalResult dropCotangents(func::FuncOp function,
                                    unsigned numForwardArguments) {
  Block &body = function.front();
  DenseSet<Value> dropped(llvm::from_range,
                          body.getArguments().drop_front(numForwardArguments));
  SmallVector<Operation *> dependent;
  for (Operation &op : body) {
    if (llvm::none_of(op.getOperands(),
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

  // From the end, so that a sum which only feeds others is not saved.
  DenseMap<Value, Value> sums;
  for (Operation &op : function.front())
    if (isWorthSaving(op))
      for (Value result : op.getResults())
        sums[toBackward.lookup(result)] = result;
  Block &body = backward.front();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body))) {
    for (Value result : op.getResults()) {
      Value saved = sums.lookup(result);
      if (!saved || result.use_empty())
        continue;
      forwardReturn.insertOperands(forwardReturn.getNumOperands(), saved);
      result.replaceAllUsesWith(body.addArgument(saved.getType(), op.getLoc()));
    }
    if (isOpTriviallyDead(&op))
      op.erase();
  }
  updateType(function);
  updateType(backward);
  return success();
}
