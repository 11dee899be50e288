//===- RowGroups.h - Kernels that can share a launch ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_GPU_SCHEDULE_ROWGROUPS_H
#define TAZZA_CODEGEN_GPU_SCHEDULE_ROWGROUPS_H

#include "Dispatch/Nests.h"

namespace mlir::tazza::simt {

/// Longer rows gain little from a cache, and may be too few to fill a GPU.
inline constexpr int64_t kMaxGroupedRow = 1 << 15;

/// A reduction along rows, and the kernels after it that need of each other no
/// more than their own row: the passes of a softmax, say. One team can take a
/// row through all of them, and finds it in the cache after the first.
struct RowGroup {
  struct Member {
    linalg::GenericOp kernel;
    /// Its dimensions from this one on run along a row. A kernel with one point
    /// for each row has none.
    unsigned firstColumnDim;
  };
  SmallVector<Member> members;
};

SmallVector<RowGroup> findRowGroups(KernelOp function);

} // namespace mlir::tazza::simt

#endif // TAZZA_CODEGEN_GPU_SCHEDULE_ROWGROUPS_H
