//===- Rules.cpp - Each op's derivatives ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Autodiff/Rules.h"

using namespace mlir;
using namespace mlir::tazza;

void tazza::registerDerivativeRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TazzaDialect *) {
    attachPointwiseRules(*context);
    attachIndexingRules(*context);
    attachNamedRules(*context);
  });
}

Value tazza::addDerivatives(Composer &c, Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return c.apply<AddOp>(lhs, rhs);
}

Value tazza::isChosen(Composer &c, Value x, Value extremum) {
  Value isEqual = c.compare(Predicate::EQ, x, extremum);
  return c.apply<BitwiseOrOp>(isEqual, c.create<IsNanOp>(x));
}

Value tazza::getZerosLike(Composer &c, Value tensor) {
  return c.broadcastLike(c.scalar(0, getDType(tensor)), {}, tensor);
}
