//===- SortKernel.h - Builds the kernel for a sort --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_SORTKERNEL_H
#define TAZZA_FUSION_SORTKERNEL_H

#include "Fusion/Memory.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Puts in memory those results of the op that are used. Its operands must be
/// there.
void buildSort(ImplicitLocOpBuilder &builder, OrderOp op, Memory &memory,
               SizeAnalysis &sizes);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_SORTKERNEL_H
