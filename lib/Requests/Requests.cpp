//===- Requests.cpp - Answers requests for derivatives --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Requests are answered in program order. An inner one has thus become ordinary
// ops by the time that an outer one reads them, which is all that higher orders
// take.

#include "Requests/Requests.h"

#include "Requests/Rules.h"
#include "Support/FunctionEdits.h"
#include "Transforms/Decompose.h"
#include "Transforms/InputRules.h"

using namespace mlir;
using namespace mlir::tazza;

static LogicalResult refuseSize(Operation *op) {
  return emitInputError(op, "passes the limit of " + Twine(kMaxOpsPerFunction) +
                                " ops in a function, derivatives included. "
                                "Each order multiplies their number");
}

/// What turns out to be unused does not count, so there is some room for it.
static bool isFarPastLimit(const OpCounter &counter) {
  return counter.getCount() > 3 * kMaxOpsPerFunction;
}

/// The body of a user's nest may read tensors that are not its operands.
static bool takesAny(Operation *op, function_ref<bool(Value)> predicate) {
  return op
      ->walk([&](Operation *inner) {
        return llvm::any_of(inner->getOperands(), predicate)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
/// One request, and the ops that it differentiates.
template <typename RequestOp, typename Rule>
class Request {
public:
  Request(RequestOp op, OpCounter &counter)
      : op(op), counter(counter), b(op.getLoc(), op, &counter), c(b) {}

  LogicalResult answer();

private:
  LogicalResult findActiveOps();
  LogicalResult differentiate(Operation *active);
  LogicalResult checkProgress() {
    if (c.hasFailed())
      return failure();
    return isFarPastLimit(counter) ? refuseSize(op) : success();
  }
  void accumulate(Value value, Value derivative) {
    derivatives[value] =
        addDerivatives(c, derivatives.lookup(value), derivative);
  }
  SmallVector<Value> lookUp(ValueRange values) const {
    return llvm::map_to_vector(
        values, [&](Value value) { return derivatives.lookup(value); });
  }

  static constexpr bool kIsReverse = std::is_same_v<RequestOp, VJPOp>;

  RequestOp op;
  OpCounter &counter;
  ImplicitLocOpBuilder b;
  Composer c;
  /// The floats that depend on the variables, and the ops that make them and
  /// that the outputs depend on, last first.
  DenseSet<Value> activeValues;
  SmallVector<Operation *> activeOps;
  /// Null, or absent, stands for zero.
  DenseMap<Value, Value> derivatives;
};
} // namespace

template <typename RequestOp, typename Rule>
LogicalResult Request<RequestOp, Rule>::findActiveOps() {
  Operation *next = op;
  for (Value variable : op.getVariables()) {
    activeValues.insert(variable);
    if (variable.getDefiningOp()->isBeforeInBlock(next))
      next = variable.getDefiningOp();
  }
  auto isActive = [&](Value value) { return activeValues.contains(value); };

  SmallVector<Operation *> dependent;
  while (next != op) {
    Operation *current = std::exchange(next, next->getNextNode());
    if (isa<StopGradientOp>(current) || !takesAny(current, isActive) ||
        llvm::none_of(current->getResults(), isFloat))
      continue;
    // Quantization parameters are chosen, not computed smoothly.
    if (isa<ChooseQParamsOp>(current))
      continue;
    if (!isa<Rule>(current) && isa<DecomposableOpInterface>(current)) {
      FailureOr<Operation *> first = decomposeOnce(current, counter);
      if (failed(first) || failed(checkProgress()))
        return failure();
      next = *first;
      continue;
    }
    activeValues.insert_range(
        llvm::make_filter_range(current->getResults(), isFloat));
    dependent.push_back(current);
  }

  DenseSet<Value> needed(llvm::from_range, op.getOutputs());
  auto isNeeded = [&](Value value) {
    return isActive(value) && needed.contains(value);
  };
  for (Operation *candidate : llvm::reverse(dependent)) {
    if (llvm::none_of(candidate->getResults(), isNeeded))
      continue;
    needed.insert_range(candidate->getOperands());
    activeOps.push_back(candidate);
  }
  return success();
}

template <typename RequestOp, typename Rule>
LogicalResult Request<RequestOp, Rule>::differentiate(Operation *active) {
  SmallVector<Value> seeds =
      kIsReverse ? lookUp(active->getResults()) : lookUp(active->getOperands());
  if (llvm::count(seeds, Value()) == std::ssize(seeds))
    return success();
  auto rule = dyn_cast<Rule>(active);
  if (!rule)
    return emitInputError(active, "has no derivative; put it behind a "
                                  "stop_gradient if none is wanted");

  b.setLoc(active->getLoc());
  if constexpr (kIsReverse) {
    for (auto [position, operand] : llvm::enumerate(active->getOperands())) {
      if (activeValues.contains(operand))
        accumulate(operand, rule.pullBack(c, seeds, position));
      if (failed(checkProgress()))
        return failure();
    }
  } else {
    for (auto [result, tangent] :
         llvm::zip_equal(active->getResults(), rule.pushForward(c, seeds)))
      accumulate(result, tangent);
  }
  return checkProgress();
}

template <typename RequestOp, typename Rule>
LogicalResult Request<RequestOp, Rule>::answer() {
  if (failed(findActiveOps()) || failed(buildChecks(op, b)))
    return failure();
  ValueRange seeded = op.getVariables(), targets = op.getOutputs();
  if constexpr (kIsReverse)
    std::swap(seeded, targets);
  else
    std::reverse(activeOps.begin(), activeOps.end());

  for (auto [value, seed] : llvm::zip_equal(seeded, op.getSeeds()))
    accumulate(value, seed);
  for (Operation *active : activeOps)
    if (failed(differentiate(active)))
      return failure();

  b.setLoc(op.getLoc());
  SmallVector<Value> results = lookUp(targets);
  for (auto [result, target] : llvm::zip_equal(results, targets))
    if (!result)
      result = getZerosLike(c, target);
  replaceWithCompatible(op, results, b);
  return success();
}

LogicalResult tazza::answerRequests(func::FuncOp function) {
  auto isRequest = [](Operation *op) { return isa<VJPOp, JVPOp>(op); };
  OpCounter counter(function.front());
  for (Operation *op : llvm::filter_to_vector(
           llvm::make_pointer_range(function.getOps()), isRequest)) {
    auto reverse = dyn_cast<VJPOp>(op);
    if (failed(reverse
                   ? Request<VJPOp, ReverseRuleOpInterface>(reverse, counter)
                         .answer()
                   : Request<JVPOp, ForwardRuleOpInterface>(cast<JVPOp>(op),
                                                            counter)
                         .answer()))
      return failure();
  }
  for (auto variable :
       llvm::make_early_inc_range(function.getOps<VariableOp>())) {
    variable.replaceAllUsesWith(variable.getInput());
    variable.erase();
  }
  eraseDeadOps(function.front());
  // The return does not count.
  if (std::ssize(function.front().getOperations()) > kMaxOpsPerFunction + 1)
    return refuseSize(function);
  return success();
}
