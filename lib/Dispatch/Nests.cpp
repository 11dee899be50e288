//===- Nests.cpp - What passes ask of a loop nest -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Nests.h"

#include "Dispatch/Buffers.h"
#include "Dispatch/RegularNests.h"
#include "Support/HostFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::isNest(Operation *op) {
  return isa_and_present<linalg::GenericOp, ContractKernelOp, ScanKernelOp,
                         RaggedKernelOp, ScatterKernelOp, SortKernelOp,
                         AttentionKernelOp>(op);
}

bool tazza::isBufferNest(Operation *op) {
  return isNest(op) &&
         cast<DestinationStyleOpInterface>(op).hasPureBufferSemantics();
}

SmallVector<Operation *> tazza::getBufferNests(Operation *function) {
  SmallVector<Operation *> nests;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isBufferNest(op))
      nests.push_back(op);
    return isNest(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return nests;
}

LogicalResult
tazza::transformKernels(ModuleOp module,
                        function_ref<LogicalResult(KernelOp)> transform) {
  for (auto function : module.getOps<func::FuncOp>())
    for (Block &body : function)
      for (Operation *op : listHostOps(body))
        if (isNest(op) || isa<ShapeRuleOpInterface, linalg::LinalgOp>(op))
          return op->emitOpError("must first go through --tazza-to-dispatches");
  auto verify = [](Operation *op) {
    if (!isNest(op) && !isa<linalg::LinalgOp>(op))
      return WalkResult::advance();
    return failed(verifyBufferNest(op)) ? WalkResult::interrupt()
                                        : WalkResult::skip();
  };
  for (auto kernel : module.getOps<KernelOp>())
    if (!kernel.isExternal() &&
        (kernel.walk<WalkOrder::PreOrder>(verify).wasInterrupted() ||
         failed(transform(kernel))))
      return failure();
  return success();
}

Shape tazza::getExtents(linalg::LinalgOp nest) {
  Shape extents(nest.getNumLoops());
  for (OpOperand &operand : nest->getOpOperands())
    if (isa<MemRefType>(operand.get().getType()))
      for (auto [index, size] :
           llvm::zip_equal(nest.getMatchingIndexingMap(&operand).getResults(),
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

Operation *tazza::getCombiner(linalg::LinalgOp nest, OpOperand &output) {
  Value total = nest.getMatchingBlockArgument(&output);
  if (!total.hasOneUse())
    return nullptr;
  Operation *op = *total.user_begin();
  using namespace arith;
  bool mayReorder =
      isa<AddFOp, AddIOp, MulFOp, MulIOp, AndIOp, OrIOp, XOrIOp, MaximumFOp,
          MinimumFOp, MaxNumFOp, MinNumFOp, MaxSIOp, MinSIOp, MaxUIOp, MinUIOp>(
          op);
  return mayReorder && op->getOperand(0) == total && op->hasOneUse() &&
                 &*op->use_begin() == nest.getMatchingYieldValue(&output)
             ? op
             : nullptr;
}

int64_t tazza::countReductions(linalg::LinalgOp nest) {
  return llvm::count_if(nest.getDpsInitsMutable(), [&](OpOperand &output) {
    return getCombiner(nest, output) != nullptr;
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

void tazza::copyBuffer(ImplicitLocOpBuilder &b, Value from, Value to) {
  if (!llvm::is_contained(getBufferShape(to), Size(0)))
    linalg::makeMemRefCopyOp(b, b.getLoc(), from, to);
}

bool tazza::worksInPlace(linalg::LinalgOp nest) {
  auto written = llvm::map_to_vector(nest.getDpsInits(), getWholeBuffer);
  return llvm::any_of(nest.getDpsInputOperands(), [&](OpOperand *input) {
    return nest.payloadUsesValueFromOperand(input) &&
           llvm::is_contained(written, getWholeBuffer(input->get()));
  });
}
