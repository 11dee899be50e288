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

void ScatterKernelOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  addBufferEffects(*this, effects);
}

template <typename OpTy>
static LogicalResult verifyIndexedKernel(OpTy op, unsigned numIndices,
                                         int64_t rank) {
  Block *body = op.getBody();
  auto yield = dyn_cast<YieldOp>(body->back());
  if (getRank(op.getOutput()) != rank || !yield ||
      yield.getElement().getType() != getDType(op.getOutput()) ||
      body->getNumArguments() != numIndices ||
      !llvm::all_of(body->getArgumentTypes(), llvm::IsaPred<IndexType>))
    return op.emitOpError("needs a body that turns ")
           << numIndices << " indices into an element of its output, of rank "
           << rank;
  return success();
}

LogicalResult RaggedKernelOp::verifyRegions() {
  return verifyIndexedKernel(*this, /*numIndices=*/2, /*rank=*/1);
}

LogicalResult ScatterKernelOp::verifyRegions() {
  Type dtype = getDType(getOutput());
  if (!getAssign() && !dtype.isF64() && !dtype.isSignlessInteger(64))
    return emitOpError("sums f64 or i64, not ") << dtype;
  return verifyIndexedKernel(*this, /*numIndices=*/3, /*rank=*/3);
}
