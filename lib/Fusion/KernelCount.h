//===- KernelCount.h - Counts passes over data ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_KERNELCOUNT_H
#define TAZZA_FUSION_KERNELCOUNT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

/// On a kernel whose loops are split: the sizes that it would have without.
inline constexpr StringLiteral kUnsplitSizesAttr = "tazza.unsplit_sizes";

/// Counts the kernels of a module in linalg, less those that only prepare or
/// finish another's work on per-channel or per-row values. Such a kernel's loop
/// sizes are some, but not all, of the other's.
int64_t countFullSizeKernels(ModuleOp module);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_KERNELCOUNT_H
