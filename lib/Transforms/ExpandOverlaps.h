//===- ExpandOverlaps.h - Gathers sums of windows ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_EXPANDOVERLAPS_H
#define TAZZA_TRANSFORMS_EXPANDOVERLAPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

/// Replaces each `tazza.overlap_add` by primitives in which an element gathers
/// its own terms. Returns whether there was any.
bool expandOverlaps(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_EXPANDOVERLAPS_H
