//===- Sweep.cpp - One pass of derivatives over some ops ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Sweep.h"

#include "Requests/ControlFlow/RegionEdits.h"
#include "Requests/ControlFlow/RegionRules.h"
#include "Requests/Patches.h"
#include "Requests/Rules.h"
#include "Transforms/InputRules.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult tazza::refuseSize(Operation *request) {
  return emitInputError(request, "passes the limit of " +
                                     Twine(kMaxOpsPerFunction) +
                                     " ops in a function, derivatives "
                                     "included. Each order multiplies their "
                                     "number");
}

LogicalResult Derivation::checkProgress() const {
  if (composer.hasFailed())
    return failure();
  // What turns out to be unused does not count, so there is some room for it.
  return counter.getCount() > 3 * kMaxOpsPerFunction ? refuseSize(request)
                                                     : success();
}

LogicalResult Derivation::expand(Span span, ValueRange variables,
                                 Direction direction) {
  return Activity::expand(span, variables, direction, counter,
                          [&] { return checkProgress(); });
}

Sweep::Sweep(Derivation &derivation, Span span, ValueRange variables,
             ValueRange outputs)
    : derivation(derivation), block(span.end->getBlock()), variables(variables),
      activity(span, variables, outputs) {
  for (Operation &op : span.getOps())
    if (!filterActive(op.getResults()).empty())
      activeOps.push_back(&op);
}

SmallVector<Value> Sweep::filterActive(ValueRange values) const {
  return llvm::filter_to_vector(values,
                                [&](Value value) { return isActive(value); });
}

SmallVector<Value> Sweep::filterSeeded(ValueRange values) const {
  return llvm::filter_to_vector(values,
                                [&](Value value) { return get(value); });
}

Value Sweep::get(Value value) const {
  Value derivative = derivatives.lookup(replacements.lookupOrDefault(value));
  return derivative ? replacements.lookupOrDefault(derivative) : derivative;
}

SmallVector<Value> Sweep::getAll(ValueRange values) const {
  return llvm::map_to_vector(values, [&](Value value) { return get(value); });
}

Value Sweep::getOrZeros(Value value) const {
  if (Value derivative = get(value))
    return derivative;
  return getZerosLike(getComposer(), replacements.lookupOrDefault(value));
}

void Sweep::set(Value value, Value derivative) {
  derivatives[replacements.lookupOrDefault(value)] = derivative;
}

void Sweep::add(Value value, Value derivative) {
  set(value, addWithPatches(getComposer(), get(value), derivative,
                            derivation.isInBackwardLoop));
}

void Sweep::replace(Operation *op, ValueRange values) {
  replacements.map(op->getResults(), values);
  op->replaceAllUsesWith(values);
  op->dropAllReferences();
  op->remove();
  replaced.emplace_back(op);
}

static LogicalResult refuseOp(Operation *op) {
  return emitInputError(op, "has no derivative; put it behind a stop_gradient "
                            "if none is wanted");
}

//===----------------------------------------------------------------------===//
// Forward mode
//===----------------------------------------------------------------------===//

/// Front ends convert a seed just ahead of the request, in a few ops.
static bool moveAhead(Value value, Operation *anchor, int64_t depth = 8) {
  Operation *source = value.getDefiningOp();
  if (!source || source->getBlock() != anchor->getBlock() ||
      source->isBeforeInBlock(anchor))
    return true;
  if (depth == 0 || source->getNumRegions() > 0 || isa<ToSizeOp>(source) ||
      !isMemoryEffectFree(source) ||
      !llvm::all_of(source->getOperands(), [&](Value operand) {
        return moveAhead(operand, anchor, depth - 1);
      }))
    return false;
  source->moveBefore(anchor);
  return true;
}

bool Sweep::moveSeedsAheadOf(Operation *op) {
  return derivation.builder.getInsertionBlock() == block &&
         llvm::all_of(getAll(variables),
                      [&](Value seed) { return !seed || moveAhead(seed, op); });
}

/// A loop or a branch is best replaced by one that also gives tangents, so the
/// tangents that it reads are built ahead of it.
LogicalResult Sweep::pushForward() {
  ImplicitLocOpBuilder &b = derivation.builder;
  OpBuilder::InsertPoint end = b.saveInsertionPoint();
  auto hasBodies = [](Operation *op) { return !getBodies(op).empty(); };
  ArrayRef<Operation *> rest = activeOps, ahead = rest.drop_until(hasBodies);
  bool canReplace = !ahead.empty() && moveSeedsAheadOf(ahead.front());
  for (; !rest.empty(); rest = rest.drop_front()) {
    if (ahead.size() > rest.size())
      ahead = rest.drop_until(hasBodies);
    if (canReplace && !ahead.empty())
      b.setInsertionPoint(ahead.front());
    b.setLoc(rest.front()->getLoc());
    LogicalResult outcome = pushThrough(rest.front(), canReplace);
    b.restoreInsertionPoint(end);
    if (failed(outcome) || failed(derivation.checkProgress()))
      return failure();
  }
  return success();
}

LogicalResult Sweep::pushThrough(Operation *op, bool canReplace) {
  if (hasCustomRule(op))
    return pushThroughCustomRule(*this, op);
  if (filterSeeded(getUsedValues(op).getArrayRef()).empty())
    return success();
  if (!getBodies(op).empty())
    return pushThroughBodies(*this, op, canReplace);
  auto rule = dyn_cast<ForwardRuleOpInterface>(op);
  if (!rule)
    return refuseOp(op);
  for (auto [result, tangent] : llvm::zip_equal(
           op->getResults(),
           rule.pushForward(getComposer(), getAll(op->getOperands()))))
    add(result, tangent);
  return success();
}

//===----------------------------------------------------------------------===//
// Reverse mode
//===----------------------------------------------------------------------===//

LogicalResult Sweep::pullBack() {
  for (Operation *op : llvm::reverse(activeOps)) {
    derivation.builder.setLoc(op->getLoc());
    if (failed(pullThrough(op)) || failed(derivation.checkProgress()))
      return failure();
  }
  return success();
}

LogicalResult Sweep::pullThrough(Operation *op) {
  if (filterSeeded(op->getResults()).empty())
    return success();
  if (hasCustomRule(op))
    return pullThroughCustomRule(*this, op);
  if (!getBodies(op).empty())
    return pullThroughBodies(*this, op);
  auto rule = dyn_cast<ReverseRuleOpInterface>(op);
  if (!rule)
    return refuseOp(op);
  SmallVector<Value> cotangents = getAll(op->getResults());
  for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
    if (isActive(operand))
      add(operand, rule.pullBack(getComposer(), cotangents, position));
    if (failed(derivation.checkProgress()))
      return failure();
  }
  return success();
}

LogicalResult tazza::pullThroughSpan(Derivation &derivation, Span span,
                                     ValueRange variables, ValueRange outputs,
                                     ArrayRef<Value> cotangents,
                                     MutableArrayRef<Value> totals) {
  SmallVector<Value> seeded;
  for (auto [output, cotangent] : llvm::zip_equal(outputs, cotangents))
    if (cotangent)
      seeded.push_back(output);
  Sweep inner(derivation, span, variables, seeded);
  for (auto [variable, total] : llvm::zip_equal(variables, totals))
    inner.set(variable, total);
  for (auto [output, cotangent] : llvm::zip_equal(outputs, cotangents))
    if (inner.isActive(output))
      inner.add(output, cotangent);
  if (failed(inner.pullBack()))
    return failure();
  llvm::copy(inner.getAll(variables), totals.begin());
  return success();
}
