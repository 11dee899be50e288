//===- Ragged.h - The rows of a ragged kernel -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_COMMON_RAGGED_H
#define TAZZA_CODEGEN_COMMON_RAGGED_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

struct RowRange {
  /// Where in the output the row starts.
  Size begin;
  Size length;
};

/// Loads a row's range from a kernel on buffers. Whatever its `ends` hold, the
/// range is within the output and the kernel's width.
RowRange loadRowRange(ImplicitLocOpBuilder &b, RaggedKernelOp kernel, Size row);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_COMMON_RAGGED_H
