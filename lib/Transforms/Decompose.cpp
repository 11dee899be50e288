//===- Decompose.cpp - Replaces named ops by primitives -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Passes.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static bool accumulatesInHalf(Operation *op) {
  return isa<ReduceOp, ScanOp>(op) && isHalf(getDType(op->getResult(0)));
}

static bool accumulatesNothing(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<ReduceOp, ScanOp>([](auto op) { return op.getAxes().empty(); })
      .Default(false);
}

static Value accumulateInFloat32(Operation *op, Composer &composer) {
  Value input = composer.widen(op->getOperand(0));
  Operation *clone = composer.getBuilder().clone(*op);
  clone->setOperand(0, input);
  Value wide = clone->getResult(0);
  wide.setType(cast<ShapedType>(wide.getType()).clone(getDType(input)));
  return composer.cast(wide, getDType(op->getResult(0)));
}

static FailureOr<SmallVector<Value>> expand(Operation *op,
                                            ImplicitLocOpBuilder &builder) {
  Composer composer(builder);
  auto named = dyn_cast<DecomposableOpInterface>(op);
  if (accumulatesNothing(op))
    return SmallVector<Value>{op->getOperand(0)};
  if (!named)
    return SmallVector<Value>{accumulateInFloat32(op, composer)};
  ShapeRule rule(builder, op->getName().getStringRef());
  if (failed(cast<ShapeRuleOpInterface>(op).applyShapeRule(rule)) ||
      rule.hasFailed())
    return failure();
  return named.decompose(composer);
}

static LogicalResult decomposeAll(Block &block) {
  for (auto next = block.begin(); next != block.end();) {
    Operation *op = &*next++;
    if (!isa<DecomposableOpInterface>(op) && !accumulatesInHalf(op) &&
        !accumulatesNothing(op))
      continue;

    ImplicitLocOpBuilder builder(op->getLoc(), &block, next);
    FailureOr<SmallVector<Value>> values = expand(op, builder);
    if (failed(values))
      return failure();
    // A formula may know more or less about sizes than the op's type says.
    for (auto [value, type] : llvm::zip_equal(*values, op->getResultTypes()))
      if (value.getType() != type)
        value = tensor::CastOp::create(builder, type, value);
    op->replaceAllUsesWith(*values);
    // A formula may itself use named ops.
    next = std::next(op->getIterator());
    op->erase();
  }
  return success();
}

namespace {
struct DecomposePass final : tazza::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    auto visit = [](Block *block) { return WalkResult(decomposeAll(*block)); };
    if (getOperation()->walk(visit).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
