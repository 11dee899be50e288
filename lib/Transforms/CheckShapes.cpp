//===- CheckShapes.cpp - Makes rules on dynamic sizes explicit ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/FunctionEdits.h"
#include "Transforms/Passes.h"
#include "Transforms/SizeAnalysis.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_CHECKSHAPESPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// A division traps on 0, and on -1 for the least dividend.
static LogicalResult checkDivisor(Operation *op) {
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
           arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    return success();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  ShapeRule rule(builder, op->getName().getStringRef());
  Size divisor = getValueOrCreateCastToIndexLike(
      builder, op->getLoc(), builder.getIndexType(), op->getOperand(1));
  Size positive = rule.less(0, divisor);
  rule.require(rule.either(positive, rule.less(divisor, -1)),
               {"cannot divide a size by {}", divisor});
  return failure(rule.hasFailed());
}

namespace {
struct CheckShapesPass final
    : tazza::impl::CheckShapesPassBase<CheckShapesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || function->hasAttr(kSignatureAttr))
      return;
    auto ops = llvm::to_vector(llvm::make_pointer_range(function.front()));
    SizeAnalysis sizes(function, SizeAnalysis::Requirements::Check);
    for (Operation *op : ops)
      if (failed(checkDivisor(op)) || failed(sizes.visit(op)))
        return signalPassFailure();
    eraseDeadOps(function.front());
  }
};
} // namespace
