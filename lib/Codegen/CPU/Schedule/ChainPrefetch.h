//===- ChainPrefetch.h - Prefetches for a chain's tiles --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_SCHEDULE_CHAINPREFETCH_H
#define TAZZA_CODEGEN_CPU_SCHEDULE_CHAINPREFETCH_H

#include "Dispatch/RowChains.h"

namespace mlir::tazza {

/// A member of a chain, at work on one tile.
struct TiledMember {
  linalg::GenericOp kernel;
  ArrayRef<unsigned> rowDims;
  /// How far the next tile lies along each of the kernel's dimensions.
  Shape toNextTile;
  /// The windows onto buffers that are not scratch.
  SmallVector<OpOperand *> windows;
};

/// Fetches the next tile of each full-size buffer. The members with the most
/// arithmetic do so, since the others would only wait for memory.
void prefetchNextTile(ImplicitLocOpBuilder &b, ArrayRef<TiledMember> members);

/// For tiles of which two do not fit in the cache: the first member to use a
/// buffer fetches what it is about to need.
void prefetchWithinTile(ImplicitLocOpBuilder &b, ArrayRef<TiledMember> members);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_SCHEDULE_CHAINPREFETCH_H
