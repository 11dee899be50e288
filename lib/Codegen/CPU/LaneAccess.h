//===- LaneAccess.h - How a vector's lanes reach memory ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_LANEACCESS_H
#define TAZZA_CODEGEN_CPU_LANEACCESS_H

#include "Codegen/Analysis/AccessAnalysis.h"

namespace mlir::tazza {

inline constexpr int64_t kCacheLineBytes = 64;
/// Far enough to cover the latency of memory, and to cross into the next page,
/// which the CPU's own prefetcher does not.
inline constexpr int64_t kPrefetchBytes = 4096;

/// A small buffer is in the cache, or done with before a prefetch would help.
bool isWorthFetching(Value buffer);

/// Each lane's distance from some base, in elements.
using LaneOffsets = SmallVector<int64_t, 16>;

/// The offsets of `major` steps of `majorStride`, each spanning `minor` lanes
/// that are `minorStride` apart.
LaneOffsets getGridOffsets(int64_t major, int64_t majorStride, int64_t minor,
                           int64_t minorStride);

/// Stands in lane offsets for a stride that is known only at run time. It is so
/// far past any constant offset that the two can be told apart in a sum.
inline constexpr int64_t kDynamicStride = int64_t(1) << 32;

/// A stretch of memory that one load or store covers.
struct Window {
  int64_t begin;
  int64_t length;
};

/// Covers the offsets with a few windows, to be shuffled to or from the lanes.
/// A load's windows may span elements that no lane wants; a store's may not.
/// Returns none where a gather or scatter would do better.
SmallVector<Window> findWindows(ArrayRef<int64_t> offsets, bool isStore);

bool isContiguous(ArrayRef<int64_t> offsets);

/// The value that a load comes to outside all branches: its element, or that
/// with its padding. Null if the branches take other data.
Value findOutcome(const Access &access);

/// Whether a load is contiguous along the dimension `outer`, and spread out
/// along `inner`.
bool isTransposed(const Access &access, unsigned outer, unsigned inner);

/// The side of the squares in which a transposed access is turned: a power of
/// two, and no more than the extents.
int64_t getTransposeWidth(const Access &access, int64_t lanes,
                          ArrayRef<Size> extents);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_LANEACCESS_H
