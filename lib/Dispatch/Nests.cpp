//===- Nests.cpp - What passes ask of a loop nest -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Nests.h"

#include "Dispatch/Buffers.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::isNest(Operation *op) {
  return isa_and_present<linalg::GenericOp, ScanKernelOp, RaggedKernelOp,
                         ScatterKernelOp>(op);
}

bool tazza::isBufferNest(Operation *op) {
  return isNest(op) &&
         cast<DestinationStyleOpInterface>(op).hasPureBufferSemantics();
}

SmallVector<Operation *> tazza::getBufferNests(func::FuncOp function) {
  SmallVector<Operation *> kernels;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isBufferNest(op))
      kernels.push_back(op);
    return isNest(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return kernels;
}

Shape tazza::getExtents(linalg::LinalgOp kernel) {
  Shape extents(kernel.getNumLoops());
  for (OpOperand &operand : kernel->getOpOperands())
    for (auto [index, size] :
         llvm::zip_equal(kernel.getMatchingIndexingMap(&operand).getResults(),
                         getBufferShape(operand.get())))
      if (auto dim = dyn_cast<AffineDimExpr>(index))
        extents[dim.getPosition()] = size;
  return extents;
}

SmallVector<unsigned> tazza::getLongDims(ArrayRef<Size> extents) {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(extents.size()),
      [&](unsigned dim) { return !extents[dim].is(1); });
}

Operation *tazza::getCombiner(linalg::LinalgOp kernel, OpOperand &output) {
  Value total = kernel.getMatchingBlockArgument(&output);
  return total.use_empty() ? nullptr : *total.user_begin();
}

int64_t tazza::countReductions(linalg::LinalgOp kernel) {
  return llvm::count_if(kernel.getDpsInitsMutable(), [&](OpOperand &output) {
    return getCombiner(kernel, output) != nullptr;
  });
}

void tazza::createFillNest(ImplicitLocOpBuilder &b, Value scalar,
                           Value buffer) {
  int64_t rank = getRank(buffer);
  linalg::GenericOp::create(
      b, /*inputs=*/ValueRange(), buffer, b.getMultiDimIdentityMap(rank),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &inner, Location loc, ValueRange) {
        linalg::YieldOp::create(inner, loc, scalar);
      });
}
