//===- Requests.cpp - Answers a function's requests -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Requests are answered in program order, those in a region ahead of its op. An
// inner one has thus become ordinary ops by the time that an outer one reads
// them, which is all that higher orders take.

#include "Requests/Requests.h"

#include "Requests/Batching.h"
#include "Requests/ControlFlow/RegionEdits.h"
#include "Requests/Rules.h"
#include "Requests/Sweep.h"
#include "Support/FunctionEdits.h"
#include "Transforms/InputRules.h"

using namespace mlir;
using namespace mlir::tazza;

/// The ops from the first variable up to the request, or to the op around it.
static FailureOr<Span> findSpan(Operation *request, ValueRange variables,
                                ValueRange outputs) {
  if (variables.empty())
    return Span{request->getPrevNode(), request};
  Operation *first = variables.front().getDefiningOp();
  Block *block = first->getBlock();
  auto isInBlock = [&](Value value) { return value.getParentBlock() == block; };
  auto isInReach = [&](Value value) {
    return value.getParentRegion()->isAncestor(block->getParent());
  };
  if (!llvm::all_of(variables, isInBlock) || !llvm::all_of(outputs, isInReach))
    return emitInputError(request,
                          "needs its variables and outputs in one block");
  for (Value variable : variables)
    if (variable.getDefiningOp()->isBeforeInBlock(first))
      first = variable.getDefiningOp();
  return Span{first, block->findAncestorOpInBlock(*request)};
}

template <typename RequestOp>
static LogicalResult answerDerivative(RequestOp op, Direction direction,
                                      OpCounter &counter) {
  Derivation derivation(op, counter);
  FailureOr<Span> span = findSpan(op, op.getVariables(), op.getOutputs());
  if (failed(span) ||
      failed(derivation.expand(*span, op.getVariables(), direction)) ||
      failed(buildChecks(op, derivation.builder)))
    return failure();

  bool isReverse = direction == Direction::Reverse;
  ValueRange seeded = op.getVariables(), targets = op.getOutputs();
  if (isReverse)
    std::swap(seeded, targets);
  Sweep sweep(derivation, *span, op.getVariables(), op.getOutputs());
  for (auto [value, seed] : llvm::zip_equal(seeded, op.getSeeds()))
    sweep.add(value, seed);
  if (failed(isReverse ? sweep.pullBack() : sweep.pushForward()))
    return failure();

  derivation.builder.setLoc(op.getLoc());
  Composer &c = derivation.composer;
  SmallVector<Value> results = llvm::map_to_vector(targets, [&](Value target) {
    Value derivative = sweep.getOrZeros(target);
    // A batch must see that its sizes depend on the row no more than these.
    if (op->template getParentOfType<VmapOp>() &&
        !cast<ShapedType>(derivative.getType()).hasStaticShape())
      return c.reshape(derivative, c.getShape(target));
    return derivative;
  });
  replaceWithCompatible(op, results, derivation.builder);
  return success();
}

/// What a loop only passes along is then read like anything else from outside,
/// and so is not saved in each step.
static void bypassUnchangedCarries(Operation *loop) {
  for (auto [init, carry, next, result] :
       llvm::zip(getInits(loop), getCarries(loop),
                 getBodies(loop).front().front().back().getOpOperands(),
                 loop->getResults())) {
    OpOperand *kept = &next;
    if (next.get() != carry || init.getType() != carry.getType() ||
        init.getType() != result.getType())
      continue;
    carry.replaceUsesWithIf(init, [&](OpOperand &use) { return &use != kept; });
    result.replaceAllUsesWith(init);
  }
}

static LogicalResult requireOwnInputs(Operation *op) {
  for (Value input : op->getOperands().drop_front(op->getNumResults()))
    if (input.getParentBlock() != op->getBlock())
      return emitInputError(op, "needs inputs that are made in its own block; "
                                "pass each through a 'tazza.variable' there");
  return success();
}

static LogicalResult answerRequest(Operation *op, OpCounter &counter) {
  if (auto reverse = dyn_cast<VJPOp>(op))
    return answerDerivative(reverse, Direction::Reverse, counter);
  if (auto forward = dyn_cast<JVPOp>(op))
    return answerDerivative(forward, Direction::Forward, counter);
  if (auto batch = dyn_cast<VmapOp>(op))
    return answerVmap(batch, counter);
  if (hasCustomRule(op))
    return requireOwnInputs(op);
  if (isa<ForiLoopOp, WhileLoopOp>(op))
    bypassUnchangedCarries(op);
  return success();
}

static LogicalResult answerRequestsIn(Block &block, OpCounter &counter) {
  auto isOfInterest = [](Operation *op) {
    return isa<VJPOp, JVPOp>(op) || op->hasTrait<HasSubprograms>();
  };
  for (Operation *op :
       llvm::filter_to_vector(llvm::make_pointer_range(block), isOfInterest)) {
    for (Region &region : op->getRegions())
      if (failed(answerRequestsIn(region.front(), counter)))
        return failure();
    if (failed(answerRequest(op, counter)))
      return failure();
  }
  return success();
}

bool tazza::isRequestOrHint(Operation *op) {
  return isa<CheckpointOp, JVPOp, VariableOp, VJPOp, VmapOp>(op) ||
         hasCustomRule(op);
}

LogicalResult tazza::answerRequests(func::FuncOp function) {
  Block &body = function.front();
  settlePartitions(function);
  OpCounter counter(body);
  if (failed(answerRequestsIn(body, counter)))
    return failure();
  body.walk([](Operation *op) {
    if (isa<CheckpointOp, VariableOp>(op) || hasCustomRule(op))
      dissolve(op);
  });
  eraseDeadOps(body);

  int64_t count = 0;
  walkPrograms(body, [&](Block &block) {
    count += std::ssize(block.getOperations()) - 1;
  });
  return count > kMaxOpsPerFunction ? refuseSize(function) : success();
}
