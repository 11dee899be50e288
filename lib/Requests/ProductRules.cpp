//===- ProductRules.cpp - Derivatives of contractions ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Rules.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {

struct ContractForward
    : ForwardRuleOpInterface::ExternalModel<ContractForward, ContractOp> {
  SmallVector<Value> pushForward(Operation *op, Composer &c,
                                 ArrayRef<Value> tangents) const {
    Value sum;
    for (auto [operand, tangent] : llvm::enumerate(tangents)) {
      if (!tangent)
        continue;
      Operation *term = c.getBuilder().clone(*op);
      term->setOperand(operand, tangent);
      sum = addDerivatives(c, sum, term->getResult(0));
    }
    return {sum};
  }
};

struct ContractReverse
    : ReverseRuleOpInterface::ExternalModel<ContractReverse, ContractOp> {
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned operand) const {
    auto product = cast<ContractOp>(op);
    SmallVector<int64_t> labels = product.getResultLabels();
    Value mask = product.getMask();
    if (operand == 1)
      return c.contract(product.getLhs(), product.getLhsLabels(), cotangents[0],
                        labels, product.getRhsLabels(), mask);
    Value whole = c.contract(cotangents[0], labels, product.getRhs(),
                             product.getRhsLabels(), product.getLhsLabels());
    return mask ? Masked{mask, whole}.join(c) : whole;
  }
};

} // namespace

void tazza::attachProductRules(MLIRContext &context) {
  ContractOp::attachInterface<ContractForward, ContractReverse>(context);
}
