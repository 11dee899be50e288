//===- DerivativeOps.cpp - Requests for derivatives -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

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
