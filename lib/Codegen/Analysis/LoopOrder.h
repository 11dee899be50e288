//===- LoopOrder.h - A kernel's loops, in memory order ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_ANALYSIS_LOOPORDER_H
#define TAZZA_CODEGEN_ANALYSIS_LOOPORDER_H

#include "Codegen/Analysis/AccessAnalysis.h"

namespace mlir::tazza {

/// The dimensions that are collapsed into one loop.
struct DimGroup {
  /// A step of the loop is a step of its innermost dimension.
  unsigned getStepDim() const { return dims.back(); }

  SmallVector<int64_t, 4> dims;
  /// Unknown if dynamic, or if 0, for which any schedule will do.
  Size extent;
  bool isParallel;
};

/// `dims` from the outermost in memory, if the access moves along them all.
std::optional<SmallVector<unsigned>> orderDims(const Access &access,
                                               ArrayRef<unsigned> dims);

/// The dimensions that are not of size 1, as the first such access orders them.
SmallVector<unsigned> orderDims(const AccessAnalysis &analysis);

/// Collapses neighbours in that order wherever every access allows.
SmallVector<DimGroup> orderLoops(linalg::LinalgOp kernel,
                                 const AccessAnalysis &analysis);

/// A loop as a schedule records it.
struct ScheduledLoop {
  /// The dimensions that are collapsed into it.
  SmallVector<int64_t, 4> dims;
  bool isParallel = true;
  bool isReversed = false;
};

ScheduledLoop readLoop(linalg::LinalgOp kernel, Attribute dims);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_ANALYSIS_LOOPORDER_H
