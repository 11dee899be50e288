//===- ScanCombiner.cpp - How a scan joins its terms ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Common/ScanCombiner.h"

using namespace mlir;
using namespace mlir::tazza;

arith::AtomicRMWKind ScanCombiner::getKind() const {
  using Kind = arith::AtomicRMWKind;
  bool isFloat = isa<FloatType>(type);
  switch (combiner) {
  case Combiner::Sum:
    return isFloat ? Kind::addf : Kind::addi;
  case Combiner::Prod:
    return isFloat ? Kind::mulf : Kind::muli;
  case Combiner::Max:
    return isFloat ? Kind::maximumf : Kind::maxs;
  case Combiner::Min:
    return isFloat ? Kind::minimumf : Kind::mins;
  }
  llvm_unreachable("unknown combiner");
}

Value ScanCombiner::combine(ImplicitLocOpBuilder &b, Value lhs,
                            Value rhs) const {
  return arith::getReductionOp(getKind(), b, b.getLoc(), lhs, rhs);
}

Value ScanCombiner::createIdentity(ImplicitLocOpBuilder &b,
                                   Type element) const {
  if (getKind() == arith::AtomicRMWKind::addf)
    return arith::ConstantOp::create(b, b.getFloatAttr(element, -0.0));
  return arith::getIdentityValue(getKind(), element, b, b.getLoc());
}

Type ScanCombiner::getTotalType() const {
  return combiner == Combiner::Sum && type.isF32()
             ? Float64Type::get(type.getContext())
             : type;
}

bool tazza::isSequentialScan(Operation *nest) {
  auto scan = dyn_cast<ScanKernelOp>(nest);
  return scan && ScanCombiner(scan.getPrefixSum()).isSequential();
}
