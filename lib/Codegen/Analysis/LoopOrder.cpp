//===- LoopOrder.cpp - A kernel's loops, in memory order ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Analysis/LoopOrder.h"

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

std::optional<SmallVector<unsigned>> tazza::orderDims(const Access &access,
                                                      ArrayRef<unsigned> dims) {
  ArrayRef<Stride> strides = access.offset.strides;
  if (llvm::any_of(dims, [&](unsigned dim) { return strides[dim].isZero(); }))
    return std::nullopt;
  SmallVector<unsigned> order(dims);
  llvm::sort(order, [&](unsigned lhs, unsigned rhs) {
    return std::pair(-strides[lhs].estimate(), lhs) <
           std::pair(-strides[rhs].estimate(), rhs);
  });
  return order;
}

SmallVector<unsigned> tazza::orderDims(const AccessAnalysis &analysis) {
  SmallVector<unsigned> dims = getLongDims(analysis.getExtents());
  for (const Access &access : analysis.getAccesses())
    if (std::optional<SmallVector<unsigned>> order = orderDims(access, dims))
      return *order;
  return dims;
}

SmallVector<DimGroup> tazza::orderLoops(linalg::LinalgOp kernel,
                                        const AccessAnalysis &analysis) {
  SmallVector<utils::IteratorType> iterators = kernel.getIteratorTypesArray();
  bool isScan = isa<ScanKernelOp>(kernel);
  SmallVector<DimGroup> loops;
  for (unsigned dim : orderDims(analysis)) {
    bool isParallel = iterators[dim] == utils::IteratorType::parallel;
    if (loops.empty() || loops.back().isParallel != isParallel ||
        (isScan && !isParallel) ||
        !analysis.canCollapse(loops.back().getStepDim(), dim))
      loops.push_back({{}, 1, isParallel});
    DimGroup &loop = loops.back();
    loop.dims.push_back(dim);
    Size extent = analysis.getExtents()[dim];
    loop.extent = extent.getStatic() > 0
                      ? SizeBuilder().mul(loop.extent, extent)
                      : Size();
  }
  return loops;
}

ScheduledLoop tazza::readLoop(linalg::LinalgOp kernel, Attribute dims) {
  ScheduledLoop loop{extractFromIntegerArrayAttr<int64_t>(dims)};
  loop.isParallel =
      loop.dims.empty() || kernel.getIteratorTypesArray()[loop.dims.back()] ==
                               utils::IteratorType::parallel;
  auto scan = dyn_cast<ScanKernelOp>(*kernel);
  loop.isReversed = scan && scan.getReverse() && !loop.isParallel;
  return loop;
}
