//===- KernelOps.cpp - What kernels need beyond linalg --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

PrefixSumOp ScanKernelOp::getPrefixSum() {
  return *getBody()->op_begin<PrefixSumOp>();
}

SmallVector<utils::IteratorType> ScanKernelOp::getIteratorTypesArray() {
  SmallVector<utils::IteratorType> types(getRank(getDpsInitOperand(0)),
                                         utils::IteratorType::parallel);
  for (int64_t axis : getAxes())
    types[axis] = utils::IteratorType::reduction;
  return types;
}

void ScanKernelOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

LogicalResult ScanKernelOp::verify() {
  if (getOutputs().empty())
    return emitOpError("needs an output");
  if (!llvm::hasSingleElement(getBody()->getOps<PrefixSumOp>()))
    return emitOpError("needs exactly one 'tazza.prefix_sum' in its body");
  return ShapeRule(getLoc(), getOperationName())
      .requireAxes(getAxes(), getRank(getDpsInitOperand(0)));
}
