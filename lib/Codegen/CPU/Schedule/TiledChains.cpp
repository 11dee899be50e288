//===- TiledChains.cpp - The row chains that tiles suit -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Schedule/TiledChains.h"

#include "Codegen/Analysis/AccessAnalysis.h"

using namespace mlir;
using namespace mlir::tazza;

/// The dimension along which an access moves least, if it moves along all.
static std::optional<unsigned> findInnermostDim(const Access &access,
                                                ArrayRef<unsigned> dims) {
  ArrayRef<Stride> strides = access.offset.strides;
  if (llvm::any_of(dims, [&](unsigned dim) { return strides[dim].isZero(); }))
    return std::nullopt;
  return *llvm::min_element(dims, [&](unsigned lhs, unsigned rhs) {
    return std::pair(strides[lhs].estimate(), rhs) <
           std::pair(strides[rhs].estimate(), lhs);
  });
}

static bool spansRows(const RowChain::Member &member) {
  return getLongDims(getExtents(member.kernel)).size() > member.rowDims.size();
}

RowChain tazza::findChainToTile(linalg::GenericOp first) {
  // Of the first member: whether it is rows that lie side by side in memory.
  std::optional<bool> areRowsInnermost;
  RowChain chain = findRowChain(first, [&](const RowChain::Member &member) {
    if (member.rowDims.empty() || !spansRows(member))
      return !member.rowDims.empty();
    linalg::GenericOp nest = member.kernel;
    AccessAnalysis analysis(nest);
    SmallVector<unsigned> dims = getLongDims(analysis.getExtents());
    std::optional<unsigned> common;
    for (const Access &access : analysis.getAccesses()) {
      std::optional<unsigned> innermost = findInnermostDim(access, dims);
      if (innermost && common && innermost != common)
        return false;
      common = innermost ? innermost : common;
    }
    bool isAcrossRows = common && llvm::is_contained(member.rowDims, *common);
    if (!areRowsInnermost)
      areRowsInnermost = isAcrossRows;
    return !common || areRowsInnermost == isAcrossRows;
  });
  return llvm::count_if(chain.members, spansRows) > 1 ? chain : RowChain();
}
