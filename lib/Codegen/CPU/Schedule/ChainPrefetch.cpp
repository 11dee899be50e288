//===- ChainPrefetch.cpp - Prefetches for a chain's tiles -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Schedule/ChainPrefetch.h"

#include "Codegen/CPU/LaneAccess.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

/// Calls `visit` on the first use of each buffer that a member passes through.
static void
forEachStream(ArrayRef<TiledMember> members,
              function_ref<void(const TiledMember &, OpOperand &)> visit) {
  DenseSet<Value> seen;
  for (const TiledMember &member : members) {
    linalg::GenericOp kernel = member.kernel;
    SmallVector<unsigned> dims = getLongDims(getExtents(kernel));
    if (llvm::all_of(dims, [&](unsigned dim) {
          return llvm::is_contained(member.rowDims, dim);
        }))
      continue;
    for (OpOperand *window : member.windows) {
      AffineMap map = kernel.getMatchingIndexingMap(window);
      auto isSpanned = [&](unsigned dim) { return map.isFunctionOfDim(dim); };
      Value dense = getDenseBuffer(window->get());
      if (llvm::all_of(dims, isSpanned) &&
          llvm::all_of(member.rowDims, isSpanned) && isWorthFetching(dense) &&
          seen.insert(getViewedBuffer(dense)).second)
        visit(member, *window);
    }
  }
}

/// Makes `host` fetch the element of a window that is `shift` on from its own
/// position, in each dimension.
static void addPrefetch(ImplicitLocOpBuilder &b, linalg::GenericOp host,
                        OpOperand &window, const Shape &shift) {
  auto owner = cast<linalg::GenericOp>(window.getOwner());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(host.getBody());
  SizeBuilder math(b);
  Shape indices = getWindowOrigin(window.get());
  for (auto [index, result] : llvm::zip_equal(
           indices, owner.getMatchingIndexingMap(&window).getResults()))
    if (auto dim = dyn_cast<AffineDimExpr>(result))
      index = math.add(math.add(index, shift[dim.getPosition()]),
                       Size(linalg::IndexOp::create(b, dim.getPosition())));
  memref::PrefetchOp::create(b, getDenseBuffer(window.get()),
                             math.materialize(indices),
                             owner.isDpsInit(&window),
                             /*localityHint=*/3, /*isDataCache=*/true);
}

void tazza::prefetchNextTile(ImplicitLocOpBuilder &b,
                             ArrayRef<TiledMember> members) {
  // What is left of each member's arithmetic to hide a stream behind.
  constexpr int64_t kOpsPerStream = 21;
  SmallVector<int64_t> spare =
      llvm::map_to_vector(members, [](const TiledMember &member) {
        return AccessAnalysis(member.kernel).getArithmeticCost();
      });
  forEachStream(members, [&](const TiledMember &owner, OpOperand &window) {
    size_t best = &owner - members.begin();
    for (auto [number, member] : llvm::enumerate(members))
      if (spare[number] > spare[best] && member.rowDims == owner.rowDims &&
          getExtents(member.kernel) == getExtents(owner.kernel))
        best = number;
    spare[best] -= kOpsPerStream;
    addPrefetch(b, members[best].kernel, window, owner.toNextTile);
  });
}

void tazza::prefetchWithinTile(ImplicitLocOpBuilder &b,
                               ArrayRef<TiledMember> members) {
  SizeBuilder math(b);
  forEachStream(members, [&](const TiledMember &member, OpOperand &window) {
    linalg::GenericOp kernel = member.kernel;
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(kernel);
    Shape extents = getExtents(kernel), shift(extents.size(), 0);
    int64_t distance = kPrefetchBytes / getElementBytes(window.get());

    // A tile is made of runs of memory, and steps from one to the next along
    // the innermost axis that lies outside one of the rows'.
    Size run = 1;
    std::optional<unsigned> innermost;
    bool isOutsideRows = false;
    for (AffineExpr index :
         llvm::reverse(kernel.getMatchingIndexingMap(&window).getResults())) {
      auto expr = dyn_cast<AffineDimExpr>(index);
      if (!expr)
        continue;
      unsigned dim = expr.getPosition();
      bool isRowDim = llvm::is_contained(member.rowDims, dim);
      if (!innermost)
        shift[*(innermost = dim)] = distance;
      if (isOutsideRows && !isRowDim && !extents[dim].is(1)) {
        Size isShort = math.less(run, 8 * distance);
        shift[*innermost] = math.select(isShort, 0, distance);
        shift[dim] =
            math.select(isShort, math.ceilDiv(distance, math.max(run, 1)), 0);
        break;
      }
      isOutsideRows |= isRowDim;
      run = math.mul(run, extents[dim]);
    }
    addPrefetch(b, kernel, window, shift);
  });
}
