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

static void
addBufferEffects(DestinationStyleOpInterface kernel,
                 SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : kernel->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (kernel.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

void ScanKernelOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  addBufferEffects(*this, effects);
}

LogicalResult ScanKernelOp::verify() {
  if (getOutputs().empty())
    return emitOpError("needs an output");
  if (!llvm::hasSingleElement(getBody()->getOps<PrefixSumOp>()))
    return emitOpError("needs exactly one 'tazza.prefix_sum' in its body");
  return ShapeRule(getLoc(), getOperationName())
      .requireAxes(getAxes(), getRank(getDpsInitOperand(0)));
}

void RaggedKernelOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  addBufferEffects(*this, effects);
}

LogicalResult RaggedKernelOp::verifyRegions() {
  Type index = IndexType::get(getContext());
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (getRank(getOutput()) != 1 || !yield ||
      yield.getElement().getType() != getDType(getOutput()) ||
      !llvm::equal(getBody()->getArgumentTypes(), ArrayRef{index, index}))
    return emitOpError("needs a body that turns a row and a column into an "
                       "element of its output, which has rank 1");
  return success();
}
