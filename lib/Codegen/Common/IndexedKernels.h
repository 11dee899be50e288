//===- IndexedKernels.h - Positions that depend on data ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_COMMON_INDEXEDKERNELS_H
#define TAZZA_CODEGEN_COMMON_INDEXEDKERNELS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// An integer from data, as an index from 0 to `greatest`.
Size clampPosition(ImplicitLocOpBuilder &b, Value position, Size greatest);

struct RowRange {
  /// Where in the output the row starts.
  Size begin;
  Size length;
};

/// Loads a row's range from a kernel on buffers. Whatever its `ends` hold, the
/// range is within the output and the kernel's width.
RowRange loadRowRange(ImplicitLocOpBuilder &b, RaggedKernelOp kernel, Size row);

/// Loads the row that term number `term` is added to, clamped to the output.
Size loadTargetRow(ImplicitLocOpBuilder &b, ScatterKernelOp kernel, Size term);

/// The argument by which the body takes the element that it replaces, if any.
Value getOldElement(ScatterKernelOp kernel);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_COMMON_INDEXEDKERNELS_H
