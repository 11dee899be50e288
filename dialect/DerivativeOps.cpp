//===- DerivativeOps.cpp - Requests for derivatives -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/PatternMatch.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult StopGradientOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return rule.inferPointwise(op.getX());
}

SmallVector<Value> StopGradientOp::decompose(Composer &) { return {getX()}; }

/// Each seed is like the value that it seeds, and each result like a target.
static LogicalResult inferRequest(ShapeRule &rule, StringRef seedName,
                                  ValueRange seeds, ValueRange seeded,
                                  ValueRange targets) {
  if (seeds.size() != seeded.size())
    return rule.fail({"needs {} {}s, not {}", std::ssize(seeded), seedName,
                      std::ssize(seeds)});
  for (auto [seed, value] : llvm::zip_equal(seeds, seeded)) {
    Shape expected = rule.getShape(value), found = rule.getShape(seed);
    rule.requireSameDType({value, seed});
    rule.requireEqual(
        expected, found,
        {"needs a {} of shape {}, not {}", seedName, expected, found});
  }
  for (Value target : targets)
    rule.addResult(rule.getShape(target), getDType(target));
  return success();
}

static LogicalResult verifyVariables(Operation *op, ValueRange variables) {
  for (auto [position, variable] : llvm::enumerate(variables))
    if (!variable.getDefiningOp<VariableOp>())
      return op->emitOpError("needs variable #")
             << position << " to come from a 'tazza.variable'";
  return success();
}

LogicalResult VJPOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferRequest(rule, "cotangent", op.getSeeds(), op.getOutputs(),
                      op.getVariables());
}

LogicalResult VJPOp::verify() { return verifyVariables(*this, getVariables()); }

LogicalResult JVPOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferRequest(rule, "tangent", op.getSeeds(), op.getVariables(),
                      op.getOutputs());
}

LogicalResult JVPOp::verify() { return verifyVariables(*this, getVariables()); }

static LogicalResult addSame(ShapeRule &rule, ValueRange tensors) {
  for (Value tensor : tensors)
    rule.addResult(rule.getShape(tensor), getDType(tensor));
  return success();
}

/// The rule takes a derivative for each of `seeded`, and yields one for each of
/// `targets`.
static LogicalResult requireRule(ShapeRule &rule, RegionRange regions,
                                 ValueRange seeded, ValueRange targets) {
  FailureOr<ValueRange> yielded =
      requireSubprogram(rule, regions, 0, TypeRange(seeded), "rule");
  if (failed(yielded))
    return failure();
  if (yielded->size() != targets.size())
    return rule.fail({"needs a rule that yields {} derivatives, not {}",
                      std::ssize(targets), std::ssize(*yielded)});
  return requireAlike(rule, targets, *yielded,
                      "needs derivative {} of its rule to have {}, not {}");
}

LogicalResult CustomVJPOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(
          requireRule(rule, op.getRegions(), op.getOutputs(), op.getInputs())))
    return failure();
  return addSame(rule, op.getOutputs());
}

LogicalResult CustomJVPOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(
          requireRule(rule, op.getRegions(), op.getInputs(), op.getOutputs())))
    return failure();
  return addSame(rule, op.getOutputs());
}

LogicalResult CheckpointOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<ValueRange> yielded =
      requireSubprogram(rule, op.getRegions(), 0, {}, "body");
  return failed(yielded) ? failure() : addSame(rule, *yielded);
}

LogicalResult BarrierOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return addSame(rule, op.getInputs());
}

LogicalResult BarrierOp::canonicalize(BarrierOp op, PatternRewriter &rewriter) {
  SmallVector<Value> inputs, used;
  for (auto [input, result] :
       llvm::zip_equal(op.getInputs(), op.getResults())) {
    if (result.use_empty())
      continue;
    inputs.push_back(input);
    used.push_back(result);
  }
  if (used.size() == op.getNumResults())
    return rewriter.notifyMatchFailure(op, "has no unused result");
  auto narrower = BarrierOp::create(rewriter, op.getLoc(),
                                    TypeRange(ValueRange(used)), inputs);
  rewriter.replaceAllUsesWith(ValueRange(used), narrower.getResults());
  rewriter.eraseOp(op);
  return success();
}
