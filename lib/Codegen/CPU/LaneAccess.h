//===- LaneAccess.h - How a vector's lanes reach memory ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_LANEACCESS_H
#define TAZZA_CODEGEN_CPU_LANEACCESS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

namespace mlir::tazza {

/// Each lane's distance from some base, in elements.
using LaneOffsets = SmallVector<int64_t, 16>;

/// The offsets of `major` steps of `majorStride`, each spanning `minor` lanes
/// that are `minorStride` apart.
LaneOffsets getGridOffsets(int64_t major, int64_t majorStride, int64_t minor,
                           int64_t minorStride);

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

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_LANEACCESS_H
