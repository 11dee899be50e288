//===- KernelCount.cpp - Counts passes over data --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/KernelCount.h"

#include "tazza/Dialect/Ops.h"

#include <map>

using namespace mlir;

int64_t tazza::countFullSizeKernels(ModuleOp module) {
  // Sorted loop sizes, without ones, and how many kernels have them.
  std::map<SmallVector<int64_t>, int64_t> domains;
  module.walk([&](linalg::LinalgOp kernel) {
    if (isa<linalg::FillOp>(kernel))
      return;
    SmallVector<int64_t> sizes = kernel.getStaticLoopRanges();
    if (auto unsplit =
            kernel->getAttrOfType<DenseI64ArrayAttr>(kUnsplitSizesAttr))
      sizes = llvm::to_vector(unsplit.asArrayRef());
    llvm::erase(sizes, 1);
    llvm::sort(sizes);
    ++domains[sizes];
  });

  int64_t count = 0;
  module.walk([&](Operation *op) {
    count += isa<RaggedKernelOp, ScatterKernelOp>(op);
  });
  for (const auto &[sizes, numKernels] : domains) {
    auto isLarger = [&](const auto &other) {
      return other.first.size() > sizes.size() &&
             llvm::includes(other.first, sizes);
    };
    if (llvm::none_of(domains, isLarger))
      count += numKernels;
  }
  return count;
}
