//===- ScheduledLoops.cpp - Whether loops suit a nest ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Analysis/ScheduledLoops.h"

#include "Codegen/Analysis/AccessAnalysis.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult tazza::verifyScheduledLoops(linalg::LinalgOp nest,
                                          ArrayRef<Attribute> loops) {
  SmallVector<int64_t> listed;
  SmallVector<std::pair<int64_t, int64_t>> collapsed;
  bool hasEmptyLoop = false;
  for (Attribute loop : loops) {
    SmallVector<int64_t> dims = extractFromIntegerArrayAttr<int64_t>(loop);
    listed.append(dims);
    hasEmptyLoop |= dims.empty();
    for (size_t next = 1; next < dims.size(); ++next)
      collapsed.emplace_back(dims[next - 1], dims[next]);
  }
  llvm::sort(listed);
  if (hasEmptyLoop || !llvm::equal(listed, getLongDims(getExtents(nest))))
    return nest->emitOpError(
        "needs loops that list each dimension once, unless its size is 1");
  if (collapsed.empty())
    return success();

  AccessAnalysis analysis(nest);
  SmallVector<utils::IteratorType> iterators = nest.getIteratorTypesArray();
  for (auto [outer, inner] : collapsed) {
    bool isScanned = isa<ScanKernelOp>(nest) &&
                     iterators[outer] != utils::IteratorType::parallel;
    if (iterators[outer] != iterators[inner] || isScanned ||
        !analysis.canCollapse(outer, inner))
      return nest->emitOpError("cannot collapse dimensions ")
             << outer << " and " << inner << " into one loop";
  }
  return success();
}
