//===- AttentionRules.cpp - The gradient of attention ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Forward mode, and derivatives of this gradient, go through the formulas.

#include "Requests/Rules.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
struct AttendReverse
    : ReverseRuleOpInterface::ExternalModel<AttendReverse, AttendOp> {
  /// Each operand builds the gradient's op anew, and CSE merges the copies.
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned operand) const {
    auto attend = cast<AttendOp>(op);
    Value dy = cotangents[0];
    if (!dy)
      return {};
    if (operand > AttentionKernelOp::V)
      return attend.pullBackToBias(c, dy);
    Value mean = c.reduce(Combiner::Sum, c.apply<MultiplyOp>(attend.getY(), dy),
                          getRank(dy) - 1);
    return AttendGradientOp::create(
               c.getBuilder(), op->getOperands().take_front(3).getTypes(),
               attend.getQ(), attend.getK(), attend.getV(), dy,
               attend.getShift(), attend.getFactor(), mean, attend.getMasks(),
               attend.getScaleAttr(), attend.getCausalAttr(),
               attend.getFillAttr())
        ->getResult(operand);
  }
};
} // namespace

void tazza::attachAttentionRules(MLIRContext &context) {
  AttendOp::attachInterface<AttendReverse>(context);
}
