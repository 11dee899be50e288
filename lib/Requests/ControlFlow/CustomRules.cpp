//===- CustomRules.cpp - Derivatives that a program states ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/ControlFlow/RegionEdits.h"
#include "Requests/ControlFlow/RegionRules.h"
#include "Requests/ControlFlow/Residuals.h"
#include "Requests/Rules.h"

using namespace mlir;
using namespace mlir::tazza;

/// Copies an op's rule, which gets `arguments` and gives a derivative for each
/// of `targets`. The span ends in a copy of the yield, for the caller to erase.
static FailureOr<Span> inlineRule(ImplicitLocOpBuilder &b, Operation *op,
                                  ValueRange arguments, ValueRange targets) {
  Block &body = op->getRegion(0).front();
  Span span{b.getInsertionPoint()->getPrevNode(), nullptr};
  IRMapping mapping;
  for (auto [parameter, argument] :
       llvm::zip_equal(body.getArguments(), arguments))
    mapping.map(parameter,
                argument.getType() == parameter.getType()
                    ? argument
                    : tensor::CastOp::create(b, parameter.getType(), argument));
  for (Operation &inner : body)
    span.end = b.clone(inner, mapping);

  ShapeRule rule(b, op->getName().getStringRef());
  if (failed(
          requireAlike(rule, targets, span.end->getOperands(),
                       "needs derivative {} of its rule to have {}, not {}")))
    return failure();
  return span;
}

/// Runs the rule in its own direction, from `seeded` to `targets`.
static LogicalResult applyRule(Sweep &sweep, Operation *op, ValueRange seeded,
                               ValueRange targets) {
  SmallVector<Value> seeds = llvm::map_to_vector(
      seeded, [&](Value value) { return sweep.getOrZeros(value); });
  FailureOr<Span> span =
      inlineRule(sweep.getDerivation().builder, op, seeds, targets);
  if (failed(span))
    return failure();
  for (auto [target, derivative] :
       llvm::zip_equal(targets, span->end->getOperands()))
    if (sweep.isActive(target))
      sweep.add(target, derivative);
  span->end->erase();
  return success();
}

/// A forward rule may apply its own function to a tangent. That is linear, and
/// to transpose it by its rule again would never end.
static void dissolveRulesOnTangents(Span span, ValueRange tangents) {
  Activity activity(span, tangents, {});
  SmallVector<Operation *> varied;
  for (Operation &op : span.getOps())
    op.walk([&](CustomJVPOp inner) {
      if (llvm::any_of(inner.getInputs(),
                       [&](Value input) { return activity.isVaried(input); }))
        varied.push_back(inner);
    });
  llvm::for_each(varied, dissolve);
}

/// Runs the rule against its direction. It is linear, so its transpose is its
/// derivative in reverse mode, at any point.
static LogicalResult transposeRule(Sweep &sweep, Operation *op,
                                   ValueRange seeded, ValueRange targets) {
  Derivation &derivation = sweep.getDerivation();
  SmallVector<Value> zeros, variables;
  for (Value target : targets) {
    zeros.push_back(getZerosLike(derivation.composer, target));
    if (sweep.isActive(target))
      variables.push_back(zeros.back());
  }
  FailureOr<Span> span = inlineRule(derivation.builder, op, zeros, seeded);
  if (failed(span) ||
      failed(derivation.expand(*span, variables, Direction::Reverse)))
    return failure();
  dissolveRulesOnTangents(*span, variables);

  SmallVector<Value> derivatives(variables.size());
  if (failed(pullThroughSpan(derivation, *span, variables,
                             span->end->getOperands(), sweep.getAll(seeded),
                             derivatives)))
    return failure();
  for (auto [target, derivative] :
       llvm::zip_equal(sweep.filterActive(targets), derivatives))
    sweep.add(target, derivative);
  span->end->erase();
  return success();
}

static LogicalResult followRule(Sweep &sweep, Operation *op, ValueRange seeded,
                                ValueRange targets, bool isOwnDirection) {
  if (sweep.filterSeeded(seeded).empty() || sweep.filterActive(targets).empty())
    return success();
  return isOwnDirection ? applyRule(sweep, op, seeded, targets)
                        : transposeRule(sweep, op, seeded, targets);
}

// No rule speaks of the closure, whose derivatives go through a copy of the ops
// in which the inputs are constants.

LogicalResult tazza::pushThroughCustomRule(Sweep &sweep, Operation *op) {
  RuledPart part(op);
  if (failed(followRule(sweep, op, part.inputs, op->getResults(),
                        isa<CustomJVPOp>(op))))
    return failure();
  SmallVector<Value> closure = sweep.filterSeeded(part.closure);
  if (closure.empty())
    return success();

  Replay replay(sweep.getDerivation().builder, part.ops);
  SmallVector<Value> outputs = replay.lookUp(part.outputs);
  Sweep inner(sweep.getDerivation(), replay.span, closure, outputs);
  for (Value value : closure)
    inner.set(value, sweep.get(value));
  if (failed(inner.pushForward()))
    return failure();
  for (auto [result, output] : llvm::zip_equal(op->getResults(), outputs))
    sweep.add(result, inner.get(output));
  return success();
}

LogicalResult tazza::pullThroughCustomRule(Sweep &sweep, Operation *op) {
  RuledPart part(op);
  if (failed(followRule(sweep, op, op->getResults(), part.inputs,
                        isa<CustomVJPOp>(op))))
    return failure();
  SmallVector<Value> closure = sweep.filterActive(part.closure);
  if (closure.empty())
    return success();

  Replay replay(sweep.getDerivation().builder, part.ops);
  SmallVector<Value> totals = sweep.getAll(closure);
  if (failed(pullThroughSpan(sweep.getDerivation(), replay.span, closure,
                             replay.lookUp(part.outputs),
                             sweep.getAll(op->getResults()), totals)))
    return failure();
  for (auto [value, total] : llvm::zip_equal(closure, totals))
    sweep.set(value, total);
  return success();
}
