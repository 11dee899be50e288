//===- LoopOrder.cpp - A kernel's loops, in memory order ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Analysis/LoopOrder.h"

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// Follows the memory order of the first access that spans every dimension.
static SmallVector<unsigned> orderDims(const AccessAnalysis &analysis) {
  SmallVector<unsigned> dims = getLongDims(analysis.getExtents());
  for (const Access &access : analysis.getAccesses()) {
    ArrayRef<Stride> strides = access.offset.strides;
    if (llvm::any_of(dims, [&](unsigned dim) { return strides[dim].isZero(); }))
      continue;
    llvm::sort(dims, [&](unsigned lhs, unsigned rhs) {
      return std::pair(-strides[lhs].estimate(), lhs) <
             std::pair(-strides[rhs].estimate(), rhs);
    });
    break;
  }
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
